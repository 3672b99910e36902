"""The search space: its dimensions, sampling from it, and parsing it from `[space]`."""

import functools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from pssp_opt.config.task import Params
from pssp_opt.config.toml_parsing import Table
from pssp_opt.models.settings import HyperparameterSpec
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names

MAX_STEPS = 100_000
MAX_CHOICES = 1000

Condition = dict[str, tuple[Any, ...]]
"""By parent hyperparameter: the choices of which it must have one."""


@dataclass(frozen=True)
class Dimension:
    """One hyperparameter's choices or range. An integer range always has a step."""

    choices: tuple[Any, ...] = ()
    low: int | float = 0
    high: int | float = 0
    step: int | float | None = None
    log: bool = False
    when: Condition = field(default_factory=dict, hash=False)
    """The condition under which it is searched. Otherwise it takes the model's default."""

    def is_active(self, params: Params) -> bool:
        return all(params.get(parent) in values for parent, values in self.when.items())

    @property
    def size(self) -> float:
        if self.choices:
            return len(self.choices)
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    def get_value(self, index: int) -> Any:
        if self.choices:
            return self.choices[index]
        assert self.step
        if isinstance(self.low, int):
            return self.low + index * self.step
        # In decimal, so that 0.1 + 2 x 0.1 is the 0.3 that the user means.
        return float(Decimal(str(self.low)) + index * Decimal(str(self.step)))

    def iter_values(self) -> Iterator[Any]:
        return map(self.get_value, range(int(self.size)))

    def find_nearest(self, value: Any) -> Any:
        if self.choices:
            return value if value in self.choices else self.choices[0]
        value = min(max(value, self.low), self.high)
        return self.get_value(round((value - self.low) / self.step)) if self.step else float(value)

    def draw(self, rng: random.Random) -> Any:
        if self.log:
            return self.find_nearest(math.exp(rng.uniform(math.log(self.low), math.log(self.high))))
        if self.size == math.inf:
            return rng.uniform(self.low, self.high)
        return self.get_value(rng.randrange(int(self.size)))

    def draw_near(self, value: Any, spread: float, rng: random.Random) -> Any:
        """Draw a value near `value`.

        `spread` is the standard deviation as a fraction of the range, or for a list of choices the
        probability of drawing again.
        """
        if self.choices:
            return rng.choice(self.choices) if rng.random() < spread else value
        if self.log:
            return self.find_nearest(value * (self.high / self.low) ** rng.gauss(0, spread))
        return self.find_nearest(value + (self.high - self.low) * rng.gauss(0, spread))

    def compute_quantile(self, fraction: float) -> Any:
        """Return the value below which `fraction` of the draws fall, for `fraction` under 1."""
        if self.log:
            return self.find_nearest(self.low * (self.high / self.low) ** fraction)
        if self.size == math.inf:
            return self.low + fraction * (self.high - self.low)
        return self.get_value(int(fraction * self.size))

    def encode_value(self, value: Any) -> list[float]:
        """Return coordinates in which the range's ends, or any two choices, are 1 apart.

        None, for an inactive hyperparameter, is equally far from both ends or from all choices.
        """
        if self.choices:
            return [(value == choice) / math.sqrt(2) for choice in self.choices]
        if value is None:
            return [0.5]
        scale = math.log if self.log else float
        return [(scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))]

    def to_distribution(self) -> BaseDistribution:
        if self.choices:
            return CategoricalDistribution(self.choices)
        if isinstance(self.low, int):
            return IntDistribution(self.low, int(self.high), self.log, int(self.step or 1))
        return FloatDistribution(self.low, self.high, self.log, self.step)

    def __str__(self) -> str:
        if self.choices:
            return ", ".join(map(repr, self.choices))
        steps = f" in steps of {self.step}" if self.step not in (None, 1) else ""
        return f"{self.low} to {self.high}{steps}"

    def to_table(self) -> Table:
        table: Table = {"low": self.low, "high": self.high, "step": self.step, "log": self.log}
        if self.choices:
            table = {"choices": list(self.choices)}
        when = {parent: list(values) for parent, values in self.when.items()}
        return table | ({"when": when} if when else {})


