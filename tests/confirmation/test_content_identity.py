"""Test sets, confirmations, language models and files are identified by their content."""

import json
import shutil
from pathlib import Path

import optuna
import pytest

from pssp_opt import UserError, confirm_study, load_model, run_study
from pssp_opt.config.documents import read_document
from tests.support.commands import invoke_command, read_history, run_command
from tests.support.inputs import (
    make_homologue,
    sample_rows,
    strip_optional_columns,
    write_rows,
    write_study,
)

STUDY = Path("study.toml")
SMALLEST_ESM = "facebook/esm2_t6_8M_UR50D"
COMPARED_KEYS = ("chains", "q3", "q8", "related", "duplicates", "unrelated")


def get_unseen_rows(first, count):
    """Return chains that are not in `tiny_file`."""
    return strip_optional_columns(sample_rows(0, 0, 10 + first + count, max_length=70))[
        10 + first :
    ]


def run_confirm(*options):
    return json.loads(
        invoke_command("confirm", "study", "--top=1", "--seeds=2", "--json", *options)
    )


def assert_equals_evaluate(scores, data):
    invoke_command("export", "study", "--out", "model", "--force")
    expected = load_model("model").evaluate(data)
    assert {key: scores[key] for key in COMPARED_KEYS} == {
        key: expected[key] for key in COMPARED_KEYS
    }


def test_changed_test_sets_are_rescored_with_relative_counts(tiny_file):
    training_rows = strip_optional_columns(sample_rows())
    # The first test set excludes a homologue from training, so the data depends on it.
    write_rows("held.parquet", [*get_unseen_rows(0, 5), make_homologue(training_rows[0])])
    run_study(write_study(STUDY, tiny_file, trials=1), changes={"data.test": "held.parquet"})
    first = run_confirm()["test"]["held"]
    assert (first["chains"], first["related"]) == (6, 0)

    write_rows(
        "held.parquet", [*get_unseen_rows(5, 6), training_rows[1], make_homologue(training_rows[2])]
    )
    invoke_command("export", "study", "--out", "model")
    assert load_model("model").description["test"].keys() == {"tiny"}
    replaced = run_confirm()["test"]["held"]
    assert (replaced["chains"], replaced["related"], replaced["unrelated"]["chains"]) == (8, 2, 6)
    assert_equals_evaluate(replaced, "held.parquet")
    card = Path("model/MODEL_CARD.md").read_text()
    assert "| Test: held | 8 | 2 |" in card
    assert f"| Test: held, unrelated | 6 | 0 | {replaced['unrelated']['q3']:.2f} " in card

    write_rows("later.parquet", [*get_unseen_rows(11, 4), make_homologue(training_rows[3])])
    later = run_confirm("--test", "later.parquet")["test"]["later"]
    assert later["related"] == 1
    assert_equals_evaluate(later, "later.parquet")
    assert run_confirm()["test"]["later"] == later
    for corrupt in (lambda path: path.write_text("corrupt"), Path.unlink):
        corrupt(Path("later.parquet"))
        assert run_confirm()["test"]["later"] == later

    Path("sets").mkdir()
    Path("held.parquet").rename("sets/held.parquet")
    assert run_confirm("--test", "sets/held.parquet")["test"]["held"]["q8"] == replaced["q8"]
    invoke_command("export", "study", "--out", "model", "--force")
    assert read_document("model/config.toml").sources.test[0].path.exists()
    with pytest.raises(UserError, match="is a confirmation"):
        invoke_command("export", "study.confirm-1", "--out", "rejected")

    output = invoke_command("confirm", "study", "--top=1", "--seeds=2")
    invoke_command("report", "study", "--out", "report.html")
    for text in (output, Path("report.html").read_text()):
        assert "held, unrelated" in text
        assert f"{replaced['unrelated']['q8']:.2f} [" in text
    assert len(read_history("study.confirm-1")) == 2
    assert not read_history("study.confirm-2")


