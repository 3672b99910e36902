"""Hyperparameters, declared as fields of frozen dataclasses with a description and bounds."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pssp_opt.utils.errors import UserError

_T = TypeVar("_T")

# The step reported to Optuna is stage index x 1,000 + epoch.
MAX_EPOCHS = 999
TYPICAL_EPOCHS = 16
"""The assumed epoch count of a training with `patience`, until the actual count is known."""
# Upper bounds (`high`) for hyperparameters of each kind, far above practical values.
MAX_LAYERS = 100
MAX_WINDOW = 999
MAX_WIDTH = 100_000


def setting(
    default: _T,
    meaning: str,
    *,
    low: float | None = None,
    high: float | None = None,
    above: float | None = None,
    below: float | None = None,
    when: Mapping[str, Callable[[Any], bool]] | None = None,
) -> _T:
    """Declare a hyperparameter. `low` and `high` are inclusive; `above` and `below` are not.

    `when` maps other fields of the stage to predicates. If a study searches such a field's choices,
    it searches this hyperparameter only with those that satisfy the predicate.
    """
    bounds = {"low": low, "high": high, "above": above, "below": below}
    return field(default=default, metadata={"description": meaning, "when": when or {}, **bounds})


@dataclass(frozen=True)
class HyperparameterSpec:
    """One hyperparameter's type, default, description and permitted range."""

    kind: Any
    default: Any = None
    description: str = ""
    low: float | None = None
    high: float | None = None
    above: float | None = None
    below: float | None = None
    when: Mapping[str, Callable[[Any], bool]] = field(default_factory=dict, compare=False)

    @property
    def number_type(self) -> type | None:
        return {int: int, int | None: int, float: float, float | None: float}.get(self.kind)

    def parse_value(self, value: object) -> Any:
        """Convert `value` to the hyperparameter's type. Raise `UserError` if it is invalid."""
        # TOML has no null, so files write "none".
        is_none = value is None or (isinstance(value, str) and value == "none")
        if is_none and (self.kind is Any or type(None) in get_args(self.kind)):
            return None
        if self.kind is Any:
            return self._parse_untyped(value)
        if self.kind is str:
            if not isinstance(value, str):
                raise UserError(f"must be a string, not {value!r}.")
            return value
        if self.number_type:
            return self._parse_number(value, self.number_type)
        if get_origin(self.kind) is tuple:
            # Optuna cannot store a list as a choice, so a searched list is a string like "94,128".
            if isinstance(value, str) and re.fullmatch(r"(\d{1,18}(,\d{1,18})*)?", value):
                value = [int(item) for item in value.split(",") if item]
            if not isinstance(value, list | tuple):
                raise UserError(f"must be a list of whole numbers, not {value!r}.")
            return tuple(self._parse_number(item, int) for item in value)
        if self.kind is bool:
            if not isinstance(value, bool):
                raise UserError(f"must be true or false, not {value!r}.")
            return value
        choices = get_args(self.kind)
        if value not in choices:
            raise UserError(f"must be one of {', '.join(map(repr, choices))}, not {value!r}.")
        return choices[choices.index(value)]

    def _parse_untyped(self, value: object) -> Any:
        """Parse a plain network's keyword that has no declared type, by the type of `value`."""
        is_joined_list = isinstance(value, str) and re.fullmatch(r"\d+(,\d+)*", value)
        if is_joined_list or isinstance(value, list | tuple):
            return HyperparameterSpec(tuple[int, ...]).parse_value(value)
        if isinstance(value, bool | str):
            return value
        return self._parse_number(value, int if isinstance(value, Integral) else float)

    def _parse_number(self, value: object, number_type: type) -> Any:
        if isinstance(value, Integral) and not isinstance(value, int):
            # A NumPy integer, such as a DataFrame cell.
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise UserError(f"must be a number, not {value!r}.")
        if not abs(value) < 2**63:
            raise UserError(f"must be a finite number below 2^63, not {value!r}.")
        if number_type is int and value != math.floor(value):
            raise UserError(f"must be a whole number, not {value!r}.")
        limits = (
            (self.low, "at least", self.low is None or value >= self.low),
            (self.above, "above", self.above is None or value > self.above),
            (self.high, "at most", self.high is None or value <= self.high),
            (self.below, "below", self.below is None or value < self.below),
        )
        if not all(is_satisfied for _, _, is_satisfied in limits):
            expected = " and ".join(
                f"{relation} {limit:,.10g}" for limit, relation, _ in limits if limit is not None
            )
            raise UserError(f"must be {expected}, not {value!r}.")
        return number_type(value)


def get_hyperparameter_specs(settings_class: type) -> dict[str, HyperparameterSpec]:
    """Return the hyperparameters of `settings_class` by name.

    A field that is redeclared with a plain default inherits its description and bounds.
    """
    type_hints = get_type_hints(settings_class)
    metadata: dict[str, Any] = {}
    for ancestor in reversed(settings_class.__mro__):
        for name, declared in getattr(ancestor, "__dataclass_fields__", {}).items():
            metadata[name] = declared.metadata or metadata.get(name, {})
    return {
        declared.name: HyperparameterSpec(
            type_hints[declared.name], declared.default, **metadata[declared.name]
        )
        for declared in fields(settings_class)
    }


@dataclass(frozen=True, kw_only=True)
class StageSettings:
    """The hyperparameters of every stage. Each stage's settings class extends it."""

    batch_residues: int = setting(2000, "Residues in a batch of whole chains", low=1, high=10**9)


@dataclass(frozen=True, kw_only=True)
class GradientSettings(StageSettings):
    """The hyperparameters of a stage that is trained by gradient descent."""

    epochs: int = setting(
        10, "Passes over the training data. With `patience`, the maximum", low=1, high=MAX_EPOCHS
    )
    patience: int | None = setting(
        None, "Stop after this many epochs with no better score", low=1, high=MAX_EPOCHS
    )
    optimizer: Literal["adam", "sgd", "muon"] = setting("adam", "Adam, SGD with momentum, or Muon")
    learning_rate: float = setting(1e-3, "Peak learning rate", above=0)
    schedule: Literal["constant", "cosine"] = setting(
        "constant", "`cosine` warms up for 5% of the steps, then decays to zero"
    )
    momentum: float = setting(
        0.9,
        "Momentum, or Adam's first beta",
        low=0,
        below=1,
        when={"optimizer": lambda name: name != "adam"},
    )
    l2: float = setting(1e-6, "L2 penalty on every weight", low=0)
    weight_decay: float = setting(0.0, "Decoupled weight decay of matrices, as in AdamW", low=0)
    gradient_clip: float | None = setting(1.0, 'Largest gradient norm, or "none"', above=0)
    mixed_precision: bool = setting(True, "Train in 16 bits where the device is faster in them")
    average_weights: bool = setting(True, "Score and keep a running average of the weights")
