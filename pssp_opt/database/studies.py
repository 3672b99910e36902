"""Studies in the database: creating, finding and reading them."""

import math
import re
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from pssp_opt.database import heartbeats
from pssp_opt.database.confirmation_result import StoredConfirmationResult
from pssp_opt.database.connection import (
    CATALOGUE_LOCK,
    Database,
    read_database_time,
    retry_while_locked,
)
from pssp_opt.database.formats import ATTRIBUTE, Attributes, get_current_version, upgrade_attributes
from pssp_opt.database.gpu_usage import GpuUsage, sum_gpu_usage
from pssp_opt.database.migrations import migrate
from pssp_opt.database.optuna_internals import METRIC_NAMES
from pssp_opt.database.single_host import take_over_from_other_hosts
from pssp_opt.database.study_attributes import (
    CONFIRMATION_RESULT,
    LOCATION,
    compute_uid,
    get_location,
    read_attributes,
    write_attributes,
)
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.database.trial_rows import read_trials, reopen_trial
from pssp_opt.planning.scheduler_factory import get_definition_type
from pssp_opt.search.budget import Budget, Limits
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.enqueued import EnqueuedTrial
from pssp_opt.search.history import Cause, History, Outcome, Trial
from pssp_opt.search.optuna_logging import suppress_optuna_logs
from pssp_opt.search.retries import has_only_defects
from pssp_opt.utils.errors import UserError, build_unknown_name_error, prefix_errors
from pssp_opt.utils.typed_json import from_json, to_json

MAX_NAME_LENGTH = 200

# They separate a study's name from the number of its confirmation or sweep.
CONFIRMATION_INFIX, SWEEP_INFIX = ".confirm-", ".sweep-"

_METADATA, _STOPS = "pssp_opt.origin", "pssp_opt.stops"
_CONFIRMED_BY = "pssp_opt.confirmed_by"
_GPU_USAGE = "pssp_opt.gpu_usage"
_TIME_LIMITS: dict[Cause | None, str] = {Cause.TIMEOUT: "trial_timeout", Cause.HUNG: "hang_timeout"}


@dataclass(frozen=True)
class Snapshot:
    """A study's trials and workers at one moment."""

    history: History
    workers: list[heartbeats.WorkerRow]
    """The live workers."""
    budget: Budget
    """The budget of the latest `run`."""
    stop_count: int
    """The number of `stop` requests so far."""
    now: float
    waiting: Sequence[EnqueuedTrial] = ()
    """Enqueued trials that no worker has taken yet."""
    rejected: Sequence[EnqueuedTrial] = ()
    """Enqueued trials that will never run, each with the reason."""
    gpu_usage: Sequence[GpuUsage] = ()


