"""Checking that a plain network's output for a chain depends on that chain alone."""

import logging
import math
from collections.abc import Iterable
from contextlib import suppress

import torch
from torch import Tensor, nn

from pssp_opt.config.model_config import Config
from pssp_opt.data.splits import TrainingData
from pssp_opt.models.plain_network import PlainNetwork
from pssp_opt.models.user_networks import find_network
from pssp_opt.training.batches import round_up_lengths
from pssp_opt.training.networks import build_meta_networks, build_networks
from pssp_opt.utils.errors import UserError, describe_exception, prefix_errors

# As in training, the padded length is a multiple of 8, and may exceed every chain's length.
_LENGTHS, _PADDED_LENGTH = (13, 37, 24, 29, 19), 40
# Padding dominates a mean or a maximum over a short chain with few distinct residues.
_SHORT_LENGTH, _LONG_PADDED_LENGTH = 8, 128
_TOLERANCE = 2e-4
_VECTOR_NOISE = 0.1
_MAX_CONFIG_COUNT = 16
# Beyond the first config, larger ones are not worth their time and memory.
_MAX_PARAMETER_COUNT = 20_000_000
_MASK = "mask = torch.arange(inputs.shape[1], device=inputs.device) < lengths[:, None]"

_log = logging.getLogger(__name__)


class _DependenceError(UserError):
    """A chain's output depends on its padding or on the other chains."""


def validate_plain_network(configs: Iterable[Config]) -> None:
    """Raise `UserError` if a plain network breaks the padding rule in one of `configs`."""
    checked: list[dict[str, object]] = []
    for config in (config for config in configs if find_network(config.model)):
        try:
            (meta_network,) = build_meta_networks(config).values()
        except UserError:
            # The search skips a config that cannot be built.
            continue
        assert isinstance(meta_network, PlainNetwork)
        is_large = meta_network.count_parameters() > _MAX_PARAMETER_COUNT
        if (
            meta_network.keywords in checked
            or (checked and is_large)
            or checked[_MAX_CONFIG_COUNT:]
        ):
            continue
        arguments = ", ".join(f"{name}={value!r}" for name, value in meta_network.keywords.items())
        with torch.random.fork_rng([]), prefix_errors(f"{config.model}({arguments})"):
            (network,) = build_networks(config).values()
            assert isinstance(network, PlainNetwork)
            width = sum(config.input_widths[name] for name in config.inputs)
            _check_module(network.module, width, config.states)
        if not checked and _has_layer(network, nn.BatchNorm1d, nn.BatchNorm2d):
            _log.warning(
                f"{config.model} has a batch norm, whose statistics in training include any "
                "padding that it is given. nn.LayerNorm over the channels has no such bias."
            )
        checked.append(meta_network.keywords)


@torch.no_grad()
def validate_max_length(config: Config, data: TrainingData) -> None:
    """Raise `UserError` if a plain network fails on a chain as long as the longest in `data`."""
    if not find_network(config.model):
        return
    lengths = max(data.train.lengths, data.valid.lengths, key=lambda a: a.max(initial=0))
    length, padded_length = int(lengths.max()), int(round_up_lengths(lengths).max())
    width = sum(config.input_widths[name] for name in config.inputs)
    with torch.random.fork_rng([]):
        (network,) = build_networks(config).values()
        try:
            network.eval()(torch.randn(1, padded_length, width), torch.tensor([length]))
        except Exception as error:
            raise UserError(
                f"{config.model} fails on the longest chain, of {length:,} residues: "
                f"{describe_exception(error)}. A positional table needs {padded_length:,} rows, "
                "the padded length."
            ) from error


