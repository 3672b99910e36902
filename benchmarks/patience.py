"""Compare early stopping and a refit with a fixed number of epochs, on `sample`.

Test scores are of `sample:test`, and select nothing.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.averaging import NETWORKS
from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.training.devices.runtime import select_device
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.refit_plan import create_refit_plan

ARMS = {
    "3 epochs": {"epochs": 3},
    "10 epochs": {"epochs": 10},
    "patience 3": {"patience": 3},
    "cosine, 10 epochs": {"epochs": 10, "schedule": "cosine"},
    "cosine, patience 3": {"patience": 3, "schedule": "cosine"},
}
REFITTED = "patience 3"


def measure_training(pipeline: Pipeline) -> tuple[EnsembleMember, tuple[float, ...]]:
    """Return the member, with its epochs, CPU seconds, and validation and test scores."""
    started = time.process_time()
    member = EnsembleMember(pipeline.config, pipeline.run())
    seconds, record = time.process_time() - started, member.records[-1]
    model = member.load_model(pipeline.cache, select_device())
    predictions = model.predict_labelled(Source.parse("sample:test").read_labelled_chains())
    test = predictions.ratios[pipeline.config.objective].percent
    return member, (record.epochs, seconds, record.score, test)


def print_summary(name: str, runs: list[tuple[float, ...]]) -> None:
    epochs, seconds, valid, test = map(statistics.fmean, zip(*runs, strict=True))
    tests = ", ".join(f"{run[-1]:.2f}" for run in runs)
    print(
        f"{name}: {epochs:.1f} epochs, {seconds:.0f} s, validation {valid:.2f}, "
        f"test {test:.2f} ({tests})",
        flush=True,
    )


def main(cache: Cache) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stages", nargs="+", choices=NETWORKS, default=["blstm", "sebtcn"])
    options = parser.parse_args()
    data = assemble_training_data(DataSources((Source.parse("sample"),)), cache.homology)
    for stage in options.stages:
        header, sizes = NETWORKS[stage]
        for arm, length in ARMS.items():
            hyperparameters = sizes | length | {"average_weights": True}
            values = {f"{stage}.{name}": value for name, value in hyperparameters.items()}
            runs, refits = [], []
            for seed in range(options.seeds):
                config = parse_config(header | {"seed": seed, "last_stage": stage}, values)
                member, figures = measure_training(Pipeline(config, data, cache))
                runs.append(figures)
                if arm == REFITTED:
                    refit_plans = {
                        stage: create_refit_plan(member.records[0], config.settings[stage], {})
                    }
                    refits.append(
                        measure_training(Pipeline(config, data, cache, refit_plans=refit_plans))[1]
                    )
            print_summary(f"{stage}, {arm}", runs)
            if refits:
                print_summary(f"{stage}, its refit, which trained on the validation chains", refits)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Cache(Path(directory)))
