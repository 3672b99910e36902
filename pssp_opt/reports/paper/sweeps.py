"""The methods paragraph's sentences on a study's sweeps."""

from collections.abc import Iterator

from pssp_opt.reports.paper.citations import cite
from pssp_opt.reports.paper.formatting import (
    format_count,
    format_list,
    format_paper_value,
)
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.sweep_text import describe_omissions
from pssp_opt.sweeps.results import SweepResult
from pssp_opt.utils.tables import format_hyperparameters, to_single_line


def describe_sweep_methods(view: StudyView) -> Iterator[str]:
    sweeps = [sweep for sweep in view.sweeps if sweep["hyperparameters"] or sweep["grids"]]
    for sweep in sweeps:
        yield from _describe_sweep(view, sweep)
    if sweeps:
        yield (
            f"Each hyperparameter's effect on validation {view.objective} was tested with Tukey's "
            f"range test{cite('tukey1949comparing')}, with seeds as blocks and Bonferroni's "
            "correction for the sweep's hyperparameters and rounds of seeds, at a family-wise "
            "error rate below 5%; the variance was the larger of the pooled one and that of the "
            "best and worst values' differences. After a significant test, the worst value was "
            "removed and the rest were tested at the 2% level, until only tied values were left."
        )


def _describe_sweep(view: StudyView, sweep: SweepResult) -> Iterator[str]:
    curves = sweep["hyperparameters"]
    if view.winner and sweep["trial"] == view.winner.number:
        center = "the selected configuration"
    else:
        # A trial's params also name its model and inputs, if those were searched.
        trials = (trial.params for trial in view.ranked_trials if trial.number == sweep["trial"])
        center = f"the configuration {format_hyperparameters(next(trials, sweep['params']))}"
        center += ", which was not the selected one" * bool(view.winner)
    ranges = (
        f"{name} ({', '.join(map(format_paper_value, curve['values']))}; "
        f"{format_count(len(curve['seeds']), 'seed')})"
        for name, curve in curves.items()
    )
    crossed = [format_list(grid["values"]) for grid in sweep["grids"]]
    clauses = [f"varied {format_list(ranges)}"] if curves else []
    clauses += [f"crossed {names} in a grid" for names in crossed]
    yield (
        f"Around {center}, we {format_list(clauses)}, holding the other hyperparameters fixed. "
        "Every value was trained to the end on the same seeds, none of them the search's."
    )
    first_count, *later_counts = sweep["seed_counts"]
    if later_counts:
        yield (
            f"After {first_count} seeds, the total was raised to {format_list(later_counts, 'or')} "
            "while an effect of three seed standard deviations was neither found nor excluded."
        )
    if not sweep["is_finished"]:
        yield "This sweep was stopped before it had finished."
    if failures := sweep["failures"]:
        yield f"{format_count(len(failures), 'run')} failed; a seed with no score was omitted."
    yield from describe_omissions(sweep)
    if names := list(map(to_single_line, sweep["test_sets"])):
        yield (
            f"These models were also scored on the chains of {format_list(names)} that had no "
            "relative in training or validation; no choice depended on those scores."
        )
