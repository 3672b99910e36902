"""Importances from small grids, from whole confirmations and from further observations."""

import random
from dataclasses import replace

import pytest

from pssp_opt.reports.analysis.effects import estimate_effects
from pssp_opt.reports.analysis.observations import Observation
from pssp_opt.reports.analysis.replicates import group_seeds
from tests.support.histories import make_definition, make_stage, make_trial

FEATURES, OPTIMIZER, DROPOUT = "first.features", "first.optimizer", "second.dropout"
DEFINITION = make_definition(
    {
        FEATURES: {"low": 1, "high": 5, "step": 1},
        OPTIMIZER: {"choices": ["adam", "sgd"]},
        DROPOUT: {"low": 0.1, "high": 0.5},
    }
)
CENTRE = {FEATURES: 3, OPTIMIZER: "adam", DROPOUT: 0.3}


def make_history(configs, scores):
    return [
        make_trial(n, make_stage("first", n, [1]), make_stage("second", n, [score]), params=params)
        for n, (params, score) in enumerate(zip(configs, scores, strict=True))
    ]


def make_sweep(seed_count):
    """Return scores with effects of 2 (features), 1 (optimizer) and 0, and seed noise of 0.2."""
    rng = random.Random(0)
    values = {FEATURES: range(1, 6), OPTIMIZER: ["sgd"], DROPOUT: [0.1, 0.2, 0.4, 0.5]}
    configs = [CENTRE | {name: value} for name in values for value in values[name]]
    observations = []
    for seed in range(1, seed_count + 1):
        first_stage_scores = {}
        for params in configs:
            mean = 70 + 0.5 * params[FEATURES] - (params[OPTIMIZER] == "sgd")
            score = first_stage_scores.setdefault(
                (params[FEATURES], params[OPTIMIZER]), rng.gauss(mean, 0.16)
            )
            observations.append(Observation(0, params, seed, rng.gauss(score, 0.12), 2))
    return observations


@pytest.mark.parametrize(
    "dimension", [{"low": 2, "high": 10, "step": 2}, {"choices": [2, 4, 6, 8, 10]}]
)
@pytest.mark.parametrize(
    ("scores", "is_significant"),
    [
        ([76.8, 78.5, 79.7, 80.4, 80.9], True),
        ([76.8, 78.6, 79.9, 80.9], True),
        ([76.8, 80.9, 77.5, 80.0, 77.2], False),
    ],
)
def test_small_grid_is_significant_only_with_steady_trend(dimension, scores, is_significant):
    history = make_history([{FEATURES: 2 * n + 2} for n in range(len(scores))], scores)
    effects = estimate_effects(make_definition({FEATURES: dimension}), history, None)
    low, high = effects.by_hyperparameter[FEATURES].interval
    assert (low > 0) == is_significant
    assert low < 4.1 < high


def test_three_values_are_too_few_to_fit():
    history = make_history([{FEATURES: n} for n in (1, 2, 3)], [76.8, 79.3, 80.9])
    definition = make_definition({FEATURES: {"low": 1, "high": 3, "step": 1}})
    assert estimate_effects(definition, history, None) is None


@pytest.mark.parametrize(("seed_count", "tolerance"), [(3, 0.4), (50, 0.15)])
def test_further_observations_alone_recover_effects_and_seed_noise(seed_count, tolerance):
    sweep = make_sweep(seed_count)
    effects = estimate_effects(DEFINITION, [], None, sweep)
    assert (len(effects.replicates), effects.is_subsampled) == (len(sweep), False)
    for name, truth in {FEATURES: 2, OPTIMIZER: 1, DROPOUT: 0}.items():
        effect = effects.by_hyperparameter[name]
        assert effect.is_significant == (truth > 0)
        assert effect.size == pytest.approx(truth, abs=tolerance)
    assert effects.seed_std == pytest.approx(0.2, abs=0.08)


def test_repeated_runs_and_configs_outside_the_space_are_not_fitted():
    sweep = make_sweep(1)
    unusable = [
        sweep[0]._replace(trial_number=7),
        Observation(0, CENTRE, DEFINITION.task.seed, 71.5, 2),
        Observation(0, CENTRE | {FEATURES: 9}, 1, 10, 2),
        Observation(0, CENTRE | {"first.epochs": 9}, 1, 10, 2),
    ]
    history = make_history([CENTRE], [71.5])
    assert estimate_effects(DEFINITION, history, None, sweep + unusable).replicates == sweep


def test_group_seeds_bounds_rows_and_keeps_replicates_of_a_large_grid():
    scores = [Observation(0, {FEATURES: n}, seed, 70, 2) for n in range(170) for seed in (1, 2, 3)]
    groups = group_seeds(scores)
    assert (len(groups), len({group[0].config_key for group in groups})) == (72, 56)
    assert sum(map(len, groups)) == 56 * 3


@pytest.mark.parametrize("folds", [None, 5])
def test_confirmation_contributes_every_finalist_and_seed(folds):
    """The last of four finalists alone has sgd, and the search's scores do not show its effect."""
    rng, seeds = random.Random(0), list(range(1, 13))
    configs = [{OPTIMIZER: "adam", DROPOUT: x} for x in (0.1, 0.3, 0.5)]
    configs.append({OPTIMIZER: "sgd", DROPOUT: 0.3})
    definition = replace(DEFINITION, dimensions={n: DEFINITION.space[n] for n in configs[0]})
    history = make_history(configs, [70.0, 70.1, 69.9, 69.8])
    fold_offset = -3 if folds else 0
    finalists = [
        {"trial": n, "params": params, "scores": [rng.gauss(mean, 0.3) for _ in seeds]}
        for n, params in enumerate(configs)
        for mean in [70 + fold_offset - (params[OPTIMIZER] == "sgd")]
    ]
    members = [{"stages": [make_stage("second", s, [rng.gauss(70, 0.6)])]} for s in seeds]
    result = {"finalists": finalists, "seeds": seeds, "folds": folds, "members": members}
    effects = estimate_effects(definition, history, result)
    assert len(effects.replicates) == 12 * (5 if folds else 4)
    assert effects.by_hyperparameter[OPTIMIZER].size == pytest.approx(0.9, abs=0.3)
    assert effects.by_hyperparameter[DROPOUT].size < 0.3
