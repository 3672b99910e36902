"""The `pssp-opt` command. Commands import lazily, so that `--help` is fast."""

import io
import sys
from typing import Annotated

import typer

from pssp_opt.cli import (
    cache,
    cluster,
    confirm,
    data,
    export,
    models,
    reports,
    scoring,
    storage,
    studies,
    sweep,
)
from pssp_opt.cli.shared_options import add_shared_options
from pssp_opt.utils.errors import StudyFailed, UserError
from pssp_opt.utils.logs import enable_default_logging
from pssp_opt.utils.processes import reduce_garbage_collection

app = typer.Typer(
    help="Find, confirm and export the best hyperparameters for secondary-structure predictors.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (studies, cluster, confirm, sweep, reports, export, models, scoring):
    for name, command in group.COMMANDS.items():
        app.command(name)(add_shared_options(name, command))
app.add_typer(data.app, name="data")
app.add_typer(storage.app, name="storage")
app.add_typer(cache.app, name="cache")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"pssp-opt {version('pssp-opt')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    reduce_garbage_collection()
    enable_default_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Ids may hold characters that the locale cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="pssp-opt")
    except (UserError, StudyFailed, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        is_input_error = isinstance(error, UserError | PermissionError | NotADirectoryError)
        sys.exit(2 if is_input_error and not isinstance(error, StudyFailed) else 1)
