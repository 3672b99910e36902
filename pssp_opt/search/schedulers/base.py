"""The scheduler interface, the actions that it returns, and the rules that all schedulers share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from pssp_opt.config.task import Params
from pssp_opt.search import retries
from pssp_opt.search.budget import Budget
from pssp_opt.search.decisions import Continue, Decision, Pause, Stop
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.enqueued import EnqueuedTrial, validate_enqueued_params
from pssp_opt.search.history import (
    FINISHED,
    Cause,
    History,
    Outcome,
    Proposal,
    Trial,
    count_running_trials,
    find_latest_trial,
    get_ever_paused_keys,
    list_latest_trials,
    rank_complete_trials,
)
from pssp_opt.search.space.constraints import (
    ParameterCounter,
    check_latency_limit,
    check_parameter_limit,
)
from pssp_opt.utils.errors import UserError

_D = TypeVar("_D", bound=StudyDefinition)

_PINNED_TRIAL_COUNT = 10


@dataclass(frozen=True)
class Start:
    """Train the new config that `Scheduler.propose_config` returns."""


@dataclass(frozen=True)
class Resume:
    """Resume a paused or interrupted config from its checkpoint."""

    proposal: Proposal


@dataclass(frozen=True)
class StartEnqueued:
    """Train an enqueued config, in its waiting trial."""

    number: int
    proposal: Proposal


@dataclass(frozen=True)
class RejectEnqueued:
    """Mark an enqueued trial as one that will never run."""

    number: int
    reason: str


@dataclass(frozen=True)
class Wait:
    """Poll again soon. The remaining work is running elsewhere, and may yet be interrupted."""


@dataclass(frozen=True)
class Done:
    """Nothing is left to train, and nothing is running."""

    failure: str | None = None
    """Why the study is aborted, if its trials all fail alike."""


Action = Start | Resume | Wait | Done
"""What a free worker should do."""


@dataclass(frozen=True)
class Scheduler(ABC, Generic[_D]):
    """Decides what a study trains, as a pure function of its history.

    It reads no clock or database, so each worker has its own instance, and a benchmark can drive
    one under a simulated clock. This class enforces the budget, the constraints and the retry
    limits. A subclass chooses the configs, and which to stop or pause early.
    """

    definition: _D
    budget: Budget
    count_parameters: ParameterCounter
    first_number: int = 0
    """The number of this run's first trial. Earlier failures do not count against this run."""

    @property
    def rungs(self) -> Sequence[float]:
        """The fractions of a stage's steps at which trials are scored, besides each epoch's end."""
        return ()

    @abstractmethod
    def has_new_config(self, history: History) -> bool:
        """Return whether `propose_config` has an untried config now."""

    @abstractmethod
    def propose_config(self, history: History) -> Proposal:
        """Return an untried config. Call it only after `select_action` has returned `Start`."""

    @abstractmethod
    def count_remaining_configs(self, history: History) -> int:
        """Count the configs that are still to finish, including those that are running."""

    def count_planned_configs(self, history: History) -> int:
        """Return the total against which progress is shown."""
        return self.budget.trials

    def evaluate_trial(self, history: History, trial: Trial) -> Decision:
        """Return the decision on a trial that has a new score and epochs left."""
        return Continue()

    def select_trial_to_promote(self, history: History) -> Trial | None:
        """Return the paused trial whose config should resume now, if any."""
        return None

    def is_short_of_time(self, history: History) -> bool:
        """Return whether too little `train_time` is left to start another config."""
        return self.budget.is_out_of_time(history)

    def is_slow_to_propose(self, history: History) -> bool:
        """Return whether `propose_config` may take seconds, and so must not run inside a lock."""
        return False

    def warm_up(self) -> None:
        """Load what `propose_config` needs, so that no other worker has to wait for that."""

    def get_trials_to_pin(self, history: History) -> list[Trial]:
        """Return the trials that may be exported, whose weights the cache must not evict."""
        return rank_complete_trials(history)[:_PINNED_TRIAL_COUNT]

    def select_action(self, history: History) -> Action:
        """Return what a free worker should do.

        `Resume` an interrupted or promoted config, or else `Start` a new one. If the budget or the
        configs have run out, or trials keep failing alike, `Wait` while others run, then `Done`.
        """
        has_running_trial = count_running_trials(history) > 0
        idle_action = Wait() if has_running_trial else Done()
        if self.budget.is_out_of_time(history):
            return idle_action
        interrupted = self.list_resumable_trials(history)
        trial = interrupted[0] if interrupted else self.select_trial_to_promote(history)
        if not (trial or self._has_remaining_budget(history)):
            return idle_action
        if failure := retries.find_repeated_failure(history, self.first_number):
            return Wait() if has_running_trial else Done(failure)
        if trial:
            return Resume(Proposal(trial.params, trial.proposed_by))
        return Start() if self.has_new_config(history) else idle_action

    def select_enqueued_action(
        self, history: History, waiting: Sequence[EnqueuedTrial]
    ) -> StartEnqueued | RejectEnqueued | None:
        """Return the next action on the `waiting` trials, which precedes `select_action`.

        A trial keeps waiting while the budget is spent, or while its config is running. One that
        repeats a paused config resumes it.
        """
        if not waiting:
            return None
        counted, has_budget = get_ever_paused_keys(history), self._has_remaining_budget(history)
        for enqueued in waiting:
            try:
                params = self.resolve_enqueued_params(history, enqueued.given)
            except UserError as error:
                return RejectEnqueued(enqueued.number, str(error))
            duplicate = find_latest_trial(history, params)
            if duplicate and duplicate.number > enqueued.number:
                # A config's trials must be in the order of their numbers.
                reason = f"trial {duplicate.number} has already started this config."
                return RejectEnqueued(enqueued.number, reason)
            is_counted = duplicate and duplicate.config_key in counted
            is_in_budget = (has_budget or is_counted) and not self.budget.is_out_of_time(history)
            if is_in_budget and not (duplicate and duplicate.outcome == Outcome.RUNNING):
                return StartEnqueued(enqueued.number, Proposal(params, "queue"))
        return None

    def has_work(self, history: History, waiting: Sequence[EnqueuedTrial]) -> bool:
        """Return whether the study is unfinished. An enqueued paused config needs no budget."""
        return bool(
            self.count_remaining_configs(history) or self.select_enqueued_action(history, waiting)
        )

    def format_budget_hint(self, history: History, waiting: Sequence[EnqueuedTrial]) -> str | None:
        """Say which limit to raise, if the budget cannot take all the `waiting` trials."""
        if not waiting:
            return None
        if self.budget.is_out_of_time(history):
            return "The study's train_time is spent. Raise it to run what is enqueued."
        keys = {trial.config_key for trial in history if trial.outcome != Outcome.INTERRUPTED}
        config_count = len(keys)
        for enqueued in waiting:
            with suppress(UserError):
                params = self.resolve_enqueued_params(history, enqueued.given)
                keys.add(tuple(sorted(params.items())))
        if len(keys) > max(config_count, self.budget.trials):
            return f"The budget is spent. To try what is enqueued, run with --trials {len(keys)}."
        return None

    def resolve_enqueued_params(self, history: History, given: Mapping[str, object]) -> Params:
        """Complete `given` with the best trial's values, so that its cached stages are reused.

        Raises `UserError` if the study cannot train the config, or has already finished it.
        """
        definition = self.definition
        best = next((trial.params for trial in rank_complete_trials(history)), definition.prior)
        params = definition.space.complete_params(
            validate_enqueued_params(definition, given), best or {}
        )
        definition.build_job(params).build_config()
        if violation := check_parameter_limit(definition, params, self.count_parameters):
            raise UserError(f"{violation}.")
        if (duplicate := find_latest_trial(history, params)) and duplicate.outcome in FINISHED:
            raise UserError(
                f"trial {duplicate.number} had this config, and is {duplicate.outcome}."
            )
        return params

    def list_resumable_trials(self, history: History) -> list[Trial]:
        """Return the interrupted configs that fit in the budget, or that it has already counted."""
        counted, has_budget = get_ever_paused_keys(history), self._has_remaining_budget(history)
        return [
            trial
            for trial in list_latest_trials(history)
            if trial.outcome == Outcome.INTERRUPTED and (has_budget or trial.config_key in counted)
        ]

    def _has_remaining_budget(self, history: History) -> bool:
        """Return whether the budget can take a config besides those counted or running."""
        counted = get_ever_paused_keys(history)
        running = [trial for trial in history if trial.outcome == Outcome.RUNNING]
        uncounted_count = sum(trial.config_key not in counted for trial in running)
        return uncounted_count < self.budget.count_remaining_configs(history)

    def on_report(self, history: History, trial: Trial) -> Decision:
        """Decide whether a running trial that has a new score continues, pauses or stops.

        `history` may still hold the trial as it was before this report.
        """
        if violation := self.check_constraints(trial):
            return violation
        if self.definition.select_variant(trial.params).is_trained(trial.stages):
            return Continue()
        # A resumed config replays its earlier scores, which are not evaluated a second time.
        earlier = retries.list_earlier_attempts(history, trial)
        is_new = trial.progress > max((other.progress for other in earlier), default=0.0)
        if is_new and not isinstance(decision := self.evaluate_trial(history, trial), Continue):
            return decision
        if self.budget.is_out_of_time([*history, trial]):
            return Pause("the study's train_time ran out", is_for_budget=True)
        return Continue()

    def check_constraints(self, trial: Trial) -> Stop | None:
        """Return a `Stop` if the trial's model is too large or too slow. It needs no score."""
        violation = check_parameter_limit(self.definition, trial.params, self.count_parameters)
        violation = violation or check_latency_limit(self.definition, trial.stages)
        return Stop(violation, Cause.CONSTRAINT) if violation else None

    def on_end(self, history: History, trial: Trial) -> Trial:
        """Return the trial to store: an interruption becomes a failure once no retry is left."""
        return retries.apply_retry_limit(history, trial)
