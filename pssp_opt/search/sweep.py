"""A sweep: a study of its own, which varies hyperparameters around one config on new seeds."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pssp_opt.config.job import Job
from pssp_opt.config.task import Params
from pssp_opt.config.toml_parsing import Table
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import FINISHED, History, Trial
from pssp_opt.search.sweep_statistics import RangeTest, compute_test_alpha, select_testable_rows

Floats = NDArray[np.float64]
FinishedRuns = Mapping[tuple[Any, ...], Trial]
"""A sweep's complete and failed trials, by `SearchSpace.get_key` of their params."""


@dataclass(frozen=True)
class SweepGrid:
    """The values of one hyperparameter, or of two that are crossed."""

    values: dict[str, list[Any]]
    configs: list[Params | None]
    """One for each combination, the last hyperparameter changing fastest. None if it is invalid."""
    log_scaled: list[str]
    """The hyperparameters whose range is logarithmic."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.values.values()))

    def list_runs(self, seeds: range) -> list[Params]:
        """Return the params of each valid config on each of `seeds`."""
        return [config | {"seed": seed} for seed in seeds for config in self.configs if config]

    def compute_curve(self, name: str, scores: Floats) -> Floats:
        """Reduce [*shape, seeds] scores to [values of `name`, seeds], by the mean over the other.

        NaN is a run with no score. To keep the rows paired, the mean omits the other's values that
        lack a score, if that leaves any. Otherwise a missing score makes its whole row NaN.
        """
        rows = np.moveaxis(scores, list(self.values).index(name), 0)
        rows = rows.reshape(len(rows), -1, rows.shape[-1])
        rows = rows[:, :, find_scored_seeds(rows)]
        is_missing = np.asarray(np.isnan(rows).any(axis=2))
        is_complete = ~is_missing[~is_missing.all(axis=1)].any(axis=0)
        columns = is_complete if is_complete.any() else ~is_missing.all(axis=0)
        curve = rows[:, columns].mean(axis=1)
        curve[np.isnan(curve).any(axis=1)] = math.nan
        return np.asarray(curve)


def find_scored_seeds(scores: Floats) -> NDArray[np.bool_]:
    """Return a mask of the seeds, on the last axis, on which some run has a score."""
    return np.asarray(~np.isnan(scores).reshape(-1, scores.shape[-1]).all(axis=0))


class GridProgress(NamedTuple):
    """The seeds of a grid's last complete round, and those that it needs."""

    finished: range
    required: range


@dataclass(frozen=True, kw_only=True)
class Sweep(StudyDefinition):
    """A sweep's definition. A run's params are its hyperparameters and its `seed`."""

    center: Params
    """The config that is varied."""
    center_trial: int | None
    """Its trial in the swept study, or None if it comes from a file."""
    grids: list[SweepGrid]
    seed_counts: list[int]
    """The total number of seeds after each round. Only an inconclusive grid gets another round."""

    def _flatten_identity(self) -> Table:
        identity = {"grids": list(map(asdict, self.grids)), "seeds": self.seed_counts}
        return super()._flatten_identity() | identity | {"trial": self.center_trial}

    def build_job(self, params: Params) -> Job:
        values = {name: value for name, value in params.items() if name != "seed"}
        task = replace(self.task, seed=params.get("seed", self.task.seed))
        return Job(task, self.fixed | values, self.data_digest)

    def get_seeds(self, count: int) -> range:
        """Return the first `count` seeds. A confirmation has the same, and so shares stages."""
        return range(self.task.seed + 1, self.task.seed + 1 + count)

    @property
    def max_run_count(self) -> int:
        return len(self._configs) * self.seed_counts[-1]

    @cached_property
    def _configs(self) -> dict[tuple[Any, ...], Params]:
        return {self.space.get_key(c): c for grid in self.grids for c in grid.configs if c}

    def get_stage_prefix_key(self, params: Params, stage_index: int) -> tuple[Any, ...]:
        """Return a key that is equal for runs that share one training or solve of the stage."""
        nested_name = self.nested.get(self.stages[stage_index])
        shared = {name: value for name, value in params.items() if name != nested_name}
        return (params.get("seed"), *self.get_prefix_key(shared, stage_index))

    def get_nested_values(self, params: Params) -> dict[str, list[Any]]:
        nested_values = {}
        for stage, name in self.nested.items():
            index = self.stages.index(stage)
            key = self.get_stage_prefix_key(params, index)[1:]
            configs = (c for c in self._configs.values() if name in c)
            matches = (c for c in configs if self.get_stage_prefix_key(c, index)[1:] == key)
            nested_values[stage] = sorted({config[name] for config in matches})
        return nested_values

    def index_finished_runs(self, history: History) -> FinishedRuns:
        return {self.space.get_key(t.params): t for t in history if t.outcome in FINISHED}

    def collect_values(
        self,
        grid: SweepGrid,
        runs: FinishedRuns,
        seeds: range,
        get_value: Callable[[Trial], float | None] = lambda trial: trial.value,
    ) -> Floats:
        """Return [*grid.shape, seeds]: `get_value` of each complete run, and otherwise NaN."""
        values = np.full((len(grid.configs), len(seeds)), math.nan)
        for row, config in zip(values, grid.configs, strict=True):
            for index, seed in enumerate(seeds if config else ()):
                trial = runs[self.space.get_key({**(config or {}), "seed": seed})]
                row[index] = None if trial.value is None else get_value(trial)
        return values.reshape(*grid.shape, len(seeds))

    def build_range_test(self, curve: Floats) -> RangeTest | None:
        """Return the test of the testable rows of `curve`, or None if it has too few scores."""
        scores = curve[select_testable_rows(curve)]
        hyperparameter_count = sum(len(grid.values) for grid in self.grids)
        alpha = compute_test_alpha(hyperparameter_count, len(self.seed_counts))
        return RangeTest(scores, alpha) if min(scores.shape) > 1 else None

    def get_progress(self, grid: SweepGrid, runs: FinishedRuns) -> GridProgress:
        """Return the grid's progress. Only complete rounds count, so job order changes nothing."""
        finished = self.get_seeds(0)
        for seeds in map(self.get_seeds, self.seed_counts):
            if not all(self.space.get_key(run) in runs for run in grid.list_runs(seeds)):
                return GridProgress(finished, seeds)
            finished, scores = seeds, self.collect_values(grid, runs, seeds)
            tests = (self.build_range_test(grid.compute_curve(n, scores)) for n in grid.values)
            if not any(test and test.needs_more_seeds for test in tests):
                break
        return GridProgress(finished, finished)

    def list_required_runs(self, history: History) -> list[Params]:
        """Return the params of every run that is needed so far, by seed and widest solve first."""
        finished = self.index_finished_runs(history)
        runs = {
            self.space.get_key(run): run
            for grid in self.grids
            for run in grid.list_runs(self.get_progress(grid, finished).required)
        }
        return sorted(
            runs.values(),
            key=lambda run: (run["seed"], [-run.get(name, 0) for name in self.nested.values()]),
        )
