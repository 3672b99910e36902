"""Tables with a row for each residue, as many predictors write them and some datasets do."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from pssp_opt.data.formats.chain_rows import TableConventions, get_row_id, parse_chain_row
from pssp_opt.data.formats.table_header import STATE_COUNT_BY_ROLE, Row
from pssp_opt.data.records import (
    Record,
    Segment,
    get_residue_letter,
    has_coil_letter,
    validate_chain_length,
)
from pssp_opt.utils.errors import UserError, prefix_errors

_RESIDUE_ROLES = ("sequence", "position", "mask", "disorder", *STATE_COUNT_BY_ROLE)
_CHAIN_ROLES = ("split", "validation", "family")
# A structure's numbers may be negative, and have an insertion code.
_POSITION = re.compile(r"(-?\d{1,9})(?:\.0|[A-Za-z])?")
_NAME = re.compile(r"[A-Za-z]{2}|_|^(?=.*[A-Za-z])\d[A-Za-z0-9]{3,4}$")
_MIN_RESIDUES_FOR_HEURISTICS = 20
_MIN_CONSECUTIVE_FRACTION = 0.9


@dataclass
class _ChainRows:
    """The cells of one chain's rows."""

    location: str
    shared: dict[str, str]
    """The cells that are the same in each row."""
    columns: dict[str, list[str]] = field(default_factory=dict)

    def add_row(self, row: Row) -> None:
        for role in (role for role in _RESIDUE_ROLES if role in row):
            self.columns.setdefault(role, []).append(row[role].strip())
        validate_chain_length(len(self.columns["sequence"]))
        if len(residue := row["sequence"].strip()) == 3:
            self.columns["sequence"][-1] = get_residue_letter(residue.upper())
        elif len(residue) != 1 or any(
            len(row.get(role, "").strip()) > 1 for role in STATE_COUNT_BY_ROLE
        ):
            raise UserError("a row needs one residue and one state, as the first rows have.")
        if "position" in row and not _POSITION.fullmatch(row["position"].strip()):
            raise UserError(f"the position {row['position']!r} is not an integer.")
        for role in (role for role, cell in self.shared.items() if row[role].strip() != cell):
            raise UserError(f"its {role} is not that of the chain's first row, at {self.location}.")


def is_residue_row(row: Row) -> bool:
    lengths = {len(row[role].strip()) for role in STATE_COUNT_BY_ROLE if role in row}
    return bool(lengths) and max(lengths) <= 1 and len(row["sequence"].strip()) in (1, 3)


def read_residue_rows(
    rows: Iterable[tuple[str, Row]], fallback_id: str, *, is_prediction: bool
) -> Iterator[Record]:
    chains: dict[tuple[str | None, str], _ChainRows] = {}
    previous = None
    for location, row in rows:
        with prefix_errors(location):
            key = _get_protein_id(row), row.get("chain", "").strip()
            if key not in chains:
                # A chain letter without positions does not separate one protein from the next.
                is_letter_alone = key[0] == key[1] and len(key[1]) <= 2 and "position" not in row
                if (key[0] is None or is_letter_alone) and not is_prediction:
                    _reject_unnamed_chains(row)
                chains[key] = _ChainRows(
                    location, {r: row[r].strip() for r in _CHAIN_ROLES if r in row}
                )
            elif key != previous and "position" not in row:
                raise UserError(f"{key[0]!r} has non-consecutive rows. Add a position column.")
            chains[key].add_row(row)
        previous = key
    _reject_residue_ids(list(chains.values()))
    n_chains = Counter(name for name, _ in chains)
    # DSSP's coil is a space, which leaves a cell empty.
    blank_is_coil = {
        role: not any(has_coil_letter("".join(c.columns.get(role, ()))) for c in chains.values())
        for role in STATE_COUNT_BY_ROLE
    }
    for (name, letter), chain in chains.items():
        full_name = (name or fallback_id) + (f":{letter}" if n_chains[name] > 1 else "")
        # NetSurfP's id is the whole FASTA header.
        words = full_name.lstrip(">").split() if is_prediction else []
        with prefix_errors(f"{chain.location} ({full_name})"):
            record = _build_record(chain, blank_is_coil, is_prediction=is_prediction)
        yield replace(record, id=words[0] if words else full_name, has_explicit_id=name is not None)


