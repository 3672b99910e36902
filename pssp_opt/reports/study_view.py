"""An immutable snapshot of a study, with the derived values that reports need."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pssp_opt.cache.records import StageRecord
from pssp_opt.database.confirmation_result import StoredConfirmationResult
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.gpu_usage import GpuUsage
from pssp_opt.database.refits import RefitRecord, read_refits
from pssp_opt.database.studies import (
    StoredStudy,
    find_latest_confirmation,
    list_sweeps,
    read_latest_confirmation_result,
)
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.database.trial_rows import read_time_spans
from pssp_opt.reports.analysis.effects import Effects, estimate_effects
from pssp_opt.reports.analysis.observations import Observation
from pssp_opt.reports.collapse import StageCollapse, find_collapses
from pssp_opt.search.budget import Budget, sum_stage_seconds
from pssp_opt.search.comparison import split_study
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import (
    Cause,
    History,
    Outcome,
    Trial,
    list_latest_trials,
    list_paused_trials,
    rank_complete_trials,
)
from pssp_opt.search.sweep import Sweep
from pssp_opt.sweeps.results import SweepResult, read_sweep_result, select_latest_results


@dataclass(frozen=True)
class StudyView:
    """A snapshot of a study, from which its plots and advice are computed."""

    name: str
    definition: StudyDefinition
    metadata: StudyMetadata
    history: History
    budget: Budget
    time_spans: Mapping[int, tuple[float, float]]
    """Start and end by trial number, in seconds, excluding the time when no trial ran."""
    confirmation_result: StoredConfirmationResult | None
    """The result of a search's latest confirmation, or a confirmation's own result."""
    location_options: Sequence[str] = ()
    """The `--dir` and `--storage` options that a command needs to find the study."""
    confirmation_view: "StudyView | None" = None
    """The view of the latest confirmation. Only `read_with_confirmation` sets it."""
    gpu_usage: Sequence[GpuUsage] = ()
    refits: Sequence[RefitRecord] = ()
    sweep_views: "Sequence[StudyView]" = ()
    """The views of a search's sweeps, oldest first."""
    sweeps: Sequence[SweepResult] = ()
    """The latest curves around one trial of a search, or a sweep's own result."""

    @staticmethod
    def read(study: StoredStudy, location_options: Sequence[str] = ()) -> "StudyView":
        def read_spans() -> dict[int, tuple[float, float]]:
            with study.database.open_transaction() as connection:
                return read_time_spans(connection, study.id)

        snapshot = retry_while_locked(study.read_snapshot)
        time_spans = retry_while_locked(read_spans)
        live_worker_ids = {worker.worker_id for worker in snapshot.workers}
        for trial in snapshot.history:
            is_orphan = trial.outcome == Outcome.RUNNING and trial.worker not in live_worker_ids
            if is_orphan or trial.cause == Cause.LOST:
                # The stored end is the time of detection, which may be days after the worker died.
                start, end = time_spans[trial.number]
                time_spans[trial.number] = (start, min(end, start + trial.uncached_seconds))
        sweep_views = [StudyView.read(sweep) for sweep in list_sweeps(study)]
        view = StudyView(
            study.name,
            study.definition,
            study.metadata,
            snapshot.history,
            snapshot.budget,
            _remove_idle_time(time_spans),
            retry_while_locked(study.read_confirmation_result)
            if isinstance(study.definition, Confirmation)
            else read_latest_confirmation_result(study),
            location_options,
            gpu_usage=snapshot.gpu_usage,
            refits=read_refits(study),
            sweep_views=sweep_views,
        )
        if isinstance(study.definition, Sweep):
            return replace(view, sweeps=[read_sweep_result(study, snapshot.history)])
        results = [result for sweep_view in sweep_views for result in sweep_view.sweeps]
        winner = view.winner.number if view.winner else None
        return replace(view, sweeps=select_latest_results(results, winner))

    @staticmethod
    def read_with_confirmation(
        study: StoredStudy, location_options: Sequence[str] = ()
    ) -> "StudyView":
        view = StudyView.read(study, location_options)
        if confirmation := find_latest_confirmation(study):
            return replace(view, confirmation_view=StudyView.read(confirmation))
        return view

    @property
    def objective(self) -> str:
        return self.definition.task.objective.upper()

    @cached_property
    def ranked_trials(self) -> list[Trial]:
        """The complete trials, best first. A sweep's are single seeds, and are not ranked."""
        return [] if isinstance(self.definition, Sweep) else rank_complete_trials(self.history)

    @cached_property
    def stopped_trials(self) -> list[Trial]:
        """The pruned and the diverged trials, which have no final score."""
        return [
            trial
            for trial in self.history
            if trial.outcome == Outcome.PRUNED or trial.cause == Cause.DIVERGED
        ]

    @cached_property
    def paused_trials(self) -> list[Trial]:
        return list_paused_trials(self.history)

    @cached_property
    def resumed_as(self) -> dict[int, int]:
        """A map from each promoted trial's number to that of its config's latest trial."""
        latest = {trial.config_key: trial.number for trial in list_latest_trials(self.history)}
        return {
            trial.number: latest[trial.config_key]
            for trial in self.history
            if trial.outcome == Outcome.PAUSED and latest[trial.config_key] != trial.number
        }

    @property
    def evaluated_trials(self) -> list[Trial]:
        return [*self.ranked_trials, *self.stopped_trials, *self.paused_trials]

    @cached_property
    def winner(self) -> Trial | None:
        """The confirmed winner, or else the best trial."""
        winners = [self.confirmation_result["winner"]["trial"]] if self.confirmation_result else []
        confirmed = (trial for trial in self.ranked_trials if trial.number in winners)
        return next(itertools.chain(confirmed, self.ranked_trials), None)

    @property
    def has_result(self) -> bool:
        """Whether a search has a winner, or a sweep has a curve."""
        return bool(self.winner or any(sweep["hyperparameters"] for sweep in self.sweeps))

    @cached_property
    def variant_views(self) -> "dict[str, StudyView]":
        """By label: each variant as a single-model study. Only the winner's has a confirmation."""
        views = {}
        for study in split_study(self.definition, self.history):
            numbers, result = {trial.number for trial in study.history}, self.confirmation_result
            variant_result: StoredConfirmationResult | None = None
            if result and result["winner"]["trial"] in numbers:
                finalists = [row for row in result["finalists"] if row["trial"] in numbers]
                variant_result = {**result, "finalists": finalists}
            views[study.variant.label] = replace(
                self,
                definition=study.definition,
                history=study.history,
                confirmation_result=variant_result,
                sweep_views=[v for v in self.sweep_views if v.sweeps[0]["trial"] in numbers],
            )
        return views

    @property
    def winner_variant(self) -> str | None:
        """The label of the winner's variant, or of the first one. None without variants."""
        index = self.definition.find_variant_index(self.winner.params) if self.winner else 0
        return self.definition.variants[index or 0].label if self.definition.variants else None

    @property
    def winner_view(self) -> "StudyView":
        """The view of `winner_variant`, in which hyperparameters and stages are analysed."""
        return self.variant_views[self.winner_variant] if self.winner_variant else self

    @property
    def winner_runs(self) -> list[Sequence[StageRecord]]:
        """The stages of each confirmed seed of the winner, or else those of the best trial."""
        if self.confirmation_result:
            return [member["stages"] for member in self.confirmation_result["members"]]
        return [self.winner.stages] if self.winner else []

    @property
    def winner_label(self) -> str:
        return "the confirmed winner" if self.confirmation_result else "the best trial"

    @property
    def is_confirmation_stale(self) -> bool:
        """Whether the search has found a higher score since the confirmation."""
        return bool(
            self.confirmation_result
            and (self.ranked_trials[0].value or 0) > self.confirmation_result["best_search_score"]
        )

    @cached_property
    def effects(self) -> Effects | None:
        """The estimated effect of each hyperparameter, or None with too few trials."""
        if self.definition.variants:
            return self.winner_view.effects
        observations = [row for view in self.sweep_views for row in self._collect_runs(view)]
        return estimate_effects(
            self.definition, self.history, self.confirmation_result, observations
        )

    def _collect_runs(self, sweep_view: "StudyView") -> Iterator[Observation]:
        """Yield a sweep's scores, except where it changed a hyperparameter that is fixed here."""
        space, fixed = self.definition.space, self.definition.fixed
        for run in rank_complete_trials(sweep_view.history):
            params = {name: value for name, value in run.params.items() if name in space}
            others = run.params.keys() - params.keys() - {"seed"}
            if all(run.params[name] == fixed.get(name) for name in others):
                seed, stage_count = run.params["seed"], len(run.stages)
                yield Observation(run.number, params, seed, run.value or 0, stage_count)

    @cached_property
    def collapses(self) -> list[StageCollapse]:
        return find_collapses(self.definition, self.history, self.metadata.data["train_residues"])

    @cached_property
    def trained_seconds(self) -> float:
        """This study's own training time, excluding cached stages and checkpoints."""
        return sum_stage_seconds(
            replace(stage, seconds=stage.seconds - self._inherited_seconds[stage.key])
            for trial in self.history
            for stage in trial.stages
            if not stage.cached
        )

    @cached_property
    def reused_seconds(self) -> float:
        """The time that other runs spent on the stages and checkpoints that this study used."""
        stages = [stage for trial in self.history for stage in trial.stages]
        keys = {stage.key for stage in stages}
        return (
            sum_stage_seconds(s for s in stages if s.solved_with not in keys) - self.trained_seconds
        )

    @cached_property
    def _inherited_seconds(self) -> dict[str, float]:
        """The training time of other runs' checkpoints that this study resumed, by cache key."""
        seconds: dict[str, float] = {}
        for stage in (s for trial in self.history for s in trial.stages if not s.cached):
            seconds[stage.key] = min(stage.resumed_seconds, seconds.get(stage.key, math.inf))
        return seconds

    @cached_property
    def saved_seconds(self) -> float:
        """The training time that cache hits saved, excluding a config's reuse of its own stages."""
        saved, seen = 0.0, set()
        for trial in self.history:
            for stage in trial.stages:
                use = (self.definition.space.get_key(trial.params), stage.key)
                saved += stage.seconds if stage.cached and use not in seen else 0
                seen.add(use)
        uncached = (s for trial in self.history for s in trial.stages if not s.cached)
        return saved + sum_stage_seconds(uncached) - self.trained_seconds


def _remove_idle_time(spans: Mapping[int, tuple[float, float]]) -> dict[int, tuple[float, float]]:
    """Shift `spans` to start at 0, and remove the gaps during which no trial ran."""
    shifted, idle, busy_until = {}, 0.0, 0.0
    for number, (start, end) in sorted(spans.items(), key=lambda item: item[1]):
        idle += max(0, start - busy_until)
        busy_until = max(busy_until, end)
        shifted[number] = (start - idle, end - idle)
    return shifted
