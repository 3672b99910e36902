"""Running a long operation in the background, without appearing to hang."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

_HEARTBEAT_SECONDS = 0.25


def start_in_background(operation: Callable[[], object]) -> Future[object]:
    """Start `operation` in a daemon thread, which unlike an executor's never delays an exit."""
    future: Future[object] = Future()

    def run_operation() -> None:
        try:
            future.set_result(operation())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_operation, daemon=True).start()
    return future


def wait_with_heartbeat(future: Future[object], on_heartbeat: Callable[[], None]) -> None:
    """Call `on_heartbeat` periodically until `future` is done, and then raise its error if any."""
    while wait([future], _HEARTBEAT_SECONDS).not_done:
        on_heartbeat()
    future.result()


def run_with_heartbeat(operation: Callable[[], object], on_heartbeat: Callable[[], None]) -> None:
    """Run `operation`. If `on_heartbeat` raises, it is left to finish in the background."""
    wait_with_heartbeat(start_in_background(operation), on_heartbeat)
