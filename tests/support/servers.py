"""Real PostgreSQL servers in temporary directories."""

import shutil
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from pssp_opt.database.postgres import URL_FILES, PostgresServer, find_program
from pssp_opt.database.workspace import read_url
from pssp_opt.utils.errors import UserError


@contextmanager
def create_server_directory():
    """Yield a world-readable directory: under root, PostgreSQL runs as another user."""
    try:
        find_program("postgres")
    except UserError:
        pytest.skip("PostgreSQL is not installed")
    directory = Path(tempfile.mkdtemp(prefix="pssp-test-"))
    directory.chmod(0o755)
    try:
        yield directory
    finally:
        PostgresServer(directory).stop()
        shutil.rmtree(directory)


@contextmanager
def run_postgres_server(listen=None):
    with create_server_directory() as directory:
        server = PostgresServer(directory)
        server.start(listen)
        yield server


def get_role_url(server, role="pssp_worker"):
    return read_url(f"@{server.state_directory / URL_FILES[role]}")


def connect(server, role):
    return psycopg.connect(**get_role_url(server, role).to_connect_arguments(), autocommit=True)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
