"""The Python calls that need no study, compared with their commands."""

import gc
import json
import sys
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pssp_opt
from pssp_opt import UserError
from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.utils.processes import pause_garbage_collection
from tests.support.commands import invoke_command

RELEASE = Path(__file__).parents[1] / "releases/0.1.0"
MODEL, OTHER = RELEASE / "models/dlbls", RELEASE / "models/oclstm"
HELD_OUT = RELEASE / "project/held-out.parquet"


@pytest.fixture(scope="module")
def model():
    return pssp_opt.load_model(MODEL)


@pytest.fixture
def frame():
    return pssp_opt.read_data(HELD_OUT)


@pytest.fixture
def chain(frame):
    return frame.iloc[0]


def test_predict_equals_command_csv(model, frame, chain):
    invoke_command("predict", MODEL, HELD_OUT, "--out", "out", "--format", "csv")
    written = pd.concat([pd.read_csv(f"out/{name}.csv") for name in frame.id], ignore_index=True)
    pd.testing.assert_frame_equal(model.predict(frame), written, atol=6e-5)
    single = model.predict(chain.sequence, pssm=chain.pssm, id=chain.id)
    pd.testing.assert_frame_equal(single, written[written.id == chain.id], atol=6e-5)


def test_predict_accepts_equivalent_sequence_and_profile_types(model, chain):
    expected, text = model.predict(chain.sequence, chain.pssm), chain.sequence
    by_letter = pd.DataFrame(chain.pssm, columns=list(AMINO_ACIDS))
    for sequence, pssm in [
        (text.lower(), chain.pssm.tolist()),
        (f" {text[:10]}\r\n{text[10:]}*\n", chain.pssm.astype(np.float32)),
        (text, pd.DataFrame(chain.pssm)),
        (text, by_letter[sorted(AMINO_ACIDS)].assign(residue=list(text))),
        (text, by_letter.rename(columns=str.lower).astype("Int64")),
        (text, pd.read_parquet(HELD_OUT).pssm[0]),
    ]:
        pd.testing.assert_frame_equal(model.predict(sequence, pssm=pssm), expected)


def insert_nan(pssm):
    invalid = pssm.astype(float)
    invalid[4, 2] = np.nan
    return invalid


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda pssm: None, "this model reads profiles"),
        (lambda pssm: pssm.T, "Transpose it"),
        (lambda pssm: pssm[1:], "a row for each residue"),
        (lambda pssm: pssm.ravel(), "has the shape"),
        (lambda pssm: np.hstack([pssm, pssm]), "only the log-odds"),
        (lambda pssm: np.ma.masked_less(pssm, 0), "missing score"),
        (insert_nan, r"\(NaN\) at residue 5"),
        (lambda pssm: 1 / (1 + np.exp(-pssm)), "not frequencies or rescaled"),
        (lambda pssm: np.abs(pssm), "many of them negative"),
        (lambda pssm: pssm.astype(int) * 100, "as PSI-BLAST writes"),
        (lambda pssm: [*pssm.tolist()[1:], [1]], "20 numbers in each"),
        (lambda pssm: pd.DataFrame(pssm).add_prefix("c"), "0 columns named A"),
        (lambda pssm: "chain.pssm", "`import_data` reads a PSSM file"),
    ],
)
def test_invalid_profile_raises_with_cause(model, chain, corrupt, cause):
    with pytest.raises(UserError, match=cause):
        model.predict(chain.sequence, pssm=corrupt(chain.pssm))


@pytest.mark.parametrize(
    ("sequence", "cause"),
    [("", "empty"), ("MK-V", "'-' at position 3"), (["MKV"], "not a list"), ("ACGT" * 5, "DNA")],
)
def test_invalid_sequence_raises_with_cause(model, chain, sequence, cause):
    with pytest.raises(UserError, match=cause):
        model.predict(sequence, pssm=chain.pssm)


def test_dataframe_and_file_give_same_dataset(frame):
    expected = json.loads(invoke_command("data", "info", HELD_OUT, "--json"))
    shuffled = frame.set_index("id").assign(note=1, pssm=[p.tolist() for p in frame.pssm])
    for data in (HELD_OUT, frame, pd.read_parquet(HELD_OUT), shuffled):
        assert pssp_opt.describe_data(data) == expected
        reread = pssp_opt.read_data(data)
        assert reread.drop(columns="pssm").equals(frame.drop(columns="pssm"))
        assert np.array_equal(np.concatenate(reread.pssm), np.concatenate(frame.pssm))


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda f: f.drop(columns="sequence"),
        lambda f: f[:0],
        lambda f: f.assign(id="same"),
        lambda f: f.assign(sequence=f.sequence + "A"),
        lambda f: f.assign(ss8=f.ss8.where(f.index != 1)),
        lambda f: f.assign(ss8=f.ss8.str.replace("C", "1")),
        lambda f: f.assign(split="holdout"),
    ],
)
def test_invalid_dataframe_and_file_raise_same_message(frame, corrupt):
    invalid = corrupt(frame.drop(columns="pssm"))
    invalid.to_parquet("invalid.parquet")
    causes = []
    for data in (invalid, "invalid.parquet"):
        with pytest.raises(UserError) as error:
            pssp_opt.describe_data(data)
        causes.append(str(error.value).partition(": ")[2])
    assert causes[0] == causes[1]


