"""Confidence intervals and paired tests, by a bootstrap over protein families."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from pssp_opt.data.alphabets import STATES
from pssp_opt.metrics.families import (
    FamilyIds,
    compute_effective_count,
    sum_by_family,
    summarize_families,
)
from pssp_opt.metrics.score_types import Confusion, FullScores, Interval, PairedTest
from pssp_opt.metrics.scores import MEASURES, LabelledPredictions, Ratio

ALPHA = 0.05
N_RESAMPLES = 10_000

_DRAWS_PER_BATCH = 2_000_000


def resample_ratios(
    ratios: Sequence[Ratio], family_ids: FamilyIds, n_resamples: int = N_RESAMPLES
) -> NDArray[np.float64]:
    """Return (ratios, resamples) bootstrap percentages. All ratios use the same family draws."""
    terms = np.array([[sum_by_family(term, family_ids) for term in ratio] for ratio in ratios])
    family_count, rng = terms.shape[2], np.random.default_rng(0)
    batch_size, sums = max(1, _DRAWS_PER_BATCH // family_count), []
    for start in range(0, n_resamples, batch_size):
        n_rows = min(batch_size, n_resamples - start)
        cells = rng.integers(family_count, size=(n_rows, family_count))
        cells += family_count * np.c_[:n_rows]
        sums.append(terms @ np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).T)
    numerators, denominators = np.concatenate(sums, axis=2).transpose(1, 0, 2)
    return np.asarray(100 * numerators / denominators)


class Estimate(NamedTuple):
    """A score or a difference of two, with the parameters of its Student's t distribution."""

    value: float
    standard_error: float
    degrees_of_freedom: float
    """0 for a single family."""

    def compute_interval(self, lower_bound: float = 0.0) -> Interval | None:
        """Return the 95% interval, clipped to [`lower_bound`, 100]. None for a single family."""
        if not self.degrees_of_freedom:
            return None
        margin = float(-stdtrit(self.degrees_of_freedom, ALPHA / 2)) * self.standard_error
        return [max(lower_bound, self.value - margin), min(100.0, self.value + margin)]

    def compute_p_value(self) -> float:
        """Return the two-sided p-value of a true value of 0."""
        if not (self.degrees_of_freedom and self.value):
            return 1.0
        if not self.standard_error:
            return 0.0
        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.value) / self.standard_error))


def build_estimate(
    value: float, draws: NDArray[np.float64], weights: NDArray[np.generic], family_ids: FamilyIds
) -> Estimate:
    """Estimate the error of `value` from its bootstrap `draws`. `weights` are by chain.

    A few large families make the draws' variance both too low and unstable. So Bessel's correction
    and the degrees of freedom use the effective number of families. Percentiles of the draws are
    not used: they cannot leave the range of the families' scores, which is too narrow for few.
    """
    effective_count = compute_effective_count(sum_by_family(weights, family_ids))
    if effective_count <= 1:
        return Estimate(value, math.inf, 0)
    correction = math.sqrt(effective_count / (effective_count - 1))
    return Estimate(value, float(draws.std()) * correction, effective_count - 1)


def compute_paired_t_p_value(differences: NDArray[np.float64]) -> float:
    """Return the two-sided p-value of Student's t-test that the mean difference is zero."""
    if len(differences) < 2:
        return 1.0
    standard_error = float(differences.std(ddof=1) / math.sqrt(len(differences)))
    mean = Estimate(float(differences.mean()), standard_error, len(differences) - 1)
    return mean.compute_p_value()


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(min(1.0, p)) for p in adjusted[np.argsort(order)]]


def compute_full_scores(predictions: LabelledPredictions, family_ids: FamilyIds) -> FullScores:
    """Return the scores, with 95% intervals over families and confusion matrices."""
    ratios = {name: predictions.ratios[name] for name in MEASURES if name in predictions.ratios}
    scored_ids = family_ids[predictions.n_labelled > 0]
    all_draws = resample_ratios(list(ratios.values()), scored_ids)
    return {
        **predictions.compute_scores(),
        **summarize_families(predictions.n_labelled, family_ids),
        "intervals": {
            name: build_estimate(
                ratio.percent, draws, ratio.denominators, scored_ids
            ).compute_interval()
            for (name, ratio), draws in zip(ratios.items(), all_draws, strict=True)
        },
        "confusion3": _build_confusion_table(predictions, 3),
        "confusion8": _build_confusion_table(predictions, 8),
    }


def _build_confusion_table(predictions: LabelledPredictions, state_count: int) -> Confusion | None:
    if state_count not in predictions.state_counts:
        return None
    letters, rows = STATES[state_count], predictions.compute_confusion_matrix(state_count).tolist()
    return {
        letter: dict(zip(letters, row, strict=True))
        for letter, row in zip(letters, rows, strict=True)
    }


def run_paired_tests(
    models: Mapping[str, LabelledPredictions], measures: Sequence[str], family_ids: FamilyIds
) -> list[PairedTest]:
    """Test every pair of `models` on every measure, with Holm's correction over all tests."""
    tests: list[PairedTest] = []
    scored_ids = family_ids[next(iter(models.values())).n_labelled > 0]
    chain_counts = sum_by_family(np.ones(len(scored_ids)), scored_ids)
    for measure in measures:
        ratios = {
            name: model.ratios[measure] for name, model in models.items() if measure in model.ratios
        }
        if len(ratios) < 2:
            continue
        draws = dict(zip(ratios, resample_ratios(list(ratios.values()), scored_ids), strict=True))
        for first, second in itertools.combinations(ratios, 2):
            by_chain = ratios[first].by_chain - ratios[second].by_chain
            by_family = sum_by_family(by_chain, scored_ids) / chain_counts
            difference = build_estimate(
                ratios[first].percent - ratios[second].percent,
                draws[first] - draws[second],
                ratios[first].denominators,
                scored_ids,
            )
            tests.append(
                {
                    "measure": measure,
                    "first": first,
                    "second": second,
                    "difference": difference.value,
                    "interval": difference.compute_interval(lower_bound=-100.0),
                    "mean_chain_difference": float(by_chain.mean()),
                    "mean_family_difference": float(by_family.mean()),
                    "t_test_p": compute_paired_t_p_value(by_family),
                    "bootstrap_p": difference.compute_p_value(),
                    # Set below, once every test is known.
                    "t_test_p_holm": math.nan,
                    "bootstrap_p_holm": math.nan,
                }
            )
    by_t_test = apply_holm_correction([test["t_test_p"] for test in tests])
    by_bootstrap = apply_holm_correction([test["bootstrap_p"] for test in tests])
    for test, t_test, bootstrap in zip(tests, by_t_test, by_bootstrap, strict=True):
        test["t_test_p_holm"], test["bootstrap_p_holm"] = t_test, bootstrap
    return tests
