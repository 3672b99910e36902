"""The search space of a config file that has no `[space]`."""

from typing import Any

from pssp_opt.config.documents import Document
from pssp_opt.config.model_config import get_model_hyperparameters, parse_config
from pssp_opt.config.toml_parsing import Table
from pssp_opt.models.settings import HyperparameterSpec

_LOG_SCALE_THRESHOLD = 4


def add_default_space(document: Document) -> None:
    """Add a `[space]` around the config's `tuned` values, and queue the config first.

    Hyperparameters that `--set` fixed stay fixed.
    """
    if document.has_space or "from_study" in document.header:
        return
    config = parse_config(document.header, document.fixed)
    specs, values = get_model_hyperparameters(config.model), config.values
    names = [f"{stage.name}.{name}" for stage in config.stages for name in stage.tuned]
    names = [name for name in names if not document.is_fixed_by_option(name)]
    document.space = {name: build_range_around(name, specs[name], values[name]) for name in names}
    document.fixed = {name: v for name, v in document.fixed.items() if name not in names}
    document.queue = [{name: values[name] for name in names}, *document.queue]
    # An export's thread counts are those of one trial.
    document.threads = {}


def build_range_around(name: str, spec: HyperparameterSpec, value: Any) -> Table:
    if spec.number_type is int:
        low, high = (
            (value - 1, value + 1) if value < _LOG_SCALE_THRESHOLD else (value // 2, 2 * value)
        )
        low, high = max(low, int(spec.low or 1)), min(high, int(spec.high or high))
        return {"low": low, "high": high, "log": value >= _LOG_SCALE_THRESHOLD}
    if name.endswith(".momentum"):
        return {"low": min(0.5, value), "high": max(0.98, value)}
    if spec.below == 1:
        return {"low": 0.0, "high": max(0.5, value)}
    return (
        {"low": value / 4, "high": 4 * value, "log": True} if value else {"low": 0.0, "high": 1e-3}
    )
