"""The CullPDB and CB513 arrays of Zhou and Troyanskaya (ICML 2014), read a row at a time."""

import gzip
import logging
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pssp_opt.data.alphabets import AMINO_ACIDS, decode_letters
from pssp_opt.data.formats.decompression import validate_decompressed_size
from pssp_opt.data.formats.text import get_stem, translate_decode_errors
from pssp_opt.data.records import Record
from pssp_opt.utils.errors import UserError, prefix_errors

_LENGTH, _WIDTH = 700, 57
_RESIDUES, _STATES = "ACEDGFIHKMLNQPSRTWVYX", "CBEGIHST"
# Columns 31 to 34 come from the structure, and so must never be an input.
_PROFILE = [35 + "ACDEFGHIKLMNPQRSTVWXY".index(letter) for letter in AMINO_ACIDS]

_log = logging.getLogger(__name__)


def read_arrays(path: Path) -> Iterator[Record]:
    records: list[Record] = []
    for number, row in enumerate(_iter_rows(path), start=1):
        with prefix_errors(location := f"{path}, row {number}"):
            records.append(_build_record(f"{get_stem(path)}_{number}", location, row))
        if len(records) > 2:
            yield records.pop(0)
    yield from _merge_overlapping_rows(*records) if len(records) == 2 else records


def _iter_rows(path: Path) -> Iterator[NDArray[Any]]:
    # Some browsers unpack these files and keep the .gz in the name.
    with path.open("rb") as raw:
        is_compressed = raw.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX
    with translate_decode_errors(path), (gzip.open if is_compressed else open)(path, "rb") as file:
        if is_compressed:
            validate_decompressed_size(path)
        try:
            is_version_1 = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
            # NumPy warns about headers written by Python 2, as those of the published arrays were.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                shape, is_fortran, dtype = read_header(file)
        except ValueError as error:
            raise UserError(f"{path}: it is not a NumPy array ({error}).") from None
        if shape[1:] not in [(_LENGTH * _WIDTH,), (_LENGTH, _WIDTH)] or dtype.kind != "f":
            raise UserError(
                f"{path}: it holds {dtype} of shape {shape}. The CullPDB and CB513 arrays are "
                "floats of shape (N, 39900) or (N, 700, 57)."
            )
        if is_fortran:
            raise UserError(f"{path}: it is in Fortran order. Save np.ascontiguousarray of it.")
        size = _LENGTH * _WIDTH * dtype.itemsize
        for number in range(1, shape[0] + 1):
            if len(data := file.read(size)) < size:
                raise UserError(f"{path}, row {number}: the file is truncated.")
            yield np.frombuffer(data, dtype).reshape(_LENGTH, _WIDTH)


def _build_record(name: str, location: str, row: NDArray[Any]) -> Record:
    length = int(np.count_nonzero(row[:, :21].any(axis=1)))
    residues, states, profile = row[:length, :21], row[:length, 22:30], row[:length, _PROFILE]
    is_one_hot = (residues.sum(axis=1) == 1).all() and np.isin(states.sum(axis=1), (0, 1)).all()
    if not (length and is_one_hot and ((profile >= 0) & (profile <= 1)).all()):
        raise UserError("its columns are not in the layout of the CullPDB arrays.")
    # Scores were stored after the logistic function.
    clipped = np.clip(profile.astype(np.float64), 1e-9, 1 - 1e-9)
    codes = np.where(states.any(axis=1), states.argmax(axis=1), -1)
    return Record(
        name,
        location,
        decode_letters(residues.argmax(axis=1), _RESIDUES),
        np.rint(np.log(clipped / (1 - clipped))).astype(np.int8),
        decode_letters(codes, _STATES),
        state_count=8,
        has_explicit_id=False,
    )


def _merge_overlapping_rows(first: Record, second: Record) -> list[Record]:
    """Merge two rows if they overlap, as those of CB513's one chain of over 700 residues do."""
    head, tail = first.sequence or "", second.sequence or ""
    shifts = range(1, _LENGTH // 2) if len(head) == _LENGTH else ()
    shift = next((shift for shift in shifts if tail.startswith(head[shift:])), None)
    if shift is None:
        return [first, second]
    assert first.pssm is not None and second.pssm is not None and first.labels and second.labels
    overlap = _LENGTH - shift
    _log.info(f"{second.location} continues the row before it, so the two are read as one chain.")
    merged = replace(
        first,
        sequence=head + tail[overlap:],
        pssm=np.concatenate([first.pssm, second.pssm[overlap:]]),
        labels=first.labels + second.labels[overlap:],
    )
    return [merged]
