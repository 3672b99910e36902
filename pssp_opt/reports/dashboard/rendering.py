"""Render and cache a study's note and graphs for the dashboard."""

import json
import textwrap
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from plotly import graph_objects as go

from pssp_opt.database.studies import CONFIRMATION_INFIX
from pssp_opt.reports import confirmation_text, sweep_text
from pssp_opt.reports.advice.next_steps import build_advice
from pssp_opt.reports.overview import (
    Plot,
    build_contour_plot,
    build_slice_plot,
    describe_result,
    explain_missing_contours,
    generate_plots,
)
from pssp_opt.reports.pareto_front import build_pareto_front_rows
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.sweep_plots import generate_sweep_plots
from pssp_opt.reports.variants import build_variant_rows, summarize_variants
from pssp_opt.search.history import Outcome
from pssp_opt.utils.tables import (
    escape_markdown,
    format_hyperparameters,
    format_text_table,
    to_single_line,
)

# Indenting by four spaces prevents tildes in a name from closing the Markdown code fence.
_INDENT = " " * 4
_POLLING_TIMEOUT_SECONDS = 30


class RenderedStudy(NamedTuple):
    """The Markdown note and the Plotly graphs that the dashboard shows for one study."""

    note: str
    graphs: list[dict[str, str]]


@dataclass
class _CacheEntry:
    """A study's latest rendering, which may be pending, and the previous one."""

    view: StudyView
    future: Future[RenderedStudy]
    previous: RenderedStudy | None
    requested_at: float


class RenderCache:
    """Caches each study's latest rendering, since a large study takes seconds to render."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._executor = ThreadPoolExecutor(1)
        self._entries: dict[str, _CacheEntry] = {}

    def get_rendered_study(self, uid: str, view: StudyView) -> RenderedStudy:
        """Return the rendering of `view`.

        A client that polls a running study gets the latest finished rendering, without blocking.
        """
        with self._lock:
            entry = self._entries.get(uid)
            if entry and entry.future.done() and entry.future.exception():
                entry = None
            allow_stale = entry is not None and _is_polling_running_study(entry, view)
            is_pending = entry is not None and allow_stale and not entry.future.done()
            if entry is None or (
                _get_cache_key(entry.view) != _get_cache_key(view) and not is_pending
            ):
                previous = entry.future.result() if entry and allow_stale else None
                entry = _CacheEntry(view, self._executor.submit(_render_study, view), previous, 0)
            entry.requested_at, self._entries[uid] = time.monotonic(), entry
        if allow_stale and entry.previous and not entry.future.done():
            return entry.previous
        return entry.future.result()

    def get_fitted_view(self, uid: str, view: StudyView) -> StudyView:
        """Return an equivalent cached view, whose effects are already fitted, or else `view`."""
        entry = self._entries.get(uid)
        return entry.view if entry and _get_cache_key(entry.view) == _get_cache_key(view) else view


def _get_cache_key(view: StudyView) -> object:
    return (
        [(trial.outcome, int(trial.progress)) for trial in view.history],
        view.confirmation_result,
        view.budget,
        view.sweeps,
    )


def _is_polling_running_study(entry: _CacheEntry, view: StudyView) -> bool:
    return (
        time.monotonic() - entry.requested_at < _POLLING_TIMEOUT_SECONDS
        and entry.view.confirmation_result == view.confirmation_result
        and any(trial.outcome == Outcome.RUNNING for trial in view.history)
    )


def _render_study(view: StudyView) -> RenderedStudy:
    if view.definition.is_search:
        note = _format_study_note(view)
    else:
        note = "\n\n".join([escape_markdown(describe_child_study(view)), *_format_tables(view)])
    plots = [*generate_sweep_plots(view.sweeps), *generate_plots(view, is_narrow=True)]
    figures = [_serialise_plot(plot) for plot in plots if plot.figure is not None]
    graphs = [{"id": f"pssp-opt-{n}", "graph_object": text} for n, text in enumerate(figures)]
    return RenderedStudy(note, graphs)


def render_wide_graph(view: StudyView, kind: str) -> str:
    """Return the Plotly JSON that replaces Optuna's plot of `kind`, 'slice' or 'contour'."""
    if not view.definition.is_search:
        reason = f"A {view.definition.kind} is not a search. Its results are on the history page."
        plot = Plot(kind, "", reason, None)
    else:
        plot = build_slice_plot(view) if kind == "slice" else build_contour_plot(view)
        if plot.figure is None:
            reason = "Slices need 2 trials." if kind == "slice" else explain_missing_contours(view)
            plot = plot._replace(caption=reason)
    return _serialise_plot(plot)


def _serialise_plot(plot: Plot) -> str:
    """Return Plotly JSON, with the texts that dashboard.js shows above the figure in its `meta`."""
    figure = json.loads((plot.figure or go.Figure()).to_json())
    figure["layout"]["meta"] = {
        "name": plot.name,
        "title": plot.title,
        "caption": plot.caption,
        # optuna-dashboard overwrites the template of slices and contours.
        "template": figure["layout"].pop("template", {}),
    }
    return json.dumps(figure)


def describe_child_study(view: StudyView) -> str:
    """Return the purpose and the result of a confirmation or a sweep."""
    if view.sweeps:
        purpose = "Each trial here is one seed of one value, so none is the best."
        return " ".join([purpose, *describe_result(view)])
    study = view.name.rpartition(CONFIRMATION_INFIX)[0]
    purpose = (
        f"This retrains the finalists of {study} over fresh seeds. Each trial here is one seed, "
        "so none is the best: finalists are ranked by their mean scores."
    )
    if view.confirmation_result is None:
        return purpose
    sentences = confirmation_text.describe_confirmation(view.confirmation_result)
    return " ".join([purpose, f"In {study}:", *sentences])


def format_command_block(text: str) -> str:
    return f"~~~sh\n{to_single_line(text)}\n~~~"


def _format_study_note(view: StudyView) -> str:
    parts = [escape_markdown(" ".join(describe_result(view)))]
    if view.winner:
        parts.append(escape_markdown(format_hyperparameters(view.winner.params)))
    parts += [*_format_tables(view), "### What to try next"]
    for text, command in build_advice(view):
        parts += [escape_markdown(text), *([format_command_block(command)] if command else [])]
    return "\n\n".join(parts)


def _format_tables(view: StudyView) -> list[str]:
    """Return Markdown blocks for the effects, variants, Pareto front, finalists and tests."""
    result = view.confirmation_result
    # Drop the last column, the hyperparameters, which would overflow the page.
    tables = [[row[:-1] for row in build_pareto_front_rows(view.definition, view.history)]]
    if view.definition.is_search:
        summaries = summarize_variants(view.definition, view.history)
        tables.insert(0, build_variant_rows(summaries, view.objective))
    if result:
        tables.append([row[:-1] for row in confirmation_text.build_finalist_rows(result)])
        tables.append(confirmation_text.build_test_rows(result))
    tables.insert(0, sweep_text.build_effect_rows(view.sweeps))
    blocks = [
        f"~~~text\n{textwrap.indent(format_text_table(rows), _INDENT)}\n~~~"
        for rows in tables
        if rows
    ]
    if result and result["test"]:
        # The note is already Markdown, so it is not escaped.
        blocks.append(confirmation_text.format_test_note(result))
    return blocks
