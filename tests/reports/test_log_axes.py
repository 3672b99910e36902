"""The tick labels of logarithmic axes."""

import pytest
from plotly import graph_objects as go

from pssp_opt.reports.figures.style import SubplotGrid, apply_layout


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1500, 39_000, "2k 5k 10k 20k"),
        (1e-4, 0.1, "1e-4 0.001 0.01 0.1"),
        (3e-4, 3e-3, "5e-4 0.001 0.002"),
        (2, 8, "2 4 6 8"),
        (1100, 1500, "1.1k 1.2k 1.3k 1.4k 1.5k"),
        (1e4, 1e14, "10k 1M 100M 1e10 1e12 1e14"),
        (48, 48, "48"),
    ],
)
def test_log_axis_has_complete_labels_within_its_data(low, high, expected):
    figure = apply_layout(go.Figure(go.Scatter(x=[low, None, high])), xaxis_type="log")
    assert " ".join(figure.layout.xaxis.ticktext) == expected


def test_subplots_get_own_ticks_unless_shared_or_given():
    grid = SubplotGrid(2, share_y_axis=True)
    log = {"type": "log"}
    grid.add_subplot(0, [go.Scatter(x=[1, 100], y=[1, 10])], log, log)
    grid.add_subplot(1, [go.Scatter(x=[16, 64], y=[10, 1e3])], log | {"tickvals": [16, 64]}, log)
    layout = grid.finalize_figure().layout
    assert (layout.xaxis.tickvals, layout.xaxis2.tickvals) == ((1, 3, 10, 30, 100), (16, 64))
    assert layout.yaxis.tickvals == layout.yaxis2.tickvals == (1, 10, 100, 1000)
