"""The report and the dashboard, in a real browser."""

import json
import re
import shutil
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest
import requests

from pssp_opt import confirm_study, run_study
from pssp_opt.api.reports import build_study_figures, write_report
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import (
    create_or_join_study,
    open_search,
    read_latest_confirmation_result,
)
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports import confirmation_text
from pssp_opt.utils.files import get_resource_directory
from pssp_opt.workers.preparation import prepare_study
from tests.support.browser import get_dashboard_url, open_checked_page
from tests.support.commands import invoke_command, read_history, run_command, wait_until
from tests.support.inputs import sample_rows, write_rows, write_study
from tests.support.servers import get_role_url

pytestmark = pytest.mark.slow

NAME = "</script><script>alert(1)</script><img src=x onerror=alert(2)>"
CHAIN = "<script>alert(3)</script><b>"
SPACE = {
    "first.features": {"low": 2, "high": 6},
    "first.learning_rate": {"low": 0.01, "high": 0.1, "log": True},
    "second.optimizer": ["adam", "sgd"],
}


@pytest.fixture(scope="module")
def state_directory(tmp_path_factory):
    """A confirmed study, and studies with no trial, one trial and only failures."""
    directory = tmp_path_factory.mktemp("state")
    rows = [row | {"id": f"{CHAIN}{row['id']}"} for row in sample_rows()]
    data, study = write_rows(directory / "data.parquet", rows), directory / "study.toml"
    run_study(write_study(study, data, space=SPACE, trials=10), name=NAME, folder=directory)
    confirm_study(NAME, top=3, seeds=3, folder=directory)
    run_study(study, name="one", trials=1, folder=directory)
    failing = ("--name=failures", "--trials=2", "--set=first.fault='nan'")
    run_command("run", study, *failing, "--dir", directory, status=1)
    prepared = prepare_study(study, Workspace.locate(directory), "empty")
    with Database(Workspace.locate(directory).url) as database:
        create_or_join_study(database, "empty", prepared.definition, prepared.metadata)
    return directory


def read_confirmation_result(name, state_directory):
    with Database(Workspace.locate(state_directory).url) as database:
        return read_latest_confirmation_result(open_search(database, name))


def read_report(browser, state_directory, *arguments):
    """Generate and open a report. Return its text and the titles of the rendered plots."""
    invoke_command("report", *arguments, "--out", "report.html", "--dir", state_directory)
    url = Path("report.html").resolve().as_uri()
    with open_checked_page(browser, url) as page:
        page.goto(url)
        page.wait_for_function("() => !document.querySelector('.plot:not(.js-plotly-plot)')")
        rendered = page.locator("figure:has(.main-svg :is(.point, .js-line, .hm, .contour)) h3")
        assert rendered.count() == page.locator(".plot").count()
        assert not page.locator("body img").count()
        return page.inner_text("section"), rendered.all_inner_texts()


def test_report_starts_with_test_score_and_renders_every_plot(browser, state_directory):
    text, titles = read_report(browser, state_directory, NAME, "--with-sequences")
    assert text.startswith(NAME)
    result = read_confirmation_result(NAME, state_directory)
    name, scores, note = confirmation_text.select_headline_test(result)
    low, high = scores["intervals"]["q8"]
    headline = rf"Test Q8 on {re.escape(name)}\s+{scores['q8']:.2f} \[{low:.2f}, {high:.2f}\]"
    assert re.search(headline, text).start() < text.index(note) < text.index("wins, with a valid")
    assert text.index("wins, with a valid") < text.index("What to try next")
    assert confirmation_text.format_test_note(result).replace("`", "") in text
    assert f"A typical chain: {CHAIN}" in text
    assert len(titles) == 11


@pytest.mark.parametrize(
    ("name", "phrase", "title"),
    [
        ("empty", "No trial has completed yet", None),
        ("one", "pssp-opt confirm one", "Confusion matrix"),
        ("failures", "2 trial(s) failed, 2 of them because first diverged", "Workers"),
    ],
)
def test_report_renders_empty_single_trial_and_failed_studies(
    browser, state_directory, name, phrase, title
):
    text, titles = read_report(browser, state_directory, name)
    assert phrase in text
    assert titles[-1:] == ([title] if title else [])
    assert "Test sets" not in text


