"""Sweeps with given scores and no training, and the check of a drawn sweep."""

from dataclasses import replace

import pytest

from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.history import Cause, Outcome
from tests.support.histories import make_stage, make_trial

_READ_CURVES = """plot => plot.data.filter(trace => trace.name == "Validation").map(trace => ({
    values: trace.x,
    means: trace.y,
    intervals: trace.y.map((y, i) => [y - trace.error_y.arrayminus[i], y + trace.error_y.array[i]]),
}))"""


def assert_plot_shows_sweep(plot, result):
    """Assert that the Playwright locator `plot` draws the curves of `sweep --json`."""
    drawn = plot.evaluate(_READ_CURVES)
    assert drawn
    for curve, expected in zip(drawn, result["hyperparameters"].values(), strict=True):
        assert (curve["values"], curve["means"]) == (expected["values"], expected["means"])
        for interval, bounds in zip(curve["intervals"], expected["intervals"], strict=True):
            assert interval == pytest.approx(bounds)


def simulate_sweep(sweep, compute_score):
    """Return the finished history of one worker. A score of None is a diverged run."""
    scheduler, history = make_scheduler(sweep, Budget(sweep.max_run_count)), []
    while scheduler.count_remaining_configs(history):
        for params in sweep.list_required_runs(history):
            if all(trial.params != params for trial in history):
                history.append(_make_run(sweep, len(history), params, compute_score(params)))
    return history


def _make_run(sweep, number, params, score):
    if score is None:
        fields = {"outcome": Outcome.FAILED, "cause": Cause.DIVERGED, "reason": "it diverged"}
        return make_trial(number, params=params, **fields)
    size = sum(value for name, value in params.items() if type(value) is int and name != "seed")
    scores = {"q3": score + 10, sweep.task.objective: score}
    stages = (make_stage(stage, number, [score]) for stage in sweep.stages)
    return make_trial(
        number, *(replace(s, scores=scores, multiply_adds=size) for s in stages), params=params
    )
