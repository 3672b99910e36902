"""The databases that earlier releases wrote, restored for a test."""

import io
import json
import lzma
import shutil
import tarfile
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from tests.support.commands import invoke_command

RELEASE = Path(__file__).parents[1] / "releases/0.1.0"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
RUNS, MODELS = EXPECTED["runs"], list(EXPECTED["exports"])
DATABASES = [
    "sqlite",
    *(pytest.param(f"postgres-{kind}", marks=pytest.mark.slow) for kind in ("own", "team")),
]


@dataclass
class Project:
    expected: dict
    url: str
    """The URL for commands. On a team's server it has the worker role."""
    reader_url: str
    owner_url: str


def connect(url):
    return psycopg.connect(url.replace("+psycopg", ""), autocommit=True)


def replace_url_parts(url, **parts):
    return make_url(url).set(**parts).render_as_string(hide_password=False)


def restore_database(kind, admin, release=RELEASE):
    """Restore a dump, and return the URLs of a worker, a reader and the owner (no superusers)."""
    database = make_url(admin).database
    with connect(admin) as connection:

        def create_login(options=""):
            name = f"user_{uuid.uuid4().hex}"
            connection.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}' {options}")
            return replace_url_parts(admin, username=name, password=name)

        worker = reader = owner = create_login("CREATEROLE" if kind == "postgres-team" else "")
        connection.execute(f"ALTER DATABASE {database} OWNER TO {make_url(owner).username}")
        if kind == "postgres-team":
            worker, reader = (
                create_login("IN ROLE pssp_worker"),
                create_login("IN ROLE pssp_reader"),
            )
    with connect(owner) as connection:
        connection.execute((release / f"{kind}.sql").read_text())
    return worker, reader, owner


@cache
def _decompress(path):
    return lzma.decompress(path.read_bytes())


def extract_project(release, kind, directory):
    """Copy a release's project files and the state directory of database `kind`."""
    shutil.copytree(release / "project", directory, dirs_exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(_decompress(release / "state.tar.xz"))) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(directory, [m for m in archive if Path(m.name).parts[0] == kind])
    (directory / kind).rename(directory / "pssp-runs")


def parametrize_databases(*kinds):
    return pytest.mark.parametrize("project", kinds, indirect=True)


def invoke_json(*arguments):
    return json.loads(invoke_command(*arguments, "--json"))
