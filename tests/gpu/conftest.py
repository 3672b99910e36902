import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from tests.support.fork_server import HOOK_VARIABLE
from tests.support.inputs import PLUGIN_DIRECTORY
from tests.support.nvidia import skip_unless_in_ci


def build_fake_cuda(directory):
    shutil.copytree(PLUGIN_DIRECTORY.with_name("fake_cuda"), directory, dirs_exist_ok=True)
    root = Path(torch.__file__).parent
    libraries = [f"-L{root}/lib", "-lc10", "-ltorch_cpu", f"-Wl,-rpath,{root}/lib"]
    build = ["g++", "-std=c++20", "-shared", "-fPIC", f"-I{root}/include", "guard.cpp"]
    subprocess.run([*build, *libraries, "-o", "guard.so"], cwd=directory, check=True)


@pytest.fixture(scope="session")
def fake_gpu_environment(tmp_path_factory):
    """The environment variables that give a process and its children a fake GPU."""
    if torch.backends.cuda.is_built() or not shutil.which("g++"):
        skip_unless_in_ci("the fake GPU needs g++ and a CPU build of PyTorch")
    # The parent of a pytest-xdist worker's directory is shared by the workers of one run.
    base_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base_directory = base_directory.parent
    directory = base_directory / "fake_cuda"
    with FileLock(directory.with_suffix(".lock")):
        if not (directory / "guard.so").exists():
            build_fake_cuda(directory)
    return {
        "PYTHONPATH": f"{directory}:{os.environ['PYTHONPATH']}",
        HOOK_VARIABLE: "fake_cuda",
        "CUDA_VISIBLE_DEVICES": "0",
    }
