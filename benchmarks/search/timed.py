"""Real studies on one core, timed from the start of their process."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.search.problems import BUDGET, HELD_OUT_PROBLEMS
from benchmarks.search.record import TABLES
from benchmarks.search.summary import Result, Run, compute_target_score
from pssp_opt.data.sources import SAMPLE_PATH

Completions = list[tuple[float, float]]
"""The time and score of each complete trial."""


def run_plain(model: str, seed: int, directory: Path, data: Path) -> Completions:
    import optuna

    from benchmarks.search.plain import create_plain_study, train_plain
    from pssp_opt.models.stages import DivergenceError

    prepared = HELD_OUT_PROBLEMS[model].to_plain_problem().prepare(directory, seed, data)
    definition, study, results = prepared.definition, create_plain_study(seed), []
    n_epochs = sum(definition.fixed.get(f"{stage}.epochs", 1) for stage in definition.stages)

    def train_trial(trial: optuna.Trial) -> float:
        config = definition.build_job(trial.params).build_config()
        for epoch, (_, score) in enumerate(train_plain(config, prepared.data), start=1):
            trial.report(score, epoch)
            if epoch < n_epochs and trial.should_prune():
                raise optuna.TrialPruned
        return score

    for _ in range(BUDGET):
        trial = study.ask(definition.space.to_distributions())
        try:
            score = train_trial(trial)
            study.tell(trial, score)
            results.append((time.time(), score))
        except optuna.TrialPruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        except DivergenceError:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
    return results


def run_asha(model: str, seed: int, directory: Path, data: Path) -> Completions:
    import optuna

    from pssp_opt import run_study

    run_study(
        HELD_OUT_PROBLEMS[model].write(directory, seed, data),
        folder=directory,
        gpus="none",
        workers=1,
    )
    trials = optuna.load_study(
        study_name="study", storage=f"sqlite:///{directory}/studies.db"
    ).trials
    complete = (trial for trial in trials if trial.state == optuna.trial.TrialState.COMPLETE)
    return [(trial.datetime_complete.timestamp(), trial.value) for trial in complete]


ARMS = {"plain": run_plain, "race": run_asha}


def measure_run(model: str, arm: str, seed: int, data: Path, core: int) -> Run:
    """Time one study in a subprocess. The homology search, which both arms share, is excluded."""
    script = (
        "import json, pathlib, sys; from benchmarks.search.timed import ARMS; "
        f"print(json.dumps(ARMS[{arm!r}]({model!r}, {seed}, *map(pathlib.Path, sys.argv[1:]))))"
    )
    with tempfile.TemporaryDirectory() as directory:
        HELD_OUT_PROBLEMS[model].prepare(Path(directory), seed, data)
        started = time.time()
        command = ["taskset", "--cpu-list", str(core)]
        command += [sys.executable, "-c", script, directory, data]
        output = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
        results = [
            Result(timestamp - started, score, timestamp - started)
            for timestamp, score in json.loads(output)
        ]
        return Run(results, time.time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=HELD_OUT_PROBLEMS)
    parser.add_argument("--scratch", type=Path, required=True, help="Run again with it to resume.")
    parser.add_argument("--data", type=Path, default=SAMPLE_PATH, help="A dataset with splits.")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--core", type=int, default=0)
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    arms = {arm: [] for arm in options.arms}
    for seed in options.seeds:
        for arm, runs in arms.items():
            path = options.scratch / f"{options.model}-{arm}-{seed}.json"
            if not path.exists():
                run = measure_run(options.model, arm, seed, options.data, options.core)
                path.write_text(json.dumps(run))
            runs.append(Run.read(path))
    if "plain" in arms:
        noise = json.loads((TABLES / f"{options.model}-plain.json").read_bytes())["seed_noise"]
        target = compute_target_score(arms["plain"], noise)
        print(f"The target is {target:.2f}")
        for arm, runs in arms.items():
            arrivals = [f"{run.find_arrival(target).seconds:.0f}" for run in runs]
            print(
                f"{arm}: arrives after {arrivals} s, "
                f"ends after {statistics.median(run.seconds for run in runs):.0f} s, "
                f"with {[f'{run.find_best().score:.2f}' for run in runs]}"
            )


if __name__ == "__main__":
    main()
