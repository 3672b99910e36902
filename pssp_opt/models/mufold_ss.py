"""MUFOLD-SS: inception inside inception, or Deep3I (Fang, Shang and Xu 2018, Proteins 86:592).

Differences from the paper: it reads the study's inputs, with no physico-chemical properties and no
second profile. There is no second network to refine the predicted states. Dropout follows each
inception module, not each convolution.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pssp_opt.models.convolutions import ConvolutionUnit, make_float_mask
from pssp_opt.models.layers import DenseHead
from pssp_opt.models.settings import MAX_LAYERS, MAX_WIDTH, GradientSettings, setting
from pssp_opt.models.stages import INPUTS, Model, Network, Output, Stage

# For each of three branches: the kernels in an inception module, and the modules in a Deep3I block.
_KERNELS = ((1,), (1, 3), (1, 3, 3, 3))
_MODULES = (1, 2, 4)


@dataclass(frozen=True, kw_only=True)
class MufoldSettings(GradientSettings):
    """Hyperparameters of the MUFOLD-SS network."""

    filters: int = setting(100, "Filters in a convolution", low=1, high=MAX_WIDTH)
    blocks: int = setting(2, "Deep3I blocks", low=1, high=MAX_LAYERS)
    dense: int = setting(256, "Units in the dense layer", low=1, high=MAX_WIDTH)
    dropout: float = setting(0.4, "Dropout after each inception module", low=0, below=1)


class _Branches(nn.Module):
    """Parallel sequences of layers on one input, with concatenated outputs."""

    def __init__(self, branches: Sequence[Sequence[nn.Module]], dropout: float = 0.0) -> None:
        super().__init__()
        self.branches = nn.ModuleList(map(nn.ModuleList, branches))
        self._layers: Sequence[Sequence[Callable[[Tensor, Tensor], Tensor]]] = branches
        self.dropout = nn.Dropout(dropout)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        outputs = []
        for layers in self._layers:
            values = inputs
            for layer in layers:
                values = layer(values, mask)
            outputs.append(values)
        concatenated: Tensor = self.dropout(torch.cat(outputs, dim=2))
        return concatenated


def _build_inception_module(in_channels: int, settings: MufoldSettings) -> _Branches:
    filters = settings.filters
    branches = [
        [ConvolutionUnit(filters if n else in_channels, filters, k) for n, k in enumerate(kernels)]
        for kernels in _KERNELS
    ]
    return _Branches(branches, settings.dropout)


def _build_deep3i_block(in_channels: int, settings: MufoldSettings) -> _Branches:
    inner = len(_KERNELS) * settings.filters
    return _Branches(
        [
            [_build_inception_module(inner if n else in_channels, settings) for n in range(count)]
            for count in _MODULES
        ]
    )


class Mufold(Network):
    """The MUFOLD-SS network (Fang, Shang and Xu 2018): blocks of nested inception modules."""

    is_recordable = accepts_empty_chains = True

    def __init__(self, settings: MufoldSettings, in_channels: int, state_count: int) -> None:
        super().__init__()
        self.n_features = settings.dense
        block_width = len(_MODULES) * len(_KERNELS) * settings.filters
        blocks = [
            _build_deep3i_block(block_width if n else in_channels, settings)
            for n in range(settings.blocks)
        ]
        self.body = _Branches([[*blocks, ConvolutionUnit(block_width, settings.filters, 11)]])
        self.head = DenseHead(settings.filters, (settings.dense,), state_count)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        output: Output = self.head(self.body(inputs, make_float_mask(inputs, lengths)))
        return output


_STAGE = Stage(
    "mufold",
    MufoldSettings,
    Mufold,
    reads=(INPUTS,),
    tuned=("filters", "blocks", "dropout", "learning_rate"),
    good_rates={"adam": 0.01},
)
MODEL = Model((_STAGE,))
