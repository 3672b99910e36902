"""Streaming prediction from input files to one output file per chain and format."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pssp_opt.data.blast import PsiBlast
from pssp_opt.data.formats.embedding_files import EmbeddingSource, open_embedding_files
from pssp_opt.data.formats.inputs import InputFiles, format_truncated_list
from pssp_opt.data.formats.outputs import FORMATTERS, Prediction
from pssp_opt.data.formats.registry import ContentKind
from pssp_opt.data.pairing import pair_records, register_unique_id
from pssp_opt.data.records import Record, pack_records
from pssp_opt.inference.trained_model import TrainedModel
from pssp_opt.utils.errors import UserError, prefix_errors, validate_names
from pssp_opt.utils.files import (
    check_output_directory,
    reject_existing_file,
    sanitize_file_name,
    write_text,
)
from pssp_opt.utils.hashing import compute_digest

_BATCH_RESIDUES = 50_000
_LOG_INTERVAL_SECONDS = 30

_log = logging.getLogger(__name__)


class PredictionSummary(NamedTuple):
    """The number of chains predicted, and messages on the inputs that were read or skipped."""

    n_chains: int
    summary: list[str]


def predict_files(
    model: TrainedModel,
    names: Sequence[str | Path],
    out: Path,
    formats: Sequence[str] = ("ss2",),
    *,
    blast: PsiBlast | None = None,
    force: bool = False,
    read_as: Collection[str] = (),
    embedding_files: Sequence[str] = (),
    on_prediction: Callable[[Prediction], None] = lambda _: None,
) -> PredictionSummary:
    """Write each chain's prediction files to `out`, after validating every input."""
    validate_names("format", formats, FORMATTERS)
    check_output_directory(out)
    inputs = InputFiles(names, ContentKind.SEQUENCE | ContentKind.PROFILE, read_as)
    needs_profiles = model.needs_profiles
    locations, messages = _select_records(
        inputs, allow_missing_profiles=bool(blast) or not needs_profiles
    )
    stems = _assign_file_stems(locations)
    for stem in stems.values():
        for name in formats:
            path = out / f"{stem}.{name}"
            if path.resolve() in inputs.paths:
                raise UserError(f"{path} is one of the inputs. Choose another --out.")
            reject_existing_file(path, force=force)
    records: Iterable[Record] = (
        r for r in inputs.read_records() if locations.get(r.id) == r.location
    )
    if blast and needs_profiles:
        records = _add_profiles(records, blast, len(locations))
    with open_embedding_files(embedding_files) as source:
        if model.input_requirements.embedding_width:
            selected = (r for r in inputs.read_records() if locations.get(r.id) == r.location)
            _validate_embeddings(model, selected, source if embedding_files else None)
        for chains in map(pack_records, _iter_batches(records)):
            for prediction in model.predict_chains(
                source.read(chains) if embedding_files else chains
            ):
                for name in formats:
                    path = out / f"{stems[prediction.id]}.{name}"
                    write_text(path, FORMATTERS[name](prediction))
                on_prediction(prediction)
    return PredictionSummary(len(locations), inputs.format_summary() + messages)


def _validate_embeddings(
    model: TrainedModel, records: Iterable[Record], source: EmbeddingSource | None
) -> None:
    """Check that `source`, or else its own dataset, gives each record a suitable embedding."""
    # Without the profiles, to bound memory use.
    stubs = [replace(record, pssm=None) for record in records]
    if source:
        source.match([stub.id for stub in stubs], [stub.sequence or "" for stub in stubs])
    for stub in stubs:
        width = stub.embedding.width if stub.embedding else None
        width = source.validate_shape(stub.id, len(stub)) if source else width
        with prefix_errors(f"{stub.location} ({stub.id})"):
            model.input_requirements.validate_embedding_width(width)


def _select_records(
    inputs: InputFiles, *, allow_missing_profiles: bool
) -> tuple[dict[str, str], list[str]]:
    """Return the source location of each chain id to predict, and messages on skipped chains."""
    invalid_by_reason: dict[str, list[str]] = {}
    profile_locations: dict[str, str] = {}
    sequence_locations: dict[str, str] = {}
    # Records with no profile and a digest as their sequence, to bound memory use.
    stubs: dict[bool, list[Record]] = {True: [], False: []}
    for record in inputs.read_records():
        if record.drop_reason:
            invalid_by_reason.setdefault(record.drop_reason, []).append(
                f"{record.id} at {record.location}"
            )
        elif record.sequence:
            has_profile = record.pssm is not None
            register_unique_id(profile_locations if has_profile else sequence_locations, record)
            stub = Record(
                record.id,
                record.location,
                compute_digest(record.sequence),
                has_explicit_id=record.has_explicit_id,
            )
            stubs[has_profile].append(stub)
    # A directory of profiles often also holds the FASTA files that they were made from.
    for sequence, profile in pair_records(stubs[False], stubs[True]).items():
        if sequence.sequence == profile.sequence:
            del sequence_locations[sequence.id]
    messages = [
        f"Skipped {len(chains):,} chain(s), as {reason}: {format_truncated_list(chains)}"
        for reason, chains in invalid_by_reason.items()
    ]
    for name, location in sequence_locations.items():
        if name in profile_locations:
            raise UserError(
                f"{location}: {name!r} has another sequence at {profile_locations[name]}."
            )
        if not allow_missing_profiles:
            cause = (
                f"{location}: {name!r} is a bare sequence, and this model reads profiles. Give its "
                "PSSM or HHM file, or pass --blast-db DATABASE to make one with psiblast."
            )
            raise inputs.build_error("\n".join([cause, *messages]))
    if not (locations := profile_locations | sequence_locations):
        cause = f"{inputs.names}: there is no sequence to predict."
        raise inputs.build_error("\n".join([cause, *messages]))
    return locations, messages


def _assign_file_stems(ids: Iterable[str]) -> dict[str, str]:
    stems, used_stems = {}, set()
    for name in ids:
        stem = sanitize_file_name(name)
        # Chains a and A of one entry would collide on a case-insensitive file system.
        stems[name] = f"{stem}-{compute_digest(name)[:8]}" if stem.lower() in used_stems else stem
        used_stems.add(stems[name].lower())
    return stems


def _add_profiles(records: Iterable[Record], blast: PsiBlast, total: int) -> Iterator[Record]:
    last_log_time = time.monotonic()
    for count, record in enumerate(records):
        if time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            _log.info(f"psiblast: {count:,} of {total:,} chains done.")
        if record.pssm is None:
            with prefix_errors(f"{record.location} ({record.id})"):
                record = replace(record, pssm=blast.compute_profile(record.sequence or ""))
        yield record
    if blast.n_without_hits:
        _log.warning(
            f"{blast.n_without_hits:,} chain(s) had no hit. Their profiles are BLOSUM62's rows, "
            "so their predictions are less accurate."
        )


def _iter_batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    n_residues = 0
    for record in records:
        batch.append(record)
        n_residues += len(record)
        if n_residues >= _BATCH_RESIDUES:
            yield batch
            batch, n_residues = [], 0
    if batch:
        yield batch
