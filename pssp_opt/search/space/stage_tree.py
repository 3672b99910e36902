"""A study's configs as a tree of shared stages, and the points at which a new config may branch."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pssp_opt.config.task import Params
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Outcome, Trial, list_latest_trials
from pssp_opt.search.pareto import compute_peer_cost_limit, estimate_cost
from pssp_opt.search.space.constraints import check_latency_limit
from pssp_opt.search.space.search_space import SearchSpace

_MAX_NET_FAILURES = 2


class BranchPoint(NamedTuple):
    """A stage with untried hyperparameter values, on top of the earlier stages of `parent`."""

    stage: int
    parent: Trial | None


@dataclass(frozen=True)
class StageTree:
    """The values tried for each stage, and the earlier stages that they were tried on."""

    definition: StudyDefinition
    history: History
    config_budget: int

    @cached_property
    def configs(self) -> list[Trial]:
        """The latest trial of each config."""
        return list_latest_trials(self.history)

    @cached_property
    def spaces(self) -> dict[int, SearchSpace]:
        """The subspace of each searched stage, by stage index."""
        spaces = map(self.definition.space.select_stage, self.definition.stages)
        return {index: space for index, space in enumerate(spaces) if space}

    def get_space(self, stage: int, parent_params: Params) -> SearchSpace:
        """Return the subspace of `stage` on top of the earlier stages of `parent_params`."""
        return self.definition.space.select_stage(self.definition.stages[stage], parent_params)

    @cached_property
    def prefix_keys(self) -> dict[int, set[tuple[object, ...]]]:
        """By searched stage: the prefix key of each config."""
        get_key = self.definition.get_prefix_key
        return {s: {get_key(trial.params, s) for trial in self.configs} for s in self.spaces}

    @cached_property
    def branch_counts(self) -> dict[int, int]:
        """By searched stage: how many configs first differ from all earlier ones in that stage."""
        sizes = [0, *map(len, self.prefix_keys.values())]
        return {s: b - a for s, (a, b) in zip(self.spaces, itertools.pairwise(sizes), strict=True)}

    @cached_property
    def branch_points(self) -> list[BranchPoint]:
        """The best branch point of each stage that has one.

        Half the budget is reserved for later stages while they have untried values. The last config
        waits for the first stages that are training, since one of them may be the best parent.
        """
        first, *later = self.spaces
        if later and len(self.configs) == self.config_budget - 1 and self._is_training(first):
            return []
        points = [point for stage in later if (point := self._find_branch_point(stage))]
        outcomes = {trial.outcome for trial in self.configs}
        awaits_parent = Outcome.PAUSED in outcomes and not any(map(self._rank_parents, later))
        may_branch_later = awaits_parent or outcomes & {Outcome.RUNNING, Outcome.INTERRUPTED}
        has_spent_half = later and 2 * self.branch_counts[first] >= self.config_budget
        is_reserved = has_spent_half and (points or may_branch_later)
        if len(self.prefix_keys[first]) < self.spaces[first].size and not is_reserved:
            points.insert(0, BranchPoint(first, None))
        return points

    def _is_training(self, stage: int) -> bool:
        running = (trial for trial in self.configs if trial.outcome == Outcome.RUNNING)
        return any(not any(s.weights for s in trial.stages[stage:]) for trial in running)

    def _rank_parents(self, stage: int) -> list[Trial]:
        """Return the trials that have finished every stage before `stage`, best first.

        A parent whose children mostly fail, for example because of a constraint, ranks last.
        """
        ready = [t for t in self.configs if t.stages[stage - 1 :] and t.stages[stage - 1].weights]
        net_failures: Counter[str] = Counter()
        for trial in ready:
            is_failed = trial.outcome == Outcome.FAILED
            net_failures[trial.stages[stage - 1].key] += 1 if is_failed else -1

        def get_sort_key(trial: Trial) -> tuple[bool, float]:
            record = trial.stages[stage - 1]
            return net_failures[record.key] < _MAX_NET_FAILURES, record.score or 0

        feasible = (t for t in ready if not check_latency_limit(self.definition, t.stages[:stage]))
        return sorted(feasible, key=get_sort_key, reverse=True)

    def _find_branch_point(self, stage: int) -> BranchPoint | None:
        space = self.spaces[stage]
        child_counts = Counter(key[1 : -len(space)] for key in self.prefix_keys[stage])

        def count_children(parent: Trial) -> int:
            key = self.definition.get_prefix_key(parent.params, stage)
            return child_counts[key[1 : -len(space)]]

        parents = self._rank_parents(stage)
        if self.definition.cost:
            # Each Pareto-optimal parent may lead to a Pareto-optimal config, so they alternate.
            optimal = self._select_pareto_optimal(parents, stage)
            parents = sorted(optimal, key=count_children) + parents
        unexhausted = (
            p for p in parents if count_children(p) < self.get_space(stage, p.params).size
        )
        return next((BranchPoint(stage, parent) for parent in unexhausted), None)

    def _select_pareto_optimal(self, parents: list[Trial], stage: int) -> list[Trial]:
        """Return the ranked `parents` that are cheaper than all those before them."""
        optimal, min_cost = [], math.inf
        for parent in parents:
            cost = estimate_cost(self.definition, parent.stages[:stage])
            if compute_peer_cost_limit(self.definition, cost) < min_cost:
                optimal.append(parent)
                min_cost = cost
        return optimal
