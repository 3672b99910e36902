"""The statistical tests and intervals of a confirmation.

A confirmation retrains a search's best trials (the finalists) in rounds, one for each new seed.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Scores = Mapping[int, Sequence[float]]
"""By trial: its score in each round that it has finished, or NaN where training failed."""

_ALPHA = 0.05
# The probabilities of losing the true best finalist, which add up to _ALPHA.
_DROP_ALPHA, _TIE_ALPHA = 0.02, 0.03


def compute_t_quantile(degrees_of_freedom: int, tail_probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 1 - tail_probability))


def _compute_standard_error(values: Sequence[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


class Selection(NamedTuple):
    """The state of a confirmation: its remaining and dropped finalists, and the winner."""

    remaining: list[int]
    """The trial numbers of the finalists that have not been dropped."""
    dropped: dict[int, str]
    """The reason that each finalist was dropped, by its trial number."""
    winner: int | None
    """The trial number of the finalist with the best mean. None until every round is over."""


def select_winner(
    scores: Scores, round_count: int, first_seed: int = 1, tolerance: float = 0
) -> Selection:
    """Drop the finalists that fail or are significantly worse in each round, and pick the winner.

    Only complete rounds count, so the order in which jobs end changes nothing. A finalist is worse
    only if it is more than `tolerance` points below the best.
    """
    remaining = list(scores)
    dropped: dict[int, str] = {}
    for count in range(1, round_count + 1):
        if any(len(scores[trial]) < count for trial in remaining):
            return Selection(remaining, dropped, None)
        failed = [trial for trial in remaining if math.isnan(scores[trial][count - 1])]
        dropped |= dict.fromkeys(failed, f"failed on seed {first_seed + count - 1}")
        scores_so_far = {
            trial: scores[trial][:count] for trial in remaining if trial not in dropped
        }
        if 1 < count < round_count and len(scores_so_far) > 1:
            alpha = _DROP_ALPHA / (len(scores) - 1) / (round_count - 2)
            dropped |= dict.fromkeys(
                _find_significantly_worse(scores_so_far, alpha, tolerance),
                f"clearly behind after {count} seeds",
            )
        remaining = [trial for trial in remaining if trial not in dropped]
    winner = max(remaining, key=lambda trial: statistics.fmean(scores[trial]), default=None)
    return Selection(remaining, dropped, winner)


def _find_significantly_worse(scores: Scores, alpha: float, tolerance: float) -> list[int]:
    """Return the finalists whose mean is below the best in a one-sided t-test at level `alpha`.

    The variance is pooled over finalists, since two seeds estimate one finalist's poorly.
    """
    count = len(next(iter(scores.values())))
    means = {trial: statistics.fmean(values) for trial, values in scores.items()}
    pooled = statistics.fmean(map(statistics.variance, scores.values()))
    quantile = compute_t_quantile(len(scores) * (count - 1), alpha)
    margin = tolerance + quantile * math.sqrt(2 * pooled / count)
    return [trial for trial, mean in means.items() if max(means.values()) - mean > margin]


def compute_mean_interval(values: Sequence[float], candidate_count: int = 1) -> list[float] | None:
    """Return Student's 95% interval of the mean, or None for fewer than two values.

    The best of `candidate_count` candidates is biased upwards by selection, so the lower end's tail
    probability is divided by that number.
    """
    if len(values) < 2:
        return None
    mean, error = statistics.fmean(values), _compute_standard_error(values)
    below, above = (
        compute_t_quantile(len(values) - 1, _ALPHA / 2 / n) for n in (candidate_count, 1)
    )
    return [max(0.0, mean - below * error), min(100.0, mean + above * error)]


def compute_difference_interval(better: Sequence[float], worse: Sequence[float]) -> list[float]:
    """Return Student's 95% interval of the mean of `better` minus `worse`, paired by seed."""
    differences = [a - b for a, b in zip(better, worse, strict=True)]
    error = _compute_standard_error(differences)
    half_width = compute_t_quantile(len(differences) - 1, _ALPHA / 2) * error
    return [statistics.fmean(differences) - half_width, statistics.fmean(differences) + half_width]


def find_tied_finalists(scores: Scores, result: Selection) -> list[int]:
    """Return the winner, and those not worse than it in a one-sided t-test paired by seed."""
    assert result.winner is not None
    best, tied = scores[result.winner], []
    for trial in result.remaining:
        differences = [a - b for a, b in zip(best, scores[trial], strict=True)]
        critical_value = compute_t_quantile(
            len(differences) - 1, _TIE_ALPHA / max(1, len(scores) - 1)
        )
        if statistics.fmean(differences) <= critical_value * _compute_standard_error(differences):
            tied.append(trial)
    return tied
