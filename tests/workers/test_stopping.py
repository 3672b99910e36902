"""A stop request waits until the checkpoint is written, with no timeout."""

import signal
from pathlib import Path

import pytest

from pssp_opt.cache.tensor_files import read_tensors
from pssp_opt.search.history import Cause
from pssp_opt.workers.trial_supervisor import MIN_STOP_TIMEOUT
from tests.support.commands import is_alive, read_history, run_command, wait_until
from tests.support.files import write_file
from tests.support.inputs import write_study

pytestmark = pytest.mark.slow

# One epoch of thirty slow steps, so that only a stop request writes a checkpoint.
SLOW = {"first.sleep": 2.0, "first.epochs": 1, "first.batch_residues": 1}


def read_checkpoint_steps():
    return [read_tensors(path)[1]["step"] for path in Path("pssp-runs").rglob("checkpoint-*")]


def start_training(start, data, save_seconds):
    fixed = SLOW | {"first.save_sleep": save_seconds}
    run = start("run", write_study(Path("study.toml"), data, trials=1, fixed=fixed))
    wait_until(lambda: read_history() and read_history()[0].stages)
    return run


@pytest.mark.parametrize("method", ["stop", "repeated SIGTERM"])
def test_stop_waits_for_slow_checkpoint(method, tiny_file, start):
    run = start_training(start, tiny_file, save_seconds=2.5 * MIN_STOP_TIMEOUT)
    if method == "stop":
        run_command("stop", "study")
    else:
        run.process.terminate()
        wait_until(lambda: "Waiting for trainers" in run.log.read_text())
        run.send_group_signal(signal.SIGTERM)
    run.wait_for_exit(0 if method == "stop" else 128 + signal.SIGTERM)
    (step,) = read_checkpoint_steps()
    assert step > 0
    assert [attempt.cause for attempt in read_history()] == [Cause.STOPPED]


def test_second_sigint_aborts_checkpoint(tiny_file, start):
    run = start_training(start, tiny_file, save_seconds=1e6)
    descendants = run.list_descendants()
    run.send_group_signal(signal.SIGINT)
    wait_until(lambda: "Waiting for trainers" in run.log.read_text())
    run.send_group_signal(signal.SIGINT)
    run.wait_for_exit(128 + signal.SIGINT)
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert not read_checkpoint_steps()


def test_train_saves_checkpoint_on_sigterm(tiny_file, start):
    config = write_file("config.toml", 'model = "stub"\n')
    changes = [f"--set={key}={value}" for key, value in SLOW.items()]
    run = start("train", config, "--data", tiny_file, "--out", "model", *changes)
    wait_until(lambda: list(Path("pssp-runs").glob("cache/pins/*.json")))
    wait_until(lambda: run.process.status() == "sleeping")
    run.process.terminate()
    assert "The same command resumes it" in run.wait_for_exit(128 + signal.SIGTERM)
    (step,) = read_checkpoint_steps()
    assert step > 0
