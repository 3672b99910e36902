"""The tests' fork server must start processes that behave like new interpreters."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.commands import is_alive, read_history, run_command, wait_until
from tests.support.fork_server import __file__ as server_path
from tests.support.inputs import write_study

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fork server requires Linux")


def test_forked_processes_form_the_process_tree_of_a_run(tiny_file, start):
    study = write_study(Path("study.toml"), tiny_file, fixed={"first.sleep": 1000})
    run = start("run", study)
    wait_until(read_history)
    (worker,), (trainer,) = run.list_workers(), run.list_trainers()
    processes = [run.process, worker, trainer]
    assert [process.ppid() for process in processes] == [os.getpid(), run.process.pid, worker.pid]
    assert {os.getpgid(process.pid) for process in processes} == {run.process.pid}
    assert {process.cwd() for process in processes} == {str(Path.cwd())}
    assert any(server_path in child.cmdline() for child in run.process.children())
    descendants = run.process.children(recursive=True)
    run.process.kill()
    worker.kill()
    run.wait_for_exit(-signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, descendants)))


@pytest.mark.parametrize(("arguments", "status"), [("--help", 0), ("status missing", 2)])
def test_forked_command_matches_a_new_interpreter(arguments, status, request):
    forked = run_command(*arguments.split(), status=status)
    request.getfixturevalue("new_interpreters")
    expected = run_command(*arguments.split(), status=status)
    assert (forked.stdout, forked.stderr) == (expected.stdout, expected.stderr)
