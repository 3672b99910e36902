"""Reading per-residue embeddings by chain id, from HDF5, .npz and safetensors files."""

import logging
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from pssp_opt.data.chains import Chains
from pssp_opt.data.embedding_arrays import parse_array, validate_shape
from pssp_opt.data.embeddings import Embedding, store_embeddings
from pssp_opt.data.formats.inputs import format_truncated_list
from pssp_opt.data.pairing import find_ambiguous_matches, pair_records
from pssp_opt.data.records import Record
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.files import FileNames, to_name_list

_READ_ERRORS = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, SafetensorError)

_log = logging.getLogger(__name__)


class _Entry(NamedTuple):
    """One array of a file, which `read` loads."""

    name: str
    path: Path
    shape: tuple[int, ...]
    read: Callable[[], Any]
    is_keyed_by_sequence: bool = False
    """Whether its file may hold one array for all the chains that have a sequence."""


class EmbeddingSource:
    """The arrays of some open files. Call `match` once, and then `read` for any of its chains."""

    def __init__(self, names: str, entries: Sequence[_Entry]) -> None:
        self._names, self._entries = names, entries
        self._by_chain: dict[str, _Entry] = {}

    def match(
        self, ids: Sequence[str], sequences: Sequence[str], *, allow_missing: bool = False
    ) -> list[str]:
        """Find each chain's array, and return the ids that have none. Reads no values."""
        entries = {_build_record(entry.name): entry for entry in self._entries}
        chains = [Record(name, "") for name in ids]
        pairs = pair_records(chains, list(entries))
        paired = set(pairs.values())
        for chain, records in find_ambiguous_matches(
            (chain for chain in chains if chain not in pairs),
            (record for record in entries if record not in paired),
        ).items():
            locations = [f"{record.id} in {entries[record].path.name}" for record in records]
            raise UserError(
                f"{self._names}: {chain.id!r} has {len(records)} embeddings: "
                f"{format_truncated_list(locations)}. Keep one."
            )
        self._by_chain = {chain.id: entries[record] for chain, record in pairs.items()}
        # biotrainer stores an array under its sequence's hash, with only one chain's id.
        by_sequence = {
            sequence: entry
            for name, sequence in zip(ids, sequences, strict=True)
            if (entry := self._by_chain.get(name)) and entry.is_keyed_by_sequence
        }
        missing = []
        for name, sequence in zip(ids, sequences, strict=True):
            if name not in self._by_chain and sequence in by_sequence:
                self._by_chain[name] = by_sequence[sequence]
            elif name not in self._by_chain:
                missing.append(name)
        if missing and not (allow_missing and self._by_chain):
            raise UserError(
                f"{self._names}: there is no embedding for {len(missing):,} of {len(ids):,} "
                f"chains: {format_truncated_list(missing)}. The ids there are "
                f"{format_truncated_list(list(dict.fromkeys(r.id for r in entries)))}."
            )
        if shared_count := len(self._by_chain) - len(pairs):
            _log.info(f"{shared_count:,} chain(s) take the embedding of an identical sequence.")
        return missing

    def validate_shape(self, chain_id: str, length: int) -> int:
        """Return the width of a matched chain's array, which must have `length` rows."""
        entry = self._by_chain[chain_id]
        with prefix_errors(entry.path):
            return validate_shape(chain_id, entry.shape, length)

    def read(self, chains: Chains, directory: Path | None = None) -> Chains:
        """Return `chains` with their embeddings, which are copied to a file in `directory`."""
        lengths = dict(zip(chains.ids, chains.lengths.tolist(), strict=True))
        for chain_id, length in lengths.items():
            self.validate_shape(chain_id, length)
        with prefix_errors(self._names):
            arrays = ((name, self._read_array(name, length)) for name, length in lengths.items())
            embeddings: list[Embedding] = store_embeddings(arrays, directory)
        return replace(chains, embeddings=embeddings)

    def _read_array(self, chain_id: str, length: int) -> NDArray[Any]:
        with _report_damage():
            return parse_array(chain_id, self._by_chain[chain_id].read(), length)


