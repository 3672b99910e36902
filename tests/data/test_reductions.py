"""Labels in another reduction from eight states to three, on the sample's test chains."""

import random
import re

import pandas as pd
import pytest

import pssp_opt
from pssp_opt.utils.errors import UserError
from tests.support.files import write_file

# What G, I and B map to.
REDUCTIONS = ["HHE", "CCC", "HCE", "HHC"]


def reduce_states(eight_states, reduction):
    return eight_states.translate(str.maketrans("GIBTS", reduction + "CC"))


@pytest.fixture(scope="module")
def chains():
    frame = pssp_opt.read_data("sample:test")[["id", "sequence", "ss8"]]
    return frame[~frame["ss8"].str.contains("?", regex=False)].head(40)


def score_directory(chains, reduction, predictions):
    entries = (f">{i}\n{states}\n" for i, states in zip(chains["id"], predictions, strict=True))
    write_file("output/all.fasta", "".join(entries))
    labels = [reduce_states(states, reduction) for states in chains["ss8"]]
    return pssp_opt.score(chains.drop(columns="ss8").assign(ss3=labels), "output")["data"]["q3"]


@pytest.mark.parametrize(
    ("in_dataset", "in_file"), [("HHE", "CCC"), ("CCC", "HHE"), ("HCE", "CCC")]
)
def test_observed_labels_are_not_scored_on_three_state_dataset(chains, in_dataset, in_file):
    observed = [reduce_states(states, in_file) for states in chains["ss8"]]
    with pytest.raises(UserError, match=r"all\.fasta may be observed ones"):
        score_directory(chains, in_dataset, observed)


def test_accurate_prediction_is_scored_on_three_state_dataset(chains):
    """The prediction misses every G, I and B, and moves a third of the segment boundaries."""
    generator = random.Random(0)

    def move_boundary(match):
        return generator.choice([match[0]] * 4 + [match[1] * 2, match[2] * 2])

    predictions = [
        re.sub(r"(.)(?!\1)(.)", move_boundary, reduce_states(states, "CCC"))
        for states in chains["ss8"]
    ]
    assert 88 < score_directory(chains, "HHE", predictions) < 92


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_consistent_state_columns_are_imported(chains, reduction):
    frame = chains.assign(ss3=[reduce_states(states, reduction) for states in chains["ss8"]])
    frame.to_csv("set.csv", index=False)
    frame.to_parquet("set.parquet")
    for name in ("set.csv", "set.parquet"):
        assert pssp_opt.import_data(name)["ss8"].tolist() == chains["ss8"].tolist()


@pytest.mark.parametrize(
    ("three_states", "message"),
    [
        ("CHHECCC", r"disagree at 1 residue\(s\), first at position 4 \(H and E\)"),
        ("CHHHHEC", r"disagree at 1 residue\(s\), first at position 5 \(T and H\)"),
        ("CHHHCE", "7 .* but .*6"),
    ],
)
def test_contradictory_state_columns_are_rejected(three_states, message):
    frame = pd.DataFrame(
        [{"id": "a", "sequence": "MKVWYDN", "ss8": "CHHHTBC", "ss3": three_states}]
    )
    frame.rename(columns={"ss8": "dssp8", "ss3": "dssp3"}).to_csv("set.csv", index=False)
    frame.to_parquet("set.parquet")
    with pytest.raises(UserError, match=f"set.csv, line 2.*{message}"):
        pssp_opt.import_data("set.csv")
    for data in ("set.parquet", frame):
        with pytest.raises(UserError, match=f"chain 'a'.*{message}"):
            pssp_opt.describe_data(data)


def test_contradictory_state_columns_in_residue_rows_are_rejected():
    write_file("set.csv", "id,aa,dssp3,dssp8\na,M,C,C\na,K,E,H\na,V,C,T\n")
    with pytest.raises(UserError, match="first at position 2"):
        pssp_opt.import_data("set.csv")
