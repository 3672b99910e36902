"""Measure the prior's values on `sample`: each stage's learning rate, and the CNN's depth and L2.

The rate is constant and the weights are averaged, as in a new study.
"""

import argparse
import tempfile
from functools import cache
from pathlib import Path

import torch

from pssp_opt.cache.directory import Cache
from pssp_opt.config.documents import read_document
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.models.stages import DivergenceError
from pssp_opt.training.pipeline import Pipeline

EPOCHS, FACTOR = 3, 2.5

_CNN = {"depth": 2, "window": 13, "gradient_clip": 1.0}
# A built-in study or config, one of its stages, and overrides. Three stages have two sizes.
SWEEPS = [
    ("quickstart", "blstm", {"units": 24}),
    ("quickstart", "blstm", {"units": 160}),
    ("ablation-sebtcn", "sebtcn", {"filters": 16, "blocks": 2}),
    ("ablation-sebtcn", "sebtcn", {"filters": 80, "blocks": 2}),
    ("oclstm-quick", "cnn", _CNN | {"width": 12}),
    ("oclstm-quick", "cnn", _CNN | {"width": 48}),
    ("oclstm-quick", "bilstm", {}),
    ("dcrnn", "dcrnn", {}),
    ("cnn-bigru", "cnn_bigru", {}),
    ("deepaclstm", "deepaclstm", {}),
    ("mufold-ss", "mufold", {}),
    ("shufflenet-ss", "shufflenet", {}),
    ("conv-lstm", "conv_lstm", {"optimizer": "adam"}),
    ("conv-lstm", "conv_lstm", {"optimizer": "muon"}),
]
# The papers give the other stages' values. OCLSTM's four winners disagree on these.
OTHER_HYPERPARAMETERS = {"cnn": {"depth": (1, 2, 3, 4), "l2": (1e-6, 4.52e-4, 1e-2)}}
_CNN_FOR_BILSTM = {"cnn.depth": 2, "cnn.learning_rate": 0.04, "cnn.width": 12, "cnn.epochs": EPOCHS}


def find_best_rate(study: str, stage: str, changes: dict, directory: Path) -> str:
    """Hill-climb in steps of `FACTOR`, and fit a parabola to the best rate and its neighbours."""
    data = assemble_training_data(DataSources((Source.parse("sample"),)), directory)
    document = read_document(study)
    overrides = changes | {"epochs": EPOCHS, "schedule": "constant", "average_weights": True}
    fixed = document.fixed | (_CNN_FOR_BILSTM if stage == "bilstm" else {})
    fixed |= {f"{stage}.{name}": value for name, value in overrides.items()}
    first_rate = 0.04 if stage == "cnn" else 6e-3

    @cache
    def train_stage(step: int, **others: float) -> tuple[float, int]:
        varied = others | {"learning_rate": first_rate * FACTOR**step}
        values = fixed | {f"{stage}.{name}": value for name, value in varied.items()}
        config = parse_config(document.header | {"last_stage": stage}, values)
        try:
            record = Pipeline(config, data, Cache(directory), device=torch.device("cpu")).run()[-1]
        except DivergenceError:
            return 0.0, 0
        return record.score, record.parameters

    step = 0
    while (best := max(step, step - 1, step + 1, key=train_stage)) != step:
        step = best
    (below, _), (top, size), (above, _) = map(train_stage, (step - 1, step, step + 1))
    peak = step + (above - below) / (2 * (2 * top - above - below))
    lines = [f"{stage} {changes}: {size:,} parameters, rate {first_rate * FACTOR**peak:.2g}"]
    for name, values in OTHER_HYPERPARAMETERS.get(stage, {}).items():
        scores = (f"{value}: {train_stage(step, **{name: value})[0]:.2f}" for value in values)
        lines.append(f"  {name} {', '.join(scores)}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", nargs="+", default=[stage for _, stage, _ in SWEEPS])
    stages = parser.parse_args().stages
    with tempfile.TemporaryDirectory() as directory:
        for study, stage, changes in SWEEPS:
            if stage in stages:
                print(find_best_rate(study, stage, changes, Path(directory)), flush=True)


if __name__ == "__main__":
    main()
