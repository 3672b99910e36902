"""Precomputed embeddings: their file layouts, their messages, and their use by studies."""

import hashlib
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

import pssp_opt
from pssp_opt import UserError
from pssp_opt.data.sources import Source
from tests.support.commands import invoke_command, read_history
from tests.support.documentation import run_example_command, write_example_files
from tests.support.inputs import sample_rows

WIDTH = 9
ROWS = sample_rows()
FIRST_ID, FIRST_LENGTH = ROWS[0]["id"], len(ROWS[0]["sequence"])
FIXED = {"conv_lstm.units": 8, "conv_lstm.epochs": 4, "conv_lstm.batch_residues": 200}
FIXED |= {"conv_lstm.learning_rate": 0.02, "conv_lstm.blocks": 1}


@pytest.fixture
def arrays():
    """Embeddings that encode the labels, so that a misaligned one shows in the score."""
    codes = np.eye(WIDTH, dtype=np.float16)
    return {row["id"]: codes[["HGIEBTSC?".index(state) for state in row["ss8"]]] for row in ROWS}


@pytest.fixture(autouse=True)
def write_inputs(isolate_test):
    pd.DataFrame(ROWS)[["id", "sequence", "ss8", "split"]].to_csv("labels.csv", index=False)
    Path("new.fasta").write_text("".join(f">{r['id']}\n{r['sequence']}\n" for r in ROWS[:3]))


def write_hdf5(path, arrays, get_key=None):
    with h5py.File(path, "w") as file:
        for index, (name, values) in enumerate(arrays.items()):
            if get_key:
                dataset = file.create_dataset(get_key(index, name), data=values, compression="gzip")
                dataset.attrs["original_id"] = name
            else:
                file[name] = values
    return path


def import_arrays(arrays, out="mine.parquet", **options):
    return pssp_opt.import_data("labels.csv", out, embeddings=write_hdf5("e.h5", arrays), **options)


def write_layout(layout, arrays):
    match layout:
        case "bio_embeddings":
            return write_hdf5("e.h5", arrays, lambda _, n: hashlib.md5(n.encode()).hexdigest())
        case "biotrainer":
            return write_hdf5("e.h5", arrays, lambda index, _: str(index))
        case "headers":
            return write_hdf5("e.hdf5", {f"sp|{k}|NAME Protein": v for k, v in arrays.items()})
        case "npz":
            np.savez_compressed("e.npz", **{k: v[None] for k, v in reversed(arrays.items())})
            return "e.npz"
    dtype = getattr(torch, layout)
    save_file({k: torch.from_numpy(v).to(dtype) for k, v in arrays.items()}, "e.safetensors")
    return "e.safetensors"


@pytest.mark.parametrize(
    "layout", ["bio_embeddings", "biotrainer", "headers", "npz", "float16", "bfloat16"]
)
def test_each_layout_gives_the_same_values_and_digest(layout, arrays):
    frame = pssp_opt.import_data("labels.csv", "a.parquet", embeddings=write_layout(layout, arrays))
    for name, values in zip(frame.id, frame.embedding, strict=True):
        np.testing.assert_array_equal(values, arrays[name])
    dtype = np.float32 if layout == "bfloat16" else np.float16
    import_arrays({name: values.astype(dtype) for name, values in arrays.items()}, "b.parquet")
    first, second = (Source.parse(f"{name}.parquet").read().chains for name in "ab")
    assert first.compute_digest() == second.compute_digest()
    assert len(list(Path().glob("embeddings-*.bin"))) == 1


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((WIDTH,), "per-protein vector"),
        ((FIRST_LENGTH + 1, WIDTH), "one special token"),
        ((FIRST_LENGTH + 2, WIDTH), r"start and end tokens.*\[1:-1\]"),
        ((FIRST_LENGTH - 5, WIDTH), "truncated"),
        ((WIDTH, FIRST_LENGTH), "transposed"),
        ((3, FIRST_LENGTH, WIDTH), "one layer's"),
    ],
)
def test_wrong_shape_is_named_with_its_chain(shape, message, arrays):
    with pytest.raises(UserError, match=f"{re.escape(repr(FIRST_ID))} has shape.*{message}"):
        import_arrays(arrays | {FIRST_ID: np.zeros(shape)})
    assert {path.name for path in Path().iterdir()} == {"labels.csv", "new.fasta", "e.h5"}


def test_missing_chain_other_width_and_invalid_files_are_named(arrays):
    last_id = ROWS[-1]["id"]
    with pytest.raises(UserError, match=f"{last_id}' has width 4, but earlier chains have width 9"):
        import_arrays(arrays | {last_id: arrays[last_id][:, :4]})
    with pytest.raises(UserError, match="NaN"):
        import_arrays(arrays | {last_id: arrays[last_id] * np.nan})
    np.savez("pickle.npz", embeddings=arrays)
    Path("cut.h5").write_bytes(Path("e.h5").read_bytes()[:2000])
    for name, message in (("pickle.npz", "is a pickle"), ("cut.h5", "damaged")):
        with pytest.raises(UserError, match=message):
            pssp_opt.import_data("labels.csv", embeddings=name)
    del arrays[FIRST_ID]
    with pytest.raises(UserError, match=f"no embedding for 1 of 50 chains: {FIRST_ID}"):
        import_arrays(arrays)
    assert list(import_arrays(arrays, allow_drops=True).id) == list(arrays)


