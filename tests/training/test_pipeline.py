import itertools
import shutil
import weakref
from dataclasses import replace

import pytest
import torch

from pssp_opt.cache import entry as cache_entry
from pssp_opt.cache import tensor_files
from pssp_opt.cache.directory import Cache
from pssp_opt.cache.entry import CacheEntry
from pssp_opt.config.model_config import get_model_hyperparameters, parse_config
from pssp_opt.models.stages import DivergenceError, Network
from pssp_opt.search.pruners.rung_table import DEFAULT_RUNGS
from pssp_opt.training import pipeline, stage_trainer
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.devices import memory
from pssp_opt.training.pipeline import Pipeline
from tests.support.files import find_mapped_file
from tests.support.inputs import TINY


class StopAfter(TrainingCallback):
    def __init__(self, batch_count):
        self.remaining_count = batch_count

    def on_batch_start(self, record):
        self.remaining_count -= 1
        if self.remaining_count < 0:
            raise StopTraining


@pytest.fixture
def train(tiny_data, cache):
    def run(
        changes=None,
        model="dlbls_ss",
        header=None,
        data=tiny_data,
        cache=cache,
        device="cpu",
        **options,
    ):
        config = parse_config({"model": model, **(header or {})}, TINY[model] | (changes or {}))
        return Pipeline(config, data, cache, device=torch.device(device), **options).run()

    return run


def get_results(records):
    return [(record.curve, record.weights) for record in records]


def get_cached_flags(records):
    return [record.cached for record in records]


def test_only_stages_from_the_changed_one_onwards_are_trained(train, tiny_data):
    assert get_cached_flags(train(header={"last_stage": "blstm"})) == [False]
    assert get_cached_flags(train()) == [True, False, False]
    assert get_cached_flags(train()) == [True, True, True]
    assert get_cached_flags(train({"bls.feature_nodes": 4})) == [True, True, False]
    assert get_cached_flags(train({"sebtcn.blocks": 1})) == [True, False, False]
    for header in ({"seed": 1}, {"states": 3}, {"objective": "sov8"}):
        assert get_cached_flags(train(header=header)) == [False] * 3
    assert get_cached_flags(train(data=replace(tiny_data, valid=tiny_data.train))) == [False] * 3


def test_wide_bls_also_caches_smaller_nested_values(train, tmp_path):
    train(nested_values={"bls": [50, 120, 200]})
    narrow, wide = (train({"bls.enhancement_nodes": n})[-1] for n in (50, 200))
    assert (narrow.cached, wide.cached) == (True, False)
    unnested = train({"bls.enhancement_nodes": 50}, cache=Cache(tmp_path / "empty"))[-1]
    assert narrow.curve == pytest.approx(unnested.curve, abs=0.1)


def test_cached_prefix_gives_the_results_of_a_fresh_training(train, tmp_path):
    train({"sebtcn.blocks": 1})
    assert get_results(train()) == get_results(train(cache=Cache(tmp_path / "empty")))


