"""Parsing of the `>` entries of FASTA and similar formats."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pssp_opt.data.formats.text import Line, build_line_error, format_source_location, read_lines
from pssp_opt.data.records import Record, parse_split, strip_stop_codon, validate_chain_length
from pssp_opt.utils.errors import prefix_errors

PROBABILITY_ROW = re.compile(r"\s*[01][.,]\d+(\s|$)")

_MIN_SEQUENCE_LINE_LENGTH = 15
# RCSB's headers since 2020, its earlier ones, those of pdb_seqres.txt, and PDBe's.
_PDB_HEADERS = (
    re.compile(r"(\w{4})_\d+\|Chains? ([^|]+)", re.IGNORECASE),
    re.compile(r"(\w{4}):(\w+)\|PDBID\|", re.IGNORECASE),
    re.compile(r"(\w{4})_(\w+) mol:", re.IGNORECASE),
    re.compile(r"pdb\|(\d\w{3})\|(\w+(?: \w{1,2})*$|\w+)", re.IGNORECASE),
)


class FastaEntry(NamedTuple):
    """A header line, without its `>`, and the lines under it."""

    header: str
    line_number: int
    body: list[Line]

    @property
    def id(self) -> str:
        return self.header.split()[0]

    @property
    def rows(self) -> list[str]:
        """The lines that are not blank."""
        return [text for _, text in self.body if text.strip()]

    @property
    def letters(self) -> str:
        return "".join(text.strip() for _, text in self.body)

    def split_in_half(self) -> tuple[list[str], list[str]] | None:
        """Split the lines into two parts of equal length, such as a sequence and its states."""
        rows = [row for row in self.rows if not PROBABILITY_ROW.match(row)]
        lengths = list(itertools.accumulate(len(row.strip().removesuffix("*")) for row in rows))
        # Spaces that stand for coil at the ends are not in those lengths.
        if len(rows) == 2 and len(rows[1]) == lengths[0]:
            return rows[:1], rows[1:]
        if len(rows) < 2 or lengths[-1] / 2 not in lengths:
            return None
        midpoint = lengths.index(lengths[-1] // 2) + 1
        return rows[:midpoint], rows[midpoint:]

    def parse_header(self, path: Path) -> Record:
        """Return a record with the header's id, FLIP split and PDB chains."""
        attributes = dict(re.findall(r"[\s;,|](set|validation) ?= ?(\w+)", self.header.lower()))
        with prefix_errors(location := format_source_location(path, self.line_number)):
            split = parse_split(attributes.get("set", ""), attributes.get("validation", ""))
        return Record(self.id, location, split=split, pdb_chains=_parse_pdb_chains(self.header))


def _parse_pdb_chains(header: str) -> tuple[str, ...]:
    for pattern in _PDB_HEADERS:
        if match := pattern.match(header):
            # DSSP uses the authors' name for a chain, which is the H of `A[auth H]`.
            names = re.sub(r"\w+\s*\[auth (\w+)\]", r"\1", match[2], flags=re.IGNORECASE)
            return tuple(f"{match[1]}:{name}" for name in re.findall(r"\w+", names))
    return ()


def read_entries(path: Path) -> Iterator[FastaEntry]:
    entry, size = None, 0
    for number, line in read_lines(path):
        text = line.strip()
        if text.startswith(">"):
            if entry:
                yield entry
            if not text[1:].strip():
                raise build_line_error(path, number, "there is no id after the >.")
            entry, size = FastaEntry(text[1:].strip(), number, []), 0
        elif text.startswith((";", "#")):
            continue
        elif entry:
            entry.body.append((number, line))
            # States and spaces may each double an entry's size. Three probabilities count as 1.
            size += len(text.split()) // 3 if PROBABILITY_ROW.match(text) else len(text)
            if text:
                with prefix_errors(format_source_location(path, entry.line_number)):
                    validate_chain_length(size // 4)
        elif strip_stop_codon(text).isalpha() and len(line) >= _MIN_SEQUENCE_LINE_LENGTH:
            raise build_line_error(path, number, "this sequence has no >id line above it.")
    if entry:
        yield entry
