"""Suppressing Optuna's log messages temporarily, so that the user's own studies keep theirs."""

from collections.abc import Iterator
from contextlib import contextmanager

import optuna


@contextmanager
def suppress_optuna_logs() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
