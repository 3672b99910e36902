"""DCRNN: multi-scale convolutions, then stacked BiGRUs (Li and Yu 2016, arXiv:1604.07176).

Differences from the paper: it does not predict solvent accessibility, and is one network, not ten.
A dense layer over all inputs replaces the residue embedding. Convolutions are normalised once, not
twice, and dropout is applied only before the dense layers.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pssp_opt.models.convolutions import ConvolutionUnit, make_float_mask
from pssp_opt.models.layers import DenseHead, Recurrent
from pssp_opt.models.settings import MAX_LAYERS, MAX_WIDTH, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage

_KERNELS = (3, 7, 11)


@dataclass(frozen=True, kw_only=True)
class DcrnnSettings(GradientSettings):
    """Hyperparameters of the DCRNN network."""

    embedding: int = setting(
        70, "Features of a residue before the convolutions", low=1, high=MAX_WIDTH
    )
    filters: int = setting(64, "Filters for each of the kernels 3, 7 and 11", low=1, high=MAX_WIDTH)
    units: int = setting(300, "GRU units in each direction", low=1, high=MAX_WIDTH)
    layers: int = setting(3, "Bidirectional GRU layers", low=1, high=MAX_LAYERS)
    dense: int = setting(300, "Units in each of the two dense layers", low=1, high=MAX_WIDTH)
    dropout: float = setting(0.5, "Dropout before the dense layers", low=0, below=1)


class Dcrnn(Network):
    """The DCRNN network (Li and Yu 2016): multi-scale convolutions, then stacked BiGRUs."""

    is_recordable = accepts_empty_chains = True

    def __init__(self, settings: DcrnnSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = settings.dense
        self.embedding = nn.Linear(in_channels, settings.embedding)
        self.scales = nn.ModuleList(
            ConvolutionUnit(settings.embedding, settings.filters, kernel) for kernel in _KERNELS
        )
        n_local = len(_KERNELS) * settings.filters
        self.grus = Recurrent(n_local, (settings.units,) * settings.layers, kind=nn.GRU)
        self.head = DenseHead(
            n_local + 2 * settings.units, (settings.dense,) * 2, state_count, settings.dropout
        )

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        mask = make_float_mask(inputs, lengths)
        embedded = self.embedding(inputs) * mask
        local = torch.cat([scale(embedded, mask) for scale in self.scales], dim=2)
        output: Output = self.head(torch.cat([local, self.grus(local, lengths)], dim=2))
        return output


_STAGE = Stage(
    "dcrnn",
    DcrnnSettings,
    Dcrnn,
    reads=(INPUTS,),
    version=2,
    tuned=("filters", "units", "dropout", "learning_rate"),
    good_rates={"adam": 0.0056},
)
MODEL = Model((_STAGE,))
