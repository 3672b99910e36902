"""`Study`, a handle to a stored study. It caches nothing: each call reads the database."""

import html
import logging
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import optuna

from pssp_opt.api.results import Confirmed, flatten_params
from pssp_opt.cache.artifact_store import use_artifacts
from pssp_opt.config.confirm_options import ConfirmOptions
from pssp_opt.database.confirmation_result import ConfirmationResult
from pssp_opt.database.connection import Database, NoStudiesError, retry_while_locked
from pssp_opt.database.studies import (
    StoredStudy,
    list_child_studies,
    list_study_names,
    open_study,
    read_latest_confirmation_result,
)
from pssp_opt.database.study_access import connect_to_study, reject_confirmation
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.user_networks import (
    Plugins,
    get_user_networks,
    invalidate_digests,
    load_plugins,
    select_version,
)
from pssp_opt.reports.status import StudyStatus, get_study_status
from pssp_opt.reports.status_text import format_details, format_overview
from pssp_opt.search.history import Trial, rank_complete_trials
from pssp_opt.search.pareto import select_best_trials
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import FileNames, resolve_state_directory, to_name_list
from pssp_opt.utils.logs import enable_default_logging, use_default_logging
from pssp_opt.utils.processes import pause_garbage_collection
from pssp_opt.utils.signals import raise_if_signalled
from pssp_opt.utils.tables import format_hyperparameters, format_with_interval
from pssp_opt.utils.typed_json import from_json, to_json

# Methods import lazily, so that reading a study does not import PyTorch.
if TYPE_CHECKING:
    import pandas as pd
    from plotly import graph_objects as go

    from pssp_opt.data.frames import Datasets
    from pssp_opt.reports.paper.citations import Methods
    from pssp_opt.search.definition import StudyDefinition
    from pssp_opt.workers.launcher import RunResult
    from pssp_opt.workers.trial_callbacks import Callbacks

_TRIAL_FIELDS = ("proposed_by", "parameters", "predict_ms", "train_seconds", "collapsed", "reason")

_log = logging.getLogger(__name__)


