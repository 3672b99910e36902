"""ESM-2's layers with int8 matrix products, which are faster on x86 processors and GPUs."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pssp_opt.utils.errors import UserError
from pssp_opt.utils.processes import has_cpu_feature

_INT8_MAX = 127
_ZERO_POINT = 128
_ROTARY_BASE = 10_000
_AMPERE = (8, 0)
# cuBLAS rejects an integer product of 16 rows or fewer.
_ROW_MULTIPLE = 32


def has_int8_matmul(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= _AMPERE
    return has_cpu_feature("avx2")


class _Linear(nn.Module):
    """A linear layer with int8 weights and activations.

    Each residue has its own quantisation scale, so that it does not affect another's rounding.
    """

    weight: Tensor
    scales: Tensor
    bias: Tensor

    def __init__(self, *parts: nn.Linear, order: Tensor | slice = slice(None)) -> None:
        super().__init__()
        weight = torch.cat([part.weight for part in parts])[order]
        # AVX2 adds two adjacent products in 16 bits, so a pair's sum must fit the range too.
        scales = _compute_scales(torch.cat([weight, weight[:, ::2] + weight[:, 1::2]], 1))
        self.register_buffer("weight", (weight / scales).round().to(torch.int8))
        self.register_buffer("scales", scales.flatten())
        self.register_buffer("bias", torch.cat([part.bias for part in parts])[order])

    @cached_property
    def _packed(self) -> tuple[Tensor, Tensor, Tensor]:
        """The weights in oneDNN's layout, with their scales and zero points."""
        packed = torch.ops.onednn.qlinear_prepack(self.weight, None)
        return packed, self.scales, torch.zeros_like(self.scales, dtype=torch.long)

    def forward(self, values: Tensor) -> Tensor:
        scales = _compute_scales(values)
        quantized = (values * scales.reciprocal()).round_()
        if not has_int8_matmul(values.device):
            # Emulate the int8 product, so that predictions are the same on any machine.
            products = (quantized @ self.weight.float().T).mul_(self.scales)
        elif values.device.type == "cuda":
            rows = functional.pad(
                quantized.to(torch.int8), (0, 0, 0, -len(quantized) % _ROW_MULTIPLE)
            )
            products = torch._int_mm(rows, self.weight.T)[: len(quantized)] * self.scales
        else:
            unsigned = quantized.to(torch.int8).view(torch.uint8).add_(_ZERO_POINT)
            products = torch.ops.onednn.qlinear_pointwise(
                unsigned,
                1.0,
                _ZERO_POINT,
                *self._packed,
                None,
                1.0,
                0,
                torch.float32,
                "none",
                [],
                "",
            )
        return torch.addcmul(self.bias, products, scales, out=products)


def _compute_scales(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1), -rows.amin(1)).clamp_min(1e-12)[:, None] / _INT8_MAX


class _Layer(nn.Module):
    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        attention, self.heads = layer.attention.self, heads
        # ESM-2 rotates a head's first half against its second. Interleaved, a pair is complex.
        rows = torch.arange(3 * attention.query.out_features).view(3, heads, 2, -1)
        order = torch.cat([rows[:2].mT.flatten(), rows[2].flatten()])
        self.project = _Linear(attention.query, attention.key, attention.value, order=order)
        self.merge = _Linear(layer.attention.output.dense)
        self.widen, self.narrow = _Linear(layer.intermediate.dense), _Linear(layer.output.dense)
        self.first_norm, self.second_norm = layer.attention.LayerNorm, layer.LayerNorm

    def forward(self, values: Tensor, rotations: Tensor, is_token: Tensor) -> Tensor:
        """Transform (tokens, channels) `values`, in which the padded chains are concatenated."""
        projected = self.project(self.first_norm(values)).view(*is_token.shape, 3, self.heads, -1)
        torch.view_as_complex(projected[:, :, :2].unflatten(4, (-1, 2))).mul_(rotations)
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        mask = is_token[:, None, None] if len(is_token) > 1 else None
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
        values = self.merge(attended.transpose(1, 2).reshape_as(values)).add_(values)
        wide = functional.gelu(self.widen(self.second_norm(values)))
        result: Tensor = self.narrow(wide).add_(values)
        return result


class Int8Encoder(nn.Module):
    """Replaces a `transformers.EsmModel`, for (chains, length) tokens and their mask."""

    @torch.no_grad()
    def __init__(self, network: Any) -> None:
        super().__init__()
        if network.config.position_embedding_type != "rotary":
            raise UserError("language_model_bits = 8 requires ESM-2's rotary embeddings. Use 32.")
        heads = network.config.num_attention_heads
        self.head_width = network.config.hidden_size // heads
        self.embeddings, self.norm = network.embeddings, network.encoder.emb_layer_norm_after
        self.layers = nn.ModuleList(_Layer(layer, heads) for layer in network.encoder.layer)

    def forward(self, tokens: Tensor, is_token: Tensor) -> tuple[Tensor]:
        values = self.embeddings(input_ids=tokens, attention_mask=is_token).flatten(0, 1)
        frequencies = _ROTARY_BASE ** -(torch.arange(0, self.head_width, 2) / self.head_width)
        angles = torch.outer(torch.arange(tokens.shape[1]), frequencies).to(values.device)
        rotations = torch.polar(torch.ones_like(angles), angles)[:, None, None]
        for layer in self.layers:
            values = layer(values, rotations, is_token)
        return (self.norm(values).unflatten(0, tokens.shape),)
