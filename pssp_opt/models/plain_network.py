"""A model of one stage, from a class or function that returns a plain `nn.Module`."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import MISSING, field, fields, make_dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, get_args, get_origin

import torch
from torch import Tensor, nn

from pssp_opt.models.code_digest import is_device_name
from pssp_opt.models.settings import GradientSettings, HyperparameterSpec
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage
from pssp_opt.utils.errors import UserError

STAGE_NAME = "network"
REQUIRED_KEYWORDS = ("input_width", "state_count")

NetworkFactory = Callable[..., nn.Module]

_INTEGERS = tuple[int, ...]
_SCALAR_KINDS = (bool, int, float, str, int | None, float | None)


class Keyword(NamedTuple):
    """The type and default of a factory's hyperparameter. `default` is empty if it is required."""

    kind: Any
    default: Any


class PlainNetwork(Network):
    """Adapts the user's `module`, which maps inputs and lengths to logits, to a `Network`."""

    def __init__(
        self, factory: NetworkFactory, settings: GradientSettings, width: int, state_count: int
    ) -> None:
        super().__init__()
        self.n_features = state_count
        parameters = inspect.signature(factory).parameters
        self.keywords = {
            name: _convert_sequence(value, parameters[name])
            for name, value in vars(settings).items()
            if name not in _TRAINING_NAMES
        }
        build = partial(
            factory, input_width=width, state_count=state_count, **deepcopy(self.keywords)
        )
        try:
            module = build()
        except (RuntimeError, TypeError):
            if torch.get_default_device().type != "meta":
                raise
            # A constructor that reads a tensor's values cannot run on the meta device.
            with torch.device("cpu"):
                module = build()
        name = get_factory_name(factory)
        if not isinstance(module, nn.Module):
            raise UserError(f"{name} must return an nn.Module, got a {type(module).__name__}.")
        if any(map(nn.parameter.is_lazy, module.parameters())):
            raise UserError(f"{name} has a lazy layer. Give each layer its size, from input_width.")
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise UserError(
                f"{name} has no trainable parameters. Keep a list of layers in an nn.ModuleList."
            )
        for parameter in module.parameters():
            # `nn.Parameter(TABLE)` shares storage with a global, which training must not change.
            parameter.data = parameter.data.clone()
        self.module = module

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        logits = self.module(inputs, lengths)
        return Output(logits, logits)


_TRAINING_NAMES = frozenset(declared.name for declared in fields(GradientSettings))


def _convert_sequence(value: object, parameter: inspect.Parameter) -> object:
    """Convert a tuple to a list, unless `parameter` has a tuple as its default or annotation."""
    is_tuple = isinstance(parameter.default, tuple) or "tuple" in str(parameter.annotation).lower()
    return list(value) if isinstance(value, tuple) and not is_tuple else value


def get_factory_name(factory: NetworkFactory) -> str:
    return str(getattr(getattr(factory, "func", factory), "__name__", type(factory).__name__))


def is_network_factory(value: object) -> bool:
    """Return whether `value` is a class or function that takes `REQUIRED_KEYWORDS`."""
    with suppress(ValueError):
        if inspect.isclass(value) or inspect.isfunction(value) or isinstance(value, partial):
            return inspect.signature(value).parameters.keys() >= set(REQUIRED_KEYWORDS)
    return False


def read_keywords(factory: NetworkFactory) -> dict[str, Keyword]:
    """Return the factory's hyperparameters: the keywords whose values a study file can hold."""
    try:
        signature = inspect.signature(factory, eval_str=True)
    except NameError:
        # An annotation names a type that is imported only for type checking.
        signature = inspect.signature(factory)
    keywords = {}
    for name, parameter in signature.parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        # A stored device would not exist on every host.
        if is_variadic or name in REQUIRED_KEYWORDS or is_device_name(parameter.default):
            continue
        if name in _TRAINING_NAMES:
            raise UserError(
                f"{get_factory_name(factory)} has the keyword {name}, but {STAGE_NAME}.{name} is a "
                "hyperparameter of the training. Rename the keyword."
            )
        kind, default = _infer_kind(parameter), parameter.default
        # A keyword with another default, such as a class or a list of floats, keeps it.
        with suppress(UserError):
            if default is not parameter.empty:
                default = HyperparameterSpec(kind).parse_value(default)
            keywords[name] = Keyword(kind, default)
    return keywords


def _infer_kind(parameter: inspect.Parameter) -> Any:
    annotation, default = parameter.annotation, parameter.default
    if default is None:
        return annotation if annotation in (int | None, float | None) else Any
    if annotation in _SCALAR_KINDS or get_origin(annotation) is Literal:
        return annotation
    if isinstance(default, list | tuple) or get_args(annotation)[:1] == (int,):
        return _INTEGERS if get_origin(annotation) in (None, list, tuple) else Any
    # `dropout=0` is usually a real number.
    is_ambiguous = type(default) is int and default == 0
    return type(default) if type(default) in _SCALAR_KINDS and not is_ambiguous else Any


def build_model(factory: NetworkFactory, keywords: Mapping[str, Keyword]) -> Model:
    declarations = [
        (name, kind, field(default=MISSING if default is inspect.Parameter.empty else default))
        for name, (kind, default) in keywords.items()
    ]
    settings = make_dataclass(
        "NetworkSettings", declarations, bases=(GradientSettings,), frozen=True, kw_only=True
    )
    network = partial(PlainNetwork, factory)
    return Model((Stage(STAGE_NAME, settings, network, (INPUTS,), tuned=("learning_rate",)),))
