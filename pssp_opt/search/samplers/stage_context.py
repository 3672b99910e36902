"""Sampling one stage at a time, from predicted final scores."""

import itertools
import math
import statistics
from functools import cached_property, partial

from pssp_opt.config.task import Params
from pssp_opt.search.history import Outcome, Proposal, rank_complete_trials
from pssp_opt.search.pareto import compute_pareto_front, estimate_cost, select_non_dominated
from pssp_opt.search.pruners.rung_table import RungTable
from pssp_opt.search.samplers.base import DRAW_COUNT, Observation, SamplingContext
from pssp_opt.search.space.search_space import SearchSpace
from pssp_opt.search.space.stage_tree import BranchPoint
from pssp_opt.search.state import SearchState
from pssp_opt.utils.hashing import derive_seed

# The candidate limit under `max_parameters`: counting a config's parameters takes milliseconds.
_MAX_CONSTRAINED_CANDIDATES = 50
_BEST_TRIAL_COUNT = 3
# A surrogate of early scores is easily misled, so one proposal in this many ignores it.
_EXPLORATION_PERIOD = 3
# The minimum distance of a draw from the recent configs, as a fraction of the diagonal of a cell
# in a grid with as many points.
_MIN_DISTANCE, _RECENT_CONFIG_COUNT = 0.25, 200
# Standard deviations of the draws near the best trials and the prior, as fractions of each range.
_SPREADS, _PRIOR_SPREAD = (0.03, 0.1, 0.3), 0.2
# A GP's time is cubic in its observations, so it gets this many of the best and of the latest.
_OBSERVATION_LIMIT = 50
# A stage's weight: the default until it has `_MIN_SAMPLE_SIZE` trainings, and the lower bounds.
_DEFAULT_WEIGHT, _MIN_SCORE_WEIGHT, _MIN_COST_WEIGHT = 1.0, 0.1, 0.5
_MIN_SAMPLE_SIZE = 4


