"""Per-chain records from input files, and the normalisation of their sequences and labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data import alphabets
from pssp_opt.data.alphabets import RESIDUES, STATES, UNLABELLED_LETTER, encode_letters
from pssp_opt.data.chains import MAX_CHAIN_LENGTH, Chains, merge_embeddings
from pssp_opt.data.embeddings import Embedding
from pssp_opt.utils.errors import UserError

# DSSP 4's polyproline helix, P, was coil before it had a letter.
_COIL_LETTERS = "LP-_.~ "
STATE_LETTERS = frozenset(STATES[8] + _COIL_LETTERS + "X" + UNLABELLED_LETTER)

_TO_STATES = str.maketrans(_COIL_LETTERS + "X", "C" * len(_COIL_LETTERS) + UNLABELLED_LETTER)
_TO_RESIDUES = str.maketrans(dict.fromkeys(alphabets.NON_STANDARD_RESIDUES, "X"))
_TO_THREE_STATES = str.maketrans(
    STATES[8], "".join("HEC"[i] for i in alphabets.EIGHT_TO_THREE_STATES)
)
_NOT_A_RESIDUE = re.compile("[^A-Za-z]")
# SaProt's input: each residue, then its Foldseek 3Di letter in lower case, or # where masked.
_WITH_3DI_LETTERS = re.compile("(?:[A-Z][a-z#]){3,}")
_THREE_LETTER_CODES = re.compile("(?:[A-Z][a-z]{2}){3,}")
_MIN_THREE_BASE_LENGTH = 12
_MIN_BASE_FRACTION = 0.95
_IUPAC_BASES = "ACGTNRYSWKMBDHV"
_SPLIT_ALIASES = {"val": "valid", "validation": "valid"}

# A column of flags that has empty cells comes out of pandas as 1.0 and nan.
_TRUE_VALUES = ("true", "yes", "1", "1.0")
_FALSE_VALUES = ("false", "no", "0", "0.0", "", "nan", "na", "none")

NUCLEIC_ACID = "it is a nucleic acid"
PREDICTION_SPLIT = "pred"
"""biotrainer's name for chains that are only to be predicted, which no dataset stores."""


class Segment(NamedTuple):
    """A run of residues without a chain break in the structure."""

    start: int
    stop: int
    number: int
    """The structure's residue number at `start`."""


@dataclass(frozen=True, eq=False, slots=True)
class Record:
    """One input file's data for one chain: any of its sequence, profile and labels."""

    id: str
    location: str
    """The file and line, for messages."""
    sequence: str | None = None
    pssm: NDArray[np.int8] | None = None
    labels: str | None = None
    state_count: int | None = None
    """3 or 8, or None if the labels use only H, E and C and their file gives no count."""
    has_explicit_id: bool = True
    """False if the id was derived from the file name."""
    aliases: tuple[str, ...] = ()
    segments: tuple[Segment, ...] = ()
    pdb_chains: tuple[str, ...] = ()
    """The chains of a Protein Data Bank entry that have this sequence, such as 4CUP:A."""
    mask: str | None = None
    """A 0 for each residue whose label is not to be used, and a 1 for the others."""
    three_states: str | None = None
    """A predictor's own 3-state prediction, where it also gives an 8-state one."""
    split: str | None = None
    family: str | None = None
    drop_reason: str | None = None
    """Why the chain cannot be used although its file is valid, such as being a nucleic acid."""
    embedding: Embedding | None = None

    def __len__(self) -> int:
        return len(self.sequence or self.labels or "")

    @property
    def file_name(self) -> str:
        return self.location.partition(", line ")[0]


def validate_chain_length(length: int) -> None:
    if length > MAX_CHAIN_LENGTH:
        raise UserError(f"the chain has over {MAX_CHAIN_LENGTH:,} residues, the limit. Split it.")


def clean_residues(text: str) -> str:
    if invalid := _NOT_A_RESIDUE.search(text):
        raise UserError(
            f"{invalid[0]!r} at position {invalid.start() + 1} is not an amino acid. "
            "Give a protein's letters, with no gaps or stops."
        )
    return text.upper().translate(_TO_RESIDUES)