def _build_record(name: str) -> Record:
    """Return a record to pair by. A FASTA header also pairs by its first word and its accession."""
    first_word = next(iter(name.lstrip(">").split()), name)
    database, *fields = first_word.split("|")
    accession = fields[:1] if database in ("sp", "tr") else []
    return Record(name, "", aliases=(first_word, *accession))


@contextmanager
def _report_damage() -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise UserError(f"it is damaged, incomplete or in another format ({error}).") from None


@contextmanager
def open_embedding_files(names: FileNames) -> Iterator[EmbeddingSource]:
    name_list, entries = list(dict.fromkeys(to_name_list(names))), list[_Entry]()
    with ExitStack() as stack:
        for path in (Path(name).expanduser() for name in name_list):
            with prefix_errors(path), _report_damage():
                if not path.is_file():
                    raise UserError("no such embeddings file.")
                if path.suffix.lower() not in _READERS:
                    raise UserError(
                        f"an embeddings file must end in {', '.join(_READERS)}. A pickle, such as "
                        "a .pt file, is never read."
                    )
                entries += _READERS[path.suffix.lower()](path, stack)
        yield EmbeddingSource(", ".join(name_list), entries)


def attach_embeddings(chains: Chains, names: FileNames) -> Chains:
    """Return `chains` with their embeddings from the files `names`, if there are any."""
    if not to_name_list(names):
        return chains
    with open_embedding_files(names) as source:
        source.match(chains.ids, chains.get_sequences())
        return source.read(chains)


def _list_hdf5_entries(path: Path, stack: ExitStack) -> Iterable[_Entry]:
    """List the datasets. UniProt keys them by id, and bio_embeddings gives `original_id`."""
    if not find_spec("h5py"):
        raise UserError("reading HDF5 needs h5py. Run `pip install '.[hdf5]'` in a clone.")
    import h5py

    file, entries = stack.enter_context(h5py.File(path, "r")), []

    def add_entry(key: str, link: object) -> None:
        # An external link would read a file that the user did not name.
        item = None if isinstance(link, h5py.ExternalLink) else file.get(key)
        if isinstance(item, h5py.Dataset):
            name = item.attrs.get("original_id", key)
            name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
            shape, has_id = item.shape or (), "original_id" in item.attrs
            entries.append(_Entry(name, path, shape, lambda: file[key][()], has_id))

    file.visititems_links(add_entry)
    return entries


def _list_npz_entries(path: Path, stack: ExitStack) -> Iterable[_Entry]:
    archive = stack.enter_context(zipfile.ZipFile(path))

    def read_array(member: str) -> Any:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    for member in archive.namelist():
        with archive.open(member) as stream:
            is_version_1 = np.lib.format.read_magic(stream) == (1, 0)
            shape, _, dtype = (
                np.lib.format.read_array_header_1_0(stream)
                if is_version_1
                else np.lib.format.read_array_header_2_0(stream)
            )
        if dtype.hasobject:
            raise UserError(
                f"{member} is a pickle, which is never read. Save an array for each chain, as in "
                "np.savez(file, **arrays_by_id)."
            )
        yield _Entry(member.removesuffix(".npy"), path, shape, partial(read_array, member))


def _list_safetensors_entries(path: Path, stack: ExitStack) -> Iterable[_Entry]:
    with safe_open(path, "np") as file:
        has_bfloat16 = any(file.get_slice(key).get_dtype() == "BF16" for key in file.keys())  # noqa: SIM118
    # Only PyTorch, which takes seconds to import, has bfloat16.
    file = stack.enter_context(safe_open(path, "pt" if has_bfloat16 else "np"))
    for key in file.keys():  # noqa: SIM118
        shape = tuple(file.get_slice(key).get_shape())
        yield _Entry(key, path, shape, partial(file.get_tensor, key))


_READERS = {
    ".h5": _list_hdf5_entries,
    ".hdf5": _list_hdf5_entries,
    ".npz": _list_npz_entries,
    ".safetensors": _list_safetensors_entries,
}
