"""Differences between the published reductions of DSSP's eight states to three.

All map H to helix, E to strand, and T, S and C to coil. G, I and B map to coil in some, and to
helix or strand in the others, including pssp-opt's.
"""

import re

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import (
    STATES,
    UNLABELLED,
    UNLABELLED_LETTER,
    encode_letters,
    reduce_labels,
)
from pssp_opt.utils.errors import UserError

AMBIGUOUS_STATES = encode_letters("GIB", STATES[8])

_COIL = STATES[3].index("C")
# DSSP assigns G to at least 3 consecutive residues and I to at least 5; B occurs once or twice.
_AMBIGUOUS_RUN = re.compile(r"(?<!h)h{3,10}(?!h)|(?<![Ee])e{1,2}(?![Ee])")


def _find_conflicts(
    eight_states: NDArray[np.int8], three_states: NDArray[np.int8]
) -> NDArray[np.bool_]:
    """Mark the residues whose 3-state label follows from the 8-state one under no reduction."""
    is_labelled = (eight_states != UNLABELLED) & (three_states != UNLABELLED)
    is_alternative = np.isin(eight_states, AMBIGUOUS_STATES) & (three_states == _COIL)
    is_different = three_states != reduce_labels(eight_states)
    return np.asarray(is_labelled & is_different & ~is_alternative)


def validate_reduction(eight_states: str, three_states: str) -> None:
    """Raise `UserError` unless `three_states` is a reduction of `eight_states`."""
    if len(three_states) != len(eight_states):
        raise UserError(
            f"its 8-state column has {len(eight_states):,} states, but its 3-state column has "
            f"{len(three_states):,}. Correct or remove one column."
        )
    three_states = re.sub("[^HEC]", UNLABELLED_LETTER, three_states)
    conflicts = _find_conflicts(
        encode_letters(eight_states, STATES[8]), encode_letters(three_states, STATES[3])
    )
    if conflicts.any():
        index = int(conflicts.argmax())
        raise UserError(
            f"its 8-state and 3-state columns disagree at {conflicts.sum():,} residue(s), first at "
            f"position {index + 1} ({eight_states[index]} and {three_states[index]}). Correct or "
            "remove one column."
        )


def infer_ambiguous_residues(
    inclusive_states: NDArray[np.int8], strict_states: NDArray[np.int8]
) -> NDArray[np.bool_]:
    """Mark the residues that could be G, I or B, given two 3-state labellings of them.

    These are helix or strand in `inclusive_states` and coil in `strict_states`, in runs of the
    lengths that DSSP gives those states.
    """
    letters = np.frombuffer(b"HEC?", dtype=np.uint8)[inclusive_states]
    lower_case = np.frombuffer(b"heC?", dtype=np.uint8)[inclusive_states]
    text = bytes(np.where(strict_states == _COIL, lower_case, letters)).decode()
    is_ambiguous = np.zeros(len(text), dtype=bool)
    for run in _AMBIGUOUS_RUN.finditer(text):
        is_ambiguous[run.start() : run.end()] = True
    return is_ambiguous
