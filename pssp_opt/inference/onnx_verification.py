"""Comparing an ONNX model with the PyTorch one, on random chains of several lengths."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from torch.nn.functional import layer_norm

from pssp_opt.data.alphabets import RESIDUES, decode_letters
from pssp_opt.data.embedding_arrays import parse_cells
from pssp_opt.data.profiles import build_single_sequence_profile
from pssp_opt.data.records import Record, pack_records
from pssp_opt.inference.onnx_inputs import OnnxInput
from pssp_opt.inference.trained_model import LoadedMember, average_probabilities, predict_member
from pssp_opt.models.stages import PRECOMPUTED
from pssp_opt.training.devices.runtime import CPU
from pssp_opt.utils.errors import UserError, describe_exception
from pssp_opt.utils.hashing import derive_seed

TOLERANCE = 1e-4
_LENGTHS = (1, 6, 96, 1030)
# The longest chain takes minutes at the papers' sizes. It looks for a branch on the length, which
# no built-in model has, so a built-in one that is larger than this omits it.
_MAX_LONG_CHAIN_PARAMETERS = 20_000_000
_FATAL_SEVERITY = 4

_log = logging.getLogger(__name__)


def make_random_input(entry: OnnxInput, length: int) -> NDArray[Any]:
    """Return the values of `entry` for the random chain of `length` residues."""
    residues = np.random.default_rng(length).integers(len(RESIDUES), size=length)
    generator = np.random.default_rng(derive_seed(length, entry.name))
    if entry.source == "one_hot":
        return residues
    if entry.source == "pssm":
        profile = build_single_sequence_profile(decode_letters(residues, RESIDUES))
        return (profile + generator.integers(-2, 3, profile.shape)).astype(np.float32)
    return generator.standard_normal((length, entry.width), dtype=np.float32)


class OnnxVerifier:
    """Collects each member's probabilities, and checks an ONNX file against their mean."""

    def __init__(self) -> None:
        self._probabilities: dict[int, list[NDArray[np.float32]]] = {n: [] for n in _LENGTHS}
        self._mixing_weights: list[int] = []

    @property
    def lengths(self) -> list[int]:
        return list(self._probabilities)

    def add_member(self, member: LoadedMember, inputs: Sequence[OnnxInput]) -> None:
        self._mixing_weights.append(member.mixing_weight)
        parameter_count = sum(network.count_parameters() for network in member.networks.values())
        if parameter_count > _MAX_LONG_CHAIN_PARAMETERS and not member.config.source_digest:
            self._probabilities.pop(max(_LENGTHS), None)
        for length in self.lengths:
            try:
                self._probabilities[length].append(_predict_random_chain(member, inputs, length))
            except Exception as error:
                # A table of positional embeddings limits the length in PyTorch too.
                if length != max(_LENGTHS):
                    raise
                del self._probabilities[length]
                _log.warning(
                    f"{member.config.model} cannot predict a chain of {length:,} residues, so its "
                    f"ONNX model is not verified at that length: {describe_exception(error)}"
                )

    def verify_file(self, path: Path, inputs: Sequence[OnnxInput]) -> float:
        """Return the largest difference in a probability. Raise `UserError` if it is too large."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_SEVERITY
        options.intra_op_num_threads = torch.get_num_threads()
        # Spinning threads are many times slower on loaded cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
        differences = []
        for length, probabilities in self._probabilities.items():
            expected = average_probabilities(probabilities, self._mixing_weights)
            try:
                (actual,) = session.run(
                    None, {entry.name: make_random_input(entry, length) for entry in inputs}
                )
                differences.append(float(np.abs(actual.reshape(expected.shape) - expected).max()))
            except Exception as error:
                raise UserError(
                    f"on a chain of {length:,} residue(s), onnxruntime fails: {error}"
                ) from error
            if not differences[-1] <= TOLERANCE:
                raise UserError(
                    f"on a chain of {length:,} residue(s), onnxruntime's probabilities differ by "
                    f"{differences[-1]:.2g}, and the limit is {TOLERANCE:g}"
                )
        return max(differences)


def _predict_random_chain(
    member: LoadedMember, inputs: Sequence[OnnxInput], length: int
) -> NDArray[np.float32]:
    arrays = {entry.source: make_random_input(entry, length) for entry in inputs}
    sequence = decode_letters(arrays.get("one_hot", np.zeros(length, dtype=int)), RESIDUES)
    profile = arrays["pssm"].astype(np.int8) if "pssm" in arrays else None
    chain = pack_records([Record("random", "", sequence, profile)])
    if PRECOMPUTED in arrays:
        chain = replace(chain, embeddings=parse_cells(chain.ids, [arrays[PRECOMPUTED]], [length]))
    embeddings = {
        entry.language_model: layer_norm(torch.from_numpy(arrays[entry.source]), (entry.width,))
        for entry in inputs
        if entry.language_model
    }
    return predict_member(member, chain, embeddings, CPU)
