"""Scoring models and other predictors on labelled chains."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pssp_opt.api.results import Comparison, ScoresByData
from pssp_opt.cache.directory import Cache
from pssp_opt.data.frames import (
    Data,
    Datasets,
    format_dataset_name,
    index_by_name,
    is_file_name,
    load_labelled_chains,
)
from pssp_opt.data.sources import Source
from pssp_opt.metrics.families import FamilyIds, find_families
from pssp_opt.metrics.family_messages import format_family_warning
from pssp_opt.metrics.score_types import Evaluation, FullScores, PredictorScores
from pssp_opt.metrics.scores import MEASURES, LabelledPredictions
from pssp_opt.models.user_networks import Plugins, load_plugins
from pssp_opt.reports.score_tables import format_comparison, format_scores
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names
from pssp_opt.utils.files import FileNames, resolve_state_directory, to_name_list
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.utils.processes import pause_garbage_collection
from pssp_opt.utils.tables import to_single_line

if TYPE_CHECKING:
    import pandas as pd

    # It loads PyTorch, which scoring another predictor's files does not need.
    from pssp_opt.inference.trained_model import TrainedModel

__all__ = ["compare", "evaluate", "format_comparison", "format_scores", "score"]

Model: TypeAlias = "str | Path | TrainedModel"
"""A model directory, or a model that `load_model` returned."""

Predictions: TypeAlias = "str | Path | Sequence[str | Path] | pd.DataFrame"
"""One predictor's files and directories, or a DataFrame in a layout that its CSV file may have."""

_log = logging.getLogger(__name__)


@use_default_logging
def evaluate(
    model: Model,
    data: Datasets,
    *,
    language_model: str | Path | None = None,
    embeddings: FileNames = (),
    plugin: Plugins = None,
    folder: str | Path | None = None,
) -> ScoresByData:
    """Score a model on one or more datasets, in percent, as `pssp-opt evaluate` does."""
    load_plugins(plugin)
    trained, datasets = _resolve_model(model, language_model, folder), index_by_name(data)
    if not datasets:
        raise UserError("evaluate needs at least one dataset.")
    warn_if_language_model_unused(language_model, [trained])
    files = select_embedding_files(embeddings, [trained])
    scores = {name: trained.evaluate(dataset, files) for name, dataset in datasets.items()}
    for name, values in scores.items():
        _log_relative_count(name, str(model) if is_file_name(model) else "the model", values)
        _log_family_warning(name, values)
        if values["related"] and values["unrelated"]:
            _log_family_warning(f"the unrelated part of {name}", values["unrelated"])
    return ScoresByData(scores)


@use_default_logging
def score(
    data: Data,
    predictions: Predictions,
    *,
    allow_missing: bool = False,
    read_as: str | Sequence[str] = (),
) -> ScoresByData:
    """Score another predictor's output, as `pssp-opt score` does."""
    from pssp_opt.data.matching import match_predictions
    from pssp_opt.metrics.uncertainty import compute_full_scores

    chains, data_name = load_labelled_chains(data), format_dataset_name(data)
    matched = match_predictions(
        chains, data_name, predictions, allow_missing=allow_missing, read_as=to_name_list(read_as)
    )
    labelled = LabelledPredictions(matched.chains, matched.predicted)
    if not labelled.chains.n_labelled:
        raise UserError(f"{data_name}: none of the predicted chains has a label.")
    family_ids = _find_cached_families(data, None)[np.isin(chains.ids, labelled.chains.ids)]
    scores: PredictorScores = {
        **compute_full_scores(labelled, family_ids),
        "missing": len(chains) - len(labelled.chains),
    }
    _log_file_summary(matched.summary)
    _log_family_warning(data_name, scores)
    name = Source.parse(data_name).path.stem if is_file_name(data) else "data"
    return ScoresByData({name: scores})


