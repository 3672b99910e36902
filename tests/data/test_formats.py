"""Seeded property tests of the readers: round trips, formatting variants and truncated files."""

import gzip
import random
from pathlib import Path

import numpy as np
import pytest

from examples.example_files import format_dssp, format_pssm, list_observed_residues
from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.formats.outputs import FORMATTERS, Prediction
from pssp_opt.utils.errors import UserError
from tests.support.files import build_icml_array, read_records, wrap_text, write_file
from tests.support.inputs import sample_rows
from tests.support.layouts import format_hhm, format_ss_txt

SEQUENCE, STATES = "MKWVYDNRQEFPLIGHTSCA", "CCCHHHHHHHCCCEEEECCC"


def make_random_chain(rng, index=0):
    length = rng.randint(30, 170)
    return {
        "id": f"chain{index}",
        "sequence": "MK" + "".join(rng.choices(AMINO_ACIDS + "X", k=length - 2)),
        "ss8": "CT" + "".join(rng.choices("HGIEBTSC", k=length - 3)) + "C",
        "pssm": [[rng.randint(-16, 13) for _ in range(20)] for _ in range(length)],
    }


def make_chain_writer(template):
    return lambda rows: "".join(template(row) for row in rows)


def make_table_writer(header, template):
    return lambda rows: header + "\n" + "".join(template.format(**row) + "\n" for row in rows)


# By name: a function that formats chains, and the fields that the format holds.
MULTI_CHAIN_FORMATS = {
    "fasta": (
        make_chain_writer(lambda r: f">{r['id']} a note\n{wrap_text(r['sequence'], 60)}"),
        ["sequence"],
    ),
    "states": (make_chain_writer(lambda r: f">{r['id']}\n{wrap_text(r['ss8'], 60)}"), ["ss8"]),
    "three lines": (
        make_chain_writer(lambda r: ">{id}\n{sequence}\n{ss8}\n".format(**r)),
        ["sequence", "ss8"],
    ),
    "ss.txt": (make_chain_writer(format_ss_txt), ["sequence", "ss8"]),
    "csv": (make_table_writer("id,sequence,ss8", "{id},{sequence},{ss8}"), ["sequence", "ss8"]),
    "excel": (
        make_table_writer("My chains;;\n;;\n ID ; Seq ;DSSP 8", '{id};"{sequence}*";{ss8}\n;;'),
        ["sequence", "ss8"],
    ),
}
SINGLE_CHAIN_FORMATS = {
    "wide": (lambda r: format_pssm(r["sequence"], r["pssm"]), ["sequence", "pssm"]),
    "narrow": (lambda r: format_pssm(r["sequence"], r["pssm"], 3), ["sequence", "pssm"]),
    "hhm": (format_hhm, ["sequence"]),
    "dssp": (lambda r: format_dssp({"A": list_observed_residues(r)}), ["sequence", "ss8"]),
}
VARIANTS = {
    "clean": str,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last newline": lambda text: text.removesuffix("\n"),
}


def get_fields(record, fields):
    values = {"sequence": record.sequence, "ss8": record.labels}
    return [record.pssm.tolist() if name == "pssm" else values[name] for name in fields]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("kind", [*MULTI_CHAIN_FORMATS, *SINGLE_CHAIN_FORMATS])
def test_random_chains_round_trip(kind, variant):
    rng = random.Random(f"{kind} {variant}")
    for _ in range(5):
        rows = [
            make_random_chain(rng, index)
            for index in range(4 if kind in MULTI_CHAIN_FORMATS else 1)
        ]
        text, fields = (MULTI_CHAIN_FORMATS | SINGLE_CHAIN_FORMATS)[kind]
        path = write_file(
            "chains.txt", VARIANTS[variant](text(rows if kind in MULTI_CHAIN_FORMATS else rows[0]))
        )
        Path("chains.txt.gz").write_bytes(gzip.compress(path.read_bytes()))
        for records in (read_records(path), read_records("chains.txt.gz")):
            assert [get_fields(r, fields) for r in records] == [
                [r[f] for f in fields] for r in rows
            ]


@pytest.mark.parametrize("kind", MULTI_CHAIN_FORMATS)
def test_lower_case_and_stripped_lines_give_same_records(kind):
    rows = [make_random_chain(random.Random(seed), seed) for seed in range(6)]
    text, fields = MULTI_CHAIN_FORMATS[kind]
    stripped = "".join(line.rstrip() + "\n" for line in text(rows).lower().splitlines())
    records = read_records(write_file("chains.txt", stripped))
    assert [record.id for record in records] == [row["id"] for row in rows]
    assert [get_fields(r, fields) for r in records] == [[row[f] for f in fields] for row in rows]


