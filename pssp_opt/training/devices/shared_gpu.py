"""A reader-writer lock on a GPU that several trainers of one run share."""

import fcntl
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import torch

from pssp_opt.training.callbacks import StopTraining
from pssp_opt.training.devices.memory import Attempt, release_memory
from pssp_opt.training.devices.runtime import is_responsive

_POLL_SECONDS = 0.05


class SharedGpu:
    """One job's access to a shared GPU. The locks are files in `directory`.

    The kernel releases a killed trainer's locks. A job holds the lock for one stage at a time, and
    never waits for a cache lease meanwhile, so the two cannot deadlock.
    """

    def __init__(self, directory: Path, device: torch.device, *, is_exclusive: bool) -> None:
        self.is_exclusive = is_exclusive
        """Whether the job's stages run with no other stage on the GPU."""
        self.has_run_out_of_memory = False
        """Whether a stage ran out of memory while other stages were on the GPU."""
        self._directory = directory
        self._device = device

    def iter_attempts(
        self,
        micro_batch_count: int,
        exclusive_attempts: Iterable[Attempt],
        on_wait: Callable[[], None],
    ) -> Generator[Attempt, None, None]:
        """Yield one attempt under the shared lock, then `exclusive_attempts` if it fails.

        More micro-batches under the shared lock would give other weights than an unshared GPU.
        The caller must close the generator, which releases the lock.
        """
        if not self.is_exclusive:
            with self._hold_gpu(fcntl.LOCK_SH, on_wait):
                attempt = Attempt(micro_batch_count, self._device)
                yield attempt
                if not attempt.has_failed:
                    return
                self.has_run_out_of_memory = self.count_trainers() > 1
            self.is_exclusive = True
        with self._hold_gpu(fcntl.LOCK_EX, on_wait):
            yield from exclusive_attempts

    def count_trainers(self) -> int:
        """Return the number of trainers that hold the lock, and at least 1."""
        markers = self._directory.glob("*.active")
        return max(1, sum(psutil.pid_exists(int(marker.stem)) for marker in markers))

    @contextmanager
    def _hold_gpu(self, mode: int, on_wait: Callable[[], None]) -> Iterator[None]:
        """Hold the GPU's lock in `mode`, and mark this process as active for `count_trainers`."""
        with ExitStack() as stack:
            # An exclusive request holds the outer lock while waiting, to prevent starvation.
            with self._lock_file("turnstile", fcntl.LOCK_EX, on_wait):
                stack.enter_context(self._lock_file("gpu", mode, on_wait))
            if not is_responsive(self._device):
                # Under MPS, another trainer's fault invalidates this CUDA context too.
                raise StopTraining
            marker = self._directory / f"{os.getpid()}.active"
            marker.touch()
            stack.callback(marker.unlink, missing_ok=True)
            yield
            release_memory(self._device)

    @contextmanager
    def _lock_file(self, name: str, mode: int, on_wait: Callable[[], None]) -> Iterator[None]:
        with (self._directory / f"{name}.lock").open("a+") as file:
            while True:
                try:
                    fcntl.flock(file, mode | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    on_wait()
                    time.sleep(_POLL_SECONDS)
            yield
