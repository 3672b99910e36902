"""The models that are compared, and the config that each one's search starts from."""

from typing import Any, Literal

from pssp_opt.config.documents import Document, read_document
from pssp_opt.config.model_config import parse_config

Size = Literal["small", "paper"]

UNTUNED = "ablation-untuned"
FULL_DLBLS_SS = "ablation-dlbls-ss"

TABLES = {
    "ablation": {
        "ablation-lstm": "LSTM",
        "ablation-setcn": "SETCN",
        "ablation-sebtcn": "SEBTCN",
        "ablation-blstm": "BLSTM",
        "ablation-blstm-sebtcn": "BLSTM + SEBTCN",
        FULL_DLBLS_SS: "DLBLS_SS",
    },
    "features": {
        "ablation-one-hot": "One-hot",
        "ablation-pssm": "PSSM",
        FULL_DLBLS_SS: "PSSM + one-hot",
    },
    "rivals": {
        "dcrnn": "DCRNN",
        "cnn-bigru": "CNN_BIGRU",
        "deepaclstm": "DeepACLSTM",
        "mufold-ss": "MUFOLD-SS",
        "shufflenet-ss": "ShuffleNet_SS",
        FULL_DLBLS_SS: "DLBLS_SS",
    },
    "oclstm": {"ablation-cnn": "CNN", UNTUNED: "Untuned OCLSTM", "ablation-oclstm": "OCLSTM"},
    "window": {
        "window-19": "Window 19 with max pooling",
        "window-13": "Window 13",
        "average-pooling": "Average pooling",
    },
}
"""The models of each table, with the papers' labels. Most are built-in configs."""

NAMES = list(dict.fromkeys(name for table in TABLES.values() for name in table))

# Only the `window` form sees nothing beyond its window. It is so slow that these train for one
# epoch, at the paper's minimum depth.
_CNN_VARIANTS: dict[str, dict[str, Any]] = {
    "window-19": {"cnn.window": 19, "cnn.pooling": "max"},
    "window-13": {"cnn.window": 13, "cnn.pooling": "max"},
    "average-pooling": {"cnn.window": 19, "cnn.pooling": "average"},
}
_SMALL_WINDOW_CNN = {"cnn.form": "window", "cnn.width": 16, "cnn.depth": 1, "cnn.epochs": 1}

# At these sizes each other model trains in about the time of all three stages of DLBLS_SS.
_SMALL_SIZES: dict[str, dict[str, int]] = {
    "blstm": {"units": 32},
    "sebtcn": {"filters": 16, "blocks": 2},
    "bls": {"feature_nodes": 16, "enhancement_nodes": 300},
    "dcrnn": {"embedding": 32, "filters": 16, "units": 24, "dense": 48},
    "cnn_bigru": {"filters": 12, "units": 32},
    "deepaclstm": {"filters": 32, "chain_filters": 4, "local": 48, "units": 48, "dense": 64},
    "mufold": {"filters": 10},
    "shufflenet": {"filters": 32, "blocks": 6},
    "cnn": {"width": 22},
}
_SMALL_ADAM_RATE = 1e-2
_SMALL_EPOCHS = 2
_UNTUNED_HYPERPARAMETERS = ("cnn.depth", "cnn.learning_rate", "cnn.momentum", "cnn.l2")


def _read_model_document(name: str) -> Document:
    return read_document("ablation-cnn" if name in _CNN_VARIANTS else name)


def build_initial_config(name: str, size: Size) -> dict[str, Any]:
    """Return the config that a search starts from. At the papers' size it fixes only the model."""
    document, variant = _read_model_document(name), _CNN_VARIANTS.get(name, {})
    if size == "paper":
        retained_keys = _UNTUNED_HYPERPARAMETERS if name == UNTUNED else ()
        fixed = {
            k: v for k, v in document.fixed.items() if k in retained_keys or "bidirectional" in k
        }
        return document.header | {"fixed": fixed | variant}
    fixed = document.fixed | variant
    for stage, hyperparameters in parse_config(document.header, fixed).settings.items():
        fixed |= {f"{stage}.{key}": value for key, value in _SMALL_SIZES.get(stage, {}).items()}
        if getattr(hyperparameters, "optimizer", None) == "adam":
            fixed[f"{stage}.learning_rate"] = _SMALL_ADAM_RATE
    return document.header | {"fixed": fixed}


def get_fixed_overrides(name: str, size: Size) -> dict[str, Any]:
    """Return the `--set` values. Two epochs cannot overfit, so dropout is not searched."""
    if size == "paper":
        return {}
    if name in _CNN_VARIANTS:
        return _SMALL_WINDOW_CNN
    document, values = _read_model_document(name), {"epochs": _SMALL_EPOCHS, "dropout": 0}
    keys = parse_config(document.header, document.fixed).values
    return {
        key: values[local_name] for key in keys if (local_name := key.partition(".")[2]) in values
    }
