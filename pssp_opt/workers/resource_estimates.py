"""Estimates of a study's time, memory and disk on this machine."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from pssp_opt.models.registry import get_model
from pssp_opt.planning.workload import (
    ConfigSample,
    TrainingCount,
    count_stage_multiply_adds,
    divide_configs,
    estimate_training_counts,
    sample_configs,
)
from pssp_opt.training.devices.gpus import get_gpu_properties
from pssp_opt.training.devices.memory import is_out_of_memory
from pssp_opt.training.devices.runtime import get_device_name, use_cpu_threads
from pssp_opt.training.esm.language_model import unload_language_models
from pssp_opt.training.probe import StageCost, probe_embedding, probe_stage
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.processes import count_usable_cores, get_available_memory
from pssp_opt.workers.gpu_sharing import estimate_concurrency
from pssp_opt.workers.placement import Placement
from pssp_opt.workers.prepared_study import PreparedStudy

_SAMPLED_CONFIG_COUNT = 30
_BYTES_PER_EMBEDDING_VALUE = 2
# A few seconds on a core. Larger networks are not run on the CPU, but scaled from smaller ones.
_MAX_CPU_MULTIPLY_ADDS_PER_STEP = 2e11

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StagePlan:
    """The estimated cost of one stage over a whole study."""

    name: str
    trainings: float
    """A paused training counts as the fraction of its steps that it runs."""
    mean_seconds: float
    longest_seconds: float
    memory_bytes: int
    disk_bytes: int


@dataclass(frozen=True)
class EmbeddingPlan:
    """The estimated cost of embedding every chain once, for one worker."""

    seconds: float
    disk_bytes: int


@dataclass(frozen=True)
class Plan:
    """The time, memory and disk that `plan` estimates a study will need."""

    device: str
    workers: int
    trials: int
    stages: list[StagePlan]
    embedding: EmbeddingPlan | None
    seconds: float
    """Accounts for embedding, shared GPUs and ASHA's pauses, but for no other pruning."""
    memory_bytes: int
    """Per worker."""
    disk_bytes: int


def make_plan(
    prepared: PreparedStudy, placements: Sequence[Placement], device: torch.device
) -> Plan:
    """Estimate the study's resources by timing a few batches of sampled configs on `device`."""
    stages, total, longest_config_seconds = [], 0.0, 0.0
    for label, definition, config_count in divide_configs(
        prepared.definition, prepared.limits.trials
    ):
        samples = list(sample_configs(definition, _SAMPLED_CONFIG_COUNT))
        with use_cpu_threads(placements[0].threads):
            variant_stages = [
                plan_stage(prepared, samples, index, count, device)
                for index, count in enumerate(estimate_training_counts(definition, config_count))
            ]
        total += sum(
            stage.trainings
            * stage.mean_seconds
            / _estimate_sharing_speedup(prepared, samples, stage.name, placements)
            for stage in variant_stages
        )
        longest_config_seconds = max(
            longest_config_seconds, sum(stage.mean_seconds for stage in variant_stages)
        )
        stages += [replace(s, name=f"{label}: {s.name}") if label else s for s in variant_stages]
    gpus = {placement.gpu for placement in placements if placement.gpu}
    device_count = min(len(gpus) or len(placements), count_usable_cores())
    total = min(total, prepared.limits.train_time or total)
    embedding = _plan_embedding(prepared, placements[0], device)
    training_seconds = max(total / device_count, longest_config_seconds)
    return Plan(
        device=get_device_name(device),
        workers=len(placements),
        trials=prepared.limits.trials,
        stages=stages,
        embedding=embedding,
        seconds=training_seconds + (embedding.seconds / device_count if embedding else 0),
        memory_bytes=max(stage.memory_bytes for stage in stages),
        disk_bytes=sum(part.disk_bytes for part in (*stages, embedding) if part),
    )


