"""Mixed precision: the training dtype, deterministic kernels and loss scaling."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.backends import cudnn

from pssp_opt.utils.processes import has_cpu_feature

_INITIAL_SCALE = 2.0**12
_MIN_SCALE = 2.0**-8
_GROWTH_INTERVAL_STEPS = 200


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` supports bfloat16 in hardware.

    Emulation is slower than float32, and LSTMs raise an error on AVX2.
    """
    if device.type != "cuda":
        return has_cpu_feature("avx512_bf16")
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def select_training_dtype(network: nn.Module, device: torch.device, *, mixed: bool) -> torch.dtype:
    """Return the dtype of the network's matrix products in training."""
    if not mixed:
        return torch.float32
    if device.type != "cuda":
        return torch.bfloat16 if has_bfloat16(device) else torch.float32
    is_recurrent = any(isinstance(module, nn.RNNBase) for module in network.modules())
    is_bfloat16_fast = has_bfloat16(device) and not (
        is_recurrent and _is_bfloat16_rnn_unsupported()
    )
    return torch.bfloat16 if is_bfloat16_fast else torch.float16


def _is_bfloat16_rnn_unsupported() -> bool:
    """Return whether PyTorch runs bfloat16 RNNs without cuDNN, which is slow (pytorch#164411)."""
    version = cudnn.version()
    return version is not None and (version < 91300 or torch.__version__ < "2.10")


def use_autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    is_mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if is_mixed else None, enabled=is_mixed)


@contextmanager
def use_deterministic_math(
    device: torch.device, dtype: torch.dtype = torch.float32
) -> Iterator[None]:
    """Select deterministic cuDNN kernels and disable TF32 for float32, within the context.

    cuDNN uses TF32 by default, and NVIDIA's containers enable it for matrix products too.
    """
    if device.type != "cuda":
        yield
        return
    # Without TF32, PyTorch also keeps cuDNN's bfloat16 RNNs off the tensor cores (Descriptors.h).
    precision = "ieee" if dtype == torch.float32 else "tf32"
    flags: list[tuple[object, str, object]] = [
        (cudnn, "deterministic", True),
        (cudnn, "benchmark", False),
        *((getattr(cudnn, kind), "fp32_precision", precision) for kind in ("conv", "rnn")),
    ]
    if torch.backends.cuda.matmul.fp32_precision == "tf32":
        flags.append((torch.backends.cuda.matmul, "fp32_precision", "ieee"))
    with ExitStack() as stack:
        for owner, name, value in flags:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


class LossScale:
    """Dynamic loss scaling, against gradient underflow in float16 (Micikevicius et al. 2018).

    A step that overflows is skipped, and the scale is halved, all on the device.
    `torch.amp.GradScaler` needs one of PyTorch's optimiser classes, and synchronises with Muon.
    """

    def __init__(self, device: torch.device) -> None:
        self.value = torch.full((), _INITIAL_SCALE, device=device)
        self._finite_step_count = torch.zeros((), device=device)

    @property
    def state(self) -> dict[str, Tensor]:
        return {"loss_scale": self.value, "loss_scale_steps": self._finite_step_count}

    def is_below_minimum_scale(self) -> bool:
        """Return whether the gradients overflow even at `_MIN_SCALE`."""
        return bool(self.value < _MIN_SCALE)

    def update(self, is_finite: Tensor) -> None:
        """Halve the scale after an overflow, and double it after 200 consecutive finite steps."""
        self._finite_step_count.add_(1).mul_(is_finite)
        should_grow = self._finite_step_count % _GROWTH_INTERVAL_STEPS == 0
        self.value.mul_(torch.where(is_finite, 1.0 + should_grow, 0.5))
