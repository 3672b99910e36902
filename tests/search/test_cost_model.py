from dataclasses import replace

import pytest

from pssp_opt.planning.model_size import count_parameters
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.history import Outcome
from pssp_opt.search.pruners.early_stopping import HalvingPruner
from pssp_opt.search.samplers.cost_model import CostModel
from pssp_opt.search.state import SearchState
from tests.support.histories import make_definition, make_stage, make_trial

SIZES = {name: {"low": 1, "high": 8, "step": 1} for name in ("first.size", "second.size")}


def make_params(first, second):
    return {"first.size": first, "second.size": second}


def make_timed_trial(number, first, second, score=70.0, **options):
    """Return a trial whose first stage's cost is quadratic in size, and its second's linear."""
    stages = (
        make_stage("first", first, [score], seconds=100 * first**2),
        make_stage("second", (first, second), [score], seconds=100 * second),
    )
    return make_trial(number, *stages, params=make_params(first, second), **options)


def make_cost_model(definition, history):
    state = SearchState(definition, Budget(40), history, count_parameters)
    return CostModel(state, HalvingPruner(definition))


def test_estimate_counts_only_uncached_stages():
    history = [make_timed_trial(0, 1, 1), make_timed_trial(1, 2, 4), make_timed_trial(2, 8, 2)]
    candidates = [make_params(2, 2), make_params(2, 8), make_params(4, 2)]
    model = make_cost_model(make_definition(SIZES), history)
    cached_small, cached_large, uncached = model.estimate_seconds(candidates)
    assert cached_large - cached_small == pytest.approx(600, rel=0.1)
    assert uncached - cached_small == pytest.approx(1600, rel=0.1)


def test_smaller_nested_value_of_a_solved_stage_is_almost_free():
    definition = replace(make_definition(SIZES), nested={"second": "second.size"})
    model = make_cost_model(definition, [make_timed_trial(0, 1, 6)])
    narrow, narrower, wider = model.estimate_seconds([make_params(1, n) for n in (5, 1, 7)])
    assert narrow == narrower < wider / 10


@pytest.mark.parametrize("sampler", ["gp", "tpe", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_proposal_avoids_running_and_pruned_stages(sampler, seed):
    history = [make_timed_trial(n, 1 + n % 3, 1 + n, score=70 + n % 3 / 100) for n in range(6)]
    history.append(make_timed_trial(6, 8, 1, score=70.03))
    for size in (4, 5):
        pruned = make_stage("first", size, [10.0])
        history.append(
            make_trial(len(history), pruned, params=make_params(size, 1), outcome=Outcome.PRUNED)
        )
    for size in (3, 6, 7):
        history.append(
            make_trial(len(history), params=make_params(size, 8), outcome=Outcome.RUNNING)
        )
    history[-3] = replace(history[-3], stages=history[2].stages[:1])
    scheduler = make_scheduler(make_definition(SIZES, sampler, seed=seed), Budget(40))
    assert scheduler.propose_config(history).params["first.size"] not in (4, 5, 6, 7)


def test_cheap_first_stage_is_useful_although_costlier_ones_score_higher():
    def make_first_stage_trial(number, curve, parameters):
        record = replace(make_stage("first", number, curve), parameters=parameters)
        return make_trial(number, record)

    history = [make_first_stage_trial(number, [69, 70, 70], 500) for number in range(4)]
    history += [make_first_stage_trial(4, [60] * 3, 499), make_first_stage_trial(5, [60] * 3, 500)]
    model = make_cost_model(replace(make_definition(), objectives=["q3", "parameters"]), history)
    assert [model.is_useful(trial.params) for trial in history[4:]] == [True, False]
