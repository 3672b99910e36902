"""Transactions that span several Optuna calls, on SQLite and PostgreSQL alike."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from sqlalchemy import Connection, Engine, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError, ProgrammingError, SQLAlchemyError

from pssp_opt.database import tables
from pssp_opt.database.formats import get_current_version
from pssp_opt.database.optuna_internals import get_engine, join_transaction
from pssp_opt.database.urls import StorageUrl
from pssp_opt.utils.errors import StudyFailed, UserError, prefix_errors, validate_format_version
from pssp_opt.utils.retry import retry_with_backoff

_T = TypeVar("_T")

CATALOGUE_LOCK = 0
"""The id of the lock on the schema and the list of studies. A study's lock id is its study id."""

_LOCK_NAMESPACE = 0x70737370
_LOCK_WAIT_SECONDS = 2
_LOCK_RETRY_TIMEOUT_SECONDS = 60
# PostgreSQL's SQLSTATE codes.
_DISK_FULL, _LOCK_NOT_AVAILABLE = "53100", "55P03"
# Without these timeouts, a call blocks for 15 minutes during a network partition.
_NETWORK_TIMEOUTS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}
_TIME_QUERIES = {
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400",
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())",
}
_POSTGRES_IDENTITY = text(
    "SELECT system_identifier || '/' || current_database() FROM pg_control_system()"
)


class DatabaseUnavailableError(UserError):
    """The database is down, unreachable or locked. A retry may succeed."""


class NoStudiesError(UserError):
    """The database has not been set up."""


class DatabaseLockedError(DatabaseUnavailableError):
    """Another process holds the lock."""


class DatabaseDiskError(StudyFailed, UserError):
    """The database's disk is full or failing.

    It is a `UserError` like every database error, but the command exits with status 1.
    """


class Database:
    """A connection to the SQLite file or PostgreSQL database that holds studies."""

    def __init__(
        self,
        url: StorageUrl,
        *,
        create: bool = False,
        idle_timeout: float = 60,
        owner_url: StorageUrl | None = None,
    ) -> None:
        """Open the database.

        PostgreSQL aborts a transaction, and releases its locks, after it is idle for `idle_timeout`
        seconds, as in a suspended process. `owner_url` is a login that may migrate the database.
        """
        self.url, self.owner_url = url, owner_url
        self._idle_timeout = idle_timeout
        self._dialect, self._engine_options = _build_engine_options(url)
        if url.sqlite_path and create:
            url.sqlite_path.parent.mkdir(parents=True, exist_ok=True)
        elif url.sqlite_path and not url.sqlite_path.exists():
            raise NoStudiesError(
                f"there is no study in {url}. Start one with `run`, or pass --dir."
            )
        self.storage = retry_while_locked(partial(self._open_storage, create))
        self.identity = retry_while_locked(self._read_identity)
        """Differs between a database and its copy, and survives a move or a change of address."""

    def close(self) -> None:
        get_engine(self.storage).dispose()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def open_transaction(
        self, *, lock: int | None = None, write: bool = False
    ) -> Iterator[Connection]:
        """Open a transaction, which this thread's calls to `storage` join."""
        with self._translate_errors(), get_engine(self.storage).begin() as connection:
            self._begin_transaction(connection, lock, write=write or lock is not None)
            with join_transaction(self.storage, connection):
                yield connection

    def _begin_transaction(self, connection: Connection, lock: int | None, *, write: bool) -> None:
        if self.url.sqlite_path:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            return
        # These parameters are transaction-local, for compatibility with poolers such as PgBouncer.
        connection.execute(
            text(
                "SELECT set_config('idle_in_transaction_session_timeout', :idle, true),"
                " set_config('lock_timeout', :wait, true)"
            ),
            {"idle": f"{self._idle_timeout * 1000:.0f}", "wait": f"{_LOCK_WAIT_SECONDS}s"},
        )
        if lock is not None:
            query = text(f"SELECT pg_advisory_xact_lock({_LOCK_NAMESPACE}, :lock)")
            connection.execute(query, {"lock": lock})

    def _open_storage(self, create: bool) -> RDBStorage:
        engine = create_engine(self._dialect, **self._engine_options)
        try:
            with self._translate_errors():
                if not self._has_schema(engine):
                    if not create:
                        raise NoStudiesError(
                            f"there is no study in {self.url}. Start one with `run`."
                        )
                    self._create_schema(engine)
                options = dict(self._engine_options)
                return RDBStorage(self._dialect, options, skip_table_creation=True)
        finally:
            engine.dispose()

    def _read_identity(self) -> str:
        if self.url.sqlite_path:
            return str(self.url.sqlite_path.stat().st_ino)
        with self.open_transaction() as connection:
            return str(connection.execute(_POSTGRES_IDENTITY).scalar_one())

    def _has_schema(self, engine: Engine) -> bool:
        with engine.connect() as connection:
            if not inspect(connection).has_table(tables.format_version.name):
                return False
            self.read_format_version(connection)
        return True

    def read_format_version(self, connection: Connection) -> int:
        """Return the database's format version. Raise `UserError` if a later release wrote it."""
        version: int = connection.execute(tables.format_version.select()).scalar_one()
        with prefix_errors(self.url):
            validate_format_version(version, get_current_version())
        return version

    def _create_schema(self, engine: Engine) -> None:
        with self._lock_schema(engine):
            if self._has_schema(engine):
                return
            get_engine(RDBStorage(self._dialect, dict(self._engine_options))).dispose()
            with engine.begin() as connection:
                self._begin_transaction(connection, None, write=True)
                tables.metadata.create_all(connection)
                connection.execute(
                    tables.format_version.insert(), {"version": get_current_version()}
                )

    @contextmanager
    def _lock_schema(self, engine: Engine) -> Iterator[None]:
        """Hold a lock while the schema is created.

        For SQLite it is a file lock, since the database's own would block the connections on which
        Optuna creates its tables.
        """
        if self.url.sqlite_path:
            with FileLock(f"{self.url.sqlite_path}.lock"):
                yield
        else:
            with engine.begin() as connection:
                self._begin_transaction(connection, CATALOGUE_LOCK, write=True)
                yield

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, StorageInternalError) as error:
            raise _to_user_error(error, self.url) from None


