import pytest

from tests.support.releases import (
    DATABASES,
    EXPECTED,
    RELEASE,
    Project,
    extract_project,
    restore_database,
)


@pytest.fixture(params=DATABASES)
def project(request, tmp_path, monkeypatch):
    """Restore the working directory and the database that the release wrote."""
    kind = request.param
    extract_project(RELEASE, kind, tmp_path)
    if kind == "sqlite":
        return Project(EXPECTED[kind], *[f"sqlite:///{tmp_path}/pssp-runs/studies.db"] * 3)
    urls = restore_database(kind, request.getfixturevalue("empty_postgres"))
    monkeypatch.setenv("PSSP_OPT_STORAGE", urls[0])
    return Project(EXPECTED[kind], *urls)
