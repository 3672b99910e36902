"""Datasets as pandas DataFrames: a row for each chain, in the columns of the Parquet file."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pssp_opt.data.chains import Chains
from pssp_opt.data.embedding_arrays import parse_cells, to_cell
from pssp_opt.data.parquet import (
    TEXT_COLUMNS,
    Dataset,
    get_text_columns,
    parse_table,
    validate_table_shape,
    write_dataset,
)
from pssp_opt.data.profiles import parse_profile
from pssp_opt.data.sources import Source, get_chains_to_score, index_by_short_name
from pssp_opt.utils.arrays import concatenate_blocks, digest_arrays
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.files import sanitize_file_name
from pssp_opt.utils.hashing import compute_digest

if TYPE_CHECKING:
    # Imported lazily, since it is slow to import and the commands do not need it.
    import pandas as pd

Data: TypeAlias = "str | Path | pd.DataFrame"
"""A dataset: a DataFrame, or a file or `sample` with an optional `:split`."""

Datasets: TypeAlias = "Data | Sequence[Data] | Mapping[str, Data]"
"""One dataset, a list of them, or several by name."""

_FRAME_LABEL = "the DataFrame"
_COLUMNS = (*TEXT_COLUMNS, "pssm", "embedding")
_COPIES_DIRECTORY = "datasets"

_log = logging.getLogger(__name__)


def is_file_name(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def format_dataset_name(data: Data) -> str:
    """Return the dataset's name for messages."""
    return str(data) if is_file_name(data) else _FRAME_LABEL


def as_dataset(data: Data) -> Dataset:
    if is_file_name(data):
        return Source.parse(str(data)).read()
    with prefix_errors(_FRAME_LABEL):
        return _parse_frame(data)


def load_labelled_chains(data: Data) -> Chains:
    if is_file_name(data):
        return Source.parse(str(data)).read_labelled_chains()
    return get_chains_to_score(
        as_dataset(data), _FRAME_LABEL, 'select the rows whose split is "test"'
    )


def index_by_name(datasets: Datasets, frame_name: str = "data") -> dict[str, Data]:
    """Return the datasets by name: the mapping's key, the file's stem, or `frame_name[-N]`."""
    if isinstance(datasets, Mapping):
        return {str(name): data for name, data in datasets.items()}
    items = list(datasets) if isinstance(datasets, list | tuple) else [datasets]
    sources = {i: Source.parse(str(data)) for i, data in enumerate(items) if is_file_name(data)}
    stems = {source: name for name, source in index_by_short_name(list(sources.values())).items()}
    by_name: dict[str, Data] = {}
    for index, data in enumerate(items):
        if index in sources:
            by_name[stems[sources[index]]] = data
            continue
        name = frame_name if len(items) == 1 else f"{frame_name}-{index + 1}"
        while name in stems.values():
            name += "_"
        by_name[name] = data
    return by_name


def as_files(datasets: Datasets, role: str, state_directory: Path) -> list[str]:
    """Return a file name for each dataset, since workers and later runs cannot access a DataFrame.

    A DataFrame is written to `state_directory` under a hash of its content, outside the cache so
    that it is never evicted. A study identifies a test set by its file's stem.
    """
    files = []
    for name, data in index_by_name(datasets, role).items():
        if is_file_name(data):
            if isinstance(datasets, Mapping):
                raise UserError(f"{role}: only a DataFrame takes a name. Give {data} in a list.")
            files.append(str(data))
            continue
        with prefix_errors(name):
            dataset = as_dataset(data)
        directory = state_directory / _COPIES_DIRECTORY / _hash_dataset(dataset)
        path = directory / f"{sanitize_file_name(name)}.parquet"
        if not path.exists():
            write_dataset(path, dataset)
        # A DataFrame with a single split is treated as FILE:split, whatever its `role`.
        splits = set() if dataset.splits is None else set(dataset.splits.tolist())
        files.append(str(Source(path, splits.pop() if len(splits) == 1 else None)))
    return files


