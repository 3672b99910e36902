"""Reading and validating a study and its data, before any trial starts."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from pssp_opt.config.documents import Document, is_document, log_local_copy, read_document
from pssp_opt.config.embedding_width import drop_unread_input_keys, pin_embedding_width
from pssp_opt.config.model_config import parse_task
from pssp_opt.config.task import LANGUAGE_MODEL_KEYS
from pssp_opt.config.variant_documents import split_document
from pssp_opt.data.splits import TrainingData, assemble_training_data
from pssp_opt.database.connection import Database, NoStudiesError, retry_while_locked
from pssp_opt.database.studies import (
    StoredStudy,
    find_study,
    validate_study_name,
)
from pssp_opt.database.study_access import is_study_stored
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.database.workspace import Workspace
from pssp_opt.models.user_networks import find_network
from pssp_opt.planning.comparison import check_study_or_comparison
from pssp_opt.planning.default_space import add_default_space
from pssp_opt.planning.workload import sample_configs
from pssp_opt.search.budget import Limits
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.training.esm.language_model import pin_language_model, unload_language_models
from pssp_opt.training.padding_check import validate_max_length
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.files import EDITION
from pssp_opt.workers.prepared_study import PreparedStudy
from pssp_opt.workers.resumption import prepare_stored_study
from pssp_opt.workers.source_studies import add_warm_start, load_inherited_params

_LENGTH_CHECK_DRAW_COUNT = 8

_log = logging.getLogger(__name__)


def prepare_study(
    study: str | Path | None,
    workspace: Workspace,
    name: str | None = None,
    data: Sequence[str | Path] = (),
    changes: Mapping[str, object] | None = None,
    trials: int | None = None,
    workers: int | None = None,
) -> PreparedStudy:
    """Prepare a study file, a built-in study or a stored study. Writes no database row."""
    if study is None and name is None:
        raise UserError("give a study file, a built-in name, or the name of a stored study.")
    changes = add_count_overrides(changes, trials, workers)
    if study is None or (
        name in (None, study) and _is_only_stored(study, workspace, data, changes)
    ):
        return prepare_stored_study(str(name or study), workspace, data, changes)
    return prepare_document(study, workspace, name, data, changes, may_lower_budget=True)


def _is_only_stored(
    study: str | Path,
    workspace: Workspace,
    data: Sequence[str | Path],
    changes: Mapping[str, object],
) -> bool:
    # A study may have the name of a built-in one. A host that joins it has no data to give.
    if is_document(study) and (
        workspace.store is None or read_document(study, data, changes).sources.train
    ):
        return False
    return is_study_stored(str(study), workspace)


def add_count_overrides(
    changes: Mapping[str, object] | None, trials: int | None, workers: int | None = None
) -> dict[str, object]:
    """Return `changes` with the values of `--trials` and `--workers` added."""
    counts = {"search.trials": trials, "search.workers": workers}
    for key, count in counts.items():
        if count is not None and (changes or {}).get(key, count) != count:
            raise UserError(f"--{key.removeprefix('search.')} and --set {key} disagree. Give one.")
    return {**(changes or {}), **{key: n for key, n in counts.items() if n is not None}}


def prepare_document(
    study: str | Path | None,
    workspace: Workspace,
    name: str | None,
    data: Sequence[str | Path],
    changes: Mapping[str, object],
    *,
    may_lower_budget: bool = False,
) -> PreparedStudy:
    """Prepare a study file or a built-in study, or `changes` alone if `study` is None.

    The file can only raise a stored study's budget. `changes` can lower it if `may_lower_budget`.
    """
    document = read_document(study, data, changes)
    log_local_copy(study, document)
    name = validate_study_name(document.path.stem if name is None else name)
    with prefix_errors(study or name):
        with ExitStack() as stack:
            try:
                database = stack.enter_context(Database(workspace.url))
                stored = find_study(database, name)
            except NoStudiesError:
                database, stored = None, None
            stop_count = retry_while_locked(stored.read_snapshot).stop_count if stored else 0
            if stored and stored.metadata.edition != EDITION:
                # Built-in studies change between releases, and a stored one keeps its edition.
                document = read_document(study, data, changes, stored.metadata.edition)
            _check_unused_ensemble(document)
            drop_unread_input_keys(document)
            add_default_space(document)
            stored_definition = stored.definition if stored else None
            _pin_language_model(document, stored_definition)
            pin_embedding_width(document)
            validated = check_study_or_comparison(document, stored=stored_definition)
            # Both are fixed at creation, since the other study may continue afterwards.
            inherited = (
                stored.metadata.inherited
                if stored
                else load_inherited_params(document, database, validated.definition)
            )
            if inherited:
                validated = check_study_or_comparison(
                    document, inherited.settings, stored_definition
                )
            definition = add_warm_start(document, database, validated.definition, stored_definition)
        for key, source, table in (
            ("from_study", inherited, document.header),
            ("warm_start", definition.warm_start, document.search),
        ):
            if (source.study if source else None) != (str(table[key]) if key in table else None):
                raise UserError(
                    f"study {name!r} was created with another {key}. Pass a new --name."
                )
        training_data = assemble_training_data(
            document.sources,
            workspace.cache.homology,
            validated.data_requirements,
            trust_families=bool(stored and stored.metadata.trusts_families),
        )
        _validate_max_lengths(definition, training_data)
        definition = replace(definition, data_digest=training_data.digest)
        if stored:
            _validate_same_definition(stored, definition)
    limits = validated.limits
    overridden_keys = frozenset(document.overridden_keys if may_lower_budget else ())
    if stored:
        limits = limits.raise_to_budget(stored.metadata.limits.budget, overridden_keys)
        _log_kept_budget(validated.limits, limits)
    metadata = StudyMetadata(
        data=training_data.to_summary(),
        inherited=inherited,
        limits=limits,
        sources=document.sources.to_table(),
        language_model=definition.task.language_model_location,
    ).record_environment(workspace.directory)
    return PreparedStudy(
        name,
        document,
        definition,
        training_data,
        metadata,
        stop_count,
        overridden_keys=overridden_keys,
    )


def _validate_max_lengths(definition: StudyDefinition, data: TrainingData) -> None:
    """Run the smallest of a few configs of each plain network on the longest chain's length."""
    for variant in definition.variant_definitions or [definition]:
        if find_network(variant.task.model) and (
            samples := list(sample_configs(variant, _LENGTH_CHECK_DRAW_COUNT))
        ):
            config, _ = min(
                samples, key=lambda s: sum(n.count_parameters() for n in s.networks.values())
            )
            validate_max_length(config, data)


