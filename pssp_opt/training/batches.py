"""Padded batches of whole chains of similar length."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pssp_opt.data.alphabets import UNLABELLED, reduce_labels
from pssp_opt.data.chains import Chains
from pssp_opt.data.embeddings import Embedding
from pssp_opt.models.stages import INPUT_WIDTHS, PRECOMPUTED, LabelledBatch, LabelledResidues
from pssp_opt.training.batch_shapes import BatchShape
from pssp_opt.training.devices.runtime import allocate_staging_tensor

ChainIndices = NDArray[np.int64]
"""The indices of a batch's chains."""
Features = Tensor | Sequence[NDArray[Any]]
"""(residues, channels) with the chains concatenated, or (length, channels) for each chain."""
_Column = Features | Sequence[Embedding]

# Roughly the standard deviation of PSSM scores, so that inputs have unit scale.
PSSM_SCALE = 3.0
# Convolution libraries compile a kernel for each shape, so shapes should recur.
_LENGTH_MULTIPLE = 8
_PADDING_INDEX = INPUT_WIDTHS["one_hot"]


def plan_batches(
    lengths: NDArray[np.int64], batch_residues: int, seed: int | None = None
) -> list[ChainIndices]:
    """Group chains into batches of at most `batch_residues` with padding, or of a single chain.

    A `seed` shuffles the batches, and the chains of equal padded length among them.
    """
    generator, lengths = np.random.default_rng(seed), round_up_lengths(lengths)
    order = np.argsort(
        lengths + (0 if seed is None else generator.random(len(lengths))), kind="stable"
    )
    boundaries, start = [], 0
    for position, length in enumerate(lengths[order].tolist()):
        if position > start and length * (position + 1 - start) > batch_residues:
            boundaries.append(position)
            start = position
    batches = np.split(order, boundaries)
    return batches if seed is None else [batches[i] for i in generator.permutation(len(batches))]


