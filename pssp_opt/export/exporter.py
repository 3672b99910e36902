"""Selecting which of a study's trials to export."""

import json
import logging
import shlex

from pssp_opt.database.workspace import Workspace
from pssp_opt.export.confirmed_winner import ConfirmedWinner, find_confirmed_winner
from pssp_opt.export.trial_ensemble import (
    NoEnsembleError,
    predict_candidates,
    select_trial_ensemble,
)
from pssp_opt.export.writer import ExportWriter, MissingWeightsError
from pssp_opt.inference.description import ConfirmationScores
from pssp_opt.inference.model_card import format_ensemble_gain
from pssp_opt.inference.model_directory import TABLE_FILES, EnsembleMember
from pssp_opt.metrics.scores import get_measure
from pssp_opt.planning.trial_model import build_member
from pssp_opt.search.history import Machine, Trial, get_complete_trial, rank_complete_trials
from pssp_opt.search.pareto import find_cheapest_within
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_text
from pssp_opt.utils.tables import format_csv_table

_log = logging.getLogger(__name__)


class Exporter:
    """Selects trials and passes them to the writer. Each method returns a description of them."""

    def __init__(self, writer: ExportWriter, *, allow_collapsed: bool) -> None:
        self._writer, self._allow_collapsed = writer, allow_collapsed
        self._study, self._history, self._out = writer.study, writer.history, writer.out

    def export_winner(self, within: float | None = None, *, ensemble: bool = False) -> str:
        """Export the confirmed winner's first seed or its `ensemble`, or else the best trial.

        `within` selects the cheapest trial within that many points of the best. A confirmation is
        then used only if it had the same `within`.
        """
        if confirmed := find_confirmed_winner(self._study, self._history):
            tolerance = confirmed.result.get("within")
            if within is None or (tolerance and tolerance["points"] == within):
                return self._export_confirmed_winner(confirmed, ensemble=ensemble)
        cheapest = None
        if within is not None:
            cheapest = find_cheapest_within(self._study.definition, self._history, within)
        if ensemble:
            arguments = shlex.join([self._study.name, *self._writer.location_options])
            arguments += f" --within {within}" * (within is not None)
            raise UserError(f"an ensemble needs a finished `pssp-opt confirm {arguments}`.")
        return f"the unconfirmed {self.export_trial((cheapest or self._rank_trials()[0]).number)}"

    def _export_confirmed_winner(self, confirmed: ConfirmedWinner, *, ensemble: bool) -> str:
        result, best = confirmed.result, rank_complete_trials(self._history)[0]
        winner, machine = result["winner"], Machine(**result["scored_on"])
        if (best.value or 0) > result["best_search_score"]:
            _log.warning(f"Trial {best.number} now outscores the finalists. Confirm again.")
        members = confirmed.get_members(allow_collapsed=self._allow_collapsed)
        tests = {} if self._writer.refitter else confirmed.get_test_scores(ensemble=ensemble)
        scores: ConfirmationScores = {"confirmed": confirmed.get_validation_score(), "test": tests}
        trial = get_complete_trial(self._study.name, self._history, winner["trial"])
        location = map(shlex.quote, self._writer.location_options)
        retrain_command = " ".join([confirmed.format_confirm_command(), *location])
        with self._writer.replace_output() as scratch:
            members = self._writer.write_members(
                scratch,
                self._out,
                trial,
                members if ensemble else members[:1],
                machine,
                retrain_command,
                scores,
                confirmed.confirmation,
            )
        _warn_if_still_improving(members[0])
        seeds = f"{len(members)} seeds" if ensemble else f"seed {members[0].config.seed}"
        return (
            f"{seeds} of the confirmed winner, trial {trial.number} "
            f"({self._format_validation_score(winner['mean'], ' over its seeds')}),"
        )

    def export_trial_ensemble(self, max_members: int, workspace: Workspace) -> str:
        """Export a weighted ensemble of the study's models, or the winner if that gains nothing."""
        confirmed = find_confirmed_winner(self._study, self._history)
        try:
            with self._writer.replace_output() as scratch:
                pool = predict_candidates(self._writer, workspace, confirmed, max_members)
                members, weighting, selection = select_trial_ensemble(pool)
                self._writer.write_weighted_ensemble(scratch, members, weighting, selection)
        except NoEnsembleError as reason:
            _log.warning(f"{reason} Exporting the winner instead.")
            return self.export_winner()
        objective = get_measure(self._study.definition.task.objective)
        _log.info(format_ensemble_gain(selection["gain"], objective))
        return (
            f"an ensemble of {', '.join(member.label for member in members)} "
            f"({self._format_validation_score(weighting.validation[objective])})"
        )

    def export_trial(self, number: int) -> str:
        trial = get_complete_trial(self._study.name, self._history, number)
        with self._writer.replace_output() as scratch:
            self._writer.write_trial(scratch, self._out, trial)
        _warn_if_still_improving(build_member(self._study.definition, trial))
        return f"trial {trial.number} ({self._format_validation_score(trial.value)})"

    def _format_validation_score(self, score: float | None, qualifier: str = "") -> str:
        refit_note = " before the refit" if self._writer.refitter else ""
        return (
            f"validation {self._study.definition.task.objective} {score:.2f}{qualifier}{refit_note}"
        )

    def export_best_trials(self, count: int) -> str:
        """Export the best `count` trials as `rank-N` directories, with a table of them."""
        trials = self._rank_trials()[:count]
        rows: list[dict[str, object]] = []
        with self._writer.replace_output() as scratch:
            members = [build_member(self._study.definition, trial) for trial in trials]
            for rank, (trial, member) in enumerate(zip(trials, members, strict=True), start=1):
                name, has_weights = f"rank-{rank}", not self._writer.config_only
                try:
                    self._writer.write_trial(scratch / name, self._out / name, trial)
                except MissingWeightsError as error:
                    if self._writer.previous_export.has_other_weights(members):
                        raise UserError(f"{self._out} would lose weights, and {error}") from None
                    _log.warning(
                        f"The weights of trial {trial.number} are missing: `train` its config."
                    )
                    self._writer.write_config(scratch / name, self._out / name, member)
                    has_weights = False
                rows.append(
                    {
                        "rank": rank,
                        "trial": trial.number,
                        "score": trial.value,
                        "folder": name,
                        "has_weights": has_weights,
                        **trial.params,
                        **{f"{stage.name}.score": stage.score for stage in trial.stages},
                    }
                )
            json_path, csv_path = (scratch / name for name in TABLE_FILES)
            write_text(json_path, json.dumps(rows, indent=2) + "\n")
            # Trials may differ in their active hyperparameters.
            columns = list(dict.fromkeys(column for row in rows for column in row))
            cells = ([row.get(column) for column in columns] for row in rows)
            write_text(csv_path, format_csv_table([columns, *cells]))
        _warn_if_still_improving(members[0])
        return f"the best {len(rows)} trial(s), and their table as {' and '.join(TABLE_FILES)},"

    def _rank_trials(self) -> list[Trial]:
        """Return the complete trials, best first. Collapsed ones go last unless allowed."""
        if not (best := rank_complete_trials(self._history)):
            raise UserError(
                f"study {self._study.name!r} has no complete trial yet. See `pssp-opt status`."
            )
        return best if self._allow_collapsed else sorted(best, key=lambda trial: trial.collapsed)


def _warn_if_still_improving(member: EnsembleMember) -> None:
    for advice in member.list_convergence_warnings():
        _log.warning(advice)
