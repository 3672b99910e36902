"""A study's trials as plain values, and queries on them."""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pssp_opt.cache.records import StageRecord
from pssp_opt.config.task import Params
from pssp_opt.utils.errors import UserError


class Outcome(StrEnum):
    """The state of a trial. Optuna shows a paused one as PRUNED, and the last two as FAIL."""

    RUNNING = "running"
    COMPLETE = "complete"
    PRUNED = "pruned"
    PAUSED = "paused"
    """ASHA has paused it, and may promote its config in a later trial."""
    FAILED = "failed"
    """It failed because of its config, which is not tried again."""
    INTERRUPTED = "interrupted"
    """It ended early through no known fault of its config, which a later trial continues."""


class Cause(StrEnum):
    """Why a trial failed or was interrupted."""

    STOPPED = "stopped"
    LOST = "lost"
    CRASHED = "crashed"
    ERROR = "error"
    MEMORY = "out of memory"
    DIVERGED = "diverged"
    INVALID = "invalid"
    TIMEOUT = "timeout"
    HUNG = "hung"
    CONSTRAINT = "over a cap"


FINISHED = frozenset({Outcome.COMPLETE, Outcome.PRUNED, Outcome.FAILED})
"""The outcomes after which a config is never trained again."""


class Proposal(NamedTuple):
    """A config to train, and the name of the sampler or rule that chose it."""

    params: Params
    proposed_by: str


@dataclass(frozen=True)
class Machine:
    """Where a trial ran, and its peak memory there."""

    host: str = ""
    device: str = ""
    cache: str = ""
    """The cache directory that holds its weights."""
    peak_memory_mb: int | None = None
    peak_gpu_memory_mb: int | None = None

    def to_attributes(self) -> dict[str, str | int]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Trial:
    """One attempt at training a config, stored as one Optuna trial.

    A config that is paused or interrupted resumes in a new trial, so it may have several.
    """

    number: int
    params: Params
    outcome: Outcome
    stages: Sequence[StageRecord] = ()
    proposed_by: str = ""
    cause: Cause | None = None
    """Why it failed or was interrupted, if it did."""
    reason: str = ""
    worker: str = ""
    machine: Machine = Machine()

    def __repr__(self) -> str:
        summary = f"outcome={self.outcome.value!r}, value={self.value}, params={self.params}"
        return f"Trial(number={self.number}, {summary})"

    @property
    def config_key(self) -> tuple[object, ...]:
        """A key that is equal for the trials of one config."""
        return tuple(sorted(self.params.items()))

    @property
    def value(self) -> float | None:
        return self.stages[-1].score if self.outcome == Outcome.COMPLETE else None

    @property
    def collapsed(self) -> bool:
        return self.outcome == Outcome.COMPLETE and self.stages[-1].collapsed

    @property
    def train_seconds(self) -> float:
        """Seconds of training, including the stages that it found in the cache."""
        return sum(stage.seconds for stage in self.stages)

    @property
    def uncached_seconds(self) -> float:
        """Seconds of training, excluding the stages that it found in the cache."""
        return sum(stage.seconds for stage in self.stages if not stage.cached)

    @property
    def parameters(self) -> int:
        return sum(stage.parameters for stage in self.stages)

    @property
    def predict_ms(self) -> float | None:
        """The sum of its stages' latencies, or None if one finished untimed on a shared GPU."""
        if any(stage.predict_ms is None and stage.weights for stage in self.stages):
            return None
        return sum(stage.predict_ms or 0 for stage in self.stages)

    @property
    def progress(self) -> float:
        """Epochs that it had saved, over all its stages, at its last report."""
        return sum(stage.progress for stage in self.stages)


History = Sequence[Trial]


def rank_complete_trials(history: History) -> list[Trial]:
    """Return the complete trials, best first. A tie goes to the earlier trial, as in Optuna."""
    complete = (trial for trial in history if trial.outcome == Outcome.COMPLETE)
    return sorted(complete, key=lambda trial: (-(trial.value or 0), trial.number))


def get_complete_trial(study: str, history: History, number: int) -> Trial:
    """Return trial `number`. Raises `UserError` if it does not exist or is not complete."""
    trial = next((trial for trial in history if trial.number == number), None)
    if trial is None:
        raise UserError(f"trial {number} of {study!r} does not exist. Choose a complete one.")
    if trial.outcome == Outcome.COMPLETE:
        return trial
    latest, hint = find_latest_trial(history, trial.params), ""
    if latest and latest is not trial:
        hint = f" Its config went on as trial {latest.number}, which is {latest.outcome}."
    elif trial.outcome == Outcome.PAUSED:
        # In full precision, since the rounded values in tables would be another config.
        arguments = [f"{name}={json.dumps(value)}" for name, value in trial.params.items()]
        hint = f" To finish it: {shlex.join(['pssp-opt', 'enqueue', study, *arguments])}"
    raise UserError(f"trial {number} of {study!r} is {trial.outcome}. Choose a complete one.{hint}")


def find_latest_trial(history: History, params: Params) -> Trial | None:
    return next((trial for trial in reversed(history) if trial.params == params), None)


def count_finished_configs(history: History) -> int:
    """Count the configs charged to the budget: those that have finished or have ever paused."""
    finished = [trial for trial in history if trial.outcome in FINISHED]
    unfinished_keys = get_ever_paused_keys(history) - {trial.config_key for trial in finished}
    return len(finished) + len(unfinished_keys)


def count_running_trials(history: History) -> int:
    return sum(trial.outcome == Outcome.RUNNING for trial in history)


def count_outcomes(history: History) -> Counter[Outcome]:
    """Count trials by outcome. A config that has since resumed does not count as paused."""
    counts = Counter(trial.outcome for trial in history)
    counts[Outcome.PAUSED] = len(list_paused_trials(history))
    return +counts


def list_paused_trials(history: History) -> list[Trial]:
    """Return the latest trial of each config that is paused now."""
    return [trial for trial in list_latest_trials(history) if trial.outcome == Outcome.PAUSED]


def get_ever_paused_keys(history: History) -> set[tuple[object, ...]]:
    """Return the `config_key` of each config that has been paused, even if it has resumed."""
    return {trial.config_key for trial in history if trial.outcome == Outcome.PAUSED}


def list_latest_trials(history: History) -> list[Trial]:
    """Return the most recent trial of each distinct config."""
    return list({trial.config_key: trial for trial in history}.values())
