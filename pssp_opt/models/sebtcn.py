"""DLBLS_SS's second stage: temporal convolutions with channel attention, in both directions."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from pssp_opt.models.layers import FeatureHead, compute_reversed_indices
from pssp_opt.models.ops.causal_layer import CausalLayer, ChainMask
from pssp_opt.models.settings import MAX_WIDTH, MAX_WINDOW, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage

_CONVOLUTIONS_IN_BLOCK = 3


@dataclass(frozen=True, kw_only=True)
class SebtcnSettings(GradientSettings):
    """Hyperparameters of DLBLS_SS's temporal convolutional network (SEBTCN)."""

    blocks: int = setting(4, "Residual blocks in a SETCN, dilated by 1, 2, 4, ...", low=1, high=12)
    filters: int = setting(512, "Filters in a convolution", low=1, high=MAX_WIDTH)
    kernel: int = setting(7, "Residues that a convolution reads", low=1, high=MAX_WINDOW)
    norm: Literal["instance", "layer"] = setting(
        "instance", "`instance` as in the paper, `layer` as in its authors' code"
    )
    dropout: float = setting(
        0.005, "Fraction of channels dropped after a convolution", low=0, below=1
    )
    reduction: int = setting(
        4, "The attention's hidden layer has filters / reduction units", low=1, high=MAX_WIDTH
    )
    bidirectional: bool = setting(True, "If false, the stage is the paper's SETCN")
    features: int = setting(20, "Features passed to the BLS", low=1, high=MAX_WIDTH)


class _ResidualBlock(nn.Module):
    def __init__(
        self, in_channels: int, dilation: int, settings: SebtcnSettings, *, attention: bool
    ) -> None:
        super().__init__()
        filters = settings.filters
        self.layers = nn.ModuleList(
            CausalLayer(
                filters if index else in_channels,
                filters,
                settings.kernel,
                dilation,
                settings.norm,
                settings.dropout,
            )
            for index in range(_CONVOLUTIONS_IN_BLOCK)
        )
        self.excitation = None
        if attention:
            hidden = max(1, filters // settings.reduction)
            self.excitation = nn.Sequential(
                nn.Linear(filters, hidden), nn.ReLU(), nn.Linear(hidden, filters), nn.Sigmoid()
            )
        self.skip = nn.Identity() if in_channels == filters else nn.Linear(in_channels, filters)

    def forward(self, inputs: Tensor, mask: ChainMask) -> Tensor:
        values = inputs
        for layer in self.layers:
            values = layer(values, mask)
        if self.excitation is not None:
            gate = self.excitation(mask.compute_mean(values))
            return torch.addcmul(self.skip(inputs), values, gate).relu_()
        return torch.relu_(values + self.skip(inputs))


class _Setcn(nn.Module):
    def __init__(self, in_channels: int, settings: SebtcnSettings) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            _ResidualBlock(settings.filters if n else in_channels, 2**n, settings, attention=True)
            for n in range(settings.blocks)
        )

    def forward(self, values: Tensor, mask: ChainMask) -> Tensor:
        for block in self.blocks:
            values = block(values, mask)
        return values


class Sebtcn(Network):
    """DLBLS_SS's second stage: a SETCN in each direction, then the paper's 1DCov block.

    A SETCN is a temporal convolutional network with squeeze-and-excitation channel attention. All
    three parts train together here, whereas the authors' code trains them separately.
    """

    is_recordable = accepts_empty_chains = supports_float16 = True

    def __init__(self, settings: SebtcnSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = settings.features
        self.forwards = _Setcn(in_channels, settings)
        self.backwards = _Setcn(in_channels, settings) if settings.bidirectional else None
        self.one_d_cov = _ResidualBlock(settings.filters, 1, settings, attention=False)
        self.head = FeatureHead(settings.filters, settings.features, state_count)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        if inputs.is_cpu and self.one_d_cov.layers[0].is_narrow:
            # Casting to bfloat16 would take longer than it saves.
            with torch.autocast("cpu", enabled=False):
                return self._compute_output(inputs, lengths)
        return self._compute_output(inputs, lengths)

    def _compute_output(self, inputs: Tensor, lengths: Tensor) -> Output:
        # Causal convolutions never read the padding, so only the means need a mask.
        mask = ChainMask(lengths, inputs.shape[1], self.head.features.in_features)
        values = inputs.transpose(0, 1).contiguous()
        summed = self.forwards(values, mask)
        if self.backwards is not None:
            reversed_rows = _compute_reversed_rows(lengths, values.shape[0])
            summed = summed + _gather_rows(
                self.backwards(_gather_rows(values, reversed_rows), mask), reversed_rows
            )
        features, logits = self.head(self.one_d_cov(summed, mask))
        return Output(features.transpose(0, 1), logits.transpose(0, 1))


def _compute_reversed_rows(lengths: Tensor, length: int) -> Tensor:
    """Return the row indices that reverse each chain of a (length, chains, channels) tensor."""
    chains = torch.arange(len(lengths), device=lengths.device)
    return (compute_reversed_indices(lengths, length).T * len(lengths) + chains).flatten()


def _gather_rows(values: Tensor, rows: Tensor) -> Tensor:
    return values.flatten(0, 1).index_select(0, rows).view_as(values)


SEBTCN_STAGE = Stage(
    "sebtcn",
    SebtcnSettings,
    Sebtcn,
    reads=(INPUTS,),
    tuned=("blocks", "filters", "learning_rate"),
    good_rates={"adam": 0.011},
)
MODEL = Model((SEBTCN_STAGE,))
"""The stage with no BLSTM before it, as in the paper's ablation."""
