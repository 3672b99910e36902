"""Studies of tiny DLBLS_SS trials on four hosts, with injected kills, freezes and outages.

It requires root. Each of `--pruners` gets a study; they run concurrently, and every fault is
injected into all of them. The order and targets of the faults are seeded, but not their timing.
"""

import argparse
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import psutil
import torch

from benchmarks.hosts import HUB_ADDRESS, Host, create_bridged_hosts, enter_private_network
from pssp_opt.cache.directory import Cache
from pssp_opt.database.connection import Database
from pssp_opt.database.postgres import PostgresServer
from pssp_opt.database.studies import open_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import (
    FINISHED,
    History,
    Outcome,
    count_finished_configs,
    list_latest_trials,
)
from pssp_opt.search.pruners.rung_table import DEFAULT_RUNGS
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.utils.errors import UserError
from pssp_opt.workers.preparation import prepare_study
from tests.support.commands import BackgroundCommand, is_alive, read_history, wait_until
from tests.support.inputs import sample_rows, write_rows, write_study
from tests.support.servers import get_role_url, run_postgres_server

GRACE_SECONDS = 8
HOST_COUNT, WORKERS_PER_HOST = 4, 2
SPACE = {
    "blstm.units": [4, 6, 8],
    "sebtcn.learning_rate": {"low": 1e-3, "high": 3e-2, "log": True},
    "bls.feature_nodes": {"low": 3, "high": 5},
}
FAULT_KINDS = (
    "kill trainer",
    "kill worker",
    "kill host",
    "freeze worker",
    "freeze host",
    "partition",
    "restart database",
)


