"""The private interface of Optuna's storage. `tests/test_optuna_internals.py` checks it."""

from collections.abc import Iterator
from contextlib import contextmanager

import optuna
from optuna.storages import BaseStorage, RDBStorage
from sqlalchemy import Connection, Engine
from sqlalchemy.orm import Session

METRIC_NAMES = "study:metric_names"
"""The system attribute behind `Study.metric_names`, which only a `Study` may set."""

FIXED_PARAMS = "fixed_params"
"""The system attribute in which `Study.enqueue_trial` stores a trial's hyperparameters."""


def add_trial_cache(storage: RDBStorage) -> BaseStorage:
    """Wrap `storage` so that it reads each finished trial only once."""
    return optuna.storages._CachedStorage(storage)


def get_engine(storage: RDBStorage) -> Engine:
    return storage.engine


@contextmanager
def join_transaction(storage: RDBStorage, connection: Connection) -> Iterator[None]:
    """Make this thread's calls to `storage` use `connection`, whose owner commits."""
    sessions = storage.scoped_session
    sessions.registry.set(Session(connection, join_transaction_mode="rollback_only"))
    try:
        yield
    finally:
        sessions.remove()
