"""Sweeping hyperparameters around a study's winner or a file's config."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pssp_opt.api.arguments import to_toml_value
from pssp_opt.api.results import Swept
from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.data.frames import Datasets, as_files
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.user_networks import Plugins, load_plugins
from pssp_opt.reports.command_summaries import format_sweep_summary
from pssp_opt.reports.progress import StudyProgress
from pssp_opt.sweeps.cost import estimate_sweep_cost, format_sweep_cost
from pssp_opt.sweeps.preparation import prepare_sweep
from pssp_opt.sweeps.run import run_sweep
from pssp_opt.utils.files import FileNames, to_name_list
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.utils.typed_json import to_json
from pssp_opt.workers.launcher import Launcher

__all__ = ["format_sweep_cost", "format_sweep_summary", "sweep_study"]


@use_default_logging
def sweep_study(
    study: str | Path,
    *,
    over: str | Sequence[str | Sequence[str]] = (),
    values: Mapping[str, object] | None = None,
    seeds: int = SweepOptions.seeds,
    max_seeds: int | None = None,
    trial: int | None = None,
    test: Datasets = (),
    dry_run: bool = False,
    data: FileNames = (),
    changes: Mapping[str, object] | None = None,
    workers: int | None = None,
    gpus: str | None = None,
    timeout: str | float | None = None,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
    cache_size: str | None = None,
    wait_for_storage: str | float | None = None,
    stops_seen: int | None = None,
    progress: bool | Literal["stderr"] = False,
    plugin: Plugins = None,
    tensorboard: str | Path | None = None,
) -> dict[str, Any]:
    """Run `pssp-opt sweep` and return its JSON, as a `Swept`.

    It returns only `stopped_by` if it is stopped, and only the cost with `dry_run`. An entry of
    `over` is a name, or a pair of names for a grid.
    """
    load_plugins(plugin)
    workspace = Workspace.locate(folder, storage, artifacts)
    entries = [over] if isinstance(over, str) else over
    options = SweepOptions(
        tuple(entry if isinstance(entry, str) else ",".join(entry) for entry in entries),
        to_toml_value(values or {}),
        seeds,
        max_seeds,
        trial,
        as_files(test, "added", workspace.directory),
    )
    prepare = partial(prepare_sweep, study, workspace, options, to_name_list(data), changes)
    with StudyProgress(enabled=bool(progress), to_stderr=progress == "stderr") as display:
        waits = (wait_for_storage, stops_seen)
        launcher = Launcher(
            workspace, workers, gpus, timeout, cache_size, *waits, display.update, tensorboard
        )
        if dry_run:
            return dict(estimate_sweep_cost(prepare(), launcher))
        result = run_sweep(prepare, launcher)
    return Swept(to_json(result)) if "hyperparameters" in result else dict(result)
