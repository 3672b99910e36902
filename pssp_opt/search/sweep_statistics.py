"""Tukey's range test of a hyperparameter's values, with the seeds as randomised blocks.

`benchmarks/sweep_power.py` measures the error rates.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from pssp_opt.search.seed_statistics import compute_t_quantile

# The nominal level of a whole sweep. The actual one stays under 5% with correlated noise.
_FAMILY_ALPHA = 0.02
# Once an effect is found: the level at which one hyperparameter's other values are compared.
_TIE_ALPHA = 0.02
# Seeds are added until an effect of this many seed standard deviations is found or excluded.
_TARGET_EFFECT = 3.0
_EXCLUSION_ALPHA = 0.015
# Scores are discrete, so nearly equal runs can differ by one residue on every seed.
_MIN_VARIANCE = 0.01**2
# The noise that all values share is estimated from few seeds, so only this fraction is counted.
_SHARED_VARIANCE_WEIGHT = 0.5
# A value is unstable if its deviation over seeds exceeds both this multiple of the median one, and
# this many points.
_UNSTABLE_RATIO, _UNSTABLE_POINTS = 5.0, 2.0


def select_testable_rows(scores: NDArray[np.float64]) -> list[int]:
    """Return the rows of [values, seeds] `scores` that have every score, and are not unstable.

    The variance of a value that collapses on some seeds would hide the differences of all others.
    """
    rows = np.flatnonzero(~np.isnan(scores).all(axis=1))
    if min(len(rows), scores.shape[1]) > 1:
        deviations = scores[rows].std(axis=1, ddof=1)
        rows = rows[deviations <= max(_UNSTABLE_RATIO * np.median(deviations), _UNSTABLE_POINTS)]
    return [int(row) for row in rows]


def compute_test_alpha(hyperparameter_count: int, round_count: int) -> float:
    """Return the level of one test, by Bonferroni's correction."""
    return _FAMILY_ALPHA / (hyperparameter_count * round_count)


@cache
def _compute_range_quantile(value_count: int, degrees_of_freedom: int, alpha: float) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.isf(alpha, value_count, degrees_of_freedom))


@dataclass(frozen=True, eq=False)
class RangeTest:
    """Tests whether the highest and the lowest of several mean scores differ."""

    scores: NDArray[np.float64]
    """[values, seeds], with at least two of each."""
    alpha: float

    @cached_property
    def means(self) -> NDArray[np.float64]:
        return np.asarray(self.scores.mean(axis=1))

    @property
    def effect(self) -> float:
        """The highest mean minus the lowest."""
        return float(np.ptp(self.means))

    @property
    def _degrees_of_freedom(self) -> int:
        return math.prod(size - 1 for size in self.scores.shape)

    @cached_property
    def _residual_variance(self) -> float:
        """The variance of a score, without the noise that all values share on a seed."""
        residuals = self.scores - self.means[:, None]
        return float(np.square(residuals - residuals.mean(axis=0)).sum() / self._degrees_of_freedom)

    @cached_property
    def _standard_error(self) -> float:
        """The standard error of a mean, from the pooled variance or the extreme pair's, if larger.

        Similar values have correlated noise, so the pooled variance alone would be too small.
        """
        differences = self.scores[self.means.argmax()] - self.scores[self.means.argmin()]
        variance = max(self._residual_variance, differences.var(ddof=1) / 2, _MIN_VARIANCE)
        return math.sqrt(variance / self.scores.shape[1])

    @property
    def effect_interval(self) -> tuple[float, float]:
        """The interval of the true effect, with a coverage of at least 1 - `alpha`."""
        quantile = _compute_range_quantile(len(self.means), self._degrees_of_freedom, self.alpha)
        margin = quantile * self._standard_error
        return max(0.0, self.effect - margin), min(100.0, self.effect + margin)

    @property
    def is_significant(self) -> bool:
        return self.effect_interval[0] > 0

    @property
    def needs_more_seeds(self) -> bool:
        """Whether an effect of `_TARGET_EFFECT` seed deviations is neither found nor excluded."""
        shared_variance = self.scores.var(axis=1, ddof=1).mean() - self._residual_variance
        seed_std = math.sqrt(self._residual_variance + _SHARED_VARIANCE_WEIGHT * shared_variance)
        quantile = compute_t_quantile(self._degrees_of_freedom, _EXCLUSION_ALPHA)
        upper_bound = self.effect + quantile * math.sqrt(2) * self._standard_error
        return not self.is_significant and 0 < _TARGET_EFFECT * seed_std <= upper_bound

    def find_tied_indices(self) -> list[int]:
        """Return the values that cannot be distinguished from the best, in ascending index order.

        The worst value is removed for as long as the test of the remaining ones is significant.
        """
        indices = np.argsort(self.means, kind="stable").tolist()
        test = self
        while indices[1:] and test.is_significant:
            indices.pop(0)
            test = RangeTest(self.scores[indices], _TIE_ALPHA)
        return sorted(indices)
