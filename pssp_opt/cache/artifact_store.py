"""The artifact store: an S3 prefix or a directory, through which hosts exchange cache entries."""

import logging
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import PARTIAL_PREFIX

ARTIFACTS_VARIABLE = "PSSP_OPT_ARTIFACTS"

_MIN_RETRY_SECONDS = 2.0
# Requests that time out take at most this fraction of a trainer's time.
_MAX_FAILING_FRACTION = 0.1
_MAX_RETRY_SECONDS = 300.0

_selected_url: ContextVar[str | None] = ContextVar("artifacts", default=None)
_log = logging.getLogger(__name__)


class StoreUnavailableError(Exception):
    """A request to the artifact store failed. Its message holds no text from the server."""


class ArtifactStore:
    """Reads and writes named objects. After a failure, requests fail at once for a while."""

    def __init__(self, url: str) -> None:
        """`url` is a result of `parse_artifacts_url`."""
        self.url = url
        self.is_s3 = url.startswith("s3://")
        self._retry_at = 0.0
        self._is_available = True

    @cached_property
    def _file_system(self) -> Any:
        import fsspec

        if not self.is_s3:
            return fsspec.filesystem("file", auto_mkdir=True)
        file_system = fsspec.filesystem(
            "s3",
            skip_instance_cache=True,
            use_listings_cache=False,
            config_kwargs={"retries": {"mode": "standard", "total_max_attempts": 2}},
        )
        # Callers retry, and the libraries' defaults would hold up training for minutes.
        file_system.retries = 1
        return file_system

    @contextmanager
    def _request(self) -> Iterator[Any]:
        if (started_at := time.monotonic()) < self._retry_at:
            raise StoreUnavailableError(f"{self.url} is unavailable")
        try:
            yield self._file_system
        # botocore's and aiohttp's errors have no common base class.
        except Exception as error:
            # Only the type, since the text may hold a key's id or an endpoint's password.
            message = f"{self.url} is unavailable ({type(error).__name__})"
            delay = min((time.monotonic() - started_at) / _MAX_FAILING_FRACTION, _MAX_RETRY_SECONDS)
            self._retry_at = time.monotonic() + max(delay, _MIN_RETRY_SECONDS)
            if self._is_available:
                _log.warning(f"The artifact store {message}. Continuing with the local cache.")
            self._is_available = False
            raise StoreUnavailableError(message) from error
        if not self._is_available:
            _log.info("The artifact store is available again.")
        self._is_available = True

    def allow_retry(self) -> None:
        """Send the next request, even if one has just failed."""
        self._retry_at = 0.0

    def validate_access(self) -> None:
        """Raise `UserError` if the store rejects writes. An outage is not an error."""
        name = f"claims/{uuid.uuid4().hex}"
        self.allow_retry()
        with suppress(StoreUnavailableError):
            with self._request() as file_system:
                rejection = _try_write(file_system, f"{self.url}/{name}")
            if rejection:
                raise UserError(
                    f"--artifacts: cannot write to {self.url} ({rejection}). Check that the "
                    "bucket or directory exists, and that this host's credentials allow writing."
                )
            self.delete(name)

    def list_names(self, prefix: str, pattern: str) -> list[str]:
        """Return the sorted names directly under `prefix` that match the regular expression."""
        paths = []
        with self._request() as file_system, suppress(FileNotFoundError):
            paths = file_system.ls(f"{self.url}/{prefix}", detail=False)
        names = (path.rstrip("/").rpartition("/")[2] for path in paths)
        return sorted(name for name in names if re.fullmatch(pattern, name))

    def read_bytes(self, name: str) -> bytes | None:
        with self._request() as file_system, suppress(FileNotFoundError):
            return bytes(file_system.cat_file(f"{self.url}/{name}"))
        return None

    def write_bytes(self, name: str, content: bytes) -> None:
        with self._request() as file_system:
            file_system.pipe_file(f"{self.url}/{name}", content)

    def download(self, name: str, path: Path) -> bool:
        """Copy an object to `path`, and return whether it exists. The caller must verify it."""
        with self._request() as file_system, suppress(FileNotFoundError):
            file_system.get_file(f"{self.url}/{name}", str(path))
            return True
        return False

    def upload(self, path: Path, name: str) -> None:
        """Replace an object atomically. Raises `FileNotFoundError` if `path` has been deleted."""
        target = f"{self.url}/{name}"
        with self._request() as file_system:
            try:
                if self.is_s3:
                    # s3fs holds `max_concurrency` parts of 50 MB in memory.
                    file_system.put_file(str(path), target, max_concurrency=4)
                else:
                    _copy_atomically(file_system, path, target)
                return
            except FileNotFoundError:
                if path.exists():
                    raise
        raise FileNotFoundError(path)

    def delete(self, name: str) -> None:
        with self._request() as file_system, suppress(FileNotFoundError):
            file_system.rm_file(f"{self.url}/{name}")


def _try_write(file_system: Any, url: str) -> str | None:
    """Write an empty object. Returns the error's type if a retry could not succeed."""
    try:
        file_system.pipe_file(url, b"")
    except Exception as error:
        name = type(error).__name__
        # botocore is optional, so its errors are matched by name.
        if isinstance(
            error, PermissionError | FileNotFoundError | FileExistsError | NotADirectoryError
        ) or re.search("Credentials|ProfileNotFound|ParamValidation", name):
            return name
        raise
    return None


def _copy_atomically(file_system: Any, path: Path, target: str) -> None:
    partial = Path(target).with_name(PARTIAL_PREFIX + uuid.uuid4().hex)
    try:
        file_system.put_file(str(path), str(partial))
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def parse_artifacts_url(url: str | Path) -> str:
    """Return `s3://BUCKET/PREFIX` or an absolute directory. No error repeats `url`."""
    text = str(url)
    if text.startswith("s3://"):
        if re.search(r"[@:?#]", text.removeprefix("s3://")):
            raise UserError(
                "--artifacts must hold no credentials, port or query. Give s3://BUCKET/PREFIX, and "
                "use ~/.aws/credentials or AWS_* variables, such as AWS_ENDPOINT_URL, for the rest."
            )
        if not re.fullmatch(r"s3://\w[\w.-]*(/(?!\.+(/|$))[^/\n]+)*/?", text):
            raise UserError("--artifacts: expected s3://BUCKET or s3://BUCKET/PREFIX.")
        if find_spec("s3fs") is None:
            raise UserError("--artifacts s3://... needs an extra: pip install 'pssp-opt[s3]'")
        return text.rstrip("/")
    if re.match(r"(?!file:///)[\w+.-]+:", text) or "::" in text:
        raise UserError("--artifacts takes s3://BUCKET/PREFIX or a directory, and no other scheme.")
    return str(Path(text.removeprefix("file://")).expanduser().resolve())


@cache
def open_store(url: str) -> ArtifactStore:
    """Return this process's one store for a parsed `url`."""
    return ArtifactStore(url)


@contextmanager
def use_artifacts(url: str | Path | None) -> Iterator[None]:
    """Select the store of the caches that this thread opens in the block. None changes nothing."""
    token = _selected_url.set(parse_artifacts_url(url) if url else _selected_url.get())
    try:
        yield
    finally:
        _selected_url.reset(token)


def get_selected_store(url: str | Path | None = None) -> ArtifactStore | None:
    """Return the store of `url`, or else of `use_artifacts` or `PSSP_OPT_ARTIFACTS`, if any."""
    url = url or _selected_url.get() or os.environ.get(ARTIFACTS_VARIABLE)
    return open_store(parse_artifacts_url(url)) if url else None
