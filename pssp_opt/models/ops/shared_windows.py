"""Convolution of overlapping windows that computes their common rows once.

After convolutions with a total radius of k rows, only a window's first k and last k rows depend on
its zero padding. Every other row is the same in all windows that contain it. So windows of 2k + 1
rows hold every distinct row, and larger windows can be assembled from them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def widen_windows(windows: Tensor, extra_rows: int) -> Tensor:
    """Assemble windows with `extra_rows` more rows on each side.

    `windows` is (positions, 2k + 1, columns, channels) for consecutive positions, with a centre row
    that does not depend on the border. The result has 2 * `extra_rows` fewer positions.
    """
    widen: Callable[..., Tensor] = _WidenWindows.apply
    return widen(windows, 2 * extra_rows) if extra_rows else windows


class _WidenWindows(torch.autograd.Function):
    """Implements `widen_windows`. Autograd would allocate a full-size gradient for each slice."""

    @staticmethod
    def forward(context: Any, windows: Tensor, span: int) -> Tensor:
        context.span = span
        count, centre = len(windows) - span, windows.shape[1] // 2
        interior = windows[:, centre].unfold(0, span + 1, 1).permute(0, 3, 1, 2)
        result = windows.new_empty(count, windows.shape[1] + span, *windows.shape[2:])
        parts = (windows[:count, :centre], interior, windows[span:, centre + 1 :])
        for target, part in zip(result.split([centre, span + 1, centre], 1), parts, strict=True):
            target.copy_(part)
        return result

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (gradient,), span = gradients, context.span
        count, row_count = len(gradient), gradient.shape[1] - span
        centre = row_count // 2
        top, interior, bottom = gradient.split([centre, span + 1, centre], 1)
        result = gradient.new_zeros(count + span, row_count, *gradient.shape[2:])
        result[:count, :centre] = top
        result[span:, centre + 1 :] = bottom
        for offset, rows in enumerate(interior.unbind(1)):
            result[offset : offset + count, centre].add_(rows)
        return result, None
