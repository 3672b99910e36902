from dataclasses import replace

import pytest

from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.warm_start import build_warm_start, compute_transferred_scores
from tests.support.histories import make_definition, make_stage, make_trial


def make_scored_trial(number, x, value):
    return make_trial(number, make_stage("second", x, [value]), params={"first.x": x})


def make_warm_start_definition(low, high, history, **dimensions):
    earlier = make_definition({"first.x": {"low": 0.0, "high": 1.0}})
    new = make_definition({"first.x": {"low": low, "high": high}, **dimensions}, "gp")
    return replace(new, warm_start=build_warm_start("earlier", earlier, history[::-1], new.space))


RISING_HISTORY = [make_scored_trial(n, n / 10, 60 + n) for n in range(11)]


def test_transferred_scores_are_shifted_by_the_change_of_shared_configs():
    definition = make_warm_start_definition(0.0, 2.0, RISING_HISTORY)
    assert compute_transferred_scores(definition, []) == []
    transferred = compute_transferred_scores(definition, [make_scored_trial(0, 1.0, 75)])
    assert [value for _, value in transferred] == pytest.approx(range(74, 64, -1))


def test_gp_extrapolates_transferred_scores_into_a_widened_range():
    definition, history = make_warm_start_definition(0.0, 2.0, RISING_HISTORY), []
    for number in range(4):
        params, proposed_by = make_scheduler(definition, Budget(40)).propose_config(history)
        history.append(make_scored_trial(number, params["first.x"], 60 + 10 * params["first.x"]))
    assert [trial.params["first.x"] for trial in history[:3]] == [1.0, 0.9, 0.8]
    assert proposed_by == "gp"
    assert params["first.x"] > 1


def test_best_config_outside_the_space_is_clipped_and_transfers_no_score():
    warm_start = make_warm_start_definition(1.5, 2.0, RISING_HISTORY).warm_start
    assert (warm_start.best, warm_start.scores) == ([{"first.x": 1.5}], [])


def test_hyperparameter_missing_from_the_earlier_study_is_drawn():
    definition = make_warm_start_definition(
        0.0, 1.0, RISING_HISTORY, **{"second.y": {"choices": ["a", "b"]}}
    )
    params, proposed_by = make_scheduler(definition, Budget(40)).propose_config([])
    assert (proposed_by, params["first.x"]) == ("warm start", 1.0)
    assert params["second.y"] in "ab"
