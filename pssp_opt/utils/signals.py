"""Handling the signals that request a command to save its work and exit."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pssp_opt.utils.errors import Interrupted

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP)


def handle_stop_signals(on_stop: Callable[[int], None]) -> None:
    """Install `on_stop` for each stop signal, except a SIGHUP that nohup has disabled."""
    is_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in STOP_SIGNALS:
        if not (number == signal.SIGHUP and is_nohup):
            signal.signal(number, lambda caught, _: on_stop(caught))


@contextmanager
def catch_stop_signals(on_stop: Callable[[int], None]) -> Iterator[None]:
    """Call `on_stop` for each stop signal that arrives within the block.

    Python lets only the main thread handle signals, so in any other thread this does nothing.
    """
    if not is_main_thread():
        yield
        return
    previous_handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    handle_stop_signals(on_stop)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


@contextmanager
def block_stop_signals() -> Iterator[None]:
    """Block the stop signals in this thread. A child process started meanwhile inherits that."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def raise_if_signalled(stopped_by: str | None) -> None:
    """Raise `Interrupted` if `stopped_by` is the name of a signal."""
    if stopped_by and stopped_by in signal.Signals.__members__:
        raise Interrupted(stopped_by)
