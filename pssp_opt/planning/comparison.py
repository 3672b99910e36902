"""Building the definition of a study that compares models or inputs."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pssp_opt.config.documents import Document, reject_unused_overrides
from pssp_opt.config.model_config import get_model_hyperparameters, parse_inputs
from pssp_opt.config.task import CHOICE_NAMES, Params, Task
from pssp_opt.config.variant_documents import read_choices, split_document
from pssp_opt.data.chains import DataRequirements
from pssp_opt.planning.search_table import read_search_table
from pssp_opt.planning.study_file import StudyConfig, check_study
from pssp_opt.planning.workload import count_stage_multiply_adds, sample_configs
from pssp_opt.search.definition import StudyDefinition, Variant, format_variant_label
from pssp_opt.search.space.search_space import Condition, Dimension
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.hashing import compute_digest

_SAMPLE_SIZE = 8

_log = logging.getLogger(__name__)


def check_study_or_comparison(
    document: Document, inherited: Params | None = None, stored: StudyDefinition | None = None
) -> StudyConfig:
    """Call `check_study`, once for each variant if the file searches `model` or `inputs`."""
    if not (searched := read_choices(document)):
        return check_study(document, inherited, stored)
    with prefix_errors("[search]"):
        read_search_table(document, stored)
    configs, variants, is_first_check = [], [], not (stored or inherited)
    for choices, variant_document in split_document(document):
        model = variant_document.header["model"]
        specs = get_model_hyperparameters(model)
        variant_inherited = {name: v for name, v in (inherited or {}).items() if name in specs}
        variant_stored = stored.select_variant(choices) if stored else None
        with prefix_errors(format_variant_label(model, choices)):
            config = check_study(
                variant_document, variant_inherited, variant_stored, allow_empty_space=True
            )
        if (
            "inputs" in document.header | searched
            and "inputs" not in variant_document.header
            and is_first_check
        ):
            _log.info(f"{model} has its own inputs, so `inputs` does not apply to it.")
        configs.append(config)
        cost = _estimate_multiply_adds(config.definition)
        variants.append(Variant.from_definition(choices, cost, config.definition))
    definition = _merge_variants(configs[0].definition, variants, searched)
    reject_unused_overrides(document, [*definition.stages, *CHOICE_NAMES])
    # Every variant trains and validates on the same chains, so those must suit them all.
    requirements = DataRequirements.merge([config.data_requirements for config in configs])
    return StudyConfig(definition, configs[0].limits, requirements)


def _estimate_multiply_adds(definition: StudyDefinition) -> float:
    """Estimate the multiply-adds per training residue of training a random config to its end."""
    totals = [
        sum(count_stage_multiply_adds(config, *stage) for stage in networks.items())
        for config, networks in sample_configs(definition, _SAMPLE_SIZE)
    ]
    return max(1.0, statistics.fmean(totals or [0]))


def _merge_variants(
    first: StudyDefinition, variants: list[Variant], searched: Condition
) -> StudyDefinition:
    """Return a definition with the search options of `first`, and the union of the `variants`."""
    dimensions = {name: Dimension(values) for name, values in searched.items()}
    models = {v.task.model: None for v in variants if "inputs" in v.choices}
    if "model" in searched and "inputs" in searched and tuple(models) != searched["model"]:
        dimensions["inputs"] = Dimension(searched["inputs"], when={"model": tuple(models)})
    for name in dict.fromkeys(name for variant in variants for name in variant.dimensions):
        searching_variants = [variant for variant in variants if name in variant.dimensions]
        dimensions[name] = _merge_dimension(name, searching_variants, searched)
    return replace(
        first,
        task=_merge_tasks([variant.task for variant in variants]),
        stage_versions={s: n for variant in variants for s, n in variant.stage_versions.items()},
        fixed={},
        dimensions=dimensions,
        nested={},
        queue=[variant.choices | params for variant in variants for params in variant.queue],
        prior=None if first.prior is None else {},
        scheduler="comparison",
        variants=variants,
    )


def _merge_dimension(
    name: str, variants: Sequence[Variant], searched: Mapping[str, tuple[str, ...]]
) -> Dimension:
    """Return the dimension of `name`, conditional on the choices of the variants that search it."""
    dimension, *others = (variant.dimensions[name] for variant in variants)
    if any(other.to_distribution() != dimension.to_distribution() for other in others):
        raise UserError(f"[space]: {name}: its type differs between the models. Fix its value.")
    when = {}
    for key, choices in searched.items():
        values = {variant.choices.get(key) for variant in variants}
        if values < set(choices):
            when[key] = tuple(choice for choice in choices if choice in values)
    return replace(dimension, when=when | dimension.when)


def _merge_tasks(tasks: Sequence[Task]) -> Task:
    """Return a task that describes all the `tasks`, and has their language model if any."""
    source_digests = [task.source_digest for task in tasks if task.source_digest]
    return replace(
        tasks[0],
        model=" or ".join(dict.fromkeys(task.model for task in tasks)),
        last_stage=" or ".join(dict.fromkeys(task.last_stage for task in tasks)),
        inputs=parse_inputs([name for task in tasks for name in task.inputs]),
        language_model=next((task.language_model for task in tasks if task.language_model), None),
        embedding_width=next(filter(None, (task.embedding_width for task in tasks)), None),
        source_digest=compute_digest(*source_digests) if source_digests else None,
    )
