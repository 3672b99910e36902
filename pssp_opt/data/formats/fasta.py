"""FASTA files of sequences, states or masks."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pssp_opt.data.formats.fasta_entries import read_entries
from pssp_opt.data.formats.preview import FilePreview, FormatMatch
from pssp_opt.data.formats.state_detection import (
    MIN_UNAMBIGUOUS_LENGTH,
    has_state_alphabet,
    has_state_runs,
    is_state_string,
)
from pssp_opt.data.formats.text import get_stem, has_eight_state_name
from pssp_opt.data.records import (
    NUCLEIC_ACID,
    Record,
    clean_labels,
    clean_mask,
    clean_sequence,
    has_eight_states,
    is_nucleic,
)
from pssp_opt.utils.errors import UserError, prefix_errors

STATES_SUFFIXES = "dssp|ss[38]?"

_MAX_WRAP_WIDTH = 80
_MAX_TAG_FRACTION = 1 / 3


def match_sequences(preview: FilePreview) -> FormatMatch:
    """Return `POSSIBLE` for a file with `>` entries, whose letters may not be amino acids."""
    return FormatMatch.POSSIBLE if preview.entries else FormatMatch.NO


def read_sequences(path: Path) -> Iterator[Record]:
    entries = read_entries(path)
    first = list(itertools.islice(entries, 2))
    # A file of one sequence is often named after it, regardless of its header.
    aliases = (get_stem(path),) if len(first) == 1 else ()
    for entry in itertools.chain(first, entries):
        record = entry.parse_header(path)
        with prefix_errors(f"{record.location} ({entry.id})"):
            if record.pdb_chains and is_nucleic(entry.letters):
                yield replace(record, drop_reason=NUCLEIC_ACID)
                continue
            _reject_state_lines([row.strip() for row in entry.rows])
            sequence = clean_sequence(entry.letters)
        yield replace(record, sequence=sequence, aliases=aliases)


def _reject_state_lines(rows: list[str]) -> None:
    """Raise `UserError` for a line of states, unless it is a tag in an evenly wrapped sequence."""
    if not (n_states := sum(len(row) for row in rows if has_state_runs(row))):
        return
    *full, last = map(len, rows)
    is_wrapped = len(set(full)) == 1 and last <= full[0]
    is_wrapped = is_wrapped and (len(full) > 1 or full[0] <= _MAX_WRAP_WIDTH)
    if not is_wrapped or n_states >= _MAX_TAG_FRACTION * (sum(full) + last):
        raise UserError(
            "it holds a line of states where a sequence should be. If it gives both, it needs one "
            "set of states, as long as the sequence. If it is all sequence, put it on one line."
        )


def match_states(preview: FilePreview) -> FormatMatch:
    texts = [entry.letters for entry in preview.entries]
    if not has_state_alphabet(letters := "".join(texts)):
        return FormatMatch.NO
    is_testable = len(letters) >= MIN_UNAMBIGUOUS_LENGTH or not letters.isalpha()
    if (is_testable and any(map(is_state_string, texts))) or preview.has_suffix(STATES_SUFFIXES):
        return FormatMatch.CERTAIN
    return FormatMatch.POSSIBLE


def read_states(path: Path) -> Iterator[Record]:
    for entry in read_entries(path):
        record = entry.parse_header(path)
        with prefix_errors(f"{record.location} ({entry.id})"):
            if not (labels := clean_labels(entry.letters)):
                raise UserError("it has no states.")
        yield attach_labels(record, labels, path)


def attach_labels(record: Record, labels: str, path: Path) -> Record:
    """Return `record` with `labels`, inferring the state count from them and the file name."""
    is_eight = has_eight_states(labels) or has_eight_state_name(path)
    return replace(record, labels=labels, state_count=8 if is_eight else None)


def is_mask(preview: FilePreview) -> bool:
    characters = {character for entry in preview.entries for character in entry.letters}
    return bool(characters) and characters <= set("01, ")


def read_masks(path: Path) -> Iterator[Record]:
    for entry in read_entries(path):
        record = entry.parse_header(path)
        with prefix_errors(f"{record.location} ({entry.id})"):
            mask = clean_mask(entry.letters)
        yield replace(record, mask=mask)
