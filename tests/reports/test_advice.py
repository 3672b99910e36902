"""The advice and the suggested commands, on studies with known effects."""

import itertools
import random
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from scipy.stats import binom

from benchmarks.advice import CLAIMS, simulate_study
from benchmarks.simulated_studies import (
    SHAPES,
    SPACES,
    build_confirmation_result,
    make_fake_metadata,
    propose_next_run,
)
from pssp_opt import run_study
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import open_search
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.advice import findings
from pssp_opt.reports.advice.commands import (
    build_location_options,
    format_export_command,
    format_widening_command,
)
from pssp_opt.reports.advice.next_steps import build_advice
from pssp_opt.reports.advice.range_extension import extend_range
from pssp_opt.reports.study_view import StudyView, _remove_idle_time
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.history import Cause, Outcome
from tests.support.commands import PROGRAM
from tests.support.histories import make_definition, make_stage, make_trial
from tests.support.inputs import write_study

SPACE = {name: {"low": 0.1, "high": 0.9} for name in ("first.dropout", "second.dropout")}


def make_view(history, space=SPACE):
    metadata = make_fake_metadata(len(history))
    return StudyView(
        "study", make_definition(space), metadata, history, Budget(len(history)), {}, None
    )


def make_scored_trial(number, params, score, first=1):
    stages = make_stage("first", number, [first]), make_stage("second", number, [score])
    return make_trial(number, *stages, params=params)


def simulate_view(score, *, order=0, trial_count=80, noise=0.0, seed=0):
    """Return a study whose score depends only on first.dropout, ascending if `order` is 1."""
    rng = random.Random(seed)
    configs = [{name: rng.uniform(0.1, 0.9) for name in SPACE} for _ in range(trial_count)]
    scored = [(score(params["first.dropout"]) + rng.gauss(0, noise), params) for params in configs]
    scored.sort(key=lambda pair: order * pair[0])
    return make_view(
        [make_scored_trial(n, params, value) for n, (value, params) in enumerate(scored)]
    )


def get_advice_text(view):
    return " ".join(advice.text for advice in build_advice(view))


def test_advice_names_active_bound_late_gain_and_negligible_effect():
    text = get_advice_text(simulate_view(lambda x: 70 + 10 * x, order=1))
    assert "at the top of the range of first.dropout" in text
    assert "still improving" in text
    assert "second.dropout made little difference" in text
    assert "too few trials" not in text


def test_converged_search_with_interior_optimum_gets_no_widening_or_budget_advice():
    text = get_advice_text(simulate_view(lambda x: 70 - 10 * abs(x - 0.5), order=-1))
    assert "of the range" not in text
    assert "still improving" not in text


def test_pure_noise_yields_no_advice_even_with_ascending_scores():
    for seed in range(4):
        text = get_advice_text(
            simulate_view(lambda _: 70, order=1, trial_count=20, noise=0.5, seed=seed)
        )
        assert "too few trials to tell whether first.dropout or second.dropout matters" in text
        assert not any(claim in text for claim in ("Widen", "still improving", "cheap value"))


def test_effects_are_not_estimated_from_five_trials():
    view = simulate_view(lambda x: 70 + 10 * x, trial_count=5)
    assert view.effects is None
    assert "too few trials to tell" in get_advice_text(view)


