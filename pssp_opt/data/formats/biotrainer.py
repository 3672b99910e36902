"""biotrainer's FASTA, whose headers hold the states: `>id TARGET=CCHH SET=train MASK=0111`."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pssp_opt.data.formats.fasta import attach_labels
from pssp_opt.data.formats.fasta_entries import FastaEntry, read_entries
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.state_detection import has_state_alphabet
from pssp_opt.data.parquet import SPLITS
from pssp_opt.data.records import (
    PREDICTION_SPLIT,
    Record,
    apply_mask,
    clean_labels,
    clean_mask,
    clean_sequence,
    validate_label_count,
)
from pssp_opt.utils.errors import UserError, prefix_errors

# A shorter TARGET of state letters may be the class of a whole sequence, such as "Cell".
_MIN_DISTINCTIVE_LENGTH = 15

_log = logging.getLogger(__name__)


def _parse_attributes(entry: FastaEntry) -> dict[str, str]:
    attributes = re.findall(r"\s(target|mask)=(\S+)", entry.header, re.IGNORECASE)
    return {name.lower(): value for name, value in attributes}


def _has_residue_states(entry: FastaEntry) -> bool:
    target = _parse_attributes(entry).get("target", "")
    is_per_residue = len(target) == len(entry.letters) or len(target) >= _MIN_DISTINCTIVE_LENGTH
    return is_per_residue and has_state_alphabet(target)


def is_biotrainer(preview: FilePreview) -> bool:
    return any(map(_has_residue_states, preview.entries))


def read_biotrainer(path: Path) -> Iterator[Record]:
    """Read each entry. Any SET but train, val or pred names a test set, as in biotrainer."""
    test_set_sizes: Counter[str] = Counter()
    for entry in read_entries(path):
        record = entry.parse_header(path)
        if record.split and record.split not in (*SPLITS, PREDICTION_SPLIT):
            test_set_sizes[record.split] += 1
            record = replace(record, split="test")
        with prefix_errors(f"{record.location} ({entry.id})"):
            record = _add_sequence_and_labels(record, entry, path)
        yield record
    if test_set_sizes:
        sizes = ", ".join(f"{name!r} ({size:,})" for name, size in test_set_sizes.items())
        _log.info(f"{path}: the chains of these sets are read as the test split: {sizes}.")


def _add_sequence_and_labels(record: Record, entry: FastaEntry, path: Path) -> Record:
    attributes = _parse_attributes(entry)
    sequence = clean_sequence(entry.letters, has_states="target" in attributes)
    record = replace(record, sequence=sequence)
    if record.split == PREDICTION_SPLIT:
        return record
    if "target" not in attributes:
        raise UserError("its header has no TARGET=, which other headers have.")
    with prefix_errors("TARGET"):
        labels = clean_labels(attributes["target"])
        validate_label_count(sequence, labels)
    record = attach_labels(record, labels, path)
    if "mask" not in attributes:
        return record
    with prefix_errors("MASK"):
        return replace(record, labels=apply_mask(labels, clean_mask(attributes["mask"])))
