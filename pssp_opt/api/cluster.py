"""Estimating a study's resources, and submitting it to Slurm."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pssp_opt.cache.directory import get_cache_size_limit
from pssp_opt.config.confirm_options import ConfirmOptions
from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.confirmation.preparation import prepare_confirmation
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.command_summaries import format_plan
from pssp_opt.sweeps.cost import estimate_sweep_cost, format_sweep_cost
from pssp_opt.sweeps.preparation import prepare_sweep
from pssp_opt.training.devices.runtime import open_device
from pssp_opt.utils.errors import UserError
from pssp_opt.workers.gpu_sharing import assign_study_placements
from pssp_opt.workers.launcher import Launcher
from pssp_opt.workers.preparation import prepare_study
from pssp_opt.workers.resource_estimates import Plan, make_plan
from pssp_opt.workers.slurm import ResourceRequest, Submission

__all__ = ["ResourceRequest", "plan_study", "submit_study"]

_log = logging.getLogger(__name__)


def plan_study(
    study: str | None,
    *,
    data: Sequence[str],
    name: str | None,
    workers: int | None,
    gpus: str | None,
    trials: int | None,
    changes: Mapping[str, object],
    state_directory: Path | None,
    storage: str | None,
) -> tuple[Plan, str]:
    """Validate a study, and return its resource estimates as values and as text."""
    workspace = Workspace.locate(state_directory, storage)
    prepared = prepare_study(study, workspace, name, data, changes, trials, workers)
    placements = assign_study_placements(prepared, gpus, workers)
    plan = make_plan(prepared, placements, open_device(placements[0].gpu))
    return plan, format_plan(plan, prepared)


def submit_study(
    study: str,
    request: ResourceRequest,
    options: ConfirmOptions | SweepOptions,
    *,
    confirm: bool,
    dry_run: bool,
    data: Sequence[str],
    name: str | None,
    trials: int | None,
    changes: Mapping[str, object],
    state_directory: Path | None,
    storage: str | None,
    cache_size: str | None,
) -> str:
    """Submit a search, confirmation or sweep. Returns a message, or with `dry_run` the script."""
    workspace = Workspace.locate(state_directory, storage)
    if confirm and (name or trials or changes):
        raise UserError("--confirm takes the study as it is, with no --name, --trials or --set.")
    if not confirm and isinstance(options, ConfirmOptions) and options != ConfirmOptions():
        raise UserError(
            "--top, --seeds, --folds, --within, --trial and --test go with --confirm. To keep a "
            "test set's relatives out of a search, name it under [data], or pass --set "
            "data.test=FILE."
        )
    if isinstance(options, SweepOptions):
        if name or trials:
            raise UserError("--sweep takes no --name or --trials.")
        sweep = prepare_sweep(study, workspace, options, data, changes)
        if sweep.center and not sweep.is_resumed:
            _log.info(format_sweep_cost(estimate_sweep_cost(sweep, Launcher(workspace))))
        # A Slurm job has one worker for each GPU, whatever the study file requests.
        limits = replace(sweep.study.limits, workers=1)
        prepared = replace(sweep.study, metadata=replace(sweep.study.metadata, limits=limits))
    elif confirm:
        prepared = prepare_confirmation(study, workspace, replace(options, data=data))
    else:
        prepared = prepare_study(study, workspace, name, data, changes, trials)
    size_limit = get_cache_size_limit(cache_size)
    submission = Submission(prepared, workspace, request, size_limit, study if confirm else None)
    if dry_run:
        return submission.render_script().removesuffix("\n")
    job_id, script_path = submission.submit()
    return (
        f"Queued job array {job_id} from {script_path}\nIts logs go to "
        f"{workspace.get_log_directory(prepared.name)}; `pssp-opt status` follows it."
    )
