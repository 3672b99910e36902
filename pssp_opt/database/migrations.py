"""Migration of a database from an earlier format version to the current one."""

import logging

from sqlalchemy import Connection, column, table, text

from pssp_opt.database import heartbeats, tables
from pssp_opt.database.connection import (
    CATALOGUE_LOCK,
    Database,
    read_database_time,
    retry_while_locked,
)
from pssp_opt.database.formats import ATTRIBUTE, get_current_version, upgrade_attributes
from pssp_opt.database.single_host import take_over_from_other_hosts
from pssp_opt.database.study_attributes import (
    add_attribute_backups,
    read_attributes,
    write_attributes,
)
from pssp_opt.database.team_sql import run_built_in_sql
from pssp_opt.utils.errors import UserError, prefix_errors

_study_attributes = table("study_system_attributes", column("study_id"), column("key"))
_IS_OWNER = text(
    "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'pssp_format'::regclass"
)
_HAS_VIEWS = text("SELECT to_regclass('pssp_trials') IS NOT NULL")
_SERVER_START_TIME = text("SELECT extract(epoch FROM pg_postmaster_start_time())")

_log = logging.getLogger(__name__)


def migrate(database: Database) -> bool:
    """Upgrade the database to the current format, and back up its studies' attributes.

    Call it before writing a study. Returns False if the format was already current.
    """
    take_over_from_other_hosts(database)
    is_upgraded = _upgrade_format(database)
    add_attribute_backups(database)
    return is_upgraded


def _upgrade_format(database: Database) -> bool:
    """Upgrade the format in one transaction. Returns False if it was already current."""

    def is_current() -> bool:
        with database.open_transaction() as connection:
            return database.read_format_version(connection) == get_current_version()

    def upgrade_if_outdated() -> bool:
        with database.open_transaction(lock=CATALOGUE_LOCK) as connection:
            version = database.read_format_version(connection)
            if version == get_current_version():
                return False
            with prefix_errors(
                f"{database.url} has format version {version}, from an earlier release"
            ):
                _require_exclusive_access(connection)
            _rewrite_studies(database, connection)
            if connection.dialect.name == "postgresql" and connection.scalar(_HAS_VIEWS):
                run_built_in_sql(connection, "views.sql")
            connection.execute(tables.format_version.update().values(version=get_current_version()))
        _log.info(
            f"Migrated {database.url} from format version {version} to {get_current_version()}."
        )
        return True

    if retry_while_locked(is_current):
        return False
    if database.owner_url:
        with Database(database.owner_url) as owner_database:
            return _upgrade_format(owner_database)
    return retry_while_locked(upgrade_if_outdated)


def _require_exclusive_access(connection: Connection) -> None:
    reachable_since = 0.0
    if connection.dialect.name == "postgresql":
        if not connection.scalar(_IS_OWNER):
            raise UserError(
                "its owner must run `pssp-opt storage migrate`. Until then it can only be read."
            )
        # Block worker registration until the commit. SQLite's write lock already does.
        connection.exec_driver_sql(f"LOCK TABLE {tables.workers.name} IN EXCLUSIVE MODE")
        # Workers survive an outage, so heartbeats missed during one do not count.
        reachable_since = float(connection.execute(_SERVER_START_TIME).scalar_one())
    current_time = read_database_time(connection)
    workers = heartbeats.list_registered_workers(connection)
    if alive := [worker for worker in workers if worker.is_alive(current_time, reachable_since)]:
        hosts = ", ".join(sorted({worker.host for worker in alive}))
        raise UserError(
            f"{len(alive)} of that release's workers still run, on {hosts}. Let them finish, or "
            "`pssp-opt stop` their studies, and try again. One that has died counts as running "
            "for its study's `grace`, and again for as long after the server starts."
        )


def _rewrite_studies(database: Database, connection: Connection) -> None:
    storage, rows = database.storage, _study_attributes
    for study in storage.get_all_studies():
        study_id = storage.get_study_id_from_name(study.study_name)
        if ATTRIBUTE not in (stored := read_attributes(database, study_id)):
            continue
        with prefix_errors(f"study {study.study_name!r}"):
            attributes = upgrade_attributes(stored)
        write_attributes(database, study_id, attributes)
        is_dropped = rows.c.key.not_in(list(attributes))
        connection.execute(rows.delete().where(rows.c.study_id == study_id, is_dropped))
