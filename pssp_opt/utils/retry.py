"""Retrying an operation with exponential backoff."""

import math
import random
import time
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Exception)

_INITIAL_DELAY_SECONDS = 0.05
_MAX_DELAY_SECONDS = 1.0


def retry_with_backoff(
    operation: Callable[[], _T],
    error_type: type[_E],
    *,
    timeout_seconds: float = math.inf,
    on_error: Callable[[_E], None] = lambda _: None,
    sleep: Callable[[float], None] = time.sleep,
) -> _T:
    """Return the result of `operation`, calling it again after each `error_type`.

    After `timeout_seconds` the error is raised. `on_error` receives each error whose message
    differs from the previous one. `sleep` may raise to cancel the retries.
    """
    deadline, delay_seconds = time.monotonic() + timeout_seconds, _INITIAL_DELAY_SECONDS
    previous_message = None
    while True:
        try:
            return operation()
        except error_type as error:
            if time.monotonic() > deadline:
                raise
            if str(error) != previous_message:
                previous_message = str(error)
                on_error(error)
        # Jitter the delay, so that workers do not retry simultaneously.
        sleep(delay_seconds * random.SystemRandom().uniform(0.5, 1.5))
        delay_seconds = min(2 * delay_seconds, _MAX_DELAY_SECONDS)
