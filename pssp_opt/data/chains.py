"""Protein chains, concatenated in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alphabets import RESIDUES, UNLABELLED, decode_letters, reduce_labels
from pssp_opt.data.embeddings import Embedding
from pssp_opt.utils.arrays import concatenate_blocks, digest_arrays, iter_blocks
from pssp_opt.utils.errors import UserError
from pssp_opt.utils.hashing import compute_digest

MAX_CHAIN_LENGTH = 50_000

ARRAY_FIELDS = ("lengths", "residues", "pssm", "labels")
NO_EMBEDDINGS_MESSAGE = (
    'it has no embeddings, which inputs = ["embedding"] reads. Pass --embeddings FILE to '
    "`data import`, `predict` or `evaluate`."
)


@dataclass(frozen=True, eq=False)
class Chains:
    """A set of protein chains, with their residues, profiles and labels in flat arrays.

    Each array concatenates all chains. `lengths` and `starts` locate each one.
    """

    ids: list[str]
    lengths: NDArray[np.int64]
    residues: NDArray[np.int8]
    """(residues,) indices into `RESIDUES`."""
    pssm: NDArray[np.int8]
    """(residues, 20) log-odds in half bits, or (residues, 0) if there are no profiles.

    A large array is memory-mapped, so iterate over it with `iter_blocks`.
    """
    labels: NDArray[np.int8]
    """(residues,) indices into `STATES[8]`, or `UNLABELLED`."""
    state_count: int = 8
    """3 or 8. With 3, the labels are only H, E and C."""
    embeddings: Sequence[Embedding] | None = None
    """Each chain's precomputed embedding. They all have one width."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def n_labelled(self) -> int:
        return int(np.count_nonzero(self.labels != UNLABELLED))

    @property
    def has_profiles(self) -> bool:
        return bool(self.pssm.shape[1])

    @property
    def embedding_width(self) -> int | None:
        return self.embeddings[0].width if self.embeddings else None

    def compute_digest(self) -> str:
        """Return a digest of the arrays and of any embeddings. The ids do not affect it."""
        digest = digest_arrays(self.get_arrays())
        if not self.embeddings:
            return digest
        return compute_digest(digest, [embedding.digest for embedding in self.embeddings])

    def get_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in ARRAY_FIELDS}

    def get_sequences(self) -> list[str]:
        letters = decode_letters(self.residues, RESIDUES)
        return [letters[s : s + n] for s, n in zip(self.starts, self.lengths, strict=True)]

    def get_labels(self, state_count: int) -> NDArray[np.int8]:
        return self.labels if state_count == 8 else reduce_labels(self.labels)

    def select(self, mask: NDArray[np.bool_]) -> "Chains":
        if mask.all():
            return self
        rows = np.repeat(mask, self.lengths)
        ids = list(compress(self.ids, mask))
        residues, labels = self.residues[rows], self.labels[rows]
        pairs = zip(iter_blocks(self.pssm), iter_blocks(rows), strict=True)
        blocks = (block[block_mask] for block, block_mask in pairs)
        pssm = concatenate_blocks(blocks, (len(residues), self.pssm.shape[1]), np.int8)
        embeddings = list(compress(self.embeddings, mask)) if self.embeddings else None
        return Chains(ids, self.lengths[mask], residues, pssm, labels, self.state_count, embeddings)

    @staticmethod
    def concatenate(parts: Sequence["Chains"]) -> "Chains":
        """Concatenate sets of chains, with the profiles, embeddings and 8 states that all have."""
        if len(parts) == 1:
            return parts[0]
        column_count = min(part.pssm.shape[1] for part in parts)
        residues = np.concatenate([part.residues for part in parts])
        profiles = (block[:, :column_count] for part in parts for block in iter_blocks(part.pssm))
        embeddings: list[Embedding | None] = []
        for part in parts:
            embeddings += part.embeddings or [None for _ in part.ids]
        return Chains(
            ids=[name for part in parts for name in part.ids],
            lengths=np.concatenate([part.lengths for part in parts]),
            residues=residues,
            pssm=concatenate_blocks(profiles, (len(residues), column_count), np.int8),
            labels=np.concatenate([part.labels for part in parts]),
            state_count=min(part.state_count for part in parts),
            embeddings=merge_embeddings(embeddings),
        )


def merge_embeddings(embeddings: Sequence[Embedding | None]) -> list[Embedding] | None:
    """Return `embeddings` if every chain has one and their widths are equal, or else None."""
    present = [embedding for embedding in embeddings if embedding]
    is_complete = len(present) == len(embeddings) and len({e.width for e in present}) == 1
    return present if is_complete else None


@dataclass(frozen=True)
class DataRequirements:
    """The state count and the inputs that a model requires of its data."""

    state_count: int = 3
    profiles: bool = False
    embedding_width: int | None = None

    @staticmethod
    def merge(requirements: Sequence["DataRequirements"]) -> "DataRequirements":
        """Return the requirements of data that several models share."""
        return DataRequirements(
            max(entry.state_count for entry in requirements),
            any(entry.profiles for entry in requirements),
            next(filter(None, (entry.embedding_width for entry in requirements)), None),
        )

    def format_inputs(self) -> str | None:
        """Name the inputs for a sentence, or return None if the sequence is enough."""
        parts = ["its profile"] * self.profiles
        if self.embedding_width:
            parts.append(f"its precomputed embedding of width {self.embedding_width}")
        return " and ".join(["a sequence", *parts]) if parts else None

    def validate_chains(self, chains: Chains) -> None:
        if self.profiles and not chains.has_profiles:
            raise UserError(
                "it has no profiles, which this model reads. Import it with PSSM or HHM files."
            )
        if self.state_count > chains.state_count:
            raise UserError("it has only three states, but the model has eight. Set states = 3.")
        if self.embedding_width:
            self.validate_embedding_width(chains.embedding_width)
            for embedding in chains.embeddings or ():
                embedding.map_values()

    def validate_embedding_width(self, width: int | None) -> None:
        if width is None:
            raise UserError(NO_EMBEDDINGS_MESSAGE)
        if width != self.embedding_width:
            raise UserError(
                f"its embeddings have width {width:,}, but the model reads width "
                f"{self.embedding_width:,}. Use the language model of its training data."
            )
