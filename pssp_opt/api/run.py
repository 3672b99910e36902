"""Creating, resuming or joining a search."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from pssp_opt.data.frames import Datasets, as_files
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.user_networks import Plugins, load_plugins
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.trial_model import build_member
from pssp_opt.reports.collapse import find_collapses
from pssp_opt.reports.command_summaries import format_run_summary
from pssp_opt.reports.progress import StudyProgress
from pssp_opt.search.history import Outcome
from pssp_opt.utils.errors import StudyFailed
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.workers.launcher import Launcher, RunResult, RunState
from pssp_opt.workers.preparation import prepare_study
from pssp_opt.workers.prepared_study import PreparedStudy
from pssp_opt.workers.trial_callbacks import Callbacks, validate_callbacks

__all__ = ["format_run_summary", "run_study"]

_log = logging.getLogger(__name__)


@use_default_logging
def run_study(
    study: str | Path | None = None,
    *,
    data: Datasets = (),
    name: str | None = None,
    workers: int | None = None,
    gpus: str | None = None,
    trials: int | None = None,
    timeout: str | float | None = None,
    changes: Mapping[str, object] | None = None,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
    cache_size: str | None = None,
    wait_for_storage: str | float | None = None,
    stops_seen: int | None = None,
    progress: bool = False,
    plugin: Plugins = None,
    callbacks: Callbacks = None,
    tensorboard: str | Path | None = None,
    on_update: Callable[[RunState], None] = lambda state: None,
) -> RunResult:
    """Create, resume or join a study, as `pssp-opt run` does. `changes` is `--set`.

    Without `study`, it resumes the stored study `name`. The run ends once the study's count of
    stop requests exceeds `stops_seen`, which defaults to the count at the start.
    """
    load_plugins(plugin)
    workspace = Workspace.locate(folder, storage, artifacts)
    files = as_files(data, "data", workspace.directory)
    with StudyProgress(enabled=progress) as display:

        def update(state: RunState) -> None:
            display.update(state)
            on_update(state)

        launcher = Launcher(
            workspace,
            workers,
            gpus,
            timeout,
            cache_size,
            wait_for_storage,
            stops_seen,
            update,
            tensorboard,
            validate_callbacks(callbacks),
        )
        prepared, result = launcher.run(
            lambda: prepare_study(study, workspace, name, files, changes, trials, workers)
        )
        train_residues = prepared.metadata.data["train_residues"]
        for collapse in find_collapses(prepared.definition, result.history, train_residues):
            _log.warning(collapse.format_message())
        if result.stopped_by is None:
            _check_finished_run(prepared, result)
    return result


def _check_finished_run(prepared: PreparedStudy, result: RunResult) -> None:
    """Raise `StudyFailed` if no trial completed. Otherwise log advice on the budget and epochs."""
    history, budget = result.history, prepared.limits.budget
    if result.best is None:
        if budget.is_out_of_time(history):
            raise StudyFailed(
                "train_time ran out before a trial completed. Raise it, and run again."
            )
        if failed := [trial for trial in history if trial.outcome == Outcome.FAILED]:
            raise StudyFailed(f"no trial completed. The last failure: {failed[-1].reason}")
        if pruned := [trial for trial in history if trial.outcome == Outcome.PRUNED]:
            raise StudyFailed(f"every trial was pruned. In the last, {pruned[-1].reason}.")
    scheduler = make_scheduler(prepared.definition, budget)
    if scheduler.is_short_of_time(history):
        _log.info("Too little train_time is left for another config. Raise it to continue.")
    if hint := scheduler.format_budget_hint(history, result.waiting):
        _log.warning(hint)
    if result.best:
        for advice in build_member(prepared.definition, result.best).list_convergence_warnings():
            _log.info(f"In the best trial, {advice}")
