"""The registry of file formats, and format detection."""

import re
from collections.abc import Callable, Collection, Iterator
from enum import Flag, auto
from pathlib import Path
from typing import NamedTuple

from pssp_opt.data.formats import (
    biotrainer,
    cuff_barton,
    fasta,
    headerless,
    hhm,
    icml,
    jpred,
    mmseqs,
    netsurfp,
    psipred,
    pssm,
    scratch_mail,
    spider3_single,
    ss_txt,
    structures,
    tables,
    three_line,
    unsupported,
)
from pssp_opt.data.formats.preview import FilePreview, FormatMatch
from pssp_opt.data.parquet import iter_dataset_batches
from pssp_opt.data.records import Record, unpack_chains
from pssp_opt.data.sources import Source
from pssp_opt.utils.errors import UserError, prefix_errors


class ContentKind(Flag):
    """The kinds of content that a format holds or a command requires."""

    SEQUENCE = auto()
    PROFILE = auto()
    MASK = auto()
    OBSERVED = auto()
    """States that come from a structure."""
    PREDICTED = auto()
    STATES = auto()
    """States that may be either observed or predicted."""


class Format(NamedTuple):
    """A supported file format."""

    name: str
    """Its name in messages and in `--read-as`."""
    content: ContentKind
    recognise: Callable[[FilePreview], FormatMatch | bool]
    read: Callable[[Path], Iterator[Record]]


class UnsupportedFormat(NamedTuple):
    """A file format that is detected only to name it, with `advice`, in a message."""

    name: str
    recognise: Callable[[FilePreview], FormatMatch | bool]
    advice: str


def read_parquet(path: Path, split: str | None = None) -> Iterator[Record]:
    with prefix_errors(Source(path, split)):
        for part in iter_dataset_batches(path, split):
            yield from unpack_chains(part.chains, str(path), part.splits, part.families)


def _is_parquet(preview: FilePreview) -> bool:
    return preview.has_suffix("parquet|pq") or preview.first_bytes.startswith(b"PAR1")


def _match_first_line(pattern: str) -> Callable[[FilePreview], bool]:
    return lambda preview: bool(re.match(pattern, preview.first_line, re.IGNORECASE))


def _match_suffix(pattern: str) -> Callable[[FilePreview], bool]:
    return lambda preview: preview.has_suffix(pattern)


_PROFILE = ContentKind.SEQUENCE | ContentKind.PROFILE
_STRUCTURE = ContentKind.SEQUENCE | ContentKind.OBSERVED
_LABELLED = ContentKind.SEQUENCE | ContentKind.STATES
_PREDICTED = ContentKind.PREDICTED

_RUN_DSSP = "Run mkdssp on the structure, and give its output."
_MAKE_PROFILE = "Make a profile from it with hhmake, and give the .hhm file."
_GIVE_PROFILE = "Give the output of psiblast -out_ascii_pssm, or an .hhm file."
_USE_EMBEDDINGS = "If it holds embeddings, give it to --embeddings."
_CONVERT = "Write its chains as a CSV file, with id, sequence and ss8 columns."
_ALIGNMENT = "an alignment"
_OTHER_PROPERTY = "solvent accessibility, disorder or topology, not secondary-structure states"
_OTHER_STRAND = "three states with S or B for a strand (if so, write E)"
_GIVE_STATES = "Give the predictor's file of states, or its output directory."

PARQUET = Format("Parquet", _PROFILE | ContentKind.OBSERVED, _is_parquet, read_parquet)
MMSEQS = Format("MMseqs2", ContentKind.PROFILE, mmseqs.is_profile, mmseqs.read_profiles)
NETSURFP_TEXT = Format("NetSurfP-text", _PREDICTED, netsurfp.is_text, netsurfp.read_text_layout)

