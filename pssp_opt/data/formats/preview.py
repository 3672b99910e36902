"""The start of a file, from which its format is detected."""

import itertools
import re
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from pssp_opt.data.formats.fasta_entries import FastaEntry, read_entries
from pssp_opt.data.formats.text import SUFFIXES, Line, read_text
from pssp_opt.utils.errors import UserError

_N_CHARACTERS = 32_768
_N_LINES = 40
_N_ENTRIES = 100
_N_BYTES = 512


class FormatMatch(IntEnum):
    """The confidence that a file has a given format."""

    NO = 0
    POSSIBLE = 1
    """The file may match another format too."""
    CERTAIN = 2


class FilePreview:
    """A file's name and first lines, and its first `>` records if it has any."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name.lower().removesuffix(".gz")
        self.text = ""
        self.read_error: UserError | None = None
        """The error from reading the file as text, if any."""
        try:
            self.text = read_text(path, _N_CHARACTERS)
        except UserError as error:
            self.read_error = error
        numbered = enumerate(self.text.split("\n"), start=1)
        nonblank = (line for line in numbered if line[1].strip())
        self.lines: list[Line] = list(itertools.islice(nonblank, _N_LINES))
        self.stripped_lines = [text.strip() for _, text in self.lines]
        self.first_line = next((text for text in self.stripped_lines if text[0] not in "#;"), "")
        """The first line that is not a comment."""

    def has_line(self, pattern: str) -> bool:
        """Return whether one of the first lines starts with the pattern, in either case."""
        return any(map(re.compile(pattern, re.IGNORECASE).match, self.stripped_lines))

    def has_suffix(self, pattern: str) -> bool:
        return bool(re.search(rf"\.({pattern})$", self.name))

    @cached_property
    def first_bytes(self) -> bytes:
        """The first bytes of a file that is not text. Empty for one that is."""
        if not self.read_error:
            return b""
        with self.path.open("rb") as file:
            return file.read(_N_BYTES)

    @cached_property
    def entries(self) -> list[FastaEntry]:
        # Prose may quote an entry, so text above the first is allowed only with a known suffix.
        may_have_title = SUFFIXES.search(self.path.name) and self.has_line(">")
        if not (self.first_line.startswith(">") or may_have_title):
            return []
        return list(itertools.islice(read_entries(self.path), _N_ENTRIES))
