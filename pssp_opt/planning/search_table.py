"""Parsing and validating a study file's `[search]` table."""

import itertools
from typing import Any

from pssp_opt.cache.leases import DEFAULT_LEASE_TIMEOUT_SECONDS
from pssp_opt.cache.records import FIRST_RUNG
from pssp_opt.config.documents import Document
from pssp_opt.config.toml_parsing import Table
from pssp_opt.metrics import OBJECTIVES
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.search.optuna_components import BUILT_IN_NAMES, ComponentKind, resolve_component_name
from pssp_opt.search.pareto import COSTS
from pssp_opt.search.pruners.rung_table import DEFAULT_RUNGS, AshaOptions
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names
from pssp_opt.utils.processes import MAX_WORKERS
from pssp_opt.utils.typed_json import to_json
from pssp_opt.utils.units import parse_duration

_OPTIONS = {
    "prior": HyperparameterSpec(bool, None),
    "startup_trials": HyperparameterSpec(int, None, low=1),
    "max_parameters": HyperparameterSpec(int, None, low=1),
    "max_predict_ms": HyperparameterSpec(float, None, above=0),
    "trials": HyperparameterSpec(int, 40, low=1),
    "workers": HyperparameterSpec(int, 1, low=1, high=MAX_WORKERS),
}
_DURATIONS = {
    "train_time": None,
    "trial_timeout": None,
    "hang_timeout": 1800.0,
    "grace": DEFAULT_LEASE_TIMEOUT_SECONDS,
}
_OPTION_TABLES = ("sampler_options", "pruner_options")
_OTHER_KEYS = ("sampler", "pruner", "objective", "objectives", "warm_start")
_ASHA_SAMPLERS = ("gp", "tpe", "random")
_MAX_RUNG_COUNT, _MAX_REDUCTION_FACTOR = 10, 100


def read_search_table(document: Document, stored: StudyDefinition | None) -> tuple[Table, Table]:
    """Return every `[search]` option, and the header with the score that `objectives` names.

    If the file names no pruner or prior, a `stored` study keeps its own.
    """
    table = dict(document.search)
    if stored and "pruner" not in table:
        table = {"pruner": stored.pruner, "pruner_options": stored.pruner_options} | table
    for key in [key for key in table if key.partition(".")[0] in _OPTION_TABLES and "." in key]:
        # `--set search.sampler_options.popsize=8` changes one option, and keeps the others.
        outer, _, inner = key.partition(".")
        table[outer] = _get_options_table(outer, table) | {inner: table.pop(key)}
    validate_names("key", table, [*_OTHER_KEYS, *_OPTION_TABLES, *_OPTIONS, *_DURATIONS])
    options: Table = {name: option.default for name, option in _OPTIONS.items()} | _DURATIONS
    options |= {name: read_option(name, value) for name, value in table.items() if name in options}
    if options["grace"] < 1:
        raise UserError(
            f"grace: must be at least 1s, not {table['grace']!r}, or live workers would time out."
        )
    with prefix_errors("objectives"):
        options["objectives"], header = _read_objectives(document)
    options |= _read_component("sampler", table, "gp")
    default_pruner = "race" if options["sampler"] in _ASHA_SAMPLERS else "halving"
    options |= _read_component("pruner", table, default_pruner)
    _validate_combination(options)
    if options["prior"] is None:
        options["prior"] = _can_use_prior(options) and not (stored and stored.prior is None)
    return options, header


def read_option(name: str, value: Any) -> Any:
    """Parse and validate one numeric, boolean or duration option."""
    with prefix_errors(name):
        return parse_duration(value) if name in _DURATIONS else _OPTIONS[name].parse_value(value)


def _get_options_table(key: str, table: Table) -> Table:
    if not isinstance(options := table.get(key, {}), dict):
        raise UserError(f"{key}: write a table, such as {{ name = 1 }}, not {options!r}.")
    return options


def _read_component(kind: ComponentKind, table: Table, default: str) -> Table:
    with prefix_errors(kind):
        name = resolve_component_name(kind, table.get(kind, default))
    options = _get_options_table(key := f"{kind}_options", table)
    with prefix_errors(key):
        if (kind, name) == ("pruner", "race"):
            options = _read_asha_options(options)
        elif options and name in BUILT_IN_NAMES[kind]:
            raise UserError(
                f"the built-in {kind} {name!r} takes none, got {', '.join(options)}. Name one of "
                f"Optuna's, such as {'TPESampler' if kind == 'sampler' else 'MedianPruner'}."
            )
        try:
            return {kind: name, key: to_json(options)}
        except TypeError:
            raise UserError(f"give only numbers, text, lists and tables, not {options}.") from None


