"""The values in the report's and the dashboard's figures, against a known ground truth."""

import itertools
import random
import re
import threading
from dataclasses import replace
from pathlib import Path

import optuna
import pytest
import requests
from playwright.sync_api import expect

from benchmarks.simulated_studies import (
    make_fake_metadata,
    propose_next_run,
)
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import open_search
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.analysis import effects
from pssp_opt.reports.dashboard import rendering
from pssp_opt.reports.dashboard.annotator import Annotator
from pssp_opt.reports.dashboard.rendering import RenderedStudy
from pssp_opt.reports.figures.contours import plot_contours
from pssp_opt.reports.figures.error_analysis import plot_confusion_matrix
from pssp_opt.reports.html_report import render_report
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.history import Outcome, rank_complete_trials
from tests.reports.confirmations import store_confirmation_runs
from tests.support.browser import open_checked_page
from tests.support.commands import invoke_command, run_command
from tests.support.histories import make_definition, make_stage, make_trial, store_study

FEATURES, DROPOUT, RATE = "second.features", "second.dropout", "second.learning_rate"
DEFINITION = make_definition(
    {
        FEATURES: {"low": 2, "high": 8, "step": 2},
        DROPOUT: {"low": 0.1, "high": 0.3, "step": 0.1},
        RATE: {"low": 0.01, "high": 0.03, "step": 0.01},
    }
)
NOISE = 0.03


def compute_true_score(params):
    """Return the noise-free score. The effects are 1.5 (features), 4 (rate) and 0 (dropout)."""
    return 68 + 0.25 * params[FEATURES] - 200 * (params[RATE] - 0.01)


def make_scored_trial(number, params, score):
    first = make_stage("first", "shared", [50, 55, 60])
    second = make_stage("second", (number, score), [score - 1, score])
    second.parameters, second.predict_ms = 100, 1.0
    return make_trial(number, first, second, params=params)


def make_grid_trials():
    """Return a grid by ascending rate, with only the worst rate at 6 features and dropout 0.2."""
    rng = random.Random(0)
    configs = sorted(DEFINITION.space.iter_grid(), key=lambda params: params[RATE])
    configs = [p for p in configs if (p[FEATURES], p[DROPOUT]) != (6, 0.2) or p[RATE] == 0.03]
    return [
        make_scored_trial(n, p, compute_true_score(p) + rng.gauss(0, NOISE))
        for n, p in enumerate(configs)
    ]


TRIALS = make_grid_trials()
TOP, WINNER = rank_complete_trials(TRIALS)[:2]
FRESH_SCORES = {TOP.number: [70.06, 69.94, 69.94], WINNER.number: [70.04, 70.0, 70.02]}


def store_confirmation(database, name):
    """Store a confirmation that the search's runner-up wins without having the best seed."""
    study, runs = open_search(database, name), []
    confirmation = Confirmation.from_study(DEFINITION, [TOP, WINNER], 3, [])
    while job := propose_next_run(confirmation, runs):
        runs.append(make_scored_trial(len(runs), job, FRESH_SCORES[job["trial"]][job["seed"] - 1]))
    store_confirmation_runs(study, confirmation, runs)


