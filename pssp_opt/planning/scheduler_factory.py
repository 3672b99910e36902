"""Building the scheduler that a stored study names."""

from typing import Any

from pssp_opt.planning.model_size import count_parameters
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.schedulers.base import Scheduler
from pssp_opt.search.schedulers.comparison import ComparisonScheduler
from pssp_opt.search.schedulers.confirmation import ConfirmationScheduler
from pssp_opt.search.schedulers.search import SearchScheduler
from pssp_opt.search.schedulers.sweep import SweepScheduler
from pssp_opt.search.sweep import Sweep
from pssp_opt.utils.errors import UserError

SCHEDULERS: dict[str, tuple[type[Scheduler[Any]], type[StudyDefinition]]] = {
    "search": (SearchScheduler, StudyDefinition),
    "race": (SearchScheduler, StudyDefinition),
    # A name of its own, so that a release without conditions refuses the study.
    "conditional": (SearchScheduler, StudyDefinition),
    "comparison": (ComparisonScheduler, StudyDefinition),
    "confirmation": (ConfirmationScheduler, Confirmation),
    "sweep": (SweepScheduler, Sweep),
}
"""By stored name: the scheduler's class, and the class of its studies' definitions."""


def make_scheduler(
    definition: StudyDefinition, budget: Budget, first_number: int = 0
) -> Scheduler[StudyDefinition]:
    return SCHEDULERS[definition.scheduler][0](definition, budget, count_parameters, first_number)


def get_definition_type(scheduler: str) -> type[StudyDefinition]:
    if scheduler not in SCHEDULERS:
        raise UserError(f"its scheduler, {scheduler!r}, is not in this release. Upgrade pssp-opt.")
    return SCHEDULERS[scheduler][1]
