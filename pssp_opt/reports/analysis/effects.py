"""Estimate each hyperparameter's effect on the score with a Bayesian additive mixed model.

A score is modelled as a sum of:

- a smooth curve for each hyperparameter, with a spike-and-slab prior;
- a random effect (seed noise) for each training run of a stage. Trials that share a stage share it,
  so twenty trials on two first stages are two observations of that stage's hyperparameters;
- a residual for each config, which absorbs interactions between hyperparameters.

ASHA finishes only its best configs, so the scores at its rungs are fitted too. They are modelled as
each curve times an uncertain factor, plus a second curve for the effect on convergence speed. Early
scores therefore bound an effect and suggest its shape, but cannot alone establish it.

Bayesian inference stays valid although the sampler chose the trials adaptively.
`benchmarks/advice.py` measures its error rates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pssp_opt.config.task import Params
from pssp_opt.database.confirmation_result import StoredConfirmationResult
from pssp_opt.reports.analysis.design_matrix import (
    DesignMatrix,
    build_basis,
    build_interpolation_matrix,
    compute_rung_weights,
)
from pssp_opt.reports.analysis.mixed_model import (
    Component,
    Floats,
    build_log_normal_prior,
    sample_posterior,
)
from pssp_opt.reports.analysis.observations import (
    Observation,
    collect_confirmation_observations,
    collect_final_observations,
    collect_intermediate_observations,
)
from pssp_opt.reports.analysis.replicates import (
    drop_repeated_runs,
    find_reference_config,
    group_seeds,
)
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History
from pssp_opt.search.pruners.rung_table import AshaOptions
from pssp_opt.search.space.search_space import Dimension

# The minimum number of distinct (config, seed) pairs, for one, two, and more hyperparameters.
# With fewer, noise often forms a trend, or one hyperparameter is credited with another's effect.
_MIN_RUN_COUNTS = (4, 6, 8)
# Larger studies are subsampled, as the time of the fit is cubic in the number of scores.
_MAX_FINAL_SCORES, _MAX_ASHA_FINAL_SCORES, _MAX_INTERMEDIATE_SCORES = 100, 50, 75

# Over seeds, the built-in models have standard deviations of 0.1 to 1.6 points.
_SEED_NOISE_PRIOR = build_log_normal_prior(0.18, 1.0)
_RESIDUAL_PRIOR = build_log_normal_prior(0.1, 2.0, zero_probability=0.5)
_EFFECT_MEDIAN, _EFFECT_LOG_STD = 1.0, 1.3
_NULL_ODDS_PER_HYPERPARAMETER, _MIN_NULL_ODDS = 0.025, 0.1
# At 1/16 of their steps, recorded runs differ by up to 25 points, and at the end by up to 7.
_SPEED_PRIOR = build_log_normal_prior(3.0, 1.3, zero_probability=0.5)
_EARLY_NOISE_PRIOR = build_log_normal_prior(1.0, 1.3)
_INTERCEPT_PRIOR = build_log_normal_prior(20.0, 0.7)
# The prior shrinks effects towards zero, so the upper tail is smaller for equal coverage.
_LOWER_TAIL, _UPPER_TAIL = 0.025, 0.01


@dataclass(frozen=True)
class Effect:
    """The posterior effect curve of one hyperparameter, in percentage points."""

    dimension: Dimension
    levels: Sequence[Any]
    """The values at which the curve is fitted, in the order of the range or the choices."""
    curves: Floats
    """[draws, levels]: each level's contribution to the score."""

    @cached_property
    def mean_curve(self) -> Floats:
        return np.asarray(self.curves.mean(axis=0))

    @property
    def size(self) -> float:
        """The difference between the best and the worst level of the mean curve."""
        return float(np.ptp(self.mean_curve))

    @property
    def worst_and_best_indices(self) -> tuple[int, int]:
        """The indices in `levels` of the mean curve's minimum and maximum."""
        return int(self.mean_curve.argmin()), int(self.mean_curve.argmax())

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% credible interval of `size`.

        The upper bound uses each draw's own best and worst levels, and excludes the draws in which
        the effect is exactly zero.
        """
        worst, best = self.worst_and_best_indices
        gains = self.curves[:, best] - self.curves[:, worst]
        sizes = np.ptp(self.curves, axis=1)
        high = np.quantile(sizes[sizes > 0], 1 - _UPPER_TAIL) if sizes.any() else 0.0
        return max(0.0, float(np.quantile(gains, _LOWER_TAIL))), max(self.size, float(high))

    @property
    def is_significant(self) -> bool:
        return self.interval[0] > 0

    def predict(self, values: Sequence[Any]) -> Floats:
        """Return [draws, values]: the curve interpolated at `values`."""
        return self.curves @ build_interpolation_matrix(self.dimension, self.levels, values).T


@dataclass(frozen=True)
class Effects:
    """The fitted effects of all searched hyperparameters, and the seed noise."""

    by_hyperparameter: Mapping[str, Effect]
    """By descending size. Omits hyperparameters of which only one value was tried."""
    seed_std_draws: Floats
    """[draws]: the standard deviation of one config's score over seeds."""
    observations: Sequence[Observation]
    """The search's final scores that were fitted."""
    seed_noise: Mapping[str, Floats]
    """By stage: the posterior mean of its random effect in each of `observations`."""
    at_first_rung: Mapping[str, Effect]
    """With ASHA: each hyperparameter's effect at the first rung of its stage."""
    replicates: Sequence[Observation]
    """The fitted final scores from outside the search: the confirmation's and further ones."""
    is_subsampled: bool

    @property
    def seed_std(self) -> float:
        return float(np.median(self.seed_std_draws))

    def predict(self, configs: Sequence[Params]) -> Floats:
        """Return [draws, configs]: the expected scores, up to an additive constant."""
        total = np.zeros((len(self.seed_std_draws), len(configs)))
        for name, effect in self.by_hyperparameter.items():
            total += effect.predict([params.get(name) for params in configs])
        return total


