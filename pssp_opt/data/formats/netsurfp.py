"""NetSurfP's JSON, and the text layout of its first version. Its CSV is read as a table."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import (
    MAX_LINE_LENGTH,
    format_source_location,
    get_stem,
    read_nonblank_lines,
    read_text,
)
from pssp_opt.data.records import Record, build_prediction_record, validate_chain_length
from pssp_opt.utils.errors import UserError, prefix_errors

# Buried or exposed, residue, name, position, three numbers on the surface, helix, strand, coil.
_TEXT_ROW = re.compile(
    r"[BE]\s+([A-Z])\s+(\S.{0,200}?)\s+(\d{1,9})(?:\s+-?\d+\.\d+){3}" + r"\s+(\d\.\d+)" * 3,
    re.IGNORECASE,
)


class _Protein(msgspec.Struct):
    """The fields of one protein that are read from the JSON."""

    seq: str
    q3: str | None = None
    q8: str | None = None
    id: str = ""
    desc: str | None = None
    """The FASTA header. NetSurfP makes `id` from it, with a serial number."""


def is_any_json(preview: FilePreview) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', preview.text))


def is_json(preview: FilePreview) -> bool:
    # Long lists of numbers may come before the states.
    return is_any_json(preview) and bool(
        re.search(r'"q[38]"\s*:\s*"', read_text(preview.path, MAX_LINE_LENGTH))
    )


def read_json(path: Path) -> Iterator[Record]:
    try:
        # NetSurfP writes with Python's json, which allows NaN.
        content = msgspec.convert(json.loads(read_text(path)), _Protein | list[_Protein])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{path}: it is truncated, or not NetSurfP's JSON ({error}).") from None
    for number, protein in enumerate(content if isinstance(content, list) else [content], start=1):
        names = f"{protein.desc or ''} {protein.id}".lstrip("> ").split() or [get_stem(path)]
        with prefix_errors(location := f"{path}, protein {number}"):
            record = build_prediction_record(
                names[0], location, protein.seq, protein.q3, protein.q8
            )
        yield replace(record, has_explicit_id=True)


def is_text(preview: FilePreview) -> bool:
    return bool(_TEXT_ROW.fullmatch(preview.first_line))


def read_text_layout(path: Path) -> Iterator[Record]:
    """Read the text layout. It has no state column, so the most probable state is used."""
    chains: list[tuple[str, str, list[str], list[str]]] = []
    for number, line in read_nonblank_lines(path):
        if line.lstrip().startswith("#"):
            continue
        with prefix_errors(location := format_source_location(path, number)):
            if not (row := _TEXT_ROW.fullmatch(line.strip())):
                raise UserError("a row needs NetSurfP's ten columns. It may be truncated.")
            if int(row[3]) == 1 or not chains:
                chains.append((row[2].lstrip(">").split(" ")[0], location, [], []))
            *_, letters, states = chains[-1]
            if int(row[3]) != len(letters) + 1:
                raise UserError(f"position {len(letters) + 1} should come next, not {row[3]}.")
            letters.append(row[1])
            probabilities = [float(text) for text in row.groups()[3:]]
            states.append("HEC"[probabilities.index(max(probabilities))])
            validate_chain_length(len(letters))
    for name, location, letters, states in chains:
        yield build_prediction_record(name, location, "".join(letters), "".join(states))
