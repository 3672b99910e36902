"""The scheduler of `confirm`."""

from collections.abc import Mapping
from typing import Any

from pssp_opt.config.task import Params
from pssp_opt.search.confirmation import STUDY_SPLIT, Confirmation, list_study_split_runs
from pssp_opt.search.history import FINISHED, History, Outcome, Proposal, Trial
from pssp_opt.search.schedulers.base import Scheduler
from pssp_opt.utils.errors import UserError


class ConfirmationScheduler(Scheduler[Confirmation]):
    """Trains the finalists on one new seed after another, and drops the significantly worse."""

    def has_new_config(self, history: History) -> bool:
        return bool(self._list_unstarted_runs(history))

    def propose_config(self, history: History) -> Proposal:
        """Return the next run, preferring one whose first stage no other worker is training."""
        running_keys = [
            self._get_first_stage_key(trial.params)
            for trial in history
            if trial.outcome == Outcome.RUNNING and not any(s.weights for s in trial.stages)
        ]
        runs = self._list_unstarted_runs(history)
        unblocked = (
            params for params in runs if self._get_first_stage_key(params) not in running_keys
        )
        return Proposal(next(unblocked, runs[0]), "confirm")

    def count_remaining_configs(self, history: History) -> int:
        finished = [trial.params for trial in history if trial.outcome in FINISHED]
        return sum(params not in finished for params in self._list_required_runs(history))

    def resolve_enqueued_params(self, history: History, given: Mapping[str, object]) -> Params:
        raise UserError("a confirmation trains only its finalists. Enqueue it in their study.")

    def get_trials_to_pin(self, history: History) -> list[Trial]:
        remaining, _, winner = self.definition.compute_selection(history)
        finalists = remaining if winner is None else [winner]
        return [trial for number in finalists for trial in list_study_split_runs(history, number)]

    def _list_required_runs(self, history: History) -> list[Params]:
        """Return the params of every run that the confirmation needs, ordered by seed.

        After cross-validation, the winner also trains on the study's own split.
        """
        definition = self.definition
        remaining, _, winner = definition.compute_selection(history)
        keys = [
            (number, seed, fold)
            for seed in definition.seeds
            for number in remaining
            for fold in definition.evaluation_folds
        ]
        if winner is not None and definition.fold_digests:
            keys += [(winner, seed, STUDY_SPLIT) for seed in definition.seeds]
        return [dict(zip(definition.space, key, strict=True)) for key in keys]

    def _list_unstarted_runs(self, history: History) -> list[Params]:
        started = [trial.params for trial in history]
        return [params for params in self._list_required_runs(history) if params not in started]

    def _get_first_stage_key(self, params: Params) -> tuple[Any, ...]:
        job = self.definition.build_job(params)
        prefix = f"{self.definition.select_variant(params).stages[0]}."
        stage_values = (value for name, value in job.values.items() if name.startswith(prefix))
        return (job.task, params["fold"], *stage_values)
