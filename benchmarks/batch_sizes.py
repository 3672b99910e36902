"""Measure whether the built-in learning rates compensate for larger batches, on small networks."""

import argparse
from pathlib import Path

from pssp_opt.cache.directory import Cache
from pssp_opt.config.documents import read_document
from pssp_opt.config.model_config import get_model_hyperparameters, parse_config
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.training.pipeline import Pipeline

CNN = {"cnn.depth": 2, "cnn.width": 16}
# By stage: its model, its small sizes, and the built-in config that has its large batch.
STAGES = {
    "blstm": ({"model": "dlbls_ss"}, {"blstm.units": 128}, "dlbls-ss-paper"),
    "sebtcn": ({"model": "sebtcn"}, {"sebtcn.filters": 32}, "dlbls-ss-paper"),
    "cnn": ({"model": "oclstm", "states": 3}, CNN, "oclstm-paper"),
    "bilstm": (
        {"model": "oclstm", "states": 3},
        CNN | {"bilstm.units1": 100, "bilstm.units2": 80},
        "oclstm-paper",
    ),
}
CHANGED = ("batch_residues", "learning_rate", "gradient_clip")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--scratch", type=Path, required=True, help="Run again, it resumes.")
    options = parser.parse_args()
    cache = Cache.from_state_directory(options.scratch)
    data = assemble_training_data(
        DataSources((Source.parse(options.data),)), cache.homology, trust_families=True
    )
    for stage, (header, sizes, name) in STAGES.items():
        fixed, keys = (
            read_document(name).fixed,
            [f"{stage}.{hyperparameter}" for hyperparameter in CHANGED],
        )
        builtin = {key: fixed[key] for key in keys if key in fixed}
        variants = {"default": {}, "built-in": builtin, "batch alone": {keys[0]: fixed[keys[0]]}}
        names = get_model_hyperparameters(header["model"])
        unaveraged = {name: False for name in names if name.endswith(".average_weights")}
        for variant, changes in variants.items():
            config = parse_config(header | {"last_stage": stage}, unaveraged | sizes | changes)
            score = Pipeline(config, data, cache).run()[-1].score
            print(f"{stage}, {variant} {changes}: validation {config.objective} {score:.2f}")


if __name__ == "__main__":
    main()
