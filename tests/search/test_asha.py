"""The rules of ASHA. `test_schedulers.py` has those that every scheduler shares."""

import itertools
import random
import statistics
from dataclasses import replace

import pytest

from pssp_opt.cache.records import StageRecord
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.workload import estimate_training_counts
from pssp_opt.search.budget import Budget, compute_charged_seconds
from pssp_opt.search.decisions import Continue, Pause, get_terminal_state
from pssp_opt.search.history import (
    Cause,
    Outcome,
    Proposal,
    Trial,
    list_latest_trials,
    rank_complete_trials,
)
from pssp_opt.search.pruners.rung_table import STAGE_END, RungTable, get_rung_scores
from pssp_opt.search.schedulers.base import Done, Resume, Start, Wait
from tests.support.histories import make_definition

LINE = {"first.x": {"low": 0.0, "high": 1.0}}
PLANE = LINE | {"second.y": {"low": 0.0, "high": 1.0}}
EPOCHS, REPORT_EPOCHS = 4, (0.25, 1.0, 4.0)


def make_asha_scheduler(
    space=LINE, budget=None, sampler="random", seed=0, queue=(), **pruner_options
):
    definition = make_definition(space, sampler, "race", seed, queue)
    definition = replace(definition, scheduler="race", pruner_options=pruner_options)
    return make_scheduler(definition, budget or Budget(30))


def make_record(name, key, scores):
    """Return a record with the given scores of two rungs and the end, at a second an epoch."""
    progress, is_finished = REPORT_EPOCHS[len(scores) - 1], len(scores) == len(REPORT_EPOCHS)
    return StageRecord(
        name,
        str(key),
        EPOCHS,
        [*scores[1:2], *scores[2:] * (EPOCHS - 1)],
        progress=progress,
        seconds=progress,
        weights=str(key) if is_finished else None,
        early_scores=list(zip(REPORT_EPOCHS[:2], scores, strict=False)),
    )


def make_rung_trial(number, *scores, outcome=Outcome.PAUSED, x=None, **fields):
    x = number / 100 if x is None else x
    return Trial(number, {"first.x": x}, outcome, [make_record("first", x, scores)], **fields)


def run_study(scheduler, worker_count=1, history=()):
    """Run a study whose optimum is x = 0.7, y = 0.2, and whose rungs rank as its end does."""
    history, running, rng = list(history), {}, random.Random(0)

    def iter_reports(params):
        x, y, parents = params["first.x"], params.get("second.y", 0.2), []
        for name, key, loss in (("first", x, x - 0.7), ("second", (x, y), y - 0.2)):
            final_score = (parents[-1].score if parents else 70) - 10 * loss**2
            for count in (1, 2, 3):
                stages = [
                    *parents,
                    make_record(name, key, [final_score - 5, final_score - 2, final_score][:count]),
                ]
                yield stages
            parents = stages

    while True:
        worker = rng.randrange(worker_count)
        if worker not in running:
            action = scheduler.select_action(history)
            if isinstance(action, Done):
                return history
            if isinstance(action, Wait):
                continue
            params, proposed_by = (
                action.proposal if action != Start() else scheduler.propose_config(history)
            )
            running[worker] = (len(history), iter_reports(params))
            history.append(Trial(len(history), params, Outcome.RUNNING, proposed_by=proposed_by))
        number, reports = running[worker]
        stages = next(reports)
        cached = {s.key: s for t in history for s in t.stages if s.weights and t.number != number}
        stages = [replace(cached[s.key], cached=True) if s.key in cached else s for s in stages]
        trial = replace(history[number], stages=stages)
        decision = scheduler.on_report(history, trial)
        if scheduler.definition.is_trained(trial.stages):
            trial = replace(trial, outcome=Outcome.COMPLETE)
        elif decision != Continue():
            trial = replace(trial, outcome=get_terminal_state(decision)[0])
        history[number] = trial
        if trial.outcome != Outcome.RUNNING:
            del running[worker]


