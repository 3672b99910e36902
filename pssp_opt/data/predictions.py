"""Merging a predictor's output files into one prediction per chain."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pssp_opt.data.alphabets import UNLABELLED_LETTER
from pssp_opt.data.formats.inputs import InputFile, InputFiles
from pssp_opt.data.formats.registry import NETSURFP_TEXT, ContentKind
from pssp_opt.data.formats.text import has_observed_name
from pssp_opt.data.pairing import build_id_predicate
from pssp_opt.data.records import Record, to_three_states
from pssp_opt.utils.errors import UserError


class _FilePrediction(NamedTuple):
    """One file's prediction for one chain."""

    record: Record
    file: InputFile


def read_predictions(inputs: InputFiles, expected: Sequence[Record] = ()) -> list[Record]:
    """Return a record per chain, with `three_states`, and 8-state `labels` if it has 8 states."""
    _skip_unreliable_files(inputs)
    is_expected = build_id_predicate(expected)
    by_id: dict[str, list[_FilePrediction]] = defaultdict(list)
    without_states = []
    for file in inputs.files:
        if not (records := [record for record in file.read_records() if record.labels]):
            without_states.append(file)
        # Servers name files by job, so fall back to the directory's name as the chain id.
        if len(records) == 1 and not (records[0].sequence or is_expected(records[0].id)):
            directory = file.path.parent.name
            records = [replace(records[0], id=directory)] if is_expected(directory) else records
        # A chain of an 8-state file may happen to have only H, E and C.
        is_eight = any(record.state_count == 8 for record in records)
        for record in records:
            if UNLABELLED_LETTER in (record.labels or ""):
                raise UserError(
                    f"{record.location}: a residue of {record.id!r} has no predicted state."
                )
            state_count = record.state_count or (8 if is_eight else None)
            by_id[record.id].append(_FilePrediction(replace(record, state_count=state_count), file))
    inputs.skip_files(without_states, "a table with no states")
    if not by_id:
        raise inputs.build_error(f"{inputs.names}: there are no predicted states here.")
    chains = [group for same_id in by_id.values() for group in _group_by_sequence(same_id)]
    # The same holds for a chain's own file, unless the predictor also writes 3-state files.
    state_counts = [{prediction.record.state_count for prediction in group} for group in chains]
    may_be_eight = {8} in state_counts and not any(
        8 in counts and len(counts) > 1 for counts in state_counts
    )
    return [_merge_predictions(group, may_be_eight=may_be_eight) for group in chains]


def _skip_unreliable_files(inputs: InputFiles) -> None:
    """Skip files that may not hold the prediction, if a more reliable file does."""
    plain = [file for file in inputs.files if ContentKind.PREDICTED not in file.format.content]
    if len(plain) < len(inputs.files):
        inputs.skip_files(plain, "states that may be observed ones, beside a predictor's own files")
    else:
        observed = [f for f in plain if not f.is_explicit and has_observed_name(f.path)]
        inputs.skip_files(observed, "named like observed states (pass a file itself to score it)")
    # Its probabilities are rounded, so at a near tie it differs from NetSurfP's other files.
    rounded = [file for file in inputs.files if file.format is NETSURFP_TEXT]
    if len(rounded) < len(inputs.files):
        inputs.skip_files(rounded, "NetSurfP's rounded text, beside files that name the states")


def _group_by_sequence(predictions: list[_FilePrediction]) -> list[list[_FilePrediction]]:
    """Split predictions with one id by sequence. Some predictors reuse one file name per chain."""
    groups = defaultdict(list)
    for prediction in predictions:
        groups[prediction.record.sequence].append(prediction)
    return [predictions] if len(groups.keys() - {None}) < 2 else list(groups.values())


def _merge_predictions(predictions: Sequence[_FilePrediction], *, may_be_eight: bool) -> Record:
    ss8_pairs = [(p, p.record.labels or "") for p in predictions if p.record.state_count == 8]
    ss3_pairs = [(p, p.record.labels or "") for p in predictions if p.record.state_count != 8]
    ss3_pairs += [(p, p.record.three_states) for p, _ in ss8_pairs if p.record.three_states]
    # One program's 3- and 8-state outputs may differ. Two formats (maybe two programs) must agree.
    if not {p.file.format for p, _ in ss3_pairs} & {p.file.format for p, _ in ss8_pairs}:
        ss3_pairs += [(prediction, to_three_states(states)) for prediction, states in ss8_pairs]
    for group in (ss3_pairs, ss8_pairs):
        for prediction, states in group[1:]:
            if states != group[0][1]:
                raise build_conflict_error(group[0][0].record, prediction.record)
    first, labels = (ss8_pairs or ss3_pairs)[0]
    if len(labels) != len(ss3_pairs[0][1]):
        raise build_conflict_error(first.record, ss3_pairs[0][0].record)
    return replace(
        first.record,
        sequence=next(filter(None, (p.record.sequence for p in predictions)), None),
        state_count=first.record.state_count or (8 if may_be_eight else 3),
        three_states=ss3_pairs[0][1],
    )


def build_conflict_error(first: Record, second: Record) -> UserError:
    return UserError(
        f"{first.location} and {second.location} give different states for {first.id!r}. "
        "Give the files of one predictor, with no observed states among them."
    )
