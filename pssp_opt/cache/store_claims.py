"""Claims, which give one host exclusive use of a cache key through the artifact store.

Not every S3 server has conditional writes. So a host writes an object of its own and then lists the
others: of two that do so at once, at least one sees the other and withdraws. As with a lease, the
holder rewrites its object periodically, and a waiting host expires one that does not change.
"""

import itertools
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pssp_opt.cache.artifact_store import ArtifactStore, StoreUnavailableError
from pssp_opt.cache.directory import KEY_PATTERN, validate_key
from pssp_opt.cache.leases import RENEWALS_PER_TIMEOUT
from pssp_opt.utils.processes import get_process_identity, is_known_dead

_POLL_SECONDS = 0.5


@contextmanager
def hold_claim(
    store: ArtifactStore | None, key: str, timeout: float, on_wait: Callable[[], None]
) -> Iterator[None]:
    """Wait for the claim on `key`, and renew it in a thread. During an outage, do not wait."""
    if store is None:
        yield
        return
    claim, released = _Claim(store, key), threading.Event()

    def renew_until_released() -> None:
        while not released.wait(timeout / RENEWALS_PER_TIMEOUT):
            with suppress(StoreUnavailableError):
                claim.write()

    renewal_thread = threading.Thread(target=renew_until_released, daemon=True)
    try:
        with suppress(StoreUnavailableError):
            claim.acquire(timeout, on_wait)
        renewal_thread.start()
        try:
            yield
        finally:
            released.set()
            renewal_thread.join()
    finally:
        with suppress(StoreUnavailableError):
            claim.withdraw()


class _Claim:
    def __init__(self, store: ArtifactStore, key: str) -> None:
        self._store = store
        self._prefix = f"claims/{validate_key(key)}"
        self._name = uuid.uuid4().hex
        self._write_counter = itertools.count()
        self._first_seen_at: dict[tuple[str, bytes], float] = {}

    def write(self) -> None:
        content = f"{get_process_identity()}\n{next(self._write_counter)}"
        self._store.write_bytes(f"{self._prefix}/{self._name}", content.encode())

    def withdraw(self) -> None:
        self._store.delete(f"{self._prefix}/{self._name}")

    def acquire(self, timeout: float, on_wait: Callable[[], None]) -> None:
        while True:
            self.write()
            if not self._has_live_competitor(timeout):
                return
            self.withdraw()
            while True:
                on_wait()
                # Jitter the delay, so that hosts that withdrew together do not retry together.
                time.sleep(_POLL_SECONDS * random.SystemRandom().uniform(0.2, 1.8))
                if not self._has_live_competitor(timeout):
                    break

    def _has_live_competitor(self, timeout: float) -> bool:
        """Return whether another claim is alive, and delete those that have expired."""
        for name in set(self._store.list_names(self._prefix, KEY_PATTERN)) - {self._name}:
            if (content := self._store.read_bytes(f"{self._prefix}/{name}")) is None:
                continue
            first_seen_at = self._first_seen_at.setdefault((name, content), time.monotonic())
            if time.monotonic() - first_seen_at <= timeout and not _is_holder_dead(content):
                return True
            self._store.delete(f"{self._prefix}/{name}")
        return False


def _is_holder_dead(content: bytes) -> bool:
    with suppress(ValueError, TypeError):
        return is_known_dead(content.decode().partition("\n")[0])
    return False
