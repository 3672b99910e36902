"""The Pareto front of score against cost, in a study with two objectives."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from pssp_opt.cache.records import StageRecord
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Outcome, Trial, rank_complete_trials
from pssp_opt.utils.errors import UserError

_T = TypeVar("_T")

COSTS = ("parameters", "predict_ms", "train_seconds")
"""The costs that a study may minimise beside its score. Each is a property of `Trial`."""

# Two timings of one network differ by about this factor, so neither counts as cheaper.
_TIMING_NOISE = 1.1


def get_cost(definition: StudyDefinition, trial: Trial) -> float:
    """Return the trial's value of the study's cost objective."""
    assert definition.cost
    cost: float = getattr(trial, definition.cost)
    return cost


def get_objective_values(definition: StudyDefinition, trial: Trial) -> list[float] | None:
    """Return the trial's Optuna values, or None if it is not complete."""
    if trial.value is None:
        return None
    return [trial.value, get_cost(definition, trial)] if definition.cost else [trial.value]


def select_non_dominated(
    ranked: Iterable[_T], get_values: Callable[[_T], list[float] | None]
) -> list[_T]:
    """Return the Pareto-optimal items, cheapest first.

    `ranked` is sorted by descending score, and `get_values` gives an item's score and cost. Of two
    items that tie in both, the earlier is kept.
    """
    front: list[tuple[_T, list[float]]] = []
    for item in ranked:
        values = get_values(item)
        if not values or (front and values[1] >= front[-1][1][1]):
            continue
        if front and values[0] == front[-1][1][0]:
            front.pop()
        front.append((item, values))
    return [item for item, _ in reversed(front)]


def compute_pareto_front(definition: StudyDefinition, history: History) -> list[Trial]:
    """Return the Pareto-optimal complete trials, cheapest first. Without a cost there are none."""
    ranked = rank_complete_trials(history) if definition.cost else []
    return select_non_dominated(ranked, partial(get_objective_values, definition))


def select_best_trials(definition: StudyDefinition, history: History, count: int) -> list[Trial]:
    """Return the `count` best trials, or the whole Pareto front in a study with a cost."""
    if definition.cost:
        return compute_pareto_front(definition, history)
    return rank_complete_trials(history)[:count]


def select_front_within(
    definition: StudyDefinition, history: History, tolerance: float
) -> list[Trial]:
    """Return the Pareto-optimal trials within `tolerance` points of the best, cheapest first."""
    if not definition.cost:
        raise UserError(
            "--within needs a study with a cost, such as objectives = "
            f'["{definition.task.objective}", "parameters"]. Name a trial with --trial.'
        )
    if not 0 <= tolerance <= 100:
        raise UserError(f"--within takes 0 to 100 points of the score, not {tolerance}.")
    # A collapsed model predicts one state, so it is cheap but useless.
    front = compute_pareto_front(definition, [trial for trial in history if not trial.collapsed])
    front = front or compute_pareto_front(definition, history)
    return [trial for trial in front if (trial.value or 0) >= (front[-1].value or 0) - tolerance]


def find_cheapest_within(
    definition: StudyDefinition, history: History, tolerance: float
) -> Trial | None:
    return next(iter(select_front_within(definition, history, tolerance)), None)


def estimate_cost(definition: StudyDefinition, stages: Sequence[StageRecord]) -> float:
    """Estimate the cost of `stages` once they are fully trained. Each needs one reported score."""
    if definition.cost == "train_seconds":
        # With `patience` the final length is unknown, so unfinished stages count as equally long.
        lengths = ((s, s.epochs if s.is_trained else s.reference_epochs) for s in stages)
        return sum(s.seconds * epochs / s.progress for s, epochs in lengths if s.progress)
    return get_cost(definition, Trial(0, {}, Outcome.RUNNING, stages))


def compute_peer_cost_limit(definition: StudyDefinition, cost: float) -> float:
    """Return the highest cost of a training that a training of `cost` is compared with."""
    return cost if definition.cost == "parameters" else cost * _TIMING_NOISE


def select_cost_peers(
    definition: StudyDefinition, history: History, stages: Sequence[StageRecord]
) -> History:
    """Return the trials that cost no more than `stages` up to the same stage, or all if no cost."""
    if not definition.cost:
        return history
    limit = compute_peer_cost_limit(definition, estimate_cost(definition, stages))
    return [t for t in history if estimate_cost(definition, t.stages[: len(stages)]) <= limit]
