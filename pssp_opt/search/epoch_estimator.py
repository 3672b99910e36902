"""The expected length of trainings that use `patience`."""

import statistics
from collections import defaultdict

from pssp_opt.cache.records import StageRecord
from pssp_opt.models.settings import TYPICAL_EPOCHS
from pssp_opt.search.history import History


class EpochEstimator:
    """Estimates a training's total epochs from the median of its stage's finished trainings."""

    def __init__(self, history: History) -> None:
        lengths: dict[str, dict[str, int]] = defaultdict(dict)
        for record in (record for trial in history for record in trial.stages):
            if record.max_epochs and record.is_trained and not record.diverged:
                lengths[record.name][record.key] = record.epochs
        self._medians = {
            name: statistics.median(by_key.values()) for name, by_key in lengths.items()
        }

    def estimate_epochs(self, record: StageRecord) -> float:
        """Return the expected total epochs of `record`. Without `patience` they are exact."""
        if record.max_epochs is None or record.is_trained:
            return record.epochs
        median = self._medians.get(record.name, TYPICAL_EPOCHS)
        return min(record.max_epochs, max(record.epochs, median))
