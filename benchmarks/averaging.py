"""Measure the gain from weight averaging on `sample`, with a constant and a cosine schedule.

Averaging does not change the optimisation, so one training gives both scores.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from pssp_opt.config.model_config import Config, parse_config
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, TrainingData, assemble_training_data
from pssp_opt.metrics import score_chains
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.devices.runtime import select_device
from pssp_opt.training.networks import (
    build_network,
    compute_probabilities,
    derive_stage_seed,
    run_inference,
)
from pssp_opt.training.state import TrainingState

EPOCHS = 6
# By stage: the task, and small sizes with the rates of the laptop studies.
NETWORKS = {
    "blstm": ({"model": "dlbls_ss"}, {"units": 48, "learning_rate": 8e-3}),
    "sebtcn": (
        {"model": "sebtcn"},
        {"filters": 16, "kernel": 3, "blocks": 2, "learning_rate": 8e-3},
    ),
    "cnn": (
        {"model": "oclstm", "states": 3},
        {"form": "chain", "width": 16, "depth": 2, "learning_rate": 0.03, "batch_residues": 1000},
    ),
    "shufflenet": ({"model": "shufflenet_ss"}, {"filters": 24, "blocks": 4, "learning_rate": 8e-3}),
}


def compute_best_scores(config: Config, data: TrainingData) -> tuple[float, float]:
    """Return the first stage's best validation scores, with the latest and the averaged weights."""
    stage, device = config.stages[0], select_device()
    train, valid = (
        StageInputs(chains, config.states, stage.reads, {}, device)
        for chains in (data.train, data.valid)
    )
    network = build_network(config, stage, {}).to(device)
    settings = replace(config.settings[stage.name], average_weights=True)
    state, curves = (
        TrainingState(network, settings, train, derive_stage_seed(config, stage)),
        ([], []),
    )
    for _ in range(settings.epochs):
        state.finish_epoch()
        for curve, evaluated in zip(curves, (network, state.evaluation_network), strict=True):
            predicted = compute_probabilities(run_inference(evaluated, valid, "logits"))
            curve.append(score_chains(data.valid, predicted)[config.objective])
    return max(curves[0]), max(curves[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stages", nargs="+", choices=NETWORKS, default=NETWORKS)
    options = parser.parse_args()
    seeds = range(options.seeds)
    with tempfile.TemporaryDirectory() as directory:
        data = assemble_training_data(DataSources((Source.parse("sample"),)), Path(directory))
    for stage in options.stages:
        header, sizes = NETWORKS[stage]
        for schedule in ("constant", "cosine"):
            hyperparameters = sizes | {"epochs": EPOCHS, "schedule": schedule}
            values = {f"{stage}.{name}": value for name, value in hyperparameters.items()}
            pairs = [
                compute_best_scores(parse_config(header | {"seed": s}, values), data) for s in seeds
            ]
            latest, averaged = map(statistics.fmean, zip(*pairs, strict=True))
            gains = [after - before for before, after in pairs]
            print(
                f"{stage}, {schedule}: latest {latest:.2f}, averaged {averaged:.2f}; "
                f"gains from {min(gains):+.2f} to {max(gains):+.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
