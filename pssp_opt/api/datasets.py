"""Building and inspecting datasets.

The public calls return DataFrames. The commands use the `build_*` functions, and skip pandas.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pssp_opt.cache.directory import Cache
from pssp_opt.data.description import DatasetDescription, describe_dataset
from pssp_opt.data.frames import (
    Data,
    Datasets,
    as_dataset,
    build_frame,
    format_dataset_name,
    index_by_name,
)
from pssp_opt.data.parquet import Dataset, write_dataset
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names
from pssp_opt.utils.files import (
    FileNames,
    check_output_file,
    reject_existing_file,
    resolve_state_directory,
    to_name_list,
)
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.utils.tables import format_text_table, to_single_line

if TYPE_CHECKING:
    import pandas as pd

BuiltDataset = tuple[Dataset, list[str]]
"""A new dataset, and lines that say what was read or left out."""

_log = logging.getLogger(__name__)


@use_default_logging
def read_data(data: Data) -> "pd.DataFrame":
    """Read a dataset, such as "sample:test", into a DataFrame with a row per chain."""
    return build_frame(as_dataset(data))


@use_default_logging
def describe_data(data: Data) -> DatasetDescription:
    """Count a dataset's chains, lengths, states, splits and duplicates, as `data info` does."""
    return describe_dataset(as_dataset(data))


@use_default_logging
def import_data(
    inputs: FileNames,
    out: str | Path | None = None,
    *,
    allow_drops: bool = False,
    states: int | None = None,
    read_as: str | Sequence[str] = (),
    embeddings: FileNames = (),
    force: bool = False,
) -> "pd.DataFrame":
    """Pair the profiles and labels in files and directories, as `data import` does."""
    return _build_dataframe(
        out,
        force,
        lambda: build_imported_dataset(
            inputs, allow_drops, states, to_name_list(read_as), embeddings, out
        ),
    )


@use_default_logging
def split_data(
    data: Data,
    out: str | Path | None = None,
    *,
    valid: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    force: bool = False,
    folder: str | Path | None = None,
) -> "pd.DataFrame":
    """Split a dataset, keeping each family of homologues together, as `data split` does."""
    return _build_dataframe(
        out, force, lambda: build_split_dataset(data, valid, test, seed, folder)
    )


@use_default_logging
def filter_data(
    data: Data,
    out: str | Path | None = None,
    *,
    against: Datasets,
    force: bool = False,
    folder: str | Path | None = None,
) -> "pd.DataFrame":
    """Leave out the duplicates and homologues of other datasets' chains, as `data filter` does."""
    return _build_dataframe(out, force, lambda: build_filtered_dataset(data, against, folder))


def build_imported_dataset(
    inputs: FileNames,
    allow_drops: bool,
    state_count: int | None,
    read_as: Collection[str],
    embeddings: FileNames = (),
    out: str | Path | None = None,
) -> BuiltDataset:
    from pssp_opt.data.importing import import_files

    validate_names("number of states", [str(state_count or 8)], ("3", "8"))
    imported = import_files(
        to_name_list(inputs),
        allow_drops=allow_drops,
        state_count=state_count,
        read_as=read_as,
        embedding_files=to_name_list(embeddings),
        output_directory=Path(out).expanduser().parent if out else None,
    )
    return imported.dataset, imported.summary


def build_split_dataset(
    data: Data, valid: float, test: float, seed: int, state_directory: str | Path | None
) -> BuiltDataset:
    from pssp_opt.data.homology.family_splits import split_by_family

    if not (0 <= valid <= 1 and 0 <= test <= 1):
        raise UserError(f"valid and test must be from 0 to 1, got {valid} and {test}.")
    dataset = as_dataset(data)
    cache = Cache.from_state_directory(resolve_state_directory(state_directory))
    with prefix_errors(format_dataset_name(data)):
        return split_by_family(dataset, valid, test, cache.homology, seed), []