class Study:
    """A stored study, from `create_study` or `load_study`. Its methods are the commands."""

    def __init__(
        self,
        name: str,
        folder: str | Path | None = None,
        storage: str | None = None,
        artifacts: str | Path | None = None,
    ) -> None:
        enable_default_logging()
        self.name = name
        self._workspace = Workspace.locate(folder, storage, artifacts)
        # Both are absolute, so that the study is still found after a change of directory.
        self.folder = self._workspace.directory
        self._storage = self._workspace.url.format_with_password() if storage else None
        self._artifacts = store.url if (store := self._workspace.store) else None
        self._network_digests: dict[str, str] = {}

    def run(
        self,
        trials: int | None = None,
        *,
        workers: int | None = None,
        gpus: str | None = None,
        timeout: str | float | None = None,
        train_time: str | float | None = None,
        trial_timeout: str | float | None = None,
        data: FileNames = (),
        cache_size: str | None = None,
        progress: bool = True,
        callbacks: "Callbacks" = None,
        tensorboard: str | Path | None = None,
        artifacts: str | Path | None = None,
    ) -> "RunResult":
        """Train until the study has tried `trials` configs in all. The default is its budget.

        On Ctrl-C or a notebook's interrupt, it saves checkpoints and raises `Interrupted`. `data`
        is the new paths of the training files, if they have moved. Each of `callbacks` is called
        with `(study, trial)`, as in Optuna, for each trial that this run finishes or pauses.
        """
        with pause_garbage_collection():
            from pssp_opt.api.run import run_study

        limits = {"search.train_time": train_time, "search.trial_timeout": trial_timeout}
        result = run_study(
            name=self.name,
            data=to_name_list(data),
            workers=workers,
            gpus=gpus,
            trials=trials,
            timeout=timeout,
            changes={key: value for key, value in limits.items() if value is not None},
            cache_size=cache_size,
            progress=progress,
            callbacks=callbacks,
            tensorboard=tensorboard,
            artifacts=artifacts or self._artifacts,
            **self._prepare_call(),
        )
        raise_if_signalled(result.stopped_by)
        return result

    def enqueue(self, settings: Mapping[str, object]) -> int:
        """Enqueue a config as the next trial, and return the trial's number.

        Hyperparameters that `settings` omits are the best trial's. An invalid config is rejected.
        """
        with pause_garbage_collection():
            from pssp_opt.api.arguments import to_toml_value
            from pssp_opt.api.enqueue import enqueue_config

        number, note = enqueue_config(self.name, to_toml_value(settings), **self._prepare_call())
        _log.info(note)
        return number

    def confirm(
        self,
        *,
        top: int = ConfirmOptions.top,
        seeds: int = ConfirmOptions.seeds,
        folds: int | None = None,
        within: float | None = None,
        trial: int | Sequence[int] = (),
        test: "Datasets" = (),
        data: FileNames = (),
        workers: int | None = None,
        gpus: str | None = None,
        timeout: str | float | None = None,
        cache_size: str | None = None,
        progress: bool = True,
        tensorboard: str | Path | None = None,
        artifacts: str | Path | None = None,
    ) -> dict[str, Any]:
        """Retrain the best trials with new seeds, select the winner, and compute its test scores.

        Returns a `Confirmed`, or only `stopped_by` if a timeout or `stop` ends it early.
        """
        with pause_garbage_collection():
            from pssp_opt.api.confirm import confirm_study

        result = confirm_study(
            self.name,
            top=top,
            seeds=seeds,
            folds=folds,
            within=within,
            trials=np.ravel(trial).tolist(),
            test=test,
            data=data,
            workers=workers,
            gpus=gpus,
            timeout=timeout,
            cache_size=cache_size,
            progress=progress,
            tensorboard=tensorboard,
            artifacts=artifacts or self._artifacts,
            **self._prepare_call(),
        )
        if "winner" in result:
            return Confirmed(to_json(result))
        raise_if_signalled(result["stopped_by"])
        return dict(result)

    def sweep(self, *, progress: bool = True, **options: Any) -> dict[str, Any]:
        """Vary each hyperparameter around the winner on new seeds, and test which ones matter.

        The keywords are the options of `pssp-opt sweep`, such as `over=["cnn.depth"]`. Returns a
        `Swept`, or only `stopped_by` if a timeout or `stop` ends it early.
        """
        with pause_garbage_collection():
            from pssp_opt.api.sweep import sweep_study

        with self._use_artifacts(options):
            result = sweep_study(self.name, progress=progress, **self._prepare_call(), **options)
        raise_if_signalled(result.get("stopped_by"))
        return result

    def export(self, out: str | Path, **options: Any) -> Path:
        """Write the confirmed winner, or else the best trial, as the model directory `out`.

        The keywords are the options of `pssp-opt export`, such as `ensemble=True` or `trial=3`.
        """
        with pause_garbage_collection():
            from pssp_opt.api.export import export_study

        with self._use_artifacts(options):
            _log.info(export_study(self.name, out, **self._prepare_call(), **options))
        return Path(out).expanduser()

    def report(self, out: str | Path, **options: Any) -> Path:
        """Write the report as the page `out`. The keywords are the options of `pssp-opt report`."""
        with pause_garbage_collection():
            from pssp_opt.api.reports import write_report

        with self._use_artifacts(options):
            return write_report(self.name, out, **self._prepare_call(), **options)

    def figures(self) -> dict[str, "go.Figure"]:
        """Return the report's figures by name, omitting those that have no data yet."""
        with pause_garbage_collection():
            from pssp_opt.api.reports import build_study_figures

        return build_study_figures(self.name, artifacts=self._artifacts, **self._prepare_call())

    def methods(self) -> "Methods":
        """Return the methods paragraph as `text` and `latex`, with its references as `bibtex`."""
        with pause_garbage_collection():
            from pssp_opt.api.reports import build_study_methods

        return build_study_methods(self.name, **self._prepare_call())

    def paper(self, out: str | Path, **options: Any) -> Path:
        """Write the paragraph, tables and figures into `out`, as `pssp-opt paper` does."""
        with pause_garbage_collection():
            from pssp_opt.api.reports import write_paper

        with self._use_artifacts(options):
            return write_paper(self.name, out, **self._prepare_call(), **options)

    def stop(self) -> int:
        """Request that the study's workers on every host save and exit. Returns their count."""
        with self._connect(allow_any_kind=True) as study:
            worker_count = 0
            for target in (study, *list_child_studies(study)):
                worker_count += len(retry_while_locked(target.read_snapshot).workers)
                retry_while_locked(target.request_stop)
        return worker_count

    def status(self) -> StudyStatus:
        """Return what `pssp-opt status NAME --json` prints."""
        with self._connect(allow_any_kind=True) as study:
            return _read_status_json(study)

    @property
    def best(self) -> Trial | None:
        """The search's best complete trial, with its `number`, `value` and `params`.

        Its score includes seed noise, so the confirmed winner in `verdict` may be another trial.
        """
        with self._connect() as study:
            history = retry_while_locked(study.read_snapshot).history
        return next(iter(rank_complete_trials(history)), None)

    @property
    def front(self) -> list[Trial]:
        """The Pareto front of score and cost, cheapest first. With no cost, the best trial."""
        with self._connect() as study:
            history = retry_while_locked(study.read_snapshot).history
        return select_best_trials(study.definition, history, 1)

    @property
    def verdict(self) -> Confirmed | None:
        """The result of the latest finished confirmation, or None."""
        with self._connect() as study:
            stored = read_latest_confirmation_result(study)
        return (
            Confirmed(to_json(from_json(to_json(stored), ConfirmationResult))) if stored else None
        )

    def trials_dataframe(self) -> "pd.DataFrame":
        """Return a row per trial. A config that was paused or interrupted has several."""
        import pandas as pd

        with self._connect() as study:
            history, definition = retry_while_locked(study.read_snapshot).history, study.definition
        columns = [
            *("number", "outcome", "value"),
            *(f"params_{name}" for name in definition.space),
            *(f"score_{stage}" for stage in definition.stages),
            *_TRIAL_FIELDS,
        ]
        rows = [flatten_params(_build_trial_row(trial)) for trial in history]
        return pd.DataFrame(rows, columns=columns).astype({"value": float})

    @cached_property
    def optuna_study(self) -> optuna.Study:
        """The study as an `optuna.Study`, for `enqueue_trial` and Optuna's plots."""
        return optuna.load_study(
            study_name=self.name, storage=Database(self._workspace.url).storage
        )

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {'; '.join(self._summarize())}>"

    def _repr_html_(self) -> str:
        lines = "".join(f"<li>{html.escape(line)}</li>" for line in self._summarize())
        return f"<b>Study {html.escape(self.name)}</b><ul>{lines}</ul>"

    def _summarize(self) -> list[str]:
        try:
            status = self.status()
        except UserError as error:
            return [str(error)]
        state = status["state"] if status["trials"] or status["workers"] else "not started"
        lines = [f"{status['model']}, {state}, {status['finished']} of {status['budget']} configs"]
        if best := next(iter(status["best"]), None):
            lines.append(
                f"best validation {status['objective']} {best['value']:.2f} in trial "
                f"{best['number']} ({format_hyperparameters(best['params'])})"
            )
        if winner := status["confirmed"]:
            score = format_with_interval(winner["mean"], winner["interval"])
            lines.append(f"confirmed trial {winner['trial']}, with {score} over fresh seeds")
        return lines

    def _bind_networks(self, definition: "StudyDefinition") -> Self:
        """Keep the current code of its plain networks, even if their names are redefined later."""
        networks = get_user_networks(task.model for task in definition.tasks)
        self._network_digests = {network.name: network.digest for network in networks}
        return self

    def _prepare_call(self) -> dict[str, Any]:
        """Select the study's networks, and return the location keywords.

        The default directory is omitted, to keep it out of reports.
        """
        invalidate_digests()
        for name, digest in self._network_digests.items():
            select_version(name, digest)
        is_default = self.folder == resolve_state_directory()
        return {"folder": None if is_default else self.folder, "storage": self._storage}

    def _use_artifacts(self, options: dict[str, Any]) -> AbstractContextManager[None]:
        """Remove the keyword `artifacts` from `options`, and select it or the study's store."""
        return use_artifacts(options.pop("artifacts", None) or self._artifacts)

    def _connect(self, *, allow_any_kind: bool = False) -> AbstractContextManager[StoredStudy]:
        return connect_to_study(self.name, self._workspace, allow_any_kind=allow_any_kind)


