"""Worker registration and heartbeats, from which dead workers are detected."""

import os
import socket
from dataclasses import dataclass

from sqlalchemy import Connection

from pssp_opt.database.connection import read_database_time
from pssp_opt.database.tables import workers
from pssp_opt.utils.processes import get_process_identity, is_known_dead

_MAX_HEARTBEAT_INTERVAL_SECONDS = 5.0
_HEARTBEATS_PER_TIMEOUT = 8


@dataclass(frozen=True)
class WorkerRow:
    """One worker's row in the database: where it runs, and when it last sent a heartbeat.

    Times are seconds since 1970 on the database's clock.
    """

    worker_id: str
    study_id: int
    host: str
    pid: int
    identity: str
    device: str
    grace: float
    """The heartbeat timeout in seconds."""
    started: float
    heartbeat: float
    proposing_since: float | None = None
    has_left: bool = False
    """Whether it has exited or has been declared dead."""

    def is_alive(self, current_time: float, reachable_since: float = 0.0) -> bool:
        """Return whether the worker's heartbeat timeout has not expired at `current_time`.

        The timeout runs from `reachable_since` at the earliest, since the database may have been
        down before. A process that is known to be dead is not alive, regardless of its heartbeat.
        """
        elapsed_seconds = current_time - max(self.heartbeat, reachable_since)
        return elapsed_seconds <= self.grace and not is_known_dead(self.identity)


def get_heartbeat_interval(heartbeat_timeout: float) -> float:
    return min(_MAX_HEARTBEAT_INTERVAL_SECONDS, heartbeat_timeout / _HEARTBEATS_PER_TIMEOUT)


def list_registered_workers(connection: Connection, study_id: int | None = None) -> list[WorkerRow]:
    """List the workers that have neither exited nor been declared dead, oldest first."""
    query = workers.select().where(~workers.c.has_left).order_by(workers.c.started)
    if study_id is not None:
        query = query.where(workers.c.study_id == study_id)
    return [WorkerRow(**row) for row in connection.execute(query).mappings()]


def register_worker(
    connection: Connection, worker_id: str, study_id: int, device: str, heartbeat_timeout: float
) -> None:
    current_time, host = read_database_time(connection), socket.gethostname()
    row = WorkerRow(
        worker_id,
        study_id,
        host,
        os.getpid(),
        get_process_identity(),
        device,
        heartbeat_timeout,
        current_time,
        current_time,
    )
    connection.execute(workers.delete().where(workers.c.worker_id == worker_id))
    connection.execute(workers.insert(), vars(row))


def update_worker(connection: Connection, worker_id: str, **values: object) -> None:
    connection.execute(workers.update().where(workers.c.worker_id == worker_id).values(values))
