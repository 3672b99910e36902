"""Find, confirm and export the best hyperparameters for secondary-structure predictors."""

import sys
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pssp_opt.utils.errors import Interrupted, StudyFailed, UserError
from pssp_opt.utils.processes import configure_openmp, pause_garbage_collection

if TYPE_CHECKING:
    from pssp_opt import metrics
    from pssp_opt.api.confirm import confirm_study
    from pssp_opt.api.datasets import describe_data, filter_data, import_data, read_data, split_data
    from pssp_opt.api.prediction import plot_prediction, predict
    from pssp_opt.api.run import run_study
    from pssp_opt.api.scoring import compare, evaluate, score
    from pssp_opt.api.study import Study, create_study, list_studies, load_study
    from pssp_opt.api.sweep import sweep_study
    from pssp_opt.api.train import train
    from pssp_opt.inference.model_directory import load_model
    from pssp_opt.inference.onnx_export import export_onnx

__all__ = [
    "Interrupted",
    "Study",
    "StudyFailed",
    "UserError",
    "compare",
    "confirm_study",
    "create_study",
    "describe_data",
    "evaluate",
    "export_onnx",
    "filter_data",
    "import_data",
    "list_studies",
    "load_model",
    "load_study",
    "metrics",
    "plot_prediction",
    "predict",
    "read_data",
    "run_study",
    "score",
    "split_data",
    "sweep_study",
    "train",
]

# Imported on first use: PyTorch and Optuna take seconds to load, and `--help` needs neither.
_NAMES = {
    "inference.model_directory": ("load_model",),
    "api.confirm": ("confirm_study",),
    "api.datasets": ("describe_data", "filter_data", "import_data", "read_data", "split_data"),
    "api.prediction": ("plot_prediction", "predict"),
    "inference.onnx_export": ("export_onnx",),
    "api.run": ("run_study",),
    "api.scoring": ("compare", "evaluate", "score"),
    "api.study": ("Study", "create_study", "list_studies", "load_study"),
    "api.sweep": ("sweep_study",),
    "api.train": ("train",),
}


def _import_tqdm_quietly() -> None:
    """Import tqdm before Optuna does, without its warning that a notebook lacks ipywidgets."""
    if "ipykernel" in sys.modules:
        with warnings.catch_warnings(action="ignore"):
            import_module("tqdm.auto")


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("pssp_opt.metrics")
    for module, names in _NAMES.items():
        if name in names:
            _import_tqdm_quietly()
            with pause_garbage_collection():
                return getattr(import_module(f"pssp_opt.{module}"), name)
    raise AttributeError(f"module 'pssp_opt' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


configure_openmp()
