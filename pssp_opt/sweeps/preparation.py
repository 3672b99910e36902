"""Preparing a sweep of a study or a config file, or a stored sweep to resume."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pssp_opt.config.documents import is_document, read_document
from pssp_opt.config.model_config import parse_config
from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.config.task import Params
from pssp_opt.confirmation.inputs import validate_test_chains
from pssp_opt.data.sources import Source
from pssp_opt.database.connection import Database, NoStudiesError, retry_while_locked
from pssp_opt.database.moved_paths import resolve_moved_study_paths
from pssp_opt.database.studies import (
    SWEEP_INFIX,
    StoredStudy,
    find_study,
    generate_numbered_name,
    list_study_names,
    list_sweeps,
    open_study,
    read_latest_confirmation_result,
)
from pssp_opt.database.study_access import connect_to_study, is_study_stored, reject_confirmation
from pssp_opt.database.workspace import Workspace
from pssp_opt.planning.default_space import add_default_space
from pssp_opt.planning.sweep_design import design_sweep
from pssp_opt.search.history import Trial, get_complete_trial, rank_complete_trials
from pssp_opt.search.sweep import Sweep
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.processes import count_usable_cores
from pssp_opt.workers.preparation import prepare_document
from pssp_opt.workers.prepared_study import PreparedStudy
from pssp_opt.workers.resumption import prepare_with_stored_data

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedSweep:
    """A sweep that is ready to run."""

    study: PreparedStudy
    center: Trial | None = None
    """The varied trial of the swept study, which has the measured times."""
    is_resumed: bool = False

    @property
    def definition(self) -> Sweep:
        assert isinstance(self.study.definition, Sweep)
        return self.study.definition


def prepare_sweep(
    source: str | Path,
    workspace: Workspace,
    options: SweepOptions,
    data: Sequence[str | Path] = (),
    changes: Mapping[str, object] | None = None,
) -> PreparedSweep:
    """Prepare a sweep of a stored study, or else of a file. Writes no database row.

    If `source` is a sweep's name, or an equal sweep is stored, that one resumes.
    """
    if is_document(source) and not is_study_stored(str(source), workspace):
        prepared = _prepare_from_document(source, workspace, options, data, changes or {})
    elif changes:
        raise UserError(f"--set changes only a file, and {str(source)!r} is a stored study.")
    else:
        with connect_to_study(str(source), workspace, allow_any_kind=True) as study:
            prepared = _prepare_from_study(study, workspace, options, data)
    return _add_test_sets(prepared, options.tests)


def _prepare_from_study(
    study: StoredStudy, workspace: Workspace, options: SweepOptions, data: Sequence[str | Path]
) -> PreparedSweep:
    if isinstance(study.definition, Sweep):
        if replace(options, tests=()) != SweepOptions():
            raise UserError(f"{study.name!r} is a sweep, which resumes with its own options.")
        prepared = prepare_with_stored_data(study, workspace, [study.definition.center], data)
        return PreparedSweep(_join_stored_sweep(prepared, study, workspace), is_resumed=True)
    reject_confirmation(study)
    center = _select_center(study, options.trial)
    sweep = _design_sweep_with_warnings(study, center.params, center.number, options)
    prepared = prepare_with_stored_data(study, workspace, [center.params], data)
    prepared = replace(prepared, metadata=replace(prepared.metadata, sweeps=study.original_uid))
    name = generate_numbered_name(study.name + SWEEP_INFIX, list_study_names(study.database))
    return replace(
        _prepare_new_or_equal_sweep(prepared, sweep, name, list_sweeps(study), workspace),
        center=center,
    )


def _select_center(study: StoredStudy, number: int | None) -> Trial:
    """Return trial `number`, or else the confirmed winner, or else the best trial."""
    snapshot = retry_while_locked(study.read_snapshot)
    if number is None:
        if snapshot.workers:
            raise UserError(f"study {study.name!r} is still running. Let it finish, or `stop` it.")
        if not (ranked := rank_complete_trials(snapshot.history)):
            raise UserError(f"study {study.name!r} has no complete trial yet. Run it first.")
        result = read_latest_confirmation_result(study)
        number = result["winner"]["trial"] if result else ranked[0].number
    return get_complete_trial(study.name, snapshot.history, number)


def _prepare_from_document(
    path: str | Path,
    workspace: Workspace,
    options: SweepOptions,
    data: Sequence[str | Path],
    changes: Mapping[str, object],
) -> PreparedSweep:
    """Sweep around the file's config: for a study file, its first queued config or its prior."""
    if options.trial is not None:
        raise UserError(f"--trial needs a stored study, and {str(path)!r} is a file.")
    document = read_document(path, data, changes)
    stem, prefix = document.path.stem, document.path.stem + SWEEP_INFIX
    add_default_space(document)
    if not (document.space or document.has_space):
        # A search needs a space, so one hyperparameter becomes a list of its one value.
        values = parse_config(document.header, document.fixed).values
        name = next(name for name in values if not document.is_fixed_by_option(name))
        changes = {**changes, f"space.{name}": [values[name]]}
    prepared = prepare_document(path, workspace, prefix, data, changes)
    definition = prepared.definition
    if definition.variants:
        raise UserError(f"{path} compares several models or inputs. Run it, and sweep the study.")
    center = definition.space.complete_params(
        next(iter(definition.queue), {}), definition.prior or {}
    )
    sweep = _design_sweep_with_warnings(prepared, center, None, options)
    names: list[str] = []
    with suppress(NoStudiesError), Database(workspace.url) as database:
        if find_study(database, stem):
            _log.info(f"Sweeping the file's config. For the study's winner, pass the name {stem}.")
        names = list_study_names(database)
        others = (open_study(database, name) for name in names if name.startswith(prefix))
        candidates = [other for other in others if not other.metadata.parent_uid]
        name = generate_numbered_name(prefix, names)
        return _prepare_new_or_equal_sweep(prepared, sweep, name, candidates, workspace)
    return _prepare_new_or_equal_sweep(
        prepared, sweep, generate_numbered_name(prefix, names), [], workspace
    )


