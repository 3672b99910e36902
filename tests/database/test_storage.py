import json
import os
import re
import socket
import subprocess
from pathlib import Path

import psycopg
import pytest

from pssp_opt import UserError, run_study
from pssp_opt.database.connection import Database
from pssp_opt.database.postgres import PostgresServer, find_program
from pssp_opt.database.urls import StorageUrl
from tests.support.commands import invoke_command, read_history, run_command, wait_until
from tests.support.inputs import write_study
from tests.support.servers import connect, create_server_directory, get_role_url

STUDY = Path("study.toml")
PASSWORD = "pl4nted-s3cret"


@pytest.fixture
def state_directory(monkeypatch):
    with create_server_directory() as path:
        monkeypatch.setenv("PSSP_OPT_DIR", str(path))
        yield path


@pytest.mark.slow
def test_sqlite_study_resumes_on_private_server_after_copy(state_directory, tiny_file):
    space = {"first.fault": ["nan", "none"], "second.features": {"low": 2, "high": 3}}
    write_study(STUDY, tiny_file, space=space, sampler="grid", trials=3)
    before = run_study(STUDY).history
    assert "127.0.0.1" in run_command("storage", "start").stdout
    assert (state_directory / "storage.url").stat().st_mode & 0o777 == 0o600
    assert json.loads(run_command("status", "--json").stdout) == {"studies": []}
    run_command("storage", "copy", "study")
    assert "already has" in run_command("storage", "copy", "study", status=2).stderr
    after = run_study(STUDY, trials=4)
    assert (after.history[:3], len(after.history)) == (before, 4)

    run_command("storage", "stop")
    assert "cannot reach" in run_command("status", status=2).stderr
    run_command("storage", "start")
    with connect(PostgresServer(state_directory), "pssp_reader") as reader:
        assert reader.execute("SHOW listen_addresses").fetchone() == ("127.0.0.1",)
        first = reader.execute("SELECT trial, score, params FROM pssp_leaderboard WHERE place = 1")
        assert first.fetchall() == [(after.best.number, after.best.value, after.best.params)]
        failures = reader.execute("SELECT trial, cause FROM pssp_failures ORDER BY trial")
        assert failures.fetchall() == [(0, "diverged"), (1, "diverged")]
        activity = reader.execute(
            "SELECT host, is_alive, finished_trials FROM pssp_worker_activity"
        )
        assert activity.fetchall() == [(socket.gethostname(), False, 1)]
    invoke_command(
        "export", "study", "--out", "model", "--storage", f"@{state_directory}/storage-reader.url"
    )


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("pssp_reader", "UPDATE trials SET number = 0"),
        ("pssp_reader", "CREATE TABLE mine ()"),
        ("pssp_worker", "DELETE FROM trials"),
        ("pssp_worker", "DROP TABLE trial_values CASCADE"),
    ],
)
def test_unauthorized_statement_raises_insufficient_privilege(postgres, role, statement):
    with connect(postgres, role) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute(statement)


def test_start_rejects_server_running_on_another_host(tmp_path):
    server = PostgresServer(tmp_path)
    server.data_directory.mkdir(parents=True)
    (server.data_directory / "postmaster.pid").touch()
    state = {"host": "node7", "listen": "node7", "port": 5432, "passwords": {}}
    (tmp_path / "postgres/server.json").write_text(json.dumps(state))
    with pytest.raises(UserError, match="started on node7"):
        server.start()


@pytest.mark.slow
def test_run_waits_for_storage_until_server_starts(state_directory, tiny_file, start):
    PostgresServer(state_directory).start()
    PostgresServer(state_directory).stop()
    run = start("run", write_study(STUDY, tiny_file, trials=1), "--wait-for-storage", "5m")
    wait_until(lambda: "Waiting" in run.log.read_text())
    PostgresServer(state_directory).start()
    assert "Finished with 1" in run.wait_for_exit()


def test_newer_database_format_is_rejected(storage):
    with (
        Database(StorageUrl.parse(storage), create=True) as database,
        database.open_transaction(write=True) as sql,
    ):
        sql.exec_driver_sql("UPDATE pssp_format SET version = 99")
    with pytest.raises(UserError, match=r"format version 99.*Upgrade pssp-opt"):
        Database(StorageUrl.parse(storage))


