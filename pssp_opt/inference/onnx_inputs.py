"""The inputs and the output of an ONNX model, which predicts one chain of any length."""

from collections.abc import Sequence
from typing import NamedTuple

from pssp_opt.config.model_config import Config
from pssp_opt.config.task import LanguageModelId
from pssp_opt.models.stages import EMBEDDING

RESIDUES_INPUT, OUTPUT_NAME, LENGTH_AXIS = "residues", "probabilities", "length"


class OnnxInput(NamedTuple):
    """One input of the graph."""

    name: str
    source: str
    """The name by which a stage reads it."""
    width: int
    language_model: LanguageModelId | None


def list_member_inputs(config: Config, known: Sequence[OnnxInput]) -> list[OnnxInput]:
    """List the inputs of one member. `known` holds those of the ensemble's earlier members."""
    inputs = []
    for source, width in config.input_widths.items():
        if any(source in stage.reads for stage in config.stages):
            name = RESIDUES_INPUT if source == "one_hot" else source
            language_model = config.language_model if source == EMBEDDING else None
            others = [entry for entry in known if entry.source == source]
            new = OnnxInput(
                f"{name}_{len(others) + 1}" if others else name, source, width, language_model
            )
            inputs.append(next((e for e in others if e.language_model == language_model), new))
    return inputs
