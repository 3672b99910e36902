"""Write this folder's fixtures with release 0.1.0. README.md gives the command."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import tarfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import optuna
import psycopg
import pyarrow.parquet as pq
import tomli_w
from sqlalchemy import make_url

HERE = Path(__file__).resolve().parent

DLBLS = {
    "blstm.epochs": 4,
    "blstm.batch_residues": 150,
    "blstm.units": 4,
    "blstm.features": 3,
    "sebtcn.filters": 4,
    "sebtcn.blocks": 1,
    "sebtcn.kernel": 3,
    "sebtcn.features": 3,
    "sebtcn.epochs": 3,
    "sebtcn.batch_residues": 300,
    "sebtcn.learning_rate": 0.02,
    "bls.window": 3,
    "bls.feature_groups": 3,
    "bls.feature_nodes": 5,
}
DATA = {"train": ["proteins.parquet"], "test": ["held-out.parquet"]}
STUDY_FILES = {
    "dlbls-tiny": {
        "model": "dlbls_ss",
        "data": DATA,
        "search": {"trials": 4},
        "space": {
            "blstm.learning_rate": {"low": 1e-5, "high": 0.05, "log": True},
            "bls.enhancement_nodes": {"low": 20, "high": 40, "step": 20},
        },
        "fixed": DLBLS,
        # The last is slow enough to be pruned.
        "queue": [{"blstm.learning_rate": rate} for rate in (0.03, 0.02, 1e-5)],
    },
    "oclstm-tiny": {
        "model": "oclstm",
        "states": 3,
        "data": DATA,
        "search": {"trials": 4, "sampler": "tpe", "startup_trials": 2},
        "space": {
            "cnn.learning_rate": {"choices": [0.03, 0.1, 1e12]},
            "cnn.momentum": {"low": 0.6, "high": 0.9},
            "cnn.pooling": {"choices": ["max", "average"]},
        },
        "fixed": {
            "cnn.window": 7,
            "cnn.depth": 1,
            "cnn.width": 6,
            "cnn.features": 8,
            "cnn.epochs": 8,
            "cnn.batch_residues": 150,
            "bilstm.units1": 6,
            "bilstm.units2": 4,
            "bilstm.epochs": 8,
            "bilstm.learning_rate": 0.02,
            "bilstm.batch_residues": 150,
        },
        # The second diverges.
        "queue": [{"cnn.learning_rate": rate} for rate in (0.03, 1e12, 0.1)],
    },
    "stopped": {
        "model": "dlbls_ss",
        "data": DATA,
        "search": {"trials": 3, "sampler": "random", "pruner": "none"},
        "space": {
            "blstm.epochs": {"choices": [2, 30]},
            "blstm.learning_rate": {"low": 0.005, "high": 0.05, "log": True},
        },
        "fixed": {name: value for name, value in DLBLS.items() if name != "blstm.epochs"}
        | {"bls.enhancement_nodes": 20},
        "queue": [{"blstm.epochs": epochs} for epochs in (2, 30, 2)],
    },
}
RUNS = {name: ["run", f"{name}.toml"] for name in STUDY_FILES} | {
    # A shipped study, whose file a later release may change.
    "oclstm": [
        *("run", "oclstm", "--data", "proteins.parquet"),
        *("--set", "cnn.width=4", "--set", "cnn.features=8", "--set", "cnn.epochs=1"),
    ]
}
CONFIRM = ["confirm", "dlbls-tiny", "--top", "2", "--seeds", "2", "--json"]
EXPORTS = {
    "dlbls": ["dlbls-tiny"],
    "dlbls-ensemble": ["dlbls-tiny", "--ensemble"],
    "oclstm": ["oclstm-tiny"],
}


class Project:
    """A user's folder, in which the release runs."""

    def __init__(self, program, folder, url=None):
        self.program, self.folder = program, folder
        self.url = url or f"sqlite:///{folder}/pssp-runs/studies.db"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PSSP_OPT_")}
        self.env |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        self.env |= {"PSSP_OPT_STORAGE": url} if url else {}
        folder.mkdir()

    def start(self, *arguments):
        command = [self.program, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE)

    def run(self, *arguments):
        process = self.start(*arguments)
        output = process.communicate()[0].decode()
        assert process.returncode == 0, (arguments, output)
        return output

    def json(self, *arguments):
        return json.loads(self.run(*arguments))