def _get_protein_id(row: Row) -> str | None:
    id_cells = {role: cell for role, cell in row.items() if role != "chain"}
    others = (row[role].strip() for role in ("protein", "entry") if role in row)
    if get_row_id(id_cells) is None and not {"entry", "chain"} <= row.keys():
        return next(others, None) or get_row_id(row)
    return get_row_id(row)


def _reject_unnamed_chains(row: Row) -> None:
    """Raise `UserError` if a table without ids has an unknown column that may name chains."""
    unknown = {key: cell.strip() for key, cell in row.items() if not key.isalnum()}
    if row.keys() & {"position", "chain"}:
        unknown = {key: cell for key, cell in unknown.items() if _NAME.search(cell)}
    if unknown:
        raise UserError(
            "it has a row for each residue, but no id column to separate its chains. Add one, or "
            f"rename one of {', '.join(list(unknown)[:5])} to id."
        )


def _reject_residue_ids(chains: list[_ChainRows]) -> None:
    residues = [chain.columns["sequence"] for chain in chains]
    is_testable = len(chains) > 1 and sum(map(len, residues)) >= _MIN_RESIDUES_FOR_HEURISTICS
    if is_testable and all(len(set(letters)) == 1 for letters in residues):
        raise UserError(
            f"{chains[0].location}: its id column names residues, not chains. Rename or remove "
            "that column, and give each chain's name in a column named id."
        )


def _reject_ambiguous_order(numbers: list[int]) -> None:
    """Raise `UserError` for the numbering of a fused domain, as in 230, 1002 to 1161, 263."""
    steps = [after - before for before, after in itertools.pairwise(numbers)]
    is_in_runs = steps.count(1) >= max(
        _MIN_RESIDUES_FOR_HEURISTICS, _MIN_CONSECUTIVE_FRACTION * len(steps)
    )
    if is_in_runs and min(steps) < 0 and max(numbers) - min(numbers) >= len(numbers):
        raise UserError(
            "its positions have gaps and decrease, so the order of its residues is ambiguous. Sort "
            "the rows by position, or remove that column if they are in the chain's order."
        )


def _build_record(
    chain: _ChainRows, blank_is_coil: dict[str, bool], *, is_prediction: bool
) -> Record:
    columns = dict(chain.columns)
    texts = columns.pop("position", None) or list(map(str, range(len(columns["sequence"]))))
    for text in (text for text, count in Counter(texts).items() if count > 1):
        raise UserError(f"residue {text} is repeated.")
    numbers = [int(re.sub(r"\.0|[A-Za-z]", "", text)) for text in texts]
    _reject_ambiguous_order(numbers)
    order = sorted(range(len(numbers)), key=numbers.__getitem__)
    segments = _find_segments([numbers[index] for index in order])
    if is_prediction and len(segments) > 1:
        raise UserError("some of its residues have no row.")
    row = dict(chain.shared)
    for role, cells in columns.items():
        if role in STATE_COUNT_BY_ROLE and not all(cells):
            if is_prediction or not blank_is_coil[role]:
                raise UserError("a residue has no state. Write ? for each that has none.")
            cells = [cell or "C" for cell in cells]
        # A predictor's `disorder` is a probability, not a mask.
        if role != "disorder" or not is_prediction:
            row[role] = " ".join(cells[index] for index in order)
    record = parse_chain_row(chain.location, row, "", TableConventions(lambda: [row]))
    return record if is_prediction else replace(record, segments=segments)


def _find_segments(numbers: list[int]) -> tuple[Segment, ...]:
    starts = [i for i, number in enumerate(numbers) if not i or number > numbers[i - 1] + 1]
    stops = [*starts[1:], len(numbers)]
    return tuple(Segment(a, b, numbers[a]) for a, b in zip(starts, stops, strict=True))
