"""The CUDA code paths on the fake GPU, which runs no real kernel."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pssp_opt import load_model
from pssp_opt.search.history import count_finished_configs
from tests.support.commands import invoke_command, read_history, run_command
from tests.support.inputs import write_study

STUDY = Path("study.toml")


@pytest.mark.slow
@pytest.mark.long
def test_cuda_tests_pass_in_a_subprocess_with_a_fake_gpu(fake_gpu_environment):
    tests = [Path(__file__).with_name(name) for name in ("on_fake_gpu.py", "test_kernels.py")]
    arguments = [sys.executable, "-m", "pytest", "--quiet", "--basetemp=inner", *tests]
    result = subprocess.run(
        arguments, env=os.environ | fake_gpu_environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout


def test_study_plans_and_runs_on_the_gpu_and_its_export_scores_the_same(
    fake_gpu_environment, tiny_file
):
    write_study(STUDY, tiny_file, model="dlbls_ss", space={"blstm.units": [8]})
    plan = json.loads(run_command("plan", STUDY, "--json", env=fake_gpu_environment).stdout)
    assert plan["device"] == "Fake GPU"
    run_command("run", STUDY, env=fake_gpu_environment)
    (trial,) = read_history()
    assert trial.machine.device == "Fake GPU (GPU 0)"
    invoke_command("export", "study", "--out", "model")
    assert load_model("model").evaluate(f"{tiny_file}:valid")["q8"] == trial.value


def test_memory_contention_disables_the_worker_without_counting_its_config(
    fake_gpu_environment, tiny_file
):
    write_study(STUDY, tiny_file, fixed={"first.max_chains": 0})
    environment = fake_gpu_environment | {"FAKE_GPU_CONTENTION": "1"}
    error = run_command("run", STUDY, env=environment, status=1).stderr
    assert "other processes hold 13.5 GB of its GPU" in error
    assert (len(read_history()), count_finished_configs(read_history())) == (1, 0)


@pytest.mark.slow
def test_doctor_checks_each_gpu(fake_gpu_environment):
    # `test_doctor_detects_a_kernel_with_wrong_results` shows that all the other models pass.
    models = ["dcrnn", "cnn_bigru"]
    environment = fake_gpu_environment | {
        "CUDA_VISIBLE_DEVICES": "MIG-a,MIG-b",
        "FAKE_GPU_DOCTOR_MODELS": ",".join(models),
    }
    checks = json.loads(run_command("doctor", "--json", env=environment).stdout)["checks"]
    expected = [f"GPU MIG-{gpu} {name}" for gpu in "ab" for name in ("device", *models)]
    assert [check["name"] for check in checks] == ["PyTorch", *expected]
    assert all(check["ok"] for check in checks)
    assert "Fake GPU" in checks[1]["detail"]
