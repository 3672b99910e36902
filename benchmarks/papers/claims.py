"""The papers' claims, and the statistical rule that classifies them."""

import statistics
from typing import Any, NamedTuple

from scipy.stats import ttest_ind

from benchmarks.papers.compared_models import FULL_DLBLS_SS, UNTUNED
from benchmarks.papers.experiment import WITH_PROFILES
from pssp_opt.metrics.uncertainty import ALPHA


class Claim(NamedTuple):
    """A paper's claim that `better` scores higher than `worse`."""

    table: str
    better: str
    worse: str
    papers_gap: float
    measure: str = "q8"


CLAIMS = (
    Claim("ablation", "ablation-blstm", "ablation-lstm", 9.51),
    Claim("ablation", "ablation-sebtcn", "ablation-setcn", 6.13),
    Claim("ablation", "ablation-setcn", "ablation-lstm", 1.92),
    Claim("ablation", "ablation-sebtcn", "ablation-blstm", -1.46),  # Claimed from its other sets.
    Claim("ablation", "ablation-blstm-sebtcn", "ablation-blstm", 0.84),
    Claim("ablation", FULL_DLBLS_SS, "ablation-blstm-sebtcn", 0.13),
    Claim("ablation", FULL_DLBLS_SS, "ablation-blstm", 0.97),
    Claim("features", "ablation-pssm", "ablation-one-hot", 9.34),
    Claim("features", FULL_DLBLS_SS, "ablation-pssm", 1.22),
    Claim("rivals", FULL_DLBLS_SS, "dcrnn", 1.29),
    Claim("rivals", FULL_DLBLS_SS, "cnn-bigru", 1.05),
    Claim("rivals", FULL_DLBLS_SS, "deepaclstm", 0.48),
    Claim("rivals", FULL_DLBLS_SS, "mufold-ss", 0.03),
    Claim("rivals", FULL_DLBLS_SS, "shufflenet-ss", 0.05),
    Claim("oclstm", "ablation-oclstm", "ablation-cnn", 0.23, "q3"),
    Claim("oclstm", "ablation-oclstm", UNTUNED, 2.32, "q3"),
    # The means of its four test sets at depth 1, from its Tables 4, 5 and 7.
    Claim("window", "window-19", "window-13", 1.08, "q3"),
    Claim("window", "window-19", "average-pooling", 0.90, "q3"),
)


class Gap(NamedTuple):
    size: float
    interval: list[float]
    p: float


def compute_pooled_seed_scores(result: dict[str, Any], measure: str) -> list[float]:
    """Return each seed's score on the public sets, weighted by their residue counts."""
    sets = [result["test"][name] for name in WITH_PROFILES.names]
    by_seed = zip(*(test_set["seeds"][measure]["scores"] for test_set in sets), strict=True)
    return [
        statistics.fmean(scores, [test_set["residues"] for test_set in sets]) for scores in by_seed
    ]


def compute_gap_over_chains(
    comparison: dict[str, Any], better: str, worse: str, measure: str
) -> Gap:
    """Return the gap that `compare` measured, with the larger of its two corrected p-values."""
    (test,) = (
        test
        for test in comparison["tests"]
        if test["measure"] == measure and {test["first"], test["second"]} == {better, worse}
    )
    sign = 1 if test["first"] == better else -1
    p = max(test["t_test_p_holm"], test["bootstrap_p_holm"])
    return Gap(sign * test["difference"], sorted(sign * end for end in test["interval"]), p)


def compute_gap_over_seeds(better: list[float], worse: list[float]) -> Gap:
    test = ttest_ind(better, worse, equal_var=False)
    size = statistics.fmean(better) - statistics.fmean(worse)
    return Gap(size, list(test.confidence_interval(1 - ALPHA)), test.pvalue)


def classify_claim(*gaps: Gap) -> str:
    if any(gap.p >= ALPHA for gap in gaps) or len({gap.size > 0 for gap in gaps}) > 1:
        return "Not shown"
    return "Holds" if gaps[0].size > 0 else "Reversed"
