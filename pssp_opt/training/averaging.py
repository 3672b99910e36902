"""A moving average of a network's weights, which scores better than the latest weights."""

import copy

import torch

from pssp_opt.models.stages import Network

# Step t has a weight of about t^8, so the last fifth of the steps dominates the average.
_DECAY_POWER = 8


class WeightAverage:
    """Polynomial-decay averaging of a network over its steps (Shamir and Zhang 2013).

    The window grows with the step count, so it suits a training of any length. Running statistics,
    such as a batch norm's, are averaged like the weights.
    """

    def __init__(self, source: Network) -> None:
        # `weight_norm` and `spectral_norm` keep a computed weight, which `deepcopy` rejects.
        computed_tensors = {
            id(value): value.detach().clone()
            for module in source.modules()
            for value in vars(module).values()
            if isinstance(value, torch.Tensor) and not value.is_leaf
        }
        self.network = copy.deepcopy(source, computed_tensors)
        """Holds the average. It is only evaluated, never trained."""
        self._source = source

    @torch.no_grad()
    def update(self, step_count: int) -> None:
        """Add the source's current weights, which are those after `step_count` steps."""
        averages, latest = [], []
        for average, source in zip(
            _get_tensors(self.network), _get_tensors(self._source), strict=True
        ):
            if average.is_floating_point():
                averages.append(average)
                latest.append(source)
            else:
                average.copy_(source)
        torch._foreach_lerp_(averages, latest, (_DECAY_POWER + 1) / (step_count + _DECAY_POWER))


def _get_tensors(network: Network) -> list[torch.Tensor]:
    return [*network.parameters(), *network.buffers()]
