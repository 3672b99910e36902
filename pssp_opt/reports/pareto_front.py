"""Sentences and table rows for the Pareto front of a study with a cost objective."""

from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, Trial
from pssp_opt.search.pareto import compute_pareto_front, find_cheapest_within, get_cost
from pssp_opt.utils.tables import format_hyperparameters

SUGGESTED_SCORE_TOLERANCE = 0.3
"""The value of `confirm --within` that the advice suggests, in percentage points."""
COST_TITLES = {
    "parameters": "Parameters",
    "predict_ms": "ms per 1,000 residues",
    "train_seconds": "Seconds of training",
}


def format_cost(cost: float) -> str:
    """Format `cost` as an integer from 100 up, and otherwise to three significant digits."""
    return f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"


def format_trial_cost(definition: StudyDefinition, trial: Trial) -> str:
    assert definition.cost
    return f"{format_cost(get_cost(definition, trial))} {COST_TITLES[definition.cost].lower()}"


def format_trial_label(number: int, *, is_collapsed: bool) -> int | str:
    """Return the trial number, marked if collapsed, since a collapsed model is often cheapest."""
    return f"{number} (collapsed)" if is_collapsed else number


def find_cheaper_trial(definition: StudyDefinition, history: History) -> Trial | None:
    """Return the cheapest trial within the suggested tolerance, or None if it is the best trial."""
    if not definition.cost:
        return None
    cheapest = find_cheapest_within(definition, history, SUGGESTED_SCORE_TOLERANCE)
    is_best = cheapest and cheapest is compute_pareto_front(definition, history)[-1]
    return None if is_best else cheapest


def describe_pareto_front(definition: StudyDefinition, history: History) -> list[str]:
    """Return sentences on the extent of the front and on its cheapest near-best trial."""
    if not (trials := compute_pareto_front(definition, history)):
        return []

    def format_trial(trial: Trial) -> str:
        values = f"{trial.value:.2f}, {format_trial_cost(definition, trial)}"
        return f"trial {trial.number} ({values}{', collapsed' * trial.collapsed})"

    if len(trials) == 1:
        return [f"The Pareto front is {format_trial(trials[0])} alone: no other trial is cheaper."]
    cheaper = find_cheaper_trial(definition, history)
    return [
        f"The Pareto front has {len(trials)} trials, from {format_trial(trials[0])} to "
        f"{format_trial(trials[-1])}.",
        f"The cheapest within {SUGGESTED_SCORE_TOLERANCE} of the best is {format_trial(cheaper)}."
        if cheaper
        else f"No cheaper trial is within {SUGGESTED_SCORE_TOLERANCE} of the best.",
    ]


def build_pareto_front_rows(
    definition: StudyDefinition, history: History
) -> list[tuple[object, ...]]:
    """Return a header and rows by ascending cost, or [] without a cost or a complete trial."""
    if not (trials := compute_pareto_front(definition, history)):
        return []
    assert definition.cost
    rows = [
        (
            format_trial_label(trial.number, is_collapsed=trial.collapsed),
            trial.value,
            (trials[-1].value or 0) - (trial.value or 0),
            format_cost(get_cost(definition, trial)),
            format_hyperparameters(trial.params),
        )
        for trial in trials
    ]
    score = definition.task.objective.upper()
    header = ("Trial", score, "Below the best", COST_TITLES[definition.cost], "Hyperparameters")
    return [header, *rows]
