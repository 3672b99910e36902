"""The worker count of each GPU, and the lock directory and MPS daemon of a shared one."""

import os
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from pssp_opt.planning.workload import sample_configs
from pssp_opt.training.devices.gpus import GpuProperties, get_gpu_properties
from pssp_opt.utils.processes import count_usable_cores, get_available_memory
from pssp_opt.workers.mps import is_mps_available, run_mps_daemon
from pssp_opt.workers.placement import Placement, assign_placements
from pssp_opt.workers.prepared_study import PreparedStudy

FILL_VARIABLE = "PSSP_OPT_FILL_GPUS"
"""If it is 1, a run adds workers to fill each GPU, and starts MPS for them."""

_SAMPLED_CONFIG_COUNT = 8
# A GPU is idle while a network is built, saved or scored on the host, whatever its size.
_MIN_WORKERS_PER_GPU = 3
_MAX_WORKERS_WITH_MPS = 12
# Per multiprocessor: the total multiply-adds of concurrent steps that saturate a GPU. An estimate.
_SATURATING_MULTIPLY_ADDS = 1e10
# A sampler learns only from the trials that have reported before it proposes.
_MIN_CONFIGS_PER_WORKER = 3
_HOST_BYTES_PER_WORKER = 3 * 10**9
# A CUDA context, and the activations of a typical batch.
_GPU_BYTES_PER_WORKER = 3 * 10**9
# CUDA graphs and PyTorch's caching allocator about double the memory of the training state.
_GPU_BYTES_PER_STATE_BYTE = 2


def _is_filling_enabled() -> bool:
    return os.environ.get(FILL_VARIABLE) == "1"


def assign_study_placements(
    prepared: PreparedStudy, gpus: str | None, workers: int | None
) -> list[Placement]:
    """Return `workers` placements, or else, with `FILL_VARIABLE`, enough to saturate each GPU."""
    required = assign_placements(gpus, workers, min_workers=prepared.limits.workers)
    if not _is_filling_enabled():
        return required
    gpu_names = list(dict.fromkeys(placement.gpu for placement in required if placement.gpu))
    is_search = prepared.definition.is_search
    config_limit = prepared.limits.trials // (_MIN_CONFIGS_PER_WORKER if is_search else 1)
    worker_limit = min(count_usable_cores(), config_limit)
    if workers or not gpu_names or prepared.definition.is_timed or worker_limit <= len(required):
        return required
    worker_count = min(worker_limit, len(gpu_names) * _choose_workers_per_gpu(prepared, gpu_names))
    if worker_count <= len(required):
        return required
    return [
        replace(placement, is_optional=index >= len(required))
        for index, placement in enumerate(assign_placements(gpus, worker_count))
    ]


def estimate_concurrency(step_multiply_adds: float, gpu: GpuProperties) -> float:
    """Estimate how many trainings with steps of this size `gpu` runs concurrently: at least 1."""
    if not (_is_filling_enabled() and is_mps_available()):
        return 1.0
    capacity = _SATURATING_MULTIPLY_ADDS * gpu.multiprocessor_count
    return min(max(1.0, capacity / max(1, step_multiply_adds)), _MAX_WORKERS_WITH_MPS)


def _choose_workers_per_gpu(prepared: PreparedStudy, gpus: Sequence[str]) -> int:
    """Compute the count from the mean multiply-adds of a step and the largest training state."""
    step_multiply_adds, state_bytes = [], 0
    for sample in sample_configs(prepared.definition, _SAMPLED_CONFIG_COUNT):
        for name, network in sample.networks.items():
            step_multiply_adds.append(sample.count_step_multiply_adds(name))
            state_bytes = max(state_bytes, network.estimate_training_bytes())
    smallest_gpu = min(map(get_gpu_properties, gpus), key=lambda properties: properties.total_bytes)
    concurrency = estimate_concurrency(statistics.mean(step_multiply_adds or [0]), smallest_gpu)
    count = max(_MIN_WORKERS_PER_GPU, round(concurrency))
    gpu_bytes = _GPU_BYTES_PER_WORKER + _GPU_BYTES_PER_STATE_BYTE * state_bytes
    # A checkpoint passes through host memory.
    host_bytes = len(gpus) * (_HOST_BYTES_PER_WORKER + state_bytes)
    return min(count, smallest_gpu.total_bytes // gpu_bytes, get_available_memory() // host_bytes)


@contextmanager
def set_up_gpu_sharing(placements: Sequence[Placement]) -> Iterator[list[Placement]]:
    """Give each GPU that has several workers a lock directory and, if possible, an MPS daemon."""
    worker_counts = Counter(placement.gpu for placement in placements if placement.gpu)
    shared = list(placements)
    with ExitStack() as stack:
        for gpu in (gpu for gpu, count in worker_counts.items() if count > 1):
            directory = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="pssp-opt-", ignore_cleanup_errors=True)
            )
            mps_uuid = None
            if _is_filling_enabled():
                uuid = get_gpu_properties(gpu).uuid
                if stack.enter_context(run_mps_daemon(uuid, Path(directory))):
                    mps_uuid = uuid
            shared = [
                replace(placement, gpu_lock_directory=directory, mps_uuid=mps_uuid)
                if placement.gpu == gpu
                else placement
                for placement in shared
            ]
        yield shared
