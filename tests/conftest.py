import os
import signal
import sys
import uuid
from pathlib import Path

import pytest
import torch

from pssp_opt.cache.directory import Cache
from pssp_opt.data.sources import Source
from pssp_opt.data.splits import DataSources, assemble_training_data
from pssp_opt.utils.logs import enable_default_logging
from pssp_opt.utils.processes import reduce_garbage_collection
from tests.support.commands import BackgroundCommand
from tests.support.fork_server import (
    bypass_fork_server,
    cache_optuna_migrations,
    install_fork_server,
)
from tests.support.homology_cache import create_homology_cache, install_homology_cache
from tests.support.inputs import PLUGIN_DIRECTORY, sample_rows, write_rows
from tests.support.servers import connect, get_role_url, run_postgres_server

sys.path.append(str(PLUGIN_DIRECTORY))
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(PLUGIN_DIRECTORY), os.environ.get("PYTHONPATH")])
)
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
reduce_garbage_collection()
enable_default_logging()
create_homology_cache()
install_homology_cache()
install_fork_server()
cache_optuna_migrations()


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes minutes, so pytest-xdist starts it first")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Start each xdist worker on a `long` test, so that none runs alone at the end.

    `--dist worksteal` gives each worker one contiguous range of `items`.
    """
    worker_count = getattr(config, "workerinput", {}).get("workercount", 0)
    long_items = [item for item in items if item.get_closest_marker("long")][:worker_count]
    start_index, item_count = 0, len(items)
    items[:] = [item for item in items if item not in long_items]
    for worker_index, item in enumerate(long_items):
        items.insert(start_index, item)
        start_index += (item_count - start_index) // (worker_count - worker_index)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("the test requires root")


@pytest.fixture(autouse=True)
def isolate_test(tmp_path, monkeypatch, request):
    """Runs each test in a temporary directory, with no GPU and no pssp-opt or Slurm variables."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("PSSP_OPT_", "SLURM_"))]:
        monkeypatch.delenv(name)
    if request.node.get_closest_marker("gpu"):
        request.getfixturevalue("new_interpreters")
    else:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def new_interpreters():
    """Starts each process as a user's run does, for a test of start-up or of /proc/PID/environ."""
    with bypass_fork_server():
        yield


@pytest.fixture(scope="session")
def tiny_file(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "tiny.parquet", sample_rows())


@pytest.fixture(scope="session")
def tiny_data(tiny_file):
    return assemble_training_data(DataSources((Source(tiny_file),)), tiny_file.parent)


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture(scope="session")
def postgres():
    with run_postgres_server() as server:
        yield server


@pytest.fixture
def empty_postgres(postgres):
    name = f"test_{uuid.uuid4().hex}"
    with connect(postgres, "pssp_admin") as admin:
        admin.execute(f"CREATE DATABASE {name}")
    server_url = get_role_url(postgres, "pssp_admin").format_with_password().rpartition("/")[0]
    return f"{server_url}/{name}"


@pytest.fixture(params=["sqlite", "postgresql"])
def storage(request, tmp_path, monkeypatch):
    """The URL of an empty database of each kind, which is also set as PSSP_OPT_STORAGE."""
    url = f"sqlite:///{tmp_path}/studies.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("empty_postgres")
    monkeypatch.setenv("PSSP_OPT_STORAGE", url)
    return url


@pytest.fixture
def start():
    """A function that starts a `BackgroundCommand`. Its process group is killed at teardown."""
    commands = []

    def start_command(*arguments, **options):
        commands.append(
            BackgroundCommand(Path(f"output-{len(commands)}.txt").resolve(), *arguments, **options)
        )
        return commands[-1]

    yield start_command
    for command in commands:
        command.send_group_signal(signal.SIGKILL)
        command.process.wait()
