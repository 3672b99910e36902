"""Rebuilding a stored study's config and data, without the file that created it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pssp_opt.cache.shared_data import fetch_data, load_sequences
from pssp_opt.config.model_config import Config, validate_task_source
from pssp_opt.config.task import Params
from pssp_opt.data.chains import DataRequirements
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import (
    DataSources,
    TrainingData,
    assemble_training_data,
    reassemble_training_data,
)
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.study_access import connect_to_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.registry import validate_loaded_source
from pssp_opt.planning.search_table import read_option
from pssp_opt.planning.workload import sample_configs
from pssp_opt.search.budget import Limits
from pssp_opt.training.esm.language_model import open_language_model, unload_language_models
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.workers.prepared_study import PreparedStudy

_LIMIT_KEYS = [
    f"search.{name}"
    for name in ("trials", "workers", "train_time", "trial_timeout", "hang_timeout")
]
_MAX_SAMPLE_COUNT = 10_000


def prepare_stored_study(
    name: str, workspace: Workspace, data: Sequence[str | Path], changes: Mapping[str, object]
) -> PreparedStudy:
    """Prepare the stored study `name` to resume. `changes` may only override its limits.

    `data` is the new paths of the training files, if they have moved.
    """
    with connect_to_study(name, workspace) as study:
        stop_count = retry_while_locked(study.read_snapshot).stop_count
    limits = _override_limits(study.metadata.limits, changes)
    for task in study.definition.tasks:
        validate_task_source(task)
    # Any valid config shows what a model needs of the data.
    examples = []
    for choices in [variant.choices for variant in study.definition.variants] or [{}]:
        samples = sample_configs(study.definition.select_variant(choices), _MAX_SAMPLE_COUNT)
        if (example := next(samples, None)) is None:
            raise UserError(
                f"study {name!r} has no valid config in {_MAX_SAMPLE_COUNT:,} samples. "
                "Run it from its file."
            )
        examples.append(choices | example.config.values)
    prepared = prepare_with_stored_data(study, workspace, examples, data)
    return replace(
        prepared,
        metadata=replace(prepared.metadata, limits=limits),
        stop_count=stop_count,
        overridden_keys=frozenset(changes),
    )


def prepare_with_stored_data(
    study: StoredStudy, workspace: Workspace, configs: Sequence[Params], data: Sequence[str | Path]
) -> PreparedStudy:
    """Validate `configs`, and prepare `study` with its own data and limits and no stop request."""
    requirements = validate_configs(study, configs)
    sources = DataSources.from_table(study.metadata.sources)
    if data:
        sources = replace(sources, train=tuple(Source.parse(str(text)) for text in data))
    training_data = load_search_data(study, sources, (), requirements, workspace)
    metadata = replace(
        study.metadata.record_environment(workspace.directory),
        sources=sources.to_table(),
        language_model=study.definition.task.language_model_location,
    )
    return PreparedStudy(study.name, None, study.definition, training_data, metadata, 0)


def _override_limits(limits: Limits, changes: Mapping[str, object]) -> Limits:
    values: dict[str, Any] = {}
    for key, value in changes.items():
        if key not in _LIMIT_KEYS:
            raise UserError(
                f"--set {key}: without its file, a study can change only {', '.join(_LIMIT_KEYS)}."
            )
        name = key.removeprefix("search.")
        values[name] = read_option(name, value)
    return replace(limits, **values)


def validate_configs(study: StoredStudy, configs: Sequence[Params]) -> DataRequirements:
    """Validate one of `configs` for each variant, and return what they require of the data."""
    by_variant = {study.definition.find_variant_index(params): params for params in configs}
    validated = (build_validated_config(study, params) for params in by_variant.values())
    return DataRequirements.merge([config.data_requirements for config in validated])


def build_validated_config(study: StoredStudy, params: Params) -> Config:
    """Return the config for `params`, after checking its model code and language model."""
    config = study.definition.build_job(params).build_config()
    validate_loaded_source(config.model)
    config.validate_source()
    versions = {stage.name: stage.version for stage in config.stages}
    study.validate_definition(study.definition.replace_stage_versions(params, versions))
    if config.language_model:
        # With cached embeddings, a missing model would otherwise fail only at test scoring.
        with prefix_errors(
            f"study {study.name!r} (if it has moved, `run` the study again from its file)"
        ):
            open_language_model(config.language_model)
        unload_language_models()
    return config


def load_search_data(
    study: StoredStudy,
    sources: DataSources,
    extra_tests: tuple[Source, ...],
    requirements: DataRequirements,
    workspace: Workspace,
) -> TrainingData:
    """Return the chains that the search trained and validated on, verified by their digest.

    If the study's own files do not give them on this host, they come from the artifact store.
    """
    try:
        return _read_search_data(study, sources, extra_tests, requirements, workspace)
    except UserError:
        stored_sources = DataSources.from_table(study.metadata.sources)
        if workspace.store is None or sources.train != stored_sources.train:
            raise
    with prefix_errors(f"the files of study {study.name!r} are missing or have changed"):
        return fetch_data(workspace.cache, study.metadata.data["digest"])


def _read_search_data(
    study: StoredStudy,
    sources: DataSources,
    extra_tests: tuple[Source, ...],
    requirements: DataRequirements,
    workspace: Workspace,
) -> TrainingData:
    cache, summary = workspace.cache, study.metadata.data
    with prefix_errors(
        f"the data of study {study.name!r} (if it has moved, pass --data and --test)"
    ):
        if sequences := load_sequences(cache, summary["digest"]):
            train_count = summary["train_chains"]
            with suppress(UserError):
                data = reassemble_training_data(
                    sources,
                    requirements,
                    sequences[:train_count],
                    sequences[train_count:],
                )
                data = replace(data, n_excluded=summary["left_out_chains"])
                if data.digest == summary["digest"]:
                    return data
        # Without the cache, the excluded chains are found again from the test sets.
        present = tuple(source for source in sources.test if source.path.exists())
        for tests in dict.fromkeys([present, present + extra_tests]):
            data = assemble_training_data(
                replace(sources, test=tests),
                cache.homology,
                requirements,
                trust_families=study.metadata.trusts_families,
            )
            if data.digest == summary["digest"]:
                return data
        raise UserError("it is not the data that the study was run on.")