def test_first_two_configs_pause_and_best_of_three_is_promoted():
    scheduler, running = make_asha_scheduler(), {"outcome": Outcome.RUNNING}
    assert scheduler.on_report([], make_rung_trial(0, 60, **running)) == Pause(
        "first scored 60.00 at 1/16 of its steps, rank 1 of 1 by expected final score; "
        "none is promoted until 3 can be compared"
    )
    two = [make_rung_trial(0, 60), make_rung_trial(1, 62)]
    assert scheduler.select_action(two) == Start()
    assert scheduler.on_report(two, make_rung_trial(2, 63, **running)) == Continue()
    assert isinstance(scheduler.on_report(two, make_rung_trial(2, 61, **running)), Pause)
    assert scheduler.select_action([*two, make_rung_trial(2, 61)]) == Resume(
        Proposal(two[1].params, "")
    )


def test_paused_config_is_promoted_when_later_ones_are_worse():
    history = [
        make_rung_trial(0, 60),
        make_rung_trial(1, 62, 64),
        make_rung_trial(2, 50),
        make_rung_trial(3, 50),
        make_rung_trial(4, 50),
    ]
    assert make_asha_scheduler().select_action(history) == Start()
    assert make_asha_scheduler().select_action([*history, make_rung_trial(5, 50)]) == Resume(
        Proposal(history[0].params, "")
    )


def test_tied_configs_are_not_all_promoted():
    history = [make_rung_trial(0, 60, 61), *(make_rung_trial(number, 60) for number in range(1, 5))]
    assert make_asha_scheduler().select_action(history) == Start()


def test_queued_config_is_never_paused():
    history = run_study(make_asha_scheduler(queue=[{"first.x": 0.0}]), worker_count=3)
    assert (history[0].params, history[0].outcome) == ({"first.x": 0.0}, Outcome.COMPLETE)


def test_failed_config_does_not_occupy_a_promotion_slot():
    failed = make_rung_trial(2, 70, outcome=Outcome.FAILED, cause=Cause.DIVERGED)
    history = [make_rung_trial(0, 60), make_rung_trial(1, 62), failed]
    assert make_asha_scheduler(budget=Budget(3)).select_action(history) == Resume(
        Proposal(history[1].params, "")
    )


def test_predicted_final_score_adds_the_gains_of_other_trainings():
    history = [make_rung_trial(0, 60, 66, 70), make_rung_trial(1, 59, 63), make_rung_trial(2, 50)]
    expected = RungTable(make_asha_scheduler().definition, history).predict_final_scores(0)
    assert expected == pytest.approx({"0.0": 70, "0.01": 67, "0.02": 59}, abs=0.01)


def test_rank_discounts_early_scores_where_similar_configs_gained_little():
    promoted = [
        make_rung_trial(0, 64, 65, 66, x=0.95),
        make_rung_trial(1, 58, 65, 68, x=0.5),
        make_rung_trial(2, 50, 57, 60, x=0),
    ]
    high_rate, low_rate = make_rung_trial(3, 63, x=1.0), make_rung_trial(4, 59, x=0.45)
    table = RungTable(make_asha_scheduler().definition, [*promoted, high_rate, low_rate])
    assert table.get_rung_rank(low_rate).better_count < table.get_rung_rank(high_rate).better_count


@pytest.mark.parametrize("worker_count", [1, 4, 32])
@pytest.mark.parametrize("config_count", [1, 2, 7, 30])
@pytest.mark.parametrize("space", [LINE, PLANE], ids=["one stage", "two stages"])
def test_best_started_config_completes(space, config_count, worker_count):
    history = run_study(make_asha_scheduler(space, Budget(config_count)), worker_count)
    assert len(list_latest_trials(history)) == config_count
    nearest = min(abs(trial.params["first.x"] - 0.7) for trial in history)
    assert nearest in [
        abs(trial.params["first.x"] - 0.7) for trial in rank_complete_trials(history)
    ]


def test_asha_costs_under_a_quarter_of_training_every_config():
    assert (
        compute_charged_seconds(run_study(make_asha_scheduler(budget=Budget(60))))
        < 0.25 * 60 * 2 * EPOCHS
    )


def test_later_stages_are_built_only_on_finished_first_stages():
    history = run_study(make_asha_scheduler(PLANE), worker_count=4)
    first_values = [trial.params["first.x"] for trial in list_latest_trials(history)]
    shared = {x for x in first_values if first_values.count(x) > 1}
    assert shared
    assert shared <= {trial.params["first.x"] for trial in history if trial.stages[0].weights}
    assert len(set(first_values)) == 15


