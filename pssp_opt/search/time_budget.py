"""How much training fits in the rest of a study's `train_time`, at its trials' measured speed."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from pssp_opt.cache.records import StageRecord
from pssp_opt.search.budget import Budget
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.epoch_estimator import EpochEstimator
from pssp_opt.search.history import (
    History,
    Outcome,
    Trial,
    count_running_trials,
    list_latest_trials,
)

# The time of this many full trainings is reserved for finishing the best configs.
_RESERVED_TRAININGS = 1.5
# Until this many configs have been timed, others may be much cheaper, so the reserve is smaller.
_MIN_TIMED_CONFIGS, _INITIAL_RESERVED_TRAININGS = 3, 0.5
_MAX_UNTIMED_TRIALS = 4


@dataclass(frozen=True)
class TimeBudget:
    """The remaining `train_time`, which is infinite if the study sets none."""

    definition: StudyDefinition
    budget: Budget
    history: History

    @cached_property
    def _remaining_seconds(self) -> float:
        remaining_fraction = 1 - self.budget.compute_time_fraction(self.history)
        return (self.budget.seconds or math.inf) * remaining_fraction

    @cached_property
    def _typical_seconds(self) -> list[float]:
        """Each stage's upper quartile, as the best configs tend to be large.

        A stage that has not been timed gets the mean of the others.
        """
        by_stage: dict[str, list[float]] = defaultdict(list)
        for trial in list_latest_trials(self.history) if self.budget.seconds else ():
            for record in trial.stages if trial.outcome != Outcome.FAILED else ():
                if record.progress:
                    by_stage[record.name].append(self._estimate_total_seconds(record))
        quartiles = {s: statistics.quantiles(2 * times, n=4)[-1] for s, times in by_stage.items()}
        default = statistics.fmean(quartiles.values()) if quartiles else 0.0
        return [quartiles.get(name, default) for name in self.definition.stages]

    def can_start_config(self) -> bool:
        """Return whether more time remains than is reserved for the running and best configs."""
        seconds, running_count = sum(self._typical_seconds), count_running_trials(self.history)
        if not seconds:
            # The prior may need all of the budget, so no other config starts until it is timed.
            has_prior = any(
                trial.outcome == Outcome.RUNNING and trial.params == self.definition.prior
                for trial in self.history
            )
            return not (self.budget.seconds and (has_prior or running_count >= _MAX_UNTIMED_TRIALS))
        if not running_count and len(list_latest_trials(self.history)) < _MIN_TIMED_CONFIGS:
            return self._remaining_seconds >= _INITIAL_RESERVED_TRAININGS * seconds
        return self._remaining_seconds >= (_RESERVED_TRAININGS + running_count) * seconds

    def can_finish_trial(self, trial: Trial) -> bool:
        """Return whether `trial` can finish in time, along with the running ones."""
        running = (other for other in self.history if other.outcome == Outcome.RUNNING)
        seconds = sum(map(self._estimate_remaining_seconds, [trial, *running]))
        return seconds <= self._remaining_seconds

    def _estimate_remaining_seconds(self, trial: Trial) -> float:
        started = [record for record in trial.stages if record.progress]
        seconds = sum(self._estimate_total_seconds(record) - record.seconds for record in started)
        return seconds + sum(self._typical_seconds[len(started) :])

    @cached_property
    def _epoch_estimator(self) -> EpochEstimator:
        return EpochEstimator(self.history)

    def _estimate_total_seconds(self, record: StageRecord) -> float:
        return record.seconds * self._epoch_estimator.estimate_epochs(record) / record.progress
