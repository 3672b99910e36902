"""Preparing a new confirmation of a study, or an existing one to resume."""

from collections.abc import Sequence
from dataclasses import replace

from pssp_opt.config.confirm_options import ConfirmOptions
from pssp_opt.confirmation.inputs import resolve_moved_tests, validate_test_sets
from pssp_opt.data.folds import build_family_folds
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.moved_paths import resolve_moved_study_paths
from pssp_opt.database.studies import (
    CONFIRMATION_INFIX,
    StoredStudy,
    generate_numbered_name,
    list_confirmations,
    list_study_names,
)
from pssp_opt.database.study_access import connect_to_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.confirmation import Confirmation, select_finalists, select_finalists_within
from pssp_opt.search.history import History, Trial, get_complete_trial, rank_complete_trials
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.processes import count_usable_cores
from pssp_opt.workers.prepared_study import PreparedStudy
from pssp_opt.workers.resumption import load_search_data, validate_configs


def prepare_confirmation(name: str, workspace: Workspace, options: ConfirmOptions) -> PreparedStudy:
    """Prepare a confirmation of study `name`, or resume an equal one. Writes no database row."""
    with connect_to_study(name, workspace) as study:
        snapshot = retry_while_locked(study.read_snapshot)
        existing = [
            resolve_moved_study_paths(other, workspace.directory)
            for other in list_confirmations(study)
        ]
        stop_counts = {
            other.name: retry_while_locked(other.read_snapshot).stop_count for other in existing
        }
        unused_name = generate_numbered_name(
            name + CONFIRMATION_INFIX, list_study_names(study.database)
        )
    resumed = next((other for other in existing if other.name == options.resume), None)
    if options.resume and not resumed:
        raise UserError(f"study {name!r} has no confirmation {options.resume!r}.")
    if snapshot.workers and not resumed:
        raise UserError(f"study {name!r} is still running. Let it finish, or `stop` it.")
    if not (finalists := _select_finalists(study, snapshot.history, options)):
        raise UserError(f"study {name!r} has no complete trial yet. See `pssp-opt status`.")
    requirements = validate_configs(study, [trial.params for trial in finalists])
    sources = DataSources.from_table((resumed or study).metadata.sources)
    if options.data:
        sources = replace(sources, train=tuple(Source.parse(str(text)) for text in options.data))
    extra_tests = tuple(Source.parse(str(text)) for text in options.tests)
    data = load_search_data(study, sources, extra_tests, requirements, workspace)
    sources = resolve_moved_tests(sources, extra_tests)
    added_tests = [
        *(text for other in existing for text in other.metadata.added_tests),
        *map(str, extra_tests),
    ]
    added_tests = [text for text in added_tests if Source.from_stored(text) not in sources.test]
    metadata = replace(
        study.metadata.record_environment(workspace.directory),
        sources=sources.to_table(),
        added_tests=list(dict.fromkeys(added_tests)),
        language_model=study.definition.task.language_model_location,
        confirms=study.original_uid,
    )
    validate_test_sets(
        metadata,
        extra_tests,
        requirements,
        allow_missing=bool(existing or extra_tests or workspace.store),
    )

    fold_count = len(resumed.definition.data_digests) - 1 if resumed else options.folds
    # Release 0.1.0 built folds from the `family` column alone (`trust_families`), and its
    # confirmations keep them. A new confirmation gets folds split by homology.
    for trust_families in (True, False) if study.metadata.trusts_families else (False,):
        homology = workspace.cache.homology
        folds = (
            build_family_folds(data, fold_count, homology, trust_families=trust_families)
            if fold_count
            else []
        )
        definition = Confirmation.from_study(
            study.definition,
            finalists,
            options.seeds,
            [fold.digest for fold in folds],
            options.within,
            rank_complete_trials(snapshot.history)[0].value,
        )
        if stored := _find_equal_confirmation(
            definition, [resumed] if resumed else existing, is_resumed=bool(resumed)
        ):
            assert isinstance(stored.definition, Confirmation)
            definition = stored.definition.replace_language_model_path(metadata.language_model)
            break
    if resumed and not stored:
        raise UserError(f"the folds of {resumed.name!r} cannot be reproduced from this data.")
    confirmation_name = stored.name if stored else unused_name
    limits = replace(
        study.metadata.limits,
        trials=definition.max_job_count,
        trial_timeout=None,
        train_time=None,
        # A Slurm job has one worker for each GPU, whatever the study file requests.
        workers=1 if resumed else min(study.metadata.limits.workers, count_usable_cores()),
    )
    metadata = replace(metadata, limits=limits)
    return PreparedStudy(
        confirmation_name,
        None,
        definition,
        data,
        metadata,
        stop_counts.get(confirmation_name, 0),
        folds,
    )


def _select_finalists(study: StoredStudy, history: History, options: ConfirmOptions) -> list[Trial]:
    """Return the trials that `options` names, or else the best ones."""
    if options.within is None:
        best = select_finalists(study.definition, history, options.top)
    else:
        best = select_finalists_within(study.definition, history, options.top, options.within)
    named = [get_complete_trial(study.name, history, number) for number in set(options.trials)]
    return rank_complete_trials(named) or best


def _find_equal_confirmation(
    requested: Confirmation, candidates: Sequence[StoredStudy], *, is_resumed: bool
) -> StoredStudy | None:
    """Return the latest candidate that equals `requested`.

    If `is_resumed`, the candidate keeps its finalists and seeds, so only the data must match.
    """
    for candidate in reversed(candidates):
        has_same_data = candidate.definition.data_digests == requested.data_digests
        if has_same_data and (is_resumed or not requested.list_differences(candidate.definition)):
            return candidate
    return None
