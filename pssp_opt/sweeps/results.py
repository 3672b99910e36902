"""A sweep's curves and conclusions, computed from its trials. The types are its JSON."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypedDict

import numpy as np

from pssp_opt.config.task import Params
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.sweep_scores import SweepTestScores, TestSetSize, read_sweep_test_scores
from pssp_opt.search.history import History, Trial
from pssp_opt.search.seed_statistics import compute_mean_interval
from pssp_opt.search.sweep import FinishedRuns, Floats, Sweep, SweepGrid, find_scored_seeds
from pssp_opt.search.sweep_statistics import select_testable_rows

ScoreGetter = Callable[[Trial], float | None]


class Curve(TypedDict):
    """Each config's mean score over seeds, and its 95% interval. None if it has no score."""

    means: list[float | None]
    intervals: list[list[float] | None]


class CurvesByData(TypedDict):
    """Curves by metric, on the validation chains and on each requested test set."""

    validation: dict[str, Curve]
    test: dict[str, dict[str, Curve]]


def label_datasets(result: CurvesByData) -> dict[str, dict[str, Curve]]:
    """Return the curves by their dataset's label: "Validation", and then each "Test NAME"."""
    tests = {f"Test {name}": curves for name, curves in result["test"].items()}
    return {"Validation": result["validation"]} | tests


class HyperparameterResult(Curve, CurvesByData):
    """One hyperparameter's curve of the objective, and the conclusions from it."""

    values: list[Any]
    is_log_scaled: bool
    averaged_over: str | None
    """The other hyperparameter of its grid, if any."""
    seeds: list[int]
    scores: list[list[float | None]]
    """For each value, its score on each of `seeds`."""
    effect: float | None
    """The highest mean minus the lowest. None with fewer than two tested values."""
    effect_interval: list[float] | None
    is_significant: bool
    is_conclusive: bool
    """Whether an effect was found, or one of three seed standard deviations was excluded."""
    best: Any
    tied: list[Any]
    """The values that cannot be distinguished from the best, including it."""
    unstable: list[Any]
    """The values whose scores vary far more over seeds than the others'. They are not tested."""
    cheapest: Any
    """The tied value with the fewest multiply-adds of training, or the best if they are equal."""


class GridResult(CurvesByData):
    """The curves over the cells of two hyperparameters, the second changing fastest."""

    values: dict[str, list[Any]]


class FailedRun(TypedDict):
    """A run that has no score."""

    params: Params
    reason: str


class SweepResult(TypedDict):
    """The output of `sweep --json`. Until it is finished, it holds only the complete rounds."""

    sweep: str
    trial: int | None
    params: Params
    objective: str
    seed_counts: list[int]
    is_finished: bool
    hyperparameters: dict[str, HyperparameterResult]
    grids: list[GridResult]
    test_sets: dict[str, TestSetSize]
    failures: list[FailedRun]
    untrained_configs: int
    """The number of configs that are invalid, or larger than `max_parameters`."""


def read_sweep_result(study: StoredStudy, history: History) -> SweepResult:
    """Return the result of the stored sweep, whose trials are `history`."""
    assert isinstance(study.definition, Sweep)
    return summarize_sweep(study.name, study.definition, history, read_sweep_test_scores(study))


def summarize_sweep(
    name: str, sweep: Sweep, history: History, tests: Mapping[str, SweepTestScores]
) -> SweepResult:
    runs = sweep.index_finished_runs(history)
    progress = [sweep.get_progress(grid, runs) for grid in sweep.grids]
    summaries = [
        _GridSummary(sweep, grid, runs, seeds.finished, tests)
        for grid, seeds in zip(sweep.grids, progress, strict=True)
        if seeds.finished
    ]
    return {
        "sweep": name,
        "trial": sweep.center_trial,
        "params": sweep.center,
        "objective": sweep.task.objective,
        "seed_counts": sweep.seed_counts,
        "is_finished": all(seeds.finished == seeds.required for seeds in progress),
        "hyperparameters": {
            key: summary.summarize_hyperparameter(key)
            for summary in summaries
            for key in summary.grid.values
        },
        "grids": [summary.summarize_cells() for summary in summaries if summary.grid.shape[1:]],
        "test_sets": {
            key: {"chains": test["chains"], "related": test["related"]}
            for key, test in tests.items()
        },
        "failures": [
            {"params": run.params, "reason": run.reason}
            for run in runs.values()
            if run.value is None
        ],
        "untrained_configs": sum(grid.configs.count(None) for grid in sweep.grids),
    }


