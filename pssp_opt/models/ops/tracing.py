"""Detecting ONNX export, during which layers use plain operations that hold at any length."""

from collections.abc import Callable

from torch import jit

is_tracing: Callable[[], bool] = jit.is_tracing  # type: ignore[attr-defined]
