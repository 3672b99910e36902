"""The test scores that a sweep stores on request. Its validation scores are in its trials."""

from typing import TypedDict

from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.study_attributes import write_attributes
from pssp_opt.utils.typed_json import from_json, to_json

_ATTRIBUTE = "pssp_opt.sweep_tests"


class TestSetSize(TypedDict):
    """The chains of a test set that are scored, and those omitted as relatives of training data."""

    chains: int
    related: int


class SweepTestScores(TestSetSize):
    """Every complete run's scores on one test set."""

    digest: str
    scores: dict[str, dict[str, float]]
    """By trial number, and then by metric."""


def read_sweep_test_scores(study: StoredStudy) -> dict[str, SweepTestScores]:
    """Return the stored scores by test set name."""

    def read() -> dict[str, SweepTestScores]:
        with study.database.open_transaction():
            return from_json(
                study.read_attributes().get(_ATTRIBUTE, {}), dict[str, SweepTestScores]
            )

    return retry_while_locked(read)


def write_sweep_test_scores(study: StoredStudy, tests: dict[str, SweepTestScores]) -> None:
    def write() -> None:
        with study.lock():
            write_attributes(study.database, study.id, {_ATTRIBUTE: to_json(tests)})

    retry_while_locked(write)
