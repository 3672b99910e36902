"""The GPUs that nvidia-smi lists, and the PyTorch build that supports them."""

import csv
import subprocess
from contextlib import suppress
from dataclasses import dataclass

import torch

# By PyTorch build: the minimum driver, and the minimum and maximum compute capability.
# The drivers are NVIDIA's for CUDA 12 and 13; the capabilities are from torch/cuda/__init__.py.
_BUILDS = {
    "cu130": (580, 75, 129),
    "cu126": (525, 50, 90),
    "cu129": (525, 75, 129),
    "cu128": (525, 75, 129),
    "cu132": (580, 75, 129),
}
_MIN_DRIVER = min(driver for driver, _, _ in _BUILDS.values())
_QUERY_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class NvidiaGpu:
    """A GPU as its driver describes it, whether or not PyTorch can use it."""

    name: str
    driver: str
    capability: int | None = None
    """70 for compute capability 7.0. Old drivers do not report it."""

    def __str__(self) -> str:
        capability = f"compute capability {self.capability / 10}, " if self.capability else ""
        return f"{self.name} ({capability}driver {self.driver})"


def list_installed_gpus() -> list[NvidiaGpu]:
    """Return the GPUs that nvidia-smi lists, or none if it is missing or does not respond."""
    with suppress(ValueError):
        if rows := _query_gpus("name,driver_version,compute_cap"):
            return [
                NvidiaGpu(name, driver, round(10 * float(capability)))
                for name, driver, capability in rows
            ]
    return [
        NvidiaGpu(row[0], row[1]) for row in _query_gpus("name,driver_version") if len(row) == 2
    ]


def query_utilisation() -> dict[str, int]:
    """Return, by UUID, the percentage of the last second or less in which each GPU ran a kernel.

    nvidia-smi reports none for a GPU that is divided into MIG slices.
    """
    rows = _query_gpus("uuid,utilization.gpu")
    percentages = {row[0]: row[1].removesuffix(" %") for row in rows if len(row) == 2}
    return {uuid: int(text) for uuid, text in percentages.items() if text.isdigit()}


def _query_gpus(fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=_QUERY_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return list(csv.reader(result.stdout.splitlines(), skipinitialspace=True))


def describe_pytorch_build() -> str:
    cuda = torch.version.cuda
    return f"PyTorch {torch.__version__}, built {f'for CUDA {cuda}' if cuda else 'without CUDA'}"


def format_install_advice(gpus: list[NvidiaGpu]) -> str:
    """Return advice for a user whose PyTorch build cannot use `gpus`."""
    if not gpus:
        return (
            "Check that nvidia-smi shows the GPU. A V100, or a driver before 580, needs: "
            f"{_format_install_command('cu126')}"
        )
    description = " and ".join(dict.fromkeys(map(str, gpus)))
    driver = int(gpus[0].driver.partition(".")[0])
    if driver < _MIN_DRIVER:
        return f"{description} needs driver {_MIN_DRIVER} or newer. Ask the administrators."
    compatible_builds = [
        build
        for build, (min_driver, lowest, highest) in _BUILDS.items()
        if driver >= min_driver
        and all(lowest <= (gpu.capability or lowest) <= highest for gpu in gpus)
    ]
    if not compatible_builds:
        return f"No build that pssp-opt knows of suits {description}. See pytorch.org/get-started."
    if f"cu{torch.version.cuda}".replace(".", "") in compatible_builds:
        return (
            f"This build suits {description}, so see whether nvidia-smi shows the GPU as full, "
            "faulty, or reserved for another process."
        )
    return f"For {description}, run: {_format_install_command(compatible_builds[0])}"


def _format_install_command(build: str) -> str:
    # With the build in the version, pip replaces another build of the same release.
    release = torch.__version__.partition("+")[0]
    return (
        f"pip install torch=={release}+{build} --index-url https://download.pytorch.org/whl/{build}"
    )
