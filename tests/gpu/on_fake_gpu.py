"""Tests that `test_fake_gpu.py` runs in a process with a fake GPU."""

import gc
import itertools
from dataclasses import replace
from pathlib import Path

import fake_cuda
import numpy as np
import pytest
import torch
from torch import nn

from pssp_opt import load_model
from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import make_config, parse_config
from pssp_opt.config.small_configs import make_small_config
from pssp_opt.inference.model_directory import EnsembleMember, write_model
from pssp_opt.models.bls import BlsSettings, BroadLearningSystem
from pssp_opt.models.layers import Recurrent
from pssp_opt.models.registry import BUILT_IN
from pssp_opt.training import stage_trainer
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.devices import memory, precision
from pssp_opt.training.devices.gpus import GpuUnusableError
from pssp_opt.training.devices.runtime import CPU, select_device
from pssp_opt.training.esm.language_model import LanguageModel
from pssp_opt.training.networks import run_float16_inference, run_inference
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.validation import Validator
from pssp_opt.workers import smoke_test
from pssp_opt.workers.doctor import check_node
from tests.support.inputs import TINY
from tests.support.training_states import create_training_states

pytestmark = pytest.mark.gpu

GPU = torch.device("cuda", 0)
GB = 10**9
TWO_BATCH_CHAIN_COUNT = 12
"""The number of short chains that make two batches of a small config."""


@pytest.fixture(params=[torch.bfloat16, torch.float16], ids=["H100", "V100"])
def half_dtype(request, monkeypatch):
    has_bfloat16 = request.param == torch.bfloat16
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    return request.param


def make_two_epoch_config(model):
    """Return the small config with the fewest epochs that let it resume after a scored epoch."""
    config = make_small_config(model)
    epochs = {name: 2 for name in config.values if name.endswith(".epochs")}
    return make_config(config, config.values | epochs)


class StopEvery(TrainingCallback):
    def __init__(self, interval):
        self.stop_count, self.interval, self.batch_numbers = 0, interval, itertools.count(1)

    def on_batch_start(self, record):
        if next(self.batch_numbers) % self.interval == 0 and record.epochs > 1:
            self.stop_count += 1
            raise StopTraining


class StopInSecondEpoch(TrainingCallback):
    """Stops each stage once before each later step of its second epoch, and once at its scoring."""

    def __init__(self):
        self.stops = []

    def on_batch_start(self, record):
        if record.progress > 1 and (record.name, record.progress) not in self.stops:
            self.stops.append((record.name, record.progress))
            raise StopTraining


@pytest.mark.parametrize("model", BUILT_IN)
def test_model_trains_stops_resumes_and_predicts(model, half_dtype, tiny_data, cache, monkeypatch):
    is_selected = np.arange(len(tiny_data.train)) < TWO_BATCH_CHAIN_COUNT
    tiny_data = replace(tiny_data, train=tiny_data.train.select(is_selected))
    config, callback, resumed = make_two_epoch_config(model), StopInSecondEpoch(), None
    while resumed is None:
        try:
            resumed = Pipeline(config, tiny_data, cache, callback).run()
        except StopTraining:
            continue
    uninterrupted = Pipeline(config, tiny_data, Cache(Path("other"))).run()
    assert callback.stops == [(r.name, p) for r in resumed if r.epochs > 1 for p in (1.5, 2)]
    assert [r.weights for r in resumed] == [r.weights for r in uninterrupted]

    summary = {"data": tiny_data.to_summary(), "device": "Fake GPU"}
    member, directory = EnsembleMember(config, resumed), Path("model")
    sources = {"train": ["tiny.parquet"]}
    write_model(
        directory, directory, [member], [member.read_weights(cache)], sources, summary, None
    )
    on_gpu = load_model("model")
    assert on_gpu.device == GPU
    predicted = on_gpu.predict_probabilities(tiny_data.valid)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    np.testing.assert_allclose(
        predicted, load_model("model").predict_probabilities(tiny_data.valid), atol=1e-4
    )


@pytest.mark.parametrize("model", BUILT_IN)
def test_steps_do_not_synchronise(model, half_dtype, tiny_data):
    for state in create_training_states(make_small_config(model), tiny_data.train, GPU):
        fake_cuda.SYNCHRONISATIONS.clear()
        fake_cuda.RECURRENT_DTYPES.clear()
        assert state.steps_per_epoch > 2
        # The last step of an epoch reads the loss.
        for _ in range(state.steps_per_epoch - 1):
            state.advance()
        assert fake_cuda.SYNCHRONISATIONS == {}
        layers = [part for part in state.network.modules() if isinstance(part, nn.RNNBase)]
        narrow_dtype = torch.float32 if half_dtype == torch.bfloat16 else half_dtype
        expected = {narrow_dtype if layer.hidden_size <= 128 else half_dtype for layer in layers}
        assert expected == fake_cuda.RECURRENT_DTYPES


