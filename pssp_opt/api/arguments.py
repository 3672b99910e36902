"""Converting a call's keywords to the overrides that `--set` would apply."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pssp_opt.config.documents import HEADER_KEYS, flatten_table
from pssp_opt.config.toml_parsing import Table
from pssp_opt.data.frames import Datasets, as_files, warn_of_shared_families
from pssp_opt.models.user_networks import register_network
from pssp_opt.utils.errors import UserError, validate_names


def build_overrides(
    header: Mapping[str, object],
    tables: Mapping[str, Mapping[str, object] | None],
    datasets: Mapping[str, Datasets],
    state_directory: Path,
) -> Table:
    """Return overrides by dotted key, from `tables` by table name and `datasets` by role."""
    validate_names("keyword", header, HEADER_KEYS)
    header = {**header, "model": _register_networks(header.get("model"))}
    overrides = {key: to_toml_value(value) for key, value in header.items() if value is not None}
    for name, values in tables.items():
        if not isinstance(values, Mapping | None):
            raise UserError(f"{name} must be a dictionary, not a {type(values).__name__}.")
        table = dict(values or {}) if name == "search" else flatten_table(dict(values or {}))
        for key, value in table.items():
            if name == "space" and isinstance(value, tuple):
                raise UserError(
                    f"space: {key}: a tuple could be a range or choices. Write a list of choices, "
                    'or {"low": ..., "high": ...}.'
                )
            overrides[f"{name}.{key}"] = to_toml_value(_register_model_choices(key, value))
    for key in (key.removeprefix("space.") for key in overrides if key.startswith("space.")):
        if f"fixed.{key}" in overrides:
            raise UserError(f"{key} is in both space and fixed. Search it or fix it, not both.")
    files = {
        role: as_files(data, "data" if role == "train" else role, state_directory)
        for role, data in datasets.items()
    }
    warn_of_shared_families(files)
    return overrides | {f"data.{role}": names for role, names in files.items() if names}


def _register_model_choices(key: str, value: Any) -> Any:
    """Replace the networks under a key `model`, as in `space` or a condition, by their names."""
    if key == "model":
        return _register_networks(value)
    if isinstance(value, Mapping):
        return {name: _register_model_choices(name, item) for name, item in value.items()}
    return value


def _register_networks(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _register_networks(item) for key, item in value.items()}
    if not isinstance(value, list):
        return register_network(value) if callable(value) else value
    names = list(map(_register_networks, value))
    if len(set(map(str, names))) < len(set(map(str, value))):
        raise UserError(f"model: different networks must have different names, got {names}.")
    return names


def to_toml_value(value: Any) -> Any:
    """Convert `value` to the plain types that a TOML parser returns."""
    match value:
        case Mapping():
            return {str(key): to_toml_value(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(to_toml_value, value))
        case range() if len(value) > 1:
            return {"low": min(value), "high": max(value), "step": abs(value.step)}
        # Optuna's distributions, matched by their fields so that `train` need not import Optuna.
        case object(choices=choices):
            return {"choices": to_toml_value(choices)}
        case object(low=low, high=high, log=log, step=step):
            scale = {"log": True} if log else {"step": step} if step else {}
            return {"low": low, "high": high, **scale}
        case os.PathLike():
            return os.fspath(value)
    # NumPy's numbers and arrays.
    return value.tolist() if hasattr(value, "tolist") else value
