"""Recorded trainings, looked up by config: on proteins, and TaskSet's public curves."""

import copy
import itertools
import json
import math
import statistics
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow.parquet as pq

from benchmarks.search.problems import PROBLEMS
from benchmarks.search.record import RECORDED_RUNGS, TABLES
from pssp_opt.config.documents import read_document
from pssp_opt.config.task import Params, Task
from pssp_opt.planning.study_file import ASHA_STARTUP_TRIALS, check_study
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.pruners.rung_table import DEFAULT_RUNGS
from pssp_opt.search.space.search_space import Dimension


@dataclass(frozen=True)
class RecordedTraining:
    """One training of one stage."""

    curve: list[float]
    epochs: int
    """More than the curve has, if it diverged."""
    epoch_seconds: float
    rung_scores: dict[float, tuple[float, float]]
    """By fraction of its steps: the epochs trained then, and the score."""
    evaluation_seconds: float = 0.0
    parameters: int = 0

    def list_reports(self, rungs: Sequence[float]) -> list[tuple[float, float | None]]:
        """Return the epochs trained at each report, in order, with the score if it is at a rung."""
        ends = [(float(epoch), None) for epoch in range(1, self.epochs + 1)]
        evaluations = [
            self.rung_scores[fraction] for fraction in rungs if fraction in self.rung_scores
        ]
        return sorted(ends + evaluations, key=lambda report: report[0])


class Point(NamedTuple):
    """A point in a whole trial at which its score is known."""

    epochs: float
    """Summed over all its stages."""
    seconds: float
    """The training time up to this point."""
    evaluation_seconds: float
    """The extra time to compute the score."""
    score: float | None
    """Its stage's best so far, or None if it has diverged."""


class Table(ABC):
    definition: StudyDefinition
    startup_seconds = 0.0
    """The time to start or resume a trial."""
    charges_proposals = False
    """Whether a tuner's own CPU time counts."""
    steps_per_epoch = 1
    """The number of resource steps per epoch that a peer tuner sees."""
    seed_noise = 0.0

    @abstractmethod
    def get_training(
        self, params: Params, index: int, *, with_narrower: bool = False
    ) -> RecordedTraining: ...

    def get_padding_factor(self, stage: str) -> float:
        """Return the factor by which the plain script is slower on `stage`."""
        return 1.0

    def get_test_score(self, params: Params) -> float | None:
        return None

    def replace_repeated_config(self, params: Params) -> Params:
        """Return the config that a peer's new trial trains, if it asks for `params`."""
        return params

    def count_parameters(self, params: Params) -> int:
        return sum(
            self.get_training(params, i).parameters for i in range(len(self.definition.stages))
        )

    def iter_points(self, params: Params, *, padded: bool = False) -> Iterator[Point]:
        epochs_before, seconds_before = 0, 0.0
        for index, name in enumerate(self.definition.stages):
            stage = self.get_training(params, index)
            epoch_seconds = stage.epoch_seconds * (self.get_padding_factor(name) if padded else 1)
            for epoch, score in stage.list_reports(RECORDED_RUNGS):
                position = epochs_before + epoch, seconds_before + epoch * epoch_seconds
                if score is None and epoch > len(stage.curve):
                    yield Point(*position, 0.0, None)
                    return
                if score is None:
                    yield Point(*position, 0.0, max(stage.curve[: int(epoch)]))
                elif epoch % 1:
                    yield Point(
                        *position,
                        stage.evaluation_seconds,
                        max([score, *stage.curve[: int(epoch)]]),
                    )
            epochs_before += stage.epochs
            seconds_before += stage.epochs * epoch_seconds