def pssm_text(row):
    letters = "".join(f"{letter:>4}" for letter in "ARNDCQEGHILKMFPSTWYV")
    lines = ["", "Last position-specific scoring matrix computed", f"{'':8}{letters}{letters}"]
    for number, (residue, scores) in enumerate(zip(row["sequence"], row["pssm"], strict=True), 1):
        columns = "".join(f"{score:4}" for score in [*scores, *[0] * 20])
        lines.append(f"{number:5} {residue} {columns}  0.00 0.00")
    lines += ["", f"{'':22}K         Lambda"]
    kinds = ("Standard Ungapped", "Standard Gapped", "PSI Ungapped", "PSI Gapped")
    return "\n".join([*lines, *(f"{kind:21}0.1340     0.3170" for kind in kinds), ""])


def write_data(project):
    """Imports short chains of the release's sample from PSSM and CSV files."""
    find = "import importlib.resources as r; print(r.files('pssp_opt.data') / 'sample.parquet')"
    python = Path(project.program).with_name("python")
    sample = subprocess.check_output([python, "-c", find], cwd=project.folder, text=True)
    rows = [row for row in pq.read_table(sample.strip()).to_pylist() if len(row["sequence"]) <= 70]
    for name, chosen in (("imported", rows[:40]), ("held-out", rows[40:50])):
        (raw := project.folder / name).mkdir()
        for row in chosen:
            (raw / f"{row['id']}.pssm").write_text(pssm_text(row))
        labels = [f"{row['id']},{row['sequence']},{row['ss8']}\n" for row in chosen]
        (raw / "labels.csv").write_text("".join(["id,sequence,ss8\n", *labels]))
        project.run("data", "import", name, "--out", f"{name}.parquet")
    project.run("data", "split", "imported.parquet", "--valid", 0.25, "--out", "proteins.parquet")
    files = HERE / "project"
    files.mkdir()
    for name in ("proteins.parquet", "held-out.parquet"):
        shutil.copy(project.folder / name, files)
    for name, study in STUDY_FILES.items():
        (files / f"{name}.toml").write_text(tomli_w.dumps(study))
    return {
        path.name: project.run("data", "info", path).replace(f"{files}/", "")
        for path in sorted(files.glob("*.parquet"))
    }


def interrupt_second_trial(project):
    process = project.start(*RUNS["stopped"])
    storage, epochs = optuna.storages.RDBStorage(project.url, skip_table_creation=True), 0
    while epochs < 3:
        assert process.poll() is None
        time.sleep(0.02)
        with suppress(KeyError, IndexError):
            trial = storage.get_all_trials(storage.get_study_id_from_name("stopped"))[1]
            epochs = len(trial.intermediate_values)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 128 + signal.SIGINT


def write_studies(project):
    shutil.copytree(HERE / "project", project.folder, dirs_exist_ok=True)
    project.run(*RUNS["dlbls-tiny"])
    confirmation = project.json(*CONFIRM)
    project.run(*RUNS["oclstm-tiny"])
    project.run(*RUNS["oclstm"], "--trials", 1)
    interrupt_second_trial(project)
    status = {name: project.json("status", name, "--json") for name in RUNS}
    outcomes = {trial["outcome"] for study in status.values() for trial in study["trials"]}
    assert outcomes >= {"complete", "pruned", "failed", "interrupted"}, outcomes

    configs = {}
    for name in RUNS:
        project.run("export", name, "--trial", 0, "--config-only", "--out", f"config-{name}")
        configs[name] = tomllib.loads((project.folder / f"config-{name}/config.toml").read_text())
    return {"status": status, "confirmation": confirmation, "configs": configs}