def _estimate_sharing_speedup(
    prepared: PreparedStudy,
    samples: Sequence[ConfigSample],
    stage: str,
    placements: Sequence[Placement],
) -> float:
    """Estimate the throughput of a GPU's workers on `stage`, relative to that of one."""
    gpu = placements[0].gpu
    worker_count = sum(placement.gpu == gpu for placement in placements)
    if gpu is None or worker_count == 1 or prepared.definition.is_timed:
        return 1.0
    operation_count = statistics.mean(sample.count_step_multiply_adds(stage) for sample in samples)
    return min(worker_count, estimate_concurrency(operation_count, get_gpu_properties(gpu)))


def _plan_embedding(
    prepared: PreparedStudy, placement: Placement, device: torch.device
) -> EmbeddingPlan | None:
    if (model := prepared.definition.task.language_model) is None:
        return None
    sequences = set(prepared.data.get_sequences())
    with use_cpu_threads(placement.threads):
        seconds = probe_embedding(model, sequences, device)
    unload_language_models()
    return EmbeddingPlan(
        seconds, _BYTES_PER_EMBEDDING_VALUE * model.width * sum(map(len, sequences))
    )


def plan_stage(
    prepared: PreparedStudy,
    samples: Sequence[ConfigSample],
    index: int,
    count: TrainingCount,
    device: torch.device,
) -> StagePlan:
    """Probe the smallest config and the largest that fits, and scale by multiply-add count."""
    configs = [sample.config for sample in samples]
    stage, data = configs[0].stages[index], prepared.data
    networks = [sample.networks[stage.name] for sample in samples]
    operation_counts = [
        count_stage_multiply_adds(config, stage.name, n)
        for config, n in zip(configs, networks, strict=True)
    ]
    order = np.argsort(operation_counts).tolist()
    probe_candidates = [
        i
        for i in order
        if device.type == "cuda"
        or samples[i].count_step_multiply_adds(stage.name) < _MAX_CPU_MULTIPLY_ADDS_PER_STEP
    ]

    def probe_config(i: int) -> StageCost | None:
        # Linux overcommits memory, so the allocation would succeed and the process be killed.
        if device.type == "cpu" and networks[i].estimate_training_bytes() > get_available_memory():
            return None
        try:
            return probe_stage(configs[i], stage, data.train, len(data.valid.residues), device)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        return None

    small = order[0]
    if (cheapest := probe_config(small)) is None:
        raise UserError(
            f"even a small {stage.name} does not fit in memory. Lower its ranges in [space]."
        )
    measured, large = {small: cheapest}, small
    for i in reversed(
        [i for i in probe_candidates if operation_counts[i] > operation_counts[small]]
    ):
        if most_expensive := probe_config(i):
            measured[i], large = most_expensive, i
            break
        _log.warning(f"A large {stage.name} does not fit in memory with its whole batch.")
    calibration = (
        [operation_counts[small], operation_counts[large]],
        [measured[small].seconds, measured[large].seconds],
    )
    seconds = [
        float(np.interp(operation_count, *calibration))
        * max(1, operation_count / operation_counts[large])
        for operation_count in operation_counts
    ]
    state_bytes = [network.estimate_training_bytes() for network in networks]
    residue_count = len(data.train.residues) + len(data.valid.residues)
    is_read = get_model(configs[0].model).is_read(stage)
    stored_bytes = [
        sum(t.nbytes for t in network.state_dict().values())
        + 4 * residue_count * network.n_features * is_read
        for network in networks
    ]
    return StagePlan(
        name=stage.name,
        trainings=count.full_equivalent,
        mean_seconds=statistics.mean(seconds),
        longest_seconds=max(seconds),
        memory_bytes=measured[large].memory + max(state_bytes) - state_bytes[large],
        disk_bytes=round(
            count.full_equivalent * statistics.mean(stored_bytes)
            + (count.started - count.full_equivalent) * statistics.mean(state_bytes)
        ),
    )
