"""Measure the overhead of claims, proposals and reports on trials that sleep for a minute."""

import argparse
import os
import statistics
import sys
from collections import defaultdict
from itertools import pairwise

import optuna

from pssp_opt import run_study
from tests.support.inputs import PLUGIN_DIRECTORY, sample_rows, write_rows, write_study
from tests.support.servers import get_role_url, run_postgres_server

EPOCH_COUNT = 10
SPACE = {
    f"{stage}.{name}": {"low": 1e-4, "high": 1e-1, "log": True}
    for stage in ("first", "second")
    for name in ("learning_rate", "l2")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sampler", default="tpe")
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    sys.path.append(str(PLUGIN_DIRECTORY))
    os.environ["PYTHONPATH"] = str(PLUGIN_DIRECTORY)
    epoch = {"epochs": EPOCH_COUNT // 2, "sleep": options.seconds / EPOCH_COUNT}
    with run_postgres_server() as server:
        study = write_study(
            server.state_directory / "study.toml",
            write_rows(server.state_directory / "tiny.parquet", sample_rows(5, 2, 0)),
            space=SPACE,
            fixed={f"{s}.{name}": v for s in ("first", "second") for name, v in epoch.items()},
            sampler=options.sampler,
            trials=options.rounds * options.workers,
        )
        result = run_study(
            study, workers=options.workers, gpus="none", folder=server.state_directory
        )
        trials = optuna.load_study(
            study_name="study", storage=get_role_url(server).format_with_password()
        ).trials
    ends = defaultdict(list)
    for trial, optuna_trial in zip(result.history, trials, strict=True):
        slept = sum(not stage.cached for stage in trial.stages) * options.seconds / 2
        ends[trial.worker].append((optuna_trial.datetime_complete.timestamp(), slept))
    # From the end of one trial to the end of the worker's next, less the sleeping.
    overheads = [
        100 * (end - before - slept) / options.seconds
        for times in ends.values()
        for (before, _), (end, slept) in pairwise(times)
    ]
    print(
        f"{options.sampler}, {options.workers} workers, {len(overheads)} trials: "
        f"mean {statistics.mean(overheads):.2f}%, median {statistics.median(overheads):.2f}%, "
        f"most {max(overheads):.2f}%"
    )


if __name__ == "__main__":
    main()
