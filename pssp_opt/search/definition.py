"""The stored definition of a study, which all its workers share."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from optuna.study import StudyDirection

from pssp_opt.cache.records import StageRecord
from pssp_opt.config.job import Job
from pssp_opt.config.task import CHOICE_NAMES, Params, Task, remove_choices
from pssp_opt.config.toml_parsing import Table
from pssp_opt.search.space.search_space import Dimension, SearchSpace

SEARCH_OPTIONS = (
    "objectives",
    "sampler",
    "sampler_options",
    "pruner",
    "pruner_options",
    "startup_trials",
    "max_parameters",
    "max_predict_ms",
)
TIMED_COSTS = ("predict_ms", "train_seconds")


@dataclass(frozen=True)
class WarmStartScore:
    """The score, in the earlier study, of a config in this study's search space."""

    params: Params
    value: float


@dataclass(frozen=True)
class WarmStart:
    """An earlier study's results at the time that this one was created."""

    study: str
    best: list[Params]
    """Configs to try first. They may omit hyperparameters."""
    scores: list[WarmStartScore]


@dataclass(frozen=True)
class Variant:
    """One combination of a study's searched `model` and `inputs`.

    The fields after the first two replace those of `StudyDefinition`, to give a single-model study.
    """

    choices: Params
    """Its values of `model` and `inputs`, as its trials' params hold them."""
    typical_multiply_adds: float
    """The estimated cost of training one config to its end, for each training residue."""
    task: Task
    stage_versions: dict[str, int]
    fixed: Params
    dimensions: dict[str, Dimension]
    nested: dict[str, str]
    queue: list[Params]
    startup_trials: int
    scheduler: str
    prior: Params | None
    warm_start: WarmStart | None

    @classmethod
    def from_definition(
        cls, choices: Params, typical_multiply_adds: float, definition: "StudyDefinition"
    ) -> Self:
        return cls(choices, typical_multiply_adds, **_get_variant_fields(definition))

    @property
    def label(self) -> str:
        return format_variant_label(self.task.model, self.choices)


def _get_variant_fields(source: "Variant | StudyDefinition") -> dict[str, Any]:
    return {shared.name: getattr(source, shared.name) for shared in fields(Variant)[2:]}


def format_variant_label(model: str, choices: Params) -> str:
    return f"{model} on {choices['inputs'].replace(',', '+')}" if "inputs" in choices else model


