"""Splitting a study file that searches `model` or `inputs` into one document for each variant."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pssp_opt.config.documents import Document, flatten_table
from pssp_opt.config.model_config import get_model_hyperparameters, parse_inputs
from pssp_opt.config.task import (
    CHOICE_NAMES,
    EMBEDDING_WIDTH_KEY,
    LANGUAGE_MODEL_KEYS,
    Params,
    remove_choices,
)
from pssp_opt.config.toml_parsing import Table
from pssp_opt.models.registry import BUILT_IN, get_model
from pssp_opt.models.stages import EMBEDDING, PRECOMPUTED
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names


class VariantDocument(NamedTuple):
    """The single-model study file of one variant."""

    choices: Params
    """Its values of `model` and `inputs`, as far as they are searched and apply to it."""
    document: Document


def read_choices(document: Document) -> dict[str, tuple[str, ...]]:
    """Return the distinct values of `model` and `inputs` in `[space]`, for those that it holds."""
    choices = {}
    for name in (name for name in CHOICE_NAMES if name in document.space):
        entry = document.space[name]
        is_table = isinstance(entry, dict) and entry.keys() == {"choices"}
        values = entry["choices"] if is_table else entry
        with prefix_errors(f"[space]: {name}"):
            if name in document.header:
                raise UserError("it is a top-level key too. Search it or fix it, not both.")
            if not (isinstance(values, list) and values):
                raise UserError(f"write {{ choices = [...] }} and no other key, not {entry!r}.")
            choices[name] = tuple(dict.fromkeys(_parse_choice(name, value) for value in values))
    return choices


def _parse_choice(name: str, value: object) -> str:
    """Validate a model or a list of inputs, and return it as the text that a trial stores."""
    if name == "inputs":
        return ",".join(parse_inputs(value))
    get_model(str(value))
    return str(value)


def split_document(document: Document) -> list[VariantDocument]:
    """Return a document for each combination of the choices, or `document` if it has none.

    A model that has its own inputs gives one variant, whatever the choices of `inputs`.
    """
    if not (searched := read_choices(document)):
        return [VariantDocument({}, document)]
    if "model" not in searched and "model" not in document.header:
        raise UserError('it names no model. Begin it with a line such as model = "dlbls_ss".')
    variants = []
    for model in searched.get("model") or [str(document.header["model"])]:
        has_inputs = "inputs" in searched and get_model(model).accepts_inputs
        for inputs in searched["inputs"] if has_inputs else [None]:
            values = {"model": model, "inputs": inputs}
            choices = {name: values[name] for name in searched if values[name]}
            variants.append(VariantDocument(choices, _select_variant(document, choices, model)))
    _reject_unused_keys(document, variants)
    with prefix_errors("[[queue]]"):
        options = [(choices, variant.space) for choices, variant in variants]
        for entry in document.queue:
            index = find_matching_variants(entry, options)[0]
            variants[index].document.queue.append(remove_choices(entry))
    return variants


def _select_variant(document: Document, choices: Params, model: str) -> Document:
    """Return the parts of `document` that apply to the variant `choices`, without the queue."""
    header, specs = document.header | choices, get_model_hyperparameters(model)
    if not get_model(model).accepts_inputs:
        header.pop("inputs", None)
    inputs = parse_inputs(header["inputs"]) if "inputs" in header else ()
    if PRECOMPUTED not in inputs:
        header.pop(EMBEDDING_WIDTH_KEY, None)
    if EMBEDDING not in inputs:
        header = {key: value for key, value in header.items() if key not in LANGUAGE_MODEL_KEYS}
    if header.get("last_stage") not in [stage.name for stage in get_model(model).stages]:
        header.pop("last_stage", None)
    space = {}
    for name in (name for name in document.space if name in specs):
        with prefix_errors(f"[space]: {name}: when"):
            if (entry := _apply_choices(document.space[name], choices, document)) is not None:
                space[name] = entry
    return replace(
        document,
        header=header,
        space=space,
        fixed={name: value for name, value in document.fixed.items() if name in specs},
        queue=[],
        # Overrides of hyperparameters are checked against all the variants together.
        overridden_keys={
            key for key in document.overridden_keys if "." not in key or key.startswith("search.")
        },
    )


def _apply_choices(entry: Any, choices: Params, document: Document) -> Any:
    """Return `entry` without its conditions on `model` and `inputs`, or None if they are false."""
    if not (isinstance(entry, dict) and isinstance(entry.get("when"), dict) and entry["when"]):
        return entry
    when = flatten_table(entry["when"])
    for name in (name for name in CHOICE_NAMES if name in when):
        if name not in document.space:
            raise UserError(f"{name} is not searched. Add it to [space], or remove the condition.")
        values = when[name] if isinstance(when[name], list) else [when[name]]
        if choices.get(name) not in [_parse_choice(name, value) for value in values]:
            return None
    table: Table = {key: value for key, value in entry.items() if key != "when"}
    return table | ({"when": others} if (others := remove_choices(when)) else {})


def _reject_unused_keys(document: Document, variants: Sequence[VariantDocument]) -> None:
    """Raise `UserError` if a key of `document` applies to no variant.

    If `--set` has replaced the choices, the file's hyperparameters of the others are ignored.
    """
    documents = [variant.document for variant in variants]
    overrides = {key.removeprefix("space.") for key in document.overridden_keys}
    is_narrowed = not overrides.isdisjoint(CHOICE_NAMES)
    models = [*(other.header["model"] for other in documents), *(BUILT_IN if is_narrowed else ())]
    known = [name for model in dict.fromkeys(models) for name in get_model_hyperparameters(model)]
    for table, names in (("fixed", document.fixed), ("space", remove_choices(document.space))):
        with prefix_errors(f"[{table}]"):
            validate_names("hyperparameter", names, known)
    for key in [*document.header, *document.space]:
        is_used = any(key in other.header or key in other.space for other in documents)
        if not is_used and (key in overrides or not is_narrowed):
            raise UserError(f"{key} applies to no model and inputs of this study. Remove it.")


def find_matching_variants(
    given: Mapping[str, object], options: Sequence[tuple[Params, Collection[str]]]
) -> list[int]:
    """Return the indices of the variants that can train the partial config `given`.

    `options` holds each variant's choices and hyperparameter names. Raises `UserError` if none can.
    """
    known = {name: None for choices, names in options for name in (*choices, *names)}
    validate_names("hyperparameter", given, known)
    requested = {}
    for name in (name for name in CHOICE_NAMES if name in given):
        with prefix_errors(name):
            requested[name] = _parse_choice(name, given[name])
            values = dict.fromkeys(choices[name] for choices, _ in options if name in choices)
            validate_names("choice", [requested[name]], values)
    indices = [
        index
        for index, (choices, names) in enumerate(options)
        if requested.items() <= choices.items()
        and all(name in names for name in remove_choices(given))
    ]
    if not indices:
        parts = (f"{name}={requested[name]}" if name in requested else name for name in given)
        raise UserError(f"no model of this study has all of {', '.join(parts)}. Remove one.")
    return indices
