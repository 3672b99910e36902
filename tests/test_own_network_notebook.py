"""examples/own-network.ipynb, as stored and in a real kernel."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples/own-network.ipynb"


def test_stored_notebook_is_small_and_names_no_machine():
    text = NOTEBOOK.read_text()
    assert len(text) < 60_000
    assert not re.search(r"/(tmp|home|root|usr|work)/|'host'|\"error\"", text)


@pytest.mark.slow
def test_notebook_exports_a_confirmed_onnx_model(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=400).execute(cwd=tmp_path)
    description = json.loads((tmp_path / "own-model/model.json").read_text())
    assert (description["model"], description["inputs"]) == ("Net", ["embedding"])
    assert len(description["confirmed"]["scores"]) == 2
    assert description["test"]["mine"]["q3"] > 60
    printed = "".join(output.get("text", "") for output in notebook.cells[-2].outputs)
    assert float(re.search(r"difference from pssp-opt: (\S+)", printed)[1]) < 1e-4
    assert "application/vnd.plotly.v1+json" in notebook.cells[-1].outputs[-1].data