class StageContext(SamplingContext):
    """The subspace of one stage on top of the best earlier stages, for a pruner that pauses.

    Every training is observed at its predicted final score, whichever rung it has reached. So a
    paused trial counts for what it scored, and not as a failure.
    """

    def __init__(self, state: SearchState) -> None:
        self._tree = state.tree
        seed = derive_seed(state.definition.task.seed, "race", len(self._tree.configs))
        super().__init__(state, seed)

    @cached_property
    def space(self) -> SearchSpace:
        return self._tree.get_space(self._stage, self.base_params)

    @cached_property
    def base_params(self) -> Params:
        return self._base_params_by_stage[self._stage]

    @cached_property
    def observations(self) -> list[Observation]:
        return list(self._observations_by_number.values())

    def is_past_startup(self) -> bool:
        scored_count = sum(bool(trial.progress) for trial in self._tree.configs)
        return scored_count >= self.definition.startup_trials

    def is_new(self, params: Params) -> bool:
        return self._is_new_prefix(self.merge_params(params), self._stage)

    def propose_predetermined(self) -> Proposal | None:
        """Return an initial config, or else a new best early stage with the best later ones."""
        if proposal := self.state.find_initial_proposal():
            return proposal
        if rank_complete_trials(self.state.history):
            for stage, params in self._base_params_by_stage.items():
                if self._is_new_prefix(params, stage) and self.state.is_feasible(params):
                    return Proposal(params, "best so far")
        return None

    def propose_exploratory(self) -> Proposal | None:
        draws = self._random_draws
        finished_count = sum(not observation.is_pending for observation in self.observations)
        is_startup = finished_count < self.definition.startup_trials
        if is_startup and len(self.observations) % 2 == 0 and (prior := self._get_usable_prior()):
            near = [self.space.draw_near(prior, _PRIOR_SPREAD, self.rng) for _ in draws]
            return self._propose_first(near + draws, "near prior")
        if is_startup or self._tree.branch_counts[self._stage] % _EXPLORATION_PERIOD == 1:
            return self._propose_first(self._draw_halton() + draws, "random")
        return None

    def propose_random(self) -> Proposal:
        return self._propose_first(self._random_draws, "random")

    def propose_nearest(self, params: Params) -> Proposal:
        encode, point = self.space.encode_params, self.space.encode_params(params)
        nearest = sorted(self._random_draws, key=lambda draw: math.dist(encode(draw), point))
        return self._propose_first([params, *nearest], self.definition.sampler)

    def draw_candidates(self) -> list[Params]:
        draws, rng = list(self._random_draws), self.rng
        if best := self._select_best_params():
            for _ in range(DRAW_COUNT):
                draws.append(self.space.draw_near(rng.choice(best), rng.choice(_SPREADS), rng))
            rng.shuffle(draws)
        limit = None if self.definition.max_parameters is None else _MAX_CONSTRAINED_CANDIDATES
        return self._filter_draws(draws, limit)

    @cached_property
    def _stage(self) -> int:
        """The stage to sample. Stages get proposals in proportion to their weights."""
        weigh = self._compute_cost_weight if self.definition.cost else self._compute_score_weight
        return min(self._base_params_by_stage, key=lambda s: self._tree.branch_counts[s] / weigh(s))

    def _compute_score_weight(self, stage: int) -> float:
        """Return how far the stage's best gain is above its median, in points of the score."""
        gains = list(self._predict_gains(stage).values())
        if len(gains) < _MIN_SAMPLE_SIZE:
            return _DEFAULT_WEIGHT
        return max(_MIN_SCORE_WEIGHT, max(gains) - statistics.median(gains))

    def _compute_cost_weight(self, stage: int) -> float:
        """Return the range of the stage's costs, relative to the widest range of any stage."""
        costs: dict[int, dict[str, float]] = {index: {} for index in self._tree.spaces}
        for trial in self._tree.configs:
            for index, record in enumerate(trial.stages):
                if index in costs and record.progress:
                    costs[index][record.key] = estimate_cost(self.definition, [record])
        ranges = {
            index: max(by_key.values()) - min(by_key.values())
            for index, by_key in costs.items()
            if len(by_key) >= _MIN_SAMPLE_SIZE
        }
        if stage not in ranges or not (widest := max(ranges.values())):
            return _DEFAULT_WEIGHT
        return max(_MIN_COST_WEIGHT, ranges[stage] / widest)

    @cached_property
    def _base_params_by_stage(self) -> dict[int, Params]:
        best = self._choose_best_params()
        return {p.stage: self._merge_parent_params(best, p) for p in self._tree.branch_points}

    def _choose_best_params(self) -> Params:
        """Return the best trial's config, or else a default, random after any failure."""
        if ranked := rank_complete_trials(self.state.history):
            return ranked[0].params
        default_params = self.definition.prior or self.definition.space.get_median_params()
        has_failure = any(trial.outcome == Outcome.FAILED for trial in self._tree.configs)
        if has_failure or not self.state.is_feasible(default_params):
            return self.definition.space.draw(self.rng)
        return default_params

    def _merge_parent_params(self, params: Params, point: BranchPoint) -> Params:
        """Return `params` with the parent's values for the stages before `point`.

        With a cost, `params` is replaced by the Pareto-optimal config nearest the parent in cost.
        """
        (stage, parent), definition = point, self.definition
        if parent is None:
            return params
        if front := compute_pareto_front(definition, self.state.history):
            estimate = partial(estimate_cost, definition)
            cost = estimate(parent.stages[:stage])
            params = min(front, key=lambda t: abs(estimate(t.stages[:stage]) - cost)).params
        names = (name for name in parent.params if definition.get_stage_index(name) < stage)
        return definition.space.resolve_params(
            params | {name: parent.params[name] for name in names}
        )

    @cached_property
    def _rung_table(self) -> RungTable:
        return RungTable(self.definition, self.state.history)

    def _predict_gains(self, stage: int) -> dict[int, float]:
        """Predict each training's final score minus its parent stage's, by trial number."""
        predictions, gains = self._rung_table.predict_final_scores(stage), {}
        for trial in (trial for trial in self._tree.configs if stage < len(trial.stages)):
            if (score := predictions.pop(trial.stages[stage].key, None)) is not None:
                gains[trial.number] = score - ((stage and trial.stages[stage - 1].score) or 0)
        return gains

    @cached_property
    def _observations_by_number(self) -> dict[int, Observation]:
        """The stage's trainings, with the normal quantiles of their ranks as scores.

        So a few diverged trainings do not hide the differences among the good ones.
        """
        from scipy.stats import rankdata

        stage, gains = self._stage, self._predict_gains(self._stage)
        numbers = sorted(gains, key=gains.__getitem__)
        quantiles = (rankdata([gains[number] for number in numbers]) - 0.5) / len(numbers)
        scores = dict(zip(numbers, map(statistics.NormalDist().inv_cdf, quantiles), strict=True))
        observations = {}
        for trial in self._tree.configs:
            params = {name: trial.params[name] for name in self.space if name in trial.params}
            is_pending = trial.outcome == Outcome.RUNNING
            is_at_stage = max(1, len(trial.stages)) == stage + 1
            if trial.number in scores:
                values = [scores[trial.number]]
                if self.definition.cost:
                    values += [math.log1p(estimate_cost(self.definition, [trial.stages[stage]]))]
                observations[trial.number] = Observation(params, values)
            elif is_at_stage and (is_pending or trial.outcome == Outcome.FAILED):
                observations[trial.number] = Observation(params, None, is_pending)
        retained = {*numbers[-_OBSERVATION_LIMIT:], *list(observations)[-_OBSERVATION_LIMIT:]}
        return {number: row for number, row in observations.items() if number in retained}

    def _select_best_params(self) -> list[Params]:
        """Return the best observed points, or the Pareto-optimal ones in a study with a cost."""
        observations = self._observations_by_number
        keys = [(-row.values[0], number) for number, row in observations.items() if row.values]
        ranked = [observations[number] for _, number in sorted(keys)]
        if self.definition.cost:
            return [row.params for row in select_non_dominated(ranked, lambda row: row.values)]
        return [row.params for row in ranked[:_BEST_TRIAL_COUNT]]

    def _get_usable_prior(self) -> Params | None:
        """Return the prior, unless it has failed or scored below the median, which is 0."""
        prior, get_key = self.definition.prior, self.space.get_key
        for params, values, is_pending in self.observations:
            is_poor = values[0] < 0 if values else not is_pending
            if prior and is_poor and get_key(params) == get_key(prior):
                return None
        return prior

    @cached_property
    def _random_draws(self) -> list[Params]:
        return [self.space.draw(self.rng) for _ in range(DRAW_COUNT)]

    def _draw_halton(self) -> list[Params]:
        """Return the stage's Halton sequence, up to the first point that cannot have been tried."""
        from scipy.stats.qmc import Halton

        sequence = Halton(len(self.space), seed=derive_seed(self.definition.task.seed, self._stage))
        points = sequence.random(self._tree.branch_counts[self._stage] + 1)
        return [self.space.compute_quantiles(point) for point in points.tolist()]

    def _is_new_prefix(self, params: Params, stage: int) -> bool:
        return self.definition.get_prefix_key(params, stage) not in self._tree.prefix_keys[stage]

    def _propose_first(self, draws: list[Params], proposed_by: str) -> Proposal:
        return Proposal(self._filter_draws(draws, limit=1)[0], proposed_by)

    def _filter_draws(self, draws: list[Params], limit: int | None) -> list[Params]:
        """Return the first `limit` distinct admissible draws, or else any one new point."""
        space, draws = self.space, self._remove_near_duplicates(draws)
        distinct = {space.get_key(p): p for p in (*draws, space.get_lowest_params())}.values()
        if candidates := list(itertools.islice(filter(self.is_admissible, distinct), limit)):
            return candidates
        # If no point is within `max_parameters`, the one returned fails before it is trained.
        return list(filter(self.is_new, draws))[:1] or [
            next(filter(self.is_new, space.iter_discretized_grid(self.rng)))
        ]

    def _remove_near_duplicates(self, draws: list[Params]) -> list[Params]:
        """Remove the draws very near a point tried on the same parent, unless that is all."""
        from scipy.spatial.distance import cdist

        space, get_key = self.space, self.definition.get_prefix_key
        parent_key = get_key(self.base_params, self._stage)[: -len(space)]
        tried = [
            space.encode_params(trial.params)
            for trial in self._tree.configs[-_RECENT_CONFIG_COUNT:]
            if get_key(trial.params, self._stage)[: -len(space)] == parent_key
        ]
        if not tried:
            return draws
        distances = cdist([space.encode_params(draw) for draw in draws], tried).min(axis=1)
        diagonal = math.sqrt(len(space)) * len(tried) ** (-1 / len(space))
        return list(itertools.compress(draws, distances > _MIN_DISTANCE * diagonal)) or draws
