import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from pssp_opt.database.workspace import Workspace
from pssp_opt.training.devices.gpus import GpuProperties
from pssp_opt.utils.processes import get_available_memory
from pssp_opt.workers import gpu_sharing, placement
from pssp_opt.workers.mps import PIPE_VARIABLE
from pssp_opt.workers.placement import Placement
from pssp_opt.workers.preparation import prepare_study
from tests.support.commands import wait_until
from tests.support.files import write_file
from tests.support.nvidia import install_fake_mps

GB = 10**9


@pytest.fixture(autouse=True)
def enable_filling(monkeypatch):
    monkeypatch.setenv(gpu_sharing.FILL_VARIABLE, "1")


@pytest.fixture
def assign_on_node(monkeypatch, tiny_file):
    def assign_placements(
        study, *, gpus=1, cores=16, gpu_gb=80, host_gb=128, has_mps=True, workers=None, changes=None
    ):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus))))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        properties = GpuProperties("GPU-a", gpu_gb * GB, 132)
        monkeypatch.setattr(gpu_sharing, "get_gpu_properties", lambda _: properties)
        monkeypatch.setattr(gpu_sharing, "is_mps_available", lambda: has_mps)
        monkeypatch.setattr(gpu_sharing, "get_available_memory", lambda: host_gb * GB)
        for module in (gpu_sharing, placement):
            monkeypatch.setattr(module, "count_usable_cores", lambda: cores)
        prepared = prepare_study(study, Workspace.locate(), data=[tiny_file], changes=changes)
        return gpu_sharing.assign_study_placements(prepared, None, workers)

    return assign_placements


@pytest.mark.parametrize(
    ("study", "node", "expected_count"),
    [
        ("search-pssm", {}, 12),
        ("search-pssm", {"cores": 4}, 4),
        ("search-pssm", {"host_gb": 16}, 5),
        ("search-pssm", {"host_gb": 1}, 1),
        ("search-pssm", {"gpus": 0}, 1),
        ("search-pssm", {"workers": 2}, 2),
        ("search-pssm", {"has_mps": False}, 3),
        ("search-pssm", {"changes": {"search.trials": 6}}, 2),
        ("search-pssm", {"changes": {"search.max_predict_ms": 5}}, 1),
        ("search-pssm", {"changes": {"search.objectives": ["q8", "train_seconds"]}}, 1),
        ("dlbls-ss", {}, 3),
        ("dlbls-ss", {"gpus": 2}, 6),
        ("dlbls-ss", {"gpu_gb": 16}, 1),
        ("oclstm", {}, 3),
    ],
    ids=str,
)
def test_default_worker_count_fits_the_networks_and_the_node(
    assign_on_node, study, node, expected_count
):
    placements = assign_on_node(study, **node)
    assert len(placements) == expected_count
    required_count = node.get("workers") or max(1, node.get("gpus", 1))
    assert sum(not worker.is_optional for worker in placements) == required_count


@pytest.mark.parametrize(
    ("membership", "limit_files"),
    [
        ("0::/job/step", {"job/memory.max": "1000", "job/step/memory.max": "max"}),
        ("5:cpu:/a\n4:memory:/job", {"memory/job/memory.limit_in_bytes": "1000"}),
    ],
    ids=["version 2", "version 1"],
)
def test_available_memory_respects_a_cgroup_limit(membership, limit_files):
    write_file("proc/self/cgroup", membership + "\n")
    assert get_available_memory(Path()) > 1000
    for name, text in limit_files.items():
        write_file(f"sys/fs/cgroup/{name}", text + "\n")
    assert get_available_memory(Path()) == 1000


@pytest.fixture
def share_gpus(monkeypatch):
    monkeypatch.setattr(
        gpu_sharing, "get_gpu_properties", lambda g: GpuProperties(f"GPU-{g}", 1, 1)
    )
    return lambda: gpu_sharing.set_up_gpu_sharing([Placement(gpu, 1) for gpu in "010"])


def test_mps_daemon_runs_only_for_a_shared_gpu_and_stops_on_exit(share_gpus, monkeypatch):
    log = install_fake_mps(monkeypatch)
    with share_gpus() as (first, single, second):
        assert first == second
        assert single == Placement("1", 1)
        assert first.get_environment()["CUDA_VISIBLE_DEVICES"] == "GPU-0"
        directory = first.get_environment()[PIPE_VARIABLE]
        assert log.read_text() == f"-d GPU-0 {directory}\n"
    assert log.read_text().endswith(f"quit GPU-0 {directory}\n")
    assert not Path(directory).exists()


@pytest.mark.parametrize("cause", ["failure", "existing daemon"])
def test_gpu_is_shared_without_a_private_daemon(cause, share_gpus, monkeypatch):
    log = install_fake_mps(monkeypatch, status=1)
    if cause == "existing daemon":
        monkeypatch.setenv(PIPE_VARIABLE, "/somebody/elses")
    with share_gpus() as (first, *_):
        assert first.gpu_lock_directory
        assert first.get_environment()["CUDA_VISIBLE_DEVICES"] == "0"
        assert PIPE_VARIABLE not in first.get_environment()
    assert log.exists() == (cause == "failure")


def test_unset_fill_variable_adds_no_worker_or_daemon(assign_on_node, share_gpus, monkeypatch):
    monkeypatch.delenv(gpu_sharing.FILL_VARIABLE)
    log = install_fake_mps(monkeypatch)
    assert len(assign_on_node("search-pssm", gpus=2)) == 2
    with share_gpus() as (first, *_):
        assert first.gpu_lock_directory
        assert PIPE_VARIABLE not in first.get_environment()
    assert not log.exists()


def test_mps_daemon_stops_after_the_launcher_is_killed(monkeypatch):
    log = install_fake_mps(monkeypatch)
    script = """
import os, pathlib
from pssp_opt.workers.mps import run_mps_daemon
with run_mps_daemon("GPU-0", pathlib.Path("pipes")):
    os.killpg(0, 9)
"""
    result = subprocess.run([sys.executable, "-c", script], env=os.environ, start_new_session=True)
    assert result.returncode == -9
    assert wait_until(lambda: "quit GPU-0 pipes" in log.read_text(), 30)