@use_default_logging
def create_study(
    study: str | Path | None = None,
    *,
    name: str | None = None,
    data: "Datasets" = (),
    valid: "Datasets" = (),
    test: "Datasets" = (),
    space: Mapping[str, object] | None = None,
    fixed: Mapping[str, object] | None = None,
    search: Mapping[str, object] | None = None,
    trials: int | None = None,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
    plugin: Plugins = None,
    **header: object,
) -> Study:
    """Validate and store a study, or join an equal one of that name. Nothing is trained yet.

    `study` is a file or a built-in name, which the keywords override as `--set` would. Without it,
    they define the whole study. `header` holds a file's top-level keys, such as `model`, `states`
    and `seed`. `model` may be a class or function that returns an `nn.Module`.
    """
    with pause_garbage_collection():
        from pssp_opt.api.arguments import build_overrides
        from pssp_opt.workers.launcher import join_study
        from pssp_opt.workers.preparation import add_count_overrides, prepare_document

    load_plugins(plugin)
    has_model = "model" in header or (isinstance(space, Mapping) and "model" in space)
    if study is None and not (name and has_model):
        raise UserError("give a study file, a built-in name, or both name= and model=.")
    workspace = Workspace.locate(folder, storage, artifacts)
    changes = build_overrides(
        header,
        {"space": space, "fixed": fixed, "search": search},
        {"train": data, "valid": valid, "test": test},
        workspace.directory,
    )
    prepared = prepare_document(study, workspace, name, (), add_count_overrides(changes, trials))
    _log.info(f"Data: {prepared.data.format_summary()}.")
    join_study(prepared, workspace).database.close()
    return Study(prepared.name, folder, storage, artifacts)._bind_networks(prepared.definition)


