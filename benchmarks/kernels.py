"""Time pssp-opt's kernels and training steps against plain PyTorch implementations."""

import argparse
import copy
import resource
import statistics
import time
import tomllib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from benchmarks.padded import PaddedLoader, encode_inputs, train_padded_epochs
from benchmarks.plain_script import build_plain_epochs
from pssp_opt.config.model_config import Config, parse_config
from pssp_opt.config.small_configs import make_small_config
from pssp_opt.data.chains import Chains
from pssp_opt.data.sources import Source
from pssp_opt.models.bls import BlsSettings, BroadLearningSystem
from pssp_opt.models.ops.fourier import convolve_fourier
from pssp_opt.models.stages import SolvedNetwork
from pssp_opt.training.batches import StageInputs, plan_batches
from pssp_opt.training.devices.precision import use_deterministic_math
from pssp_opt.training.devices.runtime import get_device_name, select_device, wait_for_device
from pssp_opt.training.esm.int8_encoder import Int8Encoder
from pssp_opt.training.networks import build_networks
from pssp_opt.training.optimizers import Optimizer
from pssp_opt.training.state import TrainingState

DEVICE = select_device()
MATRIX_SIZE = 8192 if DEVICE.type == "cuda" else 2048
MODELS_BY_STUDY = {
    "dlbls-ss-paper": "dlbls_ss",
    "oclstm-paper": "oclstm",
    "best-pssm": "conv_lstm",
    "dcrnn": "dcrnn",
    "mufold-ss": "mufold_ss",
}


def measure_seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    wait_for_device(DEVICE)
    return time.perf_counter() - started


def compare_rates(label: str, amount: float, plain: Callable, optimised: Callable) -> list:
    """Print both rates, and return the seconds of three alternating rounds after a warm-up."""
    rounds = [(measure_seconds(plain), measure_seconds(optimised)) for _ in range(4)][1:]
    rates = [amount / statistics.median(side) for side in zip(*rounds, strict=True)]
    low, middle, high = sorted(a / b for a, b in rounds)
    print(
        f"{label}: plain {rates[0]:,.0f}, pssp-opt {rates[1]:,.0f}; "
        f"{middle:.2f}x ({low:.2f}-{high:.2f})"
    )
    return rounds


def read_first_chains(data: str, count: int) -> Chains:
    chains = Source.parse(data).read().chains
    return chains.select(np.arange(len(chains)) < count)


