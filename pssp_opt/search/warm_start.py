"""Transferring an earlier study's configs and scores to a new study's search space."""

import statistics
from typing import Any

from pssp_opt.config.task import Params
from pssp_opt.search.definition import StudyDefinition, WarmStart, WarmStartScore
from pssp_opt.search.history import History
from pssp_opt.search.space.search_space import SearchSpace

_BEST_CONFIG_COUNT = 3
# A GP's time is cubic in its observations.
_MAX_TRIALS = 100


def build_warm_start(
    name: str, earlier: StudyDefinition, history: History, space: SearchSpace
) -> WarmStart:
    """Map an earlier study's best configs and scores into the new `space`.

    `history` holds that study's complete trials, best first.
    """
    best: list[Params] = []
    scores: dict[tuple[Any, ...], WarmStartScore] = {}
    for trial in history[:_MAX_TRIALS]:
        values = earlier.fixed | trial.params
        params = {name: _to_choice(values[name]) for name in space if name in values}
        nearest = {
            name: space[name].find_nearest(value)
            for name, value in params.items()
            if value in space[name].choices or not (space[name].choices or value == "none")
        }
        resolved = space.resolve_params(nearest)
        nearest = {name: value for name, value in nearest.items() if name in resolved}
        if nearest and nearest not in best and len(best) < _BEST_CONFIG_COUNT:
            best.append(nearest)
        if resolved.items() <= params.items():
            scores.setdefault(space.get_key(resolved), WarmStartScore(resolved, trial.value or 0.0))
    return WarmStart(name, best, list(scores.values()))


def _to_choice(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def compute_transferred_scores(
    definition: StudyDefinition, history: History
) -> list[tuple[Params, float]]:
    """Return the earlier scores of untried configs, shifted by the mean change of shared configs.

    Other data or more epochs shift every score, so there are none until both studies share a
    config. Costs are not stored, so a study with a cost gets none.
    """
    get_key = definition.space.get_key
    scores = definition.warm_start.scores if definition.warm_start and not definition.cost else []
    values = {get_key(trial.params): trial.value for trial in history}
    changes = [v - s.value for s in scores if (v := values.get(get_key(s.params))) is not None]
    if not changes:
        return []
    shift = statistics.mean(changes)
    return [(s.params, s.value + shift) for s in scores if get_key(s.params) not in values]
