"""Confirmations of simulated trials whose true scores are known."""

import random
import statistics
from dataclasses import replace

import pytest

from benchmarks.simulated_studies import propose_next_run
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search import seed_statistics
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation, select_finalists
from pssp_opt.search.history import Outcome
from tests.support.histories import make_definition, make_stage, make_trial

SEED_STD, STUDY_COUNT = 0.3, 2000


def simulate_study(rng, spread):
    """Simulate forty trials, and retrain the best five on five seeds."""
    true_scores = [rng.gauss(80, spread) for _ in range(40)]
    finalists = sorted(range(40), key=lambda trial: -rng.gauss(true_scores[trial], SEED_STD))[:5]
    scores = {
        trial: [rng.gauss(true_scores[trial], SEED_STD) for _ in range(5)] for trial in finalists
    }
    return true_scores, finalists, scores, seed_statistics.select_winner(scores, 5)


@pytest.mark.parametrize("spread", [0.0, 0.3, 3.0])
def test_winner_interval_covers_the_true_score_and_tied_finalists_include_the_true_best(spread):
    rng, covered_count, retained_count = random.Random(0), 0, 0
    for _ in range(STUDY_COUNT):
        true_scores, finalists, scores, result = simulate_study(rng, spread)
        low, high = seed_statistics.compute_mean_interval(scores[result.winner], len(scores))
        covered_count += low <= true_scores[result.winner] <= high
        tied = seed_statistics.find_tied_finalists(scores, result)
        retained_count += max(finalists, key=true_scores.__getitem__) in tied
    assert 0.95 <= covered_count / STUDY_COUNT <= 0.985
    assert retained_count / STUDY_COUNT >= 0.95


def test_mean_interval_has_its_nominal_coverage():
    rng = random.Random(0)
    intervals = [
        seed_statistics.compute_mean_interval([rng.gauss(50, 1) for _ in range(3)])
        for _ in range(STUDY_COUNT)
    ]
    assert statistics.fmean(low < 50 < high for low, high in intervals) == pytest.approx(
        0.95, abs=0.015
    )


def test_confirmation_finds_the_true_best_more_often_than_the_search():
    rng, search_hit_count, confirmation_hit_count = random.Random(0), 0, 0
    for _ in range(STUDY_COUNT):
        true_scores, finalists, _, result = simulate_study(rng, 0.3)
        search_hit_count += true_scores[finalists[0]] == max(true_scores)
        confirmation_hit_count += true_scores[result.winner] == max(true_scores)
    assert confirmation_hit_count > 1.4 * search_hit_count


def make_search_trial(first, second, value, number):
    params = {"first.x": first, "second.y": second}
    return make_trial(number, make_stage("second", number, [value]), params=params)


STUDY = make_definition({"first.x": {"choices": [1, 2, 3]}, "second.y": {"choices": [1, 2, 3, 4]}})
TRIALS = [make_search_trial(1 + n // 4, 1 + n % 4, 80 - n, n) for n in range(12)]


def test_finalists_do_not_all_share_one_first_stage():
    assert [trial.number for trial in select_finalists(STUDY, TRIALS, 4)] == [0, 1, 4, 5]
    assert [trial.number for trial in select_finalists(STUDY, TRIALS[:4], 3)] == [0, 1, 2]


def run_confirmation(definition, true_scores, worker_count, seed):
    rng, history = random.Random(seed), []
    while make_scheduler(definition, Budget(0)).count_remaining_configs(history):
        running = [trial for trial in history if trial.outcome == Outcome.RUNNING]
        if len(running) < worker_count and (job := propose_next_run(definition, history)):
            history.append(make_trial(len(history), outcome=Outcome.RUNNING, params=job))
            continue
        trial_to_end = rng.choice(running)
        mean = true_scores[trial_to_end.params["trial"]]
        value = mean and random.Random(str(trial_to_end.params)).gauss(mean, 0.2)
        outcome = Outcome.COMPLETE if value else Outcome.FAILED
        history[trial_to_end.number] = replace(
            trial_to_end, outcome=outcome, stages=[make_stage("second", 0, [value])]
        )
    return history


@pytest.mark.parametrize("folds", [[], ["a", "b", "c"]])
def test_worse_finalists_are_dropped_early_in_any_completion_order(folds):
    definition = Confirmation.from_study(STUDY, TRIALS[:4], 6, folds)
    true_scores = {0: 75, 1: 80, 2: 80, 3: None}
    serial_history = run_confirmation(definition, true_scores, 1, 0)
    result = definition.compute_selection(serial_history)
    assert result.dropped == {3: "failed on seed 1", 0: "clearly behind after 2 seeds"}
    assert len(serial_history) == (1 + 2 + 6 + 6) * max(1, len(folds)) + 6 * bool(folds)
    assert STUDY.task.seed not in {trial.params["seed"] for trial in serial_history}
    for seed in range(5):
        assert (
            definition.compute_selection(run_confirmation(definition, true_scores, 7, seed))
            == result
        )


def test_concurrent_workers_take_different_first_stages():
    definition = Confirmation.from_study(STUDY, [TRIALS[0], TRIALS[1], TRIALS[4]], 2, [])
    history = []
    for number in range(4):
        job = propose_next_run(definition, history)
        history.append(make_trial(number, outcome=Outcome.RUNNING, params=job))
    assert [(trial.params["trial"], trial.params["seed"]) for trial in history] == [
        (0, 1),
        (4, 1),
        (0, 2),
        (4, 2),
    ]


def test_drop_reason_names_the_failed_seed():
    confirmation = Confirmation.from_study(make_definition(seed=40), TRIALS[:1], 2, [])
    failed = make_trial(0, outcome=Outcome.FAILED, params=propose_next_run(confirmation, []))
    assert confirmation.compute_selection([failed]).dropped == {0: "failed on seed 41"}
