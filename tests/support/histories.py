"""Factories for study definitions, stage records and trials, with no training."""

from dataclasses import replace

from benchmarks.simulated_studies import make_fake_metadata
from pssp_opt.cache.records import StageRecord
from pssp_opt.config.task import Task
from pssp_opt.database.studies import create_or_join_study
from pssp_opt.database.trial_rows import insert_trial, update_trial
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.history import Outcome, Trial
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.utils.files import resolve_state_directory
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.typed_json import from_json


def make_definition(dimensions=None, sampler="random", pruner="halving", seed=0, queue=()):
    return StudyDefinition(
        task=Task("stub", 3, seed, "q3", "second"),
        stage_versions={"first": 1, "second": 1},
        fixed={},
        dimensions=from_json(
            dimensions or {"first.dropout": {"low": 0.0, "high": 0.5}}, dict[str, Dimension]
        ),
        nested={},
        queue=list(queue),
        sampler=sampler,
        pruner=pruner,
        startup_trials=5,
        data_digest=compute_digest(),
    )


def make_stage(name, identity, curve, epochs=None, seconds=1.0):
    epochs = epochs or len(curve)
    weights = compute_digest(identity) if len(curve) == epochs else None
    return StageRecord(
        name,
        compute_digest(name, identity),
        epochs,
        list(curve),
        {},
        len(curve),
        seconds,
        weights=weights,
    )


def make_trial(number, *stages, outcome=Outcome.COMPLETE, params=None, **fields):
    return Trial(number, params or {"first.dropout": number / 1000}, outcome, stages, **fields)


def store_study(database, name, definition, history, **metadata_fields):
    """Store a study as its workers would have. `history` is numbered from 0."""
    metadata = make_fake_metadata(len(history)).record_environment(resolve_state_directory())
    study = create_or_join_study(database, name, definition, replace(metadata, **metadata_fields))
    for trial in history:
        running = replace(trial, outcome=Outcome.RUNNING, stages=())
        with study.lock() as connection:
            arguments = (database.storage, connection, study.id)
            insert_trial(*arguments, definition.space, running)
            update_trial(*arguments, definition, running, trial)
    return study
