"""Compare the time that searches take to reach a high score on recorded curves.

The high score is the table's 99th percentile, less one standard deviation of seed noise. Times are
in trainings of the table's median config. No tuner is charged for its proposals.
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.search.peers import PEERS, Peer
from benchmarks.search.simulation import SCHEDULER_ARMS, SchedulerSimulation, Simulation
from benchmarks.search.summary import Run, format_quartiles
from benchmarks.search.tables import FiniteTable, GridTable, PublicTable

HORIZON_TRAININGS = 24
"""A run that has not reached the high score after this much training counts as never doing so."""

# More configs than any of our searches starts before the horizon.
_TRIALS = 400


def get_simulation_factory(arm: str, table: FiniteTable, peers: Path) -> Callable[..., Simulation]:
    """Return the factory of a search of ours or of a peer, which gets the table's prior."""
    if arm in SCHEDULER_ARMS:
        return partial(SchedulerSimulation, options=SCHEDULER_ARMS[arm], trials=_TRIALS)
    method, environment = PEERS[arm]
    interpreter = {"python": str(peers / environment / "bin" / "python")} if environment else {}
    return partial(Peer, method=method, prior=table.definition.prior, **interpreter)


def measure_arrival(
    name: str, table: FiniteTable, arm: str, n_workers: int, seed: int, options: argparse.Namespace
) -> float:
    """Return the trainings' time after which one run has the high score. Runs are cached."""
    suffix = "-no-prior" * (table.definition.prior is None)
    path = options.scratch / f"{name}{suffix}-{n_workers}-{arm}-{seed}.json"
    if not path.exists():
        simulation = get_simulation_factory(arm, table, options.peers)(
            table.copy_for_run(),
            seed,
            horizon=HORIZON_TRAININGS * table.typical_seconds / n_workers,
            stop_score=table.high_score,
        )
        path.write_text(json.dumps(simulation.run(n_workers)))
    return Run.read(path).find_arrival(table.high_score).seconds / table.typical_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", help="Protein problems or TaskSet files, pooled.")
    parser.add_argument("--scratch", type=Path, required=True, help="Run again with it to resume.")
    parser.add_argument("--arms", nargs="+", default=["race", "race-random"])
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"))
    parser.add_argument("--no-prior", action="store_true", help="Give no tuner the prior.")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    tables = {
        Path(name).stem: PublicTable(Path(name)) if name.endswith(".parquet") else GridTable(name)
        for name in options.tables
    }
    for name, table in tables.items():
        if options.no_prior:
            table.definition = replace(table.definition, prior=None)
        print(f"{name}: high score {table.high_score:.3f}; training {table.typical_seconds:.1f} s")
    print("| Search | Workers | Median (quartiles); never | Geometric mean |\n|---|---|---|---|")
    for arm in options.arms:
        for n_workers in options.workers:
            times = [
                measure_arrival(name, table, arm, n_workers, seed, options)
                for name, table in tables.items()
                for seed in range(options.seeds)
            ]
            horizon = HORIZON_TRAININGS / n_workers
            mean = statistics.geometric_mean(min(time, horizon) for time in times)
            bound = "at least " * (math.inf in times)
            print(
                f"| {arm} | {n_workers} | {format_quartiles(times, 1)} | {bound}{mean:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
