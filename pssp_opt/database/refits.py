"""The refits that `export --refit` has made of a study's trials, for the methods paragraph."""

import logging
from dataclasses import dataclass

from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.study_attributes import write_attributes
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.typed_json import from_json, to_json

_REFITS = "pssp_opt.refits"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RefitRecord:
    """One config, trained again on the training and validation chains together."""

    trial_number: int
    seeds: list[int]
    """Several seeds form an ensemble."""
    test_sets: list[str]
    """The names of the test sets that it was scored on."""


def read_refits(study: StoredStudy) -> list[RefitRecord]:
    """Return the refits of `study`, oldest first."""

    def read() -> list[RefitRecord]:
        with study.database.open_transaction():
            return _parse_refits(study)

    return retry_while_locked(read)


def record_refit(study: StoredStudy, refit: RefitRecord) -> None:
    """Store `refit`, replacing an earlier one of the same trial and seeds.

    A database error is only logged, since a read-only role may export and the weights exist.
    """

    def write() -> None:
        with study.lock():
            others = [
                other
                for other in _parse_refits(study)
                if (other.trial_number, other.seeds) != (refit.trial_number, refit.seeds)
            ]
            write_attributes(study.database, study.id, {_REFITS: to_json([*others, refit])})

    try:
        retry_while_locked(write)
    except UserError as error:
        _log.warning(f"The methods paragraph will omit this refit, which was not stored: {error}")


def _parse_refits(study: StoredStudy) -> list[RefitRecord]:
    return from_json(study.read_attributes().get(_REFITS, []), list[RefitRecord])
