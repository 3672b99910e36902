"""Collect the scores of a search and its confirmation that the effects model is fitted to."""

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pssp_opt.config.task import Params
from pssp_opt.database.confirmation_result import StoredConfirmationResult
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import (
    Cause,
    History,
    Outcome,
    Trial,
    get_ever_paused_keys,
    list_latest_trials,
)
from pssp_opt.search.pruners.rung_table import (
    STAGE_END,
    AshaOptions,
    Rung,
    RungTable,
    get_rung_scores,
)


class Observation(NamedTuple):
    """One score of one config, trained with one seed."""

    trial_number: int
    params: Params
    seed: int
    score: float
    """The score at `rung`, or else the final score, which is imputed if the trial stopped."""
    stage_count: int
    """The number of stages started. The score is independent of later stages' hyperparameters."""
    is_imputed: bool = False
    rung: Rung | None = None
    """The ASHA rung of an intermediate evaluation, or None for a final score."""
    fold_count: int = 0
    """The number of cross-validation folds that `score` is the mean of. 0 for the study's split."""

    @property
    def config_key(self) -> frozenset[tuple[str, object]]:
        """A key that is equal for the observations of one config, whatever their `trial_number`."""
        return frozenset(self.params.items())


def collect_final_observations(definition: StudyDefinition, history: History) -> list[Observation]:
    """Return the final scores in trial order, imputing those of pruned and diverged trials.

    A pruned trial is assumed to keep its gap to the complete trials. A diverged trial gets the
    worst score of the others, including the predicted scores of paused trials.
    """
    seed, stage_count = definition.task.seed, len(definition.stages)
    complete = [trial for trial in history if trial.value is not None]
    observations = [
        Observation(trial.number, trial.params, seed, trial.value or 0, stage_count)
        for trial in complete
    ]
    if not observations:
        return []
    for trial in _get_distinct_pruned_trials(history):
        if gains := list(_iter_remaining_gains(trial, complete)):
            score = (trial.stages[-1].score or 0) + statistics.fmean(gains)
            observations.append(_make_imputed_observation(trial, seed, score))
    worst = min(row.score for row in observations)
    if get_ever_paused_keys(history):
        rung_table, best = RungTable(definition, history), max(row.score for row in observations)
        for stage_index in range(stage_count):
            if predicted := rung_table.predict_final_scores(stage_index).values():
                worst = min(worst, best - (max(predicted) - min(predicted)))
    observations += [
        _make_imputed_observation(trial, seed, worst)
        for trial in history
        if trial.cause == Cause.DIVERGED
    ]
    return sorted(observations, key=lambda row: row.trial_number)


def collect_intermediate_observations(
    definition: StudyDefinition, history: History
) -> list[Observation]:
    """Return each distinct run's score at each rung from `FIRST_RUNG` on, except the final score.

    Promoted runs are included, as they relate early scores to final ones. The result is empty if no
    trial was ever paused.
    """
    if not get_ever_paused_keys(history):
        return []
    final_rung, seed = Rung(len(definition.stages) - 1, STAGE_END), definition.task.seed
    rungs = AshaOptions.from_definition(definition).common_rungs
    observations: dict[tuple[str, float], Observation] = {}
    for trial in list_latest_trials(history):
        if trial.outcome == Outcome.FAILED:
            continue
        for index, record in enumerate(trial.stages):
            for fraction, score in get_rung_scores(record, rungs).items():
                if (rung := Rung(index, fraction)) != final_rung:
                    observation = Observation(
                        trial.number, trial.params, seed, score, index + 1, rung=rung
                    )
                    observations.setdefault((record.key, fraction), observation)
    return list(observations.values())


def _make_imputed_observation(trial: Trial, seed: int, score: float) -> Observation:
    stage_count = max(1, len(trial.stages))
    return Observation(trial.number, trial.params, seed, score, stage_count, is_imputed=True)


def _get_distinct_pruned_trials(history: History) -> list[Trial]:
    """Return the pruned trials whose last stage no other trial trained further."""
    furthest: dict[str, Trial] = {}
    trained = (trial for trial in history if trial.outcome in (Outcome.COMPLETE, Outcome.PRUNED))
    for trial in sorted(trained, key=lambda trial: sum(len(stage.curve) for stage in trial.stages)):
        furthest |= {stage.key: trial for stage in trial.stages}
    return [
        trial
        for trial in history
        if trial.outcome == Outcome.PRUNED
        and trial.stages
        and trial.stages[-1].curve
        and furthest[trial.stages[-1].key] is trial
    ]


def _iter_remaining_gains(pruned: Trial, complete: Sequence[Trial]) -> Iterator[float]:
    """Yield each complete trial's gain after the stage fraction at which `pruned` stopped."""
    index, stopped = len(pruned.stages) - 1, pruned.stages[-1]
    for trial in (trial for trial in complete if index < len(trial.stages)):
        curve = trial.stages[index].curve
        epoch_count = max(1, round(len(curve) * len(stopped.curve) / stopped.epochs))
        yield (trial.value or 0) - max(curve[:epoch_count])


def collect_confirmation_observations(
    definition: StudyDefinition, result: StoredConfirmationResult
) -> list[Observation]:
    """Return the finalists' scores on fresh seeds, which separate seed noise from effects."""
    stage_count, fold_count = len(definition.stages), result["folds"] or 0
    scored = [(finalist, finalist["scores"], fold_count) for finalist in result["finalists"]]
    if fold_count:
        # Only the winner was also retrained on the study's split.
        scores = [max(member["stages"][-1].curve) for member in result["members"]]
        scored.append((result["finalists"][0], scores, 0))
    return [
        Observation(row["trial"], row["params"], seed, score, stage_count, fold_count=folds)
        for row, scores, folds in scored
        for seed, score in zip(result["seeds"], scores, strict=False)
    ]
