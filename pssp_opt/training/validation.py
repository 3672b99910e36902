"""Scoring a stage on the validation chains, and timing its predictions."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from pssp_opt.metrics import score_chains
from pssp_opt.metrics.score_types import Scores
from pssp_opt.models.stages import PASSES_PER_STEP, Network
from pssp_opt.training.batches import StageInputs, plan_batches
from pssp_opt.training.devices.precision import use_deterministic_math
from pssp_opt.training.devices.runtime import use_cpu_threads, wait_for_device
from pssp_opt.training.networks import (
    INFERENCE_BATCH_RESIDUES,
    compute_probabilities,
    run_float16_inference,
    run_inference,
)
from pssp_opt.utils.processes import read_load_adjusted_seconds

# The limit on a timed pass, which keeps it under a second for a large network.
_TIMED_MULTIPLY_ADDS = {"cpu": 1e10, "cuda": 2e12}


@dataclass(frozen=True)
class Validator:
    """Evaluates networks on the validation `inputs`, calling `on_batch` before each batch."""

    inputs: StageInputs
    micro_batch_count: int
    on_batch: Callable[[], None]

    def score(self, network: Network, *, in_float16: bool = False) -> Scores:
        # Synchronise, so that a profiler does not count queued training steps as scoring.
        wait_for_device(self.inputs.device)
        run_network = run_float16_inference if in_float16 else run_inference
        logits = run_network(network, self.inputs, "logits", self.micro_batch_count, self.on_batch)
        return score_chains(self.inputs.chains, compute_probabilities(logits))

    @torch.no_grad()
    def measure_predict_ms(self, network: Network, pass_count: int) -> float:
        """Return the milliseconds per 1,000 residues, in the fastest of `pass_count` passes.

        Each pass runs the batch of median length, in float32. A CPU uses one thread, so that
        neither the number of workers nor other processes change the result.
        """
        device, lengths = self.inputs.device, self.inputs.chains.lengths
        multiply_adds = max(1, network.count_multiply_adds() / PASSES_PER_STEP)
        batch_residues = min(
            INFERENCE_BATCH_RESIDUES[device.type] // self.micro_batch_count,
            int(_TIMED_MULTIPLY_ADDS[device.type] / multiply_adds),
        )
        batches = plan_batches(lengths, batch_residues)
        chain_indices, durations = batches[(len(batches) - 1) // 2], []
        batch = self.inputs.load_batch(chain_indices)
        # A GPU keeps running while this thread waits for a core, so it needs the wall clock.
        read_clock = time.perf_counter if device.type == "cuda" else read_load_adjusted_seconds
        network.eval()
        with use_cpu_threads(1), use_deterministic_math(device):
            for _ in range(pass_count):
                self.on_batch()
                wait_for_device(device)
                started = read_clock()
                network(batch.inputs, batch.lengths)
                wait_for_device(device)
                durations.append(read_clock() - started)
        return float(1e6 * min(durations) / lengths[chain_indices].sum())
