"""Choosing the hyperparameters, values and configs of a sweep."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, cast, get_args, get_origin

import numpy as np

from pssp_opt.config.model_config import get_model_hyperparameters
from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.config.task import CHOICE_NAMES, Params, remove_choices
from pssp_opt.models.registry import get_model
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.planning.default_space import build_range_around
from pssp_opt.planning.model_size import count_parameters
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.space.constraints import check_parameter_limit
from pssp_opt.search.space.search_space import (
    Dimension,
    format_condition,
    normalize_choice,
    read_dimension,
)
from pssp_opt.search.sweep import Sweep, SweepGrid
from pssp_opt.training.networks import build_meta_networks
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names
from pssp_opt.utils.tables import format_hyperparameters

MAX_CONFIGS = 400
_MAX_SHORT_RANGE_SIZE = 8
_POINT_COUNT = 5


def design_sweep(
    study: StudyDefinition,
    center: Params,
    center_trial: int | None,
    options: SweepOptions,
    notes: list[str],
) -> Sweep:
    """Return the sweep of `study` around the config `center`.

    Appends a sentence to `notes` for each hyperparameter or config that it omits.
    """
    if study.variants:
        notes.append("Only this config's model and inputs are swept: `confirm` compares the rest.")
    study, center = study.select_variant(center), remove_choices(center)
    overrides = _flatten_values(study, options)
    groups = _select_groups(study, center, options, list(overrides), notes)
    specs, defaults = get_model_hyperparameters(study.task.model), study.fixed | center
    dimensions, values = {}, {}
    for name in itertools.chain(*groups):
        value = normalize_choice(specs[name], defaults.get(name, specs[name].default))
        with prefix_errors(name):
            dimensions[name] = _get_dimension(study, name, specs[name], value, overrides.get(name))
        values[name] = select_values(dimensions[name], value)
        if name not in study.space:
            center = center | {name: value}
    config_count = sum(math.prod(len(values[name]) for name in group) for group in groups)
    if config_count > MAX_CONFIGS:
        raise UserError(
            f"the sweep has {config_count:,} configs, over the limit of {MAX_CONFIGS}. Select "
            "fewer with --over or --values."
        )
    grids = [
        SweepGrid(
            {name: values[name] for name in group},
            _build_configs(study, center, {name: values[name] for name in group}, notes),
            [name for name in group if _is_log_scaled(dimensions[name], study.space.get(name))],
        )
        for group in groups
    ]
    configs = [config for grid in grids for config in grid.configs if config]
    choices = {
        name: tuple(dict.fromkeys(config[name] for config in configs if name in config))
        for name in dict.fromkeys(itertools.chain(*configs))
    }
    first_seed = study.task.seed + 1
    choices["seed"] = tuple(range(first_seed, first_seed + options.seed_counts[-1]))
    nested = {
        stage.name: f"{stage.name}.{stage.nested}" for stage in get_model(study.task.model).stages
    }
    return Sweep(
        task=study.task,
        stage_versions=study.stage_versions,
        fixed=study.fixed,
        dimensions={name: Dimension(entries) for name, entries in choices.items()},
        nested={stage: name for stage, name in nested.items() if name in values},
        queue=[],
        sampler="sweep",
        pruner="none",
        startup_trials=1,
        data_digest=study.data_digest,
        scheduler="sweep",
        center=center,
        center_trial=center_trial,
        grids=grids,
        seed_counts=options.seed_counts,
    )


def select_values(dimension: Dimension, center_value: Any) -> list[Any]:
    """Return every value of a list or a short range, or else evenly spaced ones.

    `center_value` replaces the nearest of the spaced values, so that the grids share its runs.
    """
    if dimension.choices or dimension.size <= _MAX_SHORT_RANGE_SIZE:
        values = list(dimension.iter_values())
        return values if any(isinstance(value, str) for value in values) else sorted(values)
    spaced = np.geomspace if dimension.log else np.linspace
    points = spaced(dimension.low, dimension.high, _POINT_COUNT).tolist()
    values = [dimension.find_nearest(float(f"{point:.6g}")) for point in points]
    if not isinstance(center_value, str) and dimension.low <= center_value <= dimension.high:
        (position,) = dimension.encode_value(center_value)
        values[round(position * (_POINT_COUNT - 1))] = center_value
    return sorted(set(values))


def _flatten_values(study: StudyDefinition, options: SweepOptions) -> dict[str, object]:
    values = dict(options.values)
    for stage in values.keys() & set(study.stages):
        if isinstance(values[stage], Mapping):
            table = cast(Params, values.pop(stage))
            values |= {f"{stage}.{name}": entry for name, entry in table.items()}
    return values


def _select_groups(
    study: StudyDefinition,
    center: Params,
    options: SweepOptions,
    overridden: list[str],
    notes: list[str],
) -> list[list[str]]:
    """Return the names of each grid's hyperparameters. The default is each searched one alone."""
    groups = [[name.strip() for name in entry.split(",")] for entry in options.over]
    groups += [[name] for name in overridden if name not in itertools.chain(*groups)]
    if not groups:
        for name, dimension in study.space.items():
            if name not in center:
                notes.append(f"{name} is not swept, since it is inactive in this config.")
            elif dimension.size > 1:
                groups.append([name])
    if not groups:
        raise UserError("the study varies no hyperparameter. Name one with --over.")
    specs = get_model_hyperparameters(study.task.model)
    known = [name for name in specs if name.partition(".")[0] in study.stages]
    counts = Counter(itertools.chain(*groups))
    for group, name in ((entry, name) for entry in groups for name in entry):
        if name in CHOICE_NAMES:
            raise UserError(f"{name} cannot be swept. Compare its choices in [space].")
        validate_names("hyperparameter", [name], known)
        if counts[name] > 1 or group[2:]:
            raise UserError(
                "--over takes one hyperparameter or a pair, and each hyperparameter once. Got "
                f"{'; '.join(map(','.join, groups))}."
            )
        if name in study.space and name not in center:
            condition = study.space[name].when
            if not condition.keys() & set(group):
                raise UserError(
                    f"{name} has an effect only when {format_condition(condition)}. Select such a "
                    "config with --trial."
                )
    return groups