def round_up_lengths(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return -(-lengths // _LENGTH_MULTIPLE) * _LENGTH_MULTIPLE


def get_feature_width(features: Features) -> int:
    return int(features[0].shape[-1])


class StageInputs:
    """One stage's inputs and labels for a set of chains, loaded as padded batches.

    The data stays on the host, where it may be a memory-mapped file that all trainers share. One
    batch at a time is copied to the device, asynchronously.
    """

    def __init__(
        self,
        chains: Chains,
        state_count: int,
        reads: Sequence[str],
        features: Mapping[str, Features],
        device: torch.device,
    ) -> None:
        self.chains = chains
        self.device = device
        self._state_count = state_count
        pssm, residues = torch.from_numpy(chains.pssm), torch.from_numpy(chains.residues)
        columns: dict[str, _Column] = {"pssm": pssm, "one_hot": residues}
        columns |= {PRECOMPUTED: chains.embeddings or (), **features}
        self._columns = {name: columns[name] for name in reads}
        self._labels = torch.from_numpy(chains.labels)
        self._starts = chains.starts
        # The extra row of zeros is for padding.
        self._one_hot = torch.eye(_PADDING_INDEX + 1, _PADDING_INDEX, device=device)

    @cached_property
    def state_frequencies(self) -> Tensor:
        eight_states = np.arange(8, dtype=np.int8)
        counts = [np.count_nonzero(self.chains.labels == state) for state in eight_states]
        states = eight_states if self._state_count == 8 else reduce_labels(eight_states)
        merged = np.bincount(states, counts)
        return torch.from_numpy(merged / max(1, merged.sum())).float()

    def count_labelled(self, chain_indices: ChainIndices) -> int:
        labels = self._slice_chains(self._labels, chain_indices)
        return sum(int(np.count_nonzero(chain != UNLABELLED)) for chain in labels)

    def get_batch_shape(self, chain_indices: ChainIndices) -> BatchShape:
        """Return the batch's chain count and padded length."""
        padded_lengths = round_up_lengths(self.chains.lengths[chain_indices])
        return BatchShape(len(chain_indices), int(padded_lengths.max()))

    def get_row_indices(self, chain_indices: ChainIndices) -> NDArray[np.int64]:
        """Return (chains, length) indices into the flat residue arrays, with -1 for padding."""
        lengths = self.chains.lengths[chain_indices]
        offsets = np.arange(self.get_batch_shape(chain_indices)[1])
        return np.where(offsets < lengths[:, None], self._starts[chain_indices, None] + offsets, -1)

    def load_batch(
        self, chain_indices: ChainIndices, shape: BatchShape | None = None
    ) -> LabelledBatch:
        """Load a batch onto the device, adding empty chains if `shape` has more."""
        shape = shape or self.get_batch_shape(chain_indices)
        lengths = np.pad(
            self.chains.lengths[chain_indices], (0, shape.chain_count - len(chain_indices))
        )
        labels = self._gather_labels(chain_indices, shape)
        return LabelledBatch(
            self._load_inputs(chain_indices, shape),
            self._copy_to_device(lengths),
            self._copy_to_device(labels),
        )

    def load_labelled_residues(self, chain_indices: ChainIndices) -> LabelledResidues:
        shape = self.get_batch_shape(chain_indices)
        labels = self._gather_labels(chain_indices, shape)
        positions = np.nonzero(labels != UNLABELLED)
        inputs = self._load_inputs(chain_indices, shape)
        return LabelledResidues(
            inputs,
            self._copy_to_device(np.stack(positions)),
            self._copy_to_device(labels[positions]),
        )

    def iter_batches(
        self, batch_residues: int, seed: int | None = None
    ) -> Iterator[LabelledResidues]:
        return map(
            self.load_labelled_residues, plan_batches(self.chains.lengths, batch_residues, seed)
        )

    def _load_inputs(self, chain_indices: ChainIndices, shape: BatchShape) -> Tensor:
        parts = []
        for name, column in self._columns.items():
            padding = _PADDING_INDEX if name == "one_hot" else 0
            padded = self._gather_column(column, chain_indices, shape, padding)
            values = padded.to(self.device, non_blocking=True)
            if name == "one_hot":
                values = torch.embedding(self._one_hot, values.long())
            parts.append(values / PSSM_SCALE if name == "pssm" else values.float())
        return torch.cat(parts, dim=2) if parts[1:] else parts[0]

    def _gather_labels(self, chain_indices: ChainIndices, shape: BatchShape) -> NDArray[np.int8]:
        labels = self._gather_column(self._labels, chain_indices, shape, UNLABELLED).numpy()
        return labels if self._state_count == 8 else reduce_labels(labels)

    def _gather_column(
        self, column: _Column, chain_indices: ChainIndices, shape: BatchShape, padding: int
    ) -> Tensor:
        """Return a padded (chains, length, ...) host tensor, in the column's dtype."""
        chains = self._slice_chains(column, chain_indices)
        # Embeddings from several files may mix float16 and float32.
        dtype = torch.from_numpy(np.empty(0, np.result_type(*{c.dtype for c in chains}))).dtype
        result = allocate_staging_tensor((*shape, *chains[0].shape[1:]), dtype, self.device)
        rows = result.numpy()
        for row, chain in zip(rows, chains, strict=False):
            row[: len(chain)], row[len(chain) :] = chain, padding
        rows[len(chains) :] = padding
        return result

    def _slice_chains(self, column: _Column, chain_indices: ChainIndices) -> list[NDArray[Any]]:
        if not isinstance(column, Tensor):
            items = [column[index] for index in chain_indices.tolist()]
            return [item.load_values() if isinstance(item, Embedding) else item for item in items]
        starts, lengths = self._starts[chain_indices], self.chains.lengths[chain_indices]
        flat = column.numpy()
        return [flat[start : start + length] for start, length in zip(starts, lengths, strict=True)]

    def _copy_to_device(self, integers: NDArray[Any]) -> Tensor:
        staged = allocate_staging_tensor(integers.shape, torch.int64, self.device)
        staged.numpy()[...] = integers
        return staged.to(self.device, non_blocking=True)
