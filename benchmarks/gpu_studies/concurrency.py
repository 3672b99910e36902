"""Measure the total steps a second of several trainings on one GPU, for each way to share it.

`processes` are time-sliced, `mps` runs them under a private MPS daemon, and `streams` gives each
training a CUDA stream in one process. Every step is a replayed CUDA graph.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch

from pssp_opt.training.devices.gpus import get_gpu_properties, list_visible_gpus
from pssp_opt.workers.mps import PIPE_VARIABLE, run_mps_daemon

METHODS = ("processes", "mps", "streams")
WORKLOADS = {
    "conv_lstm": (
        "conv_lstm",
        "search-pssm",
        {"conv_lstm.units": 80, "conv_lstm.optimizer": "muon"},
    ),
    "cnn": ("oclstm", "oclstm", {}),
    "blstm": ("dlbls_ss", "dlbls-ss", {"blstm.units": 1000}),
}
"""By stage: the model, the study whose fixed values it takes, and further values."""
MEASURED_SECONDS = 0.6
BARRIER_TIMEOUT_SECONDS = 60
WARM_UP_STEP_COUNT = 3


def build_step(stage: str) -> Callable[[], object]:
    """Return a function that queues one training step on a batch of median length."""
    # The import opens the GPU, which the parent of the MPS clients must not do.
    from benchmarks import kernels
    from pssp_opt.config.model_config import parse_config
    from pssp_opt.training.batches import plan_batches

    model, study, values = WORKLOADS[stage]
    config = parse_config(
        {"model": model, "last_stage": stage}, kernels.read_fixed_values(study) | values
    )
    chains = kernels.read_first_chains("sample:train", 1500)
    (state,) = kernels.build_training_states(config, chains)
    batches = plan_batches(chains.lengths, state.settings.batch_residues)
    step = partial(state.train_batch, batches[len(batches) // 2], 1e-5, 100)
    for _ in range(WARM_UP_STEP_COUNT):
        step()
    torch.cuda.synchronize()
    return step


def measure_step_rate(steps: Sequence[Callable[[], object]]) -> float:
    """Return the steps a second of all `steps`, which are queued in turn."""
    started, round_count = time.perf_counter(), 0
    while time.perf_counter() - started < MEASURED_SECONDS:
        for step in [*steps] * 2:
            step()
        torch.cuda.synchronize()
        round_count += 2
    return round_count * len(steps) / (time.perf_counter() - started)


def run_client(index: int, counts_by_stage: dict[str, list[int]], barrier, rates) -> None:
    for stage, counts in counts_by_stage.items():
        step = build_step(stage) if index < max(counts) else None
        for count in counts:
            barrier.wait(BARRIER_TIMEOUT_SECONDS)
            if index < count:
                rates.put((stage, count, measure_step_rate([step])))


def measure_processes(counts_by_stage: dict[str, list[int]]) -> dict[tuple[str, int], float]:
    context = multiprocessing.get_context("spawn")
    process_count = max(map(max, counts_by_stage.values()))
    barrier, rates = context.Barrier(process_count), context.Queue()
    processes = [
        context.Process(target=run_client, args=(i, counts_by_stage, barrier, rates), daemon=True)
        for i in range(process_count)
    ]
    for process in processes:
        process.start()
    totals = {}
    for _ in range(sum(map(sum, counts_by_stage.values()))):
        stage, count, rate = rates.get(timeout=BARRIER_TIMEOUT_SECONDS)
        totals[stage, count] = totals.get((stage, count), 0) + rate
    for process in processes:
        process.join()
    return totals


def measure_streams(counts_by_stage: dict[str, list[int]]) -> dict[tuple[str, int], float]:
    from pssp_opt.training.devices import cuda_graphs

    def run_on_stream(stream: torch.cuda.Stream, step: Callable[[], object]) -> None:
        with torch.cuda.stream(stream):
            step()

    totals = {}
    for stage, counts in counts_by_stage.items():
        steps = []
        for _ in range(max(counts)):
            # Graphs that are captured on one stream would share its cuBLAS workspace.
            cuda_graphs._get_capture_stream.cache_clear()
            stream = torch.cuda.Stream()
            with torch.cuda.stream(stream):
                steps.append(partial(run_on_stream, stream, build_step(stage)))
        totals |= {(stage, count): measure_step_rate(steps[:count]) for count in counts}
    return totals


@contextmanager
def use_mps() -> Iterator[None]:
    uuid = get_gpu_properties(list_visible_gpus()[0]).uuid
    with tempfile.TemporaryDirectory() as name, run_mps_daemon(uuid, Path(name)) as has_started:
        if not has_started:
            raise SystemExit("No private MPS daemon could be started.")
        os.environ.update({PIPE_VARIABLE: name, "CUDA_VISIBLE_DEVICES": uuid})
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=METHODS)
    for stage, counts in (("conv_lstm", [1, 4, 8, 12]), ("cnn", [1, 4]), ("blstm", [1, 4])):
        help_text = "The numbers of concurrent trainings."
        parser.add_argument(f"--{stage}", type=int, nargs="*", default=counts, help=help_text)
    options = parser.parse_args()
    counts_by_stage = {stage: counts for stage in WORKLOADS if (counts := getattr(options, stage))}
    os.environ["OMP_NUM_THREADS"] = "1"
    if options.method == "mps":
        with use_mps():
            totals = measure_processes(counts_by_stage)
    else:
        measure = measure_streams if options.method == "streams" else measure_processes
        totals = measure(counts_by_stage)
    for (stage, count), rate in totals.items():
        print(f"{options.method}, {count} x {stage}: {rate:.1f} steps a second")


if __name__ == "__main__":
    main()