def is_frame_copy(path: Path) -> bool:
    """Return whether `as_files` wrote `path` from a DataFrame."""
    is_hash = re.fullmatch(r"[0-9a-f]{32}", path.parent.name)
    return bool(is_hash) and path.parent.parent.name == _COPIES_DIRECTORY


def warn_of_shared_families(by_role: Mapping[str, Sequence[str]]) -> None:
    """Log a warning if DataFrames in different roles have a family name in common.

    It is not an error, since each dataset may number its families independently.
    """
    families: dict[str, set[str]] = {role: set() for role in by_role}
    for role, files in by_role.items():
        for source in map(Source.from_stored, files):
            if is_frame_copy(source.path):
                declared = source.read(with_profiles=False).families
                families[role].update(() if declared is None else declared.tolist())
    for (role, names), (other_role, other_names) in combinations(families.items(), 2):
        if shared := names & other_names:
            _log.warning(
                f"The {role} and {other_role} DataFrames share {len(shared):,} family name(s), "
                f"such as {min(shared)!r}. Families apply only within one DataFrame, so only "
                "phmmer separates these. If the families are the same, pass one DataFrame with a "
                "split column."
            )


def build_frame(dataset: Dataset) -> "pd.DataFrame":
    """Convert `dataset` to a DataFrame, with an array in each `pssm` and `embedding` cell."""
    import pandas as pd

    chains, columns = dataset.chains, get_text_columns(dataset)
    frame = pd.DataFrame(columns)
    if chains.has_profiles:
        frame.insert(3, "pssm", pd.Series(np.split(chains.pssm, chains.starts[1:]), dtype=object))
    if chains.embeddings:
        frame["embedding"] = pd.Series(list(map(to_cell, chains.embeddings)), dtype=object)
    return frame


def _parse_frame(frame: Any) -> Dataset:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"give a pandas DataFrame or a file's name, not a {type(frame).__name__}.")
    frame = _normalize_column_names(frame)
    names = [name for name in frame.columns if name in _COLUMNS]
    for name in (name for name in names if names.count(name) > 1):
        raise UserError(f"it has {names.count(name)} columns named {name!r}. Keep one.")
    validate_table_shape(names, len(frame))
    dataset = parse_table(
        pa.table({name: _to_arrow_array(frame[name]) for name in names if name in TEXT_COLUMNS})
    )
    if "embedding" in names:
        chains = dataset.chains
        embeddings = parse_cells(chains.ids, frame["embedding"], chains.lengths.tolist())
        dataset = replace(dataset, chains=replace(chains, embeddings=embeddings))
    if "pssm" not in names:
        return dataset
    chains = dataset.chains
    profiles = map(_parse_profile_cell, chains.ids, frame["pssm"], chains.lengths.tolist())
    pssm = concatenate_blocks(profiles, (len(chains.residues), 20), np.int8)
    return replace(dataset, chains=replace(chains, pssm=pssm))


def _normalize_column_names(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Lower-case the column names, and copy index levels with a known name to columns.

    If a `Split` column were ignored, its test chains would be trained on.
    """

    def normalize_name(name: object) -> str:
        return str(name).strip().lower()

    frame = frame.rename(columns=normalize_name)
    for level, name in enumerate(map(normalize_name, frame.index.names)):
        if name in _COLUMNS and name not in frame.columns:
            frame[name] = frame.index.get_level_values(level)
    return frame


def _to_arrow_array(column: "pd.Series[str]") -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise UserError(f"column {column.name!r} must hold text ({error}).") from None


def _parse_profile_cell(name: str, cell: object, length: int) -> NDArray[np.int8]:
    with prefix_errors(f"chain {name!r}"):
        return parse_profile(cell, length)


def _hash_dataset(dataset: Dataset) -> str:
    chains = dataset.chains
    embedding_digests = (embedding.digest for embedding in chains.embeddings or ())
    profile_digest = digest_arrays({"pssm": chains.pssm})
    return compute_digest(get_text_columns(dataset), profile_digest, *embedding_digests)
