"""The benchmark studies: the papers' searches at laptop size, with learning rates added."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import tomli_w

from pssp_opt.config.model_config import get_model_hyperparameters
from pssp_opt.data.sources import SAMPLE_PATH
from pssp_opt.database.workspace import Workspace
from pssp_opt.workers.preparation import prepare_study
from pssp_opt.workers.prepared_study import PreparedStudy

BUDGET = 40
"""The plain script's trials."""
_POOLINGS = ["max", "average"]


@dataclass(frozen=True)
class Problem:
    model: str
    states: int
    space: dict[str, Any]
    fixed: dict[str, Any]
    recorded_values: dict[str, list[float]] = field(default_factory=dict)
    """For a continuous hyperparameter, the values that a table has. A replay takes the nearest."""
    n_train: int = 1500
    """At most this many training chains are taken, evenly from the whole file."""
    last_stage: str | None = None
    valid_stride: int = 1
    """One validation chain in this many is taken."""

    def to_plain_problem(self) -> "Problem":
        """Return a copy with no weight averaging, and with the cosine schedule that suits that."""
        changes = {"average_weights": False, "schedule": "cosine"}
        names = (
            name for name in get_model_hyperparameters(self.model) if name.split(".")[1] in changes
        )
        return replace(self, fixed=self.fixed | {n: changes[n.split(".")[1]] for n in names})

    def write(self, directory: Path, seed: int = 0, data: Path = SAMPLE_PATH) -> Path:
        chains = pq.read_table(data)
        splits = np.array(chains["split"].to_pylist())
        training, valid, test = (np.flatnonzero(splits == s) for s in ("train", "valid", "test"))
        selected = training[np.linspace(0, len(training) - 1, self.n_train).round().astype(int)]
        rows = np.unique(np.concatenate([selected, valid[:: self.valid_stride], test]))
        pq.write_table(chains.take(rows), directory / "data.parquet")
        header = {"model": self.model, "states": self.states, "seed": seed}
        header |= {"last_stage": self.last_stage} if self.last_stage else {}
        tables = {"data": {"train": ["data.parquet"]}, "search": {"trials": BUDGET}}
        study = header | tables | {"space": self.space, "fixed": self.fixed}
        (directory / "study.toml").write_text(tomli_w.dumps(study))
        return directory / "study.toml"

    def prepare(self, directory: Path, seed: int = 0, data: Path = SAMPLE_PATH) -> PreparedStudy:
        return prepare_study(self.write(directory, seed, data), Workspace.locate(directory))


