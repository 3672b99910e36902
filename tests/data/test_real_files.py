"""Files written by other programs, compared with values that were extracted independently."""

import csv

import numpy as np
import pytest

from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.importing import import_files
from pssp_opt.data.profiles import build_single_sequence_profile
from tests.support.files import read_records
from tests.support.inputs import SHARED_DIRECTORY

FORMATS = SHARED_DIRECTORY / "formats"
pytestmark = pytest.mark.skipif(not FORMATS.is_dir(), reason=f"the samples are not in {FORMATS}")


def read_single_record(name):
    (record,) = read_records(FORMATS / name)
    return record


@pytest.mark.parametrize(
    ("name", "length", "start", "width"),
    [
        ("blastplus_narrow_inf_1GNY-A", 153, 9, 3),
        ("blastplus_narrow_leadingX_1A62", 125, 9, 3),
        ("legacy_layout_1a1xA", 108, 9, 3),
        ("blastplus_wide_4S1H_A", 287, 10, 4),
        ("blastplus_wide_5H7KA", 397, 10, 4),
        ("blastplus_wide_aaeX", 67, 10, 4),
    ],
)
def test_pssm_matches_fixed_width_columns(name, length, start, width):
    record = read_single_record(f"pssm/{name}.pssm")
    rows = (FORMATS / f"pssm/{name}.pssm").read_text().splitlines()[3 : 3 + length]
    offsets = range(start, start + 20 * width, width)
    assert record.sequence == "".join(row[6] for row in rows)
    assert record.pssm.tolist() == [
        [int(row[offset : offset + width]) for offset in offsets] for row in rows
    ]


def test_single_sequence_profile_matches_psiblast():
    record = read_single_record("pssm/blastplus_narrow_inf_1GNY-A.pssm")
    # PSI-BLAST rounds the ratios that BLOSUM62 was made from once more, on its own scale.
    assert np.abs(build_single_sequence_profile(record.sequence[:2]) - record.pssm[:2]).max() <= 1
    assert (
        build_single_sequence_profile("X").tolist()
        == read_single_record("pssm/blastplus_narrow_leadingX_1A62.pssm").pssm[:1].tolist()
    )


@pytest.mark.parametrize("name", ["aaeX", "5H7KA"])
def test_hhm_is_converted_to_pssm_scale(name):
    hhm, pssm = (
        read_single_record(f"hhm/{name}.hhm"),
        read_single_record(f"pssm/blastplus_wide_{name}.pssm"),
    )
    assert hhm.sequence == pssm.sequence
    # The two searches found different relatives, so the scores only correlate.
    assert np.corrcoef(hhm.pssm.ravel(), pssm.pssm.ravel())[0, 1] > 0.5
    assert abs(hhm.pssm.std() - pssm.pssm.std()) < 0.5
    assert abs(hhm.pssm.mean() - pssm.pssm.mean()) < 1
    if name == "aaeX":
        assert [AMINO_ACIDS[i] for i in hhm.pssm.argmax(axis=1)[[0, -1]]] == ["M", "V"]


def test_dssp_and_mmcif_of_one_structure_agree():
    names = ["dssp/1cbs.dssp", "mmcif/1cbs-dssp.cif", "mmcif/1cbs-mkdssp-4.6.1.cif"]
    ((sequence, labels),) = {
        (read_single_record(name).sequence, read_single_record(name).labels) for name in names
    }
    assert (len(sequence), sequence[:8]) == (137, "PNFSGNWK")
    assert labels.startswith("CCCCEEEEEEEEESHHHHHHHTTCCHHHHHHHHHHHTSCEEEEEEETTEEEEEEECSSC")


def test_dssp_chains_breaks_and_cysteines_are_read():
    fibril = read_records(FORMATS / "dssp/2BEG.dssp")
    assert [record.id for record in fibril] == [f"2BEG:{chain}" for chain in "ABCDE"]
    assert {record.sequence for record in fibril} == {"LVFFAEDVGSNKGAIIGLMVGGVVIA"}
    first, second = read_records(FORMATS / "dssp/1dj7.dssp")
    assert (len(first), len(second), first.labels[:5]) == (109, 73, "CHHHH")
    rows = (FORMATS / "dssp/1dj7.dssp").read_text().partition("Z-CA")[2].splitlines()[1:110]
    assert any(row[13] == "a" for row in rows)
    assert first.sequence == "".join(row[13].replace("a", "C") for row in rows)


def test_fasta_like_labels_pair_with_their_pssm():
    names = ["pssm/blastplus_wide_4S1H_A.pssm", "dssp/not_dssp_format_4S1H_A.dssp"]
    chains = import_files([FORMATS / name for name in names]).dataset.chains
    assert (chains.ids, chains.state_count, chains.n_labelled) == (["4S1H:A"], 3, 287)
    assert chains.get_labels(3)[:6].tolist() == [2, 2, 2, 2, 1, 1]


def test_ss_txt_reads_a_space_as_coil():
    records = read_records(FORMATS / "ss_txt/ss.txt")
    assert (len(records), records[0].id, len(records[0])) == (34, "101M:A", 154)
    assert (records[0].labels[:6], records[0].labels[-5:]) == ("CCCCHH", "TTCCC")
    assert all(len(record.labels) == len(record.sequence) for record in records)


def test_three_line_file_is_read():
    lines = (FORMATS / "three_line/cas3.3line.txt").read_text().split()
    records = read_records(FORMATS / "three_line/cas3.3line.txt")
    assert [f">{record.id}" for record in records] == lines[::3]
    assert [record.labels for record in records] == lines[2::3]
    assert [r.sequence for r in records] == [
        s.replace("B", "X").replace("Z", "X") for s in lines[1::3]
    ]


def test_netsurfp_labels_are_masked():
    with (FORMATS / "netsurfp/TS115_HHblits.csv").open() as file:
        rows = [[cell.split() for cell in row] for row in csv.reader(file)][1:]
    records = read_records(FORMATS / "netsurfp/TS115_HHblits.csv")
    assert [record.labels for record in records] == [
        "".join(s if float(mask) else "?" for s, mask in zip(row[2], row[3], strict=True))
        for row in rows
    ]
    assert len(records) == 115


def test_psipred_and_netsurfp_predictions_are_read():
    for name, length, start in [("example", 147, "CEEEEEEECC"), ("s4pred_1qys", 94, "CCCEEEEEEE")]:
        ss2, horiz = (
            read_single_record(f"psipred/{name}.ss2"),
            read_single_record(f"psipred/{name}.horiz"),
        )
        assert (ss2.sequence, ss2.labels) == (horiz.sequence, horiz.labels)
        assert (len(ss2), ss2.labels[:10]) == (length, start)
    first, second = read_records(FORMATS / "netsurfp/netsurfp3_output.csv")
    assert (first.id, len(first), second.id, len(second)) == ("2WNS.A.1", 197, "119L.A", 162)
    assert (first.sequence[:2], first.labels[:2], first.state_count) == ("AL", "CC", 8)
