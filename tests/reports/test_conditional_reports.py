"""Effects, advice and figures of a study in which some trials lack a hyperparameter."""

import random
from dataclasses import replace

from benchmarks.simulated_studies import make_fake_metadata
from pssp_opt.reports.advice.findings import find_active_bounds, find_significant_hyperparameters
from pssp_opt.reports.overview import generate_plots
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.budget import Budget
from tests.support.histories import make_definition, make_stage, make_trial

SPACE = {
    "first.optimizer": {"choices": ["adam", "sgd"]},
    "first.momentum": {"low": 0.5, "high": 0.9, "when": {"first.optimizer": ["sgd"]}},
    "first.dropout": {"low": 0.0, "high": 0.5},
    "first.l2": {"low": 0.0, "high": 0.1},
}


def test_effect_is_estimated_from_the_trials_in_which_it_is_active():
    definition = replace(make_definition(SPACE), stage_versions={"first": 1})
    rng, history = random.Random(0), []
    for number in range(30):
        params = definition.space.draw(rng)
        # Momentum spans 4 points around SGD's mean, and Adam is 5 above that mean.
        score = 70 + 10 * (params.get("first.momentum", 1.2) - 0.7) + rng.gauss(0, 0.1)
        history.append(make_trial(number, make_stage("first", number, [score]), params=params))
    view = StudyView("study", definition, make_fake_metadata(30), history, Budget(30), {}, None)
    view = replace(view, time_spans={trial.number: (0, 1) for trial in history})

    assert find_significant_hyperparameters(view) == ["first.optimizer", "first.momentum"]
    effects = view.effects.by_hyperparameter
    assert 4.5 < effects["first.optimizer"].size < 5.5
    assert 3 < effects["first.momentum"].size < 4.5
    assert ("first.momentum", True) in find_active_bounds(view)
    plots = {plot.name: plot.figure for plot in generate_plots(view)}
    points = next(trace.x for trace in plots["slices"].data if trace.xaxis == "x2")
    assert len(points) == sum("first.momentum" in trial.params for trial in history)
    assert "first.momentum" not in plots["contours"].to_json().partition('"layout"')[2]
