"""A database of an earlier format is migrated atomically, and only when no worker is running."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from pssp_opt import UserError
from pssp_opt.database import formats, heartbeats
from pssp_opt.database.connection import Database
from pssp_opt.database.migrations import migrate
from pssp_opt.database.studies import open_study
from pssp_opt.database.urls import StorageUrl
from tests.support.commands import invoke_command
from tests.support.releases import RUNS, invoke_json, parametrize_databases
from tests.support.servers import get_role_url


@contextmanager
def open_transaction(url, write=False):
    with Database(StorageUrl.parse(url)) as database, database.open_transaction(write=write) as sql:
        yield sql


def read_stored_state(project):
    """Return the format version, and the raw attributes of every study."""
    with open_transaction(project.reader_url) as sql:
        rows = sql.exec_driver_sql("SELECT study_id, key, value_json FROM study_system_attributes")
        return sql.exec_driver_sql("SELECT version FROM pssp_format").scalar(), sorted(rows)


def run_as_owner(project):
    return invoke_command(*RUNS["dlbls-tiny"], "--storage", project.owner_url)


def test_reads_do_not_migrate_and_owners_run_does(project):
    before, status = (
        read_stored_state(project),
        invoke_json("status", "--storage", project.reader_url),
    )
    invoke_command("export", "dlbls-tiny", "--out", "model")
    assert read_stored_state(project) == before
    assert before[0] == 1
    run_as_owner(project)
    assert read_stored_state(project)[0] == formats.get_current_version()
    assert not any(key == "pssp_opt.latest_run" for _, key, _ in read_stored_state(project)[1])
    assert invoke_json("status", "--storage", project.reader_url) == status
    assert "already" in invoke_command("storage", "migrate")


@parametrize_databases("postgres-team")
def test_team_worker_is_told_that_owner_must_migrate(project):
    before = read_stored_state(project)
    for arguments in (RUNS["stopped"], ["confirm", "oclstm-tiny"], ["storage", "migrate"]):
        with pytest.raises(UserError, match="its owner must run `pssp-opt storage migrate`"):
            invoke_command(*arguments)
    assert read_stored_state(project) == before


def test_live_older_worker_blocks_migration_and_can_be_stopped(project):
    with Database(StorageUrl.parse(project.url)) as database:
        study = open_study(database, "stopped")
        with study.lock() as sql:
            heartbeats.register_worker(sql, "older", study.id, "cpu", heartbeat_timeout=600)
        before, stops = read_stored_state(project), study.read_snapshot().stop_count
        with pytest.raises(UserError, match=f"workers still run, on {os.uname().nodename}"):
            run_as_owner(project)
        assert read_stored_state(project) == before
        assert "Asked 1 worker" in invoke_command("stop", "stopped")
        assert (read_stored_state(project)[0], study.read_snapshot().stop_count) == (1, stops + 1)
        with study.lock() as sql:
            heartbeats.update_worker(sql, "older", has_left=True)
    run_as_owner(project)
    assert read_stored_state(project)[0] == formats.get_current_version()


def test_failed_migration_is_rolled_back(project, monkeypatch):
    before, seen = read_stored_state(project), []

    def fail_on_third_call(attributes):
        seen.append(attributes)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return attributes

    with monkeypatch.context() as patch, Database(StorageUrl.parse(project.owner_url)) as database:
        patch.setattr(formats, "MIGRATIONS", [*formats.MIGRATIONS, fail_on_third_call])
        with pytest.raises(KeyboardInterrupt):
            migrate(database)
    assert read_stored_state(project) == before


def test_exactly_one_concurrent_migration_runs(project):
    def migrate_database(_):
        with Database(StorageUrl.parse(project.owner_url)) as database:
            return migrate(database)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(migrate_database, range(4))) == [False, False, False, True]


@parametrize_databases("sqlite")
def test_newer_format_is_applied_in_order_and_then_rejected(project, monkeypatch):
    status = invoke_json("status")
    with monkeypatch.context() as patch:
        patch.setattr(
            formats, "MIGRATIONS", [*formats.MIGRATIONS, lambda old: old | {"added": True}]
        )
        invoke_command("storage", "migrate")
        assert invoke_json("status") == status
        assert sum(key == "added" for _, key, _ in read_stored_state(project)[1]) == len(
            status["studies"]
        )
    with pytest.raises(UserError, match=r"format version 3.*Upgrade pssp-opt"):
        invoke_command("status")


@parametrize_databases("sqlite")
def test_corrupt_record_error_names_field(project):
    with open_transaction(project.url, write=True) as sql:
        sql.exec_driver_sql(
            "UPDATE trial_system_attributes SET value_json = "
            "json_set(value_json, '$.stages[0].epochs', 'many') WHERE key = 'pssp_opt'"
        )
    with pytest.raises(UserError, match=r"trial 0: .*altered.*stages\[0\]\.epochs"):
        invoke_command("status", "dlbls-tiny")


def test_stored_language_model_keeps_identity():
    flat = {"language_model": "/esm", "language_model_digest": "d", "language_model_width": 320}
    old = {
        "uid": "u",
        "definition": {"top": flat, "fixed": {}, "dimensions": {}},
        "origin": {"limits": {}},
    }
    new = formats.upgrade_attributes({"pssp_opt": old, "pssp_opt.trials": 3})
    assert new["pssp_opt"]["definition"]["task"] == {
        "language_model": {"name": "/esm", "digest": "d", "width": 320, "bits": 32}
    }


@parametrize_databases("postgres-team")
def test_private_server_is_migrated_with_stored_admin_url(project, monkeypatch):
    monkeypatch.delenv("PSSP_OPT_STORAGE")
    Path("pssp-runs/storage.url").write_text(project.url)
    Path("pssp-runs/storage-admin.url").write_text(project.owner_url)
    invoke_command(*RUNS["dlbls-tiny"])
    assert read_stored_state(project)[0] == formats.get_current_version()


@parametrize_databases("postgres-team")
def test_admin_url_of_another_database_is_not_used(project, postgres, monkeypatch):
    monkeypatch.delenv("PSSP_OPT_STORAGE")
    Path("pssp-runs/storage.url").write_text(project.url)
    Path("pssp-runs/storage-admin.url").write_text(
        get_role_url(postgres, "pssp_admin").format_with_password()
    )
    with pytest.raises(UserError, match="its owner must run"):
        invoke_command("storage", "migrate")


@parametrize_databases("postgres-team")
def test_views_keep_rows_and_grants_and_gain_cost_column(project):
    def read_leaderboard():
        with open_transaction(project.reader_url) as sql:
            rows = sql.exec_driver_sql("SELECT * FROM pssp_leaderboard ORDER BY study, place")
            return [dict(row) for row in rows.mappings()]

    before = read_leaderboard()
    invoke_command("storage", "migrate", "--storage", project.owner_url)
    assert before
    assert "cost" not in before[0]
    assert read_leaderboard() == [row | {"cost": None} for row in before]


@parametrize_databases("postgres-own")
def test_migration_adds_no_views_to_database_without_them(project):
    invoke_command("storage", "migrate")
    with open_transaction(project.url) as sql:
        assert sql.exec_driver_sql("SELECT to_regclass('pssp_trials')").scalar() is None


@parametrize_databases("postgres-team")
def test_storage_setup_does_not_migrate(project):
    invoke_command("storage", "setup", "--storage", project.owner_url)
    assert read_stored_state(project)[0] == 1


@parametrize_databases("postgres-own")
def test_worker_without_heartbeat_during_outage_blocks_migration(project):
    with open_transaction(project.url, write=True) as sql:
        heartbeats.register_worker(sql, "older", 1, "cpu", heartbeat_timeout=10**6)
        heartbeats.update_worker(sql, "older", heartbeat=0.0)
    with pytest.raises(UserError, match="workers still run"):
        invoke_command("storage", "migrate")


def test_migration_does_not_create_missing_database():
    with pytest.raises(UserError, match="there is no study"):
        invoke_command("storage", "migrate", "--storage", "sqlite:///typo.db")
    assert not Path("typo.db").exists()
