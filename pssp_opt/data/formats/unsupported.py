"""Detection of unsupported file formats, so that a message can name them."""

import re

from pssp_opt.data.formats.fasta import STATES_SUFFIXES
from pssp_opt.data.formats.preview import FilePreview, FormatMatch
from pssp_opt.data.formats.state_detection import (
    has_other_strand_letter,
    has_state_alphabet,
    match_accessibility,
)
from pssp_opt.data.formats.three_line import get_annotations

_ZIP_MAGIC = b"PK\x03\x04"
_UTF_16_BOMS = (b"\xff\xfe", b"\xfe\xff")


def is_document(preview: FilePreview) -> bool:
    return preview.has_suffix("md|rtf|html?") or bool(re.match(r"0?readme", preview.name))


def is_numpy_archive(preview: FilePreview) -> bool:
    return preview.has_suffix("npz") or (is_archive(preview) and b".npy" in preview.first_bytes)


def is_workbook(preview: FilePreview) -> bool:
    return preview.has_suffix("xlsx?|ods")


def is_archive(preview: FilePreview) -> bool:
    return preview.has_suffix("zip|tar|tgz|bz2|xz|7z") or preview.first_bytes.startswith(_ZIP_MAGIC)


def is_unmarked_gzip(preview: FilePreview) -> bool:
    return preview.first_bytes.startswith(b"\x1f\x8b") and preview.path.suffix.lower() != ".gz"


def is_binary(preview: FilePreview) -> bool:
    is_compressed = preview.path.suffix.lower() == ".gz"
    return b"\0" in preview.first_bytes and not (
        is_compressed or preview.first_bytes.startswith(_UTF_16_BOMS)
    )


def is_search_report(preview: FilePreview) -> bool:
    return preview.has_suffix("hhr") or preview.first_line.startswith(("PSIBLAST ", "BLASTP "))


def is_pdb(preview: FilePreview) -> bool:
    records = r"(HEADER|TITLE|REMARK|CRYST1|MODEL|SEQRES|EXPDTA) |(ATOM |HETATM) *\d"
    return bool(re.match(records, preview.first_line))


def is_stride(preview: FilePreview) -> bool:
    return bool(re.match(r"REM  |ASG  [A-Z]{3} ", preview.first_line))


def is_declared_alignment(preview: FilePreview) -> bool:
    first = "".join(preview.stripped_lines[:1]).upper()
    is_titled = first.startswith(("# STOCKHOLM", "CLUSTAL", "#A3M"))
    return is_titled or preview.has_suffix("a[23]m|aln|sto|msf|afa")


def is_aligned_fasta(preview: FilePreview) -> bool:
    texts = [entry.letters for entry in preview.entries]
    has_gaps = any("-" in text and not has_state_alphabet(text) for text in texts)
    # A3M's insertions are in lower case, and take no column.
    widths = {len(re.sub("[a-z.]", "", text)) for text in texts}
    return has_gaps and len(texts) > 1 and 1 in (len(widths), len(set(map(len, texts))))


def has_other_property_name(preview: FilePreview) -> bool:
    """Return whether the name or title indicates accessibility, disorder or membrane topology.

    Only their names distinguish RaptorX's membrane files from helix and coil states.
    """
    suffix = r"(acc(\d*|out)|diso|tm[28])(_noprof)?([_.]simp)?(\.txt)?|coils\.csv|lupas_\d+"
    return preview.has_suffix(suffix) or preview.has_line(r"#\s*Deep(Con)?CNF_SAS")


def _get_annotations(preview: FilePreview) -> list[str]:
    return get_annotations(preview) or [entry.letters for entry in preview.entries]


def match_other_property(preview: FilePreview) -> FormatMatch:
    match = match_accessibility(_get_annotations(preview))
    is_states = match is FormatMatch.POSSIBLE and preview.has_suffix(STATES_SUFFIXES)
    return FormatMatch.NO if is_states else match


def match_other_strand_letter(preview: FilePreview) -> FormatMatch:
    text = " ".join(_get_annotations(preview))
    return FormatMatch.POSSIBLE if has_other_strand_letter(text) else FormatMatch.NO
