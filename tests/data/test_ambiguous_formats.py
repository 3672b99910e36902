"""Files that resemble another format, and variants of known formats."""

import shutil
from pathlib import Path

import pytest

from pssp_opt.data.alphabets import STATES, decode_letters
from pssp_opt.data.importing import import_files
from pssp_opt.data.matching import match_predictions
from pssp_opt.data.records import Record, pack_records
from pssp_opt.utils.errors import UserError
from tests.support.files import CASES, import_records, read_records, write_file

SEQUENCE = "MKWVYDNRQEFPLIGHTSCAMKDNRQEFPL"
EIGHT = "CCHHHHHHTTCGGGCEEEETTEEEECBCCC"
THREE = "CCHHHHHHCCCHHHCEEEECCEEEECECCC"
PREDICTED = "CCCHHHHCCCCCCCCCEEECCCEEECCCCC"
CHAINS = pack_records(
    [Record("1abcA", "", SEQUENCE, labels=EIGHT), Record("2xyzB", "", SEQUENCE[::-1], labels=EIGHT)]
)


def match_files(*names, **options):
    return match_predictions(CHAINS, "data", names, allow_missing=True, **options)


def get_predicted_states(*names, **options):
    return decode_letters(match_files(*names, **options).predicted[3], STATES[3])


def test_labels_in_another_reduction_are_scored_only_if_explicit():
    strict = "CCHHHHHHCCCCCCCEEEECCEEEECCCCC"
    write_file("in/all.fasta", f">1abcA\n{strict}\n")
    write_file("in/results.bin", "\0")
    with pytest.raises(UserError, match=r"all.fasta may be observed.*--read-as states"):
        get_predicted_states("in")
    assert get_predicted_states("in", read_as=["states"]) == strict
    assert "Check that this is a prediction" in match_files("in/all.fasta").summary[-1]


@pytest.mark.parametrize("header", [">1abcA", f"1abcA\n{SEQUENCE}"])
def test_prediction_is_scored_beside_labels_and_unrelated_files(header):
    write_file("in/out.ss", f">1abcA\n{PREDICTED}\n")
    write_file("in/out.stdout", "Done.\n")
    write_file("in/test_labels.txt", f"{header}\n{THREE}\n")
    assert get_predicted_states("in") == PREDICTED


def test_unmarked_labels_are_imported_and_never_override_prediction():
    write_file("in/set.txt", f"1abcA\n{SEQUENCE}\n{EIGHT}\nb\nMKV\nCHC\n")
    write_file("in/run.log", "Results\n-------\n")
    assert [(r.id, r.labels) for r in import_records("in")] == [("1abcA", EIGHT), ("b", "CHC")]
    write_file("in/out.ss", f">1abcA\n{PREDICTED}\n")
    with pytest.raises(UserError, match="give different states"):
        get_predicted_states("in")
    write_file("in/out.ss", f"1abcA\n{SEQUENCE}\n{PREDICTED}\n")
    assert (get_predicted_states("in"), import_records("in")[0].labels) == (PREDICTED, EIGHT)


@pytest.mark.parametrize("column", ["pred", "Predicted SS3", "q3_pred"])
def test_table_gives_labels_to_import_and_predictions_to_score(column):
    write_file("chains.csv", f"id,seq,ss3,{column}\n1abcA,{SEQUENCE},{THREE},{PREDICTED}\n")
    rows = (
        f"1abcA,0,0,1,{','.join(cells)}\n" for cells in zip(SEQUENCE, THREE, PREDICTED, strict=True)
    )
    write_file("residues.csv", f"id,pH,pE,pC,aa,ss3,{column}\n{''.join(rows)}")
    for name in ("chains.csv", "residues.csv"):
        assert (get_predicted_states(name), import_records(name)[0].labels) == (PREDICTED, THREE)


def test_concatenated_netsurfp_tables_with_commas_in_ids_are_read():
    header = "id, seq, n, q3, p[q3_H], p[q3_E], p[q3_C]\n"
    tables = (
        header
        + "".join(
            f">{name}|Chains A, B, C,{letter},{n},{state},0.1,0.2,0.7\n"
            for n, (letter, state) in enumerate(zip(sequence, PREDICTED, strict=True), start=1)
        )
        for name, sequence in (("1ABC_1", SEQUENCE), ("2XYZ_1", SEQUENCE[::-1]))
    )
    assert get_predicted_states(write_file("out.csv", "".join(tables))) == PREDICTED * 2
    write_file("set.csv", "id,sequence\na,MKV\nid,sequence\nb,MKW\n")
    assert [r.id for r in import_records("set.csv")] == ["a", "b"]


