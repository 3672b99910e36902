"""Intervals and paired tests of the public calls, on real chains and their point mutants."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pssp_opt
from tests.support.commands import invoke_command
from tests.support.inputs import sample_rows, strip_optional_columns, write_rows
from tests.support.releases import RELEASE

THREE_STATES = str.maketrans("GIBTS?", "HHECCC")


def get_test_rows(count=10):
    return strip_optional_columns(sample_rows(train=0, valid=0, test=count))


def add_point_mutants(rows):
    """Return four copies of each row, each with tryptophan at another position."""
    return [
        row
        | {
            "id": f"{row['id']}-{index}",
            "sequence": row["sequence"][:index] + "W" + row["sequence"][index + 1 :],
        }
        for row in rows
        for index in range(4)
    ]


def write_predictions(path, rows, seed):
    """Write three-state predictions whose errors depend only on `seed` and the unmutated chain."""
    records = []
    for row in rows:
        rng = np.random.default_rng([seed, *row["id"].partition("-")[0].encode()])
        observed = np.array(list(row["ss8"].translate(THREE_STATES)))
        is_correct = rng.random(len(observed)) < rng.uniform(0.3, 0.8)
        predicted = np.where(is_correct, observed, rng.choice(list("HEC"), len(observed)))
        records.append(f">{row['id']}\n{''.join(predicted)}\n")
    Path(path).write_text("".join(records))
    return path


def test_point_mutants_do_not_narrow_the_interval_of_evaluate():
    rows, model = get_test_rows(), pssp_opt.load_model(RELEASE / "models/oclstm")
    original = model.evaluate(write_rows(Path("original.parquet"), rows))
    mutants = model.evaluate(write_rows(Path("mutants.parquet"), add_point_mutants(rows)))
    assert np.ptp(mutants["intervals"]["q3"]) == pytest.approx(
        np.ptp(original["intervals"]["q3"]), rel=0.1
    )
    assert (mutants["chains"], mutants["families"], original["families"]) == (40, 10, 10)


def test_point_mutants_do_not_change_the_paired_tests():
    tests = []
    for name, rows in (("a", get_test_rows()), ("b", add_point_mutants(get_test_rows()))):
        predictors = [write_predictions(f"{name}{seed}.fasta", rows, seed) for seed in (1, 2)]
        data = write_rows(Path(f"{name}.parquet"), rows)
        tests += pssp_opt.compare(data, predictors, measures="q3")["tests"]
    original, mutants = tests
    assert mutants["t_test_p"] == pytest.approx(original["t_test_p"])
    assert mutants["bootstrap_p"] == pytest.approx(original["bootstrap_p"], rel=0.1)
    assert mutants["interval"] == pytest.approx(original["interval"], abs=0.3)


def test_family_column_and_homology_both_group_chains():
    rows = [row | {"family": index // 2} for index, row in enumerate(get_test_rows(8))]
    rows.append(add_point_mutants(rows[:1])[0] | {"family": 99})
    predictions = write_predictions("all.fasta", rows, seed=1)
    data = write_rows(Path("data.parquet"), rows)
    for source in (data, pd.DataFrame(rows).drop(columns="pssm")):
        assert pssp_opt.score(source, predictions)["data"]["families"] == 4
    (table_row,) = csv.DictReader(
        io.StringIO(invoke_command("score", data, predictions, "--format=csv"))
    )
    assert table_row["Families"] == "4"
    subset = write_predictions("subset.fasta", rows[1:4], seed=1)
    assert pssp_opt.score(data, subset, allow_missing=True)["data"]["families"] == 2


@pytest.mark.parametrize("construct", ["MGSSHHHHHHSSGLVPRGSH{}", "{}KLAAALEHHHHHH"])
def test_shared_expression_tag_does_not_join_families(construct):
    rows = get_test_rows()
    rows += add_point_mutants(rows[:1])
    tagged_rows = [
        {
            "id": row["id"],
            "sequence": construct.format(row["sequence"]),
            "ss8": re.sub("[A-Z]", "?", construct).format(row["ss8"]),
        }
        for row in rows
    ]
    predictions = write_predictions("p.fasta", tagged_rows, seed=1)
    assert pssp_opt.score(pd.DataFrame(tagged_rows), predictions)["data"]["families"] == 10


def test_single_family_has_no_interval_and_no_better_model(caplog):
    rows = add_point_mutants(get_test_rows(1))
    predictors = [write_predictions(f"{seed}.fasta", rows, seed) for seed in (1, 2)]
    comparison = pssp_opt.compare(write_rows(Path("data.parquet"), rows), predictors)
    (test,) = comparison["tests"]
    assert (test["interval"], test["t_test_p"], test["bootstrap_p"]) == (None, 1, 1)
    assert comparison["models"]["1.fasta"]["intervals"] == {"q3": None, "sov3": None}
    assert "has only one family, so its scores have no interval" in caplog.text


@pytest.mark.parametrize("unit", ["chain", "family", None])
def test_dominant_chain_or_family_is_reported(unit, caplog):
    first, *others = [
        {key: row[key] for key in ("id", "sequence", "ss8")} for row in get_test_rows()
    ]
    dominant_rows = {
        "chain": [first | {key: first[key] * 12 for key in ("sequence", "ss8")}],
        "family": add_point_mutants([first]),
        None: [],
    }[unit]
    rows = [*dominant_rows, *others]
    pssp_opt.score(write_rows(Path("data.parquet"), rows), write_predictions("p.fasta", rows, 1))
    if unit is None:
        assert "dominates" not in caplog.text
        return
    dominant, total = (
        sum(len(row["ss8"].replace("?", "")) for row in part) for part in (dominant_rows, rows)
    )
    assert f"One {unit} dominates data.parquet, with {dominant / total:.0%} of" in caplog.text
