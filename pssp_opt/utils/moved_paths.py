"""Resolving stored paths after a project directory has moved."""

import os
from pathlib import Path


def find_moved_path(path: Path, old_directory: Path, new_directory: Path) -> Path | None:
    """Return the existing path that is to `new_directory` as `path` was to `old_directory`."""
    moved_path = Path(os.path.normpath(new_directory / os.path.relpath(path, old_directory)))
    return moved_path if path.is_absolute() and moved_path.exists() else None


def resolve_moved_path(path: Path, old_directory: Path, new_directory: Path) -> Path:
    """Return `path` if it exists, or else its moved counterpart if that exists."""
    return path if path.exists() else find_moved_path(path, old_directory, new_directory) or path
