"""Tensors and JSON metadata in one safetensors file, with a digest that detects corruption."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from pssp_opt.utils.arrays import digest_arrays
from pssp_opt.utils.files import write_atomically
from pssp_opt.utils.hashing import compute_digest

Tensors = dict[str, Tensor]

# The digests of mapped files, so that a trainer hashes each once and not in every trial.
_verified_digests: dict[tuple[Path, int, int, int], str] = {}


class CorruptFileError(Exception):
    """A file is missing, truncated or altered."""


def compute_tensors_digest(tensors: Mapping[str, Tensor]) -> str:
    return digest_arrays({name: tensor.numpy(force=True) for name, tensor in tensors.items()})


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Any = None) -> None:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # safetensors rejects tensors that share memory, as tied weights do.
    counts = Counter(tensor.untyped_storage().data_ptr() for tensor in on_cpu.values())
    on_cpu = {
        name: tensor.clone() if counts[tensor.untyped_storage().data_ptr()] > 1 else tensor
        for name, tensor in on_cpu.items()
    }
    text = json.dumps(metadata)
    with write_atomically(path) as partial:
        try:
            save_file(
                on_cpu,
                partial,
                {"notes": text, "digest": compute_digest(compute_tensors_digest(on_cpu), text)},
            )
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from error


def read_tensors(path: Path) -> tuple[Tensors, Any]:
    """Return a copy of a file's tensors, and its metadata. Raise `CorruptFileError` if invalid."""
    with _open_safetensors(path) as file:
        header = file.metadata() or {}
        # Copy, because reading a mapped file that has been truncated crashes the process.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    return tensors, _verify_metadata(path, header, compute_tensors_digest(tensors))


def map_tensors(path: Path) -> tuple[Tensors, Any]:
    """Return a file's memory-mapped tensors, which must not be modified, and its metadata."""
    with _open_safetensors(path) as file:
        header, status = file.metadata() or {}, path.stat()
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    version = (path, status.st_ino, status.st_size, status.st_ctime_ns)
    tensors_digest = _verified_digests.get(version) or compute_tensors_digest(tensors)
    metadata = _verify_metadata(path, header, tensors_digest)
    _verified_digests[version] = tensors_digest
    return tensors, metadata


def read_metadata(path: Path, digest_key: str) -> Any:
    """Read a file's metadata without its tensors, whose digest it holds under `digest_key`.

    This detects corrupt metadata and truncation. A corrupt tensor is detected when it is read.
    """
    with _open_safetensors(path) as file:
        header = file.metadata() or {}
    try:
        tensors_digest = json.loads(header["notes"])[digest_key]
    except (KeyError, TypeError, ValueError):
        tensors_digest = None
    return _verify_metadata(path, header, tensors_digest)


def list_tensor_names(path: Path) -> list[str]:
    with _open_safetensors(path) as file:
        return list(file.keys())


@contextmanager
def _open_safetensors(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, FileNotFoundError) as error:
        raise CorruptFileError(f"{path.name} is missing or damaged ({error})") from None


def _verify_metadata(path: Path, header: Mapping[str, str], tensors_digest: str | None) -> Any:
    text = header.get("notes", "")
    if header.get("digest") != compute_digest(tensors_digest, text):
        raise CorruptFileError(f"{path.name} does not match its digest")
    return json.loads(text)


def flatten_groups(groups: Mapping[str, Mapping[str, Tensor]]) -> Tensors:
    """Merge groups of tensors into one dictionary, with keys `GROUP.NAME`."""
    return {f"{group}.{name}": t for group, named in groups.items() for name, t in named.items()}


def select_group(tensors: Tensors, prefix: str) -> Tensors:
    """Return the tensors of the group `prefix`, without that prefix in their keys."""
    start = f"{prefix}."
    return {name[len(start) :]: t for name, t in tensors.items() if name.startswith(start)}
