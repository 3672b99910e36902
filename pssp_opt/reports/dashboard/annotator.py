"""Add notes, graphs and configs to optuna-dashboard's API responses.

Nothing is written to the database, so a read-only role suffices.
"""

import threading
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pssp_opt.cache.records import COLLAPSE_DESCRIPTION, StageRecord
from pssp_opt.database.connection import Database
from pssp_opt.database.moved_paths import resolve_moved_study_paths
from pssp_opt.database.studies import StoredStudy, find_study
from pssp_opt.database.study_attributes import is_own_key
from pssp_opt.database.trial_rows import get_scores_by_epoch
from pssp_opt.inference.model_directory import CONFIG_FILE, format_config
from pssp_opt.planning.trial_model import build_member
from pssp_opt.reports.advice.commands import format_export_command
from pssp_opt.reports.collapse import get_collapsed_stages
from pssp_opt.reports.dashboard.rendering import (
    RenderCache,
    describe_child_study,
    format_command_block,
    render_wide_graph,
)
from pssp_opt.reports.overview import describe_result, get_test_headline
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.history import Outcome, Trial
from pssp_opt.search.pareto import get_cost
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import sanitize_file_name
from pssp_opt.utils.tables import escape_markdown, to_single_line
from pssp_opt.utils.units import format_duration

Json = dict[str, Any]
"""A JSON object of optuna-dashboard's API."""


class Annotator:
    """Extends optuna-dashboard's responses for the studies that pssp-opt created."""

    def __init__(
        self, database: Database, state_directory: Path, location_options: Sequence[str] = ()
    ) -> None:
        self._state_directory = state_directory
        self._database = database
        self._location_options = location_options
        self._lock = threading.Lock()
        self._studies_by_uid: dict[str, StoredStudy] = {}
        self._render_cache = RenderCache()

    def find_study(self, name: str) -> StoredStudy | None:
        """Return the study `name`, queried each time since a deleted study's name is reusable."""
        if (study := find_study(self._database, name)) is None:
            return None
        with self._lock:
            # Reuse the cached object, which has already loaded most of the trials.
            cached = self._studies_by_uid.setdefault(study.uid, study)
            cached.metadata, cached.definition = study.metadata, study.definition
            return resolve_moved_study_paths(cached, self._state_directory)

    def _read_view(self, study: StoredStudy) -> StudyView:
        with self._lock:
            return StudyView.read(study, self._location_options)

    def annotate_study_detail(
        self, study: StoredStudy, detail: Json, fetch_trial: Callable[[int], Json | None]
    ) -> None:
        """Add notes, graphs and best trials to `detail` in place, after any existing notes.

        `fetch_trial` returns optuna-dashboard's JSON for a trial number.
        """
        view = self._read_view(study)
        rendered = self._render_cache.get_rendered_study(study.uid, view)
        _add_note(detail, rendered.note)
        detail["user_attrs"] = [row for row in detail["user_attrs"] if not is_own_key(row["key"])]
        detail["plotly_graph_objects"] += rendered.graphs
        is_search = view.definition.is_search
        detail["best_trials"] = _get_best_trials(view, detail, fetch_trial) if is_search else []
        # Read by dashboard.js.
        detail["pssp_opt"] = {
            "kind": view.definition.kind,
            "best": _format_best_trial_caption(view) if is_search else describe_child_study(view),
            "pauses": bool(view.paused_trials or view.resumed_as),
            "winner_label": view.winner_label,
            "file_stem": sanitize_file_name(view.name),
            # The page does not request a finished trial again, although these notes may change.
            "notes": {
                trial.number: _format_trial_note(view, trial)
                for trial in view.history
                if trial.number in view.resumed_as
                or (view.confirmation_result and trial.outcome == Outcome.COMPLETE)
            },
        }
        trials = {trial.number: trial for trial in view.history}
        for trial_json in detail["trials"]:
            if trial := trials.get(trial_json["number"]):
                _add_note(trial_json, _format_trial_note(view, trial))
                _set_scores(trial_json, trial)
                artifact = {"filename": CONFIG_FILE, "mimetype": "text/plain", "encoding": None}
                trial_json["artifacts"].append({"artifact_id": f"c0f-{trial.number}", **artifact})

    def render_graph(self, study: StoredStudy, kind: str) -> str:
        return render_wide_graph(
            self._render_cache.get_fitted_view(study.uid, self._read_view(study)), kind
        )

    def render_trial_config(self, study: StoredStudy, number: int) -> str | None:
        with self._lock:
            history = study.read_snapshot().history
        for trial in (trial for trial in history if trial.number == number):
            try:
                return format_config(
                    [build_member(study.definition, trial)], study.metadata.sources
                )
            except UserError as error:
                return f"# {to_single_line(str(error))}\n"
        return None


