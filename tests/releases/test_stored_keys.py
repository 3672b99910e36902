"""Field names, cache keys and seeds that stored studies depend on, pinned in stored_keys.json.

`from_json` drops unknown keys, so a renamed field would lose its stored value without an error.
"""

import json
from pathlib import Path

import msgspec.inspect
import pytest

from pssp_opt.cache.entry import compute_stage_key
from pssp_opt.cache.records import StageRecord
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.description import DatasetDescription
from pssp_opt.database.confirmation_result import StoredConfirmationResult
from pssp_opt.database.gpu_usage import GpuUsage
from pssp_opt.database.heartbeats import WorkerRow
from pssp_opt.database.postgres import _ServerState
from pssp_opt.database.refits import RefitRecord
from pssp_opt.database.study_metadata import StudyMetadata
from pssp_opt.inference.description import ModelDescription
from pssp_opt.metrics.score_types import Evaluation, PairedTest
from pssp_opt.reports.status import StudyStatus
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.history import Trial
from pssp_opt.training.networks import derive_stage_seed
from pssp_opt.workers.doctor import Check
from pssp_opt.workers.resource_estimates import Plan

PINNED = json.loads(Path(__file__).with_name("stored_keys.json").read_text())
SERIALISED_TYPES = {
    "definition": Confirmation,
    "study metadata": StudyMetadata,
    "trial": Trial,
    "confirmation result": StoredConfirmationResult,
    "worker": WorkerRow,
    "server state": _ServerState,
    "refit": RefitRecord,
    "GPU usage": GpuUsage,
    "model.json": ModelDescription,
    "status --json": StudyStatus,
    "plan --json": Plan,
    "doctor --json": Check,
    "data info --json": DatasetDescription,
    "evaluate --json": Evaluation,
    "compare --json": PairedTest,
}


def iter_key_sets(info):
    """Yield the field names or the permitted values of a type, and of each type nested in it."""
    fields = getattr(info, "fields", ())
    if isinstance(info, msgspec.inspect.EnumType):
        yield {member.value for member in info.cls}
    elif keys := {field.encode_name for field in fields} | set(getattr(info, "values", ())):
        yield set(map(str, keys))
    children = [field.type for field in fields]
    children += [*getattr(info, "types", ()), *getattr(info, "item_types", ())]
    children += [getattr(info, name, None) for name in ("item_type", "value_type", "type")]
    for child in filter(None, children):
        yield from iter_key_sets(child)


def compute_stage_identities(model):
    """Return the cache key and the seed of each stage of `model`, with default hyperparameters."""
    config, parents, identities = parse_config({"model": model}, {}), {}, {}
    for stage in config.stages:
        key = compute_stage_key(config, stage, "data", parents)
        identities[stage.name] = f"{key} {derive_stage_seed(config, stage)}"
        parents[stage.name] = StageRecord(stage.name, key, 1, weights=key)
    return identities


@pytest.mark.parametrize("name", PINNED["keys"])
def test_serialised_type_has_all_pinned_keys(name):
    key_sets = list(iter_key_sets(msgspec.inspect.type_info(SERIALISED_TYPES[name])))
    for expected_keys in PINNED["keys"][name]:
        assert any(set(expected_keys.split(", ")) <= keys for keys in key_sets), expected_keys


@pytest.mark.parametrize("model", PINNED["stages"])
def test_cache_keys_and_seeds_equal_pinned_values(model):
    assert compute_stage_identities(model) == PINNED["stages"][model]