class FaultInjector:
    """Runs each study file on each host, and injects faults."""

    def __init__(
        self, server: PostgresServer, hosts: list[Host], studies: list[Path], seed: int
    ) -> None:
        self.server, self.hosts, self.studies = server, hosts, studies
        self.rng = random.Random(seed)
        self.runs_by_host = {host: self.launch_runs(host) for host in hosts}
        self.fault_counts: Counter[str] = Counter()
        self.descendants: set[psutil.Process] = set()
        self._repairs: dict[object, tuple[float, Callable[[], object]]] = {}

    @property
    def runs(self) -> list[BackgroundCommand]:
        return [run for runs in self.runs_by_host.values() for run in runs]

    def launch_runs(self, host: Host) -> list[BackgroundCommand]:
        root = self.server.state_directory
        # The last host shares no directory with the others.
        directory = root / ("isolated" if host == self.hosts[-1] else "shared")
        worker_count = max(1, WORKERS_PER_HOST // len(self.studies))
        options = [f"--dir={directory}", f"--workers={worker_count}", "--wait-for-storage=5m"]
        storage = {"PSSP_OPT_STORAGE": get_role_url(self.server).format_with_password()}
        start = partial(BackgroundCommand, env=storage, prefix=host.prefix)
        return [
            start(root / f"{host.name}-{study.stem}.txt", "run", study, *options)
            for study in self.studies
        ]

    def inject_fault(self, fault: str, host: Host) -> bool:
        """Inject `fault`, or return False if its target is absent or already has a fault."""
        runs, outage_seconds = self.runs_by_host[host], GRACE_SECONDS * self.rng.uniform(1.2, 2)
        self.descendants.update(*(run.list_descendants() for run in runs))
        targets_by_run = [
            run.list_trainers() if fault == "kill trainer" else run.list_workers() for run in runs
        ]
        if fault == "restart database":
            if self.server in self._repairs:
                return False
            self.server.stop()
            start_server = partial(self.server.start, HUB_ADDRESS)
            self._schedule_repair(self.server, outage_seconds / 2, start_server)
        elif host in self._repairs or not all(targets_by_run):
            return False
        elif fault in ("kill trainer", "kill worker", "freeze worker"):
            number = signal.SIGSTOP if fault == "freeze worker" else signal.SIGKILL
            for targets in targets_by_run:
                with suppress(psutil.NoSuchProcess):
                    self.rng.choice(targets).send_signal(number)
        elif fault == "kill host":
            send_group_signals(runs, signal.SIGKILL)
            for run in runs:
                run.process.wait()
            self.runs_by_host[host] = self.launch_runs(host)
        elif fault == "freeze host":
            send_group_signals(runs, signal.SIGSTOP)
            resume = partial(send_group_signals, runs, signal.SIGCONT)
            self._schedule_repair(host, outage_seconds, resume)
        else:
            host.set_connected(False)
            self._schedule_repair(host, outage_seconds, partial(host.set_connected, True))
        self.fault_counts[fault] += 1
        return True

    def _schedule_repair(self, target: object, delay: float, repair: Callable[[], object]) -> None:
        self._repairs[target] = (time.monotonic() + delay, repair)

    def run_due_repairs(self) -> bool:
        """Run the repairs that are due, and return whether none remains."""
        for target, (due_at, repair) in list(self._repairs.items()):
            if time.monotonic() > due_at:
                repair()
                del self._repairs[target]
        return not self._repairs

    def run_faults(self, fault_count: int, config_count: int) -> None:
        """Inject `fault_count` faults while the studies run, and wait until all runs exit."""
        faults = list(islice(cycle(FAULT_KINDS), fault_count))
        self.rng.shuffle(faults)
        names = [study.stem for study in self.studies]
        wait_until(lambda: all(read_history(name, self.server.state_directory) for name in names))
        with Database(get_role_url(self.server)) as database:
            studies, finished_count = [open_study(database, name) for name in names], 0
            while faults and finished_count < config_count:
                self.run_due_repairs()
                for run in self.runs:
                    assert not run.process.poll(), run.log.read_text()
                with suppress(UserError):
                    histories = [study.read_snapshot().history for study in studies]
                    finished_count = max(map(count_finished_configs, histories))
                # Spread the faults over the first 80% of the fastest study.
                is_due = finished_count / (0.8 * config_count) > 1 - len(faults) / fault_count
                if is_due and self.inject_fault(faults[-1], self.rng.choice(self.hosts)):
                    faults.pop()
                elif is_due:
                    faults.insert(0, faults.pop())
                time.sleep(0.3)
        assert not faults, f"a study ended with {len(faults)} faults not injected"
        wait_until(self.run_due_repairs)
        for run in self.runs:
            self.descendants.update(run.list_descendants())
            run.wait_for_exit()


def send_group_signals(runs: list[BackgroundCommand], number: int) -> None:
    for run in runs:
        run.send_group_signal(number)


def check_history(trials: History, config_count: int, study: Path, directory: Path) -> int:
    """Check the trial counts, and compare each interrupted config with an uninterrupted training.

    Returns the number of configs compared.
    """
    paused = [trial for trial in list_latest_trials(trials) if trial.outcome == Outcome.PAUSED]
    finished = [trial for trial in trials if trial.outcome in FINISHED] + paused
    configs = Counter(str(sorted(trial.params.items())) for trial in finished)
    assert len(finished) == len(configs) == config_count, "a config is missing or counted twice"
    assert all(trial.outcome != Outcome.RUNNING for trial in trials), "a trial is still running"
    assert all(trial.outcome != Outcome.FAILED for trial in trials), "a valid config failed"
    interrupted = [trial.params for trial in trials if trial.outcome == Outcome.INTERRUPTED]
    for params in interrupted:
        assert str(sorted(params.items())) in configs, f"config {params} was not resumed"

    torch.set_num_threads(1)
    prepared = prepare_study(study, Workspace.locate(directory))
    cache = Cache(directory / "reference")
    resumed = [trial for trial in finished if trial.params in interrupted]
    for trial in resumed:
        config = prepared.definition.build_job(trial.params).build_config()
        records = Pipeline(config, prepared.data, cache, rungs=DEFAULT_RUNGS).run()
        for stage, expected in zip(trial.stages, records, strict=False):
            message = f"{stage.name} of trial {trial.number} differs from an uninterrupted training"
            assert stage.curve == expected.curve[: len(stage.curve)], message
            assert stage.weights in (None, expected.weights) or stage.name == "bls", message
            early_scores = [tuple(pair) for pair in expected.early_scores]
            assert stage.early_scores == early_scores[: len(stage.early_scores)], message
    return len(resumed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="the budget of each study")
    parser.add_argument("--faults", type=int, default=56)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pruners", nargs="+", default=["halving"])
    options = parser.parse_args()
    enter_private_network()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # Weights depend on the thread count, and `check_history` trains with one thread.
    os.environ["OMP_NUM_THREADS"] = "1"
    started_at = time.monotonic()
    with create_bridged_hosts(HOST_COUNT) as hosts, run_postgres_server(HUB_ADDRESS) as server:
        directory = server.state_directory
        data = write_rows(directory / "tiny.parquet", sample_rows(60, 20, 0))
        studies = [
            write_study(
                directory / f"{pruner}.toml",
                data,
                model="dlbls_ss",
                space=SPACE,
                fixed={"sebtcn.epochs": 4, "sebtcn.batch_residues": 600},
                sampler="tpe",
                pruner=pruner,
                trials=options.trials,
                grace=GRACE_SECONDS,
            )
            for pruner in options.pruners
        ]
        injector = FaultInjector(server, hosts, studies, options.seed)
        try:
            injector.run_faults(options.faults, options.trials)
            assert not any(map(is_alive, injector.descendants)), "a process outlived its run"
        finally:
            send_group_signals(injector.runs, signal.SIGKILL)
        print(f"Faults: {dict(injector.fault_counts)}")
        for study in studies:
            trials = read_history(study.stem, directory)
            resumed_count = check_history(trials, options.trials, study, directory)
            print(f"{study.stem}: {dict(Counter(trial.outcome.value for trial in trials))}")
            print(f"{resumed_count} interrupted configs have the curves of an uninterrupted run.")
    print(f"Passed in {time.monotonic() - started_at:.0f} s.")


if __name__ == "__main__":
    main()
