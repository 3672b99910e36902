"""Colours, layout and subplot helpers that all figures share."""

import html
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from plotly import graph_objects as go
from plotly.subplots import make_subplots

from pssp_opt.reports.figures.log_axes import label_log_axes
from pssp_opt.search.history import Trial
from pssp_opt.utils.tables import format_hyperparameters

PlotlyOptions = dict[str, Any]
"""Properties of an axis or a layout, which Plotly validates."""

# The colour-blind-safe palette of Okabe and Ito.
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
GREY = "#a8b0b8"
STUDY_COLOURS = (BLUE, ORANGE, GREEN, PINK, RED, SKY)

_ROW_HEIGHT = 300
_COLUMNS = 3
_STRIP_COLOUR = "#eef0f2"
# As fractions of a subplot's height.
_STRIP_ROW_HEIGHT, _STRIP_GAP = 0.09, 0.04


def escape_label(text: object) -> str:
    """Escape HTML in `text`, since Plotly renders tags in labels, including links."""
    return html.escape(str(text), quote=False)


def format_hover_text(trial: Trial) -> str:
    reason_lines = textwrap.wrap(trial.reason, 80, max_lines=4)
    lines = [f"trial {trial.number}", *format_hyperparameters(trial.params).split(), *reason_lines]
    return "<br>".join(escape_label(line[:120]) for line in lines if line)


def build_error_bars(
    values: Sequence[float], intervals: Sequence[Sequence[float]]
) -> PlotlyOptions:
    """Return the `error_x` of a trace: each value's distances to the bounds of its interval."""
    return {
        "array": [high - value for value, (_, high) in zip(values, intervals, strict=True)],
        "arrayminus": [value - low for value, (low, _) in zip(values, intervals, strict=True)],
    }


def apply_layout(figure: go.Figure, height: int = 340, **layout: Any) -> go.Figure:
    """Give a finished figure the shared style. Pages adapt it in `dashboards/report.js`."""
    figure.update_layout(
        template="simple_white",
        height=height,
        margin={"l": 60, "r": 20, "t": 40, "b": 50},
        font={"family": "system-ui, sans-serif", "size": 13},
        legend={"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
        hovermode="closest",
    )
    figure.update_annotations(font_size=13)
    return label_log_axes(figure.update_layout(**layout))


class SubplotGrid:
    """A figure with `count` subplots, in rows of up to three."""

    def __init__(self, count: int, *, share_y_axis: bool = False) -> None:
        self._columns = 2 if count == 4 else min(count, _COLUMNS)
        self._rows = math.ceil(count / self._columns)
        self.figure = make_subplots(
            self._rows,
            self._columns,
            shared_yaxes="all" if share_y_axis else False,
            horizontal_spacing=0.03 if share_y_axis else 0.1,
            vertical_spacing=0.28 / self._rows,
        )

    def add_subplot(
        self, index: int, traces: Sequence[Any], x_axis: PlotlyOptions, y_axis: PlotlyOptions
    ) -> None:
        position = self._get_position(index)
        for trace in traces:
            self.figure.add_trace(trace, **position)
        self.figure.update_xaxes(**x_axis, **position)
        self.figure.update_yaxes(**y_axis, **position)

    def add_strip(self, index: int, traces: Sequence[go.Scatter], labels: Sequence[str]) -> None:
        """Add a strip below subplot `index` that shares its x axis and has one row per label.

        The `y` values of `traces` are among `labels`, so they cannot be read as scores.
        """
        subplot = self.figure.get_subplot(**self._get_position(index))
        x_name, y_name = subplot.yaxis.anchor, f"y{self._rows * self._columns + index + 1}"
        bottom, top = subplot.yaxis.domain
        strip_top = bottom + (top - bottom) * _STRIP_ROW_HEIGHT * len(labels)
        subplot.yaxis.domain = (strip_top + (top - bottom) * _STRIP_GAP, top)
        subplot.xaxis.anchor = y_name
        self.figure.layout[y_name.replace("y", "yaxis")] = {
            "type": "category",
            "categoryarray": list(labels),
            "range": (-0.5, len(labels) - 0.5),
            "domain": (bottom, strip_top),
            "anchor": x_name,
            "fixedrange": True,
            "showline": False,
            "ticks": "",
            "showticklabels": not index % self._columns,
        }
        self.figure.add_shape(
            type="rect",
            xref=f"{x_name} domain",
            yref=f"{y_name} domain",
            x0=0,
            x1=1,
            y0=0,
            y1=1,
            fillcolor=_STRIP_COLOUR,
            opacity=1,
            line_width=0,
            layer="below",
        )
        if not any(trace.x for trace in traces):
            # The dashboard's Plotly cannot position an axis whose traces are all empty.
            traces = [
                *traces,
                go.Scatter(x=[None], y=[None], mode="none", name="", showlegend=False),
            ]
        self.figure.add_traces([trace.update(xaxis=x_name, yaxis=y_name) for trace in traces])

    def _get_position(self, index: int) -> dict[str, int]:
        return {"row": index // self._columns + 1, "col": index % self._columns + 1}

    def get_y_axis(self, index: int, title: str) -> PlotlyOptions:
        """Return the y axis options of subplot `index`. Only the first column has a title."""
        return {} if index % self._columns else {"title": title}

    def finalize_figure(self, **layout: Any) -> go.Figure:
        return apply_layout(self.figure, 40 + _ROW_HEIGHT * self._rows, **layout)


def select_time_unit(max_seconds: float) -> tuple[str, float]:
    """Return the name and the length in seconds of the unit for an axis up to `max_seconds`."""
    for name, length in (("Hours", 3600), ("Minutes", 60)):
        if max_seconds >= 3 * length:
            return name, length
    return "Seconds", 1