class StoredStudy:
    """One study in a database. Its methods are transactions, unless they take a connection."""

    def __init__(
        self, database: Database, name: str, study_id: int, attributes: Attributes
    ) -> None:
        self.database = database
        self.name = name
        self.id = study_id
        with prefix_errors(f"study {name!r}"):
            attributes = upgrade_attributes(attributes)
            self.original_uid: str = attributes[ATTRIBUTE]["uid"]
            """The uid given at creation. Copies and renames keep it; confirmations refer to it."""
            self.uid = compute_uid(attributes, get_location(database, study_id, name))
            """Unique to this study. It owns the study's cache pins."""
            self.original_name: str = attributes.get(LOCATION, [name])[-1]
            self.metadata = from_json(attributes[_METADATA], StudyMetadata)
            stored = attributes[ATTRIBUTE]["definition"]
            definition = from_json(stored, get_definition_type(stored["scheduler"]))
        self.definition = definition.replace_language_model_path(self.metadata.language_model)
        self._cached_rows: dict[int, Trial | EnqueuedTrial] = {}
        self._is_host_checked = False

    @contextmanager
    def lock(self) -> Iterator[Connection]:
        """Open a write transaction. The first one checks that no other host is using SQLite."""
        if not self._is_host_checked:
            take_over_from_other_hosts(self.database)
            self._is_host_checked = True
        try:
            with self.database.open_transaction(lock=self.id) as connection:
                yield connection
        except BaseException:
            # The cached rows may include writes that were rolled back.
            self._cached_rows = {}
            raise

    def read_history(self, connection: Connection) -> list[Trial]:
        """Return the study's trials. Only new rows, and rows that can change, are read again."""
        mutable_numbers = [number for number, row in self._cached_rows.items() if _can_change(row)]
        rows = read_trials(connection, self.id, max(self._cached_rows, default=-1), mutable_numbers)
        new_rows = {row.number: row for row in rows}
        # Another Optuna client may have started a waiting trial.
        for number in set(mutable_numbers) - new_rows.keys():
            del self._cached_rows[number]
        self._cached_rows |= new_rows
        return [row for row in self._cached_rows.values() if isinstance(row, Trial)]

    def list_enqueued(self, *, rejected: bool = False) -> list[EnqueuedTrial]:
        """List the waiting or the rejected trials, as of the last `read_history`."""
        rows = (row for row in self._cached_rows.values() if isinstance(row, EnqueuedTrial))
        return [row for row in rows if bool(row.reason) == rejected]

    def read_snapshot(self) -> Snapshot:
        with self.database.open_transaction() as connection:
            history, current_time = self.read_history(connection), read_database_time(connection)
            waiting, rejected = self.list_enqueued(), self.list_enqueued(rejected=True)
            workers = heartbeats.list_registered_workers(connection, self.id)
            alive = [worker for worker in workers if worker.is_alive(current_time)]
            attributes = self.read_attributes()
        budget = from_json(attributes[_METADATA], StudyMetadata).limits.budget
        usage = _read_gpu_usage(attributes)
        return Snapshot(
            history, alive, budget, attributes[_STOPS], current_time, waiting, rejected, usage
        )

    def read_attributes(self) -> Attributes:
        """Return the system attributes in the current format. Call it inside a transaction."""
        # SQLite gives a deleted study's id to the next one, so the uid is checked.
        with suppress(KeyError):
            attributes = read_attributes(self.database, self.id)
            if attributes[ATTRIBUTE]["uid"] == self.original_uid:
                return upgrade_attributes(attributes)
        raise UserError(f"study {self.name!r} has been deleted or renamed.")

    def _write_attribute(self, key: str, value: object) -> None:
        write_attributes(self.database, self.id, {key: to_json(value)})

    def record_run(self, run: StudyMetadata, overridden_keys: Collection[str] = ()) -> None:
        """Store the limits and file paths of `run`, which `confirm` then uses.

        The budget is lowered only for `overridden_keys`. It is compared under the lock, since
        another run may have raised it after `run` was prepared.
        """
        with self.lock() as connection:
            before = from_json(self.read_attributes()[_METADATA], StudyMetadata)
            limits = run.limits.raise_to_budget(before.limits.budget, overridden_keys)
            run, history = replace(run, limits=limits), self.read_history(connection)
            self._reopen_timed_out(connection, history, before.limits, run.limits)
            self._write_attribute(
                _METADATA, before.merge_run(run, history[-1].number + 1 if history else 0)
            )

    def _reopen_timed_out(
        self, connection: Connection, history: History, before: Limits, after: Limits
    ) -> None:
        """Reopen the trials whose timeout has been raised, to resume from their checkpoints."""
        for trial in history:
            limit = _TIME_LIMITS.get(trial.cause) if trial.outcome == Outcome.FAILED else None
            if limit and (getattr(after, limit) or math.inf) > (getattr(before, limit) or math.inf):
                reopen_trial(connection, self.id, trial)

    def add_gpu_usage(self, usages: Sequence[GpuUsage]) -> None:
        with self.lock():
            self._write_attribute(
                _GPU_USAGE, sum_gpu_usage([*_read_gpu_usage(self.read_attributes()), *usages])
            )

    def request_stop(self) -> None:
        with self.lock():
            self._write_attribute(_STOPS, self.read_attributes()[_STOPS] + 1)

    def read_confirmation_result(self) -> StoredConfirmationResult | None:
        """Return the result if this study is a finished confirmation, and otherwise None."""
        with self.database.open_transaction():
            stored = self.read_attributes().get(CONFIRMATION_RESULT)
        with prefix_errors(f"study {self.name!r}"):
            return None if stored is None else from_json(stored, StoredConfirmationResult)

    def write_confirmation_result(self, result: StoredConfirmationResult) -> None:
        with self.lock():
            self._write_attribute(CONFIRMATION_RESULT, result)

    def read_latest_confirmation_name(self) -> str | None:
        """Return the name of the confirmation that finished last, or None."""
        with self.database.open_transaction():
            return self.read_attributes().get(_CONFIRMED_BY)

    def record_confirmation(self, name: str, metadata: StudyMetadata) -> None:
        """Store `name` as the latest confirmation, and the file paths in its `metadata`."""
        with self.lock():
            stored = from_json(self.read_attributes()[_METADATA], StudyMetadata)
            self._write_attribute(_METADATA, stored.replace_paths(metadata))
            self._write_attribute(_CONFIRMED_BY, name)

    def restart_if_only_defects(self, definition: StudyDefinition) -> None:
        """Retry the configs of a study that has only raised errors, with the code of `definition`.

        Such a study holds no result that a plug-in's fix could make inconsistent.
        """
        with self.lock() as connection:
            if not has_only_defects(history := self.read_history(connection)):
                return
            has_other_source = definition.task.source_digest != self.definition.task.source_digest
            for trial in history:
                stages = [] if has_other_source else trial.stages
                reopen_trial(connection, self.id, replace(trial, stages=stages))
            if has_other_source:
                updated = self.definition.replace_source_digest(definition)
                self._write_attribute(
                    ATTRIBUTE, self.read_attributes()[ATTRIBUTE] | {"definition": updated}
                )
        self.definition, self._cached_rows = self.definition.replace_source_digest(definition), {}

    def validate_definition(self, definition: StudyDefinition) -> None:
        """Raise `UserError` if `definition` differs from the stored one."""
        has_other_source = definition.task.source_digest != self.definition.task.source_digest
        if has_other_source and has_only_defects(retry_while_locked(self.read_snapshot).history):
            definition = definition.replace_source_digest(self.definition)
        if differences := definition.list_differences(self.definition):
            raise UserError(
                f"study {self.name!r} was created with another definition or other data: "
                f"{'; '.join(differences)}. Undo the change, or start a new study with --name, "
                f"and --set search.warm_start={self.name!r} to build on this one."
            )


