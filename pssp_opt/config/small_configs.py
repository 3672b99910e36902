"""A small config of each built-in model, which trains in a second on any device."""

from collections.abc import Mapping

from pssp_opt.config.model_config import Config, get_model_hyperparameters, parse_config
from pssp_opt.config.task import Params
from pssp_opt.config.toml_parsing import Table
from pssp_opt.models.registry import get_model

# Together they cover every kernel: Fourier, Muon, sizes that need padding, and narrow and wide
# recurrent layers.
SMALL_HYPERPARAMETERS: Mapping[str, Mapping[str, Table]] = {
    "dlbls_ss": {
        "blstm": {"units": 20, "learning_rate": 3e-3},
        "sebtcn": {"filters": 16, "kernel": 3, "blocks": 2},
        "bls": {"window": 5, "feature_groups": 4, "feature_nodes": 8, "enhancement_nodes": 100},
    },
    "oclstm": {
        "cnn": {"window": 7, "depth": 1, "width": 8, "section_kernels": [3, 7], "features": 16},
        "bilstm": {"units1": 132, "units2": 16},
    },
    "sebtcn": {"sebtcn": {"filters": 16, "kernel": 5, "blocks": 1}},
    "dcrnn": {"dcrnn": {"embedding": 16, "filters": 8, "units": 20, "layers": 1, "dense": 16}},
    "cnn_bigru": {"cnn_bigru": {"filters": 8, "blocks": 1, "units": 132, "dense": 16}},
    "deepaclstm": {
        "deepaclstm": {"filters": 8, "chain_filters": 4, "local": 16, "units": 16, "dense": 16}
    },
    "mufold_ss": {"mufold": {"filters": 8, "blocks": 1, "dense": 16}},
    "shufflenet_ss": {"shufflenet": {"filters": 16, "blocks": 2}},
    "conv_lstm": {"conv_lstm": {"units": 12, "blocks": 1, "optimizer": "muon"}},
}


def make_small_config(model: str) -> Config:
    fixed: Params = {}
    for stage in get_model(model).stages:
        stage_values = {
            "batch_residues": 512,
            "epochs": 4,
            "average_weights": True,
            **SMALL_HYPERPARAMETERS[model][stage.name],
        }
        fixed |= {f"{stage.name}.{name}": value for name, value in stage_values.items()}
    specs = get_model_hyperparameters(model)
    return parse_config({"model": model}, {k: v for k, v in fixed.items() if k in specs})
