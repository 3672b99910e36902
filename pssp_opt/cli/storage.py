"""Commands for the database."""

import threading
from typing import Annotated

import typer
from typer import Option

from pssp_opt.cli import options
from pssp_opt.utils.signals import catch_stop_signals

app = typer.Typer(help="Run a private PostgreSQL server, and copy studies.", no_args_is_help=True)


@app.command("start")
def start_postgres(
    listen: Annotated[
        str | None, Option(metavar="HOST", help="Accept other hosts at this name or address.")
    ] = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="[default: a free one]")] = None,
    foreground: Annotated[
        bool, Option("--foreground", help="Run until signalled, then stop the server.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Start although it was not stopped on another host.")
    ] = False,
    state_directory: options.StateDirectory = None,
) -> None:
    """Start the state directory's PostgreSQL, without root. Later commands here use it."""
    from pssp_opt.api.storage import start_server, stop_server

    signalled = threading.Event()
    with catch_stop_signals(lambda _: signalled.set()):
        print(start_server(state_directory, listen, port, force=force), flush=True)
        if foreground:
            signalled.wait()
            stop_server(state_directory)


@app.command("stop")
def stop_postgres(state_directory: options.StateDirectory = None) -> None:
    """Stop the state directory's PostgreSQL. Its studies are kept."""
    from pssp_opt.api.storage import stop_server

    print("Stopped." if stop_server(state_directory) else "It was not running.")


@app.command("copy")
def copy_study(
    name: options.StudyName,
    source: Annotated[
        str | None, Option("--from", metavar="URL", help="[default: the default SQLite file]")
    ] = None,
    target: Annotated[
        str | None, Option("--to", metavar="URL", help="[default: the storage in use]")
    ] = None,
    state_directory: options.StateDirectory = None,
) -> None:
    """Copy a study to another database, where `run` continues it."""
    from pssp_opt.api.storage import copy_to_storage

    print(copy_to_storage(name, source, target, state_directory))


@app.command("setup")
def set_up_database(
    state_directory: options.StateDirectory = None, storage: options.Storage = None
) -> None:
    """Create the tables, roles and views in a team's PostgreSQL, as its owner."""
    from pssp_opt.api.storage import set_up_storage

    print(set_up_storage(state_directory, storage))


@app.command("migrate")
def migrate_database(
    state_directory: options.StateDirectory = None, storage: options.Storage = None
) -> None:
    """Update a database that an earlier release wrote, as its owner."""
    from pssp_opt.api.storage import migrate_storage

    if message := migrate_storage(state_directory, storage):
        print(message)
