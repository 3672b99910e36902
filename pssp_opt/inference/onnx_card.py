"""The model card's section on model.onnx: its inputs, its output and an example."""

import re
from collections.abc import Sequence
from pathlib import Path

from pssp_opt.data.alphabets import AMINO_ACIDS, NON_STANDARD_RESIDUES, RESIDUES, STATES
from pssp_opt.inference.description import OnnxSummary
from pssp_opt.inference.model_directory import ONNX_DATA_FILE, ONNX_FILE
from pssp_opt.inference.onnx_inputs import LENGTH_AXIS, OUTPUT_NAME, OnnxInput
from pssp_opt.utils.tables import escape_markdown

_HEADING = "## ONNX"
_EXISTING_SECTION = re.compile(rf"^{_HEADING}\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_STATE_NAMES = {
    3: "helix, strand and coil",
    8: "alpha helix, 3-10 helix, pi helix, strand, bridge, turn, bend and coil. For three states, "
    "sum HGI into H, EB into E, and TSC into C",
}
_EXAMPLE = """\
```python
import numpy as np
import onnxruntime

sequence = "MKTAYIAKQRQISFVKSHFSRQ"
{definitions}

session = onnxruntime.InferenceSession("{file_name}")
(probabilities,) = session.run(None, {{{arguments}}})
print("".join("{states}"[index] for index in probabilities.argmax(axis=1)))
```"""


def add_onnx_section(
    card: str, inputs: Sequence[OnnxInput], state_count: int, summary: OnnxSummary
) -> str:
    """Return `card` with the section at its end, in place of any earlier one."""
    states = STATES[state_count]
    lengths = ", ".join(map(str, summary["verified_lengths"]))
    data_note = f" Keep `{ONNX_DATA_FILE}`, which holds its weights, in the same directory."
    example = _EXAMPLE.format(
        definitions="\n".join(map(_format_definition, inputs)),
        file_name=ONNX_FILE,
        arguments=", ".join(f'"{entry.name}": {entry.name}' for entry in inputs),
        states=states,
    )
    table = [
        "| Tensor | Type and shape | Content |\n|---|---|---|",
        *(f"| Input `{entry.name}` | {_describe_input(entry)} |" for entry in inputs),
        f"| Output `{OUTPUT_NAME}` | float32 ({LENGTH_AXIS}, {state_count}) | The states in the "
        f"order `{states}`: {_STATE_NAMES[state_count]} |",
    ]
    paragraphs = [
        _EXISTING_SECTION.sub("", card).rstrip(),
        _HEADING,
        f"`{ONNX_FILE}` (opset {summary['opset']}) predicts one chain per call, with no padding. "
        f"It needs neither pssp-opt nor PyTorch.{data_note * summary['has_data_file']} On random "
        f"chains of lengths {lengths}, its probabilities were within "
        f"{summary['max_difference']:.1g} of pssp-opt's.",
        "\n".join(table),
        example,
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _describe_input(entry: OnnxInput) -> str:
    """Return the table cells of an input's type and content."""
    if entry.source == "one_hot":
        return (
            f"int64 ({LENGTH_AXIS}) | Each residue's index in `{RESIDUES}`. The letters "
            f"`{NON_STANDARD_RESIDUES}` count as X"
        )
    if entry.source == "pssm":
        content = f"The log-odds as PSI-BLAST writes them, unscaled, in the order `{AMINO_ACIDS}`"
    elif entry.language_model:
        path = Path(entry.language_model.name)
        name = escape_markdown(path.name if path.is_absolute() else entry.language_model.name)
        content = (
            f"The language model is not in the graph, so give its embeddings: the "
            f"`last_hidden_state` of {name}, without the rows of the two special tokens. The graph "
            "normalises each row. pssp-opt also rounds to float16, and embeds a chain of over "
            "1,022 residues in overlapping windows"
        )
    else:
        content = "The embeddings, from the language model and layer of the training data"
    return f"float32 ({LENGTH_AXIS}, {entry.width}) | {content}"


def _format_definition(entry: OnnxInput) -> str:
    if entry.source == "one_hot":
        return (
            f'indices = {{letter: index for index, letter in enumerate("{RESIDUES}")}}\n'
            f'{entry.name} = np.array([indices.get(a, indices["X"]) for a in sequence.upper()], '
            "np.int64)"
        )
    content = "profile" if entry.source == "pssm" else "embeddings"
    return (
        f"{entry.name} = np.zeros((len(sequence), {entry.width}), np.float32)  "
        f"# Replace with the chain's {content}."
    )
