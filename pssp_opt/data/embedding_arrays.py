"""Validating the embedding arrays that a user gives, and converting DataFrame cells."""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.embeddings import Embedding, store_embeddings
from pssp_opt.utils.errors import UserError

_SPECIAL_TOKENS = {
    1: "one special token, such as ProtT5's final </s>. Keep rows [:-1], or [1:] for a start token",
    2: "the start and end tokens, such as ESM's <cls> and <eos>. Keep rows [1:-1]",
}

# By the id of each live view from `to_cell`, so that a DataFrame's embeddings are not copied.
_embeddings_by_cell: dict[int, Embedding] = {}


def validate_shape(chain_id: str, shape: tuple[int, ...], length: int) -> int:
    """Return the width, if `shape` is (length, width). It may have a batch axis of size 1."""
    core = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    if len(core) == 2 and core[0] == length and core[1]:
        return core[1]
    if len(core) == 1 or (len(core) == 2 and core[0] == 1):
        advice = "It is a per-protein vector. Give per-residue embeddings"
    elif len(core) != 2 or not core[1]:
        advice = "Give one layer's (residues, width) array"
    elif core[0] - length in _SPECIAL_TOKENS:
        advice = f"It probably includes {_SPECIAL_TOKENS[core[0] - length]}"
    elif core[1] == length:
        advice = "It is probably transposed. Give (residues, width)"
    else:
        fault = "truncated" if core[0] < length else "padded"
        advice = f"It was probably {fault}, or computed from another sequence"
    raise UserError(
        f"the embedding of {chain_id!r} has shape {shape}, but the chain has {length:,} residues. "
        f"{advice}."
    )


def parse_array(chain_id: str, value: Any, length: int) -> NDArray[Any]:
    """Validate an array, a tensor or nested lists, and return it as (length, width)."""
    if hasattr(value, "detach"):
        # NumPy has no bfloat16.
        tensor = value.detach().cpu()
        value = (tensor if str(tensor.dtype) == "torch.float16" else tensor.float()).numpy()
    try:
        array = np.asarray(value)
        # pandas reads a Parquet list of lists as an array of arrays.
        array = np.stack(value) if array.dtype == object else array
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind != "f":
        raise UserError(
            f"the embedding of {chain_id!r} must hold floating-point numbers, got {array.dtype}."
        )
    return array.reshape(length, validate_shape(chain_id, array.shape, length))


def to_cell(embedding: Embedding) -> NDArray[Any]:
    """Return the values as a DataFrame cell, which `parse_cells` recognises."""
    cell = embedding.map_values()
    _embeddings_by_cell[id(cell)] = embedding
    weakref.finalize(cell, _embeddings_by_cell.pop, id(cell))
    return cell


def parse_cells(ids: Sequence[str], cells: Iterable[Any], lengths: list[int]) -> list[Embedding]:
    """Return the embeddings of a DataFrame's column, which is stored unless it already is."""
    rows = list(zip(ids, cells, lengths, strict=True))
    known = [
        _embeddings_by_cell[id(cell)] for _, cell, _ in rows if id(cell) in _embeddings_by_cell
    ]
    if [embedding.length for embedding in known] == lengths and len({e.width for e in known}) == 1:
        return known
    return store_embeddings((row[0], parse_array(*row)) for row in rows)