def get_residue_letter(name: str) -> str:
    """Return the one-letter code for a Protein Data Bank residue name, such as ALA or MSE."""
    import gemmi

    return clean_residues(gemmi.find_tabulated_residue(name).one_letter_code.strip() or "X")


def is_nucleic(letters: str) -> bool:
    """Return whether `letters` appears to be DNA or RNA.

    Proteins such as silk may consist of two of the bases' letters, but rarely of three.
    """
    letters = letters.upper().replace("U", "T")
    is_long = len(letters) >= _MIN_THREE_BASE_LENGTH
    is_bases = sum(map(letters.count, "ACGTN")) >= _MIN_BASE_FRACTION * len(letters)
    n_bases = len(set(letters) & set("ACGT"))
    return is_bases and set(letters) <= set(_IUPAC_BASES) and n_bases >= (3 if is_long else 4)


def strip_stop_codon(letters: str) -> str:
    """Remove a final `*`, or the `.` that gffread writes for it."""
    return letters[:-1] if letters.endswith(("*", ".")) else letters


def has_dssp_cysteines(letters: str) -> bool:
    """Return whether lower-case letters form two or more pairs from `a` on, as DSSP's bonds do."""
    counts = Counter(filter(str.islower, letters))
    is_paired = len(counts) > 1 and set(counts.values()) == {2}
    return is_paired and ascii_lowercase.startswith("".join(sorted(counts)))


def restore_cysteines(letters: str) -> str:
    return re.sub("[a-z]", "C", letters)


def clean_sequence(text: str, *, has_states: bool = False) -> str:
    """Validate and normalise a sequence in either case, with spaces or a final `*` or `.`."""
    letters = strip_stop_codon("".join(text.split()))
    if _WITH_3DI_LETTERS.fullmatch(letters):
        letters = letters[::2]
    elif _THREE_LETTER_CODES.fullmatch(letters):
        raise UserError("the sequence is in three-letter codes. Write one letter for each residue.")
    validate_chain_length(len(letters))
    if not letters:
        raise UserError("the sequence is empty.")
    if is_nucleic(letters):
        raise UserError("this is DNA or RNA, not a protein. Translate it first.")
    return clean_residues(_resolve_lower_case(letters, has_states=has_states))


def _resolve_lower_case(letters: str, *, has_states: bool) -> str:
    """Restore the bonded cysteines of a sequence cut from DSSP, which writes them as a, a, b, b.

    Lower case in long runs, or in much of the sequence, is soft masking and is kept.
    """
    if letters.isupper() or re.search("[a-z]{4}", letters):
        return letters
    counts = Counter(filter(str.islower, letters))
    if not counts or 2 * counts.total() >= len(letters):
        return letters
    if has_dssp_cysteines(letters):
        return restore_cysteines(letters)
    # A later chain continues the first one's letters, and an inter-chain bond leaves one unpaired.
    is_consecutive = "".join(sorted(counts)) in ascii_lowercase
    is_from_dssp = "b" in counts or (is_consecutive and max(counts.values()) == 2)
    if is_from_dssp or has_states:
        raise UserError(
            f"its sequence has lower-case letters among capitals ({', '.join(counts)}). If they "
            "are DSSP's bonded cysteines, write C for each. If not, write them as capitals."
        )
    return letters


def clean_labels(text: str) -> str:
    validate_chain_length(len(text))
    text = text.upper()
    if invalid := set(text) - STATE_LETTERS:
        position = min(map(text.index, invalid))
        raise UserError(
            f"{text[position]!r} at position {position + 1} is not a state. States are "
            f"{STATES[8]}, and {UNLABELLED_LETTER} for none."
        )
    return text.translate(_TO_STATES)


def has_coil_letter(states: str) -> bool:
    """Return whether coil has a letter. A blank is then a missing label, not DSSP's coil."""
    return bool(re.search("[CcLl-]", states))