@torch.no_grad()
def _check_module(module: nn.Module, width: int, state_count: int) -> None:
    module.eval()
    tensors = [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
    originals = [tensor.data for tensor in tensors]
    # Initial weights that are zero or small would hide a dependence that training creates.
    for weight in (t for t in tensors if isinstance(t, nn.Parameter) and t.numel()):
        scale = 1 / math.sqrt(weight[0].numel()) if weight.ndim > 1 else _VECTOR_NOISE
        weight.data = weight + scale * torch.randn_like(weight)
    try:
        _compare_outputs(module, width, state_count, torch.float32)
    except _DependenceError:
        # A deep network can amplify float32's rounding errors beyond the tolerance.
        for tensor in tensors:
            tensor.data = tensor.double()
        with suppress(UserError):
            return _compare_outputs(module, width, state_count, torch.float64)
        raise
    finally:
        # A layer may be a global of the user's, such as a pretrained encoder.
        for tensor, original in zip(tensors, originals, strict=True):
            tensor.data = original


def _compare_outputs(module: nn.Module, width: int, state_count: int, dtype: torch.dtype) -> None:
    def compute_logits(inputs: Tensor, lengths: Tensor) -> Tensor:
        """Return the logits of the middle chain's residues."""
        try:
            logits = module(inputs.clone(), lengths.clone())
        except Exception as error:
            raise UserError(
                f"forward(inputs, lengths) fails on inputs of shape {tuple(inputs.shape)}, which "
                f"is (chains, length, input_width): {describe_exception(error)}"
            ) from error
        _validate_shape(logits, (*inputs.shape[:2], state_count), int(lengths.max()))
        if not logits.isfinite().all():
            raise UserError("its logits are not finite. They must be, even at padded positions.")
        index = len(lengths) // 2
        return torch.as_tensor(logits[index, : lengths[index]])

    def exceeds_tolerance(actual: Tensor, expected: Tensor) -> bool:
        return bool((actual - expected).abs().max() > _TOLERANCE * expected.abs().max())

    lengths = torch.tensor(_LENGTHS)
    mask = torch.arange(_PADDED_LENGTH) < lengths[:, None]
    inputs = torch.randn(len(lengths), _PADDED_LENGTH, width, dtype=dtype) * mask[..., None]
    batched = compute_logits(inputs, lengths)
    if exceeds_tolerance(compute_logits(inputs, lengths), batched):
        raise UserError(
            "its output is random in evaluation mode. Use nn.Dropout, or pass "
            "training=self.training to a functional dropout."
        )
    middle = len(lengths) // 2
    others_changed = (1 - 2 * inputs) * mask[..., None]
    others_changed[middle] = inputs[middle]
    if exceeds_tolerance(compute_logits(others_changed, lengths), batched):
        raise _DependenceError(
            f"a chain's output depends on the other chains. {_explain_mixing(module)}"
        )
    unpadded = compute_logits(inputs[None, middle, : _LENGTHS[middle]], lengths[None, middle])
    pairs = [(batched, unpadded)]
    short = inputs[None, middle, :2].repeat(1, _SHORT_LENGTH // 2, 1)
    short_lengths = torch.tensor([_SHORT_LENGTH])
    # A correct network may have a minimum or a maximum length.
    with suppress(UserError):
        expected = compute_logits(short, short_lengths)
        for length in (_PADDED_LENGTH, _LONG_PADDED_LENGTH):
            padded = nn.functional.pad(short, (0, 0, 0, length - _SHORT_LENGTH))
            pairs.append((compute_logits(padded, short_lengths), expected))
    if any(exceeds_tolerance(*pair) for pair in pairs):
        raise _DependenceError(
            f"a chain's output depends on its padding. {_explain_padding(module)}"
        )


def _validate_shape(logits: object, expected: tuple[int, ...], max_length: int) -> None:
    if not isinstance(logits, Tensor):
        raise UserError(f"forward must return one tensor of logits, got a {type(logits).__name__}.")
    if (shape := tuple(logits.shape)) == expected:
        return
    chain_count, length, state_count = expected
    if shape == (chain_count, state_count, length):
        advice = "Transpose it with .transpose(1, 2)."
    elif shape == (chain_count, max_length, state_count):
        advice = "If it uses pad_packed_sequence, pass total_length=inputs.shape[1]."
    elif shape[:-1] == (chain_count, length):
        advice = "Give the last layer state_count outputs."
    else:
        advice = 'Keep a row for each position: convolutions need padding="same", and no pooling.'
    raise UserError(
        f"forward must return (chains, length, states), here {expected}, got {shape}. {advice}"
    )


def _has_layer(module: nn.Module, *kinds: type) -> bool:
    return any(isinstance(layer, kinds) for layer in module.modules())


def _explain_mixing(module: nn.Module) -> str:
    for layer in module.modules():
        if getattr(layer, "batch_first", True) is False:
            return f"Its {type(layer).__name__} probably needs batch_first=True."
    return "The likely cause is a mean over the batch axis, or a view used as a transpose."


def _explain_padding(module: nn.Module) -> str:
    causes = []
    if any(getattr(layer, "bidirectional", False) for layer in module.modules()):
        causes.append(
            "a bidirectional recurrent layer starts in the padding, unless its input goes through "
            "pack_padded_sequence"
        )
    if _has_layer(module, nn.MultiheadAttention):
        causes.append("attention reads the padding, unless its key padding mask is ~mask")
    if _has_layer(module, nn.GroupNorm, nn.InstanceNorm1d):
        causes.append("a group or instance norm averages over the padding, unlike nn.LayerNorm")
    if _has_layer(module, nn.Conv1d, nn.Conv2d):
        causes.append(
            "an earlier layer makes the padding non-zero and a convolution reads it, unless its "
            "input is multiplied by the mask"
        )
    causes.append("a mean, maximum, softmax or flip along the chain includes the padding")
    return f"Likely causes: {'; or '.join(causes)}. The mask of real residues is `{_MASK}`."
