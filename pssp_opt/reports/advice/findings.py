"""Conclusions that a study's trials support beyond seed noise. Each is empty if inconclusive."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pssp_opt.reports.analysis.design_matrix import normalize_values
from pssp_opt.reports.analysis.effects import Effect
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.history import FINISHED, Outcome, Trial, list_latest_trials
from pssp_opt.search.seed_statistics import compute_mean_interval
from pssp_opt.search.space.search_space import Dimension

_LATE_CONFIG_FRACTION = 0.25
# Posterior probabilities. The second is higher, as a plateau is easily mistaken for a rising curve.
_MIN_GAIN_PROBABILITY, _MIN_BOUND_PROBABILITY = 0.9, 0.96
# A value within this fraction of the range from a bound counts as near the bound.
_BOUND_MARGIN = 0.1
_MIN_FINISHED_RANGE_FRACTION = 0.5
# The threshold for a negligible effect is the seed noise, clipped to these percentage points.
_NEGLIGIBLE_THRESHOLD_LIMITS = (0.1, 0.5)


class ActiveBound(NamedTuple):
    """An upper or lower bound of a hyperparameter's range at which the score is still rising."""

    hyperparameter: str
    is_upper: bool


class LateGain(NamedTuple):
    """The improvement of the last `config_count` configs over the rest, in percentage points."""

    config_count: int
    points: float
    interval: tuple[float, float]


class ScoreDrop(NamedTuple):
    """The decrease of the score from `stage` to the last stage, in percentage points."""

    stage: str
    points: float
    interval: tuple[float, float]


def find_significant_hyperparameters(view: StudyView) -> list[str]:
    """Return the hyperparameters whose effect's interval excludes zero."""
    return [name for name, effect in _get_effects(view).items() if effect.is_significant]


def find_early_only_effects(view: StudyView) -> dict[str, Effect]:
    """Return the effects that are significant at ASHA's first rung but inconclusive at the end."""
    conclusive = {*find_significant_hyperparameters(view), *find_negligible_hyperparameters(view)}
    effects = view.effects.at_first_rung if view.effects else {}
    return {
        name: effect
        for name, effect in effects.items()
        if effect.is_significant and name not in conclusive
    }


def get_finished_values(view: StudyView, name: str) -> list[Any]:
    """Return the distinct values of `name` with which its stage was fully trained."""
    stage_index = view.definition.get_stage_index(name)
    configs = [
        trial.params
        for trial in view.history
        for record in trial.stages[stage_index : stage_index + 1]
        if record.is_trained
    ]
    configs += [row.params for row in view.effects.replicates] if view.effects else []
    return list(dict.fromkeys(params[name] for params in configs if name in params))


def find_extrapolated_hyperparameters(view: StudyView) -> list[str]:
    """Return the hyperparameters whose fit depends mainly on paused trials' early scores."""
    if not view.paused_trials:
        return []
    early_only, names = find_early_only_effects(view), []
    for name, effect in _get_effects(view).items():
        if effect.is_significant or effect.dimension.choices:
            continue
        finished_span, tried_span = (
            np.ptp(normalize_values(effect.dimension, values)) if values else 0.0
            for values in (get_finished_values(view, name), effect.levels)
        )
        if name in early_only or finished_span < _MIN_FINISHED_RANGE_FRACTION * tried_span:
            names.append(name)
    return names


def find_negligible_hyperparameters(view: StudyView) -> list[str]:
    """Return the hyperparameters whose effect over the whole range is below the seed noise."""
    if view.effects is None:
        return []
    threshold = float(np.clip(view.effects.seed_std, *_NEGLIGIBLE_THRESHOLD_LIMITS))
    # A hyperparameter may cause failures, which the fit cannot detect as they have no score.
    if any(trial.outcome == Outcome.FAILED for trial in view.history):
        return []
    return [
        name
        for name, effect in _get_effects(view).items()
        if not effect.is_significant
        and effect.interval[1] < threshold
        and _is_range_covered(effect)
    ]


def find_active_bounds(view: StudyView) -> list[ActiveBound]:
    """Return the bounds of the search space at which the score is still rising."""
    bounds = []
    for name, effect in _get_effects(view).items():
        if effect.dimension.choices or not effect.is_significant:
            continue
        # Fast early convergence at a bound does not justify extending the range.
        values = sorted(get_finished_values(view, name)) if view.paused_trials else effect.levels
        for is_upper in (False, True):
            if (
                _is_near_bound(effect.dimension, values, is_upper=is_upper)
                and _estimate_bound_probability(effect, is_upper=is_upper) > _MIN_BOUND_PROBABILITY
            ):
                bounds.append(ActiveBound(name, is_upper))
    return bounds


