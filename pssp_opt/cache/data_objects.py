"""The files of a study's data in the artifact store, and the manifest that lists their digests."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from pssp_opt.cache.artifact_store import ArtifactStore
from pssp_opt.cache.directory import KEY_PATTERN, validate_key
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.files import write_atomically
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.typed_json import from_json

MANIFEST_FILE, SEQUENCES_FILE = "manifest.json", "sequences.txt"

_FILE_PATTERN = rf"(train|valid)-[a-z]+\.(npy|json)|embeddings-{KEY_PATTERN}\.bin|sequences\.txt"
_REPUBLISH_ADVICE = "Run the study with --artifacts on a host that has its files."


class Manifest(TypedDict):
    """What a host needs, beside the files, to rebuild `TrainingData`."""

    files: dict[str, str]
    """The SHA-256 of each file, by name."""
    families: list[str] | None
    n_excluded: int


def format_manifest(manifest: Manifest) -> str:
    return json.dumps([compute_digest(manifest), manifest])


def parse_manifest(content: bytes) -> Manifest | None:
    """Return the manifest, or None if it is corrupt or has a file name that no data has."""
    with suppress(ValueError, TypeError, UserError):
        digest, fields = json.loads(content)
        manifest = from_json(fields, Manifest)
        has_valid_names = all(re.fullmatch(_FILE_PATTERN, name) for name in manifest["files"])
        if (
            has_valid_names
            and digest == compute_digest(fields)
            and SEQUENCES_FILE in fields["files"]
        ):
            return manifest
    return None


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DataObjects:
    """One dataset's objects. Each method may raise `StoreUnavailableError`."""

    def __init__(self, store: ArtifactStore, data_digest: str) -> None:
        self._store = store
        self._prefix = f"training-data/{validate_key(data_digest)}"

    def find_manifest(self) -> Manifest | None:
        return parse_manifest(self._store.read_bytes(f"{self._prefix}/{MANIFEST_FILE}") or b"")

    def read_manifest(self) -> Manifest:
        if (manifest := self.find_manifest()) is None:
            raise UserError(f"the data is not in {self._store.url}. {_REPUBLISH_ADVICE}")
        return manifest

    def upload(
        self, paths: Mapping[str, Path], families: list[str] | None, n_excluded: int
    ) -> None:
        """Upload the files in `paths` by name, and then the manifest that announces them."""
        digests = {}
        for name, path in paths.items():
            if re.fullmatch(_FILE_PATTERN, name):
                self._store.upload(path, f"{self._prefix}/{name}")
                digests[name] = _hash_file(path)
        text = format_manifest(Manifest(files=digests, families=families, n_excluded=n_excluded))
        self._store.write_bytes(f"{self._prefix}/{MANIFEST_FILE}", text.encode())

    def download(self, manifest: Manifest, name: str, path: Path) -> None:
        with write_atomically(path) as partial:
            exists = self._store.download(f"{self._prefix}/{name}", partial)
            if not exists or _hash_file(partial) != manifest["files"][name]:
                raise self.delete_manifest()

    def delete_manifest(self) -> UserError:
        """Delete the manifest, so that the data is published again, and return the error."""
        self._store.delete(f"{self._prefix}/{MANIFEST_FILE}")
        return UserError(f"the data in {self._store.url} is corrupt. {_REPUBLISH_ADVICE}")
