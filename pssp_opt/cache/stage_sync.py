"""Publishing a stage's result or checkpoint to the artifact store, and fetching it from there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from pssp_opt.cache.artifact_store import StoreUnavailableError
from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import CacheEntry
from pssp_opt.cache.stage_objects import SHARED_TIMING_FILE, StageObjects, format_result_name
from pssp_opt.cache.store_claims import hold_claim
from pssp_opt.cache.tensor_files import CorruptFileError
from pssp_opt.utils.files import create_directory_atomically
from pssp_opt.utils.threads import run_with_heartbeat


@contextmanager
def synchronize_stage(
    cache: Cache,
    key: str,
    *,
    needs_features: bool,
    nested_keys: Sequence[str],
    claim_timeout: float,
    on_wait: Callable[[], None],
) -> Iterator[None]:
    """Fetch a stage's result, or else claim the stage and fetch its checkpoint.

    The caller holds the stage's lease. What it writes for `key` and `nested_keys` is published
    before the claim is released, so the next holder always continues from it.
    """
    assert cache.store
    entry, objects = CacheEntry(cache, key), StageObjects(cache.store, key)

    def fetch(*, with_checkpoint: bool) -> None:
        if entry.has_result():
            return
        with suppress(StoreUnavailableError):
            names = objects.list_names()
            if SHARED_TIMING_FILE in names:
                entry.mark_shared_timing()
            _fetch_result(entry, objects, names, needs_features)
            if with_checkpoint and not entry.has_result():
                _fetch_checkpoint(entry, objects, names)

    run_with_heartbeat(lambda: fetch(with_checkpoint=False), on_wait)
    if entry.has_result():
        yield
        return
    with hold_claim(cache.store, key, claim_timeout, on_wait):
        run_with_heartbeat(lambda: fetch(with_checkpoint=True), on_wait)
        try:
            yield
        finally:
            with suppress(StoreUnavailableError):
                for written_key in (key, *nested_keys):
                    publish_stage(cache, written_key)


def _fetch_result(
    entry: CacheEntry, objects: StageObjects, names: Sequence[str], needs_features: bool
) -> None:
    for name in (name for name in names if name.startswith("weights-")):
        with (
            suppress(CorruptFileError),
            create_directory_atomically(entry.result_directory) as partial,
        ):
            objects.download(name, partial / "weights.safetensors")
            if needs_features:
                features_name = name.replace("weights", "features")
                objects.download(features_name, partial / "features.safetensors")
        if entry.has_result():
            entry.remove_checkpoints()
            return


def _fetch_checkpoint(entry: CacheEntry, objects: StageObjects, names: Sequence[str]) -> None:
    """Fetch the latest valid checkpoint, unless the cache's own is as late."""
    latest_local = max((path.name for path in entry.list_checkpoints()), default="")
    for name in reversed(names):
        if name.startswith("checkpoint-") and name > latest_local:
            with suppress(CorruptFileError):
                objects.download(name, entry.directory / name)
                return


def publish_stage(cache: Cache, key: str) -> None:
    """Upload the stage's result or else its latest checkpoint, if an upload is pending.

    Raises `StoreUnavailableError`, and the upload then stays pending.
    """
    # Listed first, so that a file written during the upload stays pending.
    if cache.store is None or not (markers := cache.list_upload_markers(key)):
        return
    entry, objects = CacheEntry(cache, key), StageObjects(cache.store, key)
    # A trainer may replace the checkpoint meanwhile.
    with suppress(FileNotFoundError):
        _upload_entry(entry, objects)
        for marker in markers:
            marker.unlink(missing_ok=True)


def _upload_entry(entry: CacheEntry, objects: StageObjects) -> None:
    superseded = [name for name in objects.list_names() if name.startswith("checkpoint-")]
    if entry.has_shared_timing():
        objects.upload(entry.directory / SHARED_TIMING_FILE, SHARED_TIMING_FILE)
    if (record := entry.read_record()) and record.weights:
        # The weights go last, since they announce the result.
        for kind in ("features", "weights"):
            if (path := entry.result_directory / f"{kind}.safetensors").exists():
                objects.upload(path, format_result_name(kind, record.weights))
    elif latest := max(entry.list_checkpoints(), default=None):
        objects.upload(latest, latest.name)
        superseded = [name for name in superseded if name < latest.name]
    else:
        return
    for name in superseded:
        objects.delete(name)


def publish_if_missing(cache: Cache, key: str, weights_digest: str | None) -> None:
    """Publish a cached result that the store lacks, such as one trained without a store."""
    if cache.store is None or weights_digest is None:
        return
    with suppress(StoreUnavailableError):
        if (
            format_result_name("weights", weights_digest)
            in StageObjects(cache.store, key).list_names()
        ):
            return
    cache.request_upload(key)
    with suppress(StoreUnavailableError):
        publish_stage(cache, key)


def has_shared_timing(cache: Cache, key: str) -> bool:
    """Return whether the stage shared a GPU or a solve, here or on the host that published it."""
    if CacheEntry(cache, key).has_shared_timing():
        return True
    with suppress(StoreUnavailableError):
        if cache.store:
            return SHARED_TIMING_FILE in StageObjects(cache.store, key).list_names()
    return False
