"""Replaying recorded curves and costs to a real scheduler, under a simulated clock.

`run_worker` is a generator for one worker, which yields the seconds that each operation takes.
"""

import heapq
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.search.problems import BUDGET
from benchmarks.search.summary import Result, Run
from benchmarks.search.tables import Table
from pssp_opt.cache.records import StageRecord
from pssp_opt.config.task import Params
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.decisions import Continue, get_terminal_state
from pssp_opt.search.history import Cause, Outcome, Proposal, Trial
from pssp_opt.search.schedulers.base import Done, Resume, Wait

_NO_PRIOR = {"prior": None}
SCHEDULER_ARMS = {
    "race": {},
    "race-no-prior": _NO_PRIOR,
    "race-tpe": {"sampler": "tpe"},
    "race-random": _NO_PRIOR | {"sampler": "random"},
    "halving": _NO_PRIOR | {"pruner": "halving", "scheduler": "search", "startup_trials": 2},
}
"""pssp-opt's searches by name, as changes to a table's definition."""


class Idle(float):
    """Seconds for which a worker waits, and is not busy."""


@dataclass
class Simulation:
    table: Table
    seed: int
    horizon: float = math.inf
    """The simulated time at which it stops."""
    stop_score: float = math.inf
    """A score at which it stops."""

    def run(self, n_workers: int) -> Run:
        self.n_workers, self.now, self.results = n_workers, 0.0, []
        self._busy: list[tuple[float, float]] = []
        events = [(0.0, index, self.run_worker()) for index in range(n_workers)]
        while events and events[0][0] <= self.horizon:
            self.now, index, worker = heapq.heappop(events)
            if (seconds := next(worker, None)) is not None:
                heapq.heappush(events, (self.now + seconds, index, worker))
                self._busy += [] if isinstance(seconds, Idle) else [(self.now, self.now + seconds)]
            if self.results and self.results[-1].score >= self.stop_score:
                break
        return Run(self.results, max(end for _, end in self._busy))

    def run_worker(self) -> Iterator[float]:
        raise NotImplementedError

    def record_completion(self, params: Params, score: float) -> None:
        measurements = self.table.get_test_score(params), self.table.count_parameters(params)
        self.results.append(Result(self.now, score, self.busy_seconds, *measurements))

    @property
    def busy_seconds(self) -> float:
        return sum(min(end, self.now) - start for start, end in self._busy)

    def time_proposal(self, propose: Callable[[], Any]) -> tuple[Any, float]:
        """Call `propose`, and return its result and the simulated seconds that it takes."""
        started, proposal = time.process_time(), propose()
        return proposal, (time.process_time() - started) * self.table.charges_proposals

    @property
    def poll_interval(self) -> Idle:
        return Idle(self.table.startup_seconds or 1.0)


@dataclass
class SchedulerSimulation(Simulation):
    """pssp-opt's own scheduler. Only the trainers and their shared cache are simulated."""

    options: dict = field(default_factory=dict)
    """Changes to the definition."""
    trials: int = BUDGET

    def run(self, n_workers: int) -> Run:
        task = replace(self.table.definition.task, seed=self.seed)
        self.definition = replace(self.table.definition, task=task, **self.options)
        self.scheduler = make_scheduler(self.definition, Budget(self.trials))
        self.scheduler.warm_up()
        self.history: list[Trial] = []
        self.n_reports_cached: dict[tuple, int] = {}
        self.leased: set[tuple] = set()
        self.finished: set[tuple] = set()
        self.proposing_until = 0.0
        return super().run(n_workers)

    def run_worker(self) -> Iterator[float]:
        while not isinstance(action := self.scheduler.select_action(self.history), Done):
            # As in a real study, nobody claims a trial while another worker is proposing.
            if isinstance(action, Wait) or self.now < self.proposing_until:
                yield self.poll_interval
            elif isinstance(action, Resume):
                yield from self._run_trial(action.proposal)
            else:
                yield from self._run_trial(
                    *self.time_proposal(lambda: self.scheduler.propose_config(self.history))
                )

    def _run_trial(self, proposal: Proposal, proposing_seconds: float = 0.0) -> Iterator[float]:
        number, (params, proposed_by) = len(self.history), proposal
        self.history.append(Trial(number, params, Outcome.RUNNING, proposed_by=proposed_by))
        self.proposing_until = self.now + proposing_seconds
        yield proposing_seconds + self.table.startup_seconds
        for index in range(len(self.definition.stages)):
            prefix = self.definition.get_prefix_key(params, index)
            while prefix in self.leased:
                yield self.poll_interval
            self.leased.add(prefix)
            terminal_state = yield from self._run_stage(number, index, prefix)
            self.leased.remove(prefix)
            if terminal_state:
                break
        outcome, cause, reason = terminal_state or (Outcome.COMPLETE, None, "")
        ended = replace(self.history[number], outcome=outcome, cause=cause, reason=reason)
        self.history[number] = self.scheduler.on_end(self.history, ended)
        if not terminal_state:
            self.record_completion(params, ended.value)

    def _run_stage(self, number: int, index: int, prefix: tuple) -> Iterator[float]:
        trial, name = self.history[number], self.definition.stages[index]
        stage = self.table.get_training(trial.params, index, with_narrower=True)
        reports = stage.list_reports(self.scheduler.rungs)
        n_cached = self.n_reports_cached.get(prefix, 0)
        for count in range(max(1, n_cached), len(reports) + 1):
            progress, rung_score = reports[count - 1]
            if count > n_cached:
                before = reports[count - 2][0] if count > 1 else 0
                extra_seconds = stage.evaluation_seconds * (progress % 1 > 0)
                yield (progress - before) * stage.epoch_seconds + extra_seconds
            if rung_score is None and progress > len(stage.curve):
                return Outcome.FAILED, Cause.DIVERGED, ""
            self.n_reports_cached[prefix] = count
            early_scores = [report for report in reports[:count] if report[1] is not None]
            record = StageRecord(
                name,
                str(prefix),
                stage.epochs,
                stage.curve[: int(progress)],
                progress=progress,
                seconds=progress * stage.epoch_seconds
                + stage.evaluation_seconds * sum(epoch % 1 > 0 for epoch, _ in early_scores),
                parameters=stage.parameters,
                cached=prefix in self.finished,
                early_scores=early_scores,
            )
            self.history[number] = replace(trial, stages=[*trial.stages, record])
            decision = self.scheduler.on_report(self.history, self.history[number])
            if not isinstance(decision, Continue):
                return get_terminal_state(decision)
        self.finished.add(prefix)
        record.weights = record.key
        if hyperparameter := self.definition.nested.get(name):
            for width in self.definition.nested_values[name]:
                if width < trial.params[hyperparameter]:
                    narrower = self.definition.get_prefix_key(
                        trial.params | {hyperparameter: width}, index
                    )
                    self.n_reports_cached[narrower] = 1
        return None
