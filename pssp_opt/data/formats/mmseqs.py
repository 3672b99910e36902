"""The profiles of `mmseqs profile2pssm`, which give the family's consensus but not the query."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pssp_opt.data.alphabets import AMINO_ACIDS, encode_letters
from pssp_opt.data.formats.preview import FilePreview
from pssp_opt.data.formats.pssm import add_scores, build_score_matrix, is_column_header
from pssp_opt.data.formats.text import format_source_location, get_stem, read_nonblank_lines
from pssp_opt.data.pairing import pair_records
from pssp_opt.data.records import Record, validate_chain_length
from pssp_opt.utils.errors import UserError, prefix_errors

_TITLE = re.compile(r"query profile of sequence (\d+)", re.IGNORECASE)
_HEADER = re.compile(r"pos\s+cns\s+(.*)", re.IGNORECASE)
_NO_QUERY = "MMseqs2's profiles hold no sequence, and no given sequence matches: add the FASTA file"
_MANY_QUERIES = (
    "MMseqs2's profiles hold no sequence, and several match: copy the database's .lookup file "
    "beside NAME.pssm as NAME.lookup"
)


def is_profile(preview: FilePreview) -> bool:
    return preview.has_line(_HEADER.pattern)


def read_profiles(path: Path) -> Iterator[Record]:
    """Yield records without a sequence, for `attach_queries`. Scores are in half bits."""
    profiles: list[tuple[str, str, list[str], array[int]]] = []
    key = ""
    for number, line in read_nonblank_lines(path):
        with prefix_errors(location := format_source_location(path, number)):
            if title := _TITLE.fullmatch(line.strip()):
                key = title[1]
            elif (header := _HEADER.fullmatch(line.strip())) and is_column_header(header[1]):
                profiles.append((key, location, header[1].upper().split(), array("b")))
            elif profiles:
                _add_row(profiles[-1][-1], line.split())
    names = _read_lookup_file(path)
    for index, (key, location, columns, scores) in enumerate(profiles):
        if not scores:
            raise UserError(f"{location}: the profile has no rows. It may be truncated.")
        fallback_id = f"{get_stem(path)}_{key or index}" if len(profiles) > 1 else get_stem(path)
        pssm = build_score_matrix(scores, columns)
        yield Record(names.get(key, fallback_id), location, pssm=pssm, has_explicit_id=key in names)


def _add_row(scores: "array[int]", fields: list[str]) -> None:
    position = len(scores) // len(AMINO_ACIDS)
    if len(fields) != 2 + len(AMINO_ACIDS):
        raise UserError("a row needs a position, a letter and 20 scores. It may be truncated.")
    if fields[0] != str(position):
        raise UserError(f"position {position} should come next, not {fields[0]}.")
    validate_chain_length(position + 1)
    add_scores(scores, fields[2:])


def _read_lookup_file(path: Path) -> dict[str, str]:
    """Return the query names by database key, from the .lookup file beside `path`, if any."""
    lookup = path.with_name(f"{get_stem(path)}.lookup")
    rows = (line.split() for _, line in read_nonblank_lines(lookup)) if lookup.is_file() else ()
    return {row[0]: row[1] for row in rows if len(row) > 1}


def attach_queries(profiles: Sequence[Record], sequences: Iterable[Record]) -> Iterator[Record]:
    """Yield each profile with its query's id and sequence, or else with a `drop_reason`.

    MMseqs2 numbers its queries in its own order. So the query is the sequence with the profile's
    name, or else the only one that matches the profile.
    """
    by_id: dict[str, Record] = {}
    for record in sequences:
        by_id.setdefault(record.id, record)
    query_by_profile = pair_records(profiles, list(by_id.values()))
    assigned = set(query_by_profile.values())
    by_length = defaultdict(list)
    for record in by_id.values():
        by_length[len(record)].append(record)
    for profile in profiles:
        assert profile.pssm is not None
        if profile in query_by_profile:
            candidates = [query_by_profile[profile]]
        else:
            candidates = [] if profile.has_explicit_id else by_length[len(profile.pssm)]
        matches = [
            record for record in candidates if _is_matching_query(profile, record.sequence or "")
        ]
        available = [
            record for record in matches if record not in assigned or profile in query_by_profile
        ]
        if not available or len({record.sequence for record in matches}) > 1:
            yield replace(profile, drop_reason=_MANY_QUERIES if available else _NO_QUERY)
        else:
            assigned.add(available[0])
            yield replace(
                profile, id=available[0].id, sequence=available[0].sequence, has_explicit_id=True
            )


def _is_matching_query(profile: Record, sequence: str) -> bool:
    """Return whether `profile` scores `sequence` above 0. Others score about -1 per residue."""
    assert profile.pssm is not None
    if len(sequence) != len(profile.pssm):
        return False
    codes = encode_letters(sequence, AMINO_ACIDS)
    known = np.flatnonzero(codes >= 0)
    return bool(profile.pssm[known, codes[known]].sum() > 0)
