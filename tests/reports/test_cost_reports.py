"""A study with a cost, and enqueued trials, in `status`, the report, the dashboard and SQL."""

import json
import shlex
from dataclasses import replace

import optuna
import pytest

from benchmarks.simulated_studies import build_confirmation_result, propose_next_run
from pssp_opt.config.toml_parsing import parse_overrides
from pssp_opt.database.trial_rows import reject_waiting_trial
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports import confirmation_text
from pssp_opt.reports.advice.commands import format_widening_command
from pssp_opt.reports.advice.next_steps import build_advice
from pssp_opt.reports.overview import describe_result, generate_plots
from pssp_opt.reports.paper.methods import build_methods
from pssp_opt.reports.paper.tables import render_latex_tables
from pssp_opt.reports.pareto_front import build_pareto_front_rows
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.enqueued import EnqueuedTrial
from pssp_opt.utils.files import get_resource_directory
from tests.reports.confirmations import store_confirmation_runs
from tests.support.browser import open_checked_page
from tests.support.commands import invoke_command
from tests.support.histories import make_definition, make_stage, make_trial, store_study
from tests.support.releases import connect

DEFINITION = replace(make_definition(), objectives=["q3", "parameters"])
# Trials 2, 4 and 1 are the Pareto front, and trial 4 is within 0.3 of the best.
POINTS = [(70.0, 5000), (72.0, 9000), (68.0, 1000), (67.0, 2000), (71.8, 3000)]


def store_cost_study(database):
    history = []
    for number, (score, size) in enumerate(POINTS):
        stages = (
            make_stage("first", number, [60.0, 61.0]),
            make_stage("second", number, [65.0, score]),
        )
        stages[0].parameters = size
        history.append(make_trial(number, *stages, proposed_by="random"))
    return store_study(database, "small", DEFINITION, history)


@pytest.fixture
def study():
    with Workspace.locate().open_writable_database() as database:
        yield store_cost_study(database)


def test_status_lists_pareto_front_by_ascending_cost(study):
    status = json.loads(invoke_command("status", "small", "--json"))
    assert status["objectives"] == ["q3", "parameters"]
    assert [trial["number"] for trial in status["front"]] == [2, 4, 1]
    rows = [line.split()[:3] for line in invoke_command("status", "small").splitlines()[-3:]]
    assert rows == [["2", "68.00", "1,000"], ["4", "71.80", "3,000"], ["1", "72.00", "9,000"]]


def test_status_lists_waiting_and_rejected_enqueued_trials(study):
    optuna_study = optuna.load_study(
        study_name="small", storage=Workspace.locate().url.format_with_password()
    )
    for dropout in (0.25, 7):
        optuna_study.enqueue_trial({"first.dropout": dropout})
    with study.lock() as connection:
        rejected = EnqueuedTrial(6, {"first.dropout": 7}, "it is not in [space].")
        reject_waiting_trial(study.database.storage, connection, study.id, rejected)
    status = json.loads(invoke_command("status", "small", "--json"))
    assert status["waiting"] == [{"number": 5, "params": {"first.dropout": 0.25}, "reason": ""}]
    *_, waiting, rejected, advice = (
        " ".join(s.split()) for s in invoke_command("status").splitlines()
    )
    assert waiting == "5 first.dropout=0.25 waiting"
    assert rejected == "6 first.dropout=7 refused: it is not in [space]."
    assert "`run` it with more budget" in advice


def test_figure_advice_table_and_methods_agree_on_pareto_front(study):
    view = StudyView.read(study)
    dominated, front, best = next(generate_plots(view)).figure.data
    assert list(zip(front.y, front.x, strict=True)) == [POINTS[n] for n in (2, 4, 1)]
    assert (dominated.x, best.x) == ((5000, 2000), (9000,))
    (cheaper,) = (item for item in build_advice(view) if "--within" in item.command)
    assert "trial 4 scored 0.20 less than trial 1, with 3,000 parameters" in cheaper.text
    assert r"4 & 71.80 & 0.20 & 3,000 \\" in render_latex_tables(view)["front"]
    text = build_methods(view).text
    assert "maximise the validation Q3 and minimise the number of parameters" in text
    assert "3 configurations, scoring from 68.00 with 1,000 parameters to 72.00 with 9,000" in text


def confirm_cheaper_trial(view):
    """Return a confirmation with a tolerance, which trial 4 wins, and its runs."""
    finalists, runs = [view.history[number] for number in (1, 4, 0)], []
    confirmation = Confirmation.from_study(DEFINITION, finalists, 2, [], 0.3, 72.0)
    while params := propose_next_run(confirmation, runs):
        score = POINTS[params["trial"]][0] + params["seed"] / 10
        stages = (make_stage(name, len(runs), [score]) for name in DEFINITION.stages)
        runs.append(make_trial(len(runs), *stages, params=params))
    return confirmation, runs


