"""Commands that build and inspect datasets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from pssp_opt.cli import options
from pssp_opt.cli.output import print_json

if TYPE_CHECKING:
    from pssp_opt.api.datasets import BuiltDataset

app = Typer(help="Import, fetch, inspect, split and filter datasets.", no_args_is_help=True)

OutFile = Annotated[Path, Option(metavar="FILE.parquet", help="The dataset to write.")]


@app.command("import")
def import_dataset(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Files and directories.")],
    out: OutFile,
    allow_drops: Annotated[
        bool, Option("--allow-drops", help="Leave out chains that do not pair, and list them.")
    ] = False,
    states: Annotated[
        int | None, Option(metavar="3|8", help="The state count, if it is mixed or ambiguous.")
    ] = None,
    read_as: options.ReadAs = None,
    embeddings: options.Embeddings = None,
    force: options.Force = False,
) -> None:
    """Pair profiles with labels, and write them as a dataset."""
    from pssp_opt.api.datasets import build_imported_dataset

    arguments = (inputs, allow_drops, states, read_as or (), embeddings or (), out)
    _write_dataset(out, force, partial(build_imported_dataset, *arguments))


@app.command("fetch")
def download_datasets(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="cullpdb or cb513. [default: both]")
    ] = None,
    out: options.Out = Path(),
    server: Annotated[str | None, Option(metavar="URL", help="A mirror of Zenodo.")] = None,
    force: options.Force = False,
) -> None:
    """Download the CullPDB and CB513 arrays from Zenodo, and import them."""
    from pssp_opt.api.datasets import fetch_datasets, format_written_dataset

    for path, built in fetch_datasets(names or (), out, server, force=force):
        print(format_written_dataset(path, built))


@app.command("info")
def show_dataset_info(data: options.SingleDataset, as_json: options.AsJson = False) -> None:
    """Count a dataset's chains, lengths, states, splits and duplicates."""
    from pssp_opt.api.datasets import describe_data, format_description

    description = describe_data(data)
    if as_json:
        print_json(description)
    else:
        print(format_description(description))


@app.command("split")
def split_dataset(
    data: options.SingleDataset,
    out: OutFile,
    valid: Annotated[float, Option(min=0, max=1, help="The fraction of chains.")] = 0.1,
    test: Annotated[float, Option(min=0, max=1, help="The fraction of chains.")] = 0.1,
    seed: Annotated[int, Option(help="The random seed of the split.")] = 0,
    force: options.Force = False,
    state_directory: options.StateDirectory = None,
) -> None:
    """Split a dataset, keeping each family of homologues together."""
    from pssp_opt.api.datasets import build_split_dataset

    _write_dataset(
        out, force, partial(build_split_dataset, data, valid, test, seed, state_directory)
    )


@app.command("filter")
def filter_dataset(
    data: options.SingleDataset,
    against: Annotated[list[str], Option(metavar="DATA", help="A test set. Repeatable.")],
    out: OutFile,
    force: options.Force = False,
    state_directory: options.StateDirectory = None,
) -> None:
    """Leave out the duplicates and homologues of other datasets' chains."""
    from pssp_opt.api.datasets import build_filtered_dataset

    _write_dataset(out, force, partial(build_filtered_dataset, data, against, state_directory))


def _write_dataset(path: Path, force: bool, build: Callable[[], "BuiltDataset"]) -> None:
    from pssp_opt.api.datasets import build_and_write, format_written_dataset

    print(format_written_dataset(path, build_and_write(path, force, build)))
