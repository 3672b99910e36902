"""Real-world input files, compared with results that were computed independently."""

import json
import shutil
from pathlib import Path

import pytest

from pssp_opt.utils.errors import UserError
from tests.support.commands import invoke_command
from tests.support.files import CASES, import_records, read_records, write_file

FRAGMENTS = [
    (
        "SMSVKKPKRDDSKDLALCSMILTEMETHEDAWPFLLPVNLKLVPG",
        "CTTCCCCCCCCTTHHHHHHHHHHHHHHSTTCGGGSSCCCTTTSCC",
    ),
    (
        "FSTIREKLSSGQYPNLETFALDVRLVFDNCETFNEDDSDIGRAGH",
        "CHHHHHHHHTTCCCSHHHHHHHHHHHHHHHHHHSCSSSHHHHHHC",
    ),
]
BROMODOMAIN = (
    "CTTCCCCCCCCTTHHHHHHHHHHHHHHSTTCGGGSSCCCTTTSTTHHHHCSSCCCHHHHHHHHHTTCCCSHHHHHHHHHHHHHHHHHH"
    "SCSSSHHHHHHHHHHHHHHHHHHHHHC??"
)


def copy_case(case):
    shutil.copytree(CASES / case, ".", dirs_exist_ok=True)


def replace_in_file(name, old, new):
    text = Path(name).read_text()
    assert old in text
    write_file(name, text.replace(old, new))


def compute_scores(*predictions):
    result = json.loads(invoke_command("score", "data.parquet", *predictions, "--json"))["data"]
    return [result[name] and round(result[name], 2) for name in ("q3", "q8")]


@pytest.mark.parametrize(
    ("case", "directory", "q3", "q8"),
    [
        ("folder-scores-labels", "pred", 80.00, None),
        ("jpred-jnet", "pred", 85.62, None),
        ("other-predictors", "spider2", 85.62, None),
        ("other-predictors", "spot1d-lm", 85.62, 75.00),
        ("other-predictors", "netsurfp-json", 85.62, 75.00),
        ("other-predictors", "s4pred-conf", 85.62, None),
        ("other-predictors", "counted-ss", 85.62, None),
        ("q8-lost-plain-chain", "pred", 88.12, 77.50),
        ("spinex", "pred", 82.50, None),
        ("ss3-with-ss8", "pred", 86.25, 78.75),
        ("sspro4", "pred", 85.00, None),
        ("tool-output-folder", "pred", 80.62, 71.88),
    ],
)
def test_score_reads_predictor_output_directory(case, directory, q3, q8):
    copy_case(f"score-{case}")
    assert compute_scores(directory) == [q3, q8]


def test_compare_reads_output_directories_and_logs_formats(caplog):
    copy_case("score-tool-output-folder")
    jpred = CASES / "score-jpred-jnet/pred"
    with caplog.at_level("INFO", "pssp_opt"):
        models = json.loads(invoke_command("compare", "data.parquet", "pred", jpred, "--json"))[
            "models"
        ]
    assert [round(model["q3"], 2) for model in models.values()] == [80.62, 85.62]
    assert "pred: Read 6 DeepCNF file(s)." in caplog.messages
    assert "Skipped 3 file(s), solvent accessibility" in caplog.text
    assert f"{jpred}: Read 3 JPred file(s)." in caplog.messages


@pytest.mark.parametrize("name", ["out.acc", "out.txt"])
@pytest.mark.parametrize("case", [str, str.upper])
def test_accessibility_is_rejected_for_any_name_and_case(name, case):
    copy_case("score-accessibility-as-states")
    write_file(name, case(Path("out.acc").read_text()))
    with pytest.raises(UserError, match="not secondary-structure states"):
        compute_scores(name)


def test_observed_states_beside_unreadable_prediction_are_rejected():
    copy_case("score-folder-scores-labels")
    for path in Path("pred").glob("*.jnet"):
        write_file(path.with_suffix(".new"), "A layout that nobody knows.\n")
        path.unlink()
    with pytest.raises(UserError, match=r"(?s)no predicted states.*1Y02A.new.*1Y02A.dssp"):
        compute_scores("pred")
    for path in Path("pred").glob("*.dssp"):
        path.rename(path.with_suffix(".txt"))
    with pytest.raises(UserError, match="equal the observed ones"):
        compute_scores("pred")
    assert compute_scores(*Path("pred").glob("*.txt")) == [100, None]
    replace_in_file("pred/1Y02A.txt", "--EE", "----")
    with pytest.raises(UserError, match=r"1Y02A.txt.* may be observed.*1Y02A.new"):
        compute_scores("pred")


