"""Out-of-core ridge regression."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pssp_opt.models.ops.matmul import accumulate_into, multiply_matrices
from pssp_opt.models.stages import DivergenceError

_PANEL_COLUMNS = {"cpu": 256, "cuda": 1024}


class StreamedRidge:
    """Accumulates the normal equations chunk by chunk, and solves them once.

    Products are computed in the rows' dtype and summed in float64. The Gram matrix is symmetric and
    Cholesky reads one triangle, so only that triangle is computed.
    """

    def __init__(self, n_columns: int, n_targets: int, device: torch.device) -> None:
        self.gram = torch.zeros(n_columns, n_columns, dtype=torch.float64, device=device)
        self.moments = torch.zeros(n_columns, n_targets, dtype=torch.float64, device=device)
        self.n_rows = 0

    def add_rows(self, rows: Tensor, targets: Tensor) -> None:
        column_count = _PANEL_COLUMNS[rows.device.type]
        for start in range(0, rows.shape[1], column_count):
            panel = slice(start, start + column_count)
            accumulate_into(
                self.gram[panel, start:], multiply_matrices(rows[:, panel].T, rows[:, start:])
            )
        self.moments += (targets.T @ rows).T
        self.n_rows += len(rows)

    def solve(self, ridge_per_row: float, column_counts: Sequence[int]) -> list[Tensor]:
        """Return the (count, targets) weights on the leading columns, for each of `column_counts`.

        A leading block's Cholesky factor is the leading block of the whole factor, so one
        factorisation serves all widths. It overwrites the Gram matrix, so call this once.
        """
        self.gram.diagonal().add_(ridge_per_row * self.n_rows)
        # The transpose is lower triangular and column-major, which LAPACK factors with no copy.
        factor = self.gram.T
        failed = torch.zeros((), dtype=torch.int32, device=factor.device)
        torch.linalg.cholesky_ex(factor, out=(factor, failed))
        if failed:
            raise DivergenceError(f"a ridge of {ridge_per_row:g} is too small for a stable solve")
        forward_solution = torch.linalg.solve_triangular(factor, self.moments, upper=False)
        row = torch.arange(len(factor), device=factor.device)[:, None]
        stacked = torch.cat(
            [forward_solution * (row < column_count) for column_count in column_counts], dim=1
        )
        solved = torch.linalg.solve_triangular(factor.T, stacked, upper=True)
        parts = solved.split(forward_solution.shape[1], dim=1)
        return [
            part[:column_count] for part, column_count in zip(parts, column_counts, strict=True)
        ]
