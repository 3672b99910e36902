"""Conditional hyperparameters: reading `when`, and the configs that each sampler proposes."""

import random
from dataclasses import replace
from pathlib import Path

import pytest
import tomli_w

from pssp_opt.config.documents import read_document
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.study_file import check_study
from pssp_opt.search.budget import Budget
from pssp_opt.search.history import list_latest_trials
from pssp_opt.search.samplers.optuna_adapter import StudyReplica
from pssp_opt.search.warm_start import build_warm_start
from pssp_opt.utils.errors import UserError
from tests.search.test_schedulers import run_study
from tests.support.histories import make_definition, make_stage, make_trial

OPTIMIZER = {"cnn.optimizer": ["adam", "sgd"]}
MOMENTUM = {"low": 0.5, "high": 0.98}
SPACE = {**OPTIMIZER, "cnn.momentum": {**MOMENTUM, "when": {"cnn.optimizer": "sgd"}}}
NESTED = {
    "first.dropout": {"choices": [0.0, 0.1, 0.2]},
    "first.optimizer": {"choices": ["adam", "sgd"], "when": {"first.dropout": [0.1, 0.2]}},
    "first.momentum": {"choices": [0.5, 0.9], "when": {"first.optimizer": ["sgd"]}},
    "second.features": {"low": 2, "high": 3, "step": 1, "when": {"first.dropout": [0.2]}},
}


def read_definition(space, model="oclstm", stored=None, **tables):
    Path("study.toml").write_text(tomli_w.dumps({"model": model, "space": space, **tables}))
    return check_study(read_document("study.toml"), stored=stored).definition


def list_expected_configs():
    optimizers = [{"first.optimizer": "adam"}]
    optimizers += [{"first.optimizer": "sgd", "first.momentum": value} for value in (0.5, 0.9)]
    return [
        {"first.dropout": 0.0},
        *({"first.dropout": 0.1, **params} for params in optimizers),
        *({"first.dropout": 0.2, **p, "second.features": n} for p in optimizers for n in (2, 3)),
    ]


def test_grid_size_and_draws_cover_exactly_the_active_configs():
    space, expected = make_definition(NESTED).space, list_expected_configs()
    assert list(space.iter_grid()) == expected
    assert space.size == len(expected)
    rng = random.Random(0)
    for draw in (space.draw, lambda rng: space.draw_near(expected[0], 0.9, rng)):
        assert {space.get_key(draw(rng)) for _ in range(500)} == set(map(space.get_key, expected))


@pytest.mark.parametrize(
    ("sampler", "pruner"),
    [(name, "none") for name in ("gp", "tpe", "random", "grid", "TPESampler", "QMCSampler")]
    + [(name, "race") for name in ("gp", "tpe", "random")],
)
def test_sampler_proposes_each_active_config_at_most_once(sampler, pruner):
    definition = replace(make_definition(NESTED, sampler, pruner), startup_trials=4)
    configs = list_latest_trials(run_study(make_scheduler(definition, Budget(30))))
    assert all(trial.params in list_expected_configs() for trial in configs)
    # ASHA builds no second stage on a paused first one.
    assert len(configs) >= (7 if pruner == "race" else 10)


def test_optuna_replica_holds_only_the_active_hyperparameters():
    replica = StudyReplica(make_definition(NESTED, "RandomSampler"))
    configs = list_expected_configs()
    stages = [make_stage("second", 0, [70.0])]
    replica.suggest_params([make_trial(n, *stages, params=p) for n, p in enumerate(configs)])
    assert [trial.params for trial in replica._study.trials[:-1]] == configs


@pytest.mark.parametrize(
    ("model", "space", "name", "expected"),
    [
        ("oclstm", {**OPTIMIZER, "cnn.momentum": MOMENTUM}, "cnn.momentum", ("sgd",)),
        ("oclstm", {"cnn.section_filters": [[], [4, 8]], "cnn.width": [4, 8]}, "cnn.width", ("",)),
        (
            "dlbls_ss",
            {"bls.enhancement_nodes": [0, 8], "bls.enhancement_scale": [0.5, 1.0]},
            "bls.enhancement_scale",
            (8,),
        ),
    ],
)
def test_model_condition_applies_only_to_new_studies(model, space, name, expected):
    definition = read_definition(space, model)
    assert definition.space[name].when == {next(iter(space)): expected}
    assert not read_definition(space, model, definition).list_differences(definition)
    dimensions = {key: replace(value, when={}) for key, value in definition.space.items()}
    stored = replace(definition, dimensions=dimensions)
    assert not read_definition(space, model, stored).list_differences(stored)


