"""The `max_parameters` and `max_predict_ms` constraints on a study's configs."""

from collections.abc import Callable, Sequence

from pssp_opt.cache.records import StageRecord
from pssp_opt.config.job import Job
from pssp_opt.config.task import Params
from pssp_opt.search.definition import StudyDefinition

ParameterCounter = Callable[[Job], int]
"""Returns the parameter count of a job's networks."""

# A first epoch's timing includes warm-up, so an unfinished stage's latency is divided by this.
_WARM_UP_TOLERANCE = 2


def check_parameter_limit(
    definition: StudyDefinition, params: Params, count_parameters: ParameterCounter
) -> str | None:
    """Return a message if the config exceeds `max_parameters`, and otherwise None."""
    if (limit := definition.max_parameters) is None:
        return None
    count = count_parameters(definition.build_job(params))
    return f"it has {count:,} parameters, over max_parameters={limit}" if count > limit else None


def check_latency_limit(definition: StudyDefinition, stages: Sequence[StageRecord]) -> str | None:
    """Return a message if `stages` already exceed `max_predict_ms`, and otherwise None."""
    if (limit := definition.max_predict_ms) is None:
        return None
    minimum = sum((s.predict_ms or 0) / (1 if s.weights else _WARM_UP_TOLERANCE) for s in stages)
    if minimum <= limit:
        return None
    total = sum(stage.predict_ms or 0 for stage in stages)
    return f"it takes {total:.3g} ms or more for 1,000 residues, over max_predict_ms={limit:g}"