def test_conflicting_predictors_are_rejected():
    copy_case("score-spinex")
    for other in ("jpred-jnet", "q8-lost-plain-chain"):
        with pytest.raises(UserError, match="give different states for '1Y02A'"):
            compute_scores("pred", CASES / f"score-{other}/pred")


def test_q8_is_none_if_a_chain_has_only_three_states():
    copy_case("score-ss3-with-ss8")
    write_file("pred/out.ss8", Path("pred/out.ss8").read_text().partition(">2Q8VB")[0])
    assert compute_scores("pred") == [86.25, None]


def test_import_reads_table_of_residue_rows():
    assert {r.id: r.labels for r in import_records(CASES / "csv-row-per-residue/dataset.csv")} == {
        "1Y02A": "CCEEHHHHHHHHTTTCHHHHHTSCHHHHHHHHHHTTCCCTTCCSHHHHHHHHHHTCCC",
        "2P64A": "CCHHHHHHHHHHHHHTTSCHHHHHHHHHHHHHTSCHHHHHHHHHHHGGGTC",
        "2Q8VB": "CCCTTTHHHHHHHHHHTTCCHHHHHHHHHHHHHHHHHHHHHHHHHHHCCCC",
    }


@pytest.mark.parametrize(
    ("case", "second"), [("dssp-chain-column", "AB"), ("dssp-long-chain-names-merged", "A#2")]
)
def test_dssp_chains_with_long_names_are_separate(case, second):
    chains = import_records(CASES / case / "complex.dssp")
    assert [(r.sequence, r.labels) for r in chains] == FRAGMENTS
    assert [r.id for r in chains] == ["complex:A", f"complex:{second}"]


def test_mmcif_chain_without_backbone_is_unlabelled():
    chains = import_records(CASES / "mmcif-ca-only-chain-coil/model.cif")
    assert [r.labels for r in chains] == [FRAGMENTS[0][1], "?" * 45]


def test_import_applies_flip_splits_and_masks():
    copy_case("flip-split-and-mask")
    names = ["sequences.fasta", "sampled.fasta"]
    for paths, n_labelled in ((names, 353), ([*names, "mask.fasta"], 314)):
        chains = import_records(*paths)
        assert [r.split for r in chains] == ["train", "train", "valid", "test", "train", "test"]
        assert sum(len(r.labels.replace("?", "")) for r in chains) == n_labelled
    replace_in_file("mask.fasta", ">3GNAA", ">other")
    with pytest.raises(UserError, match=r"no matching mask:\n  3GNAA"):
        import_records(".")
    write_file("mask.fasta", ">1Y02A\n11" + "0" * 56 + "\n")
    with pytest.raises(UserError, match="swap 0 and 1"):
        import_records(".")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("set.npz", "NumPy archive.*NetSurfP"),
        ("set.json.gz", "JSON, such as TAPE"),
        ("model.pdb", "PDB file.*Run mkdssp"),
        ("msa.a3m", "alignment.*hhmake"),
        ("model.stride", "STRIDE's output"),
    ],
)
def test_unsupported_format_is_named_in_error(name, message):
    path = CASES / "messages-wrong-cause" / name
    renamed = shutil.copy(path, "renamed.gz" if name.endswith(".gz") else "renamed")
    for candidate in (path, renamed):
        with pytest.raises(UserError, match=message):
            import_records(candidate)


@pytest.mark.filterwarnings("error")
def test_python_2_array_is_read_without_warning():
    (chain,) = import_records(CASES / "messages-wrong-cause/python2.npy.gz")
    assert (len(chain), chain.sequence[:6]) == (58, "PRLCLL")


