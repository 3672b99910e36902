"""Parsing command-line arguments, and the commands that the output suggests."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from pssp_opt import UserError, run_study
from pssp_opt.config.toml_parsing import parse_overrides
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.search.space.search_space import read_dimension, validate_value_in_dimension
from tests.support.commands import invoke_command
from tests.support.inputs import write_study


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (".1", 0.1),
        ("-.5e-2", -0.005),
        ("1.", 1.0),
        ("1.e-3", 0.001),
        ("{low=.1,high=1.}", {"low": 0.1, "high": 1.0}),
        ("[\".1\", '2.', .25, 1_000.5]", [".1", "2.", 0.25, 1000.5]),
        ("./v.1/set.parquet", "./v.1/set.parquet"),
        (".1.2", ".1.2"),
        (".", "."),
    ],
)
def test_decimal_point_needs_no_zero(text, expected):
    assert parse_overrides([f"key={text}"]) == {"key": expected}


def test_float_choice_matches_despite_rounding():
    spec, choices = HyperparameterSpec(float, low=0, high=1), np.linspace(0, 0.5, 6).tolist()
    dimension = read_dimension(spec, {"choices": choices})
    assert validate_value_in_dimension(spec, dimension, 0.3) == choices[3] != 0.3
    with pytest.raises(UserError, match=r"is not in \[space\]"):
        validate_value_in_dimension(spec, dimension, 0.3001)


@pytest.mark.parametrize("url", ["sqlite://results/search.db", "sqlite://search.db"])
def test_sqlite_url_with_two_slashes_is_rejected(tiny_file, url):
    with pytest.raises(UserError, match="needs three slashes"):
        run_study(write_study(Path("study.toml"), tiny_file, trials=1), storage=url)
    assert not list(Path().rglob("*.db"))


def test_printed_commands_repeat_state_directory(tiny_file):
    def parse_command(label, output):
        return shlex.split(re.search(rf"{label} it with: pssp-opt ([^[\n]*)", output)[1])

    study_file = write_study(Path("study.toml"), tiny_file, trials=1)
    run_output = invoke_command("run", study_file, "--dir", "other directory")
    confirm_output = invoke_command(*parse_command("Check", run_output), "--seeds", 2)
    for output in (run_output, confirm_output):
        assert "of the confirmed winner" in invoke_command(
            *parse_command("Export", output), "--force"
        )
    assert not Path("pssp-runs").exists()
