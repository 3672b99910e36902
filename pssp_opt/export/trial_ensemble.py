"""Selecting a weighted ensemble of a study's finished models, on its validation chains."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.data.homology import phmmer
from pssp_opt.data.sources import is_sample_only
from pssp_opt.data.splits import DataSources, TrainingData
from pssp_opt.database.workspace import Workspace
from pssp_opt.export.confirmed_winner import ConfirmedWinner
from pssp_opt.export.ensemble_candidates import Candidate, group_seeds_by_config, list_candidates
from pssp_opt.export.ensemble_selection import EnsembleSelector
from pssp_opt.export.study_data import load_study_data
from pssp_opt.export.writer import ExportWriter
from pssp_opt.inference.description import EnsembleSelection
from pssp_opt.inference.model_card import format_ensemble_gain
from pssp_opt.inference.model_directory import Weighting
from pssp_opt.metrics.families import FamilyIds
from pssp_opt.training.devices.runtime import select_device

_log = logging.getLogger(__name__)


class NoEnsembleError(Exception):
    """No ensemble is expected to beat the winner. The message is a sentence that says why."""


class TrialEnsemble(NamedTuple):
    """The selected members of an ensemble, with their weights and the record of the selection."""

    members: Sequence[Candidate]
    weighting: Weighting
    selection: EnsembleSelection


class CandidatePool(NamedTuple):
    """The candidates whose weights were found, and a selector that holds their predictions."""

    candidates: Sequence[Candidate]
    missing: list[str]
    """The labels of the candidates whose weights were not found."""
    selector: EnsembleSelector


def select_trial_ensemble(pool: CandidatePool) -> TrialEnsemble:
    """Select an ensemble from `pool`, or raise `NoEnsembleError`."""
    selector = pool.selector
    if len(weights := selector.select_members()) < 2:
        raise NoEnsembleError("No mean of several models fits the validation chains better.")
    if (gain := selector.estimate_gain()) is None:
        raise NoEnsembleError("The validation chains are one family, so no gain can be estimated.")
    if gain["difference"] <= 0:
        raise NoEnsembleError(format_ensemble_gain(gain, selector.objective))
    members = [pool.candidates[index] for index in weights]
    selection: EnsembleSelection = {
        "candidates": len(pool.candidates),
        "missing": pool.missing,
        "trials": [member.trial for member in members],
        "gain": gain,
    }
    probabilities = (selector.probabilities[index] for index in weights)
    weighting = Weighting.from_predictions(list(weights.values()), selector.chains, probabilities)
    return TrialEnsemble(members, weighting, selection)


def predict_candidates(
    writer: ExportWriter, workspace: Workspace, confirmed: ConfirmedWinner | None, max_members: int
) -> CandidatePool:
    """Predict the validation chains with each candidate, or raise `NoEnsembleError`."""
    study, cache = writer.study, writer.cache
    candidates = list_candidates(study, writer.history, confirmed)
    if len(candidates) < 2:
        raise NoEnsembleError("The study has fewer than two models that have not collapsed.")
    config, device = candidates[0].member.config, select_device()
    data = load_study_data(study, config, workspace, "--ensemble-trials")
    _log.info(f"Predicting {len(data.valid):,} validation chains with {len(candidates)} models.")
    available, probabilities, missing = [], [], []
    for candidate in candidates:
        try:
            weights = writer.load_weights(candidate.member)
        except CorruptFileError:
            missing.append(candidate.label)
            continue
        model = candidate.member.load_model(cache, device, weights)
        probabilities.append(model.predict_probabilities(data.valid))
        available.append(candidate)
    if missing:
        _log.warning(
            f"The weights of these are not in {cache.root}, so they are not candidates: "
            f"{', '.join(missing)}."
        )
    seed_groups = group_seeds_by_config(available, confirmed)
    if candidates[0].label in missing or not any(group[0] == 0 for group in seed_groups):
        raise NoEnsembleError("An ensemble cannot be compared with the winner.")
    family_ids = _find_validation_families(data, writer)
    selector = EnsembleSelector(
        data.valid, family_ids, probabilities, seed_groups, config.objective, max_members
    )
    return CandidatePool(available, missing, selector)


def _find_validation_families(data: TrainingData, writer: ExportWriter) -> FamilyIds:
    sources = DataSources.from_table(writer.study.metadata.sources)
    return phmmer.cluster_families(
        data.valid.get_sequences(),
        writer.cache.homology,
        data.families and data.families[len(data.train) :],
        # As in `assemble_training_data`, the built-in sample's families need no search.
        trusted=is_sample_only(sources.train),
    )
