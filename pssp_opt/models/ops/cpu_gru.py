"""GRU layers for the CPU, where PyTorch has a fused kernel only for LSTMs.

Operator overhead dominates each time step of `nn.GRU`. Here all directions are batched into one
recurrence, with an explicit backward pass.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn


def run_stacked_grus(layers: Sequence[nn.Module], inputs: Sequence[Tensor]) -> list[Tensor]:
    """Apply each one-layer, unidirectional `nn.GRU` to its own (chains, length, channels) input."""

    def gather_parameter(name: str) -> Tensor:
        return torch.stack([getattr(layer, f"{name}_l0") for layer in layers])

    n_chains, length, _ = inputs[0].shape
    rows = torch.stack([values.transpose(0, 1) for values in inputs]).flatten(1, 2)
    input_gates = torch.baddbmm(
        gather_parameter("bias_ih")[:, None], rows, gather_parameter("weight_ih").mT
    )
    time_major = input_gates.unflatten(1, (length, n_chains)).transpose(0, 1)
    recur: Callable[..., Tensor] = _Recurrence.apply
    states = recur(time_major, gather_parameter("weight_hh"), gather_parameter("bias_hh"))
    return list(states.permute(1, 2, 0, 3))


class _Recurrence(torch.autograd.Function):
    """The GRU recurrence on (length, directions, chains, ...). Gates are reset, update and new."""

    @staticmethod
    def forward(context: Any, input_gates: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        units, weight_transposed = weight.shape[2], weight.mT.contiguous()
        gates = bias[:, None].expand_as(input_gates).clone(memory_format=torch.contiguous_format)
        sigmoid_gates = gates[..., : 2 * units]
        reset, update, hidden_new = gates.split(units, dim=3)
        sigmoid_gates += input_gates[..., : 2 * units]
        new = input_gates[..., 2 * units :].clone(memory_format=torch.contiguous_format)
        states = new.new_zeros(len(new) + 1, *new.shape[1:])
        state = states[0]
        with torch.inference_mode():
            for gates_, sigmoid_gates_, reset_, update_, hidden_new_, new_, next_state in zip(
                gates, sigmoid_gates, reset, update, hidden_new, new, states[1:], strict=True
            ):
                gates_.baddbmm_(state, weight_transposed)
                sigmoid_gates_.sigmoid_()
                state = torch.lerp(
                    new_.addcmul_(reset_, hidden_new_).tanh_(), state, update_, out=next_state
                )
        context.save_for_backward(gates, new, states, weight)
        return states[1:].clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates, new, states, weight = context.saved_tensors
        reset, update, hidden_new = gates.chunk(3, dim=3)
        # The derivatives of the state by each gate's pre-activation, for all steps at once.
        jacobian_new = (1 - update) * (1 - new * new)
        jacobian_hidden_new = jacobian_new * reset
        jacobian_reset = jacobian_hidden_new * hidden_new * (1 - reset)
        jacobian_update = (states[:-1] - new) * update * (1 - update)
        grad_gates = torch.stack([jacobian_reset, jacobian_update, jacobian_hidden_new], dim=3)
        grad_sums = grad_gates.view_as(gates)
        grad_states = torch.cat([torch.zeros_like(states[:1]), gradients[0]])
        with torch.inference_mode():
            rows, broadcasts = grad_states.unbind(), grad_states[1:, :, :, None]
            steps = zip(rows, rows[1:], broadcasts, grad_gates, grad_sums, update, strict=False)
            for grad_previous, grad_next, broadcast, gate, sums, update_ in reversed(list(steps)):
                gate.mul_(broadcast)
                grad_previous.addcmul_(grad_next, update_).baddbmm_(sums, weight)
        grad_weight = torch.einsum("ldcg,ldcu->dgu", grad_sums, states[:-1])
        grad_bias = grad_sums.sum(dim=(0, 2))
        torch.mul(grad_states[1:], jacobian_new, out=grad_gates[:, :, :, 2])
        return grad_sums, grad_weight, grad_bias