def get_counted_configs(view: StudyView) -> list[Trial]:
    """Return the latest trial of each config that the budget counts, in order of proposal.

    Trial order would be misleading, since ASHA finishes its best configs last.
    """
    counted = {*FINISHED, Outcome.PAUSED}
    return [trial for trial in list_latest_trials(view.history) if trial.outcome in counted]


def estimate_late_gain(view: StudyView) -> LateGain | None:
    """Return the gain of the last configs, if it probably exceeds the seed noise."""
    trials = get_counted_configs(view)
    late_count = math.ceil(_LATE_CONFIG_FRACTION * len(trials))
    earlier_trials = [trial for trial in trials[:-late_count] if trial.value is not None]
    if (
        view.effects is None
        or not earlier_trials
        or (best := view.ranked_trials[0]) in earlier_trials
    ):
        return None
    expected = view.effects.predict([trial.params for trial in (best, *earlier_trials)])
    gains = expected[:, 0] - expected[:, 1:].max(axis=1)
    observed_gain = (best.value or 0) - max(trial.value or 0 for trial in earlier_trials)
    if (
        observed_gain <= view.effects.seed_std
        or np.mean(gains > view.effects.seed_std_draws) <= _MIN_GAIN_PROBABILITY
    ):
        return None
    low, median, high = map(float, np.quantile(gains, [0.025, 0.5, 0.975]))
    return LateGain(late_count, median, (low, high))


def estimate_score_drop(view: StudyView) -> ScoreDrop | None:
    """Return the decrease after the winner's best stage, if it is significant."""
    if view.winner is None:
        return None
    scores = [stage.score or 0 for stage in view.winner.stages]
    if (peak_index := scores.index(max(scores))) == len(scores) - 1 or max(scores) == scores[-1]:
        return None
    drops = _compute_score_drops(view, peak_index)
    # Offset by 50, since `compute_mean_interval` clips its bounds to the range 0 to 100.
    bounds = compute_mean_interval([50 + drop for drop in drops], candidate_count=len(scores) - 1)
    if bounds is None or bounds[0] <= 50:
        return None
    return ScoreDrop(
        view.definition.stages[peak_index],
        statistics.fmean(drops),
        (bounds[0] - 50, bounds[1] - 50),
    )


def _compute_score_drops(view: StudyView, stage_index: int) -> Sequence[float]:
    """Return one drop per independent run: per confirmation seed, or per distinct stage."""
    if view.confirmation_result:
        return [max(run[stage_index].curve) - max(run[-1].curve) for run in view.winner_runs]
    drops_by_run: dict[Hashable, list[float]] = defaultdict(list)
    for trial in view.ranked_trials:
        drop = (trial.stages[stage_index].score or 0) - (trial.value or 0)
        drops_by_run[view.definition.get_prefix_key(trial.params, stage_index)].append(drop)
    return list(map(statistics.fmean, drops_by_run.values()))


def _get_effects(view: StudyView) -> dict[str, Effect]:
    return dict(view.effects.by_hyperparameter) if view.effects else {}


def _is_near_bound(dimension: Dimension, values: Sequence[float], *, is_upper: bool) -> bool:
    """Return whether the sorted `values` come within `_BOUND_MARGIN` of the bound."""
    positions = normalize_values(dimension, values)
    return bool(values and (1 - positions[-1] if is_upper else positions[0]) <= _BOUND_MARGIN)


def _is_range_covered(effect: Effect) -> bool:
    if effect.dimension.choices:
        return len(effect.levels) == effect.dimension.size
    return all(
        _is_near_bound(effect.dimension, effect.levels, is_upper=is_upper)
        for is_upper in (False, True)
    )


def _estimate_bound_probability(effect: Effect, *, is_upper: bool) -> float:
    """Return the probability that the bound outscores every level but its close neighbours."""
    positions, index = normalize_values(effect.dimension, effect.levels), -1 if is_upper else 0
    distances = np.abs(positions - positions[index])
    others = effect.curves[:, distances >= min(1.5 * _BOUND_MARGIN, distances.max())]
    return float(np.mean(effect.curves[:, index] > others.max(axis=1)))