def clean_mask(text: str) -> str:
    """Normalise a mask to a string of 0 and 1. It may be a list, or use 0.0 and 1.0."""
    digits = re.sub(r"(?<=[01])[.,]0+\b|[\s,\[\]]", "", text)
    # In 1,0,1 the commas are separators, not decimal marks.
    if re.fullmatch(r"\W*[01](,[01])+\W*", text):
        digits = re.sub(r"\W", "", text)
    if not digits or set(digits) - {"0", "1"}:
        raise UserError("it must hold a 0 or a 1 for each residue.")
    return digits


def apply_mask(labels: str, mask: str) -> str:
    if len(mask) != len(labels):
        raise UserError(f"it must hold a 0 or a 1 for each of the {len(labels):,} residues.")
    pairs = zip(labels, mask, strict=True)
    return "".join(state if digit == "1" else UNLABELLED_LETTER for state, digit in pairs)


def parse_split(name: str, validation: str = "") -> str | None:
    """Return the canonical split name. FLIP marks validation chains with a `validation` flag."""
    split = name.strip().lower()
    if (flag := validation.strip().lower()) in _FALSE_VALUES:
        return _SPLIT_ALIASES.get(split, split) or None
    if flag not in _TRUE_VALUES:
        raise UserError(f"its validation flag must be True or False, not {flag!r}.")
    if split == "test":
        raise UserError("it is marked both for the test set and for validation. Choose one.")
    return "valid"


def build_prediction_record(
    name: str,
    location: str,
    sequence: str | None,
    three_states: str | None,
    eight_states: str | None = None,
) -> Record:
    """Return the record of one chain's prediction in three states, eight, or both."""
    three_states, eight_states = (
        clean_labels(text) if text else None for text in (three_states, eight_states)
    )
    if not (labels := eight_states or three_states):
        raise UserError("it holds no predicted states.")
    if sequence is not None:
        sequence = clean_residues(sequence.removesuffix("*"))
        for states in filter(None, (three_states, eight_states)):
            validate_label_count(sequence, states)
    return Record(
        name,
        location,
        sequence,
        labels=labels,
        state_count=8 if eight_states or has_eight_states(labels) else 3,
        has_explicit_id=False,
        three_states=three_states if eight_states else None,
    )


def validate_label_count(sequence: str, labels: str) -> None:
    if len(sequence) != len(labels):
        raise UserError(f"there are {len(sequence):,} residues but {len(labels):,} states.")


def has_eight_states(labels: str) -> bool:
    return not set(labels) <= {*STATES[3], UNLABELLED_LETTER}


def to_three_states(labels: str) -> str:
    return labels.translate(_TO_THREE_STATES)


def pack_records(records: Sequence[Record], state_count: int = 8) -> Chains:
    """Pack records that all have a sequence into `Chains`, with profiles only if all have one."""
    residues = encode_letters("".join(record.sequence or "" for record in records), RESIDUES)
    profiles = [record.pssm for record in records if record.pssm is not None]
    labels = "".join(record.labels or UNLABELLED_LETTER * len(record) for record in records)
    return Chains(
        ids=[record.id for record in records],
        lengths=np.array([len(record) for record in records], dtype=np.int64),
        residues=residues,
        pssm=np.concatenate(profiles)
        if len(profiles) == len(records)
        else np.empty((len(residues), 0), np.int8),
        labels=encode_letters(to_three_states(labels) if state_count == 3 else labels, STATES[8]),
        state_count=state_count,
        embeddings=merge_embeddings([record.embedding for record in records]),
    )


def unpack_chains(
    chains: Chains,
    location: str,
    splits: NDArray[np.str_] | None = None,
    families: NDArray[np.str_] | None = None,
) -> list[Record]:
    labels = alphabets.decode_letters(chains.labels, STATES[8]) if chains.n_labelled else ""
    return [
        Record(
            chains.ids[index],
            location,
            sequence,
            chains.pssm[start : start + len(sequence)] if chains.has_profiles else None,
            labels[start : start + len(sequence)] or None,
            chains.state_count,
            split=None if splits is None else str(splits[index]),
            family=None if families is None else str(families[index]),
            embedding=chains.embeddings[index] if chains.embeddings else None,
        )
        for index, (sequence, start) in enumerate(
            zip(chains.get_sequences(), chains.starts, strict=True)
        )
    ]
