from dataclasses import replace

from pssp_opt.search.budget import Budget, compute_charged_seconds
from pssp_opt.search.history import Outcome
from tests.support.histories import make_stage, make_trial


def test_each_stage_is_charged_once_at_its_longest_time_even_if_cached():
    shared = replace(make_stage("first", "a", [1, 2], seconds=10), cached=True)
    history = [
        make_trial(
            0, shared, make_stage("second", "b", [1], 2, seconds=2), outcome=Outcome.INTERRUPTED
        ),
        make_trial(1, shared, make_stage("second", "b", [1, 2], seconds=5)),
        make_trial(2, shared, make_stage("second", "c", [1], 2, seconds=3), outcome=Outcome.PRUNED),
    ]
    assert compute_charged_seconds(history) == 18
    budgets = Budget(5), Budget(5, 18.5), Budget(5, 18), Budget(1, 100)
    assert [budget.count_remaining_configs(history) for budget in budgets] == [3, 3, 0, 0]
