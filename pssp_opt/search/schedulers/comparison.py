"""The scheduler of a study that compares models or inputs at equal cost."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pssp_opt.config.task import Params, remove_choices
from pssp_opt.search.budget import Budget, compute_charged_seconds
from pssp_opt.search.comparison import (
    VariantStudy,
    compute_config_fractions,
    split_study,
    to_variant_trial,
)
from pssp_opt.search.decisions import Decision
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.enqueued import find_enqueued_variants
from pssp_opt.search.history import (
    History,
    Outcome,
    Proposal,
    Trial,
    count_finished_configs,
    count_running_trials,
    rank_complete_trials,
)
from pssp_opt.search.pareto import compute_pareto_front
from pssp_opt.search.schedulers.base import Scheduler
from pssp_opt.search.schedulers.search import SearchScheduler
from pssp_opt.search.state import SearchState

# A search with fewer configs left prepares to end, which no variant should do before the others.
_MIN_REMAINING_CONFIGS = 2


class _Search(NamedTuple):
    """A variant's study, and its scheduler with its current part of the budget."""

    study: VariantStudy
    scheduler: SearchScheduler

    def has_new_config(self) -> bool:
        return self.scheduler.has_new_config(self.study.history)

    def has_queued_config(self) -> bool:
        study, scheduler = self
        if not study.definition.queue:
            return False
        arguments = (scheduler.budget, study.history, scheduler.count_parameters)
        proposal = SearchState(scheduler.definition, *arguments).find_initial_proposal()
        return proposal is not None and proposal.proposed_by == "queue"


