import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from pssp_opt import UserError, load_model, run_study
from pssp_opt.training.devices.runtime import select_device
from pssp_opt.utils.processes import configure_openmp
from pssp_opt.workers import placement
from pssp_opt.workers.placement import assign_placements
from tests.support.commands import run_command
from tests.support.files import write_file
from tests.support.inputs import write_study

# Garbage collection and interpreter shutdown would double the time of importing PyTorch.
_IMPORT_SCRIPT = "import gc, os; gc.disable(); import {}; os._exit(0)"


@pytest.fixture
def fake_host(monkeypatch):
    """A function that fakes a host with twelve cores and `gpu_count` GPUs."""

    def configure_host(gpu_count, **environment):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        monkeypatch.delenv("OMP_NUM_THREADS")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
        monkeypatch.setattr(placement, "count_usable_cores", lambda: 12)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)

    return configure_host


@pytest.mark.parametrize(
    ("gpu_count", "environment", "gpus", "workers", "expected", "threads"),
    [
        (0, {}, None, None, [None], 12),
        (3, {}, None, None, ["0", "1", "2"], 4),
        (2, {}, None, 4, ["0", "1", "0", "1"], 3),
        (2, {}, "none", 2, [None, None], 6),
        (2, {"CUDA_VISIBLE_DEVICES": "5,2"}, None, None, ["5", "2"], 6),
        (2, {"CUDA_VISIBLE_DEVICES": "5,2"}, "1", None, ["2"], 12),
        (2, {"CUDA_VISIBLE_DEVICES": "GPU-a,MIG-b"}, "MIG-b", None, ["MIG-b"], 12),
        (1, {"CUDA_VISIBLE_DEVICES": "MIG-a,MIG-b"}, None, None, ["MIG-a", "MIG-b"], 6),
        (4, {"SLURM_JOB_ID": "1"}, None, None, [None], 12),
        (1, {"SLURM_JOB_ID": "1", "CUDA_VISIBLE_DEVICES": "3"}, None, None, ["3"], 12),
    ],
)
def test_visible_gpus_and_cores_are_divided_among_workers(
    fake_host, gpu_count, environment, gpus, workers, expected, threads
):
    fake_host(gpu_count, **environment)
    placements = assign_placements(gpus, workers)
    assert [(p.gpu, p.threads) for p in placements] == [(gpu, threads) for gpu in expected]


@pytest.mark.parametrize(
    ("gpu_count", "environment", "gpus"),
    [
        (0, {}, "0"),
        (2, {}, "0,2"),
        (0, {"CUDA_VISIBLE_DEVICES": "0"}, None),
        (1, {"CUDA_VISIBLE_DEVICES": "0,7"}, None),
        (0, {"CUDA_VISIBLE_DEVICES": "MIG-a"}, None),
        (0, {"SLURM_JOB_ID": "1", "SLURM_GPUS_ON_NODE": "1"}, None),
    ],
)
def test_missing_gpu_raises_user_error(fake_host, gpu_count, environment, gpus):
    fake_host(gpu_count, **environment)
    with pytest.raises(UserError, match=r"GPU|CUDA"):
        assign_placements(gpus, None)


def test_slurm_job_without_gpu_allocation_selects_cpu(fake_host, monkeypatch):
    fake_host(4, SLURM_JOB_ID="1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert select_device().type == "cpu"


@pytest.mark.gpu
def test_gpu_study_export_reproduces_validation_score(tiny_file):
    study = write_study(
        Path("study.toml"), tiny_file, model="dlbls_ss", space={"blstm.units": [8, 16]}
    )
    best = run_study(study, workers=2).best
    assert torch.cuda.get_device_name(0) in best.machine.device
    assert best.machine.peak_gpu_memory_mb > 0
    run_command("export", "study", "--out", "model")
    assert load_model("model").evaluate(f"{tiny_file}:valid")["q8"] == pytest.approx(
        best.value, abs=0.5
    )


@pytest.mark.parametrize(("variables", "expected"), [({}, 1000), ({"GOMP_SPINCOUNT": "7"}, 7)])
def test_trainer_environment_limits_openmp_spin_count(variables, expected, monkeypatch):
    for name in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (variables | {"OMP_DISPLAY_ENV": "verbose"}).items():
        monkeypatch.setenv(name, value)
    environment = os.environ | placement.Placement(None, 2).get_environment()
    arguments = [sys.executable, "-c", _IMPORT_SCRIPT.format("torch")]
    output = subprocess.run(arguments, env=environment, capture_output=True, text=True).stderr
    assert f"GOMP_SPINCOUNT = '{expected}'" in output


def test_importing_the_package_limits_openmp_spinning(monkeypatch):
    for name in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    arguments = [sys.executable, "-c", _IMPORT_SCRIPT.format("pssp_opt, torch")]
    output = subprocess.run(arguments, capture_output=True, text=True).stderr
    assert "GOMP_SPINCOUNT = '1000'" in output


@pytest.mark.parametrize(
    ("quota", "variables", "expected"),
    [("250000", {}, "3"), ("250000", {"OMP_NUM_THREADS": "8"}, "8"), ("max", {}, None)],
)
def test_cgroup_quota_limits_openmp_threads(quota, variables, expected, monkeypatch):
    environment = dict(variables)
    write_file("proc/self/cgroup", "0::/\n")
    write_file("sys/fs/cgroup/cpu.max", f"{quota} 100000\n")
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        configure_openmp(Path())
    assert environment.get("OMP_NUM_THREADS") == expected
