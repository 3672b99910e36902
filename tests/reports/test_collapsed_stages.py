"""Collapsed stages are reported with their likely cause."""

from dataclasses import replace
from pathlib import Path

import pytest

import pssp_opt
from benchmarks.simulated_studies import make_fake_metadata
from pssp_opt.cache.records import StageRecord
from pssp_opt.reports.advice.next_steps import build_advice
from pssp_opt.reports.collapse import explain_collapse
from pssp_opt.reports.overview import describe_result
from pssp_opt.reports.paper.methods import build_methods
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.budget import Budget
from tests.support.commands import invoke_command
from tests.support.histories import make_definition, make_stage, make_trial
from tests.support.inputs import sample_rows, write_rows, write_study

ALL_HELIX = {"per_state3": {"H": 100.0, "E": 0.0, "C": 0.0}}


def test_run_status_and_report_name_collapsed_blstm(tiny_file, caplog):
    space = {"blstm.learning_rate": {"low": 0.001, "high": 0.002}}
    fixed = {"blstm.epochs": 1, "blstm.batch_residues": 2000, "blstm.units": 16}
    study = write_study(Path("study.toml"), tiny_file, model="dlbls_ss", space=space, fixed=fixed)
    assert ", blstm collapsed" in invoke_command("run", study)
    invoke_command("report", "study", "--out=report.html")
    report = Path("report.html").read_text()
    for text in (caplog.text, invoke_command("status", "study"), report):
        assert "blstm collapsed in 2 of its 2 finished training run(s)" in text
        assert "too little training: about 1 optimizer step(s)" in text
    assert "There are too few trials" not in report


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"learning_rate": 1e-4}, "too little training"),
        ({"optimizer": "sgd"}, "too little training"),
        ({"learning_rate": 3}, "blstm.learning_rate = 3. Lower it"),
        ({"l2": 0.1}, "blstm.l2 = 0.1. Lower it"),
        ({"weight_decay": 30}, "blstm.weight_decay = 30. Lower it"),
        ({}, None),
    ],
)
def test_explain_collapse_names_responsible_hyperparameter(changes, expected, caplog):
    values = {"units": 16, "epochs": 10, "learning_rate": 0.01} | changes
    model = pssp_opt.train(
        out="model",
        model="dlbls_ss",
        last_stage="blstm",
        data=write_rows(Path("data.parquet"), sample_rows(100, 30, 0, max_length=120)),
        fixed={f"blstm.{name}": value for name, value in values.items()},
        progress=False,
    )
    description = model.description
    assert description["collapsed"] == bool(expected)
    record = StageRecord("blstm", "", 10, description["stages"]["blstm"]["curve"])
    _, text = explain_collapse(record, model.config.values, description["data"]["train_residues"])
    assert (expected or "do not explain") in text
    assert (text in caplog.text) == bool(expected)


def build_view(collapsed_numbers):
    """Return a study of four trials, each with a working second stage. Trial 3 is the best."""
    history = [
        make_trial(
            number,
            replace(make_stage("first", number, [36]), scores=ALL_HELIX)
            if number in collapsed_numbers
            else make_stage("first", number, [50]),
            make_stage("second", number, [60 + number]),
        )
        for number in range(4)
    ]
    definition = replace(make_definition(), fixed={"first.learning_rate": 0.5})
    return StudyView("study", definition, make_fake_metadata(4), history, Budget(4), {}, None)


def test_collapsed_stage_in_best_trial_suppresses_budget_advice():
    view = build_view(collapsed_numbers=range(4))
    advice = [text for text, _ in build_advice(view)]
    assert advice[0].startswith("first collapsed in 4 of its 4 finished training run(s)")
    assert "first.learning_rate = 0.5" in advice[0]
    assert "too few trials" not in " ".join(advice)
    assert "first collapsed in 4 of" in " ".join(describe_result(view))
    assert "first of that configuration collapsed" in build_methods(view).text


def test_collapse_in_other_trial_is_reported_with_remaining_advice():
    text = " ".join(text for text, _ in build_advice(build_view(collapsed_numbers=[0])))
    assert "first collapsed in 1 of its 4" in text
    assert "too few trials" in text
