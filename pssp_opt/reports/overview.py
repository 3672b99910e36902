"""The sentences and plots that the report and the dashboard share."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from plotly import graph_objects as go

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.reports.advice.findings import find_extrapolated_hyperparameters
from pssp_opt.reports.confirmation_text import (
    describe_confirmation,
    format_first_rung,
    format_score_with_interval,
    select_headline_test,
)
from pssp_opt.reports.figures import hyperparameters, scores, training
from pssp_opt.reports.figures.contours import MIN_CONTOUR_CONFIGS, has_enough_configs, plot_contours
from pssp_opt.reports.figures.variants import plot_variants
from pssp_opt.reports.pareto_front import describe_pareto_front
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.sweep_text import describe_sweeps
from pssp_opt.reports.variants import describe_variants
from pssp_opt.utils.tables import format_cell, format_with_interval
from pssp_opt.utils.units import format_duration


class Plot(NamedTuple):
    """A figure with its title and caption. The figure is None if there is nothing to draw."""

    name: str
    """A stable identifier: the key in `Study.figures()`, and the stem of the figure's file."""
    title: str
    caption: str
    figure: go.Figure | None


class Headline(NamedTuple):
    """The one score that a page shows first, with its label and any caveat."""

    label: str
    score: str
    note: str = ""


def get_validation_headline(view: StudyView) -> Headline:
    if view.confirmation_result:
        winner = view.confirmation_result["winner"]
        score = format_with_interval(winner["mean"], winner["interval"])
        return Headline(f"Confirmed validation {view.objective}", score)
    score = format_cell(view.winner.value) if view.winner else ""
    return Headline(f"Unconfirmed validation {view.objective}", score)


def get_test_headline(view: StudyView) -> Headline | None:
    """Return the exported model's score on the test chains with no relative in training."""
    if not (test := view.confirmation_result and select_headline_test(view.confirmation_result)):
        return None
    name, scores, note = test
    # A test set may have three states where the objective has eight.
    metric = view.objective.lower() if view.objective.lower() in scores["intervals"] else "q3"
    score = format_score_with_interval(scores, metric)
    return Headline(f"Test {metric.upper()} on {name}", score, note)


def describe_result(view: StudyView) -> list[str]:
    """Return sentences on the winner, any collapsed stages, the Pareto front and the sweeps."""
    sentences = _describe_search_result(view) if view.definition.is_search else []
    return sentences + describe_sweeps(view.sweeps)


def _describe_search_result(view: StudyView) -> list[str]:
    if view.winner is None:
        paused = [f"{len(view.paused_trials)} config(s) are paused."] if view.paused_trials else []
        return ["No trial has completed yet.", *paused, *_format_collapses(view)]
    winner, best, result = view.winner, view.ranked_trials[0], view.confirmation_result
    if result:
        sentences = describe_confirmation(result)
    else:
        sentences = [
            f"Trial {winner.number} is the best of {len(view.ranked_trials)} complete trial(s), "
            f"with {winner.value:.2f} from one seed."
        ]
    if view.winner_variant:
        sentences.insert(1, f"Its variant is {view.winner_variant}.")
        sentences += describe_variants(view.definition, view.history)
    if view.is_confirmation_stale:
        sentences.append(
            f"Since then trial {best.number} has scored {best.value:.2f}, which is unconfirmed."
        )
    if winner.collapsed:
        sentences.append(f"In the search, trial {winner.number} collapsed: {COLLAPSE_DESCRIPTION}.")
    sentences += _format_collapses(view)
    front = describe_pareto_front(view.definition, view.history)
    # `confirm --within` supersedes the sentence on the search's cheapest near-best trial.
    return sentences + (front[:1] if result and result.get("within") else front)


def _format_collapses(view: StudyView) -> list[str]:
    return [f"The stage {collapse.format_summary()}" for collapse in view.collapses]


