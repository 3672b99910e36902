"""Sampling all stages at once, from final scores."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pssp_opt.config.task import Params
from pssp_opt.search.history import Outcome, Proposal, count_finished_configs, count_running_trials
from pssp_opt.search.pareto import get_objective_values, select_best_trials
from pssp_opt.search.pruners.base import Pruner
from pssp_opt.search.samplers.base import DRAW_COUNT, Observation, SamplingContext
from pssp_opt.search.samplers.cost_model import CostModel
from pssp_opt.search.space.search_space import SearchSpace
from pssp_opt.search.state import SearchState
from pssp_opt.search.warm_start import compute_transferred_scores
from pssp_opt.utils.hashing import derive_seed

# The candidate limit under `max_parameters`: counting a config's parameters takes milliseconds.
_MAX_CONSTRAINED_CANDIDATES = 100
_BEST_TRIAL_COUNT = 4
# Standard deviations of the draws near the best trials, as fractions of each range.
_SPREADS = (0.03, 0.1, 0.3, 0.6)


class JointContext(SamplingContext):
    """The whole search space, for a pruner that does not pause.

    It prefers configs that neither wait for another worker's stage nor build on a pruned one.
    """

    def __init__(self, state: SearchState, pruner: Pruner) -> None:
        self._tried = {state.definition.space.get_key(trial.params) for trial in state.history}
        self._pruner = pruner
        super().__init__(
            state, derive_seed(state.definition.task.seed, "sampler", len(self._tried))
        )

    @cached_property
    def space(self) -> SearchSpace:
        return self.definition.space

    @cached_property
    def observations(self) -> list[Observation]:
        """The warm start's scores, and then the trials."""
        pending = (Outcome.RUNNING, Outcome.INTERRUPTED)
        return [Observation(params, [score]) for params, score in self._transferred_scores] + [
            Observation(t.params, get_objective_values(self.definition, t), t.outcome in pending)
            for t in self.state.history
        ]

    @cached_property
    def _transferred_scores(self) -> list[tuple[Params, float]]:
        return compute_transferred_scores(self.definition, self.state.history)

    @cached_property
    def _cost_model(self) -> CostModel:
        return CostModel(self.state, self._pruner)

    def is_past_startup(self) -> bool:
        count = count_finished_configs(self.state.history) + len(self._transferred_scores)
        return count >= self.definition.startup_trials

    def is_new(self, params: Params) -> bool:
        return self.space.get_key(params) not in self._tried

    def propose_predetermined(self) -> Proposal | None:
        return self.state.find_initial_proposal(self._cost_model.is_useful)

    def propose_exploratory(self) -> Proposal | None:
        return None if self.is_past_startup() else self.propose_random()

    def propose_random(self) -> Proposal:
        return Proposal(self._select_first(self._draw_random()), "random")

    def propose_nearest(self, params: Params) -> Proposal:
        selected = self._select_first(itertools.chain([params], self._draw_variations(params)))
        return Proposal(selected, "near " * (selected != params) + self.definition.sampler)

    def draw_candidates(self) -> list[Params]:
        return self._filter_draws(itertools.chain(self._draw_random(), self._draw_near_best()))

    def compute_cost_penalties(self, candidates: Sequence[Params]) -> NDArray[np.float64]:
        """Return the log of each candidate's training time, times an exponent from 0 to 1.

        Cheap trials must not fill the budget, so the exponent falls as the budget is spent. It is 0
        while other trials run, or a free worker would finish many cheap trials in the meantime.
        """
        budget, history = self.state.budget, self.state.history
        spent = max(len(self._tried) / budget.trials, budget.compute_time_fraction(history))
        if spent >= 1 or count_running_trials(history):
            return np.zeros(len(candidates))
        return (1 - spent) * np.log(self._cost_model.estimate_seconds(candidates))

    def _select_first(self, draws: Iterable[Params]) -> Params:
        """Return the first useful, admissible draw. Later ones are drawn only if needed."""
        draws, copies = itertools.tee(filter(self.is_new, draws))
        preferred = filter(self.state.is_feasible, filter(self._cost_model.is_useful, draws))
        return next(preferred, None) or self._filter_draws(copies)[0]

    def _filter_draws(self, draws: Iterable[Params]) -> list[Params]:
        """Return the useful, admissible draws, relaxing those conditions until there is one."""
        new = list({self.space.get_key(p): p for p in filter(self.is_new, draws)}.values())
        limit = None if self.definition.max_parameters is None else _MAX_CONSTRAINED_CANDIDATES
        new = self.rng.sample(new, len(new)) if limit else new
        for pool in (
            filter(self._cost_model.is_useful, new),
            new,
            [self.space.get_lowest_params()],
        ):
            if candidates := list(itertools.islice(filter(self.is_admissible, pool), limit)):
                return candidates
        return new[:1] or [next(filter(self.is_new, self.space.iter_discretized_grid(self.rng)))]

    def _draw_random(self) -> Iterator[Params]:
        return (self.space.draw(self.rng) for _ in range(DRAW_COUNT))

    def _draw_near_best(self) -> Iterator[Params]:
        """Yield configs that keep a good trial's early stages, and perturb its later ones."""
        rng, spaces = self.rng, list(self.state.tree.spaces.values())
        best = select_best_trials(self.definition, self.state.history, _BEST_TRIAL_COUNT)
        for _ in range(2 * DRAW_COUNT if best else 0):
            params, spread = rng.choice(best).params, rng.choice(_SPREADS)
            for space in spaces[rng.randrange(len(spaces)) :]:
                params = params | space.draw_near(params, spread, rng)
            yield self.space.resolve_params(params)

    def _draw_variations(self, params: Params) -> Iterator[Params]:
        """Redraw ever more hyperparameters from the last back, since early stages are cached."""
        names = list(self.space)
        for first in reversed(range(len(names))):
            for _ in range(DRAW_COUNT // len(names)):
                redrawn = {name: self.space[name].draw(self.rng) for name in names[first:]}
                yield self.space.resolve_params(params | redrawn)
