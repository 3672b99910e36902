"""A sequence line and a state line, under an optional name line that has no `>`."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from pssp_opt.data.formats.fasta import attach_labels
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.state_detection import is_state_string
from pssp_opt.data.formats.text import (
    format_source_location,
    get_stem,
    has_observed_name,
    read_nonblank_lines,
)
from pssp_opt.data.records import Record, clean_labels, clean_sequence, validate_label_count
from pssp_opt.utils.errors import UserError, prefix_errors


def get_annotation_line(preview: FilePreview) -> str:
    """Return the line under the first sequence if it has one character per residue."""
    texts = preview.stripped_lines
    if len(texts) < 2 or preview.has_line(">"):
        return ""
    sequence, annotation = texts[:3][-2:]
    # The preview may end within the annotation of a long chain.
    is_aligned = len(annotation) == len(sequence) or preview.text.endswith(annotation)
    is_sequence = sequence.isalpha() and not is_state_string(sequence)
    return annotation if is_sequence and is_aligned else ""


def is_headerless(preview: FilePreview) -> bool:
    # Require a letter, so that a word underlined with dashes in a log does not match.
    annotation = get_annotation_line(preview)
    return is_state_string(annotation) and any(map(str.isalpha, annotation))


def is_sspro(preview: FilePreview) -> bool:
    """Return whether it has SSpro 4's suffix or accessibility line. Labels share its layout."""
    if not is_headerless(preview) or has_observed_name(preview.path):
        return False
    length = len(get_annotation_line(preview))
    has_accessibility = any(_is_accessibility(text, length) for text in preview.stripped_lines[3:4])
    return has_accessibility or preview.has_suffix("ssa?|sspro")


def _is_accessibility(text: str, length: int) -> bool:
    return len(text) == length and bool(re.fullmatch("[eb-]+", text, re.IGNORECASE))


def read_headerless(path: Path) -> Iterator[Record]:
    lines, length = ((number, text.strip()) for number, text in read_nonblank_lines(path)), 0
    if len(first := list(itertools.islice(lines, 3))) == 2:
        yield _build_record(path, first[0][0], None, [text for _, text in first])
        return
    rest = itertools.chain(first, lines)
    for number, name in rest:
        if not _is_accessibility(name, length):
            rows = [text for _, text in itertools.islice(rest, 2)]
            length = len(record := _build_record(path, number, name.split()[0], rows))
            yield record


def _build_record(path: Path, number: int, name: str | None, rows: list[str]) -> Record:
    with prefix_errors(location := format_source_location(path, number)):
        if len(rows) < 2:
            raise UserError("a name needs a sequence and its states. It may be truncated.")
        sequence, labels = clean_sequence(rows[0], has_states=True), clean_labels(rows[1])
        validate_label_count(sequence, labels)
    stem = get_stem(path)
    record = Record(name or stem, location, sequence, has_explicit_id=bool(name), aliases=(stem,))
    return attach_labels(record, labels, path)
