"""Arrays that may exceed a process's memory.

A large array is memory-mapped, and `iter_blocks` keeps only one block of it resident.
"""

import errno
import hashlib
import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.processes import count_usable_cores

BLOCK_ROWS = 2**19
_LARGE_BYTES = 2**25


class TemporaryDiskFullError(OSError):
    """The temporary directory has too little free space for an array."""


def iter_blocks(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield the array `BLOCK_ROWS` rows at a time, releasing a mapped array's pages after each."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    for start in range(0, len(array), BLOCK_ROWS):
        yield array[start : start + BLOCK_ROWS]
        if isinstance(owner, mmap.mmap):
            owner.madvise(mmap.MADV_DONTNEED)


def concatenate_blocks(
    parts: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike
) -> NDArray[Any]:
    """Concatenate the parts: in memory if they are small, or else in a mapped temporary file."""
    if math.prod(shape) * np.dtype(dtype).itemsize < _LARGE_BYTES:
        return np.concatenate([np.empty((0, *shape[1:]), dtype), *parts])
    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(part.tobytes() for part in parts)
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise TemporaryDiskFullError(
            f"{tempfile.gettempdir()} has too little free space to unpack the data. "
            "Set TMPDIR to a larger disk."
        ) from None


def save_array(path: Path, array: NDArray[Any]) -> None:
    """Write a .npy file as `np.save` does, but a block at a time."""
    with path.open("wb") as file:
        header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for block in iter_blocks(array):
            file.write(block.tobytes())


def digest_arrays(arrays: Mapping[str, NDArray[Any]]) -> str:
    """Return a digest of the arrays' names, dtypes, shapes and contents."""
    is_large = sum(array.nbytes for array in arrays.values()) >= _LARGE_BYTES
    # Hashing is much of the time that a large checkpoint takes, and it releases the GIL.
    with ThreadPoolExecutor(count_usable_cores()) as pool:
        descriptions = (pool.map if is_large else map)(_describe_array, arrays.values())
        return compute_digest(dict(zip(arrays, descriptions, strict=True)))


def _describe_array(array: NDArray[Any]) -> tuple[str, tuple[int, ...], str]:
    content_hash = hashlib.sha256()
    for block in iter_blocks(np.atleast_1d(array)):
        content_hash.update(block.ravel().data)
    return array.dtype.str, array.shape, content_hash.hexdigest()
