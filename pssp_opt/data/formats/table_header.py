"""Detection of a table's header row, and reading of its rows by column role."""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import (
    MAX_LINE_LENGTH,
    build_line_error,
    format_source_location,
    read_lines,
)
from pssp_opt.utils.errors import UserError

STATE_COUNT_BY_ROLE = {"ss8": 8, "ss3": 3, "ss": None}
"""The roles of columns that hold states, the preferred first."""

_NAMES_BY_ROLE = {
    "sequence": ("sequence", "seq", "input", "aaseq"),
    "ss8": ("ss8", "sst8", "dssp8", "q8", "ss8seq", "expected"),
    "ss3": ("ss3", "sst3", "dssp3", "q3", "ss3seq"),
    "ss": ("ss", "states", "labels", "structure", "secstr"),
    "id": ("id",),
    "name": ("name",),
    "pdb": ("pdbid",),
    "chain": ("chaincode", "chainid", "chain"),
    "position": ("n",),
    "disorder": ("disorder",),
    "mask": ("mask", "cb513mask"),
    "split": ("split",),
    "family": ("family",),
}
_ROLE_BY_NAME = {name: role for role, names in _NAMES_BY_ROLE.items() for name in names}
# Ambiguous names. The first one present is used only if no column has the role yet.
_FALLBACK_NAMES_BY_ROLE = {
    "ss": ("dssp", "secondarystructure"),
    "sequence": ("aa", "aminoacid", "resname", "residue", "res"),
    "position": ("position", "pos", "resnum", "resseq", "resid", "resi", "index", "idx", "no"),
    "entry": ("pdb", "pdbcode"),
    "protein": ("protein", "proteinid", "seqid", "accession", "uniprot", "domain", "pdbchain"),
}
# P(C), P_C, P3C, P(3-C) and p[q3_C], without their punctuation.
_PROBABILITY = re.compile(r"p(?:q?[38])?([hec])")
# pred, predicted_ss3 and q8_pred, likewise.
_PREDICTED = re.compile(r"(\w*?)pred(?:icted|ictions?|s)?(\w*)")
_PORTER_EIGHT = list("ghiebcst")
_PORTER_THREE = ["helix", "sheet", "coil"]
_MAX_HEADER_LENGTH = 10_000

Row = Mapping[str, str]
"""A row's cells by column role. A column without a role is keyed by its quoted name."""


class TableHeader(NamedTuple):
    """A table's header row: its line number, its delimiter and what each column holds."""

    line_number: int
    delimiter: str | None
    """None if any white space separates the cells."""
    cells: list[str]
    roles: list[str | None]
    skip_initial_space: bool
    """Whether spaces follow its delimiters, so that one before the states is not coil."""
    is_prediction: bool
    """Whether it has columns for the states' probabilities."""


# Cached, since four consecutive formats call this for each file.
@lru_cache(maxsize=1)
def find_header(preview: FilePreview) -> TableHeader | None:
    lines = list(itertools.takewhile(lambda line: line[1].lstrip()[0] != ">", preview.lines))
    for (number, line), delimiter in itertools.product(lines, ",;\t"):
        cells = next(
            csv.reader([line[:_MAX_HEADER_LENGTH]], delimiter=delimiter, skipinitialspace=True)
        )
        if header := _parse_header(
            number, delimiter, cells, skip_initial_space=f"{delimiter} " in line
        ):
            return header
    for (number, line), (_, next_line) in itertools.pairwise(lines):
        cells, values = line.split(), next_line.split()
        # SPINE-X's # only marks the header. In SPIDER's, it names the column of positions.
        cells = cells[1:] if cells[0] == "#" and len(cells) > len(values) else cells
        header = _parse_header(number, None, cells, skip_initial_space=False)
        # Prose has such words too, but no row of single letters under them.
        if header and len(values) == len(cells) and _is_residue_row(header, values):
            return header
    return None


def select_predicted_columns(header: TableHeader) -> TableHeader | None:
    """Return `header` with its predicted states as the state columns, or None if it has none."""
    predicted = [_get_predicted_role(_normalize_name(cell)) for cell in header.cells]
    if not any(predicted):
        return None
    # A mask belongs to the observed states.
    other_roles = (
        None if role in (*STATE_COUNT_BY_ROLE, "mask", "disorder") else role
        for role in header.roles
    )
    return header._replace(
        roles=[new or old for new, old in zip(predicted, other_roles, strict=True)]
    )


def _get_predicted_role(name: str) -> str | None:
    if not (match := _PREDICTED.fullmatch(name)):
        return None
    rest = match[1] + match[2]
    role = "ss" if rest in ("", *_FALLBACK_NAMES_BY_ROLE["ss"]) else _ROLE_BY_NAME.get(rest)
    return role if role in STATE_COUNT_BY_ROLE else None


def _normalize_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def _is_residue_row(header: TableHeader, values: list[str]) -> bool:
    pairs = zip(header.roles, values, strict=True)
    return {len(value) for role, value in pairs if role in STATE_COUNT_BY_ROLE} == {1}


