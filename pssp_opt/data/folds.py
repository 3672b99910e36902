"""Cross-validation folds that keep each family together."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.chains import Chains
from pssp_opt.data.homology import phmmer
from pssp_opt.data.splits import TrainingData
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.hashing import compute_digest


def build_family_folds(
    data: TrainingData, fold_count: int, cache_directory: Path, *, trust_families: bool = False
) -> list[TrainingData]:
    """Pool the training and validation chains, and split them by family into folds.

    Each item of the result validates on one fold and trains on the others.
    """
    chains, sequences = Chains.concatenate([data.train, data.valid]), data.get_sequences()
    families = phmmer.cluster_families(
        sequences, cache_directory, data.families, trusted=trust_families
    ).tolist()
    folds = assign_folds(families, fold_count)
    parts = [
        TrainingData(chains.select(folds != n), chains.select(folds == n))
        for n in range(fold_count)
    ]
    if not all(part.train.n_labelled and part.valid.n_labelled for part in parts):
        raise UserError(
            f"the data has {len(set(families))} families, too few for {fold_count} folds."
        )
    return parts


def assign_folds(families: Sequence[int], fold_count: int) -> NDArray[np.int64]:
    """Return each chain's fold. A family stays in one fold, and the folds have similar sizes."""
    family_sizes, fold_sizes, fold_by_family = Counter(families), [0] * fold_count, {}
    for family in sorted(
        family_sizes, key=lambda family: (-family_sizes[family], compute_digest(family))
    ):
        fold_by_family[family] = fold_sizes.index(min(fold_sizes))
        fold_sizes[fold_by_family[family]] += family_sizes[family]
    return np.array([fold_by_family[family] for family in families])