class SearchSpace(dict[str, Dimension]):
    """The searched hyperparameters by full name, in stage order and each after its parents.

    A config's params hold only its active hyperparameters: those whose `when` it satisfies.
    """

    @property
    def is_conditional(self) -> bool:
        return any(dimension.when for dimension in self.values())

    @property
    def size(self) -> float:
        """The number of distinct configs."""
        # Count the partial configs by the later hyperparameters that they deactivate.
        orphans = frozenset(name for name in self if not self[name].when.keys() <= self.keys())
        counts: dict[frozenset[str], float] = {orphans: 1}
        for name, dimension in self.items():
            children = {child: self[child].when[name] for child in self if name in self[child].when}
            previous, counts = counts, defaultdict(int)
            for inactive, count in previous.items():
                if name in inactive:
                    counts[inactive.union(children) - {name}] += count
                elif not children:
                    counts[inactive] += count * dimension.size
                else:
                    for choice in dimension.choices:
                        excluded = (child for child in children if choice not in children[child])
                        counts[inactive.union(excluded)] += count
        return sum(counts.values())

    def to_distributions(self, params: Params | None = None) -> dict[str, BaseDistribution]:
        """Return the distributions of all hyperparameters, or of those in `params`."""
        names = (name for name in self if params is None or name in params)
        return {name: self[name].to_distribution() for name in names}

    def build_params(self, get_value: Callable[[str], Any]) -> Params:
        """Build a config, calling `get_value` with the name of each active hyperparameter."""
        params: Params = {}
        for name, dimension in self.items():
            if dimension.is_active(params):
                params[name] = get_value(name)
        return params

    def resolve_params(self, params: Params) -> Params:
        """Drop the inactive values of `params`, and add the median of each missing active one."""
        return self.build_params(self.impute_params(params).__getitem__)

    def impute_params(self, params: Params) -> Params:
        """Return a value for every hyperparameter, with its median where `params` has none."""
        return {
            name: params[name] if name in params else dimension.compute_quantile(0.5)
            for name, dimension in self.items()
        }

    def complete_params(self, given: Params, defaults: Params) -> Params:
        """Complete `given` from `defaults`, with parent values under which all of it is active."""
        parents = {
            name: defaults[name] if defaults.get(name) in values else values[0]
            for name, values in self.find_allowed_parent_values(given).items()
        }
        return self.resolve_params(defaults | parents | given)

    def find_allowed_parent_values(self, given: Params) -> Condition:
        """Return the values of each ancestor under which all hyperparameters of `given` are active.

        Raises `UserError` if there are none, or if `given` holds another value of an ancestor.
        """
        allowed: Condition = {}
        for name in (name for name in reversed(self) if name in given or name in allowed):
            for parent, values in self[name].when.items():
                previous = (given[parent],) if parent in given else allowed.get(parent, values)
                allowed[parent] = tuple(value for value in previous if value in values)
                if not allowed[parent]:
                    raise UserError(
                        f"{name} is searched only when {format_condition({parent: values})}, but "
                        f"here {format_condition({parent: previous})}. Change or remove one."
                    )
        return allowed

    def draw(self, rng: random.Random) -> Params:
        return self.build_params(lambda name: self[name].draw(rng))

    def select_stage(self, stage: str, parent_params: Params | None = None) -> "SearchSpace":
        """Return the subspace of `stage` on top of the earlier stages of `parent_params`.

        A hyperparameter whose condition they violate stays in the subspace, but is never active.
        Without `parent_params`, every condition on an earlier stage counts as satisfied.
        """
        subspace = SearchSpace({name: self[name] for name in self if name.startswith(f"{stage}.")})
        for name in (name for name in subspace if self[name].when):
            when = {
                parent: values
                for parent, values in self[name].when.items()
                if parent in subspace
                or (parent_params is not None and parent_params.get(parent) not in values)
            }
            subspace[name] = replace(self[name], when=when)
        return subspace

    def draw_near(self, params: Params, spread: float, rng: random.Random) -> Params:
        """Draw a config near `params`. A newly active hyperparameter is drawn from its range."""
        return self.build_params(
            lambda name: (
                self[name].draw_near(params[name], spread, rng)
                if name in params
                else self[name].draw(rng)
            )
        )

    def encode_params(self, params: Params) -> list[float]:
        return [x for name in self for x in self[name].encode_value(params.get(name))]

    def get_lowest_params(self) -> Params:
        return self.build_params(lambda name: (self[name].choices or [self[name].low])[0])

    def get_median_params(self) -> Params:
        return self.resolve_params({})

    def compute_quantiles(self, fractions: Iterable[float]) -> Params:
        by_name = dict(zip(self, fractions, strict=True))
        return self.build_params(lambda name: self[name].compute_quantile(by_name[name]))

    def find_nearest(self, params: Params) -> Params:
        return self.build_params(lambda name: self[name].find_nearest(params[name]))

    def iter_grid(self) -> Iterator[Params]:
        """Yield every config, the last dimension changing fastest, so neighbours share stages."""

        def extend(configs: Iterable[Params], name: str) -> Iterator[Params]:
            for params in configs:
                if self[name].is_active(params):
                    yield from (params | {name: value} for value in self[name].iter_values())
                else:
                    yield params

        return functools.reduce(extend, self, iter([Params()]))

    def iter_discretized_grid(self, rng: random.Random) -> Iterator[Params]:
        """Yield the grid with one drawn value for each continuous hyperparameter.

        Unlike random draws, it cannot miss a config whose condition is rarely satisfied.
        """
        drawn = {
            name: replace(dimension, choices=(dimension.draw(rng),))
            for name, dimension in self.items()
            if dimension.size == math.inf
        }
        return SearchSpace(self | drawn).iter_grid()

    def get_key(self, params: Params) -> tuple[Any, ...]:
        return tuple(map(params.get, self))


