import pytest

from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.history import Outcome
from tests.support.histories import make_definition, make_stage, make_trial

PLANE = {"first.x": {"low": 0.0, "high": 1.0}, "second.y": {"low": 0.0, "high": 1.0}}


def run_search(definition, trial_count, compute_score, unscored_outcome=Outcome.FAILED):
    scheduler, history = make_scheduler(definition, Budget(trial_count)), []
    for number in range(trial_count):
        params, proposed_by = scheduler.propose_config(history)
        value = compute_score(params)
        stages = [
            make_stage(name, definition.get_prefix_key(params, i), [value])
            for i, name in enumerate(definition.stages)
        ]
        fields = {"outcome": unscored_outcome} if value is None else {}
        stages = [] if value is None else stages
        history.append(
            make_trial(number, *stages, params=params, proposed_by=proposed_by, **fields)
        )
    return history


@pytest.mark.parametrize("sampler", ["gp", "tpe", "random", "grid"])
def test_sampler_covers_a_small_space_without_repeats(sampler):
    dimensions = {
        "first.kind": {"choices": ["a", "b"]},
        "first.rate": {"low": 0.1, "high": 0.3, "step": 0.1},
        "second.size": {"low": 10, "high": 20, "step": 10},
    }
    history = run_search(
        make_definition(dimensions, sampler), 12, lambda params: params["first.rate"]
    )
    expected = {(k, r, s) for k in "ab" for r in (0.1, 0.2, 0.3) for s in (10, 20)}
    assert {tuple(trial.params.values()) for trial in history} == expected
    assert sampler in {trial.proposed_by for trial in history}


def test_queued_configs_are_proposed_first_and_once():
    queue = [{"first.x": 0.25, "second.y": 0.5}, {"first.x": 0.75}]
    history = run_search(make_definition(PLANE, queue=queue), 3, lambda _: 1.0)
    assert [trial.proposed_by for trial in history] == ["queue", "queue", "random"]
    assert history[0].params == queue[0]
    assert history[1].params["first.x"] == 0.75


def test_gp_finds_the_maximum():
    def compute_score(params):
        return -((params["first.x"] - 0.3) ** 2) - (params["second.y"] - 0.6) ** 2

    history = run_search(make_definition(PLANE, "gp"), 20, compute_score)
    assert max(trial.value for trial in history) > -0.002


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.PRUNED])
@pytest.mark.parametrize("sampler", ["gp", "tpe"])
def test_sampler_avoids_a_region_that_never_completes(sampler, outcome):
    """The score rises towards the region, and random proposals would put 60% in it."""

    def compute_score(params):
        return None if params["first.x"] > 0.4 else params["first.x"] + params["second.y"]

    later = run_search(make_definition(PLANE, sampler), 30, compute_score, outcome)[10:]
    assert sum(trial.outcome == outcome for trial in later) <= 8
