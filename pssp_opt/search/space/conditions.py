"""Parsing and validating the `when` conditions of `[space]`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pssp_opt.config.documents import flatten_table
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.search.space.search_space import (
    Condition,
    SearchSpace,
    format_condition,
    normalize_choice,
    validate_value_in_dimension,
)
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names

Specs = Mapping[str, HyperparameterSpec]

_log = logging.getLogger(__name__)


def add_conditions(
    space: SearchSpace, entries: Mapping[str, Any], specs: Specs, stored: SearchSpace | None
) -> SearchSpace:
    """Return `space` with the `when` of its `[space]` entries, each parent before its children.

    The model's own conditions apply to the parents that an entry does not name, unless the `stored`
    space was created without them.
    """
    conditional = SearchSpace()
    for name, dimension in space.items():
        entry = entries[name] if isinstance(entries[name], dict) else {}
        with prefix_errors(f"{name}: when"):
            when = _read_condition(name, entry["when"], space, specs) if "when" in entry else {}
        for parent, values in _get_model_condition(name, space, specs).items():
            if parent in when or (stored and name in stored and parent not in stored[name].when):
                continue
            if not values:
                raise UserError(f"{name}: it has no effect with any choice of {parent}. Remove it.")
            when[parent] = values
            if not stored:
                _log.info(f"{name} is searched only when {format_condition({parent: values})}.")
        conditional[name] = replace(dimension, when=when)
    conditional = _sort_parents_first(conditional)
    # A parent's own condition may contradict its child's, which would then never be active.
    for name in conditional:
        with prefix_errors(f"{name}: when"):
            conditional.find_allowed_parent_values({name: None})
    return conditional


def _read_condition(name: str, table: object, space: SearchSpace, specs: Specs) -> Condition:
    if not (isinstance(table, dict) and table):
        raise UserError(f'write a table, such as {{ "cnn.optimizer" = "sgd" }}, not {table!r}.')
    table, condition = flatten_table(table), {}
    validate_names("hyperparameter", table, specs)
    stages = list(dict.fromkeys(other.partition(".")[0] for other in specs))
    for parent, value in table.items():
        if stages.index(parent.partition(".")[0]) > stages.index(name.partition(".")[0]):
            raise UserError(f"{parent} is in a later stage. Name one of this stage or an earlier.")
        if parent not in space:
            raise UserError(
                f"{parent} is not searched. Add it to [space], or remove the condition."
            )
        if not (choices := space[parent].choices):
            raise UserError(f"{parent} is a range. Search it with {{ choices = [...] }}.")
        with prefix_errors(parent):
            values = [
                validate_value_in_dimension(specs[parent], space[parent], item)
                for item in _list_values(specs[parent], value)
            ]
        condition[parent] = tuple(choice for choice in choices if choice in values)
    return condition


def _list_values(spec: HyperparameterSpec, value: object) -> list[object]:
    """Return the parent values that `value` names: it is one value, or a list of them."""
    try:
        return [normalize_choice(spec, value)]
    except UserError:
        return value if isinstance(value, list) and value else [value]


def _get_model_condition(name: str, space: SearchSpace, specs: Specs) -> Condition:
    """Return the searched choices under which the model's `when` for `name` holds.

    A parent is left out if it has one choice, or if all its choices qualify.
    """
    condition = {}
    for field_name, predicate in specs[name].when.items():
        parent = f"{name.partition('.')[0]}.{field_name}"
        choices = space[parent].choices if parent in space else ()
        values = tuple(c for c in choices if predicate(specs[parent].parse_value(c)))
        if len(choices) > 1 and values != choices:
            condition[parent] = values
    return condition


def _sort_parents_first(space: SearchSpace) -> SearchSpace:
    """Move each parent before its first child. Raises `UserError` for a cycle."""
    ordered = SearchSpace()

    def visit(name: str, path: list[str]) -> None:
        if name in path:
            cycle = " -> ".join([*path[path.index(name) :], name])
            raise UserError(f"{name}: when: the conditions form a cycle, {cycle}. Remove one.")
        if name not in ordered:
            for parent in space[name].when:
                visit(parent, [*path, name])
            ordered[name] = space[name]

    for name in space:
        visit(name, [])
    return ordered
