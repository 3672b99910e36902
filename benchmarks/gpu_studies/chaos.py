"""Run an ASHA study on a shared GPU, with kills, stops and a CUDA error in another MPS client.

Every interrupted config must end with the curves and weights of an uninterrupted run on its own.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.chaos import check_history
from pssp_opt.search.history import count_finished_configs
from pssp_opt.workers.gpu_sharing import FILL_VARIABLE
from pssp_opt.workers.mps import PIPE_VARIABLE
from tests.support.commands import BackgroundCommand, is_alive, read_history, wait_until
from tests.support.inputs import sample_rows, write_rows, write_study

FAULTS = ("kill trainer", "kill worker", "CUDA error", "terminate all", "kill launcher")
CONFIGS_BETWEEN_FAULTS = 3
SPACE = {
    "conv_lstm.units": [16, 32, 48],
    "conv_lstm.learning_rate": {"low": 1e-3, "high": 2e-2, "log": True},
}
FIXED = {"conv_lstm.epochs": 8, "conv_lstm.batch_residues": 600}
# An index that is out of range fails an assertion in the kernel.
CUDA_ERROR = "import torch; x = torch.ones(1, device='cuda'); print(x[x.long() + 9])"


def find_mps_processes(environment: dict[str, str]) -> list[psutil.Process]:
    """Return the MPS daemon and server that a trainer with this `environment` uses."""
    processes = psutil.process_iter(["name", "environ"]) if PIPE_VARIABLE in environment else ()
    return [
        process
        for process in processes
        if process.info["name"].startswith("nvidia-cuda-mps")
        and (process.info["environ"] or {}).get(PIPE_VARIABLE) == environment[PIPE_VARIABLE]
    ]


def inject_fault(fault: str, run: BackgroundCommand, rng: random.Random) -> list[psutil.Process]:
    """Apply one fault, and return the processes that the run had."""
    trainer = rng.choice(wait_until(run.list_trainers))
    processes = [run.process, *run.list_descendants(), *find_mps_processes(trainer.environ())]
    if fault == "CUDA error":
        subprocess.run(
            [sys.executable, "-c", CUDA_ERROR], env=trainer.environ(), capture_output=True
        )
    elif fault == "terminate all":
        # Slurm signals every process of a job, whatever its process group.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
    else:
        targets = {"kill trainer": trainer, "kill worker": trainer.parent()}
        targets.get(fault, run.process).send_signal(signal.SIGKILL)
    return processes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    started, rng, seen_processes = time.monotonic(), random.Random(options.seed), set()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        data = write_rows(directory / "data.parquet", sample_rows(150, 30, 0, max_length=90))
        search = {"sampler": "random", "pruner": "race", "trials": options.trials}
        study = write_study(
            directory / "study.toml", data, model="conv_lstm", space=SPACE, fixed=FIXED, **search
        )

        def launch_run() -> BackgroundCommand:
            arguments = (study, f"--dir={directory}", f"--workers={options.workers}")
            return BackgroundCommand(
                directory / "run.log", "run", *arguments, env={FILL_VARIABLE: "1"}
            )

        def count_finished() -> int:
            return count_finished_configs(read_history(directory=directory))

        run, finished_count = launch_run(), 0
        try:
            for fault in FAULTS:
                minimum_count = finished_count + CONFIGS_BETWEEN_FAULTS
                wait_until(lambda minimum=minimum_count: count_finished() > minimum)
                assert run.process.poll() is None, f"the run ended before the fault {fault!r}"
                seen_processes.update(inject_fault(fault, run, rng))
                if fault in ("terminate all", "kill launcher"):
                    run.process.wait()
                    run = launch_run()
                finished_count = count_finished()
                print(f"{fault} at {finished_count} configs, {time.monotonic() - started:.0f} s")
            run.wait_for_exit()
            wait_until(lambda: not any(map(is_alive, seen_processes)), 20)
        finally:
            run.send_group_signal(signal.SIGKILL)
        trials = read_history(directory=directory)
        print(dict(Counter(f"{t.outcome} {t.cause or ''}".strip() for t in trials)))
        repeated_count = check_history(trials, options.trials, study, directory)
    print(
        f"{repeated_count} interrupted configs have the curves and weights of an uninterrupted run."
    )
    print(f"Passed in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