def generate_plots(view: StudyView, *, is_narrow: bool = False) -> Iterator[Plot]:
    """Yield the non-empty plots. `is_narrow` omits those that need the full page width."""
    if not view.definition.is_search:
        yield from (plot for plot in _build_retraining_plots(view) if plot.figure is not None)
        return
    winner_view = view.winner_view
    gains = ", ".join(
        f"{name} {gain:+.2f}" for name, gain in _compute_stage_gains(winner_view).items()
    )
    named_views = [replace(other, name=label) for label, other in view.variant_views.items()]
    trained, saved = map(format_duration, (view.trained_seconds, view.saved_seconds))
    for plot in (
        Plot(
            "variants",
            "Best score of each variant against its cost",
            "The cost covers all of a variant's trials so far, paused ones included. The dotted "
            "line is the cost at which they are compared. Each score is from one seed.",
            plot_variants(view),
        ),
        Plot(
            "front",
            "Pareto front",
            "No other trial is both as accurate and as cheap as one on the front. Each score is "
            "from one seed, and only complete trials are shown.",
            scores.plot_pareto_front(view),
        ),
        Plot(
            "finalists",
            "The finalists on fresh seeds",
            "The lower end of the winner's interval is widened to correct for selection bias.",
            scores.plot_finalists(view),
        ),
        Plot(
            "progress",
            "Best score against time",
            _format_progress_caption(view),
            scores.plot_optimization_history(view),
        ),
        Plot(
            "importances",
            "Hyperparameter importances",
            _format_importance_caption(winner_view) + _format_variant_note(view),
            hyperparameters.plot_importances(winner_view),
        ),
        *(
            ()
            if is_narrow
            else (build_slice_plot(view), _build_first_rung_plot(view), build_contour_plot(view))
        ),
        Plot(
            "costs",
            "Accuracy against cost",
            "Prediction was timed on each trial's own device, during validation, unless the trial "
            "shared a GPU with others.",
            None if view.definition.cost else scores.plot_costs(*named_views or [view]),
        ),
        Plot(
            "curves",
            "Learning curves",
            "A stage that trials share is drawn once." + _format_variant_note(view),
            training.plot_learning_curves(winner_view),
        ),
        Plot(
            "stages",
            "Score after each stage",
            f"Median gain over the complete trials: {gains}." + _format_variant_note(view),
            training.plot_stage_scores(winner_view),
        ),
        Plot(
            "workers",
            "Workers",
            f"Training took {trained} in all, and the cache saved about {saved} more.",
            training.plot_timeline(view),
        ),
    ):
        if plot.figure is not None:
            yield plot
        elif plot.name == "contours" and find_extrapolated_hyperparameters(winner_view):
            yield plot._replace(caption=explain_missing_contours(view))


def _build_retraining_plots(view: StudyView) -> list[Plot]:
    return [
        Plot("finalists", "The finalists on fresh seeds", "", scores.plot_finalists(view)),
        Plot("workers", "Workers", "", training.plot_timeline(view)),
    ]


def _format_variant_note(view: StudyView) -> str:
    """Return a caption's last sentence, for a plot of `winner_view` in a study with variants."""
    return f" Only {view.winner_variant} is shown." if view.winner_variant else ""


def build_slice_plot(view: StudyView) -> Plot:
    caption = "The other hyperparameters vary from trial to trial."
    if view.winner_view.paused_trials or view.winner_view.stopped_trials:
        caption += " Configs with no final score lie in the grey strip, outside the score axis."
    figure = hyperparameters.plot_slices(view.winner_view)
    return Plot("slices", "Hyperparameter slices", caption + _format_variant_note(view), figure)


def _build_first_rung_plot(view: StudyView) -> Plot:
    caption = (
        f"Each training run at {format_first_rung(view.definition, view.history)}. Differences are "
        "larger than in the final scores, and favour configs that converge quickly."
    ) + _format_variant_note(view)
    figure = hyperparameters.plot_first_rung_scores(view.winner_view)
    return Plot("starts", "Scores at the first ASHA rung", caption, figure)


def build_contour_plot(view: StudyView) -> Plot:
    caption = (
        f"The score with the other hyperparameters as in {view.winner_label} (the star). Away from "
        "the dots it is estimated as the sum of the two effects. It is blank beyond the complete "
        "trials, and at integer or stepped values that none of them had."
    ) + _format_contour_exclusions(view)
    figure = plot_contours(view.winner_view)
    return Plot("contours", "Hyperparameter contours", caption + _format_variant_note(view), figure)


def explain_missing_contours(view: StudyView) -> str:
    if not has_enough_configs(view.winner_view):
        return f"Contours need {MIN_CONTOUR_CONFIGS} configs with a score, and one complete trial."
    requirement = "Contours need two numeric hyperparameters that vary among the complete trials."
    return requirement + _format_contour_exclusions(view)


def _format_contour_exclusions(view: StudyView) -> str:
    names = ", ".join(find_extrapolated_hyperparameters(view.winner_view))
    return f" Omitted, as they are known mainly from early scores: {names}." if names else ""


def _format_progress_caption(view: StudyView) -> str:
    unscored = f" The {len(view.paused_trials)} paused config(s) have no final score."
    return "Each score is from one seed." + unscored * bool(view.paused_trials)


def _format_importance_caption(view: StudyView) -> str:
    caption = (
        "Over the values tried, with 95% intervals. Seed noise is the standard deviation of one "
        "config's score over seeds."
    )
    if not (view.effects and view.effects.replicates):
        caption += " It is a rough estimate until the study is confirmed."
    if view.paused_trials:
        caption += " Paused configs contribute their early scores."
    if view.effects and view.effects.is_subsampled:
        caption += " Fitted to a subsample of the trials."
    return caption


def _compute_stage_gains(view: StudyView) -> dict[str, float]:
    """Return each later stage's median gain over the stage before it, in complete trials."""
    return {
        stage: statistics.median(
            (trial.stages[index].score or 0) - (trial.stages[index - 1].score or 0)
            for trial in view.ranked_trials
        )
        for index, stage in enumerate(view.definition.stages)
        if index and view.ranked_trials
    }
