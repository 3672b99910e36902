"""A name, a sequence and its states: three-line files, and those of S4PRED and RaptorX."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from pssp_opt.data.alphabets import UNLABELLED_LETTER
from pssp_opt.data.formats.fasta import attach_labels
from pssp_opt.data.formats.fasta_entries import PROBABILITY_ROW, FastaEntry, read_entries
from pssp_opt.data.formats.headerless import get_annotation_line
from pssp_opt.data.formats.preview import FilePreview, FormatMatch
from pssp_opt.data.formats.state_detection import has_state_alphabet, is_state_string
from pssp_opt.data.formats.text import format_source_location, get_stem, read_nonblank_lines
from pssp_opt.data.records import (
    Record,
    build_prediction_record,
    clean_labels,
    clean_sequence,
    has_coil_letter,
    validate_label_count,
)
from pssp_opt.utils.errors import UserError, prefix_errors


def _join_rows(rows: list[str]) -> str:
    return "".join(map(str.strip, rows))


def get_annotations(preview: FilePreview) -> list[str]:
    """Return the text after the sequence, for each previewed entry that has any."""
    if annotation := get_annotation_line(preview):
        return [annotation]
    halves = filter(None, (entry.split_in_half() for entry in preview.entries))
    return [
        _join_rows(second) for first, second in halves if not has_state_alphabet(_join_rows(first))
    ]


def match_three_line(preview: FilePreview) -> FormatMatch:
    states = list(filter(has_state_alphabet, get_annotations(preview)))
    if not (preview.entries and states):
        return FormatMatch.NO
    if any(map(is_state_string, states)):
        return FormatMatch.CERTAIN
    if len(states) < len(preview.entries):
        return FormatMatch.NO
    # A FASTA file is wrapped at one width throughout.
    widths = {len(entry.rows[0].strip()) for entry in preview.entries}
    return FormatMatch.CERTAIN if len(widths) > 1 else FormatMatch.POSSIBLE


def is_s4pred(preview: FilePreview) -> bool:
    """Return whether it is a three-line file with rows of probabilities under the states."""
    rows = (row for entry in preview.entries[:1] for row in entry.rows)
    return any(map(PROBABILITY_ROW.match, rows)) and bool(match_three_line(preview))


def read_three_line(path: Path) -> Iterator[Record]:
    @cache
    def is_blank_missing() -> bool:
        halves = filter(None, map(_split_entry, read_entries(path)))
        return any(has_coil_letter("".join(states)) for _, states in halves)

    for entry in read_entries(path):
        record = entry.parse_header(path)
        with prefix_errors(f"{record.location} ({entry.id})"):
            sequence, labels = _parse_entry(entry, is_blank_missing)
        yield attach_labels(replace(record, sequence=sequence), labels, path)


def _split_entry(entry: FastaEntry) -> tuple[list[str], list[str]] | None:
    """Return the lines of the sequence and those of the states."""
    rows = entry.rows
    return entry.split_in_half() or ((rows[:1], rows[1:]) if len(rows) == 2 else None)


def _parse_entry(entry: FastaEntry, is_blank_missing: Callable[[], bool]) -> tuple[str, str]:
    if not (halves := _split_entry(entry)):
        raise UserError("it lacks states as long as its sequence, which other records have.")
    sequence, padded = clean_sequence("".join(halves[0]), has_states=True), "".join(halves[1])
    # A space is a residue, unless it only pads the line.
    text = padded if len(padded) == len(sequence) else _join_rows(halves[1])
    if " " in text and is_blank_missing():
        text = text.replace(" ", UNLABELLED_LETTER)
    labels = clean_labels(text)
    validate_label_count(sequence, labels)
    return sequence, labels


def is_raptorx_summary(preview: FilePreview) -> bool:
    return preview.first_line.startswith(">") and preview.has_line(
        r"#?-+ details of SS3 prediction"
    )


def read_raptorx_summary(path: Path) -> Iterator[Record]:
    """Read RaptorX's .all file, which starts with a header, the sequence, 3 and 8 states."""
    rows = [text.strip() for _, text in itertools.islice(read_nonblank_lines(path), 4)]
    with prefix_errors(location := format_source_location(path, 1)):
        if len(rows) < 4:
            raise UserError("it lacks its lines of states.")
        record = build_prediction_record(get_stem(path), location, *rows[1:])
    yield record
