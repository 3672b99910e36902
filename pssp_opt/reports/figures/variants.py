"""Each variant's best score against its training cost."""

import itertools

from plotly import graph_objects as go

from pssp_opt.reports.figures.scores import build_score_traces
from pssp_opt.reports.figures.style import GREY, STUDY_COLOURS, apply_layout, escape_label
from pssp_opt.reports.study_view import StudyView
from pssp_opt.reports.variants import COST_UNIT, compute_equal_cost
from pssp_opt.search.comparison import split_study


def plot_variants(view: StudyView) -> go.Figure | None:
    studies = split_study(view.definition, view.history)
    if not (studies and view.ranked_trials):
        return None
    figure = go.Figure()
    scored = [study for study in studies if any(t.value is not None for t in study.history)]
    for study, colour in zip(scored, itertools.cycle(STUDY_COLOURS)):
        pairs = [pair for pair in study.iter_cumulative_costs() if pair[0].value is not None]
        trials, costs = zip(*pairs, strict=True)
        markers, best = build_score_traces(trials, costs, colour, opacity=0.6)
        # The line goes on to the variant's whole cost, which includes its unfinished trials.
        best.update(x=[*best.x, study.multiply_adds], y=[*best.y, best.y[-1]], showlegend=True)
        name = escape_label(study.variant.label)
        figure.add_traces([markers.update(name=name, showlegend=False), best.update(name=name)])
    figure.add_vline(x=compute_equal_cost(studies), line={"color": GREY, "dash": "dot"}, opacity=1)
    x_axis = {"title": COST_UNIT.capitalize(), "type": "log", "exponentformat": "e"}
    return apply_layout(figure, xaxis=x_axis, yaxis_title=f"Validation {view.objective}")
