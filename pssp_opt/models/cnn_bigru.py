"""CNN_BIGRU: densely connected convolutions and a BiGRU (Drori et al. 2018, arXiv:1811.07143).

Differences from the paper: there is no learnt embedding beside the one-hot residue, since the first
convolutions can learn one. It trains with Adam, not Nadam, and has no separate penalty on recurrent
weights.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pssp_opt.models.convolutions import ConvolutionUnit, make_float_mask
from pssp_opt.models.layers import DenseHead, Recurrent
from pssp_opt.models.settings import MAX_LAYERS, MAX_WIDTH, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage


@dataclass(frozen=True, kw_only=True)
class CnnBigruSettings(GradientSettings):
    """Hyperparameters of the CNN_BIGRU network."""

    filters: int = setting(
        64,
        "Filters per block. The initial kernels 3, 7 and 11 have 1/2, 1 and 2 times as many",
        low=2,
        high=MAX_WIDTH,
    )
    blocks: int = setting(
        3, "Blocks of kernel 11, each reading all earlier outputs", low=1, high=MAX_LAYERS
    )
    units: int = setting(256, "GRU units in each direction", low=1, high=MAX_WIDTH)
    dense: int = setting(
        128, "Units in the first dense layer; the second has half", low=2, high=MAX_WIDTH
    )
    dropout: float = setting(0.5, "Dropout after each convolution", low=0, below=1)


class CnnBigru(Network):
    """The CNN_BIGRU network (Drori et al. 2018): densely connected convolutions, then a BiGRU."""

    is_recordable = accepts_empty_chains = True

    def __init__(self, settings: CnnBigruSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        filters, dropout = settings.filters, settings.dropout
        sizes = {3: filters // 2, 7: filters, 11: 2 * filters}
        self.scales = nn.ModuleList(
            ConvolutionUnit(in_channels, n, k, dropout) for k, n in sizes.items()
        )
        in_channels += sum(sizes.values())
        self.blocks = nn.ModuleList(
            ConvolutionUnit(in_channels + index * filters, filters, 11, dropout)
            for index in range(settings.blocks)
        )
        self.gru = Recurrent(
            in_channels + settings.blocks * filters, (settings.units,), kind=nn.GRU
        )
        self.n_features = settings.dense // 2
        self.head = DenseHead(2 * settings.units, (settings.dense, self.n_features), state_count)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        mask = make_float_mask(inputs, lengths)
        values = torch.cat([inputs, *(scale(inputs, mask) for scale in self.scales)], dim=2)
        for block in self.blocks:
            values = torch.cat([values, block(values, mask)], dim=2)
        output: Output = self.head(self.gru(values, lengths))
        return output


_STAGE = Stage(
    "cnn_bigru",
    CnnBigruSettings,
    CnnBigru,
    reads=(INPUTS,),
    tuned=("filters", "units", "dropout", "learning_rate"),
    good_rates={"adam": 0.0058},
)
MODEL = Model((_STAGE,))
