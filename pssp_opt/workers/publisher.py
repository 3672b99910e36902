"""A launcher's background thread, which uploads what the artifact store still lacks."""

import logging
import threading
import time
from contextlib import suppress

from pssp_opt.cache.artifact_store import StoreUnavailableError
from pssp_opt.cache.directory import KEY_PATTERN, Cache
from pssp_opt.cache.entry import CacheEntry
from pssp_opt.cache.leases import is_leased
from pssp_opt.cache.shared_data import publish_data
from pssp_opt.cache.stage_objects import STAGES_PREFIX
from pssp_opt.cache.stage_sync import publish_stage
from pssp_opt.data.splits import TrainingData
from pssp_opt.search.history import History

_POLL_SECONDS = 1.0
_MAX_CHECKPOINT_INTERVAL_SECONDS = 60.0

_log = logging.getLogger(__name__)


def share_data(data: TrainingData, cache: Cache) -> None:
    """Check the store and upload `data`, so that any host that finds the study can join it."""
    if cache.store:
        cache.store.validate_access()
        with suppress(StoreUnavailableError):
            publish_data(data, cache)


class Publisher(threading.Thread):
    """Retries failed uploads, and uploads the checkpoints of running stages periodically.

    A trainer itself uploads each stage that it finishes or stops.
    """

    def __init__(
        self, cache: Cache, data: TrainingData, history: History, lease_timeout: float
    ) -> None:
        super().__init__(daemon=True)
        assert cache.store
        self._cache, self._store, self._data = cache, cache.store, data
        self._earlier_keys = {stage.key for trial in history for stage in trial.stages}
        self._checkpoint_interval = min(_MAX_CHECKPOINT_INTERVAL_SECONDS, lease_timeout)
        self._pending_since: dict[str, float] = {}
        self._is_data_published = False
        self._stop_event = threading.Event()

    def run(self) -> None:
        while not self._stop_event.wait(_POLL_SECONDS):
            self._publish_pending(self._checkpoint_interval)

    def finish(self, retry_seconds: float, *, is_aborted: bool) -> None:
        """Upload what remains, retrying for `retry_seconds`. If `is_aborted`, only count it."""
        self._stop_event.set()
        if not is_aborted:
            self.join()
            deadline = time.monotonic() + retry_seconds
            self._store.allow_retry()
            while not self._publish_pending(0) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        stage_count = len(self._cache.list_pending_uploads())
        if stage_count or not (self._is_data_published or is_aborted):
            _log.warning(
                f"{'' if self._is_data_published else 'The data and '}{stage_count} stage(s) are "
                f"not yet in {self._store.url}. Keep {self._cache.root}, and run the command again "
                "to upload them."
            )

    def _publish_pending(self, checkpoint_interval: float) -> bool:
        """Return whether the store was available. Trainers report a failing local disk."""
        with suppress(StoreUnavailableError, OSError):
            if not self._is_data_published:
                publish_data(self._data, self._cache)
                self._is_data_published = True
            self._request_earlier_stages()
            for key in self._cache.list_pending_uploads():
                waited = time.monotonic() - self._pending_since.setdefault(key, time.monotonic())
                is_training = is_leased(self._cache.get_stage_directory(key))
                if not is_training or waited >= checkpoint_interval:
                    publish_stage(self._cache, key)
                    del self._pending_since[key]
            return True
        return False

    def _request_earlier_stages(self) -> None:
        """Request uploads of the study's stages that were trained here without the store."""
        if self._earlier_keys:
            published = self._store.list_names(STAGES_PREFIX, KEY_PATTERN)
            for key in self._earlier_keys.difference(published):
                if CacheEntry(self._cache, key).directory.exists():
                    self._cache.request_upload(key)
            self._earlier_keys = set()
