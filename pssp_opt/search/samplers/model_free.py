"""The `random` and `grid` samplers."""

import itertools

from pssp_opt.search.history import Proposal
from pssp_opt.search.samplers.base import Sampler, SamplingContext


class RandomSampler(Sampler):
    """Draws each hyperparameter independently."""

    def sample(self, context: SamplingContext) -> Proposal:
        return context.propose_exploratory() or context.propose_random()


class GridSampler(Sampler):
    """Takes the grid's points in order. Those over `max_parameters` come last, and then fail."""

    def sample(self, context: SamplingContext) -> Proposal:
        admissible = filter(context.is_admissible, context.space.iter_grid())
        new = filter(context.is_new, context.space.iter_grid())
        return Proposal(next(itertools.chain(admissible, new)), "grid")
