"""Train every config of a problem once, on one core, and keep its curves and costs for replay."""

import argparse
import itertools
import json
import random
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.search.plain import train_plain
from benchmarks.search.problems import PROBLEMS
from pssp_opt.cache.directory import Cache
from pssp_opt.cache.records import StageRecord
from pssp_opt.config.model_config import make_config
from pssp_opt.config.task import Params
from pssp_opt.data.sources import SAMPLE_PATH, Source
from pssp_opt.inference.model_directory import EnsembleMember
from pssp_opt.metrics import score_chains
from pssp_opt.models.stages import DivergenceError
from pssp_opt.search.definition import StudyDefinition
from pssp_opt.training import stage_trainer, validation
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.workers.prepared_study import PreparedStudy

TABLES = Path(__file__).with_name("tables")
RECORDED_RUNGS = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
N_NOISE_SEEDS, N_COST_CONFIGS = 5, 4

Finished = tuple[Params, list[StageRecord]]


class _Collector(TrainingCallback):
    def __init__(self) -> None:
        self.records: dict[str, StageRecord] = {}

    def on_stage_update(self, record: StageRecord) -> None:
        self.records[record.name] = record


def train_config(
    prepared: PreparedStudy, params: dict, cache: Path, seed: int = 0, **options
) -> list[StageRecord]:
    """Return the stages that the config reached. The last is unfinished if it diverged."""
    definition, collector = prepared.definition, _Collector()
    config = make_config(replace(definition.task, seed=seed), definition.fixed | params)
    with suppress(DivergenceError):
        Pipeline(
            config, prepared.data, Cache(cache), collector, torch.device("cpu"), **options
        ).run()
    return list(collector.records.values())


def list_grid_configs(definition: StudyDefinition, recorded_values: dict) -> list[Params]:
    space = definition.space
    values = (
        recorded_values.get(name) or dimension.iter_values() for name, dimension in space.items()
    )
    return [dict(zip(space, point, strict=True)) for point in itertools.product(*values)]


def record_grid(
    prepared: PreparedStudy, configs: list[Params], directory: Path
) -> tuple[dict, list[Finished]]:
    """Return the table of every stage, and the finished configs, best first.

    The widest BLS is trained first, since its solve also gives the narrower ones.
    """
    definition, table, finals = prepared.definition, {"stages": {}, "rungs": {}, "sizes": {}}, []
    options = {"nested_values": definition.nested_values, "rungs": RECORDED_RUNGS}
    for params in reversed(configs):
        records = train_config(prepared, params, directory / "grid", **options)
        for index, record in enumerate(records):
            key = json.dumps(definition.get_prefix_key(params, index))
            # `fill_in_seconds` replaces the zeros.
            table["stages"][key] = [0, *(round(score, 3) for score in record.curve)]
            table["sizes"][key] = record.parameters
            if record.early_scores:
                table["rungs"][key] = [0, *(round(score, 3) for _, score in record.early_scores)]
        if records[-1].weights:
            finals.append((params, records))
    return table, sorted(finals, key=lambda final: -final[1][-1].score)


def fill_in_seconds(
    table: dict, prepared: PreparedStudy, configs: list[Params], best: Params, directory: Path
) -> None:
    """Store each stage's seconds of training and of one evaluation in `table`.

    Each network size is timed once, with the real-valued hyperparameters of `best`.
    """
    definition, cache = prepared.definition, Path(tempfile.mkdtemp(dir=directory))
    timings: dict[tuple, tuple[float, float]] = {}
    for params, (index, stage) in itertools.product(configs, enumerate(definition.stages)):
        names = definition.space.select_stage(stage)
        size = {name: params[name] for name in names if not isinstance(params[name], float)}
        if (size_key := (index, *size.values())) not in timings:
            record = train_config(prepared, best | size, cache)[index]
            evaluation_seconds = record.predict_ms * len(prepared.data.valid.residues) / 1e6
            timings[size_key] = record.seconds / len(record.curve), evaluation_seconds
        epoch_seconds, evaluation_seconds = timings[size_key]
        key = json.dumps(definition.get_prefix_key(params, index))
        if row := table["stages"].get(key):
            row[0] = round(epoch_seconds * max(1, len(row) - 1), 3)
        if row := table["rungs"].get(key):
            row[0] = round(evaluation_seconds, 3)


