"""The commands of the tutorial's page, and its notebook in a kernel, each outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import pssp_opt
from tests.support.browser import launch_chromium, open_checked_page
from tests.support.commands import run_command
from tests.support.files import read_directory_contents
from tests.support.fork_server import PROGRAM
from tests.support.inputs import PLUGIN_DIRECTORY
from tests.support.sweeps import assert_plot_shows_sweep

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/tutorial.md").read_text()
NOTEBOOK = ROOT / "examples/tutorial.ipynb"
GAP = "..."
TIMES = ["predict_ms", "train_seconds"]
RUN_SPECIFIC_KEYS = {*TIMES, "cheapest", "source", "scored_on"}
"""The keys of a confirmation result that depend on the clock or the directory."""
PLAIN_COMMAND = re.compile(r"pssp-opt [\w ./=-]+")
"""A command in which a shell would interpret nothing but the spaces."""

# Whether these lines appear depends on the machine's speed, or on a score's last digits.
OPTIONAL_LINE = re.compile(
    r"Searching \d|.* was still improving|Its search score|It cannot be told|It is clearly ahead"
)


def find_code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)


def parse_documented_outputs():
    """Return each command on the page, with the output below it."""
    steps = (
        step for block in find_code_blocks("console") for step in re.split(r"(?m)^\$ ", block)[1:]
    )
    return dict(step.split("\n", 1) for step in steps)


def normalize_output(text):
    """Return `text` without what differs between machines: numbers, widths and trial outcomes."""
    text = re.sub(r"\((near prior|random)\)", "(drawn)", text)
    text = re.sub(r"\b(tied|behind)\b", "loser", text)
    text = re.sub(r"(?m),[HEC],(?=[\d.,]+$)", ",state,", text)
    text = re.sub(r"(?<![A-Za-z])\d+([.,]\d+)*", "#", text)
    return " ".join(re.sub(r"# min\b", "# s", text).split())


def list_deterministic_lines(output):
    return [
        normalize_output(line)
        for line in output.splitlines()
        if line.strip() and not OPTIONAL_LINE.match(line)
    ]


def is_matching_output(output, documented):
    """Return whether `output` has the documented lines in order, and others only at a gap."""
    lines = list_deterministic_lines(documented)
    pattern = "".join("(.*\n)*" if line == GAP else re.escape(line) + "\n" for line in lines)
    return bool(
        re.fullmatch(pattern, "".join(line + "\n" for line in list_deterministic_lines(output)))
    )


def make_directory(path):
    path.mkdir()
    shutil.copy(ROOT / "examples/example_files.py", path)
    return path


def run_page_commands(directory):
    for text in find_code_blocks("toml"):
        (directory / text.splitlines()[0].removeprefix("# ")).write_text(text)
    outputs = {}
    for line in parse_documented_outputs():
        arguments = line.split()[1:]
        process = subprocess.run(
            # Without a shell, the fork server can start the command.
            [PROGRAM, *arguments] if PLAIN_COMMAND.fullmatch(line) else ["/bin/sh", "-c", line],
            cwd=directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=400,
        )
        assert process.returncode == 0, f"$ {line}\n{process.stdout}"
        outputs[line] = process.stdout
    return outputs


def list_output_kinds(notebook):
    """Return, for each code cell, its output types and the formats of its displayed value."""
    return [
        {kind for output in cell.outputs for kind in output.get("data", [output.output_type])}
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


def drop_run_specific_keys(value):
    if isinstance(value, dict):
        return {key: drop_run_specific_keys(value[key]) for key in value.keys() - RUN_SPECIFIC_KEYS}
    return [drop_run_specific_keys(item) for item in value] if isinstance(value, list) else value


def test_output_matching_detects_changed_lines():
    documented = "...\nTrial  Q3\n0      81.04\nFinished with 8 config(s).\n"
    actual = "Data\nTrial Q3\n11 79.5\nFinished with 9 config(s).\n"
    assert is_matching_output(actual, documented)
    for old, new in [("Q3", "Q8"), ("79.5", "79.5 3"), ("Finished", "Ended"), (").\n", ").\nOK\n")]:
        assert not is_matching_output(actual.replace(old, new), documented)


def test_stored_notebook_is_small_and_names_no_machine():
    text = NOTEBOOK.read_text()
    assert len(text) < 60_000
    assert not re.search(r"/(tmp|home|root|usr)/|'host'", text)
    assert not any(
        "error" in kinds for kinds in list_output_kinds(nbformat.reads(text, as_version=4))
    )


@pytest.mark.slow
@pytest.mark.long
def test_page_outputs_match_and_notebook_gives_equal_results(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    entries = [e for e in os.environ["PYTHONPATH"].split(os.pathsep) if e != str(PLUGIN_DIRECTORY)]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(entries))
    shell, python = directories = [make_directory(tmp_path / name) for name in ("shell", "python")]

    outputs = run_page_commands(shell)
    for line, documented in parse_documented_outputs().items():
        assert is_matching_output(outputs[line], documented), f"$ {line}\n{outputs[line]}"
    quoted = " ".join(re.findall(r"(?m)^> (.*)", PAGE)).removesuffix(GAP).split(GAP)
    for sentence in quoted:
        assert normalize_output(sentence) in normalize_output(
            (shell / "paper/methods.txt").read_text()
        )

    monkeypatch.chdir(shell)
    swept = json.loads(run_command("sweep", "first.sweep-1", "--json").stdout)
    with launch_chromium() as browser, open_checked_page(browser, "file:") as page:
        page.goto((shell / "report.html").as_uri())
        page.locator(".plot .main-svg").first.wait_for()
        assert_plot_shows_sweep(page.locator(".plot").first, swept)

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    stored_kinds = list_output_kinds(notebook)
    NotebookClient(notebook, timeout=400).execute(cwd=python)
    assert list_output_kinds(notebook) == stored_kinds

    (dataset_path,) = (python / "pssp-runs/datasets").rglob("*.parquet")
    chains = pssp_opt.read_data(shell / "mine.parquet")
    pd.testing.assert_frame_equal(pssp_opt.read_data(dataset_path), chains)

    studies = [
        pssp_opt.load_study("first", folder=directory / "pssp-runs") for directory in directories
    ]
    trials = [study.trials_dataframe().drop(columns=TIMES) for study in studies]
    pd.testing.assert_frame_equal(*trials, check_exact=True)
    assert list(trials[0].query("proposed_by == 'queue'").outcome) == ["complete"]

    by_shell, by_python = (drop_run_specific_keys(study.verdict) for study in studies)
    assert by_shell == by_python
    assert by_shell["test"]["mine"]["q3"] > 75
    assert by_shell["test"]["mine"]["related"] == 0

    assert studies[1].sweep(over="conv_lstm.units", max_seeds=3) == swept

    weights = [
        read_directory_contents(directory / "model")["weights.safetensors"]
        for directory in directories
    ]
    assert weights[0] == weights[1]

    written = pd.concat(map(pd.read_csv, sorted(shell.glob("predictions/*"))), ignore_index=True)
    # The command rounds its probabilities.
    pd.testing.assert_frame_equal(pd.read_csv(python / "predictions.csv"), written, atol=1e-3)

    for name in ("tables/tests.tex", "tables/space.tex", "tables/fixed.tex", "references.bib"):
        assert (python / "paper" / name).read_text() == (shell / "paper" / name).read_text()
    for directory in directories:
        assert f"{by_shell['test']['mine']['q3']:.2f}" in (directory / "report.html").read_text()
