"""Fast float32 matrix products without autograd.

On x86, `torch.mm` calls MKL, which reaches a third to a half of peak throughput on AMD processors.
PyTorch's oneDNN is fast on AMD and Intel, but must be called explicitly for float32 products.
"""

import torch
from torch import Tensor

from pssp_opt.utils.processes import has_cpu_feature

# Below this size, oneDNN's set-up time exceeds its saving.
_MIN_MULTIPLY_ADDS = 1_000_000


def multiply_matrices(
    left: Tensor, right: Tensor, shift: Tensor | None = None, tanh: bool = False
) -> Tensor:
    """Return `left @ right + shift`, followed by tanh if `tanh` is true."""
    if _should_use_onednn(left, right):
        # For a non-contiguous slice, oneDNN uses a reference kernel that is 2,000 times slower.
        weight = right.T if right.is_contiguous() else right.T.contiguous()
        activation = "tanh" if tanh else "none"
        fused: Tensor = torch.ops.mkldnn._linear_pointwise(left, weight, shift, activation, [], "")
        return fused
    result = left @ right if shift is None else torch.addmm(shift, left, right)
    return result.tanh_() if tanh else result


def _should_use_onednn(left: Tensor, right: Tensor) -> bool:
    return (
        left.is_cpu
        and left.dtype == torch.float32
        and left.numel() * right.shape[1] >= _MIN_MULTIPLY_ADDS
        and has_cpu_feature("avx2")
        and torch.backends.mkldnn.is_available()
    )


def accumulate_into(total: Tensor, part: Tensor) -> None:
    """Add `part` to `total` in place. For float32 into float64, NumPy is six times faster."""
    if total.is_cpu:
        total.numpy()[...] += part.numpy()
    else:
        total += part
