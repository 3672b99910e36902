"""The default output of the `pssp_opt` logger. A call enables it; an import does not."""

import functools
import logging
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _DefaultHandler(logging.Handler):
    """Prints each message, unless the program has added a handler to the root logger."""

    def emit(self, record: logging.LogRecord) -> None:
        if logging.getLogger().handlers:
            return
        # A notebook shows standard error in red, which suits only warnings.
        uses_stdout = record.levelno < logging.WARNING and "ipykernel" in sys.modules
        # The stream is looked up each time, because the progress display replaces it.
        print(record.getMessage(), file=sys.stdout if uses_stdout else sys.stderr, flush=True)


@functools.cache
def enable_default_logging() -> None:
    """Add the default handler once, and set the level to INFO unless the program has set one."""
    logger = logging.getLogger("pssp_opt")
    logger.setLevel(logger.level or logging.INFO)
    logger.addHandler(_DefaultHandler())


def use_default_logging(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Decorate a public function, so that calling it enables the default logging."""

    @functools.wraps(function)
    def call_with_logging(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        enable_default_logging()
        return function(*args, **kwargs)

    return call_with_logging