def _pin_language_model(document: Document, stored: StudyDefinition | None) -> None:
    """Add the digest and width of the language model to the header, if any variant reads one."""
    headers = (variant.document.header for variant in split_document(document))
    if header := next((h for h in headers if parse_task(h).language_model), None):
        pinned = pin_language_model(header, stored.task.language_model if stored else None)
        document.header |= {key: pinned[key] for key in LANGUAGE_MODEL_KEYS if key in pinned}
        # Only trainer processes compute embeddings.
        unload_language_models()


def _log_kept_budget(requested: Limits, limits: Limits) -> None:
    if limits.trials != requested.trials:
        _log.info(
            f"Keeping the stored budget of {limits.trials} configs. "
            f"To lower it, run with --trials {requested.trials}."
        )
    if limits.train_time != requested.train_time:
        _log.info(
            f"Keeping the stored train_time of {limits.train_time:,.0f} s. "
            f"To lower it, run with --set search.train_time={requested.train_time}s."
        )


def _check_unused_ensemble(document: Document) -> None:
    """Reject `--set ensemble`. If the file sets `ensemble`, log that a search ignores it."""
    if document.header.get("ensemble", 1) == 1:
        return
    advice = "a trial trains one seed. For an ensemble, use `confirm` and `export --ensemble`."
    if "ensemble" in document.overridden_keys:
        raise UserError(f"ensemble would do nothing, since {advice}")
    _log.info(f"Its ensemble is not used, since {advice}")


def _validate_same_definition(stored: StoredStudy, definition: StudyDefinition) -> None:
    try:
        stored.validate_definition(definition)
    except UserError as error:
        command = shlex.join(["pssp-opt", "run", f"--name={stored.name}"])
        raise UserError(f"{error} `{command}` resumes it as it is stored.") from None
