"""Profiles on PSI-BLAST's scale: log-odds in half bits, in the order of `AMINO_ACIDS`."""

import math
import os
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import AMINO_ACIDS, RESIDUES, encode_letters
from pssp_opt.utils.errors import UserError

# Robinson and Robinson 1991, PNAS 88:8880, which is BLAST's background.
_BACKGROUND = 1e-5 * np.concatenate(
    [
        [7805, 5129, 4487, 5364, 1925, 4264, 6295, 7377, 2199, 5142],
        [9019, 5744, 2243, 3856, 5203, 7120, 5841, 1330, 3216, 6441],
    ]
)
_PSEUDOCOUNTS = 10


@cache
def _load_blosum62() -> NDArray[np.int8]:
    from scoring_matrices import ScoringMatrix

    matrix = ScoringMatrix.from_name("BLOSUM62")
    return np.array([[matrix[a, b] for b in AMINO_ACIDS] for a in AMINO_ACIDS]).astype(np.int8)


def build_single_sequence_profile(sequence: str) -> NDArray[np.int8]:
    """Return the profile of a protein without homologues: BLOSUM62 rows, and -1 for X."""
    rows = np.vstack([_load_blosum62(), np.full(len(AMINO_ACIDS), -1)]).astype(np.int8)
    return rows[encode_letters(sequence, RESIDUES)]


def convert_frequencies(frequencies: NDArray[np.float64]) -> NDArray[np.int8]:
    """Convert (residues, 20) amino-acid frequencies to log-odds, as was done for `sample`.

    The more diverse the family, the less weight the BLOSUM62 pseudocounts have.
    """
    frequencies = frequencies / frequencies.sum(axis=1, keepdims=True)
    substitutions = _BACKGROUND * 2.0 ** (_load_blosum62() / 2)
    expected = frequencies @ (substitutions / substitutions.sum(axis=1, keepdims=True))
    entropy = -(frequencies * np.log(np.maximum(frequencies, 1e-12))).sum(axis=1).mean()
    weight = 3 * np.expm1(entropy)
    mixed = (weight * frequencies + _PSEUDOCOUNTS * expected) / (weight + _PSEUDOCOUNTS)
    scores: NDArray[np.int8] = np.rint(2 * np.log2(mixed / _BACKGROUND)).astype(np.int8)
    return scores


def parse_profile(pssm: object, length: int) -> NDArray[np.int8]:
    """Validate and return a (length, 20) profile from an array, nested lists or a DataFrame.

    A DataFrame's columns are matched by amino-acid letter, unless they are only numbered.
    """
    if isinstance(pssm, str | os.PathLike):
        raise UserError("pssm must hold numbers, not text. `import_data` reads a PSSM file.")
    if pssm is None or (isinstance(pssm, float) and math.isnan(pssm)):
        raise UserError("its pssm is missing.")
    scores = _to_float_array(_order_columns(pssm) if hasattr(pssm, "columns") else pssm)
    if scores.shape != (expected := (length, len(AMINO_ACIDS))):
        is_transposed = scores.shape == expected[::-1]
        advice = "Transpose it." if is_transposed else "Give a row for each residue."
        if scores.shape[1:] != expected[1:] and scores.shape[:1] == expected[:1]:
            advice = f"Give only the log-odds, in the order {AMINO_ACIDS}."
        raise UserError(
            f"pssm has the shape {scores.shape}, but {length:,} residues need {expected}. {advice}"
        )
    if (is_missing := np.isnan(scores)).any():
        row = int(is_missing.any(axis=1).argmax()) + 1
        raise UserError(f"pssm has a missing score (NaN) at residue {row}.")
    is_int8 = np.array_equal(scores, np.clip(np.rint(scores), -128, 127))
    # A chain's log-odds are never all positive, as percentages and one-hot codes are.
    if not is_int8 or scores.min() >= 0 < scores.max():
        raise UserError(
            f"pssm has values from {scores.min():.3g} to {scores.max():.3g}. Give log-odds as "
            "PSI-BLAST writes them, which are integers, many of them negative, and not "
            "frequencies or rescaled scores."
        )
    return scores.astype(np.int8)


def _order_columns(frame: Any) -> Any:
    if not any(isinstance(name, str) and not name.isdigit() for name in frame.columns):
        return frame.to_numpy(dtype=object, na_value=np.nan)
    letters = [str(name).strip().upper() for name in frame.columns]
    for letter in (letter for letter in AMINO_ACIDS if letters.count(letter) != 1):
        raise UserError(
            f"pssm has {letters.count(letter)} columns named {letter}. Give it one for each of "
            f"{AMINO_ACIDS}."
        )
    ordered = frame.iloc[:, [letters.index(letter) for letter in AMINO_ACIDS]]
    return ordered.to_numpy(dtype=object, na_value=np.nan)


def _to_float_array(values: Any) -> NDArray[np.float64]:
    try:
        # pandas reads a Parquet profile as an array of arrays, which NumPy does not stack itself.
        # A masked array's list has None, and so NaN, for what is masked.
        is_nested = isinstance(values, np.ndarray) and (
            values.dtype == object or np.ma.isMaskedArray(values)
        )
        return np.asarray(values.tolist() if is_nested else values, dtype=np.float64)
    except (TypeError, ValueError):
        raise UserError("pssm must hold 20 numbers in each of its rows.") from None
