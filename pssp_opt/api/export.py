"""Exporting a study's trials as model directories."""

from collections.abc import Sequence
from pathlib import Path

from pssp_opt.api.results import SEQUENCES_NOTE
from pssp_opt.config.file_formats import CONFIG_FORMATS
from pssp_opt.database.connection import retry_while_locked
from pssp_opt.database.study_access import connect_to_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.export.exporter import Exporter
from pssp_opt.export.refit import Refitter
from pssp_opt.export.train import MAX_ENSEMBLE_SIZE
from pssp_opt.export.writer import ExportWriter
from pssp_opt.inference.onnx_export import add_onnx_to_export, export_onnx, require_onnx_extra
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.reports.advice.commands import build_location_options
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names
from pssp_opt.utils.files import to_name_list

__all__ = ["export_onnx", "export_study"]


def export_study(
    name: str,
    out: str | Path,
    *,
    trial: int | None = None,
    top: int | None = None,
    within: float | None = None,
    ensemble: bool = False,
    ensemble_trials: int | None = None,
    refit: bool = False,
    config_only: bool = False,
    onnx: bool = False,
    formats: str | Sequence[str] = (),
    allow_collapsed: bool = False,
    no_sequences: bool = True,
    force: bool = False,
    folder: str | Path | None = None,
    storage: str | None = None,
    progress: bool = True,
) -> str:
    """Export the confirmed winner, or else the best trial, and return a message that says so.

    The keywords are the options of `pssp-opt export`. A refit shows `progress`, and on a stop
    signal saves a checkpoint and raises `Interrupted`.
    """
    if ensemble_trials is not None:
        other_options = {
            "--trial": trial is not None,
            "--top": top is not None,
            "--within": within is not None,
            "--ensemble": ensemble,
            "--refit": refit,
            "--config-only": config_only,
        }
        with prefix_errors("--ensemble-trials"):
            size_spec = HyperparameterSpec(int, low=2, high=MAX_ENSEMBLE_SIZE)
            ensemble_trials = size_spec.parse_value(ensemble_trials)
        if conflicts := [option for option, is_given in other_options.items() if is_given]:
            raise UserError(
                "--ensemble-trials selects and writes models that are already trained, so it "
                f"cannot be combined with {' or '.join(conflicts)}."
            )
    if (top is not None) + (trial is not None) + ensemble > 1:
        raise UserError("give only one of --trial, --top and --ensemble.")
    if within is not None and (top is not None or trial is not None):
        raise UserError(
            "--within chooses the trial, so it cannot be combined with --trial or --top."
        )
    if top is not None and top < 1:
        raise UserError(f"--top must be at least 1, got {top}.")
    if ensemble and config_only:
        raise UserError(
            "--ensemble writes weights, so it cannot be --config-only. To train one from the "
            "config, give `train` --set ensemble=N."
        )
    if refit and top:
        raise UserError(
            "--refit trains one config, so it cannot be combined with --top. Use --trial."
        )
    if refit and config_only:
        raise UserError("a refit changes only the weights, so it cannot be --config-only.")
    if onnx and config_only:
        raise UserError("--onnx converts the weights, so it cannot be --config-only.")
    if onnx:
        require_onnx_extra()
    config_formats = [format_name.lower() for format_name in to_name_list(formats)]
    validate_names("format", config_formats, CONFIG_FORMATS)
    workspace, out = Workspace.locate(folder, storage), Path(out).expanduser()
    # The top trial of a confirmation or a sweep reflects seed noise, so a trial must be named.
    with connect_to_study(name, workspace, allow_any_kind=trial is not None) as study:
        if refit and not study.definition.is_search:
            raise UserError(f"{name!r} is a {study.definition.kind}. Give --refit its study.")
        writer = ExportWriter(
            study,
            retry_while_locked(study.read_snapshot).history,
            workspace.cache,
            out,
            config_only,
            not no_sequences,
            force,
            Refitter(study, workspace, progress, allow_collapsed) if refit else None,
            build_location_options(folder, storage),
            config_formats,
        )
        exporter = Exporter(writer, allow_collapsed=allow_collapsed)
        if ensemble_trials:
            written = exporter.export_trial_ensemble(ensemble_trials, workspace)
        elif top:
            written = exporter.export_best_trials(top)
        elif trial is None:
            written = exporter.export_winner(within, ensemble=ensemble)
        else:
            written = exporter.export_trial(trial)
    if onnx:
        add_onnx_to_export(out)
    message = f"Wrote {'a refit of ' if refit else ''}{written} to {out}"
    return message if no_sequences or config_only else f"{message}\n{SEQUENCES_NOTE}"
