"""Extend the range of a hyperparameter whose best value is at a bound."""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from pssp_opt.config.task import Params
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.space.search_space import MAX_STEPS, Dimension
from pssp_opt.utils.errors import UserError

_EXTENSION_FRACTIONS = (0.5, 0.25, 0.1, 0.03)


def extend_range(
    definition: StudyDefinition, best_params: Params, name: str, *, is_upper: bool
) -> Dimension | None:
    """Return the dimension of `name` extended by up to 50%, within the model's limits.

    Return None if no extension is valid, or if the model's plug-in is not installed.
    """
    dimension = definition.space[name]
    for bound in _generate_candidate_bounds(dimension, 1 if is_upper else -1):
        extended = replace(dimension, high=bound) if is_upper else replace(dimension, low=bound)
        is_wider = extended.low < dimension.low or extended.high > dimension.high
        if not is_wider or (extended.step and extended.size > MAX_STEPS):
            continue
        if extended.log and extended.low <= 0:
            continue
        try:
            definition.build_job(best_params | {name: bound}).build_config()
        except UserError:
            continue
        return extended
    return None


def _generate_candidate_bounds(dimension: Dimension, direction: int) -> Iterator[float]:
    """Yield new bounds, furthest first, in the dimension's type and aligned to its step."""
    bound, span = dimension.high if direction > 0 else dimension.low, dimension.high - dimension.low
    for fraction in _EXTENSION_FRACTIONS:
        if dimension.log:
            candidate = bound * (dimension.high / dimension.low) ** (direction * fraction)
            rounded = math.ceil(candidate) if direction > 0 else math.floor(candidate)
            yield rounded if dimension.step else float(f"{candidate:.2g}")
        elif dimension.step:
            step_count = direction * math.ceil(fraction * (dimension.size - 1))
            yield type(bound)(Decimal(str(bound)) + step_count * Decimal(str(dimension.step)))
        else:
            yield float(f"{bound + direction * fraction * span:.3g}")
