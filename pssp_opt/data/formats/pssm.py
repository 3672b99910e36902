"""The ASCII PSSMs of `psiblast -out_ascii_pssm` and `blastpgp -Q`."""

from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import (
    build_line_error,
    format_source_location,
    get_stem,
    read_nonblank_lines,
)
from pssp_opt.data.records import Record, clean_residues, is_nucleic, validate_chain_length
from pssp_opt.utils.errors import UserError, prefix_errors

_N_SCORES = len(AMINO_ACIDS)


def is_column_header(line: str) -> bool:
    return sorted(line.upper().split()[:_N_SCORES]) == sorted(AMINO_ACIDS)


def is_pssm(preview: FilePreview) -> bool:
    is_titled = preview.first_line.lower().startswith("last position-specific")
    return is_titled or any(map(is_column_header, preview.stripped_lines[:4]))


def add_scores(scores: "array[int]", fields: list[str]) -> None:
    try:
        scores.extend(map(int, fields))
    except (ValueError, OverflowError):
        raise UserError("scores must be integers from -128 to 127.") from None


def build_score_matrix(scores: "array[int]", columns: list[str]) -> NDArray[np.int8]:
    """Return (residues, 20) `scores`, reordered from the file's `columns` to `AMINO_ACIDS`."""
    rows = np.frombuffer(scores, np.int8).reshape(-1, _N_SCORES)
    return rows[:, [columns.index(letter) for letter in AMINO_ACIDS]]


def read_pssm(path: Path) -> Iterator[Record]:
    lines = read_nonblank_lines(path)
    number, header = next((line for line in lines if is_column_header(line[1])), (1, ""))
    letters: list[str] = []
    first_line, scores, field_count = number + 1, array("b"), 0
    columns = header.upper().split()
    try:
        for number, line in lines:  # noqa: B007
            # In narrow columns, no space separates -10 from the previous score.
            fields = line.replace("-", " -").split()
            if letters and len(fields) == 2 and line.lower().split() == ["k", "lambda"]:
                break
            # After the scores and percentages come information and weight, which may be -nan.
            field_count = field_count or min(len(fields), 2 + len(columns) + 2)
            if len(fields) < max(field_count, 2 + len(columns)) or len(fields[1]) != 1:
                raise UserError("the row is incomplete, so the PSSM is truncated or damaged.")
            if fields[0] != str(len(letters) + 1):
                raise UserError(f"position {len(letters) + 1} should come next, not {fields[0]}.")
            validate_chain_length(len(letters) + (fields[1] != "*"))
            letters.append(fields[1])
            add_scores(scores, fields[2 : 2 + _N_SCORES])
        else:
            raise UserError("the PSSM is truncated: it ends before its K and Lambda table.")
    except UserError as error:
        raise build_line_error(path, number, f"{error}") from None
    for number, line in lines:
        if is_column_header(line):
            raise build_line_error(path, number, "a second PSSM starts. Give each its own file.")
    with prefix_errors(location := format_source_location(path, first_line)):
        # Gene callers end a protein with *, and PSI-BLAST gives that a row.
        if not (sequence := clean_residues("".join(letters).removesuffix("*"))):
            raise UserError("the PSSM has no residues.")
        if is_nucleic(sequence):
            raise UserError("this is the PSSM of DNA or RNA, not of a protein.")
    pssm = build_score_matrix(scores, columns)[: len(sequence)]
    yield Record(get_stem(path), location, sequence, pssm, has_explicit_id=False)
