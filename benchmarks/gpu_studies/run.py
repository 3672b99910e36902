"""Time one study through the command line. Run it again to resume one that reached --timeout.

The time is that of the whole command, except the homology search, which is cached beforehand.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.gpu_studies.breakdown import compute_breakdown
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import open_study
from pssp_opt.database.trial_rows import read_time_spans
from pssp_opt.database.workspace import Workspace
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.history import Outcome, count_finished_configs, rank_complete_trials
from pssp_opt.utils.files import write_text

PROFILER_DIRECTORY = Path(__file__).with_name("profiler")
STUDY_NAME, SEGMENTS_FILE = "study", "segments.json"


@contextmanager
def sample_gpu_utilisation() -> Iterator[list[float]]:
    """Yield a list that holds nvidia-smi's percentages, two a second, once the block has ended."""
    percentages = []
    if not shutil.which("nvidia-smi"):
        yield percentages
        return
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=500"]
    with subprocess.Popen(["nvidia-smi", "--id=0", *query], stdout=subprocess.PIPE) as sampler:
        try:
            yield percentages
        finally:
            sampler.terminate()
        percentages += map(float, filter(bytes.isdigit, sampler.stdout.read().split()))


def copy_homology_cache(options: argparse.Namespace, workspace: Workspace) -> None:
    source = Workspace.locate(options.out / "homology")
    if not source.cache.homology.exists():
        from pssp_opt.workers.preparation import prepare_study

        prepare_study(options.study, source, data=[options.data])
    shutil.copytree(source.cache.homology, workspace.cache.homology, dirs_exist_ok=True)


def run_segment(options: argparse.Namespace, workspace: Workspace, segments: list[dict]) -> None:
    """Run the study until it finishes or times out, and append the run's times to `segments`."""
    profile_directory = workspace.directory / "profile"
    profile_directory.mkdir(exist_ok=True)
    paths = [PROFILER_DIRECTORY, options.baseline, os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
        "PSSP_OPT_FILL_GPUS": "1",
        "PSSP_PROFILE_DIRECTORY": str(profile_directory),
    }
    command = [sys.executable, "-P", "-m", "pssp_opt", "run", options.study]
    command += [f"--name={STUDY_NAME}", f"--data={options.data}", f"--dir={workspace.directory}"]
    command += [f"--timeout={options.timeout}", *options.run_options]
    # It is stored first, so that a killed segment is not left out of the total.
    segments.append({"start": time.time()})
    write_text(workspace.directory / SEGMENTS_FILE, json.dumps(segments))
    with (
        sample_gpu_utilisation() as percentages,
        (workspace.directory / "run.log").open("a") as log,
    ):
        status = subprocess.run(command, env=environment, stdout=log, stderr=log).returncode
        segments[-1]["end"] = time.time()
    segments[-1]["utilisation"] = percentages
    write_text(workspace.directory / SEGMENTS_FILE, json.dumps(segments))
    if status:
        sys.exit((workspace.directory / "run.log").read_text())


def summarise_study(workspace: Workspace, segments: list[dict]) -> dict:
    def get_elapsed_seconds(timestamp: float) -> float:
        return round(sum(max(0, min(timestamp, s["end"]) - s["start"]) for s in segments), 1)

    with Database(workspace.url) as database:
        study = open_study(database, STUDY_NAME)
        snapshot = study.read_snapshot()
        with database.open_transaction() as connection:
            spans = read_time_spans(connection, study.id)
    if not snapshot.history:
        sys.exit("The study reached --timeout before its first trial. Run it again to resume.")
    history, seconds = snapshot.history, get_elapsed_seconds(segments[-1]["end"])
    percentages = [value for segment in segments for value in segment["utilisation"]]
    failed_count = sum(trial.outcome == Outcome.FAILED for trial in history)
    config_count = count_finished_configs(history) - failed_count
    worker_profiles = list(workspace.directory.glob("profile/worker-*.json"))
    scheduler = make_scheduler(study.definition, snapshot.budget)
    complete_trials = rank_complete_trials(history)
    environment = study.metadata.environments[-1]
    return {
        "device": history[0].machine.device,
        "processor": environment.processor,
        "versions": environment.versions,
        "workers": round(len(worker_profiles) / len(segments)),
        "is_finished": not scheduler.count_remaining_configs(history),
        "seconds": seconds,
        "configs": config_count,
        "failed_configs": failed_count,
        "configs_per_hour": round(3600 * config_count / seconds),
        "best_score": round(complete_trials[0].value, 2) if complete_trials else None,
        "gpu_utilisation": round(statistics.mean(percentages)) if percentages else None,
        "breakdown": compute_breakdown(workspace.directory / "profile"),
        "trials": [
            {
                "params": trial.params,
                "outcome": trial.outcome,
                "span": list(map(get_elapsed_seconds, spans[trial.number])),
                "score": trial.value,
                "curves": {
                    stage.name: [round(score, 3) for score in stage.curve]
                    for stage in trial.stages
                    if stage.curve
                },
            }
            for trial in history
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", help="A built-in study's name.")
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", type=Path, required=True, help="For LABEL.json and the state.")
    parser.add_argument("--label", required=True)
    parser.add_argument("--baseline", type=Path, help="An earlier release's install directory.")
    parser.add_argument("--timeout", default="420s")
    # The other options, such as --workers=8, are those of `pssp-opt run`.
    options, run_options = parser.parse_known_args()
    options.run_options = run_options
    if options.baseline and not (options.baseline / "pssp_opt").is_dir():
        parser.error(f"--baseline: {options.baseline} holds no pssp_opt package.")
    workspace = Workspace.locate(options.out / options.label)
    copy_homology_cache(options, workspace)
    segments_path = workspace.directory / SEGMENTS_FILE
    segments = json.loads(segments_path.read_bytes()) if segments_path.exists() else []
    if any("end" not in segment for segment in segments):
        sys.exit(f"A run was killed, so its time is unknown. Delete {workspace.directory}.")
    result_path = options.out / f"{options.label}.json"
    has_result = segments and result_path.exists()
    if not (has_result and json.loads(result_path.read_bytes())["is_finished"]):
        run_segment(options, workspace, segments)
    result = {"study": options.study, "options": run_options, "is_baseline": bool(options.baseline)}
    result |= summarise_study(workspace, segments)
    write_text(result_path, json.dumps(result) + "\n")
    print(json.dumps({key: value for key, value in result.items() if key != "trials"}))
    if not result["is_finished"]:
        sys.exit(f"{options.label} reached --timeout={options.timeout}. Run it again to resume.")


if __name__ == "__main__":
    main()
