"""Accuracy against parameters on a recorded table: pssp-opt and Optuna's default study."""

import argparse
import json
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import optuna
import torch

from benchmarks.search.problems import BUDGET
from benchmarks.search.simulation import SCHEDULER_ARMS, SchedulerSimulation, Simulation
from benchmarks.search.summary import Run, format_quartiles
from benchmarks.search.tables import ProteinTable


@dataclass
class DefaultStudy(Simulation):
    """`create_study(directions=...)` with its defaults. Optuna cannot prune such a study."""

    def run(self, n_workers: int) -> Run:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        default = type(optuna.create_study(directions=["maximize", "minimize"]).sampler)
        sampler = default(seed=self.seed)
        self.study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
        return super().run(n_workers)

    def run_worker(self) -> Iterator[float]:
        space = self.table.definition.space
        while len(self.study.get_trials(deepcopy=False)) < BUDGET:
            trial = self.study.ask(space.to_distributions())
            params = space.find_nearest(trial.params)
            end = list(self.table.iter_points(params))[-1]
            yield end.seconds
            if end.score is None:
                self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
            else:
                self.study.tell(trial, [end.score, self.table.count_parameters(params)])
                self.record_completion(params, end.score)


class ReferencePoint(NamedTuple):
    """The hypervolume's reference point."""

    score: float
    parameters: float


def compute_reference_point(table: ProteinTable) -> ReferencePoint:
    """Return the median score of the table's configs, and 1.1 times its largest size."""
    space, last = table.definition.space, len(table.definition.stages) - 1
    finals = {key: row[1:] for key, row in table.stored["stages"].items() if key[1] == str(last)}
    configs = (dict(zip(space, json.loads(key)[1:], strict=True)) for key in finals)
    scores = (max(curve, default=0) for curve in finals.values())
    return ReferencePoint(
        statistics.median(scores), 1.1 * max(map(table.count_parameters, configs))
    )


def compute_hypervolume(points: Sequence[tuple[float, float]], reference: ReferencePoint) -> float:
    """Return the area that the (score, parameters) points dominate, with sizes scaled to 1."""
    area, best = 0.0, reference.score
    for score, parameters in sorted(points, key=lambda point: point[1]):
        area += max(0.0, score - best) * (1 - parameters / reference.parameters)
        best = max(best, score)
    return area


def compute_hypervolume_curve(run: Run, reference: ReferencePoint) -> list[tuple[float, float]]:
    """Return the workers' busy seconds and the hypervolume after each complete trial."""
    points = [(result.score, result.parameters) for result in run.results]
    return [
        (result.busy_seconds, compute_hypervolume(points[: count + 1], reference))
        for count, result in enumerate(run.results)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", help="dlbls-ss or oclstm, or either with -tuning.")
    parser.add_argument("--arms", nargs="+", default=["race", "race-no-prior", "halving"])
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--trials", type=int, default=BUDGET, help="Of our search.")
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    torch.set_num_threads(1)
    table, seeds = ProteinTable(options.problem), range(options.seeds)
    reference = compute_reference_point(table)
    objectives = [table.definition.task.objective, "parameters"]
    simulations_by_arm = {"optuna": [DefaultStudy(table, seed) for seed in seeds]} | {
        arm: [
            SchedulerSimulation(
                table,
                seed,
                options=SCHEDULER_ARMS[arm] | {"objectives": objectives},
                trials=options.trials,
            )
            for seed in seeds
        ]
        for arm in options.arms
    }
    print("| Search | Seconds to the target | Fraction of Optuna's time | Ends at | With |")
    print("|---|---|---|---|---|")
    for arm, simulations in simulations_by_arm.items():
        runs = [simulation.run(options.workers) for simulation in simulations]
        curves = [compute_hypervolume_curve(run, reference) for run in runs]
        area = statistics.median(curve[-1][1] for curve in curves)
        spent = statistics.median(simulation.busy_seconds for simulation in simulations)
        if arm == "optuna":
            target, total_seconds = area, spent
        seconds = [next((t for t, a in curve if a >= target), math.inf) for curve in curves]
        fraction = statistics.median(seconds) / total_seconds
        print(
            f"| {arm} | {format_quartiles(seconds)} | {fraction:.2f} | {spent:.0f} | {area:.3f} |"
        )


if __name__ == "__main__":
    main()
