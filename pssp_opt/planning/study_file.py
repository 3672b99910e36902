"""Validating a study file, and building its `StudyDefinition`."""

import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pssp_opt.config.documents import Document, reject_unused_overrides
from pssp_opt.config.model_config import Config, get_model_hyperparameters, make_config, parse_task
from pssp_opt.config.task import Params, Task
from pssp_opt.config.toml_parsing import Table
from pssp_opt.data.chains import DataRequirements
from pssp_opt.models.registry import get_model
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.planning.dry_run import validate_sampler_and_pruner
from pssp_opt.planning.model_size import count_parameters
from pssp_opt.planning.prior import compute_prior
from pssp_opt.planning.search_table import read_search_table
from pssp_opt.search.budget import Limits
from pssp_opt.search.definition import SEARCH_OPTIONS, StudyDefinition
from pssp_opt.search.space.conditions import add_conditions
from pssp_opt.search.space.constraints import check_parameter_limit
from pssp_opt.search.space.search_space import (
    SearchSpace,
    read_dimension,
    validate_value_in_dimension,
)
from pssp_opt.training.networks import build_meta_networks, validate_network_sizes
from pssp_opt.training.padding_check import validate_plain_network
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names

# Enough for one config to pass both default rungs. First scores alone favour high learning rates.
ASHA_STARTUP_TRIALS = 9
_COMBINATION_DRAW_COUNT = 20
_RANDOM_CHECK_COUNT = 4
_SIZE_DRAW_COUNT = 50
# Each smaller nested value is scored and stored, which past this many costs more than it saves.
_MAX_NESTED_VALUES = 12


@dataclass(frozen=True)
class StudyConfig:
    """A validated study file."""

    definition: StudyDefinition
    """The definition, still without its data digest: the data is slow to read, so it comes last."""
    limits: Limits
    data_requirements: DataRequirements


def check_study(
    document: Document,
    inherited: Params | None = None,
    stored: StudyDefinition | None = None,
    *,
    allow_empty_space: bool = False,
) -> StudyConfig:
    """Validate a study file. Its hyperparameters override any `inherited` from another study.

    Where neither gives a pruner, a prior or `average_weights`, a `stored` study keeps its own.
    """
    if document.threads:
        raise UserError("[threads] belongs to an exported config. Remove it from a study.")
    with prefix_errors("[search]"):
        options, header = read_search_table(document, stored)
    task = parse_task(header)
    if stored and stored.task.source_digest is None:
        # Its stages are cached under keys without a digest.
        task = replace(task, source_digest=None)
    stages = get_model(task.model).stages
    stages = stages[: [stage.name for stage in stages].index(task.last_stage) + 1]
    specs = get_model_hyperparameters(task.model)
    with prefix_errors("[fixed]"):
        validate_names("hyperparameter", document.fixed, specs)
    with prefix_errors("[space]"):
        space = _read_space(document, specs, [stage.name for stage in stages])
        if not (space or allow_empty_space):
            searched = ", ".join(stage.name for stage in stages)
            raise UserError(
                f"no hyperparameter of {searched} is searched. Add one, or use `train`."
            )
        space = add_conditions(space, document.space, specs, stored.space if stored else None)
    reject_unused_overrides(document, [stage.name for stage in stages])
    is_asha = options["pruner"] == "race"
    if options["sampler"] == "grid":
        for name in (name for name, dimension in space.items() if dimension.size == float("inf")):
            raise UserError(f"[space]: {name}: the grid sampler needs a step or choices.")
    # Where later stages are searched too, cheap trials inform the GP more than random ones would.
    is_staged = len({name.partition(".")[0] for name in space}) > 1
    default = (1 if is_staged else 2) if options["sampler"] == "gp" else 5
    default = ASHA_STARTUP_TRIALS if is_asha else default
    options["startup_trials"] = options["startup_trials"] or default
    stored_values = stored.fixed if stored else {}
    names = (name for name in specs if name.endswith(".average_weights"))
    averaging = {name: stored_values[name] for name in names if name in stored_values}
    fixed = {**averaging, **(inherited or {}), **document.fixed}
    fixed = {name: value for name, value in fixed.items() if name not in space}
    for name in (name for name in space if name.endswith(".patience")):
        limit = name.removesuffix("patience") + "epochs"
        if "none" in space[name].choices and limit not in {*fixed, *space}:
            raise UserError(f'[space]: {name}: with "none" among its choices, set {limit} too.')
        if space[name].when and limit not in {*fixed, *space}:
            raise UserError(f"[space]: {name}: with a condition, set {limit} too.")
    example, *others = _check_combinations(task, fixed, space)
    validate_network_sizes(example)
    validate_plain_network([example, *others])
    with prefix_errors("[[queue]]"):
        queue = [_read_queued(entry, document, specs, space) for entry in document.queue]
        for params in queue:
            if params.keys() == space.complete_params(params, {}).keys():
                make_config(task, fixed | params)
    prior = None
    if options.pop("prior"):
        # A config that the user names is a better prior than the model's own.
        queued = next(iter(queue), {})
        prior = (stored and stored.prior) or compute_prior(task, fixed, space, queued)
    definition = StudyDefinition(
        task=task,
        stage_versions={stage.name: stage.version for stage in stages},
        fixed={name: value for name, value in example.values.items() if name not in space},
        dimensions=dict(space),
        nested={
            stage.name: name
            for stage in stages
            if (name := f"{stage.name}.{stage.nested}") in space
            and space[name].size <= _MAX_NESTED_VALUES
            and not space[name].when
        },
        queue=queue,
        data_digest="",
        prior=prior,
        scheduler="conditional" if space.is_conditional else "race" if is_asha else "search",
        **{name: options.pop(name) for name in SEARCH_OPTIONS},
    )
    with prefix_errors("[search]"):
        _validate_parameter_limit(definition)
        if space:
            validate_sampler_and_pruner(definition)
    return StudyConfig(definition, Limits(**options), example.data_requirements)