def test_split_column_is_found_in_any_case_and_in_index(tiny_file):
    frame = pssp_opt.read_data(tiny_file).drop(columns="pssm")
    for variant in (
        frame.rename(columns=str.title),
        frame.set_index(["split", "id"]),
        frame.rename(columns={"split": "Split "}).set_index("Split "),
    ):
        columns = list(variant.columns)
        assert pssp_opt.read_data(variant).equals(frame)
        assert list(variant.columns) == columns
    with pytest.raises(UserError, match="2 columns named 'split'"):
        pssp_opt.read_data(frame.assign(Split="train"))


def test_argument_of_wrong_type_raises(model, frame):
    for call in (
        lambda: pssp_opt.evaluate(frame, model),
        lambda: pssp_opt.predict(frame, "a", "b"),
    ):
        with pytest.raises(UserError, match="the model must be a directory"):
            call()
    with pytest.raises(UserError, match="at least one dataset"):
        pssp_opt.evaluate(model, [])


def test_lazy_import_leaves_user_cycles_collectable(monkeypatch):
    class Cycle:
        pass

    cycle = Cycle()
    cycle.own, reference = cycle, weakref.ref(cycle)
    with pause_garbage_collection():
        monkeypatch.setitem(sys.modules, "just_imported", sys)
    assert gc.isenabled()
    assert not any(item is cycle for item in gc.get_objects(generation=0))
    del cycle
    gc.collect()
    assert reference() is None


def test_missing_profile_error_names_chain(frame):
    with pytest.raises(UserError, match=f"chain '{frame.id[1]}': its pssm is missing"):
        pssp_opt.describe_data(frame.assign(pssm=frame.pssm.where(frame.index != 1)))


def test_scoring_calls_equal_command_json(model, frame):
    expected = json.loads(invoke_command("evaluate", MODEL, HELD_OUT, "--json"))
    assert pssp_opt.evaluate(MODEL, HELD_OUT) == expected
    scores = pssp_opt.evaluate(model, {"held-out": frame})
    assert scores == expected
    row = scores.scores_dataframe().loc["held-out"]
    assert [row.q8_low, row.q8_high] == expected["held-out"]["intervals"]["q8"]

    pssp_opt.predict(model, HELD_OUT, "out", formats="csv")
    expected = json.loads(invoke_command("score", HELD_OUT, "out", "--json"))
    assert pssp_opt.score(HELD_OUT, "out") == expected
    assert pssp_opt.score(frame, model.predict(frame))["data"] == expected["held-out"]

    expected = json.loads(invoke_command("compare", HELD_OUT, OTHER, "out", "--json"))
    assert pssp_opt.compare(HELD_OUT, [OTHER, "out"]) == expected
    compared = pssp_opt.compare(frame, {"<b>": OTHER, "loaded": model}, measures="q3")
    assert compared.tests_dataframe().difference.tolist() == [expected["tests"][0]["difference"]]
    assert "&lt;b&gt;" in compared._repr_html_()
    assert not Path("pssp-runs").exists()


def test_dataset_calls_equal_command_output(tiny_file, frame):
    invoke_command("data", "import", tiny_file, "--out", "imported.parquet")
    invoke_command("data", "split", "imported.parquet", "--out", "split.parquet", "--seed", 3)
    invoke_command(
        "data", "filter", "split.parquet", "--against", HELD_OUT, "--out", "command.parquet"
    )
    split = pssp_opt.split_data(pssp_opt.import_data(tiny_file), seed=3)
    filtered = pssp_opt.filter_data(split, "call.parquet", against=frame)
    assert Path("call.parquet").read_bytes() == Path("command.parquet").read_bytes()
    assert filtered.id.tolist() == pd.read_parquet("command.parquet").id.tolist()
    with pytest.raises(UserError, match="exists"):
        pssp_opt.import_data(tiny_file, "call.parquet")


def test_train_from_dataframe_equals_command_weights(tiny_file, capsys):
    Path("config.toml").write_text('model = "stub"\nseed = 2\n[fixed]\nfirst.epochs = 1')
    invoke_command(
        "train", "config.toml", "--data", tiny_file, "--out", "command", "--dir", "other"
    )
    data, fixed = pd.read_parquet(tiny_file), {"first": {"epochs": np.int64(1)}}
    trained = pssp_opt.train(out="call", model="stub", seed=2, fixed=fixed, data=data)
    assert trained.predict(data).equals(pssp_opt.load_model("command").predict(data))
    assert capsys.readouterr().out.count("first epoch 1/1") == 1