@pytest.mark.parametrize(
    "synchronise", [lambda x: x.sum().item(), lambda x: x[x > 0], torch.Tensor.cpu]
)
def test_fake_gpu_counts_a_synchronising_step(synchronise, tiny_data):
    (state,) = create_training_states(make_small_config("conv_lstm"), tiny_data.train, GPU)
    state.network.register_forward_pre_hook(
        lambda _, arguments: [synchronise(arguments[0])][:0] or None
    )
    fake_cuda.SYNCHRONISATIONS.clear()
    state.train_batch(np.arange(3), 1e-3)
    assert fake_cuda.SYNCHRONISATIONS.total() == 1


def test_bls_synchronisations_do_not_depend_on_the_batch_count(tiny_data):
    inputs, totals = StageInputs(tiny_data.train, 8, ["pssm"], {}, GPU), []
    for residues in (2000, 100):
        system = BroadLearningSystem(
            BlsSettings(window=3, enhancement_nodes=0, feature_groups=1), 20, 8
        )
        system.to(GPU)
        fake_cuda.SYNCHRONISATIONS.clear()
        system.solve(*[lambda size=residues: inputs.iter_batches(size)] * 2, seed=0)
        totals.append(fake_cuda.SYNCHRONISATIONS.total())
    assert totals[0] == totals[1]


def test_only_one_batch_at_a_time_is_copied_to_the_gpu(tiny_data):
    wide = {"wide": torch.ones(len(tiny_data.train.labels), 1000, dtype=torch.float16)}
    fake_cuda.UPLOAD_SIZES.clear()
    for _ in StageInputs(tiny_data.train, 8, ["pssm", "wide"], wide, GPU).iter_batches(200):
        pass
    assert 0 < max(fake_cuda.UPLOAD_SIZES) <= 200 * 1000 * 2


@pytest.mark.parametrize(
    ("cudnn", "expected"), [(91002, torch.float16), (91900, torch.bfloat16)], ids=str
)
def test_recurrent_layers_use_a_dtype_that_cudnn_supports(cudnn, expected, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "version", lambda: cudnn)
    assert precision.select_training_dtype(Recurrent(4, [4]), GPU, mixed=True) == expected
    assert precision.select_training_dtype(nn.Linear(4, 4), GPU, mixed=True) == torch.bfloat16


def test_checkpoint_resumes_across_gpus_with_and_without_bfloat16(tiny_data, cache, monkeypatch):
    config, callback = make_small_config("conv_lstm"), StopEvery(3)
    for has_bfloat16 in itertools.cycle([True, False]):
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda has=has_bfloat16, **_: has)
        try:
            (record,) = Pipeline(config, tiny_data, cache, callback).run()
            break
        except StopTraining:
            continue
    assert callback.stop_count > 2
    (uninterrupted,) = Pipeline(config, tiny_data, Cache(Path("other"))).run()
    assert record.curve == pytest.approx(uninterrupted.curve, abs=2)


@pytest.mark.parametrize("model", ["dlbls_ss", "oclstm"])
def test_stages_scored_in_float16_publish_float32_scores(model, tiny_data, cache, monkeypatch):
    monkeypatch.setattr(stage_trainer, "_MIN_MULTIPLY_ADDS_FOR_FLOAT16", 0)
    epoch_scores = []

    def score_too_high(self, network, *, in_float16=False, score=Validator.score):
        scores = score(self, network, in_float16=in_float16)
        if not in_float16:
            return scores
        epoch_scores.append(scores["q8"])
        return scores | {"q8": scores["q8"] + 5}

    monkeypatch.setattr(Validator, "score", score_too_high)
    config = make_two_epoch_config(model)
    records = Pipeline(config, tiny_data, cache).run()
    assert len(epoch_scores) == 4
    assert records[0].score == pytest.approx(max(epoch_scores[:2]), abs=0.5)
    assert all(record.predict_ms for record in records)
    exported_model = EnsembleMember(config, records).load_model(cache, GPU)
    exported = exported_model.predict_labelled(tiny_data.valid).compute_scores()
    assert records[-1].score == records[-1].scores["q8"] == exported["q8"]


def test_values_that_overflow_float16_are_computed_in_float32(tiny_data):
    state = next(create_training_states(make_small_config("dlbls_ss"), tiny_data.valid, GPU))
    state.network.head.features.weight.data.mul_(1e7)
    arguments = (state.network, state.inputs, "features", 1, lambda: None)
    assert torch.equal(run_float16_inference(*arguments), run_inference(*arguments))


def test_small_network_uses_fewer_batch_shapes_on_the_gpu(tiny_data):
    config = parse_config(
        {"model": "conv_lstm"}, TINY["conv_lstm"] | {"conv_lstm.batch_residues": 200}
    )
    shape_counts = []
    for device in (CPU, GPU):
        (state,), shapes = create_training_states(config, tiny_data.train, device), set()
        state.network.register_forward_pre_hook(
            lambda _, arguments, seen=shapes: seen.add(arguments[0].shape)
        )
        state.finish_epoch()
        shape_counts.append(len(shapes))
    assert shape_counts[1] < shape_counts[0]


