"""Configs that users add to a stored study, with Optuna's `enqueue_trial` or with `enqueue`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pssp_opt.config.task import CHOICE_NAMES, Params, remove_choices
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.space.search_space import validate_value_in_dimension
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names


@dataclass(frozen=True)
class EnqueuedTrial:
    """A trial that was enqueued, and that no worker has started."""

    number: int
    given: dict[str, Any]
    """Its hyperparameters as the user gave them, not validated."""
    reason: str = ""
    """Why it will never run, if it was rejected."""


def find_enqueued_variants(definition: StudyDefinition, given: Mapping[str, object]) -> list[int]:
    """Return the indices of the variants that can train `given`, or raise the first one's error."""
    from pssp_opt.config.variant_documents import find_matching_variants

    options = [(v.choices, [*v.dimensions, *v.fixed]) for v in definition.variants]
    indices, errors = [], []
    for index in find_matching_variants(given, options):
        try:
            validate_enqueued_params(definition.variant_definitions[index], remove_choices(given))
            indices.append(index)
        except UserError as error:
            errors.append(error)
    if not indices:
        raise errors[0]
    return indices


def validate_enqueued_params(definition: StudyDefinition, given: Mapping[str, object]) -> Params:
    """Return the searched hyperparameters in `given`. A fixed one must have its fixed value."""
    # The models import PyTorch, which workers and `status` otherwise never load.
    from pssp_opt.config.model_config import get_model_hyperparameters, to_toml_value

    if definition.variants:
        index = find_enqueued_variants(definition, given)[0]
        choices, variant = definition.variants[index].choices, definition.variant_definitions[index]
        # Keep the fixed values too, since they may be what identifies the model.
        values = remove_choices(given) | validate_enqueued_params(variant, remove_choices(given))
        return {name: choices[name] for name in CHOICE_NAMES if name in given} | values
    specs, space, params = get_model_hyperparameters(definition.task.model), definition.space, {}
    validate_names("hyperparameter", given, [*space, *definition.fixed])
    for name, value in given.items():
        with prefix_errors(name):
            if name in space:
                params[name] = validate_value_in_dimension(specs[name], space[name], value)
            elif not _is_close(
                to_toml_value(specs[name].parse_value(value)), definition.fixed[name]
            ):
                raise UserError(
                    f"this study fixes it at {definition.fixed[name]!r}, got {value!r}. Try other "
                    "values with `train`, or in a new study."
                )
    return params


def _is_close(value: object, fixed_value: object) -> bool:
    if isinstance(value, float) and isinstance(fixed_value, float):
        return math.isclose(value, fixed_value)
    return value == fixed_value
