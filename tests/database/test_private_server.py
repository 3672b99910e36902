"""The server of `storage start --listen`: its encryption, addresses and shared memory."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import psycopg
import pytest
import yaml

from pssp_opt import UserError
from pssp_opt.database.connection import Database
from pssp_opt.database.postgres import URL_FILES, find_program
from pssp_opt.database.urls import StorageUrl
from pssp_opt.reports.advice.commands import build_location_options
from tests.support.commands import PROGRAM, wait_until
from tests.support.servers import (
    connect,
    create_server_directory,
    get_role_url,
    run_postgres_server,
)

IS_ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


@pytest.fixture(scope="module")
def server():
    with run_postgres_server("127.0.0.2") as server:
        yield server


def connect_with(server, **overrides):
    return psycopg.connect(**get_role_url(server).to_connect_arguments() | overrides)


@pytest.mark.parametrize("role", URL_FILES)
def test_url_file_connects_with_tls(server, role):
    with (
        Database(get_role_url(server, role)) as database,
        database.open_transaction() as connection,
    ):
        assert connection.exec_driver_sql(IS_ENCRYPTED).scalar_one()


def test_server_rejects_unencrypted_client(server):
    with pytest.raises(psycopg.OperationalError, match="no encryption"):
        connect_with(server, sslmode="disable", channel_binding="disable")


def test_url_file_rejects_unencrypted_server(server, postgres):
    address = get_role_url(postgres).to_connect_arguments()
    with pytest.raises(psycopg.OperationalError, match="SSL was required"):
        connect_with(server, **address)


def test_url_file_works_without_the_certificate_file(server):
    with connect_with(server, sslrootcert="missing.crt") as connection:
        assert connection.execute(IS_ENCRYPTED).fetchone() == (True,)


def test_url_file_ignores_an_unrelated_root_certificate(server, tmp_path, monkeypatch):
    (tmp_path / ".postgresql").mkdir()
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout other.key"
    subprocess.run(["openssl", *request.split(), "-out", ".postgresql/root.crt"], check=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    with connect_with(server) as connection:
        assert connection.execute(IS_ENCRYPTED).fetchone() == (True,)


def test_suggested_command_keeps_the_tls_options(server):
    _, suggested_url = build_location_options(None, get_role_url(server).format_with_password())
    expected = get_role_url(server).to_connect_arguments()
    del expected["password"]
    assert StorageUrl.parse(suggested_url).to_connect_arguments() == expected


@pytest.mark.root
def test_compose_command_starts_a_server_with_tls(tmp_path):
    """Without Docker: a replacement for the image's entry point starts the local PostgreSQL."""
    compose = yaml.safe_load((Path(__file__).parents[2] / "storage/compose.yaml").read_text())
    command = [word.replace("$$", "$") for word in compose["services"]["postgres"]["command"]]
    with run_postgres_server() as server:
        server.stop()
        arguments = get_role_url(server).to_connect_arguments()
        entry_point = tmp_path / "docker-entrypoint.sh"
        entry_point.write_text(
            f'#!/bin/sh\nshift\nexec setpriv --reuid=postgres {find_program("postgres")} "$@" '
            f"-D {server.data_directory} -h 127.0.0.1 -p {arguments['port']} -k ''\n"
        )
        entry_point.chmod(0o755)
        variables = {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "TMPDIR": str(server.state_directory),
        }
        process = subprocess.Popen(command, env=os.environ | variables)
        try:
            probe = [find_program("pg_isready"), "-h", "127.0.0.1", "-p", str(arguments["port"])]
            wait_until(lambda: subprocess.run(probe).returncode == 0)
            with connect_with(server, sslmode="require", channel_binding="require") as connection:
                assert connection.execute(IS_ENCRYPTED).fetchone() == (True,)
        finally:
            process.terminate()
            process.wait()


def test_running_server_of_an_earlier_release_must_be_restarted(server):
    state_file = server.state_directory / "postgres/server.json"
    state = json.loads(state_file.read_text())
    keys = ("host", "listen", "port", "passwords")
    state_file.write_text(json.dumps({key: state[key] for key in keys}))
    try:
        with pytest.raises(UserError, match=r"without TLS.*storage stop"):
            server.start()
    finally:
        state_file.write_text(json.dumps(state))


def test_server_survives_removal_of_its_ipc_objects(server):
    """At logout, systemd's RemoveIPC deletes the user's POSIX and System V objects."""
    pid_file_lines = (server.data_directory / "postmaster.pid").read_text().splitlines()
    postmaster = psutil.Process(int(pid_file_lines[0]))
    with connect(server, "pssp_admin") as admin:
        # The statistics of this many tables need a dynamic shared memory segment.
        admin.execute("VACUUM ANALYZE")
        backend = psutil.Process(admin.info.backend_pid)
        paths = {m.path for process in (postmaster, backend) for m in process.memory_maps()}
    for path in (path for path in paths if path.startswith("/dev/shm/PostgreSQL.")):
        Path(path).unlink()
    subprocess.run(["ipcrm", "--shmem-id", pid_file_lines[6].split()[1]], check=True)
    with connect(server, "pssp_worker") as connection:
        assert connection.execute("SELECT count(*) FROM studies").fetchone() == (0,)


@pytest.mark.slow
@pytest.mark.root
@pytest.mark.skipif(not shutil.which("ip"), reason="iproute2 is not installed")
def test_host_name_that_resolves_to_loopback_is_reachable_at_the_network_address():
    """In private namespaces, with Debian's /etc/hosts and then with another host's."""
    script = """
        ip link set lo up && ip address add 192.0.2.1/32 dev lo
        echo '127.0.1.1 node1' > hosts && mount --bind hosts /etc/hosts
        "$0" storage start --listen node1 --dir "$1"
        echo '192.0.2.1 node1' > hosts
        "$0" status --dir "$1"
    """
    with create_server_directory() as directory:
        command = ["unshare", "--net", "--mount", "sh", "-ec", script, PROGRAM, directory]
        result = subprocess.run(command, capture_output=True, text=True)
    assert "There is no study in" in result.stdout, result.stderr
