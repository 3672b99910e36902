"""The table and sentences that compare a study's variants at equal cost."""

from collections.abc import Sequence
from typing import TypedDict

from pssp_opt.config.task import Params
from pssp_opt.reports.paper.formatting import format_list
from pssp_opt.search.comparison import VariantStudy, split_study
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import History, rank_complete_trials

COST_UNIT = "multiply-adds per training residue"


class VariantSummary(TypedDict):
    """One variant's cost and best scores, as in `status --json`."""

    name: str
    choices: Params
    configs: int
    multiply_adds: float
    """The cost of all its trials, for each training residue."""
    best_trial: int | None
    best_value: float | None
    value_at_equal_cost: float | None
    """Its best score within the cost that `compute_equal_cost` returns."""


def compute_equal_cost(studies: Sequence[VariantStudy]) -> float:
    """Return the highest cost at which every variant with a result can be compared.

    A variant that has tried its whole space would score the same at any higher cost.
    """
    scored = [study for study in studies if rank_complete_trials(study.history)]
    highest = max((study.multiply_adds for study in scored), default=0.0)
    return min((study.multiply_adds for study in scored if not study.is_exhausted), default=highest)


def summarize_variants(definition: StudyDefinition, history: History) -> list[VariantSummary]:
    """Return a summary of each variant, best first, or [] for a study of a single model."""
    studies = split_study(definition, history)
    limit = compute_equal_cost(studies)
    summaries: list[VariantSummary] = []
    for study in studies:
        best = next(iter(rank_complete_trials(study.history)), None)
        values = (trial.value for trial, cost in study.iter_cumulative_costs() if cost <= limit)
        summaries.append(
            {
                "name": study.variant.label,
                "choices": study.variant.choices,
                "configs": study.config_count,
                "multiply_adds": study.multiply_adds,
                "best_trial": best.number if best else None,
                "best_value": best.value if best else None,
                "value_at_equal_cost": max((v for v in values if v is not None), default=None),
            }
        )
    return sorted(summaries, key=lambda row: (row["best_value"] is None, -(row["best_value"] or 0)))


def build_variant_rows(
    summaries: Sequence[VariantSummary], objective: str
) -> list[tuple[object, ...]]:
    """Return a header and a row for each variant, or [] without variants."""
    rows = [
        (
            row["name"],
            row["configs"],
            f"{row['multiply_adds']:.3g}",
            row["best_trial"],
            row["best_value"],
            row["value_at_equal_cost"],
        )
        for row in summaries
    ]
    score = f"Best {objective.upper()}"
    header = ("Variant", "Configs", "Multiply-adds / residue", "Trial", score, "At equal cost")
    return [header, *rows] if rows else []


def describe_variants(definition: StudyDefinition, history: History) -> list[str]:
    """Return sentences on which variant scored highest, overall and at equal cost."""
    summaries = summarize_variants(definition, history)
    scored = [row for row in summaries if row["best_value"] is not None]
    if not (scored and summaries[1:]):
        return []
    best, *others = (f"{row['name']} ({row['best_value']:.2f})" for row in scored)
    sentences = []
    if others:
        cost = compute_equal_cost(split_study(definition, history))
        values = {row["name"]: row["value_at_equal_cost"] for row in scored}
        values_within_cost = {name: value for name, value in values.items() if value is not None}
        best_name = max(values_within_cost, key=values_within_cost.__getitem__)
        too_costly = [name for name in values if name not in values_within_cost]
        sentences += [
            f"In the search, {best} scored highest, followed by {format_list(others)}.",
            f"Within an equal cost of {cost:.3g} {COST_UNIT}, the highest was {best_name} "
            f"({values_within_cost[best_name]:.2f})"
            + (
                f"; that was too little to complete a trial of {format_list(too_costly, 'or')}."
                if too_costly
                else "."
            ),
        ]
    if unscored := [row["name"] for row in summaries if row["best_value"] is None]:
        sentences.append(f"No trial of {format_list(unscored, 'or')} was completed.")
    return sentences
