"""PSIPRED's .ss2 and .horiz files, as many predictors write them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import format_source_location, get_stem, read_nonblank_lines
from pssp_opt.data.records import (
    Record,
    build_prediction_record,
    clean_labels,
    clean_residues,
    has_eight_states,
    validate_chain_length,
    validate_label_count,
)
from pssp_opt.utils.errors import UserError, prefix_errors

_SS2_ROW = re.compile(
    r"\s*(\d{1,9})\s+([A-Z])\s+([A-Z-])((?:\s+-?\d[.,]\d+){3,})\s*", re.IGNORECASE
)
# PSSpred's header line.
_COUNT_ROW = re.compile(r"\s*\d+\s+coil\s+helix\s+beta\s*", re.IGNORECASE)
_HORIZ_ROW = re.compile(r"\s*(pred|aa):\s*(\S*)\s*", re.IGNORECASE)
_TITLE = re.compile(r"\s*#\s*PSIPRED [VH]FORMAT", re.IGNORECASE)


def is_ss2(preview: FilePreview) -> bool:
    return any(map(_SS2_ROW.fullmatch, preview.stripped_lines))


def is_deepcnf(preview: FilePreview) -> bool:
    return preview.has_line(r"#\s*Deep(Con)?CNF_SS[38]") and is_ss2(preview)


def is_first_pass(preview: FilePreview) -> bool:
    """Return whether it is the .ss file that PSIPRED smooths into the .ss2 beside it."""
    path = preview.path
    ss2_path = path.with_name(re.sub(r"\.ss(?=(\.gz)?$)", ".ss2", path.name))
    return ss2_path != path and ss2_path.exists() and is_ss2(preview)


def is_horiz(preview: FilePreview) -> bool:
    return preview.has_line("pred:")


class _ChainBuilder:
    """The residues and states of one prediction, as its rows are read."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.sequence = ""
        self.labels = ""
        self.has_eight_probabilities = False

    def add_ss2_row(self, line: str) -> None:
        row = _SS2_ROW.fullmatch(line)
        is_title = not (self.labels or line.lstrip()[0].isdigit()) or _COUNT_ROW.fullmatch(line)
        if line.lstrip().startswith("#") or (is_title and not row):
            return
        if not row:
            raise UserError("a row needs a number, a residue, a state and 3 probabilities.")
        if int(row[1]) != len(self.labels) + 1:
            raise UserError(f"position {len(self.labels) + 1} should come next, not {row[1]}.")
        self.sequence += clean_residues(row[2])
        self.labels += clean_labels(row[3])
        self.has_eight_probabilities |= len(row[4].split()) >= 8

    def add_horiz_row(self, line: str) -> None:
        if (row := _HORIZ_ROW.fullmatch(line)) and row[1].lower() == "pred":
            self.labels += clean_labels(row[2])
        elif row:
            self.sequence += clean_residues(row[2])
            validate_label_count(self.sequence, self.labels)

    def build_record(self, name: str) -> Record:
        is_eight = self.has_eight_probabilities or has_eight_states(self.labels)
        three, eight = (None, self.labels) if is_eight else (self.labels, None)
        with prefix_errors(self.location):
            return build_prediction_record(name, self.location, self.sequence, three, eight)


def _read_predictions(
    path: Path, add_row: Callable[[_ChainBuilder, str], None]
) -> Iterator[Record]:
    """Yield a record per title line, since S4PRED concatenates its predictions."""
    chains = [_ChainBuilder(format_source_location(path, 1))]
    for number, line in read_nonblank_lines(path):
        with prefix_errors(location := format_source_location(path, number)):
            if chains[-1].labels and _TITLE.match(line):
                chains.append(_ChainBuilder(location))
            add_row(chains[-1], line)
            validate_chain_length(len(chains[-1].labels))
    for number, chain in enumerate(chains, start=1):
        yield chain.build_record(
            f"{get_stem(path)}_{number}" if len(chains) > 1 else get_stem(path)
        )


def read_ss2(path: Path) -> Iterator[Record]:
    return _read_predictions(path, _ChainBuilder.add_ss2_row)


def read_horiz(path: Path) -> Iterator[Record]:
    return _read_predictions(path, _ChainBuilder.add_horiz_row)