@pytest.mark.slow
@pytest.mark.root
def test_sqlite_is_rejected_on_second_host_until_first_worker_dies(tiny_file, start):
    write_study(
        STUDY, tiny_file, trials=1, grace="4s", fixed={"first.sleep": 0.2, "first.epochs": 40}
    )
    other_host_prefix = ["unshare", "--uts", "sh", "-c", 'hostname node7 && exec "$@"', "sh"]
    other = start("run", STUDY, prefix=other_host_prefix)
    wait_until(read_history)
    with pytest.raises(UserError, match=r"in use on node7.*storage start"):
        run_study(STUDY)
    other.send_group_signal(9)
    assert run_study(STUDY).best.machine.host == socket.gethostname()


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://u:{PASSWORD}@x@127.0.0.1/db",
        f"postgresql://u:{PASSWORD}",
        f"postgresql:/u:{PASSWORD}@127.0.0.1/db",
        f"mysql://u:{PASSWORD}@127.0.0.1/db",
    ],
)
def test_malformed_url_error_omits_password(url):
    with pytest.raises(UserError) as raised:
        StorageUrl.parse(url)
    assert PASSWORD not in str(raised.value)


@pytest.mark.slow
def test_password_appears_in_no_output_file_or_process(postgres, tiny_file, start, tmp_path):
    with connect(postgres, "pssp_admin") as admin:
        admin.execute(f"CREATE ROLE planted LOGIN PASSWORD '{PASSWORD}' IN ROLE pssp_worker")
    address = get_role_url(postgres).format_with_password().rpartition("@")[2]
    url = f"postgresql://planted:{PASSWORD}@{address}"
    env = {"PSSP_OPT_STORAGE": url}
    write_study(STUDY, tiny_file, trials=1, fixed={"first.sleep": 1})
    # The prefix starts a new interpreter: /proc does not show a forked process's own environment.
    run = start("run", STUDY, "--storage", url, env=env, prefix=["env"])
    wait_until(lambda: read_history(storage=url))
    assert len(run.list_descendants()) == 2
    outputs = [str((child.cmdline(), child.environ())) for child in run.list_descendants()]
    run.wait_for_exit()
    results = [
        run_command("status", env=env),
        run_command("status", "--json", env=env),
        run_command("status", "missing", env=env, status=2),
        run_command("status", "--storage", url + "x", status=2),
        run_command(
            "status", "--storage", f"postgresql://{address}?user=no&password={PASSWORD}", status=2
        ),
        run_command("export", "study", "--out", "model", env=env),
        run_command("submit", STUDY, "--workers", 2, "--dry-run", "--storage", url),
    ]
    outputs += [result.stdout + result.stderr for result in results]
    outputs += [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    outputs.append(run_postgres_tool("pg_dump", postgres))
    assert "study" in outputs[-1]
    assert not [text for text in outputs if PASSWORD in text]


def run_postgres_tool(name, server, *arguments):
    url = get_role_url(server, "pssp_admin").to_connect_arguments()
    environment = os.environ | {"PGPASSWORD": url.pop("password")}
    target = " ".join(f"{key}={value}" for key, value in url.items())
    program = [find_program(name), f"--dbname={target}", *arguments]
    return subprocess.run(
        program, env=environment, check=True, capture_output=True, text=True
    ).stdout


@pytest.mark.slow
def test_backup_restores_into_new_server(state_directory, tiny_file):
    PostgresServer(state_directory).start()
    before = run_study(write_study(STUDY, tiny_file)).history
    run_postgres_tool(
        "pg_dump", PostgresServer(state_directory), "--format=custom", "--file=studies.dump"
    )
    with create_server_directory() as new:
        PostgresServer(new).start()
        run_postgres_tool(
            "pg_restore", PostgresServer(new), "--clean", "--single-transaction", "studies.dump"
        )
        assert run_study(STUDY, folder=new, trials=3).history[:2] == before
        error = run_command(
            "export", "study", "--trial", 0, "--out", "m", "--dir", new, status=2
        ).stderr
        assert f"trained on {socket.gethostname()}, into {state_directory}" in error
        for advice in re.findall(r"^  pssp-opt (.*)", error, re.MULTILINE):
            run_command(*advice.split(), "--dir", new)
    assert json.loads(Path("m/model.json").read_text())["validation"]["q8"] == before[0].value