@pytest.mark.parametrize("worker_count", [1, 4])
@pytest.mark.parametrize("seconds", [10, 25, 80])
def test_best_config_completes_within_train_time(seconds, worker_count):
    scheduler = make_asha_scheduler(PLANE, Budget(10**6, seconds))
    history = run_study(scheduler, worker_count)
    assert rank_complete_trials(history)
    assert scheduler.count_remaining_configs(history) == 0
    assert compute_charged_seconds(history) > seconds - 3 * 2 * EPOCHS


@pytest.mark.parametrize("sampler", ["tpe", "gp"])
def test_sampler_learns_from_paused_trials(sampler):
    points = [0.0, 0.1, 0.25, 0.4, 0.55, 0.65, 0.78, 0.9, 1.0]
    history = [make_rung_trial(n, 65 - 10 * (x - 0.7) ** 2, x=x) for n, x in enumerate(points)]
    proposals = [
        make_asha_scheduler(sampler=sampler, seed=seed).propose_config(history)
        for seed in range(15)
    ]
    assert {proposal.proposed_by for proposal in proposals} == {sampler}
    assert statistics.median(abs(params["first.x"] - 0.7) for params, _ in proposals) < 0.12


def test_first_stage_exceeds_half_the_budget_if_all_its_configs_failed():
    failed = [
        Trial(n, {"first.x": n / 10, "second.y": 0.5}, Outcome.FAILED, cause=Cause.DIVERGED)
        for n in range(2)
    ]
    history = run_study(make_asha_scheduler(PLANE, Budget(4)), history=failed)
    assert len(list_latest_trials(history)) == 4
    assert rank_complete_trials(history)


def test_parent_whose_children_fail_is_not_built_on():
    def make_child(number, x, outcome):
        first = make_record("first", x, [60, 65, 70 + x])
        return Trial(number, {"first.x": x, "second.y": number / 10}, outcome, [first])

    history = [
        make_child(0, 0.1, Outcome.COMPLETE),
        *(make_child(n, 0.9, Outcome.FAILED) for n in (1, 2)),
    ]
    assert make_asha_scheduler(PLANE, Budget(4)).propose_config(history).params["first.x"] == 0.1


def test_reserved_time_does_not_block_a_queued_config():
    scheduler = make_asha_scheduler(
        budget=Budget(30, 4 * EPOCHS), queue=[{"first.x": 0.1}, {"first.x": 0.2}]
    )
    history = run_study(scheduler)
    assert [trial.outcome for trial in history] == [Outcome.COMPLETE] * 2
    assert scheduler.is_short_of_time(history)


def make_prior_scheduler(x, **options):
    scheduler = make_asha_scheduler(sampler="tpe", **options)
    return replace(scheduler, definition=replace(scheduler.definition, prior={"first.x": x}))


def test_prior_is_trained_first_and_never_paused():
    first = run_study(make_prior_scheduler(0.7))[0]
    assert (first.params, first.outcome) == ({"first.x": 0.7}, Outcome.COMPLETE)


def test_startup_samples_near_prior_only_while_it_is_above_the_median():
    def get_proposer(prior_score):
        others = [make_rung_trial(n, 60, x=n / 4) for n in range(1, 4)]
        return (
            make_prior_scheduler(0.0)
            .propose_config([make_rung_trial(0, prior_score), *others])
            .proposed_by
        )

    assert (get_proposer(65), get_proposer(55)) == ("near prior", "random")


def test_wrong_prior_costs_no_score_and_at_most_one_training():
    def measure_score_and_seconds(schedulers):
        histories = [run_study(scheduler) for scheduler in schedulers]
        best = statistics.mean(rank_complete_trials(history)[0].value for history in histories)
        return best, statistics.mean(map(compute_charged_seconds, histories))

    score, seconds = measure_score_and_seconds(
        make_asha_scheduler(sampler="tpe", seed=s, budget=Budget(16)) for s in range(4)
    )
    misled_score, misled_seconds = measure_score_and_seconds(
        make_prior_scheduler(0.0, seed=s, budget=Budget(16)) for s in range(4)
    )
    assert misled_score > score - 0.05
    assert misled_seconds <= seconds + 2 * EPOCHS


