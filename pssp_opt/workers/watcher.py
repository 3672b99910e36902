"""A launcher's background thread, which polls the study and pins and evicts cache entries."""

import logging
import threading
import time
from contextlib import suppress

from pssp_opt.cache.directory import Cache
from pssp_opt.database.connection import DatabaseLockedError, DatabaseUnavailableError
from pssp_opt.database.studies import Snapshot, StoredStudy
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.history import History, Outcome, list_latest_trials
from pssp_opt.utils.errors import UserError

# A paused trial's checkpoint may be evicted. If it resumes, it trains to the same weights again.
_IN_PROGRESS = (Outcome.RUNNING, Outcome.INTERRUPTED)
_POLL_SECONDS = 1.0
_EVICTION_SECONDS = 60.0

_log = logging.getLogger(__name__)


def _get_stage_keys(trials: History) -> set[str]:
    return {stage.key for trial in trials for stage in trial.stages}


class StudyWatcher(threading.Thread):
    """Reads a snapshot of the study every second, and pins the cache entries that it needs.

    It is a thread, so that an unreachable database never delays the launcher's exit.
    """

    def __init__(
        self,
        study: StoredStudy,
        snapshot: Snapshot,
        cache: Cache,
        cache_size_limit: int,
        lease_timeout: float,
    ) -> None:
        super().__init__(daemon=True)
        self.snapshot = snapshot
        self.error: UserError | None = None
        """An error that a retry cannot fix, such as the deletion of the study."""
        self._study = study
        self._cache = cache
        self._cache_size_limit = cache_size_limit
        self._lease_timeout = lease_timeout
        self._stop_event = threading.Event()
        self._is_reachable = True
        self._evicted_at = -_EVICTION_SECONDS

    def run(self) -> None:
        while not self._stop_event.wait(_POLL_SECONDS):
            self._poll_study()
        self._evicted_at = -_EVICTION_SECONDS
        self._poll_study()

    def stop(self, timeout: float) -> None:
        self._stop_event.set()
        self.join(timeout)

    def _poll_study(self) -> None:
        try:
            self.snapshot = self._study.read_snapshot()
        except DatabaseUnavailableError as error:
            if self._is_reachable and not isinstance(error, DatabaseLockedError):
                self._is_reachable = False
                _log.warning(f"Training continues, but {error}")
            return
        except UserError as error:
            self.error = error
            return
        if not self._is_reachable:
            self._is_reachable = True
            _log.info("The database is back.")
        # Trainers report a failing disk.
        with suppress(OSError):
            self._pin_and_evict()

    def _pin_and_evict(self) -> None:
        study, history = self._study, self.snapshot.history
        active_configs = [
            trial.params for trial in list_latest_trials(history) if trial.outcome in _IN_PROGRESS
        ]
        active_keys = _get_stage_keys(
            [trial for trial in history if trial.params in active_configs]
        )
        scheduler = make_scheduler(study.definition, self.snapshot.budget)
        # Counting is slow for a long ASHA history, and the study is unfinished until the run ends.
        if not self._stop_event.is_set() or scheduler.count_remaining_configs(history):
            active_keys.update(study.definition.data_digests)
            if language_model := study.definition.task.language_model:
                active_keys.add(language_model.cache_key)
        # The report runs the best trial on the validation chains.
        best_keys = _get_stage_keys(scheduler.get_trials_to_pin(history))
        self._cache.pin(study.uid, best_keys | {study.definition.data_digest}, "best")
        self._cache.pin(study.uid, active_keys)
        if time.monotonic() - self._evicted_at >= min(_EVICTION_SECONDS, self._lease_timeout):
            self._evicted_at = time.monotonic()
            # An entry used within the lease timeout may belong to a trial not yet pinned.
            self._cache.evict(self._cache_size_limit, min_idle_seconds=self._lease_timeout)
