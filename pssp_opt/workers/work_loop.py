"""A worker's main loop: claim a trial, send it to the trainer, and record the result."""

import logging
import os
import random
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pssp_opt.database import heartbeats
from pssp_opt.database.claims import Claim, ClaimSession
from pssp_opt.database.connection import Database, DatabaseUnavailableError
from pssp_opt.database.studies import open_study
from pssp_opt.database.urls import StorageUrl
from pssp_opt.models.user_networks import receive_networks
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search import retries
from pssp_opt.search.history import Machine
from pssp_opt.search.schedulers.base import Done, Wait
from pssp_opt.utils.errors import StudyFailed, UserError
from pssp_opt.utils.retry import retry_with_backoff
from pssp_opt.workers.channels import ChildProcess, InactivityTimer, describe_exit
from pssp_opt.workers.messages import Activity, Fatal, Message, Ready, Train, WorkerConfig
from pssp_opt.workers.trial_supervisor import TrialSupervisor

_T = TypeVar("_T")

_POLL_SECONDS = 0.1
_WAIT_SECONDS, _PROPOSAL_LOCK_SECONDS = 1.0, 0.3
_MAX_TRAINER_RESTARTS = 20
_START_TIMEOUT_SECONDS = 120
_MPS_ATTEMPTS = 4

_log = logging.getLogger(__name__)


class _Stopped(Exception):
    """Unwinds the loop after a stop request."""


class DeviceUnavailableError(UserError):
    """The worker's first trainer could not open its GPU."""


