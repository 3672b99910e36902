"""`create_study`, `load_study` and `Study`, together with the commands."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

import pssp_opt
from pssp_opt import UserError
from pssp_opt.database.workspace import Workspace
from pssp_opt.workers.preparation import prepare_study
from tests.support.commands import invoke_command
from tests.support.inputs import write_study

SPACE = {"first.learning_rate": {"low": 0.001, "high": 0.1, "log": True}}
SEARCH = {"sampler": "random", "pruner": "none", "trials": 2}


@pytest.fixture
def frame(tiny_file):
    return pd.read_parquet(tiny_file)


def create_stub_study(data, **options):
    keywords = {"name": "study", "model": "stub", "space": SPACE, "search": SEARCH} | options
    return pssp_opt.create_study(data=data, **keywords)


def test_keywords_and_dataframe_define_same_study_as_file(tiny_file, frame):
    file_space = {
        **SPACE,
        "first.features": {"low": 2, "high": 8, "step": 2},
        "first.dropout": [0.0, 0.5],
        "second.features": {"low": 2, "high": 4},
        "second.dropout": [0.1, 0.2],
    }
    space = {
        "first.learning_rate": FloatDistribution(0.001, 0.1, log=True),
        "first": {"features": range(2, 9, 2), "dropout": np.array([0, 0.5])},
        "second.features": IntDistribution(2, 4),
        "second.dropout": CategoricalDistribution([0.1, 0.2]),
    }
    create_stub_study(frame, space=space, seed=np.int64(3))
    file = write_study(Path("study.toml"), tiny_file, space=file_space, top={"seed": 3})
    assert pssp_opt.create_study(file).name == "study"
    assert len(pssp_opt.list_studies()) == 1
    with pytest.raises(UserError, match=r"digest of the data.*`pssp-opt run --name=study`"):
        create_stub_study(frame[1:], space=space, seed=3)


def test_study_without_trials_returns_empty_results_or_raises(frame):
    study = create_stub_study(frame)
    assert repr(study) == "<Study 'study': stub, not started, 0 of 2 configs>"
    assert (study.best, study.verdict, study.stop()) == (None, None, 0)
    assert "params_first.learning_rate" in study.trials_dataframe()
    assert study.status() == json.loads(invoke_command("status", "study", "--json"))
    assert "0 of 2 configs" in invoke_command("status")
    assert isinstance(study.optuna_study, optuna.Study)
    study.optuna_study.enqueue_trial({"first.learning_rate": 0.01})
    assert len(pssp_opt.load_study("study").optuna_study.trials) == 1
    with pytest.raises(UserError, match='such as "0,1"'):
        study.run(gpus=0)
    for call in (study.confirm, lambda: study.export("model")):
        with pytest.raises(UserError, match="no complete trial"):
            call()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": None}, "both name= and model="),
        ({"state": 3}, "Did you mean 'states'"),
        ({"fixed": {"first.learning_rate": 0.1}}, "both space and fixed"),
        ({"space": {"first.features": (2, 8)}}, "a range or choices"),
        ({"space": ["first.features"]}, "must be a dictionary"),
        ({"test": np.zeros(3)}, "not a ndarray"),
    ],
)
def test_invalid_keyword_raises_and_stores_no_study(tiny_file, options, cause):
    with pytest.raises(UserError, match=cause):
        create_stub_study(tiny_file, **options)
    assert pssp_opt.list_studies() == []


def test_dataframe_role_overrides_split_column(frame):
    train, test = frame[frame.split == "train"], frame[frame.split == "test"]
    create_stub_study(train[:20], valid=train[20:], test={"mine": test})
    data = prepare_study("study", Workspace.locate()).data
    assert (data.train.ids, data.valid.ids) == (list(train.id[:20]), list(train.id[20:]))
    with pytest.raises(UserError, match="a test split may not train"):
        create_stub_study(test, name="leaky")


def test_family_shared_between_dataframes_is_logged(frame, caplog):
    train = frame[frame.split == "train"].assign(family=lambda rows: rows.id)
    create_stub_study(train[:20], valid=train[20:], trials=np.int64(2))
    assert "family name" not in caplog.text
    create_stub_study(train[:20], valid=train[20:].assign(family=train.id.iloc[0]), name="cut")
    assert "The train and valid DataFrames share 1 family name(s)" in caplog.text


def test_moved_study_resumes_without_file_or_cache(frame):
    create_stub_study(frame, folder="before/runs")
    first = prepare_study(None, Workspace.locate("before/runs"), "study")
    shutil.rmtree("before/runs/cache")
    workspace = Workspace.locate(Path("before").rename("after") / "runs")
    again = prepare_study("study", workspace, trials=7, changes={"search.train_time": "2m"})
    assert (again.definition, again.data.digest) == (first.definition, first.data.digest)
    assert again.limits.budget == (7, 120)
    with pytest.raises(UserError, match="without its file, a study can change only"):
        prepare_study("study", workspace, changes={"first.epochs": 9})


@pytest.mark.slow
def test_python_study_resumes_from_command_line_and_back(frame, storage):
    study = create_stub_study(
        frame[frame.split != "test"], test={"mine": frame[frame.split == "test"]}
    )
    result = study.run(1)
    assert (result.stopped_by, result.best) == (None, study.best)
    assert "Finished with 2 config(s)" in invoke_command("run", "study", "--trials", 2)
    trials = pssp_opt.load_study("study").trials_dataframe()
    assert trials.value.tolist() == [trial.value for trial in study.optuna_study.trials]
    assert trials.value.max() == study.best.value

    confirmed = study.confirm(top=1, seeds=2)
    command = json.loads(invoke_command("confirm", "study", "--top", 1, "--seeds", 2, "--json"))
    assert confirmed == command == study.verdict
    assert confirmed.finalists_dataframe().trial.tolist() == [study.best.number]
    assert "Mean of seeds" in confirmed._repr_html_()
    assert f"confirmed trial {study.best.number}" in repr(study)

    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    scores = pssp_opt.evaluate(study.export("model"), {"mine": frame[frame.split == "test"]})
    pd.testing.assert_frame_equal(scores.scores_dataframe(), confirmed.scores_dataframe())
    assert "study" in study.report("report.html").read_text()
    assert study.figures()["progress"].data
