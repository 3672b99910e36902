"""OCLSTM's first stage: a 2-D CNN over each residue's window of the PSSM."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from pssp_opt.models.layers import FeatureHead, make_residue_mask, unfold_windows
from pssp_opt.models.ops.fourier import convolve_fourier
from pssp_opt.models.ops.shared_windows import widen_windows
from pssp_opt.models.ops.tracing import is_tracing
from pssp_opt.models.settings import MAX_LAYERS, MAX_WIDTH, MAX_WINDOW, GradientSettings, setting
from pssp_opt.models.stages import INPUT_WIDTHS, PASSES_PER_STEP, Network, Output
from pssp_opt.utils.errors import UserError

_CHUNK_WINDOWS = 2048
# Training keeps every activation, so smaller chunks would only add kernel launches.
_GPU_TRAINING_CHUNK_WINDOWS = 8192
_GPU_CHANNEL_ALIGNMENT = 32
_MIN_FOURIER_KERNEL = 7


@dataclass(frozen=True, kw_only=True)
class CnnSettings(GradientSettings):
    """Hyperparameters of OCLSTM's window CNN."""

    window: int = setting(19, "Residues in a window; odd", low=3, high=MAX_WINDOW)
    form: Literal["window", "chain"] = setting(
        "window", "Convolve each window, as the paper does, or the whole chain once"
    )
    sections: int = setting(
        2, "Groups of convolutions, each followed by 2 x 2 pooling", low=1, high=MAX_LAYERS
    )
    depth: int = setting(4, "Convolutions in a section", low=1, high=MAX_LAYERS)
    width: int = setting(
        256,
        "A convolution has round(width / sqrt(depth)) filters",
        low=1,
        high=MAX_WIDTH,
        when={"section_filters": lambda filters: not filters},
    )
    kernel: int = setting(
        3,
        "Side of a square kernel",
        low=1,
        high=MAX_WINDOW,
        when={"section_kernels": lambda kernels: not kernels},
    )
    section_filters: tuple[int, ...] = setting(
        (), "Each section's filters; overrides width", low=1, high=MAX_WIDTH
    )
    section_kernels: tuple[int, ...] = setting(
        (), "Each section's kernel; overrides kernel", low=1, high=MAX_WINDOW
    )
    pooling: Literal["max", "average"] = setting("max", "Pooling function")
    features: int = setting(50, "Features passed to the BiLSTM", low=1, high=MAX_WIDTH)
    optimizer: Literal["adam", "sgd"] = "sgd"
    learning_rate: float = 0.0041
    momentum: float = 0.872
    l2: float = 4.52e-4
    gradient_clip: float | None = None
    batch_residues: int = 500

    def __post_init__(self) -> None:
        if self.window % 2 == 0:
            raise UserError(f"window must be odd, so that it has a centre, not {self.window}.")
        if min(self.window, INPUT_WIDTHS["pssm"]) >> self.sections == 0:
            raise UserError(
                f"{self.sections} sections pool a {self.window} x 20 window down to nothing. "
                "Use fewer sections or a larger window."
            )
        for name in ("section_filters", "section_kernels"):
            if len(getattr(self, name)) not in (0, self.sections):
                raise UserError(
                    f"{name} needs one value for each of {self.sections} sections, "
                    f"not {list(getattr(self, name))}."
                )


