"""The `doctor` checks of a node: its PyTorch, its GPUs, and each built-in model on each GPU."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import torch

from pssp_opt.models.registry import BUILT_IN
from pssp_opt.training.devices.gpus import describe_undetected_gpus
from pssp_opt.training.devices.memory import is_out_of_memory
from pssp_opt.training.devices.nvidia_smi import (
    describe_pytorch_build,
    format_install_advice,
    list_installed_gpus,
)
from pssp_opt.training.devices.runtime import CPU, get_device_name, open_device, use_cpu_threads
from pssp_opt.utils.errors import UserError
from pssp_opt.workers.channels import describe_exit
from pssp_opt.workers.placement import Placement, assign_placements
from pssp_opt.workers.smoke_test import NumericalMismatchError, load_smoke_test_data, run_smoke_test

_MIN_PYTORCH_VERSION = "2.9"
_GPU_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Check:
    """The result of one of `doctor`'s checks."""

    name: str
    ok: bool
    detail: str
    """The observed result, and for a failure also the fix."""


def check_node() -> Iterator[Check]:
    """Yield the checks of PyTorch, then those of each device and of each model on it."""
    yield _check_pytorch()
    try:
        placements = assign_placements(None, None)
    except UserError as error:
        yield from _report_unusable_device(str(error))
        return
    if len(placements) == 1:
        yield from _check_device(placements[0].gpu)
    else:
        yield from _check_gpus(placements)


def _check_pytorch() -> Check:
    if torch.__version__ < _MIN_PYTORCH_VERSION:
        fix = f"Run: pip install 'torch>={_MIN_PYTORCH_VERSION}'"
        return Check("PyTorch", False, f"{describe_pytorch_build()}, is too old. {fix}")
    if failure := describe_undetected_gpus():
        return Check("PyTorch", False, failure)
    return Check("PyTorch", True, describe_pytorch_build())


def _report_unusable_device(reason: str) -> Iterator[Check]:
    yield Check("device", False, reason.replace("\n", " "))
    for model in BUILT_IN:
        yield Check(model, False, "not tried, since the device cannot be used")


def _check_device(gpu: str | None) -> Iterator[Check]:
    try:
        device = open_device(gpu)
    except UserError as error:
        yield from _report_unusable_device(str(error))
        return
    yield Check("device", True, _describe_device(device))
    data = load_smoke_test_data()
    for model in BUILT_IN:
        try:
            # Networks this small are slower with more threads, and a node may have hundreds.
            with use_cpu_threads(1):
                check = Check(model, True, run_smoke_test(model, data, device))
        except Exception as error:
            check = Check(model, False, _describe_failure(error, device))
        yield check


def _describe_device(device: torch.device) -> str:
    if device == CPU:
        return "the CPU, since no GPU is visible. Under Slurm, ask for one with --gres=gpu:1"
    name = get_device_name(device)
    # A MIG instance's name begins with its GPU's name.
    gpu = next((gpu for gpu in list_installed_gpus() if name.startswith(gpu.name)), None)
    return str(replace(gpu, name=name)) if gpu else f"{name} (nvidia-smi does not name its driver)"


def _describe_failure(error: Exception, device: torch.device) -> str:
    summary = str(error).strip().partition("\n")[0].rstrip(".")
    # cuDNN is "unable to find" an engine when out of memory, but also on a version mismatch.
    if is_out_of_memory(error) and "unable to find" not in summary.lower():
        return f"{summary}. Other processes may have filled the memory: see nvidia-smi or free."
    if isinstance(error, OSError):
        return f"{summary}. Set TMPDIR to a directory with free space."
    if not isinstance(error, NumericalMismatchError):
        summary = f"{type(error).__name__}: {summary}"
    if device == CPU:
        return f"{summary}. Install PyTorch again, or try another release of it."
    return (
        f"{summary}. If LD_LIBRARY_PATH or a module loads another CUDA or cuDNN, unload it. "
        f"{format_install_advice(list_installed_gpus())}"
    )


def _check_gpus(placements: Sequence[Placement]) -> Iterator[Check]:
    """Check all GPUs concurrently, each in its own process, as a study's trainers use them."""
    with ThreadPoolExecutor(len(placements)) as pool:
        results = pool.map(_check_in_subprocess, placements)
        for placement, checks in zip(placements, results, strict=True):
            for check in checks:
                yield replace(check, name=f"GPU {placement.gpu} {check.name}")


def _check_in_subprocess(placement: Placement) -> list[Check]:
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "pssp_opt", "doctor", "--json"],
            env=os.environ | placement.get_environment(),
            stdout=subprocess.PIPE,
            timeout=_GPU_TIMEOUT_SECONDS,
        )
        checks = [Check(**check) for check in json.loads(child.stdout)["checks"]]
        return [check for check in checks if check.name != "PyTorch"]
    except subprocess.TimeoutExpired:
        failure = f"hung for {_GPU_TIMEOUT_SECONDS} s"
    except ValueError:
        failure = describe_exit(child.returncode)
    advice = format_install_advice(list_installed_gpus())
    return list(_report_unusable_device(f"its process {failure}. {advice}"))
