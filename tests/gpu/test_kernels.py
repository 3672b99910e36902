"""The GPU-only code paths of the layers. These tests run on a real GPU and on the fake one."""

import copy

import pytest
import torch
from torch import nn

from pssp_opt.models.convolutions import Convolution
from pssp_opt.models.layers import Recurrent, make_residue_mask
from pssp_opt.models.ops.causal_layer import CausalLayer, ChainMask
from pssp_opt.models.ops.fourier import convolve_fourier
from pssp_opt.models.settings import GradientSettings
from pssp_opt.training.devices.precision import use_autocast, use_deterministic_math
from pssp_opt.training.optimizers import Optimizer

pytestmark = pytest.mark.gpu

GPU = torch.device("cuda", 0)
TOLERANCES = {torch.float32: 1e-4, torch.float16: 0.005, torch.bfloat16: 0.03}
parametrize_dtype = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def assert_near(actual, expected, dtype):
    assert (actual.cpu().float() - expected).norm() <= TOLERANCES[dtype] * expected.norm()


@parametrize_dtype
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize(
    ("width", "units", "direction_count"), [(41, 20, 2), (8, 16, 1), (16, 132, 2)]
)
def test_recurrent_layers_match_pytorch_on_each_unpadded_chain(
    kind, width, units, direction_count, dtype
):
    torch.manual_seed(0)
    on_gpu = Recurrent(width, [units], kind=kind, bidirectional=direction_count == 2)
    on_cpu, lengths = (
        kind(width, units, bidirectional=direction_count == 2),
        torch.tensor([9, 1, 4]),
    )
    for gpu_tensor, cpu_tensor in zip(on_gpu.parameters(), on_cpu.parameters(), strict=True):
        cpu_tensor.data.copy_(gpu_tensor)
    values, output_gradient = torch.randn(3, 9, width), torch.randn(14, direction_count * units)
    expected = torch.cat([on_cpu(chain[:n])[0] for chain, n in zip(values, lengths, strict=True)])
    (expected * output_gradient).sum().backward()

    with use_deterministic_math(GPU, dtype):
        with use_autocast(GPU, dtype):
            padded = on_gpu.to(GPU)(values.to(GPU), lengths.to(GPU))
        actual = padded[make_residue_mask(lengths, 9).to(GPU)]
        (actual * output_gradient.to(GPU)).sum().backward()
    assert_near(actual, expected, dtype)
    for gpu_tensor, cpu_tensor in zip(on_gpu.parameters(), on_cpu.parameters(), strict=True):
        assert_near(gpu_tensor.grad, cpu_tensor.grad, dtype)


@parametrize_dtype
@pytest.mark.parametrize(("rows", "columns", "kernel"), [(19, 20, 19), (9, 10, 8), (3, 5, 7)])
def test_fourier_convolution_by_matmul_matches_conv2d(rows, columns, kernel, dtype):
    torch.manual_seed(0)
    shapes = [(5, 3, rows, columns), (4, 3, kernel, kernel), (4,)]
    on_cpu = [torch.randn(shape, requires_grad=True) for shape in shapes]
    on_gpu = [tensor.detach().to(GPU).requires_grad_() for tensor in on_cpu]
    expected = nn.functional.conv2d(*on_cpu, padding="same")
    with use_autocast(GPU, dtype):
        actual = convolve_fourier(*on_gpu)
    assert_near(actual, expected, dtype)
    output_gradient = torch.randn_like(expected)
    (expected * output_gradient).sum().backward()
    (actual * output_gradient.to(GPU)).sum().backward()
    for gpu_tensor, cpu_tensor in zip(on_gpu, on_cpu, strict=True):
        assert_near(gpu_tensor.grad, cpu_tensor.grad, dtype)


@pytest.mark.parametrize("dilation", [1, 4, 16, 64])
def test_dilated_layer_matches_the_cpu(dilation):
    torch.manual_seed(0)
    on_cpu = CausalLayer(6, 32, 3, dilation, "layer", 0.0)
    on_gpu, values, lengths = (
        copy.deepcopy(on_cpu).to(GPU),
        torch.randn(24, 2, 6),
        torch.tensor([24, 9]),
    )
    expected = on_cpu(values, ChainMask(lengths, 24, 32))
    with use_deterministic_math(GPU):
        actual = on_gpu(values.to(GPU), ChainMask(lengths.to(GPU), 24, 32))
        actual.sum().backward()
    expected.sum().backward()
    assert_near(actual, expected, torch.float32)
    assert_near(on_gpu.convolution.weight.grad, on_cpu.convolution.weight.grad, torch.float32)


@parametrize_dtype
@pytest.mark.parametrize(
    ("filters", "kernel", "groups"), [(6, 5, 6), (12, 3, 6), (8, 1, 2), (9, 3, 3)]
)
def test_grouped_convolution_matches_the_cpu(filters, kernel, groups, dtype):
    torch.manual_seed(0)
    on_cpu, values = Convolution(6, filters, kernel, groups), torch.randn(2, 8, 6)
    with use_deterministic_math(GPU, dtype), use_autocast(GPU, dtype):
        actual = copy.deepcopy(on_cpu).to(GPU)(values.to(GPU))
    assert_near(actual, on_cpu(values), dtype)


def test_batched_muon_matches_unbatched_muon_on_the_cpu():
    torch.manual_seed(0)
    layers = [nn.Linear(12, 20) for _ in range(3)] + [nn.Conv2d(4, 10, (1, 5)) for _ in range(2)]
    reference = nn.ModuleList([*layers, nn.Linear(30, 9)])
    network = copy.deepcopy(reference).to(GPU)
    settings = GradientSettings(optimizer="muon", weight_decay=0.1)
    optimizers = Optimizer(network, settings), Optimizer(reference, settings)
    for _ in range(3):
        for gpu_tensor, cpu_tensor in zip(
            network.parameters(), reference.parameters(), strict=True
        ):
            cpu_tensor.grad = torch.randn_like(cpu_tensor)
            gpu_tensor.grad = cpu_tensor.grad.to(GPU)
        optimizers[0].step(torch.full((), 0.05, device=GPU))
        optimizers[1].step(0.05)
    for gpu_tensor, cpu_tensor in zip(network.parameters(), reference.parameters(), strict=True):
        assert_near(gpu_tensor.detach(), cpu_tensor.detach(), torch.float32)
