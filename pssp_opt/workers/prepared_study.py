"""The validated inputs with which a launcher or a Slurm job array starts a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pssp_opt.config.documents import Document
from pssp_opt.data.splits import TrainingData
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.search.budget import Budget, Limits
from pssp_opt.search.definition import StudyDefinition


@dataclass(frozen=True)
class PreparedStudy:
    """A search, confirmation or sweep whose definition and data have been read and validated."""

    name: str
    document: Document | None
    """The study file, or None if it runs from its stored definition."""
    definition: StudyDefinition
    data: TrainingData
    metadata: StudyMetadata
    stop_count: int
    """The number of stop requests of the stored study, or 0 for a new study."""
    folds: Sequence[TrainingData] = ()
    overridden_keys: frozenset[str] = frozenset()
    """The keys given as options, such as `search.trials`. Only they can lower a stored budget."""

    @property
    def limits(self) -> Limits:
        return self.metadata.limits

    def raise_to_budget(self, stored: Budget) -> "PreparedStudy":
        """Return a copy with the `stored` budget, if another run has raised that meanwhile."""
        limits = self.limits.raise_to_budget(stored, self.overridden_keys)
        return replace(self, metadata=replace(self.metadata, limits=limits))