def select_latest_results(sweeps: Sequence[SweepResult], winner: int | None) -> list[SweepResult]:
    """Return the sweeps of trial `winner`, or else those of the trial that was swept last.

    They are oldest first, without the curves and grids that a later one has again.
    """
    trials = [sweep["trial"] for sweep in sweeps]
    latest: list[SweepResult] = []
    for sweep in reversed(sweeps):
        if sweep["trial"] != (winner if winner in trials else trials[-1]):
            continue
        names = {name for later in latest for name in later["hyperparameters"]}
        pairs = [grid["values"].keys() for later in latest for grid in later["grids"]]
        curves = {k: curve for k, curve in sweep["hyperparameters"].items() if k not in names}
        grids = [grid for grid in sweep["grids"] if grid["values"].keys() not in pairs]
        if curves or grids or not (latest or sweep["is_finished"]):
            latest.insert(0, sweep.copy())
            latest[0].update({"hyperparameters": curves, "grids": grids})
    return latest


@dataclass(frozen=True)
class _GridSummary:
    sweep: Sweep
    grid: SweepGrid
    runs: FinishedRuns
    seeds: range
    tests: Mapping[str, SweepTestScores]

    def summarize_hyperparameter(self, name: str) -> HyperparameterResult:
        compute_curve, all_values = partial(self.grid.compute_curve, name), self.grid.values[name]
        curve = compute_curve(self._scores)
        test, summary = self.sweep.build_range_test(curve), _summarize_rows(curve)
        scored = {index: mean for index, mean in enumerate(summary["means"]) if mean is not None}
        means = {index: scored[index] for index in select_testable_rows(curve)}
        tied = [list(means)[index] for index in test.find_tied_indices()] if test else list(means)
        costs = compute_curve(self._collect_values(_count_multiply_adds)).sum(axis=1)
        best = max(means, key=means.__getitem__, default=None)
        cheapest = min(tied, key=lambda index: (costs[index], -means[index]), default=None)
        return {
            "values": all_values,
            **summary,
            "effect": test.effect if test else None,
            "effect_interval": list(test.effect_interval) if test else None,
            "is_significant": bool(test and test.is_significant),
            "is_conclusive": bool(test and not test.needs_more_seeds),
            "best": None if best is None else all_values[best],
            "tied": [all_values[index] for index in tied],
            "unstable": [all_values[index] for index in scored if index not in means],
            "cheapest": None if cheapest is None else all_values[cheapest],
            "seeds": np.array(self.seeds)[find_scored_seeds(self._scores)].tolist(),
            "scores": [[None if np.isnan(x) else x for x in row] for row in curve.tolist()],
            "is_log_scaled": name in self.grid.log_scaled,
            "averaged_over": next((other for other in self.grid.values if other != name), None),
            **self._summarize_metrics(compute_curve),
        }

    def summarize_cells(self) -> GridResult:
        def flatten_cells(scores: Floats) -> Floats:
            rows = scores.reshape(-1, len(self.seeds))
            return np.asarray(rows[:, find_scored_seeds(rows)])

        return {"values": self.grid.values, **self._summarize_metrics(flatten_cells)}

    @cached_property
    def _scores(self) -> Floats:
        return self.sweep.collect_values(self.grid, self.runs, self.seeds)

    def _collect_values(self, get_value: ScoreGetter) -> Floats:
        return self.sweep.collect_values(self.grid, self.runs, self.seeds, get_value)

    def _summarize_metrics(self, to_rows: Callable[[Floats], Floats]) -> CurvesByData:
        task = self.sweep.task

        def summarize_dataset(get_scores: Callable[[Trial], Mapping[str, Any]]) -> dict[str, Curve]:
            curves = {}
            for metric in dict.fromkeys(("q3", f"q{task.states}", task.objective)):
                scores = self._collect_values(lambda run: get_scores(run).get(metric))  # noqa: B023
                if not np.isnan(scores).all():
                    curves[metric] = _summarize_rows(to_rows(scores))
            return curves

        return {
            "validation": summarize_dataset(lambda run: run.stages[-1].scores),
            "test": {
                name: summarize_dataset(partial(_get_test_scores, test))
                for name, test in self.tests.items()
            },
        }


def _get_test_scores(test: SweepTestScores, run: Trial) -> Mapping[str, float]:
    return test["scores"].get(str(run.number), {})


def _count_multiply_adds(run: Trial) -> float:
    return sum(stage.multiply_adds * len(stage.curve) for stage in run.stages)


def _summarize_rows(scores: Floats) -> Curve:
    """Return the mean and interval of each row of [configs, seeds] scores that has no NaN."""
    rows: list[list[float]] = [[] if np.isnan(row).any() else row.tolist() for row in scores]
    return {
        "means": [sum(row) / len(row) if row else None for row in rows],
        "intervals": [compute_mean_interval(row) for row in rows],
    }