@pytest.mark.parametrize("kind", SINGLE_CHAIN_FORMATS)
def test_truncated_file_is_rejected_or_read_completely(kind):
    rng = random.Random(kind)
    row, (text, fields) = make_random_chain(rng), SINGLE_CHAIN_FORMATS[kind]
    content, n_rejected = text(row), 0
    for length in rng.sample(range(len(content)), 60):
        try:
            (record,) = read_records(write_file("cut.txt", content[:length]))
        except UserError as error:
            assert str(error).startswith("cut.txt, line ")
            n_rejected += 1
        else:
            assert get_fields(record, fields) == [row[field] for field in fields]
    assert n_rejected > 50


@pytest.mark.parametrize("kind", [*MULTI_CHAIN_FORMATS, *SINGLE_CHAIN_FORMATS])
def test_corrupt_file_is_read_or_raises_user_error(kind):
    rng = random.Random(kind)
    rows = [make_random_chain(rng, index) for index in range(2)]
    content, n_rejected = (
        (MULTI_CHAIN_FORMATS | SINGLE_CHAIN_FORMATS)[kind][0](
            rows if kind in MULTI_CHAIN_FORMATS else rows[0]
        ),
        0,
    )
    for _ in range(100):
        offset = rng.randrange(len(content))
        junk = rng.choice(["", "\n", ">", '"', "-", "9" * 30, "é", "ß", "²", "\0", ",", "!", "*"])
        try:
            records = read_records(
                write_file(
                    "bad.txt", content[:offset] + junk + content[offset + rng.randint(0, 40) :]
                )
            )
        except UserError as error:
            assert "bad.txt" in str(error)
            n_rejected += 1
        else:
            assert all(len(r.labels or r.sequence) == len(r) for r in records)
    assert n_rejected


def test_fasta_with_title_comments_and_spaces_is_read():
    text = "My proteins, 2026\n; a comment\n> sp|P1|X  a note\nmkv bzuoj\nLEHHHHHH*\n\n>b\nMK\nHH\n"
    first, _ = read_records(write_file("a.fasta", text.replace("MK\nHH", "MKWW")))
    assert (first.id, first.sequence, first.labels) == ("sp|P1|X", "MKVXXXXXLEHHHHHH", None)


@pytest.mark.parametrize(
    "text",
    [
        f">a\n{wrap_text(SEQUENCE, 7)}{STATES}\n",
        f'data_set,id,"mass, Da",N,sequence,ss\nx,a,9,20,{SEQUENCE},{STATES}\n',
        f"id,seq,ss8\na,{SEQUENCE},{STATES.replace('C', ' ')}\n",
    ],
)
def test_single_chain_layout_variants_are_read(text):
    (record,) = read_records(write_file("a.txt", text))
    assert (record.id, record.sequence, record.labels) == ("a", SEQUENCE, STATES)


def test_silk_tags_and_linkers_are_read_as_proteins():
    lines = ["GA" * 9, "GSS" + "H" * 12 + "SSGL", "GGGGS" * 6]
    assert (
        len(
            read_records(
                write_file("a.fasta", "".join(f">{t}\nMKW\n{t}\n>{t}2\n{t}\n" for t in lines))
            )
        )
        == 6
    )


