"""Format the shell commands that the report and the dashboard suggest, quoted for pasting."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pssp_opt.cache.artifact_store import get_selected_store
from pssp_opt.config.toml_parsing import Table
from pssp_opt.database.urls import StorageUrl
from pssp_opt.reports.study_view import StudyView
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.utils.files import resolve_state_directory, sanitize_file_name
from pssp_opt.utils.hashing import compute_digest

_MAX_NAME_PREFIX_LENGTH = 180


def build_location_options(state_directory: str | Path | None, storage: str | None) -> list[str]:
    """Return `--dir`, `--storage` and `--artifacts`, with absolute paths and no password."""
    options = ["--dir", str(resolve_state_directory(state_directory))] if state_directory else []
    if storage and storage.startswith("@"):
        options += ["--storage", f"@{Path(storage[1:]).expanduser().resolve()}"]
    elif storage:
        options += ["--storage", StorageUrl.parse(storage).format_without_password()]
    if store := get_selected_store():
        options += ["--artifacts", store.url]
    return options


def format_study_command(view: StudyView, subcommand: str, *options: str) -> str:
    """Return the command line `pssp-opt SUBCOMMAND NAME OPTIONS`."""
    options = (*options, *view.location_options)
    # A name that starts with a hyphen must follow `--`, or it is parsed as an option.
    arguments = (*options, "--", view.name) if view.name.startswith("-") else (view.name, *options)
    return shlex.join(("pssp-opt", subcommand, *arguments))


def format_export_command(view: StudyView, trial_number: int | None = None) -> str:
    """Return an `export` command whose output directory is named after the study."""
    stem = sanitize_file_name(view.name)
    if trial_number is None:
        return format_study_command(view, "export", "--out", f"{stem}-model")
    return format_study_command(
        view, "export", "--trial", str(trial_number), "--out", f"{stem}-trial-{trial_number}"
    )


def format_paper_command(view: StudyView) -> str:
    return format_study_command(view, "paper", "--out", f"{sanitize_file_name(view.name)}-paper")


def format_widening_command(view: StudyView, extended_dimensions: Mapping[str, Dimension]) -> str:
    """Return a `run` command for a warm-started copy of the study with `extended_dimensions`.

    The study file may have moved or changed, so the command starts from an empty file and takes the
    fixed hyperparameters from the database.
    """
    definition, limits = view.definition, view.metadata.limits
    space = {
        name: _to_study_file_table(dimension)
        for name, dimension in {**definition.space, **extended_dimensions}.items()
    }
    search = {
        "objectives": definition.objectives or None,
        "sampler": definition.sampler,
        "sampler_options": definition.sampler_options or None,
        "pruner": definition.pruner,
        "pruner_options": definition.pruner_options or None,
        "max_parameters": definition.max_parameters,
        "max_predict_ms": definition.max_predict_ms,
        "trials": view.budget.trials,
        "workers": limits.workers,
        "train_time": view.budget.seconds,
        "trial_timeout": limits.trial_timeout,
        "warm_start": view.name,
    }
    overrides = {
        **definition.task.to_header(),
        "from_study": view.name,
        **{f"data.{role}": files for role, files in view.metadata.sources.items()},
        **{f"search.{key}": value for key, value in search.items() if value is not None},
        **{f"space.{name}": table for name, table in space.items()},
    }
    name = f"{view.name[:_MAX_NAME_PREFIX_LENGTH]}-wider-{compute_digest(space)[:4]}"
    options = [
        argument
        for key, value in overrides.items()
        for argument in ("--set", f"{key}={_format_override_value(value)}")
    ]
    return 'pssp-opt run "$(mktemp)" ' + shlex.join(
        [f"--name={name}", *options, *view.location_options]
    )


def _to_study_file_table(dimension: Dimension) -> Table:
    """Return `dimension` in study file syntax, which has no `step` for a log range."""
    omitted_keys = ("step",) if dimension.log else ("log",) if dimension.step else ("step", "log")
    return {key: value for key, value in dimension.to_table().items() if key not in omitted_keys}


def _format_override_value(value: Any) -> str:
    """Format `value` for `--set`: as a bare word if TOML would not parse it, or else as TOML."""
    is_word = isinstance(value, str) and re.fullmatch(r"(?!true|false|inf|nan)[a-z][\w-]*", value)
    return value if is_word else _format_toml_value(value)


def _format_toml_value(value: Any) -> str:
    if isinstance(value, dict):
        keys = (key if key.isidentifier() else _format_toml_value(key) for key in value)
        return (
            "{" + ",".join(map("{}={}".format, keys, map(_format_toml_value, value.values()))) + "}"
        )
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