def test_python_figures_equal_report_figures(state_directory):
    page = write_report(
        NAME, "report.html", with_sequences=True, folder=state_directory
    ).read_text()
    rendered = re.findall(r'<script type="application/json">(.*?)</script>', page)
    figures = build_study_figures(NAME, folder=state_directory)
    assert [json.loads(figure.to_json()) for figure in figures.values()] == list(
        map(json.loads, rendered)
    )
    assert list(figures)[:2] == ["finalists", "progress"]
    assert build_study_figures("empty", folder=state_directory) == {}


def test_report_compares_several_studies(browser, state_directory):
    text, titles = read_report(browser, state_directory, NAME, "one", "empty")
    assert text.startswith("3 studies side by side")
    assert text.count(NAME) > 1
    assert titles[:2] == ["Best score against time", "Accuracy against cost"]


def test_dashboard_shows_notes_graphs_and_configs(browser, state_directory, start):
    url = get_dashboard_url(start("dashboard", "--port", 0, "--dir", state_directory))
    best = read_history(NAME, state_directory)[
        read_confirmation_result(NAME, state_directory)["winner"]["trial"]
    ]
    with open_checked_page(browser, url) as page:
        page.goto(f"{url}dashboard/studies/1")
        page.locator("[id='user-defined-plot:pssp-opt-1'] .point").first.wait_for()
        page.get_by_text(f"Best Trial (number={best.number})").wait_for()
        page.goto(f"{url}dashboard/studies/1/note")
        page.get_by_text("What to try next").wait_for()
        assert NAME in page.inner_text("main")
        page.goto(f"{url}dashboard/studies/1/trials?numbers={best.number}")
        page.get_by_text("which the confirmed scores belong to").wait_for()
        link = page.locator("a[href*='/artifacts/']").first.get_attribute("href")
        config = tomllib.loads(page.request.get(url + link.lstrip("/")).text())
        assert config["fixed"].items() >= best.params.items()
        for study_id in (3, 4, 5):
            page.goto(f"{url}dashboard/studies/{study_id}/note")
            page.get_by_text("What to try next").wait_for()


def test_dashboard_starts_on_empty_database_and_shows_running_trial(browser, tiny_file, start):
    url = get_dashboard_url(start("dashboard", "--port", 0))
    with open_checked_page(browser, url) as page:
        page.goto(url)
        page.get_by_placeholder("Search study").wait_for()
        slow = {"first.sleep": 0.2, "first.epochs": 999}
        start("run", write_study(Path("study.toml"), tiny_file, fixed=slow))
        wait_until(lambda: read_history() and read_history()[0].progress > 1)
        page.goto(f"{url}dashboard/studies/1/trials?numbers=0")
        page.get_by_text("of 999 epoch(s)").wait_for()


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_nginx_proxy_serves_read_only_dashboard_after_login(postgres, tiny_file, start, tmp_path):
    worker, reader = (
        get_role_url(postgres, role).format_with_password()
        for role in ("pssp_worker", "pssp_reader")
    )
    run_study(write_study(Path("study.toml"), tiny_file, trials=1), name="served", storage=worker)
    url = get_dashboard_url(start("dashboard", "--port", 0, env={"PSSP_OPT_STORAGE": reader}))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    certificate = (
        "req -x509 -newkey ed25519 -nodes -keyout key.pem -out certificate.pem -subj /CN=a"
    )
    subprocess.run(
        ["openssl", *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True
    )
    Path("htpasswd").write_text("ada:{PLAIN}secret\n")
    site = (get_resource_directory("dashboards") / "nginx.conf").read_text()
    for old, new in {
        "/etc/pssp-opt": tmp_path,
        "443": f"127.0.0.1:{port}",
        "http://127.0.0.1:8080": url[:-1],
    }.items():
        site = site.replace(old, str(new))
    temp_paths = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}\n"
        f"http {{ access_log off; {temp_paths}\n{site} }}"
    )
    nginx = subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        wait_until(Path("pid").exists)
        session, proxy = requests.Session(), f"https://127.0.0.1:{port}"
        session.trust_env, session.verify = False, "certificate.pem"
        assert session.get(proxy).status_code == 401
        session.auth = ("ada", "secret")
        assert session.get(proxy).url == f"{proxy}/dashboard"
        studies = json.loads(session.get(f"{proxy}/api/studies").text)["study_summaries"]
        (study_id,) = (study["study_id"] for study in studies if study["study_name"] == "served")
        assert "Trial 0 is the best" in session.get(f"{proxy}/api/studies/{study_id}").text
        assert session.delete(f"{proxy}/api/studies/{study_id}").status_code == 405
    finally:
        nginx.terminate()
        nginx.wait()
