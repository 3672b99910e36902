"""Claiming enqueued trials from a real database."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import optuna
import pytest
from optuna.trial import TrialState
from sqlalchemy import make_url

from benchmarks.simulated_studies import make_fake_metadata
from pssp_opt.api.enqueue import enqueue_config
from pssp_opt.config.documents import read_document
from pssp_opt.database.claims import Claim, ClaimSession
from pssp_opt.database.connection import Database, retry_while_locked
from pssp_opt.database.copying import copy_study
from pssp_opt.database.studies import open_study
from pssp_opt.database.urls import StorageUrl
from pssp_opt.database.workspace import Workspace
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.study_file import check_study
from pssp_opt.search.history import Machine, Outcome, count_finished_configs, get_complete_trial
from pssp_opt.search.schedulers.base import Done, Wait
from pssp_opt.utils.errors import UserError
from tests.support.commands import invoke_command
from tests.support.histories import make_stage, make_trial, store_study
from tests.support.inputs import write_study
from tests.support.releases import replace_url_parts
from tests.support.servers import get_role_url

SPACE = {
    "first.dropout": {"low": 0.0, "high": 0.5, "step": 0.1},
    "second.features": {"low": 1, "high": 1000},
}
BEST = {"first.dropout": 0.1, "second.features": 4}
PAUSED = {"first.dropout": 0.2, "second.features": 4}


class StudyFixture:
    """A study with one complete and one paused config."""

    def __init__(self, trials, space=SPACE, **search):
        self.url, self.databases = Workspace.locate().url, []
        path = write_study(Path("study.toml"), "sample", space=space, **search)
        definition = check_study(read_document(path)).definition
        history = [
            make_trial(0, make_stage("first", 0, [60]), make_stage("second", 0, [61]), params=BEST),
            make_trial(1, make_stage("first", 1, [50], 2), params=PAUSED, outcome=Outcome.PAUSED),
        ]
        self.limits = make_fake_metadata(trials).limits
        self.study = store_study(
            self.open_database(), "study", definition, history, limits=self.limits
        )
        self.optuna = optuna.load_study(study_name="study", storage=self.url.format_with_password())

    def open_database(self):
        self.databases.append(Database(self.url, create=True))
        return self.databases[-1]

    def make_worker(self):
        study = open_study(self.open_database(), "study")
        scheduler = make_scheduler(study.definition, self.limits.budget)
        claims = ClaimSession(study, self.limits, scheduler, Machine())
        retry_while_locked(claims.register_worker)
        return claims


@pytest.fixture
def make_study():
    fixtures = []
    yield (
        lambda *arguments, **search: (
            fixtures.append(StudyFixture(*arguments, **search)) or fixtures[-1]
        )
    )
    for database in (database for fixture in fixtures for database in fixture.databases):
        database.close()


def finish_trial(worker, trial, outcome=Outcome.COMPLETE):
    stages = [make_stage("first", trial.number, [55]), make_stage("second", trial.number, [56])]
    worker.record_trial(replace(trial, outcome=outcome, stages=stages))


def test_enqueued_config_is_claimed_next_and_once(storage, make_study):
    fixture = make_study(trials=9)
    busy_worker, *idle_workers = (fixture.make_worker() for _ in range(4))
    assert busy_worker.claim_trial().trial.proposed_by == "random"
    fixture.optuna.enqueue_trial({"first.dropout": 0.1 + 0.2}, user_attrs={"memo": "mine"})
    assert [waiting.number for waiting in fixture.study.read_snapshot().waiting] == [3]
    with ThreadPoolExecutor() as pool:
        trials = [
            claim.trial
            for claim in pool.map(lambda w: retry_while_locked(w.claim_trial), idle_workers)
        ]
    ((worker, enqueued),) = (
        (w, t) for w, t in zip(idle_workers, trials, strict=True) if t.number == 3
    )
    assert sorted(trial.proposed_by for trial in trials) == ["queue", "random", "random"]
    finish_trial(worker, enqueued)
    optuna_trial = fixture.optuna.trials[3]
    assert (optuna_trial.state, optuna_trial.value, optuna_trial.user_attrs["memo"]) == (
        TrialState.COMPLETE,
        56,
        "mine",
    )
    assert optuna_trial.params == enqueued.params == BEST | {"first.dropout": 0.3}
    assert optuna_trial.duration.total_seconds() >= 0
    snapshot = fixture.study.read_snapshot()
    assert [trial.number for trial in snapshot.history] == list(range(6))
    assert (snapshot.waiting, count_finished_configs(snapshot.history)) == ([], 3)


def test_invalid_enqueued_configs_are_rejected_without_using_budget(storage, make_study):
    fixture = make_study(trials=3, max_parameters=5000)
    reasons = {
        "0.0 to 0.5 in steps of 0.1": {"first.dropout": 0.25},
        "must be a number": {"first.dropout": "lots"},
        "Did you mean 'first.dropout'": {"first.dropuot": 0.2},
        "fixes it at 2": {"first.epochs": 3},
        "over max_parameters": {"second.features": 1000},
        "trial 0 had this config": BEST,
    }
    for params in (*reasons.values(), {"second.features": 5.0, "first.epochs": 2}):
        fixture.optuna.enqueue_trial(params)
    assert fixture.make_worker().claim_trial().trial.params == BEST | {"second.features": 5}
    rejected = zip(
        reasons, fixture.optuna.trials[2:], fixture.study.read_snapshot().rejected, strict=False
    )
    for reason, optuna_trial, entry in rejected:
        assert (optuna_trial.state, entry.given) == (TrialState.FAIL, reasons[reason])
        assert reason in optuna_trial.user_attrs["reason"] == entry.reason
    assert len(fixture.study.read_snapshot().rejected) == len(reasons)


def test_enqueued_config_needs_remaining_budget_unless_paused(make_study):
    fixture = make_study(trials=2)
    (result,) = {enqueue_config("study", {"second.features": 9}) for _ in range(2)}
    assert result[0] == 2
    assert "--trials 3" in result[1]
    worker = fixture.make_worker()
    assert worker.claim_trial() == Done()
    assert enqueue_config("study", PAUSED)[0] == 3
    resumed = worker.claim_trial()
    assert (resumed.trial.number, [trial.number for trial in resumed.earlier_attempts]) == (3, [1])
    finish_trial(worker, resumed.trial)
    assert (
        worker.claim_trial(),
        count_finished_configs(fixture.study.read_snapshot().history),
    ) == (
        Done(),
        2,
    )
    fixture.limits = replace(fixture.limits, trials=3)
    assert fixture.make_worker().claim_trial().trial.number == 2
    assert [trial.number for trial in fixture.study.read_snapshot().history] == [0, 1, 2, 3]


def test_enqueued_running_config_is_claimed_only_after_it_pauses(make_study):
    fixture = make_study(trials=3)
    first, second = fixture.make_worker(), fixture.make_worker()
    running = first.claim_trial().trial
    fixture.optuna.enqueue_trial(running.params)
    assert second.claim_trial() == Wait()
    finish_trial(first, running, Outcome.PAUSED)
    claim = second.claim_trial()
    assert isinstance(claim, Claim)
    assert (claim.trial.params, claim.trial.proposed_by) == (running.params, "queue")


def test_enqueue_config_rejects_invalid_params_and_stores_nothing(make_study):
    fixture = make_study(trials=9)
    for params, cause in (({"second.features": 0}, "at least 1"), (BEST, "trial 0"), ({}, "one")):
        with pytest.raises(UserError, match=cause):
            enqueue_config("study", params)
    assert len(fixture.optuna.trials) == 2


def test_suggested_enqueue_command_completes_the_paused_config(make_study):
    fixture = make_study(trials=3, space=SPACE | {"first.dropout": {"low": 0.0, "high": 0.5}})
    worker = fixture.make_worker()
    paused = worker.claim_trial().trial
    finish_trial(worker, paused, Outcome.PAUSED)
    assert json.loads(invoke_command("status", "study", "--json"))["state"] == "finished"
    with pytest.raises(UserError, match="is paused") as raised:
        get_complete_trial("study", fixture.study.read_snapshot().history, 2)
    invoke_command(*shlex.split(str(raised.value).partition("pssp-opt")[2]))
    assert json.loads(invoke_command("status", "study", "--json"))["state"] == "running"
    resumed = worker.claim_trial().trial
    assert resumed.params == paused.params
    finish_trial(worker, resumed)
    with pytest.raises(UserError, match="went on as trial 3, which is complete"):
        get_complete_trial("study", fixture.study.read_snapshot().history, 2)


def test_status_is_valid_json_with_enqueued_nan(make_study):
    make_study(trials=9).optuna.enqueue_trial({"first.dropout": float("nan")})
    status = json.loads(invoke_command("status", "study", "--json"), parse_constant=pytest.fail)
    assert status["waiting"][0]["params"] == {"first.dropout": "NaN"}


def test_enqueue_with_read_only_role_raises_permission_denied(
    make_study, postgres, empty_postgres, monkeypatch
):
    monkeypatch.setenv("PSSP_OPT_STORAGE", empty_postgres)
    make_study(trials=9)
    invoke_command("storage", "setup")
    name = make_url(empty_postgres).database
    reader = replace_url_parts(
        get_role_url(postgres, "pssp_reader").format_with_password(), database=name
    )
    with pytest.raises(UserError, match="permission denied"):
        enqueue_config("study", {"second.features": 9}, storage=reader)


def test_waiting_trial_started_by_another_client_is_dropped(make_study):
    fixture = make_study(trials=9)
    fixture.optuna.enqueue_trial(PAUSED)
    assert fixture.study.read_snapshot().waiting
    fixture.optuna.ask()
    assert not fixture.study.read_snapshot().waiting
    assert fixture.make_worker().claim_trial().trial.number == 3


def test_copy_study_preserves_queue_and_objectives(make_study):
    fixture = make_study(trials=9, objectives=["q8", "train_seconds"])
    enqueue_config("study", {"second.features": 9})
    with Database(StorageUrl.parse("sqlite:///copy.db"), create=True) as target:
        copy_study("study", fixture.open_database(), target)
        assert (
            open_study(target, "study").read_snapshot().waiting
            == fixture.study.read_snapshot().waiting
        )
    copied = optuna.load_study(study_name="study", storage="sqlite:///copy.db")
    assert [trial.values for trial in copied.best_trials] == [[61, 2]]
    assert copied.metric_names == ["validation q8", "train_seconds"]
