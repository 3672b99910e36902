"""Learning curves, scores by stage, and the timeline of the workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

from plotly import graph_objects as go

from pssp_opt.cache.records import StageRecord
from pssp_opt.database.trial_rows import get_scores_by_epoch
from pssp_opt.reports.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    SKY,
    SubplotGrid,
    apply_layout,
    escape_label,
    format_hover_text,
    select_time_unit,
)
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.history import Outcome

_TOP_TRIAL_COUNT = 20
_PROMOTED = "promoted later"
_OUTCOME_COLOURS = {
    Outcome.COMPLETE: BLUE,
    Outcome.PRUNED: ORANGE,
    _PROMOTED: SKY,
    Outcome.PAUSED: GREY,
    Outcome.FAILED: RED,
    Outcome.INTERRUPTED: PINK,
    Outcome.RUNNING: GREEN,
}


def _merge_lines(lines: Iterable[tuple[Sequence[Any], Sequence[Any]]], **style: Any) -> go.Scatter:
    """Merge `lines` into one trace, since a thousand traces render too slowly."""
    x: list[Any] = []
    y: list[Any] = []
    for line_x, line_y in lines:
        x += [*line_x, None]
        y += [*line_y, None]
    return go.Scatter(x=x, y=y, mode="lines+markers", marker_size=4, **style)


def plot_learning_curves(view: StudyView) -> go.Figure | None:
    all_records = (record for trial in view.history for record in trial.stages)
    records = [r for r in all_records if r.early_scores or (r.curve and r.epochs > 1)]
    records.sort(key=lambda record: len(get_scores_by_epoch(record)))
    furthest = {record.key: record for record in records}
    paused_keys = {trial.stages[-1].key for trial in view.paused_trials if trial.stages}
    stages = [name for name in view.definition.stages if any(r.name == name for r in records)]
    if not stages:
        return None
    winner_keys = {stage.key for stage in view.winner.stages} if view.winner else set()
    score_title = f"Validation {view.objective}"
    panels: dict[str, Callable[[StageRecord], dict[float, float]]] = {
        score_title: get_scores_by_epoch
    }
    if any(record.loss_curve for record in records):
        panels["Training loss"] = lambda record: dict(record.loss_curve)
        panels["Learning rate"] = lambda record: dict(record.learning_rate_curve)
    grid, legend_names = SubplotGrid(len(stages) * len(panels)), set()
    for index, (stage, title) in enumerate(product(stages, panels)):
        runs = [record for record in furthest.values() if record.name == stage]
        partial, traces = [record for record in runs if not record.is_trained], []
        for name, group, line in (
            (
                "unfinished",
                [r for r in partial if r.key not in paused_keys],
                {"color": ORANGE, "width": 1},
            ),
            ("paused", [r for r in partial if r.key in paused_keys], {"color": PINK, "width": 1}),
            ("finished", [r for r in runs if r.is_trained], {"color": GREY, "width": 1}),
            (
                view.winner_label,
                [r for r in runs if r.key in winner_keys],
                {"color": BLUE, "width": 3},
            ),
        ):
            if group:
                lines = ((list(curve), list(curve.values())) for curve in map(panels[title], group))
                legend = {"legendgroup": name, "showlegend": name not in legend_names}
                traces.append(_merge_lines(lines, name=name, line=line, **legend))
                legend_names.add(name)
        epoch_count = max(record.epochs for record in runs)
        step = max(1, epoch_count // 8) if epoch_count > 1 else 0.25
        x_axis = {"title": f"Epoch of {escape_label(stage)}", "dtick": step}
        y_axis = grid.get_y_axis(index, title) if title == score_title else {"title": title}
        grid.add_subplot(index, traces, x_axis, y_axis)
    return grid.finalize_figure()


def plot_stage_scores(view: StudyView) -> go.Figure | None:
    names = list(map(escape_label, view.definition.stages))
    if view.winner is None or len(names) < 2:
        return None
    top_trials = view.ranked_trials[:_TOP_TRIAL_COUNT]
    traces = [
        _merge_lines(
            ((names, [s.score for s in trial.stages]) for trial in trials), name=name, line=line
        )
        for name, trials, line in (
            (f"the best {len(top_trials)} trial(s)", top_trials, {"color": GREY, "width": 1}),
            (view.winner_label, [view.winner], {"color": BLUE, "width": 3}),
        )
    ]
    return apply_layout(go.Figure(traces), yaxis_title=f"Validation {view.objective}")


def plot_timeline(view: StudyView) -> go.Figure | None:
    if not view.history:
        return None
    unit, unit_seconds = select_time_unit(max(end for _, end in view.time_spans.values()))
    # A replacement worker reuses a free row, so that a pre-empted job array needs few rows.
    rows: dict[str, str] = {}
    free_at: dict[tuple[str, int], float] = {}
    row_counts: Counter[str] = Counter()
    last_end = {trial.worker: view.time_spans[trial.number][1] for trial in view.history}
    for trial in (trial for trial in view.history if trial.worker not in rows):
        host, start = trial.machine.host, view.time_spans[trial.number][0]
        row = next(
            (row for row, end_time in free_at.items() if row[0] == host and end_time <= start), None
        )
        row_counts[host] += row is None
        row = row or (host, row_counts[host])
        free_at[row], rows[trial.worker] = last_end[trial.worker], f"{row[0][:24]} #{row[1]}"
    figure = go.Figure()
    outcomes = [_PROMOTED if t.number in view.resumed_as else t.outcome for t in view.history]
    for outcome, colour in _OUTCOME_COLOURS.items():
        if trials := [
            t for t, label in zip(view.history, outcomes, strict=True) if label == outcome
        ]:
            spans = [view.time_spans[trial.number] for trial in trials]
            figure.add_bar(
                base=[start / unit_seconds for start, _ in spans],
                x=[(end - start) / unit_seconds for start, end in spans],
                y=[escape_label(rows[trial.worker]) for trial in trials],
                hovertext=list(map(format_hover_text, trials)),
                hoverinfo="text",
                orientation="h",
                marker={"color": colour, "line": {"width": int(len(view.history) < 200)}},
                name=f"{outcome} ({len(trials)})",
            )
    layout = {"xaxis_title": f"{unit} elapsed, excluding idle time", "yaxis_autorange": "reversed"}
    return apply_layout(
        figure, 130 + 24 * len(free_at), barmode="overlay", showlegend=True, **layout
    )
