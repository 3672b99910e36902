"""Reports on an ASHA study, in which most configs are paused."""

import itertools
import math
import random
from collections import Counter
from dataclasses import replace

import optuna
import pytest
from scipy.spatial import ConvexHull
from scipy.stats import binom

from benchmarks.advice import CLAIMS, count_claims
from benchmarks.simulated_studies import (
    SHAPES,
    SPACES,
    GroundTruth,
    load_builtin_definition,
    make_fake_metadata,
    simulate_search,
)
from pssp_opt.database.connection import Database
from pssp_opt.database.trial_rows import insert_trial, update_trial
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.advice import findings
from pssp_opt.reports.advice.next_steps import build_advice
from pssp_opt.reports.analysis.observations import (
    collect_final_observations,
    collect_intermediate_observations,
)
from pssp_opt.reports.figures import hyperparameters, training
from pssp_opt.reports.figures.contours import plot_contours
from pssp_opt.reports.overview import generate_plots
from pssp_opt.reports.status import get_study_status
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.budget import Budget
from pssp_opt.search.history import Cause, Outcome
from tests.support.browser import open_checked_page
from tests.support.histories import make_definition, make_stage, make_trial, store_study

RATE, INACTIVE = "first.dropout", "second.dropout"
RUNG_EPOCHS = ((0.125, 1), (0.5, 3))
"""The epoch of each rung, and the divisor of the early score deficit there."""
DEFINITION = replace(
    make_definition({name: {"low": 0.1, "high": 0.9} for name in (RATE, INACTIVE)}, pruner="race"),
    scheduler="race",
)


def simulate_asha(*, early_gap, final_gap, is_promoted):
    """Return a study of 17 configs paused at the first rung, and promoted if `is_promoted`.

    The lower bound of RATE trails the upper by `final_gap`, and at the first rung by `early_gap`
    more.
    """
    rng, paused, promoted = random.Random(0), [], []
    for number in range(17):
        params = {RATE: 0.1 + 0.05 * number, INACTIVE: rng.uniform(0.1, 0.9)}
        slowness = 1 - number / 16
        final_score = 70 - final_gap * slowness + rng.gauss(0, 0.1)
        early_scores = [
            (epoch, final_score - (8 + early_gap * slowness + rng.gauss(0, 0.5)) / n)
            for epoch, n in RUNG_EPOCHS
        ]
        finished = replace(
            make_stage("first", number, [final_score - 1, final_score]), early_scores=early_scores
        )
        partial = replace(
            finished, curve=[], progress=0.125, weights=None, early_scores=early_scores[:1]
        )
        paused.append(make_trial(number, partial, params=params, outcome=Outcome.PAUSED))
        if is_promoted(number):
            second = make_stage("second", number, [final_score + rng.gauss(1, 0.05)])
            promoted.append(make_trial(17 + len(promoted), finished, second, params=params))
    return make_view([*paused, *promoted])


def make_view(history):
    spans = {trial.number: (trial.number, trial.number + 1) for trial in history}
    return StudyView("race", DEFINITION, make_fake_metadata(17), history, Budget(17), spans, None)


def get_advice_text(view):
    return " ".join(advice.text for advice in build_advice(view))


@pytest.fixture(scope="module")
def early_effect_view():
    return simulate_asha(early_gap=15, final_gap=0, is_promoted=lambda number: number > 12)


@pytest.fixture(scope="module")
def final_effect_view():
    return simulate_asha(
        early_gap=6, final_gap=3, is_promoted=lambda number: number in (8, 12, 14, 15, 16)
    )