@use_default_logging
def load_study(
    name: str,
    *,
    folder: str | Path | None = None,
    storage: str | None = None,
    artifacts: str | Path | None = None,
    plugin: Plugins = None,
) -> Study:
    """Return the stored study `name`, whether Python or the command line created it.

    `plugin` is its plain network, or a file that defines it. Only training and export need that.
    """
    load_plugins(plugin)
    with connect_to_study(name, Workspace.locate(folder, storage), allow_any_kind=True) as stored:
        reject_confirmation(stored)
        if plugin is None:
            for task in stored.definition.tasks:
                select_version(task.model, task.source_digest)
        return Study(name, folder, storage, artifacts)._bind_networks(stored.definition)


@use_default_logging
def list_studies(
    *, folder: str | Path | None = None, storage: str | None = None
) -> list[StudyStatus]:
    """Return the status of every study, confirmation and sweep in the database."""
    try:
        with Database(Workspace.locate(folder, storage).url) as database:
            return [
                _read_status_json(open_study(database, name)) for name in list_study_names(database)
            ]
    except NoStudiesError:
        return []


def format_status(
    statuses: Sequence[StudyStatus], state_directory: Path | None, storage: str | None
) -> str:
    """Format one study in detail or several as a table, or name the database if it is empty."""
    if not statuses:
        url = Workspace.locate(state_directory, storage).url
        return f"There is no study in {url}. Start one with `pssp-opt run quickstart`."
    return format_details(statuses[0]) if len(statuses) == 1 else format_overview(statuses)


def _read_status_json(study: StoredStudy) -> StudyStatus:
    return cast(StudyStatus, to_json(get_study_status(study)))


def _build_trial_row(trial: Trial) -> dict[str, Any]:
    return {
        "number": trial.number,
        "outcome": trial.outcome.value,
        "value": trial.value,
        "params": trial.params,
        **{f"score_{stage.name}": stage.score for stage in trial.stages},
        **{name: getattr(trial, name) for name in _TRIAL_FIELDS},
    }
