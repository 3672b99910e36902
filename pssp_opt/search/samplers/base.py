"""The sampler interface, and the context that a sampler chooses in."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna.study import StudyDirection

from pssp_opt.config.task import Params
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import Proposal
from pssp_opt.search.space.search_space import SearchSpace
from pssp_opt.search.state import SearchState

DRAW_COUNT = 200
"""The number of random candidates that are drawn for one proposal."""


class Observation(NamedTuple):
    """A point of a context's `space`, and its objective values."""

    params: Params
    values: list[float] | None
    """The score, and the cost if the study has one. None if it is pending, pruned or failed."""
    is_pending: bool = False


class SamplingContext(ABC):
    """One proposal's subproblem: a space, the observations in it, and its admissible candidates.

    It hides stages, rungs and constraints from the sampler. All `Params` are points of `space`,
    except `base_params` and the result of `propose_predetermined`.
    """

    def __init__(self, state: SearchState, seed: int) -> None:
        self.state, self.definition = state, state.definition
        self.seed, self.rng = seed, random.Random(seed)

    @cached_property
    @abstractmethod
    def space(self) -> SearchSpace:
        """The hyperparameters that the sampler chooses."""

    @cached_property
    def base_params(self) -> Params:
        """The config that the sampler's choice is merged into."""
        return {}

    def merge_params(self, params: Params) -> Params:
        """Return the whole config of the point `params`, with exactly its active values."""
        return self.definition.space.resolve_params(self.base_params | params)

    @cached_property
    @abstractmethod
    def observations(self) -> list[Observation]:
        """In chronological order. Of several at one point, the last is current."""

    @abstractmethod
    def is_past_startup(self) -> bool:
        """Return whether the study has scored `startup_trials` configs."""

    @abstractmethod
    def is_new(self, params: Params) -> bool:
        """Return whether no trial has had `params` on top of `base_params`."""

    def is_admissible(self, params: Params) -> bool:
        """Return whether `params` is new and within `max_parameters`."""
        return self.is_new(params) and self.state.is_feasible(self.merge_params(params))

    @abstractmethod
    def propose_predetermined(self) -> Proposal | None:
        """Return a whole config that takes precedence over the sampler, such as a queued one."""

    @abstractmethod
    def propose_exploratory(self) -> Proposal | None:
        """Return a proposal if this one is to ignore the observations, as during startup."""

    @abstractmethod
    def propose_random(self) -> Proposal:
        """Return a random admissible point."""

    @abstractmethod
    def propose_nearest(self, params: Params) -> Proposal:
        """Return the sampler's choice `params` if it is admissible, and otherwise a neighbour."""

    @abstractmethod
    def draw_candidates(self) -> list[Params]:
        """Return admissible points for an acquisition function: random, and near the best."""

    def compute_cost_penalties(self, candidates: Sequence[Params]) -> NDArray[np.float64]:
        """Return the amount to subtract from each candidate's log Expected Improvement."""
        return np.zeros(len(candidates))


@dataclass(frozen=True)
class Sampler(ABC):
    """Chooses the next point of a `SamplingContext`.

    Its choice depends only on the context, so every worker's instance makes the same one.
    """

    definition: StudyDefinition

    @abstractmethod
    def sample(self, context: SamplingContext) -> Proposal:
        """Return a new point of `context.space`, which must not be exhausted."""

    def is_slow(self, context: SamplingContext) -> bool:
        """Return whether `sample` may take seconds."""
        return False

    def warm_up(self) -> None:  # noqa: B027
        """Load what `sample` needs, so that no other worker has to wait for that."""


def compute_penalty_values(
    definition: StudyDefinition, values: Sequence[Sequence[float]]
) -> list[float]:
    """Return objective values that are worse than all `values`, for pruned and failed trials.

    Most samplers would otherwise ignore those trials, and return to their region.
    """
    penalties = []
    for index, direction in enumerate(definition.directions):
        column = [row[index] for row in values] or [0.0]
        # Strictly worse, or one complete trial among failures would look no better than they do.
        margin = 0.1 * (max(column) - min(column)) or 1.0
        is_maximized = direction == StudyDirection.MAXIMIZE
        penalties.append(min(column) - margin if is_maximized else max(column) + margin)
    return penalties
