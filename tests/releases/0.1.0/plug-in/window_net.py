from dataclasses import dataclass

from pssp_opt.models.convolutions import Convolution
from pssp_opt.models.layers import FeatureHead
from pssp_opt.models.settings import GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Stage


@dataclass(frozen=True, kw_only=True)
class Settings(GradientSettings):
    filters: int = setting(32, "Filters over a window of 15 residues", low=1)


class WindowNet(Network):
    def __init__(self, settings, width, states):
        super().__init__()
        self.n_features = 16
        self.window = Convolution(width, settings.filters, 15)
        self.head = FeatureHead(settings.filters, self.n_features, states)

    def forward(self, inputs, lengths):
        return self.head(self.window(inputs).relu())


MODEL = Model(
    (Stage("window", Settings, WindowNet, reads=(INPUTS,), tuned=("filters", "learning_rate")),)
)
