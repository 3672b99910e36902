"""SOV'99: Zemla, Venclovas, Fidelis and Rost 1999, Proteins 34:220."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import UNLABELLED, UNLABELLED_LETTER


def sov(observed: str, predicted: str) -> float:
    """Return one chain's SOV'99 in percent, over any alphabet. An observed '?' is not scored."""
    overlap, norm = compute_sov_terms(*encode_pair(observed, predicted), np.array([len(observed)]))
    return float(100 * overlap[0] / norm[0])


def encode_pair(observed: str, predicted: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return both strings as code points, with `UNLABELLED` for an observed '?'."""
    if len(observed) != len(predicted):
        raise ValueError(f"observed has {len(observed)} states, but predicted has {len(predicted)}")
    if not observed.strip(UNLABELLED_LETTER):
        raise ValueError("observed must have at least one state other than '?'")
    codes = [UNLABELLED if state == UNLABELLED_LETTER else ord(state) for state in observed]
    return np.array(codes), np.array([ord(state) for state in predicted])


def compute_sov_terms(
    observed: NDArray[Any], predicted: NDArray[Any], lengths: NDArray[np.int64]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each chain's SOV numerator and normaliser, for concatenated chains."""
    chain = np.repeat(np.arange(len(lengths)), lengths)
    labelled = observed != UNLABELLED
    new_chain = _mark_changes(chain)
    observed_starts = new_chain | _mark_changes(observed)
    predicted_starts = new_chain | _mark_changes(predicted) | _mark_changes(labelled)
    observed_segment, observed_lengths = _find_segments(observed_starts)
    _, run_lengths = _find_segments(observed_starts | predicted_starts)
    predicted_segment, predicted_lengths = _find_segments(predicted_starts)

    # Two segments meet in one run at most, so the runs that agree are the overlapping pairs.
    runs = np.flatnonzero(observed_starts | predicted_starts)
    agrees = labelled[runs] & (observed[runs] == predicted[runs])
    pairs, minov = runs[agrees], run_lengths[agrees]
    s1 = observed_lengths[observed_segment[pairs]]
    s2 = predicted_lengths[predicted_segment[pairs]]
    maxov = s1 + s2 - minov
    delta = np.minimum.reduce([maxov - minov, minov, s1 // 2, s2 // 2])
    overlap = np.bincount(chain[pairs], s1 * (minov + delta) / maxov, len(lengths))

    n_partners = np.bincount(observed_segment[pairs], minlength=len(observed_lengths))
    weights = observed_lengths * np.maximum(n_partners, 1) * labelled[observed_starts]
    return overlap, np.bincount(chain[observed_starts], weights, len(lengths))


def _mark_changes(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _find_segments(starts: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each residue's segment index, and each segment's length."""
    segment = np.cumsum(starts) - 1
    return segment, np.bincount(segment)