@pytest.fixture(scope="module", autouse=True)
def cached_posteriors():
    """Memoize the seeded MCMC fit, which most tests here would repeat on the same inputs."""
    sample_posterior, posteriors = effects.sample_posterior, {}

    def sample_once(scores, components, chain_count):
        arrays = (scores, *itertools.chain.from_iterable(components))
        key = (chain_count, *(array.tobytes() for array in arrays))
        if key not in posteriors:
            posteriors[key] = sample_posterior(scores, components, chain_count)
        return posteriors[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(effects, "sample_posterior", sample_once)
        yield


@pytest.fixture
def empty_database():
    with Database(Workspace.locate().url, create=True) as database:
        yield database


@pytest.fixture
def database(empty_database):
    store_study(empty_database, "known", DEFINITION, TRIALS)
    return empty_database


def annotate_detail(annotator, name, trial_numbers=()):
    """Return a minimal optuna-dashboard response for the study `name`, annotated."""
    detail = {
        "user_attrs": [],
        "note": {"body": ""},
        "trials": [{"number": n, "note": {"body": ""}, "artifacts": []} for n in trial_numbers],
        "best_trials": [],
        "plotly_graph_objects": [],
    }
    annotator.annotate_study_detail(annotator.find_study(name), detail, lambda _: None)
    return detail


def get_traces(plot, kind):
    """Return the rendered traces of type `kind`, with Plotly's defaults filled in."""
    return plot.evaluate(
        """(plot, kind) => plot._fullData.filter(trace => trace.type === kind).map(trace => ({
            x: trace.x, y: trace.y, z: trace.z, text: trace.text, error: trace.error_x,
            scale: [trace.zmin, trace.zmax, trace.contours?.start, trace.contours?.size],
            colours: trace.colorscale, hasBar: trace.showscale,
            xTitle: plot._fullLayout["xaxis" + trace.xaxis.slice(1)].title.text,
            yTitle: plot._fullLayout["yaxis" + trace.yaxis.slice(1)].title.text,
        }))""",
        kind,
    )


def check_importances(plot):
    (bars,) = get_traces(plot, "bar")
    assert [label.split("<br>")[0] for label in bars["y"]] == [RATE, FEATURES, DROPOUT]
    intervals = zip(bars["x"], bars["error"]["arrayminus"], bars["error"]["array"], strict=True)
    for (size, below, above), truth in zip(intervals, (4, 1.5, 0), strict=True):
        assert size - below <= truth <= size + above
        assert 0 < below + above < 0.2


def check_contours(plot):
    surfaces = get_traces(plot, "contour")
    assert len(surfaces) == 3
    assert len({str((item["scale"], item["colours"])) for item in surfaces}) == 1
    assert [item["hasBar"] for item in surfaces] == [True, False, False]
    for surface, markers in zip(surfaces, get_traces(plot, "scatter"), strict=True):
        pair, (low, high, *_) = (surface["xTitle"], surface["yTitle"]), surface["scale"]
        for (row, y), (column, x) in itertools.product(*map(enumerate, map(surface.get, "yx"))):
            expected = compute_true_score(WINNER.params | dict(zip(pair, (x, y), strict=True)))
            assert surface["z"][row][column] == pytest.approx(expected, abs=4 * NOISE)
            assert low <= surface["z"][row][column] <= high
        points = list(zip(markers["x"], markers["y"], strict=True))
        assert sorted(points) == sorted({tuple(map(trial.params.get, pair)) for trial in TRIALS})
        for point, text in zip(points, markers["text"], strict=True):
            trials_at_point = [
                trial
                for trial in rank_complete_trials(TRIALS)
                if tuple(map(trial.params.get, pair)) == point
            ]
            best = WINNER if WINNER in trials_at_point else trials_at_point[0]
            assert re.match(rf"{best.value:.2f}, .*<br>trial {best.number}<br>", text)


def check_saved_file_name(page, plot, expected_name):
    with page.expect_download() as download:
        plot.locator(".modebar-btn").first.dispatch_event("click")
    assert download.value.suggested_filename == expected_name


def check_dark_and_narrow(page, plot, subplot_count):
    """Check `plot` on a page that is already dark, at the width of a phone."""
    expect(plot.locator(".main-svg").first).to_have_css("background-color", "rgb(30, 30, 30)")
    expect(plot.locator(".xtick text").first).to_have_css("fill", "rgb(240, 240, 240)")
    wide_viewport = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("plot => plot._fullLayout.width < 390", arg=plot.element_handle())
    axes = plot.evaluate(
        """({_fullLayout: layout}) => layout._subplots.cartesian.map(id => layout._plots[id])
            .map(({xaxis, yaxis}) => [xaxis.domain, yaxis.domain, yaxis.title.text])"""
    )
    assert [x_domain for x_domain, _, _ in axes] == [[0, 1]] * subplot_count
    assert all(upper[1][0] > lower[1][1] for upper, lower in itertools.pairwise(axes))
    assert {title for _, _, title in axes} <= {"Validation Q3", FEATURES, DROPOUT, RATE}
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.set_viewport_size(wide_viewport)


def test_report_figures_match_ground_truth(browser, database):
    store_confirmation(database, "known")
    invoke_command("report", "known", "--out", "report.html")
    url = Path("report.html").resolve().as_uri()
    with open_checked_page(browser, url) as page:
        page.goto(url)
        page.wait_for_function("() => !document.querySelector('.plot:not(.js-plotly-plot)')")

        def find_plot(title):
            return page.locator(f"figure:has(h3:text-is('{title}')) .plot")

        assert page.inner_text(".label") == "Confirmed validation Q3"
        check_importances(find_plot("Hyperparameter importances"))
        check_contours(find_plot("Hyperparameter contours"))
        markers, _ = get_traces(find_plot("Best score against time"), "scatter")
        assert sorted(markers["y"]) == sorted(trial.value for trial in TRIALS)
        seeds, *_ = get_traces(find_plot("The finalists on fresh seeds"), "scatter")
        assert seeds["x"] == FRESH_SCORES[WINNER.number] + FRESH_SCORES[TOP.number]

        check_saved_file_name(page, find_plot("Best score against time"), "known-progress.svg")

        star = find_plot("Hyperparameter contours").locator(".scatterlayer .point").last
        star.scroll_into_view_if_needed()
        star.hover(force=True)
        assert f"trial {WINNER.number}" in page.locator(".hovertext").text_content()

        page.emulate_media(color_scheme="dark")
        check_dark_and_narrow(page, find_plot("Hyperparameter contours"), subplot_count=3)


@pytest.mark.slow
def test_dashboard_replaces_optuna_plots_and_best_trial(browser, database, serve_dashboard):
    url = serve_dashboard()

    def get_caption(heading):
        page.locator(f"h6[data-caption]:text-is('{heading}')").wait_for()
        script = "heading => getComputedStyle(heading, '::after').content"
        return page.get_by_text(heading, exact=True).evaluate(script)

    with open_checked_page(browser, url) as page:
        page.goto(f"{url}dashboard/studies/1")
        assert "Unconfirmed." in get_caption(f"Best Trial (number={TOP.number})")

        store_confirmation(database, "known")
        with page.expect_response(re.compile(r"/api/studies/1\?")) as first_load:
            page.reload()
        assert f"Trial {WINNER.number} wins" in first_load.value.json()["note"]["body"]
        caption = get_caption(f"Best Trial (number={WINNER.number})")
        assert f"Confirmed. Trial {WINNER.number} wins" in caption
        assert f"Trial {TOP.number} had the highest search score" in caption
        assert page.locator("h3[data-mark='the confirmed winner']").inner_text() == "70.02"

        check_importances(page.locator("[data-figure=importances].js-plotly-plot"))
        assert page.locator("#graph-hyperparameter-importances").is_hidden()
        curves = get_traces(page.locator("#graph-intermediate-values.js-plotly-plot"), "scatter")
        assert [(curve["x"], curve["y"]) for curve in curves] == [
            ([1, 2, 3, 4, 5], [50, 55, 60, trial.value - 1, trial.value]) for trial in TRIALS
        ]

        page.goto(f"{url}dashboard/studies/1/analytics")
        check_contours(page.locator("#graph-contour.js-plotly-plot"))
        slices = get_traces(page.locator("#graph-slice.js-plotly-plot"), "scatter")
        assert sorted(slices[0]["y"]) == sorted(trial.value for trial in TRIALS)
        lines = {line["xTitle"]: line for line in slices if not line.get("text") and line["y"]}
        assert lines.keys() == {FEATURES, RATE}
        for name, line in lines.items():
            expected = [compute_true_score(WINNER.params | {name: value}) for value in line["x"]]
            assert line["y"] == pytest.approx(expected, abs=4 * NOISE)
        assert page.locator("#graph-rank").is_hidden()
        check_saved_file_name(page, page.locator("#graph-slice"), "known-slices.png")
        page.locator("[data-testid=SettingsIcon]").click()
        page.get_by_text("Plotly Color Scales").wait_for()
        assert page.get_by_text("Use Plotly Python library").is_hidden()
        page.keyboard.press("Escape")
        page.locator("[title='Dark Mode']").click()
        check_dark_and_narrow(page, page.locator("#graph-slice"), subplot_count=3)

        page.goto(f"{url}dashboard/studies/1/note")
        page.get_by_text("--set search.warm_start=known").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        page.goto(f"{url}dashboard/studies/2")
        assert f"In known: Trial {WINNER.number} wins" in get_caption("Best Trials")
        assert page.locator(".js-plotly-plot", has_text="Best Value").is_hidden()
        page.goto(f"{url}dashboard/studies/2/trials?numbers=0")
        page.get_by_text(f"Seed 1 of the search's trial {TOP.number}").wait_for()
        assert not re.search("export|Best Trial", page.inner_text("main"))
        assert page.locator("[data-testid=EditIcon]").is_hidden()

        page.goto(url)
        page.get_by_text("known.confirm-1").wait_for()
        write_buttons = page.locator("[aria-label$=' study'], button:has-text('Create')")
        assert [button.is_visible() for button in write_buttons.all()] == [False] * 5
        label = "bar => getComputedStyle(bar, '::after').content"
        assert page.locator("header .MuiToolbar-root").evaluate(label) == '"Read-only"'


def test_dashboard_drops_deleted_study_and_serves_winner_on_refresh(database, serve_dashboard):
    session, url = requests.Session(), serve_dashboard()
    session.trust_env = False
    session.get(f"{url}api/studies/1").raise_for_status()
    optuna.delete_study(study_name="known", storage=database.storage)
    other = [make_scored_trial(0, TOP.params, 55.0)]
    assert store_study(database, "known", DEFINITION, other).id == 1
    detail = session.get(f"{url}api/studies/1").json()
    assert [item["values"] for item in detail["trials"] + detail["best_trials"]] == [[55.0]] * 2
    assert "with 55.00 from one seed" in detail["note"]["body"]

    study = store_study(database, "later", DEFINITION, TRIALS)
    store_confirmation(database, "later")
    refresh = session.get(f"{url}api/studies/{study.id}?after={len(TRIALS)}").json()
    assert refresh["trials"] == []
    assert [item["number"] for item in refresh["best_trials"]] == [WINNER.number]


def test_dashboard_command_uses_new_data_path_after_move(empty_database):
    old, new = Path("old").resolve(), Path("new").resolve()
    (new / "runs").mkdir(parents=True)
    (new / "data.parquet").touch()
    paths = {"sources": {"train": [str(old / "data.parquet")]}, "state_folder": str(old / "runs")}
    store_study(empty_database, "moved", DEFINITION, TRIALS, **paths)
    detail = annotate_detail(Annotator(empty_database, new / "runs"), "moved")
    assert f'data.train=["{new}/data.parquet"]' in detail["note"]["body"]


def test_report_and_dashboard_name_collapsed_best_trial(empty_database):
    collapsed = make_scored_trial(0, TOP.params, 39.67)
    collapsed.stages[-1].scores = {"per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}}
    study = store_study(empty_database, "coil", DEFINITION, [collapsed])
    assert "trial 0 collapsed" in render_report([StudyView.read(study)], Workspace.locate().cache)
    detail = annotate_detail(Annotator(empty_database, Workspace.locate().directory), "coil", [0])
    (trial,) = detail["trials"]
    for text in (detail["note"]["body"], detail["pssp_opt"]["best"], trial["note"]["body"]):
        assert "collapsed: it predicts one state" in text


def test_failed_rendering_is_retried(empty_database, monkeypatch):
    store_study(empty_database, "one", DEFINITION, TRIALS[:1])
    annotator = Annotator(empty_database, Workspace.locate().directory)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(rendering, "generate_plots", lambda *_, **__: 1 / 0)
        annotate_detail(annotator, "one")
    assert "Trial 0 is the best" in annotate_detail(annotator, "one")["note"]["body"]


@pytest.mark.parametrize(
    ("option", "phrase"),
    [("--dir=absent", "there is no directory"), ("--storage=sqlite:///absent/a.db", "no database")],
)
def test_dashboard_rejects_missing_directory_or_database(option, phrase):
    error = run_command("dashboard", "--port", 0, option, status=2).stderr
    assert phrase in error
    assert option.partition("=")[0] in error
    assert not Path("absent").exists()


def test_render_cache_returns_stale_rendering_only_while_polling_running_study(monkeypatch):
    may_finish = threading.Event()

    def render_study(view):
        assert may_finish.wait(60)
        return RenderedStudy(f"{len(view.history)} {view.confirmation_result}", [])

    def get_note(trial_count, result=None, *, is_running):
        history = [*TRIALS[:trial_count]]
        history += [replace(TRIALS[-1], outcome=Outcome.RUNNING)] * is_running
        view = StudyView("known", DEFINITION, {}, history, Budget(99), {}, result)
        return render_cache.get_rendered_study("uid", view).note

    monkeypatch.setattr(rendering, "_render_study", render_study)
    render_cache = rendering.RenderCache()
    may_finish.set()
    assert get_note(1, is_running=True) == "2 None"
    may_finish.clear()
    assert get_note(2, is_running=True) == "2 None"
    may_finish.set()
    assert get_note(3, "result", is_running=True) == "4 result"
    assert get_note(5, "result", is_running=False) == "5 result"


def test_contours_are_blank_at_value_without_final_score():
    history = [
        replace(trial, outcome=Outcome.PRUNED) if trial.params[FEATURES] == 4 else trial
        for trial in TRIALS
    ]
    view = StudyView("known", DEFINITION, make_fake_metadata(1), history, Budget(1), {}, None)
    figure = plot_contours(view)
    surfaces = [trace for trace in figure.data if trace.type == "contour"]
    by_features = [surface for surface in surfaces if surface.x == (2, 4, 6, 8)]
    by_features = [surface.z for surface in by_features] + [
        list(zip(*surface.z, strict=True)) for surface in surfaces if surface.y == (2, 4, 6, 8)
    ]
    assert len(by_features) == 2
    for row in itertools.chain.from_iterable(by_features):
        assert [score is None for score in row] == [False, True, False, False]


def test_confusion_matrix_has_no_rates_for_unobserved_state():
    counts = [[3, 0, 1], [0, 0, 0], [2, 0, 2]]
    (heatmap,) = plot_confusion_matrix(
        {"data": "", "states": 3, "confusion": counts, "examples": []}
    ).data
    assert list(map(list, heatmap.z)) == [[75, 0, 25], [None] * 3, [50, 0, 50]]


def test_winner_note_exports_confirmed_weights(database):
    store_confirmation(database, "known")
    annotator = Annotator(database, Workspace.locate().directory)
    pages = annotate_detail(annotator, "known", [WINNER.number, TOP.number])["trials"]
    commands = [re.findall(r"pssp-opt export .*", page["note"]["body"]) for page in pages]
    assert commands == [
        ["pssp-opt export known --out known-model"],
        [f"pssp-opt export known --trial {TOP.number} --out known-trial-{TOP.number}"],
    ]