def build_filtered_dataset(
    data: Data, against: Datasets, state_directory: str | Path | None
) -> BuiltDataset:
    from pssp_opt.data.homology.phmmer import mark_relatives

    dataset = as_dataset(data)
    cache = Cache.from_state_directory(resolve_state_directory(state_directory))
    if not (references := list(index_by_name(against).values())):
        raise UserError("against needs at least one dataset.")
    others = [as_dataset(other).chains.get_sequences() for other in references]
    sequences = dataset.chains.get_sequences()
    first, *rest = (mark_relatives(sequences, other, cache.homology)[0] for other in others)
    related = sum(rest, first)
    if related.all():
        names = ", ".join(map(format_dataset_name, references))
        raise UserError(f"{format_dataset_name(data)}: every chain has a relative in {names}.")
    note = f"Left out {related.sum():,} of {len(sequences):,} chains as relatives."
    return dataset.select(~related), [note]


def fetch_datasets(
    names: Sequence[str], output_directory: Path, server_url: str | None, *, force: bool
) -> Iterator[tuple[Path, BuiltDataset]]:
    """Download, import and write the named datasets, or all. Yields each after it is written."""
    from pssp_opt.data.fetch import ARRAY_FILE_NAMES, ZENODO_URL, download_array, import_array

    validate_names("dataset", names, ARRAY_FILE_NAMES)
    paths = {name: output_directory / f"{name}.parquet" for name in names or ARRAY_FILE_NAMES}
    for path in paths.values():
        check_output_file(path, force=force)
    for name, path in paths.items():
        array_path = download_array(name, output_directory, server_url or ZENODO_URL)
        yield path, build_and_write(path, force, partial(import_array, name, array_path))


def format_description(description: DatasetDescription) -> str:
    """Format the result of `describe_data` as a table."""
    chains, residues = description["chains"], description["residues"]
    labelled, families = description["labelled_residues"], description["families"]
    states = [f"{name} {value:.1f}%" for name, value in description["state_frequencies"].items()]
    splits = [f"{name} {count:,}" for name, count in description["splits"].items()]
    lengths = "{shortest:,} to {longest:,}, median {median:,}".format(**description["lengths"])
    duplicates = f"{description['duplicates']:,}"
    width = description.get("embedding_width")
    if splits:
        duplicates += f", {description['duplicates_across_splits']:,} in more than one split"
    return format_text_table(
        [
            ("Chains", f"{chains:,}"),
            ("Residues", f"{residues:,}, of which {labelled:,} labelled"),
            ("Lengths", lengths),
            ("Profiles", "yes" if description["profiles"] else "none"),
            *([("Embeddings", f"width {width:,}")] if width else []),
            ("States", ", ".join(states) or "none"),
            ("Splits", ", ".join(splits) or "none"),
            ("Families", f"{families:,}" if families else "not given"),
            ("Duplicates", duplicates),
        ]
    )


def format_written_dataset(path: Path, built: BuiltDataset) -> str:
    """Format the path, the description and the notes of a dataset that was written."""
    dataset, notes = built
    sections = [f"Wrote {path}", format_description(describe_dataset(dataset))]
    return "\n\n".join([*sections, "\n".join(map(to_single_line, notes))] if notes else sections)


def build_and_write(path: Path, force: bool, build: Callable[[], BuiltDataset]) -> BuiltDataset:
    """Call `build` and write its dataset to `path`, which is validated first."""
    check_output_file(path, force=force)
    dataset, notes = build()
    # Another command may have written it meanwhile.
    reject_existing_file(path, force=force)
    write_dataset(path, dataset)
    return dataset, notes


def _build_dataframe(
    out: str | Path | None, force: bool, build: Callable[[], BuiltDataset]
) -> "pd.DataFrame":
    dataset, notes = (
        build() if out is None else build_and_write(Path(out).expanduser(), force, build)
    )
    for line in notes:
        _log.info(to_single_line(line))
    return build_frame(dataset)
