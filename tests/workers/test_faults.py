"""Recovery from killed and suspended processes, failing trials, and database and disk faults."""

import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import optuna
import psycopg
import pytest

from pssp_opt import StudyFailed, run_study
from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import parse_config
from pssp_opt.search.history import Cause, Outcome, count_finished_configs
from pssp_opt.training.pipeline import Pipeline
from tests.support.commands import is_alive, read_history, read_snapshot, run_command, wait_until
from tests.support.fork_server import bypass_fork_server
from tests.support.inputs import PLUGIN_DIRECTORY, write_study
from tests.support.servers import run_postgres_server

pytestmark = pytest.mark.slow

STUDY = Path("study.toml")
SLOW = {"first.sleep": 0.1, "first.epochs": 12, "first.batch_residues": 500}


def wait_for_epoch(number=0, epoch=2):
    def is_reached():
        attempts = read_history()
        return len(attempts) > number and attempts[number].progress >= epoch

    wait_until(is_reached)


@pytest.fixture
def assert_resumed_exactly(tiny_data, tmp_path):
    """Asserts that the only config completed once, with the curves of an uninterrupted run."""

    def assert_history(*causes, fixed=SLOW):
        *earlier, last = read_history()
        assert [attempt.cause for attempt in earlier] == list(causes)
        assert all(attempt.params == last.params for attempt in earlier)
        assert last.outcome == Outcome.COMPLETE
        study_defaults = {"first.average_weights": True, "second.average_weights": True}
        values = fixed | study_defaults | last.params | {"first.sleep": 0}
        config = parse_config({"model": "stub"}, values)
        expected = Pipeline(config, tiny_data, Cache(tmp_path / "reference")).run()
        assert [stage.curve for stage in last.stages] == [stage.curve for stage in expected]
        # Seconds are summed over attempts, so a restart from scratch would show as a decrease.
        assert all(a.stages[0].seconds <= last.stages[0].seconds for a in earlier)

    return assert_history


def test_trial_resumes_after_trainer_and_worker_are_killed(
    storage, tiny_file, start, assert_resumed_exactly
):
    run = start("run", write_study(STUDY, tiny_file, trials=1, fixed=SLOW))
    wait_for_epoch()
    run.list_trainers()[0].kill()
    wait_until(lambda: len(read_history()) == 2 and read_history()[1].stages)
    assert read_history()[1].progress >= read_history()[0].progress
    descendants = run.list_descendants()
    run.list_workers()[0].kill()
    run.wait_for_exit()
    assert not any(map(is_alive, descendants))
    assert_resumed_exactly(Cause.CRASHED, Cause.LOST)


