import copy
import random

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from pssp_opt.cache.tensor_files import compute_tensors_digest, flatten_groups
from pssp_opt.config.model_config import parse_config
from pssp_opt.config.small_configs import make_small_config
from pssp_opt.models.settings import GradientSettings
from pssp_opt.training.batches import StageInputs, plan_batches
from pssp_opt.training.devices.precision import LossScale, has_bfloat16
from pssp_opt.training.devices.runtime import CPU
from pssp_opt.training.networks import build_networks, run_inference
from pssp_opt.training.optimizers import Optimizer
from pssp_opt.training.state import TrainingState
from tests.support.training_states import create_training_states


def create_state(model, chains):
    return next(create_training_states(make_small_config(model), chains, CPU))


def compute_state_digest(state):
    return compute_tensors_digest(flatten_groups(state.state_dict()))


def advance(state, step_count):
    for _ in range(step_count):
        state.advance()
    return compute_state_digest(state)


@pytest.mark.parametrize("models", [("sebtcn", "sebtcn"), ("dcrnn", "mufold_ss")])
def test_interleaved_states_end_with_the_weights_of_separate_runs(models, tiny_data):
    expected = [advance(create_state(model, tiny_data.train), 10) for model in models]
    states = [create_state(model, tiny_data.train) for model in models]
    assert all(state.steps_per_epoch < 10 for state in states)
    for _ in range(10):
        for state in states:
            torch.rand(random.randint(1, 9))
            np.random.random()
            state.advance()
            run_inference(state.network, state.inputs, "logits")
    assert [compute_state_digest(state) for state in states] == expected


def test_advance_leaves_the_callers_generator_unchanged(tiny_data):
    state = create_state("sebtcn", tiny_data.train)
    expected = torch.get_rng_state()
    state.advance()
    assert torch.equal(torch.get_rng_state(), expected)


@pytest.mark.parametrize("step_index", [0, 1])
def test_restored_state_continues_identically(step_index, tiny_data):
    original, restored = (create_state("sebtcn", tiny_data.train) for _ in range(2))
    advance(original, original.steps_per_epoch + step_index)
    advance(restored, 2)
    restored.load_state_dict(original.state_dict(), original.step_count)
    assert advance(restored, 6) == advance(original, 6)


def test_finish_epoch_stops_at_the_next_epoch_boundary(tiny_data):
    state = create_state("sebtcn", tiny_data.train)
    state.advance()
    assert 0 < state.progress < 1
    for expected in (1, 2):
        state.finish_epoch()
        assert (state.progress, state.step_count) == (expected, expected * state.steps_per_epoch)


@pytest.mark.parametrize("seed", [None, *range(5)])
def test_plan_batches_covers_each_chain_once_within_the_residue_limit(seed):
    lengths = np.random.default_rng(seed or 0).integers(1, 900, 1000)
    batches = plan_batches(lengths, 800, seed)
    assert sorted(np.concatenate(batches)) == list(range(1000))
    padded = [len(indices) * lengths[indices].max() for indices in batches]
    assert all(size <= 800 or len(m) == 1 for size, m in zip(padded, batches, strict=True))
    assert sum(padded) < 1.05 * lengths.sum()


@pytest.mark.parametrize(("name", "momentum"), [("adam", 0.8), ("sgd", 0.8), ("sgd", 0.0)])
def test_adam_and_sgd_match_pytorch(name, momentum):
    torch.manual_seed(0)
    actual_network = torch.nn.Linear(4, 3)
    reference_network = copy.deepcopy(actual_network)
    optimizer = Optimizer(
        actual_network, GradientSettings(optimizer=name, momentum=momentum, l2=0.1)
    )
    reference = (
        torch.optim.Adam(reference_network.parameters(), 0.05, (momentum, 0.999), weight_decay=0.1)
        if name == "adam"
        else torch.optim.SGD(reference_network.parameters(), 0.05, momentum, weight_decay=0.1)
    )
    for inputs in torch.randn(5, 8, 4):
        for network in (actual_network, reference_network):
            network(inputs).square().sum().backward()
        optimizer.step(0.05)
        torch.nn.utils.clip_grad_norm_(reference_network.parameters(), 1.0)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(actual_network.state_dict(), reference_network.state_dict())