def use_cpu_time() -> None:
    """Measure costs in CPU time, so that other work on the machine does not change them."""
    torch.set_num_threads(1)
    time.monotonic = time.perf_counter = time.process_time
    for module in (stage_trainer, validation):
        module.read_load_adjusted_seconds = time.process_time


def score_test_split(prepared: PreparedStudy, finals: list[Finished], directory: Path) -> dict:
    """Return test scores, for reporting on a search's winner. No search reads them."""
    definition, scores = prepared.definition, {}
    chains = Source.parse(f"{directory / 'data.parquet'}:test").read_labelled_chains()
    for params, records in finals:
        config = definition.build_job(params).build_config()
        model = EnsembleMember(config, records).load_model(
            Cache(directory / "grid"), torch.device("cpu")
        )
        score = score_chains(chains, model.predict_probabilities(chains))[config.objective]
        scores[json.dumps(definition.get_prefix_key(params, len(records) - 1))] = round(score, 3)
    return scores


def measure_nested_seconds(
    prepared: PreparedStudy, configs: list[Params], best: dict, directory: Path
) -> dict:
    """Time each nested stage solved alone, and together with its smaller values."""
    definition, costs = prepared.definition, {}
    names = [name for name in definition.space if name.partition(".")[0] in definition.nested]
    sizes = {tuple(params[name] for name in names) for params in configs}
    for size in sorted(sizes) if names else ():
        params, seconds = best | dict(zip(names, size, strict=True)), []
        for nested_values in ({}, definition.nested_values):
            *parents, _ = train_config(prepared, params, directory / "grid")
            cache = Path(tempfile.mkdtemp(dir=directory))
            for parent in parents:
                source = Cache(directory / "grid").get_stage_directory(parent.key)
                shutil.copytree(source, Cache(cache).get_stage_directory(parent.key))
            started = time.perf_counter()
            train_config(prepared, params, cache, nested_values=nested_values)
            seconds.append(round(time.perf_counter() - started, 3))
        costs[json.dumps(size)] = seconds
    return costs


def measure_padding_factors(prepared: PreparedStudy, directory: Path) -> dict[str, float]:
    """Measure the factor by which the plain script is slower on each stage."""
    definition, rng = prepared.definition, random.Random(0)
    plain, packed = defaultdict(float), defaultdict(float)
    for index in range(N_COST_CONFIGS):
        params = definition.space.draw(rng)
        records = train_config(prepared, params, directory / f"cost-{index}")
        if not records[-1].weights:
            continue
        for record in records:
            packed[record.name] += record.seconds
        config, clock = definition.build_job(params).build_config(), time.perf_counter()
        for stage, _ in train_plain(config, prepared.data):
            before, clock = clock, time.perf_counter()
            plain[stage] += clock - before
    return {stage: round(plain[stage] / packed[stage], 3) for stage in plain}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=PROBLEMS)
    parser.add_argument("--scratch", type=Path, required=True, help="Run again with it to resume.")
    parser.add_argument("--data", type=Path, default=SAMPLE_PATH, help="A dataset with splits.")
    options = parser.parse_args()
    use_cpu_time()
    options.scratch.mkdir(parents=True, exist_ok=True)
    prepared = PROBLEMS[options.problem].prepare(options.scratch, data=options.data)
    configs = list_grid_configs(prepared.definition, PROBLEMS[options.problem].recorded_values)
    curves, finals = record_grid(prepared, configs, options.scratch)
    best, _ = finals[0]
    seeds = range(1, 1 + N_NOISE_SEEDS)
    scores = [
        train_config(prepared, best, options.scratch / "grid", seed)[-1].score for seed in seeds
    ]
    # Loads what PyTorch's optimisers import, which is no part of a stage's cost.
    torch.optim.SGD([torch.zeros(1)])
    fill_in_seconds(curves, prepared, configs, best, options.scratch)
    is_plain = options.problem.endswith("-plain")
    table = {
        "seed_noise": round(statistics.stdev(scores), 3),
        "padding": measure_padding_factors(prepared, options.scratch) if is_plain else {},
        "nested": measure_nested_seconds(prepared, configs, best, options.scratch),
        "test": score_test_split(prepared, finals[: len(finals) // 3], options.scratch),
        **curves,
    }
    (TABLES / f"{options.problem}.json").write_text(json.dumps(table, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
