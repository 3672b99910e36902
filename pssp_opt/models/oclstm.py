"""OCLSTM: an optimised window CNN, then a BiLSTM (PLoS ONE, 2021)."""

from dataclasses import dataclass

from torch import Tensor, nn

from pssp_opt.models.layers import Recurrent
from pssp_opt.models.settings import MAX_WIDTH, GradientSettings, setting
from pssp_opt.models.stages import Model, Network, Output, Stage
from pssp_opt.models.window_cnn import CnnSettings, WindowCnn


@dataclass(frozen=True, kw_only=True)
class BilstmSettings(GradientSettings):
    """Hyperparameters of OCLSTM's BiLSTM."""

    units1: int = setting(1000, "Units in each direction of the first layer", low=1, high=MAX_WIDTH)
    units2: int = setting(800, "Units in each direction of the second layer", low=1, high=MAX_WIDTH)
    dropout: float = setting(0.0, "Dropout after the second layer", low=0, below=1)


class BilstmClassifier(Network):
    """OCLSTM's second stage: two BiLSTM layers over the CNN's features, then a classifier."""

    is_recordable = accepts_empty_chains = supports_float16 = True

    def __init__(self, settings: BilstmSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = 2 * settings.units2
        self.bilstm = Recurrent(in_channels, (settings.units1, settings.units2), settings.dropout)
        self.classifier = nn.Linear(self.n_features, state_count)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        features = self.bilstm(inputs, lengths)
        return Output(features, self.classifier(features))


MODEL = Model(
    stages=(
        Stage(
            "cnn",
            CnnSettings,
            WindowCnn,
            reads=("pssm",),
            tuned=("depth", "learning_rate", "momentum", "l2"),
            good_rates={"sgd": 0.066},
            good_values={"depth": 2, "l2": 1e-6},
        ),
        Stage(
            "bilstm",
            BilstmSettings,
            BilstmClassifier,
            reads=("cnn",),
            tuned=("units1", "units2"),
            good_rates={"adam": 0.0056},
        ),
    )
)
