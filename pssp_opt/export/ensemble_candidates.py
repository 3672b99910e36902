"""The finished models of a study and its confirmations, from which an ensemble is selected."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from pssp_opt.config.model_config import make_config
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.studies import StoredStudy, list_confirmations
from pssp_opt.export.confirmed_winner import ConfirmedWinner
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.planning.trial_model import build_member
from pssp_opt.search.confirmation import STUDY_SPLIT
from pssp_opt.search.history import History, Machine, Outcome, Trial, rank_complete_trials

_MAX_CANDIDATES_PER_KIND = 50
"""The limit on a search's complete trials, and on partial models. It bounds time and memory."""

_log = logging.getLogger(__name__)


class Candidate(NamedTuple):
    """A model that trained on the study's own split, with the config of search trial `trial`."""

    trial: int
    member: EnsembleMember
    machine: Machine
    is_retrained: bool = False
    """Whether a confirmation trained it, with a new seed."""
    is_partial: bool = False
    """Whether it ends before the last stage of the trial's config."""

    @property
    def label(self) -> str:
        config = self.member.config
        seed, stage = f" with seed {config.seed}", f" up to {config.last_stage}"
        return f"trial {self.trial}{seed * self.is_retrained}{stage * self.is_partial}"


def list_candidates(
    study: StoredStudy, history: History, confirmed: ConfirmedWinner | None
) -> list[Candidate]:
    """List the distinct models that have not collapsed. The first is the one that `export` writes.

    Every stage predicts states, so each finished stage ends a model, even in a paused trial. These
    partial models matter, since the complete trials often share all but their last stage.
    """
    complete, other = (
        [Candidate(t.number, build_member(study.definition, t), t.machine) for t in trials]
        for trials in (rank_complete_trials(history), _list_partly_trained_trials(history))
    )
    winner_seeds = list(_iter_winner_seeds(confirmed)) if confirmed else []
    retrained = [*winner_seeds, *_iter_retrained_finalists(study, confirmed)]
    partial = [
        partial_model
        for candidate in (*complete, *other, *retrained)
        for partial_model in _iter_partial(candidate)
    ]
    partial.sort(key=lambda candidate: -(candidate.member.records[-1].score or 0))
    return _select_distinct(
        [
            *winner_seeds,
            *_keep_best(_select_distinct(complete), "complete trials"),
            *retrained,
            *_keep_best(_select_distinct(partial), "partial models"),
        ]
    )


def _list_partly_trained_trials(history: History) -> list[Trial]:
    return [
        trial
        for trial in history
        if trial.outcome != Outcome.COMPLETE and trial.stages and trial.stages[0].weights
    ]


def _iter_partial(candidate: Candidate) -> Iterator[Candidate]:
    """Yield the model that ends at each finished stage before the config's last."""
    config, records = candidate.member
    finished = list(takewhile(lambda record: record.weights, records[: len(config.stages) - 1]))
    for count, record in enumerate(finished, start=1):
        shortened = make_config(replace(config, last_stage=record.name), config.values)
        member = EnsembleMember(shortened, finished[:count])
        yield candidate._replace(member=member, is_partial=True)


def _select_distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Drop collapsed models, and each that repeats the cached stages of an earlier one."""
    by_keys: dict[tuple[str, ...], Candidate] = {}
    for candidate in candidates:
        by_keys.setdefault(tuple(record.key for record in candidate.member.records), candidate)
    if collapsed := [c.label for c in by_keys.values() if c.member.collapsed]:
        _log.info(f"These have collapsed, so they are not candidates: {', '.join(collapsed)}.")
    return [candidate for candidate in by_keys.values() if not candidate.member.collapsed]


def _keep_best(ranked: Sequence[Candidate], kind: str) -> Sequence[Candidate]:
    if len(ranked) > _MAX_CANDIDATES_PER_KIND:
        _log.info(f"Of {len(ranked):,} {kind}, the best {_MAX_CANDIDATES_PER_KIND} are candidates.")
    return ranked[:_MAX_CANDIDATES_PER_KIND]


def _iter_winner_seeds(confirmed: ConfirmedWinner) -> Iterator[Candidate]:
    """Yield the seeds in the confirmation's result, which are current if it retrained any."""
    trial, machine = confirmed.result["winner"]["trial"], Machine(**confirmed.result["scored_on"])
    for member in confirmed.build_seeds():
        yield Candidate(trial, member, machine, is_retrained=True)


def _iter_retrained_finalists(
    study: StoredStudy, confirmed: ConfirmedWinner | None
) -> Iterator[Candidate]:
    """Yield the confirmations' complete runs, except on folds, which include validation chains."""
    # A copy of a study inherits the original's confirmation, which is not among its own.
    confirmations = [*([confirmed.confirmation] if confirmed else []), *list_confirmations(study)]
    for confirmation in {entry.name: entry for entry in confirmations}.values():
        language_model_path = study.definition.task.language_model_location
        definition = confirmation.definition.replace_language_model_path(language_model_path)
        runs = rank_complete_trials(retry_while_locked(confirmation.read_snapshot).history)
        for run in sorted(runs, key=lambda run: (run.params["trial"], run.params["seed"])):
            if run.params["fold"] == STUDY_SPLIT:
                member = build_member(definition, run)
                yield Candidate(run.params["trial"], member, run.machine, is_retrained=True)


def group_seeds_by_config(
    candidates: Sequence[Candidate], confirmed: ConfirmedWinner | None
) -> list[list[int]]:
    """Return the configs that the winner was chosen from, each as indices into `candidates`.

    A winner that was chosen by its cost, or on folds, is the only config.
    """
    full_models = {index: entry for index, entry in enumerate(candidates) if not entry.is_partial}
    if confirmed is None:
        return [[index] for index, candidate in full_models.items() if not candidate.is_retrained]
    result = confirmed.result
    finalists = [entry for entry in result["finalists"] if not entry["dropped"]]
    if result.get("within") or result["folds"]:
        finalists = [result["winner"]]
    groups = [
        [
            index
            for index, candidate in full_models.items()
            if candidate.trial == finalist["trial"]
            and candidate.member.config.seed in result["seeds"]
        ]
        for finalist in finalists
    ]
    return [group for group in groups if group]