def list_study_names(database: Database) -> list[str]:
    def read() -> list[str]:
        with database.open_transaction():
            studies = database.storage.get_all_studies()
        return [s.study_name for s in studies if ATTRIBUTE in s.system_attrs | s.user_attrs]

    return retry_while_locked(read)


def find_study(database: Database, name: str) -> StoredStudy | None:
    def read() -> StoredStudy | None:
        with database.open_transaction():
            return _load_study(database, name)

    return retry_while_locked(read) if name in list_study_names(database) else None


def open_study(database: Database, name: str) -> StoredStudy:
    if study := find_study(database, name):
        return study
    raise UserError(
        f"{database.url}: {build_unknown_name_error('study', name, list_study_names(database))}"
    )


def open_search(database: Database, name: str) -> StoredStudy:
    study = open_study(database, name)
    if not study.definition.is_search:
        raise UserError(f"{name!r} is a {study.definition.kind}. Give the name of its study.")
    return study


def list_confirmations(study: StoredStudy) -> list[StoredStudy]:
    return [child for child in list_child_studies(study) if child.metadata.confirms]


def list_sweeps(study: StoredStudy) -> list[StoredStudy]:
    return [child for child in list_child_studies(study) if child.metadata.sweeps]


def list_child_studies(study: StoredStudy) -> list[StoredStudy]:
    """List the study's confirmations and sweeps, oldest first, even those from before a rename."""
    if not study.definition.is_search:
        return []
    related_studies = _list_related_studies(study)
    copy_names = {s.name for s in related_studies if not s.metadata.parent_uid} - {study.name}
    return [
        child
        for child in related_studies
        if child.metadata.parent_uid == study.original_uid
        and child.name.rpartition(SWEEP_INFIX if child.metadata.sweeps else CONFIRMATION_INFIX)[0]
        not in copy_names
    ]


def _list_related_studies(study: StoredStudy) -> list[StoredStudy]:
    """Return the study, its copies and all their confirmations and sweeps, oldest first."""

    def read() -> list[StoredStudy]:
        related_studies = []
        with study.database.open_transaction():
            for row in study.database.storage.get_all_studies():
                attributes = row.user_attrs | row.system_attrs
                if ATTRIBUTE in attributes:
                    # Format version 1 nests the origin.
                    origin = attributes.get(_METADATA) or attributes[ATTRIBUTE]["origin"]
                    parents = (origin.get("confirms"), origin.get("sweeps"))
                    if study.original_uid in (attributes[ATTRIBUTE]["uid"], *parents):
                        related_studies.append(_load_study(study.database, row.study_name))
        return sorted(related_studies, key=lambda member: member.id)

    return retry_while_locked(read)


