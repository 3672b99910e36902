"""JPred's .jnet, .concise and .concise.fasta files, whose prediction is the row named jnetpred."""

import re
from collections.abc import Iterator
from pathlib import Path

from pssp_opt.data.formats.fasta_entries import read_entries
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import (
    build_line_error,
    format_source_location,
    get_stem,
    read_nonblank_lines,
    read_text,
)
from pssp_opt.data.records import Record, build_prediction_record
from pssp_opt.utils.errors import prefix_errors

_PREDICTION_ROW = "jnetpred"
# The first row of the alignment is the query.
_QUERY_ROW = "align1;"
_ANNOTATION_ROWS = ("jnet", "lupas_")


def is_jpred(preview: FilePreview) -> bool:
    if preview.has_line(rf"{_PREDICTION_ROW}\s*:|{_QUERY_ROW}.*:"):
        return True
    # The prediction follows the whole alignment, so it may be beyond the preview.
    text = read_text(preview.path) if preview.has_suffix(r"concise\.fasta") else preview.text
    return bool(re.search(rf"^>{_PREDICTION_ROW}\s", text, re.IGNORECASE | re.MULTILINE))


def _iter_named_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    if FilePreview(path).first_line.startswith(">"):
        has_query = False
        for entry in read_entries(path):
            is_query = not has_query and not entry.id.lower().startswith(_ANNOTATION_ROWS)
            has_query |= is_query
            yield entry.line_number, _QUERY_ROW if is_query else entry.id.lower(), entry.letters
    else:
        for number, line in read_nonblank_lines(path):
            name, _, cells = line.rpartition(":")
            yield number, name.strip().lower(), re.sub(r"[\s,]", "", cells)


def read_jpred(path: Path) -> Iterator[Record]:
    sequence, predictions = None, []
    for number, name, letters in _iter_named_rows(path):
        if name.startswith(_QUERY_ROW):
            sequence = letters
        elif name == _PREDICTION_ROW:
            predictions.append((number, letters))
    if len(predictions) != 1:
        raise build_line_error(
            path, 1, f"it needs one {_PREDICTION_ROW} row, and has {len(predictions)}."
        )
    with prefix_errors(location := format_source_location(path, predictions[0][0])):
        record = build_prediction_record(get_stem(path), location, sequence, predictions[0][1])
    yield record
