"""Computing and caching a language model's embeddings of chains.

With a cache, each sequence is embedded once, into a shard: a file of many embeddings, keyed by
sequence digest. Readers memory-map the shards, and so share one copy.
"""

import itertools
import logging
import os
import random
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pssp_opt.cache.directory import Cache
from pssp_opt.cache.leases import DEFAULT_LEASE_TIMEOUT_SECONDS, hold_lease
from pssp_opt.cache.tensor_files import (
    CorruptFileError,
    Tensors,
    list_tensor_names,
    map_tensors,
    write_tensors,
)
from pssp_opt.config.task import LanguageModelId
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.training.esm.language_model import open_language_model
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.units import format_duration

_SHARD_RESIDUES = 32_768
# Residues per call of the model. A callback can stop the work only between calls.
_BATCH_RESIDUES = {"cpu": 512, "cuda": _SHARD_RESIDUES}
# The most work that a killed trainer loses.
_SHARD_SECONDS = 120
_LOG_INTERVAL_SECONDS = 30

_log = logging.getLogger(__name__)


def get_embeddings(
    sequences: Sequence[str],
    model: LanguageModelId,
    device: torch.device,
    cache: Cache | None = None,
    callback: TrainingCallback | None = None,
    lease_timeout: float = DEFAULT_LEASE_TIMEOUT_SECONDS,
) -> list[NDArray[np.float16]]:
    """Return each sequence's (length, channels) embedding, computing those not in `cache`."""
    distinct = sorted(set(sequences), key=lambda sequence: (len(sequence), sequence))
    digests = {sequence: compute_digest(sequence) for sequence in distinct}
    if cache is None:
        batches = _Embedder(model, device, digests, TrainingCallback()).embed(distinct)
        embeddings = {digest: values.numpy() for part in batches for digest, values in part.items()}
    else:
        embedder = _Embedder(model, device, digests, callback or TrainingCallback())
        store = _ShardStore(cache.get_stage_directory(model.cache_key), digests)
        embeddings = store.fill(embedder, lease_timeout)
    return [embeddings[digests[sequence]] for sequence in sequences]


class _Embedder:
    """Embeds sequences in batches, and reports its progress."""

    def __init__(
        self,
        model: LanguageModelId,
        device: torch.device,
        digests: dict[str, str],
        callback: TrainingCallback,
    ) -> None:
        self.callback = callback
        self._model, self._device, self._chain_count = model, device, len(digests)
        self._remaining_lengths = {digest: len(sequence) for sequence, digest in digests.items()}
        self._logged_at = time.monotonic()
        # The time and the remaining residues after the first batch, which also loads the model.
        self._baseline: tuple[float, int] | None = None

    def embed(self, sequences: Sequence[str]) -> Iterator[Tensors]:
        for batch in _group_sequences(sequences, _BATCH_RESIDUES[self._device.type]):
            self.report_progress()
            values = open_language_model(self._model).embed(batch, self._device)
            by_digest = dict(zip(map(compute_digest, batch), values, strict=True))
            self.mark_done(by_digest)
            if self._baseline is None:
                self._baseline = (time.monotonic(), sum(self._remaining_lengths.values()))
            yield by_digest

    def mark_done(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self._remaining_lengths.pop(digest, None)

    def report_progress(self) -> None:
        done_count = self._chain_count - len(self._remaining_lengths)
        self.callback.on_embedding_batch(done_count, self._chain_count)
        if time.monotonic() - self._logged_at > _LOG_INTERVAL_SECONDS:
            self._logged_at = time.monotonic()
            estimate = self._format_remaining_time()
            _log.info(f"Embedding: {done_count:,} of {self._chain_count:,} chains done{estimate}.")

    def _format_remaining_time(self) -> str:
        """Format an estimate that counts residues, because chains are grouped by length."""
        remaining = sum(self._remaining_lengths.values())
        started, initially_remaining = self._baseline or (0, remaining)
        if remaining == initially_remaining:
            return ""
        seconds = (time.monotonic() - started) * remaining / (initially_remaining - remaining)
        return f", about {format_duration(seconds)} remaining"


class _ShardStore:
    """The cached embeddings of the requested sequences. `digests` maps each to its key."""

    def __init__(self, directory: Path, digests: dict[str, str]) -> None:
        self._directory, self._digests = directory, digests
        self._requested_digests = set(digests.values())
        self._seen_files: set[str] = set()
        self._embeddings: dict[str, NDArray[np.float16]] = {}

    def fill(self, embedder: _Embedder, lease_timeout: float) -> dict[str, NDArray[np.float16]]:
        """Embed the missing sequences, and return all the embeddings by digest.

        Each worker takes the groups in its own random order, so that workers divide the work.
        """
        self._map_new_shards(embedder)
        groups = list(_group_sequences(list(self._digests), _SHARD_RESIDUES))
        random.SystemRandom().shuffle(groups)
        for group in groups:
            lease_directory = self._directory / "leases" / compute_digest(group)
            while self._find_missing(group):
                with hold_lease(lease_directory, lease_timeout, embedder.report_progress):
                    self._map_new_shards(embedder)
                    self._write_shard(self._find_missing(group), embedder)
                if self._map_new_shards(embedder):
                    raise CorruptFileError("a newly written embedding shard is corrupt")
        with suppress(OSError):
            os.utime(self._directory)
        return self._embeddings

    def _find_missing(self, group: Sequence[str]) -> list[str]:
        return [sequence for sequence in group if self._digests[sequence] not in self._embeddings]

    def _write_shard(self, sequences: Sequence[str], embedder: _Embedder) -> None:
        """Embed sequences for up to `_SHARD_SECONDS`, and save them, even on `StopTraining`."""
        shard: Tensors = {}
        started = time.monotonic()
        try:
            for part in embedder.embed(sequences):
                shard |= part
                if time.monotonic() - started > _SHARD_SECONDS:
                    break
        finally:
            if shard:
                embedder.callback.on_save_start()
                write_tensors(self._directory / "shards" / f"{uuid.uuid4().hex}.safetensors", shard)

    def _map_new_shards(self, embedder: _Embedder) -> int:
        """Map the shards not yet seen. Delete the corrupt ones, and return their count."""
        corrupt_count = 0
        for path in sorted(self._directory.glob("shards/*.safetensors")):
            if path.name in self._seen_files:
                continue
            self._seen_files.add(path.name)
            try:
                if digests := self._requested_digests.intersection(list_tensor_names(path)):
                    embedder.report_progress()
                    tensors, _ = map_tensors(path)
                    for digest in digests:
                        self._embeddings.setdefault(digest, tensors[digest].numpy())
            except CorruptFileError as error:
                _log.warning(f"Discarding embeddings in {path.parent}: {error}.")
                path.unlink(missing_ok=True)
                corrupt_count += 1
        embedder.mark_done(self._embeddings)
        return corrupt_count


def _group_sequences(sequences: Sequence[str], residue_count: int) -> Iterator[list[str]]:
    """Yield groups of consecutive sequences with about `residue_count` residues each."""
    starts = itertools.accumulate(map(len, sequences), initial=0)
    numbered = zip(starts, sequences, strict=False)
    for _, group in itertools.groupby(numbered, key=lambda pair: pair[0] // residue_count):
        yield [sequence for _, sequence in group]
