"""Confirming a study's best trials."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pssp_opt.config.confirm_options import ConfirmOptions
from pssp_opt.confirmation.confirm import StoppedRun, run_confirmation
from pssp_opt.data.frames import Datasets, as_files
from pssp_opt.database.confirmation_result import ConfirmationResult
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.user_networks import Plugins, load_plugins
from pssp_opt.reports.command_summaries import format_confirmation_summary
from pssp_opt.reports.progress import StudyProgress
from pssp_opt.utils.files import FileNames, to_name_list
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.workers.launcher import Launcher

__all__ = ["confirm_study", "format_confirmation_summary"]


@use_default_logging
def confirm_study(
    name: str,
    *,
    top: int = ConfirmOptions.top,
    seeds: int = ConfirmOptions.seeds,
    folds: int | None = None,
    within: float | None = None,
    trials: Sequence[int] = (),
    test: Datasets = (),
    data: FileNames = (),
    workers: int | None = None,
    gpus: str | None = None,
    timeout: str | float | None = None,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
    cache_size: str | None = None,
    wait_for_storage: str | float | None = None,
    stops_seen: int | None = None,
    resume: str | None = None,
    progress: bool | Literal["stderr"] = False,
    plugin: Plugins = None,
    tensorboard: str | Path | None = None,
) -> ConfirmationResult | StoppedRun:
    """Run `pssp-opt confirm` and return its JSON, which is only `stopped_by` if it is stopped."""
    load_plugins(plugin)
    workspace = Workspace.locate(folder, storage, artifacts)
    tests = as_files(test, "added", workspace.directory)
    options = ConfirmOptions(top, seeds, folds, to_name_list(data), tests, resume, within, trials)
    with StudyProgress(enabled=bool(progress), to_stderr=progress == "stderr") as display:
        waits = (wait_for_storage, stops_seen)
        launcher = Launcher(
            workspace, workers, gpus, timeout, cache_size, *waits, display.update, tensorboard
        )
        return run_confirmation(name, options, launcher)
