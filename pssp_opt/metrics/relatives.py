"""Test scores with and without the chains that are related to a model's training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.chains import Chains
from pssp_opt.data.homology import phmmer
from pssp_opt.metrics.families import FamilyIds
from pssp_opt.metrics.score_types import Evaluation
from pssp_opt.metrics.scores import LabelledPredictions
from pssp_opt.metrics.uncertainty import compute_full_scores


@dataclass(frozen=True, eq=False)
class Relatives:
    """The test chains with a duplicate or homologue in a model's training or validation data."""

    is_related: NDArray[np.bool_]
    n_duplicates: int

    @staticmethod
    def find(
        chains: Chains, training_sequences: Sequence[str], cache_directory: Path | None
    ) -> "Relatives":
        sequences = chains.get_sequences()
        n_duplicates = int(phmmer.mark_duplicates(sequences, training_sequences).sum())
        _, is_related = phmmer.mark_relatives(training_sequences, sequences, cache_directory)
        return Relatives(is_related, n_duplicates)

    def select_unrelated(self, predictions: LabelledPredictions) -> LabelledPredictions | None:
        """Return the predictions of the unrelated chains, or None if none of them is labelled."""
        mask = ~self.is_related
        return predictions.select(mask) if predictions.n_labelled[mask].any() else None


def compute_evaluation(
    predictions: LabelledPredictions, family_ids: FamilyIds, relatives: Relatives | None
) -> Evaluation:
    """Return the full scores, with the count of `relatives` and the scores without them."""
    scores = compute_full_scores(predictions, family_ids)
    if relatives is None:
        return {**scores, "related": None, "duplicates": None, "unrelated": None}
    unrelated = None
    if subset := relatives.select_unrelated(predictions):
        mask = ~relatives.is_related
        unrelated = scores if mask.all() else compute_full_scores(subset, family_ids[mask])
    return {
        **scores,
        "related": int(relatives.is_related.sum()),
        "duplicates": relatives.n_duplicates,
        "unrelated": unrelated,
    }