def test_winner_selected_by_cost_is_not_described_as_best(study):
    view = StudyView.read(study)
    confirmation, runs = confirm_cheaper_trial(view)
    view = replace(view, confirmation_result=build_confirmation_result(confirmation, runs))
    summary = " ".join(confirmation_text.describe_confirmation(view.confirmation_result))
    assert "within 0.3 of the best, trial 1, which leads it by 0.20" in summary
    assert summary.endswith("in the search cost 9,000 parameters against its 3,000.")
    assert describe_result(view)[-1].startswith("The Pareto front has 3 trials")
    outcomes = [
        (row[0], row[5])
        for row in confirmation_text.build_finalist_rows(view.confirmation_result)[1:]
    ]
    assert outcomes == [(4, "winner"), (1, "costlier"), (0, "behind")]
    assert (
        "the cheapest one whose mean validation Q3 was within 0.3 points"
        in build_methods(view).text
    )
    assert not any("--within" in item.command for item in build_advice(view))
    stale = replace(
        view, confirmation_result=view.confirmation_result | {"best_search_score": 71.0}
    )
    assert build_advice(stale)[0].command.endswith("confirm small --within 0.3")


def test_collapsed_trial_on_pareto_front_is_marked(study):
    view = StudyView.read(study)
    view.history[2].stages[-1].scores = {"per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}}
    rows = build_pareto_front_rows(DEFINITION, view.history)[1:]
    assert [row[0] for row in rows] == ["2 (collapsed)", 4, 1]
    assert "trial 2 (68.00, 1,000 parameters, collapsed)" in " ".join(describe_result(view))


def test_advice_reports_unconverged_winner(study):
    view = StudyView.read(study)
    view = replace(view, definition=replace(DEFINITION, fixed={"second.epochs": 2}))
    assert any(item.text.startswith("second was still improving") for item in build_advice(view))


def test_widening_command_keeps_objectives_and_sampler_options(study):
    options = {"x0": {"first.dropout": 0.1}, "independent_sampler": {"name": "RandomSampler"}}
    definition = replace(DEFINITION, sampler="CmaEsSampler", sampler_options=options)
    command = format_widening_command(replace(StudyView.read(study), definition=definition), {})
    overrides = parse_overrides(shlex.split(command)[5::2])
    assert overrides["search.objectives"] == ["q3", "parameters"]
    assert overrides["search.sampler_options"] == options


def test_leaderboard_view_has_one_row_with_cost_per_trial(empty_postgres):
    with Workspace.locate(storage=empty_postgres).open_writable_database() as database:
        store_cost_study(database)
    with connect(empty_postgres) as connection:
        connection.execute((get_resource_directory("sql") / "views.sql").read_text())
        rows = connection.execute("SELECT score, cost FROM pssp_leaderboard ORDER BY place")
        assert rows.fetchall() == sorted(POINTS, reverse=True)


@pytest.mark.slow
def test_dashboard_shows_pareto_front(study, browser, serve_dashboard):
    url = serve_dashboard()
    with open_checked_page(browser, url) as page:
        page.goto(f"{url}dashboard/studies/1")
        caption = page.locator("h6[data-caption]").get_attribute("data-caption")
        assert "The cheapest within 0.3 of the best is trial 4 (71.80, 3,000 parameters)" in caption
        page.locator(".js-plotly-plot", has_text="dominated").wait_for()
        page.locator("#graph-pareto-front .point").first.wait_for()
        fills = page.locator("#graph-pareto-front .point").evaluate_all(
            "points => points.map(point => point.style.fill)"
        )
        assert fills == ["rgb(168, 176, 184)"] * 2 + ["rgb(213, 94, 0)"] * 3
        best = page.request.get(f"{url}api/studies/1").json()["best_trials"]
        assert sorted(tuple(item["values"]) for item in best) == sorted(
            POINTS[n] for n in (2, 4, 1)
        )

        store_confirmation_runs(study, *confirm_cheaper_trial(StudyView.read(study)))
        page.reload()
        winner = page.locator("h5[data-mark='the confirmed winner']")
        assert winner.inner_text() == "Trial 4"
        assert page.locator("main h5").all_inner_texts() == ["Trial 4", "Trial 1", "Trial 2"]
        assert "[71.95, 3000]" in page.locator("main li").first.inner_text()
        first_plot = page.locator("#graph-pareto-front")
        assert winner.bounding_box()["y"] < 450 < first_plot.bounding_box()["y"]
