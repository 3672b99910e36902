"""`predict`, `evaluate` and `score`, from input files to scores."""

import csv
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from examples.example_files import format_dssp, format_pssm, list_observed_residues
from pssp_opt import UserError, load_model, run_study
from pssp_opt.cache.directory import Cache
from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.importing import import_files
from pssp_opt.data.matching import match_predictions
from pssp_opt.data.parquet import write_dataset
from pssp_opt.data.sources import Source
from pssp_opt.export.train import train_model
from pssp_opt.inference.model_card import format_model_card
from pssp_opt.inference.prediction import predict_files
from tests.support.commands import invoke_command, run_command
from tests.support.files import CASES, read_records, write_file
from tests.support.inputs import (
    TINY,
    make_homologue,
    sample_rows,
    strip_optional_columns,
    write_rows,
    write_study,
)

ODD_IDS = ["4S1H:A", "4S1H_A", "4S1H_a", "sp|P1|X", "../x", "=1+1", "..", "<script>"]


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_file):
    directory = tmp_path_factory.mktemp("model")
    config = write_file(directory / "config.toml", 'model = "stub"\n')
    train_model(config, directory / "model", Cache(directory / "cache"), data=[tiny_file])
    return directory / "model"


@pytest.mark.skipif(not shutil.which("psiblast"), reason="BLAST+ is not installed")
def test_fasta_with_psiblast_trains_and_predicts_ss2(monkeypatch):
    monkeypatch.setenv("BLAST_USAGE_REPORT", "false")
    rng, rows = random.Random(0), [row for row in sample_rows(16, 0, 0) if "?" not in row["ss8"]]
    relatives = [
        "".join(rng.choice(AMINO_ACIDS) if rng.random() < 0.3 else a for a in row["sequence"])
        for row in rows * 4
    ]
    write_file("my db/db.fasta", "".join(f">r{n}\n{text}\n" for n, text in enumerate(relatives)))
    options = {"check": True, "capture_output": True, "cwd": "my db"}
    subprocess.run(["makeblastdb", "-in", "db.fasta", "-dbtype", "prot", "-out", "db"], **options)
    for n, row in enumerate(rows):
        write_file(f"in/p{n}.fasta", f">p{n}\n{row['sequence']}\n")
        write_file(f"in/p{n}.dssp", format_dssp({"A": list_observed_residues(row, hidden={0, 1})}))
        search = f"psiblast -db db -query ../in/p{n}.fasta -out_ascii_pssm ../in/p{n}.pssm"
        subprocess.run([*search.split(), "-num_iterations", "3", "-evalue", "0.001",
                        "-inclusion_ethresh", "0.001"], **options)  # fmt: skip
    assert f"{len(rows)} PSSM" in run_command("data", "import", "in", "--out", "set.parquet").stdout
    run_study(write_study(Path("study.toml"), "set.parquet"))
    invoke_command("export", "study", "--out", "model")

    write_file("new.fasta", f">p0\n{rows[0]['sequence']}\n>orphan\nMKWVYDNRQEFPLIGHTSCA\n")
    error_output = run_command("predict", "model", "new.fasta", "--out", "out", status=2).stderr
    assert "--blast-db" in error_output
    assert not Path("out").exists()
    result = run_command("predict", "model", "new.fasta", "--out", "out", "--blast-db", "my db/db")
    assert "1 chain(s) had no hit" in result.stderr
    assert len(read_records("out/orphan.ss2")[0].labels) == 20
    invoke_command("predict", "model", "in/p0.pssm", "--out", "direct")
    assert Path("out/p0.ss2").read_text() == Path("direct/p0.ss2").read_text()


def test_every_output_format_scores_like_model_with_unusual_ids(model):
    rows = [
        r | {"id": name}
        for name, r in zip(ODD_IDS, strip_optional_columns(sample_rows(0, 0, 8)), strict=True)
    ]
    write_rows("odd.parquet", rows)
    formats = [f"--format={name}" for name in ("ss2", "horiz", "fasta", "csv")]
    run_command("predict", model, "odd.parquet", "--out", "a/out", *formats)
    files = [path for path in Path("a").rglob("*") if path.is_file()]
    assert (
        len({str(path).lower() for path in files if path.parent.name == "out"}) == len(files) == 32
    )
    expected = load_model(model).evaluate("odd.parquet")
    for pattern in ("*.ss2", "*.horiz", "*.fasta", "*.csv", "*"):
        output = invoke_command("score", "odd.parquet", *Path("a/out").glob(pattern), "--json")
        scores = json.loads(output)["odd"]
        assert (scores["q3"], scores["sov3"]) == (expected["q3"], expected["sov3"])
        assert scores["q8"] == (expected["q8"] if pattern in ("*.csv", "*") else None)
    assert "7 of the 8" in run_command("score", "odd.parquet", files[0], status=2).stderr


