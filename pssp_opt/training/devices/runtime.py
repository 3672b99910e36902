"""Selecting, checking and synchronising the device on which networks run."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from pssp_opt.training.devices.gpus import GpuUnusableError, list_visible_gpus
from pssp_opt.training.devices.memory import is_out_of_memory

CPU = torch.device("cpu")

_CHECK_BYTES = 2**26


def select_device() -> torch.device:
    """Return PyTorch's current GPU, initially the first, or the CPU if none is visible."""
    if not (gpus := list_visible_gpus()):
        return CPU
    return _open_gpu(gpus[torch.cuda.current_device() if torch.cuda.is_initialized() else 0])


def open_device(gpu: str | None) -> torch.device:
    """Return the device of the visible GPU named `gpu`, or the CPU if it is None."""
    return _open_gpu(gpu) if gpu else CPU


def _open_gpu(name: str) -> torch.device:
    """Make GPU `name` the current one. Raises `GpuUnusableError` if a test kernel fails."""
    # Without it, cuDNN's recurrent layers may round differently from run to run.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    index = list_visible_gpus().index(name)
    # Old drivers let a process use only the first of several MIG slices.
    device = torch.device("cuda", index if index < torch.cuda.device_count() else 0)
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                _validate_gpu(device)
                return device
            reason = str(caught_warnings[0].message) if caught_warnings else "CUDA is not available"
        # A build without CUDA raises AssertionError.
        except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
            reason = str(error)
    raise GpuUnusableError.from_reason(name, reason)


def _validate_gpu(device: torch.device) -> None:
    if targets := torch.cuda.get_arch_list():
        major, minor = torch.cuda.get_device_capability(device)
        if not any(_is_compatible_target(target, 10 * major + minor) for target in targets):
            raise RuntimeError(f"PyTorch has no kernels for compute capability {major}.{minor}")
    if device.index != torch.cuda.current_device():
        torch.cuda.set_device(device)
    torch.empty(_CHECK_BYTES, dtype=torch.uint8, device=device)
    _run_test_kernel(device)


def _run_test_kernel(device: torch.device) -> None:
    square = torch.ones(64, 64, device=device)
    (square @ square).sum().item()


def is_responsive(device: torch.device) -> bool:
    """Return whether `device` still runs kernels. Some CUDA errors require a new process."""
    try:
        _run_test_kernel(device)
    except RuntimeError as error:
        return is_out_of_memory(error)
    return True


def _is_compatible_target(target: str, capability: int) -> bool:
    """Return whether code built for `target` runs on a GPU of compute `capability`.

    Machine code such as sm_80 runs on its own generation, and PTX on every later one too.
    """
    kind, _, digits = target.rstrip("af").partition("_")
    if not digits.isdigit():
        # AMD's targets have other names. The test kernel checks those GPUs.
        return True
    return int(digits) <= capability and (
        kind == "compute" or int(digits) // 10 == capability // 10
    )


def get_device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def allocate_staging_tensor(
    shape: Sequence[int], dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Return an uninitialised host tensor, pinned for asynchronous copies if `device` is a GPU."""
    is_pinned = device.type == "cuda" and torch.backends.cuda.is_built()
    return torch.empty(shape, dtype=dtype, pin_memory=is_pinned)


def wait_for_device(device: torch.device) -> None:
    """Block until `device` has finished its queued work, so that the work can be timed."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)


@contextmanager
def use_cpu_threads(count: int | None) -> Iterator[None]:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count or previous_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
