import random

import pytest

from examples.example_files import format_dssp, format_pssm, list_observed_residues
from pssp_opt.data.alphabets import STATES, decode_letters
from pssp_opt.data.importing import import_files
from pssp_opt.data.parquet import read_dataset, write_dataset
from pssp_opt.utils.errors import UserError
from tests.support.files import write_file
from tests.support.inputs import sample_rows

ROWS = [row for row in sample_rows(12, 0, 0) if "?" not in row["ss8"]]


def write_profile(name, row):
    return write_file(f"in/{name}", format_pssm(row["sequence"], row["pssm"]))


def import_labels(*names, **options):
    chains = import_files(names, **options).dataset.chains
    return decode_letters(chains.labels, STATES[8])


@pytest.mark.parametrize("seed", range(20))
def test_residues_omitted_by_dssp_are_unlabelled(seed):
    rng = random.Random(seed)
    row = rng.choice(ROWS)
    omitted = {
        i for start in rng.sample(range(40), 4) for i in range(start, start + rng.randint(1, 5))
    }
    write_profile("1abc_A.pssm", row)
    write_file(
        "in/1ABC.dssp",
        format_dssp({"A": list_observed_residues(row, omitted, rng.randint(-5, 300))}),
    )
    expected = "".join("?" if i in omitted else state for i, state in enumerate(row["ss8"]))
    assert import_labels("in") == expected


def test_segment_with_ambiguous_alignment_is_unlabelled():
    write_file("in/a.fasta", ">a\nMKWYGGGGSGGGGSFDNR\n")
    residues = [(1, "M", "H"), (2, "K", "H"), (50, "G", "T"), (90, "N", "E"), (91, "R", "E")]
    write_file("in/a.dssp", format_dssp({"A": residues}))
    assert import_labels("in") == "HH" + "?" * 14 + "EE"


def test_ids_pair_across_notations_with_case_sensitive_chain_letter():
    names = {"4S1H:A": "4s1hA.pssm", "4S1H:a": "4S1H_a.fasta.pssm", "sp|P1|X": "sp_P1_X.pssm"}
    for name, row in zip(names.values(), ROWS, strict=False):
        write_profile(name, row)
    write_file(
        "in/ss.fa", "".join(f">{n}\n{r['ss8']}\n" for n, r in zip(names, ROWS, strict=False))
    )
    write_file("in/README", "Made in June.\n")
    result = import_files(["in"])
    assert result.dataset.chains.ids == list(names)
    assert result.dataset.chains.get_sequences() == [row["sequence"] for row in ROWS[:3]]
    assert "in/README" in result.summary[1]


def test_dropping_chains_requires_allow_drops_and_lists_them():
    for name, row in zip("abc", ROWS, strict=False):
        write_profile(f"{name}.pssm", row)
    mutant = ROWS[1] | {"sequence": "W" + ROWS[1]["sequence"][1:]}
    rows = {"a": ROWS[0], "b": mutant, "d": ROWS[3]}
    write_file(
        "in/ss.txt", "".join(f">{n}\n{r['sequence']}\n{r['ss8']}\n" for n, r in rows.items())
    )
    with pytest.raises(
        UserError, match=r"(?s)ss.txt, line 4.*b.pssm.*residue 1 is W.*--allow-drops"
    ):
        import_files(["in"])
    result = import_files(["in"], allow_drops=True)
    assert result.dataset.chains.ids == ["a"]
    assert {"  d at in/ss.txt, line 7", "  c at in/c.pssm, line 4"} < set(result.summary)


def test_repeated_id_error_names_both_locations():
    write_file("a.csv", "id,seq,ss3\nx,MKV,CHC\ny,MKW,CHC\nx,MKF,CCC\n")
    with pytest.raises(UserError, match=r"line 4: the id 'x' is repeated.*line 2"):
        import_files(["a.csv"])


def test_mixed_state_counts_require_states_option():
    write_file("in/three.txt", ">a\nMKVW\nCHHC\n")
    assert import_files(["in"]).dataset.chains.state_count == 3
    write_file("in/eight.txt", ">b\nMKVW\nTGBC\n>c\nMKVF\nCEEC\n")
    assert import_files(["in/eight.txt"]).dataset.chains.state_count == 8
    with pytest.raises(UserError, match="--states 3"):
        import_files(["in"])
    assert import_labels("in", state_count=3) == "CHEC" + "CEEC" + "CHHC"
    assert import_labels("in", state_count=8) == "TGBC" + "CEEC" + "CHHC"


def test_dataset_round_trips_through_import(tmp_path, tiny_file):
    original = read_dataset(tiny_file)
    write_dataset(tmp_path / "copy.parquet", import_files([tiny_file]).dataset)
    copy = read_dataset(tmp_path / "copy.parquet")
    assert copy.chains.ids == original.chains.ids
    for name, array in original.chains.get_arrays().items():
        assert (copy.chains.get_arrays()[name] == array).all()
    assert (copy.splits == original.splits).all()
    assert (copy.families == original.families).all()


def test_split_from_sequence_table_is_kept_and_auxiliary_files_are_skipped():
    rows = dict(zip(("1abc_wt", "1abc_mut"), ROWS, strict=False))
    for name, row in rows.items():
        write_profile(f"{name}.pssm", row)
        write_file(f"in/{name}.dssp", format_dssp({"A": list_observed_residues(row)}))
        write_file(f"in/{name}.a3m", f">{name}\n{row['sequence']}\n>hit\nMK--vw\n")
        write_file(f"in/{name}.out", "PSIBLAST 2.12.0+\n\n>hit\nLength=40\n")
    lines = [
        f"{n},{r['sequence']},{s}\n"
        for (n, r), s in zip(rows.items(), ("train", "test"), strict=True)
    ]
    write_file("in/splits.csv", "id,sequence,split\n" + "".join(lines))
    dataset = import_files(["in"]).dataset
    assert dict(zip(dataset.chains.ids, dataset.splits, strict=True)) == {
        "1abc_wt": "train",
        "1abc_mut": "test",
    }
