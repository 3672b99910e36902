"""The complete, validated description of a model and its training."""

from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, fields, replace
from functools import cache
from typing import Any, Literal

from pssp_opt.config.task import (
    DEFAULT_INPUTS,
    EMBEDDING_WIDTH_KEY,
    LANGUAGE_MODEL_KEYS,
    LanguageModelId,
    Params,
    Task,
)
from pssp_opt.config.toml_parsing import Table
from pssp_opt.data.chains import DataRequirements
from pssp_opt.metrics import OBJECTIVES
from pssp_opt.models.registry import (
    get_model,
    get_source_digest,
    validate_loaded_source,
    validate_source_digest,
)
from pssp_opt.models.settings import (
    MAX_EPOCHS,
    MAX_WIDTH,
    HyperparameterSpec,
    StageSettings,
    get_hyperparameter_specs,
)
from pssp_opt.models.stages import EMBEDDING, INPUT_WIDTHS, INPUTS, PRECOMPUTED, Model, Stage
from pssp_opt.models.user_networks import find_network
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names

DEFAULT_LANGUAGE_MODEL = "facebook/esm2_t12_35M_UR50D"


@dataclass(frozen=True, kw_only=True)
class Config(Task):
    """A task with all hyperparameter values. With the data, it determines a training."""

    settings: Mapping[str, StageSettings]
    """Each stage's hyperparameters by stage name, in training order, up to `last_stage`."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The stages to train, with `INPUTS` in their `reads` replaced by the chosen inputs."""

        def expand_inputs(reads: tuple[str, ...]) -> tuple[str, ...]:
            return sum((self.inputs if name == INPUTS else (name,) for name in reads), ())

        stages = get_model(self.model).stages[: len(self.settings)]
        return tuple(replace(stage, reads=expand_inputs(stage.reads)) for stage in stages)

    @property
    def input_widths(self) -> dict[str, int]:
        widths = {EMBEDDING: self.language_model.width} if self.language_model else {}
        if self.embedding_width:
            widths[PRECOMPUTED] = self.embedding_width
        return INPUT_WIDTHS | widths

    @property
    def data_requirements(self) -> DataRequirements:
        reads_profiles = any("pssm" in stage.reads for stage in self.stages)
        return DataRequirements(self.states, reads_profiles, self.embedding_width)

    @property
    def values(self) -> Params:
        """The stored hyperparameter values by full name, as TOML and JSON values."""
        return {
            f"{stage}.{name}": to_toml_value(value)
            for stage, settings in self.settings.items()
            for name, value in get_stored_values(settings).items()
        }

    def validate_source(self) -> None:
        validate_task_source(self)


def validate_task_source(task: Task) -> None:
    """Raise `UserError` if the model's code is missing, or is not the code in `source_digest`."""
    validate_source_digest(task.model, task.source_digest, "train again under a new name")


def get_stored_values(settings: StageSettings) -> Params:
    """Return a stage's hyperparameter values, omitting `patience` if it is None.

    The omission preserves the identity of studies and cached stages stored without that field.
    """
    values = asdict(settings)
    if values.get("patience") is None:
        values.pop("patience", None)
    return values


def to_toml_value(value: Any) -> Any:
    """Convert None to "none" and a tuple to a list."""
    if value is None:
        return "none"
    return list(value) if isinstance(value, tuple) else value


def get_model_hyperparameters(model: str) -> Mapping[str, HyperparameterSpec]:
    """Return the hyperparameters of all stages of `model`, by full name."""
    return _get_hyperparameters(get_model(model))


@cache
def _get_hyperparameters(model: Model) -> Mapping[str, HyperparameterSpec]:
    return {
        f"{stage.name}.{name}": spec
        for stage in model.stages
        for name, spec in get_hyperparameter_specs(stage.settings).items()
    }


def parse_config(header: Table, values: Params) -> Config:
    """Build a config from a file's top-level keys and its hyperparameter values."""
    return make_config(parse_task(header), values)