def find_latest_confirmation(study: StoredStudy) -> StoredStudy | None:
    """Return the confirmation that finished last. A copy inherits the original's."""
    if (name := retry_while_locked(study.read_latest_confirmation_name)) is None:
        return None
    # In release 0.1.0, a study could refer to the confirmation of a deleted study of the same name.
    candidates = [
        s for s in _list_related_studies(study) if s.metadata.confirms == study.original_uid
    ]
    by_name = {s.original_name: s for s in candidates} | {s.name: s for s in candidates}
    return by_name.get(name)


def read_latest_confirmation_result(study: StoredStudy) -> StoredConfirmationResult | None:
    """Return the result of the confirmation that finished last, or None."""
    confirmation = find_latest_confirmation(study)
    return retry_while_locked(confirmation.read_confirmation_result) if confirmation else None


def create_or_join_study(
    database: Database,
    name: str,
    definition: StudyDefinition,
    metadata: StudyMetadata,
    overridden_keys: Collection[str] = (),
) -> StoredStudy:
    """Create the study `name`, or open it and validate its definition. Then record this run."""

    def create_or_find() -> StoredStudy:
        with database.open_transaction(lock=CATALOGUE_LOCK):
            storage = database.storage
            if name in (study.study_name for study in storage.get_all_studies()):
                return _load_study(database, name)
            with suppress_optuna_logs():
                study_id = storage.create_new_study(definition.directions, name)
            identity = {"format_version": get_current_version(), "uid": uuid.uuid4().hex}
            attributes = to_json(
                {
                    ATTRIBUTE: identity | {"definition": definition},
                    _METADATA: metadata,
                    _STOPS: 0,
                    LOCATION: get_location(database, study_id, name),
                    METRIC_NAMES: [
                        f"validation {definition.task.objective}",
                        *definition.objectives[1:],
                    ],
                }
            )
            write_attributes(database, study_id, attributes)
            user_attributes = {
                **definition.task.to_header(),
                "fixed": {v.label: v.fixed for v in definition.variants} or definition.fixed,
                **attributes[_METADATA],
            }
            for key, value in user_attributes.items():
                storage.set_study_user_attr(study_id, key, value)
            return StoredStudy(database, name, study_id, attributes)

    migrate(database)
    study = retry_while_locked(create_or_find)
    if (study.metadata.parent_uid, study.definition.kind) != (metadata.parent_uid, definition.kind):
        raise UserError(f"the name {name!r} is taken by another study's {study.definition.kind}.")
    study.validate_definition(definition)
    retry_while_locked(lambda: study.restart_if_only_defects(definition))
    retry_while_locked(lambda: study.record_run(metadata, overridden_keys))
    return study


def _read_gpu_usage(attributes: Attributes) -> list[GpuUsage]:
    return from_json(attributes.get(_GPU_USAGE, []), list[GpuUsage])


def _can_change(row: Trial | EnqueuedTrial) -> bool:
    if isinstance(row, EnqueuedTrial):
        return not row.reason
    is_timed_out = row.outcome == Outcome.FAILED and row.cause in _TIME_LIMITS
    return row.outcome == Outcome.RUNNING or is_timed_out


def generate_numbered_name(prefix: str, existing_names: Sequence[str]) -> str:
    """Return `prefix` with a number above all others, including those of a deleted study."""
    matches = (re.fullmatch(rf"{re.escape(prefix)}(\d+)", name) for name in existing_names)
    return f"{prefix}{1 + max((int(match[1]) for match in matches if match), default=0)}"


def validate_study_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise UserError(
            f"a study's name has 1 to {MAX_NAME_LENGTH} printable characters, got {name!r:.60}."
        )
    return name


def _load_study(database: Database, name: str) -> StoredStudy:
    study_id = database.storage.get_study_id_from_name(name)
    attributes = read_attributes(database, study_id)
    if ATTRIBUTE not in attributes:
        raise UserError(f"another tool has a study named {name!r} here. Choose another --name.")
    return StoredStudy(database, name, study_id, attributes)
