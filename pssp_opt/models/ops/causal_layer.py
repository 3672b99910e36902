"""The causal convolution layer of a SETCN, on (length, chains, channels) tensors.

In this layout a chain's statistics are sums over rows, and a time shift is a fixed row offset.
Operator overhead dominates a narrow layer, so its backward passes are implemented explicitly.
"""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from pssp_opt.models.ops.tracing import is_tracing

_NORM_EPSILON = 1e-5
# Up to this many filters x taps, one matrix product per tap is faster on a CPU than a convolution.
_MAX_NARROW_SIZE = 64


class ChainMask:
    """The padding mask of a (length, chains, channels) tensor."""

    def __init__(self, lengths: Tensor, length: int, channels: int) -> None:
        position = torch.arange(length, device=lengths.device)
        weights = (position[:, None] < lengths)[:, :, None].float()
        # Broadcasting over few channels is slow on a CPU, and reading a full mask is slow on a GPU.
        self.weights = weights if weights.is_cuda else weights.repeat(1, 1, channels)
        self.inverse_lengths = lengths.clamp(min=1).reciprocal()[:, None]
        """(chains, 1): the reciprocal of each chain's length."""

    def compute_mean(self, values: Tensor) -> Tensor:
        """Return the (chains, channels) mean over each chain's residues, ignoring the padding."""
        return (values * self.weights).sum(dim=0) * self.inverse_lengths


class CausalLayer(nn.Module):
    """Causal convolution, norm, ReLU and spatial dropout."""

    def __init__(
        self,
        in_channels: int,
        filters: int,
        kernel: int,
        dilation: int,
        norm: Literal["instance", "layer"],
        dropout: float,
    ) -> None:
        super().__init__()
        self.norm, self.dropout, self.dilation = norm, dropout, dilation
        self.is_narrow = filters * kernel <= _MAX_NARROW_SIZE
        self.convolution = nn.Conv2d(in_channels, filters, (1, kernel), dilation=(1, dilation))
        self.gain = nn.Parameter(torch.ones(filters))
        self.shift = nn.Parameter(torch.zeros(filters))

    def forward(self, values: Tensor, mask: ChainMask) -> Tensor:
        gain, shift, weight = self.gain, self.shift, self.convolution.weight
        dropout_mask = None
        if self.training and self.dropout:
            dropout_mask = gain.new_empty(values.shape[1], gain.shape[0])
            dropout_mask.bernoulli_(1 - self.dropout).div_(1 - self.dropout)
        if is_tracing():
            values = _convolve_dilated(values, weight, self.dilation)
        elif self.is_narrow and values.is_cpu:
            convolve: Callable[..., Tensor] = _ConvolutionByTaps.apply
            values = convolve(values, weight, self.dilation)
        else:
            values = _convolve_interleaved(values, weight, self.dilation).float()
        if self.norm == "instance" and is_tracing():
            # Unmasked, the padding of a very short chain would grow in each layer, to infinity.
            centred = (values - mask.compute_mean(values)) * mask.weights
            std = (mask.compute_mean(centred * centred) + _NORM_EPSILON).sqrt()
            return (centred * (gain / std) + shift).relu()
        if self.norm == "instance":
            normalise: Callable[..., Tensor] = _InstanceNorm.apply
            return normalise(values, gain, shift, dropout_mask, mask)
        assert self.convolution.bias is not None
        values = functional.layer_norm(values + self.convolution.bias, gain.shape, gain, shift)
        return values.relu_() if dropout_mask is None else values.relu_() * dropout_mask


def _convolve_causal(values: Tensor, weight: Tensor) -> Tensor:
    """Apply a causal convolution, as a 2-D one on a channels-last image whose rows are residues."""
    if torch.is_autocast_enabled(values.device.type):
        values = values.to(torch.get_autocast_dtype(values.device.type))
    padded = functional.pad(values, (0, 0, 0, 0, weight.shape[3] - 1, 0))
    image = functional.conv2d(padded[None].permute(0, 3, 1, 2), weight.mT)
    return image.permute(0, 2, 3, 1).squeeze(0)