def test_explicit_condition_replaces_that_of_the_model():
    momentum = {**MOMENTUM, "when": {"cnn.optimizer": ["sgd", "adam"]}}
    space = read_definition({**OPTIMIZER, "cnn.momentum": momentum}).space
    assert "cnn.momentum" in space.resolve_params({"cnn.optimizer": "adam"})


def make_entry(parent, value):
    return {"choices": [1, 2], "when": {parent: value}}


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"cnn.depth": make_entry("cnn.optimiser", "sgd")}, "unknown hyperparameter"),
        ({"cnn.depth": make_entry("cnn.pooling", "max")}, "cnn.pooling is not searched"),
        ({"cnn.depth": make_entry("cnn.optimizer", "muon")}, "must be one of"),
        ({"cnn.depth": make_entry("cnn.kernel", 5), "cnn.kernel": [1, 3]}, "5 is not in"),
        ({"cnn.depth": make_entry("cnn.l2", 0), "cnn.l2": {"low": 0, "high": 1}}, "is a range"),
        ({"cnn.depth": make_entry("bilstm.units1", 4), "bilstm.units1": [4, 8]}, "later stage"),
        ({"cnn.depth": {"choices": [1, 2], "when": "sgd"}}, "write a table"),
        (
            {"cnn.depth": make_entry("cnn.kernel", 1), "cnn.kernel": make_entry("cnn.depth", 1)},
            "cycle, cnn.depth -> cnn.kernel -> cnn.depth",
        ),
        (
            {
                "cnn.depth": make_entry("cnn.optimizer", "sgd"),
                "cnn.kernel": {"choices": [1], "when": {"cnn.depth": 1, "cnn.optimizer": "adam"}},
            },
            "cnn.kernel: when: cnn.depth is searched only when cnn.optimizer is 'sgd'",
        ),
        ({"cnn.section_filters": [[2, 4], [4, 8]], "cnn.width": [4, 8]}, "has no effect"),
    ],
)
def test_invalid_condition_names_its_cause(space, message):
    with pytest.raises(UserError, match=message):
        read_definition(OPTIMIZER | space)


def test_queued_child_selects_its_parent_value_or_is_rejected():
    momentum = {"cnn.momentum": 0.6}
    definition = read_definition(SPACE, queue=[{"cnn.optimizer": "adam"}, momentum])
    assert definition.prior == {"cnn.optimizer": "adam"}
    scheduler, expected = make_scheduler(definition, Budget(4)), {"cnn.optimizer": "sgd"} | momentum
    history = [make_trial(0, make_stage("cnn", 0, [70.0]), params=definition.prior)]
    assert scheduler.propose_config(history).params == expected
    assert scheduler.resolve_enqueued_params(history, momentum) == expected
    with pytest.raises(UserError, match=r"only when cnn.optimizer is 'sgd', but here .* 'adam'"):
        scheduler.resolve_enqueued_params(history, momentum | {"cnn.optimizer": "adam"})
    with pytest.raises(UserError, match=r"\[\[queue\]\]: cnn.momentum is searched only when"):
        read_definition(SPACE, queue=[momentum | {"cnn.optimizer": "adam"}])


def test_inactive_hyperparameter_has_its_default_in_the_config():
    config = read_definition(SPACE).build_job({"cnn.optimizer": "adam"}).build_config()
    assert config == read_definition(OPTIMIZER).build_job({"cnn.optimizer": "adam"}).build_config()


def test_warm_start_drops_inactive_values():
    definition = read_definition(SPACE)
    configs = [{"cnn.optimizer": name, "cnn.momentum": 0.6} for name in ("adam", "sgd")]
    history = [make_trial(0, make_stage("cnn", 0, [70.0]), params=params) for params in configs]
    warm_start = build_warm_start("earlier", definition, history, definition.space)
    assert warm_start.best == [{"cnn.optimizer": "adam"}, configs[1]]
    assert [score.params for score in warm_start.scores] == warm_start.best


@pytest.mark.parametrize("pruner", ["race", "none"])
def test_rarely_active_range_is_proposed_once_all_other_configs_are_tried(pruner):
    parents = {f"first.flag{index}": {"choices": [0, 1]} for index in range(12)}
    for index in range(1, 12):
        parents[f"first.flag{index}"]["when"] = {f"first.flag{index - 1}": [1]}
    child = {"first.dropout": {"low": 0.0, "high": 0.5, "when": {"first.flag11": [1]}}}
    definition = make_definition(parents | child, pruner=pruner)
    *tried, _ = definition.space.iter_discretized_grid(random.Random(0))
    history = [make_trial(n, make_stage("first", n, [60]), params=p) for n, p in enumerate(tried)]
    proposal = make_scheduler(definition, Budget(20)).propose_config(history)
    assert 0 <= proposal.params["first.dropout"] <= 0.5
