"""Measure how a study's memory grows with its data and its workers."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import CacheEntry
from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.tensor_files import compute_tensors_digest
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.sources import SAMPLE_PATH
from pssp_opt.training.networks import build_networks
from tests.support.commands import PROGRAM

SMALL = ["blstm.units=8", "blstm.epochs=1", "search.sampler=random", "search.pruner=none"]


def write_copies(path: Path, residues: int) -> None:
    """Write copies of the sample's training chains under new ids, and ten held-out chains."""
    sample = pq.read_table(SAMPLE_PATH)
    is_training = np.array(sample["split"].to_pylist()) == "train"
    training = sample.filter(is_training)
    with pq.ParquetWriter(path, sample.schema, compression="zstd") as writer:
        # Each held-out chain is searched for in all the others.
        writer.write_table(sample.filter(~is_training).take(np.arange(0, 490, 49)))
        for copy in range(-(-residues // sum(map(len, training["sequence"].to_pylist())))):
            ids = pa.array([f"{name}-{copy}" for name in training["id"].to_pylist()])
            writer.write_table(
                training.set_column(training.schema.get_field_index("id"), "id", ids)
            )


def poll_command(*arguments: object, changes: list[str]) -> Iterator[psutil.Process]:
    """Yield the command's process four times a second, until it exits."""
    options = [f"--set={change}" for change in changes]
    with psutil.Popen([PROGRAM, *map(str, arguments), *options], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            yield run
            time.sleep(0.25)
    assert run.returncode == 0


def read_peak_resident_bytes(process: psutil.Process) -> int:
    """Return the kernel's high-water mark of the resident size, which sampling could miss."""
    with suppress(OSError, IndexError):
        return 1024 * int(
            Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        )
    return 0


def measure_launcher(directory: Path) -> None:
    for residues in (250_000, 5_000_000, 25_000_000):
        write_copies(data := directory / f"{residues}.parquet", residues)
        arguments = ["run", "quickstart", f"--data={data}", f"--dir={directory / str(residues)}"]
        started, peak, trained_at = time.monotonic(), 0, None
        for run in poll_command(*arguments, "--workers=1", "--timeout=45s", changes=SMALL):
            peak = max(peak, read_peak_resident_bytes(run))
            with suppress(psutil.Error):
                trained_at = trained_at or (run.children() and time.monotonic() - started)
        print(f"{residues:,} residues: {peak / 1e9:.2f} GB, workers start after {trained_at:.0f} s")


def measure_trainer_memory(run: psutil.Process) -> np.ndarray:
    """Return the trainers' total proportional set size, and the part in the cache's files."""
    total = np.zeros(2)
    with suppress(psutil.Error):
        for child in run.children(recursive=True):
            if child.cmdline()[-1:] == ["pssp_opt.workers.trainer"]:
                total += sum(
                    np.array([m.pss, m.pss * ("/cache/" in m.path)]) for m in child.memory_maps()
                )
    return total


def measure_workers(directory: Path) -> None:
    """Measure trials that all read one stage's features, which are made wide."""
    changes = [*SMALL, "blstm.features=1000", "last_stage=sebtcn", "sebtcn.blocks=1"]
    changes += ["space.sebtcn.learning_rate={low=1e-3,high=1e-2}", "sebtcn.epochs=999"]
    _compare_workers(directory, "quickstart", changes, "stages/*/result/features*")


def measure_embeddings(directory: Path) -> None:
    changes = [*SMALL, "blstm.epochs=999", "language_model=facebook/esm2_t6_8M_UR50D"]
    _compare_workers(directory, "esm-quick", changes, "stages/*/shards/*")


def _compare_workers(directory: Path, study: str, changes: list[str], pattern: str) -> None:
    arguments = ["run", study, f"--dir={directory}", "--gpus=none"]
    epochs = [change.replace("=999", "=1") for change in changes]
    list(poll_command(*arguments, "--name=fill", "--trials=1", "--workers=1", changes=epochs))
    size = sum(
        path.stat().st_size for path in Cache.from_state_directory(directory).root.glob(pattern)
    )
    for count in (1, 8):
        run_options = [f"--name={count}", f"--workers={count}", f"--timeout={15 + 5 * count}s"]
        samples = [
            measure_trainer_memory(run)
            for run in poll_command(*arguments, *run_options, changes=changes)
        ]
        total, mapped = max(samples, key=lambda sample: sample[0]) / 1e9
        print(
            f"{count} trainer(s) on {size / 1e9:.2f} GB: {total:.2f} GB in all, {mapped:.2f} "
            f"mapped from the cache, and {(total - mapped) / count:.2f} more for each"
        )


def measure_cache_hit(directory: Path) -> None:
    """Time reading the cached score of the paper's BLSTM."""
    config = parse_config({"model": "dlbls_ss", "last_stage": "blstm"}, {})
    weights, entry = (
        build_networks(config)["blstm"].state_dict(),
        CacheEntry(Cache(directory), "0" * 32),
    )
    entry.write_result(
        StageRecord("blstm", "0" * 32, 1, weights=compute_tensors_digest(weights)), weights, {}
    )
    started = time.perf_counter()
    assert entry.read_record()
    size = sum(tensor.nbytes for tensor in weights.values())
    print(f"{1e3 * (time.perf_counter() - started):.1f} ms for {size / 1e6:.0f} MB of weights")


def main() -> None:
    measures = {
        "launcher": measure_launcher,
        "workers": measure_workers,
        "embeddings": measure_embeddings,
        "cache-hit": measure_cache_hit,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    measure = measures[parser.parse_args().measure]
    with tempfile.TemporaryDirectory() as directory:
        measure(Path(directory))


if __name__ == "__main__":
    main()
