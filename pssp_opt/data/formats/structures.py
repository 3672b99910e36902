"""DSSP's output: its classic table, and annotated mmCIF."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pssp_opt.data.alphabets import UNLABELLED_LETTER
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.text import (
    build_line_error,
    format_source_location,
    get_stem,
    read_lines,
    read_nonblank_lines,
)
from pssp_opt.data.pairing import parse_pdb_chain
from pssp_opt.data.records import Record, Segment, clean_labels, clean_residues, get_residue_letter
from pssp_opt.utils.errors import UserError, prefix_errors

_TABLE_HEADER = "#  RESIDUE AA STRUCTURE"
# Where the coordinates end, and DSSP 2 and 3 add columns for the chain's full names.
_CHAIN_COLUMNS = 136
_BACKBONE = {"N", "CA", "C", "O"}

_CONFORMATIONS = {
    "HELX_RH_AL_P": "H",
    "HELX_RH_3T_P": "G",
    "HELX_RH_PI_P": "I",
    "HELX_LH_PP_P": "C",
    "STRN": "E",
    "TURN_TY1_P": "T",
    "TURN_P": "T",
    "BEND": "S",
    "OTHER": "C",
}

_log = logging.getLogger(__name__)


class _Residue(NamedTuple):
    letter: str
    state: str
    number: int
    follows_break: bool


def is_dssp(preview: FilePreview) -> bool:
    # Accept any spacing, so that `read_dssp` can report misaligned columns.
    return preview.has_line(r"====\s+Secondary|" + r"\s+".join(_TABLE_HEADER.split()))


def read_dssp(path: Path) -> Iterator[Record]:
    lines, entry, expected, number = read_nonblank_lines(path), "", None, 1
    for number, line in lines:  # noqa: B007
        if line.startswith("HEADER"):
            entry = line[62:66].strip()
        elif "TOTAL NUMBER OF RESIDUES" in line and line[:5].strip().isdecimal():
            expected = int(line[:5])
        elif _TABLE_HEADER in line:
            break
    else:
        raise build_line_error(
            path,
            number,
            f"it has no header {_TABLE_HEADER!r}. It is truncated, or its spacing or case has "
            "been changed. Give the file as mkdssp wrote it.",
        )
    chains: dict[str, list[_Residue]] = defaultdict(list)
    locations: dict[str, str] = {}
    is_broken, has_ended = False, False
    # Maps a chain name in the file to the unique name of the latest chain that has it.
    names: dict[str, str] = {}
    for number, line in lines:
        with prefix_errors(format_source_location(path, number)):
            if line[13:14] == "!":
                is_broken, has_ended = True, has_ended or line[14:15] == "*"
                continue
            if len(line) < 17 or not re.fullmatch(r" *-?\d+", line[5:10]):
                raise UserError(
                    "this is not a complete row of DSSP's table. It may be truncated, or indented."
                )
            # The cysteines of each disulphide bridge share a lower-case letter.
            letter = "C" if line[13].islower() else clean_residues(line[13])
            raw_name = _parse_chain_name(line)
            if has_ended and raw_name in names:
                names[raw_name] = _make_unique_name(path, raw_name, chains.keys())
            name = names.setdefault(raw_name, raw_name)
            chains[name].append(
                _Residue(letter, clean_labels(line[16]), int(line[5:10]), is_broken)
            )
            locations.setdefault(name, format_source_location(path, number))
            is_broken, has_ended = False, False
    n_read = sum(map(len, chains.values()))
    if not n_read or n_read < (expected or 0):
        raise build_line_error(
            path,
            number,
            f"it ends after {n_read} residues"
            + (f", of the {expected} in its header. It is truncated." if expected else "."),
        )
    for name, residues in chains.items():
        yield _build_record(path, locations[name], entry, name, residues, chains.keys())


def _parse_chain_name(line: str) -> str:
    character = line[11].strip()
    # The one column of the name holds > or the first letter of a long one.
    for name in line[_CHAIN_COLUMNS:].split()[:2]:
        if len(name) > 1 and character in (">", name[0]):
            return name
    if character != ">":
        return character
    raise UserError("a chain's name is too long for this format. Use mkdssp's mmCIF.")


def _make_unique_name(path: Path, raw_name: str, used_names: Collection[str]) -> str:
    """Return a unique name for a repeated chain name. DSSP 4.2 writes both AA and AB as A."""
    name = f"{raw_name}#{1 + sum(other.partition('#')[0] == raw_name for other in used_names)}"
    _log.warning(
        f"{path}: several chains are named {raw_name!r}, so a later one is read as {name!r}. "
        "mkdssp's mmCIF preserves long names."
    )
    return name


def is_mmcif(preview: FilePreview) -> bool:
    return preview.first_line.lower().startswith("data_") and preview.has_line(r"_\w+\.|loop_")


def read_mmcif(path: Path) -> Iterator[Record]:
    import gemmi

    with prefix_errors(path):
        try:
            block = gemmi.cif.read_string("\n".join(t for _, t in read_lines(path))).sole_block()
        except (ValueError, RuntimeError) as error:
            cause = re.sub(r"^\w+:(\d+)\S*", r"line \1", str(error))
            raise UserError(f"it is truncated, or not valid mmCIF: {cause}") from None
        try:
            states = _read_mmcif_states(block)
            chains: dict[str, list[_Residue]] = defaultdict(list)
            columns = ("asym_id", "seq_id", "mon_id", "pdb_strand_id")
            for asym, number, monomer, name in _read_category(
                block, "_pdbx_poly_seq_scheme", columns
            ):
                kind, chain = gemmi.find_tabulated_residue(monomer), chains[name]
                # A position with two kinds of residue has a row for each.
                if not kind.is_nucleic_acid() and not (chain and chain[-1].number == int(number)):
                    letter = get_residue_letter(monomer)
                    state = states.get((asym, int(number)), UNLABELLED_LETTER)
                    chain.append(_Residue(letter, state, int(number), False))
        except ValueError as error:
            raise UserError(f"a residue's number is not a number ({error}).") from None
        proteins = {name: c for name, c in chains.items() if any(r.letter != "X" for r in c)}
        if not proteins:
            raise UserError("its _pdbx_poly_seq_scheme lists no protein chain.")
    for name, residues in proteins.items():
        yield _build_record(path, str(path), block.name, name, residues, proteins.keys())


def _read_category(block: Any, category: str, columns: Sequence[str]) -> list[list[str]]:
    table = block.find(f"{category}.", list(columns))
    return [[row.str(i) for i in range(len(columns))] for row in table]


def _read_mmcif_states(block: Any) -> dict[tuple[str, int], str]:
    """Return the state of each observed residue, by label_asym_id and label_seq_id."""
    residue = ("label_asym_id", "label_seq_id")
    if summary := _read_category(block, "_dssp_struct_summary", (*residue, "secondary_structure")):
        return {(asym, int(n)): clean_labels(state or "C") for asym, n, state in summary}
    columns = ("conf_type_id", "beg_label_asym_id", "beg_label_seq_id", "end_label_seq_id")
    ranges = _read_category(block, "_struct_conf", columns)
    if not ranges or any(kind not in _CONFORMATIONS for kind, *_ in ranges):
        raise UserError("it holds no DSSP annotation. Run mkdssp on it, and import the result.")
    atoms = defaultdict(set)
    for asym, n, atom in _read_category(block, "_atom_site", (*residue, "label_atom_id")):
        if n and atom in _BACKBONE:
            atoms[asym, int(n)].add(atom)
    # Coil has no range, and neither has a residue that DSSP omitted for lack of backbone atoms.
    states = {member: "C" for member, atom_names in atoms.items() if atom_names == _BACKBONE}
    for kind, asym, first, last in ranges:
        # STRN stands for both strands and isolated bridges, and a strand has two residues or more.
        state = "B" if kind == "STRN" and first == last else _CONFORMATIONS[kind]
        members = ((asym, n) for n in range(int(first), min(int(last), int(first) + 10**5) + 1))
        states.update((member, state) for member in members if member in states)
    return states


def _build_record(
    path: Path,
    location: str,
    entry: str,
    chain: str,
    residues: Sequence[_Residue],
    chain_names: Collection[str],
) -> Record:
    segments: list[Segment] = []
    for index, residue in enumerate(residues):
        if residue.state == UNLABELLED_LETTER:
            continue
        if segments and segments[-1].stop == index and not residue.follows_break:
            segments[-1] = segments[-1]._replace(stop=index + 1)
        else:
            segments.append(Segment(index, index + 1, residue.number))
    pdb_chain = parse_pdb_chain(stem := get_stem(path))
    prefix = pdb_chain.entry if pdb_chain and pdb_chain.chain in chain_names else stem
    has_stem_alias = len(chain_names) == 1 or (pdb_chain and pdb_chain.chain == chain)
    with prefix_errors(location):
        labels = clean_labels("".join(residue.state for residue in residues))
    return Record(
        f"{prefix}:{chain}" if chain else prefix,
        location,
        "".join(residue.letter for residue in residues),
        labels=labels,
        state_count=8,
        has_explicit_id=False,
        aliases=(*([stem] if has_stem_alias else []), *([f"{entry}:{chain}"] if entry else [])),
        segments=tuple(segments),
    )
