"""Retry limits for a config, and the repeated failures that abort a study or a worker."""

import itertools
from collections import Counter
from dataclasses import replace

from pssp_opt.config.micro_batches import MAX_MICRO_BATCH_COUNT, MICRO_BATCH_FACTOR
from pssp_opt.search.history import FINISHED, Cause, History, Outcome, Trial, get_ever_paused_keys
from pssp_opt.utils.errors import StudyFailed

MAX_RETRIES = 5
"""The most retries of a config whose trainer or worker keeps dying without new progress."""

# These causes suggest a defect, which would fail any config. Other failures may only mean that the
# sampler is in a bad region of the space, so more of them are tolerated.
_DEFECT_CAUSES = (Cause.ERROR, Cause.CRASHED)
_MAX_DEFECT_COUNT, _MAX_FAILURE_COUNT = 5, 10


def list_earlier_attempts(history: History, trial: Trial) -> list[Trial]:
    """Return the trials of the same config that precede `trial`."""
    return [t for t in history if t.params == trial.params and t.number < trial.number]


def compute_micro_batch_count(earlier_attempts: History) -> int:
    """Return the micro-batch count to start with, given a config's `earlier_attempts`."""
    count: int = MICRO_BATCH_FACTOR ** sum(
        trial.cause == Cause.MEMORY for trial in earlier_attempts
    )
    return min(count, MAX_MICRO_BATCH_COUNT)


def should_run_exclusively(earlier_attempts: History) -> bool:
    """Return whether a config with these `earlier_attempts` needs exclusive use of its GPU.

    One trainer's CUDA error can end all trainers on the GPU. So after a crash or an error each
    config is retried alone, and fails only if the error recurs.
    """
    return any(
        trial.cause in _DEFECT_CAUSES for trial in _list_trials_since_pause(earlier_attempts)
    )


def _list_trials_since_pause(earlier_attempts: History) -> list[Trial]:
    return list(
        itertools.takewhile(lambda t: t.outcome != Outcome.PAUSED, reversed(earlier_attempts))
    )


def has_only_defects(history: History) -> bool:
    """Return whether every trial, if there is any, has ended in an exception or a crash."""
    return all(trial.cause in _DEFECT_CAUSES for trial in history)


def apply_retry_limit(history: History, trial: Trial) -> Trial:
    """Return `trial`, marked as failed if it was interrupted and its config has no retry left."""
    if trial.outcome != Outcome.INTERRUPTED or trial.cause == Cause.STOPPED:
        return trial
    earlier_attempts = list_earlier_attempts(history, trial)
    if trial.cause == Cause.MEMORY:
        is_exhausted = compute_micro_batch_count(earlier_attempts) == MAX_MICRO_BATCH_COUNT
    elif trial.cause == Cause.ERROR:
        is_exhausted = any(
            t.cause == Cause.ERROR for t in _list_trials_since_pause(earlier_attempts)
        )
    else:
        is_exhausted = _count_crashes_without_progress([*earlier_attempts, trial]) > MAX_RETRIES
    if not is_exhausted:
        return trial
    reason = f"{trial.reason} (gave up after {len(earlier_attempts) + 1} attempts)"
    return replace(trial, outcome=Outcome.FAILED, reason=reason)


def _count_crashes_without_progress(trials: History) -> int:
    crash_count, max_progress = 0, 0.0
    for trial in trials:
        if trial.progress > max_progress:
            crash_count, max_progress = 0, trial.progress
        crash_count += trial.cause in (Cause.CRASHED, Cause.LOST)
    return crash_count


def find_repeated_failure(history: History, first_number: int) -> str | None:
    """Return an error if trials from `first_number` on keep failing alike, and none completed."""
    complete = [trial.number for trial in history if trial.outcome == Outcome.COMPLETE]
    if complete and complete[-1] >= first_number:
        return None
    failed = [t for t in history if t.outcome == Outcome.FAILED and t.number >= first_number]
    for cause, count in Counter(trial.cause for trial in failed).most_common():
        is_defect = cause in _DEFECT_CAUSES and count >= _MAX_DEFECT_COUNT
        is_frequent = count >= _MAX_FAILURE_COUNT
        if is_defect or (is_frequent and not (complete or get_ever_paused_keys(history))):
            reason = [trial.reason for trial in failed if trial.cause == cause][-1]
            return f"{count} trials failed the same way and none completed: {reason}"
    return None


class WorkerUnhealthyError(StudyFailed):
    """One worker's device cannot train, although other workers' may."""


def check_worker_health(history: History, worker: str) -> None:
    """Raise `WorkerUnhealthyError` if the worker's latest trials all failed in the same way.

    A broken GPU fails each config in seconds, and would otherwise use up the whole budget.
    """
    trials = [trial for trial in history if trial.worker == worker and trial.outcome in FINISHED]
    for causes, count in (
        (_DEFECT_CAUSES, _MAX_DEFECT_COUNT),
        ((Cause.MEMORY,), _MAX_FAILURE_COUNT),
    ):
        if sum(trial.cause in causes for trial in trials[-count:]) == count:
            message = f"its last {count} trials failed the same way: {trials[-1].reason}"
            raise WorkerUnhealthyError(message)
