"""What a refit copies from the search, because it has no held-out validation chains."""

from typing import NamedTuple

from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.tensor_files import Tensors, compute_tensors_digest
from pssp_opt.models.settings import GradientSettings, StageSettings
from pssp_opt.utils.hashing import compute_digest


class RefitPlan(NamedTuple):
    """What validation selected for one stage."""

    epochs: int
    """The best epoch, after which the refit stops."""
    planned_epochs: int
    """The length of the learning-rate schedule."""
    tensors: Tensors
    """The `fitted_on_validation` tensors of a solved network."""

    def compute_key(self, search_key: str) -> str:
        """Return the refit's cache key, given the stage's cache key in a search."""
        tensors_digest = compute_tensors_digest(self.tensors)
        return compute_digest("refit", search_key, self.epochs, self.planned_epochs, tensors_digest)


def create_refit_plan(record: StageRecord, settings: StageSettings, tensors: Tensors) -> RefitPlan:
    planned_epochs = record.epochs
    if record.diverged and isinstance(settings, GradientSettings):
        # Divergence truncated `record.epochs`, but not the learning-rate schedule.
        planned_epochs = settings.epochs
    return RefitPlan(record.best_epoch, planned_epochs, tensors)
