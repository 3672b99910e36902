"""A cache of phmmer's hits that all the processes of one test run share.

phmmer calibrates a model for each query, which takes longer than training a tiny network, and most
tests search the same few chains. So each distinct search runs once, with the real phmmer. The
package's own cache, which is per workspace, works as usual above this one.
"""

import atexit
import json
import os
import shutil
import tempfile
from pathlib import Path

from pssp_opt.data.homology import phmmer
from pssp_opt.utils.hashing import compute_digest

DIRECTORY_VARIABLE = "PSSP_TEST_HOMOLOGY_CACHE"

_run_phmmer = phmmer._run_phmmer


def create_homology_cache():
    """Create the cache directory, unless a parent process has. It is removed at exit."""
    if DIRECTORY_VARIABLE not in os.environ:
        os.environ[DIRECTORY_VARIABLE] = tempfile.mkdtemp(prefix="pssp-test-homology-")
        atexit.register(shutil.rmtree, os.environ[DIRECTORY_VARIABLE], ignore_errors=True)


def install_homology_cache():
    """Make this process's searches use the cache, whenever `DIRECTORY_VARIABLE` is set."""
    phmmer._run_phmmer = _run_cached_phmmer


def _get_text(sequence):
    return sequence.textize().sequence


def _run_cached_phmmer(queries, targets, database_size):
    """Return the hits of `_run_phmmer`, which for one query do not depend on the other queries."""
    directory = os.environ.get(DIRECTORY_VARIABLE)
    if not directory or not os.access(directory, os.W_OK):
        return _run_phmmer(queries, targets, database_size)
    key = compute_digest(phmmer.E_VALUE, list(map(_get_text, targets)), database_size)
    paths = [Path(directory, compute_digest(key, _get_text(query))) for query in queries]
    hits = {index: [] for index, path in enumerate(paths) if not path.exists()}
    if missing := list(hits):
        for query, target in _run_phmmer([queries[i] for i in missing], targets, database_size):
            hits[missing[query]].append(target)
    for index, target_indices in hits.items():
        with tempfile.NamedTemporaryFile("w", dir=directory, delete=False) as file:
            json.dump(target_indices, file)
        Path(file.name).replace(paths[index])
    return [
        (index, target)
        for index, path in enumerate(paths)
        for target in json.loads(path.read_text())
    ]
