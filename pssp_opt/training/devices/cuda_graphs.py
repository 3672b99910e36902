"""Capturing a training step's kernels once, and replaying them as a CUDA graph.

A step launches thousands of small kernels, and the host often takes longer to launch them than the
GPU does to run them. A replay is one launch, and gives bitwise identical results.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from pssp_opt.models.stages import Network

# A capture takes about as long as two launch-bound steps.
_MIN_REPLAYS = 3


class _CapturedStep(NamedTuple):
    graph: torch.cuda.CUDAGraph
    arguments: list[Tensor]
    loss: Tensor


class StepGraphs:
    """One network's CUDA graphs, one for each batch shape. They share a memory pool."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self._device = device
        self._can_capture = (
            network.is_recordable and device.type == "cuda" and torch.backends.cuda.is_built()
        )
        self._seen_shapes: set[torch.Size] = set()
        self._captured_steps: dict[torch.Size, _CapturedStep] = {}

    def run(
        self, step: Callable[..., Tensor], arguments: Sequence[Tensor], remaining_use_count: int
    ) -> Tensor:
        """Run or replay `step(*arguments)`. The returned loss is valid until the next call.

        The first argument's shape selects the graph, and recurs about `remaining_use_count` times.
        """
        shape = arguments[0].shape
        # Never capture a shape's first step, in which libraries select their kernels.
        should_capture = (
            self._can_capture and shape in self._seen_shapes and remaining_use_count >= _MIN_REPLAYS
        )
        if should_capture and shape not in self._captured_steps and self._has_free_memory():
            self._captured_steps[shape] = self._capture_step(step, arguments)
        self._seen_shapes.add(shape)
        if (captured := self._captured_steps.get(shape)) is None:
            return step(*arguments)
        for static_argument, argument in zip(captured.arguments, arguments, strict=True):
            static_argument.copy_(argument)
        captured.graph.replay()
        return captured.loss

    def _has_free_memory(self) -> bool:
        """Return whether a graph's private memory would leave enough for any later batch."""
        free_bytes, _ = torch.cuda.mem_get_info(self._device)
        return bool(free_bytes >= torch.cuda.memory_reserved(self._device))

    def _capture_step(
        self, step: Callable[..., Tensor], arguments: Sequence[Tensor]
    ) -> _CapturedStep:
        first_captured = next(iter(self._captured_steps.values()), None)
        if first_captured is None:
            torch.cuda.empty_cache()
        graph = torch.cuda.CUDAGraph()
        static_arguments = [argument.clone() for argument in arguments]
        # `torch.cuda.graph` would synchronise and empty PyTorch's cache for each graph.
        stream, main_stream = _get_capture_stream(self._device), torch.cuda.current_stream()
        stream.wait_stream(main_stream)
        with torch.cuda.stream(stream):
            pool = first_captured.graph.pool() if first_captured else None
            graph.capture_begin(pool, "thread_local")
            try:
                loss = step(*static_arguments)
            finally:
                graph.capture_end()
        main_stream.wait_stream(stream)
        return _CapturedStep(graph, static_arguments, loss)


@cache
def _get_capture_stream(device: torch.device) -> torch.cuda.Stream:
    """Return the one stream for all captures, because cuBLAS keeps a workspace per stream."""
    return torch.cuda.Stream(device)