def test_mmseqs2_profile_takes_sequence_from_fasta():
    copy_case("mmseqs-pssm")
    (chain,) = import_records("q.pssm", "q.fasta")
    assert (chain.id, chain.sequence) == ("1Y02A", read_records("q.fasta")[0].sequence)
    first = [-2, -4, -2, -1, -3, -3, -2, -2, -3, -3, -4, -2, -3, -4, 8, -1, -2, -4, -4, -3]
    assert chain.pssm[0].tolist() == first
    with pytest.raises(UserError, match="MMseqs2's profiles hold no sequence"):
        import_records("q.pssm")
    write_file("q.fasta", f">1Y02A\n{chain.sequence[::-1]}\n")
    with pytest.raises(UserError, match="no given sequence matches"):
        import_records("q.pssm", "q.fasta")


def test_mmseqs2_profile_matching_two_sequences_requires_lookup_file():
    copy_case("mmseqs-pssm")
    sequence = read_records("q.fasta")[0].sequence
    write_file("both.fasta", f">mutant\nW{sequence[1:]}\n>wild\n{sequence}\n")
    with pytest.raises(UserError, match="several match"):
        import_records("q.pssm", "both.fasta")
    write_file("q.lookup", "0\twild\t0\n1\tmutant\t0\n")
    assert [r.id for r in import_records("q.pssm", "both.fasta", allow_drops=True)] == ["wild"]


def test_pssm_stop_row_is_dropped():
    (chain,) = import_records(CASES / "pssm-stop-row")
    assert chain.sequence == "AASYEKEKELCVKYFEQWSESDQVEFVEHLISQMCHYQHGHINSYLKPMLQ"
    assert chain.pssm[[0, -1]].tolist() == [
        [5, -2, -2, -3, -1, -2, -2, -1, -3, -2, -2, -2, -2, -3, -2, 1, 1, -4, -3, 0],
        [-2, 1, -1, -2, -4, 8, 1, -3, -1, -4, -4, 0, -2, -5, -3, -1, -2, -3, -3, -4],
    ]


@pytest.mark.parametrize(
    "header",
    [
        "4CUP_1|Chain A|",
        "4CUP_1|Chains B, C[auth A]|",
        "4CUP:A|PDBID|CHAIN|",
        "pdb|4cup|B A",
        "4cup_A mol:protein length:117",
        "bromodomain",
    ],
)
def test_pdb_fasta_pairs_with_dssp_file(header):
    copy_case("rcsb-fasta-with-dssp")
    replace_in_file("4cup.fasta", "4CUP_1|Chain A|A protein|An organism (1)", header)
    assert [r.labels for r in import_records(".")] == [BROMODOMAIN]


def test_pdb_sequence_pairs_with_all_its_chains_and_dna_is_dropped():
    copy_case("rcsb-fasta-with-dssp")
    replace_in_file(
        "4cup.fasta", ">4CUP_1|Chain A|", ">4CUP_2|Chain D|DNA\nACGTTGCA\n>4CUP_1|Chains A, B|"
    )
    rows = Path("4cup.dssp").read_text().partition("Z-CA\n")[2].splitlines()
    with Path("4cup.dssp").open("a") as file:
        file.writelines(f"{row[:11]}B{row[12:]}\n" for row in rows)
    with pytest.raises(UserError, match="it is a nucleic acid"):
        import_records(".")
    chains = import_records(".", allow_drops=True)
    assert {r.id: r.labels for r in chains} == {"4CUP:A": BROMODOMAIN, "4CUP:B": BROMODOMAIN}


def test_dssp_lower_case_pairs_are_read_as_cysteines():
    copy_case("threeline-disulphide-letters")
    (chain,) = import_records(".")
    assert chain.sequence == "TTCCPSIVARSNFNVCRLPGTPEAICATYTGCIIIPGATCPGDYAN"
    replace_in_file("labels.3line.txt", "TTab", "TTaC")
    with pytest.raises(UserError, match="lower-case letters among capitals"):
        import_records(".")


def test_ambiguous_fasta_requires_read_as():
    path = CASES / "fasta-read-as-states/halved.fasta"
    with pytest.raises(UserError, match=r"as three-line, or as FASTA.*--read-as fasta"):
        import_records(path)
    assert len(import_records(path, read_as=["three-line"])[0]) == 60
    output = invoke_command("data", "import", path, "--read-as", "FASTA", "--out", "out.parquet")
    assert "Read 1 FASTA file(s)." in output
    assert len(import_records("out.parquet")[0]) == 120
