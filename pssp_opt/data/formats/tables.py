"""Tables under a header row, with a row for each chain or for each residue."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from pssp_opt.data.formats.chain_rows import TableConventions, parse_chain_row
from pssp_opt.data.formats.preview import FilePreview, FormatMatch
from pssp_opt.data.formats.residue_rows import is_residue_row, read_residue_rows
from pssp_opt.data.formats.table_header import (
    TableHeader,
    find_header,
    read_rows,
    select_predicted_columns,
)
from pssp_opt.data.formats.text import get_stem
from pssp_opt.data.records import Record
from pssp_opt.utils.errors import prefix_errors

# A table is per-residue if this many leading rows have one residue. A single chain may have one.
_N_DETECTION_ROWS = 20


def is_table(preview: FilePreview) -> bool:
    return find_header(preview) is not None


def is_prediction_table(preview: FilePreview) -> bool:
    header = find_header(preview)
    return header is not None and header.is_prediction and not select_predicted_columns(header)


def has_predicted_columns(preview: FilePreview) -> bool:
    return _find_prediction_header(preview) is not None


def match_predicted_columns(preview: FilePreview) -> FormatMatch:
    """Return `POSSIBLE` for a table with predicted states, as it may also be read as a dataset."""
    return FormatMatch.POSSIBLE if has_predicted_columns(preview) else FormatMatch.NO


def _find_prediction_header(preview: FilePreview) -> TableHeader | None:
    header = find_header(preview)
    return header and select_predicted_columns(header)


def read_predicted_columns(path: Path) -> Iterator[Record]:
    return _read_records(path, _find_prediction_header(FilePreview(path)))


def read_table(path: Path) -> Iterator[Record]:
    return _read_records(path, find_header(FilePreview(path)))


def _read_records(path: Path, header: TableHeader | None) -> Iterator[Record]:
    assert header is not None
    rows = read_rows(path, header)
    first = list(itertools.islice(rows, _N_DETECTION_ROWS))
    rows = itertools.chain(first, rows)
    if all(is_residue_row(row) for _, row in first):
        yield from read_residue_rows(rows, get_stem(path), is_prediction=header.is_prediction)
        return
    conventions = TableConventions(lambda: (row for _, row in read_rows(path, header)))
    for index, (location, row) in enumerate(rows, start=1):
        with prefix_errors(location):
            record = parse_chain_row(location, row, f"{get_stem(path)}_{index}", conventions)
        yield record