def _make_log_range(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_DLBLS_SS_TUNING = Problem(
    "dlbls_ss",
    states=8,
    space={
        "blstm.units": {"low": 16, "high": 48, "step": 16},
        "blstm.learning_rate": _make_log_range(4e-4, 1e-1),
        "sebtcn.blocks": {"low": 1, "high": 2},
        "sebtcn.learning_rate": _make_log_range(6e-4, 4e-2),
        "bls.feature_nodes": {"low": 5, "high": 15, "step": 10},
        "bls.enhancement_nodes": {"low": 100, "high": 400, "step": 100},
    },
    recorded_values={
        "blstm.learning_rate": [8e-4, 3.2e-3, 1.28e-2, 5.12e-2],
        "sebtcn.learning_rate": [1.2e-3, 4.8e-3, 1.92e-2],
    },
    fixed={
        "blstm.epochs": 4,
        "blstm.batch_residues": 2000,
        "sebtcn.epochs": 2,
        "sebtcn.batch_residues": 2000,
        "sebtcn.filters": 16,
        "sebtcn.kernel": 3,
        "bls.window": 9,
        "bls.feature_groups": 8,
    },
)

_DLBLS_SS = replace(
    _DLBLS_SS_TUNING,
    n_train=1200,
    space=_DLBLS_SS_TUNING.space
    | {
        "blstm.units": {"low": 16, "high": 64, "step": 16},
        "blstm.learning_rate": _make_log_range(1e-4, 1e-1),
        "sebtcn.learning_rate": _make_log_range(1e-4, 1e-1),
    },
    recorded_values={
        "blstm.learning_rate": [2e-4, 8e-4, 3.2e-3, 1.28e-2, 5.12e-2],
        "sebtcn.learning_rate": [3.2e-4, 3.2e-3, 3.2e-2],
    },
)

_OCLSTM_TUNING = Problem(
    "oclstm",
    states=3,
    last_stage="cnn",
    space={
        "cnn.depth": {"low": 1, "high": 2},
        "cnn.learning_rate": _make_log_range(1.2e-3, 0.28),
        "cnn.momentum": {"low": 0.5, "high": 0.98},
        "cnn.l2": _make_log_range(1e-6, 1e-1),
    },
    recorded_values={
        "cnn.learning_rate": [2e-3, 6e-3, 1.8e-2, 5.4e-2, 0.162],
        "cnn.momentum": [0.58, 0.74, 0.9],
        "cnn.l2": [1e-5, 1e-2],
    },
    fixed={
        "cnn.epochs": 4,
        "cnn.batch_residues": 1000,
        "cnn.form": "chain",
        "cnn.width": 12,
        "cnn.window": 13,
    },
)

# The ranges and the clipping of the built-in study `oclstm`, with fewer depths.
_OCLSTM = replace(
    _OCLSTM_TUNING,
    n_train=1200,
    space={
        "cnn.depth": {"low": 1, "high": 3},
        "cnn.learning_rate": _make_log_range(4e-3, 0.4),
        "cnn.momentum": {"low": 0.5, "high": 0.98},
        "cnn.l2": _make_log_range(1e-10, 1e-2),
    },
    recorded_values={
        "cnn.learning_rate": [6.3e-3, 1.6e-2, 4e-2, 0.1, 0.25],
        "cnn.momentum": [0.56, 0.71, 0.84, 0.95],
        "cnn.l2": [1e-6, 1e-2],
    },
    fixed=_OCLSTM_TUNING.fixed | {"cnn.width": 16, "cnn.gradient_clip": 1.0},
)

_AVERAGED = {
    "dlbls-ss": _DLBLS_SS,
    "dlbls-ss-tuning": _DLBLS_SS_TUNING,
    "oclstm": _OCLSTM,
    "oclstm-tuning": _OCLSTM_TUNING,
}
# Larger grids on fewer chains, with hyperparameters whose defaults do not suit so little data.
_FINE = {
    "dlbls-ss-fine": replace(
        _DLBLS_SS,
        n_train=250,
        valid_stride=2,
        space={
            "blstm.units": {"low": 16, "high": 48, "step": 16},
            "blstm.dropout": {"low": 0.0, "high": 0.6},
            "blstm.learning_rate": _make_log_range(3e-4, 1e-1),
            "sebtcn.blocks": {"low": 1, "high": 2},
            "sebtcn.learning_rate": _make_log_range(3e-4, 1e-1),
            "bls.window": {"low": 3, "high": 9, "step": 6},
            "bls.enhancement_nodes": {"low": 100, "high": 300, "step": 100},
        },
        recorded_values={
            "blstm.dropout": [0.15, 0.45],
            "blstm.learning_rate": [4.9e-4, 1.3e-3, 3.4e-3, 8.9e-3, 2.3e-2, 6.2e-2],
            "sebtcn.learning_rate": [7.9e-4, 5.5e-3, 3.8e-2],
        },
        fixed={
            "blstm.epochs": 4,
            "blstm.batch_residues": 1000,
            "sebtcn.epochs": 2,
            "sebtcn.batch_residues": 2000,
            "sebtcn.filters": 16,
            "sebtcn.kernel": 3,
            "bls.feature_groups": 8,
            "bls.feature_nodes": 10,
        },
    ),
    "oclstm-fine": replace(
        _OCLSTM,
        n_train=250,
        valid_stride=2,
        space=_OCLSTM.space | {"cnn.sections": {"low": 1, "high": 2}, "cnn.pooling": _POOLINGS},
        recorded_values=_OCLSTM.recorded_values | {"cnn.momentum": [0.74, 0.9]},
        fixed=_OCLSTM.fixed | {"cnn.width": 12, "cnn.batch_residues": 500},
    ),
}
_PLAIN = {f"{name}-plain": problem.to_plain_problem() for name, problem in _AVERAGED.items()}
PROBLEMS = _AVERAGED | _PLAIN | _FINE

# For real studies: other hyperparameters and ranges than any table has.
HELD_OUT_PROBLEMS = {
    "dlbls-ss": replace(
        _DLBLS_SS,
        space={
            "blstm.units": {"low": 8, "high": 56, "step": 8},
            "blstm.dropout": {"low": 0.0, "high": 0.5},
            "blstm.learning_rate": _make_log_range(3e-4, 3e-2),
            "blstm.l2": _make_log_range(1e-8, 1e-3),
            "sebtcn.blocks": {"low": 1, "high": 3},
            "sebtcn.learning_rate": _make_log_range(3e-4, 3e-2),
            "bls.feature_nodes": {"low": 4, "high": 16, "step": 4},
            "bls.enhancement_nodes": {"low": 100, "high": 500, "step": 200},
        },
    ),
    "oclstm": replace(
        _OCLSTM,
        space={
            "cnn.depth": {"low": 1, "high": 4},
            "cnn.learning_rate": _make_log_range(1e-3, 1.0),
            "cnn.momentum": {"low": 0.6, "high": 0.95},
            "cnn.l2": _make_log_range(1e-8, 1e-2),
            "cnn.pooling": _POOLINGS,
        },
    ),
}