def test_slow_convergence_is_reported_as_early_only_effect(early_effect_view):
    assert findings.find_significant_hyperparameters(early_effect_view) == []
    low, high = findings.find_early_only_effects(early_effect_view)[RATE].interval
    assert 10 < low < 15 < high < 20
    text = get_advice_text(early_effect_view)
    assert f"{RATE} affects early scores: at 1/16 of the steps, 0.1 is" in text
    assert "finished had 0.75 to 0.9" in text
    assert "Widen" not in text
    assert f"{RATE} made little" not in text
    (contours,) = (
        plot
        for plot in generate_plots(early_effect_view)
        if plot.title == "Hyperparameter contours"
    )
    assert contours.figure is None
    assert f"known mainly from early scores: {RATE}" in contours.caption


def test_final_effect_is_significant_with_few_complete_trials(final_effect_view):
    view = final_effect_view
    assert findings.find_significant_hyperparameters(view) == [RATE]
    low, high = view.effects.by_hyperparameter[RATE].interval
    assert 0.5 < low < 3 < high < 6
    assert findings.find_active_bounds(view) == [(RATE, True)]
    assert "affects early scores" not in get_advice_text(view)


def test_bound_without_finished_run_is_not_active():
    view = simulate_asha(
        early_gap=6, final_gap=6, is_promoted=lambda number: number in (2, 5, 8, 11, 13)
    )
    assert findings.find_significant_hyperparameters(view) == [RATE]
    assert findings.find_active_bounds(view) == []


def test_promoted_run_is_one_observation_per_rung(early_effect_view):
    rungs = [
        row.rung for row in collect_intermediate_observations(DEFINITION, early_effect_view.history)
    ]
    assert [rungs.count((0, rung)) for rung in (1 / 64, 1 / 16, 1 / 4, 1)] == [0, 17, 4, 4]
    assert len(rungs) == 25
    assert collect_intermediate_observations(DEFINITION, early_effect_view.ranked_trials) == []


def test_diverged_score_is_imputed_from_worst_paused_trial(early_effect_view):
    diverged = make_trial(21, params={RATE: 0.33, INACTIVE: 0.5}, outcome=Outcome.FAILED)
    history = [*early_effect_view.history, replace(diverged, cause=Cause.DIVERGED)]
    *complete, worst = collect_final_observations(DEFINITION, history)
    assert worst.score < min(item.score for item in complete) - 5


def test_effects_and_figures_use_the_rungs_of_the_study(early_effect_view):
    def delay_rungs(trial):
        first, *later = trial.stages
        early_scores = [(2 * epochs, score) for epochs, score in first.early_scores]
        return replace(trial, stages=[replace(first, early_scores=early_scores), *later])

    definition = replace(DEFINITION, pruner_options={"rungs": [1 / 8, 1 / 2]})
    history = list(map(delay_rungs, early_effect_view.history))
    view = StudyView("study", definition, make_fake_metadata(17), history, Budget(17), {}, None)
    observations = collect_intermediate_observations(definition, history)
    assert Counter(row.rung.fraction for row in observations) == {1 / 8: 17, 1 / 2: 4, 1: 4}
    (trace,) = hyperparameters.plot_first_rung_scores(view).data
    assert list(trace.y) == [trial.stages[0].early_scores[0][1] for trial in history[:17]]
    assert f"{RATE} affects early scores: at 1/8 of the steps, 0.1 is" in get_advice_text(view)


def test_study_without_complete_trial_plots_early_scores(early_effect_view):
    view = make_view(early_effect_view.history[:17])
    assert view.effects is None
    titles = [plot.title for plot in generate_plots(view)]
    assert titles == ["Scores at the first ASHA rung", "Learning curves", "Workers"]


def test_figures_show_each_config_once_and_label_paused(early_effect_view):
    curves = {trace.name: trace for trace in training.plot_learning_curves(early_effect_view).data}
    assert curves.keys() == {"paused", "finished", "the best trial"}
    first_scores = [trial.stages[0].early_scores[0][1] for trial in early_effect_view.history[:17]]
    assert list(curves["paused"].y[::2]) == first_scores[:13]
    assert curves["finished"].x == (0.125, 0.5, 1, 2, None) * 4
    (first_rung_trace,) = hyperparameters.plot_first_rung_scores(early_effect_view).data
    assert list(first_rung_trace.y) == first_scores
    # No paused config began the second stage, so none appears in its hyperparameter's slice.
    slices = hyperparameters.plot_slices(early_effect_view).data
    assert [len(item.x) for item in slices if item.name == "paused (no final score)"] == [13, 0]
    assert not any(item.x for item in slices if item.name.startswith("pruned/diverged"))
    bars = [bar.name for bar in training.plot_timeline(early_effect_view).data]
    assert bars == ["complete (4)", "promoted later (4)", "paused (13)"]


