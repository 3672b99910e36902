"""The DATA argument: a file or `sample`, with an optional `:split`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pssp_opt.data.chains import Chains
from pssp_opt.data.parquet import SPLITS, Dataset, build_no_splits_error, read_dataset
from pssp_opt.utils.errors import UserError, build_unknown_name_error, prefix_errors

SAMPLE_NAME = "sample"
SAMPLE_PATH = Path(__file__).with_name("sample.parquet")


@dataclass(frozen=True)
class Source:
    """A dataset file, and optionally the one split of it to use."""

    path: Path
    split: str | None = None

    @staticmethod
    def parse(text: str, relative_to: Path = Path()) -> "Source":
        name, colon, split = text.rpartition(":")
        if not colon or not _resolve_path(name, relative_to).is_file():
            return Source(_resolve_path(text, relative_to))
        if split not in SPLITS:
            with prefix_errors(text):
                raise build_unknown_name_error("split", split, SPLITS)
        return Source(_resolve_path(name, relative_to), split)

    @staticmethod
    def from_stored(text: str) -> "Source":
        """Parse the output of `str`, even if the file no longer exists."""
        name, _, split = text.rpartition(":")
        if split in SPLITS and not Path(text).is_file():
            return Source(_resolve_path(name, Path()), split)
        return Source(_resolve_path(text, Path()))

    def __str__(self) -> str:
        name = SAMPLE_NAME if self.path == SAMPLE_PATH else str(self.path)
        return f"{name}:{self.split}" if self.split else name

    def read(self, default_split: str | None = None, *, with_profiles: bool = True) -> Dataset:
        """Read `split`, else `default_split` if the file has splits, else every chain."""
        with prefix_errors(self):
            dataset = read_dataset(self.path, with_profiles=with_profiles)
            split = self.split or (default_split if dataset.splits is not None else None)
            if split is None:
                return dataset
            if dataset.splits is None:
                raise build_no_splits_error(split)
            if split not in dataset.splits:
                raise UserError(f"no chain is in the {split} split.")
            return dataset.select(dataset.splits == split)

    def read_labelled_chains(self) -> Chains:
        hint = None if self.split else f"write {self}:test"
        return get_chains_to_score(self.read(), str(self), hint)


def get_chains_to_score(dataset: Dataset, data_name: str, test_split_hint: str | None) -> Chains:
    """Return the chains, which must have labels. Warn with `test_split_hint` of a train split."""
    if not dataset.chains.n_labelled:
        raise UserError(f"{data_name}: no residue has a label, so there is nothing to score.")
    if test_split_hint and dataset.splits is not None and "train" in dataset.splits:
        logging.getLogger(__name__).warning(
            f"{data_name} includes its training split. For held-out chains, {test_split_hint}."
        )
    return dataset.chains


def index_by_short_name(sources: Sequence[Source]) -> dict[str, Source]:
    """Name each source by its file's stem, adding the split or path where stems are equal."""
    by_name = {}
    for source in sources:
        same_stem = {other for other in sources if other.path.stem == source.path.stem}
        split = f":{source.split}" if source.split and len(same_stem) > 1 else ""
        is_shared = any(other.path != source.path for other in same_stem)
        by_name[str(source) if is_shared else source.path.stem + split] = source
    return by_name


def _resolve_path(name: str, relative_to: Path) -> Path:
    if name == SAMPLE_NAME:
        return SAMPLE_PATH
    return (relative_to / Path(name).expanduser()).resolve()


def is_sample_only(sources: Iterable[Source]) -> bool:
    """Return whether `sources` name the built-in sample, and no other file."""
    return {source.path for source in sources} == {SAMPLE_PATH}
