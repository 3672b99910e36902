"""Commands that score models and other predictors on labelled chains."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

import pssp_opt
from pssp_opt.cli import options
from pssp_opt.cli.output import print_json
from pssp_opt.utils.errors import UserError, validate_names
from pssp_opt.utils.tables import TABLE_FORMATTERS

Style = Annotated[str, Option("--format", help="Tables as text, csv, markdown or latex.")]
Confusion = Annotated[bool, Option("--confusion", help="Print the confusion matrices instead.")]


def evaluate_model(
    model: options.Model,
    data: Annotated[list[str], Argument(metavar="DATA...", help="A file or sample, or DATA:test.")],
    as_json: options.AsJson = False,
    style: Style = "text",
    confusion: Confusion = False,
    embeddings: options.Embeddings = None,
    language_model: options.LanguageModel = None,
    state_directory: options.StateDirectory = None,
) -> None:
    """Score a model on labelled chains, in percent."""
    style = _resolve_style(style, as_json=as_json)
    scores = pssp_opt.evaluate(
        model,
        data,
        embeddings=embeddings or (),
        language_model=language_model,
        folder=state_directory,
    )
    _print_scores(scores, style, confusion=confusion)


def score_predictions(
    data: options.SingleDataset,
    predictions: Annotated[
        list[str], Argument(metavar="PREDICTION...", help="One predictor's files and directories.")
    ],
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Score only the chains that have a prediction.")
    ] = False,
    read_as: options.ReadAs = None,
    as_json: options.AsJson = False,
    style: Style = "text",
    confusion: Confusion = False,
) -> None:
    """Score another predictor's output files, or its whole output directory."""
    style = _resolve_style(style, as_json=as_json)
    scores = pssp_opt.score(data, predictions, allow_missing=allow_missing, read_as=read_as or ())
    _print_scores(scores, style, confusion=confusion)


def compare_models(
    data: options.SingleDataset,
    models: Annotated[
        list[str],
        Argument(metavar="MODEL...", help="Model directories, or other predictors' outputs."),
    ],
    measures: Annotated[
        list[str] | None,
        Option("--measure", help="q3, q8, sov3 or sov8. Repeatable. [default: q3 and q8]"),
    ] = None,
    read_as: options.ReadAs = None,
    as_json: options.AsJson = False,
    style: Style = "text",
    embeddings: options.Embeddings = None,
    language_model: options.LanguageModel = None,
    state_directory: options.StateDirectory = None,
) -> None:
    """Test whether models differ on the same chains."""
    from pssp_opt.api.scoring import format_comparison

    style = _resolve_style(style, as_json=as_json)
    comparison = pssp_opt.compare(
        data,
        models,
        measures=measures or ("q3", "q8"),
        read_as=read_as or (),
        embeddings=embeddings or (),
        language_model=language_model,
        folder=state_directory,
    )
    if style == "json":
        print_json(comparison)
    else:
        print(format_comparison(comparison["models"], comparison["tests"], style))


def _resolve_style(style: str, *, as_json: bool) -> str:
    validate_names("format", [style], (*TABLE_FORMATTERS, "json"))
    if as_json and style not in ("text", "json"):
        raise UserError(f"--json and --format {style} disagree. Give one.")
    return "json" if as_json else style


def _print_scores(scores: Mapping[str, Any], style: str, *, confusion: bool) -> None:
    from pssp_opt.api.scoring import format_scores

    if style == "json":
        print_json(scores)
    else:
        print(format_scores(scores, style, confusion=confusion))


COMMANDS = {"evaluate": evaluate_model, "score": score_predictions, "compare": compare_models}
