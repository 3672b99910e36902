"""Complete tick labels for logarithmic axes, on which Plotly prints "8 9 10k 2 3"."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from plotly import graph_objects as go

_MAX_TICK_COUNT = 6
# By descending density.
_MANTISSA_SETS = (range(1, 10), (1, 2, 5), (1, 3))
# The fraction of the data's range by which a tick may lie outside it, within Plotly's padding.
_PADDING = 0.04


def label_log_axes(figure: go.Figure) -> go.Figure:
    """Set round ticks, within the range of the data, on each log axis that has no `tickvals`."""
    for letter, axes in (("x", figure.select_xaxes()), ("y", figure.select_yaxes())):
        # Axes that match share a range, and so their ticks.
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for axis in (axis for axis in axes if axis.type == "log" and axis.tickvals is None):
            axis_id = axis.plotly_name.replace("axis", "")
            groups[axis.matches or axis_id][axis_id] = axis
        for group in groups.values():
            values = [
                value
                for trace in figure.data
                if (trace[f"{letter}axis"] or letter) in group and trace[letter] is not None
                for value in trace[letter]
                if value is not None and value > 0
            ]
            ticks = select_ticks(min(values), max(values)) if values else []
            for axis in group.values():
                axis.update(tickvals=ticks, ticktext=list(map(format_tick, ticks)))
    return figure


def select_ticks(low: float, high: float) -> list[float]:
    """Return up to `_MAX_TICK_COUNT` round values for a log axis from `low` to `high`."""
    padding = (high / low) ** _PADDING * (1 + 1e-9)
    for candidates in _iter_tick_candidates(low, high):
        ticks = [value for value in candidates if low / padding <= value <= high * padding]
        if 2 <= len(ticks) <= _MAX_TICK_COUNT:
            return ticks
    return [low]


def _iter_tick_candidates(low: float, high: float) -> Iterator[list[float]]:
    """Yield series of round values that cover the range, in order of preference."""
    exponents = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    if low < high < 8 * low:
        # The axis is nearly linear, and may contain no single-digit mantissa.
        for multiple in (1, 2, 5, 10, 20):
            step = multiple * 10.0 ** math.floor(math.log10((high - low) / _MAX_TICK_COUNT))
            indices = range(math.floor(low / step), math.ceil(high / step) + 1)
            yield [float(f"{index * step:.12g}") for index in indices]
    for mantissas in _MANTISSA_SETS:
        yield [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas]
    for stride in range(1, len(exponents)):
        yield [float(f"1e{exponent}") for exponent in exponents if exponent % stride == 0]


def format_tick(value: float) -> str:
    """Format a tick as 3e-4, 0.02, 500, 20k, 1M or 3e12."""
    if not 1e-3 <= value < 1e9:
        mantissa, exponent = f"{value:e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    for suffix, unit in (("M", 1e6), ("k", 1e3)):
        if value >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"
