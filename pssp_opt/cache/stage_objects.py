"""A stage's objects in the artifact store: their names, and verified downloads.

A result is named by its weights' digest. So if two hosts train one stage during an outage, and
round differently, the weights of each one's trials can still be exported.
"""

import logging
from pathlib import Path

from pssp_opt.cache.artifact_store import ArtifactStore
from pssp_opt.cache.directory import KEY_PATTERN, validate_key
from pssp_opt.cache.records import StageRecord
from pssp_opt.cache.tensor_files import CorruptFileError, map_tensors, read_metadata
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_atomically
from pssp_opt.utils.typed_json import from_json

STAGES_PREFIX = "trained-stages"
SHARED_TIMING_FILE = "shared-timing"

_NAME_PATTERN = (
    rf"((weights|features)-{KEY_PATTERN}|checkpoint-[0-9]+-[0-9]+)\.safetensors"
    f"|{SHARED_TIMING_FILE}"
)

_log = logging.getLogger(__name__)


def format_result_name(kind: str, weights_digest: str) -> str:
    return f"{kind}-{validate_key(weights_digest)}.safetensors"


class StageObjects:
    """One stage's objects. Each method may raise `StoreUnavailableError`."""

    def __init__(self, store: ArtifactStore, key: str) -> None:
        self._store, self._key = store, key
        self._prefix = f"{STAGES_PREFIX}/{validate_key(key)}"

    def list_names(self) -> list[str]:
        return self._store.list_names(self._prefix, _NAME_PATTERN)

    def upload(self, path: Path, name: str) -> None:
        self._store.upload(path, f"{self._prefix}/{name}")

    def delete(self, name: str) -> None:
        self._store.delete(f"{self._prefix}/{name}")

    def download(self, name: str, path: Path) -> None:
        """Write a tensor file to `path`, or raise `CorruptFileError` if it is missing or bad."""
        with write_atomically(path) as partial:
            if not self._store.download(f"{self._prefix}/{name}", partial):
                raise CorruptFileError(f"{name} is not in {self._store.url}")
            try:
                self._verify(name, partial)
            except (CorruptFileError, UserError, LookupError, TypeError, ValueError):
                message = f"{self._store.url}/{self._prefix}/{name} does not match its digest"
                _log.warning(f"{message}, so it is not used.")
                raise CorruptFileError(message) from None

    def _verify(self, name: str, path: Path) -> None:
        kind, metadata = name.partition("-")[0], map_tensors(path)[1]
        if kind == "weights":
            read_metadata(path, digest_key="weights")
        fields = metadata["record"] if kind == "checkpoint" else metadata
        # The cache's readers accept no unknown field, and `from_json` checks the types.
        record = from_json(vars(StageRecord(**fields)), StageRecord)
        if kind == "checkpoint":
            expected_name = record.format_checkpoint_name(metadata["step"])
        else:
            expected_name = format_result_name(kind, record.weights or "")
        if (record.key, name) != (self._key, expected_name):
            raise CorruptFileError("it belongs to another stage")
