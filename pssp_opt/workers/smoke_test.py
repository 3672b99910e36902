"""A smoke test of a device: train a tiny config of a model, and compare it with the CPU."""

import copy
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.records import StageRecord
from pssp_opt.config.model_config import Config, make_config
from pssp_opt.config.small_configs import make_small_config
from pssp_opt.data.sources import SAMPLE_PATH, Source
from pssp_opt.data.splits import TrainingData
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.inference.trained_model import Weights, load_networks
from pssp_opt.models.settings import GradientSettings
from pssp_opt.models.stages import Network, SolvedNetwork
from pssp_opt.search.pruners.rung_table import DEFAULT_RUNGS
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.devices.precision import use_autocast
from pssp_opt.training.devices.runtime import CPU, wait_for_device
from pssp_opt.training.networks import run_inference
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.state import TrainingState

# Maximum errors relative to the CPU's outputs. Rounding errors are under a fifth of these.
_TOLERANCES = {torch.float32: 1e-3, torch.float16: 0.02, torch.bfloat16: 0.1}
# Rounding flips some ReLUs, so gradients agree less: MUFOLD-SS's to 0.95 in bfloat16.
_MIN_COSINE_SIMILARITY = 0.8
_PLAIN_SGD = GradientSettings(optimizer="sgd", momentum=0, l2=0, gradient_clip=None)
_CHAIN_COUNTS = {"train": 24, "valid": 6}
_MAX_CHAIN_LENGTH = 64
_TIMED_STEP_COUNT = 3


class NumericalMismatchError(Exception):
    """The device's results differ from the expected results."""


def load_smoke_test_data() -> TrainingData:
    """Return a few short chains of the built-in sample."""
    sample = Source(SAMPLE_PATH).read()
    parts = {}
    for split, count in _CHAIN_COUNTS.items():
        is_eligible = (sample.splits == split) & (sample.chains.lengths <= _MAX_CHAIN_LENGTH)
        parts[split] = sample.chains.select(is_eligible & (np.cumsum(is_eligible) <= count))
    return TrainingData(parts["train"], parts["valid"])


class _StopEachStageOnce(TrainingCallback):
    def __init__(self) -> None:
        self._stopped: set[str] = set()

    def on_batch_start(self, record: StageRecord) -> None:
        if 1 < record.progress < 2 and record.name not in self._stopped:
            self._stopped.add(record.name)
            raise StopTraining


def run_smoke_test(model: str, data: TrainingData, device: torch.device) -> str:
    """Train a tiny model on the device, and check that it resumes exactly and matches the CPU.

    Returns a one-line summary. Raises `NumericalMismatchError`, or the device's own error.
    """
    config = make_small_config(model)
    with tempfile.TemporaryDirectory() as directory:
        cache = Cache(Path(directory, "uninterrupted"))
        records = Pipeline(config, data, cache, device=device).run()
        weights = EnsembleMember(config, records).read_weights(cache)
        # ASHA's evaluations at the rungs must not change the weights either.
        second_cache = Cache(Path(directory, "interrupted"))
        pipeline = Pipeline(
            config, data, second_cache, _StopEachStageOnce(), device, rungs=DEFAULT_RUNGS
        )
        resumed = None
        while resumed is None:
            with suppress(StopTraining):
                resumed = pipeline.run()
    for expected, actual in zip(records, resumed, strict=True):
        if actual.weights != expected.weights:
            raise NumericalMismatchError(
                f"{actual.name} ends with different weights when it is stopped and resumed"
            )
    return _compare_with_cpu(config, weights, data, device)


def _compare_with_cpu(
    config: Config, weights: Weights, data: TrainingData, device: torch.device
) -> str:
    # Disable dropout, since each device has its own random generator.
    config = make_config(config, config.values | {k: 0 for k in config.values if "dropout" in k})
    references = load_networks(config, weights, CPU)
    features: dict[str, Tensor] = {}
    errors, seconds, types = [], 0.0, set()
    for stage in config.stages:
        reference = references[stage.name]
        network = copy.deepcopy(reference).to(device)
        inputs = StageInputs(data.train, config.states, stage.reads, features, device)
        cpu_inputs = StageInputs(data.train, config.states, stage.reads, features, CPU)
        features[stage.name] = run_inference(reference, cpu_inputs, "features")
        expected = run_inference(reference, cpu_inputs, "logits")
        logits = run_inference(network, inputs, "logits")
        errors.append(
            _check_relative_error(f"{stage.name}'s outputs", logits, expected, torch.float32)
        )
        if isinstance(network, SolvedNetwork):
            continue
        state = TrainingState(network, _PLAIN_SGD, inputs, 0)
        type_name = str(state.dtype).removeprefix("torch.")
        with use_autocast(device, state.dtype):
            mixed_logits = run_inference(network, inputs, "logits")
        errors.append(
            _check_relative_error(
                f"{stage.name}'s {type_name} outputs", mixed_logits, expected, state.dtype
            )
        )
        cpu_state = TrainingState(
            reference, replace(_PLAIN_SGD, mixed_precision=False), cpu_inputs, 0
        )
        similarity = torch.cosine_similarity(
            _compute_gradient(state), _compute_gradient(cpu_state), dim=0
        )
        if not similarity >= _MIN_COSINE_SIMILARITY:
            raise NumericalMismatchError(
                f"{stage.name}'s gradient has a cosine similarity of {similarity:.2f} with the "
                f"CPU's, expected at least {_MIN_COSINE_SIMILARITY}"
            )
        seconds += _measure_step_seconds(state)
        types.add(type_name)
    rate = len(data.train.residues) / seconds
    return (
        f"{rate:,.0f} residues a second in {' and '.join(sorted(types))}, "
        f"within {max(errors):.2%} of the CPU's float32, and it resumes exactly"
    )


def _check_relative_error(
    label: str, actual: Tensor, expected: Tensor, dtype: torch.dtype
) -> float:
    error, tolerance = float((actual - expected).norm() / expected.norm()), _TOLERANCES[dtype]
    if not error <= tolerance:
        raise NumericalMismatchError(
            f"{label} are {error:.2%} from the CPU's, above the tolerance of {tolerance:.2%}"
        )
    return error


def _flatten_weights(network: Network) -> Tensor:
    return torch.cat([weight.detach().flatten() for weight in network.parameters()]).cpu()


def _compute_gradient(state: TrainingState) -> Tensor:
    """Return the full-batch gradient, as the weight change of one SGD step at learning rate 1."""
    before = _flatten_weights(state.network.train())
    state.train_batch(np.arange(len(state.inputs.chains)), learning_rate=1.0)
    return before - _flatten_weights(state.network)


def _measure_step_seconds(state: TrainingState) -> float:
    started_at = time.perf_counter()
    for _ in range(_TIMED_STEP_COUNT):
        state.train_batch(np.arange(len(state.inputs.chains)), learning_rate=0.0)
    wait_for_device(state.inputs.device)
    return (time.perf_counter() - started_at) / _TIMED_STEP_COUNT