def archive_state(projects):
    """In one file, where what the caches have in common takes room once."""
    with tarfile.open(HERE / "state.tar.xz", "w:xz") as archive:
        for project in projects:
            archive.add(
                project.folder / "pssp-runs", project.folder.name, filter=without_logs_or_owner
            )


def without_logs_or_owner(member):
    if "logs" in Path(member.name).parts:
        return None
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def write_models(project):
    expected = {}
    for name, arguments in EXPORTS.items():
        project.run("export", *arguments, "--out", name)
        shutil.copytree(project.folder / name, HERE / "models" / name)
        formats = [f"--format={kind}" for kind in ("ss2", "csv")]
        project.run("predict", name, "held-out.parquet", "--out", f"{name}-out", *formats)
        (kept := HERE / "predictions" / name).mkdir(parents=True)
        for path in sorted((project.folder / f"{name}-out").iterdir())[:4]:
            shutil.copy(path, kept)
        expected[name] = project.json("evaluate", name, "held-out.parquet", "--json")["held-out"]
        assert all(expected[name]["per_state3"].values()), f"{name} never predicts some state"
    return expected


def libpq(url):
    return url.set(drivername="postgresql").render_as_string(hide_password=False)


def dump(project):
    command = ["pg_dump", "--no-owner", "--inserts", "--rows-per-insert=1000"]
    text = subprocess.check_output([*command, libpq(make_url(project.url))], text=True)
    # Without psql's own commands, any client can restore it.
    lines = [line for line in text.splitlines() if not line.startswith("\\")]
    (HERE / f"{project.folder.name}.sql").write_text("\n".join(lines).strip() + "\n")


def write_all(program, root, server):
    def url_in(name):
        return make_url((server.folder / "pssp-runs" / name).read_text().strip())

    def revealed(url):
        return url.render_as_string(hide_password=False)

    admin = url_in("storage-admin.url")
    with psycopg.connect(libpq(admin), autocommit=True) as connection:
        connection.execute("CREATE ROLE alice LOGIN PASSWORD 'alice'")
        connection.execute("CREATE DATABASE own OWNER alice")
        connection.execute("CREATE DATABASE team")
    server.run("storage", "setup", "--storage", revealed(admin.set(database="team")))
    own = admin.set(username="alice", password="alice", database="own")
    team = url_in("storage.url").set(database="team")
    projects = [
        Project(program, root / "sqlite"),
        Project(program, root / "postgres-own", revealed(own)),
        Project(program, root / "postgres-team", revealed(team)),
    ]
    expected = {"runs": RUNS, "confirm": CONFIRM, "exports": EXPORTS}
    expected["data"] = write_data(Project(program, root / "raw"))
    with ThreadPoolExecutor() as pool:
        for project, found in zip(projects, pool.map(write_studies, projects), strict=True):
            expected[project.folder.name] = found | {"made_in": str(project.folder)}
    archive_state(projects)
    expected["scores"] = write_models(projects[0])
    projects[2].url = revealed(admin.set(database="team"))
    for project in projects[1:]:
        dump(project)
    (HERE / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the release's pssp-opt command")
    parser.add_argument("root", type=Path, help="an empty folder, whose path the fixtures keep")
    arguments = parser.parse_args()
    program, root = arguments.program.absolute(), arguments.root.absolute()
    for name in ("project", "models", "predictions"):
        shutil.rmtree(HERE / name, ignore_errors=True)
    server = Project(program, root / "server")
    server.run("storage", "start")
    try:
        write_all(program, root, server)
    finally:
        server.run("storage", "stop")


if __name__ == "__main__":
    main()