class ComparisonScheduler(Scheduler[StudyDefinition]):
    """Runs a search for each variant, and gives a free worker to the one that has cost the least.

    Cost is counted in multiply-adds, so a seeded study repeats. A trial is paused or pruned only in
    comparison with its own variant's trials: equal fractions of two models' steps differ in cost.
    """

    @cached_property
    def _schedulers(self) -> list[SearchScheduler]:
        return [
            SearchScheduler(
                definition if definition.space else _remove_search(definition),
                self.budget,
                self.count_parameters,
                self.first_number,
            )
            for definition in self.definition.variant_definitions
        ]

    @property
    def rungs(self) -> Sequence[float]:
        return max((scheduler.rungs for scheduler in self._schedulers), key=len)

    def has_new_config(self, history: History) -> bool:
        return any(search.has_new_config() for search in self._list_searches(history))

    def propose_config(self, history: History) -> Proposal:
        study, scheduler = self._select_search_to_start(history)
        params, proposed_by = scheduler.propose_config(study.history)
        return Proposal(study.variant.choices | params, proposed_by)

    def is_slow_to_propose(self, history: History) -> bool:
        study, scheduler = self._select_search_to_start(history)
        return scheduler.is_slow_to_propose(study.history)

    def count_remaining_configs(self, history: History) -> int:
        if self.budget.is_out_of_time(history):
            return 0
        untried_count = sum(
            search.study.definition.space.size - count_finished_configs(search.study.history)
            for search in self._list_searches(history)
            if search.has_new_config()
        )
        unfinished_count = count_running_trials(history) + len(self.list_resumable_trials(history))
        return max(
            int(min(self.budget.count_remaining_configs(history), untried_count)),
            unfinished_count + (self.select_trial_to_promote(history) is not None),
        )

    def evaluate_trial(self, history: History, trial: Trial) -> Decision:
        index = self.definition.find_variant_index(trial.params)
        assert index is not None
        study, scheduler = self._list_searches(history)[index]
        return scheduler.evaluate_trial(study.history, to_variant_trial(trial))

    def select_trial_to_promote(self, history: History) -> Trial | None:
        """Return the promotion of the first variant in line, unless that starts a new config.

        Once no config can start, the variant that has cost the most promotes no more trials.
        """
        searches, has_budget = self._rank_searches(history), self._has_remaining_budget(history)
        can_start = [has_budget and search.has_new_config() for search in searches]
        for (study, scheduler), has_new_config in zip(searches, can_start, strict=True):
            is_allowed = any(can_start) or not _is_overspent(study, searches)
            if is_allowed and (promoted := scheduler.select_trial_to_promote(study.history)):
                return next(trial for trial in history if trial.number == promoted.number)
            if has_new_config:
                break
        return None

    def is_short_of_time(self, history: History) -> bool:
        searches = self._list_searches(history)
        return any(scheduler.is_short_of_time(study.history) for study, scheduler in searches)

    def warm_up(self) -> None:
        for scheduler in self._schedulers:
            scheduler.warm_up()

    def get_trials_to_pin(self, history: History) -> list[Trial]:
        """Return the best trials of the study, the best of each variant, and the Pareto front."""
        worst_first = reversed(rank_complete_trials(history))
        best = {self.definition.find_variant_index(trial.params): trial for trial in worst_first}
        front = compute_pareto_front(self.definition, history)
        return [*super().get_trials_to_pin(history), *best.values(), *front]

    def resolve_enqueued_params(self, history: History, given: Mapping[str, object]) -> Params:
        """Complete `given` in the variant with the best trial, among those that can train it."""
        indices = find_enqueued_variants(self.definition, given)
        ranked = (
            self.definition.find_variant_index(trial.params)
            for trial in rank_complete_trials(history)
        )
        index = next((i for i in ranked if i is not None and i in indices), indices[0])
        study = split_study(self.definition, history)[index]
        scheduler, values = self._schedulers[index], remove_choices(given)
        return study.variant.choices | scheduler.resolve_enqueued_params(study.history, values)

    def _select_search_to_start(self, history: History) -> _Search:
        return next(search for search in self._rank_searches(history) if search.has_new_config())

    def _rank_searches(self, history: History) -> list[_Search]:
        """Return the searches with a queued config first, and then by ascending cost."""
        return sorted(
            self._list_searches(history),
            key=lambda search: (not search.has_queued_config(), _estimate_cost(search.study)),
        )

    def _list_searches(self, history: History) -> list[_Search]:
        """Return each variant's search, with the rest of the budget divided among them.

        Their budgets only tell the searches how to plan. `select_action` enforces the study's own.
        """
        studies = split_study(self.definition, history)
        open_indices = [index for index, study in enumerate(studies) if not study.is_exhausted]
        open_variants = [studies[index].variant for index in open_indices]
        fractions = dict(zip(open_indices, compute_config_fractions(open_variants), strict=True))
        config_count = max(0, self.budget.trials - sum(study.config_count for study in studies))
        searches = []
        for index, (study, scheduler) in enumerate(zip(studies, self._schedulers, strict=True)):
            expected_count = math.ceil(fractions.get(index, 0) * config_count)
            count = min(config_count, max(_MIN_REMAINING_CONFIGS, expected_count))
            seconds = self.budget.seconds
            if seconds:
                remaining = (seconds - compute_charged_seconds(history)) / max(1, len(open_indices))
                seconds = compute_charged_seconds(study.history) + max(0.0, remaining)
            budget = Budget(study.config_count + count, seconds)
            searches.append(_Search(study, scheduler.replace_budget(budget)))
        return searches


def _remove_search(definition: StudyDefinition) -> StudyDefinition:
    """Return the definition of a variant with no searched hyperparameter: it trains one config."""
    return replace(definition, sampler="grid", pruner="none", sampler_options={}, pruner_options={})


def _estimate_cost(study: VariantStudy) -> float:
    """Return the variant's multiply-adds, plus a typical training for each running or failed trial.

    Otherwise all free workers would take one variant, and one that always fails would take the
    whole budget.
    """
    count = sum(trial.outcome in (Outcome.RUNNING, Outcome.FAILED) for trial in study.history)
    return study.multiply_adds + count * study.variant.typical_multiply_adds


def _is_overspent(study: VariantStudy, searches: Sequence[_Search]) -> bool:
    """Return whether `study` has a result, and has cost more than all others with configs left."""
    others = [other for other, _ in searches if other is not study and not other.is_exhausted]
    return bool(others and rank_complete_trials(study.history)) and all(
        study.multiply_adds > _estimate_cost(other) for other in others
    )
