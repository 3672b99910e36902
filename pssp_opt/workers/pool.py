"""The worker processes of one host, each restarted when it dies or stalls."""

import logging
import os
import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from pssp_opt.database.workspace import STORAGE_VARIABLE
from pssp_opt.utils.errors import StudyFailed, UserError
from pssp_opt.utils.files import sanitize_file_name
from pssp_opt.utils.signals import is_main_thread
from pssp_opt.workers.channels import ChildProcess, InactivityTimer, describe_exit
from pssp_opt.workers.messages import Activity, Closed, Fatal, StudyDone, Unhealthy, WorkerConfig
from pssp_opt.workers.placement import Placement
from pssp_opt.workers.trial_supervisor import MIN_STOP_TIMEOUT

_MAX_CRASHES = 5
_START_TIMEOUT_SECONDS = 120.0
# Time for a stopping worker to record its trial in the database.
_RECORD_SECONDS = 2.0
_POLL_SECONDS = 0.05

_log = logging.getLogger(__name__)


class WorkerSlot:
    """Supervises one worker process, and restarts it with the same config when it dies."""

    def __init__(self, config: WorkerConfig, log_path: Path) -> None:
        self.is_done = False
        self.is_interrupted = False
        self.disabled_reason: str | None = None
        self._config = config
        self._log_path = log_path
        self._crash_count = 0
        self._start_worker()

    def _start_worker(self) -> None:
        self.activity = Activity("starting")
        self._inactivity = InactivityTimer()
        self._has_sent_message = False
        # The worker's own PyTorch, which the GP uses, gets one thread and no GPU.
        environment = os.environ | Placement(None, 1).get_environment()
        environment.pop(STORAGE_VARIABLE, None)
        with self._log_path.open("ab") as log:
            self.worker = ChildProcess("pssp_opt.workers.worker", environment, log)
        self.worker.send(self._config)

    @property
    def placement(self) -> Placement:
        return self._config.placement

    def poll(self, *, is_replaceable: bool) -> None:
        """Handle the worker's messages. If `is_replaceable`, a device error only disables it."""
        for message in self.worker.drain():
            self._inactivity.reset()
            self._has_sent_message = True
            match message:
                case Activity():
                    self.activity = message
                case StudyDone():
                    self.is_done, self.activity = True, Activity("idle")
                    return
                case Unhealthy(reason):
                    self._disable(reason)
                    return
                case Fatal(reason, is_device_error=True) if is_replaceable:
                    self._disable(reason.partition(". ")[0])
                    return
                case Fatal(reason, is_user_error=True):
                    raise UserError(reason)
                case Fatal(reason):
                    raise StudyFailed(f"{reason}\nThe log is {self._log_path}")
                case Closed():
                    status = self.worker.kill(timeout=1)
                    # Ctrl-C and a notebook's interrupt signal the whole process group. A launcher
                    # outside the main thread receives no signal, but its workers exit with 0.
                    self.is_interrupted = status == 0 and not is_main_thread()
                    if not self.is_interrupted:
                        self._restart_worker(status)
                    return
        # A stalled worker may hold SQLite's lock, which is released only when the process exits.
        timeout = self._config.limits.grace if self._has_sent_message else _START_TIMEOUT_SECONDS
        if self._inactivity.get_elapsed_seconds() > timeout:
            _log.warning(f"Worker {self.worker.process.pid} has stalled.")
            self._restart_worker(self.worker.kill())

    def _disable(self, reason: str) -> None:
        self.disabled_reason, self.activity = reason, Activity("disabled")
        device = f"GPU {self.placement.gpu}" if self.placement.gpu else "the CPU"
        _log.warning(f"A worker on {device} was disabled: {reason}")

    def request_stop(self) -> None:
        self.worker.process.terminate()
        self._stop_requested_at = time.monotonic()
        self._exit_deadline = self._stop_requested_at + MIN_STOP_TIMEOUT + _RECORD_SECONDS

    def is_stopping(self) -> bool:
        """Return whether the worker still runs after `request_stop`, within its stop timeout."""
        for message in self.worker.drain():
            if isinstance(message, Activity):
                since = time.monotonic() if message.kind == "saving" else self._stop_requested_at
                self._exit_deadline = max(
                    self._exit_deadline, since + message.stop_timeout + _RECORD_SECONDS
                )
        return self.worker.process.poll() is None and time.monotonic() < self._exit_deadline

    def _restart_worker(self, status: int) -> None:
        self._crash_count += status > 0
        if self._crash_count >= _MAX_CRASHES:
            raise StudyFailed(f"a worker crashed {_MAX_CRASHES} times. The log is {self._log_path}")
        _log.warning(f"Worker {self.worker.process.pid} {describe_exit(status)}; replacing it.")
        self._start_worker()


class WorkerPool:
    """A launcher's workers: one for each of `configs`."""

    def __init__(self, configs: Sequence[WorkerConfig], log_directory: Path) -> None:
        log_directory.mkdir(parents=True, exist_ok=True)
        stem = f"{sanitize_file_name(socket.gethostname())}-{os.getpid()}"
        self.slots = [
            WorkerSlot(config, log_directory / f"{stem}-{index}.log")
            for index, config in enumerate(configs)
        ]

    def poll(self) -> bool:
        """Handle the workers' messages. Returns True once one has found the study finished."""
        active = [slot for slot in self.slots if not slot.disabled_reason]
        if not active:
            raise StudyFailed(
                f"every worker was disabled. The last error: {self.slots[-1].disabled_reason}"
            )
        for slot in active:
            # A GPU in exclusive compute mode admits one process, which may be any of its workers'.
            peers = [
                s for s in active if s.placement.gpu == slot.placement.gpu and not s.disabled_reason
            ]
            slot.poll(is_replaceable=slot.placement.gpu is not None and len(peers) > 1)
        return any(slot.is_done for slot in self.slots)

    @property
    def is_interrupted(self) -> bool:
        """Whether a worker exited on a signal that this thread could not receive."""
        return any(slot.is_interrupted for slot in self.slots)

    def shutdown(self, should_keep_waiting: Callable[[float], bool]) -> None:
        """Ask every worker to save and exit, wait for that, and then kill any that remain.

        The wait ends early if `should_keep_waiting(elapsed_seconds)` returns False.
        """
        started_at = time.monotonic()
        for slot in self.slots:
            slot.request_stop()
        # A list, since `any` would not drain the messages of every slot.
        while [slot for slot in self.slots if slot.is_stopping()]:
            if not should_keep_waiting(time.monotonic() - started_at):
                break
            time.sleep(_POLL_SECONDS)
        for slot in self.slots:
            slot.worker.kill()
