"""Fake NVIDIA programs on the PATH."""

import os
from pathlib import Path

import pytest

from tests.support.files import write_file


def skip_unless_in_ci(reason):
    """Skip a fake-GPU test, or fail it if the environment variable CI is set."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must run the fake-GPU tests, but {reason}", pytrace=False)
    pytest.skip(reason)


def install_fake_program(monkeypatch, name, script):
    Path(write_file(f"bin/{name}", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")


def install_fake_mps(monkeypatch, status=0):
    """Install a fake MPS control program, and return its log of command, GPU and pipe directory."""
    log = Path("mps.log").resolve()
    line = "${1:-$(cat)} $CUDA_VISIBLE_DEVICES $CUDA_MPS_PIPE_DIRECTORY"
    script = f"echo \"{line}\" >> '{log}'; exit {status}"
    install_fake_program(monkeypatch, "nvidia-cuda-mps-control", script)
    return log
