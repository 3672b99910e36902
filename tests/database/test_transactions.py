"""Transactions under a server's own defaults, on a second host and on a full disk."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from pssp_opt import StudyFailed, UserError, create_study, run_study
from pssp_opt.cli.main import main
from pssp_opt.database import heartbeats
from pssp_opt.database.connection import Database, read_database_time, retry_while_locked
from pssp_opt.database.studies import open_study
from pssp_opt.database.trial_rows import insert_trial
from pssp_opt.database.workspace import Workspace
from pssp_opt.search.history import Outcome
from tests.support.commands import invoke_command, read_snapshot
from tests.support.histories import make_definition, make_trial, store_study
from tests.support.inputs import write_study
from tests.support.releases import connect

STUDY = Path("study.toml")


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_trial_numbers_are_unique_under_any_default_isolation(empty_postgres, level):
    workspace = Workspace.locate(storage=empty_postgres)
    with connect(empty_postgres) as admin:
        name = admin.info.dbname
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = '{level}'")
    barrier = threading.Barrier(4)

    def insert(index):
        barrier.wait()
        with study.lock() as connection:
            trial = make_trial(index, outcome=Outcome.RUNNING)
            space = study.definition.space
            return insert_trial(database.storage, connection, study.id, space, trial)

    with workspace.open_writable_database() as database, ThreadPoolExecutor(4) as pool:
        study = store_study(database, "study", make_definition(), [])
        assert sorted(pool.map(insert, range(12))) == list(range(12))


@contextmanager
def simulate_remote_worker(*, is_alive):
    stopping = threading.Event()

    def send_heartbeat():
        with database.open_transaction(write=True) as connection:
            heartbeats.update_worker(connection, "remote", heartbeat=read_database_time(connection))

    def send_heartbeats():
        while is_alive and not stopping.wait(0.02):
            retry_while_locked(send_heartbeat)

    with Database(Workspace.locate().url) as database, ThreadPoolExecutor(1) as pool:
        study = open_study(database, "study")
        with study.lock() as connection:
            heartbeats.register_worker(connection, "remote", study.id, "cpu", heartbeat_timeout=1)
            heartbeats.update_worker(connection, "remote", host=f"not-{socket.gethostname()}")
        pool.submit(send_heartbeats)
        try:
            yield
        finally:
            stopping.set()


@pytest.mark.parametrize(
    "arguments",
    [
        ["stop", "study"],
        ["enqueue", "study", "first.learning_rate=0.05"],
        ["storage", "copy", "other", "--from", "sqlite:///other.db"],
    ],
)
def test_write_to_sqlite_is_rejected_while_another_host_uses_it(tiny_file, arguments):
    create_study(write_study(STUDY, tiny_file))
    create_study(STUDY, name="other", storage="sqlite:///other.db")
    with simulate_remote_worker(is_alive=True), pytest.raises(UserError, match="in use on not-"):
        invoke_command(*arguments)
    assert (read_snapshot().stop_count, read_snapshot().waiting, read_snapshot("other")) == (
        0,
        [],
        None,
    )


def test_dead_worker_on_another_host_does_not_block_a_write(tiny_file):
    study = create_study(write_study(STUDY, tiny_file))
    with simulate_remote_worker(is_alive=False):
        assert study.enqueue({"first.learning_rate": 0.05}) == 0


@pytest.fixture
def small_disk(monkeypatch):
    (directory := Path("disk").resolve()).mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", directory], check=True)
    monkeypatch.setenv("PSSP_OPT_STORAGE", f"sqlite:///{directory}/studies.db")
    yield directory
    subprocess.run(["umount", "--lazy", directory], check=True)


def fill_disk(directory, free_bytes=0):
    with suppress(OSError), (directory / "filler").open("ab", buffering=0) as filler:
        filler.write(os.urandom(shutil.disk_usage(directory).free - free_bytes))


@pytest.mark.root
@pytest.mark.parametrize("free_bytes", [0, 40_960])
def test_full_disk_at_creation_exits_with_status_1(
    small_disk, tiny_file, monkeypatch, capsys, free_bytes
):
    fill_disk(small_disk, free_bytes)
    monkeypatch.setattr(sys, "argv", ["pssp-opt", "run", str(write_study(STUDY, tiny_file))])
    with pytest.raises(SystemExit) as raised:
        main()
    assert raised.value.code == 1
    assert "disk is full" in capsys.readouterr().err
    (small_disk / "filler").unlink()
    assert create_study(STUDY).status()["budget"] == 2


def test_postgresql_disk_full_error_raises_study_failed(empty_postgres):
    with (
        Workspace.locate(storage=empty_postgres).open_writable_database() as database,
        pytest.raises(StudyFailed, match="space and quota"),
        database.open_transaction() as connection,
    ):
        connection.exec_driver_sql("DO $$ BEGIN RAISE disk_full; END $$")


@pytest.mark.root
def test_full_disk_under_a_worker_raises_study_failed(small_disk, tiny_file):
    with pytest.raises(StudyFailed, match="disk is full"):
        run_study(write_study(STUDY, tiny_file), on_update=lambda _: fill_disk(small_disk))
