"""The public calls and the `Study` class: the only package, beside `utils`, that `cli` imports.

`pssp-opt --help` imports this file, so it must not import PyTorch or Optuna.
"""

from pssp_opt.config.confirm_options import MAX_FINALISTS, MAX_FOLDS, MAX_SEEDS, ConfirmOptions
from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.config.toml_parsing import parse_overrides

__all__ = [
    "MAX_FINALISTS",
    "MAX_FOLDS",
    "MAX_SEEDS",
    "ConfirmOptions",
    "SweepOptions",
    "parse_overrides",
]