@dataclass
class ProteinTable(Table):
    """A grid that `record` has trained. A config takes the nearest value of each range."""

    name: str
    stored: dict = field(init=False)

    # A claim, and building a network or saving and loading its checkpoint.
    startup_seconds = 0.1
    steps_per_epoch = 4
    charges_proposals = True

    def __post_init__(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            document = read_document(PROBLEMS[self.name].write(Path(directory)))
            self.definition = check_study(document).definition
        self.stored = json.loads((TABLES / f"{self.name}.json").read_bytes())
        self.seed_noise = self.stored["seed_noise"]

    def get_training(
        self, params: Params, index: int, *, with_narrower: bool = False
    ) -> RecordedTraining:
        definition, name = self.definition, self.definition.stages[index]
        key = self._get_key(params, index)
        seconds, *curve = self.stored["stages"][key]
        if name in definition.nested:
            size = [
                params[hyperparameter] for hyperparameter in definition.space.select_stage(name)
            ]
            seconds = self.stored["nested"][json.dumps(size)][with_narrower]
        epochs = definition.fixed.get(f"{name}.epochs", 1)
        evaluation_seconds, *early = self.stored["rungs"].get(key, [0])
        evaluations = {
            epoch: (epoch * epochs, score)
            for epoch, score in zip(RECORDED_RUNGS, early, strict=False)
        }
        epoch_seconds, size = seconds / max(1, len(curve)), self.stored["sizes"][key]
        return RecordedTraining(curve, epochs, epoch_seconds, evaluations, evaluation_seconds, size)

    def get_padding_factor(self, stage: str) -> float:
        return self.stored["padding"][stage]

    def get_test_score(self, params: Params) -> float | None:
        return self.stored.get("test", {}).get(
            self._get_key(params, len(self.definition.stages) - 1)
        )

    def find_nearest_recorded(self, params: Params) -> Params:
        nearest = {}
        for name, values in PROBLEMS[self.name].recorded_values.items():
            scale = math.log if self.definition.space[name].log else float
            distances = [abs(scale(value) - scale(params[name])) for value in values]
            nearest[name] = values[distances.index(min(distances))]
        return params | nearest

    def _get_key(self, params: Params, index: int) -> str:
        return json.dumps(self.definition.get_prefix_key(self.find_nearest_recorded(params), index))


class FiniteTable(Table):
    """A table in which each new config of a run takes the nearest row that the run has not used.

    So no tuner pays twice for one curve, as none would in a real, continuous space.
    """

    _coordinates: np.ndarray
    final_scores: list[float]
    """By row: the score after the last stage, or -inf."""
    typical_seconds: float
    """The median time to train one config."""

    @cached_property
    def high_score(self) -> float:
        return float(np.quantile(np.nan_to_num(self.final_scores), 0.99)) - self.seed_noise

    def copy_for_run(self) -> Self:
        table = copy.copy(self)
        table._used_rows = []
        return table

    def _take_nearest_row(self, params: Params) -> int:
        offsets = self._coordinates - self.definition.space.encode_params(params)
        distances = (offsets**2).sum(axis=1)
        distances[self._used_rows] += distances.max() + 1
        self._used_rows.append(int(distances.argmin()))
        return self._used_rows[-1]


class GridTable(FiniteTable):
    """A `ProteinTable` whose continuous hyperparameters are indices of their recorded values."""

    startup_seconds = ProteinTable.startup_seconds
    steps_per_epoch = ProteinTable.steps_per_epoch

    def __init__(self, name: str) -> None:
        self._table, self._values = ProteinTable(name), PROBLEMS[name].recorded_values
        definition, self.seed_noise = self._table.definition, self._table.seed_noise
        indices = {n: Dimension(low=0, high=len(v) - 1, step=1) for n, v in self._values.items()}
        prior = self._table.find_nearest_recorded(definition.prior)
        self.definition = replace(
            definition,
            dimensions=definition.dimensions | indices,
            prior=prior | {n: values.index(prior[n]) for n, values in self._values.items()},
        )
        self._configs, self._used_rows = list(self.definition.space.iter_grid()), []
        self._coordinates = np.array(list(map(self.definition.space.encode_params, self._configs)))
        ends = [[*self.iter_points(params)][-1] for params in self._configs]
        self.final_scores = [end.score or -math.inf for end in ends]
        self.typical_seconds = statistics.median(end.seconds for end in ends)

    def get_training(
        self, params: Params, index: int, *, with_narrower: bool = False
    ) -> RecordedTraining:
        recorded = {name: values[params[name]] for name, values in self._values.items()}
        return self._table.get_training(params | recorded, index, with_narrower=with_narrower)

    def replace_repeated_config(self, params: Params) -> Params:
        return self._configs[self._take_nearest_row(params)]


class PublicTable(FiniteTable):
    """A task of TaskSet. Each point of a curve costs 1."""

    def __init__(self, path: Path) -> None:
        rows = pq.read_table(path).to_pydict()
        self._curves = [
            [-loss for loss in itertools.takewhile(math.isfinite, losses[1:])]
            for losses in rows["valid_loss"]
        ]
        self._epochs = len(rows.pop("valid_loss")[0]) - 1
        # The betas were drawn by their distance from 1, and like the rest on a log scale.
        columns = {
            f"task.{name}": 1 - np.array(values) if name.startswith("beta") else np.array(values)
            for name, values in rows.items()
        }
        self.definition = StudyDefinition(
            task=Task("taskset", 3, 0, "q3", "task"),
            stage_versions={"task": 1},
            fixed={"task.epochs": self._epochs},
            dimensions={
                name: Dimension(low=float(values.min()), high=float(values.max()), log=True)
                for name, values in columns.items()
            },
            nested={},
            queue=[],
            sampler="gp",
            pruner="race",
            startup_trials=ASHA_STARTUP_TRIALS,
            data_digest="",
            scheduler="race",
        )
        configs = (
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        )
        self._coordinates = np.array(
            [self.definition.space.encode_params(params) for params in configs]
        )
        self.final_scores = [max(c) if len(c) == self._epochs else -math.inf for c in self._curves]
        self.typical_seconds, self._used_rows, self._rows_by_config = self._epochs, [], {}

    def copy_for_run(self) -> Self:
        table = super().copy_for_run()
        table._rows_by_config = {}
        return table

    def get_training(
        self, params: Params, index: int, *, with_narrower: bool = False
    ) -> RecordedTraining:
        if (key := self.definition.space.get_key(params)) not in self._rows_by_config:
            self._rows_by_config[key] = self._take_nearest_row(params)
        curve = self._curves[self._rows_by_config[key]]
        rung_epochs = {fraction: math.ceil(fraction * self._epochs) for fraction in DEFAULT_RUNGS}
        evaluations = {
            fraction: (epoch, curve[epoch - 1])
            for fraction, epoch in rung_epochs.items()
            if epoch <= len(curve)
        }
        return RecordedTraining(curve, self._epochs, 1.0, evaluations)
