"""Measuring and cleaning the stage cache."""

from pathlib import Path
from typing import Any

from pssp_opt.cache.directory import Cache, get_cache_size_limit
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import resolve_state_directory
from pssp_opt.utils.units import parse_size

# A running study pins a stage within a few seconds after its trainer releases the lease.
_MIN_IDLE_SECONDS = 10


def measure_cache(state_directory: Path | None, cache_size: str | None) -> dict[str, Any]:
    """Return the JSON of `cache info`."""
    cache, size_limit = _open_cache(state_directory), get_cache_size_limit(cache_size)
    entries = cache.measure_usage()
    return {
        "folder": str(cache.root),
        "entries": len(entries),
        "bytes": sum(entry.size for entry in entries),
        "needed_bytes": sum(entry.size for entry in entries if entry.is_needed),
        "cap_bytes": size_limit,
    }


def clean_cache(state_directory: Path | None, target_size: str, *, with_best: bool) -> int:
    """Evict unpinned entries down to `target_size`, and return the number of bytes freed."""
    cache, target_bytes = _open_cache(state_directory), parse_size(target_size)
    if with_best:
        cache.unpin_best()
        cache.cancel_uploads()
    return cache.evict(target_bytes, _MIN_IDLE_SECONDS)


def _open_cache(state_directory: Path | None) -> Cache:
    if state_directory and not state_directory.expanduser().is_dir():
        raise UserError(f"--dir: there is no directory {state_directory}.")
    return Cache.from_state_directory(resolve_state_directory(state_directory))
