"""The options of `confirm`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pssp_opt.utils.errors import UserError

MAX_FINALISTS, MAX_SEEDS, MAX_FOLDS = 100, 100, 20


@dataclass(frozen=True)
class ConfirmOptions:
    """The validated options of `confirm`."""

    top: int = 5
    """The number of best trials to retrain as finalists."""
    seeds: int = 5
    folds: int | None = None
    data: Sequence[str | Path] = ()
    """The study's training files, if they have moved."""
    tests: Sequence[str | Path] = ()
    """Test sets to score in addition to the study's, in this and later confirmations."""
    resume: str | None = None
    """The name of an existing confirmation to resume. It overrides `top`, `seeds` and `folds`."""
    within: float | None = None
    """The score tolerance in points: the winner is the cheapest finalist this close to the best."""
    trials: Sequence[int] = ()
    """The finalists' trial numbers. They override `top`."""

    def __post_init__(self) -> None:
        if len(self.trials) > MAX_FINALISTS:
            raise UserError(
                f"confirm takes at most {MAX_FINALISTS} finalists, got {len(self.trials)}."
            )
        has_valid_folds = self.folds is None or 2 <= self.folds <= MAX_FOLDS
        if not (
            1 <= self.top <= MAX_FINALISTS and 2 <= self.seeds <= MAX_SEEDS and has_valid_folds
        ):
            raise UserError(
                f"confirm takes 1 to {MAX_FINALISTS} finalists, 2 to {MAX_SEEDS} seeds and, with "
                f"--folds, 2 to {MAX_FOLDS} folds. Got top={self.top}, seeds={self.seeds}, "
                f"folds={self.folds}."
            )
