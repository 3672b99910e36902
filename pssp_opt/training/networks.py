"""Building a stage's network, and running inference over many chains."""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pssp_opt.config.model_config import Config
from pssp_opt.models.stages import DivergenceError, Network, Stage
from pssp_opt.training.batches import StageInputs, plan_batches
from pssp_opt.training.devices.precision import use_autocast, use_deterministic_math
from pssp_opt.utils.errors import UserError, describe_exception
from pssp_opt.utils.hashing import derive_seed
from pssp_opt.utils.units import format_size

MAX_STAGE_BYTES = 500 * 10**9
"""The most memory that a stage may need to train, which is more than any GPU has."""

INFERENCE_BATCH_RESIDUES = {"cpu": 8000, "cuda": 32_000}


def derive_stage_seed(config: Config, stage: Stage) -> int:
    return derive_seed(config.seed, stage.name)


def build_network(config: Config, stage: Stage, feature_widths: Mapping[str, int]) -> Network:
    in_channels = sum({**config.input_widths, **feature_widths}[name] for name in stage.reads)
    torch.manual_seed(derive_stage_seed(config, stage))
    settings = config.settings[stage.name]
    network = stage.network(settings, in_channels, config.states)
    network.is_averaged = getattr(settings, "average_weights", False)
    return network


def build_networks(config: Config) -> dict[str, Network]:
    networks: dict[str, Network] = {}
    for stage in config.stages:
        widths = {name: network.n_features for name, network in networks.items()}
        networks[stage.name] = build_network(config, stage, widths)
    return networks


def build_meta_networks(config: Config) -> dict[str, Network]:
    """Build the networks on the meta device, to count operations and memory at any size.

    Raises `UserError` if a constructor fails.
    """
    try:
        with torch.device("meta"):
            return build_networks(config)
    except UserError:
        raise
    except Exception as error:
        cause = describe_exception(error)
        raise UserError(f"a network of {config.model} cannot be built: {cause}") from error


def validate_network_sizes(config: Config) -> None:
    """Raise `UserError` if a stage needs more than `MAX_STAGE_BYTES` to train."""
    for name, network in build_meta_networks(config).items():
        if (size := network.estimate_training_bytes()) > MAX_STAGE_BYTES:
            raise UserError(
                f"{name} would need {format_size(size)} to train, and the limit is "
                f"{format_size(MAX_STAGE_BYTES)}. Use a smaller network."
            )


@torch.no_grad()
def run_inference(
    network: Network,
    inputs: StageInputs,
    output_name: Literal["features", "logits"],
    micro_batch_count: int = 1,
    on_batch: Callable[[], None] = lambda: None,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Return the network's features or logits for all chains, with matrix products in `dtype`.

    The result is (residues, channels) on the CPU, in float32 and in the order of `inputs.chains`.
    """
    network.eval()
    result = None
    for chain_indices in plan_batches(
        inputs.chains.lengths, INFERENCE_BATCH_RESIDUES[inputs.device.type] // micro_batch_count
    ):
        on_batch()
        batch = inputs.load_batch(chain_indices)
        with use_deterministic_math(inputs.device, dtype), use_autocast(inputs.device, dtype):
            values = getattr(network(batch.inputs, batch.lengths), output_name).cpu().float()
        if result is None:
            result = torch.empty(len(inputs.chains.residues), values.shape[2])
        rows = torch.from_numpy(inputs.get_row_indices(chain_indices))
        result[rows[rows >= 0]] = values[rows >= 0]
    assert result is not None
    if not result.sum().isfinite():
        raise DivergenceError("its outputs are not finite")
    return result


def run_float16_inference(
    network: Network,
    inputs: StageInputs,
    output_name: Literal["features", "logits"],
    micro_batch_count: int,
    on_batch: Callable[[], None],
) -> Tensor:
    """Call `run_inference` in float16, or in float32 if the values overflow float16."""
    try:
        return run_inference(
            network, inputs, output_name, micro_batch_count, on_batch, torch.float16
        )
    except DivergenceError:
        return run_inference(network, inputs, output_name, micro_batch_count, on_batch)


def compute_probabilities(logits: Tensor) -> NDArray[np.float32]:
    return logits.softmax(dim=1).numpy()
