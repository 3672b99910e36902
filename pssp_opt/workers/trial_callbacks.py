"""Calling the user's Optuna callbacks for the trials that a run finishes."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import optuna
from optuna.trial import FrozenTrial

from pssp_opt.database.connection import DatabaseUnavailableError, retry_while_locked
from pssp_opt.database.studies import StoredStudy
from pssp_opt.search.history import FINISHED, History, Outcome, Trial
from pssp_opt.utils.errors import UserError

TrialCallback: TypeAlias = Callable[[optuna.Study, FrozenTrial], object]
Callbacks: TypeAlias = TrialCallback | Iterable[TrialCallback] | None

# Under ASHA, most configs end as a paused trial.
_REPORTED_OUTCOMES = FINISHED | {Outcome.PAUSED}

_log = logging.getLogger(__name__)


def validate_callbacks(callbacks: Callbacks) -> list[TrialCallback]:
    """Return one callback or several as a list, or raise `UserError` if one is not callable."""
    if callbacks is None:
        return []
    callback_list = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if not all(callable(entry) and not isinstance(entry, type) for entry in callback_list):
        raise UserError(
            f"callbacks must be functions or objects that take (study, trial), got {callbacks!r}."
        )
    return callback_list


class _StoppableStudy(optuna.Study):
    """A study whose `stop` works outside `optimize`."""

    is_stop_requested = False

    def stop(self) -> None:
        self.is_stop_requested = True


class CallbackDispatcher:
    """Calls each callback once for each trial that this run's workers have finished or paused."""

    def __init__(
        self,
        callbacks: Sequence[TrialCallback],
        study: StoredStudy,
        is_own_trial: Callable[[Trial], bool],
    ) -> None:
        self.is_calling = False
        self._callbacks = callbacks
        self._study = study
        self._is_own_trial = is_own_trial
        self._optuna_study: _StoppableStudy | None = None
        self._reported_numbers: set[int] = set()
        self._has_failed = False

    @property
    def is_stop_requested(self) -> bool:
        return self._optuna_study is not None and self._optuna_study.is_stop_requested

    def dispatch_next(self, history: History) -> bool:
        """Report one trial. Returns False if none is pending, or if the database is unavailable."""
        if not (pending_numbers := self._list_pending_numbers(history)):
            return False
        number = pending_numbers[0]
        try:
            study, trial = retry_while_locked(lambda: self._read_arguments(number))
        except DatabaseUnavailableError:
            return False
        self._reported_numbers.add(number)
        try:
            self.is_calling = True
            for callback in self._callbacks:
                callback(study, trial)
        except BaseException:
            self._has_failed = True
            raise
        finally:
            self.is_calling = False
        return True

    def dispatch_remaining(self, history: History) -> None:
        while self.dispatch_next(history):
            pass
        if numbers := self._list_pending_numbers(history):
            _log.warning(f"The database is unavailable, so callbacks missed the trials {numbers}.")

    def _list_pending_numbers(self, history: History) -> list[int]:
        if self._has_failed or not self._callbacks:
            return []
        return [
            trial.number
            for trial in history
            if trial.number not in self._reported_numbers
            and trial.outcome in _REPORTED_OUTCOMES
            and self._is_own_trial(trial)
        ]

    def _read_arguments(self, number: int) -> tuple[optuna.Study, FrozenTrial]:
        stored, storage = self._study, self._study.database.storage
        with stored.database.open_transaction():
            self._optuna_study = self._optuna_study or _StoppableStudy(stored.name, storage)
            trial_id = storage.get_trial_id_from_study_id_trial_number(stored.id, number)
            return self._optuna_study, storage.get_trial(trial_id)
