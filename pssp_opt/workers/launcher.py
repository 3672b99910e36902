"""Running a study on this host until its budget is met or it is stopped."""

import logging
import math
import secrets
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch

from pssp_opt.cache.directory import get_cache_size_limit
from pssp_opt.cache.shared_data import save_sequences, write_shared_data
from pssp_opt.database.connection import DatabaseUnavailableError, retry_while_locked
from pssp_opt.database.studies import Snapshot, StoredStudy, create_or_join_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.user_networks import get_user_networks
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.workload import format_long_study_notice
from pssp_opt.search.budget import Budget
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.enqueued import EnqueuedTrial
from pssp_opt.search.history import History, Trial, count_finished_configs, rank_complete_trials
from pssp_opt.training.devices.runtime import open_device
from pssp_opt.training.tensorboard_logs import prepare_tensorboard_directory
from pssp_opt.utils.errors import Interrupted, UserError
from pssp_opt.utils.retry import retry_with_backoff
from pssp_opt.utils.signals import catch_stop_signals
from pssp_opt.utils.units import parse_duration
from pssp_opt.workers.gpu_sharing import assign_study_placements, set_up_gpu_sharing
from pssp_opt.workers.gpu_usage_recorder import GpuUsageRecorder
from pssp_opt.workers.messages import Activity, WorkerConfig
from pssp_opt.workers.placement import Placement, assign_placements
from pssp_opt.workers.pool import WorkerPool
from pssp_opt.workers.prepared_study import PreparedStudy
from pssp_opt.workers.publisher import Publisher, share_data
from pssp_opt.workers.slurm import reject_cpu_job
from pssp_opt.workers.trial_callbacks import CallbackDispatcher, TrialCallback
from pssp_opt.workers.trial_logs import TrialLogs
from pssp_opt.workers.watcher import StudyWatcher

_T = TypeVar("_T")

_POLL_SECONDS = 0.1
_SHUTDOWN_NOTICE_SECONDS = 3.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunState:
    """The state of a running study, for the progress display."""

    name: str
    definition: StudyDefinition
    budget: Budget
    snapshot: Snapshot
    activities: Sequence[Activity]
    """The activity of each worker on this host."""


@dataclass(frozen=True)
class RunResult:
    """The state of a study at the end of a run."""

    name: str
    history: History = field(repr=False)
    stopped_by: str | None
    """None if the study finished; else "timeout", "stop" or the name of a signal."""
    definition: StudyDefinition = field(repr=False)
    waiting: Sequence[EnqueuedTrial] = field(repr=False)

    def __repr__(self) -> str:
        ending = f"stopped by {self.stopped_by}" if self.stopped_by else "finished"
        best = f", best {trial.value:.2f} in trial {trial.number}" if (trial := self.best) else ""
        config_count = count_finished_configs(self.history)
        return f"<RunResult {self.name!r}: {ending}, {config_count} config(s){best}>"

    @property
    def best(self) -> Trial | None:
        """The best complete trial, with its `number`, `value` and `params`."""
        return next(iter(rank_complete_trials(self.history)), None)


