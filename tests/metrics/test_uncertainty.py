import numpy as np
import pytest
from scipy import stats

from pssp_opt.data.sources import Source
from pssp_opt.metrics import uncertainty
from pssp_opt.metrics.scores import LabelledPredictions, Ratio


def simulate_ratio(rng, lengths, family_ids):
    """Families differ in difficulty, around a true accuracy of 80%."""
    accuracies = rng.beta(24, 6, family_ids.max() + 1)[family_ids]
    return Ratio(rng.binomial(lengths, accuracies), lengths)


def simulate_family_ids(rng, family_count, largest_size):
    """Family sizes follow a power law, as in the Protein Data Bank."""
    sizes = np.minimum(rng.zipf(2, family_count), largest_size)
    return np.repeat(np.arange(family_count), sizes)


@pytest.mark.parametrize(
    ("family_count", "largest_size"), [(3, 1), (19, 1), (100, 1), (19, 10), (100, 40)]
)
def test_interval_coverage_is_nominal(family_count, largest_size):
    rng, covered_count = np.random.default_rng(0), 0
    for _ in range(1000):
        family_ids = simulate_family_ids(rng, family_count, largest_size)
        ratio = simulate_ratio(rng, rng.integers(40, 400, len(family_ids)), family_ids)
        (draws,) = uncertainty.resample_ratios([ratio], family_ids, 500)
        estimate = uncertainty.build_estimate(ratio.percent, draws, ratio.denominators, family_ids)
        low, high = estimate.compute_interval()
        covered_count += low <= 80 <= high
    assert 925 <= covered_count <= 970


@pytest.mark.parametrize("largest_size", [1, 20])
def test_paired_bootstrap_false_positive_rate_is_nominal(largest_size):
    rng, rejected_count = np.random.default_rng(0), 0
    for _ in range(1000):
        family_ids = simulate_family_ids(rng, 30, largest_size)
        lengths = rng.integers(40, 400, len(family_ids))
        first, second = (simulate_ratio(rng, lengths, family_ids) for _ in range(2))
        draws = uncertainty.resample_ratios([first, second], family_ids, 500)
        estimate = uncertainty.build_estimate(
            first.percent - second.percent, draws[0] - draws[1], lengths, family_ids
        )
        rejected_count += estimate.compute_p_value() < 0.05
    assert 30 <= rejected_count <= 70


def test_interval_of_equal_families_matches_scipy_t_interval():
    family_ids, lengths = np.repeat(np.arange(12), 3), np.full(36, 100)
    ratio = simulate_ratio(np.random.default_rng(0), lengths, family_ids)
    (draws,) = uncertainty.resample_ratios([ratio], family_ids)
    estimate = uncertainty.build_estimate(ratio.percent, draws, lengths, family_ids)
    expected = stats.ttest_1samp(ratio.by_chain.reshape(12, 3).mean(axis=1), 0)
    assert estimate.compute_interval() == pytest.approx(expected.confidence_interval(), abs=0.1)


def test_holm_correction_matches_known_values():
    assert uncertainty.apply_holm_correction([0.04, 0.01, 0.03, 0.6]) == pytest.approx(
        [0.09, 0.04, 0.09, 0.6]
    )


def test_paired_tests_agree_with_scipy_and_confusion_with_scikit_learn(tiny_file):
    from sklearn.metrics import confusion_matrix

    chains, rng = Source(tiny_file).read().chains, np.random.default_rng(0)
    observed = chains.get_labels(3)

    def simulate_predictions(fraction):
        is_correct = (rng.random(len(observed)) < fraction) & (observed >= 0)
        return LabelledPredictions(
            chains, {3: np.where(is_correct, observed, rng.integers(3, size=len(observed)))}
        )

    family_ids = np.arange(len(chains)) % 20

    def compute_family_means(predictions):
        parts = (np.split(a, chains.starts[1:]) for a in (observed, predictions.predicted[3]))
        by_chain = np.array([100 * (o == p)[o >= 0].mean() for o, p in zip(*parts, strict=True)])
        return [by_chain[family_ids == family_id].mean() for family_id in range(20)]

    models = {
        "a": simulate_predictions(0.7),
        "b": simulate_predictions(0.7),
        "c": simulate_predictions(0.5),
    }
    tests = uncertainty.run_paired_tests(models, ["q3", "q8"], family_ids)
    for test in tests:
        first, second = (compute_family_means(models[test[side]]) for side in ("first", "second"))
        assert test["t_test_p"] == pytest.approx(stats.ttest_rel(first, second).pvalue)
        assert test["interval"][0] < test["difference"] < test["interval"][1]
    assert [test["bootstrap_p_holm"] < 0.05 for test in tests] == [False, True, True]
    is_labelled = observed >= 0
    expected = confusion_matrix(observed[is_labelled], models["a"].predicted[3][is_labelled])
    assert (models["a"].compute_confusion_matrix(3) == expected).all()
