"""Enqueued configs, Optuna's samplers and pruners, and cost objectives, on worker processes."""

import json
import signal
from pathlib import Path

import optuna
import pytest

import pssp_opt
from pssp_opt import StudyFailed, UserError
from pssp_opt.search.history import (
    Outcome,
    count_finished_configs,
    count_running_trials,
    list_latest_trials,
)
from tests.support.commands import invoke_command, read_history, run_command, wait_until
from tests.support.inputs import write_study

pytestmark = pytest.mark.slow

SPACE = {
    "first.learning_rate": {"low": 0.001, "high": 0.3, "log": True},
    "first.features": {"low": 1, "high": 32},
}


def test_cma_es_with_hyperband_keeps_budget_across_interrupt_and_queue(
    empty_postgres, tiny_file, start, monkeypatch
):
    monkeypatch.setenv("PSSP_OPT_STORAGE", empty_postgres)
    path = write_study(
        Path("study.toml"),
        tiny_file,
        space=SPACE,
        fixed={"first.epochs": 4, "first.sleep": 0.1},
        trials=14,
        workers=2,
        sampler="cmaes",
        sampler_options={"popsize": 4},
        pruner="hyperband",
        pruner_options={"max_resource": 4, "reduction_factor": 2},
    )
    run = start("run", path)
    wait_until(lambda: count_running_trials(read_history()) == 2)
    optuna_study = optuna.load_study(study_name="study", storage=empty_postgres)
    optuna_study.enqueue_trial({"first.features": 33})
    optuna_study.enqueue_trial({"first.features": 7, "first.learning_rate": 0.02})
    wait_until(lambda: count_finished_configs(read_history()) >= 6)
    run.process.send_signal(signal.SIGINT)
    assert "refused: first.features: 33 is not in [space]" in run.wait_for_exit(status=130)
    run_command("run", path)
    configs = list_latest_trials(read_history())
    assert len(configs) == count_finished_configs(read_history()) == 14
    assert {trial.outcome for trial in configs} == {Outcome.COMPLETE, Outcome.PRUNED}
    assert sorted(trial.proposed_by for trial in configs) == ["CmaEsSampler"] * 13 + ["queue"]
    assert not any("cma" in key for trial in optuna_study.trials for key in trial.system_attrs)


def test_study_fails_if_all_trials_are_pruned(tiny_file):
    path = write_study(
        Path("study.toml"), tiny_file, pruner="threshold", pruner_options={"lower": 99}
    )
    with pytest.raises(StudyFailed, match=r"every trial was pruned.*stopped first after epoch 1"):
        pssp_opt.run_study(path)


def test_pareto_trial_is_confirmed_and_exported(tiny_file):
    search = {"objectives": ["q3", "parameters"], "trials": 8, "sampler": "tpe"}
    space = {"first.features": range(2, 33), "first.dropout": {"low": 0, "high": 0.2}}
    fixed = {"first.batch_residues": 200, "first.epochs": 6}
    study = pssp_opt.create_study(
        name="study",
        model="stub",
        last_stage="first",
        data=tiny_file,
        space=space,
        fixed=fixed,
        search=search,
    )
    study.run()
    expected = study.best.params | {"first.dropout": 0.123}
    assert "Enqueued as trial" in invoke_command("enqueue", "study", "first.dropout=0.123")
    assert study.enqueue({"first.features": 2, "first.dropout": 0.19}) == len(read_history()) + 1
    assert len(study.run().waiting) == 2
    queued = [trial for trial in study.run(10).history if trial.proposed_by == "queue"]
    assert [trial.outcome for trial in queued] == [Outcome.COMPLETE] * 2
    assert queued[0].params == expected
    optuna_front = {tuple(trial.values) for trial in study.optuna_study.best_trials}
    assert [(trial.value, trial.parameters) for trial in study.front] == sorted(optuna_front)
    cheapest = study.front[0]
    assert cheapest.number != study.best.number

    def export_trial(**options):
        directory = study.export("model", force=True, allow_collapsed=True, **options)
        description = json.loads((directory / "model.json").read_text())
        return description["study"]["trial"], "confirmed" in description

    assert export_trial(within=100) == (cheapest.number, False)
    confirmed = study.confirm(top=2, seeds=2, within=100)
    assert {finalist["trial"] for finalist in confirmed["finalists"]} == {
        cheapest.number,
        study.best.number,
    }
    assert export_trial() == export_trial(within=100) == (cheapest.number, True)
    assert export_trial(within=0) == (study.best.number, False)
    named = json.loads(
        invoke_command("confirm", "study", "--trial", cheapest.number, "--seeds=2", "--json")
    )
    assert named["winner"]["scores"] == confirmed["winner"]["scores"]
    assert named["best_search_score"] == study.best.value
    with pytest.raises(UserError, match="trial 99 of 'study' does not exist"):
        study.confirm(trial=99)