def measure_training(options: argparse.Namespace) -> None:
    chains = read_first_chains(options.data, options.chains or 300)
    sizes = {"blstm.units": options.width, "sebtcn.filters": options.width // 2, "sebtcn.blocks": 2}
    config = parse_config({"model": "dlbls_ss"}, sizes)
    columns = encode_inputs(chains) | {"blstm": torch.randn(len(chains.residues), 20)}
    for stage, state in zip(config.stages, build_training_states(config, chains), strict=False):
        loader = PaddedLoader(chains, [columns[name] for name in stage.reads], 8, DEVICE)
        plain = train_padded_epochs(copy.deepcopy(state.network).to(DEVICE), state.settings, loader)
        label = f"{stage.name}, residues a second"
        compare_rates(label, len(chains.residues), plain.__next__, partial(run_epoch, state))


def measure_convolution(options: argparse.Namespace) -> None:
    """Time the forward and backward passes of one of OCLSTM's 94-filter layers."""
    filters = 8 if options.small else 94
    layer = torch.nn.Conv2d(filters, filters, 19, padding=9, device=DEVICE)
    images = torch.randn(500, filters, 19, 20, device=DEVICE, requires_grad=True)
    # On a CPU, direct convolution of a whole batch takes minutes, at the same time per window.
    direct_images = images if DEVICE.type == "cuda" else images[:25].detach().requires_grad_()
    expected = functional.conv2d(
        direct_images[:2].double(), layer.weight.double(), layer.bias.double(), padding=9
    )
    error = (
        convolve_fourier(direct_images[:2], layer.weight, layer.bias) - expected
    ).norm() / expected.norm()
    direct, fourier = [], []
    for _ in range(3):
        direct.append(
            len(direct_images)
            / measure_seconds(lambda: layer(direct_images).square().sum().backward())
        )
        optimised = measure_seconds(
            lambda: convolve_fourier(images, layer.weight, layer.bias).square().sum().backward()
        )
        fourier.append(len(images) / optimised)
    low, middle, high = sorted(f / d for f, d in zip(fourier, direct, strict=True))
    print(
        f"Windows a second: direct {statistics.median(direct):,.0f}, "
        f"pssp-opt {statistics.median(fourier):,.0f}; "
        f"{middle:.1f}x ({low:.1f}-{high:.1f}); relative error {error:.1e}"
    )


def build_bls_passes(options: argparse.Namespace) -> tuple[int, list[Callable]]:
    """Return the training residue count, and the training and validation batch generators.

    The PSSM and noise replace the networks' features.
    """
    count = options.chains or 200
    parts = [read_first_chains(options.data, n) for n in (count, count // 10)]
    inputs = [
        StageInputs(c, 8, ["pssm", "noise"], {"noise": torch.randn(len(c.residues), 20)}, DEVICE)
        for c in parts
    ]
    return len(parts[0].residues), [
        lambda split=split: split.iter_batches(4000, 0) for split in inputs
    ]


def measure_matmul_rate(dtype: torch.dtype) -> float:
    """Return the multiply-adds per second of the fastest matrix product of any dependency."""
    square = torch.randn(MATRIX_SIZE, MATRIX_SIZE, dtype=dtype, device=DEVICE)
    routines = [lambda: square @ square]
    if DEVICE.type == "cpu":
        routines.append(lambda: square.numpy() @ square.numpy())
        if dtype == torch.float32 and torch.backends.mkldnn.is_available():
            linear = torch.ops.mkldnn._linear_pointwise
            routines.append(lambda: linear(square, square, None, "none", [], ""))
    return MATRIX_SIZE**3 / min(measure_seconds(routine) for routine in routines * 4)


def measure_bls(options: argparse.Namespace) -> None:
    row_count, passes = build_bls_passes(options)
    settings = BlsSettings(enhancement_nodes=500 if options.small else 10_000)
    system = BroadLearningSystem(settings, 40, 8).to(DEVICE)
    float32_rate, float64_rate = map(measure_matmul_rate, (torch.float32, torch.float64))
    # Both maps and one triangle of the Gram matrix for each residue, then Cholesky in float64.
    products, cholesky = row_count * system.count_multiply_adds(), len(system.readout) ** 3 / 6
    seconds = measure_seconds(lambda: system.solve(*passes, seed=0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if DEVICE.type == "cuda" else peak
    float32_seconds = (products + cholesky) / float32_rate
    mixed_seconds = products / float32_rate + cholesky / float64_rate
    print(
        f"{row_count:,} residues in {seconds:.1f} s: {float32_seconds / seconds:.0%} of "
        f"{2 * float32_rate / 1e9:.0f} GFLOP/s, or {mixed_seconds / seconds:.0%} "
        f"with Cholesky at float64's {2 * float64_rate / 1e9:.0f}; peak memory {peak / 1e9:.2f} GB"
    )


def measure_muon(options: argparse.Namespace) -> None:
    """Time a Muon step on the matrices of a ConvLSTM of 128 units."""
    sizes = {"conv_lstm.units": 32 if options.small else 128, "conv_lstm.optimizer": "muon"}
    config = parse_config({"model": "conv_lstm"}, sizes)
    network = build_networks(config)["conv_lstm"].to(DEVICE)
    optimizer = Optimizer(network, config.settings["conv_lstm"])
    sides = [sorted(w.flatten(1).shape) for w in network.parameters() if w.ndim > 1]
    # Five iterations, each of two products with the matrix and one of its Gram matrix with itself.
    multiply_adds = sum(5 * (2 * short**2 * long + short**3) for short, long in sides if short > 8)

    def measure_step() -> float:
        for weight in network.parameters():
            weight.grad = torch.randn_like(weight)
        return measure_seconds(lambda: optimizer.step(1e-3))

    seconds = statistics.median(measure_step() for _ in range(21))
    rate = measure_matmul_rate(torch.float32)
    fraction = multiply_adds / rate / seconds
    print(f"A step in {1e3 * seconds:.1f} ms: {fraction:.0%} of {2 * rate / 1e9:.0f} GFLOP/s")


def measure_embedding(options: argparse.Namespace) -> None:
    """Time three of ESM-2 650M's 33 layers, with random weights, in float32 and in int8."""
    from transformers import EsmConfig, EsmModel

    width = 160 if options.small else 1280
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": 20}
    shape = {"vocab_size": 33, "pad_token_id": 1, "position_embedding_type": "rotary"}
    config = EsmConfig(num_hidden_layers=3, **sizes, **shape)
    plain = EsmModel(config, add_pooling_layer=False).eval().to(DEVICE)
    tokens = torch.randint(4, 24, (64 if DEVICE.type == "cuda" else 1, 256), device=DEVICE)
    passes = (partial(network, tokens, tokens > 1) for network in (plain, Int8Encoder(plain)))
    with torch.no_grad():
        compare_rates("Residues a second", tokens.numel(), *passes)


def read_fixed_values(name: str) -> dict:
    return tomllib.loads((Path(__file__).parents[1] / f"studies/{name}.toml").read_text())["fixed"]


def build_training_states(config: Config, chains: Chains) -> list[TrainingState]:
    """Build the state of each gradient-trained stage. Noise replaces earlier stages' features."""
    networks = build_networks(config)
    noise = {name: torch.randn(len(chains.residues), n.n_features) for name, n in networks.items()}
    return [
        TrainingState(
            networks[stage.name].to(DEVICE),
            config.settings[stage.name],
            StageInputs(chains, config.states, stage.reads, noise, DEVICE),
            seed=0,
        )
        for stage in config.stages
        if not isinstance(networks[stage.name], SolvedNetwork)
    ]


def run_epoch(state: TrainingState, index: int = 0) -> None:
    state.step_count = index * state.steps_per_epoch
    state.finish_epoch()


def measure_sebtcn(options: argparse.Namespace) -> None:
    """Time all epochs of `quickstart`'s SEBTCN without a warm-up, as a trial runs them."""
    chains = read_first_chains(options.data, options.chains or 1500)
    for blocks in (1, 2, 3):
        config = parse_config(
            {"model": "dlbls_ss"},
            read_fixed_values("quickstart") | {"sebtcn.blocks": blocks, "blstm.units": 8},
        )
        state, epochs = build_training_states(config, chains)[1], config.settings["sebtcn"].epochs
        seconds = sum(measure_seconds(partial(run_epoch, state, index)) for index in range(epochs))
        print(
            f"{blocks} block(s): {epochs * len(chains.residues) / seconds:,.0f} residues a second"
        )


def measure_epoch(options: argparse.Namespace) -> None:
    """Time an epoch of `dlbls-ss-paper`'s BLSTM and SEBTCN against the plain script's."""
    chains = read_first_chains(options.data, options.chains or 1000)
    sizes = {"blstm.units": 32, "sebtcn.filters": 16} if options.small else {}
    config = parse_config({"model": "dlbls_ss"}, read_fixed_values("dlbls-ss-paper") | sizes)
    plain = build_plain_epochs(config, chains, DEVICE)
    optimised = build_training_states(config, chains)
    rounds = []
    for name, plain_epoch, state in zip(("blstm", "sebtcn"), plain, optimised, strict=True):
        label = f"{name} in {state.dtype}, residues a second"
        rounds.append(
            compare_rates(label, len(chains.residues), plain_epoch, partial(run_epoch, state))
        )
    plain_seconds, optimised_seconds = np.median(np.sum(rounds, axis=0), axis=0)
    print(
        f"An epoch of both: plain {plain_seconds:.1f} s, pssp-opt {optimised_seconds:.1f} s; "
        f"{plain_seconds / optimised_seconds:.2f}x"
    )


def measure_steps(options: argparse.Namespace) -> None:
    """Time a step on a batch of median length, run eagerly and as a replayed CUDA graph."""
    chains = read_first_chains(options.data, options.chains or 1500)
    for name, model in MODELS_BY_STUDY.items():
        config = (
            make_small_config(model)
            if options.small
            else parse_config({"model": model}, read_fixed_values(name))
        )
        for stage, state in zip(config.stages, build_training_states(config, chains), strict=False):
            batches = plan_batches(chains.lengths, state.settings.batch_residues)
            chain_indices, step_ms = batches[len(batches) // 2], []
            for remaining_use_count in (1, 100):
                step = partial(state.train_batch, chain_indices, 1e-5, remaining_use_count)
                durations = [measure_seconds(step) for _ in range(7)]
                step_ms.append(1e3 * statistics.median(durations[2:]))
            print(
                f"{name} {stage.name}, {state.inputs.get_batch_shape(chain_indices)}: "
                f"eager {step_ms[0]:.1f} ms, replayed {step_ms[1]:.1f} ms"
            )


def measure_widths(options: argparse.Namespace) -> None:
    row_count, passes = build_bls_passes(options)
    step = 100 if options.small else 2000
    widest, *narrower = (
        BroadLearningSystem(replace(BlsSettings(), enhancement_nodes=n), 40, 8).to(DEVICE)
        for n in range(7 * step, 0, -step)
    )

    def fit_and_score(others: list[BroadLearningSystem]) -> None:
        widest.solve(*passes, 0, others)
        for system in (widest, *others):
            for batch in passes[1]():
                system(batch.inputs, None)

    widest_seconds = measure_seconds(lambda: fit_and_score([]))
    all_seconds = measure_seconds(lambda: fit_and_score(narrower))
    print(
        f"{row_count:,} residues: the widest {widest_seconds:.0f} s, "
        f"all seven {all_seconds:.0f} s; {all_seconds / widest_seconds:.2f}x"
    )


def main() -> None:
    benchmarks = {
        "epoch": measure_epoch,
        "steps": measure_steps,
        "training": measure_training,
        "sebtcn": measure_sebtcn,
        "convolution": measure_convolution,
        "bls": measure_bls,
        "widths": measure_widths,
        "muon": measure_muon,
        "embedding": measure_embedding,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", choices=benchmarks)
    parser.add_argument("--data", default="sample:train")
    parser.add_argument("--chains", type=int)
    parser.add_argument("--width", type=int, default=64, help="BLSTM units; twice the filters.")
    parser.add_argument("--small", action="store_true", help="Use much smaller networks.")
    options = parser.parse_args()
    torch.manual_seed(0)
    print(
        f"{get_device_name(DEVICE)}, {torch.get_num_threads()} thread(s), torch {torch.__version__}"
    )
    # The plain script keeps PyTorch's default precision, and `TrainingState` sets its own.
    with (
        nullcontext()
        if options.kernel in ("epoch", "steps", "training")
        else use_deterministic_math(DEVICE)
    ):
        benchmarks[options.kernel](options)


if __name__ == "__main__":
    main()
