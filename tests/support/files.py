"""Helpers that write, read and inspect files in tests."""

from pathlib import Path

import numpy as np

from pssp_opt.cache.tensor_files import compute_tensors_digest, read_tensors
from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.formats.inputs import InputFiles
from pssp_opt.data.formats.registry import ContentKind
from pssp_opt.data.importing import import_files
from pssp_opt.data.records import unpack_chains

CASES = Path(__file__).parents[1] / "reference/cases"


def read_records(*names):
    return list(InputFiles(names, ~ContentKind(0)).read_records())


def import_records(*names, **options):
    dataset = import_files(names, **options).dataset
    return unpack_chains(dataset.chains, "", dataset.splits)


def write_file(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def wrap_text(text, width):
    return "".join(text[start : start + width] + "\n" for start in range(0, len(text), width))


def build_icml_array(rows):
    array = np.zeros((len(rows), 700, 57))
    array[:, :, [21, 30, 56]] = 1
    for chain, row in zip(array, rows, strict=True):
        for cells, letter, state, scores in zip(
            chain, row["sequence"], row["ss8"], row["pssm"], strict=False
        ):
            cells[:] = 0
            cells["ACEDGFIHKMLNQPSRTWVYX".index(letter)] = 1
            cells[22 + "CBEGIHST".index(state)] = 1
            cells[31:35] = 1
            for amino_acid, score in zip(AMINO_ACIDS, scores, strict=True):
                cells[35 + "ACDEFGHIKLMNPQRSTVWXY".index(amino_acid)] = 1 / (1 + np.exp(-score))
    return array.reshape(len(rows), -1)


def find_mapped_file(address):
    """Return the file that this process has mapped at `address`."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, *_, name = line.split(maxsplit=5)
        low, high = (int(bound, 16) for bound in span.split("-"))
        if low <= address < high:
            return Path(name)
    raise AssertionError("no such address")


def read_directory_contents(directory):
    """Return each file's content by relative path.

    A weights file is represented by its digest and metadata, as its header has no fixed order.
    """

    def read_content(path):
        if path.name != "weights.safetensors":
            return path.read_bytes()
        tensors, metadata = read_tensors(path)
        return compute_tensors_digest(tensors), metadata

    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): read_content(path) for path in files}
