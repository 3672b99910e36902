"""Early stopping with `patience`."""

import itertools
from dataclasses import replace

import pytest

from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import parse_config
from pssp_opt.models.settings import GradientSettings
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.workload import count_stage_multiply_adds
from pssp_opt.search.budget import Budget
from pssp_opt.search.decisions import Continue
from pssp_opt.search.history import Outcome
from pssp_opt.search.pruners.rung_table import DEFAULT_RUNGS, STAGE_END, get_rung_scores
from pssp_opt.search.time_budget import TimeBudget
from pssp_opt.training.callbacks import StopTraining
from pssp_opt.training.networks import build_meta_networks
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.schedule import compute_learning_rate, format_undertraining_advice
from pssp_opt.training.state import TrainingState
from tests.support.histories import make_definition, make_stage, make_trial
from tests.training.test_pipeline import StopAfter, get_results


def make_config(**settings):
    values = {"learning_rate": 0.3, "batch_residues": 600, **settings}
    header = {"model": "stub", "last_stage": "first"}
    return parse_config(header, {f"first.{name}": value for name, value in values.items()})


def make_early_stopping_record(identity, curve, epochs=None, seconds=1.0):
    return replace(make_stage("first", identity, curve, epochs, seconds), max_epochs=999)


@pytest.mark.parametrize("patience", [1, 3])
def test_training_stops_at_the_first_plateau_of_patience_epochs(tiny_data, cache, patience):
    (long,) = Pipeline(make_config(epochs=25), tiny_data, cache).run()
    end = next(
        n
        for n in range(patience + 1, 25)
        if max(long.curve[n - patience : n]) <= max(long.curve[: n - patience])
    )
    (record,) = Pipeline(make_config(patience=patience), tiny_data, cache).run()
    assert (record.curve, record.epochs) == (long.curve[:end], end)
    (exact,) = Pipeline(make_config(epochs=end - patience), tiny_data, cache).run()
    assert record.weights == exact.weights
    (limited,) = Pipeline(make_config(patience=50, epochs=3), tiny_data, cache).run()
    assert limited.curve == long.curve[:3]


def test_config_without_patience_stores_no_patience_value():
    assert "first.patience" not in make_config().values
    assert make_config(patience="none").values == make_config().values
    assert make_config(patience=2).values["first.epochs"] == 999


