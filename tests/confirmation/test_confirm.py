"""`confirm`, `compare` and model constraints, on worker processes."""

import csv
import json
import shutil
import statistics
from pathlib import Path

import pytest

from pssp_opt import UserError, confirm_study, load_model, run_study
from pssp_opt.config.confirm_options import ConfirmOptions
from pssp_opt.confirmation.preparation import prepare_confirmation
from pssp_opt.data.folds import build_family_folds
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import Cause, Outcome
from tests.support.commands import invoke_command, read_history, run_command, wait_until
from tests.support.inputs import (
    make_homologue,
    sample_rows,
    strip_optional_columns,
    write_rows,
    write_study,
)

STUDY = Path("study.toml")
RATES = {"first.learning_rate": [0.02, 0.03, 0.04]}


@pytest.mark.slow
def test_stopped_confirmation_resumes_and_export_writes_winner(storage, tiny_file, start):
    run_study(write_study(STUDY, tiny_file, space=RATES, trials=3, fixed={"first.sleep": 0.2}))
    assert (
        "needs a finished"
        in run_command("export", "study", "--ensemble", "--out", "m", status=2).stderr
    )
    arguments = ("confirm", "study", "--top", 2, "--seeds", 3)
    running = start(*arguments)
    wait_until(lambda: len(read_history("study.confirm-1")) > 1)
    run_command("stop", "study")
    assert "Stopped by stop" in running.wait_for_exit()
    result = json.loads(run_command(*arguments, "--workers", 2, "--json").stdout)
    runs = [trial for trial in read_history("study.confirm-1") if trial.outcome == Outcome.COMPLETE]
    assert len({str(trial.params) for trial in runs}) == len(runs)
    winner, test = result["winner"], result["test"]["tiny"]
    winner_scores = [trial.value for trial in runs if trial.params["trial"] == winner["trial"]]
    assert (len(winner_scores), winner["mean"]) == (
        3,
        pytest.approx(statistics.mean(winner_scores)),
    )
    assert winner["overstated"] == pytest.approx(winner["search_score"] - winner["mean"])
    assert result["cheapest"] in result["tied"]
    assert confirm_study("study", top=1, seeds=2)["confirmation"] == "study.confirm-2"
    assert confirm_study("study", top=2, seeds=3) == result

    invoke_command("export", "study", "--out", "one")
    invoke_command("export", "study", "--out", "all", "--ensemble")
    assert load_model("one").config.seed == 1
    assert load_model("one").evaluate(f"{tiny_file}:test")["q8"] == test["q8"]
    assert load_model("all").evaluate(f"{tiny_file}:test")["q8"] == test["ensemble"]["q8"]
    assert f"{test['ensemble']['q8']:.2f} [" in Path("all/MODEL_CARD.md").read_text()
    invoke_command("train", "all/config.toml", "--out", "again")
    assert load_model("again").evaluate(f"{tiny_file}:test")["q8"] == test["ensemble"]["q8"]


@pytest.mark.slow
def test_test_labels_do_not_affect_winner_with_folds():
    def run_and_confirm(name, relabel):
        rows = sample_rows()
        for row in rows:
            row["ss8"] = relabel(row["ss8"]) if row["split"] == "test" else row["ss8"]
        data = write_rows(f"{name}.parquet", rows)
        run_study(write_study(STUDY, data, space=RATES), folder=name)
        return confirm_study("study", seeds=2, folds=2, folder=name)

    true, false = (
        run_and_confirm("true", str),
        run_and_confirm("false", lambda states: "E" * len(states)),
    )
    assert [f["scores"] for f in true["finalists"]] == [f["scores"] for f in false["finalists"]]
    assert true["test"]["true"]["q8"] != false["test"]["false"]["q8"]
    jobs = [trial.params for trial in read_history("study.confirm-1", directory="true")]
    assert [job["fold"] for job in jobs] == [1, 2] * 4 + [0, 0]