class WindowCnn(Network):
    """OCLSTM's first stage: a 2-D CNN that reads each residue's PSSM window as an image.

    The `chain` form differs from the paper: neighbouring residues replace a window's zero padding.
    """

    is_recordable = accepts_empty_chains = supports_float16 = True

    def __init__(self, settings: CnnSettings, input_columns: int, state_count: int) -> None:
        super().__init__()
        self.settings = settings
        self.input_columns = input_columns
        self.n_features = settings.features
        shared_filters = max(1, round(settings.width / math.sqrt(settings.depth)))
        filters = settings.section_filters or (shared_filters,) * settings.sections
        kernels = settings.section_kernels or (settings.kernel,) * settings.sections
        layers = []
        channels = 1
        for n_filters, kernel in zip(filters, kernels, strict=True):
            for _ in range(settings.depth):
                layers.append(_build_convolution(channels, n_filters, kernel))
                channels = n_filters
        self.convolutions = nn.ModuleList(layers)
        self.sections = [
            layers[first : first + settings.depth]
            for first in range(0, len(layers), settings.depth)
        ]
        self.pooled_rows = settings.window >> settings.sections
        pooled = self.pooled_rows * (input_columns >> settings.sections) * channels
        self.head = FeatureHead(pooled, settings.features, state_count)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Output:
        if self.settings.form == "chain":
            output: Output = self.head(self._convolve_chains(inputs, lengths))
            return output
        if is_tracing():
            return Output(*self.head(self._convolve_each_window(inputs)))
        # Concatenate the chains, with `margin` rows of zeros before each and after the last.
        margin = self.settings.window // 2
        separated = functional.pad(inputs, (0, 0, 0, margin))
        position_count = len(separated) * separated.shape[1]
        padding_count = _round_up_coarsely(position_count) - position_count
        rows = functional.pad(separated.flatten(0, 1), (0, 0, margin, padding_count + margin))
        is_gpu_training = inputs.is_cuda and torch.is_grad_enabled()
        chunk_size = _GPU_TRAINING_CHUNK_WINDOWS if is_gpu_training else _CHUNK_WINDOWS
        chunks = [
            self.head(self._convolve_windows(rows[start : start + chunk_size + 2 * margin]))
            for start in range(0, position_count, chunk_size)
        ]
        features, logits = (
            torch.cat(parts)[:position_count].unflatten(0, separated.shape[:2])
            for parts in zip(*chunks, strict=True)
        )
        return Output(features[:, : inputs.shape[1]], logits[:, : inputs.shape[1]])

    def _convolve_windows(self, rows: Tensor) -> Tensor:
        """Return the pooled values of every whole window of (positions, columns) `rows`.

        The first section starts on windows of one row, and widens them by each kernel's radius.
        """
        first_section, *later_sections = self.sections
        values, missing_rows = rows[:, None, :, None], self.settings.window // 2
        for convolution in first_section:
            extra_rows = min(missing_rows, convolution.kernel_size[0] // 2)
            values = _convolve_and_rectify(convolution, widen_windows(values, extra_rows))
            missing_rows -= extra_rows
        values = self._apply_pooling(
            widen_windows(self._apply_pooling(values, (1, 2)), missing_rows), (2, 1)
        )
        for section in later_sections:
            for convolution in section:
                values = _convolve_and_rectify(convolution, values)
            values = self._apply_pooling(values, (2, 2))
        return values[..., : convolution.out_channels].flatten(1)

    def _convolve_each_window(self, inputs: Tensor) -> Tensor:
        """Return each residue's pooled window values, in operations that ONNX has at any length."""
        values = unfold_windows(inputs, self.settings.window).flatten(0, 1)[:, None]
        for section in self.sections:
            for convolution in section:
                values = _convolve_same_size(values, convolution.weight, convolution.bias).relu()
            values = self._apply_pooling(values.permute(0, 2, 3, 1), (2, 2)).permute(0, 3, 1, 2)
        return values.permute(0, 2, 3, 1).reshape(*inputs.shape[:2], -1)

    def _apply_pooling(self, images: Tensor, size: tuple[int, int]) -> Tensor:
        """Pool (images, rows, columns, channels)."""
        pool = functional.max_pool2d if self.settings.pooling == "max" else functional.avg_pool2d
        pooled: Tensor = pool(images.permute(0, 3, 1, 2), size)
        return pooled.permute(0, 2, 3, 1)

    def _convolve_chains(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Return each residue's pooled window values, from one convolution of the whole chain.

        Row r of the image starts residue r's window, and dilation replaces the row stride of
        pooling.
        """
        margin = self.settings.window // 2
        values = _add_channel_axis(functional.pad(inputs, (0, 0, margin, margin)))
        mask = make_residue_mask(lengths + 2 * margin, values.shape[2])[:, None, :, None]
        dilation = 1
        for section in self.sections:
            for convolution in section:
                sums = _convolve_same_size(values, convolution.weight, convolution.bias, dilation)
                values = (sums * mask).relu_()
            values = self._apply_dilated_pooling(values, dilation)
            dilation *= 2
        rows = values.permute(0, 2, 3, 1).flatten(2)
        length = inputs.shape[1]
        starts = range(0, self.pooled_rows * dilation, dilation)
        return torch.cat([rows[:, start : start + length] for start in starts], dim=2)

    def _apply_dilated_pooling(self, values: Tensor, dilation: int) -> Tensor:
        padded = functional.pad(values, (0, 0, 0, dilation))
        if self.settings.pooling == "max":
            return functional.max_pool2d(padded, 2, stride=(1, 2), dilation=(dilation, 1))
        halved = functional.avg_pool2d(padded, (1, 2))
        return (halved[:, :, :-dilation] + halved[:, :, dilation:]) / 2

    def count_multiply_adds(self) -> int:
        total = sum(parameter.numel() for parameter in self.head.parameters())
        for index, section in enumerate(self.sections):
            rows = 1 if self.settings.form == "chain" else self.settings.window >> index
            total += rows * (self.input_columns >> index) * sum(c.weight.numel() for c in section)
        return PASSES_PER_STEP * total


def _build_convolution(channels: int, n_filters: int, kernel: int) -> nn.Conv2d:
    convolution = nn.Conv2d(channels, n_filters, kernel)
    # With PyTorch's default initialisation, deep ReLU activations vanish and SGD stalls.
    nn.init.kaiming_uniform_(convolution.weight, nonlinearity="relu")
    return convolution


def _add_channel_axis(images: Tensor) -> Tensor:
    """Return `images` as (images, 1, rows, columns) in channels-last layout, the fastest one."""
    return images.contiguous().unsqueeze(3).permute(0, 3, 1, 2)


def _round_up_coarsely(count: int) -> int:
    """Round up to five significant bits, as convolution libraries plan each shape separately."""
    return count + -count % (1 << max(0, count.bit_length() - 5))


def _convolve_and_rectify(convolution: nn.Conv2d, images: Tensor) -> Tensor:
    """Apply a same-size convolution and a ReLU to (images, rows, columns, channels).

    On a GPU, channels of zeros are appended up to a multiple of `_GPU_CHANNEL_ALIGNMENT`.
    """
    values, weight, bias = images.permute(0, 3, 1, 2), convolution.weight, convolution.bias
    assert bias is not None
    if images.is_cuda:
        extra_filters = -convolution.out_channels % _GPU_CHANNEL_ALIGNMENT
        extra_channels = images.shape[3] - convolution.in_channels
        weight = functional.pad(weight, (0, 0, 0, 0, 0, extra_channels, 0, extra_filters))
        bias = functional.pad(bias, (0, extra_filters))
    is_large = convolution.kernel_size[0] >= _MIN_FOURIER_KERNEL
    if is_large and (convolution.in_channels > 1 or images.is_cuda):
        sums = convolve_fourier(values, weight, bias)
    else:
        sums = _convolve_same_size(values, weight, bias)
    return sums.relu_().permute(0, 2, 3, 1)


def _convolve_same_size(
    values: Tensor, weight: Tensor, bias: Tensor | None, dilation: int = 1
) -> Tensor:
    kernel = weight.shape[2]
    if kernel % 2 == 0:
        values = functional.pad(values, (0, 1, 0, dilation))
    radius = (kernel - 1) // 2
    return functional.conv2d(
        values, weight, bias, padding=(radius * dilation, radius), dilation=(dilation, 1)
    )
