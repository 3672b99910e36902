"""Adam, SGD and Muon, with all their state in named tensors.

Adam and SGD are PyTorch's fused functional forms. Its optimiser classes import the compiler, which
would add over a second to each trainer's start-up, and its Muon is fast only with bfloat16.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from pssp_opt.models.ops.matmul import multiply_matrices
from pssp_opt.models.settings import GradientSettings
from pssp_opt.training.devices.precision import LossScale

# Muon (Jordan et al. 2024): five iterations of this polynomial map singular values to about 1.
_NEWTON_SCHULZ_COEFFICIENTS, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5
# About the RMS of Adam's updates, so that one learning rate suits both (Liu et al. 2025).
_MUON_UPDATE_RMS = 0.2
# Narrower matrices, such as the classifier's, are updated by Adam.
_MIN_MUON_DIMENSION = 9


class Optimizer:
    """Updates a network's weights. With a `scale`, it skips a step whose gradients overflow."""

    def __init__(
        self, network: nn.Module, settings: GradientSettings, scale: LossScale | None = None
    ) -> None:
        self._settings = settings
        self._scale = scale
        self._weights = dict(network.named_parameters())
        self._muon_names = {name for name, w in self._weights.items() if self._should_use_muon(w)}
        self.state: dict[str, Tensor] = scale.state if scale else {}
        for name, weight in self._weights.items():
            self.state[f"{name}.mean"] = torch.zeros_like(weight)
            if settings.optimizer != "sgd" and name not in self._muon_names:
                self.state[f"{name}.square"] = torch.zeros_like(weight)
                self.state[f"{name}.steps"] = torch.zeros((), device=weight.device)

    def _should_use_muon(self, weight: Tensor) -> bool:
        dimensions = (len(weight), weight.numel() // len(weight)) if weight.ndim > 1 else (1,)
        return self._settings.optimizer == "muon" and min(dimensions) >= _MIN_MUON_DIMENSION

    def load_state(self, state: dict[str, Tensor]) -> None:
        """Restore a saved `state`. One from another GPU model may have or lack a loss scale."""
        optional = self._scale.state if self._scale else {}
        for name, tensor in self.state.items():
            if name in state or name not in optional:
                tensor.copy_(state[name])

    @torch.no_grad()
    def step(self, learning_rate: float | Tensor) -> None:
        """Apply the gradients, and clear them."""
        settings = self._settings
        gradients = {name: w.grad for name, w in self._weights.items() if w.grad is not None}
        divisor, overflowed = self._compute_gradient_divisor(list(gradients.values()))
        matrices: list[Tensor] = [self._weights[n] for n, g in gradients.items() if g.ndim > 1]
        if settings.weight_decay and matrices:
            decay_factor = torch.as_tensor(1 - learning_rate * settings.weight_decay)
            torch._foreach_mul_(matrices, decay_factor)
        if names := [name for name in gradients if name in self._muon_names]:
            muon_gradients = [gradients.pop(name) for name in names]
            if divisor is not None:
                torch._foreach_div_(muon_gradients, divisor)
            self._apply_muon(names, muon_gradients, learning_rate, overflowed)
        weights: list[Tensor] = [self._weights[name] for name in gradients]

        def get_state(kind: str) -> list[Tensor]:
            return [self.state[f"{name}.{kind}"] for name in gradients]

        if settings.optimizer != "sgd":
            adam(
                weights,
                list(gradients.values()),
                get_state("mean"),
                get_state("square"),
                [],
                get_state("steps"),
                fused=True,
                grad_scale=divisor,
                found_inf=overflowed,
                amsgrad=False,
                beta1=settings.momentum,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=settings.l2,
                eps=1e-8,
                maximize=False,
            )
        else:
            sgd(
                weights,
                list(gradients.values()),
                [mean if settings.momentum else None for mean in get_state("mean")],
                fused=True,
                grad_scale=divisor,
                found_inf=overflowed,
                weight_decay=settings.l2,
                momentum=settings.momentum,
                lr=learning_rate,  # type: ignore[arg-type]  # The fused form takes a tensor too.
                dampening=0.0,
                nesterov=False,
                maximize=False,
            )
        for weight in self._weights.values():
            weight.grad = None

    def _compute_gradient_divisor(
        self, gradients: list[Tensor]
    ) -> tuple[Tensor | None, Tensor | None]:
        """Return the divisor that unscales and clips the gradients, and 1 if they overflowed."""
        clip, scale = self._settings.gradient_clip, self._scale
        if not (clip or scale):
            return None, None
        norm = torch.stack(torch._foreach_norm(gradients)).norm()
        divisor = scale.value.clone() if scale else torch.ones_like(norm)
        if clip:
            divisor = torch.maximum(divisor, norm / clip)
        if scale is None:
            return divisor, None
        is_finite = norm.isfinite()
        scale.update(is_finite)
        return divisor, (~is_finite).float()

    def _apply_muon(
        self,
        names: list[str],
        gradients: list[Tensor],
        learning_rate: float | Tensor,
        overflowed: Tensor | None,
    ) -> None:
        weights: list[Tensor] = [self._weights[name] for name in names]
        means, momentum = [self.state[f"{name}.mean"] for name in names], self._settings.momentum
        torch._foreach_add_(gradients, weights, alpha=self._settings.l2)
        if overflowed is not None:
            # Skip the update: a gradient equal to the mean does not change the mean.
            is_skipped = overflowed.bool()
            gradients = [torch.where(is_skipped, *p) for p in zip(means, gradients, strict=True)]
        torch._foreach_lerp_(means, gradients, 1 - momentum)
        torch._foreach_lerp_(gradients, means, momentum)
        # On a GPU, batch the matrices of each shape, to launch fewer kernels.
        groups: dict[object, list[int]] = defaultdict(list)
        for index, weight in enumerate(weights):
            groups[weight.shape if weight.is_cuda else index].append(index)
        for indices in groups.values():
            stacked = torch.stack([gradients[index].flatten(1) for index in indices])
            updates = _compute_orthogonal_factor(stacked.squeeze(0)).contiguous()
            if overflowed is not None:
                updates *= 1 - overflowed
            size = learning_rate * _MUON_UPDATE_RMS * max(stacked.shape[1:]) ** 0.5
            if isinstance(size, Tensor):
                updates, size = updates * size, 1.0
            targets = [weights[index] for index in indices]
            torch._foreach_sub_(targets, updates.view(-1, *targets[0].shape).unbind(), alpha=size)


def _compute_orthogonal_factor(matrix: Tensor) -> Tensor:
    """Return `matrix`, or each in a batch, with its singular values mapped to about 1."""
    if matrix.shape[-2] > matrix.shape[-1]:
        return _compute_orthogonal_factor(matrix.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = (matrix / matrix.norm(dim=(-2, -1), keepdim=True).clamp_min(1e-7)).contiguous()
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = multiply_matrices(matrix, matrix.mT)
        factor = multiply_matrices(gram, gram).mul_(quintic).add_(gram, alpha=cubic)
        factor.diagonal(dim1=-2, dim2=-1).add_(linear)
        matrix = multiply_matrices(factor, matrix)
    return matrix
