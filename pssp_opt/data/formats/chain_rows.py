"""Parsing of table rows that each hold a whole chain."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from pssp_opt.data.alphabets import UNLABELLED_LETTER
from pssp_opt.data.formats.table_header import STATE_COUNT_BY_ROLE, Row
from pssp_opt.data.pairing import parse_pdb_chain
from pssp_opt.data.parquet import SPLITS
from pssp_opt.data.records import (
    STATE_LETTERS,
    Record,
    apply_mask,
    clean_labels,
    clean_mask,
    clean_sequence,
    has_coil_letter,
    has_dssp_cysteines,
    has_eight_states,
    parse_split,
    restore_cysteines,
    strip_stop_codon,
    validate_label_count,
)
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names

_ID_ROLES = (["id"], ["pdb", "chain"], ["pdb"], ["name"], ["entry", "chain"], ["chain"])


@dataclass
class TableConventions:
    """Table-wide notation that resolves ambiguities within one row.

    Each property reads the table again, and only if a row needs it.
    """

    read_rows: Callable[[], Iterable[Row]]

    @cached_property
    def roles_with_coil_letter(self) -> set[str]:
        rows = self.read_rows()
        return {
            role
            for row in rows
            for role in STATE_COUNT_BY_ROLE
            if has_coil_letter(row.get(role, ""))
        }

    @cached_property
    def has_dssp_cysteines(self) -> bool:
        return any(has_dssp_cysteines(row["sequence"]) for row in self.read_rows())


def get_row_id(row: Row) -> str | None:
    for roles in _ID_ROLES:
        if all(role in row for role in roles):
            parts = [row[role].strip() for role in roles]
            if not parts[0]:
                raise UserError("the id is empty.")
            if roles[0] == "entry" and parse_pdb_chain("".join(parts)) == tuple(parts):
                return "".join(parts)
            # Remove the apostrophe that escapes a spreadsheet formula.
            return re.sub(r"^'(?=[=+\-@'])", "", ":".join(parts))
    return None


def parse_chain_row(
    location: str, row: Row, fallback_id: str, conventions: TableConventions
) -> Record:
    letters = "".join(row["sequence"].split())
    state_roles = [role for role in STATE_COUNT_BY_ROLE if row.get(role, "").strip()]
    name = get_row_id(row)
    if not (letters or state_roles):
        return Record(name or fallback_id, location, drop_reason="its row has no sequence")
    if not state_roles and row.keys() & STATE_COUNT_BY_ROLE.keys():
        raise UserError("it has no states. Write ? for each residue that has none.")
    if not (letters.isupper() or letters.islower()) and conventions.has_dssp_cysteines:
        letters = restore_cysteines(letters)
    labels, three_states = None, None
    if state_roles:
        texts = {role: _get_states(row, role, letters, conventions) for role in state_roles[:2]}
        labels = _parse_states(texts[state_roles[0]], state_roles[0])
        if state_roles[1:] and (
            state_roles[1] == "ss3" or _is_three_states(texts[state_roles[1]], len(labels))
        ):
            three_states = _parse_states(texts[state_roles[1]], "ss3")
        # Kaggle's sets write * for a non-standard residue.
        letters = letters[: len(labels)].replace("*", "X") + letters[len(labels) :]
    sequence = clean_sequence(letters, has_states=bool(labels))
    if labels:
        for states in filter(None, (labels, three_states)):
            validate_label_count(sequence, states)
        for role in (role for role in ("disorder", "mask") if role in row):
            with prefix_errors(role):
                labels = _apply_mask_cell(labels, row[role], is_disorder=role == "disorder")
    split = parse_split(row.get("split", ""), row.get("validation", ""))
    validate_names("split", [split] if split else [], SPLITS)
    declared_count = STATE_COUNT_BY_ROLE[state_roles[0]] if state_roles else None
    return Record(
        name or fallback_id,
        location,
        sequence,
        labels=labels,
        state_count=declared_count or (8 if has_eight_states(labels or "") else None),
        has_explicit_id=name is not None,
        three_states=three_states,
        split=split,
        family=row.get("family", "").strip() or None,
    )


def _get_states(row: Row, role: str, letters: str, conventions: TableConventions) -> str:
    """Return a cell of states without blanks.

    If the cell is as long as the sequence, a blank is a residue: coil, or unlabelled if the column
    has a letter for coil. Otherwise blanks are separators.
    """
    text = row[role]
    if " " not in text or len(text) != len(strip_stop_codon(letters)):
        return "".join(text.split())
    is_missing = role in conventions.roles_with_coil_letter
    return text.replace(" ", UNLABELLED_LETTER if is_missing else "C")


def _parse_states(text: str, role: str) -> str:
    labels = clean_labels(text)
    if role == "ss3" and has_eight_states(labels):
        raise UserError("its 3-state column holds other states than H, E and C.")
    return labels


def _is_three_states(text: str, length: int) -> bool:
    """Return whether a column with a general name, such as `structure`, holds three states."""
    is_states = len(text) == length and set(text.upper()) <= STATE_LETTERS
    return is_states and not has_eight_states(clean_labels(text))


def _apply_mask_cell(labels: str, text: str, *, is_disorder: bool) -> str:
    """Apply the mask `text` to `labels`. 1 keeps a label, even in NetSurfP's `disorder` column."""
    mask = clean_mask(text)
    masked_labels = apply_mask(labels, mask)
    if is_disorder and any(
        s in "HE" and digit == "0" for s, digit in zip(labels, mask, strict=True)
    ):
        raise UserError("0 must mark the unobserved residues, but marks a helix or a strand here.")
    return masked_labels
