"""The GPUs that are allocated to this process."""

import logging
import os
from functools import cache
from typing import NamedTuple

import torch

from pssp_opt.training.devices.nvidia_smi import (
    describe_pytorch_build,
    format_install_advice,
    list_installed_gpus,
)
from pssp_opt.utils.errors import UserError

_NO_GPU = ("", "-1", "NoDevFiles")

_log = logging.getLogger(__name__)


class GpuUnusableError(UserError):
    """A GPU was allocated, but PyTorch cannot train on it."""

    @staticmethod
    def from_reason(name: str, reason: str) -> "GpuUnusableError":
        first_sentence = reason.strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        return GpuUnusableError.from_message(f"GPU {name} cannot be used: {first_sentence}")

    @staticmethod
    def from_message(message: str) -> "GpuUnusableError":
        advice = format_install_advice(list_installed_gpus())
        return GpuUnusableError(
            f"{message}. This is {describe_pytorch_build()}. {advice}\n"
            "To use the CPU, set CUDA_VISIBLE_DEVICES to ''."
        )


def list_visible_gpus() -> list[str]:
    """Return each GPU's name in `CUDA_VISIBLE_DEVICES`. Raises if PyTorch finds fewer GPUs."""
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    device_count = torch.cuda.device_count()
    if visible_devices is not None:
        is_empty = visible_devices.strip() in _NO_GPU
        names = [] if is_empty else visible_devices.replace(",", " ").split()
        allocation = f"CUDA_VISIBLE_DEVICES is {visible_devices}"
    elif "SLURM_JOB_ID" in os.environ:
        names = [str(index) for index in range(int(os.environ.get("SLURM_GPUS_ON_NODE", 0)))]
        allocation = f"Slurm allocated {len(names)} GPU(s)"
    else:
        if not device_count:
            _warn_of_undetected_gpus()
        return [str(index) for index in range(device_count)]
    # Before driver 570 a process counts one MIG slice at most, but each trainer is given only one.
    slice_count = sum(name.startswith("MIG-") for name in names)
    if device_count < (1 if slice_count else len(names)):
        raise GpuUnusableError.from_message(
            f"{allocation}, but PyTorch finds {device_count} GPU(s)"
        )
    return names


class GpuProperties(NamedTuple):
    """The identity and capacity of a GPU or MIG slice."""

    uuid: str
    """In the form that `CUDA_VISIBLE_DEVICES` and nvidia-smi accept."""
    total_bytes: int
    multiprocessor_count: int


def get_gpu_properties(name: str) -> GpuProperties:
    """Return the properties of the visible GPU `name`, without creating a CUDA context on it."""
    is_slice = name.startswith("MIG-")
    try:
        # A process may see only the first of several MIG slices.
        properties = torch.cuda.get_device_properties(
            0 if is_slice else list_visible_gpus().index(name)
        )
    # A build without CUDA raises AssertionError.
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        raise GpuUnusableError.from_reason(name, str(error)) from None
    uuid = name if is_slice else f"GPU-{properties.uuid}"
    return GpuProperties(uuid, properties.total_memory, properties.multi_processor_count)


def describe_undetected_gpus() -> str | None:
    """Return a message if nvidia-smi lists unrestricted GPUs that PyTorch does not find."""
    is_restricted = {"CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID"} & os.environ.keys()
    if is_restricted or torch.cuda.device_count() or not (gpus := list_installed_gpus()):
        return None
    return f"{describe_pytorch_build()}, finds no GPU here. {format_install_advice(gpus)}"


@cache
def _warn_of_undetected_gpus() -> None:
    if message := describe_undetected_gpus():
        _log.warning(f"Using the CPU: {message}")
