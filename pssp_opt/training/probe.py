"""Estimating a stage's training time and memory from a few real batches."""

import itertools
import random
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import psutil
import torch

from pssp_opt.config.model_config import Config
from pssp_opt.config.task import LanguageModelId
from pssp_opt.data.chains import Chains
from pssp_opt.models.settings import GradientSettings
from pssp_opt.models.stages import EMBEDDING, LabelledResidues, Network, SolvedNetwork, Stage
from pssp_opt.training.batches import Features, StageInputs, plan_batches
from pssp_opt.training.devices.precision import use_deterministic_math
from pssp_opt.training.devices.runtime import wait_for_device
from pssp_opt.training.esm.language_model import open_language_model
from pssp_opt.training.networks import build_meta_networks, build_network
from pssp_opt.training.schedule import estimate_epochs
from pssp_opt.training.state import TrainingState

_PROBE_SECONDS = 1.5
_REPLAYED_BATCH_COUNT, _PROBED_USE_COUNT = 5, 100
_NOISE_ROWS = 20_000
_EMBEDDING_BATCH_CHAINS = {"cpu": 1, "cuda": 128}
_WARM_UP_RESIDUES = 16
# A forward pass is about a third of a training step.
_INFERENCE_COST_FRACTION = 1 / 3


@dataclass(frozen=True)
class StageCost:
    """The estimated time and the measured memory of training one stage."""

    seconds: float
    """Seconds to train the whole stage, extrapolated from a few batches."""
    memory: int
    """Peak bytes on the device."""


def probe_stage(
    config: Config, stage: Stage, train: Chains, valid_residue_count: int, device: torch.device
) -> StageCost:
    """Measure a stage's time and memory on a few real batches.

    Earlier stages' features are replaced by random values, which do not affect the cost.
    """
    networks = build_meta_networks(config)
    widths = {name: networks[name].n_features for name in stage.reads if name in networks}
    widths |= {name: config.input_widths[name] for name in stage.reads if name == EMBEDDING}
    features = {
        name: _generate_random_features(train, channel_count)
        for name, channel_count in widths.items()
    }
    inputs = StageInputs(train, config.states, stage.reads, features, device)
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    network = build_network(config, stage, widths).to(device)
    resident_bytes = [_get_resident_bytes()]
    network.register_forward_hook(lambda *_: resident_bytes.append(_get_resident_bytes()))
    settings = config.settings[stage.name]
    if isinstance(network, SolvedNetwork):
        seconds = _measure_solve_seconds(network, inputs, settings.batch_residues, resident_bytes)
    else:
        assert isinstance(settings, GradientSettings)
        validation_cost = _INFERENCE_COST_FRACTION * valid_residue_count / len(train.residues)
        pass_count = estimate_epochs(settings) * (1 + validation_cost) + _INFERENCE_COST_FRACTION
        seconds = pass_count * _measure_epoch_seconds(network, settings, inputs)
    memory = (
        torch.cuda.max_memory_allocated(device) if device.type == "cuda" else max(resident_bytes)
    )
    return StageCost(seconds, memory)


def probe_embedding(
    model: LanguageModelId, sequences: Iterable[str], device: torch.device
) -> float:
    """Estimate the seconds to embed the distinct `sequences`, from a random sample of them."""
    distinct = sorted(set(sequences))
    random.Random(0).shuffle(distinct)
    language_model, group_size = open_language_model(model), _EMBEDDING_BATCH_CHAINS[device.type]
    # The first call loads kernels, and moves the weights to the device.
    language_model.embed([distinct[0][:_WARM_UP_RESIDUES]], device)
    started, residue_count = time.perf_counter(), 0
    for start in range(0, len(distinct), group_size):
        group = distinct[start : start + group_size]
        language_model.embed(group, device)
        residue_count += sum(map(len, group))
        if time.perf_counter() - started > _PROBE_SECONDS:
            break
    return (time.perf_counter() - started) / residue_count * sum(map(len, distinct))


def _generate_random_features(chains: Chains, channel_count: int) -> Features:
    """Return random features for each chain, as views of one array of bounded size."""
    generator = np.random.default_rng(0)
    noise = generator.standard_normal(
        (_NOISE_ROWS + chains.lengths.max(), channel_count), np.float32
    )
    starts = generator.integers(_NOISE_ROWS, size=len(chains))
    return [noise[start : start + n] for start, n in zip(starts, chains.lengths, strict=True)]


def _measure_epoch_seconds(
    network: Network, settings: GradientSettings, inputs: StageInputs
) -> float:
    state = TrainingState(network, settings, inputs, seed=0)
    batches = plan_batches(inputs.chains.lengths, settings.batch_residues, seed=0)
    # On a GPU, time CUDA graph replays, because most steps of a training are replays.
    is_replayed = inputs.device.type == "cuda"
    timed_batches = batches[:_REPLAYED_BATCH_COUNT] if is_replayed else batches
    for chain_indices in 2 * timed_batches if is_replayed else batches[:1]:
        state.train_batch(
            chain_indices, learning_rate=0.0, remaining_use_count=_PROBED_USE_COUNT
        ).item()
    started, step_count = time.perf_counter(), 0
    for chain_indices in itertools.cycle(timed_batches):
        state.train_batch(chain_indices, learning_rate=0.0).item()
        step_count += 1
        if time.perf_counter() - started > _PROBE_SECONDS:
            break
    return (time.perf_counter() - started) / step_count * len(batches)


def _measure_solve_seconds(
    network: SolvedNetwork, inputs: StageInputs, batch_residues: int, resident_bytes: list[int]
) -> float:
    """Time a solve on three batches, and extrapolate its per-batch time to all batches."""
    batches = plan_batches(inputs.chains.lengths, batch_residues, seed=0)
    timed_batches, batch_seconds = batches[:3], []

    def iter_timed_batches() -> Iterator[LabelledResidues]:
        started = time.perf_counter()
        for chain_indices in timed_batches:
            yield inputs.load_labelled_residues(chain_indices)
            resident_bytes.append(_get_resident_bytes())
        wait_for_device(inputs.device)
        batch_seconds.append((time.perf_counter() - started) / len(timed_batches))

    started = time.perf_counter()
    with use_deterministic_math(inputs.device):
        network.solve(
            iter_timed_batches, lambda: [inputs.load_labelled_residues(timed_batches[0])], seed=0
        )
    return time.perf_counter() - started + max(batch_seconds) * (len(batches) - len(timed_batches))


def _get_resident_bytes() -> int:
    return psutil.Process().memory_info().rss