def _convolve_dilated(values: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Apply a dilated causal convolution, in operations that ONNX has at any length."""
    padded = functional.pad(values.permute(1, 2, 0), ((weight.shape[3] - 1) * dilation, 0))
    return functional.conv1d(padded, weight[:, :, 0], dilation=dilation).permute(2, 0, 1)


def _convolve_interleaved(values: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Apply a dilated causal convolution, as an undilated one on `dilation` interleaved chains.

    For some dilations, cuDNN falls back to a kernel that is 1,000 times slower. In bfloat16 on a
    CPU, oneDNN 3.12 computes a dilated kernel's gradient incorrectly, or crashes, with over 28
    chains and a channel count that is over 16 and not a multiple of 16.
    """
    length, n_chains, in_channels = values.shape
    dilation = min(dilation, length)
    if padding := -length % dilation:
        values = functional.pad(values, (0, 0, 0, 0, 0, padding))
    result = _convolve_causal(values.reshape(-1, dilation * n_chains, in_channels), weight)
    result = result.reshape(length + padding, n_chains, -1)
    return result[:length] if padding else result


class _ConvolutionByTaps(torch.autograd.Function):
    """A causal convolution as one matrix product for each tap (position) of the kernel.

    Tap `i` reads the residue `i * dilation` positions earlier.
    """

    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, dilation: int) -> Tensor:
        length, n_chains, in_channels = values.shape
        filters, _, _, kernel = weight.shape
        rows = values.reshape(-1, in_channels)
        taps = (
            weight.view(filters, in_channels, kernel).permute(2, 1, 0).contiguous().unbind()[::-1]
        )
        lags = range(0, min(length, kernel * dilation) * n_chains, dilation * n_chains)
        sums = torch.mm(rows, taps[0])
        for lag, tap in zip(lags[1:], taps[1:], strict=False):
            sums[lag:].addmm_(rows[:-lag], tap)
        context.save_for_backward(rows)
        context.taps, context.lags = taps, lags
        return sums.view(length, n_chains, filters)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (rows,), taps, lags = context.saved_tensors, context.taps, context.lags
        length, n_chains, filters = gradients[0].shape
        grad_sums = gradients[0].reshape(-1, filters)
        grad_taps = [torch.mm(grad_sums.t(), rows)]
        grad_rows = torch.mm(grad_sums, taps[0].t()) if context.needs_input_grad[0] else None
        for lag, tap in zip(lags[1:], taps[1:], strict=False):
            lagged_grad = grad_sums[lag:]
            grad_taps.append(torch.mm(lagged_grad.t(), rows[:-lag]))
            if grad_rows is not None:
                grad_rows[:-lag].addmm_(lagged_grad, tap.t())
        grad_taps += [torch.zeros_like(grad_taps[0]) for _ in taps[len(lags) :]]
        grad_values = None if grad_rows is None else grad_rows.view(length, n_chains, -1)
        return grad_values, torch.stack(grad_taps[::-1], dim=2).unsqueeze(2), None


class _InstanceNorm(torch.autograd.Function):
    """Fused instance norm, ReLU and dropout.

    The norm would cancel the convolution's bias, so the bias is not added.
    """

    @staticmethod
    def forward(
        context: Any,
        values: Tensor,
        gain: Tensor,
        shift: Tensor,
        dropout_mask: Tensor | None,
        mask: ChainMask,
    ) -> Tensor:
        centred = values * mask.weights
        centred.addcmul_(mask.weights, centred.sum(dim=0).mul_(mask.inverse_lengths), value=-1)
        inverse_std = (
            (centred * centred).sum(dim=0).mul_(mask.inverse_lengths).add_(_NORM_EPSILON).rsqrt_()
        )
        scale = inverse_std * gain
        if dropout_mask is not None:
            scale, shift = scale.mul_(dropout_mask), shift * dropout_mask
        result = torch.addcmul(shift, centred, scale).relu_()
        context.save_for_backward(centred, result)
        context.saved_values = inverse_std, scale, dropout_mask, mask
        return result

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        centred, result = context.saved_tensors
        inverse_std, scale, dropout_mask, mask = context.saved_values
        grad_output = torch.ops.aten.threshold_backward.default(gradients[0], result, 0)
        grad_shift = grad_output.sum(dim=0)
        grad_gain = (grad_output * centred).sum(dim=0).mul_(inverse_std)
        grad_output.sub_(grad_shift * mask.inverse_lengths)
        grad_output.addcmul_(
            centred, (grad_gain * inverse_std).mul_(mask.inverse_lengths), value=-1
        )
        grad_values = grad_output.mul_(scale).mul_(mask.weights)
        if dropout_mask is not None:
            grad_gain, grad_shift = grad_gain.mul_(dropout_mask), grad_shift.mul_(dropout_mask)
        return grad_values, grad_gain.sum(dim=0), grad_shift.sum(dim=0), None, None