@pytest.mark.parametrize("names", [("1DTDB", "1DTDB"), ("1dtdB", "1dtdB"), ("1dtd_B x", "1DTDB y")])
def test_two_embeddings_of_a_chain_are_duplicates_under_any_spelling(names, arrays):
    pd.read_csv("labels.csv").replace({"id": {FIRST_ID: "1DTDB"}}).to_csv("labels.csv", index=False)
    values = arrays.pop(FIRST_ID)
    files = [
        write_hdf5("a.h5", arrays | {names[0]: values}),
        write_hdf5("b.h5", {names[1]: values}),
    ]
    with pytest.raises(UserError, match=r"'1DTDB' has 2 embeddings: .* in a\.h5, .* in b\.h5"):
        pssp_opt.import_data("labels.csv", embeddings=files, allow_drops=True)


def test_overriding_inputs_drops_the_keys_of_the_removed_inputs(arrays):
    import_arrays(arrays)
    fixed = FIXED | {"conv_lstm.epochs": 1}
    pssp_opt.train(model="conv_lstm", data="mine.parquet", inputs=["embedding"], fixed=fixed)
    path = Path("model/config.toml")
    assert "embedding_width = 9" in path.read_text()
    path.write_text("language_model_bits = 8\n" + path.read_text())
    config = pssp_opt.train(path, "other", inputs=["one_hot"]).config
    assert (config.inputs, config.embedding_width) == (("one_hot",), None)
    with pytest.raises(UserError, match="embedding_width is not read"):
        pssp_opt.train(path, "rejected", inputs=["one_hot"], embedding_width=9)


def test_repeated_sequence_shares_biotrainers_one_array(arrays):
    Path("twice.fasta").write_text(
        "".join(f">{n}\n{ROWS[0]['sequence']}\n" for n in (FIRST_ID, "b"))
    )
    frame = pssp_opt.import_data("twice.fasta", embeddings=write_layout("biotrainer", arrays))
    np.testing.assert_array_equal(frame.embedding[1], arrays[FIRST_ID])


def test_split_filter_and_merge_keep_each_chains_embedding_in_one_file(arrays):
    frame = import_arrays(arrays)
    pssp_opt.split_data("mine.parquet", "other/split.parquet")
    pssp_opt.filter_data(frame, "other/filtered.parquet", against=frame[:5])
    pssp_opt.import_data(["mine.parquet:test", "mine.parquet:valid"], "other/merged.parquet")
    for stem, count in (("split", 50), ("filtered", 45), ("merged", 20)):
        result = pssp_opt.read_data(f"other/{stem}.parquet")
        assert len(result) == count
        assert all(map(np.array_equal, result.embedding, map(arrays.get, result.id)))
    (linked,) = Path("other").glob("*.bin")
    assert linked.samefile(linked.name)
    assert re.search("Embeddings +width 9", invoke_command("data", "info", "mine.parquet"))


def test_documented_example_runs_and_rejects_unsuitable_embeddings(arrays):
    write_hdf5("prott5.h5", arrays)
    outputs = list(map(run_example_command, write_example_files("embeddings.md", {})))
    assert re.search(r"^mine +10 ", outputs[-1], re.MULTILINE)
    assert len(list(Path("predictions").iterdir())) == 3
    assert "embedding of width 9" in Path("model/MODEL_CARD.md").read_text()

    model, frame = pssp_opt.load_model("model"), pssp_opt.read_data("mine.parquet")
    single = model.predict(ROWS[0]["sequence"], embedding=arrays[FIRST_ID], id=FIRST_ID)
    pd.testing.assert_frame_equal(single, model.predict(frame[:1]))
    bare = frame.drop(columns="embedding")[40:]
    scores = pssp_opt.evaluate(model, bare, embeddings="prott5.h5")["data"]
    assert scores["q8"] == model.evaluate("mine.parquet:test")["q8"]
    narrow = write_hdf5("narrow.h5", {name: values[:, :4] for name, values in arrays.items()})
    for files, message in (((), "has no embeddings"), (narrow, "width 4, but the model reads")):
        with pytest.raises(UserError, match=message):
            pssp_opt.predict(model, "new.fasta", "rejected", embeddings=files)
    assert not Path("rejected").exists()

    (stored,) = Path().glob("embeddings-*.bin")
    with stored.open("r+b") as file:
        file.write(b"altered!")
    with pytest.raises(UserError, match="truncated or altered"):
        model.evaluate("mine.parquet:train")
    stored.unlink()
    with pytest.raises(UserError, match="Keep that file beside the dataset"):
        model.evaluate("mine.parquet:test")


def test_study_compares_inputs_and_is_confirmed_and_refitted_after_a_move(arrays, monkeypatch):
    import_arrays(arrays, "project/mine.parquet")
    root = Path.cwd()
    monkeypatch.chdir("project")
    space = {"inputs": [["one_hot"], ["embedding"]]}
    pssp_opt.create_study(
        name="study",
        model="conv_lstm",
        data="mine.parquet",
        space=space,
        fixed=FIXED,
        search={"sampler": "random", "pruner": "none"},
        trials=2,
    ).run(progress=False)
    scores = {trial.params["inputs"]: trial.value for trial in read_history()}
    assert scores["embedding"] > 90 > scores["one_hot"]

    shutil.move(root / "project", root / "moved")
    monkeypatch.chdir(root / "moved")
    study = pssp_opt.load_study("study")
    study.confirm(top=1, seeds=2, folds=2, progress=False)
    model = pssp_opt.load_model(study.export("model", refit=True))
    assert model.description["test"]["mine"]["q8"] > 90
    assert "precomputed per-residue embeddings of 9 dimensions" in study.methods().text
    assert all(path.is_symlink() for path in Path("pssp-runs").rglob("*.bin"))
