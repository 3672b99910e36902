"""What commit 1dead44 stored opens, resumes and predicts as it did."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from pssp_opt.cache.entry import CacheEntry
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import Outcome
from tests.releases.test_stored_work import (
    PROBABILITY_TOLERANCE,
    SCORE_TOLERANCES,
    assert_contains,
    assert_same_scores,
    export_trial_config,
)
from tests.support.commands import invoke_command, read_history
from tests.support.releases import (
    RELEASE,
    extract_project,
    invoke_json,
    parametrize_databases,
    restore_database,
)

COMMIT = RELEASE.with_name("1dead44")
EXPECTED = json.loads((COMMIT / "expected.json").read_text())
MARKER_SECONDS = 10_000


@pytest.fixture(autouse=True)
def installed_plug_in(monkeypatch):
    monkeypatch.syspath_prepend(RELEASE / "plug-in")
    monkeypatch.setenv("PYTHONPATH", str(RELEASE / "plug-in"), prepend=os.pathsep)


@pytest.fixture(params=["sqlite", "postgres-team"])
def project(request, tmp_path, monkeypatch):
    """Restore the project and its database, and return what the commit reported of them."""
    extract_project(COMMIT, request.param, tmp_path)
    if request.param != "sqlite":
        worker_url, *_ = restore_database(
            request.param, request.getfixturevalue("empty_postgres"), COMMIT
        )
        monkeypatch.setenv("PSSP_OPT_STORAGE", worker_url)
    return EXPECTED[request.param]


def assert_has_stored_hyperparameters(project, name, trial):
    stored = project["configs"][name]
    assert_contains(
        export_trial_config(name, trial.number)["fixed"], stored["fixed"] | trial.params
    )


def test_status_matches_stored_status(project):
    for name, expected in project["status"].items():
        assert_contains(invoke_json("status", name), expected)


@pytest.mark.slow
@parametrize_databases("postgres-team")
def test_paused_race_resumes_from_its_checkpoints(project):
    paused = [trial for trial in read_history("paused") if trial.outcome == Outcome.PAUSED]
    assert len(paused) == 3
    # Training again would give the same curve, so mark each checkpoint by its elapsed time.
    for trial in paused:
        entry = CacheEntry(Workspace.locate().cache, trial.stages[0].key)
        record, step, tensors = entry.read_checkpoint()
        entry.write_checkpoint(replace(record, seconds=MARKER_SECONDS), step, tensors)
    invoke_command("run", "paused.toml", "--trials", 4)
    resumed = [
        (before, after)
        for before in paused
        for after in read_history("paused")
        if after.outcome == Outcome.COMPLETE and after.params == before.params
    ]
    assert resumed
    for before, after in resumed:
        assert after.stages[0].seconds > MARKER_SECONDS
        assert after.stages[0].curve[:1] == before.stages[0].curve
        assert_has_stored_hyperparameters(project, "paused", after)


@parametrize_databases("sqlite")
def test_plug_in_study_exports_its_trial_and_is_extended(project):
    (stored,) = project["status"]["window"]["trials"]
    invoke_command("export", "window", "--out", "model")
    scores = invoke_json("evaluate", "model", "proteins.parquet:valid")["proteins"]
    assert scores["q8"] == pytest.approx(stored["value"], abs=SCORE_TOLERANCES["q8"])
    invoke_command("run", "window.toml", "--trials", 2)
    assert invoke_json("status", "window")["finished"] == 2
    assert_has_stored_hyperparameters(project, "window", read_history("window")[-1])


@parametrize_databases("sqlite")
def test_confirmation_is_kept_and_its_winner_exported(project):
    expected, trials = project["confirmation"], read_history("confirmed.confirm-1")
    invoke_command("export", "confirmed", "--out", "model")
    scores = invoke_json("evaluate", "model", "held-out.parquet")["held-out"]
    assert_same_scores(scores, expected["test"]["held-out"])
    result = json.loads(invoke_command(*EXPECTED["confirm"]))
    for key in ("confirmation", "winner", "finalists", "tied"):
        assert_contains(result[key], expected[key])
    assert read_history("confirmed.confirm-1") == trials


@parametrize_databases("sqlite")
def test_report_shows_the_confirmed_score(project):
    invoke_command("report", "confirmed", "paused", "--out", "report.html")
    assert f"{project['confirmation']['winner']['mean']:.2f}" in Path("report.html").read_text()


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_model_predicts_and_counts_relatives_as_it_did(name):
    model, expected = COMMIT / "models" / name, EXPECTED["scores"][name]
    scores = invoke_json("evaluate", model, COMMIT / "project/proteins.parquet")["proteins"]
    assert_same_scores(scores, expected)
    # The counts come from the model's training.fasta.
    assert scores["related"] == expected["related"] > 0
    invoke_command(
        "predict", model, COMMIT / "project/held-out.parquet", "--out=out", "--format=csv"
    )
    (stored,) = (COMMIT / "predictions" / name).iterdir()
    actual, expected = (pd.read_csv(path) for path in (Path("out", stored.name), stored))
    pd.testing.assert_frame_equal(
        actual.select_dtypes("number"), expected.select_dtypes("number"), atol=PROBABILITY_TOLERANCE
    )
