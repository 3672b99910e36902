"""Importance, slice and first-rung plots of the searched hyperparameters."""

from typing import Any

from plotly import graph_objects as go

from pssp_opt.reports.advice.findings import (
    find_early_only_effects,
    find_negligible_hyperparameters,
)
from pssp_opt.reports.analysis.observations import collect_intermediate_observations
from pssp_opt.reports.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    PlotlyOptions,
    SubplotGrid,
    apply_layout,
    build_error_bars,
    escape_label,
    format_hover_text,
)
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.history import History
from pssp_opt.search.pruners.rung_table import AshaOptions, Rung
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.utils.tables import format_with_interval

_MAX_TICKS = 12
_PRUNED_OR_DIVERGED, _PAUSED = "pruned/diverged", "paused"
_DARK_GREY = "#6b747d"


def plot_importances(view: StudyView) -> go.Figure | None:
    if view.effects is None or not (effects := view.effects.by_hyperparameter):
        return None
    label_suffixes = dict.fromkeys(find_negligible_hyperparameters(view), "")
    label_suffixes |= dict.fromkeys(
        find_early_only_effects(view), ": significant only in early scores"
    )
    labels = [
        f"{escape_label(name)}<br>{format_with_interval(effect.size, effect.interval)}"
        if effect.is_significant
        else f"{escape_label(name)}<br>at most {effect.interval[1]:.2f}"
        + label_suffixes.get(name, ": too few trials to tell")
        for name, effect in effects.items()
    ]
    # An effect that is not significant gets only its interval, as a bar would imply a ranking.
    sizes = [effect.size * effect.is_significant for effect in effects.values()]
    intervals = [effect.interval for effect in effects.values()]
    bars = go.Bar(
        x=sizes,
        y=labels,
        error_x=build_error_bars(sizes, intervals),
        orientation="h",
        marker_color=BLUE,
        hoverinfo="y",
        showlegend=False,
    )
    noise_line = go.Scatter(
        x=[view.effects.seed_std] * 2,
        y=[0, 1],
        yaxis="y2",
        mode="lines",
        line={"color": GREY, "dash": "dot"},
        name=f"seed noise, about {view.effects.seed_std:.2f}",
        showlegend=True,
    )
    return apply_layout(
        go.Figure([bars, noise_line]),
        110 + 46 * len(effects),
        xaxis={"title": f"{view.objective} from worst value to best", "rangemode": "tozero"},
        yaxis_autorange="reversed",
        yaxis2={"overlaying": "y", "visible": False, "range": [0, 1]},
    )


def build_hyperparameter_axis(name: str, dimension: Dimension) -> PlotlyOptions:
    kind = "category" if dimension.choices else "log" if dimension.log else "linear"
    axis: PlotlyOptions = {"title": escape_label(name), "type": kind}
    if dimension.choices:
        axis["categoryarray"] = list(map(escape_label, dimension.choices))
    elif dimension.size <= _MAX_TICKS:
        axis["tickvals"] = list(dimension.iter_values())
    return axis | {"exponentformat": "e" if dimension.log else "none"}


def plot_slices(view: StudyView) -> go.Figure | None:
    if view.winner is None or len(view.evaluated_trials) < 2:
        return None
    grid, legend_names = SubplotGrid(len(view.definition.space), share_y_axis=True), set[str]()
    strip_rows = [
        row
        for row, trials in (
            (_PRUNED_OR_DIVERGED, view.stopped_trials),
            (_PAUSED, view.paused_trials),
        )
        if trials
    ]
    for index, (name, dimension) in enumerate(view.definition.space.items()):
        # A config that ended before this hyperparameter's stage never used its value.
        stage_index = view.definition.get_stage_index(name)
        stopped, paused = (
            [t for t in _select_active(trials, name) if stage_index < max(1, len(t.stages))]
            for trials in (view.stopped_trials, view.paused_trials)
        )
        scored = [
            _build_markers(dimension, name, trials, marker).update(
                name=label, y=[trial.value for trial in trials]
            )
            for label, trials, marker in (
                (
                    "a trial",
                    _select_active(view.ranked_trials, name),
                    {"color": BLUE, "opacity": 0.4},
                ),
                (
                    view.winner_label,
                    _select_active([view.winner], name),
                    {"color": ORANGE, "symbol": "star", "size": 13},
                ),
            )
        ]
        if (line := _build_effect_line(view, name)) is not None:
            scored.append(line)
        unscored = [
            _build_markers(dimension, name, trials, marker).update(
                name=f"{row} (no final score)", y=[row] * len(trials)
            )
            for row, trials, marker in (
                (_PRUNED_OR_DIVERGED, stopped, {"color": RED, "symbol": "x", "opacity": 0.5}),
                (_PAUSED, paused, {"color": _DARK_GREY, "symbol": "triangle-up"}),
            )
            if row in strip_rows
        ]
        for trace in (trace for trace in (*scored, *unscored) if trace.x):
            trace.showlegend = trace.name not in legend_names
            legend_names.add(trace.name)
        y_axis = grid.get_y_axis(index, f"Validation {view.objective}")
        grid.add_subplot(index, scored, build_hyperparameter_axis(name, dimension), y_axis)
        if strip_rows:
            grid.add_strip(index, unscored, strip_rows)
    return grid.finalize_figure()


