"""The checks of `pssp-opt doctor`, apart from `cluster` so that they import no database code."""

from pssp_opt.workers.doctor import check_node

__all__ = ["check_node"]
