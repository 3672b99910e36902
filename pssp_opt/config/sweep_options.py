"""The options of `sweep`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pssp_opt.config.confirm_options import MAX_SEEDS
from pssp_opt.utils.errors import UserError

_SEED_GROWTH_FACTOR = 1.6
_DEFAULT_MAX_SEED_FACTOR = 4


@dataclass(frozen=True)
class SweepOptions:
    """The validated options of `sweep`."""

    over: Sequence[str] = ()
    """Each entry is a hyperparameter's name, or two comma-separated names for a grid."""
    values: Mapping[str, object] = field(default_factory=dict)
    """By hyperparameter: a list or a range, as in `[space]`, which replaces the study's."""
    seeds: int = 3
    max_seeds: int | None = None
    """The limit to which seeds are added. The default is four times `seeds`."""
    trial: int | None = None
    """The trial whose config is varied. The default is the study's winner."""
    tests: Sequence[str | Path] = ()
    """The test sets on which every run is also scored."""

    def __post_init__(self) -> None:
        max_seeds = self.seeds if self.max_seeds is None else self.max_seeds
        if not 2 <= self.seeds <= max_seeds <= MAX_SEEDS:
            raise UserError(
                f"a sweep needs 2 <= seeds <= max_seeds <= {MAX_SEEDS}, got seeds={self.seeds} "
                f"and max_seeds={max_seeds}."
            )

    @property
    def seed_counts(self) -> list[int]:
        """The total number of seeds after each round: 3, 5, 8 and 12 by default."""
        limit = self.max_seeds or min(MAX_SEEDS, _DEFAULT_MAX_SEED_FACTOR * self.seeds)
        counts = [self.seeds]
        while counts[-1] < limit:
            counts.append(min(limit, math.ceil(_SEED_GROWTH_FACTOR * counts[-1])))
        return counts
