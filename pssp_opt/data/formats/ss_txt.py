"""RCSB's ss.txt and ss_dis.txt."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from pssp_opt.data.alphabets import UNLABELLED_LETTER
from pssp_opt.data.formats.fasta_entries import FastaEntry, read_entries
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import Line, format_source_location
from pssp_opt.data.records import (
    NUCLEIC_ACID,
    Record,
    clean_labels,
    clean_residues,
    clean_sequence,
    is_nucleic,
)
from pssp_opt.utils.errors import UserError, prefix_errors

# Excerpts of ss.txt often lose their last spaces, and DSSP ends every chain in coil.
_N_CLOSING_COILS = 2


def is_ss_txt(preview: FilePreview) -> bool:
    return any(entry.id.lower().endswith(":sequence") for entry in preview.entries[:1])


def _get_chain_name(entry: FastaEntry) -> str:
    return entry.id.rpartition(":")[0]


def read_ss_txt(path: Path) -> Iterator[Record]:
    # Editors strip trailing spaces. Until one is seen, assume that a short line was stripped.
    keeps_spaces = False
    for name, group in itertools.groupby(read_entries(path), _get_chain_name):
        entries = list(group)
        parts = {entry.id.rpartition(":")[2].lower(): entry.body for entry in entries}
        location = format_source_location(path, entries[0].line_number)
        with prefix_errors(f"{location} ({name})"):
            if len(parts) < len(entries):
                raise UserError("this id is repeated. Give each chain its own.")
            if not {"sequence", "secstr"} <= parts.keys():
                raise UserError("it needs both a :sequence and a :secstr record.")
            rows = [text.strip() for _, text in parts["sequence"] if text.strip()]
            letters = "".join(rows).removesuffix("*")
            widths = [len(row.removesuffix("*")) for row in rows]
            keeps_spaces |= any(text.endswith(" ") for _, text in parts["secstr"])
            labels = clean_labels(
                _join_padded_lines(parts["secstr"], widths, keeps_spaces=keeps_spaces)
            )
            if "disorder" in parts:
                disorder = _join_padded_lines(parts["disorder"], widths, keeps_spaces=True).upper()
                pairs = zip(labels, disorder, strict=True)
                labels = "".join(UNLABELLED_LETTER if m == "X" else state for state, m in pairs)
            drop_reason = NUCLEIC_ACID if is_nucleic(letters) else None
            sequence = clean_residues(letters) if drop_reason else clean_sequence(letters)
        yield Record(
            name, location, sequence, labels=labels, state_count=8, drop_reason=drop_reason
        )


def _join_padded_lines(body: list[Line], widths: list[int], *, keeps_spaces: bool) -> str:
    """Join lines of states, padding each with spaces to the width of its line of sequence."""
    lines = [text for _, text in body]
    nonblank = [text for text in lines if text]
    if len(nonblank) == len(widths):
        lines = nonblank
    is_aligned = len(lines) >= len(widths) and not "".join(lines[len(widths) :]).strip()
    for index, (text, width) in enumerate(zip(lines, widths, strict=False), start=1):
        n_optional = _N_CLOSING_COILS if index == len(widths) and text.endswith(" ") else 0
        is_aligned &= len(text.rstrip()) <= width
        is_aligned &= not keeps_spaces or len(text) + n_optional >= width
    if not is_aligned:
        raise UserError("its states do not line up with its sequence. It may be truncated.")
    return "".join(text[:width].ljust(width) for text, width in zip(lines, widths, strict=False))
