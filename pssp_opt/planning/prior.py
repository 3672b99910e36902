"""The prior: the config that is expected to be best before any has been trained."""

import math
from dataclasses import MISSING
from typing import Any

from pssp_opt.config.model_config import get_model_hyperparameters, make_config
from pssp_opt.config.task import Params, Task
from pssp_opt.models.registry import get_model
from pssp_opt.models.stages import REFERENCE_PARAMETER_COUNT
from pssp_opt.search.space.search_space import Dimension, SearchSpace, normalize_choice
from pssp_opt.training.networks import build_meta_networks
from pssp_opt.utils.errors import UserError

# Larger networks need lower rates, except with SGD. `benchmarks/priors.py` measures both.
_RATE_EXPONENT = -1 / 3


def compute_prior(
    task: Task, fixed: Params, space: SearchSpace, given: Params | None = None
) -> Params:
    """Return the model's `good_values` clipped to `space`, with learning rates scaled by size.

    The values in `given` replace them.
    """
    specs = get_model_hyperparameters(task.model)
    defaults = {name: spec.default for name, spec in specs.items()}
    for stage in get_model(task.model).stages:
        defaults |= {f"{stage.name}.{name}": value for name, value in stage.good_values.items()}
    prior = {
        name: space[name].compute_quantile(0.5)
        if defaults[name] is MISSING
        else _find_nearest_value(space[name], normalize_choice(specs[name], defaults[name]))
        for name in space
    }
    try:
        config = make_config(task, fixed | space.resolve_params(prior))
        networks = build_meta_networks(config)
    except UserError:
        return space.complete_params(given or {}, {})
    for stage in config.stages:
        name = f"{stage.name}.learning_rate"
        optimizer = config.values.get(f"{stage.name}.optimizer")
        if name in space and (rate := stage.good_rates.get(str(optimizer))):
            size = networks[stage.name].count_parameters() / REFERENCE_PARAMETER_COUNT
            rate *= 1 if optimizer == "sgd" else size**_RATE_EXPONENT
            prior[name] = _find_nearest_value(space[name], float(f"{rate:.2g}"))
    return space.complete_params(given or {}, prior)


def _find_nearest_value(dimension: Dimension, value: Any) -> Any:
    """Return the value of `dimension` nearest to `value`. Numeric choices are compared by ratio."""
    if value in dimension.choices or not (dimension.choices or isinstance(value, str)):
        return dimension.find_nearest(value)
    numbers = [choice for choice in dimension.choices if not isinstance(choice, str)]
    if isinstance(value, str) or not numbers:
        return dimension.compute_quantile(0.5)
    return min(numbers, key=lambda n: (abs(math.log(n / value)) if n * value else math.inf, n))
