"""HH-suite's profiles."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.formats.text import (
    build_line_error,
    format_source_location,
    get_stem,
    read_nonblank_lines,
)
from pssp_opt.data.profiles import convert_frequencies
from pssp_opt.data.records import Record, clean_residues, validate_chain_length
from pssp_opt.utils.errors import UserError, prefix_errors


def read_hhm(path: Path) -> Iterator[Record]:
    lines = ((number, line.split()) for number, line in read_nonblank_lines(path))
    number, length, names = 1, None, []
    columns: list[str] = []
    letters: list[str] = []
    rows = []
    for number, fields in lines:
        with prefix_errors(format_source_location(path, number)):
            if fields[0] == "//":
                break
            if fields[0] == "NAME" and not columns:
                names = fields[1:2]
            elif fields[0] == "LENG" and fields[1:] and fields[1].isdecimal():
                validate_chain_length(length := int(fields[1]))
            elif fields[0] == "HMM" and sorted(fields[1:]) == sorted(AMINO_ACIDS):
                columns = fields[1:]
            # The other rows hold transitions, and start with a number, * or M->M.
            elif columns and fields[0].isalpha():
                letters.append(clean_residues(fields[0]))
                validate_chain_length(len(letters))
                rows.append(_parse_frequencies(fields[2 : 2 + len(columns)]))
    else:
        raise build_line_error(path, number, "the profile is truncated: it has no closing //.")
    if not letters or len(letters) != length:
        raise build_line_error(path, number, f"{len(letters)} residues, but LENG is {length}.")
    for number, _ in lines:
        raise build_line_error(path, number, "a second profile starts. Give each its own file.")
    pssm = convert_frequencies(np.array(rows)[:, [columns.index(letter) for letter in AMINO_ACIDS]])
    sequence = "".join(letters)
    yield Record(
        get_stem(path),
        format_source_location(path, 1),
        sequence,
        pssm,
        has_explicit_id=False,
        aliases=tuple(names),
    )


def _parse_frequencies(fields: list[str]) -> list[float]:
    """Return the frequencies in `fields`. Each is -1000 log2 of a frequency, or * for zero."""
    if len(fields) < len(AMINO_ACIDS) or not all(f == "*" or f.isdecimal() for f in fields):
        raise UserError("a residue's row needs 20 integers or asterisks. It may be truncated.")
    row = [0.0 if field == "*" else 2 ** (-float(field) / 1000) for field in fields]
    if not any(row):
        raise UserError("every frequency in this row is zero.")
    return row