def _get_dimension(
    study: StudyDefinition, name: str, spec: HyperparameterSpec, value: Any, override: object
) -> Dimension:
    """Return the `override`, the study's dimension, or a default one around `value`."""
    if override is not None:
        if not isinstance(override, list | dict):
            raise UserError(f"--values takes a list such as [1, 2, 4], got {override!r}.")
        dimension = read_dimension(spec, override)
    elif name in study.space and study.space[name].size > 1:
        dimension = study.space[name]
    elif spec.kind is bool:
        dimension = Dimension((False, True))
    elif get_origin(spec.kind) is Literal:
        dimension = Dimension(get_args(spec.kind))
    elif isinstance(value, int | float):
        dimension = read_dimension(spec, build_range_around(name, spec, value))
    else:
        raise UserError(f"it has no default range. List its values, as in --values {name}=[...].")
    if dimension.size < 2:
        raise UserError(f"a sweep needs at least two values, got {dimension}. Pass --values.")
    return dimension


def _is_log_scaled(dimension: Dimension, searched: Dimension | None) -> bool:
    """Return whether the range is logarithmic. A list of positive values has the study's scale."""
    is_positive = all(not isinstance(value, str) and value > 0 for value in dimension.choices)
    return dimension.log or bool(dimension.choices and searched and searched.log and is_positive)


def _build_configs(
    study: StudyDefinition, center: Params, values: dict[str, list[Any]], notes: list[str]
) -> list[Params | None]:
    """Return the config of each combination of `values`, or None for one that cannot be trained."""
    configs: list[Params | None] = []
    reason = None
    for combination in itertools.product(*values.values()):
        changes = dict(zip(values, combination, strict=True))
        unsearched = {k: v for k, v in (center | changes).items() if k not in study.space}
        config = study.space.resolve_params(center | changes) | unsearched
        if problem := _check_config(study, config):
            reason = f"{format_hyperparameters(changes)} is not trained: {problem.rstrip('.')}."
            notes.append(reason)
        configs.append(None if problem else config)
    if sum(config is not None for config in configs) < 2:
        raise UserError(f"{', '.join(values)} has fewer than two valid values. {reason}")
    return configs


def _check_config(study: StudyDefinition, params: Params) -> str | None:
    """Return why the config is invalid or too large, or None."""
    try:
        build_meta_networks(study.build_job(params).build_config())
    except UserError as error:
        return str(error)
    return check_parameter_limit(study, params, count_parameters)
