"""Scores against time, cost and fresh seeds."""

import itertools
from collections.abc import Sequence

from plotly import graph_objects as go

from pssp_opt.reports.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    STUDY_COLOURS,
    PlotlyOptions,
    SubplotGrid,
    apply_layout,
    build_error_bars,
    escape_label,
    format_hover_text,
    select_time_unit,
)
from pssp_opt.reports.pareto_front import COST_TITLES
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.history import Trial
from pssp_opt.search.pareto import compute_pareto_front, get_cost


def _format_score_title(views: Sequence[StudyView]) -> str:
    return "Validation " + " or ".join(dict.fromkeys(view.objective for view in views))


def build_score_traces(
    trials: Sequence[Trial], x: Sequence[float], colour: str, opacity: float
) -> tuple[go.Scatter, go.Scatter]:
    """Return a marker trace of the scores and a step line of their running maximum.

    `x` must be sorted.
    """
    scores = [trial.value or 0 for trial in trials]
    marker, line = {"color": colour, "opacity": opacity}, {"color": colour, "shape": "hv"}
    return (
        go.Scatter(
            x=x, y=scores, text=list(map(format_hover_text, trials)), mode="markers", marker=marker
        ),
        go.Scatter(x=x, y=list(itertools.accumulate(scores, max)), mode="lines", line=line),
    )


def plot_optimization_history(*views: StudyView) -> go.Figure | None:
    views = tuple(view for view in views if view.ranked_trials)
    if not views:
        return None
    unit, unit_seconds = select_time_unit(
        max(end for view in views for _, end in view.time_spans.values())
    )
    figure = go.Figure()
    for view, colour in zip(views, itertools.cycle(STUDY_COLOURS)):
        trials = sorted(view.ranked_trials, key=lambda trial: view.time_spans[trial.number][1])
        times = [view.time_spans[trial.number][1] / unit_seconds for trial in trials]
        markers, best = build_score_traces(trials, times, colour, opacity=0.4)
        markers.update(name="a trial", showlegend=len(views) == 1)
        best.update(name=escape_label(view.name) if views[1:] else "the best so far")
        figure.add_traces([markers, best])
    axis = {"title": f"{unit} elapsed, excluding idle time", "rangemode": "tozero"}
    return apply_layout(figure, xaxis=axis, yaxis_title=_format_score_title(views))


def plot_costs(*views: StudyView) -> go.Figure | None:
    views = tuple(view for view in views if view.ranked_trials)
    if not views:
        return None
    has_timings = any(
        trial.predict_ms is not None for view in views for trial in view.ranked_trials
    )
    cost_names = ("parameters", "predict_ms") if has_timings else ("parameters",)
    grid = SubplotGrid(len(cost_names), share_y_axis=True)
    for index, cost_name in enumerate(cost_names):
        traces = []
        for view, colour in zip(views, itertools.cycle(STUDY_COLOURS)):
            measured = [
                trial for trial in view.ranked_trials if getattr(trial, cost_name) is not None
            ]
            if not (trials := sorted(measured, key=lambda trial: getattr(trial, cost_name))):
                continue
            x = [getattr(trial, cost_name) for trial in trials]
            markers, best = build_score_traces(trials, x, colour, opacity=0.5)
            name = escape_label(view.name) if views[1:] else "the best at this cost or less"
            markers.update(name="", showlegend=False)
            best.update(name=name, showlegend=not index)
            traces += [markers, best]
            if limit := getattr(view.definition, f"max_{cost_name}"):
                line = {"color": RED, "dash": "dot"}
                y_range = [min(markers.y) - 0.1, max(markers.y) + 0.1]
                traces.append(
                    go.Scatter(x=[limit] * 2, y=y_range, mode="lines", line=line, name="constraint")
                )
        y_axis = grid.get_y_axis(index, _format_score_title(views))
        grid.add_subplot(index, traces, _build_cost_axis(cost_name, traces), y_axis)
    return grid.finalize_figure()


def _build_cost_axis(cost_name: str, traces: Sequence[go.Scatter]) -> PlotlyOptions:
    costs = [value for trace in traces for value in trace.x]
    scale = "log" if max(costs) > 20 * min(costs) else "linear"
    return {"title": COST_TITLES[cost_name], "type": scale}


def plot_pareto_front(view: StudyView) -> go.Figure | None:
    """Plot the Pareto front and the dominated complete trials of a study with a cost."""
    definition = view.definition
    if not (definition.cost and view.winner):
        return None
    front = compute_pareto_front(definition, view.history)
    numbers = {trial.number for trial in front}
    dominated = [trial for trial in view.ranked_trials if trial.number not in numbers]
    step_style = {"mode": "lines+markers", "line": {"color": BLUE, "shape": "hv"}, "marker_size": 8}
    star = {"color": ORANGE, "symbol": "star", "size": 13}
    traces = [
        go.Scatter(
            x=[get_cost(definition, trial) for trial in trials],
            y=[trial.value for trial in trials],
            text=list(map(format_hover_text, trials)),
            name=name,
            **style,
        )
        for name, trials, style in (
            ("dominated", dominated, {"mode": "markers", "marker_color": GREY}),
            ("Pareto front", front, step_style),
            (view.winner_label, [view.winner], {"mode": "markers", "marker": star}),
        )
    ]
    x_axis = _build_cost_axis(definition.cost, traces)
    return apply_layout(go.Figure(traces), xaxis=x_axis, yaxis_title=_format_score_title([view]))


def plot_finalists(view: StudyView) -> go.Figure | None:
    if view.confirmation_result is None:
        return None
    rows = [row for row in view.confirmation_result["finalists"] if row["scores"]]
    names = [f"trial {row['trial']}" for row in rows]
    means = [row["mean"] or 0 for row in rows]
    # Omit a dropped finalist's interval: with few seeds it would dominate the axis range.
    intervals = [
        row["interval"] if row["interval"] and not row["dropped"] else [mean, mean]
        for row, mean in zip(rows, means, strict=True)
    ]
    figure = go.Figure()
    figure.add_scatter(
        x=[score for row in rows for score in row["scores"]],
        y=[name for name, row in zip(names, rows, strict=True) for _ in row["scores"]],
        mode="markers",
        marker={"color": GREY, "size": 7},
        name="a fresh seed",
    )
    figure.add_scatter(
        x=means,
        y=names,
        error_x=build_error_bars(means, intervals),
        mode="markers",
        marker={"color": BLUE, "size": 11},
        name="mean and 95% interval",
    )
    if not view.confirmation_result["folds"]:
        marker = {"color": ORANGE, "symbol": "x", "size": 10}
        x = [row["search_score"] for row in rows]
        figure.add_scatter(x=x, y=names, mode="markers", marker=marker, name="search score")
    title = f"Validation {view.objective}"
    return apply_layout(figure, 130 + 36 * len(rows), xaxis_title=title, yaxis_autorange="reversed")