def estimate_effects(
    definition: StudyDefinition,
    history: History,
    result: StoredConfirmationResult | None,
    further_observations: Sequence[Observation] = (),
) -> Effects | None:
    """Fit the model. Return None without a final score, or with too few training runs.

    `further_observations` are final scores from outside the search, such as a sweep's. Their
    `params` identify their configs, and those outside the search space are not used.
    """
    final = collect_final_observations(definition, history)
    intermediate = collect_intermediate_observations(definition, history)
    further = [row for row in further_observations if _is_in_space(definition, row.params)]
    confirmed = collect_confirmation_observations(definition, result) if result else []
    replicates = drop_repeated_runs([*confirmed, *further], final)
    observations = [*final, *replicates, *intermediate]
    run_count = len({(row.config_key, row.seed) for row in observations})
    varied_count = sum(dimension.size > 1 for dimension in definition.space.values())
    if not (final or replicates) or run_count < max(_MIN_RUN_COUNTS[: max(1, varied_count)]):
        return None
    fitted = _sample_observations(
        final, _MAX_ASHA_FINAL_SCORES if intermediate else _MAX_FINAL_SCORES
    )
    seed_groups = group_seeds(replicates)
    fitted_replicates = [row for group in seed_groups for row in group]
    design = DesignMatrix(
        definition,
        fitted,
        seed_groups,
        _sample_observations(intermediate, _MAX_INTERMEDIATE_SCORES),
    )
    tried = {name: design.select_levels(name, observations) for name in definition.space}
    levels = {name: values for name, values in tried.items() if values[1:]}
    # Where one hyperparameter varies at a time, a residual would be confounded with its effect.
    one_at_a_time = further or (observations[:1] if len(levels) == 1 else [])
    reference = find_reference_config(one_at_a_time) if one_at_a_time else None
    components = _build_components(design, definition.stages, levels, reference)
    # With many scores the variances are well determined, and each Markov chain is slow.
    chain_count = 48 if len(design.scores) <= 50 else 16
    posterior = sample_posterior(design.scores, list(components.values()), chain_count)
    weights = dict(zip(components, posterior.weights, strict=True))

    def build_effect(name: str, draws: Floats) -> Effect:
        basis = build_basis(definition.space[name], levels[name])
        return Effect(definition.space[name], levels[name], draws[:, : basis.shape[1]] @ basis.T)

    effects = {name: build_effect(name, weights["effect", name]) for name in levels}
    first_rung = AshaOptions.from_definition(definition).common_rungs[0]
    return Effects(
        dict(sorted(effects.items(), key=lambda item: -item[1].size)),
        np.linalg.norm(posterior.deviations[:, : len(definition.stages)], axis=1),
        fitted,
        {
            stage: components["seed", stage].features[: len(fitted)]
            @ weights["seed", stage].mean(axis=0)
            for stage in definition.stages
        },
        {
            name: build_effect(
                name,
                compute_rung_weights(weights["effect", name], weights["speed", name], first_rung),
            )
            for name in levels
            if ("speed", name) in weights
        },
        fitted_replicates,
        is_subsampled=len(fitted) + len(fitted_replicates) < len(final) + len(replicates)
        or len(intermediate) > _MAX_INTERMEDIATE_SCORES,
    )