def test_release_0_1_0_confirmation_keeps_added_test_set(tiny_file):
    run_study(write_study(STUDY, tiny_file, trials=1))
    write_rows("later.parquet", get_unseen_rows(0, 4))
    expected = run_confirm("--test", "later.parquet")["test"]
    database = optuna.storages.RDBStorage("sqlite:///pssp-runs/studies.db")
    study_id = database.get_study_id_from_name("study.confirm-1")
    stored = database.get_study_system_attrs(study_id)
    definition, origin = stored["pssp_opt"]["definition"], stored["pssp_opt.origin"]
    definition |= {"top": definition.pop("task"), "test_sets": ["later", "tiny"]}
    origin["sources"]["test"] = origin.pop("added_tests")
    stored["pssp_opt"] = {
        "uid": stored["pssp_opt"]["uid"],
        "definition": definition,
        "origin": origin,
    }
    stored["pssp_opt.trials"] = origin["limits"]["trials"]
    for key, value in stored.items():
        database.set_study_system_attr(study_id, key, value)
    with database.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE pssp_format SET version = 1")
    assert run_confirm()["test"] == expected


@pytest.mark.slow
def test_recreated_study_gets_own_confirmation(storage, tiny_file):
    for rates in ([0.03, 0.031], [0.05, 0.051]):
        space = {"first.learning_rate": rates}
        run_study(write_study(STUDY, tiny_file, space=space, sampler="grid", trials=1))
        result = confirm_study("study", seeds=2)
        invoke_command("export", "study", "--out", "model", "--force")
        optuna.delete_study(study_name="study", storage=storage)
    model = load_model("model")
    assert model.config.settings["first"].learning_rate == 0.05
    assert model.evaluate(f"{tiny_file}:valid")["q8"] == result["winner"]["scores"][0]


def test_local_copy_from_init_overrides_builtin_study():
    invoke_command("init", "conv-lstm")
    copy = Path("conv-lstm.toml")
    assert "pssp-opt run conv-lstm.toml --data" in copy.read_text()
    copy.write_text(copy.read_text().replace('units" = 32', 'units" = 5'))
    assert read_document("conv-lstm").fixed["conv_lstm.units"] == 5
    assert (
        "./conv-lstm.toml, and not the built-in" in run_command("run", "conv-lstm", status=2).stderr
    )


@pytest.mark.slow
def test_moved_project_resumes(tiny_file, monkeypatch, tmp_path):
    from transformers import AutoModel, AutoTokenizer

    Path("old-path").mkdir()
    monkeypatch.chdir("old-path")
    shutil.copy(tiny_file, "data.parquet")
    write_rows("held.parquet", get_unseen_rows(0, 5))
    for part in (AutoModel, AutoTokenizer):
        part.from_pretrained(SMALLEST_ESM).save_pretrained("esm")
    top = {"inputs": ["esm"], "language_model": "esm", "last_stage": "blstm"}
    space = {"blstm.units": [16, 24]}
    write_study(STUDY, "data.parquet", model="dlbls_ss", space=space, top=top, trials=1)
    test_override = {"data.test": "held.parquet"}
    first = run_study(STUDY, changes=test_override).best
    invoke_command("export", "study", "--out", "early")

    after = (tmp_path / "old-path").rename(tmp_path / "after")
    monkeypatch.chdir(after)
    assert load_model("early").evaluate("data.parquet:valid")["q8"] == first.value
    assert read_document("early/config.toml").sources.train[0].path == after / "data.parquet"
    invoke_command("export", "study", "--out", "unconfirmed")
    assert run_confirm()["test"].keys() == {"data", "held"}
    invoke_command("export", "study", "--out", "model")
    for name in ("unconfirmed/config.toml", "model/config.toml", "model/MODEL_CARD.md"):
        assert "old-path" not in Path(name).read_text()

    Path("esm").rename("elsewhere")
    with pytest.raises(UserError, match="if it has moved"):
        confirm_study("study", top=1, seeds=3)
    moved = test_override | {"language_model": "elsewhere"}
    assert [trial.value > 0 for trial in run_study(STUDY, trials=2, changes=moved).history] == [
        True
    ] * 2
