"""Seeded property tests of the format registry: each layout is detected and read completely."""

import random
from pathlib import Path

import pytest

from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.formats.inputs import InputFiles
from pssp_opt.data.formats.registry import FORMATS, ContentKind, Format
from pssp_opt.data.importing import import_files
from pssp_opt.data.predictions import read_predictions
from pssp_opt.data.records import to_three_states, unpack_chains
from pssp_opt.utils.errors import UserError
from tests.support.files import read_records, write_file
from tests.support.layouts import LAYOUTS

VARIANTS = {
    "clean": str,
    "on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "with empty rows": lambda text: "\n" + text.replace("\n", "\n\n").removesuffix("\n\n"),
    "in lower case": str.lower,
    "from a web page": lambda text: text.replace(" ", "\xa0"),
}
# Their keywords, or DSSP's cysteines, are case-sensitive.
CASE_SENSITIVE_LAYOUTS = ("hhm", "dssp")
PREDICTIONS = ContentKind.PREDICTED | ContentKind.STATES


def make_random_chain(rng, index=0):
    # 60 and 120 residues wrap into equal lines, as a sequence and its states are.
    length = rng.choice([60, 120, rng.randint(20, 70)])
    runs = (rng.choice("CCHHEGIBTS") * rng.randint(1, 7) for _ in range(length))
    states = f"CT{''.join(runs)}"[: length - 1] + "C"
    return {
        "id": f"chain{index}",
        "sequence": "MK" + "".join(rng.choices(AMINO_ACIDS, k=length - 2)),
        "ss8": states,
        "ss3": to_three_states(states),
        "mask": "".join(rng.choices("0111", k=length)),
        "exposure": "".join(rng.choices("eb", k=length)),
        "pssm": [rng.choices(range(-16, 14), k=20) for _ in range(length)],
    }


def format_chains(name, rows):
    return LAYOUTS[name].header + "".join(map(LAYOUTS[name].write, rows))


def get_fields(record):
    values = {
        "sequence": record.sequence,
        "ss8": record.labels if record.state_count == 8 else None,
        "ss3": record.three_states if record.state_count == 8 else record.labels,
        "mask": record.mask,
        "pssm": None if record.pssm is None else record.pssm.tolist(),
    }
    return {name: value for name, value in values.items() if value}


def test_every_text_format_has_a_layout():
    names = {kind.name for kind in FORMATS if isinstance(kind, Format)}
    assert names - {layout.format for layout in LAYOUTS.values()} == {"Parquet", "CullPDB-array"}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_is_detected_and_round_trips(name):
    rng, layout = random.Random(name), LAYOUTS[name]
    for variant, transform in [*VARIANTS.items()] * 2:
        if variant == "in lower case" and name in CASE_SENSITIVE_LAYOUTS:
            continue
        rows = [
            make_random_chain(rng, n) for n in range(1 if layout.is_single else rng.randint(1, 3))
        ]
        # The name gives no hint.
        path = write_file("file", transform(format_chains(name, rows)))
        (file,) = InputFiles([path], ~ContentKind(0)).files
        assert file.format.name == layout.format, variant
        actual = [get_fields(record) for record in file.read_records()]
        if name == "hhm":
            del actual[0]["pssm"]
        assert actual == [{f: row[f] for f in layout.fields.split()} for row in rows], variant


@pytest.mark.parametrize("name", LAYOUTS)
def test_corrupt_file_is_read_or_error_names_it(name):
    rng = random.Random(name)
    content, n_rejected = format_chains(name, [make_random_chain(rng)]), 0
    for _ in range(15):
        offset = rng.randrange(len(content))
        junk = rng.choice(["", "\n", ">", '"', "-", "9" * 30, "é", "²", "\0", ",", "!", "*"])
        end = content[offset + rng.randint(0, 40) :] * rng.randint(0, 1)
        try:
            records = read_records(write_file("bad", content[:offset] + junk + end))
        except UserError as error:
            assert str(error).startswith("bad")
            n_rejected += 1
        else:
            assert all(len(r.labels or "") in (0, len(r)) for r in records)
    assert n_rejected


