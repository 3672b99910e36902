"""Supervising one trial: recording its progress, and applying the scheduler's decisions."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from msgspec import structs

from pssp_opt.cache.records import StageRecord
from pssp_opt.database.claims import Claim, ClaimSession
from pssp_opt.database.connection import DatabaseUnavailableError
from pssp_opt.search.budget import Limits
from pssp_opt.search.decisions import Continue, TerminalState, get_terminal_state
from pssp_opt.search.history import Cause, History, Outcome, Trial
from pssp_opt.search.schedulers.cached_reports import evaluate_report
from pssp_opt.utils.units import format_duration
from pssp_opt.workers.channels import ChildProcess, InactivityTimer, describe_exit
from pssp_opt.workers.messages import (
    Activity,
    Closed,
    Halt,
    JobEnded,
    JobStatus,
    Message,
    Proceed,
    Report,
)

MIN_STOP_TIMEOUT = 6.0
"""The minimum number of seconds that a trainer gets to finish its batch after a stop request."""

# A large network's batch on a CPU can take far longer than that, especially in validation.
_STOP_SECONDS_PER_PARAMETER = 1e-6
_STOP_BATCH_COUNT = 3

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1.0

_DISK_ERROR = (
    "the cache cannot be used: {}. Finished work is kept. If the disk is full, free some "
    "(`pssp-opt cache clean` may), and run again."
)

_STOPPED: TerminalState = (Outcome.INTERRUPTED, Cause.STOPPED, "the run was stopped")


class TrialSupervisor:
    """Monitors a trainer during one trial, and stops it on a timeout, a decision or a request."""

    def __init__(
        self,
        claim: Claim,
        trainer: ChildProcess,
        claims: ClaimSession,
        limits: Limits,
        is_stopping: Callable[[], bool],
        is_gpu_shared: bool,
    ) -> None:
        """`is_gpu_shared` is whether other trials may run on the same GPU concurrently."""
        self.trial = claim.trial
        self._activity = Activity("training")
        self._max_batch_seconds, self._was_batch_message = 0.0, False
        self.host_error: str | None = None
        """An error that prevents this host from training any config."""
        self.worker_error: str | None = None
        """An error that affects only this worker, so that another may train the config."""
        self.is_trainer_reusable = True
        self.is_gpu_overcommitted = False
        self._is_gpu_shared = is_gpu_shared
        self._trainer = trainer
        self._claims = claims
        self._limits = limits
        self._is_stopping = is_stopping
        self._scheduler = claims.scheduler
        self._requested_ending: TerminalState | None = None
        """The trial's final state, set when `Halt` is sent to the trainer."""
        self._unsaved_since: float | None = None
        self._awaited_report: int | None = None
        self._inactivity, self._halt_timer = InactivityTimer(), InactivityTimer()
        self._trained_seconds = 0.0
        self._initial_oom_kill_count = _count_oom_kills()

    @property
    def activity(self) -> Activity:
        return structs.replace(
            self._activity, trial=self.trial.number, stop_timeout=self._stop_timeout
        )

    @property
    def _stop_timeout(self) -> float:
        """Seconds that the trainer may take to begin saving. The save itself has no timeout."""
        parameter_count = sum(stage.parameters for stage in self.trial.stages[-1:])
        size_seconds = parameter_count * _STOP_SECONDS_PER_PARAMETER
        return MIN_STOP_TIMEOUT + size_seconds + _STOP_BATCH_COUNT * self._max_batch_seconds

    def run(self) -> Trial:
        """Handle the trainer's messages until the job ends, and return the finished trial."""
        ending = None
        while ending is None:
            self._sample_memory()
            if message := self._trainer.receive(_POLL_SECONDS):
                if self._was_batch_message and _is_batch_message(message):
                    batch_seconds = self._inactivity.get_elapsed_seconds()
                    self._max_batch_seconds = max(self._max_batch_seconds, batch_seconds)
                self._was_batch_message = _is_batch_message(message)
                self._inactivity.reset()
                ending = self._handle_message(message)
            else:
                self._save_progress()
            ending = ending or self._enforce_limits()
        outcome, cause, reason = ending
        return replace(self.trial, outcome=outcome, cause=cause, reason=reason)

    def _handle_message(self, message: Message) -> TerminalState | None:
        if isinstance(message, Report | JobEnded) and message.peak_gpu_bytes is not None:
            self._record_peak_memory("peak_gpu_memory_mb", message.peak_gpu_bytes)
        match message:
            case Activity(kind="training"):
                self._activity = message
                earlier_seconds = (s.seconds for s in self.trial.stages if s.name != message.stage)
                self._trained_seconds = sum(earlier_seconds) + message.seconds
            case Activity(kind="saving"):
                self._activity = structs.replace(self._activity, kind="saving")
            case Activity():
                self._activity = message
            case Report(record, number):
                self._record_stage(record)
                if violation := self._scheduler.check_constraints(self.trial):
                    self._halt_trainer(get_terminal_state(violation))
                self._unsaved_since = self._unsaved_since or time.monotonic()
                self._awaited_report = number or self._awaited_report
            case JobEnded(status, reason):
                self.is_gpu_overcommitted = message.is_gpu_overcommitted
                return self._handle_job_end(status, reason)
            case Closed():
                return self._handle_trainer_exit()
        self._save_progress()
        return None

    def _record_stage(self, record: StageRecord) -> None:
        self._activity = Activity("training", record.name, record.progress, record.epochs)
        definition = self._claims.study.definition.select_variant(self.trial.params)
        index = definition.stages.index(record.name)
        self.trial = replace(self.trial, stages=[*self.trial.stages[:index], record])

    def _save_progress(self) -> None:
        """Record unsaved progress in the database, and send the trainer any awaited decision.

        Progress that needs no decision is delayed by `_RETRY_SECONDS`, to batch the writes.
        """
        if self._unsaved_since is None or self._requested_ending:
            return
        unsaved_seconds = time.monotonic() - self._unsaved_since
        if unsaved_seconds < (0 if self._awaited_report else _RETRY_SECONDS):
            return
        try:
            history = self._claims.record_trial(self.trial)
        except DatabaseUnavailableError:
            self._unsaved_since = time.monotonic() + _RETRY_SECONDS
        else:
            self._unsaved_since = None
            if history is None:
                self._halt_trainer(_STOPPED)
            elif self._awaited_report:
                self._evaluate_trial(history)
        if self._awaited_report:
            self._trainer.send(Proceed(self._awaited_report))
            self._awaited_report = None

    def _evaluate_trial(self, history: History) -> None:
        decision, self.trial = evaluate_report(self._scheduler, history, self.trial)
        if not isinstance(decision, Continue):
            self._halt_trainer(get_terminal_state(decision))

    def _halt_trainer(self, ending: TerminalState) -> None:
        if self._requested_ending is None:
            self._requested_ending = ending
            self._halt_timer.reset()
            self._trainer.send(Halt())

    def _enforce_limits(self) -> TerminalState | None:
        inactive_seconds, timeout = (
            self._inactivity.get_elapsed_seconds(),
            self._limits.trial_timeout,
        )
        if self._is_stopping():
            self._halt_trainer(_STOPPED)
        if timeout and self._trained_seconds + inactive_seconds > timeout:
            reason = f"it trained for longer than trial_timeout, {format_duration(timeout)}"
            self._halt_trainer((Outcome.FAILED, Cause.TIMEOUT, reason))
        if inactive_seconds > self._limits.hang_timeout:
            reason = f"its trainer hung for {format_duration(inactive_seconds)}, past hang_timeout"
            self.is_trainer_reusable = False
            if self._is_gpu_shared:
                # Another trial may be the cause, so the config is retried with exclusive GPU use.
                return self._requested_ending or (Outcome.INTERRUPTED, Cause.CRASHED, reason)
            return self._requested_ending or (Outcome.FAILED, Cause.HUNG, reason)
        if self._activity.kind == "saving":
            self._halt_timer.reset()
        has_stop_timeout = self._requested_ending and (
            self._is_stopping() or self._requested_ending[1] == Cause.TIMEOUT
        )
        if has_stop_timeout and self._halt_timer.get_elapsed_seconds() > self._stop_timeout:
            self.is_trainer_reusable = False
            return self._requested_ending
        return None

    def _handle_job_end(self, status: JobStatus, reason: str) -> TerminalState:
        if status == "complete":
            if violation := self._scheduler.check_constraints(self.trial):
                return get_terminal_state(violation)
            return Outcome.COMPLETE, None, ""
        if status in ("disk error", "host error"):
            self.host_error = _DISK_ERROR.format(reason) if status == "disk error" else reason
            return Outcome.INTERRUPTED, Cause.STOPPED, reason
        if status == "gpu contention":
            self.worker_error = reason
            return Outcome.INTERRUPTED, Cause.STOPPED, reason
        cause = Cause(status)
        self.is_trainer_reusable = cause in (Cause.DIVERGED, Cause.INVALID) or (
            cause == Cause.STOPPED and self._requested_ending is not None
        )
        if cause == Cause.STOPPED:
            return self._requested_ending or _STOPPED
        is_retried = cause in (Cause.ERROR, Cause.CRASHED)
        return Outcome.INTERRUPTED if is_retried else Outcome.FAILED, cause, reason

    def _handle_trainer_exit(self) -> TerminalState:
        self.is_trainer_reusable = False
        status = self._trainer.kill(timeout=1)
        if self._requested_ending:
            return self._requested_ending
        if status == -signal.SIGKILL and _count_oom_kills() > self._initial_oom_kill_count:
            return Outcome.INTERRUPTED, Cause.MEMORY, "the system killed its trainer for memory"
        return Outcome.INTERRUPTED, Cause.CRASHED, f"its trainer {describe_exit(status)}"

    def _sample_memory(self) -> None:
        with suppress(psutil.Error):
            resident_bytes = psutil.Process(self._trainer.process.pid).memory_info().rss
            self._record_peak_memory("peak_memory_mb", resident_bytes)

    def _record_peak_memory(self, field_name: str, byte_count: int) -> None:
        peak: Any = max(getattr(self.trial.machine, field_name) or 0, round(byte_count / 1e6))
        machine = replace(self.trial.machine, **{field_name: peak})
        self.trial = replace(self.trial, machine=machine)


def _is_batch_message(message: Message) -> bool:
    return isinstance(message, Activity) and message.kind in ("training", "embedding")


def _count_oom_kills() -> int:
    """Count Linux's OOM kills, including cgroups'. A killed process shows only SIGKILL."""
    with suppress(OSError):
        counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
        return int(counters.get("oom_kill", 0))
    return 0
