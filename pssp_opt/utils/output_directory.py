"""Writing an output directory under a lock, keeping the old files on failure."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import PARTIAL_PREFIX, check_output_directory

_LOCK = f"{PARTIAL_PREFIX}lock"


@contextmanager
def lock_output_directory(directory: Path, *, force: bool) -> Iterator[None]:
    """Lock `directory` against other commands. Enter it before computing the output."""
    check_output_directory(directory)
    is_new, lock = not directory.exists(), FileLock(directory / _LOCK, timeout=0)
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"another command is writing {directory}. Choose another --out.") from None
    try:
        if not force and any(not p.name.startswith(PARTIAL_PREFIX) for p in directory.iterdir()):
            raise UserError(f"{directory} is not empty. Choose another --out, or pass --force.")
        yield
    finally:
        (directory / _LOCK).unlink(missing_ok=True)
        lock.release()
        if is_new:
            with suppress(OSError):
                directory.rmdir()


@contextmanager
def replace_files(directory: Path, old_paths: Sequence[Path], marker_name: str) -> Iterator[Path]:
    """Yield a staging directory, whose files replace `old_paths` once all are written.

    Other files in `directory` stay. Files named `marker_name` are removed first and added last, so
    that a directory left half replaced by a power failure does not appear complete.
    """
    # Not in the parent directory, which may be on another file system, or read-only.
    staging_directory = directory / f"{PARTIAL_PREFIX}new"
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir()
    try:
        yield staging_directory
        _swap_files(directory, staging_directory, old_paths, marker_name)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _swap_files(
    directory: Path, staging_directory: Path, old_paths: Sequence[Path], marker_name: str
) -> None:
    added_names = [
        path.relative_to(staging_directory)
        for path in staging_directory.rglob("*")
        if path.is_file()
    ]
    removed_names = {path.relative_to(directory) for path in old_paths} | set(added_names)
    for name in (name for name in removed_names if (directory / name).is_dir()):
        raise UserError(f"{directory / name} is a directory. Move it, or choose another --out.")
    backup_directory = directory / f"replaced-{uuid.uuid4().hex[:8]}"
    moves = [
        (directory / name, backup_directory / name)
        for name in sorted(removed_names, key=lambda name: name.name != marker_name)
        if (directory / name).exists()
    ]
    moves += [
        (staging_directory / name, directory / name)
        for name in sorted(added_names, key=lambda n: n.name == marker_name)
    ]
    completed_moves: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            completed_moves.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(completed_moves):
            if not source.exists():
                target.rename(source)
        shutil.rmtree(backup_directory, ignore_errors=True)
        raise
    shutil.rmtree(backup_directory, ignore_errors=True)
    for parent in {path.parent for path in old_paths} - {directory}:
        with suppress(OSError):
            parent.rmdir()