def test_retrained_parent_with_other_weights_invalidates_its_children(train, cache):
    first = train()
    shutil.rmtree(cache.get_stage_directory(first[0].key))
    retrained = train(micro_batch_count=4)
    assert retrained[0].key == first[0].key
    assert retrained[0].weights != first[0].weights
    assert get_cached_flags(retrained) == [False] * 3


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("model", ["dlbls_ss", "oclstm"])
@pytest.mark.parametrize("average_weights", [False, True])
def test_repeated_stops_do_not_change_the_result(train, tmp_path, model, device, average_weights):
    changes = {
        name: average_weights
        for name in get_model_hyperparameters(model)
        if "average_weights" in name
    }
    for stop_count in itertools.count():
        try:
            resumed = train(
                changes, model=model, device=device, callback=StopAfter(1 + stop_count // 3)
            )
            break
        except StopTraining:
            continue
    assert stop_count > 5
    uninterrupted = train(changes, model=model, device=device, cache=Cache(tmp_path / "empty"))
    assert get_results(resumed) == get_results(uninterrupted)


@pytest.mark.parametrize(("save_seconds", "is_saved"), [(0.9, True), (1000, False)])
def test_stop_skips_the_checkpoint_if_repeating_the_steps_is_faster(
    train, cache, tmp_path, monkeypatch, save_seconds, is_saved
):
    size = save_seconds * stage_trainer._CHECKPOINT_BYTES_PER_SECOND
    monkeypatch.setattr(Network, "estimate_training_bytes", lambda _: size)
    with pytest.raises(StopTraining):
        train(callback=StopAfter(3))
    assert bool(list(cache.root.rglob("checkpoint*"))) == is_saved
    assert get_results(train()) == get_results(train(cache=Cache(tmp_path / "empty")))


def test_stage_stores_its_best_epoch(train, tiny_data):
    changes = {"first.epochs": 12, "first.learning_rate": 1.0}
    record = train(changes, "stub")[0]
    best_epoch = 1 + record.curve.index(max(record.curve))
    assert best_epoch < 12
    assert record.weights == train(changes | {"first.epochs": best_epoch}, "stub")[0].weights


def truncate(data):
    return data[: len(data) // 2]


def flip_last_bit(data):
    return data[:-1] + bytes([data[-1] ^ 1])


@pytest.mark.parametrize("corrupt", [truncate, flip_last_bit, lambda _: b""])
@pytest.mark.parametrize("pattern", ["weights*", "features*", "checkpoint*"])
def test_corrupt_cache_file_is_retrained(train, cache, tmp_path, pattern, corrupt):
    with pytest.raises(StopTraining):
        train(model="stub", callback=StopAfter(11))
    (path,) = cache.root.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    expected = train(model="stub", cache=Cache(tmp_path / "empty"))
    records = train(model="stub", verifies_weights=True)
    assert get_results(records) == get_results(expected)
    assert all(CacheEntry(cache, record.key).read_weights(record.weights) for record in records)


def test_cache_hit_reads_no_weights(train, cache, monkeypatch):
    first = train()
    for name in ("read_tensors", "map_tensors"):
        monkeypatch.delattr(cache_entry, name)
    monkeypatch.delattr(tensor_files, "compute_tensors_digest")
    assert get_results(train()) == get_results(first)


def test_record_with_an_altered_score_is_retrained(train, cache):
    first = train(model="stub")
    path = cache.get_stage_directory(first[1].key) / "result/weights.safetensors"
    score = repr(first[1].score).encode()
    path.write_bytes(path.read_bytes().replace(score, b"9" + score[1:]))
    retrained = train(model="stub")
    assert (get_cached_flags(retrained), get_results(retrained)) == (
        [True, False],
        get_results(first),
    )


def test_features_are_memory_mapped_from_the_cache(train, cache):
    record = train(model="stub")[0]
    features = CacheEntry(cache, record.key).map_features(record.weights)
    assert find_mapped_file(features["train"].data_ptr()).name == "features.safetensors"


def test_partial_files_of_a_killed_writer_are_removed(train, cache):
    with pytest.raises(StopTraining):
        train(model="stub", callback=StopAfter(1))
    (checkpoint,) = cache.root.rglob("checkpoint*")
    checkpoint.with_name(".partial-1").write_bytes(b"half")
    train(model="stub")
    assert not list(cache.root.rglob(".partial-*"))


def test_divergence_error_names_the_stage(train):
    with pytest.raises(DivergenceError, match="cnn diverged"):
        train({"cnn.learning_rate": 1e12}, "oclstm")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_out_of_memory_increases_the_micro_batch_count(train, device):
    unlimited = train({"first.dropout": 0}, "stub", device=device)
    limited = train({"first.dropout": 0, "first.max_chains": 3}, "stub", device=device)
    assert [record.pieces for record in limited] == [16, 1]
    assert limited[0].curve == pytest.approx(unlimited[0].curve, abs=0.2)
    with pytest.raises(MemoryError, match="first ran out of memory"):
        train({"first.max_chains": 0}, "stub", device=device)


def test_failed_attempt_frees_its_network_before_the_retry(train, monkeypatch):
    networks, live_counts = weakref.WeakSet(), []

    def build_network(*arguments, build=pipeline.build_network):
        networks.add(network := build(*arguments))
        return network

    monkeypatch.setattr(pipeline, "build_network", build_network)
    monkeypatch.setattr(memory, "release_memory", lambda _: live_counts.append(len(networks)))
    train({"first.max_chains": 3}, "stub")
    assert live_counts == [0, 0]


@pytest.mark.parametrize(("min_step_count", "score_count"), [(100, 2), (1, 3)])
def test_lowest_rung_is_scored_only_after_the_minimum_step_count(
    train, monkeypatch, min_step_count, score_count
):
    monkeypatch.setattr(stage_trainer, "_MIN_STEPS_BEFORE_RUNG", min_step_count)
    changes = {"blstm.epochs": 4, "blstm.batch_residues": 70}
    (record,) = train(changes, header={"last_stage": "blstm"}, rungs=DEFAULT_RUNGS)
    fractions = [epochs / 4 for epochs, _ in record.early_scores]
    assert fractions == pytest.approx(DEFAULT_RUNGS[-score_count:], abs=1 / 100)
