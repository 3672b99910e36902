"""The Parquet dataset format, with one row per chain."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pssp_opt.data import alphabets
from pssp_opt.data.chains import MAX_CHAIN_LENGTH, Chains
from pssp_opt.data.embeddings import link_embedding_files, resolve_references
from pssp_opt.data.formats.decompression import iter_bounded_text_batches
from pssp_opt.data.reductions import validate_reduction
from pssp_opt.utils.arrays import TemporaryDiskFullError, concatenate_blocks
from pssp_opt.utils.errors import UserError, prefix_errors, validate_format_version, validate_names
from pssp_opt.utils.files import write_atomically

FORMAT_VERSION = 1
FORMAT_KEY = b"pssp_opt.format_version"
SPLITS = ("train", "valid", "test")
TEXT_COLUMNS = ("id", "sequence", "ss8", "ss3", "family", "split")
REFERENCE_COLUMN = "embedding_reference"

_REQUIRED_COLUMNS = ("id", "sequence")
_CHAINS_PER_BATCH = 256
_RESIDUES_PER_BATCH = 100_000
_RESIDUE_CODES = {letter: code for code, letter in enumerate(alphabets.RESIDUES)}
_RESIDUE_CODES |= dict.fromkeys(alphabets.NON_STANDARD_RESIDUES, _RESIDUE_CODES["X"])
_STATE_CODES = {letter: code for code, letter in enumerate(alphabets.STATES[8])}
_STATE_CODES[alphabets.UNLABELLED_LETTER] = alphabets.UNLABELLED


@dataclass(frozen=True, eq=False)
class Dataset:
    """The content of a dataset file: its chains, and each one's split and family if given."""

    chains: Chains
    splits: NDArray[np.str_] | None
    families: NDArray[np.str_] | None

    def select(self, mask: NDArray[np.bool_]) -> "Dataset":
        splits, families = (None if v is None else v[mask] for v in (self.splits, self.families))
        return Dataset(self.chains.select(mask), splits, families)


def read_dataset(path: Path, *, with_profiles: bool = True) -> Dataset:
    """Read a whole Parquet dataset.

    Profiles are decoded in batches, since decoding takes many times their size in memory.
    """
    with _open_parquet(path) as file:
        batches = iter_bounded_text_batches(path, file, TEXT_COLUMNS)
        dataset = parse_table(pa.Table.from_batches(batches))
        if REFERENCE_COLUMN in file.schema_arrow.names:
            dataset = _add_embeddings(dataset, file.read([REFERENCE_COLUMN]), path)
        if not (with_profiles and "pssm" in file.schema_arrow.names):
            return dataset
        chains = dataset.chains
        pssm = concatenate_blocks(
            _iter_profile_batches(file, chains), (len(chains.residues), 20), np.int8
        )
    return replace(dataset, chains=replace(chains, pssm=pssm))


def _add_embeddings(dataset: Dataset, table: pa.Table, path: Path) -> Dataset:
    """Return `dataset` with the embeddings that `table` refers to, in files beside `path`."""
    references, lengths = table[REFERENCE_COLUMN].to_pylist(), dataset.chains.lengths.tolist()
    with prefix_errors(f"column {REFERENCE_COLUMN!r}"):
        embeddings = resolve_references(references, lengths, path.resolve().parent)
        if len({embedding.width for embedding in embeddings or ()}) > 1:
            raise UserError("its embeddings differ in width. Import them again.")
    return replace(dataset, chains=replace(dataset.chains, embeddings=embeddings))


def validate_column_names(path: Path) -> None:
    """Raise `UserError` if a `split` or `family` column differs in case or white space.

    A column such as `Split` is not read, so its test chains would be trained on.
    """
    with _open_parquet(path) as file:
        names = file.schema_arrow.names
    for name in names:
        if (expected := name.strip().lower()) in ("split", "family") and expected not in names:
            raise UserError(f"its column {name!r} would be ignored. Rename it to {expected!r}.")


