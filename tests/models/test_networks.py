"""The networks and kernels, compared with PyTorch's reference layers."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional

from pssp_opt.models import window_cnn
from pssp_opt.models.convolutions import MaskedBatchNorm, make_float_mask
from pssp_opt.models.layers import Recurrent, make_residue_mask
from pssp_opt.models.ops.causal_layer import CausalLayer, ChainMask
from pssp_opt.models.ops.cpu_gru import run_stacked_grus
from pssp_opt.models.ops.fourier import convolve_fourier
from pssp_opt.models.ops.matmul import multiply_matrices
from pssp_opt.models.sebtcn import Sebtcn, SebtcnSettings
from pssp_opt.models.shufflenet_ss import ShuffleNet, ShuffleSettings
from pssp_opt.models.window_cnn import CnnSettings, WindowCnn
from pssp_opt.training.devices.precision import use_deterministic_math


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def test_bilstm_matches_nn_lstm_on_unpadded_chains():
    layer_under_test = Recurrent(5, (7, 7))
    reference = nn.LSTM(5, 7, num_layers=2, bidirectional=True, batch_first=True)
    for layer in range(2):
        for suffix, lstms in (
            ("", layer_under_test.forwards),
            ("_reverse", layer_under_test.backwards),
        ):
            for name, weight in lstms[layer].named_parameters():
                getattr(reference, f"{name[:-1]}{layer}{suffix}").data.copy_(weight)
    chains = [torch.randn(length, 5, requires_grad=True) for length in (9, 1, 4, 9, 6)]
    padded = nn.utils.rnn.pad_sequence(chains, batch_first=True)
    outputs = layer_under_test(padded, torch.tensor([len(chain) for chain in chains]))
    for chain, output in zip(chains, outputs, strict=True):
        actual, expected = output[: len(chain)], reference(chain)[0]
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(y.sum(), chain, retain_graph=True) for y in (actual, expected))
        )


@pytest.mark.parametrize("filters", [8, 24], ids=["narrow", "wide"])
def test_sebtcn_matches_instance_norm_reference(filters):
    network = Sebtcn(SebtcnSettings(blocks=2, filters=filters, kernel=3), 5, 3).eval()

    def apply_block(module, inputs, dilation):
        values = inputs
        for layer in module.layers:
            weight, bias = layer.convolution.weight.squeeze(2), layer.convolution.bias
            padded = functional.pad(values, (2 * dilation, 0))
            values = functional.conv1d(padded, weight, bias, dilation=dilation)
            values = functional.instance_norm(values, weight=layer.gain, bias=layer.shift).relu()
        if module.excitation:
            values = values * module.excitation(values.mean(dim=2))[:, :, None]
        return (values + module.skip(inputs.mT).mT).relu()

    def apply_setcn(module, values):
        return apply_block(module.blocks[1], apply_block(module.blocks[0], values, 1), 2)

    chain = torch.randn(1, 5, 30)
    both = apply_setcn(network.forwards, chain) + apply_setcn(
        network.backwards, chain.flip(2)
    ).flip(2)
    expected = network.head(apply_block(network.one_d_cov, both, 1).mT).logits
    actual = network(chain.mT, torch.tensor([30])).logits
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        *(
            torch.autograd.grad(
                y.square().sum(), list(network.parameters()), materialize_grads=True
            )
            for y in (actual, expected)
        ),
        atol=1e-3,
        rtol=1e-3,
    )


@pytest.mark.parametrize("norm", ["instance", "layer"])
@pytest.mark.parametrize(("filters", "kernel", "dilation"), [(4, 3, 1), (4, 5, 4), (40, 3, 2)])
def test_causal_layer_on_padded_batch_matches_single_chains(norm, filters, kernel, dilation):
    layer, lengths = CausalLayer(5, filters, kernel, dilation, norm, 0.3), torch.tensor([9, 4, 11])
    for weight in (layer.gain, layer.shift):
        nn.init.normal_(weight)
    values, grad_output = torch.randn(12, 3, 5, requires_grad=True), torch.randn(12, 3, filters)
    torch.manual_seed(1)
    outputs = layer(values, ChainMask(lengths, 12, filters))
    # The dropout mask must match release 0.1.0's, so that seeded results differ only by rounding.
    torch.manual_seed(1)
    dropout_mask = functional.dropout(torch.ones(3, 1, filters), 0.3)
    actual, expected = [], []
    for chain, length in enumerate(lengths):
        padded = functional.pad(values[:length, chain].T, ((kernel - 1) * dilation, 0))
        sums = layer.convolution(padded[:, None])[:, 0]
        if norm == "layer":
            normed = functional.layer_norm(sums.T, (filters,), layer.gain, layer.shift)
        else:
            normed = functional.instance_norm(sums[None], weight=layer.gain, bias=layer.shift)[0].T
        expected.append(normed.relu() * dropout_mask[chain] * grad_output[:length, chain])
        actual.append(outputs[:length, chain] * grad_output[:length, chain])
    sources, tolerance = [values, *layer.parameters()], {"atol": 1e-4, "rtol": 1e-4}
    torch.testing.assert_close(actual, expected, **tolerance)
    gradients = (
        torch.autograd.grad(torch.cat(parts).sum(), sources, materialize_grads=True)
        for parts in (actual, expected)
    )
    torch.testing.assert_close(*gradients, **tolerance)


@pytest.mark.parametrize("tanh", [False, True])
@pytest.mark.parametrize("rows", [3, 301])
def test_multiply_matrices_on_slices_matches_float64(rows, tanh):
    nodes, shift = torch.randn(rows, 400) / 10, torch.randn(250)
    for left, right in (
        (nodes[:, 7:90].T, nodes[:, 150:]),
        (nodes[:, :100], torch.randn(100, 250)),
    ):
        exact = left.double() @ right.double() + shift
        expected = (exact.tanh() if tanh else exact).float()
        torch.testing.assert_close(
            multiply_matrices(left, right, shift, tanh), expected, atol=1e-5, rtol=1e-5
        )


def test_multiply_matrices_on_slices_avoids_onednn_reference_kernel(capfd):
    nodes = torch.randn(300, 400)
    with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        multiply_matrices(nodes[:, :100].T, nodes[:, 100:])
    assert ",ref:" not in capfd.readouterr().out


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("pooling", ["max", "average"])
@pytest.mark.parametrize(
    ("window", "depth", "kernels"),
    [(19, 1, (3, 3)), (19, 4, (3, 3)), (13, 7, (3, 3)), (19, 2, (4, 1)), (19, 2, (19, 8))],
)
def test_window_cnn_and_gradients_match_conv2d_per_window(
    window, depth, kernels, pooling, device, monkeypatch
):
    for name in ("_CHUNK_WINDOWS", "_GPU_TRAINING_CHUNK_WINDOWS"):
        monkeypatch.setattr(window_cnn, name, 16)
    sizes = {"window": window, "depth": depth, "section_filters": (3, 4)}
    settings = CnnSettings(**sizes, section_kernels=kernels, pooling=pooling)
    reference, chains = WindowCnn(settings, 20, 3), [torch.randn(n, 20) for n in (25, 4, 25)]
    network, images = copy.deepcopy(reference).to(device), []
    for chain in chains:
        padded = functional.pad(chain, (0, 0, window // 2, window // 2))
        images += [padded[start : start + window] for start in range(len(chain))]
    values = torch.stack(images)[:, None]
    for section in reference.sections:
        for layer in section:
            values = functional.conv2d(values, layer.weight, layer.bias, padding="same").relu()
        values = (functional.max_pool2d if pooling == "max" else functional.avg_pool2d)(values, 2)
    expected = reference.head(values.permute(0, 2, 3, 1).flatten(1)).logits
    expected.square().mean().backward()

    inputs = nn.utils.rnn.pad_sequence(chains, batch_first=True).to(device)
    lengths = torch.tensor([len(chain) for chain in chains])
    with use_deterministic_math(inputs.device):
        actual = network(inputs, lengths.to(device)).logits.cpu()[make_residue_mask(lengths, 25)]
        actual.square().mean().backward()
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    for parameter, reference_parameter in zip(
        network.parameters(), reference.parameters(), strict=True
    ):
        torch.testing.assert_close(
            parameter.grad.cpu(), reference_parameter.grad, atol=1e-4, rtol=1e-3
        )


@pytest.mark.parametrize("pooling", ["max", "average"])
def test_window_and_chain_forms_match_with_kernel_size_1(pooling):
    shared = {"depth": 1, "width": 3, "kernel": 1, "pooling": pooling}
    by_window = WindowCnn(CnnSettings(**shared), 20, 3)
    by_chain = WindowCnn(CnnSettings(form="chain", **shared), 20, 3)
    by_chain.load_state_dict(by_window.state_dict())
    inputs = torch.randn(1, 30, 20), torch.tensor([30])
    torch.testing.assert_close(by_chain(*inputs), by_window(*inputs))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("rows", "columns", "kernel"), [(19, 20, 19), (9, 10, 8), (3, 5, 19), (6, 10, 7)]
)
def test_fourier_convolution_and_gradients_match_conv2d(rows, columns, kernel, device):
    shapes = (2, 3, rows, columns), (4, 3, kernel, kernel), (4,)
    arguments = [torch.randn(shape, requires_grad=True) for shape in shapes]
    actual = convolve_fourier(*(argument.to(device) for argument in arguments)).cpu()
    expected = functional.conv2d(*arguments, padding="same")
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-4)
    gradients = (torch.autograd.grad(y.square().mean(), arguments) for y in (actual, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_masked_batch_norm_matches_batch_norm_on_residues():
    values, lengths = torch.randn(3, 9, 4) * 3 + 1, torch.tensor([9, 2, 5])
    mask = make_float_mask(values, lengths)
    is_residue, layer_under_test = mask[:, :, 0].bool(), MaskedBatchNorm(4)
    expected = torch.nn.functional.batch_norm(values[is_residue], None, None, training=True)
    torch.testing.assert_close(layer_under_test(values, mask)[is_residue], expected)
    assert not layer_under_test.eval()(values, mask)[~is_residue].any()


def test_margin_loss_gives_rare_states_larger_margins():
    network = ShuffleNet(ShuffleSettings(filters=2, blocks=1, margin=2.0), 5, 3)
    network.note_state_shares(torch.tensor([0.81, 0.16, 0.01]))
    assert network.margins.tolist() == pytest.approx([2 / 3, 1, 2])
    loss = network.loss(torch.zeros(2, 3), torch.tensor([2, -1]))
    assert loss.item() == pytest.approx(2 + math.log(2 + math.exp(-2)))


def test_unidirectional_layers_are_causal_and_gru_matches_nn_gru():
    values, lengths = torch.randn(1, 12, 3), torch.tensor([12])
    changed = torch.cat([values[:, :6], torch.randn(1, 6, 3)], dim=1)
    one_way = Recurrent(3, (4, 4), bidirectional=False)
    torch.testing.assert_close(one_way(values, lengths)[:, :6], one_way(changed, lengths)[:, :6])
    layer_under_test, reference = (
        Recurrent(3, (4,), kind=torch.nn.GRU),
        torch.nn.GRU(3, 4, bidirectional=True),
    )
    reverse = {
        f"{name}_reverse": t for name, t in layer_under_test.backwards[0].state_dict().items()
    }
    reference.load_state_dict(layer_under_test.forwards[0].state_dict() | reverse)
    torch.testing.assert_close(layer_under_test(values, lengths)[0], reference(values[0])[0])


@pytest.mark.parametrize(("directions", "chains", "length"), [(1, 1, 1), (1, 3, 5), (2, 4, 30)])
def test_cpu_gru_and_gradients_match_nn_gru(directions, chains, length):
    layers = [nn.GRU(3, 5, batch_first=True).double() for _ in range(directions)]
    inputs = [torch.randn(chains, length, 3).double().requires_grad_() for _ in layers]
    actual = torch.stack(run_stacked_grus(layers, inputs))
    expected = torch.stack([layer(values)[0] for layer, values in zip(layers, inputs, strict=True)])
    torch.testing.assert_close(actual, expected)
    sources, grad_output = [*inputs, *nn.ModuleList(layers).parameters()], torch.randn_like(actual)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, sources, grad_output) for y in (actual, expected))
    )


@pytest.mark.parametrize(("width", "n_chains", "dilation"), [(24, 29, 2), (41, 70, 2), (24, 35, 8)])
def test_dilated_layer_bfloat16_gradient_is_close_to_float32(width, n_chains, dilation):
    layer = CausalLayer(width, 24, 3, dilation, "layer", dropout=0)
    # Keep every ReLU input away from zero, where rounding would determine the gradient.
    nn.init.constant_(layer.shift, 9)
    values, grad_output = torch.randn(30, n_chains, width), torch.randn(30, n_chains, 24)
    mask, gradients = ChainMask(torch.full((n_chains,), 30), 30, 24), []
    for is_mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            output = layer(values, mask)
        gradients += torch.autograd.grad(output, layer.convolution.weight, grad_output)
    exact, mixed = gradients
    assert (mixed - exact).abs().max() < 0.03 * exact.abs().max()
