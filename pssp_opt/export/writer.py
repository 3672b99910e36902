"""Writing a trial's config, weights and description into a model directory."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.cache.shared_data import load_sequences
from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.database.studies import StoredStudy
from pssp_opt.export.ensemble_candidates import Candidate
from pssp_opt.export.refit import Refitter
from pssp_opt.inference.config_copies import write_config_copies
from pssp_opt.inference.description import ConfirmationScores, EnsembleSelection, Provenance
from pssp_opt.inference.existing_export import ExistingExport
from pssp_opt.inference.model_directory import (
    CONFIG_FILE,
    DESCRIPTION_FILE,
    EnsembleMember,
    Weighting,
    format_config,
    list_exported_files,
    write_model,
)
from pssp_opt.inference.trained_model import Weights
from pssp_opt.planning.trial_model import build_member
from pssp_opt.search.history import History, Machine, Trial, count_finished_configs
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_text
from pssp_opt.utils.output_directory import lock_output_directory, replace_files

_log = logging.getLogger(__name__)


class MissingWeightsError(UserError):
    """The weights to export are neither in the cache nor in the directory being replaced."""


@dataclass
class ExportWriter:
    """Writes model files into a scratch directory, and then swaps them into `out`."""

    study: StoredStudy
    history: History
    cache: Cache
    out: Path
    config_only: bool
    with_sequences: bool
    force: bool
    refitter: Refitter | None
    location_options: Sequence[str] = ()
    """The user's `--dir` and `--storage`, which suggested commands repeat."""
    config_formats: Sequence[str] = ()
    """The formats in which each config is copied beside its TOML file."""

    def __post_init__(self) -> None:
        self.previous_export = ExistingExport(self.out)

    @contextmanager
    def replace_output(self) -> Iterator[Path]:
        """Lock `out` and yield a scratch directory, unless replacing `out` would lose weights."""
        with lock_output_directory(self.out, force=self.force):
            if self.config_only and self.previous_export.list_weights_files():
                raise UserError(
                    f"{self.out} holds weights, which --config-only would delete. "
                    "Choose another --out."
                )
            with replace_files(
                self.out, list_exported_files(self.out), marker_name=DESCRIPTION_FILE
            ) as scratch:
                yield scratch
                write_config_copies(scratch, self.config_formats)
                self.previous_export.reject_weight_loss(scratch, self.cache)

    def load_weights(self, member: EnsembleMember) -> Weights:
        """Read the weights from the cache or from `out`, or else raise `CorruptFileError`."""
        try:
            return member.read_weights(self.cache)
        except CorruptFileError:
            if weights := self.previous_export.find_weights(member):
                return weights
            raise

    def write_config(
        self, scratch_directory: Path, final_directory: Path, member: EnsembleMember
    ) -> None:
        write_text(
            scratch_directory / CONFIG_FILE,
            format_config([member], self.study.metadata.sources, final_directory),
        )

    def write_trial(self, scratch_directory: Path, final_directory: Path, trial: Trial) -> None:
        if trial.collapsed:
            _log.warning(f"Trial {trial.number} has collapsed: {COLLAPSE_DESCRIPTION}.")
        arguments = shlex.join(
            [self.study.name, *self.location_options, "--trial", str(trial.number)]
        )
        retrain_command = (
            f"pssp-opt export {arguments} --config-only --out CONFIG\n"
            f"  pssp-opt train CONFIG/config.toml --out {shlex.quote(str(final_directory))}"
        )
        self.write_members(
            scratch_directory,
            final_directory,
            trial,
            [build_member(self.study.definition, trial)],
            trial.machine,
            retrain_command,
            {},
        )

    def write_members(
        self,
        scratch_directory: Path,
        final_directory: Path,
        trial: Trial,
        members: Sequence[EnsembleMember],
        machine: Machine,
        retrain_command: str,
        confirmed: ConfirmationScores,
        confirmation: StoredStudy | None = None,
    ) -> Sequence[EnsembleMember]:
        """Write `members` or their refits, and return the members that were used.

        `machine` is where they were trained. `retrain_command` is suggested if weights are missing.
        """
        if self.config_only:
            self.write_config(scratch_directory, final_directory, members[0])
            return members[:1]
        refits: Sequence[EnsembleMember] = ()
        if self.refitter:
            result = self.refitter.refit(trial, members, self.load_weights, confirmation)
            refits, weights, machine = result.members, result.weights, result.machine
            members = result.search_members
            sequences = result.sequences if self.with_sequences else None
            confirmed = {**confirmed, "test": result.tests} if confirmation else {}
        else:
            try:
                weights = [self.load_weights(member) for member in members]
            except CorruptFileError:
                raise MissingWeightsError(
                    f"the weights of trial {trial.number} are not in {self.cache.root}. It was "
                    f"trained on {machine.host}, into {machine.cache}: export there, unless they "
                    f"have been evicted. Or train it again:\n  {retrain_command}"
                ) from None
            sequences = self._load_sequences() if self.with_sequences else None
        write_model(
            scratch_directory,
            final_directory,
            members,
            weights,
            self.study.metadata.sources,
            {**self._build_provenance(trial, machine), **confirmed},
            sequences,
            refits,
        )
        return members

    def write_weighted_ensemble(
        self,
        scratch_directory: Path,
        candidates: Sequence[Candidate],
        weighting: Weighting,
        selection: EnsembleSelection,
    ) -> None:
        members = [candidate.member for candidate in candidates]
        first_trial = next(trial for trial in self.history if trial.number == candidates[0].trial)
        try:
            weights = list(map(self.load_weights, members))
        except CorruptFileError as error:
            raise UserError(f"the cache changed during export: {error}. Run it again.") from None
        write_model(
            scratch_directory,
            self.out,
            members,
            weights,
            self.study.metadata.sources,
            {**self._build_provenance(first_trial, candidates[0].machine), "selection": selection},
            self._load_sequences() if self.with_sequences else None,
            weighting=weighting,
        )

    def _build_provenance(self, trial: Trial, machine: Machine) -> Provenance:
        return {
            "data": self.study.metadata.data,
            "host": machine.host,
            "device": machine.device,
            "study": {
                "name": self.study.name,
                "trial": trial.number,
                "params": trial.params,
                "finished_trials": count_finished_configs(self.history),
            },
        }

    def _load_sequences(self) -> Sequence[str]:
        sequences = load_sequences(self.cache, self.study.definition.data_digest)
        if sequences is None:
            raise UserError(
                f"the training sequences are not in {self.cache.root}. Run the study's `run` "
                "command here again, or leave out --with-sequences."
            )
        return sequences
