"""Commands for the stage cache."""

from typing import Annotated

import typer

from pssp_opt.cli import options
from pssp_opt.cli.output import print_json
from pssp_opt.utils.units import format_size

app = typer.Typer(help="Inspect and clean the stage cache.", no_args_is_help=True)


@app.command("info")
def show_cache_info(
    as_json: options.AsJson = False,
    state_directory: options.StateDirectory = None,
    cache_size: options.CacheSize = None,
) -> None:
    """Show the cache's size, and how much of it `clean` would free."""
    from pssp_opt.api.cache import measure_cache

    info = measure_cache(state_directory, cache_size)
    if as_json:
        print_json(info)
    else:
        size, limit = format_size(info["bytes"]), format_size(info["cap_bytes"])
        print(f"{info['folder']}: {size} of {limit}, in {info['entries']} entries")
        print(f"Running, interrupted and best trials need {format_size(info['needed_bytes'])}.")


@app.command("clean")
def evict_entries(
    keep: Annotated[
        str, typer.Option(metavar="SIZE", help="Stop at this size, keeping the most recently used.")
    ] = "0",
    with_best: Annotated[
        bool,
        typer.Option("--all", help="Also delete the best trials' weights and pending uploads."),
    ] = False,
    state_directory: options.StateDirectory = None,
) -> None:
    """Delete what no running, interrupted or best trial needs."""
    from pssp_opt.api.cache import clean_cache

    print(f"Freed {format_size(clean_cache(state_directory, keep, with_best=with_best))}.")
