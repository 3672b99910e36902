"""Building Optuna's samplers and pruners, and plug-in ones, from a name and options."""

import inspect
import re
import warnings
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any, Literal

import optuna
from optuna.study import StudyDirection

from pssp_opt.config.toml_parsing import Table
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.optuna_logging import suppress_optuna_logs
from pssp_opt.utils.errors import UserError, build_unknown_name_error
from pssp_opt.utils.hashing import derive_seed

ComponentKind = Literal["sampler", "pruner"]

BUILT_IN_NAMES: dict[ComponentKind, Collection[str]] = {
    "sampler": ("gp", "tpe", "random", "grid"),
    "pruner": ("race", "halving", "median", "none"),
}
"""pssp-opt's own samplers and pruners, which account for stages and costs."""


@cache
def _find_loaders(kind: ComponentKind) -> dict[str, Callable[[], Any]]:
    """Return a loader by name. A study can name only these, and never an import path."""
    module = getattr(optuna, f"{kind}s")
    names = [n for n in module.__all__ if n.endswith(kind.title()) and not n.startswith("Base")]
    plugins = {point.name: point.load for point in entry_points(group=f"pssp_opt.{kind}s")}
    return plugins | {name: partial(getattr, module, name) for name in names}


def resolve_component_name(kind: ComponentKind, name: object) -> str:
    """Return the canonical name that a study stores, such as `CmaEsSampler` for `cma-es`."""

    def normalize_name(text: str) -> str:
        return re.sub(rf"[-_ ]|{kind}$", "", text.lower())

    if not isinstance(name, str):
        raise UserError(f"must be a name, not {name!r}.")
    # Optuna's GridSampler takes its space as an option, and is otherwise the built-in one.
    if name.lower() in BUILT_IN_NAMES[kind] or (kind, normalize_name(name)) == ("sampler", "grid"):
        return normalize_name(name)
    if name in _find_loaders(kind):
        return name
    for candidate in _find_loaders(kind):
        if normalize_name(candidate) == normalize_name(name):
            return candidate
    raise build_unknown_name_error(kind, name, [*BUILT_IN_NAMES[kind], *_find_loaders(kind)])


def build_component(kind: ComponentKind, name: str, options: Table, seed: int) -> Any:
    """Instantiate a sampler or pruner.

    An option such as `wrapped_pruner` takes a name, or a table with a `name` and options.
    """
    if name not in _find_loaders(kind):
        raise UserError(f"the {kind} {name!r} is not installed here. Install its package.")
    factory = _find_loaders(kind)[name]()
    arguments = {"seed": seed} if "seed" in inspect.signature(factory).parameters else {}
    for key, value in options.items():
        is_wrapped = key.endswith(f"_{kind}")
        arguments[key] = _build_wrapped_component(kind, value, seed) if is_wrapped else value
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        return factory(**arguments)


def _build_wrapped_component(kind: ComponentKind, value: object, seed: int) -> Any:
    options = dict(value) if isinstance(value, dict) else {"name": value}
    name = resolve_component_name(kind, options.pop("name", None))
    if name in BUILT_IN_NAMES[kind]:
        name = {"none": "NopPruner"}.get(name) or resolve_component_name(kind, name + kind)
    if name in BUILT_IN_NAMES[kind]:
        raise UserError(f"{name} cannot be part of another {kind}.")
    return build_component(kind, name, options, seed)


def derive_sampler_seed(definition: StudyDefinition) -> int:
    return derive_seed(definition.task.seed, "sampler") % 2**31


@suppress_optuna_logs()
def create_in_memory_study(
    directions: Sequence[StudyDirection], sampler: Any = None, **options: Any
) -> optuna.Study:
    # Hyperband assigns trials to brackets by the study's name, so all workers use the same one.
    return optuna.create_study(study_name="view", directions=directions, sampler=sampler, **options)
