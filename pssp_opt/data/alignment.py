"""Alignment of a record's labels to the sequence that another file has for the same chain."""

import re
from collections.abc import Sequence

from pssp_opt.data.alphabets import UNLABELLED_LETTER
from pssp_opt.data.records import Record
from pssp_opt.utils.errors import UserError


class SequenceMismatchError(UserError):
    """Two records that should describe the same chain have different sequences."""


def _compile_residue_pattern(letters: str) -> re.Pattern[str]:
    """Compile a regular expression for `letters`, in which X matches any residue.

    Programs differ on which modified residues they write as X.
    """
    return re.compile("".join("." if letter == "X" else f"[{letter}X]" for letter in letters))


def _is_same_sequence(first: str, second: str) -> bool:
    return first == second or (
        len(first) == len(second) and _find_first_mismatch(first, second) is None
    )


def _find_first_mismatch(first: str, second: str) -> int | None:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, pair in pairs if pair[0] != pair[1] and "X" not in pair), None)


def validate_same_sequence(record: Record, target: Record) -> None:
    actual, expected = record.sequence or "", target.sequence or ""
    if len(record) != len(target):
        cause = f"it has {len(record):,} residues, expected {len(target):,}"
        raise _build_mismatch_error(record, target, cause)
    if actual != expected and (index := _find_first_mismatch(actual, expected)) is not None:
        cause = f"residue {index + 1} is {actual[index]}, expected {expected[index]}"
        raise _build_mismatch_error(record, target, cause)


def _build_mismatch_error(record: Record, target: Record, cause: str) -> SequenceMismatchError:
    return SequenceMismatchError(
        f"{record.location}: the sequence of {record.id!r} does not match the one at "
        f"{target.location}: {cause}."
    )


def align_labels(record: Record, target: Record) -> str:
    """Return the labels of `record`, one for each residue of `target.sequence`.

    Residues that the structure omits are unlabelled. So is a segment that matches at several
    offsets, unless the structure's residue numbers select one.
    """
    assert record.labels and target.sequence
    if not record.segments or _is_same_sequence(record.sequence or "", target.sequence):
        validate_same_sequence(record, target)
        return record.labels
    runs = [(record.sequence or "")[segment.start : segment.stop] for segment in record.segments]
    earliest = _find_earliest_starts(runs, target.sequence)
    if len(earliest) < len(runs):
        number = record.segments[len(earliest)].number
        cause = f"the segment that starts at residue {number} was not found"
        raise _build_mismatch_error(record, target, cause)
    reversed_runs = [run[::-1] for run in reversed(runs)]
    backwards = _find_earliest_starts(reversed_runs, target.sequence[::-1])[::-1]
    latest = [len(target) - start - len(run) for start, run in zip(backwards, runs, strict=True)]
    starts = [
        first if first == last else None for first, last in zip(earliest, latest, strict=True)
    ]
    labels = [UNLABELLED_LETTER] * len(target)
    for index, segment in enumerate(record.segments):
        start = starts[index]
        if start is None:
            # Use the residue numbers if the nearest aligned segments on both sides have one shift.
            shifts_by_side = [
                (offset - record.segments[position].number, position < index)
                for position, offset in enumerate(starts)
                if offset is not None
            ]
            before = [shift for shift, is_before in shifts_by_side if is_before][-1:]
            after = [shift for shift, is_before in shifts_by_side if not is_before][:1]
            if len(shifts := {*before, *after}) != 1:
                continue
            start = segment.number + shifts.pop()
            is_match = _compile_residue_pattern(runs[index]).match(target.sequence, start)
            if not (earliest[index] <= start <= latest[index] and is_match):
                continue
        labels[start : start + len(runs[index])] = record.labels[segment.start : segment.stop]
    return "".join(labels)


def _find_earliest_starts(runs: Sequence[str], sequence: str) -> list[int]:
    """Return the first index in `sequence` at which each run matches after the previous run.

    The list ends before the first run that does not match.
    """
    starts, position = [], 0
    for run in runs:
        if "X" in run or "X" in sequence:
            match = _compile_residue_pattern(run).search(sequence, position)
            start = match.start() if match else -1
        else:
            start = sequence.find(run, position)
        if start < 0:
            break
        starts.append(start)
        position = start + len(run)
    return starts