def _iter_profile_batches(file: pq.ParquetFile, chains: Chains) -> Iterator[NDArray[np.int8]]:
    batch_size, first_row = max(1, _RESIDUES_PER_BATCH // int(chains.lengths.max())), 0
    for batch in file.iter_batches(batch_size, columns=["pssm"], use_threads=False):
        rows, table = slice(first_row, first_row + len(batch)), pa.Table.from_batches([batch])
        yield _parse_profiles(table, chains.ids[rows], chains.lengths[rows].tolist(), first_row)
        first_row = rows.stop


def iter_dataset_batches(path: Path, split: str | None = None) -> Iterator[Dataset]:
    with _open_parquet(path) as file:
        # Check the size limit in a separate pass, so that the text is never in memory as a whole.
        for _ in iter_bounded_text_batches(path, file, TEXT_COLUMNS):
            pass
        known_names = (*TEXT_COLUMNS, "pssm", REFERENCE_COLUMN)
        names = [name for name in file.schema_arrow.names if name in known_names]
        for batch in file.iter_batches(_CHAINS_PER_BATCH, columns=names, use_threads=False):
            part = parse_table(table := pa.Table.from_batches([batch]))
            if REFERENCE_COLUMN in names:
                part = _add_embeddings(part, table, path)
            if split and part.splits is None:
                raise build_no_splits_error(split)
            yield part.select(np.asarray(part.splits == split)) if split else part


def build_no_splits_error(split: str) -> UserError:
    return UserError(f"the file has no 'split' column. Remove ':{split}'.")


def get_text_columns(dataset: Dataset) -> dict[str, list[str]]:
    """Return every column of `dataset` except `pssm`."""
    chains = dataset.chains
    labels = alphabets.decode_letters(chains.labels, alphabets.STATES[8])
    columns = {
        "id": chains.ids,
        "sequence": chains.get_sequences(),
        f"ss{chains.state_count}": [
            labels[start:stop] for start, stop in pairwise(_compute_offsets(chains))
        ],
    }
    for name, values in (("family", dataset.families), ("split", dataset.splits)):
        if values is not None:
            columns[name] = values.tolist()
    return columns


def _compute_offsets(chains: Chains) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(chains.lengths)])


def write_dataset(path: Path, dataset: Dataset) -> None:
    chains = dataset.chains
    table = pa.table(get_text_columns(dataset), metadata={FORMAT_KEY: str(FORMAT_VERSION)})
    if chains.has_profiles:
        rows = pa.FixedSizeListArray.from_arrays(chains.pssm.ravel(), chains.pssm.shape[1])
        table = table.add_column(
            3, "pssm", pa.ListArray.from_arrays(_compute_offsets(chains), rows)
        )
    if chains.embeddings:
        references = pa.array([embedding.to_reference() for embedding in chains.embeddings])
        table = table.append_column(REFERENCE_COLUMN, references)
        link_embedding_files(chains.embeddings, path.parent)
    with write_atomically(path) as temporary_path:
        pq.write_table(
            table,
            temporary_path,
            4 * _CHAINS_PER_BATCH,
            compression="zstd",
            write_page_checksum=True,
        )


@contextmanager
def _open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    if not path.is_file():
        raise UserError("no such data file. Give a Parquet file, or 'sample'.")
    try:
        options = {"page_checksum_verification": True, "pre_buffer": False, "buffer_size": 2**20}
        with pq.ParquetFile(path, **options) as file:
            schema = file.schema_arrow
            version = (schema.metadata or {}).get(FORMAT_KEY, b"1").decode(errors="replace")
            validate_format_version(int(version) if version.isdigit() else version, FORMAT_VERSION)
            validate_table_shape(schema.names, file.metadata.num_rows)
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, TemporaryDiskFullError):
            raise
        raise UserError(
            f"not a Parquet file, or a damaged one ({error}). `data import` converts other formats."
        ) from None


def validate_table_shape(columns: Collection[str], n_rows: int) -> None:
    if missing := [name for name in _REQUIRED_COLUMNS if name not in columns]:
        raise UserError(f"no column {missing[0]!r}. A dataset needs id and sequence.")
    if not n_rows:
        raise UserError("it holds no chains.")


def parse_table(table: pa.Table) -> Dataset:
    splits = _parse_optional_column(table, "split")
    if splits is not None:
        splits = np.char.lower(splits)
        validate_names("split", np.unique(splits).tolist(), SPLITS)
    chains = _parse_chains(table)
    _validate_state_columns(table)
    return Dataset(chains, splits, _parse_optional_column(table, "family"))


def _validate_state_columns(table: pa.Table) -> None:
    """Raise `UserError` if a row's `ss3` contradicts its `ss8`."""
    if not {"ss8", "ss3"} <= set(table.column_names):
        return
    table = table.select(["id", "ss8", "ss3"]).drop_null()
    columns = (_cast_column(table, name, pa.string()).to_pylist() for name in table.column_names)
    for chain_id, eight_states, three_states in zip(*columns, strict=True):
        with prefix_errors(f"chain {chain_id!r}"):
            validate_reduction(eight_states.upper(), three_states.upper())


