"""Simulate the coverage of intervals, and the false positives of `compare`, on real families.

The chains' lengths and families are those of each dataset. A simulated model's accuracy is drawn
for each family, and is shared by its chains: the worst case for a method that ignores families.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import UNLABELLED
from pssp_opt.data.sources import Source
from pssp_opt.metrics import uncertainty
from pssp_opt.metrics.families import FamilyIds, find_families, summarize_families
from pssp_opt.metrics.scores import Ratio
from pssp_opt.utils.tables import format_markdown_table

TRUE_ACCURACY = 80
_BETA_PARAMETERS = (24, 6)
_RESAMPLE_COUNT = 500


def simulate_rates(
    lengths: NDArray[np.int64], family_ids: FamilyIds, unit_ids: FamilyIds, repeat_count: int
) -> tuple[float, float]:
    """Return the coverage and the false positive rate in percent, when resampling `unit_ids`."""
    rng, covered_count, rejected_count = np.random.default_rng(0), 0, 0
    for _ in range(repeat_count):
        accuracies = rng.beta(*_BETA_PARAMETERS, (2, family_ids.max() + 1))[:, family_ids]
        first, second = (Ratio(correct, lengths) for correct in rng.binomial(lengths, accuracies))
        draws = uncertainty.resample_ratios([first, second], unit_ids, _RESAMPLE_COUNT)
        score = uncertainty.build_estimate(first.percent, draws[0], lengths, unit_ids)
        low, high = score.compute_interval() or (0, 100)
        covered_count += low <= TRUE_ACCURACY <= high
        difference = uncertainty.build_estimate(
            first.percent - second.percent, draws[0] - draws[1], lengths, unit_ids
        )
        rejected_count += difference.compute_p_value() < uncertainty.ALPHA
    return 100 * covered_count / repeat_count, 100 * rejected_count / repeat_count


def generate_cells(source: Source, cache_directory: Path, repeat_count: int) -> Iterator[object]:
    chains, family_ids = source.read_labelled_chains(), find_families(source, cache_directory)
    lengths = np.add.reduceat(chains.labels != UNLABELLED, chains.starts, dtype=np.int64)
    lengths, family_ids = lengths[lengths > 0], family_ids[lengths > 0]
    chain_ids = np.arange(len(lengths))
    by_chain, by_family = (summarize_families(lengths, ids) for ids in (chain_ids, family_ids))
    yield from (source.path.stem, by_chain["families"], by_family["families"])
    yield math.sqrt(by_chain["effective_families"] / by_family["effective_families"])
    for unit_ids in (chain_ids, family_ids):
        yield "{:.1f} / {:.1f}".format(*simulate_rates(lengths, family_ids, unit_ids, repeat_count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="Dataset files, each with an optional :split")
    parser.add_argument("--cache", type=Path, required=True, help="For homology searches")
    parser.add_argument("--repeats", type=int, default=2000)
    arguments = parser.parse_args()
    heading = ("Set", "Chains", "Families", "Width ratio", "By chain", "By family")
    rows = (
        tuple(generate_cells(Source.parse(name), arguments.cache, arguments.repeats))
        for name in arguments.data
    )
    print(format_markdown_table([heading, *rows]))


if __name__ == "__main__":
    main()
