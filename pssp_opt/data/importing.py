"""Import of profile, label and sequence files into one dataset."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pssp_opt.data.alignment import SequenceMismatchError, align_labels, validate_same_sequence
from pssp_opt.data.formats.embedding_files import open_embedding_files
from pssp_opt.data.formats.inputs import InputFiles
from pssp_opt.data.formats.registry import ContentKind
from pssp_opt.data.pairing import expand_pdb_chains, pair_records, register_unique_id
from pssp_opt.data.parquet import SPLITS, Dataset
from pssp_opt.data.records import PREDICTION_SPLIT, Record, apply_mask, pack_records
from pssp_opt.data.reductions import validate_reduction
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names

_N_EXAMPLES = 5
_AMBIGUOUS_SEQUENCE = "their sequence occurs several times, and its labels have no id to pair by"


@dataclass
class _DroppedChains:
    """The id and source location of each dropped chain, grouped by reason."""

    by_reason: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, record: Record, reason: str) -> None:
        self.by_reason[reason].append(f"{record.id} at {record.location}")

    def format_lines(self, limit: int | None) -> list[str]:
        lines = []
        for reason, chains in self.by_reason.items():
            lines += [f"{len(chains):,} chain(s), as {reason}:"]
            lines += [f"  {chain}" for chain in chains[:limit]]
            lines += [f"  and {len(chains) - limit:,} more"] if limit and chains[limit:] else []
        return lines


@dataclass(frozen=True)
class ImportResult:
    """The imported dataset, and summary lines on the files read and the chains dropped."""

    dataset: Dataset
    summary: list[str]


def import_files(
    names: Sequence[str | Path],
    *,
    allow_drops: bool = False,
    state_count: int | None = None,
    read_as: Collection[str] = (),
    embedding_files: Sequence[str] = (),
    output_directory: Path | None = None,
) -> ImportResult:
    """Pair the records of `names`. Any embeddings are copied to `output_directory`, or $TMPDIR."""
    inputs, drops = InputFiles(names, ~ContentKind.PREDICTED, read_as), _DroppedChains()
    if not inputs.files:
        raise inputs.build_error(f"{inputs.names}: there is no file to import.")
    records_by_kind: dict[str, list[Record]] = defaultdict(list)
    locations: dict[str, dict[str, str]] = defaultdict(dict)
    for record in inputs.read_records():
        register_unique_id(locations[kind := _classify_record(record)], record)
        if record.labels and record.three_states:
            with prefix_errors(f"{record.location} ({record.id})"):
                validate_reduction(record.labels, record.three_states)
        if record.drop_reason:
            drops.add(record, record.drop_reason)
        elif record.split == PREDICTION_SPLIT:
            drops.add(record, "SET=pred marks them for prediction only")
        else:
            records_by_kind[kind].append(record)
    chains = _apply_masks(_pair_by_kind(records_by_kind, drops), records_by_kind["mask"], drops)
    if drops.by_reason and not (allow_drops and chains):
        advice = "Fix them, or pass --allow-drops to omit them." if chains else "No chain is left."
        raise inputs.build_error(
            "\n".join(["the import would drop", *drops.format_lines(_N_EXAMPLES), advice])
        )
    seen: dict[str, str] = {}
    for record in chains:
        register_unique_id(seen, record)
        with prefix_errors(record.location):
            validate_names("split", [record.split] if record.split else [], SPLITS)
    # Family ids are comparable only within one file.
    is_one_file = (
        len({r.file_name for group in records_by_kind.values() for r in group if r.family}) == 1
    )
    dataset = Dataset(
        pack_records(chains, _infer_state_count(chains, state_count)),
        _collect_column(chains, "split"),
        _collect_column(chains, "family") if is_one_file else None,
    )
    summary = inputs.format_summary()
    if embedding_files:
        with open_embedding_files(embedding_files) as source:
            ids, sequences = dataset.chains.ids, dataset.chains.get_sequences()
            missing = set(source.match(ids, sequences, allow_missing=allow_drops))
            for record in (record for record in chains if record.id in missing):
                drops.add(record, "they have no embedding")
            dataset = dataset.select(np.array([name not in missing for name in ids]))
            dataset = replace(dataset, chains=source.read(dataset.chains, output_directory))
    elif not dataset.chains.embeddings and any(record.embedding for record in chains):
        summary += ["The embeddings were left out, as some chains have none or another width."]
    if not dataset.chains.n_labelled:
        summary += ["No states were found, so this dataset can be used only for `predict`."]
    summary += ["Dropped:", *drops.format_lines(None)] if drops.by_reason else []
    return ImportResult(dataset, summary)


def _classify_record(record: Record) -> str:
    if record.mask:
        return "mask"
    if record.pssm is not None:
        return "profile" if record.labels is None else "complete"
    return "sequence" if record.labels is None else "labels"


def _pair_by_kind(records_by_kind: dict[str, list[Record]], drops: _DroppedChains) -> list[Record]:
    profiles, labels = records_by_kind["profile"], records_by_kind["labels"]
    sequences, complete = records_by_kind["sequence"], records_by_kind["complete"]
    needs_profiles = bool(profiles or complete)
    # A sequence record names and validates its profile, or replaces it if there are no profiles.
    sequence_by_profile = pair_records(profiles + complete, sequences)
    validated = []
    for profile in profiles:
        try:
            if sequence := sequence_by_profile.get(profile):
                validate_same_sequence(sequence, profile)
                aliases = (profile.id, *profile.aliases)
                profile = replace(profile, id=sequence.id, has_explicit_id=True, aliases=aliases)
                profile = replace(
                    _inherit_split_and_family(sequence, profile), pdb_chains=sequence.pdb_chains
                )
            validated.append(profile)
        except SequenceMismatchError as error:
            drops.by_reason["their sequences differ"].append(str(error))
    used = set(sequence_by_profile.values())
    targets = expand_pdb_chains(validated if needs_profiles else sequences, labels)
    pairs = pair_records(labels, targets)
    for record in (record for record in sequences if needs_profiles and record not in used):
        drops.add(record, "they have no matching profile")
    paired = list(complete)
    for record in labels:
        if target := pairs.get(record):
            try:
                paired.append(_merge_labels(record, target))
            except SequenceMismatchError as error:
                drops.by_reason["their sequences differ"].append(str(error))
        elif needs_profiles or not record.sequence:
            drops.add(
                record, f"they have no matching {'profile' if needs_profiles else 'sequence'}"
            )
        else:
            paired.append(record)
    if not labels and not complete:
        return targets
    used = set(pairs.values())
    unpaired_sequences = {r.sequence for r in labels if r not in pairs and not r.has_explicit_id}
    for record in (record for record in targets if record not in used):
        is_ambiguous = record.sequence in unpaired_sequences
        drops.add(record, _AMBIGUOUS_SEQUENCE if is_ambiguous else "they have no matching labels")
    return paired


def _apply_masks(
    chains: list[Record], masks: Sequence[Record], drops: _DroppedChains
) -> list[Record]:
    """Return `chains` with the residues that their masks mark 0 unlabelled."""
    if not masks:
        return chains
    marks = "".join(record.mask or "" for record in masks)
    if marks.count("0") > marks.count("1"):
        raise UserError(
            f"{masks[0].location}: most residues are marked 0, which removes their labels. If 1 "
            "marks disorder here, swap 0 and 1, or omit the file."
        )
    pairs, masked_chains = pair_records(chains, masks), []
    for record in chains:
        if record not in pairs:
            drops.add(record, "they have no matching mask")
            continue
        mask = pairs[record]
        with prefix_errors(f"{mask.location} ({mask.id})"):
            labels = record.labels and apply_mask(record.labels, mask.mask or "")
        masked_chains.append(replace(_inherit_split_and_family(mask, record), labels=labels))
    used = set(pairs.values())
    for mask in (mask for mask in masks if mask not in used):
        drops.add(mask, "their mask has no matching chain")
    return masked_chains


def _inherit_split_and_family(other: Record, record: Record) -> Record:
    """Return `record`, with a missing split or family copied from `other`."""
    groups = {}
    for name in ("split", "family"):
        value, other_value = getattr(record, name), getattr(other, name)
        if value and other_value and value != other_value:
            raise UserError(
                f"{record.location}: its {name} is {value}, but {other_value} at {other.location}."
            )
        groups[name] = value or other_value
    return replace(record, **groups)


def _merge_labels(labels: Record, target: Record) -> Record:
    return replace(
        _inherit_split_and_family(target, labels),
        id=labels.id if labels.has_explicit_id else target.id,
        sequence=target.sequence,
        pssm=target.pssm,
        embedding=target.embedding or labels.embedding,
        labels=align_labels(labels, target),
    )


def _infer_state_count(chains: Sequence[Record], requested: int | None) -> int:
    """Return the dataset's state count, 3 or 8.

    Labels of only H, E and C are ambiguous: they may be eight states, of which five do not occur.
    """
    labelled = [record for record in chains if record.labels]
    eight = [record for record in labelled if record.state_count == 8]
    files = {record.file_name for record in eight}
    ambiguous = [
        record
        for record in labelled
        if record.state_count is None and record.file_name not in files
    ]
    three = [record for record in labelled if record.state_count == 3]
    if requested == 8 and three:
        raise UserError(f"{three[0].location}: it has three states, but --states is 8.")
    if requested is None and eight and (others := three + ambiguous):
        raise UserError(
            f"{others[0].location} has only H, E and C, but {eight[0].location} has eight "
            "states. Pass --states 3 to reduce them all"
            + ("." if three else ", or 8 if all have eight.")
        )
    return requested or (8 if eight or not labelled else 3)


def _collect_column(chains: Sequence[Record], name: str) -> NDArray[np.str_] | None:
    values = [getattr(record, name) for record in chains]
    if not any(values):
        return None
    if None in values:
        incomplete = chains[values.index(None)]
        raise UserError(
            f"{incomplete.location}: {incomplete.id!r} has no {name}, although others do."
        )
    return np.array(values, dtype=np.str_)