def _parse_chains(table: pa.Table) -> Chains:
    ids, sequences = (
        _cast_column(table, name, pa.string()).to_pylist() for name in _REQUIRED_COLUMNS
    )
    name, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise UserError(f"the id {name!r} appears {count} times. Give each chain its own.")
    lengths = [len(sequence) for sequence in sequences]
    for name, length in zip(ids, lengths, strict=True):
        if not 0 < length <= MAX_CHAIN_LENGTH:
            limit = f"a chain may have 1 to {MAX_CHAIN_LENGTH:,}"
            raise UserError(f"chain {name!r} has {length:,} residues; {limit}.")
    state_count = 3 if "ss3" in table.column_names and "ss8" not in table.column_names else 8
    return Chains(
        ids=ids,
        lengths=np.array(lengths, dtype=np.int64),
        residues=_encode_column(ids, sequences, _RESIDUE_CODES, "sequence"),
        pssm=_parse_profiles(table, ids, lengths),
        labels=_parse_labels(table, ids, lengths, state_count),
        state_count=state_count,
    )


def _parse_profiles(
    table: pa.Table, ids: list[str], lengths: list[int], first_row: int = 0
) -> NDArray[np.int8]:
    if "pssm" not in table.column_names:
        return np.empty((sum(lengths), 0), np.int8)
    profiles = _cast_column(table, "pssm", pa.large_list(pa.list_(pa.int8(), 20)), first_row)
    counts = pc.list_value_length(profiles).to_pylist()
    _validate_lengths(ids, lengths, counts, "its PSSM has {:,} rows. The lengths must be equal")
    scores = profiles.flatten().flatten()
    if scores.null_count or len(scores) != 20 * sum(lengths):
        raise UserError("column 'pssm' has missing scores.")
    return np.asarray(scores.to_numpy(zero_copy_only=False, writable=True).reshape(-1, 20))


def _parse_labels(
    table: pa.Table, ids: list[str], lengths: list[int], state_count: int
) -> NDArray[np.int8]:
    if (column := f"ss{state_count}") not in table.column_names:
        return np.full(sum(lengths), alphabets.UNLABELLED, np.int8)
    texts = _cast_column(table, column, pa.string()).to_pylist()
    template = f"{{:,}} labels in {column}. Write '?' where there is none"
    _validate_lengths(ids, lengths, [len(text) for text in texts], template)
    letters = alphabets.STATES[state_count] + alphabets.UNLABELLED_LETTER
    return _encode_column(ids, texts, {letter: _STATE_CODES[letter] for letter in letters}, column)


def _validate_lengths(ids: list[str], lengths: list[int], counts: list[int], template: str) -> None:
    for name, length, count in zip(ids, lengths, counts, strict=True):
        if count != length:
            raise UserError(f"chain {name!r} has {length:,} residues but {template.format(count)}.")


def _cast_column(table: pa.Table, name: str, data_type: pa.DataType, first_row: int = 0) -> Any:
    column = table[name]
    if column.null_count:
        row = first_row + pc.index(column.is_null(), True).as_py() + 1
        raise UserError(f"row {row} has no {name}.")
    try:
        values = column.cast(data_type).combine_chunks()
        values.validate(full=True)
    except pa.ArrowException as error:
        expected = "20 integers from -128 to 127 per residue" if name == "pssm" else "text"
        raise UserError(f"column {name!r} must hold {expected} ({error}).") from None
    return values


def _parse_optional_column(table: pa.Table, name: str) -> NDArray[np.str_] | None:
    if name not in table.column_names or table[name].null_count == table.num_rows:
        return None
    return np.char.strip(
        np.array(_cast_column(table, name, pa.string()).to_pylist(), dtype=np.str_)
    )


def _encode_column(
    ids: list[str], texts: list[str], codes: dict[str, int], column: str
) -> NDArray[np.int8]:
    either_case = codes | {letter.lower(): code for letter, code in codes.items()}
    for name, text in zip(ids, texts, strict=True):
        if invalid := set(text) - either_case.keys():
            position = min(text.index(letter) for letter in invalid)
            raise UserError(
                f"chain {name!r} has {text[position]!r} at position {position + 1} of its "
                f"{column}, which may hold only {''.join(codes)}."
            )
    lookup = np.zeros(128, dtype=np.int8)
    lookup[[ord(letter) for letter in either_case]] = list(either_case.values())
    return lookup[np.frombuffer("".join(texts).encode(), dtype=np.uint8)]