def _is_in_space(definition: StudyDefinition, params: Params) -> bool:
    for name, value in params.items():
        if (dimension := definition.space.get(name)) is None:
            return False
        choices = dimension.choices
        if not (value in choices if choices else dimension.low <= value <= dimension.high):
            return False
    return True


def _build_components(
    design: DesignMatrix,
    stages: Sequence[str],
    levels: Mapping[str, Sequence[Any]],
    reference: Params | None,
) -> dict[tuple[str, object], Component]:
    """Return the model's components by (kind, name or index), the stages' seed noise first."""
    # Multiplicity correction: the prior odds of no effect grow with the hyperparameter count.
    null_odds = max(_MIN_NULL_ODDS, _NULL_ODDS_PER_HYPERPARAMETER * len(levels))
    prior = build_log_normal_prior(_EFFECT_MEDIAN, _EFFECT_LOG_STD, null_odds / (1 + null_odds))
    components: dict[tuple[str, object], Component] = {}
    for stage in stages:
        components["seed", stage] = Component(
            design.build_seed_noise_features(stage), _SEED_NOISE_PRIOR
        )
    for name, values in levels.items():
        components["effect", name] = Component(design.build_effect_features(name, values), prior)
        if (speed := design.build_speed_features(name, values)) is not None:
            components["speed", name] = Component(speed, _SPEED_PRIOR)
    for index, features in enumerate(design.build_residual_features(reference)):
        components["residual", index] = Component(features, _RESIDUAL_PRIOR)
    if design.fold_features.any():
        components["fold", "intercept"] = Component(design.fold_features, _INTERCEPT_PRIOR)
    if design.rung_features.size:
        components["rung", "intercept"] = Component(design.rung_features, _INTERCEPT_PRIOR)
        components["rung", "noise"] = Component(
            design.build_early_noise_features(), _EARLY_NOISE_PRIOR
        )
    return components


def _sample_observations(observations: Sequence[Observation], max_count: int) -> list[Observation]:
    """Return at most `max_count` observations: a third from the start, the rest evenly spaced.

    The first trials cover the widest range. Selecting by score would bias the fit.
    """
    if len(observations) <= max_count:
        return list(observations)
    first_count = max_count // 3
    indices = np.linspace(first_count, len(observations) - 1, max_count - first_count).round()
    return [*observations[:first_count], *(observations[int(index)] for index in indices)]
