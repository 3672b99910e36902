"""Running a confirmation: retraining the finalists, then scoring the winner on the test sets."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypedDict, final

import torch

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.leases import hold_lease
from pssp_opt.cache.store_claims import hold_claim
from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.config.confirm_options import ConfirmOptions
from pssp_opt.confirmation.inputs import find_test_sets
from pssp_opt.confirmation.preparation import prepare_confirmation
from pssp_opt.confirmation.ranking import rank_finalists
from pssp_opt.confirmation.winner_scores import WinnerScorer
from pssp_opt.database.confirmation_result import (
    ConfirmationResult,
    ScoringLocation,
    StoredConfirmationResult,
    WinnerSeed,
)
from pssp_opt.database.connection import Database, retry_while_locked
from pssp_opt.database.studies import open_study
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.search.confirmation import Confirmation, list_study_split_runs
from pssp_opt.search.history import History
from pssp_opt.training.devices.runtime import get_device_name
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.utils.processes import count_usable_cores
from pssp_opt.utils.typed_json import from_json
from pssp_opt.workers.launcher import Launcher
from pssp_opt.workers.prepared_study import PreparedStudy

_log = logging.getLogger(__name__)


@final
class StoppedRun(TypedDict):
    """The result of a confirmation or a sweep that was stopped before it finished."""

    stopped_by: str


def run_confirmation(
    name: str, options: ConfirmOptions, launcher: Launcher
) -> ConfirmationResult | StoppedRun:
    """Run or resume a confirmation of study `name`, and store and return its result."""
    workspace = launcher.workspace
    prepared, result = launcher.run(lambda: prepare_confirmation(name, workspace, options))
    if result.stopped_by:
        return {"stopped_by": result.stopped_by}
    with Database(workspace.url) as database:
        stored = open_study(database, prepared.name)
        with hold_scoring_lock(workspace.cache, stored.uid, prepared.limits.grace):
            previous = retry_while_locked(stored.read_confirmation_result)
            current = _build_result(
                name,
                prepared,
                result.history,
                previous,
                workspace.cache,
                stored.uid,
                launcher.open_first_device(),
            )
            retry_while_locked(lambda: stored.write_confirmation_result(current))
        saved = retry_while_locked(stored.read_confirmation_result)
        retry_while_locked(
            lambda: open_study(database, name).record_confirmation(stored.name, prepared.metadata)
        )
    assert saved
    first_seed = saved["members"][0]
    winner = EnsembleMember(
        prepared.definition.build_job(first_seed["params"]).build_config(), first_seed["stages"]
    )
    for advice in winner.list_convergence_warnings():
        _log.info(f"In the winner, {advice}")
    # This drops the keys that only `export` and the report read.
    return from_json(saved, ConfirmationResult)


@contextmanager
def hold_scoring_lock(cache: Cache, study_uid: str, timeout: float) -> Iterator[None]:
    """Let one process at a time score the test sets, since every host's run ends by doing so."""
    with (
        hold_lease(cache.get_stage_directory(study_uid), timeout, lambda: None),
        hold_claim(cache.store, study_uid, timeout, lambda: None),
    ):
        yield


def _build_result(
    study_name: str,
    prepared: PreparedStudy,
    history: History,
    previous: StoredConfirmationResult | None,
    cache: Cache,
    owner: str,
    device: torch.device,
) -> StoredConfirmationResult:
    """Rank the finalists and score the winner, reusing the valid parts of `previous`."""
    assert isinstance(prepared.definition, Confirmation)
    ranking = rank_finalists(prepared.definition, history)
    runs = list_study_split_runs(history, ranking["winner"]["trial"])
    # A previous call may have retrained a seed, whose weights then differ from its trial's.
    previous_seeds = previous["members"] if previous else []
    members: list[EnsembleMember] = []
    for run in runs:
        previous_stages = (
            seed["stages"] for seed in previous_seeds if seed["params"] == run.params
        )
        member = EnsembleMember(
            prepared.definition.build_job(run.params).build_config(),
            next(previous_stages, run.stages),
        )
        members.append(ensure_weights_cached(member, prepared, cache, device))
        cache.pin(owner, {record.key for seed in members for record in seed.records}, "best")
    winner_seeds: list[WinnerSeed] = [
        {"params": run.params, "stages": list(member.records)}
        for run, member in zip(runs, members, strict=True)
    ]
    reusable = (
        previous
        if _get_weight_digests(previous_seeds) == _get_weight_digests(winner_seeds)
        else None
    )
    scorer = WinnerScorer(members, prepared.data, find_test_sets(prepared.metadata), cache, device)
    tests = scorer.score_test_sets(reusable["test"] if reusable else {})
    errors = reusable["mistakes"] if reusable and tests == reusable["test"] else None
    location = ScoringLocation(
        host=socket.gethostname(), device=get_device_name(device), cache=str(cache.root)
    )
    return {
        "study": study_name,
        "confirmation": prepared.name,
        **ranking,
        "test": tests,
        "mistakes": errors if errors and errors["examples"] else scorer.analyze_errors(),
        "members": winner_seeds,
        "scored_on": reusable["scored_on"] if reusable else location,
    }


def _get_weight_digests(members: Sequence[WinnerSeed]) -> list[str | None]:
    return [stage.weights for member in members for stage in member["stages"]]


def ensure_weights_cached(
    member: EnsembleMember, prepared: PreparedStudy, cache: Cache, device: torch.device
) -> EnsembleMember:
    """Return `member`, retrained if its weights are not in `cache`."""
    try:
        member.read_weights(cache)
    except CorruptFileError:
        _log.warning(f"The weights of seed {member.config.seed} are not cached. Retraining it.")
        threads = {
            record.name: min(record.threads, count_usable_cores()) for record in member.records
        }
        pipeline = Pipeline(
            member.config,
            prepared.data,
            cache,
            device=device,
            thread_counts=threads,
            verifies_weights=True,
        )
        original, member = member.records[-1], EnsembleMember(member.config, pipeline.run())
        if (retrained := member.records[-1]).weights != original.weights:
            _log.warning(
                f"Rounding differs on this host: the new weights score {retrained.score:.2f}, not "
                f"{original.score:.2f}. The test scores will be those of the new weights."
            )
    return member