def read_database_time(connection: Connection) -> float:
    """Return the time on the database's clock, in seconds since 1970."""
    return float(connection.exec_driver_sql(_TIME_QUERIES[connection.dialect.name]).scalar_one())


def retry_while_locked(operation: Callable[[], _T]) -> _T:
    """Call `operation`, retrying for up to a minute while the database is locked."""
    return retry_with_backoff(
        operation, DatabaseLockedError, timeout_seconds=_LOCK_RETRY_TIMEOUT_SECONDS
    )


def _build_engine_options(url: StorageUrl) -> tuple[str, dict[str, Any]]:
    """Return a placeholder URL and the engine options for Optuna.

    The real address goes in the options, because Optuna formats the URL and may log it.
    """
    if path := url.sqlite_path:
        connect = partial(sqlite3.connect, path, _LOCK_WAIT_SECONDS, check_same_thread=False)
        return "sqlite:///studies", {"creator": connect}
    defaults = _NETWORK_TIMEOUTS | {"application_name": "pssp-opt", "prepare_threshold": None}
    arguments = defaults | url.to_connect_arguments()
    # Overrides the server's default. At a stricter level, a transaction's snapshot would be taken
    # before it gets the study's lock, and would miss the previous holder's writes.
    options = {"isolation_level": "READ COMMITTED", "pool_pre_ping": True}
    return "postgresql+psycopg://", {"connect_args": arguments, **options}


def _to_user_error(error: BaseException, url: StorageUrl) -> UserError:
    cause = error.__cause__ if isinstance(error, StorageInternalError) else error
    original = cause.orig if isinstance(cause, DBAPIError) else cause
    message = url.mask_secrets(" ".join(str(original).split())).rstrip(".")
    sqlite_code = getattr(original, "sqlite_errorname", "")
    sqlstate = getattr(original, "sqlstate", "")
    if sqlite_code.startswith("SQLITE_BUSY") or sqlstate == _LOCK_NOT_AVAILABLE:
        return DatabaseLockedError(f"{url} is locked by another process, perhaps a suspended one.")
    # SQLite reports an exceeded quota as an I/O error.
    if sqlite_code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or sqlstate == _DISK_FULL:
        return DatabaseDiskError(f"cannot use {url}: {message}. Check its disk's space and quota.")
    if sqlite_code or isinstance(cause, ProgrammingError):
        return UserError(f"cannot use {url}: {message}.")
    return DatabaseUnavailableError(
        f"cannot reach {url}: {message}. Check the URL, and that the server runs."
    )