def test_output_directory_gives_one_prediction_and_reports_every_file():
    row = make_random_chain(random.Random(0))
    row["ss3"] = "E" + row["ss3"][1:]
    annotations = {"acc": "EMB" * 40, "diso": "**.." * 30, "tm2": "__HHH_" * 20, "ss3": row["ss3"]}
    directories = {
        "raptorx": {
            "p.all": format_chains("raptorx", [row]),
            "p.ss8": format_chains("deepcnf", [row]),
            "p.fasta": format_chains("fasta", [row]),
            "0README.txt": "An example:\n>description\nASDFASDG  #-> the sequence\n",
            "p.summary": "60\n0\n",
        }
        | {
            f"p.{kind}_simp": f">p\n{row['sequence']}\n{text}\n"
            for kind, text in annotations.items()
        },
        "porter": {f"p.fasta.ss{n}": format_chains(f"porter {n}", [row]) for n in (3, 8)},
        "scratch": {
            "out.ss": f">p\n{row['ss3']}\n",
            "out.ss8": f">p\n{row['ss8']}\n",
            "out.acc": f">p\n{'e-' * 30}\n",
            "out.acc20": ">p\n95 50 0 5\n",
        },
        "netsurfp": {
            "p.csv": format_chains("netsurfp csv", [row]),
            "0000_p/0000_p.json": format_chains("netsurfp json", [row]),
            "p.netsurfp.txt": format_chains("netsurfp text", [row | {"ss3": "H" + row["ss3"][1:]}]),
        },
        "jpred": {
            "jp_1.jnet": format_chains("jnet", [row]),
            "jp_1.concise": format_chains("concise", [row]),
            "jp_1.concise.fasta": format_chains("concise fasta", [row]),
            "jp_1.pssm": "0.11920292 0.26894142\n",
            "jp_1.align": ">QUERY\nMKV\n>hit\nM-V\n",
        },
    }
    for directory, files in directories.items():
        for name, text in files.items():
            write_file(f"{directory}/{name}", text)
        (prediction,) = read_predictions(inputs := InputFiles([directory], PREDICTIONS))
        assert prediction.three_states == row["ss3"]
        assert prediction.labels == row["ss3" if directory == "jpred" else "ss8"]
        assert prediction.sequence == (None if directory == "scratch" else row["sequence"])
        skipped = [path for paths in inputs.skipped.values() for path in paths]
        reported = [*skipped, *(file.path for file in inputs.files)]
        assert sorted(reported) == sorted(Path(directory, name) for name in files)


def test_all_strand_chain_is_ambiguous_only_in_lower_case():
    text = ">a\n---EEEEE--E---EEEEEE----EEEE--\n"
    assert read_records(write_file("a.txt", text))[0].labels.startswith("CCCEEEEECC")
    with pytest.raises(UserError, match=r"as solvent.*, or as states.*--read-as states"):
        InputFiles([write_file("a.txt", text.lower())], PREDICTIONS)
    assert len(InputFiles(["a.txt"], PREDICTIONS, ["states"]).files) == 1


def test_residue_rows_preserve_order_gaps_chains_and_splits():
    rows = ["1abc,A,9,W,E", "1abc,A,3,K,H", "1abc,A,4,V,H", "1abc,A,4A,F,T", "1abc,B,1,D,C"]
    write_file("in/ss.csv", "id,chain,resnum,aa,ss8,split\n" + "".join(f"{r},Val\n" for r in rows))
    write_file("in/all.fasta", ">1abc_A\nMMKVFNNNNWY\n>1abc_B\nDQ\n")
    dataset = import_files(["in"]).dataset
    assert [
        (r.id, r.labels, r.split) for r in unpack_chains(dataset.chains, "", dataset.splits)
    ] == [
        ("1abc:A", "??HHT????E?", "valid"),
        ("1abc:B", "C?", "valid"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,pos,aa,ss\nabc,1,M,C\nxyz,2,K,H\n", "no id column.*'gene'"),
        ("id,aa,ss\na,M,C\nb,K,H\na,V,C\n", "has non-consecutive rows"),
        ("id,pos,aa,ss\na,1,M,C\na,1,K,H\n", "residue 1 is repeated"),
        ("id,aa,ss\na,M,C\na,K,\n", "a residue has no state"),
        ("id,aa,ss,split\na,M,C,train\na,K,H,test\n", "its split is not that of"),
        ("# AA SS P(C) P(E) P(H)\n1 M C 1 0 0\n3 K C 1 0 0\n", "some of its residues have no row"),
        (">a SET=test VALIDATION=True\nMKV\n", "both for the test set and for validation"),
        (">a\nMKWVYDNRQEFPLIGHTSCAMK\n  HHHHHHHH    EEEEE\n", "a line of states where"),
        (">a SET=spare\nMKV\n", "unknown split 'spare'"),
    ],
    ids=lambda value: value[:20],
)
def test_ambiguous_content_is_rejected_with_line_and_cause(text, message):
    with pytest.raises(UserError, match=f"bad.txt, line .*{message}"):
        assert read_records(write_file("bad.txt", text))
        import_files(["bad.txt"])


def test_chains_separated_only_by_empty_rows_are_rejected():
    rows = ["K,H", "V,H", "F,T", "D,C"]
    write_file("spaced.csv", "aa,ss8\n" + "\n\n".join(rows) + "\n\n")
    (chain,) = unpack_chains(import_files(["spaced.csv"]).dataset.chains, "")
    assert (chain.sequence, chain.labels) == ("KVFD", "HHTC")
    write_file("blocks.csv", "aa,ss8\nK,H\nV,H\n,\nF,T\nD,C\n")
    with pytest.raises(UserError, match="line 5: the empty row above may end a chain"):
        import_files(["blocks.csv"])
