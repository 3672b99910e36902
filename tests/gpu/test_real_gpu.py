"""Tests that need a real GPU."""

import copy
import math
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

import pssp_opt
from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import parse_config
from pssp_opt.config.small_configs import make_small_config
from pssp_opt.models.layers import Recurrent, make_residue_mask
from pssp_opt.models.registry import BUILT_IN
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.devices import cuda_graphs, precision
from pssp_opt.training.devices.runtime import select_device
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.workers.smoke_test import load_smoke_test_data, run_smoke_test
from tests.support.inputs import TINY
from tests.support.training_states import create_training_states

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("model", BUILT_IN)
def test_step_neither_synchronises_nor_makes_cudnn_copy_weights(model, tiny_data):
    for state in create_training_states(make_small_config(model), tiny_data.train, select_device()):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "RNN module weights")
            # The first step loads libraries and plans kernels, which may wait.
            state.train_batch(np.arange(8), 1e-3)
            torch.cuda.set_sync_debug_mode("error")
            try:
                loss = state.train_batch(np.arange(8), 1e-3)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        assert 0 < loss < 100


@pytest.mark.parametrize("model", BUILT_IN)
def test_float16_with_loss_scaling_matches_the_cpu(model, monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: False)
    assert " in float16" in run_smoke_test(model, load_smoke_test_data(), select_device())


@pytest.mark.parametrize("has_bfloat16", [True, False])
@pytest.mark.parametrize("model", BUILT_IN)
def test_cuda_graph_replays_give_identical_weights(model, has_bfloat16, tiny_data, monkeypatch):
    if not has_bfloat16:
        monkeypatch.setattr(precision, "has_bfloat16", lambda device: False)
    replay, replays, results = torch.cuda.CUDAGraph.replay, [], []
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(replay(g)))
    for min_replays in (math.inf, 1):
        monkeypatch.setattr(cuda_graphs, "_MIN_REPLAYS", min_replays)
        results.append([])
        for state in create_training_states(
            make_small_config(model), tiny_data.train, select_device()
        ):
            initial_replay_count = len(replays)
            for _ in range(3):
                state.finish_epoch()
            assert (len(replays) > initial_replay_count) == (min_replays == 1)
            results[-1].append(state.network.state_dict())
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_cudnn_matches_the_cpu_at_every_narrow_width_and_batch_size(kind, dtype):
    def compute_outputs_and_gradient(layer, values, lengths, dtype):
        with precision.use_deterministic_math(values.device, dtype):
            with precision.use_autocast(values.device, dtype):
                outputs = layer(values, lengths)[make_residue_mask(lengths, 32)].float()
            gradients = torch.autograd.grad(outputs.square().sum(), list(layer.parameters()))
        return outputs.cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

    torch.manual_seed(0)
    device, tolerance = (
        select_device(),
        {torch.float32: 1e-4, torch.float16: 0.005}.get(dtype, 0.03),
    )
    for units in range(8, 217, 8):
        cpu_layer = Recurrent(16, [units], kind=kind)
        gpu_layer = copy.deepcopy(cpu_layer).to(device)
        for chain_count in (1, 8, 24, 67):
            values, lengths = (
                3 * torch.randn(chain_count, 32, 16),
                torch.randint(1, 33, (chain_count,)),
            )
            expected = compute_outputs_and_gradient(cpu_layer, values, lengths, torch.float32)
            actual = compute_outputs_and_gradient(
                gpu_layer, values.to(device), lengths.to(device), dtype
            )
            for gpu_tensor, cpu_tensor in zip(actual, expected, strict=True):
                assert (gpu_tensor - cpu_tensor).norm() < tolerance * cpu_tensor.norm(), (
                    units,
                    chain_count,
                )


def test_asha_study_with_patience_and_a_timed_objective_confirms_refits_and_predicts(tiny_file):
    fixed = {name: v for name, v in TINY["dlbls_ss"].items() if name != "blstm.units"}
    study = pssp_opt.create_study(
        name="study",
        model="dlbls_ss",
        data=tiny_file,
        space={"blstm.units": range(4, 200, 4)},
        fixed=fixed | {"blstm.patience": 2, "blstm.epochs": 30, "blstm.schedule": "cosine"},
        search={"objectives": ["q8", "predict_ms"], "trials": 5},
    )
    trials = study.run().history
    assert all("GPU" in trial.machine.device for trial in trials)
    assert 3 <= len(study.best.stages[0].curve) < 30
    study.confirm(top=2, seeds=2, within=1)
    model = pssp_opt.load_model(study.export("model", refit=True, allow_collapsed=True))
    chain = pssp_opt.read_data(tiny_file).iloc[0]
    table = model.predict(chain.sequence, pssm=chain.pssm)
    assert table.filter(like="p[q8_").sum(axis=1).to_numpy() == pytest.approx(1, abs=0.01)


def test_large_network_repeats_unsaved_steps_to_the_same_weights(tiny_data, cache):
    class StopInSecondEpoch(TrainingCallback):
        def on_batch_start(self, record):
            if record.curve:
                raise StopTraining

    values = {"blstm.units": 1000, "blstm.epochs": 2, "blstm.batch_residues": 500}
    config = parse_config({"model": "dlbls_ss", "last_stage": "blstm"}, values)
    (expected,) = Pipeline(config, tiny_data, Cache(Path("other"))).run()
    with pytest.raises(StopTraining):
        Pipeline(config, tiny_data, cache, StopInSecondEpoch()).run()
    assert not list(cache.root.rglob("checkpoint-*"))
    (resumed,) = Pipeline(config, tiny_data, cache).run()
    assert (resumed.weights, resumed.curve) == (expected.weights, expected.curve)


def test_ensemble_trains_and_predicts_as_on_the_cpu(tiny_file, tiny_data, monkeypatch):
    Path("config.toml").write_text('model = "conv_lstm"\nensemble = 2\n')
    pssp_opt.train("config.toml", data=tiny_file, out="model", changes=TINY["conv_lstm"])
    assert len(list(Path("model").glob("weights*.safetensors"))) == 2
    on_gpu = pssp_opt.load_model("model").predict_probabilities(tiny_data.valid)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    on_cpu = pssp_opt.load_model("model").predict_probabilities(tiny_data.valid)
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)


def test_gpu_properties_create_no_context_and_have_the_nvidia_smi_uuid():
    script = """
import torch
from pssp_opt.training.devices import gpus, nvidia_smi
assert gpus.get_gpu_properties(gpus.list_visible_gpus()[0]).uuid in nvidia_smi.query_utilisation()
assert not torch._C._cuda_hasPrimaryContext(0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
