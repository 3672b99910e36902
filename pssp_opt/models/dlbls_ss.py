"""DLBLS_SS: a BLSTM, a SEBTCN, then a broad learning system (RSC Advances 2022, 12:33479)."""

from dataclasses import dataclass, replace

from torch import Tensor, nn

from pssp_opt.models.bls import BlsSettings, BroadLearningSystem
from pssp_opt.models.layers import FeatureHead, Recurrent
from pssp_opt.models.sebtcn import SEBTCN_STAGE
from pssp_opt.models.settings import MAX_LAYERS, MAX_WIDTH, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage


@dataclass(frozen=True, kw_only=True)
class BlstmSettings(GradientSettings):
    """Hyperparameters of DLBLS_SS's bidirectional LSTM (BLSTM)."""

    units: int = setting(2500, "Units in each direction of a layer", low=1, high=MAX_WIDTH)
    layers: int = setting(2, "Layers", low=1, high=MAX_LAYERS)
    bidirectional: bool = setting(True, "If false, the stage is the paper's LSTM")
    input_dropout: float = setting(0.0, "Dropout of the inputs, for embeddings", low=0, below=1)
    dropout: float = setting(0.2, "Dropout after the last layer", low=0, below=1)
    features: int = setting(20, "Features passed to later stages", low=1, high=MAX_WIDTH)
    learning_rate: float = 1e-4


class Blstm(Network):
    """DLBLS_SS's first stage: stacked BiLSTM layers, whose features the later stages read."""

    is_recordable = accepts_empty_chains = supports_float16 = True

    def __init__(self, settings: BlstmSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = settings.features
        self.input_dropout = nn.Dropout(settings.input_dropout)
        units = (settings.units,) * settings.layers
        self.bilstm = Recurrent(
            in_channels, units, settings.dropout, nn.LSTM, settings.bidirectional
        )
        self.head = FeatureHead(self.bilstm.width, settings.features, state_count)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        output: Output = self.head(self.bilstm(self.input_dropout(inputs), lengths))
        return output


MODEL = Model(
    stages=(
        Stage(
            "blstm",
            BlstmSettings,
            Blstm,
            reads=(INPUTS,),
            tuned=("units", "learning_rate"),
            good_rates={"adam": 0.013},
        ),
        replace(SEBTCN_STAGE, reads=(INPUTS, "blstm")),
        Stage(
            "bls",
            BlsSettings,
            BroadLearningSystem,
            reads=("blstm", "sebtcn"),
            tuned=("feature_nodes", "enhancement_nodes"),
            nested="enhancement_nodes",
        ),
    )
)