def _parse_header(
    number: int, delimiter: str | None, cells: list[str], *, skip_initial_space: bool
) -> TableHeader | None:
    names = list(map(_normalize_name, cells))
    roles = [_ROLE_BY_NAME.get(name) for name in names]
    for role, fallback_names in _FALLBACK_NAMES_BY_ROLE.items():
        has_states = bool(STATE_COUNT_BY_ROLE.keys() & set(roles))
        is_unassigned = not has_states if role == "ss" else has_states and role not in roles
        if is_unassigned and (
            name := next((name for name in fallback_names if name in names), None)
        ):
            roles[names.index(name)] = role
    if "sequence" not in roles or len(set(roles) - {None}) < 2:
        return None
    if not names[0] and "position" not in roles:
        roles[0] = "position"
    # FLIP's two columns.
    if {"set", "validation"} <= set(names) and "split" not in roles:
        roles[names.index("set")], roles[names.index("validation")] = "split", "validation"
    predicted = {match[1] for match in map(_PROBABILITY.fullmatch, names) if match}
    is_prediction = len(predicted) == 3 or names[3:] in (_PORTER_THREE, _PORTER_EIGHT)
    states = "ss8" if names[3:] == _PORTER_EIGHT else "ss3"
    if is_prediction and "ss" in roles and states not in roles:
        roles[roles.index("ss")] = states
    return TableHeader(number, delimiter, cells, roles, skip_initial_space, is_prediction)


def read_rows(path: Path, header: TableHeader) -> Iterator[tuple[str, Row]]:
    """Yield the source location and the cells of each non-empty row."""
    repeated_roles = {
        role: [index for index, other in enumerate(header.roles) if other == role]
        for role in _NAMES_BY_ROLE
        if header.roles.count(role) > 1
    }
    keys = [role or repr(cell) for role, cell in zip(header.roles, header.cells, strict=True)]
    n_required = max(index for index, role in enumerate(header.roles, start=1) if role)
    has_ids = bool({"id", "name", "pdb", "entry", "protein"} & set(header.roles))
    titles = [cell.strip() for cell in header.cells]
    rows = _iter_cells(path, header)
    if not (has_ids or {"chain", "position"} & set(header.roles)):
        rows = _reject_unnamed_blocks(path, rows, keys.index("sequence"))
    for number, cells in rows:
        # Files joined with `cat` repeat the header. It is skipped only if ids separate the chains.
        if not "".join(cells).strip() or (has_ids and [cell.strip() for cell in cells] == titles):
            continue
        # NetSurfP's id is the whole FASTA header, with its commas unquoted.
        if header.is_prediction and keys[0] == "id" and cells[0].startswith(">"):
            n_parts = 1 + max(0, len(cells) - len(keys))
            cells[:n_parts] = [",".join(cells[:n_parts])]
        # Without delimiters, an empty cell moves those after it.
        is_short = len(cells) < (n_required if header.delimiter else len(keys))
        if is_short or "".join(cells[len(keys) :]).strip():
            raise build_line_error(
                path, number, f"the row has {len(cells)} cells, expected {len(keys)}."
            )
        row, location = dict(zip(keys, cells, strict=False)), format_source_location(path, number)
        for role, indices in repeated_roles.items():
            row[role] = _merge_cells([cells[index] for index in indices], role, location)
        yield location, row


def _merge_cells(cells: list[str], role: str, location: str) -> str:
    """Return the one value in columns that share a role.

    `pandas.concat` gives such columns if the tables' headers differ by a space.
    """
    nonblank = [cell for cell in cells if cell.strip()]
    if len({cell.strip() for cell in nonblank}) > 1:
        raise UserError(f"{location}: two columns hold the {role}, and they differ. Remove one.")
    return next(iter(nonblank), "")


def _reject_unnamed_blocks(
    path: Path, rows: Iterator[tuple[int, list[str]]], column: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield `rows`, and raise `UserError` if empty rows separate runs of residues.

    An empty row after every row is only double spacing.
    """
    n_in_run, is_after_run = 0, False
    for number, cells in rows:
        if not "".join(cells).strip():
            n_in_run, is_after_run = 0, is_after_run or n_in_run > 1
        elif len("".join(cells[column : column + 1]).strip()) in (1, 3):
            if is_after_run:
                raise build_line_error(
                    path,
                    number,
                    "the empty row above may end a chain, but no column names the chains. "
                    "Add an id column, or remove the empty rows.",
                )
            n_in_run += 1
        yield number, cells


def _iter_cells(path: Path, header: TableHeader) -> Iterator[tuple[int, list[str]]]:
    lines = (line for line in read_lines(path) if line[0] > header.line_number)
    if header.delimiter is None:
        yield from ((number, text.split()) for number, text in lines)
        return
    csv.field_size_limit(MAX_LINE_LENGTH)
    reader = csv.reader(
        (f"{text}\n" for _, text in lines),
        delimiter=header.delimiter,
        strict=True,
        skipinitialspace=header.skip_initial_space,
    )
    try:
        for cells in reader:
            yield header.line_number + reader.line_num, cells
    except csv.Error as error:
        line_number = header.line_number + reader.line_num
        raise build_line_error(path, line_number, f"it is not valid CSV ({error}).") from None
