"""Storage of trials as ordinary Optuna trials.

Workers read one system attribute. The user attributes duplicate it for display.
"""

import json
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from optuna.storages import RDBStorage
from optuna.trial import TrialState, create_trial
from sqlalchemy import Connection, DateTime, Integer, bindparam, column, select, table, text

from pssp_opt.cache.records import StageRecord
from pssp_opt.database.connection import read_database_time
from pssp_opt.database.formats import ATTRIBUTE, Attributes
from pssp_opt.database.optuna_internals import FIXED_PARAMS
from pssp_opt.models.settings import MAX_EPOCHS
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.enqueued import EnqueuedTrial
from pssp_opt.search.history import Outcome, Trial
from pssp_opt.search.pareto import get_objective_values
from pssp_opt.search.space.search_space import SearchSpace
from pssp_opt.utils.errors import prefix_errors
from pssp_opt.utils.typed_json import from_json, to_json

_STATES = {
    Outcome.COMPLETE: TrialState.COMPLETE,
    Outcome.PRUNED: TrialState.PRUNED,
    Outcome.PAUSED: TrialState.PRUNED,
    Outcome.FAILED: TrialState.FAIL,
    Outcome.INTERRUPTED: TrialState.FAIL,
}
_trials = table(
    "trials",
    *map(column, ("trial_id", "study_id", "number")),
    column("datetime_start", DateTime),
    column("datetime_complete", DateTime),
)
_studies = table("studies", column("study_id"))
_ASHA_STEPS_PER_EPOCH = 1000
_REJECTED = "pssp_opt.refused"
_SELECT = text(
    "SELECT number, state, key, value_json FROM trials JOIN trial_system_attributes"
    " USING (trial_id) WHERE study_id = :study AND (number > :after OR number IN :also)"
    " AND (key IN (:trial, :rejected) OR (key = :params AND state = 'WAITING')) ORDER BY number"
).bindparams(
    bindparam("also", expanding=True, type_=Integer),
    trial=ATTRIBUTE,
    rejected=_REJECTED,
    params=FIXED_PARAMS,
)


def read_trials(
    connection: Connection, study_id: int, after_number: int, extra_numbers: Collection[int]
) -> list[Trial | EnqueuedTrial]:
    """Read the trials of pssp-opt numbered above `after_number` or in `extra_numbers`, in order.

    This is one query. Optuna's API takes six, which dominates a score report at 32 running trials.
    """
    query = _SELECT.bindparams(study=study_id, after=after_number, also=list(extra_numbers))
    return [
        _parse_trial(number, state, stored)
        if key == ATTRIBUTE
        else _parse_enqueued(number, key, stored)
        for number, state, key, stored in connection.execute(query)
    ]


def read_time_spans(connection: Connection, study_id: int) -> dict[int, tuple[float, float]]:
    """Return each trial's start and end in Unix seconds. A running trial ends at the present."""
    columns = (_trials.c.number, _trials.c.datetime_start, _trials.c.datetime_complete)
    rows = connection.execute(select(*columns).where(_trials.c.study_id == study_id))
    current_time = read_database_time(connection)

    def to_seconds(timestamp: datetime | None) -> float:
        return timestamp.replace(tzinfo=UTC).timestamp() if timestamp else current_time

    return {number: (to_seconds(start), to_seconds(end)) for number, start, end in rows if start}


def _parse_enqueued(number: int, key: str, value_json: str) -> EnqueuedTrial:
    # Optuna stores a NaN as it is, and `status --json` must stay JSON.
    stored = json.loads(value_json, parse_constant=str)
    return EnqueuedTrial(number, *stored) if key == _REJECTED else EnqueuedTrial(number, stored)


