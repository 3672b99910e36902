"""The confusion matrix, and the predictions along example chains."""

import numpy as np
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from pssp_opt.data.alphabets import STATES
from pssp_opt.metrics.error_analysis import ErrorAnalysis
from pssp_opt.reports.figures.states import STATE_STYLES, add_state_legend, build_state_colours
from pssp_opt.reports.figures.style import apply_layout, escape_label


def plot_confusion_matrix(analysis: ErrorAnalysis) -> go.Figure:
    letters, counts = STATES[analysis["states"]], np.array(analysis["confusion"])
    totals = counts.sum(axis=1)
    heatmap = go.Heatmap(
        x=[f"{letter}<br>{STATE_STYLES[letter][0]}" for letter in letters],
        y=[f"{letter} ({total:,})" for letter, total in zip(letters, totals, strict=True)],
        # A state that is never observed has no rates.
        z=[
            (100 * row / total).tolist() if total else [None] * len(row)
            for row, total in zip(counts, totals, strict=True)
        ],
        hoverongaps=False,
        customdata=counts.tolist(),
        texttemplate="%{z:.0f}%",
        hovertemplate="%{customdata:,} residues<extra></extra>",
        colorscale="Blues",
        zmin=0,
        zmax=100,
        showscale=False,
    )
    y_axis = {"title": "Observed (residues)", "autorange": "reversed"}
    return apply_layout(
        go.Figure(heatmap), 150 + 36 * len(letters), xaxis_title="Predicted", yaxis=y_axis
    )


def plot_example_chains(analysis: ErrorAnalysis) -> go.Figure:
    examples, state_count = analysis["examples"], analysis["states"]
    titles = [
        f"A {example['kind']} chain: {escape_label(example['id'][:60])}, "
        f"Q{state_count} {example['accuracy']:.0f}"
        for example in examples
    ]
    figure = make_subplots(len(examples), 1, subplot_titles=titles, vertical_spacing=0.2)
    letters = STATES[state_count]
    for row, example in enumerate(examples, start=1):
        tracks = (example["predicted"], example["observed"])
        heatmap = go.Heatmap(
            x0=1,
            y=["predicted", "observed"],
            z=[[letters.index(s) if s in letters else None for s in track] for track in tracks],
            text=[list(map("{}: {}".format, example["sequence"], track)) for track in tracks],
            hovertemplate="%{x} %{text}<extra></extra>",
            ygap=3,
            **build_state_colours(letters),
        )
        figure.add_trace(heatmap, row, 1)
    add_state_legend(figure, letters)
    apply_layout(figure, 90 + 120 * len(examples))
    return figure.update_layout(legend={"y": -0.12, "yanchor": "top"})
