"""Installing the roles and views of `storage/` in a PostgreSQL database."""

from sqlalchemy import Connection

from pssp_opt.database.connection import CATALOGUE_LOCK, Database
from pssp_opt.database.urls import StorageUrl
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import get_resource_directory


def set_up_for_team(url: StorageUrl) -> None:
    """Install the roles and views.

    This is idempotent. `url` must log in as the database's owner, with permission to create roles.
    """
    if url.sqlite_path:
        raise UserError(f"roles and views need PostgreSQL, not {url}. Pass --storage.")
    with (
        Database(url, create=True) as database,
        database.open_transaction(lock=CATALOGUE_LOCK) as sql,
    ):
        for name in ("views.sql", "roles.sql"):
            run_built_in_sql(sql, name)


def run_built_in_sql(connection: Connection, name: str) -> None:
    script = (get_resource_directory("sql") / name).read_text(encoding="utf-8")
    connection.exec_driver_sql(script, execution_options={"no_parameters": True})
