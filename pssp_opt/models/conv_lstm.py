"""ConvLSTM: residual blocks of a convolution and a BiLSTM, trained as one stage."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from pssp_opt.models.convolutions import Convolution, make_float_mask
from pssp_opt.models.layers import Recurrent
from pssp_opt.models.settings import MAX_LAYERS, MAX_WIDTH, MAX_WINDOW, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage


@dataclass(frozen=True, kw_only=True)
class ConvLstmSettings(GradientSettings):
    """Hyperparameters of the ConvLSTM network."""

    units: int = setting(
        64, "LSTM units in each direction; a block is twice as wide", low=1, high=MAX_WIDTH
    )
    blocks: int = setting(3, "Blocks of a convolution and a BiLSTM", low=1, high=MAX_LAYERS)
    reach: int = setting(
        2, "Residues that a convolution reads on each side", low=0, high=MAX_WINDOW
    )
    input_dropout: float = setting(0.0, "Dropout of the inputs, for embeddings", low=0, below=1)
    dropout: float = setting(0.1, "Dropout of each residual branch", low=0, below=1)


class _Block(nn.Module):
    def __init__(self, settings: ConvLstmSettings) -> None:
        super().__init__()
        channels = 2 * settings.units
        self.local_norm, self.distant_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.convolution = Convolution(channels, channels, 2 * settings.reach + 1)
        self.mix = nn.Sequential(nn.Linear(channels, channels), nn.Dropout(settings.dropout))
        self.bilstm = Recurrent(channels, (settings.units,), settings.dropout)

    def forward(self, values: Tensor, lengths: Tensor, mask: Tensor) -> Tensor:
        local = self.convolution(self.local_norm(values) * mask)
        values = values + self.mix(functional.gelu(local))
        result: Tensor = values + self.bilstm(self.distant_norm(values), lengths)
        return result


class ConvLstm(Network):
    """Residual blocks of a convolution and a BiLSTM, then a dense layer."""

    is_recordable = accepts_empty_chains = True

    def __init__(self, settings: ConvLstmSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = hidden_width = 2 * settings.units
        self.stem = nn.Sequential(
            nn.Dropout(settings.input_dropout), nn.Linear(in_channels, hidden_width)
        )
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.blocks))
        self.dense = nn.Sequential(
            nn.LayerNorm(hidden_width), nn.Linear(hidden_width, hidden_width), nn.GELU()
        )
        self.classifier = nn.Linear(hidden_width, state_count)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        values, mask = self.stem(inputs).float(), make_float_mask(inputs, lengths)
        for block in self.blocks:
            values = block(values, lengths, mask)
        features = self.dense(values)
        return Output(features, self.classifier(features))


_STAGE = Stage(
    "conv_lstm",
    ConvLstmSettings,
    ConvLstm,
    reads=(INPUTS,),
    tuned=("units", "blocks", "dropout", "learning_rate"),
    good_rates={"adam": 0.003, "muon": 0.0094},
)
MODEL = Model((_STAGE,))