def test_later_stage_values_are_random_after_a_failure():
    def propose_later_values(history):
        return {
            make_asha_scheduler(PLANE, seed=s).propose_config(history).params["second.y"]
            for s in range(3)
        }

    failed = Trial(0, {"first.x": 0.1, "second.y": 0.5}, Outcome.FAILED, cause=Cause.INVALID)
    assert propose_later_values([]) == {0.5}
    assert len(propose_later_values([failed])) == 3


def test_only_rank_one_is_promoted_once_the_slots_are_used():
    promoted = [make_rung_trial(0, 62, 63), make_rung_trial(1, 60, 61)]
    history = [*promoted, *(make_rung_trial(number, 50) for number in range(2, 6))]
    assert isinstance(
        make_asha_scheduler().on_report(history, make_rung_trial(6, 61, outcome=Outcome.RUNNING)),
        Pause,
    )
    assert (
        make_asha_scheduler().on_report(history, make_rung_trial(6, 63, outcome=Outcome.RUNNING))
        == Continue()
    )


@pytest.mark.parametrize("worker_count", [1, 4])
@pytest.mark.parametrize("space", [LINE, PLANE], ids=["one stage", "two stages"])
def test_at_least_three_configs_complete(space, worker_count):
    assert (
        len(rank_complete_trials(run_study(make_asha_scheduler(space, Budget(6)), worker_count)))
        >= 3
    )


def test_runner_up_comes_from_another_region_than_the_winner():
    winner = make_rung_trial(0, 64, 66, 68, x=0.9, outcome=Outcome.COMPLETE)
    neighbour, other = make_rung_trial(1, 63, 65.9, x=0.85), make_rung_trial(2, 62, 65, x=0.5)
    action = make_asha_scheduler(budget=Budget(3)).select_action([winner, neighbour, other])
    assert action == Resume(Proposal(other.params, ""))


@pytest.mark.parametrize(("config_count", "reduction_factor"), [(12, 3), (60, 3), (60, 2), (60, 6)])
def test_estimated_training_counts_match_the_charged_time(config_count, reduction_factor):
    scheduler = make_asha_scheduler(budget=Budget(config_count), reduction_factor=reduction_factor)
    definition = replace(scheduler.definition, fixed={"first.epochs": EPOCHS})
    estimate = sum(
        count.full_equivalent for count in estimate_training_counts(definition, config_count)
    )
    assert estimate * EPOCHS == pytest.approx(
        compute_charged_seconds(run_study(scheduler)), rel=0.3
    )


@pytest.mark.parametrize(("worker_count", "training_count"), [(4, 2), (8, 3), (32, 3), (32, 5)])
def test_many_workers_leave_enough_train_time_for_one_config(worker_count, training_count):
    scheduler = make_asha_scheduler(budget=Budget(10**6, training_count * 2 * EPOCHS))
    assert rank_complete_trials(run_study(scheduler, worker_count))


def make_slow_trial(number, epoch_seconds, *scores, **fields):
    trial = make_rung_trial(number, *scores, **fields)
    trial.stages[0].seconds *= epoch_seconds
    return trial


def test_time_estimate_ignores_failed_configs():
    failed = make_slow_trial(0, 100, 60, outcome=Outcome.FAILED, cause=Cause.CONSTRAINT)
    assert make_asha_scheduler(budget=Budget(30, 50)).select_action([failed]) == Start()


def test_prior_continues_although_its_first_timing_exceeds_train_time():
    scheduler = make_prior_scheduler(0.0, budget=Budget(30, 70))
    assert (
        scheduler.on_report([], make_slow_trial(0, 10, 65, outcome=Outcome.RUNNING)) == Continue()
    )


@pytest.mark.parametrize("worker_count", [1, 4])
def test_prior_finishes_if_train_time_allows_one_training(worker_count):
    scheduler = make_prior_scheduler(0.0, budget=Budget(30, 1.01 * 2 * EPOCHS))
    (complete,) = rank_complete_trials(run_study(scheduler, worker_count))
    assert complete.proposed_by == "prior"


