"""Tracing each member of a model, and joining the traces into one ONNX graph.

This uses PyTorch's TorchScript exporter. The one built on `torch.export` cannot convert
`pack_padded_sequence`, which a plain network with a bidirectional LSTM needs.
"""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import compose, external_data_helper, helper, numpy_helper
from torch import Tensor, nn

from pssp_opt.data.alphabets import RESIDUES, STATES
from pssp_opt.inference.onnx_inputs import LENGTH_AXIS, OUTPUT_NAME, OnnxInput
from pssp_opt.inference.trained_model import LoadedMember
from pssp_opt.training.batches import PSSM_SCALE

OPSET = 17
_IR_VERSION = 8
# Shape inference reads small tensors, so they stay in the graph.
_MAX_INLINE_TENSOR_BYTES = 1024
# Plain networks are trained on lengths that are multiples of this, and may rely on that.
_LENGTH_MULTIPLE = 8


class _MemberModule(nn.Module):
    """Maps one chain's `inputs` to a member's (length, states) probabilities."""

    def __init__(self, member: LoadedMember, inputs: Sequence[OnnxInput]) -> None:
        super().__init__()
        self.stages, self.inputs = member.config.stages, inputs
        self.networks = nn.ModuleList(member.networks[stage.name] for stage in self.stages)

    def forward(self, *tensors: Tensor) -> Tensor:
        # The exporter enables this log even with verbose=False, and prints a failed graph to it.
        torch._C._jit_set_onnx_log_enabled(False)
        length = tensors[0].shape[0]
        lengths = torch.ones(1, dtype=torch.int64) * length
        padding = (0, 0, 0, _LENGTH_MULTIPLE - 1 - (length - 1) % _LENGTH_MULTIPLE)
        columns = {}
        for entry, values in zip(self.inputs, tensors, strict=True):
            columns[entry.source] = _encode_input(entry, values)
        for stage, network in zip(self.stages, self.networks, strict=True):
            joined = torch.cat([columns[name] for name in stage.reads], dim=1)
            features, logits = network(nn.functional.pad(joined, padding)[None], lengths)
            columns[stage.name] = features[0, :length]
        return torch.softmax(logits[0, :length], dim=1)


def _encode_input(entry: OnnxInput, values: Tensor) -> Tensor:
    """Return the (length, width) channels that a stage reads, from the graph's input."""
    if entry.source == "one_hot":
        return (values[:, None] == torch.arange(entry.width)).float()
    if entry.language_model:
        return nn.functional.layer_norm(values, (entry.width,))
    return values / PSSM_SCALE if entry.source == "pssm" else values


@contextmanager
def _use_dynamic_unflatten() -> Iterator[None]:
    """Replace the exporter's `unflatten`, which fixes the length in nn.MultiheadAttention."""

    def convert_unflatten(graph: Any, values: Any, dim: Any, sizes: Any) -> Any:
        axis = int(dim.node().t("value")) % values.type().dim()
        shape = graph.op("Shape", values)

        def slice_shape(*bounds: int) -> Any:
            constants = (graph.op("Constant", value_t=torch.tensor([n])) for n in bounds)
            return graph.op("Slice", shape, *constants)

        head, tail = slice_shape(0, axis), slice_shape(axis + 1, values.type().dim())
        return graph.op("Reshape", values, graph.op("Concat", head, sizes, tail, axis_i=0))

    torch.onnx.utils.register_custom_op_symbolic("aten::unflatten", convert_unflatten, OPSET)
    try:
        yield
    finally:
        torch.onnx.utils.unregister_custom_op_symbolic("aten::unflatten", OPSET)


class GraphBuilder:
    """Builds the weighted mean of its members' probabilities, as the ONNX file `path`.

    With a `data_file_name`, each member's weights move to that file as soon as it is traced.
    """

    def __init__(self, path: Path, data_file_name: str | None) -> None:
        self._path, self._data_file_name = path, data_file_name
        self._model = helper.make_model(
            onnx.GraphProto(name="pssp-opt"),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="pssp-opt",
            producer_version=version("pssp-opt"),
        )
        self._weights_by_output: dict[str, int] = {}

    def add_member(
        self, member: LoadedMember, inputs: Sequence[OnnxInput], example: Sequence[NDArray[Any]]
    ) -> None:
        """Trace `member` on `example`, which has an array for each of `inputs`."""
        traced = self._trace_member(member, inputs, example)
        if self._data_file_name:
            for tensor in traced.graph.initializer:
                if len(tensor.raw_data) > _MAX_INLINE_TENSOR_BYTES:
                    external_data_helper.set_external_data(tensor, self._data_file_name)
            external_data_helper.write_external_data_tensors(traced, str(self._path.parent))
        prefix, graph = f"member_{len(self._weights_by_output) + 1}/", self._model.graph
        compose.add_prefix_graph(traced.graph, prefix, rename_inputs=False, inplace=True)
        graph.node.extend(traced.graph.node)
        graph.initializer.extend(traced.graph.initializer)
        new_names = {entry.name for entry in inputs} - {entry.name for entry in graph.input}
        graph.input.extend(entry for entry in traced.graph.input if entry.name in new_names)
        self._weights_by_output[traced.graph.output[0].name] = member.mixing_weight

    def _trace_member(
        self, member: LoadedMember, inputs: Sequence[OnnxInput], example: Sequence[NDArray[Any]]
    ) -> Any:
        names = [entry.name for entry in inputs]
        with (
            tempfile.TemporaryDirectory(dir=self._path.parent) as directory,
            # The tracer warns of every Python value that it fixes. Verification tests their effect.
            warnings.catch_warnings(action="ignore"),
            # Without gradients, attention layers use fused kernels that ONNX lacks.
            torch.enable_grad(),
            _use_dynamic_unflatten(),
        ):
            path = str(Path(directory) / self._path.name)
            torch.onnx.export(
                _MemberModule(member, inputs).eval(),
                tuple(map(torch.from_numpy, example)),
                path,
                dynamo=False,
                opset_version=OPSET,
                input_names=names,
                output_names=[OUTPUT_NAME],
                # Otherwise equal weights become Identity nodes, which onnxruntime fuses wrongly.
                keep_initializers_as_inputs=True,
                dynamic_axes={name: {0: LENGTH_AXIS} for name in names},
            )
            return onnx.load(path)

    def select_used_inputs(self, inputs: Sequence[OnnxInput]) -> list[OnnxInput]:
        """Return those of `inputs` that the graph has. The exporter drops an unused one."""
        return [e for e in inputs if any(used.name == e.name for used in self._model.graph.input)]

    def save_model(self, state_count: int) -> None:
        graph, total_weight = self._model.graph, sum(self._weights_by_output.values())
        for name, weight in self._weights_by_output.items():
            fraction = np.array(weight / total_weight, dtype=np.float32)
            graph.initializer.append(numpy_helper.from_array(fraction, f"{name}/fraction"))
            graph.node.append(helper.make_node("Mul", [name, f"{name}/fraction"], [f"{name}/term"]))
        terms = [f"{name}/term" for name in self._weights_by_output]
        graph.node.append(helper.make_node("Sum", terms, [OUTPUT_NAME]))
        shape = [LENGTH_AXIS, state_count]
        graph.output.append(
            helper.make_tensor_value_info(OUTPUT_NAME, onnx.TensorProto.FLOAT, shape)
        )
        helper.set_model_props(self._model, {"states": STATES[state_count], "residues": RESIDUES})
        self._path.write_bytes(self._model.SerializeToString())
