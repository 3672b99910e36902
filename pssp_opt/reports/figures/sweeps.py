"""The curves and grids of a study's sweeps."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from plotly import graph_objects as go

from pssp_opt.reports.figures.style import (
    BLUE,
    GREY,
    RED,
    STUDY_COLOURS,
    PlotlyOptions,
    SubplotGrid,
    build_error_bars,
    escape_label,
)
from pssp_opt.reports.sweep_text import get_untied_values
from pssp_opt.sweeps.results import Curve, GridResult, HyperparameterResult, label_datasets
from pssp_opt.utils.tables import format_value

Panel = tuple[str, HyperparameterResult, str]
"""A subplot's hyperparameter name, its result, and the metric to draw."""

# Above this many cells, their labels would overlap.
_MAX_LABELLED_CELL_COUNT = 64


def plot_sweep_curves(panels: Sequence[Panel], objective: str) -> go.Figure:
    """Plot each panel's means with their intervals. The objective also shows each seed."""
    grid, legend_names = SubplotGrid(len(panels)), set()
    for index, (name, result, metric) in enumerate(panels):
        x_values, x_axis = _get_x_axis(name, result)
        traces = [_build_mean_trace(x_values, result["validation"][metric], "Validation", BLUE)]
        if metric == objective:
            traces = [*_build_seed_traces(x_values, result), *traces]
            traces += _iter_marker_traces(x_values, result)
        for position, (test_name, curves) in enumerate(result["test"].items()):
            if metric in curves:
                colour = STUDY_COLOURS[1 + position % (len(STUDY_COLOURS) - 1)]
                trace = _build_mean_trace(x_values, curves[metric], f"Test {test_name}", colour)
                traces.append(trace.update(line_dash="dash", marker_symbol="square"))
        for trace in traces:
            trace.update(legendgroup=trace.name, showlegend=trace.name not in legend_names)
            legend_names.add(trace.name)
        grid.add_subplot(index, traces, x_axis, {"title": f"{metric.upper()} (%)"})
    return grid.finalize_figure()


def _get_x_axis(name: str, result: HyperparameterResult) -> tuple[list[Any], PlotlyOptions]:
    values, title = result["values"], escape_label(name)
    labels = [escape_label(format_value(value)) for value in values]
    if any(isinstance(value, str | bool) for value in values):
        return labels, {"title": title, "type": "category"}
    scale = "log" if result["is_log_scaled"] else "linear"
    return values, {"title": title, "type": scale, "tickvals": values, "ticktext": labels}


def _build_mean_trace(x_values: list[Any], curve: Curve, name: str, colour: str) -> go.Scatter:
    means = [math.nan if mean is None else mean for mean in curve["means"]]
    intervals = [
        bounds or [mean] * 2 for mean, bounds in zip(means, curve["intervals"], strict=True)
    ]
    return go.Scatter(
        x=x_values,
        y=curve["means"],
        error_y=build_error_bars(means, intervals) | {"thickness": 1, "width": 3},
        name=escape_label(name),
        mode="lines+markers",
        line_color=colour,
        marker={"size": 8, "line_width": 1.5, "line_color": colour},
        hovertemplate="%{x}: %{y:.2f}",
    )


def _build_seed_traces(x_values: list[Any], result: HyperparameterResult) -> list[go.Scatter]:
    style = {"mode": "lines", "line": {"color": GREY, "width": 0.7}, "hoverinfo": "skip"}
    return [
        go.Scatter(x=x_values, y=scores, name="One seed", **style)
        for scores in zip(*result["scores"], strict=True)
    ]


def _iter_marker_traces(x_values: list[Any], result: HyperparameterResult) -> Iterator[go.Scatter]:
    """Yield the markers that cover the means of the values that are not tied with the best."""
    for name, values, colour in (
        ("Below the best", get_untied_values(result), "white"),
        ("Unstable, not tested", result["unstable"], RED),
    ):
        if indices := [result["values"].index(value) for value in values]:
            yield go.Scatter(
                x=[x_values[index] for index in indices],
                y=[result["means"][index] for index in indices],
                name=name,
                mode="markers",
                marker={"size": 8, "color": colour, "line": {"width": 1.5, "color": BLUE}},
                hoverinfo="skip",
            )


def plot_sweep_grid(result: GridResult, metrics: Sequence[str]) -> go.Figure:
    """Plot a heatmap of the mean scores for each dataset and metric."""
    (y_name, y_values), (x_name, x_values) = result["values"].items()
    by_data = label_datasets(result).items()
    panels = [(data, m, curves[m]) for data, curves in by_data for m in metrics if m in curves]
    grid, width = SubplotGrid(len(panels)), len(x_values)
    for index, (data, metric, curve) in enumerate(panels):
        means = curve["means"]
        heatmap = go.Heatmap(
            x=[escape_label(format_value(value)) for value in x_values],
            y=[escape_label(format_value(value)) for value in y_values],
            z=[means[start : start + width] for start in range(0, len(means), width)],
            colorscale="Viridis",
            showscale=False,
            texttemplate="%{z:.2f}" if len(means) <= _MAX_LABELLED_CELL_COUNT else None,
            hovertemplate="%{y}, %{x}: %{z:.2f}<extra></extra>",
            hoverongaps=False,
        )
        title = f"{escape_label(x_name)}<br>{escape_label(data)} {metric.upper()} (%)"
        x_axis = {"title": title, "type": "category"}
        grid.add_subplot(
            index, [heatmap], x_axis, {"title": escape_label(y_name), "type": "category"}
        )
    return grid.finalize_figure()