def format_condition(condition: Condition) -> str:
    return " and ".join(
        f"{parent} is {' or '.join(map(repr, values))}" for parent, values in condition.items()
    )


def normalize_choice(spec: HyperparameterSpec, value: object) -> Any:
    """Validate `value`, and return it in a form that both Optuna and TOML can store."""
    parsed = spec.parse_value(value)
    if isinstance(parsed, tuple):
        return ",".join(map(str, parsed))
    return "none" if parsed is None else parsed


def validate_value_in_dimension(
    spec: HyperparameterSpec, dimension: Dimension, value: object
) -> Any:
    """Return the value of `dimension` that equals `value` up to rounding, or raise `UserError`."""
    parsed = normalize_choice(spec, value)
    is_in_range = not (dimension.choices or isinstance(parsed, str))
    if is_in_range and math.isclose(nearest := dimension.find_nearest(parsed), parsed):
        return nearest
    if parsed in dimension.choices:
        return parsed
    for option in dimension.choices if isinstance(parsed, float) else ():
        if isinstance(option, float) and math.isclose(option, parsed):
            return option
    raise UserError(
        f"{value!r} is not in [space], which has {dimension}. Widen it, or change the value."
    )


def read_dimension(spec: HyperparameterSpec, raw_value: object) -> Dimension:
    """Parse and validate one entry of `[space]`, apart from its `when`."""
    table = {"choices": raw_value} if isinstance(raw_value, list) else raw_value
    if not isinstance(table, dict):
        raise UserError(
            "write { low = ..., high = ... } or { choices = [...] }, "
            f"not {raw_value!r}. One value belongs in [fixed]."
        )
    validate_names("key", table, ("low", "high", "step", "log", "choices", "when"))
    table = {key: value for key, value in table.items() if key != "when"}
    if "choices" in table:
        if len(table) > 1:
            raise UserError("give choices or a range, not both.")
        if not isinstance(table["choices"], list) or not table["choices"]:
            raise UserError(
                f"choices must be a list of at least one value, not {table['choices']!r}."
            )
        if len(table["choices"]) > MAX_CHOICES:
            raise UserError(f"it has over {MAX_CHOICES:,} choices. Use a range.")
        return Dimension(tuple(dict.fromkeys(normalize_choice(spec, v) for v in table["choices"])))
    if not spec.number_type:
        raise UserError("it is not a number, so write { choices = [...] }.")
    return _read_range(spec, spec.number_type, table)


def _read_range(spec: HyperparameterSpec, number_type: type, table: Table) -> Dimension:
    if not {"low", "high"} <= table.keys():
        raise UserError(f"a range needs both low and high, got {table}.")
    specs = {"step": HyperparameterSpec(number_type, above=0), "log": HyperparameterSpec(bool)}
    values: Table = {"step": 1 if number_type is int else None}
    for name, value in table.items():
        with prefix_errors(name):
            values[name] = specs.get(name, HyperparameterSpec(number_type)).parse_value(value)
    low, high, step = values["low"], values["high"], values["step"]
    if low > high:
        raise UserError(f"the range is reversed: low, {low}, is above high, {high}.")
    if low == high:
        raise UserError(f"the range is empty: low and high are both {low}. Move it to [fixed].")
    if values.get("log") and low <= 0:
        raise UserError(f"a log range cannot include zero, and low is {low}. Raise low above 0.")
    if values.get("log") and "step" in table:
        raise UserError(f"a log range cannot have a step, got step={step}.")
    for name in ("low", "high"):
        with prefix_errors(name):
            spec.parse_value(values[name])
    dimension = Dimension(**values)
    if step and dimension.size > MAX_STEPS:
        raise UserError(f"the range has over {MAX_STEPS:,} steps. Use a larger step.")
    if step and dimension.get_value(int(dimension.size) - 1) != high:
        raise UserError(f"steps of {step} from {low} do not reach {high}. Change high or step.")
    return dimension