def _validate_parameter_limit(definition: StudyDefinition) -> None:
    """Raise `UserError` if the smallest config and many random ones exceed `max_parameters`."""
    check = partial(check_parameter_limit, definition, count_parameters=count_parameters)
    draws = (definition.space.draw(random.Random(seed)) for seed in range(_SIZE_DRAW_COUNT))
    if (violation := check(definition.space.get_lowest_params())) and all(map(check, draws)):
        raise UserError(f"no config seems to fit: at its smallest, {violation}.")


def _read_space(
    document: Document, specs: Mapping[str, HyperparameterSpec], stages: list[str]
) -> SearchSpace:
    validate_names("hyperparameter", document.space, specs)
    space = SearchSpace()
    for name in (name for name in specs if name in document.space):
        with prefix_errors(name):
            if name in document.fixed:
                raise UserError("it is in [fixed] too. Search it or fix it, not both.")
            entry = document.space[name]
            dimension = read_dimension(_infer_range_type(specs[name], entry), entry)
        if name.partition(".")[0] in stages:
            space[name] = dimension
    return space


def _infer_range_type(spec: HyperparameterSpec, entry: object) -> HyperparameterSpec:
    """Give a keyword that has no declared type that of its range's bounds, if `entry` has any."""
    if spec.kind is not Any or not (isinstance(entry, dict) and "low" in entry):
        return spec
    is_real = any(isinstance(entry.get(key), float) for key in ("low", "high", "step"))
    return replace(spec, kind=float if is_real else int)


def _check_combinations(task: Task, fixed: Params, space: SearchSpace) -> list[Config]:
    """Reject a value that is valid in no config, such as an even window.

    Returns a small config, and then one for each choice and bound, and a few random ones.
    """
    rng = random.Random(0)
    contexts = [space.get_lowest_params()]
    contexts += [space.draw(rng) for _ in range(_COMBINATION_DRAW_COUNT)]

    def find_valid_config(params: Params, *, must_build: bool = False) -> Config:
        for context in contexts:
            with suppress(UserError):
                config = make_config(task, fixed | space.complete_params(params, context))
                if must_build:
                    build_meta_networks(config)
                return config
        return make_config(task, fixed | space.complete_params(params, contexts[0]))

    configs = [find_valid_config({}, must_build=True)]
    for name, dimension in space.items():
        second = dimension.get_value(1) if dimension.step else dimension.low
        for value in dimension.choices or (dimension.low, second, dimension.high):
            with prefix_errors(f"[space]: {name} = {value}"):
                configs.append(find_valid_config({name: value}))
    for params in contexts[1 : 1 + _RANDOM_CHECK_COUNT]:
        with suppress(UserError):
            configs.append(make_config(task, fixed | params))
    return configs


def _read_queued(
    entry: Table, document: Document, specs: Mapping[str, HyperparameterSpec], space: SearchSpace
) -> Params:
    validate_names("searched hyperparameter", entry, document.space)
    params = {}
    for name in (name for name in space if name in entry):
        with prefix_errors(name):
            params[name] = validate_value_in_dimension(specs[name], space[name], entry[name])
    return params
