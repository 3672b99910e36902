"""Assembly of training and validation data, without relatives of held-out chains."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.chains import Chains, DataRequirements
from pssp_opt.data.homology import phmmer
from pssp_opt.data.homology.family_splits import assign_families, hold_out_families
from pssp_opt.data.parquet import Dataset, validate_column_names
from pssp_opt.data.sources import SAMPLE_PATH, Source, index_by_short_name
from pssp_opt.data.summary import DataSummary, SourceTable
from pssp_opt.utils.errors import UserError, prefix_errors
from pssp_opt.utils.hashing import compute_digest

VALIDATION_FRACTION = 0.1
NO_TRAINING_DATA_MESSAGE = "no training data. Pass --data FILE.parquet, or set train under [data]."


@dataclass(frozen=True)
class DataSources:
    """The training, validation and test files that a config's [data] table names."""

    train: tuple[Source, ...] = ()
    valid: tuple[Source, ...] = ()
    test: tuple[Source, ...] = ()

    @staticmethod
    def from_table(table: Mapping[str, Sequence[str]]) -> "DataSources":
        return DataSources(**{role: tuple(map(Source.from_stored, v)) for role, v in table.items()})

    def to_table(self) -> SourceTable:
        return {role: list(map(str, sources)) for role, sources in vars(self).items() if sources}


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training and validation chains. It never contains test chains."""

    train: Chains
    valid: Chains
    n_excluded: int = 0
    """The number of chains removed as duplicates or homologues of held-out chains."""
    families: Sequence[str] | None = None
    """The family of each chain of `train` and then `valid`, if one file gave them all."""

    @cached_property
    def digest(self) -> str:
        return compute_digest(self.train.compute_digest(), self.valid.compute_digest())

    def get_sequences(self) -> list[str]:
        """Return the training sequences, followed by the validation sequences."""
        return self.train.get_sequences() + self.valid.get_sequences()

    def to_summary(self) -> DataSummary:
        return {
            "digest": self.digest,
            "train_chains": len(self.train),
            "train_residues": len(self.train.residues),
            "valid_chains": len(self.valid),
            "valid_residues": len(self.valid.residues),
            "left_out_chains": self.n_excluded,
        }

    def format_summary(self) -> str:
        return (
            f"{len(self.train):,} training chains ({len(self.train.residues):,} residues), "
            f"{len(self.valid):,} for validation; {self.n_excluded:,} left out as duplicates "
            "or homologues of held-out chains"
        )


@dataclass(frozen=True)
class _FileSubset:
    path: Path
    dataset: Dataset
    has_complete_families: bool = False
    """Whether `families` covers all homology within the file, so that no search is needed."""

    def select(self, mask: NDArray[np.bool_]) -> "_FileSubset":
        return replace(self, dataset=self.dataset.select(mask))

    def select_split(self, split: str) -> "_FileSubset":
        return self.select(np.asarray(self.dataset.splits == split))


def assemble_training_data(
    sources: DataSources,
    cache_directory: Path,
    requirements: DataRequirements | None = None,
    *,
    trust_families: bool = False,
) -> TrainingData:
    """Read `sources`, hold out a validation split if none is given, and remove leaking chains.

    Chains are related if they share a value in `family`, or if phmmer finds a hit. Release 0.1.0
    relied on the column alone, and `trust_families` reproduces the data of its studies.
    """
    files, valid = _read_sources(sources, requirements or DataRequirements())
    for source in () if trust_families else (*sources.train, *sources.valid, *sources.test):
        with prefix_errors(source):
            validate_column_names(source.path)
    test = [
        _FileSubset(source.path, source.read("test", with_profiles=False))
        for source in sources.test
    ]

    def is_trusted(part: _FileSubset) -> bool:
        # The sample has MMseqs2 families. Trusting them lets a study start without a search.
        return part.dataset.families is not None and (trust_families or part.path == SAMPLE_PATH)

    files, valid, test = (
        [replace(part, has_complete_families=is_trusted(part)) for part in parts]
        for parts in (files, valid, test)
    )
    if not valid:
        if not _has_valid_split(files):
            files = [_add_valid_split(file, cache_directory) for file in files]
        valid = [file.select_split("valid") for file in files]
    train = [file.select_split("train") for file in files]
    test += [file.select_split("test") for file in files]
    n_chains = sum(len(part.dataset.chains) for part in train + valid)
    valid = [_remove_relatives(part, test, cache_directory) for part in valid]
    train = [_remove_relatives(part, valid + test, cache_directory) for part in train]
    data = _build_training_data(train, valid)
    return replace(data, n_excluded=n_chains - len(data.train) - len(data.valid))


def reassemble_training_data(
    sources: DataSources,
    requirements: DataRequirements,
    train: Collection[str],
    valid: Collection[str],
) -> TrainingData:
    """Rebuild a study's data from its known training and validation sequences.

    The test sets are not read, so they may have changed or been deleted.
    """
    files, valid_files = _read_sources(sources, requirements)
    split = "valid" if _has_valid_split(files) else "train"

    def select_known(parts: Sequence[_FileSubset], sequences: Collection[str]) -> list[_FileSubset]:
        return [
            p.select(phmmer.mark_duplicates(p.dataset.chains.get_sequences(), sequences))
            for p in parts
        ]

    return _build_training_data(
        select_known([file.select_split("train") for file in files], train),
        select_known(valid_files or [file.select_split(split) for file in files], valid),
    )


def _read_sources(
    sources: DataSources, requirements: DataRequirements
) -> tuple[list[_FileSubset], list[_FileSubset]]:
    """Return the training files with all their splits, and the validation files' chains."""
    if not sources.train:
        raise UserError(NO_TRAINING_DATA_MESSAGE)
    for source in sources.train + sources.valid:
        if source.split == "test":
            raise UserError(f"{source}: a test split may not train or validate a model.")
    valid = [_FileSubset(source.path, source.read("valid")) for source in sources.valid]
    for part in valid:
        with prefix_errors(Source(part.path)):
            requirements.validate_chains(part.dataset.chains)
    distinct = dict.fromkeys(sources.train)
    return [_FileSubset(s.path, _read_training_source(s, requirements)) for s in distinct], valid


