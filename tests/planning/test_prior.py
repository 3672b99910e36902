"""The prior, which is the config that a search evaluates first, of each study file."""

from dataclasses import replace
from pathlib import Path

import pytest
import tomli_w

from pssp_opt.config.documents import read_document
from pssp_opt.models.registry import BUILT_IN, get_model
from pssp_opt.models.settings import GradientSettings
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.study_file import check_study
from pssp_opt.search.budget import Budget
from pssp_opt.utils.errors import UserError

RATE = {"blstm.learning_rate": {"low": 1e-5, "high": 1.0, "log": True}}


def read_definition(space=RATE, model="dlbls_ss", stored=None, **tables):
    Path("study.toml").write_text(tomli_w.dumps({"model": model, "space": space, **tables}))
    return check_study(read_document("study.toml"), stored=stored).definition


def test_prior_clips_defaults_to_the_space():
    space = {
        "cnn.depth": {"low": 1, "high": 7},
        "cnn.width": {"low": 8, "high": 32},
        "cnn.momentum": {"low": 0.5, "high": 0.98},
        "cnn.window": [9, 11, 13],
        "cnn.gradient_clip": {"low": 1.0, "high": 3.0},
    }
    expected = {"depth": 2, "width": 32, "momentum": 0.872, "window": 13, "gradient_clip": 2.0}
    assert read_definition(space, "oclstm").prior == {
        f"cnn.{name}": v for name, v in expected.items()
    }


@pytest.mark.parametrize(("units", "measured"), [(24, 0.016), (160, 0.0075), (2500, 5e-4)])
def test_prior_scales_the_learning_rate_by_network_size(units, measured):
    """Compare with measured rates. The last case, at the paper's size, is held out."""
    prior = read_definition(fixed={"blstm.units": units}).prior
    assert 1 / 2.5 < prior["blstm.learning_rate"] / measured < 2.5


@pytest.mark.parametrize("model", BUILT_IN)
def test_every_built_in_stage_has_a_rate_for_its_default_optimizer(model):
    stages = [s for s in get_model(model).stages if issubclass(s.settings, GradientSettings)]
    assert all(stage.settings().optimizer in stage.good_rates for stage in stages)


def test_prior_takes_the_nearest_choice():
    space = {"blstm.learning_rate": [1e-4, 1e-3, 1e-2, 1e-1], "blstm.units": [16, 32, 64]}
    assert read_definition(space).prior == {"blstm.learning_rate": 1e-2, "blstm.units": 64}


def test_partial_queued_config_takes_other_values_from_the_prior():
    definition = read_definition(RATE | {"blstm.units": [16, 64]}, queue=[{"blstm.units": 16}])
    assert definition.prior["blstm.units"] == 16
    assert make_scheduler(definition, Budget(1)).propose_config([]).params == definition.prior


def test_full_queued_config_becomes_the_prior():
    queued = {"blstm.learning_rate": 0.5}
    assert read_definition(queue=[queued]).prior == queued


@pytest.mark.parametrize(
    ("search", "pruner", "has_prior"),
    [
        ({}, "race", True),
        ({"sampler": "tpe"}, "race", True),
        ({"prior": False}, "race", False),
        ({"sampler": "random"}, "race", False),
        ({"sampler": "grid"}, "halving", False),
        ({"pruner": "median"}, "median", False),
    ],
)
def test_default_pruner_and_prior_follow_the_search_table(search, pruner, has_prior):
    definition = read_definition({"blstm.units": [8, 16]}, search=search)
    assert (definition.pruner, definition.prior is not None) == (pruner, has_prior)


def test_unusable_prior_raises_user_error():
    with pytest.raises(
        UserError, match="requires pruner 'race' and sampler 'gp' or 'tpe', got 'none'"
    ):
        read_definition(search={"prior": True, "pruner": "none"})


def test_stored_study_keeps_its_pruner_and_prior():
    for search in ({"pruner": "halving"}, {"prior": False}):
        stored = read_definition(search=search)
        assert read_definition(stored=stored) == stored
    stored = replace(read_definition(), prior={"blstm.learning_rate": 0.123})
    assert read_definition(stored=stored) == stored
    changed = read_definition(stored=stored, search={"prior": False})
    assert changed.list_differences(stored) == ["prior is false here, and true in the study"]
