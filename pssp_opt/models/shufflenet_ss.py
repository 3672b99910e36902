"""ShuffleNet_SS: a light CNN with a margin loss (Yang et al. 2022, Knowl-Based Syst 237:107771).

Differences from the paper: margins come from the training labels, not from the authors' table, and
the loss also applies to three states. It trains with Adam, not AdamW.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from pssp_opt.models.convolutions import ConvolutionUnit, make_float_mask
from pssp_opt.models.settings import MAX_LAYERS, MAX_WIDTH, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage

_COSINE_SCALE = 16
# As in the authors' table, the margin of pi helices does not exceed that of bridges.
_MIN_STATE_FREQUENCY = 0.01


@dataclass(frozen=True, kw_only=True)
class ShuffleSettings(GradientSettings):
    """Hyperparameters of the ShuffleNet_SS network."""

    filters: int = setting(192, "Channels in each half of a block", low=1, high=MAX_WIDTH)
    blocks: int = setting(10, "Shuffle blocks", low=1, high=MAX_LAYERS)
    dropout: float = setting(0.2, "Dropout after each block", low=0, below=1)
    margin: float = setting(1.0, "The rarest state's margin in the loss; 0 is cross-entropy", low=0)


class _Block(nn.Module):
    """Convolves one half of the channels, then interleaves the halves."""

    def __init__(self, half: int, dropout: float) -> None:
        super().__init__()
        self.first = ConvolutionUnit(half, half, 1, activation=functional.mish)
        self.depthwise = ConvolutionUnit(half, half, 3, activation=nn.Identity(), groups=half)
        self.last = ConvolutionUnit(half, half, 1, dropout, functional.mish)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        bypassed, convolved = values.chunk(2, dim=2)
        for layer in (self.first, self.depthwise, self.last):
            convolved = layer(convolved, mask)
        # A plain shuffle would leave the first channel out of every block.
        return torch.stack([convolved, bypassed], dim=3).flatten(2)


class ShuffleNet(Network):
    """The ShuffleNet_SS network (Yang et al. 2022): shuffle blocks, with a margin loss."""

    is_recordable = accepts_empty_chains = True

    margins: Tensor

    def __init__(self, settings: ShuffleSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = channels = 2 * settings.filters
        self.largest_margin = settings.margin
        self.layers = nn.ModuleList(
            [
                ConvolutionUnit(in_channels, channels, 3, settings.dropout, functional.mish),
                *(_Block(settings.filters, settings.dropout) for _ in range(settings.blocks)),
                ConvolutionUnit(channels, channels, 1, settings.dropout, functional.mish),
            ]
        )
        self.directions = nn.Parameter(torch.randn(state_count, channels))
        self.register_buffer("margins", torch.zeros(state_count), persistent=False)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        values, mask = inputs, make_float_mask(inputs, lengths)
        for layer in self.layers:
            values = layer(values, mask)
        cosines = functional.normalize(values, dim=2) @ functional.normalize(self.directions).T
        return Output(values, _COSINE_SCALE * cosines)

    def note_state_shares(self, shares: Tensor) -> None:
        """Set label-distribution-aware margins (Cao et al. 2019), scaled as frequency^-1/4."""
        margins = shares.clamp(min=_MIN_STATE_FREQUENCY) ** -0.25
        self.margins.copy_(self.largest_margin * margins / margins.max())

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        is_observed = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
        return super().loss(logits - self.margins * is_observed, labels)


_STAGE = Stage(
    "shufflenet",
    ShuffleSettings,
    ShuffleNet,
    reads=(INPUTS,),
    tuned=("filters", "blocks", "dropout", "learning_rate"),
    good_rates={"adam": 0.0069},
)
MODEL = Model((_STAGE,))
