"""Measure start-up, and how a study's time and memory scale with workers and data."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.search.problems import PROBLEMS
from pssp_opt import run_study
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import open_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.study_view import StudyView
from tests.support.commands import run_command

ONE_EPOCH = {"blstm.epochs": 1, "sebtcn.epochs": 1}
SMALL = {"blstm.units": 16, "sebtcn.blocks": 1, "bls.feature_nodes": 5}


def measure_seconds(*arguments: object, **options: object) -> float:
    started = time.perf_counter()
    run_command(*arguments, **options)
    return time.perf_counter() - started


def read_trial_spans(directory: Path) -> list[tuple[float, float]]:
    with Database(Workspace.locate(directory).url) as database:
        return list(StudyView.read(open_study(database, "study")).time_spans.values())


def measure_worker_scaling(study: Path, _: list[str]) -> None:
    """Time one and two workers on trials that share no stage, so both do the same work."""
    changes = [f"{name}={value}" for name, value in SMALL.items()]
    changes += ["search.sampler=random", "search.pruner=none", "bls.enhancement_nodes=100"]
    changes += ["space.blstm.learning_rate={low=1e-3,high=1e-2}"]
    arguments = ["run", study, "--trials=14", "--gpus=none", *(f"--set={c}" for c in changes)]
    serial, parallel = (
        measure_seconds(
            *arguments,
            f"--workers={n}",
            f"--dir={study.parent / str(n)}",
            prefix=["taskset", "-c", cores],
        )
        for n, cores in ((1, "0"), (2, "0,1"))
    )
    print(f"One worker {serial:.0f} s, two {parallel:.0f} s; {serial / parallel:.2f}x")
    spans = [read_trial_spans(study.parent / str(n)) for n in (1, 2)]
    working = [
        max(end for _, end in run_spans) - min(start for start, _ in run_spans)
        for run_spans in spans
    ]
    lengths = [statistics.mean(end - start for start, end in run_spans) for run_spans in spans]
    print(f"Outside the trials: {serial - working[0]:.1f} and {parallel - working[1]:.1f} s")
    print(f"A trial: {lengths[0]:.1f} and {lengths[1]:.1f} s; {working[0] / working[1]:.2f}x")
    for arguments in (["--help"], ["status", f"--dir={study.parent / '1'}"]):
        seconds = statistics.median(measure_seconds(*arguments) for _ in range(5))
        print(f"{arguments[0]}: {seconds:.2f} s")


def measure_data_scaling(study: Path, files: list[str]) -> None:
    for index, file in enumerate(files):
        changes = SMALL | ONE_EPOCH | {"space.bls.enhancement_nodes": [100]}
        best = run_study(study, data=[file], changes=changes, folder=study.parent / str(index)).best
        seconds = sum(stage.seconds for stage in best.stages)
        print(f"{file}: one trial in {seconds:.1f} s, and {best.machine.peak_memory_mb} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["workers", "data"])
    parser.add_argument("files", nargs="*", default=["sample"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        study = PROBLEMS["dlbls-ss-tuning"].write(Path(directory))
        {"workers": measure_worker_scaling, "data": measure_data_scaling}[options.measure](
            study, options.files
        )


if __name__ == "__main__":
    main()
