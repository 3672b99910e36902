"""Measure a trainer's private memory on large precomputed embeddings.

Run `python -m benchmarks.embeddings --gigabytes 20`. It needs twice that size in $TMPDIR.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import h5py
import numpy as np
import psutil

import pssp_opt

WIDTH = 1024
VALID_CHAIN_COUNT = 20
NETWORK = """
from torch import nn

class Probe(nn.Linear):
    def __init__(self, input_width, state_count):
        super().__init__(input_width, state_count)

    def forward(self, inputs, lengths):
        return super().forward(inputs)
"""
STUDY = """
model = "Probe"
inputs = ["embedding"]
search = { trials = 1, pruner = "none", sampler = "random" }
space = { "network.learning_rate" = [0.001, 0.002] }
fixed = { "network.epochs" = 1 }
"""


def write_inputs(directory: Path, byte_count: float) -> None:
    """Write the sample's chains, repeated, with random float16 embeddings in UniProt's layout."""
    sample = pssp_opt.read_data("sample")
    indices = list(sample.index[sample.split == "valid"][:VALID_CHAIN_COUNT])
    training_indices = cycle(sample.index[sample.split == "train"])
    lengths, residue_count = sample.sequence.str.len().to_numpy(), 0
    while residue_count * WIDTH * 2 < byte_count:
        indices.append(next(training_indices))
        residue_count += lengths[indices[-1]]
    chains = sample.loc[indices, ["sequence", "ss8", "split"]]
    chains["id"] = [f"chain{number}" for number in range(len(chains))]
    chains.to_csv(directory / "labels.csv", index=False)
    noise = np.random.default_rng(0).standard_normal((20_000, WIDTH)).astype(np.float16)
    with h5py.File(directory / "embeddings.h5", "w") as file:
        for number, length in enumerate(lengths[indices]):
            file[f"chain{number}"] = noise[number % 10_000 :][:length]


def measure_command(directory: Path, command: str, process_suffix: str) -> None:
    """Print the time of `command`, and the peak memory of its process with `process_suffix`."""
    started, peaks = time.monotonic(), {"RssAnon": 0, "RssFile": 0}
    arguments = [sys.executable, "-m", "pssp_opt", *command.split()]
    process = psutil.Popen(arguments, cwd=directory, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            for member in (process, *process.children(recursive=True)):
                if " ".join(member.cmdline()).endswith(process_suffix):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    for name, size in re.findall(r"(RssAnon|RssFile):\s+(\d+)", status):
                        peaks[name] = max(peaks[name], 1024 * int(size))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"`{command}` exited with status {process.returncode}.")
    print(
        f"{command}: {time.monotonic() - started:.1f} s, {peaks['RssAnon'] / 1e9:.2f} GB private, "
        f"{peaks['RssFile'] / 1e9:.2f} GB in shared mapped files",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=20)
    byte_count = parser.parse_args().gigabytes * 1e9
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_inputs(directory, byte_count)
        (directory / "probe.py").write_text(NETWORK)
        (directory / "study.toml").write_text(STUDY)
        command = "data import labels.csv --embeddings embeddings.h5 --out data.parquet"
        measure_command(directory, command, "data.parquet")
        (directory / "embeddings.h5").unlink()
        print(f"Stored {next(directory.glob('embeddings-*.bin')).stat().st_size / 1e9:.2f} GB.")
        command = "run study.toml --data data.parquet --plugin probe.py"
        measure_command(directory, command, "pssp_opt.workers.trainer")


if __name__ == "__main__":
    main()
