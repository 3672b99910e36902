"""The plain script and the other tuners, under the simulated clock."""

import json
import math
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import optuna

from benchmarks.search.plain import create_plain_study
from benchmarks.search.problems import BUDGET
from benchmarks.search.simulation import Simulation
from benchmarks.search.summary import Run
from pssp_opt.config.task import Params
from pssp_opt.search.space.search_space import Dimension

PEERS = {
    "hyperband": ("Hyperband", None),
    "asha": ("ASHA", "syne"),
    "mobster": ("MOBSTER", "syne"),
    "hyper-tune": ("HyperTune", "syne"),
    "priorband": ("PriorBand", "neps"),
}
"""By name: the method, and the environment that has it."""


@dataclass
class PlainScript(Simulation):
    """Optuna's TPE and median pruner, which receives the score after each epoch."""

    padded: bool = True
    """Whether it trains as the plain script does, and not with our trainers."""

    def run(self, n_workers: int) -> Run:
        self.study, self.n_started = create_plain_study(self.seed), 0
        return super().run(n_workers)

    def run_worker(self) -> Iterator[float]:
        space, states = self.table.definition.space, optuna.trial.TrialState
        while self.n_started < BUDGET:
            self.n_started += 1
            trial, seconds = self.time_proposal(lambda: self.study.ask(space.to_distributions()))
            yield seconds
            params, trained = space.find_nearest(trial.params), 0.0
            ends = [
                p for p in self.table.iter_points(params, padded=self.padded) if not p.epochs % 1
            ]
            for end in ends:
                yield end.seconds - trained
                trained = end.seconds
                if end.score is None:
                    self.study.tell(trial, state=states.FAIL)
                    break
                trial.report(end.score, int(end.epochs))
                if end is ends[-1]:
                    self.study.tell(trial, end.score)
                    self.record_completion(params, end.score)
                elif trial.should_prune():
                    self.study.tell(trial, state=states.PRUNED)
                    break


@cache
def _start_server(python: str) -> subprocess.Popen:
    script = Path(__file__).with_name("peer_server.py")
    # Isolated, or the modules beside the script would hide those of the same name.
    return subprocess.Popen([python, "-I", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@dataclass
class Peer(Simulation):
    """Another tuner in its own process, with pssp-opt's training costs and checkpoints.

    It chooses a config and a step, counted through all stages. It is charged only up to the last
    recorded score at or before that step, and receives every earlier score at no cost.
    """

    method: str = ""
    python: str = sys.executable
    prior: Params | None = None

    def run(self, n_workers: int) -> Run:
        definition = self.table.definition
        epochs = sum(definition.fixed.get(f"{stage}.epochs", 1) for stage in definition.stages)
        self.n_steps = epochs * self.table.steps_per_epoch
        self.trained: dict[str, tuple[int, float]] = {}
        self.configs: dict[str, Params] = {}
        space = definition.space
        self._call(
            "begin",
            method=self.method,
            ranges={name: _to_range(dimension) for name, dimension in space.items()},
            n_steps=self.n_steps,
            seed=self.seed,
            prior=self.prior and {n: _encode_value(space[n], v) for n, v in self.prior.items()},
        )
        return super().run(n_workers)

    def run_worker(self) -> Iterator[float]:
        space, last_id, steps_per_epoch = (
            self.table.definition.space,
            None,
            self.table.steps_per_epoch,
        )
        while True:
            (trial_id, numbers, until), tuner_seconds = self._call("ask")
            if trial_id not in self.configs:
                params = {name: _decode_value(space[name], numbers[name]) for name in space}
                self.configs[trial_id] = self.table.replace_repeated_config(params)
            params = self.configs[trial_id]
            points = list(self.table.iter_points(params))
            trained_steps, seconds = self.trained.get(trial_id, (0, 0.0))
            points_by_step = {
                step: [point for point in points if point.epochs * steps_per_epoch <= step][-1:]
                for step in range(trained_steps + 1, until + 1)
            }
            (last,) = points_by_step[until] or points[:1]
            startup_seconds = self.table.startup_seconds * (trial_id != last_id)
            yield tuner_seconds + startup_seconds + last.seconds - seconds + last.evaluation_seconds
            self.trained[trial_id], last_id = (until, last.seconds), trial_id
            if until == self.n_steps and last.score is not None:
                self.record_completion(params, last.score)
            scores = [
                (step, point.score)
                for step, step_points in points_by_step.items()
                for point in step_points
            ]
            _, tuner_seconds = self._call(
                "tell", trial_id=trial_id, scores=None if last.score is None else scores
            )
            yield tuner_seconds

    def _call(self, function: str, **arguments: object) -> tuple:
        """Return the server's response, and the simulated seconds that it took."""
        server = _start_server(self.python)
        server.stdin.write(json.dumps([function, arguments]).encode() + b"\n")
        server.stdin.flush()
        response, seconds = json.loads(server.stdout.readline())
        return response, seconds * self.table.charges_proposals


def _to_range(dimension: Dimension) -> tuple:
    """Return `(low, high, log)`. Not every peer has steps, so a finite one is its indices."""
    if dimension.size < math.inf:
        return 0, int(dimension.size) - 1, False
    return float(dimension.low), float(dimension.high), dimension.log


def _encode_value(dimension: Dimension, value: float) -> float:
    return list(dimension.iter_values()).index(value) if dimension.size < math.inf else value


def _decode_value(dimension: Dimension, number: float) -> float:
    is_finite = dimension.size < math.inf
    return dimension.get_value(int(number)) if is_finite else dimension.find_nearest(number)