def _parse_trial(number: int, state: str, value_json: str) -> Trial:
    stored = json.loads(value_json)
    with prefix_errors(f"trial {number}"):
        trial = from_json(stored | {"number": number, "machine": stored.get("facts")}, Trial)
    if trial.outcome == Outcome.RUNNING and state != TrialState.RUNNING.name:
        # Another Optuna client ended it, so no trainer measured its value.
        return replace(trial, outcome=Outcome.INTERRUPTED)
    return trial


def insert_trial(
    storage: RDBStorage, connection: Connection, study_id: int, space: SearchSpace, trial: Trial
) -> int:
    """Store a new running trial, and return its number."""
    row = create_trial(
        state=TrialState.RUNNING,
        params=trial.params,
        distributions=space.to_distributions(trial.params),
        user_attrs=_build_user_attributes(trial),
        system_attrs={ATTRIBUTE: _serialise_trial(trial)},
    )
    row.datetime_start = datetime.fromtimestamp(read_database_time(connection), UTC)
    return storage.get_trial_number_from_id(storage.create_new_trial(study_id, row))


def insert_waiting_trial(
    storage: RDBStorage, connection: Connection, study_id: int, params: Attributes
) -> int:
    """Store a trial as `Study.enqueue_trial` does, and return its number."""
    # Optuna takes this lock too, but its retries would hide a permission error.
    connection.execute(select(_studies).where(_studies.c.study_id == study_id).with_for_update())
    row = create_trial(state=TrialState.WAITING, system_attrs={FIXED_PARAMS: params})
    return storage.get_trial_number_from_id(storage.create_new_trial(study_id, row))


def start_waiting_trial(
    storage: RDBStorage, connection: Connection, study_id: int, space: SearchSpace, trial: Trial
) -> None:
    """Start the waiting trial with the number of `trial`, keeping its user attributes."""
    trial_id = _read_trial_id(connection, study_id, trial.number)
    storage.set_trial_state_values(trial_id, TrialState.RUNNING)
    for name, distribution in space.to_distributions(trial.params).items():
        value = distribution.to_internal_repr(trial.params[name])
        storage.set_trial_param(trial_id, name, value, distribution)
    _set_attributes(connection, "system", trial_id, {ATTRIBUTE: _serialise_trial(trial)})
    _set_attributes(connection, "user", trial_id, _build_user_attributes(trial))
    _set_timestamps(connection, trial_id, "datetime_start")


def reject_waiting_trial(
    storage: RDBStorage, connection: Connection, study_id: int, rejected: EnqueuedTrial
) -> None:
    trial_id = _read_trial_id(connection, study_id, rejected.number)
    _set_attributes(connection, "system", trial_id, {_REJECTED: [rejected.given, rejected.reason]})
    _set_attributes(connection, "user", trial_id, {"outcome": "refused", "reason": rejected.reason})
    storage.set_trial_state_values(trial_id, TrialState.FAIL)
    _set_timestamps(connection, trial_id, "datetime_start", "datetime_complete")


def update_trial(
    storage: RDBStorage,
    connection: Connection,
    study_id: int,
    definition: StudyDefinition,
    before: Trial,
    after: Trial,
) -> None:
    trial_id = _update_attributes(connection, study_id, before, after)
    stored, current = (_get_intermediate_values(definition, trial) for trial in (before, after))
    for step, score in current.items() - stored.items():
        storage.set_trial_intermediate_value(trial_id, step, score)
    if after.outcome != Outcome.RUNNING:
        values = get_objective_values(definition, after)
        if after.outcome == Outcome.PAUSED and current and not definition.cost:
            # As `Study.tell` does. optuna-dashboard draws no curve of a pruned trial without it.
            values = [current[max(current)]]
        storage.set_trial_state_values(trial_id, _STATES[after.outcome], values)
        _set_timestamps(connection, trial_id, "datetime_complete")


def _set_timestamps(connection: Connection, trial_id: int, *columns: str) -> None:
    """Set `columns` from the database's clock, which all hosts share. Optuna uses the host's."""
    timestamp = datetime.fromtimestamp(read_database_time(connection), UTC).replace(tzinfo=None)
    condition = _trials.c.trial_id == trial_id
    connection.execute(_trials.update().where(condition).values(dict.fromkeys(columns, timestamp)))


