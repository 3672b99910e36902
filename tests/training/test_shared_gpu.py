"""Stages on a shared GPU. The locks need no GPU, so these tests run on the CPU."""

import itertools
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch

from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import parse_config
from pssp_opt.training import stage_trainer
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.devices import shared_gpu
from pssp_opt.training.devices.memory import Attempt
from pssp_opt.training.devices.runtime import CPU
from pssp_opt.training.devices.shared_gpu import SharedGpu
from pssp_opt.training.pipeline import Pipeline
from tests.training.test_pipeline import StopAfter

HOLD_LOCK_SCRIPT = """
import pathlib, sys, torch
from pssp_opt.training.devices.shared_gpu import SharedGpu
gpu = SharedGpu(pathlib.Path(), torch.device("cpu"), is_exclusive=False)
for _ in gpu.iter_attempts(1, [], None):
    print(flush=True)
    sys.stdin.read()
"""


def create_shared_gpu(*, is_exclusive=False):
    return SharedGpu(Path(), CPU, is_exclusive=is_exclusive)


@pytest.fixture
def config():
    return parse_config({"model": "stub"}, {})


@pytest.fixture
def other_process():
    """Yield a subprocess that holds the shared lock until it is killed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_LOCK_SCRIPT], **pipes) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


class MemoryPressure(TrainingCallback):
    """Raises out-of-memory errors while `other_process` runs, and kills it on the first wait."""

    def __init__(self, other_process):
        self.other_process = other_process

    def on_batch_start(self, record):
        if record.curve and self.other_process.poll() is None:
            raise torch.OutOfMemoryError("CUDA out of memory")

    def on_gpu_wait(self):
        self.other_process.kill()
        self.other_process.wait()


def test_out_of_memory_under_the_shared_lock_gives_unshared_gpu_weights(
    config, tiny_data, cache, other_process
):
    gpu = create_shared_gpu()
    records = Pipeline(
        config, tiny_data, cache, MemoryPressure(other_process), shared_gpu=gpu
    ).run()
    expected = Pipeline(config, tiny_data, Cache(Path("unshared"))).run()
    assert [(r.weights, r.pieces) for r in records] == [(r.weights, 1) for r in expected]
    assert gpu.has_run_out_of_memory
    assert gpu.count_trainers() == 1


def test_batch_too_large_for_the_whole_gpu_is_split_as_on_an_unshared_gpu(tiny_data, cache):
    config, gpu = parse_config({"model": "stub"}, {"first.max_chains": 10}), create_shared_gpu()
    records = Pipeline(config, tiny_data, cache, shared_gpu=gpu).run()
    expected = Pipeline(config, tiny_data, Cache(Path("unshared"))).run()
    assert [(r.weights, r.pieces) for r in records] == [(r.weights, r.pieces) for r in expected]
    assert records[0].pieces > 1
    assert not gpu.has_run_out_of_memory


def test_seconds_are_divided_among_trainers_and_predictions_are_not_timed(
    config, tiny_data, cache, other_process, monkeypatch
):
    monkeypatch.setattr(stage_trainer, "read_load_adjusted_seconds", itertools.count().__next__)
    shared = Pipeline(config, tiny_data, cache, shared_gpu=create_shared_gpu()).run()
    unshared = Pipeline(config, tiny_data, Cache(Path("unshared"))).run()
    # The unshared stages also read the clock before each of their two timed passes.
    assert [r.seconds for r in shared] == [(r.seconds - 2) / 2 for r in unshared]
    assert [r.predict_ms for r in shared] == [None, None]


def test_timed_study_does_not_reuse_stages_from_a_shared_gpu(config, tiny_data, cache):
    shared = Pipeline(config, tiny_data, cache, shared_gpu=create_shared_gpu()).run()
    timed, repeated = (Pipeline(config, tiny_data, cache, is_timed=True).run() for _ in range(2))
    assert all(record.predict_ms and not record.cached for record in timed)
    assert [r.weights for r in timed] == [r.weights for r in shared]
    assert all(record.cached for record in repeated + Pipeline(config, tiny_data, cache).run())


def test_waiting_exclusive_stage_runs_before_later_shared_ones(other_process):
    order, threads = [], []
    for name in ("exclusive", "shared"):
        is_waiting, gpu = threading.Event(), create_shared_gpu(is_exclusive=name == "exclusive")

        def run_stage(name, attempts):
            for _ in attempts:
                time.sleep(0.2 * (name == "exclusive"))
                order.append(name)

        attempts = gpu.iter_attempts(1, [Attempt(1, CPU)], is_waiting.set)
        threads.append(threading.Thread(target=run_stage, args=(name, attempts)))
        threads[-1].start()
        assert is_waiting.wait(30)
    assert order == []
    other_process.kill()
    for thread in threads:
        thread.join()
    assert order == ["exclusive", "shared"]


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_stopped_stage_releases_the_lock(config, tiny_data, cache, is_exclusive):
    gpu = create_shared_gpu(is_exclusive=is_exclusive)
    # `stop` keeps the traceback, and so the pipeline's frames, alive.
    with pytest.raises(StopTraining) as stop:
        Pipeline(config, tiny_data, cache, StopAfter(1), shared_gpu=gpu).run()
    assert not list(Path().glob("*.active"))
    assert not list(create_shared_gpu(is_exclusive=True).iter_attempts(1, [], pytest.fail))
    del stop


def test_invalid_cuda_context_stops_the_job_before_it_trains(monkeypatch):
    monkeypatch.setattr(shared_gpu, "is_responsive", lambda device: False)
    with pytest.raises(StopTraining):
        next(create_shared_gpu().iter_attempts(1, [], pytest.fail))