def test_cosine_rate_stays_at_its_peak_until_patience_is_exhausted(tiny_data, cache, monkeypatch):
    rates, step = [], TrainingState.train_batch
    monkeypatch.setattr(
        TrainingState,
        "train_batch",
        lambda *arguments: rates.append(arguments[2]) or step(*arguments),
    )
    config = make_config(patience=2, schedule="cosine")
    (record,) = Pipeline(config, tiny_data, cache).run()
    step_count, curve = len(rates) // record.epochs, record.curve
    plateau_end = next(
        n for n in itertools.count(3) if max(curve[n - 2 : n]) <= max(curve[: n - 2])
    )
    assert record.epochs == -(-plateau_end * 5 // 4)
    assert rates[0] < 0.15
    assert set(rates[step_count : plateau_end * step_count]) == {0.3}
    assert rates[-1] < 0.1
    # The final length determines the whole schedule, so a refit can repeat it.
    midpoints = ((index + 0.5) / step_count for index in range(len(rates)))
    expected = [
        compute_learning_rate(config.settings["first"], midpoint, record.epochs)
        for midpoint in midpoints
    ]
    assert rates == pytest.approx(expected)


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_repeated_stops_do_not_change_the_result(tiny_data, cache, tmp_path, schedule):
    config = make_config(patience=2, schedule=schedule, average_weights=True)
    for stop_count in itertools.count():
        try:
            callback = StopAfter(1 + stop_count // 4)
            resumed = Pipeline(config, tiny_data, cache, callback, rungs=DEFAULT_RUNGS).run()
            break
        except StopTraining:
            continue
    assert stop_count > 5
    assert get_results(resumed) == get_results(
        Pipeline(config, tiny_data, Cache(tmp_path / "new")).run()
    )


def test_rungs_are_at_fixed_epochs_for_any_patience(tiny_data, cache):
    for patience in (4, 9):
        (record,) = Pipeline(
            make_config(patience=patience), tiny_data, cache, rungs=DEFAULT_RUNGS
        ).run()
        assert [epochs for epochs, _ in record.early_scores] == [1, 4]
        assert list(get_rung_scores(record, DEFAULT_RUNGS)) == [1 / 16, 1 / 4, STAGE_END]
    short = replace(make_early_stopping_record(0, [60, 70, 65]), early_scores=[(1, 60)])
    assert get_rung_scores(short, DEFAULT_RUNGS) == {1 / 16: 60, 1 / 4: 70, STAGE_END: 70}


def test_pruner_counts_peer_trials_that_stopped_earlier():
    peer_trials = [make_trial(n, make_early_stopping_record(n, [70, 69])) for n in range(4)]
    scheduler = make_scheduler(make_definition(), Budget(10))
    flat = make_trial(9, make_early_stopping_record(9, [50] * 3, 5))
    assert "behind 4 of 4" in scheduler.evaluate_trial(peer_trials, flat).reason
    rising = make_trial(9, make_early_stopping_record(9, [50, 60, 68], 5))
    assert scheduler.evaluate_trial(peer_trials, rising) == Continue()


@pytest.mark.parametrize(("seconds", "expected"), [(30 + 2 + 57, False), (30 + 2 + 59, True)])
def test_remaining_time_uses_the_epoch_counts_of_finished_trials(seconds, expected):
    """The paused trial has 28 s left in this stage, and an unobserved stage counts as 30 s."""
    paused = make_trial(
        1, make_early_stopping_record(1, [60, 61], 5, seconds=2), outcome=Outcome.PAUSED
    )
    history = [make_trial(0, make_early_stopping_record(0, [60] * 30, seconds=30)), paused]
    time_left = TimeBudget(make_definition(), Budget(10, seconds), history)
    assert time_left.can_finish_trial(paused) == expected


def test_estimates_use_the_typical_length_and_include_the_weight_average():
    def estimate_cost(**settings):
        config = make_config(**settings)
        network = build_meta_networks(config)["first"]
        return count_stage_multiply_adds(
            config, "first", network
        ), network.estimate_training_bytes()

    work, size = estimate_cost(epochs=1, average_weights=False)
    assert estimate_cost(patience=3, average_weights=True) == (19 * work, size * 6 / 5)


# Validation Q8 of a small SEBTCN on the sample. Twice the epochs gained 0.3 or more on those that
# are still improving, and less on the others.
@pytest.mark.parametrize(
    ("settings", "curve", "expected"),
    [
        ({"schedule": "cosine"}, [65.03, 67.19, 67.63], "rose by 0.44 in the last 1 of its 3"),
        ({"schedule": "cosine"}, [64.9, 67.48, 67.81, 67.97, 68.1], "set first.patience=3"),
        (
            {"schedule": "cosine"},
            [64.42, 67.24, 67.94, 68.1, 68.19, 68.31, 68.44, 68.37, 68.36, 68.34],
            None,
        ),
        ({"patience": 3}, [65.98, 67.52, 67.9], "Raise first.epochs."),
        ({}, [65.98], "too few to tell"),
        ({}, [65.98, 67.52, 67.9, 68.28, 68.29, 68.41], None),
        ({"patience": 1, "epochs": 999}, [65.98, 67.52, 67.9, 68.28, 68.27], None),
    ],
)
def test_undertraining_advice_depends_on_the_late_gain(settings, curve, expected):
    settings = GradientSettings(**{"epochs": len(curve), **settings})
    advice = format_undertraining_advice(make_stage("first", 0, curve), settings)
    assert expected in advice if expected else advice is None
