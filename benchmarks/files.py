"""Time and peak memory of importing, splitting and predicting, at the size of a real project."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from examples.example_files import format_pssm
from pssp_opt.data.chains import Chains
from pssp_opt.data.parquet import Dataset, read_dataset, write_dataset
from pssp_opt.data.records import unpack_chains
from pssp_opt.data.sources import Source


def measure_command(label: str, *arguments: object) -> None:
    # A child's peak RSS starts at its parent's, so a small intermediate process starts it.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, sys.executable, "-m", "pssp_opt", *map(str, arguments)]
    started, before = time.monotonic(), os.times().children_user
    kilobytes = int(subprocess.check_output(command))
    seconds, cpu_seconds = time.monotonic() - started, os.times().children_user - before
    peak = f"{kilobytes / 1e6:.2f} GB"
    print(f"{label}: {seconds:.0f} s ({cpu_seconds:.0f} s of CPU), {peak}", flush=True)


def read_first_chains(names: list[str], count: int) -> Chains:
    chains = Chains.concatenate([Source.parse(name).read().chains for name in names])
    chains.ids[:] = [f"chain{number}" for number in range(len(chains))]
    return chains.select(np.arange(len(chains)) < count)


def measure_import(options: argparse.Namespace, directory: Path) -> None:
    chains = read_first_chains(options.data, 15_000)
    (directory / "in").mkdir()
    with (directory / "in/labels.txt").open("w") as labels:
        for record in unpack_chains(chains, ""):
            text = format_pssm(record.sequence, record.pssm.tolist())
            (directory / f"in/{record.id}.pssm").write_text(text)
            labels.write(f">{record.id}\n{record.sequence}\n{record.labels}\n")
    label = f"{len(chains):,} PSSMs of {len(chains.residues):,} residues"
    measure_command(label, "data", "import", directory / "in", "--out", directory / "out.parquet")
    assert np.array_equal(read_dataset(directory / "out.parquet").chains.pssm, chains.pssm)


def measure_split(options: argparse.Namespace, directory: Path) -> None:
    """Time `data split`, and compare its families with those of the first file."""
    chains = read_first_chains(options.data, 15_000)
    write_dataset(directory / "in.parquet", Dataset(chains, None, None))
    files = (directory / "in.parquet", "--out", directory / "out.parquet", "--dir", directory)
    measure_command(
        f"{len(chains):,} chains of {len(chains.residues):,} residues", "data", "split", *files
    )
    reference_families, dataset = (
        Source.parse(options.data[0]).read().families,
        read_dataset(directory / "out.parquet"),
    )
    sizes = Counter(reference_families)
    pair_count = sum(size * (size - 1) for size in sizes.values())
    for kind, groups in (("family", dataset.families), ("split", dataset.splits)):
        pair_counts = Counter(zip(reference_families, groups, strict=False))
        pair_recall = sum(size * (size - 1) for size in pair_counts.values()) / pair_count
        chains_with_relatives = [
            key for key in zip(reference_families, groups, strict=False) if sizes[key[0]] > 1
        ]
        largest = {
            family: max(n for (f, _), n in group) for family, group in _group_by_family(pair_counts)
        }
        chain_recall = sum(n for family, n in largest.items() if sizes[family] > 1) / len(
            chains_with_relatives
        )
        print(
            f"In one {kind}: {pair_recall:.1%} of same-family pairs, {chain_recall:.1%} of chains"
        )
    print(f"The largest family found has {Counter(dataset.families).most_common(1)[0][1]:,} chains")


def _group_by_family(pair_counts: Counter) -> itertools.groupby:
    return itertools.groupby(sorted(pair_counts.items()), lambda item: item[0][0])


def measure_predict(options: argparse.Namespace, directory: Path) -> None:
    for count in (1000, 5000, 10_000):
        path = directory / f"{count}.parquet"
        write_dataset(path, Dataset(read_first_chains(options.data, count), None, None))
        measure_command(
            f"{count:,} chains", "predict", options.model, path, "--out", directory / str(count)
        )


def main() -> None:
    benchmarks = {"import": measure_import, "split": measure_split, "predict": measure_predict}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("data", nargs="+", help="Labelled datasets to take the chains from.")
    parser.add_argument("--model", default="quickstart-model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        benchmarks[options.benchmark](options, Path(directory))


if __name__ == "__main__":
    main()
