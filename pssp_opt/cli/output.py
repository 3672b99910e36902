"""JSON output and exit statuses, shared by the commands."""

import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from pssp_opt.utils.errors import Interrupted


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_stop_message(stopped_by: str) -> None:
    print(f"Stopped by {stopped_by}. The same command resumes it.")


def exit_if_signalled(stopped_by: str | None) -> None:
    """Exit with status 128 + N if `stopped_by` is the name of signal N."""
    if stopped_by and stopped_by in signal.Signals.__members__:
        raise SystemExit(128 + signal.Signals[stopped_by])


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """Turn `Interrupted` into a message and the signal's exit status."""
    try:
        yield
    except Interrupted as interrupted:
        print_stop_message(interrupted.stopped_by)
        exit_if_signalled(interrupted.stopped_by)