def test_paused_config_that_cannot_finish_in_time_is_not_promoted():
    scheduler = make_prior_scheduler(0.0, budget=Budget(30, 70))
    assert scheduler.select_action([make_slow_trial(0, 10, 65)]) == Start()
    history = [make_slow_trial(0, 10, 65), make_rung_trial(1, 60), make_slow_trial(2, 10, 62)]
    assert scheduler.select_action(history) == Resume(Proposal(history[1].params, ""))


def test_failed_prior_is_not_sampled_near():
    failed = Trial(0, {"first.x": 0.0}, Outcome.FAILED, cause=Cause.DIVERGED)
    assert (
        make_prior_scheduler(0.0).propose_config([failed, make_rung_trial(1, 60)]).proposed_by
        == "random"
    )


def test_startup_configs_leave_no_wide_gap():
    for seed in range(4):
        configs = [
            trial.params for trial in run_study(make_asha_scheduler(PLANE, Budget(12), seed=seed))
        ]
        for name in PLANE:
            tried = sorted({0, 1, *(params[name] for params in configs)})
            assert max(b - a for a, b in itertools.pairwise(tried)) < 1 / 3


def get_pause_reason(scheduler, history, *scores):
    latest = make_rung_trial(len(history), *scores, outcome=Outcome.RUNNING)
    return scheduler.on_report(history, latest).reason


def test_pause_reason_states_the_score_the_rank_and_the_rule_that_applied():
    history = [make_rung_trial(number, 60 + number) for number in range(5)]
    assert get_pause_reason(make_asha_scheduler(), history, 61.5) == (
        "first scored 61.50 at 1/16 of its steps, rank 4 of 6 by expected final score; "
        "only the best 1/3 are promoted"
    )
    history[:2] = [make_rung_trial(0, 60, 65), make_rung_trial(1, 61, 66)]
    assert get_pause_reason(make_asha_scheduler(), history, 63.5).endswith(
        "rank 2 of 6 by expected final score; 1/3 have already been promoted, so only rank 1 is"
    )
    history = [make_rung_trial(0, 60, 65, 70, outcome=Outcome.COMPLETE), make_rung_trial(1, 61)]
    assert get_pause_reason(
        make_asha_scheduler(budget=Budget(30, seconds=5)), history, 62
    ).endswith("rank 1 of 3 by expected final score; too little train_time is left to finish it")


def test_pause_reason_names_a_tie_and_a_collapse():
    first = make_rung_trial(0, 36.1, 36.1, 36.1, outcome=Outcome.COMPLETE)
    assert "36.10 (tied with 1 other) at" in get_pause_reason(make_asha_scheduler(), [first], 36.1)
    first.stages[0].scores = {"per_state3": {"H": 100.0, "E": 0.0, "C": 0.0}}
    reason = get_pause_reason(make_asha_scheduler(), [first], 36.1)
    assert "36.10 (the score of predicting one state, tied with 1 other) at" in reason


@pytest.mark.parametrize("factor", [2, 3, 5])
def test_reduction_factor_sets_the_promoted_fraction(factor):
    scheduler = make_asha_scheduler(reduction_factor=factor)
    history = [make_rung_trial(number, 60 + number) for number in range(factor)]
    assert scheduler.select_action(history[:-1]) == Start()
    assert scheduler.select_action(history) == Resume(Proposal(history[-1].params, ""))
    assert get_pause_reason(scheduler, [], 60).endswith(f"until {factor} can be compared")
    assert get_pause_reason(scheduler, history, 50).endswith(f"the best 1/{factor} are promoted")


def test_trial_is_ranked_only_at_the_rungs_of_its_study():
    scheduler = make_asha_scheduler(rungs=[0.15])
    assert scheduler.rungs == [0.15]
    before_rung = make_rung_trial(0, 60, outcome=Outcome.RUNNING)
    assert scheduler.on_report([], before_rung) == Continue()
    assert "scored 61.00 at 15% of its steps" in get_pause_reason(scheduler, [], 60, 61)


def test_rung_takes_the_first_score_of_a_stage_cached_with_other_rungs():
    record = make_record("first", 0, [60, 65, 70])
    assert get_rung_scores(record, [1 / 16]) == {1 / 16: 60, STAGE_END: 70}
    assert get_rung_scores(record, [1 / 8, 1 / 2]) == {1 / 8: 65, STAGE_END: 70}
