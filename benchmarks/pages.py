"""Time the report and the dashboard's refreshes, for a study of simulated trials."""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import requests

from pssp_opt.cache.records import StageRecord
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import StoredStudy, create_or_join_study
from pssp_opt.database.trial_rows import insert_trial, update_trial
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import Machine, Outcome, Trial
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.workers.preparation import prepare_study

PROGRAM = [sys.executable, "-m", "pssp_opt"]


def begin_trial(study: StoredStudy, rng: random.Random) -> Trial:
    space = study.definition.space
    machine = Machine(f"node{rng.randrange(32)}", "cpu")
    trial = Trial(0, space.draw(rng), Outcome.RUNNING, worker=machine.host, machine=machine)
    with study.lock() as connection:
        number = insert_trial(study.database.storage, connection, study.id, space, trial)
    return replace(trial, number=number)


def add_trial(study: StoredStudy, rng: random.Random) -> None:
    """Store a complete trial with DLBLS_SS's 21 epochs and no shared stage."""
    stages = []
    for name, epochs in (("blstm", 10), ("sebtcn", 10), ("bls", 1)):
        curve, key = sorted(rng.gauss(70, 1) for _ in range(epochs)), compute_digest(rng.random())
        costs = {"seconds": 60, "parameters": rng.randrange(10**6), "predict_ms": rng.random()}
        stages.append(StageRecord(name, key, epochs, curve, weights=key, **costs))
    trial = begin_trial(study, rng)
    with study.lock() as connection:
        ended = replace(trial, outcome=Outcome.COMPLETE, stages=stages)
        update_trial(study.database.storage, connection, study.id, study.definition, trial, ended)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trial_count, rng = parser.parse_args().trials, random.Random(0)
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace.locate(directory)
        prepared = prepare_study("dlbls-ss", workspace, "large", ["sample"], trials=trial_count)
        database = Database(workspace.url, create=True)
        study = create_or_join_study(database, "large", prepared.definition, prepared.metadata)
        for _ in range(trial_count):
            add_trial(study, rng)
        page, started = Path(directory, "report.html"), time.monotonic()
        subprocess.run([*PROGRAM, "report", "large", "--out", page, "--dir", directory], check=True)
        print(f"Report: {time.monotonic() - started:.1f} s, {page.stat().st_size / 1e6:.1f} MB")
        serve = [*PROGRAM, "dashboard", "--port", "0", "--dir", directory]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                measure_refreshes(server.stdout.readline().split()[3], study, rng)
            finally:
                server.terminate()


def measure_refreshes(address: str, study: StoredStudy, rng: random.Random) -> None:
    """Time the dashboard's response for the whole study, adding a trial before each request."""
    begin_trial(study, rng)
    session, times = requests.Session(), []
    session.trust_env = False
    for _ in range(11):
        add_trial(study, rng)
        started = time.monotonic()
        session.get(f"{address}api/studies/{study.id}").raise_for_status()
        times.append(time.monotonic() - started)
        time.sleep(3)
    print(
        f"Dashboard: {times[0]:.1f} s at first, then a median of "
        f"{statistics.median(times[1:]):.2f} s and at most {max(times[1:]):.2f} s"
    )


if __name__ == "__main__":
    main()
