"""Layers that models and plug-ins share. All take chains that are padded at the end."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

import torch
from torch import Tensor, nn

from pssp_opt.models.ops import cpu_gru, cuda_rnn
from pssp_opt.models.ops.tracing import is_tracing
from pssp_opt.models.stages import Output


def make_residue_mask(lengths: Tensor, length: int) -> Tensor:
    """Return a (chains, length) mask that is true at residues and false at padding."""
    return torch.arange(length, device=lengths.device) < lengths[:, None]


def compute_reversed_indices(lengths: Tensor, length: int) -> Tensor:
    """Return the (chains, length) indices that reverse each chain. Padding maps to itself."""
    position = torch.arange(length, device=lengths.device)
    reversed_position = lengths[:, None] - 1 - position
    return torch.where(reversed_position >= 0, reversed_position, position)


def reverse_chains(values: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each chain of (chains, length, channels) within its own length."""
    n_chains, length, _ = values.shape
    starts = length * torch.arange(n_chains, device=values.device)[:, None]
    rows = compute_reversed_indices(lengths, length) + starts
    return values.flatten(0, 1).index_select(0, rows.flatten()).view_as(values)


def unfold_windows(values: Tensor, size: int) -> Tensor:
    """Return a (chains, length, size, channels) view of each residue's zero-padded window."""
    padded = nn.functional.pad(values, (0, 0, size // 2, (size - 1) // 2))
    if is_tracing():
        # ONNX export would fix the length of `unfold`.
        return padded[:, torch.arange(values.shape[1])[:, None] + torch.arange(size)]
    return padded.unfold(1, size, 1).transpose(2, 3)


class Recurrent(nn.Module):
    """Stacked LSTM or GRU layers, equal to PyTorch's bidirectional ones on each unpadded chain.

    Packed sequences disable the CPU's fused kernel, and with plain padding the backward direction
    would read the padding first. So each layer is two unidirectional layers, one on reversed
    chains.

    The argument `width` is the input size, and the attribute `width` is the output size.
    """

    def __init__(
        self,
        width: int,
        units: Sequence[int],
        dropout: float = 0.0,
        kind: type[nn.LSTM | nn.GRU] = nn.LSTM,
        bidirectional: bool = True,
    ) -> None:
        super().__init__()
        widths = [width, *((1 + bidirectional) * n for n in units)]
        sizes = list(zip(widths, units, strict=False))
        self.width = widths[-1]
        self.forwards = nn.ModuleList(kind(i, n, batch_first=True) for i, n in sizes)
        self.backwards = nn.ModuleList(
            kind(i, n, batch_first=True) for i, n in sizes if bidirectional
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, values: Tensor, lengths: Tensor) -> Tensor:
        for layer in zip_longest(self.forwards, self.backwards):
            directions = [direction for direction in layer if direction is not None]
            if values.is_cuda:
                mask = make_residue_mask(lengths, values.shape[1])
                values = cuda_rnn.run_cudnn_layer(directions, values, mask)
            elif len(directions) == 1:
                (values,) = _run_cpu_layers(directions, [values])
            else:
                inputs = [values, reverse_chains(values, lengths)]
                forward, backward = _run_cpu_layers(directions, inputs)
                values = torch.cat([forward, reverse_chains(backward, lengths)], dim=2)
        dropped: Tensor = self.dropout(values)
        return dropped


def _run_cpu_layers(layers: Sequence[nn.Module], inputs: Sequence[Tensor]) -> list[Tensor]:
    if inputs[0].is_cpu and isinstance(layers[0], nn.GRU) and not is_tracing():
        with torch.autocast("cpu", enabled=False):
            return cpu_gru.run_stacked_grus(layers, [values.float() for values in inputs])
    return [layer(values)[0] for layer, values in zip(layers, inputs, strict=True)]


class FeatureHead(nn.Module):
    """A dense layer of features for later stages, and the classifier that trains them.

    `width` is the number of input channels, and `states` the number of classes.
    """

    def __init__(self, width: int, n_features: int, states: int) -> None:
        super().__init__()
        self.features = nn.Linear(width, n_features)
        self.classifier = nn.Linear(n_features, states)

    def forward(self, values: Tensor) -> Output:
        features = self.features(values)
        return Output(features, self.classifier(features))


class DenseHead(nn.Module):
    """Dropout, dense layers with ReLU, and a classifier."""

    def __init__(
        self, in_channels: int, units: Sequence[int], state_count: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.dense = nn.Sequential(nn.Dropout(dropout))
        for sizes in pairwise([in_channels, *units]):
            self.dense.extend(nn.Sequential(nn.Linear(*sizes), nn.ReLU()))
        self.classifier = nn.Linear(units[-1], state_count)

    def forward(self, values: Tensor) -> Output:
        features = self.dense(values)
        return Output(features, self.classifier(features))
