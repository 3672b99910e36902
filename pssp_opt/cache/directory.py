"""The cache's directory layout, disk usage and eviction."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pssp_opt.cache.artifact_store import ArtifactStore, get_selected_store
from pssp_opt.cache.leases import is_leased
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import PARTIAL_PREFIX, write_text
from pssp_opt.utils.units import parse_size

PinKind = Literal["unfinished", "best"]

DEFAULT_SIZE_LIMIT = "50GB"
KEY_PATTERN = "[0-9a-f]{32}"

# A lease is renewed several times a minute, so the host of one this old is no longer running.
_STALE_LEASE_SECONDS = 86400


@dataclass(frozen=True)
class EntryUsage:
    """The size in bytes and the idle time of one cached stage or dataset."""

    directory: Path
    size: int
    idle_seconds: float
    is_needed: bool
    """Whether it is pinned, being trained or not yet uploaded, and so must not be evicted."""


@dataclass(frozen=True)
class Cache:
    """The directory of trained stages, datasets, profiles and homology hits that studies share."""

    root: Path
    store: ArtifactStore | None = None
    """Where entries are published for other hosts, and fetched from on demand."""

    @staticmethod
    def from_state_directory(state_directory: Path) -> "Cache":
        return Cache(state_directory / "cache", get_selected_store())

    @property
    def homology(self) -> Path:
        return self.root / "homology"

    @property
    def profiles(self) -> Path:
        return self.root / "profiles"

    def get_sequences_path(self, data_digest: str) -> Path:
        return self.root / "sequences" / f"{validate_key(data_digest)}.txt"

    def get_stage_directory(self, key: str) -> Path:
        return self.root / "stages" / validate_key(key)

    def get_data_directory(self, data_digest: str) -> Path:
        return self.root / "data" / validate_key(data_digest)

    def pin(self, owner: str, keys: Collection[str], kind: PinKind = "unfinished") -> None:
        """Protect these stages and datasets from eviction, replacing `owner`'s pins of this kind.

        Pins are files, so that studies in other databases that use this cache respect them.
        """
        path, text = self._get_pin_path(owner, kind), json.dumps(sorted(keys))
        if not path.exists() or path.read_text() != text:
            write_text(path, text)

    def unpin(self, owner: str) -> None:
        self._get_pin_path(owner, "unfinished").unlink(missing_ok=True)

    def unpin_best(self) -> None:
        for path in list(self.root.glob("pins/*-best.json")):
            path.unlink(missing_ok=True)

    def _get_pin_path(self, owner: str, kind: PinKind) -> Path:
        return self.root / "pins" / f"{validate_key(owner)}-{kind}.json"

    def request_upload(self, key: str) -> None:
        """Record that the store lacks the stage's latest files. It is then not evicted."""
        if self.store:
            write_text(self.root / "uploads" / f"{validate_key(key)}.{uuid.uuid4().hex}", "")

    def list_upload_markers(self, key: str = "*") -> list[Path]:
        """Return a file for each `request_upload`, which its uploader deletes."""
        return list(self.root.glob(f"uploads/{key}.*"))

    def list_pending_uploads(self) -> set[str]:
        keys = (marker.stem for marker in self.list_upload_markers())
        return {key for key in keys if re.fullmatch(KEY_PATTERN, key)}

    def cancel_uploads(self) -> None:
        for marker in self.list_upload_markers():
            marker.unlink(missing_ok=True)

    def _read_file_system_time(self) -> float:
        """Return the time on the file system's clock, which may differ from this host's."""
        clock = self.root / "clock"
        clock.touch()
        return clock.stat().st_mtime

    def measure_usage(self) -> list[EntryUsage]:
        """Return the usage of every cached stage and dataset, least recently used first."""
        if not self.root.is_dir():
            return []
        now = self._read_file_system_time()
        pinned = self.list_pending_uploads()
        for path in self.root.glob("pins/*.json"):
            # Ignore a pin file that was just removed or is corrupt.
            with suppress(FileNotFoundError, ValueError):
                pinned.update(json.loads(path.read_bytes()))
        entries = []
        for directory in [*self.root.glob("stages/*"), *self.root.glob("data/*")]:
            # Skip an entry whose files a trainer replaces during the scan.
            with suppress(FileNotFoundError):
                stats = [path.lstat() for path in (directory, *directory.rglob("*"))]
                idle_seconds = now - max(stat.st_mtime for stat in stats)
                in_use = idle_seconds < _STALE_LEASE_SECONDS and is_leased(directory)
                size = sum(stat.st_size for stat in stats[1:])
                entries.append(
                    EntryUsage(directory, size, idle_seconds, in_use or directory.name in pinned)
                )
        return sorted(entries, key=lambda usage: -usage.idle_seconds)

    def evict(self, size_limit: int, min_idle_seconds: float) -> int:
        """Delete unneeded entries down to `size_limit` bytes, and return the bytes freed."""
        entries = self.measure_usage()
        excess = sum(usage.size for usage in entries) - size_limit
        freed = 0
        for usage in entries:
            if freed < excess and not usage.is_needed and usage.idle_seconds >= min_idle_seconds:
                # Rename before deleting, so that no reader sees a partial entry.
                temporary_path = usage.directory.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)
                with suppress(FileNotFoundError):
                    shutil.rmtree(usage.directory.rename(temporary_path))
                    freed += usage.size
        return freed


def get_cache_size_limit(option: str | None = None) -> int:
    return parse_size(option or os.environ.get("PSSP_OPT_CACHE_SIZE") or DEFAULT_SIZE_LIMIT)


def validate_key(key: str) -> str:
    """Return `key` if it is well formed. Keys come from a shared database, and become paths."""
    if not re.fullmatch(KEY_PATTERN, key):
        raise UserError(f"{key!r} is not a cache key. The study's records have been altered.")
    return key