@dataclass(frozen=True)
class Launcher:
    """Runs this host's workers on a study or a confirmation, until it ends or is stopped."""

    workspace: Workspace
    workers: int | None = None
    gpus: str | None = None
    timeout: str | float | None = None
    cache_size: str | None = None
    wait_for_storage: str | float | None = None
    stops_seen: int | None = None
    """The baseline count of stop requests: the run stops once the study's count exceeds it."""
    on_update: Callable[[RunState], None] = lambda state: None
    tensorboard: str | Path | None = None
    callbacks: Sequence[TrialCallback] = ()

    def __post_init__(self) -> None:
        # An integer is ambiguous: it could be a count or an index.
        if not isinstance(self.gpus, str | None):
            raise UserError(f'gpus must be a string such as "0,1" or "none", got {self.gpus!r}.')

    def run(self, prepare: Callable[[], PreparedStudy]) -> tuple[PreparedStudy, RunResult]:
        """Call `prepare`, create or join its study, and run the workers."""
        started_at, cache_size_limit = time.monotonic(), get_cache_size_limit(self.cache_size)
        deadline = started_at + (math.inf if self.timeout is None else parse_duration(self.timeout))
        storage_timeout = parse_duration(self.wait_for_storage) if self.wait_for_storage else 0
        tensorboard = prepare_tensorboard_directory(self.tensorboard) if self.tensorboard else None

        def retry_while_unavailable(operation: Callable[[], _T]) -> _T:
            return retry_with_backoff(
                operation,
                DatabaseUnavailableError,
                timeout_seconds=started_at + storage_timeout - time.monotonic(),
                on_error=lambda error: _log.warning(f"Waiting for the database: {error}"),
            )

        prepared = retry_while_unavailable(prepare)
        placements = assign_study_placements(prepared, self.gpus, self.workers)
        _log.info(f"Data: {prepared.data.format_summary()}.")
        stored, snapshot = retry_while_unavailable(
            partial(_join_and_read_snapshot, prepared, self.workspace)
        )
        prepared = prepared.raise_to_budget(snapshot.budget)
        publisher, is_aborted = None, True
        if (cache := self.workspace.cache).store:
            publisher = Publisher(cache, prepared.data, snapshot.history, prepared.limits.grace)
            publisher.start()
        try:
            if self.gpus is None and not placements[0].gpu:
                remaining_count = prepared.limits.budget.count_remaining_configs(snapshot.history)
                reject_cpu_job(prepared, remaining_count)
            launch = _Launch(
                prepared, stored, self.workspace, self.on_update, tensorboard, self.callbacks
            )
            stops_seen = prepared.stop_count if self.stops_seen is None else self.stops_seen
            result = launch.run(snapshot, placements, cache_size_limit, deadline, stops_seen)
            is_aborted = result.stopped_by in signal.Signals.__members__
            return prepared, result
        finally:
            stored.database.close()
            if publisher:
                publisher.finish(storage_timeout, is_aborted=is_aborted)

    def open_first_device(self) -> torch.device:
        """Open the first worker's device, for work in this process after the workers exit."""
        return open_device(assign_placements(self.gpus, self.workers)[0].gpu)


def join_study(prepared: PreparedStudy, workspace: Workspace) -> StoredStudy:
    """Create or join the stored study. The caller closes its database."""
    share_data(prepared.data, workspace.cache)
    database = workspace.open_writable_database(idle_timeout=max(10, prepared.limits.grace))
    study = create_or_join_study(
        database, prepared.name, prepared.definition, prepared.metadata, prepared.overridden_keys
    )
    save_sequences(prepared.data, workspace.cache)
    return study


def _join_and_read_snapshot(
    prepared: PreparedStudy, workspace: Workspace
) -> tuple[StoredStudy, Snapshot]:
    study = join_study(prepared, workspace)
    return study, retry_while_locked(study.read_snapshot)


