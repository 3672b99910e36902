"""DeepACLSTM: asymmetric convolutions, then a BiLSTM (Guo et al. 2019, BMC Bioinformatics 20:341).

Differences from the paper: the first convolution reads the one-hot residue, not an embedding of it,
which is the same linear map. One dropout rate replaces 0.5 and 0.4, and the LSTMs have none.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pssp_opt.models.convolutions import make_float_mask
from pssp_opt.models.layers import DenseHead, Recurrent, unfold_windows
from pssp_opt.models.settings import MAX_WIDTH, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage

_KERNEL = 3


@dataclass(frozen=True, kw_only=True)
class DeepAclstmSettings(GradientSettings):
    """Hyperparameters of the DeepACLSTM network."""

    filters: int = setting(42, "Filters across a residue's inputs", low=1, high=MAX_WIDTH)
    chain_filters: int = setting(
        42, "3 x 1 filters along the chain, shared by all channels", low=1, high=MAX_WIDTH
    )
    local: int = setting(400, "Units in the dense layer of local features", low=1, high=MAX_WIDTH)
    units: int = setting(300, "LSTM units in each direction of two layers", low=1, high=MAX_WIDTH)
    dense: int = setting(600, "Units in the last dense layer", low=1, high=MAX_WIDTH)
    dropout: float = setting(0.5, "Dropout before each dense layer", low=0, below=1)


class DeepAclstm(Network):
    """The DeepACLSTM network (Guo et al. 2019): asymmetric convolutions, then a BiLSTM."""

    is_recordable = accepts_empty_chains = True

    def __init__(self, settings: DeepAclstmSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = settings.dense
        self.across = nn.Linear(in_channels, settings.filters)
        self.along = nn.Linear(_KERNEL, settings.chain_filters)
        self.dropout = nn.Dropout(settings.dropout)
        self.local = nn.Linear(settings.filters * settings.chain_filters, settings.local)
        self.lstms = Recurrent(settings.local, (settings.units,) * 2)
        self.head = DenseHead(
            settings.local + 2 * settings.units, (settings.dense,), state_count, settings.dropout
        )

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        across = self.across(inputs).relu() * make_float_mask(inputs, lengths)
        along = self.along(unfold_windows(across, _KERNEL).transpose(2, 3)).relu()
        local = self.local(self.dropout(along.flatten(2))).relu()
        output: Output = self.head(torch.cat([local, self.lstms(local, lengths)], dim=2))
        return output


_STAGE = Stage(
    "deepaclstm",
    DeepAclstmSettings,
    DeepAclstm,
    reads=(INPUTS,),
    tuned=("local", "units", "dropout", "learning_rate"),
    good_rates={"adam": 0.0084},
)
MODEL = Model((_STAGE,))
