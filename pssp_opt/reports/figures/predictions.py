"""The predicted states and their probability along a chain."""

import logging
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from plotly import graph_objects as go

from pssp_opt.data.alphabets import STATES
from pssp_opt.data.formats.outputs import Prediction
from pssp_opt.reports.figures.states import add_state_legend, build_state_colours
from pssp_opt.reports.figures.style import BLUE, PlotlyOptions, apply_layout, escape_label
from pssp_opt.utils.errors import UserError

_MAX_MENU_CHAINS = 50
_MAX_ID_LENGTH = 60
_HEIGHT = 360

_log = logging.getLogger(__name__)


def build_trace_values(prediction: Prediction) -> list[PlotlyOptions]:
    """Return the properties that depend on the chain, for each of the figure's first traces."""
    state_count = prediction.probabilities.shape[1]
    letters, probabilities = prediction.decode_states(state_count)
    text = list(map("{}: {}".format, prediction.sequence, letters))
    return [
        {"z": [probabilities.argmax(axis=1).tolist()], "text": [text]},
        {"y": probabilities.max(axis=1).astype(float).round(3).tolist(), "text": text},
    ]


def plot_chain(prediction: Prediction) -> go.Figure:
    """Plot a strip of the predicted states above the probability of each."""
    letters = STATES[prediction.probabilities.shape[1]]
    strip_values, line_values = build_trace_values(prediction)
    strip = go.Heatmap(
        **strip_values,
        x0=1,
        dx=1,
        yaxis="y2",
        **build_state_colours(letters),
        hovertemplate="%{x} %{text}<extra></extra>",
    )
    line = go.Scatter(
        **line_values,
        x0=1,
        dx=1,
        mode="lines",
        line={"color": BLUE, "width": 1.5, "shape": "hvh"},
        showlegend=False,
        hovertemplate="%{x} %{text}, probability %{y:.2f}<extra></extra>",
    )
    figure = go.Figure([strip, line])
    add_state_legend(figure, letters)
    return apply_layout(
        figure,
        _HEIGHT,
        xaxis={"title": "Residue"},
        yaxis={"title": "Confidence", "range": (0, 1.02), "domain": (0, 0.74), "fixedrange": True},
        yaxis2={"domain": (0.8, 0.96), "visible": False, "fixedrange": True, "anchor": "x"},
        legend={"itemclick": False, "itemdoubleclick": False},
        hovermode="x",
    )


def plot_prediction_table(table: Any) -> go.Figure:
    """Plot the first chain of a table from `model.predict`, with a menu of any others."""
    predictions = _parse_table(table)
    figure = plot_chain(predictions[0]).update_layout(margin_t=90, height=_HEIGHT + 50)
    labels = [escape_label(prediction.id[:_MAX_ID_LENGTH]) for prediction in predictions]
    if len(predictions) == 1:
        return figure.update_layout(title={"text": labels[0], "x": 0.01, "y": 0.95})
    buttons = []
    for label, prediction in zip(labels, predictions, strict=True):
        traces = build_trace_values(prediction)
        changes = {key: [trace.get(key) for trace in traces] for key in ("y", "z", "text")}
        arguments = [changes, {"xaxis.autorange": True}, list(range(len(traces)))]
        buttons.append({"label": label, "method": "update", "args": arguments})
    menu = {"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.15, "yanchor": "bottom"}
    return figure.update_layout(updatemenus=[menu])


def _parse_table(table: Any) -> Sequence[Prediction]:
    names = set(getattr(table, "columns", ()))
    state_count = 8 if "q8" in names else 3
    columns = [f"p[q{state_count}_{letter}]" for letter in STATES[state_count]]
    if not names >= {"id", "seq", "n", *columns} or table.empty:
        raise UserError("table must be a DataFrame from model.predict, with at least one row.")
    chains = table.groupby("id", sort=False, dropna=False)
    if chains.ngroups > _MAX_MENU_CHAINS:
        _log.warning(
            f"The figure has the first {_MAX_MENU_CHAINS} of {chains.ngroups:,} chains. Select "
            "others from the table, or use `predict --plot`."
        )
    predictions = []
    for name, rows in islice(chains, _MAX_MENU_CHAINS):
        if not np.array_equal(rows["n"], np.arange(1, len(rows) + 1)):
            raise UserError(
                f"the rows of {name!r} must be one chain, with n counting up from 1. Give each "
                "chain its own id, and zoom in to see a part."
            )
        probabilities = rows[columns].to_numpy(np.float32)
        predictions.append(Prediction(str(name), "".join(rows["seq"]), probabilities))
    return predictions
