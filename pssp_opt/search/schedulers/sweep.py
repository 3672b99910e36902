"""The scheduler of `sweep`."""

from collections.abc import Mapping
from typing import Any

from pssp_opt.config.task import Params
from pssp_opt.search.history import History, Outcome, Proposal
from pssp_opt.search.schedulers.base import Scheduler
from pssp_opt.search.sweep import Sweep
from pssp_opt.utils.errors import UserError


class SweepScheduler(Scheduler[Sweep]):
    """Trains every config of a sweep to its end on each seed that its grid requires."""

    def has_new_config(self, history: History) -> bool:
        return self._find_next_run(history) is not None

    def propose_config(self, history: History) -> Proposal:
        params = self._find_next_run(history)
        assert params
        return Proposal(params, "sweep")

    def count_planned_configs(self, history: History) -> int:
        return len(self.definition.list_required_runs(history))

    def count_remaining_configs(self, history: History) -> int:
        return self.count_planned_configs(history) - len(
            self.definition.index_finished_runs(history)
        )

    def warm_up(self) -> None:
        import scipy.stats  # noqa: F401

    def resolve_enqueued_params(self, history: History, given: Mapping[str, object]) -> Params:
        raise UserError("a sweep trains only its own configs. Enqueue it in the swept study.")

    def _find_next_run(self, history: History) -> Params | None:
        """Return the first unstarted run that needs no stage that a running trial will produce.

        Such a run would hold a worker idle, or repeat a nested solve.
        """
        definition = self.definition
        trained_keys: set[tuple[Any, ...]] = set()
        pending_keys: set[tuple[Any, ...]] = set()
        for trial in history:
            trained_count = sum(bool(record.weights) for record in trial.stages)
            keys = self._list_stage_keys(trial.params)
            trained_keys.update(keys[:trained_count])
            if trial.outcome == Outcome.RUNNING:
                pending_keys.update(keys[trained_count:])
        pending_keys -= trained_keys
        started = {definition.space.get_key(trial.params) for trial in history}
        for run in definition.list_required_runs(history):
            is_started = definition.space.get_key(run) in started
            if not is_started and pending_keys.isdisjoint(self._list_stage_keys(run)):
                return run
        return None

    def _list_stage_keys(self, params: Params) -> list[tuple[Any, ...]]:
        indices = range(len(self.definition.stages))
        return [self.definition.get_stage_prefix_key(params, index) for index in indices]