class WorkLoop:
    """Claims trials and sends them to its trainer process, retrying during database outages."""

    def __init__(self, config: WorkerConfig, is_stopping: Callable[[], bool]) -> None:
        self._config = config
        self._is_stopping = is_stopping
        self._limits = config.limits
        self._placement = config.placement
        self._trainer = self._spawn_trainer()
        self._device: str | None = None
        self._supervisor: TrialSupervisor | None = None
        self._exit_event = threading.Event()

    @property
    def activity(self) -> Activity:
        if supervisor := self._supervisor:
            return supervisor.activity
        return Activity("idle" if self._device else "starting")

    def run(self) -> bool:
        """Run trials. Returns True when the study is finished, or False after a stop request."""
        try:
            receive_networks(self._config.networks)
            claims = self._retry_until_stopped(self._connect)
            self._retry_until_stopped(claims.register_worker)
            heartbeat_thread = threading.Thread(
                target=self._send_heartbeats, args=(claims,), daemon=True
            )
            heartbeat_thread.start()
            try:
                self._run_trials(claims)
            finally:
                self._trainer.kill()
                self._exit_event.set()
                heartbeat_thread.join(1)
                with suppress(UserError):
                    claims.unregister_worker()
        except _Stopped:
            return False
        finally:
            self._trainer.kill()
        return True

    def _connect(self) -> ClaimSession:
        url = StorageUrl.parse(self._config.storage)
        study = open_study(Database(url, idle_timeout=self._limits.grace), self._config.study)
        # The language model's path may differ between hosts.
        study.definition = study.definition.replace_language_model_path(self._config.language_model)
        first_number = self._config.first_trial_number
        scheduler = make_scheduler(study.definition, self._limits.budget, first_number)
        # The sampler's imports overlap with the trainer's start.
        scheduler.warm_up()
        device = self._await_trainer()
        if self._placement.gpu:
            device = f"{device} (GPU {self._placement.gpu})"
        machine = Machine(socket.gethostname(), device, self._config.cache)
        return ClaimSession(study, self._limits, scheduler, machine, self._config.run_id)

    def _run_trials(self, claims: ClaimSession) -> None:
        while not self._is_stopping():
            self._await_trainer()
            claim = self._retry_until_stopped(claims.claim_trial)
            if isinstance(claim, Done):
                if claim.failure:
                    raise StudyFailed(claim.failure)
                return
            if isinstance(claim, Claim):
                self._run_trial(claims, claim)
            else:
                delay = _WAIT_SECONDS if isinstance(claim, Wait) else _PROPOSAL_LOCK_SECONDS
                # Jitter the delay, so that workers do not retry simultaneously.
                self._sleep(delay * random.uniform(0.5, 1.5))
        raise _Stopped

    def _run_trial(self, claims: ClaimSession, claim: Claim) -> None:
        definition = claims.study.definition
        _log.info(f"Trial {claim.trial.number}: {claim.trial.params}")
        lock_directory = self._placement.gpu_lock_directory
        is_exclusive = definition.is_timed or retries.should_run_exclusively(claim.earlier_attempts)
        supervisor = TrialSupervisor(
            claim,
            self._trainer,
            claims,
            self._limits,
            self._is_stopping,
            is_gpu_shared=lock_directory is not None and not is_exclusive,
        )
        self._trainer.send(
            Train(
                job=definition.build_job(claim.trial.params),
                cache=self._config.cache,
                nested_values=definition.get_nested_values(claim.trial.params),
                rungs=claims.scheduler.rungs,
                micro_batch_count=retries.compute_micro_batch_count(claim.earlier_attempts),
                lease_timeout=self._limits.grace,
                is_timed=definition.is_timed,
                gpu_lock_directory=lock_directory,
                is_exclusive=is_exclusive,
                networks=self._config.networks,
                artifacts=self._config.artifacts,
            )
        )
        self._supervisor = supervisor
        trial = supervisor.run()
        self._supervisor = None
        _log.info(f"Trial {trial.number}: {trial.outcome} {trial.reason}")
        if not supervisor.is_trainer_reusable:
            self._trainer.kill()
        self._retry_until_stopped(lambda: claims.record_trial(trial))
        if supervisor.host_error:
            raise StudyFailed(supervisor.host_error)
        if supervisor.worker_error:
            raise retries.WorkerUnhealthyError(supervisor.worker_error)
        if supervisor.is_gpu_overcommitted and self._placement.is_optional:
            raise retries.WorkerUnhealthyError(
                "the GPU has too little memory for this many workers."
            )

    def _spawn_trainer(self, *, uses_mps: bool = True) -> ChildProcess:
        placement = self._placement if uses_mps else replace(self._placement, mps_uuid=None)
        return ChildProcess("pssp_opt.workers.trainer", os.environ | placement.get_environment())

    def _await_trainer(self) -> str:
        """Return the device's name once a trainer is ready, restarting the trainer if necessary.

        A trainer that cannot start under MPS is replaced by one without MPS. A restart gets several
        attempts under MPS, which takes seconds to recover from a fault.
        """
        if self._device and self._trainer.is_running:
            return self._device
        is_restart, self._device = self._device is not None, None
        mps_attempts = (_MPS_ATTEMPTS if is_restart else 1) if self._placement.mps_uuid else 0
        for attempt in range(1 + _MAX_TRAINER_RESTARTS):
            uses_mps = attempt < mps_attempts
            if is_restart or attempt:
                self._trainer.kill()
                self._trainer = self._spawn_trainer(uses_mps=uses_mps)
            message = self._receive_first_message(
                max(_START_TIMEOUT_SECONDS, 0 if uses_mps else self._limits.hang_timeout)
            )
            if isinstance(message, Ready):
                self._device = message.device
                return self._device
            status = self._trainer.kill(timeout=1)
            reason = message.reason if isinstance(message, Fatal) else describe_exit(status)
            if uses_mps:
                _log.warning(f"A trainer did not start under MPS: {reason}")
            elif isinstance(message, Fatal):
                error_type = retries.WorkerUnhealthyError if is_restart else DeviceUnavailableError
                raise error_type(reason)
            elif status > 0:
                break
        raise StudyFailed(f"a trainer {reason} as it started.")

    def _receive_first_message(self, timeout: float) -> Message | None:
        """Return a new trainer's `Ready`, `Fatal` or `Closed`, or None after `timeout` seconds."""
        timer = InactivityTimer()
        while not self._is_stopping():
            message = self._trainer.receive(_POLL_SECONDS)
            if message or timer.get_elapsed_seconds() > timeout:
                return message
        raise _Stopped

    def _send_heartbeats(self, claims: ClaimSession) -> None:
        while not self._exit_event.is_set():
            with suppress(UserError):
                claims.send_heartbeat()
            self._exit_event.wait(heartbeats.get_heartbeat_interval(self._limits.grace))

    def _retry_until_stopped(self, operation: Callable[[], _T]) -> _T:
        """Call `operation`, retrying while the database is unavailable, until a stop request."""
        return retry_with_backoff(
            operation, DatabaseUnavailableError, on_error=_log.warning, sleep=self._sleep
        )

    def _sleep(self, seconds: float) -> None:
        """Sleep for `seconds`, or raise `_Stopped` on a stop request."""
        deadline = time.monotonic() + seconds
        while not self._is_stopping():
            if (remaining_seconds := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(remaining_seconds, _POLL_SECONDS / 2))
        raise _Stopped
