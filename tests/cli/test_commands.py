"""The commands, from `run` to an exported model."""

import json
import os
import pty
import re
import shutil
import subprocess
import tomllib
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from pssp_opt import UserError, load_model, run_study
from tests.support.commands import PROGRAM, invoke_command, run_command, wait_until
from tests.support.inputs import write_study

STUDY = Path("study.toml")
SPACES = {"dlbls_ss": {"blstm.units": [4, 6]}, "oclstm": {"cnn.section_filters": [[2, 3], [3, 4]]}}


@pytest.mark.parametrize(
    ("model", "states", "database"),
    [
        ("dlbls_ss", 8, "sqlite"),
        ("oclstm", 3, "postgresql"),
        pytest.param("oclstm", 3, "sqlite", marks=pytest.mark.slow),
    ],
)
def test_export_reproduces_score_when_evaluated_and_retrained(
    model, states, database, tiny_file, request, monkeypatch
):
    if database == "postgresql":
        monkeypatch.setenv("PSSP_OPT_STORAGE", request.getfixturevalue("empty_postgres"))
    write_study(STUDY, tiny_file, model=model, space=SPACES[model], top={"states": states})
    output = run_command("run", STUDY).stdout
    assert re.search(rf"^\[2/2\] trial 1 \(random\) q{states} \d", output, re.MULTILINE)
    assert "\x1b" not in output
    best = json.loads(run_command("status", "study", "--json").stdout)["best"][0]
    run_command("export", "study", "--out", "model")
    shutil.rmtree("pssp-runs")

    scores = json.loads(run_command("evaluate", "model", f"{tiny_file}:valid", "--json").stdout)
    assert scores["tiny"][f"q{states}"] == pytest.approx(best["value"])
    assert {"q3", "q8", "sov3", "sov8", "residues"} <= scores["tiny"].keys()
    run_command("train", "model/config.toml", "--out", "again", env={"OMP_NUM_THREADS": "2"})
    assert load_model("again").description["validation"][f"q{states}"] == best["value"]


def test_export_needs_force_and_corrupt_model_fails_to_load(tiny_file):
    run_study(write_study(STUDY, tiny_file, trials=1))
    Path("model").mkdir()
    Path("model/notes.txt").write_text("mine")
    assert "--force" in run_command("export", "study", "--out", "model", status=2).stderr
    invoke_command("export", "study", "--out", "model", "--force")
    assert Path("model/notes.txt").read_text() == "mine"
    assert "QH" in invoke_command("evaluate", "model", tiny_file)

    weights = Path("model/weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(UserError, match="does not match its digest"):
        load_model("model")
    Path("model/model.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="Upgrade"):
        load_model("model")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run quickstrat", "Did you mean 'quickstart'"),
        ("run dlbls-ss", "--data"),
        ("run quickstart --data gone.parquet", "gone.parquet: no such data file"),
        ("run quickstart --set blstm.unit=3", "quickstart.*Did you mean 'blstm.units'"),
        ("run quickstart --gpus 0", "there is no GPU 0"),
        ("train quickstart --out model", "a study, not a config"),
        ("evaluate nowhere sample", "no readable model.json"),
        ("export missing --out model", "there is no study"),
    ],
)
def test_user_error_exits_with_status_2_and_one_message(arguments, cause):
    result = run_command(*arguments.split(), status=2)
    assert re.fullmatch(f"Error: .*{cause}.*\n", result.stderr)
    assert not Path("pssp-runs/studies.db").exists()


def test_version_matches_pyproject():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert run_command("--version").stdout == f"pssp-opt {project['version']}\n"


def test_init_writes_study_that_plan_estimates():
    run_command("init", "quickstart")
    assert "--force" in run_command("init", "quickstart", status=2).stderr
    plan = json.loads(
        run_command("plan", "quickstart.toml", "--json", "--set", "blstm.units=8").stdout
    )
    assert [stage["name"] for stage in plan["stages"]] == ["blstm", "sebtcn", "bls"]
    assert [round(stage["trainings"]) for stage in plan["stages"]] == [1, 3, 12]
    assert min(plan["seconds"], plan["memory_bytes"], plan["disk_bytes"]) > 0


def test_run_warns_of_long_cpu_study():
    result = run_command("run", "oclstm", "--data", "sample", "--trials", 5000, "--timeout", "1s")
    assert re.search(r"would take [\d.,]+ (weeks|days) or more", result.stderr)


@pytest.mark.slow
def test_terminal_shows_workers_epochs_best_score_and_time_left(tiny_file):
    write_study(STUDY, tiny_file, fixed={"first.sleep": 0.2, "first.epochs": 12})
    controller, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([PROGRAM, "run", STUDY], stdout=terminal, env=environment) as run:
        os.close(terminal)
        output = b""
        with suppress(OSError):
            while part := os.read(controller, 4096):
                output += part
    os.close(controller)
    assert run.returncode == 0
    for pattern in ("worker 0", r"first epoch \d+/12", r"best q8 \d", r"about \d+ s left"):
        assert re.search(pattern, output.decode())


def test_dashboard_serves_study_and_rejects_writes_and_foreign_hosts(tiny_file, start):
    server = start("dashboard", "--port", 0)
    address = wait_until(lambda: re.search(r"http://127.0.0.1:\d+/", server.log.read_text()))[0]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(path, **options):
        with direct.open(urllib.request.Request(address + path, **options)) as response:
            return response.read()

    assert json.loads(fetch("api/studies")) == {"study_summaries": []}
    best = run_study(write_study(STUDY, tiny_file)).best
    assert b"<html" in fetch("dashboard")
    detail = json.loads(fetch("api/studies/1"))
    assert detail["best_trials"][0]["values"] == [round(best.value, 4)]
    assert detail["objective_names"] == ["validation q8"]
    for options, code in (({"method": "DELETE"}, 405), ({"headers": {"Host": "example.org"}}, 403)):
        with pytest.raises(urllib.error.HTTPError) as error:
            fetch("api/studies/1", **options)
        assert error.value.code == code