def test_muon_and_weight_decay_match_pytorch():
    torch.manual_seed(0)
    actual_network = torch.nn.Sequential(*map(torch.nn.Linear, (12, 20, 10), (20, 10, 3)))
    reference_network, start = (
        copy.deepcopy(actual_network),
        copy.deepcopy(actual_network.state_dict()),
    )
    settings = GradientSettings(optimizer="muon", l2=0, weight_decay=0.5, gradient_clip=None)
    optimizer, wide = (
        Optimizer(actual_network, settings),
        [reference_network[0].weight, reference_network[1].weight],
    )
    references = [
        torch.optim.Muon(wide, 0.05, 0.5, 0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([reference_network[2].weight], 0.05, weight_decay=0.5),
        torch.optim.Adam([layer.bias for layer in reference_network], 0.05),
    ]
    for _ in range(5):
        for parameter, reference_parameter in zip(
            actual_network.parameters(), reference_network.parameters(), strict=True
        ):
            reference_parameter.grad = torch.randn_like(reference_parameter)
            parameter.grad = reference_parameter.grad.clone()
        optimizer.step(0.05)
        for reference in references:
            reference.step()
    for name, before in start.items():
        actual, expected = (
            network.state_dict()[name] - before for network in (actual_network, reference_network)
        )
        # PyTorch's Muon works in bfloat16.
        assert (actual - expected).norm() < 0.03 * expected.norm(), name


@pytest.mark.parametrize("micro_batch_count", [1, 3, 64])
def test_train_batch_follows_the_mean_loss_gradient_for_any_micro_batch_count(
    tiny_data, micro_batch_count
):
    plain = {"optimizer": "sgd", "l2": 0, "dropout": 0, "gradient_clip": "none"}
    config = parse_config({"model": "stub"}, {f"first.{k}": v for k, v in plain.items()})
    chains = copy.deepcopy(tiny_data.train)
    chains.labels[5:90] = -1
    inputs = StageInputs(chains, 8, ["pssm", "one_hot"], {}, torch.device("cpu"))
    network, indices = build_networks(config)["first"], np.arange(7)
    batch = inputs.load_batch(indices)
    logits, labelled = network(batch.inputs, batch.lengths).logits, batch.labels >= 0
    loss = torch.nn.functional.cross_entropy(logits[labelled], batch.labels[labelled])
    weights = list(network.parameters())
    expected = [w - g for w, g in zip(weights, torch.autograd.grad(loss, weights), strict=True)]
    TrainingState(network, config.settings["first"], inputs, 0, micro_batch_count).train_batch(
        indices, learning_rate=1.0
    )
    torch.testing.assert_close(weights, expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("index", [0, 1])
def test_mixed_precision_preserves_the_gradient_direction(tiny_data, index, device):
    device = torch.device(device)
    if not has_bfloat16(device):
        pytest.skip("this processor has no bfloat16")
    config = parse_config(
        {"model": "dlbls_ss"},
        {"blstm.units": 256, "sebtcn.filters": 32, "bls.enhancement_nodes": 0},
    )
    stage, features = config.stages[index], {"blstm": torch.ones(len(tiny_data.train.labels), 20)}
    inputs = StageInputs(tiny_data.train, 8, stage.reads, features, device)
    updates = []
    for is_mixed in (False, True):
        network = build_networks(config)[stage.name].to(device)
        before = parameters_to_vector(network.parameters())
        settings = GradientSettings(optimizer="sgd", l2=0, mixed_precision=is_mixed)
        TrainingState(network, settings, inputs, 0).train_batch(np.arange(30), learning_rate=1.0)
        updates.append(parameters_to_vector(network.parameters()) - before)
    assert not torch.equal(*updates)
    assert torch.cosine_similarity(*updates, dim=0) > 0.9


@pytest.mark.parametrize("name", ["adam", "sgd", "muon"])
@pytest.mark.parametrize("clip", [None, 0.5])
def test_loss_scaling_preserves_updates_and_skips_overflows(name, clip):
    torch.manual_seed(0)
    scaled = torch.nn.Sequential(torch.nn.Linear(12, 10), torch.nn.Linear(10, 3))
    plain, scale = copy.deepcopy(scaled), LossScale(torch.device("cpu"))
    settings, first_scale = GradientSettings(optimizer=name, gradient_clip=clip), scale.value.item()
    optimizer, reference = Optimizer(scaled, settings, scale), Optimizer(plain, settings)
    for index, inputs in enumerate(torch.randn(6, 8, 12)):
        (scaled(inputs).square().mean() * scale.value).backward()
        if index in (0, 3):
            scaled[0].weight.grad[0, 0] = torch.inf if index else torch.nan
        else:
            plain(inputs).square().mean().backward()
            reference.step(0.05)
        optimizer.step(0.05)
    torch.testing.assert_close(scaled.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-4)
    assert scale.value == first_scale / 4


def test_loss_scale_matches_pytorch_grad_scaler():
    scale, weight = LossScale(torch.device("cpu")), torch.nn.Parameter(torch.ones(1))
    scaler = torch.amp.GradScaler("cpu", scale.value.item(), growth_interval=200)
    optimizer, values = torch.optim.SGD([weight], 0.0), set()
    for is_finite in np.random.default_rng(0).random(1000) > 0.003:
        optimizer.zero_grad()
        scaler.scale(weight * (1 if is_finite else torch.inf)).backward()
        scaler.step(optimizer)
        scaler.update()
        scale.update(torch.tensor(is_finite))
        assert scale.value == scaler.get_scale()
        values.add(scaler.get_scale())
    assert len(values) > 2
