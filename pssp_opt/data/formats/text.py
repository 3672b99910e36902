"""Reading text files, optionally gzipped, as numbered lines."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from pssp_opt.data.formats.decompression import validate_decompressed_size
from pssp_opt.utils.errors import UserError

Line = tuple[int, str]

# The table row of the longest chain, with its masks, has under a million characters.
MAX_LINE_LENGTH = 2_000_000

SUFFIXES = re.compile(
    r"(\.(gz|pssm|mat|ascii|hhm|dssp|m?m?cif|fasta|fas?|faa|seq|ss[238]?|horiz|txt|[ct]sv|npy"
    r"|jnet|concise|spxout|spd33?|spot1d|json|all))+$",
    re.IGNORECASE,
)


def get_stem(path: Path) -> str:
    """Return the name without known suffixes: 1abc for `1abc.fasta.pssm.gz`.

    A leading `>` is removed too, since scripts that split a FASTA file often keep it.
    """
    return SUFFIXES.sub("", path.name).lstrip(">") or path.name


def has_eight_state_name(path: Path) -> bool:
    """Return whether the file name indicates eight states, as `out.ss8` and `test_q8.fasta` do."""
    return bool(re.search(r"(^|[._-])(sst?|dssp|q)8([._-]|$)", path.name, re.IGNORECASE))


def has_observed_name(path: Path) -> bool:
    """Return whether the name indicates observed states, as `1abc.dssp` and `labels.fasta` do."""
    words = r"\.dssp|(^|[._-])(labels?|observed|true|truth)([._-]|$)"
    return bool(re.search(words, name := path.name.lower())) and "pred" not in name


def format_source_location(path: Path, line_number: int) -> str:
    return f"{path}, line {line_number}"


def build_line_error(path: Path, line_number: int, message: str) -> UserError:
    return UserError(f"{format_source_location(path, line_number)}: {message}")


@contextmanager
def translate_decode_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise UserError(f"{path}: it is not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path}: it is truncated, or not gzip ({error}).") from None


@contextmanager
def _open_text(path: Path, *, is_bounded_read: bool = False) -> Iterator[TextIO]:
    is_compressed = path.suffix.lower() == ".gz"
    with translate_decode_errors(path):
        if is_compressed and not is_bounded_read:
            validate_decompressed_size(path)
        opener = gzip.open if is_compressed else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file


def _normalize_spaces(text: str) -> str:
    """Replace non-breaking spaces, which align the columns of text copied from a web page."""
    return text.replace("\xa0", " ")


def read_text(path: Path, n_characters: int = -1) -> str:
    with _open_text(path, is_bounded_read=n_characters >= 0) as file:
        return _normalize_spaces(file.read(n_characters))


def read_lines(path: Path) -> Iterator[Line]:
    with _open_text(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH), ""), start=1):
            if len(line) == MAX_LINE_LENGTH:
                message = f"it has over {MAX_LINE_LENGTH:,} characters, so its chain is too long."
                raise build_line_error(path, number, message)
            # Files joined with `cat` keep the byte-order mark of each.
            yield number, _normalize_spaces(line.removesuffix("\n").removeprefix("\ufeff"))


def read_nonblank_lines(path: Path) -> Iterator[Line]:
    return (line for line in read_lines(path) if line[1].strip())
