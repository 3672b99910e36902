"""A user's state directory and its database."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from pssp_opt.cache.artifact_store import ArtifactStore, get_selected_store
from pssp_opt.cache.directory import Cache
from pssp_opt.database.connection import Database
from pssp_opt.database.urls import StorageUrl
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.files import resolve_state_directory, sanitize_file_name

STORAGE_VARIABLE = "PSSP_OPT_STORAGE"
STORAGE_FILE, OWNER_FILE = "storage.url", "storage-admin.url"


@dataclass(frozen=True)
class Workspace:
    """The state directory, which holds the cache and logs, and the URL of the studies' database."""

    directory: Path
    url: StorageUrl
    url_file: Path | None = None
    """The directory's `storage.url`, if the URL was read from it."""
    store: ArtifactStore | None = None

    @staticmethod
    def locate(
        directory: str | Path | None = None,
        storage: str | None = None,
        artifacts: str | Path | None = None,
    ) -> "Workspace":
        """Find the state directory, its database and its artifact store.

        The database is the first of: `storage`, `PSSP_OPT_STORAGE`, the directory's private
        PostgreSQL server, and SQLite in the directory.
        """
        root, store = resolve_state_directory(directory), get_selected_store(artifacts)
        storage = storage or os.environ.get(STORAGE_VARIABLE)
        if not storage and (root / STORAGE_FILE).exists():
            return Workspace(root, read_url(f"@{root / STORAGE_FILE}"), root / STORAGE_FILE, store)
        return Workspace(root, read_url(storage) if storage else get_default_url(root), store=store)

    @property
    def cache(self) -> Cache:
        return replace(Cache.from_state_directory(self.directory), store=self.store)

    @property
    def owner_url(self) -> StorageUrl | None:
        """The login that may migrate the database, if it is this directory's private server."""
        file = self.directory / OWNER_FILE
        url = read_url(f"@{file}") if self.url_file and os.access(file, os.R_OK) else None
        return url if url and url.is_same_database(self.url) else None

    def open_writable_database(self, idle_timeout: float = 60) -> Database:
        """Open the database, creating it if necessary. It can be migrated if the user owns it."""
        return Database(self.url, create=True, idle_timeout=idle_timeout, owner_url=self.owner_url)

    def get_log_directory(self, study: str) -> Path:
        return self.directory / "logs" / sanitize_file_name(study)


def get_default_url(state_directory: Path) -> StorageUrl:
    return StorageUrl.from_sqlite_path(state_directory / "studies.db")


def read_url(storage: str) -> StorageUrl:
    """Parse a URL, or read it from `@FILE`, which keeps its password out of the process list."""
    if not storage.startswith("@"):
        return StorageUrl.parse(storage)
    path = Path(storage[1:]).expanduser()
    with prefix_errors(path):
        try:
            return StorageUrl.parse(path.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError):
            raise UserError("the storage URL cannot be read from this file.") from None
