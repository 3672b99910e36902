"""A confirmation: a study of its own, which retrains a search's finalists on new seeds."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from pssp_opt.config.job import Job
from pssp_opt.config.task import Params, remove_choices
from pssp_opt.config.toml_parsing import Table
from pssp_opt.search import seed_statistics
from pssp_opt.search.definition import TIMED_COSTS, StudyDefinition
from pssp_opt.search.history import FINISHED, History, Outcome, Trial, rank_complete_trials
from pssp_opt.search.pareto import get_objective_values, select_front_within
from pssp_opt.search.space.search_space import Dimension

STUDY_SPLIT = 0
"""The fold number that denotes the study's own training and validation chains."""
_SAMPLER_NAME = "confirm"


def get_budget_unit(sampler: str) -> str:
    """Return what a study's budget counts: "configs" in a search, and otherwise "trials".

    It takes the `sampler` name, since `StudyStatus` holds that but not the definition.
    """
    return "trials" if sampler in (_SAMPLER_NAME, "sweep") else "configs"


def select_finalists(definition: StudyDefinition, history: History, count: int) -> list[Trial]:
    """Return the `count` best trials, with some diversity.

    At most half share the first searched stage, unless there are too few others. The best trial of
    each variant precedes all others, so that the confirmation compares the variants.
    """
    counts: Counter[tuple[Any, ...]] = Counter()
    best_by_variant: dict[int | None, Trial] = {}
    diverse: list[Trial] = []
    duplicates: list[Trial] = []
    for trial in rank_complete_trials(history):
        index = definition.find_variant_index(trial.params)
        variant = definition.select_variant(trial.params)
        prefix_key = (index, variant.get_prefix_key(trial.params, variant.first_searched_stage))
        counts[prefix_key] += 1
        if best_by_variant.setdefault(index, trial) is not trial:
            (diverse if counts[prefix_key] <= max(1, count // 2) else duplicates).append(trial)
    return rank_complete_trials([*best_by_variant.values(), *diverse, *duplicates][:count])


def select_finalists_within(
    definition: StudyDefinition, history: History, count: int, tolerance: float
) -> list[Trial]:
    """Return the cheapest trial within `tolerance`, the best, and the cheapest between them."""
    candidates = select_front_within(definition, history, tolerance)
    return rank_complete_trials([*candidates[:1], *candidates[1:][-1:], *candidates[1:-1]][:count])


@dataclass(frozen=True)
class Finalist:
    """One of a search's best trials, which a confirmation trains again."""

    trial: int
    params: Params
    search_score: float
    cost: float | None = None
    """The cost that the search measured, in a study with a cost."""


@dataclass(frozen=True, kw_only=True)
class Confirmation(StudyDefinition):
    """A confirmation's definition. A run's params are a finalist's `trial`, `seed` and `fold`."""

    finalists: list[Finalist]
    fold_digests: list[str]
    within: float | None = None
    """The score tolerance in points: the winner is the cheapest finalist this close to the best."""
    cost_name: str | None = None
    """What the finalists' costs measure."""
    best_score: float | None = None
    """The search's best score when this began, which no finalist need have."""

    @property
    def is_timed(self) -> bool:
        return self.cost_name in TIMED_COSTS

    def _flatten_identity(self) -> Table:
        finalists = list(map(asdict, self.finalists))
        identity = {"finalists": finalists, "folds": self.fold_digests, "within": self.within}
        return super()._flatten_identity() | identity

    @staticmethod
    def from_study(
        study: StudyDefinition,
        finalists: Sequence[Trial],
        seed_count: int,
        fold_digests: Sequence[str],
        within: float | None = None,
        best_score: float | None = None,
    ) -> "Confirmation":
        choices = {
            "trial": [trial.number for trial in finalists],
            "seed": [study.task.seed + offset for offset in range(1, seed_count + 1)],
            "fold": list(range(len(fold_digests) + 1)),
        }
        return Confirmation(
            task=study.task,
            stage_versions=study.stage_versions,
            fixed=study.fixed,
            dimensions={name: Dimension(tuple(values)) for name, values in choices.items()},
            nested={},
            queue=[],
            sampler=_SAMPLER_NAME,
            pruner="none",
            startup_trials=1,
            data_digest=study.data_digest,
            scheduler="confirmation",
            finalists=[
                Finalist(trial.number, trial.params, *get_objective_values(study, trial) or [0.0])
                for trial in finalists
            ],
            fold_digests=list(fold_digests),
            within=within,
            cost_name=study.cost,
            best_score=best_score,
            variants=[
                replace(variant, nested={}, queue=[], prior=None, warm_start=None)
                for variant in study.variants
            ],
        )

    @cached_property
    def seeds(self) -> Sequence[int]:
        return self.space["seed"].choices

    @cached_property
    def evaluation_folds(self) -> Sequence[int]:
        return range(1, len(self.fold_digests) + 1) or [STUDY_SPLIT]

    @property
    def max_job_count(self) -> int:
        return len(self.seeds) * len(self.finalists) * len(self.data_digests)

    @property
    def data_digests(self) -> list[str]:
        return [self.data_digest, *self.fold_digests]

    def _get_finalist_params(self, params: Params) -> Params:
        (finalist,) = (entry for entry in self.finalists if entry.trial == params["trial"])
        return finalist.params

    def find_variant_index(self, params: Params) -> int | None:
        is_run = "trial" in params
        return super().find_variant_index(self._get_finalist_params(params) if is_run else params)

    def build_job(self, params: Params) -> Job:
        definition = self.select_variant(params)
        values = definition.fixed | remove_choices(self._get_finalist_params(params))
        task = replace(definition.task, seed=params["seed"])
        return Job(task, values, self.data_digests[params["fold"]])

    def collect_scores(self, history: History) -> seed_statistics.Scores:
        """Return each finalist's score on every seed that it has finished, averaged over folds."""
        values = {
            self.space.get_key(run.params): run.value for run in history if run.outcome in FINISHED
        }
        scores: dict[int, list[float]] = {}
        for number in self.space["trial"].choices:
            scores[number] = []
            for seed in self.seeds:
                keys = [(number, seed, fold) for fold in self.evaluation_folds]
                if not all(key in values for key in keys):
                    break
                fold_scores = (math.nan if (v := values[key]) is None else v for key in keys)
                scores[number].append(statistics.fmean(fold_scores))
        return scores

    def compute_selection(self, history: History) -> seed_statistics.Selection:
        """Return the remaining finalists and the winner.

        A finalist that collapses (predicts a single state) on any seed is dropped, unless that
        would leave none.
        """
        scores = self.collect_scores(history)
        # As in `select_winner`, only complete rounds count.
        finished_seeds = {number: self.seeds[: len(values)] for number, values in scores.items()}
        collapsed = find_collapsed_seeds(
            [run for run in history if run.params["seed"] in finished_seeds[run.params["trial"]]]
        )
        valid = {number: values for number, values in scores.items() if number not in collapsed}
        result = self._select_from_scores(valid)
        if not result.remaining:
            return self._select_from_scores(scores)
        reasons = {number: f"collapsed on seed {seeds[0]}" for number, seeds in collapsed.items()}
        return result._replace(dropped=result.dropped | reasons)

    def _select_from_scores(self, scores: seed_statistics.Scores) -> seed_statistics.Selection:
        result = seed_statistics.select_winner(
            scores, len(self.seeds), self.seeds[0], self.within or 0
        )
        if self.within is None or result.winner is None:
            return result
        min_score = statistics.fmean(scores[result.winner]) - self.within
        candidates = [
            number for number in result.remaining if statistics.fmean(scores[number]) >= min_score
        ]
        costs = {finalist.trial: finalist.cost or 0 for finalist in self.finalists}
        return result._replace(winner=min(candidates, key=costs.__getitem__))


def find_collapsed_seeds(history: History) -> dict[int, list[int]]:
    """Return the seeds on which each finalist collapsed, for those that have any."""
    seeds_by_trial: dict[int, set[int]] = {}
    for trial in (trial for trial in history if trial.collapsed):
        seeds_by_trial.setdefault(trial.params["trial"], set()).add(trial.params["seed"])
    return {number: sorted(seeds) for number, seeds in seeds_by_trial.items()}


def list_study_split_runs(history: History, number: int) -> list[Trial]:
    """Return a finalist's complete runs on the study's own split, ordered by seed."""
    runs = [
        trial
        for trial in history
        if trial.outcome == Outcome.COMPLETE
        and (trial.params["trial"], trial.params["fold"]) == (number, STUDY_SPLIT)
    ]
    return sorted(runs, key=lambda trial: trial.params["seed"])
