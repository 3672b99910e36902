"""Homology search with phmmer (HMMER 3; Eddy 2011, PLoS Comput Biol 7:e1002195)."""

import json
import logging
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pssp_opt.utils.files import write_text
from pssp_opt.utils.hashing import compute_digest
from pssp_opt.utils.processes import count_usable_cores

E_VALUE = 1e-3

# Hits are cached per block, so an interrupted search loses only seconds of work.
_QUERIES_PER_BLOCK = 200
_LOG_INTERVAL_SECONDS = 30
_MIN_PAIRS_TO_LOG = 500_000

_log = logging.getLogger(__name__)


def find_related_pairs(
    queries: Sequence[str],
    targets: Sequence[str],
    cache_directory: Path | None,
    *,
    earlier_only: bool = False,
) -> Iterator[tuple[int, int]]:
    """Yield the (query, target) indices of phmmer's hits, cached in `cache_directory`.

    With `earlier_only`, targets after a query's own index may be skipped.
    """
    key, encoded_targets = compute_digest(E_VALUE, queries, targets, earlier_only), None
    # Log at once only for a large search, since a study runs several small ones.
    logged_at = -np.inf if len(queries) * len(targets) > _MIN_PAIRS_TO_LOG else time.monotonic()
    for start in range(0, len(queries) if targets else 0, _QUERIES_PER_BLOCK):
        stop = start + _QUERIES_PER_BLOCK
        path = cache_directory and cache_directory / key / f"{start}.json"
        pairs = _read_cached_pairs(path) if path else None
        if pairs is None:
            if time.monotonic() - logged_at > _LOG_INTERVAL_SECONDS:
                logged_at = time.monotonic()
                done = f"{start:,} of {len(queries):,} chains done"
                _log.info(f"Searching {len(targets):,} chains for homologues: {done}.")
            encoded_targets = encoded_targets or _encode_sequences(targets)
            searched = encoded_targets[:stop] if earlier_only else encoded_targets
            pairs = _run_phmmer(_encode_sequences(queries[start:stop]), searched, len(targets))
            if path:
                write_text(path, json.dumps(pairs))
        yield from ((start + query, target) for query, target in pairs)


def _read_cached_pairs(path: Path) -> list[tuple[int, int]] | None:
    with suppress(FileNotFoundError, ValueError):
        return [(query, target) for query, target in json.loads(path.read_bytes())]
    return None


def _encode_sequences(sequences: Sequence[str]) -> Any:
    from pyhmmer import easel

    alphabet = easel.Alphabet.amino()
    texts = (easel.TextSequence(name=str(i), sequence=s) for i, s in enumerate(sequences))
    return easel.DigitalSequenceBlock(alphabet, (text.digitize(alphabet) for text in texts))


def _run_phmmer(queries: Any, targets: Any, database_size: int) -> list[tuple[int, int]]:
    from pyhmmer import hmmer

    results = hmmer.phmmer(queries, targets, cpus=count_usable_cores(), E=E_VALUE, Z=database_size)
    return [(query, int(hit.name)) for query, hits in enumerate(results) for hit in hits.reported]


def cluster_families(
    sequences: Sequence[str],
    cache_directory: Path | None,
    declared_families: Sequence[str] | None = None,
    *,
    trusted: bool = False,
) -> NDArray[np.int64]:
    """Return a family id for each sequence.

    Families are the connected components of equal sequences, phmmer hits and `declared_families`.
    If those are `trusted`, the phmmer search is skipped.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Each pair is compared once, with the longer as the query, which HMMER runs faster.
    distinct = sorted(set(sequences), key=lambda sequence: (len(sequence), sequence))
    node_by_sequence = {sequence: index for index, sequence in enumerate(distinct)}
    nodes = [node_by_sequence[sequence] for sequence in sequences]
    edges: list[tuple[int, int]] = []
    if declared_families is None or not trusted:
        edges += find_related_pairs(distinct, distinct, cache_directory, earlier_only=True)
    if declared_families is not None:
        node_by_family = dict(zip(declared_families, nodes, strict=True))
        edges += [
            (node, node_by_family[family])
            for node, family in zip(nodes, declared_families, strict=True)
        ]
    pairs = np.array(edges, dtype=int).reshape(-1, 2)
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(distinct),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)[nodes]


def mark_duplicates(sequences: Sequence[str], others: Collection[str]) -> NDArray[np.bool_]:
    known = set(others)
    return np.array([sequence in known for sequence in sequences], dtype=bool)


def mark_relatives(
    training: Sequence[str], held_out: Sequence[str], cache_directory: Path | None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return, for each of the two sets, a mask of the chains with a relative in the other."""
    training_mask = mark_duplicates(training, held_out)
    held_out_mask = mark_duplicates(held_out, training)
    for query, target in find_related_pairs(held_out, training, cache_directory):
        held_out_mask[query] = training_mask[target] = True
    return training_mask, held_out_mask