def make_config(task: Task, values: Params) -> Config:
    """Build a config from `task` and hyperparameter `values`.

    Omitted values take their defaults. Values of stages after `last_stage` are validated and
    dropped. A stage with `patience` and no `epochs` gets `MAX_EPOCHS`.
    """
    specs = get_model_hyperparameters(task.model)
    if find_network(task.model):
        # Other code may have other keywords, whose errors would hide the cause.
        validate_task_source(task)
        for name in (n for n, spec in specs.items() if spec.default is MISSING and n not in values):
            raise UserError(f"{name} has no default. Give it one, or add it to [space] or [fixed].")
    validate_names("hyperparameter", values, specs)
    values_by_stage: dict[str, Params] = {}
    for key, value in values.items():
        stage_name, _, name = key.partition(".")
        with prefix_errors(key):
            values_by_stage.setdefault(stage_name, {})[name] = specs[key].parse_value(value)
    settings = {}
    for stage in get_model(task.model).stages:
        stage_values = values_by_stage.get(stage.name, {})
        if stage_values.get("patience") and f"{stage.name}.epochs" in specs:
            stage_values.setdefault("epochs", MAX_EPOCHS)
        with prefix_errors(stage.name):
            settings[stage.name] = stage.settings(**stage_values)
        if stage.name == task.last_stage:
            break
    return Config(**{f.name: getattr(task, f.name) for f in fields(Task)}, settings=settings)


def parse_task(header: Table) -> Task:
    """Validate a file's top-level keys, and fill in their defaults."""
    if "model" not in header:
        raise UserError('it names no model. Begin it with a line such as model = "dlbls_ss".')
    model = str(header["model"])
    stages = [stage.name for stage in get_model(model).stages]
    with prefix_errors("states"):
        state_count = HyperparameterSpec(Literal[3, 8]).parse_value(header.get("states", 8))
    with prefix_errors("seed"):
        seed = HyperparameterSpec(int, low=0).parse_value(header.get("seed", 0))
    objective = str(header.get("objective", OBJECTIVES[state_count][0])).lower()
    validate_names(f"objective for {state_count} states", [objective], OBJECTIVES[state_count])
    last_stage = str(header.get("last_stage", stages[-1]))
    validate_names("last_stage", [last_stage], stages)
    validate_loaded_source(model)
    inputs = parse_inputs(header.get("inputs", DEFAULT_INPUTS))
    if "inputs" in header and not get_model(model).accepts_inputs:
        raise UserError(f"inputs: {model} has its own, which cannot be changed.")
    language_model, source_digest = _parse_language_model(header, inputs), get_source_digest(model)
    return Task(
        model,
        state_count,
        seed,
        objective,
        last_stage,
        inputs,
        language_model,
        source_digest,
        _parse_embedding_width(header, inputs),
    )


def _parse_embedding_width(header: Table, inputs: tuple[str, ...]) -> int | None:
    if (width := header.get(EMBEDDING_WIDTH_KEY)) is None:
        return None
    if PRECOMPUTED not in inputs:
        raise UserError(f'{EMBEDDING_WIDTH_KEY} is not read unless inputs holds "{PRECOMPUTED}".')
    with prefix_errors(EMBEDDING_WIDTH_KEY):
        return int(HyperparameterSpec(int, low=1, high=MAX_WIDTH).parse_value(width))


def parse_inputs(value: object) -> tuple[str, ...]:
    """Validate a list of inputs or their comma-separated names, and return them in fixed order."""
    input_names = (*INPUT_WIDTHS, EMBEDDING, PRECOMPUTED)
    texts = value if isinstance(value, list | tuple) else str(value).split(",")
    names = [str(text).strip().lower().replace("-", "_") for text in texts]
    validate_names("input", names or [""], input_names)
    return tuple(name for name in input_names if name in names)


def _parse_language_model(header: Table, inputs: tuple[str, ...]) -> LanguageModelId | None:
    if EMBEDDING not in inputs:
        for key in (key for key in LANGUAGE_MODEL_KEYS if key in header):
            raise UserError(f'{key} is not read unless inputs holds "{EMBEDDING}".')
        return None
    name, weights, width, _ = map(header.get, LANGUAGE_MODEL_KEYS)
    with prefix_errors("language_model_width"):
        width = HyperparameterSpec(int, low=0).parse_value(width or 0)
    with prefix_errors("language_model_bits"):
        bits = HyperparameterSpec(Literal[8, 32]).parse_value(header.get("language_model_bits", 32))
    digest = str(weights) if weights else None
    return LanguageModelId(str(name or DEFAULT_LANGUAGE_MODEL), digest, width, bits)
