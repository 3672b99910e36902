"""Assigning this host's GPUs and CPU cores to workers."""

import os
from dataclasses import dataclass
from itertools import cycle, islice

from pssp_opt.utils.errors import UserError
from pssp_opt.utils.processes import MAX_WORKERS, count_usable_cores, get_openmp_environment
from pssp_opt.workers.mps import PIPE_VARIABLE


@dataclass(frozen=True)
class Placement:
    """The GPU (None for the CPU) and the number of CPU threads that one worker's trainer gets."""

    gpu: str | None
    threads: int
    is_optional: bool = False
    """Whether the worker was added only to fill its GPU, and so exits if the GPU lacks memory."""
    gpu_lock_directory: str | None = None
    """The lock directory of a GPU that several workers share."""
    mps_uuid: str | None = None
    """The GPU's UUID if an MPS daemon in `gpu_lock_directory` serves it, as MPS renumbers GPUs."""

    def get_environment(self) -> dict[str, str]:
        variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self.threads))
        variables |= get_openmp_environment()
        if self.mps_uuid and self.gpu_lock_directory:
            variables[PIPE_VARIABLE] = self.gpu_lock_directory
        return {"CUDA_VISIBLE_DEVICES": self.mps_uuid or self.gpu or "", **variables}


def assign_placements(
    gpus: str | None, workers: int | None, min_workers: int = 1
) -> list[Placement]:
    """Assign a GPU and threads to each worker.

    `workers` defaults to one for each GPU, or to `min_workers` if that is more.
    """
    if not 0 <= (workers or 0) <= MAX_WORKERS:
        raise UserError(f"workers must be from 1 to {MAX_WORKERS:,} on a host, got {workers}.")
    gpu_names = _choose_gpus(gpus)
    workers = workers or max(min_workers, len(gpu_names))
    if gpus and workers < len(gpu_names):
        raise UserError(
            f"--gpus names {len(gpu_names)} GPUs for {workers} worker(s). Raise --workers."
        )
    threads = max(1, count_usable_cores() // workers)
    if (thread_limit := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        threads = max(1, min(threads, int(thread_limit)))
    devices: list[str | None] = [*gpu_names] or [None]
    return [Placement(gpu, threads) for gpu in islice(cycle(devices), workers)]


def _choose_gpus(requested: str | None) -> list[str]:
    """Return the GPUs that `--gpus` names, or all visible GPUs by default.

    A number is an index into the visible GPUs, as in PyTorch, so it stays within an allocation.
    """
    from pssp_opt.training.devices.gpus import list_visible_gpus
    from pssp_opt.training.devices.nvidia_smi import describe_pytorch_build

    if requested is not None and requested.strip().lower() in ("", "none"):
        return []
    visible = list_visible_gpus()
    if requested is None:
        return visible
    by_name = {name: name for name in visible if not name.isdigit()}
    by_name |= {str(index): name for index, name in enumerate(visible)}
    names = list(dict.fromkeys(requested.replace(",", " ").split()))
    for name in (name for name in names if name not in by_name):
        fix = f"Choose from {', '.join(by_name)}" if by_name else "For the CPU, pass --gpus none"
        detected = f"{describe_pytorch_build()}, finds {len(visible)}"
        raise UserError(f"--gpus: there is no GPU {name}: {detected}. {fix}.")
    return [by_name[name] for name in names]
