"""Running a private PostgreSQL server, and setting up, migrating and copying databases."""

from pathlib import Path

from pssp_opt.database import migrations
from pssp_opt.database.connection import Database
from pssp_opt.database.copying import copy_study
from pssp_opt.database.postgres import PostgresServer
from pssp_opt.database.team_sql import set_up_for_team
from pssp_opt.database.workspace import STORAGE_FILE, Workspace, get_default_url, read_url
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import resolve_state_directory


def start_server(
    state_directory: Path | None, listen: str | None, port: int | None, *, force: bool
) -> str:
    """Start the state directory's PostgreSQL server, and return a message with its URL."""
    server = PostgresServer(resolve_state_directory(state_directory))
    lines = [
        f"PostgreSQL runs at {server.start(listen, port, force=force)}",
        f"The URL with its password is in {server.state_directory / STORAGE_FILE}",
    ]
    if (sqlite := get_default_url(server.state_directory).sqlite_path) and sqlite.exists():
        lines.append(f"Studies in {sqlite} stay there until `pssp-opt storage copy NAME`.")
    return "\n".join(lines)


def stop_server(state_directory: Path | None) -> bool:
    """Stop the state directory's PostgreSQL server. Returns False if it was not running."""
    return PostgresServer(resolve_state_directory(state_directory)).stop()


def copy_to_storage(
    name: str, source: str | None, target: str | None, state_directory: Path | None
) -> str:
    """Copy study `name` from the `source` database to `target`, and return a message."""
    workspace = Workspace.locate(state_directory, target)
    source_url = read_url(source) if source else get_default_url(workspace.directory)
    if source_url == workspace.url:
        raise UserError(
            f"--from and --to are both {source_url}. Run `storage start` first, or pass --to URL."
        )
    with Database(source_url) as source_database, workspace.open_writable_database() as destination:
        trial_count = copy_study(name, source_database, destination)
    return f"Copied {name!r}, with {trial_count} trial(s), to {workspace.url}"


def set_up_storage(state_directory: Path | None, storage: str | None) -> str:
    """Create the tables, roles and views in a team's PostgreSQL, and return a message."""
    url = Workspace.locate(state_directory, storage).url
    set_up_for_team(url)
    return f"{url} is set up. Grant people the role pssp_worker or pssp_reader."


def migrate_storage(state_directory: Path | None, storage: str | None) -> str | None:
    """Upgrade the database's format. Returns a message if it was already current."""
    workspace = Workspace.locate(state_directory, storage)
    with Database(workspace.url, owner_url=workspace.owner_url) as database:
        if migrations.migrate(database):
            return None
        return f"{database.url} is already in the current format."
