"""LSTM and GRU layers on a GPU: both directions in one cuDNN call, in the fastest dtype.

Autocast runs cuDNN's recurrent layers in float16 even when it is set to bfloat16, and without loss
scaling their gradients would underflow. So this module casts the weights itself.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

# Tensor cores need 16-bit matrix dimensions that are multiples of this; 2,500 units are not.
_ALIGNMENT = 8
# Up to 192 units cuDNN uses other kernels, whose float16 results are wrong at some multiples of 8
# (seen at 136 with cuDNN 9.19 on an H100).
_NARROW_UNITS, _NARROW_ALIGNMENT = 192, 32
# Up to this many units, cuDNN runs a whole chain in one persistent kernel, except in bfloat16.
_PERSISTENT_UNITS = 128
# A pre-activation whose sigmoid is exactly 0 or 1, and that float16 can represent.
_SATURATION = 30_000.0


class _PaddedSizes(NamedTuple):
    units: int
    inputs: int


def run_cudnn_layer(directions: Sequence[nn.Module], values: Tensor, mask: Tensor) -> Tensor:
    """Apply a forward and an optional backward one-layer RNN, and concatenate their outputs.

    `values` is (chains, length, channels), and `mask` is (chains, length). The backward direction
    reads a chain's padding first. An extra input channel saturates a gate there, so that the state
    is still zero at the chain's last residue.
    """
    first = directions[0]
    assert isinstance(first, nn.LSTM | nn.GRU)
    units, dtype = first.hidden_size, _select_dtype(first.hidden_size)
    extra_units = -units % (_NARROW_ALIGNMENT if units <= _NARROW_UNITS else _ALIGNMENT)
    extra_inputs = _ALIGNMENT - first.input_size % _ALIGNMENT
    with torch.autocast("cuda", enabled=False):
        join_weights: Callable[..., Sequence[Tensor]] = _JoinWeights.apply
        sizes = _PaddedSizes(units + extra_units, first.input_size + extra_inputs)
        parameters = (weight for layer in directions for weight in layer.parameters())
        weights = list(join_weights(first, dtype, sizes, *parameters))
        is_padding = (~mask).T[:, :, None].to(dtype).expand(-1, -1, extra_inputs)
        values = torch.cat([values.transpose(0, 1).to(dtype), is_padding], dim=2)
        initial_state = values.new_zeros(len(directions), len(mask), units + extra_units)
        # has_biases, num_layers, dropout, train, bidirectional, batch_first
        options = (True, 1, 0.0, torch.is_grad_enabled(), len(directions) == 2, False)
        if isinstance(first, nn.LSTM):
            result = torch._VF.lstm(values, (initial_state, initial_state), weights, *options)[0]
        else:
            result = torch._VF.gru(values, initial_state, weights, *options)[0]
    by_direction: Tensor = result.unflatten(2, (len(directions), -1))
    return by_direction[..., :units].flatten(2).transpose(0, 1)


def _select_dtype(units: int) -> torch.dtype:
    if not torch.is_autocast_enabled("cuda"):
        return torch.float32
    dtype = torch.get_autocast_dtype("cuda")
    return torch.float32 if dtype == torch.bfloat16 and units <= _PERSISTENT_UNITS else dtype


class _JoinWeights(torch.autograd.Function):
    """Casts and zero-pads the directions' weights into views of one buffer, in cuDNN's layout.

    Each weight is copied once. A unit added for alignment has zero weights, and its state stays
    zero.
    """

    @staticmethod
    def forward(
        context: Any, layer: nn.RNNBase, dtype: torch.dtype, sizes: _PaddedSizes, *weights: Tensor
    ) -> tuple[Tensor, ...]:
        context.layer, context.sizes = layer, sizes
        context.shapes = [weight.shape for weight in weights]
        row_count = len(weights[0]) // layer.hidden_size * sizes.units
        # A direction has a matrix for its inputs, a matrix for its state, and two biases.
        shapes = [(row_count, sizes.inputs), (row_count, sizes.units), (row_count,), (row_count,)]
        shapes *= len(weights) // len(shapes)
        # In the buffer, the matrices of both directions come before any bias.
        order = sorted(range(len(shapes)), key=lambda index: -len(shapes[index]))
        counts = [math.prod(shapes[index]) for index in order]
        buffer = weights[0].new_zeros(sum(counts), dtype=dtype)
        parts = dict(zip(order, buffer.split(counts), strict=True))
        padded = [parts[index].view(shape) for index, shape in enumerate(shapes)]
        for target, weight in zip(padded, weights, strict=True):
            unpadded_view = _select_unpadded(target, weight.shape, layer, sizes)
            unpadded_view.copy_(weight.view_as(unpadded_view))
        # At padding, an LSTM's input gate of 0 or a GRU's update gate of 1 preserves the state.
        gate, sign = (0, -1) if isinstance(layer, nn.LSTM) else (1, 1)
        for input_weight in padded[::4]:
            gate_rows = input_weight[gate * sizes.units :][: layer.hidden_size]
            gate_rows[:, layer.input_size].fill_(sign * _SATURATION)
        return tuple(padded)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        unpadded = (
            _select_unpadded(gradient, shape, context.layer, context.sizes).float().reshape(shape)
            for gradient, shape in zip(gradients, context.shapes, strict=True)
        )
        return None, None, None, *unpadded


def _select_unpadded(
    padded: Tensor, shape: torch.Size, layer: nn.RNNBase, sizes: _PaddedSizes
) -> Tensor:
    """Return the (gates, units, ...) view of `padded` that holds a weight of this `shape`."""
    rows: Tensor = padded.unflatten(0, (-1, sizes.units))[:, : layer.hidden_size]
    return rows[:, :, : shape[1]] if len(shape) == 2 else rows
