"""Pairing records from different files, such as a profile and labels, that describe one chain."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pssp_opt.data.records import Record
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import sanitize_file_name

_PDB_CHAIN = r"(\d[A-Za-z0-9]{3})(?:[:_.|-]([A-Za-z0-9]{1,4})|([A-Za-z]))"


class PdbChain(NamedTuple):
    """A Protein Data Bank entry and one of its chains, such as 4S1H and A."""

    entry: str
    chain: str


def parse_pdb_chain(name: str) -> PdbChain | None:
    """Parse a name such as 4S1H:A, 4s1h_A or 4S1HA. None if it does not name a PDB chain."""
    match = re.fullmatch(_PDB_CHAIN, name)
    return PdbChain(match[1], match[2] or match[3]) if match else None


def _normalize_id(name: str) -> str:
    """Normalise an id, so that its spellings compare equal. Chains a and A stay distinct."""
    if pdb_chain := parse_pdb_chain(name):
        return f"{pdb_chain.entry.lower()}:{pdb_chain.chain}"
    return re.sub(r"[\W_]+", "_", name).lower()


def _get_normalized_ids(record: Record) -> list[str]:
    return [_normalize_id(name) for name in (record.id, *record.aliases)]


def _get_ids_with_suffix(record: Record) -> list[str]:
    """Return the normalised ids, and any PDB chain that ends the file name: run3_4S1H_A.pssm."""
    match = re.search(rf"(?<=[_.-]){_PDB_CHAIN}$", record.id)
    suffixes = [_normalize_id(match[0])] if match and not record.has_explicit_id else []
    return _get_normalized_ids(record) + suffixes


# Keys to pair records by, the most reliable first. Each is tried on those still unpaired.
_KEY_FUNCTIONS: list[Callable[[Record], Iterable[Hashable]]] = [
    lambda record: [record.id],
    lambda record: [record.id, sanitize_file_name(record.id)],
    lambda record: [_normalize_id(record.id)],
    _get_normalized_ids,
    _get_ids_with_suffix,
    lambda record: [record.sequence] if record.sequence else [],
]


def pair_records(left: Sequence[Record], right: Sequence[Record]) -> dict[Record, Record]:
    """Map records of `left` to the matching ones in `right`. An ambiguous key pairs nothing."""
    pairs: dict[Record, Record] = {}
    for get_keys in _KEY_FUNCTIONS:
        paired = set(pairs.values())
        groups: dict[Hashable, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
        for side, records in enumerate((left, right)):
            for record in (r for r in records if r not in pairs and r not in paired):
                for key in dict.fromkeys(get_keys(record)):
                    groups[key][side].append(record)
        for lefts, rights in groups.values():
            if len(lefts) == len(rights) == 1 and lefts[0] not in pairs and rights[0] not in paired:
                pairs[lefts[0]] = rights[0]
                paired.add(rights[0])
    # The last key is the sequence, so `groups` is now keyed by sequence.
    for lefts, rights in groups.values():
        if _can_pair_in_file_order(lefts, rights):
            pairs.update(zip(lefts, rights, strict=True))
    return pairs


def find_ambiguous_matches(
    left: Iterable[Record], right: Iterable[Record]
) -> dict[Record, list[Record]]:
    """Map each record of `left` whose id matches several records of `right` to those records."""
    by_id = defaultdict(list)
    for record in right:
        for key in dict.fromkeys(_get_ids_with_suffix(record)):
            by_id[key].append(record)
    matches = {record: by_id[_normalize_id(record.id)] for record in left}
    return {record: records for record, records in matches.items() if len(records) > 1}


def _can_pair_in_file_order(lefts: Sequence[Record], rights: Sequence[Record]) -> bool:
    """Return whether two files repeat a sequence equally often, and one of them has no ids."""
    sides = (lefts, rights)
    return (
        len(lefts) == len(rights) > 1
        and all(len({record.file_name for record in side}) == 1 for side in sides)
        and any(not any(record.has_explicit_id for record in side) for side in sides)
    )


def build_id_predicate(records: Iterable[Record]) -> Callable[[str], bool]:
    """Return a predicate for whether a name equals a record's id after normalisation."""
    normalized_ids = {_normalize_id(record.id) for record in records}
    return lambda name: _normalize_id(name) in normalized_ids


def expand_pdb_chains(records: Sequence[Record], labels: Sequence[Record]) -> list[Record]:
    """Copy each record that several chains of a PDB entry share, once for each that has labels."""
    labelled = {name for record in labels for name in _get_normalized_ids(record)}
    copies = []
    for record in records:
        # A record whose own id has labels is not expanded.
        names = () if _normalize_id(record.id) in labelled else record.pdb_chains
        chain_ids = [name for name in names if _normalize_id(name) in labelled]
        copies += [replace(record, id=name, aliases=()) for name in chain_ids] or [record]
    return copies


def register_unique_id(locations: dict[str, str], record: Record) -> None:
    """Add the record's id and location to `locations`. Raise `UserError` for a repeated id."""
    if record.id in locations:
        raise UserError(
            f"{record.location}: the id {record.id!r} is repeated; it is also at "
            f"{locations[record.id]}. Give each chain its own."
        )
    locations[record.id] = record.location
