"""`ComparisonScheduler`: equal cost for each variant, and the comparison that is reported."""

from dataclasses import replace

import pytest

from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.reports.variants import describe_variants, summarize_variants
from pssp_opt.search.budget import Budget, compute_charged_seconds
from pssp_opt.search.comparison import split_study
from pssp_opt.search.confirmation import select_finalists
from pssp_opt.search.history import Cause, Outcome, Trial, list_latest_trials, rank_complete_trials
from tests.search import test_schedulers
from tests.search.test_schedulers import make_comparison, run_study
from tests.support.histories import make_definition, make_stage, make_trial

COSTS = {"cheap": 1, "dear": 4}
RACE = replace(make_definition(pruner="race"), scheduler="race")


@pytest.fixture(autouse=True)
def count_operations_by_model(monkeypatch):
    advance_epoch = test_schedulers.advance_epoch

    def advance_with_cost(trial):
        model, trial = trial.params["model"], advance_epoch(trial)
        stages = [replace(s, key=model + s.key, multiply_adds=COSTS[model]) for s in trial.stages]
        return replace(trial, stages=stages)

    monkeypatch.setattr(test_schedulers, "advance_epoch", advance_with_cost)


def make_scored_trial(number, model, score, cost=1):
    stage = replace(make_stage("second", number, [score]), multiply_adds=cost)
    return make_trial(number, stage, params={"model": model, "first.dropout": number / 100})


@pytest.mark.parametrize("pruner", ["race", "none"])
@pytest.mark.parametrize("worker_count", [1, 4])
def test_variants_get_equal_cost_and_not_equal_configs(pruner, worker_count):
    definition = make_comparison(make_definition(pruner=pruner), COSTS)
    history = run_study(make_scheduler(definition, Budget(40)), worker_count)
    cheap, dear = split_study(definition, history)
    assert cheap.config_count + dear.config_count == 40
    assert cheap.config_count > 2 * dear.config_count
    # Within two trainings of the dear model.
    assert abs(cheap.multiply_adds - dear.multiply_adds) <= 2 * 5 * COSTS["dear"]
    assert rank_complete_trials(cheap.history)
    assert rank_complete_trials(dear.history)


def test_every_variant_has_a_result_within_train_time():
    definition = make_comparison(RACE, COSTS)
    history = run_study(make_scheduler(definition, Budget(1000, seconds=60)))
    assert 30 < compute_charged_seconds(history) <= 61
    assert all(rank_complete_trials(study.history) for study in split_study(definition, history))


def test_variant_without_a_space_trains_once_and_leaves_the_budget_to_others():
    definition = make_comparison(RACE, COSTS)
    cheap, dear = definition.variants
    definition = replace(definition, variants=[replace(cheap, dimensions={}), dear])
    cheap, dear = split_study(definition, run_study(make_scheduler(definition, Budget(8))))
    assert [(trial.params, trial.outcome) for trial in cheap.history] == [({}, Outcome.COMPLETE)]
    assert dear.config_count == 7


def test_failing_variant_does_not_take_the_budget():
    history = [make_scored_trial(0, "cheap", 70.0, cost=5)]
    params = {"model": "dear", "first.dropout": 0.1}
    history.append(Trial(1, params, Outcome.FAILED, cause=Cause.MEMORY))
    scheduler = make_scheduler(make_comparison(RACE, COSTS), Budget(9))
    assert scheduler.propose_config(history).params["model"] == "cheap"


def test_queued_configs_precede_those_of_a_cheaper_variant():
    definition, queue = make_comparison(RACE, COSTS), [{"first.dropout": n / 10} for n in (1, 2)]
    cheap, dear = definition.variants
    definition = replace(definition, variants=[cheap, replace(dear, queue=queue)])
    history = run_study(make_scheduler(definition, Budget(2)))
    assert [trial.params for trial in list_latest_trials(history)] == [
        {"model": "dear", **params} for params in queue
    ]


def test_finalists_include_the_best_trial_of_each_variant():
    history = [make_scored_trial(n, "cheap", 80.0 - n) for n in range(4)]
    history += [make_scored_trial(n, "dear", 80.0 - n) for n in (4, 5)]
    finalists = select_finalists(make_comparison(RACE, COSTS), history, 3)
    assert [trial.number for trial in finalists] == [0, 1, 4]


def test_comparison_at_equal_cost_ignores_later_trials():
    definition = make_comparison(RACE, COSTS)
    history = [
        make_scored_trial(0, "cheap", 70.0, cost=10),
        make_scored_trial(1, "dear", 69.0, cost=8),
        make_scored_trial(2, "dear", 75.0, cost=8),
    ]
    columns = ("name", "multiply_adds", "best_value", "value_at_equal_cost")
    rows = [tuple(map(row.get, columns)) for row in summarize_variants(definition, history)]
    assert rows == [("dear", 16, 75.0, 69.0), ("cheap", 10, 70.0, 70.0)]
    overall, at_equal_cost = describe_variants(definition, history)
    assert "dear (75.00) scored highest" in overall
    assert "equal cost of 10 " in at_equal_cost
    assert "the highest was cheap (70.00)" in at_equal_cost
