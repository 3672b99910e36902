"""What release 0.1.0 stored opens whole, resumes and predicts as it did.

These tests know only the commands, SQL and stock Optuna. Unless one says otherwise, the project
has moved from its original directory.
"""

import csv
import json
import shutil
import tomllib
from pathlib import Path

import optuna
import psycopg
import pytest

from tests.support.commands import invoke_command, run_command
from tests.support.releases import (
    EXPECTED,
    MODELS,
    RELEASE,
    RUNS,
    connect,
    invoke_json,
    parametrize_databases,
)

# Another CPU may round a near tie the other way. One residue in the held-out set is 0.17 points
# of Q3, but it can cut a segment in two, which SOV counts for more.
PROBABILITY_TOLERANCE, SCORE_TOLERANCES = 0.002, {"q3": 0.6, "q8": 0.6, "sov3": 3, "sov8": 3}


def select_known_keys(actual, expected):
    """Return `actual` without the keys that later releases have added."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {
            key: select_known_keys(actual[key], expected[key]) for key in expected if key in actual
        }
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [select_known_keys(*pair) for pair in zip(actual, expected, strict=True)]
    if isinstance(actual, float) and actual == pytest.approx(expected, rel=1e-9):
        return expected
    return actual


def assert_contains(actual, expected):
    assert select_known_keys(actual, expected) == expected


def assert_same_scores(actual, expected):
    assert (actual["chains"], actual["residues"]) == (expected["chains"], expected["residues"])
    for measure, tolerance in SCORE_TOLERANCES.items():
        assert actual[measure] == pytest.approx(expected[measure], abs=tolerance), measure


def read_optuna_trials(url, name):
    storage = optuna.storages.RDBStorage(url, skip_table_creation=True)
    try:
        trials = optuna.load_study(study_name=name, storage=storage).trials
    finally:
        storage.remove_session()
        storage.engine.dispose()
    fields = (
        "number",
        "state",
        "value",
        "params",
        "intermediate_values",
        "user_attrs",
        "datetime_start",
    )
    return [{field: getattr(trial, field) for field in fields} for trial in trials]


def export_trial_config(name, trial):
    invoke_command("export", name, "--trial", trial, "--config-only", "--out", f"config-{trial}")
    return drop_data_table(tomllib.loads(Path(f"config-{trial}/config.toml").read_text()))


def drop_data_table(config):
    return {key: value for key, value in config.items() if key != "data"}


@pytest.mark.parametrize("name", EXPECTED["data"])
def test_dataset_opens(name):
    shutil.copy(RELEASE / "project" / name, name)
    assert set(invoke_command("data", "info", name).split()) >= set(EXPECTED["data"][name].split())


def test_status_matches_stored_status(project):
    listed = {study["name"] for study in invoke_json("status")["studies"]}
    assert listed >= set(RUNS)
    for name, expected in project.expected["status"].items():
        assert_contains(invoke_json("status", name), expected)
        assert name in invoke_command("status", name)


def test_optuna_reads_unchanged_trials_after_status(project):
    before = {
        name: read_optuna_trials(project.url, name) for name in [*RUNS, "dlbls-tiny.confirm-1"]
    }
    invoke_command("status", "dlbls-tiny")
    for name, trials in before.items():
        assert trials
        assert_contains(read_optuna_trials(project.url, name), trials)


@parametrize_databases("postgres-team")
@pytest.mark.parametrize("is_set_up_again", [False, True])
def test_team_roles_and_views_work(project, is_set_up_again):
    if is_set_up_again:
        invoke_command("storage", "setup", "--storage", project.owner_url)
    status = project.expected["status"]
    assert_contains(
        invoke_json("status", "stopped", "--storage", project.reader_url), status["stopped"]
    )
    invoke_command("export", "dlbls-tiny", "--out", "model", "--storage", project.reader_url)
    with connect(project.reader_url) as reader:
        first = "SELECT score FROM pssp_leaderboard WHERE study = 'oclstm-tiny' AND place = 1"
        trials = status["oclstm-tiny"]["trials"]
        best = max(trial["value"] for trial in trials if trial["outcome"] == "complete")
        assert reader.execute(first).fetchall() == [(pytest.approx(best),)]
        failures = reader.execute("SELECT study, trial, outcome, host FROM pssp_failures")
        assert set(failures) >= {
            ("oclstm-tiny", 1, "failed", "node1"),
            ("stopped", 1, "interrupted", "node1"),
        }
        assert set(reader.execute("SELECT is_alive FROM pssp_worker_activity")) <= {(False,)}
    with connect(project.url) as worker, pytest.raises(psycopg.errors.InsufficientPrivilege):
        worker.execute("DELETE FROM studies")


@parametrize_databases("sqlite")
def test_storage_copy_to_postgresql_preserves_status(project, empty_postgres):
    invoke_command("storage", "copy", "dlbls-tiny", "--to", empty_postgres)
    copied = invoke_json("status", "dlbls-tiny", "--storage", empty_postgres)
    assert_contains(copied, project.expected["status"]["dlbls-tiny"])


def test_report_shows_confirmed_score(project):
    invoke_command("report", *RUNS, "--out", "report.html")
    page = Path("report.html").read_text()
    assert all(name in page for name in RUNS)
    assert f"{project.expected['confirmation']['winner']['mean']:.2f}" in page


def test_exported_winner_matches_confirmed_scores(project):
    expected = project.expected["confirmation"]["test"]["held-out"]
    for out, options, scores in (
        ("one", [], expected),
        ("all", ["--ensemble"], expected | expected["ensemble"]),
    ):
        invoke_command("export", "dlbls-tiny", "--out", out, *options)
        assert_same_scores(invoke_json("evaluate", out, "held-out.parquet")["held-out"], scores)


def test_exported_trial_matches_search_score(project):
    trials = project.expected["status"]["oclstm-tiny"]["trials"]
    best = max(trial["value"] for trial in trials if trial["outcome"] == "complete")
    invoke_command("export", "oclstm-tiny", "--out", "model")
    scores = invoke_json("evaluate", "model", "proteins.parquet:valid")["proteins"]
    assert scores["q3"] == pytest.approx(best, abs=SCORE_TOLERANCES["q3"])


@pytest.mark.parametrize("name", RUNS)
def test_exported_trial_has_stored_hyperparameters(project, name):
    assert_contains(
        export_trial_config(name, 0), drop_data_table(project.expected["configs"][name])
    )


def assert_has_stored_hyperparameters(project, name, trial):
    expected = drop_data_table(project.expected["configs"][name])
    expected["fixed"] = expected["fixed"] | trial["params"]
    new = export_trial_config(name, trial["number"])
    assert_contains(new, expected)
    assert {v for key, v in new["fixed"].items() if key.endswith(".average_weights")} == {False}


def migrate_team_database(project):
    """Migrate a team's database as its owner. Other databases are migrated by `run`."""
    if project.url != project.owner_url:
        invoke_command("storage", "migrate", "--storage", project.owner_url)