def _read_trial_id(connection: Connection, study_id: int, number: int) -> int:
    condition = (_trials.c.study_id == study_id) & (_trials.c.number == number)
    trial_id: int = connection.execute(select(_trials.c.trial_id).where(condition)).scalar_one()
    return trial_id


def reopen_trial(connection: Connection, study_id: int, failed: Trial) -> None:
    """Change a failed trial's outcome to interrupted. Its Optuna state stays FAIL."""
    _update_attributes(connection, study_id, failed, replace(failed, outcome=Outcome.INTERRUPTED))


def _update_attributes(connection: Connection, study_id: int, before: Trial, after: Trial) -> int:
    """Write the trial's changed attributes, and return its id in Optuna's tables."""
    trial_id = _read_trial_id(connection, study_id, after.number)
    changed = dict(_build_user_attributes(after).items() - _build_user_attributes(before).items())
    _set_attributes(connection, "system", trial_id, {ATTRIBUTE: _serialise_trial(after)})
    _set_attributes(connection, "user", trial_id, changed)
    return trial_id


def _set_attributes(
    connection: Connection, kind: Literal["system", "user"], trial_id: int, values: Attributes
) -> None:
    upsert = text(
        f"INSERT INTO trial_{kind}_attributes (trial_id, key, value_json) VALUES (:id, :key, :json)"
        " ON CONFLICT (trial_id, key) DO UPDATE SET value_json = excluded.value_json"
    )
    if values:
        rows = [{"id": trial_id, "key": key, "json": json.dumps(v)} for key, v in values.items()]
        connection.execute(upsert, rows)


def _serialise_trial(trial: Trial) -> Attributes:
    stored: Attributes = to_json(trial)
    # The SQL views read the machine under this name.
    stored["facts"] = stored.pop("machine")
    del stored["number"]
    return stored


def _build_user_attributes(trial: Trial) -> Attributes:
    attributes: Attributes = {"proposed_by": trial.proposed_by, **trial.machine.to_attributes()}
    if trial.reason:
        attributes |= {"outcome": trial.outcome.value, "reason": trial.reason}
    if trial.outcome == Outcome.COMPLETE:
        attributes["parameters"] = trial.parameters
        if trial.predict_ms is not None:
            attributes["predict_ms"] = round(trial.predict_ms, 2)
    for stage in trial.stages:
        if stage.curve:
            attributes[f"{stage.name}.score"] = stage.score
            attributes[f"{stage.name}.seconds"] = round(stage.seconds, 2)
            attributes[f"{stage.name}.cached"] = stage.cached
        if stage.pieces > 1:
            attributes[f"{stage.name}.batch_pieces"] = stage.pieces
    return attributes


def get_scores_by_epoch(*stages: StageRecord) -> dict[float, float]:
    """Return the scores by ascending epoch, including ASHA's at fractional epochs.

    Epochs are numbered continuously across `stages`.
    """
    scores: dict[float, float] = {}
    epoch_offset = 0
    for stage in stages:
        for epoch, score in sorted([*stage.early_scores, *enumerate(stage.curve, start=1)]):
            scores[epoch_offset + epoch] = score
        epoch_offset += len(stage.curve)
    return scores


def _get_intermediate_values(definition: StudyDefinition, trial: Trial) -> dict[int, float]:
    """Return the scores by Optuna step, which is an integer, although rungs lie within epochs."""
    if definition.pruner == "race":
        scores = get_scores_by_epoch(*trial.stages)
        return {round(_ASHA_STEPS_PER_EPOCH * epoch): score for epoch, score in scores.items()}
    return {
        index * (MAX_EPOCHS + 1) + epoch: score
        for index, stage in enumerate(trial.stages)
        for epoch, score in enumerate(stage.curve, start=1)
    }