def test_prediction_without_sequence_takes_id_from_directory():
    for name, states in (("1abc_A", PREDICTED), ("2xyzB", PREDICTED[::-1])):
        write_file(f"in/{name}/query.jnet", f"jnetpred:{','.join(states.replace('C', '-'))},\n")
        write_file(f"in/{name}/query.coils.csv", "1 M a 0.000 0.000 0.000\n")
    assert get_predicted_states("in") == PREDICTED + PREDICTED[::-1]


def test_missing_prediction_error_lists_unmatched_ids():
    with pytest.raises(UserError, match=r"have no prediction.*\n.*match no chain of data: query"):
        get_predicted_states(write_file("out.ss", f">query\n{PREDICTED}\n"))


def test_jpred_fasta_is_detected_with_rows_in_any_order():
    text = f">Lupas_21\n{'-' * 30}\n>jnetpred\n{PREDICTED}\n>QUERY\n{SEQUENCE}\n>hit\nM--\n"
    assert get_predicted_states(write_file("job.concise.fasta", text)) == PREDICTED
    assert (
        import_records(write_file("db.concise.fasta", f">a\n{SEQUENCE}\n"))[0].sequence == SEQUENCE
    )


def test_non_dssp_alphabets_are_rejected():
    write_file("burial.txt", f">1abcA\n{'-BB--B' * 5}\n")
    with pytest.raises(UserError, match="not secondary-structure states"):
        get_predicted_states("burial.txt")
    for letter in "SB":
        write_file("out.txt", f">1abcA\n{THREE.replace('E', letter)}\n")
        with pytest.raises(UserError, match="S or B for a strand"):
            get_predicted_states("out.txt")
        assert get_predicted_states("out.txt", read_as=["states"]).count("E") == 9 * (letter == "B")


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("id,aa,ss", "{n},{aa},C", "names residues, not chains"),
        ("pos,name,aa,ss", "{n},{aa}xx,{aa},C", "names residues, not chains"),
        ("source,chain,aa,ss,rsa", "1Y0{third},A,{aa},C,0.5", "no id column.*'source' to id"),
        ("id,resnum,aa,ss", "a,{fused},{aa},C", "order of its residues is ambiguous"),
    ],
)
def test_ambiguous_residue_rows_are_rejected(header, row, message):
    rows = (
        row.format(n=n, aa=letter, third=n // 10, fused=n + 1000 * (n // 10 == 1))
        for n, letter in enumerate(SEQUENCE)
    )
    with pytest.raises(UserError, match=message):
        import_records(write_file("set.csv", "\n".join([header, *rows])))


def test_flip_validation_flag_variants_are_parsed():
    write_file("a.fasta", ">a SET=train;VALIDATION=True\nMKV\n>b SET = train VALIDATION = 1\nMKW\n")
    write_file("a.csv", "sequence,set,validation,id\nMKV,train,1.0,c\nMKW,train,,d\n")
    assert [r.split for r in import_records("a.fasta", "a.csv")] == [
        "valid",
        "valid",
        "valid",
        "train",
    ]
    with pytest.raises(UserError, match="must be True or False"):
        import_records(write_file("b.fasta", ">a SET=train VALIDATION=WAHR\nMKV\n"))


@pytest.mark.parametrize("sequence", ["FVNQHLbGSHLVEALYLVcGERG", "MKdVYeNRQEFdLIGHeS"])
def test_cysteine_letters_of_later_chain_are_rejected(sequence):
    with pytest.raises(UserError, match="bonded cysteines"):
        read_records(write_file("a.fasta", f">a\n{sequence}\n"))


def test_dssp_with_non_breaking_spaces_or_truncated_chain_names_is_read():
    text = (CASES / "dssp-chain-column/complex.dssp").read_text()
    expected = [(r.id, r.labels) for r in read_records(write_file("a.dssp", text))]
    first_letters = "".join(
        f"{line[:11]}A{line[12:]}" if line[11:12] == ">" else line
        for line in text.splitlines(keepends=True)
    )
    for other in (text.replace(" ", "\xa0"), first_letters):
        assert [(r.id, r.labels) for r in read_records(write_file("a.dssp", other))] == expected
    with pytest.raises(UserError, match="its spacing or case has been changed"):
        read_records(write_file("a.dssp", text.replace(" ", "\t")))


def test_dna_in_pdb_seqres_can_be_dropped():
    shutil.copytree(CASES / "rcsb-fasta-with-dssp", "in")
    protein = Path("in/4cup.fasta").read_text().partition("\n")[2]
    write_file(
        "in/4cup.fasta", f">4cup_A mol:protein\n{protein}>4cup_D mol:na length:8\nACGTTGCA\n"
    )
    assert import_files(["in"], allow_drops=True).dataset.chains.lengths.tolist() == [117]