def extend_study(project, name, run=invoke_command):
    """Add one to the budget, assert that the stored trials are unchanged, and return the rest."""
    expected, stored = project.expected["status"][name], read_optuna_trials(project.url, name)
    budget = expected["budget"] + 1
    migrate_team_database(project)
    run(*RUNS[name], "--trials", budget)
    status = invoke_json("status", name)
    assert status["finished"] == status["budget"] == budget
    assert_contains(status["trials"][: len(stored)], expected["trials"])
    assert_contains(read_optuna_trials(project.url, name)[: len(stored)], stored)
    return status["trials"][len(stored) :]


@pytest.mark.parametrize("name", ["dlbls-tiny", "oclstm-tiny"])
def test_finished_study_is_extended(project, name):
    (new,) = extend_study(project, name)
    assert new["params"] not in [t["params"] for t in project.expected["status"][name]["trials"]]
    # OCLSTM's space holds a rate that diverges.
    assert new["outcome"] in ("complete", "pruned") or new["params"]["cnn.learning_rate"] > 1


def test_builtin_study_is_extended_with_stored_defaults(project):
    (new,) = extend_study(project, "oclstm")
    assert_has_stored_hyperparameters(project, "oclstm", new)


def finish_stopped_study(project, run=invoke_command):
    stopped = project.expected["status"]["stopped"]["trials"][1]
    assert stopped["outcome"] == "interrupted"
    new = extend_study(project, "stopped", run)
    assert [trial["outcome"] for trial in new] == ["complete"] * 3
    assert new[0]["params"] == stopped["params"]
    for trial in new:
        assert_has_stored_hyperparameters(project, "stopped", trial)