def _select_active(trials: History, name: str) -> History:
    return [trial for trial in trials if name in trial.params]


def _build_markers(
    dimension: Dimension, name: str, trials: History, marker: PlotlyOptions
) -> go.Scatter:
    """Return a marker for each trial at its value of the hyperparameter `name`, with no `y`."""
    return go.Scatter(
        x=[_to_axis_value(dimension, trial.params[name]) for trial in trials],
        text=list(map(format_hover_text, trials)),
        mode="markers",
        marker=marker,
    )


def plot_first_rung_scores(view: StudyView) -> go.Figure | None:
    """Plot the scores at each stage's first ASHA rung against that stage's hyperparameters."""
    definition, trials = view.definition, {trial.number: trial for trial in view.history}
    observations = collect_intermediate_observations(definition, view.history)
    fraction = AshaOptions.from_definition(definition).common_rungs[0]
    first_rungs = {
        name: Rung(definition.get_stage_index(name), fraction) for name in definition.space
    }
    rows_by_name = {
        name: rows
        for name, rung in first_rungs.items()
        if (rows := [row for row in observations if row.rung == rung and name in row.params])[1:]
    }
    if not rows_by_name:
        return None
    grid = SubplotGrid(len(rows_by_name))
    for index, (name, rows) in enumerate(rows_by_name.items()):
        dimension = definition.space[name]
        markers = go.Scatter(
            x=[_to_axis_value(dimension, row.params[name]) for row in rows],
            y=[row.score for row in rows],
            text=[format_hover_text(trials[row.trial_number]) for row in rows],
            mode="markers",
            marker={"color": BLUE, "opacity": 0.6},
        )
        y_axis = grid.get_y_axis(index, f"Early validation {view.objective}")
        grid.add_subplot(index, [markers], build_hyperparameter_axis(name, dimension), y_axis)
    return grid.finalize_figure(showlegend=False)


def _to_axis_value(dimension: Dimension, value: Any) -> str | float:
    return escape_label(value) if dimension.choices else float(value)


def _build_effect_line(view: StudyView, name: str) -> go.Scatter | None:
    """Return the fitted curve of `name` through the winner, or None if it is not significant.

    A line through the trials would be confounded by the other hyperparameters.
    """
    effect = view.effects.by_hyperparameter.get(name) if view.effects else None
    if (
        view.winner is None
        or name not in view.winner.params
        or effect is None
        or effect.dimension.choices
        or not effect.is_significant
    ):
        return None
    # Beyond the complete trials, the curve depends only on early and imputed scores.
    scored_values = [trial.params[name] for trial in _select_active(view.ranked_trials, name)]
    low, high = min(scored_values), max(scored_values)
    if low == high:
        return None
    values = [low, *(level for level in effect.levels if low < level < high), high]
    shift = (view.winner.value or 0) - effect.predict([view.winner.params[name]]).mean()
    scores = (effect.predict(values).mean(axis=0) + shift).tolist()
    style = {"mode": "lines", "line_color": BLUE, "name": "fitted effect, if significant"}
    return go.Scatter(x=values, y=scores, **style)
