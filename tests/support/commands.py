"""Running the installed command, and inspecting its processes and its study."""

import os
import subprocess
import time
from contextlib import suppress

import psutil
from typer.testing import CliRunner

from pssp_opt.cli.main import app
from pssp_opt.database.connection import Database, retry_while_locked
from pssp_opt.database.studies import open_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.utils.errors import UserError
from tests.support.fork_server import PROGRAM, is_fork_server


def run_command(*arguments, status=0, env=None, prefix=()):
    result = subprocess.run(
        [*prefix, PROGRAM, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=400,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def invoke_command(*arguments):
    """Run a command in this process and return its output. Errors are raised, not printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def wait_until(condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was not met in {timeout} s"
        time.sleep(0.1)
    return value


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class BackgroundCommand:
    """A command in a process group of its own, as a shell's job is."""

    def __init__(self, log, *arguments, env=None, prefix=()):
        self.log = log
        with log.open("a") as output:
            self.process = psutil.Popen(
                [*prefix, PROGRAM, *map(str, arguments)],
                stdout=output,
                stderr=output,
                env=os.environ | (env or {}),
                start_new_session=True,
            )

    def list_descendants(self, module=""):
        matches = []
        with suppress(psutil.NoSuchProcess):
            for child in self.process.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    command_line = list(filter(None, child.cmdline()))
                    if " ".join(command_line).endswith(module) and not is_fork_server(command_line):
                        matches.append(child)
        return matches

    def list_workers(self):
        return self.list_descendants("pssp_opt.workers.worker")

    def list_trainers(self):
        return self.list_descendants("pssp_opt.workers.trainer")

    def send_group_signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def wait_for_exit(self, status=0):
        assert self.process.wait(300) == status, self.log.read_text()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        return self.log.read_text()


def read_snapshot(name="study", directory=None, storage=None):
    """Return the study's snapshot, or None if the study does not exist yet."""
    with suppress(UserError), Database(Workspace.locate(directory, storage).url) as database:
        return retry_while_locked(open_study(database, name).read_snapshot)
    return None


def read_history(*arguments, **options):
    snapshot = read_snapshot(*arguments, **options)
    return snapshot.history if snapshot else []
