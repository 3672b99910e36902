"""SPIDER3-Single's tables, which have columns of states but none of residues."""

import re
from collections.abc import Iterator
from pathlib import Path

from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import format_source_location, get_stem, read_nonblank_lines
from pssp_opt.data.records import Record, build_prediction_record, validate_chain_length
from pssp_opt.utils.errors import UserError, prefix_errors


def is_spider3_single(preview: FilePreview) -> bool:
    return bool(
        re.match(r"#\s*SS\s+SS8\s+ASA\s", "".join(preview.stripped_lines[:1]), re.IGNORECASE)
    )


def read_spider3_single(path: Path) -> Iterator[Record]:
    lines = read_nonblank_lines(path)
    column_count = len(next(lines)[1].replace("#", "").split())
    three_states, eight_states = [], []
    for line_number, line in lines:
        with prefix_errors(format_source_location(path, line_number)):
            cells = line.split()
            # A position may precede the states, under the header's #.
            if len(cells) == column_count + 1 and cells[0].isdigit():
                cells = cells[1:]
            if len(cells) != column_count or len(cells[0] + cells[1]) != 2:
                raise UserError(
                    f"a row needs two states and {column_count - 2} numbers. It may be truncated."
                )
            three_states.append(cells[0])
            eight_states.append(cells[1])
            validate_chain_length(len(three_states))
    # The suffix is the index of the predictor's iteration.
    name = re.sub(r"\.i\d$", "", get_stem(path))
    with prefix_errors(location := format_source_location(path, 1)):
        record = build_prediction_record(
            name, location, None, "".join(three_states), "".join(eight_states)
        )
    yield record
