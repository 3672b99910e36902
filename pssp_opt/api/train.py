"""Training one config, without a study."""

import logging
from collections.abc import Mapping
from pathlib import Path

from pssp_opt.api.arguments import build_overrides
from pssp_opt.api.results import SEQUENCES_NOTE
from pssp_opt.cache.artifact_store import use_artifacts
from pssp_opt.cache.directory import Cache, get_cache_size_limit
from pssp_opt.cache.leases import DEFAULT_LEASE_TIMEOUT_SECONDS
from pssp_opt.cache.records import COLLAPSE_DESCRIPTION
from pssp_opt.data.frames import Datasets
from pssp_opt.export.train import train_model
from pssp_opt.export.training_progress import TrainingProgress
from pssp_opt.inference.model_directory import load_model
from pssp_opt.inference.onnx_export import add_onnx_to_export, require_onnx_extra
from pssp_opt.inference.trained_model import TrainedModel
from pssp_opt.metrics.scores import get_measure
from pssp_opt.models.user_networks import Plugins, load_plugins
from pssp_opt.reports.collapse import explain_collapse
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import resolve_state_directory
from pssp_opt.utils.logs import use_default_logging
from pssp_opt.utils.progress_display import create_progress_display

_log = logging.getLogger(__name__)


@use_default_logging
def train(
    config: str | Path | None = None,
    out: str | Path = "model",
    *,
    data: Datasets = (),
    valid: Datasets = (),
    test: Datasets = (),
    fixed: Mapping[str, object] | None = None,
    changes: Mapping[str, object] | None = None,
    onnx: bool = False,
    no_sequences: bool = True,
    force: bool = False,
    folder: str | Path | None = None,
    cache_size: str | None = None,
    progress: bool = True,
    plugin: Plugins = None,
    tensorboard: str | Path | None = None,
    artifacts: str | Path | None = None,
    **header: object,
) -> TrainedModel:
    """Train one config into the model directory `out`, as `pssp-opt train` does, and load it.

    `config` is a file or a built-in name, and the keywords are those of `create_study`. `changes`
    is `--set`. On a signal such as Ctrl-C, it saves a checkpoint and raises `Interrupted`.
    """
    if onnx:
        require_onnx_extra()
    load_plugins(plugin)
    if config is None and "model" not in header:
        raise UserError("give a config file, a built-in name, or model=.")
    state_directory, out = resolve_state_directory(folder), Path(out).expanduser()
    with use_artifacts(artifacts):
        cache = Cache.from_state_directory(state_directory)
    size_limit = get_cache_size_limit(cache_size)
    datasets = {"train": data, "valid": valid, "test": test}
    overrides = build_overrides(header, {"fixed": fixed}, datasets, state_directory)
    files = overrides.pop("data.train", ())
    with create_progress_display(enabled=progress) as display:
        records = train_model(
            config,
            out,
            cache,
            data=files,
            changes={**(changes or {}), **overrides},
            with_sequences=not no_sequences,
            force=force,
            progress=TrainingProgress(display),
            tensorboard=tensorboard,
        )
    cache.evict(size_limit, min_idle_seconds=DEFAULT_LEASE_TIMEOUT_SECONDS)
    model = load_model(out, cache=cache)
    assert model.description
    train_residues = model.description["data"]["train_residues"]
    for record in (record for record in records if record.collapsed):
        _, diagnosis = explain_collapse(record, model.config.values, train_residues)
        _log.warning(f"The stage {record.name} has collapsed: {COLLAPSE_DESCRIPTION}. {diagnosis}")
    if onnx:
        model.description["onnx"] = add_onnx_to_export(out)[0]
    return model


def format_training_summary(model: TrainedModel, out: Path, *, with_sequences: bool) -> str:
    """Format the validation score of the model that `train` wrote to `out`."""
    assert model.description
    score = model.description["validation"][get_measure(model.config.objective)]
    count = len(model.members)
    if "weighted_members" in model.description:
        subject = f"a weighted ensemble of {count} models, with"
    else:
        subject = f"an ensemble of {count} seeds. The first has" if count > 1 else "with"
    message = f"Wrote {out}, {subject} a validation score of {score:.2f}"
    return f"{message}\n{SEQUENCES_NOTE}" if with_sequences else message