def _has_valid_split(files: Sequence[_FileSubset]) -> bool:
    return any(np.any(file.dataset.splits == "valid") for file in files)


def _add_valid_split(file: _FileSubset, cache_directory: Path) -> _FileSubset:
    dataset = file.dataset
    if not file.has_complete_families:
        dataset = assign_families(dataset, cache_directory)
    dataset = hold_out_families(dataset, "valid", VALIDATION_FRACTION)
    return _FileSubset(file.path, dataset, has_complete_families=True)


def _build_training_data(
    train: Sequence[_FileSubset], valid: Sequence[_FileSubset]
) -> TrainingData:
    parts = [*train, *valid]
    declared = [part.dataset.families for part in parts if part.dataset.families is not None]
    is_known = len(declared) == len(parts) and len({part.path for part in parts}) == 1
    families = np.concatenate(declared).tolist() if is_known else None
    return TrainingData(
        _concatenate_subsets(train, "training"),
        _concatenate_subsets(valid, "validation"),
        families=families,
    )


def _read_training_source(source: Source, requirements: DataRequirements) -> Dataset:
    dataset = source.read()
    with prefix_errors(source):
        requirements.validate_chains(dataset.chains)
    if dataset.splits is None or source.split:
        return replace(dataset, splits=np.full(len(dataset.chains), "train"))
    return dataset


class HeldOutSets(NamedTuple):
    """A study's test sets, divided into those whose files exist and those that are missing."""

    present: dict[str, Source]
    """The sets that exist, by short name."""
    missing: list[Source]


def find_held_out_sets(sources: DataSources) -> HeldOutSets:
    """Return the test sets, including the test splits of the training files."""
    present, missing = [], [source for source in sources.test if not source.path.exists()]
    whole_files = [source for source in sources.train if not source.split]
    # A host that fetched its data from an artifact store lacks the training files.
    missing += [Source(source.path, "test") for source in whole_files if not source.path.exists()]
    for source in (*sources.test, *whole_files):
        if not source.path.exists():
            continue
        splits = source.read(with_profiles=False).splits
        if splits is not None and "test" in splits:
            present.append(Source(source.path, "test"))
        elif source in sources.test:
            present.append(source)
    return HeldOutSets(index_by_short_name(present), missing)


def _remove_relatives(
    part: _FileSubset, held_out: Sequence[_FileSubset], cache_directory: Path
) -> _FileSubset:
    sequences = part.dataset.chains.get_sequences()
    related = np.zeros(len(sequences), dtype=bool)
    for other in held_out:
        others = other.dataset.chains.get_sequences()
        families, other_families = part.dataset.families, other.dataset.families
        # Family ids are comparable only within one file.
        is_one_file = other.path == part.path
        if is_one_file and families is not None and other_families is not None:
            related |= np.isin(families, other_families) | phmmer.mark_duplicates(sequences, others)
        if not (is_one_file and part.has_complete_families and other.has_complete_families):
            related |= phmmer.mark_relatives(sequences, others, cache_directory)[0]
    return part.select(~related)


def _concatenate_subsets(parts: Sequence[_FileSubset], purpose: str) -> Chains:
    chains = Chains.concatenate([part.dataset.chains for part in parts])
    if not chains.n_labelled:
        raise UserError(
            f"{', '.join(str(Source(part.path)) for part in parts)}: no labelled chain is left "
            f"for {purpose} once relatives of held-out chains are removed. Add unrelated chains."
        )
    return chains
