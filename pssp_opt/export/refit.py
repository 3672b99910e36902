"""Refitting: retraining a study's winner on its training and validation chains together."""

import logging
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.config.model_config import Config
from pssp_opt.confirmation.inputs import find_test_sets
from pssp_opt.confirmation.winner_scores import WinnerScorer
from pssp_opt.data.splits import HeldOutSets
from pssp_opt.database.moved_paths import resolve_moved_study_paths
from pssp_opt.database.refits import RefitRecord, record_refit
from pssp_opt.database.studies import StoredStudy
from pssp_opt.database.workspace import Workspace
from pssp_opt.export.foreground_training import (
    ForegroundCallback,
    SeedFailedError,
    read_trained_weights,
    run_interruptibly,
    train_seeds,
)
from pssp_opt.export.study_data import load_study_data
from pssp_opt.export.training_progress import TrainingProgress
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.inference.trained_model import Weights
from pssp_opt.metrics.score_types import Evaluation
from pssp_opt.models.stages import SolvedNetwork
from pssp_opt.search.history import Machine, Trial
from pssp_opt.training.devices.runtime import CPU, get_device_name, select_device
from pssp_opt.training.networks import build_meta_networks
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.refit_plan import create_refit_plan
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.progress_display import create_progress_display
from pssp_opt.utils.typed_json import from_json
from pssp_opt.workers.resumption import build_validated_config

# A refit has trained on the validation chains, so it should score no lower there than the search's
# weights did. A drop of this many points far exceeds seed noise.
_MAX_SCORE_DROP = 5.0

_log = logging.getLogger(__name__)


class RefitResult(NamedTuple):
    """The refits of a config's seeds, with their weights and scores."""

    members: Sequence[EnsembleMember]
    search_members: Sequence[EnsembleMember]
    """The search's training of each of `members`."""
    weights: Sequence[Weights]
    sequences: Sequence[str]
    """The sequences that the refits trained on."""
    machine: Machine
    tests: dict[str, Evaluation]
    """The refits' test scores, as an ensemble if there are several."""


@dataclass
class Refitter:
    """Refits the trials of one study. An interrupted refit resumes from its checkpoint."""

    study: StoredStudy
    workspace: Workspace
    shows_progress: bool
    allow_collapsed: bool = False

    def __post_init__(self) -> None:
        self._cache, self._device = self.workspace.cache, select_device()

    def refit(
        self,
        trial: Trial,
        members: Sequence[EnsembleMember],
        load_search_weights: Callable[[EnsembleMember], Weights],
        confirmation: StoredStudy | None,
    ) -> RefitResult:
        """Refit `members`, leaving out those that diverge or fail the quality check.

        Test sets are scored only for the winner of a `confirmation`, which is already selected.
        On a stop signal, it saves a checkpoint and raises `Interrupted`.
        """
        config = build_validated_config(self.study, trial.params)
        fitted_tensors = _get_validation_fitted_tensors(config)
        data = load_study_data(self.study, config, self.workspace, "A refit")
        test_sets = self._find_test_sets(confirmation)
        device_name = get_device_name(self._device)
        owner = compute_digest("refit", [member.records[-1].key for member in members])
        callback = ForegroundCallback(self._cache, owner)
        if config.language_model:
            callback.pin(config.language_model.cache_key)

        def refit_seed(member: EnsembleMember) -> EnsembleMember:
            pipeline = Pipeline(
                member.config, data, self._cache, callback, self._device, verifies_weights=True
            )
            try:
                weights = load_search_weights(member) if any(fitted_tensors.values()) else {}
            except CorruptFileError:
                _log.warning("The refit needs the search's weights. They are missing: retraining.")
                weights = read_trained_weights(self._train(pipeline, callback), self._cache)
            plans = {}
            for record in member.records:
                stage = record.name
                tensors = {name: weights[stage][name] for name in fitted_tensors.get(stage, ())}
                plans[stage] = create_refit_plan(record, config.settings[stage], tensors)
            _log.info(
                f"Refitting seed {member.config.seed} on {len(data.train) + len(data.valid):,} "
                f"chains, on {'the CPU' if self._device == CPU else device_name}."
            )
            with prefix_errors(f"the refit of seed {member.config.seed}"):
                refit = self._train(replace(pipeline, refit_plans=plans), callback)
                self._validate_quality(refit, member)
            return refit

        refits = train_seeds(members, refit_seed)
        seeds = [refit.config.seed for refit in refits]
        scorer = WinnerScorer(refits, data, test_sets, self._cache, self._device)
        # The ensemble of one seed is that seed.
        tests = {
            name: from_json(scores["ensemble"], Evaluation)
            for name, scores in scorer.score_test_sets({}).items()
        }
        result = RefitResult(
            refits,
            [member for member in members if member.config.seed in seeds],
            [read_trained_weights(refit, self._cache) for refit in refits],
            data.get_sequences(),
            Machine(socket.gethostname(), device_name, str(self._cache.root)),
            tests,
        )
        record_refit(self.study, RefitRecord(trial.number, seeds, list(tests)))
        self._cache.unpin(owner)
        return result

    def _train(self, pipeline: Pipeline, callback: ForegroundCallback) -> EnsembleMember:
        with create_progress_display(enabled=self.shows_progress) as display:
            # A refit trains on the validation chains, so its scores would mislead.
            callback.progress = TrainingProgress(display, shows_scores=False)
            return run_interruptibly(pipeline, callback)

    def _find_test_sets(self, confirmation: StoredStudy | None) -> HeldOutSets:
        if confirmation is None:
            return HeldOutSets({}, [])
        test_sets = find_test_sets(
            resolve_moved_study_paths(confirmation, self.workspace.directory).metadata
        )
        for source in test_sets.missing:
            _log.warning(f"{source} cannot be read, so the refit is not scored on it.")
        return test_sets

    def _validate_quality(self, refit: EnsembleMember, search_member: EnsembleMember) -> None:
        """Reject a collapse or a large score drop. With no held-out chains, no more is checked."""
        score, search_score = refit.records[-1].curve[-1], search_member.records[-1].score or 0.0
        if refit.collapsed:
            problem = f"it has collapsed: {COLLAPSE_DESCRIPTION}"
        elif score < search_score - _MAX_SCORE_DROP:
            problem = (
                f"its score has dropped: it scores {score:.2f} on the validation chains, which it "
                f"trained on, where the search's weights score {search_score:.2f}"
            )
        else:
            return
        if not self.allow_collapsed:
            raise SeedFailedError(f"{problem}. Export without --refit, or pass --allow-collapsed.")
        _log.warning(f"The refit of seed {refit.config.seed}: {problem}.")


def _get_validation_fitted_tensors(config: Config) -> dict[str, tuple[str, ...]]:
    """Return, by solved stage, the names of the tensors that are copied from the search."""
    tensor_names = {}
    for stage, network in build_meta_networks(config).items():
        if isinstance(network, SolvedNetwork):
            if network.fitted_on_validation is None:
                raise UserError(
                    f"{config.model} cannot be refitted, since its stage {stage} does not declare "
                    "what it fits to the validation chains (`fitted_on_validation`)."
                )
            tensor_names[stage] = network.fitted_on_validation
    return tensor_names
