"""Leases, which give one trainer exclusive use of a cache entry across hosts.

A lease is a numbered file in the entry's directory, so hosts that share no directory never wait for
each other. The highest number holds the lease. Its holder rewrites the file periodically. A waiting
process that sees no change for `timeout` seconds, by its own clock, takes the next number.
"""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pssp_opt.utils.processes import get_process_identity, is_known_dead

DEFAULT_LEASE_TIMEOUT_SECONDS = 120.0

_POLL_SECONDS = 0.1
RENEWALS_PER_TIMEOUT = 6


class LeaseLostError(Exception):
    """This process did not renew its lease in time, and another has taken it over."""


class Lease:
    """The exclusive right to compute one cache entry, renewed by rewriting a file."""

    def __init__(self, directory: Path, number: int) -> None:
        self.path = directory / f"lease-{number}.held"
        self._number = number
        self._lost = False

    def raise_if_lost(self) -> None:
        if self._lost:
            raise LeaseLostError

    def renew(self, renewal_count: int) -> None:
        try:
            self._lost = _find_latest_lease(self.path.parent)[0] != self._number
            with self.path.open("r+") as file:
                file.write(f"{get_process_identity()}\n{renewal_count:12}\n")
        except FileNotFoundError:
            self._lost = True


@contextmanager
def hold_lease(directory: Path, timeout: float, on_wait: Callable[[], None]) -> Iterator[Lease]:
    """Acquire the lease of `directory` and renew it in a thread. Call `on_wait` while waiting."""
    lease = _acquire_lease(directory, timeout, on_wait)
    released = threading.Event()

    def renew_periodically() -> None:
        for renewal_count in itertools.count(1):
            if released.wait(timeout / RENEWALS_PER_TIMEOUT):
                return
            with suppress(OSError):
                lease.renew(renewal_count)

    renewal_thread = threading.Thread(target=renew_periodically, daemon=True)
    try:
        lease.renew(0)
        renewal_thread.start()
        yield lease
    finally:
        released.set()
        with suppress(FileNotFoundError):
            lease.path.rename(lease.path.with_suffix(".free"))


def is_leased(directory: Path) -> bool:
    return _read_holder(_find_latest_lease(directory)[1]) is not None


def _acquire_lease(directory: Path, timeout: float, on_wait: Callable[[], None]) -> Lease:
    last_state, unchanged_seconds = None, 0.0
    while True:
        directory.mkdir(parents=True, exist_ok=True)
        number, path = _find_latest_lease(directory)
        holder = _read_holder(path)
        if (number, holder) != last_state:
            last_state, unchanged_seconds = (number, holder), 0.0
        if holder is None or unchanged_seconds > timeout:
            lease = Lease(directory, number + 1)
            with suppress(FileExistsError, FileNotFoundError):
                lease.path.touch(exist_ok=False)
                return lease
        on_wait()
        time.sleep(_POLL_SECONDS)
        unchanged_seconds += _POLL_SECONDS


def _find_latest_lease(directory: Path) -> tuple[int, Path | None]:
    numbered = [(int(path.stem.partition("-")[2]), path) for path in directory.glob("lease-*")]
    # ".held" sorts after ".free", so a number that was freed and taken again counts as held.
    return max(numbered, default=(0, None))


def _read_holder(path: Path | None) -> str | None:
    """Return the lease file's text, or None if it is free or its holder is known to be dead."""
    if path is None or path.suffix != ".held":
        return None
    try:
        text = path.read_text()
    except FileNotFoundError:
        return None
    identity, is_complete, _ = text.partition("\n")
    return None if is_complete and is_known_dead(identity) else text
