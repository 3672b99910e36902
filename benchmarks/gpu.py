"""Run every test and benchmark that needs a GPU. Without one, they run at a small size.

Each part times out within ten minutes. One that has passed with this code and hardware is skipped.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

import torch

from benchmarks.gpu_studies.concurrency import METHODS
from pssp_opt.training.devices.gpus import list_visible_gpus
from pssp_opt.training.devices.nvidia_smi import describe_pytorch_build, list_installed_gpus
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_text
from pssp_opt.utils.hashing import compute_digest

ROOT = Path(__file__).parents[1]
PART_TIMEOUT_SECONDS = 540
KILL_DELAY_SECONDS = 45
KERNELS = ("epoch", "steps", "convolution", "bls", "widths", "muon", "embedding")
BASELINE_WORKER_COUNTS = (4, 8, 16)

Command = list[str]


def list_parts(state_directory: Path, *, on_gpu: bool) -> dict[str, list[Command]]:
    """Return each part's commands, as arguments to Python, by the part's name."""
    tests = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    tests += ["tests/gpu", "tests/models", "tests/training", "tests/workers/test_placement.py"]
    # Most GPU tests are also parametrised with the device "cpu".
    selection = ["-m", "gpu"] if on_gpu else ["-k", "cpu and not test_a_chain_gives"]
    size = [] if on_gpu else ["--small", "--chains=40"]
    chaos_size = [] if on_gpu else ["--workers=2", "--trials=40"]
    parts = {
        "doctor": [["-m", "pssp_opt", "doctor"]],
        "tests": [tests + selection],
        **{name: [["-m", "benchmarks.kernels", name, *size]] for name in KERNELS},
        "study": list_resume_commands(state_directory, on_gpu=on_gpu),
        "chaos": [["-m", "benchmarks.gpu_studies.chaos", *chaos_size]],
    }
    if on_gpu:
        parts["float16"] = [["-m", "benchmarks.gpu_studies.float16_scores"]]
        parts["concurrency"] = [["-m", "benchmarks.gpu_studies.concurrency", m] for m in METHODS]
    return parts


def list_study_parts(directory: Path, data: Path, baseline: Path) -> dict[str, list[Command]]:
    """Return the parts that time the built-in studies on `data`, and the `baseline` release."""
    common = [f"--data={data.resolve()}", f"--out={directory}"]
    runs = {name: [name] for name in ("search-pssm", "dlbls-ss", "oclstm")}
    baseline_option = f"--baseline={baseline.resolve()}"
    runs |= {f"{name}-baseline": [name, baseline_option] for name in ("dlbls-ss", "oclstm")}
    for count in BASELINE_WORKER_COUNTS:
        runs[f"search-pssm-baseline-{count}"] = [
            "search-pssm",
            baseline_option,
            f"--workers={count}",
        ]
    return {
        label: [["-m", "benchmarks.gpu_studies.run", *arguments, *common, f"--label={label}"]]
        for label, arguments in runs.items()
    } | {"plain-epochs": [["-m", "benchmarks.gpu_studies.plain_epochs", *common]]}


def list_resume_commands(state_directory: Path, *, on_gpu: bool) -> list[Command]:
    """Return commands that interrupt a four-worker study, resume it, and score its export."""
    directory_option, program = f"--dir={state_directory}", ["-m", "pssp_opt"]
    changes = ["blstm.epochs=2", "sebtcn.epochs=2"]
    if not on_gpu:
        changes = [
            "blstm.epochs=1",
            "sebtcn.epochs=1",
            "space.blstm.units=[4,8]",
            "sebtcn.blocks=1",
        ]
        changes += ["bls.feature_nodes=4", "space.bls.enhancement_nodes=[20,40]"]
    run = [*program, "run", "dlbls-ss" if on_gpu else "quickstart", "--name=study", "--data=sample"]
    run += [
        directory_option,
        "--workers=4",
        f"--trials={8 if on_gpu else 4}",
        *(f"--set={c}" for c in changes),
    ]
    return [
        [*run, f"--timeout={40 if on_gpu else 10}s"],
        run,
        [*program, "status", "study", directory_option],
        [
            *program,
            "export",
            "study",
            directory_option,
            f"--out={state_directory / 'model'}",
            "--force",
        ],
        [*program, "evaluate", str(state_directory / "model"), "sample:valid", directory_option],
    ]


def run_part(commands: list[Command]) -> dict:
    started, steps = time.monotonic(), []
    for arguments in commands:
        print(f"$ python {shlex.join(arguments)}", flush=True)
        command_started = time.monotonic()
        remaining_seconds = max(1, round(PART_TIMEOUT_SECONDS - (command_started - started)))
        # SIGTERM comes before SIGKILL, so that a study saves and the next call resumes it.
        limit = [
            "timeout",
            "--foreground",
            f"--kill-after={KILL_DELAY_SECONDS}",
            str(remaining_seconds),
        ]
        with subprocess.Popen(
            [*limit, sys.executable, "-u", *arguments],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            output = []
            for line in process.stdout:
                print(line, end="", flush=True)
                output.append(line.rstrip())
        seconds = round(time.monotonic() - command_started, 1)
        steps.append(
            {
                "arguments": arguments,
                "status": process.returncode,
                "seconds": seconds,
                "output": output,
            }
        )
        if process.returncode:
            break
    return {
        "ok": not steps[-1]["status"],
        "seconds": round(time.monotonic() - started),
        "steps": steps,
    }


def compute_code_digest() -> str:
    directories = ("pssp_opt", "studies", "benchmarks", "tests")
    paths = (
        p for f in directories for kind in ("py", "toml") for p in (ROOT / f).rglob(f"*.{kind}")
    )
    return compute_digest([path.read_text() for path in sorted(paths)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="Only these, even if they have passed.")
    parser.add_argument("--out", type=Path, default=ROOT / "gpu-results")
    parser.add_argument("--data", type=Path, help="A dataset. It adds the parts that time studies.")
    parser.add_argument("--baseline", type=Path, default=ROOT / ".venv-baseline")
    options = parser.parse_args()
    try:
        on_gpu, cudnn = bool(list_visible_gpus()), torch.backends.cudnn.version()
    except (UserError, RuntimeError) as error:
        # No other part can pass, and `doctor` reports the fix.
        on_gpu, cudnn, options.parts = True, f"unknown: {error}", ["doctor"]
    environment = {
        "hardware": [str(gpu) for gpu in list_installed_gpus()] if on_gpu else ["cpu"],
        "software": f"{describe_pytorch_build()}, cuDNN {cudnn}",
        "code": compute_code_digest(),
    }
    state_directory = options.out.resolve() / f"state-{compute_digest(environment)[:8]}"
    parts = list_parts(state_directory, on_gpu=on_gpu)
    if options.data:
        parts |= list_study_parts(state_directory / "studies", options.data, options.baseline)
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"unknown part {min(unknown)!r}. Choose from {', '.join(parts)}.")
    path, failed = options.out / "figures.json", []
    results = json.loads(path.read_text()) if path.exists() else {}
    for name in options.parts or parts:
        previous_result = results.get(name, {})
        if (
            not options.parts
            and previous_result.get("ok")
            and previous_result.get("environment") == environment
        ):
            print(f"== {name}: passed before")
            continue
        print(f"== {name}", flush=True)
        results[name] = {"environment": environment, **run_part(parts[name])}
        write_text(path, json.dumps(results, indent=2) + "\n")
        is_ok, seconds = results[name]["ok"], results[name]["seconds"]
        print(f"== {name}: {'passed' if is_ok else 'FAILED'} in {seconds} s")
        failed += [] if is_ok else [name]
    print(
        f"The figures are in {path}."
        + ("" if on_gpu else " They are from the CPU, at a small size.")
    )
    if failed:
        sys.exit(f"Failed or timed out: {', '.join(failed)}. Run the command again to resume.")


if __name__ == "__main__":
    main()
