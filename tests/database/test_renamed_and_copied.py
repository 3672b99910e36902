"""Studies that optuna-dashboard has renamed, or that `optuna.copy_study` has copied."""

import io
import json
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import optuna
import optuna_dashboard
import pytest

from pssp_opt import confirm_study, create_study, load_model, load_study, read_data, run_study
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import list_confirmations, open_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import count_finished_configs
from tests.support.commands import invoke_command, read_history, read_snapshot
from tests.support.histories import make_definition, make_stage, make_trial, store_study
from tests.support.inputs import write_study
from tests.support.releases import RELEASE, extract_project

SQLITE_URL = "sqlite:///pssp-runs/studies.db"


def rename_in_dashboard(name, new_name, url=SQLITE_URL):
    storage = optuna.storages.RDBStorage(url)
    body = json.dumps({"study_name": new_name}).encode()
    environ = {
        "REQUEST_METHOD": "POST",
        "PATH_INFO": f"/api/studies/{storage.get_study_id_from_name(name)}/rename",
        "CONTENT_TYPE": "application/json",
        "CONTENT_LENGTH": str(len(body)),
        "wsgi.input": io.BytesIO(body),
    }
    setup_testing_defaults(environ)
    statuses = []
    optuna_dashboard.wsgi(storage)(environ, lambda status, *_: statuses.append(status))
    storage.engine.dispose()
    assert statuses == ["201 Created"]


def copy_in_optuna(name, new_name, source=SQLITE_URL, target=SQLITE_URL):
    optuna.copy_study(
        from_study_name=name, from_storage=source, to_storage=target, to_study_name=new_name
    )


def get_uid(name, **location):
    with Database(Workspace.locate(**location).url) as database:
        return open_study(database, name).uid


def get_confirmation_names(name):
    with Database(Workspace.locate().url) as database:
        return [study.name for study in list_confirmations(open_study(database, name))]


@pytest.fixture
def winner(tmp_path):
    """The winner of the study `confirmed`, in a migrated database of an earlier release."""
    extract_project(RELEASE.with_name("1dead44"), "sqlite", tmp_path)
    invoke_command("storage", "migrate")
    return load_study("confirmed").verdict["winner"]


def test_renamed_study_exports_its_winner_and_resumes(winner):
    rename_in_dashboard("confirmed", "renamed")
    assert confirm_study("renamed", top=2, seeds=2)["confirmation"] == "confirmed.confirm-1"
    rename_in_dashboard("confirmed.confirm-1", "confirmation")
    invoke_command("storage", "copy", "renamed", "--to", "sqlite:///other.db")
    assert load_study("renamed", storage="sqlite:///other.db").verdict["winner"] == winner
    assert "confirmed winner" in invoke_command("export", "renamed", "--out", "model")
    score = load_model("model").evaluate("proteins.parquet:valid")["q8"]
    assert score == pytest.approx(winner["scores"][0], abs=0.6)
    assert count_finished_configs(run_study(name="renamed", trials=4).history) == 4


def test_new_study_can_be_renamed_twice(storage):
    with Workspace.locate().open_writable_database() as database:
        store_study(
            database, "study", make_definition(), [make_trial(0, make_stage("first", 0, [50.0]))]
        )
    expected = read_history("study")
    for name, new_name in (("study", "second"), ("second", "third")):
        rename_in_dashboard(name, new_name, storage)
        load_study(new_name).stop()
    assert (read_history("third"), read_snapshot("third").stop_count) == (expected, 2)


def test_copy_has_the_winner_but_does_not_own_the_confirmation(winner):
    copy_in_optuna("confirmed", "copy")
    assert get_confirmation_names("confirmed") == ["confirmed.confirm-1"]
    assert get_confirmation_names("copy") == []
    for name in ("copy", "confirmed"):
        invoke_command("storage", "copy", name, "--to", "sqlite:///other.db")
        assert load_study(name, storage="sqlite:///other.db").verdict["winner"] == winner


def test_copy_made_before_migration_gets_its_own_uid(tmp_path):
    extract_project(RELEASE.with_name("1dead44"), "sqlite", tmp_path)
    original_uid = get_uid("paused")
    copy_in_optuna("paused", "a copy")
    invoke_command("storage", "migrate")
    assert get_uid("paused") == original_uid != get_uid("a copy")


def test_running_a_copy_keeps_the_originals_best_weights(tiny_file):
    study = create_study(write_study(Path("study.toml"), tiny_file, trials=1))
    copy_in_optuna("study", "copy")
    study.enqueue({"first.learning_rate": 0.05})
    best = run_study(name="study").best
    run_study(name="copy")
    assert Workspace.locate().cache.evict(0, min_idle_seconds=0) == 0
    invoke_command("export", "study", "--out", "model")
    assert load_model("model").evaluate(f"{tiny_file}:valid")["q8"] == best.value


def test_every_copy_has_its_own_uid(storage):
    with Workspace.locate().open_writable_database() as database:
        original_uid = store_study(database, "study", make_definition(), []).uid
    Workspace.locate(storage="sqlite:///other.db").open_writable_database().close()
    copy_in_optuna("study", "copy", storage, storage)
    copy_in_optuna("study", "study", storage, "sqlite:///other.db")
    assert get_uid("study") == original_uid
    assert len({original_uid, get_uid("copy"), get_uid("study", storage="sqlite:///other.db")}) == 3


def test_moved_project_keeps_its_uid():
    with Workspace.locate().open_writable_database() as database:
        expected = store_study(database, "study", make_definition(), []).uid
    Path("pssp-runs").rename("moved")
    assert get_uid("study", directory="moved") == expected


def test_user_attributes_hold_no_chain_and_confirm_restores_it_after_a_rename(winner):
    sequences = read_data("held-out.parquet").sequence

    def count_sequences_in_user_attributes():
        text = json.dumps([s.user_attrs for s in optuna.get_all_study_summaries(SQLITE_URL)])
        return sum(sequence in text for sequence in sequences)

    assert count_sequences_in_user_attributes() == 0
    rename_in_dashboard("confirmed.confirm-1", "confirmation")
    assert {"confusion", "chains"} & load_study("confirmed").figures().keys() == {"confusion"}
    confirm_study("confirmed", top=2, seeds=2)
    assert len(load_study("confirmed").figures()["chains"].layout.annotations) == 3
    assert count_sequences_in_user_attributes() == 0
