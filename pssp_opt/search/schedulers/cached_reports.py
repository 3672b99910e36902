"""Replaying a cached stage's reports one by one, so that a warm cache changes no decision."""

from collections.abc import Iterator
from dataclasses import replace

from pssp_opt.cache.records import StageRecord
from pssp_opt.search.decisions import Continue, Decision
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Trial
from pssp_opt.search.schedulers.base import Scheduler


def evaluate_report(
    scheduler: Scheduler[StudyDefinition], history: History, trial: Trial
) -> tuple[Decision, Trial]:
    """Return the decision on a trial's latest report, and the trial as it should be stored.

    A result or checkpoint from another study brings many scores at once. The scheduler sees them
    one at a time, and a trial that it pauses or stops keeps only the scores up to there.
    """
    *parents, record = trial.stages
    for prefix in _list_unseen_prefixes(history, record, has_rungs=bool(scheduler.rungs)):
        decision = scheduler.on_report(history, replace(trial, stages=[*parents, prefix]))
        if not isinstance(decision, Continue):
            stored = replace(prefix, cached=record.cached)
            return decision, replace(trial, stages=[*parents, stored])
    return scheduler.on_report(history, trial), trial


def _list_unseen_prefixes(
    history: History, record: StageRecord, *, has_rungs: bool
) -> Iterator[StageRecord]:
    """Yield the reports that training `record` would have sent, and that `history` lacks."""
    # A diverged stage's length has been cut, so the positions of its rungs are no longer known.
    if record.diverged:
        return
    stages = (stage for trial in history for stage in trial.stages)
    seen_epochs = max((stage.progress for stage in stages if stage.key == record.key), default=0)
    early_scores = record.early_scores if has_rungs else []
    for epochs in sorted({*range(1, len(record.curve) + 1), *(epoch for epoch, _ in early_scores)}):
        if epochs > seen_epochs and (epochs < record.progress or record.cached):
            yield replace(
                record,
                curve=record.curve[: int(epochs)],
                early_scores=[(epoch, score) for epoch, score in early_scores if epoch <= epochs],
                progress=epochs,
                seconds=record.seconds * epochs / record.progress,
                weights=None,
                cached=False,
            )