@use_default_logging
def compare(
    data: Data,
    models: "Sequence[Model | Predictions] | Mapping[str, Model | Predictions]",
    *,
    measures: str | Sequence[str] = ("q3", "q8"),
    read_as: str | Sequence[str] = (),
    language_model: str | Path | None = None,
    embeddings: FileNames = (),
    plugin: Plugins = None,
    folder: str | Path | None = None,
) -> Comparison:
    """Test whether models, or other predictors, differ on the same chains, as `compare` does.

    If `models` is a dictionary, its keys name them in the results.
    """
    with pause_garbage_collection():
        from pssp_opt.data.formats.embedding_files import attach_embeddings
        from pssp_opt.data.matching import match_predictions
        from pssp_opt.inference.model_directory import is_model_directory
        from pssp_opt.inference.trained_model import TrainedModel
        from pssp_opt.metrics.relatives import compute_evaluation
        from pssp_opt.metrics.uncertainty import run_paired_tests

    load_plugins(plugin)
    measure_names = list(dict.fromkeys(name.lower() for name in to_name_list(measures)))
    validate_names("measure", measure_names, MEASURES)
    if isinstance(models, list | tuple):
        models = {str(m) if is_file_name(m) else f"model-{n}": m for n, m in enumerate(models, 1)}
    if not isinstance(models, Mapping) or len(models) < 2:
        raise UserError("compare needs two models or more. `evaluate` scores one.")
    chains, data_name = load_labelled_chains(data), format_dataset_name(data)
    chains = attach_embeddings(chains, embeddings)
    by_model, trained = {}, {}
    for name, model in models.items():
        if isinstance(model, TrainedModel) or (
            isinstance(model, str | Path) and is_model_directory(Path(model).expanduser())
        ):
            trained[name] = _resolve_model(model, language_model, folder)
            with prefix_errors(f"{name} on {data_name}"):
                by_model[name] = trained[name].predict_labelled(chains)
        else:
            matched = match_predictions(chains, data_name, model, read_as=to_name_list(read_as))
            _log_file_summary([f"{name}: {line}" for line in matched.summary])
            by_model[name] = LabelledPredictions(matched.chains, matched.predicted)
    warn_if_language_model_unused(language_model, list(trained.values()))
    select_embedding_files(embeddings, list(trained.values()))
    family_ids, scores = _find_cached_families(data, folder), {}
    for name, predictions in by_model.items():
        if name in trained:
            scores[name] = trained[name].score_predictions(predictions, family_ids)
            _log_relative_count(data_name, name, scores[name])
        else:
            scores[name] = compute_evaluation(predictions, family_ids, None)
    _log_family_warning(data_name, next(iter(scores.values())))
    if not (tests := run_paired_tests(by_model, measure_names, family_ids)):
        listed = " or ".join(measure_names)
        raise UserError(f"no two of the models have a score for {listed} on {data_name}.")
    return Comparison({"data": data_name, "models": scores, "tests": tests})


def _resolve_model(
    model: Model, language_model: str | Path | None, state_directory: str | Path | None
) -> "TrainedModel":
    with pause_garbage_collection():
        from pssp_opt.inference.model_directory import load_model

    if not isinstance(model, str | Path):
        return validate_model(model)
    return load_model(model, language_model, _get_optional_cache(state_directory))


def _get_optional_cache(state_directory: str | Path | None) -> Cache | None:
    """Return the cache if `state_directory` is given or the default one exists.

    Scoring needs no state, so it must not create a state directory that was not requested.
    """
    cache = Cache.from_state_directory(resolve_state_directory(state_directory))
    return cache if state_directory or cache.root.is_dir() else None


def _find_cached_families(data: Data, state_directory: str | Path | None) -> FamilyIds:
    cache = _get_optional_cache(state_directory)
    return find_families(data, cache.homology if cache else None)


def _log_family_warning(name: str, scores: FullScores) -> None:
    if warning := format_family_warning(name, scores):
        _log.warning(to_single_line(warning))


def validate_model(model: object) -> "TrainedModel":
    from pssp_opt.inference.trained_model import TrainedModel

    if not isinstance(model, TrainedModel):
        kind = type(model).__name__
        raise UserError(f"the model must be a directory or a loaded model, got a {kind}.")
    return model


def warn_if_language_model_unused(language_model: object, models: Sequence["TrainedModel"]) -> None:
    if language_model and not any(model.language_models for model in models):
        _log.warning("--language-model is not used, since no model here reads embeddings.")


def select_embedding_files(names: FileNames, models: Sequence["TrainedModel"]) -> list[str]:
    """Return the files of `--embeddings`, or warn and return none if no model reads them."""
    files = to_name_list(names)
    if files and not any(model.input_requirements.embedding_width for model in models):
        _log.warning('--embeddings is not used, since no model here has the input "embedding".')
        return []
    return files


def _log_file_summary(summary: list[str]) -> None:
    """Log which files were read. That keeps standard output for the scores."""
    for line in summary:
        _log.info(to_single_line(line))


def _log_relative_count(data: str, model: str, scores: Evaluation) -> None:
    if (related_count := scores["related"]) is None:
        _log.warning(
            f"The training sequences of {model} were not found, so {data} may hold their "
            "homologues. Pass the --dir that trained it, or export it with --with-sequences."
        )
        return
    duplicates = f" ({n:,} a duplicate)" if (n := scores["duplicates"]) else ""
    _log.info(
        f"{data}: {related_count:,} of {scores['chains']:,} chains have a duplicate or homologue "
        f"in the training or validation data of {model}{duplicates}."
    )
