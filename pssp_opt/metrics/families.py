"""The families of a test set, which are the independent units of intervals and paired tests."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.frames import Data, as_dataset, is_file_name
from pssp_opt.data.homology import phmmer
from pssp_opt.data.homology.expression_tags import strip_expression_tags
from pssp_opt.data.sources import SAMPLE_PATH, Source
from pssp_opt.metrics.score_types import FamilySummary

FamilyIds = NDArray[np.int64]
"""(chains,) integers. Related chains have the same value."""


def find_families(data: "Data | Source", cache_directory: Path | None) -> FamilyIds:
    """Group the chains of `data` by equal sequences, phmmer hits and its `family` column."""
    source = Source.parse(str(data)) if is_file_name(data) else data
    if isinstance(source, Source):
        dataset, is_sample = source.read(with_profiles=False), source.path == SAMPLE_PATH
    else:
        dataset, is_sample = as_dataset(source), False
    declared = None if dataset.families is None else dataset.families.tolist()
    sequences = [strip_expression_tags(sequence) for sequence in dataset.chains.get_sequences()]
    # As in `assemble_training_data`, the built-in sample's MMseqs2 families need no search.
    return phmmer.cluster_families(sequences, cache_directory, declared, trusted=is_sample)


def sum_by_family(values: NDArray[np.generic], family_ids: FamilyIds) -> NDArray[np.float64]:
    """Sum (chains,) `values` within each family, in the order of the sorted distinct ids."""
    _, family_indices = np.unique(family_ids, return_inverse=True)
    return np.bincount(family_indices, values.astype(np.float64)).astype(np.float64)


def compute_effective_count(weights: NDArray[np.float64]) -> float:
    """Return Kish's effective sample size: `len(weights)` if they are equal, and less otherwise."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def summarize_families(residue_counts: NDArray[np.int64], family_ids: FamilyIds) -> FamilySummary:
    """Describe how the labelled residues, `residue_counts` by chain, are spread over families."""
    is_labelled, total = residue_counts > 0, residue_counts.sum()
    family_sizes = sum_by_family(residue_counts[is_labelled], family_ids[is_labelled])
    return {
        "families": len(family_sizes),
        "effective_families": compute_effective_count(family_sizes),
        "largest_family_fraction": float(family_sizes.max() / total),
        "largest_chain_fraction": float(residue_counts.max() / total),
    }
