"""The message in which the SCRATCH server sends the predictions of SSpro and SSpro8."""

import re
from collections.abc import Iterator
from pathlib import Path

from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import (
    build_line_error,
    format_source_location,
    get_stem,
    read_nonblank_lines,
)
from pssp_opt.data.records import Record, build_prediction_record
from pssp_opt.utils.errors import prefix_errors

_STATES = r"Predicted Secondary Structure \(([38]) Class\):"
_SECTION_HEADER = re.compile(rf"Amino Acids:|{_STATES}", re.IGNORECASE)
_SEQUENCE = "sequence"


def is_mail(preview: FilePreview) -> bool:
    return bool(re.search(rf"^{_STATES}", preview.text, re.IGNORECASE | re.MULTILINE))


def read_mail(path: Path) -> Iterator[Record]:
    parts: dict[str, str] = {}
    key = None
    for number, line in read_nonblank_lines(path):
        if header := _SECTION_HEADER.fullmatch(text := line.strip()):
            if (key := header[1] or _SEQUENCE) in parts:
                raise build_line_error(
                    path, number, "a second prediction starts. Give each its own file."
                )
            parts[key] = ""
        elif key and text.isalpha():
            parts[key] += text
        else:
            key = None
    with prefix_errors(location := format_source_location(path, 1)):
        record = build_prediction_record(
            get_stem(path), location, *map(parts.get, (_SEQUENCE, "3", "8"))
        )
    yield record
