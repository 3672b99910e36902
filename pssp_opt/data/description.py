"""Summary statistics of a dataset."""

from collections import Counter
from typing import NotRequired, TypedDict

import numpy as np

from pssp_opt.data.alphabets import STATES
from pssp_opt.data.parquet import SPLITS, Dataset


class LengthStatistics(TypedDict):
    """The lengths of a dataset's chains, in residues."""

    shortest: int
    median: int
    longest: int


class DatasetDescription(TypedDict):
    """The output of `data info --json`."""

    chains: int
    residues: int
    labelled_residues: int
    lengths: LengthStatistics
    profiles: bool
    embedding_width: NotRequired[int]
    """Present if the chains have precomputed embeddings."""
    states: int | None
    """3 or 8, or None if no residue has a label."""
    state_frequencies: dict[str, float]
    """In percent of the labelled residues."""
    splits: dict[str, int]
    """The number of chains in each split."""
    families: int | None
    duplicates: int
    """The number of chains that repeat an earlier chain's sequence."""
    duplicates_across_splits: int
    """The number of sequences that are in more than one split."""


def describe_dataset(dataset: Dataset) -> DatasetDescription:
    chains, sequences = dataset.chains, dataset.chains.get_sequences()
    labels = chains.get_labels(chains.state_count)
    counts = np.bincount(labels[labels >= 0], minlength=chains.state_count)
    splits = [] if dataset.splits is None else dataset.splits.tolist()
    split_counts = Counter(sequence for sequence, _ in set(zip(sequences, splits, strict=False)))
    description: DatasetDescription = {
        "chains": len(chains),
        "residues": len(chains.residues),
        "labelled_residues": chains.n_labelled,
        "lengths": {
            "shortest": int(chains.lengths.min()),
            "median": int(np.median(chains.lengths)),
            "longest": int(chains.lengths.max()),
        },
        "profiles": chains.has_profiles,
        "states": chains.state_count if chains.n_labelled else None,
        "state_frequencies": {
            letter: float(100 * count / chains.n_labelled)
            for letter, count in zip(STATES[chains.state_count], counts, strict=True)
            if chains.n_labelled
        },
        "splits": {name: splits.count(name) for name in SPLITS if name in splits},
        "families": None if dataset.families is None else len(set(dataset.families)),
        "duplicates": len(sequences) - len(set(sequences)),
        "duplicates_across_splits": sum(count > 1 for count in split_counts.values()),
    }
    if chains.embedding_width:
        description["embedding_width"] = chains.embedding_width
    return description
