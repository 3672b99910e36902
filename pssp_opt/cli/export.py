"""Commands that write a study's trials as model directories, and convert those to ONNX."""

from typing import Annotated

from typer import Option

from pssp_opt.cli import options
from pssp_opt.cli.output import exit_on_interrupt

Onnx = Annotated[bool, Option("--onnx", help="Add model.onnx, which runs without pssp-opt.")]


def export_model(
    name: options.StudyName,
    out: options.Out,
    trial: Annotated[int | None, Option(help="This trial, in place of the best.")] = None,
    top: Annotated[int | None, Option(metavar="K", min=1, help="The K best, and a table.")] = None,
    within: options.Within = None,
    ensemble: Annotated[
        bool, Option("--ensemble", help="Every seed of the confirmed winner, averaged.")
    ] = False,
    ensemble_trials: Annotated[
        int | None,
        Option("--ensemble-trials", metavar="N", help="Up to N of the study's models, averaged."),
    ] = None,
    refit: Annotated[
        bool, Option("--refit", help="Retrain it on the validation chains too.")
    ] = False,
    config_only: Annotated[bool, Option("--config-only", help="Leave out the weights.")] = False,
    onnx: Onnx = False,
    formats: Annotated[
        list[str] | None,
        Option("--format", help="Also write each config as json or yaml. Repeatable."),
    ] = None,
    allow_collapsed: Annotated[
        bool, Option("--allow-collapsed", help="Allow a model that predicts only one state.")
    ] = False,
    no_sequences: options.NoSequences = True,
    force: options.Force = False,
    state_directory: options.StateDirectory = None,
    storage: options.Storage = None,
) -> None:
    """Write a study's confirmed winner, or else its best trial, as a model directory."""
    from pssp_opt.api.export import export_study

    with exit_on_interrupt():
        message = export_study(
            name,
            out,
            trial=trial,
            top=top,
            within=within,
            ensemble=ensemble,
            ensemble_trials=ensemble_trials,
            refit=refit,
            config_only=config_only,
            onnx=onnx,
            formats=formats or (),
            allow_collapsed=allow_collapsed,
            no_sequences=no_sequences,
            force=force,
            folder=state_directory,
            storage=storage,
        )
        print(message)


def convert_to_onnx(model: options.Model, force: options.Force = False) -> None:
    """Add model.onnx to an existing model directory."""
    from pssp_opt.api.export import export_onnx

    print(f"Wrote {export_onnx(model, force=force)}")


COMMANDS = {"export": export_model, "export-onnx": convert_to_onnx}
