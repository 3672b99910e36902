"""Summaries of runs: times to a target score, and scores at a given time."""

import json
import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Result(NamedTuple):
    """A complete trial."""

    seconds: float
    score: float
    busy_seconds: float
    """The time spent by all workers until then."""
    test_score: float | None = None
    parameters: int = 0


_NEVER = Result(math.inf, -math.inf, math.inf)


class Run(NamedTuple):
    results: Sequence[Result]
    seconds: float

    @staticmethod
    def read(path: Path) -> "Run":
        results, seconds = json.loads(path.read_bytes())
        return Run([Result(*result) for result in results], seconds)

    def find_best(self, until: float = math.inf) -> Result:
        in_time = (result for result in self.results if result.seconds <= until)
        return max(in_time, key=lambda result: result.score, default=_NEVER)

    def find_arrival(self, target: float) -> Result:
        return next((result for result in self.results if result.score >= target), _NEVER)


def compute_target_score(baseline: Sequence[Run], seed_noise: float) -> float:
    return statistics.median(run.find_best().score for run in baseline) - seed_noise


def format_quartiles(values: Sequence[float], digits: int = 0) -> str:
    """Format the median, the quartiles, and the count of runs that never reach the target."""
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    text = f"{statistics.median(values):.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
    return f"{text.replace('inf', 'never')}; {list(values).count(math.inf)} of {len(values)}"


def format_arrival_table(arms: Mapping[str, Sequence[Run]], target: float) -> str:
    lines = ["| Search | Seconds to the target | Sooner | Busy seconds |", "|---|---|---|---|"]
    plain = statistics.median(run.find_arrival(target).seconds for run in arms["plain"])
    for name, runs in arms.items():
        seconds = [run.find_arrival(target).seconds for run in runs]
        busy = statistics.median(run.find_arrival(target).busy_seconds for run in runs)
        speedup = plain / statistics.median(seconds)
        lines.append(f"| {name} | {format_quartiles(seconds, 1)} | {speedup:.1f}x | {busy:.0f} |")
    return "\n".join(lines)


def format_score_table(arms: Mapping[str, Sequence[Run]], equal_time: float) -> str:
    """Format scores. Only the best third of configs have a test score, and others count as -inf."""
    lines = ["| Search | At equal time | On test | Ends at | With | On test |", "|---" * 6 + "|"]
    for name, runs in arms.items():
        early, final = (
            f"{statistics.median(run.find_best(until).score for run in runs):.2f} | "
            f"{statistics.median(run.find_best(until).test_score or -math.inf for run in runs):.2f}"
            for until in (equal_time, math.inf)
        )
        ends = statistics.median(run.seconds for run in runs)
        lines.append(f"| {name} | {early} | {ends:.0f} | {final} |")
    return "\n".join(lines)
