"""Oversized input is rejected with a stated limit."""

import re
import subprocess
import sys

import pytest

from pssp_opt import UserError, confirm_study, run_study
from pssp_opt.config.documents import read_document
from pssp_opt.config.model_config import get_model_hyperparameters
from pssp_opt.config.toml_parsing import parse_overrides
from pssp_opt.models.registry import BUILT_IN
from tests.support.commands import invoke_command
from tests.support.files import write_file

DIGITS, DOTS = "9" * 6000, ".".join("a" * 100_001)
MODEL = 'model = "dcrnn"\n'
# Runs each argument as a command line, and prints its exit status.
RUN_COMMANDS = """
import sys
from pssp_opt.cli.main import main
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as error:
        print(error.code)
"""


def test_commands_reject_oversized_input_with_one_short_message_within_4_gb():
    write_file("seed.toml", f"{MODEL}seed = {DIGITS}")
    write_file("dots.toml", f"{MODEL}{DOTS} = 1")
    causes = {
        "plan quickstart --set blstm.units=2000000000": "at most 100,000",
        "run shufflenet-ss --set shufflenet.blocks=500000000": "at most 100,",
        "run seed.toml": "thousands of digits",
        "run dots.toml": "over 32 parts",
    }
    # The memory limit needs a new interpreter, so the commands share one.
    command = ["prlimit", f"--data={4 * 10**9}", sys.executable, "-c", RUN_COMMANDS, *causes]
    result = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert result.stdout.split() == ["2"] * len(causes), result.stderr
    pattern = "".join(f"Error: .{{0,200}}{cause}.{{0,200}}\n" for cause in causes.values())
    assert re.fullmatch(pattern, result.stderr)


@pytest.mark.parametrize(
    "line",
    [
        f"seed = 0x{DIGITS}",
        f"[{DOTS}]",
        f"[fixed]\nx = {{ {DOTS} = 1 }}",
        " . ".join(['"a"', "'b'"] * 30_000) + " = 1",
        f"seed = {'[' * 50_000}",
        f"seed = {'[' * 100}{']' * 100}",
    ],
    ids=lambda line: line[:12],
)
def test_oversized_toml_is_rejected(line):
    with pytest.raises(UserError, match="limit"):
        read_document(write_file("given.toml", MODEL + line))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (f"seed={DIGITS}", "limit"),
        ("blstm.units=100000", "limit is 500.0 GB"),
        ("space.blstm.layers={low=1,high=90000}", "at most 100,"),
        (f"space.blstm.units={list(range(1, 2000))}", "over 1,000 choices"),
        (f"search.grace={'9' * 20}s", "at most 1,000 years"),
    ],
    ids=lambda value: value[:20],
)
def test_oversized_override_is_rejected(change, cause):
    with pytest.raises(UserError, match=cause):
        run_study("quickstart", changes=parse_overrides([change]))


def test_oversized_keyword_or_option_is_rejected():
    for action in (
        lambda: run_study("quickstart", changes={"seed": 10**6000}),
        lambda: confirm_study("quickstart", seeds=10**9),
        lambda: invoke_command("cache", "clean", "--keep", DIGITS),
        lambda: invoke_command("train", "dcrnn", "--out=m", "--set=dcrnn.units=100000"),
    ):
        with pytest.raises(UserError, match=r"limit|2 to 100 seeds|not a size"):
            action()


@pytest.mark.parametrize("model", BUILT_IN)
def test_every_integer_hyperparameter_has_upper_bound(model):
    counts = {
        n: s
        for n, s in get_model_hyperparameters(model).items()
        if s.kind in (int, tuple[int, ...])
    }
    assert [name for name, spec in counts.items() if spec.high is None] == []