@pytest.mark.parametrize("trial_count", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_effect_interval_contains_true_effect(trial_count):
    effects = simulate_view(lambda x: 70 + 5 * x, trial_count=trial_count, noise=0.3).effects
    active, inactive = (effects.by_hyperparameter[name] for name in SPACE)
    low, high = active.interval
    truth = 5 * (active.levels[-1] - active.levels[0])
    assert truth - 1.2 < low < truth < high < truth + 1.2
    assert inactive.interval[0] == 0
    assert 0.15 < effects.seed_std < 0.6


def test_effect_of_shared_stage_is_significant_only_after_low_noise_confirmation():
    """Twenty trials share two first stages, whose gap of 0.6 may be an effect or seed noise."""
    space = {"first.features": {"choices": [2, 4]}, "second.dropout": SPACE["second.dropout"]}
    rng = random.Random(0)
    configs = [{"first.features": n, "second.dropout": rng.uniform(0.1, 0.9)} for n in [2, 4] * 10]
    scores = [70 + 0.3 * params["first.features"] + rng.gauss(0, 0.02) for params in configs]
    view = make_view(list(map(make_scored_trial, range(20), configs, scores)), space)
    assert findings.find_significant_hyperparameters(view) == []

    def confirm_view(seed_step):
        confirmation = Confirmation.from_study(view.definition, view.ranked_trials[:1], 5, [])
        runs = []
        while job := propose_next_run(confirmation, runs):
            runs.append(
                make_scored_trial(
                    len(runs), job, view.ranked_trials[0].value + seed_step * (job["seed"] - 3)
                )
            )
        return replace(view, confirmation_result=build_confirmation_result(confirmation, runs))

    assert findings.find_significant_hyperparameters(confirm_view(seed_step=0.02)) == [
        "first.features"
    ]
    assert findings.find_significant_hyperparameters(confirm_view(seed_step=0.4)) == []


@pytest.mark.parametrize(
    "outcome", [{"outcome": Outcome.PRUNED}, {"outcome": Outcome.FAILED, "cause": Cause.DIVERGED}]
)
def test_effect_visible_only_in_stopped_trials_is_significant(outcome):
    rng, history = random.Random(0), []
    for number in range(40):
        params = {name: rng.uniform(0.1, 0.9) for name in SPACE}
        first, score = make_stage("first", number, [1]), 70 + rng.gauss(0, 0.2)
        is_stopped = params["second.dropout"] > 0.4
        second = make_stage(
            "second", number, [score - 5] if is_stopped else [score - 1, score], epochs=2
        )
        history.append(
            make_trial(number, first, second, params=params, **(outcome if is_stopped else {}))
        )
    view = make_view(history)
    assert findings.find_significant_hyperparameters(view) == ["second.dropout"]
    assert "second.dropout made little" not in get_advice_text(view)


def test_last_stage_is_advised_only_for_significant_score_drop():
    def advise_on_drop(drop):
        rng, history = random.Random(0), []
        for number in range(12):
            params, first = {name: rng.uniform(0.1, 0.9) for name in SPACE}, 70 + number
            change = -0.3 if number == 11 else rng.gauss(-drop, 0.3)
            history.append(make_scored_trial(number, params, first + change, first))
        return get_advice_text(make_view(history))

    assert 'last_stage = "first"' in advise_on_drop(drop=1)
    assert "last_stage" not in advise_on_drop(drop=0)


@pytest.mark.slow
def test_advice_error_rates_on_simulated_halving_studies_are_low():
    """A reduced run of `python -m benchmarks.advice`."""
    before, after = Counter(), Counter()
    for space, shape in itertools.product(SPACES, SHAPES):
        for total, counts in zip(
            (before, after), simulate_study(space, shape, 0, "halving"), strict=True
        ):
            total.update(counts)
    for total, claim in itertools.product((before, after), CLAIMS):
        assert total[f"{claim}, wrongly"] <= 0.05 * total["studies"], claim
    # A dozen studies can only refute a power of 80%. The benchmark measures it.
    assert binom.cdf(after["found"], after["with an effect"], 0.8) > 0.2


@pytest.mark.parametrize(
    ("name", "table", "is_upper", "expected"),
    [
        ("first.features", {"low": 2, "high": 8, "step": 2}, True, (2, 12)),
        ("first.features", {"low": 2, "high": 8, "step": 1}, False, (1, 8)),
        ("first.features", {"low": 1, "high": 8, "step": 1}, False, None),
        ("first.features", {"low": 4, "high": 16, "step": 1, "log": True}, True, (4, 32)),
        ("first.dropout", {"low": 0.1, "high": 0.9}, True, (0.1, 0.98)),
        ("first.dropout", {"low": 0.1, "high": 0.3, "step": 0.1}, True, (0.1, 0.4)),
        ("first.dropout", {"low": 0.0, "high": 0.5}, False, None),
        ("first.learning_rate", {"low": 1e-3, "high": 0.1, "log": True}, False, (1e-4, 0.1)),
    ],
)
def test_extend_range_respects_step_and_model_limits(name, table, is_upper, expected):
    extended = extend_range(
        make_definition({name: table}), {name: table["low"]}, name, is_upper=is_upper
    )
    assert (extended and (extended.low, extended.high)) == expected


@pytest.mark.slow
def test_suggested_commands_run_from_another_directory(tiny_file, monkeypatch):
    name, directory = "-it's $(odd)", Path("my runs")
    space = {
        "first.features": {"low": 2, "high": 8, "log": True},
        "first.dropout": {"low": 0.1, "high": 0.3},
        "second.optimizer": ["adam", "sgd"],
    }
    study = write_study(
        Path("s.toml"), tiny_file, space=space, fixed={"second.epochs": 1}, trials=1
    )
    run_study(study, name=name, folder=directory)
    study.unlink()
    url, location = Workspace.locate(directory).url, build_location_options(directory, None)
    with Database(url) as database:
        view = StudyView.read(open_search(database, name), location)
    extended = extend_range(view.definition, view.winner.params, "first.features", is_upper=True)

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    monkeypatch.setenv("PATH", str(Path(PROGRAM).parent), prepend=":")
    for command in (
        format_widening_command(view, {"first.features": extended}),
        format_export_command(view),
    ):
        subprocess.run(command, shell=True, check=True, timeout=200)

    assert list(Path().glob("*-model/weights.safetensors"))
    with Database(url) as database:
        (_, new) = (open_search(database, s.study_name) for s in database.storage.get_all_studies())
        assert [trial.params for trial in new.read_snapshot().history] == [view.winner.params]
    assert new.definition.warm_start.study == name
    assert new.definition.space["first.features"].high == 16
    assert [text.split()[0] for text in new.definition.list_differences(view.definition)] == [
        "first.features"
    ]


def test_location_options_omit_password():
    options = build_location_options(
        None, "postgresql://ada:secret@db.example/pssp?sslpassword=secret"
    )
    assert options == ["--storage", "postgresql+psycopg://ada@db.example/pssp"]


def test_remove_idle_time_closes_gaps_between_trials():
    spans = {0: (100, 110), 1: (105, 120), 2: (500, 505)}
    assert _remove_idle_time(spans) == {0: (0, 10), 1: (5, 20), 2: (20, 25)}