def test_invalid_input_leaves_no_output_and_overwrite_needs_force(model):
    trained, rows = load_model(model), sample_rows(3, 0, 0)
    for n, row in enumerate(rows):
        last = write_file(f"in/{n}.pssm", format_pssm(row["sequence"], row["pssm"]))
    predict_files(trained, ["in"], Path("out"))
    with pytest.raises(UserError, match="--force"):
        predict_files(trained, ["in"], Path("out"))
    last.write_text(last.read_text()[:2000])
    with pytest.raises(UserError, match=r"2.pssm, line \d+.*truncated"):
        predict_files(trained, ["in"], Path("none"))
    assert not Path("none").exists()


def test_evaluate_counts_relatives_and_scores_unrelated_chains(model):
    rows = strip_optional_columns(sample_rows())
    write_rows("mixed.parquet", [rows[0], make_homologue(rows[1]), *rows[40:]])
    write_rows("clean.parquet", rows[40:])
    output = invoke_command("evaluate", model, "mixed.parquet", "clean.parquet", "--json")
    mixed, clean = json.loads(output).values()
    assert (mixed["related"], mixed["duplicates"], clean["related"]) == (2, 1, 0)
    assert mixed["unrelated"]["q8"] == clean["q8"] != mixed["q8"]
    assert not Path("pssp-runs").exists()
    assert find_files_with_sequences(model) == []


def test_export_top_writes_cards_and_omits_sequences_by_default(tiny_file):
    data = shutil.copy(tiny_file, "data.parquet")
    history = run_study(write_study(Path("study.toml"), data, trials=3)).history
    invoke_command("export", "study", "--top", 2, "--out", "top")
    best = sorted(history, key=lambda trial: -trial.value)[:2]
    table = json.loads(Path("top/top.json").read_text())
    assert [(row["trial"], row["score"]) for row in table] == [(a.number, a.value) for a in best]
    with Path("top/top.csv").open() as file:
        assert [float(row["score"]) for row in csv.DictReader(file)] == [a.value for a in best]
    assert load_model("top/rank-2").evaluate(f"{tiny_file}:valid")["q8"] == best[1].value
    card = Path("top/rank-1/MODEL_CARD.md").read_text()
    assert all(text in card for text in ("30 training chains", f"{best[0].value:.2f}", "torch"))

    invoke_command("export", "study", "--out", "top/rank-1", "--no-sequences", "--force")
    sequence = sample_rows()[0]["sequence"].encode()
    assert not any(sequence in path.read_bytes() for path in Path("top/rank-1").iterdir())
    Path(data).unlink()
    assert load_model("top/rank-1").evaluate(f"{tiny_file}:test")["related"] == 0
    assert load_model("top/rank-1").evaluate(f"{tiny_file}:valid")["duplicates"] == 10

    assert "It holds the training sequences" in invoke_command(
        "export", "study", "--out=a", "--with-sequences"
    )
    assert sequence in Path("a/training.fasta").read_bytes().replace(b"\n", b"")
    assert "sequences" not in invoke_command("export", "study", "--out=a", "--force")
    assert not find_files_with_sequences("top") + find_files_with_sequences("a")


def find_files_with_sequences(directory):
    fragments = [row["sequence"][:20].encode() for row in sample_rows()]
    contents = {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}
    return [path for path, data in contents.items() if any(part in data for part in fragments)]


def test_relatives_are_counted_without_sequences_in_model_directory():
    def count_relatives(model_directory):
        return load_model(model_directory).evaluate("mixed.parquet")["related"]

    rows = sample_rows()
    write_rows(
        "mixed.parquet", strip_optional_columns([rows[0], make_homologue(rows[31]), *rows[40:]])
    )
    config = write_file("config.toml", 'model = "stub"\n')
    arguments = ("train", config, "--data", write_rows("data.parquet", rows))
    invoke_command(*arguments, "--out", "private")
    invoke_command(*arguments, "--out", "public", "--with-sequences")
    assert find_files_with_sequences("private") == []
    assert find_files_with_sequences("public") == [Path("public/training.fasta")]
    Path("data.parquet").rename("moved.parquet")
    assert count_relatives("private") == 2
    Path("moved.parquet").rename("data.parquet")
    shutil.rmtree("pssp-runs")
    assert count_relatives("private") == 2
    assert not Path("pssp-runs").exists()
    write_rows("data.parquet", rows[1:])
    assert (count_relatives("private"), count_relatives("public")) == (None, 2)
    Path("data.parquet").unlink()
    assert (count_relatives("private"), count_relatives("public")) == (None, 2)


