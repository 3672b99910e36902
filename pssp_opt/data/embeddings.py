"""Precomputed per-residue embeddings, stored in memory-mapped files beside a dataset.

A file holds raw little-endian arrays end to end, and is named by its content. A dataset holds only
a reference for each chain, so its splits, folds and subsets share one file.
"""

import hashlib
import os
import re
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import PARTIAL_PREFIX, write_atomically
from pssp_opt.utils.hashing import compute_digest

StoredDtype = Literal["<f2", "<f4"]

_ALIGNMENT_BYTES = 4


class EmbeddingReference(TypedDict):
    """The stored location and identity of one chain's embedding."""

    file: str
    """The digest of its file."""
    offset: int
    """In bytes."""
    width: int
    dtype: StoredDtype
    digest: str


class EmbeddingFile:
    """A file of embeddings. It is opened on first use, so a model that reads none needs none."""

    def __init__(self, path: Path, digest: str) -> None:
        self.path, self.digest = path, digest
        self.verified_offsets: set[int] = set()

    @cached_property
    def content(self) -> NDArray[np.uint8]:
        try:
            # Read-only, since a private mapping would count against the memory commit limit.
            return np.asarray(np.memmap(self.path, np.uint8, "r"))
        except (FileNotFoundError, ValueError):
            raise UserError(
                f"its embeddings are in {self.path}, which is missing or empty. Keep that file "
                "beside the dataset, or import the embeddings again."
            ) from None


@dataclass(frozen=True, eq=False)
class Embedding:
    """One chain's (length, width) embedding. `digest` depends only on its values."""

    file: EmbeddingFile
    offset: int
    length: int
    width: int
    dtype: StoredDtype
    digest: str

    def map_values(self) -> NDArray[Any]:
        """Return a read-only view of the file, without reading it."""
        content, size = self.file.content, self.length * self.width * np.dtype(self.dtype).itemsize
        if not 0 <= self.offset < self.offset + size <= len(content):
            raise self._build_corruption_error()
        return np.ndarray((self.length, self.width), self.dtype, content, self.offset)

    def load_values(self) -> NDArray[Any]:
        """Return `map_values`, which the first call verifies against `digest`."""
        values = self.map_values()
        if self.offset not in self.file.verified_offsets:
            if _compute_values_digest(values) != self.digest:
                raise self._build_corruption_error()
            self.file.verified_offsets.add(self.offset)
        return values

    def _build_corruption_error(self) -> UserError:
        return UserError(
            f"{self.file.path} is truncated or altered. Delete it, and copy it or import the "
            "embeddings again."
        )

    def to_reference(self) -> EmbeddingReference:
        return {
            "file": self.file.digest,
            "offset": self.offset,
            "width": self.width,
            "dtype": self.dtype,
            "digest": self.digest,
        }


def _compute_values_digest(values: NDArray[Any]) -> str:
    return compute_digest(values.dtype.str, values.shape, hashlib.sha256(values.data).hexdigest())


def format_file_name(file_digest: str) -> str:
    # The digest may come from a data file, and becomes a path.
    if not re.fullmatch(r"[0-9a-f]{32}", file_digest):
        raise UserError(f"{file_digest!r} is not the digest of an embeddings file.")
    return f"embeddings-{file_digest}.bin"


def resolve_references(
    stored: object, lengths: Sequence[int], directory: Path
) -> list[Embedding] | None:
    """Return the embeddings of `stored` references to files in `directory`, or None for None."""
    if stored is None:
        return None
    # Imported here, so that the kernel benchmarks run without msgspec.
    from pssp_opt.utils.typed_json import from_json

    references = from_json(stored, list[EmbeddingReference])
    digests = {reference["file"] for reference in references}
    files = {d: EmbeddingFile(directory / format_file_name(d), d) for d in digests}
    return [
        Embedding(files[r["file"]], r["offset"], length, r["width"], r["dtype"], r["digest"])
        for r, length in zip(references, lengths, strict=True)
    ]


def list_files(embeddings: Iterable[Embedding] | None) -> list[EmbeddingFile]:
    return list({embedding.file.digest: embedding.file for embedding in embeddings or ()}.values())


def link_embedding_files(embeddings: Iterable[Embedding] | None, directory: Path) -> None:
    """Give `directory` the files of `embeddings`, as hard links where possible, or else copies."""
    for file in list_files(embeddings):
        path, size = directory / format_file_name(file.digest), len(file.content)
        if path.exists() and path.stat().st_size == size:
            continue
        with write_atomically(path) as temporary_path:
            temporary_path.unlink()
            try:
                os.link(file.path, temporary_path)
            except OSError:
                shutil.copyfile(file.path, temporary_path)


def store_embeddings(
    arrays: Iterable[tuple[str, NDArray[Any]]], directory: Path | None = None
) -> list[Embedding]:
    """Write the (chain id, values) `arrays`, one at a time, to a temporary file in `directory`.

    The file is deleted with the result's last reference, unless `link_embedding_files` linked it.
    """
    directory = directory or Path(tempfile.gettempdir())
    directory.mkdir(parents=True, exist_ok=True)
    file = EmbeddingFile(directory.resolve() / (PARTIAL_PREFIX + uuid.uuid4().hex), "")
    weakref.finalize(file, _delete_own_file, file.path, os.getpid())
    embeddings: list[Embedding] = []
    with file.path.open("wb") as stream:
        for chain_id, array in arrays:
            dtype: StoredDtype = "<f2" if array.dtype.itemsize == 2 else "<f4"
            with np.errstate(over="ignore"):
                values = np.ascontiguousarray(array, dtype)
            length, width = values.shape
            if not _is_finite(values):
                raise UserError(f"the embedding of {chain_id!r} holds NaN or infinite values.")
            if embeddings and width != embeddings[0].width:
                raise UserError(
                    f"the embedding of {chain_id!r} has width {width:,}, but earlier chains have "
                    f"width {embeddings[0].width:,}. Use one language model for all chains."
                )
            digest = _compute_values_digest(values)
            embeddings.append(Embedding(file, stream.tell(), length, width, dtype, digest))
            stream.write(values.data)
            stream.write(bytes(-values.nbytes % _ALIGNMENT_BYTES))
    file.digest = compute_digest([embedding.digest for embedding in embeddings])
    file.verified_offsets.update(embedding.offset for embedding in embeddings)
    return embeddings


def _is_finite(values: NDArray[Any]) -> bool:
    """Compare the magnitudes' bits with infinity's, since `np.isfinite` is slow for float16."""
    integer_type = np.dtype(f"<i{values.itemsize}")
    magnitudes = values.view(integer_type) & np.iinfo(integer_type).max
    return bool(magnitudes.max() < np.array(np.inf, values.dtype).view(integer_type))


def _delete_own_file(path: Path, owner_pid: int) -> None:
    """Delete `path`, unless this process is a fork of its owner, such as a data loader's."""
    if os.getpid() == owner_pid:
        path.unlink(missing_ok=True)
