"""Enqueueing a user's config in a stored study."""

from collections.abc import Mapping
from pathlib import Path

from pssp_opt.config.documents import flatten_table
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.study_access import connect_to_study
from pssp_opt.database.trial_rows import insert_waiting_trial
from pssp_opt.database.workspace import Workspace
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.enqueued import EnqueuedTrial, validate_enqueued_params
from pssp_opt.utils.errors import UserError


def enqueue_config(
    name: str,
    hyperparameters: Mapping[str, object],
    *,
    folder: str | Path | None = None,
    storage: str | None = None,
) -> tuple[int, str]:
    """Enqueue a config, and return its trial number and a message that says when it will run."""
    if not (isinstance(hyperparameters, Mapping) and hyperparameters):
        raise UserError("give at least one hyperparameter, such as blstm.units=64.")
    with connect_to_study(name, Workspace.locate(folder, storage)) as study:
        params = validate_enqueued_params(study.definition, flatten_table(dict(hyperparameters)))
        scheduler = make_scheduler(study.definition, retry_while_locked(study.read_snapshot).budget)

        def insert_once() -> tuple[int, str | None]:
            with study.lock() as connection:
                history, waiting = study.read_history(connection), study.list_enqueued()
                scheduler.resolve_enqueued_params(history, params)
                # Idempotent, so a retry after a lost connection adds no duplicate.
                if not any(trial.given == params for trial in waiting):
                    number = insert_waiting_trial(
                        study.database.storage, connection, study.id, params
                    )
                    waiting.append(EnqueuedTrial(number, params))
            index = [trial.given for trial in waiting].index(params)
            hint = scheduler.format_budget_hint(history, waiting[: index + 1])
            return waiting[index].number, hint

        number, budget_hint = retry_while_locked(insert_once)
    note = budget_hint or "The next free worker takes it, now or in the next `run`."
    return number, f"Enqueued as trial {number}. {note}"
