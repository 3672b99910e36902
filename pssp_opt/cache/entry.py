"""One stage's directory in the cache: its checkpoints, and then its result."""

import logging
import os
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from pssp_opt.cache.artifact_store import StoreUnavailableError
from pssp_opt.cache.directory import Cache
from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.stage_objects import SHARED_TIMING_FILE, StageObjects, format_result_name
from pssp_opt.cache.tensor_files import (
    CorruptFileError,
    Tensors,
    map_tensors,
    read_metadata,
    read_tensors,
    write_tensors,
)
from pssp_opt.config.model_config import Config, get_stored_values
from pssp_opt.models.stages import Stage
from pssp_opt.utils.files import PARTIAL_PREFIX, create_directory_atomically
from pssp_opt.utils.hashing import compute_digest

_FORMAT_VERSION = 1


_log = logging.getLogger(__name__)


class Checkpoint(NamedTuple):
    """An unfinished stage's saved state: its record, its step within the epoch, and tensors."""

    record: StageRecord
    step: int
    tensors: Tensors


def compute_stage_key(
    config: Config, stage: Stage, data_digest: str, parents: Mapping[str, StageRecord]
) -> str:
    """Return a stage's cache key: a digest of its task, hyperparameters, data and inputs.

    The earlier stages that it reads (`parents`) are identified by their weights, not their
    hyperparameters, because retraining a stage may give different weights.
    """
    settings = get_stored_values(config.settings[stage.name])
    # Preserve the keys of stages that were cached without this field.
    if not settings.get("average_weights"):
        settings.pop("average_weights", None)
    return compute_digest(
        _FORMAT_VERSION,
        [config.model, config.states, config.seed, config.objective],
        [stage.name, stage.version, settings],
        [data_digest, *(parents[name].weights for name in stage.reads if name in parents)],
        [stage.reads, config.language_model and config.language_model.cache_key],
        *filter(None, [config.source_digest]),
    )


def find_cached_weights(cache: Cache, digests: Collection[str | None]) -> set[str]:
    """Return the subset of `digests` whose weights are in the cache and not corrupt."""
    cached_digests = set()
    patterns = ("stages/*/result/weights.safetensors", "stages/*/weights-*.safetensors")
    for path in (path for pattern in patterns for path in cache.root.glob(pattern)):
        with suppress(CorruptFileError):
            if read_metadata(path, digest_key="weights")["weights"] in digests:
                cached_digests.add(read_tensors(path)[1]["weights"])
    return cached_digests


class CacheEntry:
    """One stage's directory in the cache, which holds checkpoints and then the finished result."""

    def __init__(self, cache: Cache, key: str) -> None:
        self._cache, self._key = cache, key
        self.directory = cache.get_stage_directory(key)
        self.result_directory = self.directory / "result"

    def has_result(self) -> bool:
        return self.result_directory.exists()

    def mark_shared_timing(self) -> None:
        """Record that the stage shares a GPU or a solve, so its timings include other work."""
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / SHARED_TIMING_FILE).touch()

    def has_shared_timing(self) -> bool:
        return (self.directory / SHARED_TIMING_FILE).exists()

    def read_record(self) -> StageRecord | None:
        """Return the finished stage's record, or None, without reading its weights.

        A corrupt result is deleted, here or when its tensors are read, so that it is retrained.
        """
        if not self.has_result():
            return None
        try:
            metadata = read_metadata(
                self.result_directory / "weights.safetensors", digest_key="weights"
            )
        except CorruptFileError as error:
            self._discard_result(error)
            return None
        with suppress(OSError):
            os.utime(self.directory)
        return StageRecord(**metadata)

    def read_weights(self, expected_digest: str | None) -> Tensors:
        """Return the weights with `expected_digest`, from the cache or else the artifact store."""
        try:
            return self._read_result("weights", expected_digest, read_tensors)
        except CorruptFileError:
            if self._cache.store is None or expected_digest is None:
                raise
        name = format_result_name("weights", expected_digest)
        # Outside the result, which also needs the much larger features.
        path = self.directory / name
        with suppress(CorruptFileError):
            return read_tensors(path)[0]
        try:
            StageObjects(self._cache.store, self._key).download(name, path)
        except StoreUnavailableError as error:
            raise CorruptFileError(str(error)) from None
        return read_tensors(path)[0]

    def map_features(self, expected_digest: str | None) -> Tensors:
        """Memory-map the stage's output features, so that a host's trainers share them."""
        return self._read_result("features", expected_digest, map_tensors)

    def _read_result(
        self, name: str, expected_digest: str | None, read: Callable[[Path], tuple[Tensors, Any]]
    ) -> Tensors:
        try:
            tensors, metadata = read(self.result_directory / f"{name}.safetensors")
        except CorruptFileError as error:
            if (current := self.read_record()) and current.weights == expected_digest:
                self._discard_result(error)
            raise
        if metadata["weights"] != expected_digest:
            raise CorruptFileError("the stage has been trained again since")
        return tensors

    def _discard_result(self, reason: CorruptFileError) -> None:
        _log.warning(f"Discarding {self.result_directory}: {reason}.")
        with suppress(FileNotFoundError):
            shutil.rmtree(self.result_directory)

    def remove_partial_files(self) -> None:
        """Delete the partial files of killed trainers. The caller must hold the lease."""
        for path in list(self.directory.glob(f"{PARTIAL_PREFIX}*")):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()

    def write_result(self, record: StageRecord, weights: Tensors, features: Tensors) -> None:
        with create_directory_atomically(self.result_directory) as partial:
            write_tensors(partial / "weights.safetensors", weights, asdict(record))
            if features:
                write_tensors(partial / "features.safetensors", features, asdict(record))
        self._cache.request_upload(self._key)
        self.remove_checkpoints()

    def remove_checkpoints(self) -> None:
        for path in self.list_checkpoints():
            path.unlink(missing_ok=True)

    def write_checkpoint(
        self, record: StageRecord, step: int, tensors: Mapping[str, Tensor]
    ) -> None:
        path = self.directory / record.format_checkpoint_name(step)
        write_tensors(path, tensors, {"record": asdict(record), "step": step})
        self._cache.request_upload(self._key)
        for earlier in self.list_checkpoints():
            if earlier < path:
                earlier.unlink(missing_ok=True)

    def read_checkpoint(self) -> Checkpoint | None:
        """Return the latest valid checkpoint, or None. Corrupt checkpoints are deleted."""
        for path in sorted(self.list_checkpoints(), reverse=True):
            try:
                tensors, metadata = read_tensors(path)
            except CorruptFileError as error:
                _log.warning(f"Discarding a checkpoint in {self.directory}: {error}.")
                path.unlink(missing_ok=True)
            else:
                return Checkpoint(StageRecord(**metadata["record"]), metadata["step"], tensors)
        return None

    def list_checkpoints(self) -> list[Path]:
        return list(self.directory.glob("checkpoint-*"))
