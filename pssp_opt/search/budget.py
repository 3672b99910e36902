"""A study's budget and limits, over all its workers and restarts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from pssp_opt.cache.records import StageRecord
from pssp_opt.search.history import History, count_finished_configs


class Budget(NamedTuple):
    """A number of configs, and optionally a training time. The study ends when either is spent."""

    trials: int
    seconds: float | None = None
    """Seconds of training, summed over all workers."""

    def compute_time_fraction(self, history: History) -> float:
        return compute_charged_seconds(history) / self.seconds if self.seconds else 0.0

    def is_out_of_time(self, history: History) -> bool:
        return self.compute_time_fraction(history) >= 1

    def count_remaining_configs(self, history: History) -> int:
        if self.is_out_of_time(history):
            return 0
        return max(0, self.trials - count_finished_configs(history))


@dataclass(frozen=True)
class Limits:
    """The limits of one run of a study, which the next run may change. Times are in seconds."""

    trials: int
    workers: int
    trial_timeout: float | None
    hang_timeout: float
    grace: float
    """The heartbeat timeout, after which a worker's trial is given to another worker."""
    train_time: float | None = None

    @property
    def budget(self) -> Budget:
        return Budget(self.trials, self.train_time)

    def raise_to_budget(self, stored: Budget, overridden_keys: Collection[str]) -> "Limits":
        """Return a copy with `trials` and `train_time` at least as large as in `stored`.

        A limit whose `--set` key is in `overridden_keys` is not raised.
        """
        trials, train_time = self.trials, self.train_time
        if "search.trials" not in overridden_keys:
            trials = max(trials, stored.trials)
        if "search.train_time" not in overridden_keys and train_time and stored.seconds:
            train_time = max(train_time, stored.seconds)
        return replace(self, trials=trials, train_time=train_time)


def compute_charged_seconds(history: History) -> float:
    """Return the training seconds that count against the budget.

    Cached stages count too, so that another study's cache entries allow no extra configs.
    """
    return sum_stage_seconds(stage for trial in history for stage in trial.stages)


def sum_stage_seconds(stages: Iterable[StageRecord]) -> float:
    """Sum the training seconds. A shared or resumed stage counts once, at its longest time."""
    seconds_by_key: dict[str, float] = {}
    for stage in stages:
        seconds_by_key[stage.key] = max(seconds_by_key.get(stage.key, 0), stage.seconds)
    return sum(seconds_by_key.values())
