"""Convolutions along the chain, on (chains, length, channels), that are invariant to padding."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pssp_opt.models.layers import make_residue_mask, unfold_windows

_MOMENTUM, _EPSILON = 0.1, 1e-5


def make_float_mask(inputs: Tensor, lengths: Tensor) -> Tensor:
    """Return a (chains, length, 1) mask that is one at residues and zero at padding."""
    return make_residue_mask(lengths, inputs.shape[1]).unsqueeze(2).float()


class Convolution(nn.Conv2d):
    """A convolution along the chain that preserves its length.

    `width` and `filters` are the input and output channel counts. `kernel` must be odd, and the
    input must be zero at padded positions.
    """

    def __init__(self, width: int, filters: int, kernel: int, groups: int = 1) -> None:
        super().__init__(width, filters, (1, kernel), padding=(0, kernel // 2), groups=groups)

    def forward(self, values: Tensor) -> Tensor:
        if self.kernel_size[1] == 1 and self.groups == 1:
            return functional.linear(values, self.weight.flatten(1), self.bias)
        if self.groups > 1 and values.is_cuda:
            return self._convolve_grouped(values)
        # (chains, length, channels) is a one-row channels-last image, so this does not copy.
        image = values.contiguous().unsqueeze(1).permute(0, 3, 1, 2)
        return super().forward(image).permute(0, 2, 3, 1).squeeze(1)

    def _convolve_grouped(self, values: Tensor) -> Tensor:
        """Apply a grouped convolution without cuDNN, which compiles for a second per shape."""
        assert self.bias is not None
        windows = unfold_windows(values, self.kernel_size[1]).unflatten(3, (self.groups, -1))
        weight = self.weight[:, :, 0].unflatten(0, (self.groups, -1))
        if self.groups == self.in_channels:
            sums = (windows * weight[:, :, 0].permute(2, 0, 1)).sum(dim=2)
        else:
            sums = torch.einsum("cltgi,goit->clgo", windows, weight)
        return torch.add(sums.flatten(2), self.bias)


class MaskedBatchNorm(nn.Module):
    """Batch norm over `width` channels. Padding is not in its statistics, and outputs zero."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        values, mean, variance = values.float(), self.mean, self.variance
        if self.training:
            with torch.autocast(values.device.type, enabled=False):
                mean_weights = mask.flatten() / mask.sum()
                mean = mean_weights @ values.flatten(0, 1)
                variance = mean_weights @ (values - mean).square().flatten(0, 1)
            self.mean.lerp_(mean.detach(), _MOMENTUM)
            self.variance.lerp_(variance.detach(), _MOMENTUM)
        scale = self.gain * (variance + _EPSILON).rsqrt()
        return torch.addcmul(self.shift - mean * scale, values, scale) * mask


class ConvolutionUnit(nn.Module):
    """Convolution from `width` to `filters` channels, activation, batch norm and dropout."""

    def __init__(
        self,
        width: int,
        filters: int,
        kernel: int,
        dropout: float = 0.0,
        activation: Callable[[Tensor], Tensor] = functional.relu,
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.convolution = Convolution(width, filters, kernel, groups)
        self.activation = activation
        self.norm = MaskedBatchNorm(filters)
        self.dropout = nn.Dropout(dropout)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        result: Tensor = self.dropout(self.norm(self.activation(self.convolution(values)), mask))
        return result
