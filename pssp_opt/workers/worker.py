"""The worker process: it owns a database connection and a trainer, and never touches CUDA."""

import logging
import os
import signal
import threading
import time
from typing import TYPE_CHECKING

from pssp_opt.utils.errors import StudyFailed, UserError
from pssp_opt.workers.channels import connect_to_parent
from pssp_opt.workers.messages import Activity, Fatal, StudyDone, Unhealthy, WorkerConfig

if TYPE_CHECKING:
    from pssp_opt.workers.work_loop import WorkLoop

_HEARTBEAT_SECONDS = 0.25


class Worker:
    """Receives a `WorkerConfig` from the launcher, runs a `WorkLoop`, and reports its result."""

    def __init__(self) -> None:
        self._is_signalled = False
        self._loop: WorkLoop | None = None
        self._launcher = connect_to_parent(self._on_signal, signal.SIGTERM)

    def _on_signal(self, _: int) -> None:
        self._is_signalled = True

    def _is_stopping(self) -> bool:
        return self._is_signalled or self._launcher.is_closed

    def _send_heartbeats(self) -> None:
        """Send the worker's activity to the launcher periodically.

        It runs in its own thread, so that a slow database does not look like a stalled worker.
        """
        while True:
            self._launcher.send(self._loop.activity if self._loop else Activity("starting"))
            time.sleep(_HEARTBEAT_SECONDS)

    def serve(self) -> None:
        config = self._launcher.receive(None)
        if not isinstance(config, WorkerConfig):
            return
        threading.Thread(target=self._send_heartbeats, daemon=True).start()
        # Imported after the heartbeats start, since the imports can take seconds.
        from pssp_opt.search.retries import WorkerUnhealthyError
        from pssp_opt.workers.work_loop import DeviceUnavailableError, WorkLoop

        try:
            self._loop = WorkLoop(config, self._is_stopping)
            if self._loop.run():
                self._launcher.send(StudyDone())
        except WorkerUnhealthyError as error:
            self._launcher.send(Unhealthy(str(error)))
        except (UserError, StudyFailed) as error:
            logging.getLogger(__name__).error(error)
            is_device_error = isinstance(error, DeviceUnavailableError)
            is_user_error = not isinstance(error, StudyFailed)
            self._launcher.send(Fatal(str(error), is_user_error, is_device_error))


if __name__ == "__main__":
    Worker().serve()
    # Skip interpreter shutdown: unloading PyTorch would add a second to every stop.
    os._exit(0)
