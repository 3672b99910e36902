"""A private daemon of NVIDIA's Multi-Process Service (MPS), which needs no root.

Without MPS, the processes on a GPU are time-sliced. With it, their kernels run concurrently.
"""

import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pssp_opt.utils.signals import block_stop_signals

PIPE_VARIABLE = "CUDA_MPS_PIPE_DIRECTORY"

_CONTROL_PROGRAM = "nvidia-cuda-mps-control"
_TIMEOUT_SECONDS = 10
# Stops the daemon at end-of-file on standard input, which also follows a SIGKILL of the launcher.
_QUIT_SCRIPT = 'trap "" HUP INT TERM USR1; read _; echo quit | "$0"'

_log = logging.getLogger(__name__)


def is_mps_available() -> bool:
    return PIPE_VARIABLE in os.environ or shutil.which(_CONTROL_PROGRAM) is not None


@contextmanager
def run_mps_daemon(gpu_uuid: str, directory: Path) -> Iterator[bool]:
    """Run a daemon for one GPU, with its pipes and logs in `directory`. Yields True on success.

    None is started if the environment already names a daemon, which the trainers then use.
    """
    if PIPE_VARIABLE in os.environ or not is_mps_available():
        yield False
        return
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": gpu_uuid,
        PIPE_VARIABLE: str(directory),
        "CUDA_MPS_LOG_DIRECTORY": str(directory),
    }

    def start_process(*command: str, stdin: int) -> subprocess.Popen[bytes]:
        # The daemon must survive SIGINT and SIGTERM, so that the trainers can save checkpoints.
        with block_stop_signals():
            return subprocess.Popen(
                command,
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )

    guard = start_process("sh", "-c", _QUIT_SCRIPT, _CONTROL_PROGRAM, stdin=subprocess.PIPE)
    try:
        control_process = start_process(_CONTROL_PROGRAM, "-d", stdin=subprocess.DEVNULL)
        with suppress(subprocess.TimeoutExpired):
            control_process.wait(_TIMEOUT_SECONDS)
        control_process.kill()
        if status := control_process.wait():
            _log.warning(f"{_CONTROL_PROGRAM} -d exited with status {status}; running without MPS.")
        yield status == 0
    finally:
        with suppress(subprocess.TimeoutExpired):
            guard.communicate(timeout=_TIMEOUT_SECONDS)