def test_simulated_search_pauses_and_promotes_trials():
    definition = replace(load_builtin_definition("dlbls-ss"), sampler="random")
    truth = GroundTruth.sample(definition, "none", seed=0)
    view = simulate_search(truth, 10)
    assert len(view.ranked_trials) + len(view.paused_trials) == 10
    assert view.resumed_as
    assert any(not trial.stages[-1].curve for trial in view.paused_trials)


@pytest.mark.slow
def test_advice_error_rates_on_simulated_asha_studies_are_low():
    """A reduced run of `python -m benchmarks.advice`, which can only refute its rates."""
    total = Counter()
    for space, shape in itertools.product(SPACES, SHAPES):
        truth = GroundTruth.sample(load_builtin_definition(space), shape, seed=0)
        total.update(count_claims(truth, simulate_search(truth, 20)))
    for claim in CLAIMS:
        assert binom.sf(total[f"{claim}, wrongly"] - 1, total["studies"], 0.05) > 0.1, claim
    assert binom.cdf(total["named"], total["with an effect"], 0.7) > 0.05


@pytest.mark.slow
def test_status_and_dashboard_label_paused_trials(early_effect_view, browser, serve_dashboard):
    first, promoted_trial, last = (early_effect_view.history[number] for number in (0, 16, 20))
    history = [replace(trial, number=n) for n, trial in enumerate((first, promoted_trial, last))]
    with Database(Workspace.locate().url, create=True) as database:
        status = get_study_status(store_study(database, "race", DEFINITION, history))
    assert (status["finished"], status["counts"]["paused"]) == (2, 1)
    assert status["trials"][0]["stages"]["first"]["early_scores"] == first.stages[0].early_scores

    url = serve_dashboard()
    with open_checked_page(browser, url) as page:
        page.goto(f"{url}dashboard/studies/1/trials?numbers=1")
        page.get_by_text("Its config was promoted, last as trial 2.").wait_for()
        text = page.inner_text("main")
    assert f"{promoted_trial.stages[0].early_scores[0][1]:.2f} after 0.12 of 2 epoch(s)" in text
    assert text.splitlines().count("Paused") == 3
    assert "Pruned" not in text


@pytest.mark.slow
def test_open_dashboard_follows_promotion_and_shows_lost_server(
    early_effect_view, browser, serve_dashboard
):
    paused, promoted = (early_effect_view.history[number] for number in (16, 20))
    with Database(Workspace.locate().url, create=True) as database:
        study = store_study(database, "race", DEFINITION, [replace(paused, number=0)])
        url = serve_dashboard()
        with open_checked_page(browser, url, allowed_errors=("ERR_CONNECTION_REFUSED",)) as page:
            page.goto(f"{url}dashboard/studies/1/trials?numbers=0")
            page.get_by_text("after 0.12 of 2 epoch(s)").wait_for()
            running = replace(promoted, number=1, outcome=Outcome.RUNNING, stages=())
            with study.lock() as connection:
                arguments = (database.storage, connection, study.id)
                insert_trial(*arguments, DEFINITION.space, running)
                update_trial(*arguments, DEFINITION, running, replace(promoted, number=1))
            page.get_by_text("Its config was promoted, last as trial 1.").wait_for()

            page.route("**/api/**", lambda route: route.abort("connectionrefused"))
            alert = page.locator("#pssp-opt-alert")
            assert "not responding" in alert.inner_text()
            page.unroute("**/api/**")
            alert.wait_for(state="detached")

            page.locator("[title=History] a").click()
            curves = page.locator("#graph-intermediate-values.js-plotly-plot")
            assert curves.evaluate("plot => plot.data.map(trace => trace.x)") == [
                [0.125],
                [0.125, 0.5, 1, 2, 3],
            ]
            history = page.locator("#plot-history.js-plotly-plot")
            scores = history.evaluate("plot => plot.data.flatMap(trace => trace.y)")
            assert set(scores) - {None} == {promoted.value}
            assert page.locator("#graph-hyperparameter-importances").is_hidden()
            importances = page.request.get(f"{url}api/studies/1/param_importances//").json()
            assert importances == {"param_importances": []}


