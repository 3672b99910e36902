"""Detection of observed labels that are submitted for scoring as a prediction."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import UNLABELLED
from pssp_opt.data.chains import Chains
from pssp_opt.data.formats.inputs import UNKNOWN_FORMAT, InputFiles, format_truncated_list
from pssp_opt.data.formats.registry import ContentKind
from pssp_opt.data.reductions import AMBIGUOUS_STATES, infer_ambiguous_residues

_LOG_SUFFIXES = (".log", ".err", ".sh")
# Versions of DSSP differ at few residues, and predictors without templates at over a tenth.
_AGREEMENT_THRESHOLD = 0.97
_THRESHOLD_WITH_UNRECOGNIZED_FILES = 0.9


def check_label_leakage(
    inputs: InputFiles, chains: Chains, predicted: Mapping[int, NDArray[np.int8]]
) -> list[str]:
    """Raise `UserError` if files of state strings appear to hold the observed labels.

    If the user passed those paths or their format explicitly, return a warning line instead.
    """
    state_files = [file for file in inputs.files if ContentKind.STATES in file.format.content]
    paths = [file.path for file in state_files]
    if not (paths and (evidence := _describe_leakage(inputs, paths, chains, predicted))):
        return []
    implicit = [
        f for f in state_files if not (f.is_explicit or f.format.name.lower() in inputs.read_as)
    ]
    if not implicit:
        return [f"Check that this is a prediction: {evidence}."]
    option = f"--read-as {implicit[0].format.name.lower()}"
    raise inputs.build_error(
        f"{evidence}. If they are a prediction, name their files, or pass {option}."
    )


def _describe_leakage(
    inputs: InputFiles, paths: list[Path], chains: Chains, predicted: Mapping[int, NDArray[np.int8]]
) -> str | None:
    labelled = chains.labels != UNLABELLED
    if not labelled.any():
        return None
    subject = f"the states in {format_truncated_list(paths)}"
    agreement = 0.0
    for state_count, codes in predicted.items():
        if state_count <= chains.state_count:
            is_equal = codes == chains.get_labels(state_count)
            if is_equal[labelled].all():
                return f"{subject} equal the observed ones at every residue"
            for is_ambiguous in _get_ambiguity_masks(chains, predicted[3]):
                if (is_compared := labelled & ~is_ambiguous).any():
                    agreement = max(agreement, float(is_equal[is_compared].mean()))
    names = {*chains.ids, *(path.name.partition(".")[0] for path in paths)}
    unrecognized = [
        path
        for path in inputs.skipped.get(UNKNOWN_FORMAT, [])
        if path.name.partition(".")[0] in names and path.suffix not in _LOG_SUFFIXES
    ]
    if agreement < (_THRESHOLD_WITH_UNRECOGNIZED_FILES if unrecognized else _AGREEMENT_THRESHOLD):
        return None
    evidence = f"{subject} may be observed ones, as they nearly equal the dataset's labels"
    names_text = format_truncated_list(unrecognized)
    hint = f", and the prediction may be in {names_text}, which cannot be read"
    return evidence + hint * bool(unrecognized)


def _get_ambiguity_masks(chains: Chains, three_states: NDArray[np.int8]) -> list[NDArray[np.bool_]]:
    """Return masks of the residues that may be G, I or B, on which 3-state reductions differ.

    A 3-state dataset gives two masks, since either it or `three_states` may map those to coil.
    """
    if chains.state_count == 8:
        return [np.isin(chains.labels, AMBIGUOUS_STATES)]
    labels = chains.get_labels(3)
    return [
        infer_ambiguous_residues(labels, three_states),
        infer_ambiguous_residues(three_states, labels),
    ]