@dataclass
class _Launch:
    prepared: PreparedStudy
    study: StoredStudy
    workspace: Workspace
    on_update: Callable[[RunState], None]
    tensorboard: Path | None
    callbacks: Sequence[TrialCallback]
    _run_id: str = field(default_factory=lambda: secrets.token_hex(8))
    _signal: str | None = None
    _has_logged_shutdown_notice: bool = False
    _is_shutdown_forced: bool = False

    def __post_init__(self) -> None:
        def is_own_trial(trial: Trial) -> bool:
            return trial.worker.endswith(self._run_id)

        self._dispatcher = CallbackDispatcher(self.callbacks, self.study, is_own_trial)
        self._logs = self.tensorboard and TrialLogs(self.tensorboard, self.study, is_own_trial)

    def run(
        self,
        snapshot: Snapshot,
        placements: Sequence[Placement],
        cache_size_limit: int,
        deadline: float,
        stops_seen: int,
    ) -> RunResult:
        limits, cache = self.prepared.limits, self.workspace.cache
        definition = self.study.definition
        scheduler = make_scheduler(definition, limits.budget)
        remaining_count = scheduler.count_remaining_configs(snapshot.history)
        has_work = scheduler.has_work(snapshot.history, snapshot.waiting)
        self._publish_state(snapshot, [])
        if not has_work or snapshot.stop_count > stops_seen:
            return self._build_result(snapshot, "stop" if has_work else None)
        resources = _describe_placements(placements)
        _log.info(f"Study {self.study.name!r} in {self.workspace.url}: {resources}.")
        cores = sum(placement.threads for placement in placements)
        is_unbounded_cpu_run = not placements[0].gpu and not limits.train_time
        if is_unbounded_cpu_run and (
            notice := format_long_study_notice(
                definition, self.prepared.data, remaining_count, cores
            )
        ):
            _log.warning(notice)
        for data in (self.prepared.data, *self.prepared.folds):
            write_shared_data(data, cache)
        create_config = partial(
            WorkerConfig,
            storage=self.workspace.url.format_with_password(),
            study=self.study.name,
            cache=str(cache.root),
            language_model=self.prepared.definition.task.language_model_location,
            first_trial_number=snapshot.history[-1].number + 1 if snapshot.history else 0,
            limits=limits,
            networks=[n.pickled for n in get_user_networks(t.model for t in definition.tasks)],
            run_id=self._run_id,
            artifacts=cache.store.url if cache.store else None,
        )
        watcher = StudyWatcher(self.study, snapshot, cache, cache_size_limit, limits.grace)
        gpus = [placement.gpu for placement in placements if placement.gpu]
        recorder = GpuUsageRecorder(self.study, gpus) if gpus else None
        with ExitStack() as stack:
            # This runs last: the workers have saved, and Ctrl-C interrupts a slow callback.
            stack.callback(lambda: self._dispatcher.dispatch_remaining(watcher.snapshot.history))
            stack.enter_context(catch_stop_signals(self._on_signal))
            placements = stack.enter_context(set_up_gpu_sharing(placements))
            configs = [create_config(placement=placement) for placement in placements]
            pool = WorkerPool(configs, self.workspace.get_log_directory(self.study.name))
            watcher.start()
            if recorder:
                recorder.start()
            try:
                stopped_by = self._wait_for_end(pool, watcher, deadline, stops_seen)
            finally:
                pool.shutdown(self._should_keep_waiting)
                if recorder:
                    recorder.stop(timeout=1)
                watcher.stop(timeout=1 if self._signal else 60)
                self._publish_state(watcher.snapshot, [])
        return self._build_result(watcher.snapshot, stopped_by)

    def _build_result(self, snapshot: Snapshot, stopped_by: str | None) -> RunResult:
        study = self.study
        return RunResult(
            study.name, snapshot.history, stopped_by, study.definition, snapshot.waiting
        )

    def _wait_for_end(
        self, pool: WorkerPool, watcher: StudyWatcher, deadline: float, stops_seen: int
    ) -> str | None:
        while not self._signal:
            if pool.poll():
                return None
            if pool.is_interrupted:
                return signal.SIGINT.name
            if watcher.error:
                raise watcher.error
            if time.monotonic() > deadline:
                return "timeout"
            if watcher.snapshot.stop_count > stops_seen or self._dispatcher.is_stop_requested:
                return "stop"
            self._publish_state(watcher.snapshot, [slot.activity for slot in pool.slots])
            if not self._dispatcher.dispatch_next(watcher.snapshot.history):
                time.sleep(_POLL_SECONDS)
        return self._signal

    def _on_signal(self, number: int) -> None:
        if self._signal and number == signal.SIGINT and self._dispatcher.is_calling:
            raise Interrupted(self._signal)
        self._signal = self._signal or signal.Signals(number).name
        # Only SIGINT forces the shutdown, since Slurm sends its other signals more than once.
        self._is_shutdown_forced |= self._has_logged_shutdown_notice and number == signal.SIGINT

    def _should_keep_waiting(self, seconds: float) -> bool:
        if seconds > _SHUTDOWN_NOTICE_SECONDS and not self._has_logged_shutdown_notice:
            self._has_logged_shutdown_notice = True
            _log.info(
                "Waiting for trainers to save. Ctrl-C now loses the work since their last save."
            )
        return not self._is_shutdown_forced

    def _publish_state(self, snapshot: Snapshot, activities: Sequence[Activity]) -> None:
        study, budget = self.study, self.prepared.limits.budget
        self.on_update(RunState(study.name, study.definition, budget, snapshot, activities))
        if self._logs:
            self._logs.write_trials(snapshot.history)


def _describe_placements(placements: Sequence[Placement]) -> str:
    gpus = list(dict.fromkeys(placement.gpu for placement in placements if placement.gpu))
    devices = f"GPU {', '.join(gpus)}" if gpus else "the CPU"
    return f"{len(placements)} worker(s) on {devices}, {placements[0].threads} thread(s) each"
