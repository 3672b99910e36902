"""The input of every sampler and pruner: a study at one moment."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from pssp_opt.config.task import Params
from pssp_opt.search.budget import Budget
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Proposal
from pssp_opt.search.space.constraints import ParameterCounter, check_parameter_limit
from pssp_opt.search.space.stage_tree import StageTree
from pssp_opt.search.time_budget import TimeBudget
from pssp_opt.utils.hashing import derive_seed


@dataclass(frozen=True)
class SearchState:
    """A study's definition, budget and history, with the values derived from them."""

    definition: StudyDefinition
    budget: Budget
    history: History
    count_parameters: ParameterCounter

    @cached_property
    def tree(self) -> StageTree:
        return StageTree(self.definition, self.history, self.budget.trials)

    @cached_property
    def time_budget(self) -> TimeBudget:
        return TimeBudget(self.definition, self.budget, self.history)

    @cached_property
    def open_stages(self) -> list[int]:
        """The stages for which a stage-by-stage search has a new config and the time to try it."""
        initial, has_time = self.find_initial_proposal(), self.time_budget.can_start_config()
        if initial and (has_time or initial.proposed_by == "queue"):
            return [self.definition.first_searched_stage]
        return [point.stage for point in self.tree.branch_points] if has_time else []

    def is_feasible(self, params: Params) -> bool:
        """Return whether the config is within `max_parameters`."""
        return not check_parameter_limit(self.definition, params, self.count_parameters)

    def find_initial_proposal(
        self, is_useful: Callable[[Params], bool] = lambda _: True
    ) -> Proposal | None:
        """Return the next untried config of the queue, the warm start or the prior, in that order.

        `is_useful` filters all but the queued ones.
        """
        definition, space, prior = self.definition, self.definition.space, self.definition.prior
        tried = {space.get_key(trial.params) for trial in self.history}
        warm_start = definition.warm_start.best if definition.warm_start else []
        priors = [prior] if prior and not (definition.queue or warm_start) else []
        sources = {"queue": definition.queue, "warm start": warm_start, "prior": priors}
        for source, configs in sources.items():
            for index, partial_params in enumerate(configs):
                rng = random.Random(derive_seed(definition.task.seed, "queue", index))
                defaults = prior if prior and not index else space.draw(rng)
                params = space.complete_params(partial_params, defaults)
                is_new = space.get_key(params) not in tried
                if is_new and (source == "queue" or is_useful(params)) and self.is_feasible(params):
                    return Proposal(params, source)
        return None