def _read_asha_options(table: Table) -> Table:
    """Return the validated options, without those that have their default value.

    So stating a default does not change a study's identity.
    """
    validate_names("key", table, AshaOptions._fields)
    # With a list, as in JSON, so that the options equal the stored ones.
    defaults = AshaOptions(list(DEFAULT_RUNGS))
    with prefix_errors("rungs"):
        rungs = _read_rungs(table.get("rungs", defaults.rungs))
    with prefix_errors("reduction_factor"):
        spec = HyperparameterSpec(int, low=2, high=_MAX_REDUCTION_FACTOR)
        factor = spec.parse_value(table.get("reduction_factor", defaults.reduction_factor))
    options = AshaOptions(rungs, factor)._asdict()
    return {name: value for name, value in options.items() if value != getattr(defaults, name)}


def _read_rungs(value: object) -> list[float]:
    if not (isinstance(value, list | tuple) and 1 <= len(value) <= _MAX_RUNG_COUNT):
        raise UserError(
            f"must be a list of 1 to {_MAX_RUNG_COUNT} fractions of a stage's steps, such as "
            f"[0.125, 0.5], not {value!r}."
        )
    rungs = list(map(HyperparameterSpec(float, above=0, below=1).parse_value, value))
    if any(lower >= higher for lower, higher in itertools.pairwise(rungs)):
        raise UserError(f"must be strictly increasing, not {value!r}.")
    if rungs[-1] < FIRST_RUNG:
        raise UserError(
            f"the last must be at least {FIRST_RUNG}, not {rungs[-1]}, because short trainings "
            "skip lower rungs."
        )
    return rungs


def _read_objectives(document: Document) -> tuple[list[str], Table]:
    if "objectives" not in document.search:
        return [], document.header
    value = document.search["objectives"]
    names = [str(name).lower() for name in (value if isinstance(value, list) else [value])]
    validate_names("objective", names, [*OBJECTIVES[8], *COSTS])
    scores, costs = [n for n in names if n not in COSTS], [n for n in names if n in COSTS]
    if len(scores) != 1 or len(costs) > 1:
        raise UserError(
            f'name one score and one of {", ".join(COSTS)}, such as ["q3", "parameters"], not '
            f"{value!r}."
        )
    keys = document.overridden_keys
    is_override = "search.objectives" in keys and keys.isdisjoint({"objective", "search.objective"})
    objective = str(document.header.get("objective", scores[0])).lower()
    if not is_override and objective != scores[0]:
        raise UserError(
            f"objective={objective!r} names another score than {scores[0]!r}. Remove it."
        )
    return scores + costs if costs else [], document.header | {"objective": scores[0]}


def _can_use_prior(options: Table) -> bool:
    return options["pruner"] == "race" and options["sampler"] in ("gp", "tpe")


def _validate_combination(options: Table) -> None:
    sampler, pruner = options["sampler"], options["pruner"]
    if pruner == "race" and sampler not in _ASHA_SAMPLERS:
        raise UserError(f"pruner='race' requires sampler 'gp', 'tpe' or 'random', got {sampler!r}.")
    if options["prior"] and not _can_use_prior(options):
        raise UserError(
            f"prior=true requires pruner 'race' and sampler 'gp' or 'tpe', got {pruner!r} and "
            f"{sampler!r}. Remove the key."
        )
    if sampler == "PartialFixedSampler":
        raise UserError(
            f"{sampler} is not needed: move those hyperparameters from [space] to [fixed]."
        )
    if options["startup_trials"] and sampler not in BUILT_IN_NAMES["sampler"]:
        raise UserError(f"startup_trials: {sampler} has its own. Set them in sampler_options.")
    if options["objectives"] and pruner not in BUILT_IN_NAMES["pruner"]:
        raise UserError(
            f"objectives requires one of the pruners {', '.join(BUILT_IN_NAMES['pruner'])}, got "
            f"{pruner!r}, which ignores costs and would stop the cheap configs."
        )
