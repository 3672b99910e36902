"""Nodes whose GPU cannot be used, and how `doctor` and the other commands report them."""

import json
import warnings
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

from pssp_opt import UserError
from pssp_opt.cli.main import app
from pssp_opt.export.train import train_model
from pssp_opt.models.registry import BUILT_IN
from pssp_opt.training.devices import gpus
from pssp_opt.training.devices.memory import is_out_of_memory
from pssp_opt.training.devices.nvidia_smi import format_install_advice, list_installed_gpus
from pssp_opt.training.devices.runtime import CPU, select_device
from pssp_opt.workers.doctor import check_node
from tests.support.commands import invoke_command, run_command
from tests.support.files import write_file
from tests.support.inputs import write_study
from tests.support.nvidia import install_fake_program


@pytest.fixture
def install_fake_gpu(monkeypatch):
    """A function that puts an nvidia-smi with one GPU on the PATH."""

    def install(name, driver, capability=None):
        capability_command = f"echo '{name}, {driver}, {capability}'" if capability else "exit 2"
        script = (
            f"case $1 in *compute_cap) {capability_command};; *) echo '{name}, {driver}';; esac"
        )
        install_fake_program(monkeypatch, "nvidia-smi", script)

    return install


@pytest.fixture
def driver_too_old(monkeypatch, install_fake_gpu):
    """NVML counts the GPU, and CUDA will not open it."""

    def is_available():
        warnings.warn("The NVIDIA driver on your system is too old. Please update.", stacklevel=1)
        return False

    install_fake_gpu("NVIDIA A100-SXM4-40GB", "535.104.05", 8.0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.version, "cuda", "13.0")


@pytest.mark.parametrize(
    ("gpu_fields", "cuda_version", "advice"),
    [
        (("Tesla V100-SXM2-32GB", "580.65.06", 7.0), "13.0", "whl/cu126"),
        (("NVIDIA A100-SXM4-40GB", "535.104.05", 8.0), "13.0", "whl/cu126"),
        (("NVIDIA H100 80GB HBM3", "580.65.06", 9.0), None, "whl/cu130"),
        (("NVIDIA B200", "570.133.20", 10.0), "12.6", "whl/cu129"),
        (("NVIDIA H100 80GB HBM3", "580.65.06", 9.0), "13.0", "This build suits"),
        (("NVIDIA H100 80GB HBM3", "570.133.20", 9.0), "12.8", "This build suits"),
        (("Tesla T4", "470.82.01"), "12.6", "needs driver 525 or newer"),
    ],
)
def test_install_advice_names_the_build_for_the_gpu_and_driver(
    gpu_fields, cuda_version, advice, install_fake_gpu, monkeypatch
):
    install_fake_gpu(*gpu_fields)
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    text = format_install_advice(list_installed_gpus())
    assert all(part in text for part in (advice, *gpu_fields[:2]))


@pytest.mark.parametrize("command_name", ["train", "plan", "predict", "evaluate", "compare"])
def test_commands_fail_when_the_gpu_cannot_be_opened(command_name, tiny_file, cache, request):
    config = write_file("config.toml", 'model = "stub"\n')
    train_model(config, Path("model"), cache, data=[tiny_file])
    request.getfixturevalue("driver_too_old")
    arguments = {
        "train": [config, "--data", tiny_file, "--out", "other"],
        "plan": [write_study(Path("study.toml"), tiny_file)],
        "predict": ["model", tiny_file, "--out", "out"],
        "evaluate": ["model", tiny_file],
        "compare": [tiny_file, "model", "./model"],
    }
    with pytest.raises(UserError, match=r"driver on your system is too old.*whl/cu126"):
        invoke_command(command_name, *arguments[command_name])


def test_gpu_that_pytorch_does_not_find_is_reported(install_fake_gpu, monkeypatch, caplog):
    install_fake_gpu("NVIDIA H100 80GB HBM3", "580.65.06", 9.0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    gpus._warn_of_undetected_gpus.cache_clear()
    assert select_device() == CPU
    assert "Using the CPU" in caplog.text
    first = next(check_node())
    assert (first.ok, "H100" in first.detail) == (False, True)


def test_doctor_fails_with_advice_when_the_driver_is_too_old(driver_too_old):
    result = CliRunner().invoke(app, ["doctor", "--json"])
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.exit_code == 1
    assert "whl/cu126" in checks["device"]["detail"]
    assert not any(checks[name]["ok"] for name in ("device", *BUILT_IN))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_doctor_passes_every_model_on_a_healthy_node(device):
    checks = json.loads(run_command("doctor", "--json").stdout)["checks"]
    assert all(check.keys() == {"name", "ok", "detail"} and check["ok"] for check in checks)
    timed_models = {
        check["name"].split()[-1] for check in checks if "residues a second" in check["detail"]
    }
    assert timed_models == BUILT_IN.keys()
    assert ("the CPU" in checks[1]["detail"]) == (device == "cpu")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED", True),
        ("GET was unable to find an engine to execute this computation", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("cuFFT error: CUFFT_ALLOC_FAILED", True),
        ("CUDA error: out of memory", True),
        ("cuDNN error: CUDNN_STATUS_BAD_PARAM", False),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_is_out_of_memory_distinguishes_allocation_failures_from_other_errors(text, expected):
    assert is_out_of_memory(RuntimeError(text)) == expected
