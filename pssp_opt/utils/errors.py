"""The errors that the command line reports, and functions that build their messages."""

import difflib
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_MAX_NAME_LENGTH = 200


class UserError(Exception):
    """An input error that the user can correct.

    Its message names the cause and the fix, and the command line prints it and exits with status 2.
    """


class StudyFailed(Exception):
    """A run cannot continue, although its input is valid. The command exits with status 1."""


class Interrupted(KeyboardInterrupt):
    """A signal, such as Ctrl-C, has stopped a call, and its work is saved.

    It is raised so that a script or a notebook does not continue with its next step.
    """

    def __init__(self, stopped_by: str) -> None:
        super().__init__(stopped_by)
        self.stopped_by = stopped_by
        """The signal's name."""

    def __str__(self) -> str:
        return f"Stopped by {self.stopped_by}. The work is saved, and the same call resumes it."

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython shows instead of a traceback."""
        return [str(self)]


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix the message of any `UserError` in the block with `location`, a file or a key."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{location}: {error}") from None


def describe_exception(error: BaseException) -> str:
    """Format an exception from the user's code in one line, with its innermost line there."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if {"site-packages", "pssp_opt"}.isdisjoint(Path(frame.filename).parts)
    ]
    location = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{location}"


def build_unknown_name_error(kind: str, name: str, known: Collection[str]) -> UserError:
    """Return an error that names the closest of the `known` names, or lists them all."""
    name = name if len(name) <= _MAX_NAME_LENGTH else f"{name[:_MAX_NAME_LENGTH]}..."
    message = f"unknown {kind} {name!r}."
    if nearest := difflib.get_close_matches(name.lower(), known, n=1):
        return UserError(f"{message} Did you mean {nearest[0]!r}?")
    return UserError(f"{message} Choose from: {', '.join(known)}." if known else message)


def validate_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise build_unknown_name_error(kind, name, known)


def validate_format_version(version: object, supported: int) -> None:
    if not (isinstance(version, int) and 1 <= version <= supported):
        raise UserError(
            f"it has format version {version}, and this pssp-opt reads up to version {supported}. "
            "Upgrade pssp-opt."
        )