@pytest.mark.slow
def test_uncached_winner_is_retrained_for_scoring(tiny_file, monkeypatch):
    run_study(write_study(STUDY, tiny_file, trials=1))
    with monkeypatch.context() as patch:
        patch.setattr(StoredStudy, "write_confirmation_result", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            confirm_study("study", seeds=2)
    shutil.rmtree("pssp-runs/cache")
    result = confirm_study("study", seeds=2)
    invoke_command("export", "study", "--out", "model")
    assert load_model("model").evaluate(f"{tiny_file}:valid")["q8"] == result["winner"]["scores"][0]
    run_command("storage", "copy", "study", "--to", "sqlite:///other.db")
    status = json.loads(
        run_command("status", "study", "--json", "--storage", "sqlite:///other.db").stdout
    )
    assert status["confirmed"] == result["winner"]


@pytest.mark.slow
def test_extended_study_is_flagged_and_confirmed_with_latest_limits_and_tests(tiny_file):
    space = {"second.learning_rate": [1e-9, 0.1]}
    write_study(STUDY, tiny_file, space=space, sampler="grid", fixed={"second.epochs": 9})
    run_study(STUDY, trials=1)
    confirm_study("study", seeds=2)
    write_rows("later.parquet", strip_optional_columns(sample_rows(0, 0, 12))[10:])
    run_study(STUDY, changes={"search.hang_timeout": "5h", "data.test": "later.parquet"})
    run_command("report", "study", "--out", "report.html")
    assert "Since then trial 1 has scored" in Path("report.html").read_text()
    assert (
        prepare_confirmation("study", Workspace.locate(), ConfirmOptions()).limits.hang_timeout
        == 5 * 3600
    )
    assert confirm_study("study", top=1, seeds=2)["test"].keys() == {"later", "tiny"}


def test_folds_keep_families_together_and_validate_each_chain_once(tmp_path):
    rows = strip_optional_columns(sample_rows(20, 0, 0))
    path = write_rows(tmp_path / "a.parquet", [*rows, *map(make_homologue, rows)])
    folds = build_family_folds(
        assemble_training_data(DataSources((Source(path),)), tmp_path), 3, tmp_path
    )
    assert len({name for fold in folds for name in fold.valid.ids}) == 40
    assert sorted(len(fold.valid) for fold in folds) == [12, 14, 14]
    for fold in folds:
        train, valid = ({i.removesuffix("-like") for i in c.ids} for c in (fold.train, fold.valid))
        assert not train & valid


@pytest.mark.slow
def test_constraints_exclude_large_and_slow_models(tiny_file):
    space = {"first.features": {"low": 1, "high": 40}}
    write_study(STUDY, tiny_file, space=space, sampler="gp", trials=5, max_parameters=600)
    assert all(0 < trial.parameters <= 600 for trial in run_study(STUDY).history)
    grid = {"search.sampler": "grid", "space.first.features": [40, 2, 39, 3]}
    trials = run_study(STUDY, name="grid", trials=2, changes=grid).history
    assert [trial.params["first.features"] for trial in trials] == [2, 3]
    with pytest.raises(UserError, match="no config seems to fit"):
        run_study(STUDY, name="none", changes={"search.max_parameters": 10})
    run_command(
        "run", STUDY, "--name=slow", "--trials=2", "--set=search.max_predict_ms=1e-6", status=1
    )
    assert [trial.cause for trial in read_history("slow")] == [Cause.CONSTRAINT] * 2


def test_compare_gives_same_numbers_in_every_format(tiny_file):
    space = {"second.learning_rate": [1e-9, 0.1]}
    run_study(write_study(STUDY, tiny_file, space=space, fixed={"second.epochs": 9}))
    invoke_command("export", "study", "--top", 2, "--out", "top")
    Path("top/rank-1").rename("=good|1")
    invoke_command("predict", "top/rank-2", f"{tiny_file}:test", "--out", "other")
    arguments = ("compare", f"{tiny_file}:test", "=good|1", "top/rank-2", "other")
    tests = json.loads(run_command(*arguments, "--json").stdout)["tests"]
    assert [test["measure"] for test in tests] == ["q3", "q3", "q3", "q8"]
    assert (tests[2]["difference"], tests[2]["t_test_p"]) == (0, 1)
    rows = list(csv.DictReader(invoke_command(*arguments, "--format", "csv").splitlines()))
    assert [float(row["Difference"]) for row in rows] == [test["difference"] for test in tests]
    assert (rows[3]["Better"], rows[2]["Better"]) == ("'=good|1", "cannot tell")
    markdown = invoke_command(*arguments, "--format", "markdown")
    assert f"| Q8 | =good\\|1 | top/rank-2 | {tests[3]['difference']:.2f} " in markdown