@pytest.mark.parametrize(
    ("number", "is_sent_to_group", "cause"),
    [
        (signal.SIGINT, True, Cause.STOPPED),
        (signal.SIGTERM, False, Cause.STOPPED),
        (signal.SIGKILL, False, Cause.STOPPED),
        (signal.SIGKILL, True, Cause.LOST),
    ],
)
def test_next_run_resumes_from_checkpoint_after_signal(
    number, is_sent_to_group, cause, tiny_file, start, assert_resumed_exactly
):
    with bypass_fork_server():
        run = start("run", write_study(STUDY, tiny_file, trials=1, fixed=SLOW))
    wait_for_epoch()
    descendants = run.list_descendants()
    (run.send_group_signal if is_sent_to_group else run.process.send_signal)(number)
    run.wait_for_exit(-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert list(Path("pssp-runs").rglob("checkpoint-*"))
    run_study(STUDY)
    assert_resumed_exactly(cause)


def test_suspended_host_loses_its_trial_and_overwrites_nothing(
    empty_postgres, monkeypatch, tiny_file, start, assert_resumed_exactly
):
    monkeypatch.setenv("PSSP_OPT_STORAGE", empty_postgres)
    frozen = start("run", write_study(STUDY, tiny_file, trials=1, grace="4s", fixed=SLOW))
    wait_for_epoch()
    frozen.send_group_signal(signal.SIGSTOP)
    finished = run_study(STUDY).history
    frozen.send_group_signal(signal.SIGCONT)
    frozen.wait_for_exit()
    assert read_history() == finished
    assert_resumed_exactly(Cause.LOST)


def is_study_locked(storage):
    if storage.startswith("sqlite"):
        with closing(sqlite3.connect("studies.db", timeout=0.2)) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
            return False
    with psycopg.connect(storage.replace("+psycopg", "")) as database:
        return database.execute(
            "SELECT FROM pg_locks JOIN pg_database ON oid = database"
            " WHERE locktype = 'advisory' AND granted AND datname = current_database()"
        ).rowcount


def test_worker_suspended_while_holding_lock_is_restarted(storage, tiny_file, start):
    run = start(
        "run", write_study(STUDY, tiny_file, trials=12, grace="4s", fixed={"first.epochs": 20})
    )
    wait_for_epoch()
    (worker,) = run.list_workers()
    while True:
        worker.suspend()
        wait_until(lambda: worker.status() == "stopped")
        if is_study_locked(storage):
            break
        worker.resume()
        time.sleep(0.003)
    assert "has stalled" in run.wait_for_exit()
    assert not is_alive(worker)
    history = read_history()
    assert sum(attempt.outcome == Outcome.COMPLETE for attempt in history) == 12
    assert count_finished_configs(history) == 12


def test_failing_configs_record_their_reasons_and_study_continues(tiny_file):
    space = {"first.fault": ["nan", "hang", "crash", "raise", "none"]}
    write_study(STUDY, tiny_file, space=space, sampler="grid", trials=5, hang_timeout="5s")
    attempts = run_study(STUDY).history
    last = {attempt.params["first.fault"]: attempt for attempt in attempts}
    expected = [Outcome.FAILED] * 4 + [Outcome.COMPLETE]
    assert [attempt.outcome for attempt in last.values()] == expected
    assert [attempt.number for attempt in last.values()] == [0, 1, 7, 9, 10]
    status_output = run_command("status", "study").stdout
    for reason in ("first diverged", "hung", "signal 9", "injected failure"):
        assert reason in status_output


def test_trial_exceeding_trial_timeout_fails(tiny_file):
    space = {"first.sleep": [1.0, 0.0]}
    write_study(
        STUDY, tiny_file, space=space, sampler="grid", trial_timeout="3s", fixed={"first.epochs": 9}
    )
    slow, fast = run_study(STUDY).history
    assert (slow.outcome, slow.cause, fast.outcome) == (
        Outcome.FAILED,
        Cause.TIMEOUT,
        Outcome.COMPLETE,
    )


def test_out_of_memory_is_retried_with_micro_batches_before_failing(tiny_file):
    write_study(STUDY, tiny_file, space={"first.max_chains": [0, 10]}, sampler="grid")
    failed, completed = run_study(STUDY).history
    assert (failed.outcome, failed.cause) == (Outcome.FAILED, Cause.MEMORY)
    assert (completed.outcome, completed.stages[0].pieces) == (Outcome.COMPLETE, 4)


def test_identical_failures_abort_study_with_their_error(tiny_file):
    write_study(STUDY, tiny_file, trials=50, fixed={"second.fault": "nan"})
    with pytest.raises(StudyFailed, match=r"failed the same way.*second diverged"):
        run_study(STUDY)
    assert count_finished_configs(read_history()) == 10


@pytest.mark.root
def test_full_disk_aborts_run_without_using_budget(tiny_file, assert_resumed_exactly):
    disk = Path("pssp-runs/cache/stages")
    disk.mkdir(parents=True)
    write_study(STUDY, tiny_file, trials=1)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32k", "none", disk], check=True)
    try:
        error = run_command("run", STUDY, status=1).stderr
        assert "No space left on device" in error
        assert count_finished_configs(read_history()) == 0
        subprocess.run(["mount", "-o", "remount,size=10m", disk], check=True)
        run_study(STUDY)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    assert_resumed_exactly(Cause.STOPPED, fixed={})


@pytest.mark.skipif(not shutil.which("cc"), reason="the test requires a C compiler")
def test_clock_skew_and_time_zones_do_not_affect_trials(
    empty_postgres, monkeypatch, tiny_file, start
):
    monkeypatch.setenv("PSSP_OPT_STORAGE", empty_postgres)
    write_study(STUDY, tiny_file, trials=4, grace="4s", fixed=SLOW | {"first.sleep": 0.15})
    shim, source = Path("clock.so").resolve(), PLUGIN_DIRECTORY.with_name("shifted_clock.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, source], check=True)
    runs = [
        start(
            "run", STUDY, env={"LD_PRELOAD": shim, "CLOCK_SHIFT": shift, "TZ": zone, "PGTZ": zone}
        )
        for shift, zone in (("40000000", "Pacific/Auckland"), ("-18000", "America/Anchorage"))
    ]
    for run in runs:
        run.wait_for_exit()
    assert [attempt.outcome for attempt in read_history()] == [Outcome.COMPLETE] * 4
    assert len({attempt.worker for attempt in read_history()}) == 2
    logged_years = {path.read_text()[:4] for path in Path("pssp-runs/logs").rglob("*.log")}
    assert len(logged_years) == 2
    for trial in optuna.load_study(study_name="study", storage=empty_postgres).trials:
        assert trial.datetime_start < trial.datetime_complete < datetime.now()
        assert datetime.now() - trial.datetime_start < timedelta(hours=1)


def test_training_continues_through_outage_longer_than_heartbeat_timeout(
    tiny_file, start, monkeypatch
):
    with run_postgres_server() as server:
        monkeypatch.setenv("PSSP_OPT_DIR", str(server.state_directory))
        write_study(STUDY, tiny_file, trials=3, grace="4s", fixed=SLOW)
        run = start("run", STUDY, "--workers", 2)
        wait_for_epoch(1, 1)
        server.stop()
        wait_until(lambda: len(list(server.state_directory.glob("cache/stages/*/result"))) == 4)
        time.sleep(4)
        server.start()
        assert "The database is back" in run.wait_for_exit()
        assert [attempt.outcome for attempt in read_history()] == [Outcome.COMPLETE] * 3
        assert not read_snapshot().workers


def test_unhealthy_worker_is_disabled_before_budget_is_used(tiny_file):
    space = {"first.max_chains": [1000, 0], "second.features": {"low": 1, "high": 30}}
    write_study(STUDY, tiny_file, space=space, sampler="grid", trials=50)
    STUDY.write_text(
        STUDY.read_text()
        + '[[queue]]\n"first.max_chains" = 1000\n'
        + '[[queue]]\n"first.max_chains" = 0\n' * 25
    )
    with pytest.raises(StudyFailed, match=r"was disabled.*out of memory"):
        run_study(STUDY)
    assert count_finished_configs(read_history()) == 11
