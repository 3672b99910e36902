"""Recognising out-of-memory errors, and retrying with more micro-batches."""

import gc
import logging
import random
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Self, TypeVar

import torch

from pssp_opt.config.micro_batches import MAX_MICRO_BATCH_COUNT, MICRO_BATCH_FACTOR
from pssp_opt.utils.errors import StudyFailed
from pssp_opt.utils.units import format_size

_T = TypeVar("_T")

# Only the message distinguishes these from other RuntimeErrors.
_ALLOCATION_FAILURES = (
    "out of memory",
    "can't allocate memory",
    "bad_alloc",
    "ALLOC_FAILED",  # cuBLAS, cuFFT, cuSOLVER and cuDNN 8
    "ALLOCATION_FAILED",  # cuDNN 9
    "unable to find an engine",  # cuDNN, with no workspace for any algorithm (pytorch#108645)
    "Unable to find a valid cuDNN algorithm",
)
# The size of a process's CUDA context, which PyTorch does not count.
_CONTEXT_BYTES = 1_500_000_000
# Other processes' allocations are ignored below this fraction of the GPU's memory.
_MIN_CONTENTION_FRACTION = 0.05
_CONTENTION_TIMEOUT_SECONDS = 120.0
_POLL_SECONDS = 0.2

_log = logging.getLogger(__name__)


class GpuMemoryContentionError(StudyFailed):
    """Other processes hold the GPU memory that a job needs. Its config is not at fault."""


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError) and any(text in str(error) for text in _ALLOCATION_FAILURES):
        return True
    return isinstance(error, MemoryError | torch.OutOfMemoryError)


@dataclass
class Attempt:
    """A context manager that suppresses and records an out-of-memory error."""

    micro_batch_count: int
    device: torch.device
    has_failed: bool = False
    other_process_bytes: int = 0
    """The GPU memory that other processes held at the failure."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> bool:
        if error is not None and is_out_of_memory(error):
            self.has_failed = True
            # Measure before the failed attempt's memory is freed, and another process takes it.
            self.other_process_bytes = _get_other_process_bytes(self.device)
        return self.has_failed


def iter_attempts(
    name: str,
    device: torch.device,
    initial_micro_batch_count: int = 1,
    get_min_bytes: Callable[[], int] = lambda: 0,
    on_wait: Callable[[], None] = lambda: None,
) -> Generator[Attempt, None, None]:
    """Yield attempts with an increasing `micro_batch_count`, until one succeeds.

    Raises `MemoryError` if the operation is too large for `device`, and `GpuMemoryContentionError`
    if other processes hold memory until the timeout. `get_min_bytes` returns the memory that is
    needed at any batch size.
    """
    count, deadline = initial_micro_batch_count, None
    while True:
        attempt = Attempt(count, device)
        yield attempt
        if not attempt.has_failed:
            return
        release_memory(device)
        if count < MAX_MICRO_BATCH_COUNT:
            count *= MICRO_BATCH_FACTOR
            _log.warning(f"{name} ran out of memory; retrying with {count} micro-batches.")
            continue
        other_bytes = attempt.other_process_bytes
        if not other_bytes or get_min_bytes() > _get_total_bytes(device) - _CONTEXT_BYTES:
            raise MemoryError(f"{name} ran out of memory, even with {count} micro-batches")
        message = f"{name} ran out of memory: other processes hold {format_size(other_bytes)}"
        _log.warning(f"{message} of its GPU; waiting for free memory.")
        # Jitter the timeout, so that two workers that block each other do not both give up.
        timeout = _CONTENTION_TIMEOUT_SECONDS * random.uniform(0.5, 1)
        deadline = deadline or time.monotonic() + timeout
        if not _wait_for_free_memory(device, other_bytes, deadline, on_wait):
            advice = "Use fewer workers on it, or a free GPU."
            raise GpuMemoryContentionError(f"{message} of its GPU. {advice}")
        count = initial_micro_batch_count


def retry_on_out_of_memory(operation: Callable[[int], _T], name: str, device: torch.device) -> _T:
    """Return `operation(micro_batch_count)` from the first of `iter_attempts` that succeeds."""
    for attempt in iter_attempts(name, device):
        with attempt:
            result = operation(attempt.micro_batch_count)
    return result


def release_memory(device: torch.device) -> None:
    """Release PyTorch's cached GPU memory, so that other processes can allocate it."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def _wait_for_free_memory(
    device: torch.device, other_bytes: int, deadline: float, on_wait: Callable[[], None]
) -> bool:
    """Return whether other processes released part of their `other_bytes` before `deadline`."""
    threshold = other_bytes - _MIN_CONTENTION_FRACTION * _get_total_bytes(device)
    while time.monotonic() < deadline:
        if _get_other_process_bytes(device) < threshold:
            return True
        on_wait()
        time.sleep(_POLL_SECONDS)
    return False


def _get_total_bytes(device: torch.device) -> int:
    return int(torch.cuda.mem_get_info(device)[1])


def _get_other_process_bytes(device: torch.device) -> int:
    """Return the GPU memory that other processes hold, or 0 if it is negligible."""
    if device.type != "cuda":
        return 0
    free_bytes, total_bytes = torch.cuda.mem_get_info(device)
    other_bytes = total_bytes - free_bytes - torch.cuda.memory_reserved(device) - _CONTEXT_BYTES
    return other_bytes if other_bytes > _MIN_CONTENTION_FRACTION * total_bytes else 0
