"""Restriction of a SQLite database to one host, since network file systems break its locks."""

import socket
import time

from sqlalchemy import Connection

from pssp_opt.database import heartbeats
from pssp_opt.database.connection import Database, retry_while_locked
from pssp_opt.utils.errors import UserError

MULTI_HOST_ADVICE = (
    "For several hosts, use PostgreSQL: `pssp-opt storage start --listen HOST` runs one without "
    "root, and `pssp-opt storage copy NAME` moves a study into it."
)
_HEARTBEATS_TO_WAIT = 3


def reject_other_host(database: Database, connection: Connection) -> None:
    """Raise `UserError` if a worker on another host is registered in a SQLite database."""
    for worker in _list_remote_workers(database, connection):
        raise UserError(
            f"{database.url} is in use on {worker.host}, and SQLite cannot be shared between "
            f"hosts. Run this command there. {MULTI_HOST_ADVICE}"
        )


def take_over_from_other_hosts(database: Database) -> None:
    """Unregister other hosts' dead workers from SQLite, and raise `UserError` if any is alive.

    Their clocks may differ from this host's, so this waits for a heartbeat to change.
    """

    def read_remote_workers() -> list[heartbeats.WorkerRow]:
        with database.open_transaction() as connection:
            return _list_remote_workers(database, connection)

    if not (database.url.sqlite_path and (initial_rows := retry_while_locked(read_remote_workers))):
        return
    time.sleep(
        _HEARTBEATS_TO_WAIT
        * max(heartbeats.get_heartbeat_interval(worker.grace) for worker in initial_rows)
    )

    def unregister_dead_workers() -> None:
        with database.open_transaction(write=True) as connection:
            for worker in set(initial_rows) & set(_list_remote_workers(database, connection)):
                heartbeats.update_worker(connection, worker.worker_id, has_left=True)
            reject_other_host(database, connection)

    retry_while_locked(unregister_dead_workers)


def _list_remote_workers(database: Database, connection: Connection) -> list[heartbeats.WorkerRow]:
    if not database.url.sqlite_path:
        return []
    return [
        w for w in heartbeats.list_registered_workers(connection) if w.host != socket.gethostname()
    ]