def test_kaggle_columns_and_asterisks_are_read():
    text = "pdb_id,chain_code,seq,sst8,sst3,len\n1A30,NA,*EDLK*,CBSTCC,CECCCC,6\n"
    (record,) = read_records(write_file("a.csv", text))
    assert (record.id, record.sequence, record.labels) == ("1A30:NA", "XEDLKX", "CBSTCC")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file is empty"),
        (">a\nMKV\n>gene\nATGGCGTTAACG\n", r"line 3 \(gene\): this is DNA"),
        (">a\nMKV\n>b\n\n>c\nMK\n", r"line 3 \(b\): the sequence is empty"),
        (">a\nMKV*MKV\n", r"'\*' at position 4"),
        (">a\nMKVW\nCHHC\n>b\nMKVW\nCHH\n", r"line 4 \(b\): there are 4 residues but 3 states"),
        (f">a\n{SEQUENCE}\n{STATES}\n{STATES}\n", "a line of states where a sequence"),
        (f">a\n{SEQUENCE}\n{STATES[:-1].replace('C', 'L')}\n", "a line of states where"),
        (f">a\n{SEQUENCE}\n{STATES[:-1]}Q\n", "a line of states where"),
        (f"{SEQUENCE}*\n>b\nMKV\n", "line 1: this sequence has no >id"),
        (f"id, seq, ss3\na, {SEQUENCE}, {STATES[1:]}\n", "20 residues but 19 states"),
        (">gene\n" + "ACGT" * 30 + "R\n", "this is DNA"),
        (">a\n" + "MK" * 25_001, "line 1.*over 50,000 residues"),
        (">a\n" + "MK" * 2_000_000, "line 2.*chain is too long"),
        ("id,sequence,ss8\na,MKV,CH\n", "line 2: there are 3 residues but 2 states"),
        ("id,sequence,ss3\na,MKV,CTC\n", "line 2: its 3-state column"),
        ("seq,ss8,disorder\nMKVW,CHHC,1 0 0 1\n", "0 must mark the unobserved"),
        ("seq,sequence,ss8\nMK,MW,CC\n", "two columns hold the sequence"),
        ("data_x\n_entry.id x\n", "no DSSP annotation"),
        ("hello\n", "this is not a PSSM"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_file_error_names_location_and_cause(text, message):
    with pytest.raises(UserError, match=f"bad.txt.*{message}"):
        read_records(write_file("bad.txt", text))


@pytest.mark.parametrize("kind", FORMATTERS)
def test_predictions_round_trip(kind):
    rng = np.random.default_rng(0)
    for length in (25, 60, 61, 1200):
        sequence = "".join(rng.choice(list(AMINO_ACIDS), length))
        prediction = Prediction("=a", sequence, rng.dirichlet(np.ones(8), length).astype("f"))
        (record,) = read_records(write_file(f"=a.{kind}", FORMATTERS[kind](prediction)))
        assert (record.id, record.three_states or record.labels) == (
            "=a",
            prediction.decode_states(3)[0],
        )


def test_ss2_and_horiz_match_psipred_layout():
    prediction = Prediction("a", "MK", np.array([[0.1, 0.2, 0.7], [0.02, 0.98, 0]], dtype="f"))
    assert FORMATTERS["ss2"](prediction).splitlines()[2] == "   1 M C   0.700  0.100  0.200"
    assert "\nConf: 59\nPred: CE\n  AA: MK\n" in FORMATTERS["horiz"](prediction)
    assert (
        FORMATTERS["csv"](prediction._replace(id="=1+1")).splitlines()[1].startswith("'=1+1,M,1,C")
    )


@pytest.mark.parametrize("form", ["flat", "cube", "gzip", "unpacked"])
def test_cullpdb_array_is_read(form):
    rows = [row for row in sample_rows(8, 0, 0) if "?" not in row["ss8"]]
    array = build_icml_array(rows)
    np.save("set.npy", array.reshape(-1, 700, 57).astype("f") if form == "cube" else array)
    data = Path("set.npy").read_bytes()
    Path("set.npy.gz").write_bytes(gzip.compress(data) if form == "gzip" else data)
    records = read_records("set.npy.gz" if form in ("gzip", "unpacked") else "set.npy")
    fields = ["sequence", "ss8", "pssm"]
    assert [get_fields(record, fields) for record in records] == [
        [r[f] for f in fields] for r in rows
    ]
    Path("set.npy").write_bytes(data[:-9])
    with pytest.raises(UserError, match=f"row {len(rows)}: the file is truncated"):
        read_records("set.npy")


def test_cb513_overlapping_rows_are_merged():
    rng = random.Random(0)
    parts = [make_random_chain(rng) for _ in range(20)]
    fields = ["sequence", "ss8", "pssm"]
    expected = {f: [value for part in parts for value in part[f]][:754] for f in fields}
    overlapping_rows = [{f: expected[f][start : start + 700] for f in fields} for start in (0, 54)]
    np.save("cb513.npy", build_icml_array([parts[0], *overlapping_rows]))
    _, joined = read_records("cb513.npy")
    assert [list(value) for value in get_fields(joined, fields)] == [expected[f] for f in fields]


def test_object_array_is_rejected_without_unpickling():
    np.save("set.npy", np.array([{}], dtype=object))
    with pytest.raises(UserError, match="floats of shape"):
        read_records("set.npy")
