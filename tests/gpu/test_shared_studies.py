"""Whole runs whose workers share a fake GPU."""

import json
from pathlib import Path

import pytest

from pssp_opt.search.history import Cause, Outcome
from pssp_opt.utils.processes import count_usable_cores
from pssp_opt.workers.gpu_sharing import FILL_VARIABLE
from tests.support.commands import invoke_command, read_history, run_command
from tests.support.inputs import write_study
from tests.support.nvidia import install_fake_mps, install_fake_program, skip_unless_in_ci

pytestmark = pytest.mark.slow

STUDY = Path("study.toml")


@pytest.fixture(autouse=True)
def enable_filling(monkeypatch):
    monkeypatch.setenv(FILL_VARIABLE, "1")


def get_weights(trials):
    complete = (trial for trial in trials if trial.outcome == Outcome.COMPLETE)
    return {trial.config_key: trial.stages[-1].weights for trial in complete}


def test_run_shares_the_gpu_and_reports_its_utilisation(
    fake_gpu_environment, tiny_file, monkeypatch
):
    if count_usable_cores() < 2:
        skip_unless_in_ci("each of the two workers needs a core")
    mps_log = install_fake_mps(monkeypatch)
    install_fake_program(monkeypatch, "nvidia-smi", "echo 'GPU-other, 5 %'; echo 'GPU-fake, 80 %'")
    space = {"first.features": [2, 3, 4, 5, 6, 7]}
    write_study(STUDY, tiny_file, space=space, sampler="grid", trials=6)
    assert "2 worker(s) on GPU 0" in run_command("run", STUDY, env=fake_gpu_environment).stderr
    assert [line.split()[0] for line in mps_log.read_text().splitlines()] == ["-d", "quit"]
    run_command("run", STUDY, "--workers=1", "--dir=unshared", env=fake_gpu_environment)
    assert get_weights(read_history()) == get_weights(read_history(directory="unshared"))
    assert all(trial.predict_ms for trial in read_history(directory="unshared"))

    status = json.loads(invoke_command("status", "study", "--json"))
    assert [trial["predict_ms"] for trial in status["trials"]] == [None] * 6
    assert [(gpu["gpu"], gpu["utilisation"]) for gpu in status["gpus"]] == [("0", 80)]
    assert "80%" in invoke_command("status", "study")
    invoke_command("confirm", "study", "--top=2", "--seeds=2")
    invoke_command("report", "study", "--out=report.html")
    assert "had 80% utilisation over" in Path("report.html").read_text()


def test_cuda_error_fails_only_the_config_that_repeats_it_under_the_exclusive_lock(
    fake_gpu_environment, tiny_file
):
    space, fixed = {"first.fault": ["none", "cuda"]}, {"first.sleep": 0.5, "first.epochs": 12}
    write_study(STUDY, tiny_file, space=space, fixed=fixed, sampler="grid")
    environment = fake_gpu_environment | {
        "FAKE_CUDA_FAULT_FILE": "fault",
        "TMPDIR": str(Path.cwd()),
    }
    run_command("run", STUDY, "--workers=2", env=environment)
    outcomes = {"none": [], "cuda": []}
    for trial in read_history():
        outcomes[trial.params["first.fault"]].append((trial.outcome, trial.cause))
    assert outcomes["cuda"][-1] == (Outcome.FAILED, Cause.CRASHED)
    assert outcomes["none"].count((Outcome.INTERRUPTED, Cause.CRASHED)) == 1
    assert outcomes["none"][-1] == (Outcome.COMPLETE, None)


def test_gpu_that_rejects_mps_and_a_second_process_gets_one_worker(
    fake_gpu_environment, tiny_file, monkeypatch
):
    install_fake_mps(monkeypatch)
    write_study(STUDY, tiny_file, fixed={"first.sleep": 0.3}, trials=6)
    environment = fake_gpu_environment | {"FAKE_CUDA_EXCLUSIVE_FILE": "exclusive"}
    assert "was disabled" in run_command("run", STUDY, "--workers=2", env=environment).stderr
    assert [trial.outcome for trial in read_history()] == [Outcome.COMPLETE] * 6
    assert len({trial.worker for trial in read_history()}) == 1
