"""Predicting from input files to output files, and plotting predictions."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pssp_opt.api.scoring import (
    Model,
    select_embedding_files,
    validate_model,
    warn_if_language_model_unused,
)
from pssp_opt.cache.directory import Cache
from pssp_opt.data.blast import PsiBlast
from pssp_opt.inference.model_directory import load_model
from pssp_opt.inference.prediction import PredictionSummary, predict_files
from pssp_opt.models.user_networks import Plugins
from pssp_opt.utils.files import (
    FileNames,
    check_output_file,
    resolve_state_directory,
    to_name_list,
    write_text,
)
from pssp_opt.utils.logs import use_default_logging

if TYPE_CHECKING:
    import pandas as pd
    from plotly import graph_objects as go

PLOT_FILE = "predictions.html"

_log = logging.getLogger(__name__)


@use_default_logging
def predict(
    model: Model,
    inputs: FileNames,
    out: str | Path,
    *,
    formats: str | Sequence[str] = "ss2",
    plot: bool = False,
    blast_db: str | Path | None = None,
    read_as: str | Sequence[str] = (),
    language_model: str | Path | None = None,
    embeddings: FileNames = (),
    plugin: Plugins = None,
    force: bool = False,
    folder: str | Path | None = None,
) -> PredictionSummary:
    """Write a prediction file for each chain into `out`, as `pssp-opt predict` does."""
    out, page = Path(out).expanduser(), None
    if plot:
        from pssp_opt.reports.figures.prediction_page import PredictionPage

        check_output_file(out / PLOT_FILE, force=force)
        page = PredictionPage()
    profiles = Cache.from_state_directory(resolve_state_directory(folder)).profiles
    blast = PsiBlast(str(blast_db), profiles) if blast_db else None
    is_path = isinstance(model, str | Path)
    trained = (
        load_model(str(model), language_model, plugin=plugin) if is_path else validate_model(model)
    )
    warn_if_language_model_unused(language_model, [trained])
    if blast and not trained.needs_profiles:
        _log.warning("--blast-db is not used, since the model reads no profiles.")
    result = predict_files(
        trained,
        to_name_list(inputs),
        out,
        list(dict.fromkeys(name.lower() for name in to_name_list(formats))),
        blast=blast,
        force=force,
        read_as=to_name_list(read_as),
        embedding_files=select_embedding_files(embeddings, [trained]),
        on_prediction=page.add_prediction if page else lambda _: None,
    )
    if page:
        write_text(out / PLOT_FILE, page.render_html())
        result.summary.insert(0, f"Plotted them in {out / PLOT_FILE}")
    return result


@use_default_logging
def plot_prediction(table: "pd.DataFrame") -> "go.Figure":
    """Plot the states and the confidence along each chain of a table from `model.predict`.

    With several chains, a menu selects one.
    """
    from pssp_opt.reports.figures.predictions import plot_prediction_table

    return plot_prediction_table(table)