def _design_sweep_with_warnings(
    study: StoredStudy | PreparedStudy, center: Params, number: int | None, options: SweepOptions
) -> Sweep:
    notes: list[str] = []
    sweep = design_sweep(study.definition, center, number, options, notes)
    for note in notes:
        _log.warning(note)
    return sweep


def _prepare_new_or_equal_sweep(
    prepared: PreparedStudy,
    sweep: Sweep,
    unused_name: str,
    candidates: Sequence[StoredStudy],
    workspace: Workspace,
) -> PreparedSweep:
    """Prepare `sweep` with the data of `prepared`, as the latest equal candidate, if any."""
    limits = replace(
        prepared.limits,
        trials=sweep.max_run_count,
        trial_timeout=None,
        train_time=None,
        workers=min(prepared.limits.workers, count_usable_cores()),
    )
    metadata = replace(prepared.metadata, limits=limits, added_tests=[])
    prepared = PreparedStudy(unused_name, None, sweep, prepared.data, metadata, 0)
    for stored in reversed(candidates):
        if not sweep.list_differences(stored.definition):
            return PreparedSweep(_join_stored_sweep(prepared, stored, workspace), is_resumed=True)
    return PreparedSweep(prepared)


def _join_stored_sweep(
    prepared: PreparedStudy, stored: StoredStudy, workspace: Workspace
) -> PreparedStudy:
    added_tests = resolve_moved_study_paths(stored, workspace.directory).metadata.added_tests
    return replace(
        prepared,
        name=stored.name,
        metadata=replace(prepared.metadata, added_tests=added_tests),
        stop_count=retry_while_locked(stored.read_snapshot).stop_count,
    )


def _add_test_sets(prepared: PreparedSweep, tests: Sequence[str | Path]) -> PreparedSweep:
    """Add `tests` to the sweep's metadata, after checking that they can be scored."""
    sweep, metadata = prepared.definition, prepared.study.metadata
    requirements = sweep.build_job(sweep.center).build_config().data_requirements
    sources = [Source.parse(str(text)) for text in tests]
    for source in sources:
        validate_test_chains(source, requirements)
    added_tests = list(dict.fromkeys([*metadata.added_tests, *map(str, sources)]))
    study = replace(prepared.study, metadata=replace(metadata, added_tests=added_tests))
    return replace(prepared, study=study)
