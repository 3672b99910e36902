"""The seeds and scores that an export reads from a finished confirmation."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.confirmation.winner_scores import is_outdated
from pssp_opt.database.confirmation_result import StoredConfirmationResult
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.studies import StoredStudy, find_latest_confirmation
from pssp_opt.inference.description import ConfirmedScore
from pssp_opt.inference.model_directory import EnsembleMember, select_exportable_members
from pssp_opt.metrics.score_types import Evaluation
from pssp_opt.search.confirmation import select_finalists
from pssp_opt.search.history import History
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.typed_json import from_json

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConfirmedWinner:
    """The winner of a `confirmation` of `study`, whose trials are `history`."""

    study: StoredStudy
    history: History
    confirmation: StoredStudy
    result: StoredConfirmationResult

    def get_validation_score(self) -> ConfirmedScore:
        winner = self.result["winner"]
        return {
            "mean": winner["mean"],
            "interval": winner["interval"],
            "scores": winner["scores"],
            "overstated": winner["overstated"],
            "folds": self.result["folds"],
        }

    def get_test_scores(self, *, ensemble: bool) -> dict[str, Evaluation]:
        """Return the test scores of the first seed, or of the ensemble of all seeds."""
        tests = {}
        for name, scores in self.result["test"].items():
            if is_outdated(scores):
                _log.warning(f"The test set {name} has changed, and is left out. Confirm again.")
            else:
                # The conversion drops the keys about the other seeds.
                tests[name] = scores["ensemble"] if ensemble else from_json(scores, Evaluation)
        return tests

    def build_seeds(self) -> list[EnsembleMember]:
        """Return every seed of the winner, including those that collapsed."""
        language_model_path = self.study.definition.task.language_model_location
        definition = self.confirmation.definition.replace_language_model_path(language_model_path)
        return [
            EnsembleMember(definition.build_job(seed["params"]).build_config(), seed["stages"])
            for seed in self.result["members"]
        ]

    def get_members(self, *, allow_collapsed: bool) -> Sequence[EnsembleMember]:
        """Return the winner's seeds that the confirmation's test scores belong to."""
        result, members = self.result, self.build_seeds()
        collapsed = ", ".join(str(member.config.seed) for member in members if member.collapsed)
        if not collapsed:
            return members
        problem = f"the winner collapsed on seed(s) {collapsed}, where {COLLAPSE_DESCRIPTION}"
        if "collapsed" not in result["winner"] and allow_collapsed:
            # Release 0.1.0 ranked and scored it with those seeds.
            return members
        if "collapsed" not in result["winner"]:
            raise UserError(f"{problem}. Confirm it again with: {self.format_confirm_command()}")
        if all(member.collapsed for member in members) and not allow_collapsed:
            raise UserError(f"{problem}. To export it anyway, pass --allow-collapsed.")
        exportable = select_exportable_members(members)
        _log.warning(
            f"{problem.capitalize()}.{' Those are left out.' * (exportable is not members)}"
        )
        return exportable

    def format_confirm_command(self) -> str:
        """Return the `confirm` command that retrains the same seeds."""
        result = self.result
        numbers = {finalist["trial"] for finalist in result["finalists"]}
        best = select_finalists(self.study.definition, self.history, len(numbers))
        options = [f"--top={len(numbers)}"]
        if (within := result.get("within")) or numbers != {trial.number for trial in best}:
            options = [f"--trial={number}" for number in sorted(numbers)]
        options += [f"--within={within['points']}"] if within else []
        options += [f"--seeds={len(result['seeds'])}"]
        options += [f"--folds={result['folds']}"] if result["folds"] else []
        return shlex.join(["pssp-opt", "confirm", self.study.name, *options])


def find_confirmed_winner(study: StoredStudy, history: History) -> ConfirmedWinner | None:
    """Return the winner of the confirmation that finished last, if there is one."""
    confirmation = find_latest_confirmation(study)
    if confirmation and (result := retry_while_locked(confirmation.read_confirmation_result)):
        return ConfirmedWinner(study, history, confirmation, result)
    return None