@dataclass(frozen=True)
class StudyDefinition:
    """A study's model, data, search space, sampler and pruner. It never changes once stored.

    If it has `variants`, its task, stages and space only summarise theirs. `select_variant` then
    returns the definition that applies to a trial.
    """

    task: Task
    stage_versions: dict[str, int]
    """Each stage's code version by its name, in training order."""
    fixed: Params
    """Every hyperparameter that is not searched, defaults included."""
    dimensions: dict[str, Dimension]
    nested: dict[str, str]
    """The size hyperparameter of each stage's nested models, if searched. See `Stage.nested`."""
    queue: list[Params]
    """The enqueued configs of `[[queue]]`, which are tried first."""
    sampler: str
    pruner: str
    startup_trials: int
    data_digest: str
    warm_start: WarmStart | None = None
    max_parameters: int | None = None
    max_predict_ms: float | None = None
    scheduler: str = "search"
    """The name of the study's scheduler, a key of `SCHEDULERS`."""
    prior: Params | None = None
    """The config that was expected to be best when the study was created."""
    objectives: list[str] = field(default_factory=list)
    """The score and then the cost, in a study that trades one for the other. Otherwise empty."""
    sampler_options: Table = field(default_factory=dict)
    pruner_options: Table = field(default_factory=dict)
    variants: list[Variant] = field(default_factory=list)
    """The compared models and inputs, in a study that searches either. Otherwise empty."""

    @property
    def tasks(self) -> list[Task]:
        """The task of each variant, or else the study's own."""
        return [variant.task for variant in self.variants] or [self.task]

    @property
    def cost(self) -> str | None:
        return self.objectives[1] if self.objectives else None

    @property
    def kind(self) -> str:
        """The kind of study. A confirmation's or a sweep's trials are seeds of given configs."""
        return self.scheduler if self.scheduler in ("confirmation", "sweep") else "search"

    @property
    def is_search(self) -> bool:
        return self.kind == "search"

    @property
    def is_timed(self) -> bool:
        """Whether measured times decide the result, as an objective or as a limit."""
        return self.cost in TIMED_COSTS or self.max_predict_ms is not None

    @property
    def directions(self) -> list[StudyDirection]:
        """The direction of each of the study's objective values."""
        return [StudyDirection.MAXIMIZE, *[StudyDirection.MINIMIZE] * bool(self.cost)]

    def replace_language_model_path(self, path: str | None) -> Self:
        definition = self.map_variants(lambda variant, _: variant.replace_language_model_path(path))
        return replace(definition, task=self.task.replace_language_model_location(path))

    def replace_source_digest(self, other: "StudyDefinition") -> Self:
        definition = self.map_variants(
            lambda variant, choices: variant.replace_source_digest(other.select_variant(choices))
        )
        return replace(definition, task=replace(self.task, source_digest=other.task.source_digest))

    def replace_stage_versions(self, params: Params, versions: dict[str, int]) -> Self:
        """Return a copy in which the model of the trial `params` has the code `versions`."""
        if (index := self.find_variant_index(params)) is None:
            return replace(self, stage_versions=versions)
        variants = list(self.variants)
        variants[index] = replace(variants[index], stage_versions=versions)
        return replace(self, variants=variants)

    @cached_property
    def variant_definitions(self) -> list[Self]:
        """The single-model definition of each variant."""
        return [replace(self, variants=[], **_get_variant_fields(v)) for v in self.variants]

    def find_variant_index(self, params: Params) -> int | None:
        choices = {name: params[name] for name in CHOICE_NAMES if name in params}
        return next((i for i, v in enumerate(self.variants) if v.choices == choices), None)

    def select_variant(self, params: Params) -> Self:
        """Return the definition of the variant that `params` choose, or else this definition."""
        index = self.find_variant_index(params)
        return self if index is None else self.variant_definitions[index]

    def map_variants(self, transform: Callable[[Self, Params], Self]) -> Self:
        """Return a copy with `transform` applied to each variant's definition and choices."""
        variants = [
            replace(variant, **_get_variant_fields(transform(definition, variant.choices)))
            for variant, definition in zip(self.variants, self.variant_definitions, strict=True)
        ]
        return replace(self, variants=variants)

    @cached_property
    def space(self) -> SearchSpace:
        return SearchSpace(self.dimensions)

    @cached_property
    def stages(self) -> list[str]:
        return list(self.stage_versions)

    def get_stage_index(self, hyperparameter: str) -> int:
        return self.stages.index(hyperparameter.partition(".")[0])

    @cached_property
    def first_searched_stage(self) -> int:
        """The index of the first stage that has a searched hyperparameter."""
        return min(map(self.get_stage_index, self.space), default=0)

    @cached_property
    def _prefix_names(self) -> list[list[str]]:
        return [
            [name for name in self.space if name.partition(".")[0] in self.stages[: index + 1]]
            for index in range(len(self.stages))
        ]

    def get_prefix_key(self, params: Params, stage_index: int) -> tuple[Any, ...]:
        """Return a key that is equal for configs that share all stages up to `stage_index`."""
        return (stage_index, *map(params.get, self._prefix_names[stage_index]))

    @cached_property
    def nested_values(self) -> dict[str, list[Any]]:
        return {stage: list(self.space[name].iter_values()) for stage, name in self.nested.items()}

    def get_nested_values(self, params: Params) -> dict[str, list[Any]]:
        """Return, by stage, the nested sizes that a solve for the trial `params` also stores."""
        return self.select_variant(params).nested_values

    def build_job(self, params: Params) -> Job:
        definition = self.select_variant(params)
        return Job(definition.task, definition.fixed | remove_choices(params), self.data_digest)

    @property
    def data_digests(self) -> list[str]:
        return [self.data_digest]

    def is_trained(self, stages: Sequence[StageRecord]) -> bool:
        """Return whether `stages` are all the model's stages, with no epoch left."""
        return len(stages) == len(self.stages) and stages[-1].is_trained

    def list_differences(self, other: "StudyDefinition") -> list[str]:
        """Describe each way in which this study's identity differs from the stored `other`."""
        here, stored = self._flatten_identity(), other._flatten_identity()
        # Two models differ in every hyperparameter too, which would hide the cause.
        names = here | stored if here["model"] == stored["model"] else ["model"]
        return [
            f"{name} is {_format_value(here, name)} here, and "
            f"{_format_value(stored, name)} in the study"
            for name in names
            if here.get(name) != stored.get(name)
        ]

    def _flatten_identity(self) -> Table:
        versions: Table = {f"the code version of {s}": v for s, v in self.stage_versions.items()}
        versions["the digest of the plug-in's code"] = self.task.source_digest
        search = {name: getattr(self, name) for name in SEARCH_OPTIONS}
        search["prior"] = self.prior is not None
        rest = {"queue": self.queue, "the digest of the data": self.data_digest}
        # A language model is identified by its digest, not by its path.
        header = {k: value for k, value in self.task.to_header().items() if k != "language_model"}
        space = {name: dimension.to_table() for name, dimension in self.dimensions.items()}
        identity = header | versions | self.fixed | space | search | rest
        return identity | {
            f"{name} of {variant.label}": value
            for variant, definition in zip(self.variants, self.variant_definitions, strict=True)
            for name, value in definition._flatten_identity().items()
            if identity.get(name) != value
        }


def _format_value(values: Table, name: str) -> str:
    return json.dumps(values[name]) if name in values else "absent"