def test_optuna_plots_rung_scores_of_trials_paused_before_first_epoch(early_effect_view):
    paused, complete = (early_effect_view.history[number] for number in (0, 20))
    with Database(Workspace.locate().url, create=True) as database:
        store_study(database, "race", DEFINITION, [paused, replace(complete, number=1)])
        study = optuna.load_study(study_name="race", storage=database.storage)
        curves = optuna.visualization.plot_intermediate_values(study).data
        ((_, early_score),), (first, second) = paused.stages[0].early_scores, complete.stages
        assert [(curve.x, curve.y) for curve in curves] == [
            ((125,), (early_score,)),
            (
                (125, 500, 1000, 2000, 3000),
                (*dict(first.early_scores).values(), *first.curve, *second.curve),
            ),
        ]
        # optuna-dashboard draws a pruned trial's curve only if it has a value.
        assert [trial.value for trial in study.trials] == [early_score, complete.value]
        assert study.best_trial.number == 1


def test_slices_draw_unscored_configs_in_a_strip_outside_the_score_axis(early_effect_view):
    pruned = make_trial(21, make_stage("first", 21, [50], 2), params={RATE: 0.33, INACTIVE: 0.5})
    view = make_view([*early_effect_view.history, replace(pruned, outcome=Outcome.PRUNED)])
    figure = hyperparameters.plot_slices(view)
    final_scores = {trial.value for trial in view.ranked_trials}
    strip_rows = Counter()
    for trace in (trace for trace in figure.data if trace.mode == "markers"):
        axis = figure.layout[trace.yaxis.replace("y", "yaxis")]
        if axis.type == "category":
            strip_rows.update(trace.y)
            assert axis.domain[1] < figure.layout.yaxis.domain[0]
        else:
            assert set(trace.y) <= final_scores
    assert strip_rows == {"paused": 13, "pruned/diverged": 1}


def test_effect_line_spans_only_the_values_of_complete_trials(final_effect_view):
    view = final_effect_view
    (line,) = (trace for trace in hyperparameters.plot_slices(view).data if trace.mode == "lines")
    assert (min(line.x), max(line.x)) == pytest.approx((0.5, 0.9))


def test_contours_are_blank_beyond_the_complete_trials():
    view = simulate_asha(
        early_gap=6, final_gap=3, is_promoted=lambda number: number in (4, 8, 12, 14, 15, 16)
    )
    surface = plot_contours(view).data[0]
    hull = ConvexHull(
        [[trial.params[RATE], trial.params[INACTIVE]] for trial in view.ranked_trials]
    )
    half_cell_diagonal = math.hypot(surface.x[1] - surface.x[0], surface.y[1] - surface.y[0]) / 2
    inside_count = 0
    for (row, y), (column, x) in itertools.product(enumerate(surface.y), enumerate(surface.x)):
        distance = (hull.equations @ [x, y, 1]).max()
        if distance < 0:
            inside_count += 1
            assert surface.z[row][column] == pytest.approx(71 - 3 * (0.9 - x) / 0.8, abs=0.6)
        elif distance > half_cell_diagonal:
            assert surface.z[row][column] is None
    assert inside_count > 10
