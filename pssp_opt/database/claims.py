"""A worker's database operations. Each is one idempotent transaction."""

import uuid
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from pssp_opt.database import heartbeats
from pssp_opt.database.connection import read_database_time
from pssp_opt.database.single_host import reject_other_host
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.trial_rows import (
    insert_trial,
    reject_waiting_trial,
    start_waiting_trial,
    update_trial,
)
from pssp_opt.search import retries
from pssp_opt.search.budget import Limits
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import Cause, History, Machine, Outcome, Proposal, Trial
from pssp_opt.search.schedulers.base import (
    Done,
    RejectEnqueued,
    Resume,
    Scheduler,
    StartEnqueued,
    Wait,
)

_MAX_PROPOSAL_SECONDS = 30.0


@dataclass(frozen=True)
class Claim:
    """A trial that this worker has claimed for training."""

    trial: Trial
    earlier_attempts: History
    """The earlier, interrupted trials of the same config."""


@dataclass(frozen=True)
class ProposalLockHeld:
    """Another worker holds the proposal lock, and the next proposal depends on its result."""


@dataclass(frozen=True)
class _ProposalLockAcquired:
    history: History


class ClaimSession:
    """One worker's database session: it claims trials, records them, and sends heartbeats.

    The scheduler decides, and this class stores each decision and its effect in one transaction.
    """

    def __init__(
        self,
        study: StoredStudy,
        limits: Limits,
        scheduler: Scheduler[StudyDefinition],
        machine: Machine,
        run_id: str = "",
    ) -> None:
        """`run_id` ends the worker's id, so that a launcher recognises its workers' trials."""
        self.study = study
        self.scheduler = scheduler
        self.worker_id = uuid.uuid4().hex[len(run_id) :] + run_id
        self._limits = limits
        self._machine = machine
        self._last_heartbeat = 0.0
        self._connected_since = float("inf")

    def register_worker(self) -> None:
        with self.study.lock() as connection:
            reject_other_host(self.study.database, connection)
            device, timeout = self._machine.device, self._limits.grace
            heartbeats.register_worker(connection, self.worker_id, self.study.id, device, timeout)

    def unregister_worker(self) -> None:
        with self.study.database.open_transaction(write=True) as connection:
            heartbeats.update_worker(connection, self.worker_id, has_left=True)

    def send_heartbeat(self) -> None:
        with self.study.database.open_transaction(write=True) as connection:
            current_time = read_database_time(connection)
            heartbeats.update_worker(
                connection, self.worker_id, heartbeat=current_time, has_left=False
            )
        if current_time - self._last_heartbeat > self._limits.grace / 2:
            self._connected_since = current_time
        self._last_heartbeat = current_time

    def claim_trial(self) -> Claim | Wait | Done | ProposalLockHeld:
        """Request a trial to train.

        Return a `Claim` on success, `Wait` if the remaining work is running elsewhere, `Done` if
        none is left, and `ProposalLockHeld` while another worker is proposing.
        """
        result = self._try_claim(None)
        if isinstance(result, _ProposalLockAcquired):
            # Propose outside the lock: a Gaussian process takes seconds, and would block others.
            result = self._try_claim(self.scheduler.propose_config(result.history))
        return ProposalLockHeld() if isinstance(result, _ProposalLockAcquired) else result

    def _try_claim(
        self, proposal: Proposal | None
    ) -> Claim | Wait | Done | ProposalLockHeld | _ProposalLockAcquired:
        """Try to claim a trial in one transaction, under the study's lock.

        Return `_ProposalLockAcquired` if a slow proposal is needed. The caller computes it outside
        the transaction and passes it as `proposal`, which is used if a new config is still needed.
        """
        with self.study.lock() as connection:
            current_time = read_database_time(connection)
            # Send a heartbeat, and release the proposal lock if this worker holds it.
            columns = {"heartbeat": current_time, "has_left": False, "proposing_since": None}
            heartbeats.update_worker(connection, self.worker_id, **columns)
            alive = self._find_live_workers(connection, current_time)
            if proposal is None and any(_is_proposing(worker, current_time) for worker in alive):
                return ProposalLockHeld()
            history = self._interrupt_orphans(connection, {worker.worker_id for worker in alive})
            for trial in history:
                if trial.outcome == Outcome.RUNNING and trial.worker == self.worker_id:
                    # An earlier claim was committed, but the database's reply was lost.
                    return Claim(trial, retries.list_earlier_attempts(history, trial))
            if enqueued := self._select_enqueued_trial(connection, history):
                retries.check_worker_health(history, self.worker_id)
                return self._start_trial(connection, history, enqueued.proposal, enqueued.number)
            action = self.scheduler.select_action(history)
            if isinstance(action, Wait | Done):
                return action
            retries.check_worker_health(history, self.worker_id)
            if isinstance(action, Resume):
                proposal = action.proposal
            elif proposal is None or any(proposal.params == trial.params for trial in history):
                if self.scheduler.is_slow_to_propose(history):
                    heartbeats.update_worker(
                        connection, self.worker_id, proposing_since=current_time
                    )
                    return _ProposalLockAcquired(history)
                proposal = self.scheduler.propose_config(history)
            return self._start_trial(connection, history, proposal)

    def _select_enqueued_trial(
        self, connection: Connection, history: History
    ) -> StartEnqueued | None:
        """Return the enqueued trial to train now, if any, and reject those that cannot run."""
        study, waiting = self.study, {entry.number: entry for entry in self.study.list_enqueued()}
        while True:
            action = self.scheduler.select_enqueued_action(history, list(waiting.values()))
            if not isinstance(action, RejectEnqueued):
                return action
            rejected = replace(waiting.pop(action.number), reason=action.reason)
            reject_waiting_trial(study.database.storage, connection, study.id, rejected)

    def _start_trial(
        self,
        connection: Connection,
        history: History,
        proposal: Proposal,
        number: int | None = None,
    ) -> Claim:
        """Start `proposal` as a new trial, or as the waiting trial with this `number`."""
        trial = Trial(
            number=number or 0,
            params=proposal.params,
            outcome=Outcome.RUNNING,
            proposed_by=proposal.proposed_by,
            worker=self.worker_id,
            machine=self._machine,
        )
        storage, space = self.study.database.storage, self.study.definition.space
        if number is None:
            number = insert_trial(storage, connection, self.study.id, space, trial)
            trial = replace(trial, number=number)
        else:
            start_waiting_trial(storage, connection, self.study.id, space, trial)
        return Claim(trial, retries.list_earlier_attempts(history, trial))

    def _find_live_workers(
        self, connection: Connection, current_time: float
    ) -> list[heartbeats.WorkerRow]:
        """Return the study's live workers, and unregister the dead ones."""
        # An outage that blocked this worker's heartbeats may have blocked the others' too.
        is_connected = current_time - self._last_heartbeat <= self._limits.grace / 2
        reachable_since = self._connected_since if is_connected else current_time
        alive = []
        for worker in heartbeats.list_registered_workers(connection, self.study.id):
            if worker.is_alive(current_time, reachable_since):
                alive.append(worker)
            else:
                heartbeats.update_worker(connection, worker.worker_id, has_left=True)
        return alive

    def _interrupt_orphans(self, connection: Connection, alive: set[str]) -> list[Trial]:
        """Return the history, after interrupting running trials whose worker is not in `alive`."""
        history = self.study.read_history(connection)
        for index, trial in enumerate(history):
            if trial.outcome == Outcome.RUNNING and trial.worker not in alive:
                reason = f"its worker on {trial.machine.host} died or stopped responding"
                lost = replace(trial, outcome=Outcome.INTERRUPTED, cause=Cause.LOST, reason=reason)
                history[index] = self._write_trial(connection, history, trial, lost)
        return history

    def record_trial(self, trial: Trial) -> History | None:
        """Store a running trial's progress or its end, and return the history from before that.

        Returns None, and stores nothing, if the stored trial is no longer running.
        """
        with self.study.lock() as connection:
            history = self.study.read_history(connection)
            stored = next(other for other in history if other.number == trial.number)
            if stored.outcome != Outcome.RUNNING:
                return None
            self._write_trial(connection, history, stored, trial)
        return history

    def _write_trial(
        self, connection: Connection, history: History, before: Trial, after: Trial
    ) -> Trial:
        after = self.scheduler.on_end(history, after)
        study = self.study
        update_trial(study.database.storage, connection, study.id, study.definition, before, after)
        return after


def _is_proposing(worker: heartbeats.WorkerRow, current_time: float) -> bool:
    return current_time - (worker.proposing_since or 0) < _MAX_PROPOSAL_SECONDS
