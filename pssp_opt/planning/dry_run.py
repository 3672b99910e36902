"""A dry run of a study's sampler and pruner, so that an invalid option costs no training."""

import logging
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pssp_opt.cache.records import StageRecord
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import Outcome, Trial
from pssp_opt.search.optuna_components import BUILT_IN_NAMES
from pssp_opt.search.optuna_logging import suppress_optuna_logs
from pssp_opt.search.samplers.optuna_adapter import StudyReplica
from pssp_opt.utils.errors import UserError

# Some options are read only after the startup trials, of which there are typically ten.
_TRIAL_COUNT, _TRIAL_COUNT_WITH_OPTIONS = 3, 12

_log = logging.getLogger(__name__)


@suppress_optuna_logs()
def validate_sampler_and_pruner(definition: StudyDefinition) -> None:
    """Run a sampler or pruner that is not built in on synthetic scores, and raise any error."""
    categorical = [name for name, dimension in definition.space.items() if dimension.choices]
    if categorical and definition.sampler == "CmaEsSampler":
        _log.warning(
            f"CMA-ES tunes only ranges with a low and a high. It draws {', '.join(categorical)} at "
            "random."
        )
    history = _make_synthetic_history(definition)
    if definition.sampler not in BUILT_IN_NAMES["sampler"]:
        with _raise_as_user_error(definition.sampler):
            replica = StudyReplica(definition)
            for trial in history:
                replica.suggest_params(history[: trial.number])
    if definition.pruner not in BUILT_IN_NAMES["pruner"]:
        scheduler = make_scheduler(definition, Budget(len(history)))
        with _raise_as_user_error(definition.pruner):
            for trial in history:
                *parents, last = trial.stages
                running = replace(trial, stages=[*parents, replace(last, curve=last.curve[:1])])
                scheduler.evaluate_trial(history[: trial.number], running)


def _make_synthetic_history(definition: StudyDefinition) -> list[Trial]:
    has_options = definition.sampler_options or definition.pruner_options
    count = _TRIAL_COUNT_WITH_OPTIONS if has_options else _TRIAL_COUNT
    return [
        Trial(
            number,
            definition.space.draw(random.Random(number)),
            Outcome.COMPLETE,
            [
                StageRecord(
                    name, f"{name}{number}", 2, [50.0 + number, 60.0 - number], parameters=1
                )
                for name in definition.stages
            ],
        )
        for number in range(int(max(1, min(count, definition.space.size - 1))))
    ]


@contextmanager
def _raise_as_user_error(component: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{component} cannot run this study: {error}") from None
