"""Whole studies, on worker processes and both databases."""

import json
from pathlib import Path

import optuna
import pytest

from pssp_opt import StudyFailed, UserError, confirm_study, run_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import Outcome
from tests.support.commands import (
    invoke_command,
    read_history,
    read_snapshot,
    run_command,
    wait_until,
)
from tests.support.inputs import sample_rows, write_rows, write_study

STUDY = Path("study.toml")
GRID = {"first.features": [2, 3], "second.features": [2, 3, 4]}


@pytest.mark.slow
def test_eight_concurrent_workers_finish_exactly_the_budget(storage, tiny_file, start):
    write_study(STUDY, tiny_file, sampler="tpe", trials=40, fixed={"first.sleep": 0.2})
    runs = [start("run", STUDY, "--workers", 2) for _ in range(4)]
    for run in runs:
        assert "Finished with 40 config(s)" in run.wait_for_exit()
    optuna_study = optuna.load_study(
        study_name="study", storage=Workspace.locate().url.format_with_password()
    )
    assert [trial.number for trial in optuna_study.trials] == list(range(40))
    assert {trial.state for trial in optuna_study.trials} == {optuna.trial.TrialState.COMPLETE}
    assert len({trial.params["first.learning_rate"] for trial in optuna_study.trials}) == 40
    assert len({trial.worker for trial in read_history()}) > 4
    best = optuna_study.best_trial
    assert sorted(best.intermediate_values) == [1, 2, 1001, 1002]
    assert best.value == best.user_attrs["second.score"]
    assert best.user_attrs["first.seconds"] > 0
    assert best.user_attrs["peak_memory_mb"] > 50
    assert {"host", "device", "first.score"} <= best.user_attrs.keys()


def test_rerun_resumes_and_stops_when_grid_is_exhausted(tiny_file):
    write_study(STUDY, tiny_file, space=GRID, sampler="grid", trials=2, fixed={"first.sleep": 0.3})
    first = run_study(STUDY, workers=2).history
    assert sorted(trial.stages[0].cached for trial in first) == [False, True]
    assert run_study(STUDY).history == first
    extended = run_study(STUDY, trials=50).history
    assert extended[:2] == first
    assert len({str(trial.params) for trial in extended}) == len(extended) == 6
    assert sum(not trial.stages[0].cached for trial in extended) == 2


@pytest.mark.slow
def test_train_time_interrupts_trial_and_larger_limit_resumes_it(tiny_file):
    write_study(STUDY, tiny_file, trials=1000, fixed={"first.sleep": 0.1})
    with pytest.raises(StudyFailed, match="train_time ran out before a trial completed"):
        run_study(STUDY, changes={"search.train_time": "0.01s"})
    (interrupted,) = read_history()
    assert (interrupted.outcome, [len(s.curve) for s in interrupted.stages]) == (
        Outcome.INTERRUPTED,
        [1],
    )
    result = run_study(STUDY, changes={"search.train_time": "5s"})
    assert result.stopped_by is None
    assert (result.history[1].params, result.history[1].outcome) == (
        interrupted.params,
        Outcome.COMPLETE,
    )
    assert sum(trial.train_seconds for trial in result.history[1:-1]) < 5
    status = json.loads(invoke_command("status", "study", "--json"))
    assert (status["state"], status["train_time"]) == ("finished", 5)
    assert status["train_seconds"] == pytest.approx(
        sum(trial.train_seconds for trial in read_history()[1:])
    )
    assert status["train_seconds"] >= 5
    assert run_study(STUDY, changes={"search.train_time": "5s"}).history == result.history
    assert confirm_study("study", top=1, seeds=2)["winner"]["trial"] == result.best.number


@pytest.mark.slow
def test_test_labels_do_not_affect_trials(tmp_path):
    def run_trials(name, relabel):
        rows = sample_rows()
        for row in rows:
            row["ss8"] = relabel(row["ss8"]) if row["split"] == "test" else row["ss8"]
        data = write_rows(tmp_path / f"{name}.parquet", rows)
        write_study(STUDY, data, sampler="gp", pruner="halving", startup_trials=3, trials=7)
        result = run_study(STUDY, folder=name, changes={"data.test": f"{data}:test"})
        assert result.history[-1].proposed_by == "gp"
        return [
            (trial.params, trial.outcome, [(s.key, s.curve) for s in trial.stages])
            for trial in result.history
        ]

    assert run_trials("true", str) == run_trials("false", lambda states: "E" * len(states))


