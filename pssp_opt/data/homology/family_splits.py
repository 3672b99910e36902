"""Splitting one dataset, so that each family of related chains stays together."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pssp_opt.data.homology import phmmer
from pssp_opt.data.parquet import Dataset
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.hashing import compute_digest


def split_by_family(
    dataset: Dataset, valid_fraction: float, test_fraction: float, cache_directory: Path, seed: int
) -> Dataset:
    """Replace the dataset's splits with a split by family. The fractions are of all chains."""
    if valid_fraction + test_fraction >= 1:
        raise UserError(
            f"--valid {valid_fraction:g} and --test {test_fraction:g} leave nothing to train on. "
            "Their sum must be below 1."
        )
    dataset = assign_families(dataset, cache_directory)
    dataset = replace(dataset, splits=np.full(len(dataset.chains), "train"))
    fractions = {"test": test_fraction, "valid": valid_fraction / (1 - test_fraction)}
    for split, fraction in fractions.items():
        dataset = hold_out_families(dataset, split, fraction, seed) if fraction else dataset
        assert dataset.splits is not None
        if fraction and not {split, "train"} <= set(dataset.splits):
            raise UserError(f"its chains form too few families for a {split} split.")
    return dataset


def assign_families(dataset: Dataset, cache_directory: Path) -> Dataset:
    """Return `dataset` with families from a homology search.

    Declared families that a hit connects are merged, under the name of the first.
    """
    declared = None if dataset.families is None else dataset.families.tolist()
    family_ids = phmmer.cluster_families(dataset.chains.get_sequences(), cache_directory, declared)
    if dataset.families is None:
        return replace(dataset, families=family_ids.astype(np.str_))
    _, first, group = np.unique(family_ids, return_index=True, return_inverse=True)
    return replace(dataset, families=dataset.families[first][group])


def hold_out_families(dataset: Dataset, split: str, fraction: float, seed: int = 0) -> Dataset:
    """Move whole families, about `fraction` of the training chains, to `split`."""
    families = dataset.families
    assert dataset.splits is not None and families is not None
    training = dataset.splits == "train"
    sizes = dict(zip(*np.unique(families[training], return_counts=True), strict=True))
    remaining_count = max(1, round(fraction * np.count_nonzero(training)))
    selected = []
    for family in sorted(sizes, key=lambda family: compute_digest(family, split, seed)):
        if sizes[family] <= remaining_count:
            selected.append(family)
            remaining_count -= sizes[family]
    if not selected and len(sizes) > 1:
        selected = [min(sizes, key=sizes.__getitem__)]
    splits = np.where(training & np.isin(families, selected), split, dataset.splits)
    return Dataset(dataset.chains, splits, families)