def _add_note(owner: Json, text: str) -> None:
    stored = owner["note"]["body"]
    body = "\n\n".join(filter(None, (stored, text)))
    owner["note"] = {"version": zlib.crc32(body.encode()), "body": body, "stored_body": stored}


def _get_best_trials(
    view: StudyView, detail: Json, fetch_trial: Callable[[int], Json | None]
) -> list[Json]:
    """Return the confirmed winner with its mean over seeds, or else the search's best trial.

    With a cost, the rest of the Pareto front follows, by descending score.
    """
    if view.winner is None:
        return []
    number, loaded = view.winner.number, (*detail["best_trials"], *detail["trials"])
    trial_json = next((item for item in loaded if item["number"] == number), None) or fetch_trial(
        number
    )
    score = (
        view.confirmation_result["winner"]["mean"]
        if view.confirmation_result
        else view.winner.value
    )
    if trial_json is None:
        return []
    # With a cost objective, optuna-dashboard's best trials are the Pareto front.
    front = detail["best_trials"] if view.definition.cost else []
    others = sorted(front, key=lambda item: -item["values"][0])
    costs = [get_cost(view.definition, view.winner)] if view.definition.cost else []
    best_trials = [
        trial_json | {"values": [score or 0, *costs]},
        *(item for item in others if item["number"] != number),
    ]
    # Rounded to fit the Best Trial card.
    return [item | {"values": [round(v, 4) for v in item["values"]]} for item in best_trials]


def _format_best_trial_caption(view: StudyView) -> str:
    sentences = describe_result(view)
    if (
        view.confirmation_result
        and view.winner is not (highest := view.ranked_trials[0])
        and not view.is_confirmation_stale
    ):
        sentences.append(
            f"Trial {highest.number} had the highest search score, {highest.value:.2f}."
        )
    if headline := get_test_headline(view):
        sentences.append(
            f"{headline.label}, the score to publish: {headline.score}. {headline.note}"
        )
    if view.confirmation_result:
        sentences.append("Below is the winner's mean validation score over the fresh seeds.")
    if view.definition.cost and view.winner:
        sentences.append("The rest of the list is the Pareto front, with scores from the search.")
    status = "Confirmed." if view.confirmation_result else "Unconfirmed." * bool(view.winner)
    return " ".join([status, *sentences]).strip()


def _set_scores(trial_json: Json, trial: Trial) -> None:
    """Set the scores by cumulative epoch, and remove the early score that a paused trial stores.

    The history and distribution plots would show that value as a final score.
    """
    scores = get_scores_by_epoch(*trial.stages)
    trial_json["intermediate_values"] = [{"step": k, "value": v} for k, v in scores.items()]
    if trial.outcome == Outcome.PAUSED:
        trial_json.pop("values", None)


def _format_stage_line(stage: StageRecord) -> str:
    """Format a stage's best score, or its last early score if it has not finished an epoch."""
    epochs, score = (len(stage.curve), stage.score) if stage.curve else stage.early_scores[-1]
    return (
        f"- {escape_markdown(stage.name)}: {score:.2f} after {round(epochs, 2)} of {stage.epochs} "
        f"epoch(s), {format_duration(stage.seconds)}" + ", from the cache" * stage.cached
    )


def _format_trial_note(view: StudyView, trial: Trial) -> str:
    summary = f"{trial.outcome.capitalize()}{': ' * bool(trial.reason)}{trial.reason}."
    for stage_name in get_collapsed_stages(trial):
        summary += f" Its stage {stage_name} collapsed: {COLLAPSE_DESCRIPTION}."
    if trial.number in view.resumed_as:
        summary += f" Its config was promoted, last as trial {view.resumed_as[trial.number]}."
    stages = [
        _format_stage_line(stage) for stage in trial.stages if stage.curve or stage.early_scores
    ]
    parts = [escape_markdown(summary), "\n".join(stages)]
    if isinstance(view.definition, Confirmation):
        finalist, seed = trial.params["trial"], trial.params["seed"]
        parts.append(
            f"Seed {seed} of the search's trial {finalist}. A single score includes seed noise."
        )
    elif view.confirmation_result and trial.number == view.confirmation_result["winner"]["trial"]:
        parts.append(
            "This is the confirmed winner. This command exports the retrained weights which the "
            "confirmed scores belong to, and not the weights of this trial:"
        )
        parts.append(format_command_block(format_export_command(view)))
    elif trial.outcome == Outcome.COMPLETE:
        parts.append(format_command_block(format_export_command(view, trial.number)))
    return "\n\n".join(parts)