def test_changed_definition_or_data_is_rejected_before_any_trial(tiny_file, tmp_path):
    write_study(STUDY, tiny_file, trials=1)
    run_study(STUDY)
    with pytest.raises(UserError, match=r"study.toml.*first.epochs is 3 here, and 2 in the study"):
        run_study(STUDY, trials=2, changes={"first.epochs": 3})
    another = write_study(
        Path("another.toml"), tiny_file, model="dlbls_ss", space={"blstm.units": [8]}
    )
    with pytest.raises(
        UserError, match=r'data: model is "dlbls_ss" here, and "stub" in the study\.'
    ):
        run_study(another, name="study")
    other = write_rows(tmp_path / "other.parquet", sample_rows(29))
    with pytest.raises(UserError, match="the digest of the data"):
        run_study(STUDY, trials=2, data=[other])
    moved = write_rows(tmp_path / "moved.parquet", sample_rows())
    assert len(run_study(STUDY, data=[moved]).history) == 1


def test_from_study_reuses_stages_of_best_trial(tiny_file):
    write_study(STUDY, tiny_file, top={"last_stage": "first"})
    second = write_study(
        Path("second.toml"),
        tiny_file,
        space={"second.features": [2, 3]},
        top={"from_study": "study"},
    )
    with pytest.raises(UserError, match="Run it first"):
        run_study(second)
    best = run_study(STUDY).best
    for trial in run_study(second).history:
        assert trial.stages[0].cached
        assert trial.stages[0].weights == best.stages[0].weights


def test_pruned_trial_counts_and_keeps_its_curve(tiny_file):
    space = {"first.learning_rate": [0.05, 0.06, 0.07, 0.08, 1e-9]}
    write_study(
        STUDY,
        tiny_file,
        space=space,
        sampler="grid",
        pruner="halving",
        trials=5,
        fixed={"first.epochs": 6},
    )
    last = run_study(STUDY).history[-1]
    assert (last.number, last.outcome) == (4, Outcome.PRUNED)
    assert 0 < len(last.stages[-1].curve) < 6


@pytest.mark.slow
def test_stop_reaches_every_launcher_and_status_lists_live_workers(storage, tiny_file, start):
    write_study(STUDY, tiny_file, trials=9, fixed={"first.sleep": 0.2, "first.epochs": 999})
    runs = [start("run", STUDY, "--dir", directory) for directory in ("here", "there")]
    wait_until(lambda: len(read_history()) == 2)
    status = json.loads(run_command("status", "study", "--json").stdout)
    assert status["state"] == "running"
    assert sorted(worker["trial"]["number"] for worker in status["workers"]) == [0, 1]
    run_command("stop", "study")
    for run in runs:
        assert "Stopped by stop" in run.wait_for_exit()
    assert [trial.outcome for trial in read_history()] == [Outcome.INTERRUPTED] * 2
    assert not read_snapshot().workers
    assert run_study(STUDY, stops_seen=0).stopped_by == "stop"
    assert run_study(STUDY, timeout="1s").stopped_by == "timeout"


@pytest.mark.slow
def test_run_exits_when_study_is_deleted(empty_postgres, tiny_file, start):
    write_study(STUDY, tiny_file, fixed={"first.sleep": 60})
    run = start("run", STUDY, "--storage", empty_postgres)
    wait_until(lambda: read_history(storage=empty_postgres))
    optuna.delete_study(study_name="study", storage=empty_postgres)
    assert "has been deleted" in run.wait_for_exit(2)


@pytest.mark.slow
def test_cache_size_limit_evicts_all_but_best_trials(tiny_file):
    write_study(STUDY, tiny_file, trials=16, grace="1s", fixed={"first.sleep": 0.15})
    result = run_study(STUDY, cache_size="1KB")
    cache = Workspace.locate().cache
    cached = [
        trial
        for trial in result.history
        if all(cache.get_stage_directory(s.key).exists() for s in trial.stages)
    ]
    best = sorted(result.history, key=lambda trial: -trial.value)[:10]
    assert all(trial in cached for trial in best)
    assert len(cached) < 16
    info = json.loads(run_command("cache", "info", "--json").stdout)
    assert 0 < info["needed_bytes"] <= info["bytes"]
    assert "Freed" in run_command("cache", "clean").stdout
    invoke_command("export", "study", "--out", "model")


def test_warm_start_begins_with_best_trials_of_source_study(tiny_file):
    write_study(STUDY, tiny_file, space=GRID, sampler="grid", trials=6)
    narrow = run_study(STUDY).best
    write_study(STUDY, tiny_file, space=GRID | {"first.features": [2, 3, 8]}, sampler="gp")
    changes = {"search.warm_start": "study"}
    wide = run_study(STUDY, name="wide", trials=4, changes=changes).history
    assert [trial.proposed_by for trial in wide] == ["warm start"] * 3 + ["gp"]
    assert (wide[0].params, wide[0].value) == (narrow.params, narrow.value)
    assert all(stage.cached for trial in wide[:3] for stage in trial.stages)
    with pytest.raises(UserError, match="another warm_start"):
        run_study(STUDY, name="wide")
