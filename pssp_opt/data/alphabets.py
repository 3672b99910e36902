"""The residue and state alphabets, and conversions between letters and integer codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"
RESIDUES = AMINO_ACIDS + "X"
NON_STANDARD_RESIDUES = "BZUOJ"

STATES = {3: "HEC", 8: "HGIEBTSC"}
UNLABELLED_LETTER = "?"
UNLABELLED = -1

# HGI become H, EB become E, and TSC become C.
EIGHT_TO_THREE_STATES = np.array([0, 0, 0, 1, 1, 2, 2, 2], dtype=np.int8)


def reduce_labels(labels: NDArray[np.int8]) -> NDArray[np.int8]:
    return np.where(labels == UNLABELLED, labels, EIGHT_TO_THREE_STATES[labels])


def reduce_probabilities(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return (residues, 3) probabilities, summing 8-state ones within each 3-state class."""
    if probabilities.shape[1] == 3:
        return probabilities
    return probabilities @ np.eye(3, dtype=np.float32)[EIGHT_TO_THREE_STATES]


def decode_letters(codes: NDArray[Any], alphabet: str) -> str:
    letters = np.frombuffer((alphabet + UNLABELLED_LETTER).encode(), dtype=np.uint8)
    return bytes(letters[codes]).decode()


def encode_letters(text: str, alphabet: str) -> NDArray[np.int8]:
    """Return each letter's index in `alphabet`, or `UNLABELLED`. `text` must be ASCII."""
    lookup = np.full(128, UNLABELLED, dtype=np.int8)
    lookup[list(alphabet.encode())] = range(len(alphabet))
    return lookup[np.frombuffer(text.encode(), dtype=np.uint8)]
