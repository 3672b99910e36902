"""Configs that train several seeds into one model."""

import json
import shutil
from pathlib import Path

import pytest

import pssp_opt
from pssp_opt.inference.model_directory import read_weights
from tests.support.commands import invoke_command
from tests.support.files import write_file
from tests.support.inputs import TINY

CONV_LSTM_VALUES = TINY["conv_lstm"] | {
    "conv_lstm.learning_rate": 0.03,
    "conv_lstm.batch_residues": 300,
}
STUB_VALUES = {"first.epochs": 20, "second.epochs": 20}


def train_ensemble(out, data, model="conv_lstm", fixed=None, **header):
    return pssp_opt.train(out=out, model=model, data=data, fixed=fixed or TINY[model], **header)


def test_ensemble_predicts_mean_of_separately_trained_seeds(tiny_file):
    def predict_probabilities(model):
        return model.predict(pssp_opt.read_data(tiny_file)[:3]).filter(like="p[q8_").to_numpy()

    together = predict_probabilities(
        train_ensemble("all", tiny_file, fixed=CONV_LSTM_VALUES, seed=5, ensemble=2)
    )
    first, second = (
        predict_probabilities(
            train_ensemble(str(seed), tiny_file, fixed=CONV_LSTM_VALUES, seed=seed)
        )
        for seed in (5, 6)
    )
    assert abs(first - second).max() > 0.01
    assert together == pytest.approx((first + second) / 2, abs=1e-4)


def test_collapsed_seeds_are_left_out_and_config_reproduces_ensemble(tiny_file, caplog):
    fixed = STUB_VALUES | {"second.dead_seeds": [0, 2]}
    model = train_ensemble("model", tiny_file, "stub", fixed, ensemble=4)
    assert "2 of the 4 seeds collapsed" in caplog.text
    assert (len(model.members), model.description["collapsed"]) == (2, False)
    assert "an ensemble of 2 seeds" in invoke_command("train", "model/config.toml", "--out=again")
    for directory in ("model", "again"):
        assert sorted(read_weights(path)[0].seed for path in Path(directory).glob("w*")) == [1, 3]


def test_smaller_ensemble_replaces_all_files_of_larger_one(tiny_file):
    train_ensemble("model", tiny_file, "stub", ensemble=3)
    train_ensemble("model", tiny_file, "stub", force=True)
    assert [path.name for path in Path("model").glob("weights*")] == ["weights.safetensors"]
    assert json.loads(Path("model/model.json").read_text())["members"] == 1


@pytest.mark.parametrize("count", [0, 101, 2.5, True, "many"])
def test_invalid_ensemble_size_is_rejected(count, tiny_file):
    with pytest.raises(pssp_opt.UserError, match="ensemble: "):
        train_ensemble("model", tiny_file, ensemble=count)


def test_force_keeps_only_copy_of_seed_weights(tiny_file):
    train_ensemble("model", tiny_file, "stub", STUB_VALUES, ensemble=2)
    shutil.rmtree("pssp-runs/cache")
    with pytest.raises(pssp_opt.UserError, match=r"would lose weights.*weights-2"):
        train_ensemble("model", tiny_file, "stub", STUB_VALUES, force=True)
    assert len(pssp_opt.load_model("model").members) == 2


def test_error_names_failing_seed(tiny_file):
    with pytest.raises(pssp_opt.UserError, match=r"seed 4: .*not finite"):
        train_ensemble("model", tiny_file, "stub", {"first.fault": "nan"}, seed=4, ensemble=2)


def test_study_ignores_ensemble_in_file_and_rejects_override(tiny_file, caplog):
    caplog.set_level("INFO", "pssp_opt")
    pssp_opt.create_study(write_file("two.toml", 'model = "dcrnn"\nensemble = 2\n'), data=tiny_file)
    assert "Its ensemble is not used" in caplog.text
    with pytest.raises(pssp_opt.UserError, match="ensemble would do nothing"):
        pssp_opt.create_study("dcrnn", data=tiny_file, ensemble=3)


def test_diverging_seed_is_left_out(tiny_file, caplog):
    train_ensemble("model", tiny_file, "stub", STUB_VALUES | {"first.nan_seeds": [1]}, ensemble=3)
    assert "leaves out seed 1: first diverged" in caplog.text
    assert sorted(read_weights(path)[0].seed for path in Path("model").glob("w*")) == [0, 2]
