"""The `.all` files in which Cuff and Barton distributed CB513: `RES:M,K,V,` and `DSSP:_,H,H,`."""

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
from pssp_opt.data.records import Record, clean_labels, clean_sequence, validate_label_count
from pssp_opt.utils.errors import UserError, prefix_errors

_ROW_NAMES = ("RES", "DSSP")


def is_cuff_barton(preview: FilePreview) -> bool:
    return bool(re.match(r"RES:\s*\w,", preview.first_line, re.IGNORECASE))


def read_cuff_barton(path: Path) -> Iterator[Record]:
    """Read the sequence and DSSP's states. The other assignments and the alignment are skipped."""
    rows: dict[str, str] = {}
    for line_number, line in read_nonblank_lines(path):
        name, _, cells = line.strip().partition(":")
        if (name := name.upper()) in rows:
            message = f"the {name}: row is repeated. Give each chain a file."
            raise build_line_error(path, line_number, message)
        if name in _ROW_NAMES:
            rows[name] = re.sub(r"[\s,]", "", cells)
    with prefix_errors(location := format_source_location(path, 1)):
        if "DSSP" not in rows:
            raise UserError("it has no DSSP: row. It may be truncated.")
        sequence, labels = clean_sequence(rows["RES"], has_states=True), clean_labels(rows["DSSP"])
        validate_label_count(sequence, labels)
    yield Record(
        get_stem(path), location, sequence, labels=labels, state_count=8, has_explicit_id=False
    )
