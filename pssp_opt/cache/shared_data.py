"""Training data as memory-mapped files, which the trainers on a host share."""

import json
import logging
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pssp_opt.cache.artifact_store import StoreUnavailableError
from pssp_opt.cache.data_objects import (
    MANIFEST_FILE,
    SEQUENCES_FILE,
    DataObjects,
    format_manifest,
    parse_manifest,
)
from pssp_opt.cache.directory import Cache
from pssp_opt.data.chains import ARRAY_FIELDS, Chains
from pssp_opt.data.embeddings import format_file_name, list_files, resolve_references
from pssp_opt.data.splits import TrainingData
from pssp_opt.utils.arrays import save_array
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import create_directory_atomically, write_text

_log = logging.getLogger(__name__)


def write_shared_data(data: TrainingData, cache: Cache) -> None:
    """Write `data` to the cache, unless a valid copy is there."""
    directory = cache.get_data_directory(data.digest)
    # A link breaks when its dataset moves.
    has_broken_link = any(not link.exists() for link in directory.glob("*"))
    can_relink = all(path.exists() for path in _get_embedding_paths(data).values())
    if (has_broken_link and can_relink) or (
        directory.exists() and _map_data(directory, data.digest) is None
    ):
        shutil.rmtree(directory, ignore_errors=True)
    if directory.exists():
        directory.touch()
        return
    with create_directory_atomically(directory) as partial:
        for split, chains in (("train", data.train), ("valid", data.valid)):
            (partial / f"{split}-ids.json").write_text(json.dumps(chains.ids))
            for name, array in chains.get_arrays().items():
                save_array(partial / f"{split}-{name}.npy", array)
            if chains.embeddings:
                references = [embedding.to_reference() for embedding in chains.embeddings]
                (partial / f"{split}-embeddings.json").write_text(json.dumps(references))
        for name, path in _get_embedding_paths(data).items():
            (partial / name).symlink_to(path)


def _get_embedding_paths(data: TrainingData) -> dict[str, Path]:
    """Return the embeddings files by name. The cache links to them, and holds no copy."""
    files = list_files([*(data.train.embeddings or ()), *(data.valid.embeddings or ())])
    return {format_file_name(file.digest): file.path for file in files}


def save_sequences(data: TrainingData, cache: Cache) -> None:
    """Save the sequences of `data`, which may be evicted or moved before an export."""
    if not (path := cache.get_sequences_path(data.digest)).exists():
        write_text(path, "\n".join(data.get_sequences()))


def load_sequences(cache: Cache, data_digest: str) -> list[str] | None:
    path = cache.get_sequences_path(data_digest)
    if cache.store and not path.exists():
        objects = DataObjects(cache.store, data_digest)
        with suppress(StoreUnavailableError, UserError):
            objects.download(objects.read_manifest(), SEQUENCES_FILE, path)
    return path.read_text().split() if path.exists() else None


def open_shared_data(cache: Cache, data_digest: str) -> TrainingData:
    directory = cache.get_data_directory(data_digest)
    data = _map_data(directory, data_digest)
    if data is None and cache.store:
        return fetch_data(cache, data_digest)
    if data is None:
        raise OSError(f"{directory} is missing or corrupt. Run the command again to rebuild it")
    return data


def publish_data(data: TrainingData, cache: Cache) -> None:
    """Upload `data` unless the artifact store has it. Raises `StoreUnavailableError`."""
    if cache.store is None or (objects := DataObjects(cache.store, data.digest)).find_manifest():
        return
    _log.info(f"Uploading the data to {cache.store.url}.")
    write_shared_data(data, cache)
    save_sequences(data, cache)
    # A model that reads no embeddings runs without their file, whose link is then broken.
    paths = {p.name: p for p in cache.get_data_directory(data.digest).iterdir() if p.exists()}
    paths[SEQUENCES_FILE] = cache.get_sequences_path(data.digest)
    objects.upload(paths, list(data.families) if data.families else None, data.n_excluded)


def fetch_data(cache: Cache, data_digest: str) -> TrainingData:
    """Return data that another host has published, downloading it unless it is cached."""
    assert cache.store
    directory = cache.get_data_directory(data_digest)
    objects, manifest_path = DataObjects(cache.store, data_digest), directory / MANIFEST_FILE
    data = _map_data(directory, data_digest)
    try:
        cached = parse_manifest(manifest_path.read_bytes()) if manifest_path.exists() else None
        manifest = cached if cached and data else objects.read_manifest()
        names = manifest["files"].keys() - {SEQUENCES_FILE}
        if data is None or not all((directory / name).exists() for name in names):
            _log.info(f"Fetching the data from {cache.store.url}.")
            if directory.exists():
                shutil.rmtree(directory, ignore_errors=True)
            with create_directory_atomically(directory) as partial:
                for name in names:
                    objects.download(manifest, name, partial / name)
            if (data := _map_data(directory, data_digest)) is None:
                raise objects.delete_manifest()
    except StoreUnavailableError as error:
        raise UserError(f"the data cannot be fetched, since {error}. Try again later.") from None
    write_text(manifest_path, format_manifest(manifest))
    return replace(data, n_excluded=manifest["n_excluded"], families=manifest["families"])


def _map_data(directory: Path, data_digest: str) -> TrainingData | None:
    def map_chains(split: str) -> Chains:
        arrays = {
            name: np.load(directory / f"{split}-{name}.npy", mmap_mode="c") for name in ARRAY_FIELDS
        }
        path, lengths = directory / f"{split}-embeddings.json", arrays["lengths"].tolist()
        references = json.loads(path.read_bytes()) if path.exists() else None
        embeddings = resolve_references(references, lengths, directory)
        ids = json.loads((directory / f"{split}-ids.json").read_bytes())
        return Chains(ids, **arrays, embeddings=embeddings)

    try:
        data = TrainingData(map_chains("train"), map_chains("valid"))
    except (FileNotFoundError, ValueError, EOFError, UserError):
        return None
    return data if data.digest == data_digest else None
