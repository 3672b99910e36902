"""Atomic writes, validation of output paths, and the paths of built-in files."""

import errno
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

from pssp_opt.utils.errors import UserError, build_unknown_name_error
from pssp_opt.utils.hashing import compute_digest

PARTIAL_PREFIX = ".partial-"
EDITION = 2
"""The version of the built-in studies and of the rule that splits data by protein family.

A study keeps the edition that it was created with. To change a built-in study, first copy it
into `studies/edition-N`, and increment this number.
"""

FileNames: TypeAlias = str | Path | Sequence[str | Path]
"""One file or directory, or several."""


def to_name_list(names: FileNames) -> list[str]:
    """Return one name or several as a list of strings."""
    name_list = [names] if isinstance(names, str | os.PathLike) else list(names)
    if hasattr(names, "columns") or not all(isinstance(n, str | os.PathLike) for n in name_list):
        raise UserError(f"give a name or a list of names here, not this {type(names).__name__}.")
    return list(map(str, name_list))


def _make_temporary_path(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)


@contextmanager
def write_atomically(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` once it is complete and synced to disk."""
    temporary_path = _make_temporary_path(path)
    try:
        temporary_path.touch(0o600 if private else 0o666)
        mode = temporary_path.stat().st_mode
        yield temporary_path
        # Some libraries replace the file with one of mode 0600, which a team could not read.
        temporary_path.chmod(mode)
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    with write_atomically(path, private=private) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


@contextmanager
def create_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary directory that becomes `path`, unless another writer is first."""
    temporary_path = _make_temporary_path(path)
    temporary_path.mkdir()
    try:
        yield temporary_path
        try:
            temporary_path.rename(path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
    finally:
        shutil.rmtree(temporary_path, ignore_errors=True)


def sanitize_file_name(text: str) -> str:
    """Return a file name without path separators. Different texts give different names."""
    sanitized = re.sub(r"[^A-Za-z0-9_.-]", "_", text)[:80].lstrip("-._")
    is_safe = sanitized == text and not re.search(r"^$|-[0-9a-f]{8}$", text)
    return text if is_safe else f"{sanitized or 'x'}-{compute_digest(text)[:8]}"


def reject_existing_file(path: Path, *, force: bool) -> None:
    """Raise `UserError` if `path` is a directory, or if it exists and `force` is false."""
    if path.is_dir():
        raise UserError(f"{path} is a directory. Give --out a file.")
    if path.exists() and not force:
        raise UserError(f"{path} exists. Choose another --out, or pass --force.")


def check_output_file(path: Path, *, force: bool) -> None:
    """Raise `UserError` if `path` cannot be written. Call it before computing the output."""
    reject_existing_file(path, force=force)
    check_output_directory(path.parent)


def check_output_directory(directory: Path) -> None:
    """Raise `UserError` if `directory` cannot be created or written to."""
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    if not nearest.is_dir():
        raise UserError(f"{nearest} is a file. Give --out a path in a directory.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UserError(
            f"{nearest} cannot be written to: {error.strerror}. Choose another --out."
        ) from None


def get_resource_directory(name: str) -> Path:
    return Path(str(files(f"pssp_opt.{name}")))


def get_builtin_study_path(name: str, edition: int = EDITION) -> Path:
    """Return the path of the built-in study or config `name`, as it was in `edition`."""
    paths = {path.stem: path for path in sorted(get_resource_directory("studies").glob("*.toml"))}
    if name not in paths:
        raise UserError(
            f"{name}: no such file, and {build_unknown_name_error('built-in name', name, paths)}"
        )
    # Each edition's directory holds the files that changed after it.
    candidates = (
        paths[name].parent / f"edition-{n}" / f"{name}.toml" for n in range(edition, EDITION)
    )
    return next((path for path in candidates if path.exists()), paths[name])


def resolve_state_directory(directory: str | Path | None = None) -> Path:
    """Return `directory`, or else $PSSP_OPT_DIR, or else ./pssp-runs, as an absolute path."""
    return Path(directory or os.environ.get("PSSP_OPT_DIR") or "pssp-runs").expanduser().resolve()
