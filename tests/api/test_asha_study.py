"""ASHA with promotion, on worker and trainer processes."""

import json
import shutil
from collections import Counter
from pathlib import Path

import optuna
import pytest

from pssp_opt import UserError, run_study
from pssp_opt.export.train import train_model
from pssp_opt.search.history import Outcome, list_latest_trials
from pssp_opt.utils.progress_display import ProgressDisplay
from tests.support.commands import invoke_command
from tests.support.inputs import write_study

SPACE = {
    "first.learning_rate": {"low": 1e-4, "high": 1e-1, "log": True},
    "second.features": {"low": 2, "high": 9},
}
FIXED = {"first.epochs": 4, "first.batch_residues": 150}


def write_asha_study(data, **overrides):
    options = {"sampler": "tpe", "pruner": "race", "trials": 3} | overrides
    return write_study(Path("study.toml"), data, space=SPACE, fixed=FIXED, **options)


def test_promoted_trial_matches_uninterrupted_weights_and_larger_budget_resumes(tiny_file, cache):
    # With no prior, the first config pauses until it has peers. All three configs finish.
    first = run_study(write_asha_study(tiny_file, prior=False))
    trial_counts = Counter(trial.config_key for trial in first.history)
    resumed = next(t for t in first.history if t.value and trial_counts[t.config_key] > 1)
    invoke_command("export", "study", "--trial", resumed.number, "--config-only", "--out", "config")
    uninterrupted = train_model("config/config.toml", Path("model"), cache)
    assert [(r.curve, r.weights) for r in uninterrupted] == [
        (r.curve, r.weights) for r in resumed.stages
    ]

    # Checkpoints may be evicted at any time.
    shutil.rmtree("pssp-runs/cache/stages")
    second = run_study("study.toml", trials=16)
    assert len(list_latest_trials(second.history)) == 16
    assert {trial.outcome for trial in second.history} == {Outcome.COMPLETE, Outcome.PAUSED}

    status = json.loads(invoke_command("status", "study", "--json"))
    assert (status["state"], status["finished"]) == ("finished", 16)
    assert status["counts"]["paused"] + status["counts"]["complete"] == 16
    optuna_study = optuna.load_study(study_name="study", storage="sqlite:///pssp-runs/studies.db")
    assert {trial.state.name for trial in optuna_study.trials} == {"COMPLETE", "PRUNED"}
    assert optuna_study.best_trial.number == second.best.number
    invoke_command("report", "study", "--out", "report.html")
    page = Path("report.html").read_text()
    assert f"{status['counts']['paused']} paused" in page
    assert "Scores at the first ASHA rung" in page


def test_asha_rejects_grid_sampler(tiny_file):
    with pytest.raises(UserError, match="pruner='race' requires sampler 'gp', 'tpe' or 'random'"):
        run_study(write_study(Path("study.toml"), tiny_file, sampler="grid", pruner="race"))


def test_progress_shows_time_left_while_all_trials_are_paused(tiny_file, monkeypatch):
    monkeypatch.setattr(ProgressDisplay, "_REFRESH_SECONDS", 0)
    study = write_study(Path("study.toml"), tiny_file, pruner="race", fixed={"first.sleep": 0.5})
    lines = invoke_command("run", study, "--trials=3", "--set=first.epochs=4").splitlines()
    assert any(" of 3 configs" in line and "left" in line and "best" not in line for line in lines)
