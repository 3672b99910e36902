"""Serving the dashboard."""

import os
from collections.abc import Callable
from pathlib import Path

from pssp_opt.database.connection import Database
from pssp_opt.database.studies import list_study_names
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.advice.commands import build_location_options
from pssp_opt.reports.dashboard.server import create_dashboard_server
from pssp_opt.utils.errors import UserError


def serve_dashboard(
    port: int, state_directory: Path | None, storage: str | None, on_message: Callable[[str], None]
) -> None:
    """Serve the dashboard on loopback until interrupted. `on_message` receives its address."""
    workspace = Workspace.locate(state_directory, storage)
    url, location = workspace.url, build_location_options(state_directory, storage)
    # Only the default directory may be missing: a dashboard can start before the first run.
    is_from_environment = url.sqlite_path and not storage and os.environ.get("PSSP_OPT_DIR")
    if (state_directory or is_from_environment) and not workspace.directory.is_dir():
        raise UserError(
            f"there is no directory {workspace.directory}. Pass the directory of your studies as "
            "--dir, or create it first."
        )
    if storage and url.sqlite_path and not url.sqlite_path.exists():
        raise UserError(f"there is no database {url}. Check --storage, or `run` a study in it.")
    with (
        Database(url, create=True) as database,
        create_dashboard_server(database, port, workspace.directory, location) as server,
    ):
        on_message(f"Serving {url} at http://127.0.0.1:{server.server_port}/ until Ctrl-C.")
        if not list_study_names(database):
            on_message("It holds no study yet. If yours are elsewhere, pass --dir.")
        server.serve_forever()