def test_model_card_names_profile_program_only_if_known(model):
    assert "PSI-BLAST" not in (card := (model / "MODEL_CARD.md").read_text())
    assert "The training profiles came with the training files" in card
    trained = load_model(model)
    card = format_model_card(trained.config, trained.description, {"train": ["sample"]})
    assert "The training profiles were converted from HHblits" in card


@pytest.mark.skipif(not shutil.which("psiblast"), reason="BLAST+ is not installed")
def test_all_x_sequence_is_predicted_with_blast_database(model, caplog, monkeypatch):
    monkeypatch.setenv("BLAST_USAGE_REPORT", "false")
    sequence = sample_rows()[0]["sequence"]
    write_file("db.fasta", f">target\n{sequence}\n")
    subprocess.run(["makeblastdb", "-in", "db.fasta", "-dbtype", "prot", "-out", "db"], check=True)
    write_file("new.fasta", f">unknown\n{'X' * 30}\n>rare\nUBZX\n>protein\n{sequence}\n")
    invoke_command("predict", model, "new.fasta", "--out", "out", "--blast-db", "db")
    assert {r.id: len(r.labels) for r in read_records("out")} == {
        "unknown": 30,
        "rare": 4,
        "protein": len(sequence),
    }
    assert "2 chain(s) had no hit" in caplog.text


def test_three_state_data_trains_only_three_state_models(tiny_file, model):
    write_dataset(Path("three.parquet"), import_files([tiny_file], state_count=3).dataset)
    with pytest.raises(UserError, match=r"three.parquet: it has only three states"):
        run_study(write_study(Path("study.toml"), "three.parquet"))
    studies = [
        run_study(write_study(Path(f"{name}.toml"), data, top={"states": 3}, trials=1))
        for name, data in (("three", "three.parquet"), ("eight", tiny_file))
    ]
    assert studies[0].best.value == studies[1].best.value
    scores = load_model(model).evaluate("three.parquet:test")
    assert scores["q8"] is None
    assert np.isclose(scores["q3"], load_model(model).evaluate(f"{tiny_file}:test")["q3"])


def test_score_ignores_labels_and_first_pass_files(tiny_file):
    row = sample_rows()[0]
    write_file("out/a.dssp", format_dssp({"A": list_observed_residues(row)}))
    write_file("out/labels.fasta", f">{row['id']}\n{row['ss8']}\n")
    for suffix, state in (("ss2", "C"), ("ss", "H")):
        lines = (f"{n} {a} {state} 0.5 0.5 0.0\n" for n, a in enumerate(row["sequence"], start=1))
        write_file(f"out/a.{suffix}", "".join(lines))
    matched = match_predictions(
        Source(tiny_file).read().chains, "tiny", ["out"], allow_missing=True
    )
    assert (matched.chains.ids, set(matched.predicted[3])) == ([row["id"]], {2})


def test_predict_keeps_duplicates_and_protects_inputs(tiny_file, cache):
    config = write_file("config.toml", 'model = "dcrnn"\ninputs = ["one_hot"]\n')
    train_model(config, Path("m"), cache, data=[tiny_file], changes=TINY["dcrnn"])
    trained, row = load_model("m"), sample_rows()[0]
    write_file("in/A.pssm", format_pssm(row["sequence"], row["pssm"]))
    write_file("in/A.fasta", f">A\n{row['sequence']}\n>B\n{row['sequence']}\n")
    write_file("in/old.fasta", ">C\nCCCCHHHHHHHHCCCEEEECC\n")
    predict_files(trained, ["in"], Path("out"))
    assert sorted(path.name for path in Path("out").iterdir()) == ["A.ss2", "B.ss2"]
    with pytest.raises(UserError, match="one of the inputs"):
        predict_files(trained, ["out/../in"], Path("in"), ["fasta"], force=True)

    for name, length in (("halved", 120), ("refused", 321)):
        invoke_command("predict", "m", CASES / f"fasta-read-as-states/{name}.fasta", "--out", name)
        assert [len(record) for record in read_records(name)] == [length]


def test_predict_lists_skipped_inputs(model):
    shutil.copytree(CASES / "predict-folder-skips-silently/profiles", "in")
    write_file("in/notes", "Made in June.\n")
    output = invoke_command("predict", model, "in", "--out", "one")
    assert "Wrote 1 chain(s)" in output
    assert re.search(r"Skipped 1 chain.*MMseqs2.*in/b.profile", output)
    assert "Skipped 1 file(s), in no known format: in/notes" in output
    shutil.copy(CASES / "mmseqs-pssm/q.fasta", "in")
    assert "Wrote 2 chain(s)" in invoke_command("predict", model, "in", "--out", "two")
    assert len(read_records("two/1Y02A.ss2")[0]) == 58