def test_tf32_is_enabled_for_mixed_precision_training_and_disabled_for_scoring(tiny_data, request):
    cudnn, seen = torch.backends.cudnn, []

    def get_flags():
        parts = (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn)
        return *(part.fp32_precision for part in parts), cudnn.deterministic

    torch.backends.cuda.matmul.fp32_precision = "tf32"
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "none"))
    (state,) = create_training_states(make_small_config("conv_lstm"), tiny_data.valid, GPU)
    state.network.register_forward_hook(lambda *_: seen.append(get_flags()))
    state.network.classifier.weight.register_hook(lambda _: seen.append(get_flags()))
    state.train_batch(np.arange(3), 1e-3)
    run_inference(state.network, state.inputs, "logits")
    assert seen == [("ieee", "tf32", "tf32", True)] * 2 + [("ieee", "ieee", "ieee", True)]
    assert get_flags() == ("tf32", "tf32", "tf32", False)


@pytest.mark.parametrize(("bits", "tolerance"), [(32, 1e-3), (8, 0.05)])
def test_batched_embeddings_match_single_chain_embeddings(bits, tolerance, tiny_data):
    model = LanguageModel("facebook/esm2_t6_8M_UR50D", bits)
    sequences = tiny_data.valid.get_sequences()
    unbatched = torch.cat([model.embed([sequence], CPU)[0] for sequence in sequences]).float()
    passes = []
    model._network.register_forward_hook(lambda *_: passes.append(1))
    batched = torch.cat(model.embed(sequences, GPU)).float()
    assert len(passes) == 1
    assert (batched - unbatched).norm() < tolerance * unbatched.norm()


@pytest.mark.parametrize(
    ("targets", "capability", "is_usable"),
    [
        (["sm_75", "sm_90", "sm_120", "compute_120"], (7, 0), False),
        (["sm_70", "sm_80", "sm_90"], (12, 0), False),
        (["sm_70", "sm_80", "sm_90a"], (8, 6), True),
        (["sm_80", "compute_90"], (10, 0), True),
    ],
)
def test_gpu_without_compatible_kernels_is_rejected(targets, capability, is_usable, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: targets)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    if is_usable:
        assert select_device() == GPU
    else:
        with pytest.raises(
            GpuUnusableError, match=r"no kernels for compute capability.*pip install"
        ):
            select_device()


class MemoryContention(TrainingCallback):
    """Simulates a process that holds 14 of the 16 GB. With `exits`, it frees them when awaited."""

    def __init__(self, monkeypatch, *, exits):
        self.exits, self.is_running = exits, True
        # Each retry collects garbage, which would scan all the objects of earlier tests.
        gc.freeze()
        monkeypatch.setattr(memory, "_CONTENTION_TIMEOUT_SECONDS", 60 if exits else 0.1)
        get_memory_info = lambda _: ((2 if self.is_running else 16) * GB, 16 * GB)  # noqa: E731
        monkeypatch.setattr(torch.cuda, "mem_get_info", get_memory_info)

    def on_gpu_wait(self):
        self.is_running = not self.exits

    def on_batch_start(self, record):
        if self.is_running:
            raise torch.OutOfMemoryError("CUDA out of memory")


def test_memory_contention_is_not_attributed_to_the_config(tiny_data, cache, monkeypatch):
    config = parse_config({"model": "stub"}, {})
    with pytest.raises(memory.GpuMemoryContentionError, match="other processes hold"):
        Pipeline(config, tiny_data, cache, MemoryContention(monkeypatch, exits=False)).run()
    records = Pipeline(config, tiny_data, cache, MemoryContention(monkeypatch, exits=True)).run()
    assert [record.pieces for record in records] == [1, 1]


def test_network_too_large_for_the_empty_gpu_raises_memory_error(monkeypatch):
    contention = MemoryContention(monkeypatch, exits=False)
    with pytest.raises(MemoryError):
        for attempt in memory.iter_attempts("huge", GPU, get_min_bytes=lambda: 20 * GB):
            with attempt:
                contention.on_batch_start(None)


def test_doctor_detects_a_kernel_with_wrong_results(monkeypatch):
    original_gru = torch._VF.gru

    def negate_gpu_outputs(values, *rest):
        outputs, state = original_gru(values, *rest)
        return (-outputs if values.is_cuda else outputs), state

    monkeypatch.setattr(smoke_test, "make_small_config", make_two_epoch_config)
    monkeypatch.setitem(smoke_test._CHAIN_COUNTS, "train", TWO_BATCH_CHAIN_COUNT)
    monkeypatch.setattr(torch._VF, "gru", negate_gpu_outputs)
    failed = {check.name: check.detail for check in check_node() if not check.ok}
    assert failed.keys() == {"dcrnn", "cnn_bigru"}
    assert all("from the CPU's" in detail and "cuDNN" in detail for detail in failed.values())