# Detection stops at the first certain match, so a special case precedes the general one.
FORMATS: tuple[Format | UnsupportedFormat, ...] = (
    PARQUET,
    Format(
        "CullPDB-array", _PROFILE | ContentKind.OBSERVED, _match_suffix("npy"), icml.read_arrays
    ),
    UnsupportedFormat(
        "a NumPy archive (.npz), such as NetSurfP's",
        unsupported.is_numpy_archive,
        f"{_CONVERT} {_USE_EMBEDDINGS}",
    ),
    UnsupportedFormat("HDF5 or safetensors", _match_suffix("h5|hdf5|safetensors"), _USE_EMBEDDINGS),
    UnsupportedFormat("a spreadsheet", unsupported.is_workbook, "Save it as CSV in UTF-8."),
    UnsupportedFormat(
        "an archive of files", unsupported.is_archive, "Unpack it, and give the directory."
    ),
    UnsupportedFormat("compressed with gzip", unsupported.is_unmarked_gzip, "Add .gz to its name."),
    UnsupportedFormat(
        "binary, or text that is not UTF-8", unsupported.is_binary, "Give a UTF-8 text file."
    ),
    UnsupportedFormat(
        "a document or a web page", unsupported.is_document, "Give the data as plain text."
    ),
    Format("PSSM", _PROFILE, pssm.is_pssm, pssm.read_pssm),
    Format("HHM", _PROFILE, _match_first_line("HHsearch"), hhm.read_hhm),
    MMSEQS,
    UnsupportedFormat(
        "MMseqs2's list of names", _match_suffix("lookup"), "Leave it beside its profile."
    ),
    UnsupportedFormat(
        "a PSI-BLAST checkpoint", _match_first_line("PssmWithParameters"), _GIVE_PROFILE
    ),
    UnsupportedFormat("an HMMER profile", _match_first_line(r"HMMER\d"), _GIVE_PROFILE),
    UnsupportedFormat("the report of a search", unsupported.is_search_report, _GIVE_PROFILE),
    UnsupportedFormat(_ALIGNMENT, unsupported.is_declared_alignment, _MAKE_PROFILE),
    Format("DSSP", _STRUCTURE, structures.is_dssp, structures.read_dssp),
    Format("mmCIF", _STRUCTURE, structures.is_mmcif, structures.read_mmcif),
    Format("CB513", _STRUCTURE, cuff_barton.is_cuff_barton, cuff_barton.read_cuff_barton),
    UnsupportedFormat("a PDB file, which holds no DSSP states", unsupported.is_pdb, _RUN_DSSP),
    UnsupportedFormat(
        "STRIDE's output, whose states are not DSSP's", unsupported.is_stride, _RUN_DSSP
    ),
    Format("NetSurfP-JSON", _PREDICTED, netsurfp.is_json, netsurfp.read_json),
    UnsupportedFormat(
        "JSON, such as TAPE's, and not NetSurfP's predictions", netsurfp.is_any_json, _CONVERT
    ),
    UnsupportedFormat(_OTHER_PROPERTY, unsupported.has_other_property_name, _GIVE_STATES),
    NETSURFP_TEXT,
    Format("JPred", _PREDICTED, jpred.is_jpred, jpred.read_jpred),
    Format("RaptorX", _PREDICTED, three_line.is_raptorx_summary, three_line.read_raptorx_summary),
    Format(
        "SPIDER3-Single",
        _PREDICTED,
        spider3_single.is_spider3_single,
        spider3_single.read_spider3_single,
    ),
    Format("SCRATCH", _PREDICTED, scratch_mail.is_mail, scratch_mail.read_mail),
    Format("prediction-table", _PREDICTED, tables.is_prediction_table, tables.read_table),
    UnsupportedFormat(
        "PSIPRED's first pass", psipred.is_first_pass, "Give the .ss2 file beside it."
    ),
    Format("DeepCNF", _PREDICTED, psipred.is_deepcnf, psipred.read_ss2),
    Format("ss2", _PREDICTED, psipred.is_ss2, psipred.read_ss2),
    Format("horiz", _PREDICTED, psipred.is_horiz, psipred.read_horiz),
    # One table with both kinds of states is read for the kind that the command needs.
    Format(
        "prediction-table",
        _PREDICTED,
        tables.match_predicted_columns,
        tables.read_predicted_columns,
    ),
    Format("CSV", _STRUCTURE, tables.has_predicted_columns, tables.read_table),
    Format("CSV", _LABELLED, tables.is_table, tables.read_table),
    Format("ss.txt", _STRUCTURE, ss_txt.is_ss_txt, ss_txt.read_ss_txt),
    Format("biotrainer", _STRUCTURE, biotrainer.is_biotrainer, biotrainer.read_biotrainer),
    Format("mask", ContentKind.MASK, fasta.is_mask, fasta.read_masks),
    UnsupportedFormat(_OTHER_PROPERTY, unsupported.match_other_property, _GIVE_STATES),
    UnsupportedFormat(
        _OTHER_STRAND, unsupported.match_other_strand_letter, "Write E for a strand."
    ),
    Format("SSpro", _PREDICTED, headerless.is_sspro, headerless.read_headerless),
    Format("three-line", _LABELLED, headerless.is_headerless, headerless.read_headerless),
    Format("S4PRED", _PREDICTED, three_line.is_s4pred, three_line.read_three_line),
    Format("three-line", _LABELLED, three_line.match_three_line, three_line.read_three_line),
    Format("states", ContentKind.STATES, fasta.match_states, fasta.read_states),
    UnsupportedFormat(_ALIGNMENT, unsupported.is_aligned_fasta, _MAKE_PROFILE),
    Format("FASTA", ContentKind.SEQUENCE, fasta.match_sequences, fasta.read_sequences),
)
FORMAT_NAMES = sorted({kind.name.lower() for kind in FORMATS if isinstance(kind, Format)})

