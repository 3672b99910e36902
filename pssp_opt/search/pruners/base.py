"""The pruner interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pssp_opt.search.decisions import Continue, Decision
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import Trial
from pssp_opt.search.state import SearchState


@dataclass(frozen=True)
class Pruner(ABC):
    """Decides whether a trial continues, pauses or stops, and which paused trials are promoted.

    Its decisions depend only on the `SearchState`, so every worker's instance makes the same ones.
    """

    can_pause: ClassVar[bool] = False
    """Whether it pauses trials. Few then have a final score, so configs are sampled by stage."""

    definition: StudyDefinition

    @property
    def rungs(self) -> Sequence[float]:
        """The fractions of a stage's steps at which it needs a score, besides each epoch's end."""
        return ()

    @abstractmethod
    def evaluate_trial(self, state: SearchState, trial: Trial) -> Decision:
        """Return the decision on the latest score of `trial`, which `state` may not include."""

    def list_trials_to_promote(self, state: SearchState) -> list[Trial]:
        """Return the paused trials whose configs should resume now, in order of priority."""
        return []

    def warm_up(self) -> None:  # noqa: B027
        """Load what `evaluate_trial` needs, so that a missing plug-in fails before any training."""


class NopPruner(Pruner):
    """Lets every trial finish."""

    def evaluate_trial(self, state: SearchState, trial: Trial) -> Decision:
        return Continue()
