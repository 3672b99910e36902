import threading
from contextlib import ExitStack

import pytest

from pssp_opt.database.connection import Database
from pssp_opt.database.workspace import Workspace
from pssp_opt.reports.dashboard.server import create_dashboard_server
from tests.support.browser import launch_chromium


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as launched:
        yield launched


@pytest.fixture
def serve_dashboard():
    """Return a function that serves the default workspace in a thread, and returns the URL.

    It avoids the startup time of `pssp-opt dashboard`, which test_pages.py covers.
    """

    def serve():
        workspace = Workspace.locate()
        database = stack.enter_context(Database(workspace.url))
        server = stack.enter_context(create_dashboard_server(database, 0, workspace.directory))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/"

    with ExitStack() as stack:
        yield serve
