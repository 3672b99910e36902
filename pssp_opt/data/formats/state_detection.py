"""Heuristics that distinguish states from amino acids and from solvent accessibility.

Every state letter is also an amino acid, so the alphabet alone is not sufficient.
"""

import itertools
import re
from collections.abc import Sequence

from pssp_opt.data.formats.preview import FormatMatch
from pssp_opt.data.records import STATE_LETTERS

MIN_UNAMBIGUOUS_LENGTH = 15
"""A shorter string of state letters may be a peptide or a His tag."""

_COIL = "CL- "
# The L of the LEHHHHHH tag is an eighth of it.
_MIN_COIL_FRACTION = 0.15
_MIN_REPEAT_FRACTION = 0.5
_MIN_STATE_LETTER_FRACTION = 0.9
# Strands are about five residues long, and runs of exposed residues about two.
_MAX_MEAN_EXPOSED_RUN = 3
_MIN_EXPOSED_RUNS = 8
_MIN_EXPOSED_FRACTION = 0.25


def has_state_alphabet(text: str) -> bool:
    return bool(text) and set(text.upper()) <= STATE_LETTERS


def is_state_string(text: str) -> bool:
    """Return whether `text` is state letters, with a coil pattern that tags and linkers lack."""
    letters = text.upper()
    if not has_state_alphabet(letters):
        return False
    has_coil = bool(set(letters) & set(_COIL))
    return (
        not letters.isalpha()
        or ("C" in letters and set(letters) <= set("HEC"))
        # B is hardly ever an amino acid.
        or (has_coil and "B" in letters)
        or _has_coil_at_both_ends(letters)
        or has_state_runs(letters)
    )


def has_state_runs(line: str) -> bool:
    """Return whether a line has coil and long runs of state letters, perhaps with a typo."""
    letters = line.strip().upper()
    length = len(letters)
    return (
        length >= MIN_UNAMBIGUOUS_LENGTH
        and sum(map(letters.count, STATE_LETTERS)) >= _MIN_STATE_LETTER_FRACTION * length
        and sum(a == b for a, b in itertools.pairwise(letters)) >= _MIN_REPEAT_FRACTION * length
        and (
            sum(map(letters.count, _COIL)) >= _MIN_COIL_FRACTION * length
            or _has_coil_at_both_ends(letters)
        )
    )


def _has_coil_at_both_ends(letters: str) -> bool:
    return letters[0] == letters[-1] and letters[0] in _COIL


def has_other_strand_letter(text: str) -> bool:
    """Return whether S means sheet or B beta. DSSP's bends and bridges are short, among turns."""
    letters = text.upper()
    others = set(letters) - set(f"H{_COIL}")
    has_coil = bool(set(letters) & set(_COIL.strip()))
    return has_coil and others in ({"S"}, {"B"}) and len(re.findall("[SB]{4,}", letters)) > 1


def match_accessibility(texts: Sequence[str]) -> FormatMatch:
    """Match `texts` against accessibility notation: e or b with -, or E, M and B."""
    joined = " ".join(texts)
    letters = set(joined.upper()) - {" "}
    if {"B", "E"} <= letters <= set("BEM") or letters == {"B", "-"}:
        return FormatMatch.CERTAIN
    if letters != {"E", "-"}:
        return FormatMatch.NO
    runs = re.findall("E+", joined.upper())
    n_exposed = sum(map(len, runs))
    min_count, max_count = _MIN_EXPOSED_FRACTION * len(joined), _MAX_MEAN_EXPOSED_RUN * len(runs)
    is_scattered = len(runs) >= _MIN_EXPOSED_RUNS and min_count <= n_exposed < max_count
    # Either indicator alone could also be a protein with strands and no helix.
    return FormatMatch(is_scattered + joined.islower())
