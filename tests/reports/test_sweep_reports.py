"""Sweeps in the report, the dashboard and the paper."""

import json
import re
import shlex
from pathlib import Path

import pytest

import pssp_opt
from tests.reports.test_paper import compile_latex, require_programs
from tests.support.browser import open_checked_page
from tests.support.commands import invoke_command
from tests.support.inputs import write_study
from tests.support.sweeps import assert_plot_shows_sweep

SPACE = {
    "first.learning_rate": {"low": 1e-5, "high": 0.1, "log": True},
    "second.optimizer": ["adam", "sgd"],
    "second.features": [2, 4],
}


@pytest.fixture(scope="module")
def swept_directory(tmp_path_factory, tiny_file):
    """A state directory with a study, its advice before any sweep, and its sweep's JSON."""
    root = tmp_path_factory.mktemp("swept")
    path = write_study(root / "study.toml", tiny_file, space=SPACE, trials=2)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(root)
        study = pssp_opt.create_study(path)
        study.run(progress=False)
        study.report("before.html")
        options = ["--over=first.learning_rate", "--over=second.optimizer,second.features"]
        options += ["--seeds=2", "--max-seeds=2", f"--test={tiny_file}", "--json"]
        Path("sweep.json").write_text(invoke_command("sweep", "study", *options))
    return root


@pytest.fixture
def result(swept_directory, monkeypatch):
    monkeypatch.setenv("PSSP_OPT_DIR", str(swept_directory / "pssp-runs"))
    return json.loads((swept_directory / "sweep.json").read_text())


def test_inconclusive_study_is_advised_to_sweep_with_the_cost(swept_directory, result):
    before = (swept_directory / "before.html").read_text()
    match = re.search(r"A sweep measures that, in about \d.*? 3 seeds\. <code[^>]*>(.*?)<", before)
    # Two of the three seeds are cached by now.
    cost = invoke_command(*shlex.split(match[1])[1:], "--dry-run")
    assert "7 configs on 3 seeds. To train: 5 first, 7 second" in cost
    study = pssp_opt.load_study("study")
    assert "A sweep measures" not in study.report("after.html").read_text()
    # Two trials alone give no importances.
    assert list(study.figures())[:2] == ["sweep", "sweep-second-optimizer-second-features"]
    assert "importances" in study.figures()


@pytest.mark.parametrize("name", ["study", "study.sweep-1"])
def test_report_shows_the_numbers_of_the_json_first(browser, result, name):
    invoke_command("report", name, "--out=report.html")
    with open_checked_page(browser, "file:") as page:
        page.goto(Path("report.html").resolve().as_uri())
        page.locator(".plot .main-svg").first.wait_for()
        assert_plot_shows_sweep(page.locator(".plot").first, result)
        cells = page.locator(".plot").nth(1).evaluate("plot => plot.data[0].z.flat()")
        assert cells == result["grids"][0]["validation"]["q8"]["means"]
        for key, curve in result["hyperparameters"].items():
            row = page.locator("tbody tr", has_text=key).filter(has_text="[").first
            assert f"{curve['effect']:.2f} [" in row.inner_text()


@pytest.mark.slow
def test_dashboard_shows_the_numbers_of_the_json_first(browser, result, serve_dashboard):
    url = serve_dashboard()
    with open_checked_page(browser, url) as page:
        for study_id in (1, 2):
            page.goto(f"{url}dashboard/studies/{study_id}")
            page.locator('[data-figure="sweep"] .main-svg').first.wait_for()
            assert_plot_shows_sweep(page.locator("[data-figure]").first, result)


@pytest.mark.slow
@require_programs("chromium", "pdflatex", "bibtex", "pdftotext")
def test_paper_has_each_curve_with_q3_and_q8(result):
    Path("paper/figures").mkdir(parents=True)
    Path("paper/figures/sweep-second-features.svg").touch()
    Path("paper/figures/sweep-mine.pdf").touch()
    invoke_command("paper", "study.sweep-1", "--out=paper", "--force")
    assert sorted(path.stem for path in Path("paper/figures").iterdir()) == [
        "sweep-first-learning-rate",
        "sweep-mine",
        "sweep-second-features",
        "sweep-second-optimizer",
        "sweep-second-optimizer-second-features",
    ]
    text = compile_latex(Path("paper"), "preview")
    curve = result["hyperparameters"]["first.learning_rate"]
    for curves in (curve["validation"], curve["test"]["tiny"]):
        assert all(
            f"{mean:.2f}[" in text for name in ("q3", "q8") for mean in curves[name]["means"]
        )


def test_methods_paragraph_describes_the_sweep(result):
    text = pssp_opt.load_study("study").methods().text
    assert "Around the selected configuration, we varied first.learning_rate (1e-5, " in text
    assert "second.optimizer (adam, sgd; 2 seeds)" in text
    assert "crossed second.optimizer and second.features in a grid" in text
    assert "Tukey's range test (Tukey 1949)" in text
    assert "scored no test set" not in text