@pytest.mark.slow
def test_stopped_study_finishes_interrupted_config(project):
    finish_stopped_study(project)
    before, after = (
        t["intermediate_values"] for t in read_optuna_trials(project.url, "stopped")[1:3]
    )
    assert len(after) > 30 > len(before) > 0
    assert_contains(after, before)


@pytest.mark.slow
@parametrize_databases("sqlite", "postgres-team")
def test_stopped_study_resumes_without_cache(project):
    shutil.rmtree("pssp-runs/cache")
    finish_stopped_study(project)


@pytest.mark.slow
@pytest.mark.root
def test_stopped_study_resumes_in_original_directory(project, tmp_path):
    original_directory = Path(project.expected["made_in"])
    script = (
        f"mount -t tmpfs none {original_directory.parent} && mkdir {original_directory} && "
        f'mount --bind "$0" {original_directory} && cd {original_directory} && exec "$@"'
    )
    mount_prefix = ["unshare", "--mount", "sh", "-c", script, str(tmp_path)]
    finish_stopped_study(project, lambda *arguments: run_command(*arguments, prefix=mount_prefix))


def test_repeated_confirmation_keeps_result_and_adds_no_trial(project):
    expected, stored = (
        project.expected["confirmation"],
        read_optuna_trials(project.url, "dlbls-tiny.confirm-1"),
    )
    migrate_team_database(project)
    result = json.loads(invoke_command(*EXPECTED["confirm"]))
    for key in ("winner", "finalists", "tied", "cheapest"):
        assert_contains(result[key], expected[key])
    for name, scores in expected["test"].items():
        assert_same_scores(result["test"][name], scores)
    assert_contains(read_optuna_trials(project.url, "dlbls-tiny.confirm-1"), stored)
    with pytest.raises(KeyError):
        read_optuna_trials(project.url, "dlbls-tiny.confirm-2")


@pytest.mark.parametrize("name", MODELS)
def test_model_scores_match_stored_scores(name):
    data, expected = RELEASE / "project/held-out.parquet", EXPECTED["scores"][name]
    scores = invoke_json("evaluate", RELEASE / "models" / name, data)["held-out"]
    assert scores.keys() >= expected.keys()
    assert_same_scores(scores, expected)
    assert (scores["related"], scores["duplicates"]) == (
        expected["related"],
        expected["duplicates"],
    )


def read_rows(path):
    lines = path.read_text().splitlines()
    return list(csv.reader(lines)) if path.suffix == ".csv" else [line.split() for line in lines]


def parse_cell(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


@pytest.mark.parametrize("name", MODELS)
def test_model_predictions_match_stored_predictions(name):
    model, data = RELEASE / "models" / name, RELEASE / "project/held-out.parquet"
    invoke_command("predict", model, data, "--out", "out", "--format=ss2", "--format=csv")
    expected_files = list((RELEASE / "predictions" / name).iterdir())
    assert len(expected_files) == 4
    for expected in expected_files:
        mismatch_count = 0
        for row, expected_row in zip(
            read_rows(Path("out", expected.name)), read_rows(expected), strict=True
        ):
            for cell, expected_cell in zip(row, expected_row, strict=True):
                if isinstance(number := parse_cell(expected_cell), float):
                    assert float(cell) == pytest.approx(number, abs=PROBABILITY_TOLERANCE), (
                        expected.name
                    )
                else:
                    mismatch_count += cell != expected_cell
        assert mismatch_count <= 1, expected.name


@pytest.mark.parametrize("name", ["dlbls", "oclstm"])
def test_exported_config_trains_again(name):
    config, data = RELEASE / "models" / name / "config.toml", RELEASE / "project"
    tests = f"data.test={json.dumps([str(data / 'held-out.parquet')])}"
    invoke_command(
        "train", config, "--data", data / "proteins.parquet", "--set", tests, "--out", "model"
    )
    actual, expected = (
        tomllib.loads(path.read_text()) for path in (Path("model/config.toml"), config)
    )
    assert_contains(actual, drop_data_table(expected))


def test_exported_config_trains_without_averaging():
    shutil.copytree(RELEASE / "project", ".", dirs_exist_ok=True)
    config = RELEASE / "models" / MODELS[0] / "config.toml"
    invoke_command("train", config, "--data=proteins.parquet", "--set=data.test=[]", "--out=again")
    fixed = tomllib.loads(Path("again/config.toml").read_text())["fixed"]
    assert {value for key, value in fixed.items() if key.endswith(".average_weights")} == {False}
