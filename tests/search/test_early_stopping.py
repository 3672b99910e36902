from dataclasses import replace

import pytest

from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.decisions import Continue, Stop
from pssp_opt.search.history import Outcome
from tests.support.histories import make_definition, make_stage, make_trial

PEERS = [make_trial(n, make_stage("first", n, [60 + n, 63 + n, 65 + n, 66 + n])) for n in range(5)]


def get_stop_reason(definition, history, stages):
    trial = make_trial(len(history), *stages, outcome=Outcome.RUNNING)
    decision = make_scheduler(definition, Budget(30)).evaluate_trial(history, trial)
    return None if decision == Continue() else decision.reason


@pytest.mark.parametrize("pruner", ["halving", "median"])
def test_pruner_stops_a_poor_stage_and_keeps_the_best(pruner):
    definition = make_definition(pruner=pruner)
    reason = get_stop_reason(definition, PEERS, [make_stage("first", "own", [40, 41], 4)])
    assert reason == "first was behind 5 of 5 others after epoch 2"
    assert get_stop_reason(definition, PEERS, [make_stage("first", "own", [70, 71], 4)]) is None


@pytest.mark.parametrize("pruner", ["halving", "median"])
def test_shared_stage_counts_as_one_peer(pruner):
    copies = [make_trial(n, make_stage("first", "shared", [70, 71, 72, 73])) for n in range(9)]
    stages = [make_stage("first", "own", [40, 41], 4)]
    assert get_stop_reason(make_definition(pruner=pruner), copies, stages) is None


def test_stage_is_compared_only_with_the_same_stage():
    stages = [make_stage("first", 4, [64, 67, 69, 70]), make_stage("second", "own", [10], 4)]
    assert get_stop_reason(make_definition(), PEERS, stages) is None


def test_trial_with_no_epoch_left_is_not_stopped():
    peers = [
        make_trial(n, make_stage("first", 0, [1]), make_stage("second", n, [70])) for n in range(5)
    ]
    stages = [make_stage("first", 0, [1]), make_stage("second", "own", [10])]
    assert get_stop_reason(make_definition(), peers, stages) is None


def test_halving_keeps_a_slow_starter_that_would_win():
    curve = [50, 60, 68, 74]
    for epoch in range(1, 5):
        assert (
            get_stop_reason(
                make_definition(), PEERS, [make_stage("first", "own", curve[:epoch], 4)]
            )
            is None
        )


def test_enqueued_config_is_not_stopped_in_a_cached_stage():
    scheduler = make_scheduler(make_definition(), Budget(30))
    record = replace(make_stage("first", "own", [40, 41, 41, 41]), cached=True)
    sampled = make_trial(99, record, outcome=Outcome.RUNNING, proposed_by="random")
    assert isinstance(scheduler.evaluate_trial(PEERS, sampled), Stop)
    assert scheduler.evaluate_trial(PEERS, replace(sampled, proposed_by="queue")) == Continue()
