"""The scheduler of a hyperparameter search."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Self

from pssp_opt.search.budget import Budget
from pssp_opt.search.decisions import Continue, Decision
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import (
    History,
    Proposal,
    Trial,
    count_finished_configs,
    count_running_trials,
    list_latest_trials,
)
from pssp_opt.search.pareto import compute_pareto_front
from pssp_opt.search.pruners.asha import AshaPruner
from pssp_opt.search.pruners.base import NopPruner, Pruner
from pssp_opt.search.pruners.early_stopping import HalvingPruner, MedianPruner
from pssp_opt.search.pruners.optuna_adapter import OptunaPruner
from pssp_opt.search.samplers.base import Sampler, SamplingContext
from pssp_opt.search.samplers.joint_context import JointContext
from pssp_opt.search.samplers.model_based import GpSampler, TpeSampler
from pssp_opt.search.samplers.model_free import GridSampler, RandomSampler
from pssp_opt.search.samplers.optuna_adapter import OptunaSampler
from pssp_opt.search.samplers.stage_context import StageContext
from pssp_opt.search.schedulers.base import Scheduler
from pssp_opt.search.state import SearchState

SAMPLERS: dict[str, type[Sampler]] = {
    "gp": GpSampler,
    "tpe": TpeSampler,
    "random": RandomSampler,
    "grid": GridSampler,
}
PRUNERS: dict[str, type[Pruner]] = {
    "race": AshaPruner,
    "halving": HalvingPruner,
    "median": MedianPruner,
    "none": NopPruner,
}
"""The built-in pruners. As in `SAMPLERS`, any other name is Optuna's or a plug-in's."""

_WARM_UP_DRAW_COUNT = 100


class SearchScheduler(Scheduler[StudyDefinition]):
    """Starts the configs that the sampler chooses, and applies the pruner's decisions."""

    @cached_property
    def _sampler(self) -> Sampler:
        return SAMPLERS.get(self.definition.sampler, OptunaSampler)(self.definition)

    @cached_property
    def _pruner(self) -> Pruner:
        return PRUNERS.get(self.definition.pruner, OptunaPruner)(self.definition)

    def replace_budget(self, budget: Budget) -> Self:
        """Return a copy with another `budget`, which shares the sampler's and pruner's caches."""
        scheduler = replace(self, budget=budget)
        vars(scheduler).update(_sampler=self._sampler, _pruner=self._pruner)
        return scheduler

    @property
    def rungs(self) -> Sequence[float]:
        return self._pruner.rungs

    def has_new_config(self, history: History) -> bool:
        if self._pruner.can_pause:
            return bool(self._build_state(history).open_stages)
        return len(list_latest_trials(history)) < self.definition.space.size

    def propose_config(self, history: History) -> Proposal:
        context = self._build_context(history)
        if proposal := context.propose_predetermined():
            return proposal
        params, proposed_by = self._sampler.sample(context)
        return Proposal(context.merge_params(params), proposed_by)

    def count_remaining_configs(self, history: History) -> int:
        untried_count = self.definition.space.size - count_finished_configs(history)
        count = int(min(self.budget.count_remaining_configs(history), untried_count))
        if not self._pruner.can_pause or self.budget.is_out_of_time(history):
            return count
        # The budget has already counted the configs that have been paused.
        state = self._build_state(history)
        resumable = self.list_resumable_trials(history) + self._pruner.list_trials_to_promote(state)
        return max(
            count if state.open_stages else 0, count_running_trials(history) + len(resumable)
        )

    def evaluate_trial(self, history: History, trial: Trial) -> Decision:
        # The best trial's early stages need not be the best ones, and a user may build on them.
        if trial.proposed_by == "queue" and trial.stages[-1].cached:
            return Continue()
        return self._pruner.evaluate_trial(self._build_state(history), trial)

    def select_trial_to_promote(self, history: History) -> Trial | None:
        return next(iter(self._pruner.list_trials_to_promote(self._build_state(history))), None)

    def is_short_of_time(self, history: History) -> bool:
        if self._pruner.can_pause:
            return not self._build_state(history).time_budget.can_start_config()
        return super().is_short_of_time(history)

    def get_trials_to_pin(self, history: History) -> list[Trial]:
        return super().get_trials_to_pin(history) + compute_pareto_front(self.definition, history)

    def is_slow_to_propose(self, history: History) -> bool:
        counts_parameters = self.definition.max_parameters is not None
        return counts_parameters or self._sampler.is_slow(self._build_context(history))

    def warm_up(self) -> None:
        self._sampler.warm_up()
        self._pruner.warm_up()
        if self._pruner.can_pause:
            import_module("scipy.stats")
        # The first parameter count imports much of PyTorch, and the counts are cached.
        state, rng = self._build_state([]), random.Random(0)
        for _ in range(_WARM_UP_DRAW_COUNT):
            state.is_feasible(self.definition.space.draw(rng))

    def _build_state(self, history: History) -> SearchState:
        return SearchState(self.definition, self.budget, history, self.count_parameters)

    def _build_context(self, history: History) -> SamplingContext:
        state = self._build_state(history)
        return StageContext(state) if self._pruner.can_pause else JointContext(state, self._pruner)
