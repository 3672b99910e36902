"""A real study with conditional hyperparameters, from its creation to its export and paper."""

import json
from pathlib import Path

import pssp_opt
from tests.support.inputs import TINY

SPACE = {
    "cnn.optimizer": ["adam", "sgd"],
    "cnn.learning_rate": {"low": 0.01, "high": 0.05, "log": True},
    "cnn.momentum": {"low": 0.5, "high": 0.98},
    "bilstm.dropout": {"low": 0.0, "high": 0.3, "when": {"cnn.optimizer": "adam"}},
}


def test_inactive_hyperparameters_are_absent_from_every_output(tiny_file):
    study = pssp_opt.create_study(
        name="study",
        model="oclstm",
        data=tiny_file,
        space=SPACE,
        fixed=TINY["oclstm"] | {"cnn.epochs": 1, "bilstm.epochs": 1},
        search={"trials": 9, "sampler": "tpe", "startup_trials": 3},
    )
    number = study.enqueue({"bilstm.dropout": 0.25})
    study.run()

    frame = study.trials_dataframe().set_index("number")
    is_adam = frame["params_cnn.optimizer"] == "adam"
    assert 0 < is_adam.sum() < len(frame)
    assert frame["params_cnn.momentum"].isna().equals(is_adam)
    assert frame["params_bilstm.dropout"].notna().equals(is_adam)
    expected_names = {"cnn.optimizer", "cnn.learning_rate", "bilstm.dropout"}
    assert study.optuna_study.trials[number].params.keys() == expected_names

    study.confirm(trial=number, seeds=2)
    description = (study.export("model", allow_collapsed=True) / "model.json").read_text()
    assert json.loads(description)["study"]["params"].keys() == expected_names
    assert "cnn.momentum (0.5 to 0.98, when cnn.optimizer was sgd)" in study.methods().text
    assert "cnn.momentum" in study.report("report.html").read_text()
    study.paper("paper", figures="none")
    assert any("inactive" in path.read_text() for path in Path("paper").rglob("*.tex"))
