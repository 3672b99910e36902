"""Compare the time that searches take to reach the plain script's score, on recorded curves."""

import argparse
import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from benchmarks.search.peers import PlainScript
from benchmarks.search.simulation import SCHEDULER_ARMS, SchedulerSimulation, Simulation
from benchmarks.search.summary import (
    Run,
    compute_target_score,
    format_arrival_table,
    format_score_table,
)
from benchmarks.search.tables import ProteinTable, Table
from pssp_opt.config.task import Params

# Scores are compared at this fraction of the plain script's whole time.
_EQUAL_TIME_FRACTION = 1 / 3


def compute_wrong_prior(table: Table) -> Params:
    """Return the corner of the space that is furthest from the model's prior."""
    space, prior = table.definition.space, table.definition.prior
    return {
        name: dimension.high if dimension.encode_value(prior[name])[0] < 0.5 else dimension.low
        for name, dimension in space.items()
    }


@dataclass(frozen=True)
class Comparison:
    """One problem and worker count. Runs are cached in `scratch`."""

    name: str
    table: Table
    plain_table: Table
    n_workers: int
    n_seeds: int
    scratch: Path

    def get_simulation_factory(self, arm: str) -> Callable[..., Simulation]:
        """Return an arm's factory. With `-plain`, it replays the plain script's curves."""
        table = self.plain_table if arm.endswith("plain") else self.table
        arm = arm.removesuffix("-plain")
        if arm in ("plain", "median"):
            return partial(PlainScript, table, padded=arm == "plain")
        if arm == "race-wrong-prior":
            return partial(
                SchedulerSimulation, table, options={"prior": compute_wrong_prior(table)}
            )
        return partial(SchedulerSimulation, table, options=SCHEDULER_ARMS[arm])

    def load_runs(self, arm: str, **limits: float) -> list[Run]:
        runs, suffix = [], "-to-target" * ("stop_score" in limits)
        for seed in range(self.n_seeds):
            path = self.scratch / f"{self.name}-{self.n_workers}-{arm}{suffix}-{seed}.json"
            if not path.exists():
                run = self.get_simulation_factory(arm)(seed, **limits).run(self.n_workers)
                path.write_text(json.dumps(run))
            runs.append(Run.read(path))
        return runs

    def measure(
        self, arms: Sequence[str], *, to_target: bool
    ) -> tuple[dict[str, list[Run]], float, float]:
        """Return each arm's runs, the target score, and the equal time."""
        runs = {"plain": self.load_runs("plain")}
        target = compute_target_score(runs["plain"], self.plain_table.seed_noise)
        for arm in arms:
            runs[arm] = self.load_runs(arm, **{"stop_score": target} if to_target else {})
        total_seconds = statistics.median(run.seconds for run in runs["plain"])
        return runs, target, _EQUAL_TIME_FRACTION * total_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", help="dlbls-ss, oclstm, or either with -tuning.")
    parser.add_argument("--scratch", type=Path, required=True, help="Run again with it to resume.")
    parser.add_argument("--arms", nargs="+", default=["race", "race-no-prior"])
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--to-target", action="store_true", help="Compare times, and not scores.")
    options = parser.parse_args()
    torch.set_num_threads(1)
    options.scratch.mkdir(parents=True, exist_ok=True)
    tables = [ProteinTable(name) for name in (options.problem, f"{options.problem}-plain")]
    for n_workers in options.workers:
        print(f"\n{n_workers} worker(s)", flush=True)
        runs, target, time = Comparison(
            options.problem, *tables, n_workers, options.seeds, options.scratch
        ).measure(options.arms, to_target=options.to_target)
        print(f"The target is {target:.2f}, and the equal time {time:.0f} s")
        print(
            format_arrival_table(runs, target)
            if options.to_target
            else format_score_table(runs, time)
        )


if __name__ == "__main__":
    main()
