"""Write this directory's fixtures with commit 1dead44. README.md gives the command."""

import argparse
import json
import runpy
import shutil
import signal
import subprocess
import tarfile
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import optuna
import tomli_w
from sqlalchemy import make_url

HERE = Path(__file__).resolve().parent
FIRST_RELEASE = HERE.with_name("0.1.0")
HELPERS = runpy.run_path(str(FIRST_RELEASE / "write.py"))
DATA = HELPERS["DATA"]

CONV_LSTM = {
    "conv_lstm.units": 6,
    "conv_lstm.blocks": 1,
    "conv_lstm.epochs": 6,
    "conv_lstm.batch_residues": 150,
}
# Every key that is left out has the release's default: a race, a prior and averaged weights.
FILES = {
    "paused": {
        "model": "dlbls_ss",
        "data": DATA,
        "search": {"trials": 12},
        "space": {"blstm.learning_rate": {"low": 1e-4, "high": 0.05, "log": True}},
        "fixed": HELPERS["DLBLS"] | {"blstm.epochs": 16, "bls.enhancement_nodes": 20},
        "queue": [{"blstm.learning_rate": 0.03}],
    },
    "confirmed": {
        "model": "conv_lstm",
        "data": DATA,
        "search": {"trials": 3},
        "space": {"conv_lstm.learning_rate": {"low": 0.005, "high": 0.03, "log": True}},
        "fixed": CONV_LSTM,
    },
    "window": {
        "model": "window_net",
        "data": DATA,
        "search": {"trials": 1},
        "space": {"window.learning_rate": {"low": 0.005, "high": 0.03, "log": True}},
        "fixed": {"window.filters": 4, "window.epochs": 6, "window.batch_residues": 150},
    },
    "ensemble": {
        "model": "conv_lstm",
        "ensemble": 2,
        "data": DATA,
        "fixed": CONV_LSTM | {"conv_lstm.learning_rate": 0.02},
    },
}
STUDIES = ("paused", "confirmed", "window")
CONFIRM = ["confirm", "confirmed", "--top", "2", "--seeds", "2", "--json"]
MODELS = {
    "winner": ["export", "confirmed"],
    "refit": ["export", "confirmed", "--refit"],
    "ensemble": ["train", "ensemble.toml"],
    "plug-in": ["export", "window"],
}


def create_project(program, directory):
    project = HELPERS["Project"](program, directory)
    project.env |= {"PYTHONPATH": str(FIRST_RELEASE / "plug-in"), "PYTHONDONTWRITEBYTECODE": "1"}
    return project


def write_project_files(project):
    """Write the study files, and import the first release's datasets again."""
    (output_directory := HERE / "project").mkdir()
    for name in ("proteins.parquet", "held-out.parquet"):
        project.run(
            "data", "import", FIRST_RELEASE / "project" / name, "--out", output_directory / name
        )
    for name, content in FILES.items():
        (output_directory / f"{name}.toml").write_text(tomli_w.dumps(content))


def interrupt_race(project):
    """Send SIGINT once three configs are paused, before the race trains its finishers."""
    process = project.start("run", "paused.toml")
    storage, paused_count = optuna.storages.RDBStorage(project.url, skip_table_creation=True), 0
    while paused_count < 3:
        assert process.poll() is None
        time.sleep(0.02)
        with suppress(KeyError):
            trials = storage.get_all_trials(storage.get_study_id_from_name("paused"))
            paused_count = sum(trial.user_attrs.get("outcome") == "paused" for trial in trials)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 128 + signal.SIGINT


def write_studies(project):
    shutil.copytree(HERE / "project", project.folder, dirs_exist_ok=True)
    project.run("run", "confirmed.toml")
    confirmation = project.json(*CONFIRM)
    project.run("run", "window.toml")
    interrupt_race(project)
    configs = {}
    for name in STUDIES:
        project.run("export", name, "--trial", 0, "--config-only", "--out", f"config-{name}")
        configs[name] = tomllib.loads((project.folder / f"config-{name}/config.toml").read_text())
    status = {name: project.json("status", name, "--json") for name in STUDIES}
    return {"status": status, "confirmation": confirmation, "configs": configs}


def write_models(project):
    scores = {}
    for name, arguments in MODELS.items():
        project.run(*arguments, "--out", name)
        shutil.copytree(project.folder / name, HERE / "models" / name)
        project.run("predict", name, "held-out.parquet", "--out", f"{name}-out", "--format=csv")
        (output_directory := HERE / "predictions" / name).mkdir(parents=True)
        shutil.copy(min((project.folder / f"{name}-out").glob("2*.csv")), output_directory)
        scores[name] = project.json("evaluate", name, "proteins.parquet", "--json")["proteins"]
    return scores


def dump_database(project):
    url = make_url((project.folder / "pssp-runs/storage-admin.url").read_text().strip())
    command = ["pg_dump", "--no-owner", "--inserts", "--rows-per-insert=1000"]
    text = subprocess.check_output([*command, HELPERS["libpq"](url)], text=True)
    # Without psql's meta-commands, any client can restore it.
    lines = [line for line in text.splitlines() if not line.startswith("\\")]
    (HERE / "postgres-team.sql").write_text("\n".join(lines).strip() + "\n")


def filter_member(member):
    """Leave out the PostgreSQL server, its passwords, the logs and the files' owner."""
    if Path(member.name).name == "postgres" or member.name.endswith(".url"):
        return None
    return HELPERS["without_logs_or_owner"](member)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the release's pssp-opt command")
    parser.add_argument("root", type=Path, help="an empty directory, whose path the fixtures keep")
    arguments = parser.parse_args()
    for name in ("project", "models", "predictions"):
        shutil.rmtree(HERE / name, ignore_errors=True)
    sqlite, postgres = (
        create_project(arguments.program.absolute(), arguments.root.absolute() / name)
        for name in ("sqlite", "postgres-team")
    )
    write_project_files(sqlite)
    expected = {"confirm": CONFIRM, "sqlite": write_studies(sqlite)}
    postgres.run("storage", "start")
    try:
        postgres.url = (postgres.folder / "pssp-runs/storage.url").read_text().strip()
        expected["postgres-team"] = write_studies(postgres)
        dump_database(postgres)
    finally:
        postgres.run("storage", "stop")
    with tarfile.open(HERE / "state.tar.xz", "w:xz") as archive:
        for project in (sqlite, postgres):
            archive.add(project.folder / "pssp-runs", project.folder.name, filter=filter_member)
    expected["scores"] = write_models(sqlite)
    (HERE / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
