"""Matching another predictor's output files to the chains of a dataset."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alignment import validate_same_sequence
from pssp_opt.data.alphabets import STATES, encode_letters
from pssp_opt.data.chains import Chains
from pssp_opt.data.formats.inputs import InputFiles, format_truncated_list
from pssp_opt.data.formats.registry import ContentKind
from pssp_opt.data.label_leakage import check_label_leakage
from pssp_opt.data.pairing import pair_records
from pssp_opt.data.predictions import build_conflict_error, read_predictions
from pssp_opt.data.records import Record, unpack_chains
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import FileNames, to_name_list

if TYPE_CHECKING:
    import pandas as pd


class MatchedPredictions(NamedTuple):
    """The chains that have a prediction, and the states predicted for their residues."""

    chains: Chains
    predicted: dict[int, NDArray[np.int8]]
    """(residues,) predicted states under the key 3, and under 8 if the files give eight."""
    summary: list[str]
    """Lines that list the files read and skipped."""


def match_predictions(
    chains: Chains,
    data_name: str,
    predictions: "FileNames | pd.DataFrame",
    *,
    allow_missing: bool = False,
    read_as: Collection[str] = (),
) -> MatchedPredictions:
    """Read `predictions` and pair them with `chains`.

    A DataFrame is read through a temporary CSV file, so it may have any layout that a file may.
    """
    if not hasattr(predictions, "to_csv"):
        return _match_files(chains, data_name, to_name_list(predictions), allow_missing, read_as)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "predictions.csv")
        frame: pd.DataFrame = predictions
        frame.to_csv(path, index=any(frame.index.names))
        try:
            return _match_files(chains, data_name, [str(path)], allow_missing, read_as)
        except UserError as error:
            raise UserError(str(error).replace(str(path), "the predictions, as CSV")) from None


def _match_files(
    chains: Chains, data_name: str, names: list[str], allow_missing: bool, read_as: Collection[str]
) -> MatchedPredictions:
    inputs = InputFiles(names, ContentKind.PREDICTED | ContentKind.STATES, read_as)
    observed = unpack_chains(chains, data_name)
    predictions = read_predictions(inputs, observed)
    matches = _find_predictions(observed, predictions)
    missing = [record.id for record, other in zip(observed, matches, strict=True) if other is None]
    used, notes = [record for record in matches if record is not None], []
    if unused := sorted(record.id for record in set(predictions) - set(used)):
        examples = format_truncated_list(unused)
        notes.append(f"{len(unused):,} prediction(s) match no chain of {data_name}: {examples}")
    if missing and not (allow_missing and used):
        cause = (
            f"{len(missing):,} of the {len(observed):,} chains of {data_name} have no prediction, "
            f"such as {missing[0]!r}. Scores on other chains cannot be compared; to score those "
            "that have one, use `score --allow-missing`."
        )
        raise inputs.build_error("\n".join([cause, *notes]))
    three_states = "".join(record.three_states or "" for record in used)
    predicted = {3: encode_letters(three_states, STATES[3])}
    if not (only_three := [record.id for record in used if record.state_count != 8]):
        predicted[8] = encode_letters("".join(record.labels or "" for record in used), STATES[8])
    elif len(only_three) < len(used):
        ids = format_truncated_list(only_three)
        notes.append(f"Eight states are not scored, as some chains lack them: {ids}")
    matched_chains = chains.select(np.array([other is not None for other in matches]))
    notes += check_label_leakage(inputs, matched_chains, predicted)
    return MatchedPredictions(matched_chains, predicted, inputs.format_summary() + notes)


def _find_predictions(
    observed: Sequence[Record], predictions: Sequence[Record]
) -> list[Record | None]:
    pairs = pair_records(observed, predictions)
    by_sequence = defaultdict(list)
    for record in predictions:
        by_sequence[record.sequence].append(record)
    for record in observed:
        # Chains with equal sequences can share one prediction.
        if record not in pairs and (duplicates := by_sequence[record.sequence]):
            for other in duplicates:
                if other.three_states != duplicates[0].three_states:
                    raise build_conflict_error(duplicates[0], other)
            pairs[record] = duplicates[0]
        if record in pairs:
            validate_same_sequence(pairs[record], record)
    return [pairs.get(record) for record in observed]