# A file with one of these suffixes is not skipped: it is an error if it cannot be read.
_SUFFIXES_BY_CONTENT = {
    ContentKind.SEQUENCE: "fasta|fas?|faa|seq",
    ContentKind.PROFILE: "pssm|mat|ascii|hhm",
    ContentKind.OBSERVED: "dssp|m?m?cif",
    ContentKind.STATES: "ss[38]",
    ContentKind.PREDICTED: "ss2|horiz|jnet|spxout|spd33?|spot1d",
}


def has_required_suffix(preview: FilePreview, required: ContentKind) -> bool:
    """Return whether the file's suffix indicates some of the `required` content."""
    return any(
        preview.has_suffix(suffix)
        for kind, suffix in _SUFFIXES_BY_CONTENT.items()
        if kind in required
    )


def detect_format(
    preview: FilePreview, required: ContentKind, read_as: Collection[str]
) -> Format | UnsupportedFormat | None:
    """Return the file's format. If several match, `read_as` decides, and then `required`."""
    possible: list[Format | UnsupportedFormat] = []
    for kind in FORMATS:
        if match := kind.recognise(preview):
            possible.append(kind)
            if match is not FormatMatch.POSSIBLE:
                break
    readable = [kind for kind in possible if isinstance(kind, Format)]
    usable = [kind for kind in readable if kind.content & required]
    if ContentKind.STATES not in required:
        usable = [kind for kind in usable if ContentKind.STATES not in kind.content] or usable
    requested = [kind for kind in readable if kind.name.lower() in read_as]
    if requested or not usable:
        return next(iter(requested or possible), None)
    candidates = [
        kind.name for kind in possible if kind in usable or isinstance(kind, UnsupportedFormat)
    ]
    if len(candidates) > 1:
        options = " or ".join(f"--read-as {kind.name.lower()}" for kind in usable)
        names = ", or as ".join(candidates)
        raise UserError(f"{preview.path}: it can be read as {names}. Choose with {options}.")
    return usable[0]
