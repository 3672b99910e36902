import math
import tomllib
from pathlib import Path

import pytest
import torch

from pssp_opt import UserError, load_model, run_study
from pssp_opt.cache.entry import CacheEntry
from pssp_opt.config.model_config import parse_config
from pssp_opt.export.train import train_model
from pssp_opt.training.pipeline import Pipeline
from tests.support.commands import invoke_command
from tests.support.inputs import TINY, write_study
from tests.support.training_states import create_training_states

CPU = torch.device("cpu")


def make_batch_norm_config(average_weights):
    changes = {"shufflenet.batch_residues": 400, "shufflenet.average_weights": average_weights}
    return parse_config({"model": "shufflenet_ss"}, TINY["shufflenet_ss"] | changes)


def collect_weights(state):
    weights = []
    for _ in range(2 * state.steps_per_epoch):
        state.advance()
        weights.append({name: t.double() for name, t in state.network.state_dict().items()})
    return weights


def test_average_is_the_weighted_mean_of_the_states_of_an_unchanged_training(tiny_data):
    (plain,), (averaging,) = (
        create_training_states(make_batch_norm_config(is_enabled), tiny_data.train, CPU)
        for is_enabled in (False, True)
    )
    weights = collect_weights(plain)
    torch.testing.assert_close(collect_weights(averaging), weights, rtol=0, atol=0)
    # The recurrence in closed form: step t has the coefficient t (t + 1) ... (t + 7).
    coefficients = [math.prod(range(step, step + 8)) for step in range(1, len(weights) + 1)]
    assert len(coefficients) > 6
    for name, actual in averaging.evaluation_network.state_dict().items():
        expected = sum(c * step[name] for c, step in zip(coefficients, weights, strict=True))
        torch.testing.assert_close(actual, (expected / sum(coefficients)).float())
    assert plain.evaluation_network is plain.network


def test_stage_result_stores_the_average(tiny_data, cache):
    changes = {"first.epochs": 1, "first.batch_residues": 200, "first.average_weights": True}
    config = parse_config({"model": "stub", "last_stage": "first"}, changes)
    (record,) = Pipeline(config, tiny_data, cache).run()
    stored = CacheEntry(cache, record.key).read_weights(record.weights)
    plain = parse_config(config.to_header(), changes | {"first.average_weights": False})
    (other,) = Pipeline(plain, tiny_data, cache).run()
    assert (other.cached, other.key == record.key) == (False, False)
    latest = CacheEntry(cache, other.key).read_weights(other.weights)
    assert all(0 < (stored[name] - latest[name]).norm() < latest[name].norm() for name in stored)


def test_new_study_averages_by_default_and_its_export_reproduces_weights_and_score(
    tiny_file, cache
):
    study = write_study(Path("study.toml"), tiny_file, model="dlbls_ss", space={"blstm.units": [8]})
    best = run_study(study).best
    invoke_command("export", "study", "--out", "model")
    fixed = tomllib.loads(Path("model/config.toml").read_text())["fixed"]
    assert fixed["blstm.average_weights"] is fixed["sebtcn.average_weights"] is True
    assert load_model("model").evaluate(f"{tiny_file}:valid")["q8"] == best.value
    retrained = train_model("model/config.toml", Path("again"), cache)
    assert [record.weights for record in retrained] == [record.weights for record in best.stages]
    with pytest.raises(UserError, match=r"blstm\.average_weights is false here, and true in"):
        run_study(study, changes={"blstm.average_weights": False})
