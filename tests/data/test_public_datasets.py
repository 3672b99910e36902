"""Layouts of public datasets and tools, compared with independently computed counts."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

from pssp_opt.data.formats.decompression import MIN_LIMIT_BYTES
from pssp_opt.data.formats.inputs import InputFiles
from pssp_opt.data.formats.registry import ContentKind
from pssp_opt.data.importing import import_files
from pssp_opt.data.sources import Source
from pssp_opt.utils.errors import UserError
from tests.support.commands import invoke_command
from tests.support.files import CASES, build_icml_array, import_records, read_records, write_file
from tests.support.inputs import sample_rows


@pytest.fixture(scope="module")
def sample_sequences():
    chains = Source.parse("sample").read(with_profiles=False).chains
    return dict(zip(chains.ids, chains.get_sequences(), strict=True))


@pytest.mark.parametrize(
    ("case", "chain_count", "residue_count", "labelled_count"),
    [
        ("biotrainer-target-header", 4, 298, 290),
        ("cb513-all-format", 2, 155, 155),
        ("csv-blank-state-beside-coil-letter", 3, 226, 208),
        ("csv-disorder-split-over-two-columns", 4, 314, 298),
        ("csv-disulphide-letters", 4, 280, 280),
        ("fasta-stop-as-period", 3, 194, 0),
        ("fasta-with-3di-letters", 2, 131, 0),
        ("pairing-repeated-sequence-message", 4, 308, 188),
    ],
)
def test_import_gives_expected_counts(case, chain_count, residue_count, labelled_count):
    chains = import_files([CASES / case]).dataset.chains
    counts = (len(chains), len(chains.residues), chains.n_labelled)
    assert counts == (chain_count, residue_count, labelled_count)


def test_biotrainer_named_sets_are_test_split(caplog):
    with caplog.at_level("INFO", "pssp_opt"):
        records = import_records(CASES / "biotrainer-named-test-sets")
    assert [record.split for record in records] == ["train", "valid", "test", "test"]
    assert "read as the test split: 'blindset'" in caplog.text


def test_biotrainer_pred_set_is_predicted_but_not_imported():
    write_file("set.fasta", ">a TARGET=CHHC SET=train\nMKVW\n>b SET=pred\nMKWW\n")
    assert [r.sequence for r in InputFiles(["set.fasta"], ContentKind.SEQUENCE).read_records()] == [
        "MKVW",
        "MKWW",
    ]
    with pytest.raises(UserError, match="SET=pred marks them for prediction only:\n  b at"):
        import_records("set.fasta")
    assert [record.id for record in import_records("set.fasta", allow_drops=True)] == ["a"]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("SET=train", "no TARGET="),
        ("TARGET=CHC", "TARGET: there are 4 residues but 3 states"),
        ("TARGET=CHHC MASK=011", "MASK: it must hold a 0 or a 1 for each of the 4"),
    ],
)
def test_malformed_biotrainer_header_is_rejected(attributes, message):
    with pytest.raises(UserError, match=rf"line 3 \(b\): .*{message}"):
        read_records(write_file("set.fasta", f">a TARGET=CHHC\nMKVW\n>b {attributes}\nMKWW\n"))


@pytest.mark.parametrize("target", ["Nucleus", "Cell", "1.3"])
def test_per_sequence_target_is_not_read_as_states(target):
    (record,) = read_records(
        write_file("set.fasta", f">a TARGET={target} SET=train\nMKVWYDNRQEFP\n")
    )
    assert (record.labels, record.split) == (None, "train")


def test_ps4_lower_case_letters_are_read_as_cysteines(sample_sequences):
    for record in import_records(CASES / "csv-disulphide-letters"):
        assert record.sequence == sample_sequences[record.id]


def test_lower_case_letters_in_table_without_dssp_pairs_are_rejected():
    with pytest.raises(UserError, match="lower-case letters among capitals"):
        read_records(write_file("set.csv", "id,seq,ss3\na,MKVsYDN,CHHHHHC\n"))


def test_single_cysteine_pair_is_rejected():
    with pytest.raises(UserError, match=r"\(e\).*bonded cysteines"):
        import_records(CASES / "fasta-disulphide-pair-misread")
    with pytest.raises(UserError, match=r"\(e, f\).*bonded cysteines"):
        read_records(write_file("a.fasta", ">a\nMKeVYDNRQeFPLIGHfS\n"))


def test_3di_letters_are_removed(sample_sequences):
    for record in import_records(CASES / "fasta-with-3di-letters"):
        assert record.sequence == sample_sequences[record.id]
    assert read_records(write_file("a.fasta", ">a\nM#K#VdWp\n"))[0].sequence == "MKVW"


def test_three_letter_codes_are_rejected():
    with pytest.raises(UserError, match="three-letter codes"):
        read_records(write_file("a.fasta", ">a\nMet Lys Val Trp\n"))


@pytest.mark.parametrize(
    "template", ["id,seq,ss8\na,MKVWY,{}\nb,MKVWD,{}\n", ">a\nMKVWY\n{}\n>b\nMKVWD\n{}\n"]
)
@pytest.mark.parametrize(("coil", "expected"), [("L", "H??HT"), ("C", "H??HT"), (" ", "HCCHT")])
def test_blank_is_coil_only_if_no_row_has_coil_letter(template, coil, expected):
    records = read_records(write_file("set.txt", template.format("H  HT", f"T{coil}EET")))
    assert [record.labels for record in records] == [expected, "TCEET"]


def test_row_with_only_an_id_can_be_dropped():
    path = CASES / "csv-rows-with-only-an-id"
    with pytest.raises(UserError, match=r"no sequence:\n  9ZZ2_a at .*\n.*--allow-drops"):
        import_files([path])
    result = import_files([path], allow_drops=True)
    assert (len(result.dataset.chains), result.dataset.chains.n_labelled) == (3, 162)
    assert "9ZZ2_a" in result.summary[-1]


def test_repeated_sequences_pair_in_file_order():
    write_file("in/set.fasta", ">first\nMKVW\n>second\nMKVW\n")
    write_file("in/set.csv", "seq,ss3\nMKVW,CHHC\nMKVW,CEEC\n")
    labels = {record.id: record.labels for record in import_records("in")}
    assert labels == {"first": "CHHC", "second": "CEEC"}
    write_file("in/set.fasta", ">first\nMKVW\n>second\nMKVW\n>third\nMKVW\n")
    with pytest.raises(UserError, match="occurs several times, and its labels have no id"):
        import_records("in")


def test_spider3_single_is_scored():
    case = CASES / "score-spider3-single"
    invoke_command("data", "import", case / "labels.csv", "--out", "data.parquet")
    scores = json.loads(invoke_command("score", "data.parquet", case / "predictions", "--json"))[
        "data"
    ]
    assert (scores["q3"], scores["q8"]) == pytest.approx((100 * 171 / 195, 100 * 146 / 195))


@pytest.mark.parametrize(
    ("name", "prefix", "filler"),
    [
        ("a.fasta.gz", b">a\nMKV\n", b"\n"),
        ("a.json.gz", b'[{"seq": "MKV", "q3": "CCC", "x": [', b"0,"),
        ("a.csv.gz", b"id,seq\na,MKV\n", b"\n"),
        ("a.npy.gz", b"\x93NUMPY", b"\0"),
    ],
    ids=["fasta", "json", "csv", "npy"],
)
def test_decompressed_size_is_limited(name, prefix, filler):
    Path(name).write_bytes(gzip.compress(prefix + filler * (2 * MIN_LIMIT_BYTES // len(filler))))
    with pytest.raises(UserError, match=f"^{re.escape(name)}: it decompresses to over 4,000,000"):
        read_records(name)


def test_large_gzip_file_of_real_proteins_is_read():
    rows = [row for row in sample_rows(30, 0, 0) if "?" not in row["ss8"]]
    with gzip.open("set.npy.gz", "wb", compresslevel=1) as file:
        np.save(file, array := build_icml_array(rows))
    assert array.nbytes > MIN_LIMIT_BYTES
    assert [record.sequence for record in read_records("set.npy.gz")] == [
        row["sequence"] for row in rows
    ]
