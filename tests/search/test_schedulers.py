"""The contract that every scheduler keeps, including a newly registered one."""

import copy
import random
from dataclasses import replace

import pytest

from benchmarks.search.simulation import SchedulerSimulation
from benchmarks.search.tables import ProteinTable
from pssp_opt.cache.shared_data import write_shared_data
from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import create_or_join_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.planning.scheduler_factory import SCHEDULERS, make_scheduler
from pssp_opt.planning.sweep_design import design_sweep
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation
from pssp_opt.search.decisions import Continue, Pause, Stop, get_terminal_state
from pssp_opt.search.definition import StudyDefinition, Variant
from pssp_opt.search.history import (
    FINISHED,
    Cause,
    Outcome,
    Proposal,
    Trial,
    count_finished_configs,
    list_latest_trials,
)
from pssp_opt.search.retries import MAX_RETRIES
from pssp_opt.search.schedulers.base import Done, Resume, Scheduler, Start, Wait
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.utils.hashing import derive_seed
from pssp_opt.workers.messages import WorkerConfig
from pssp_opt.workers.placement import Placement
from pssp_opt.workers.preparation import prepare_study
from pssp_opt.workers.work_loop import WorkLoop
from tests.support.histories import make_definition, make_stage, make_trial
from tests.support.inputs import write_study

EPOCHS = 4


class StubScheduler(Scheduler[StudyDefinition]):
    """Takes the grid in reverse, stops its second config, and pauses each other one once."""

    def has_new_config(self, history):
        return len(list_latest_trials(history)) < self.definition.space.size

    def propose_config(self, history):
        return Proposal(
            [*self.definition.space.iter_grid()][-1 - len(list_latest_trials(history))], "stub"
        )

    def count_remaining_configs(self, history):
        new_count = min(
            self.budget.count_remaining_configs(history),
            self.definition.space.size - count_finished_configs(history),
        )
        return max(
            new_count, sum(trial.outcome not in FINISHED for trial in list_latest_trials(history))
        )

    def select_trial_to_promote(self, history):
        return next((t for t in list_latest_trials(history) if t.outcome == Outcome.PAUSED), None)

    def evaluate_trial(self, history, trial):
        if trial.params == [*self.definition.space.iter_grid()][-2]:
            return Stop("it is the second")
        is_first_attempt = sum(other.params == trial.params for other in history) == 1
        return Pause("first attempt") if is_first_attempt else Continue()


def make_comparison(definition, costs):
    """Return a study with a copy of `definition` for each model in `costs`, by cost per epoch."""
    variants = [
        Variant.from_definition(
            {"model": model},
            (EPOCHS + 1) * cost,
            replace(definition, task=replace(definition.task, model=model)),
        )
        for model, cost in costs.items()
    ]
    return replace(definition, scheduler="comparison", variants=variants)


GRID = make_definition({"first.dropout": {"choices": [n / 20 for n in range(9)]}})
TWO_STAGES = {
    "first.dropout": {"choices": [n / 20 for n in range(9)]},
    "second.features": {"choices": [2, 3, 4]},
}
CONDITIONAL = TWO_STAGES | {
    "second.features": {"choices": [2, 3, 4], "when": {"first.dropout": [0.0, 0.1, 0.2, 0.3]}}
}
FINALISTS = [make_trial(n, make_stage("second", n, [70 - n])) for n in range(3)]
DEFINITIONS = {
    "search": [GRID, make_definition(sampler="tpe"), make_definition(pruner="median")],
    "race": [
        replace(make_definition(space, sampler, "race"), scheduler="race")
        for space, sampler in ((None, "tpe"), (TWO_STAGES, "random"))
    ],
    "conditional": [replace(make_definition(CONDITIONAL, pruner="race"), scheduler="conditional")],
    "comparison": [make_comparison(make_definition(pruner="race"), {"cheap": 1, "dear": 2})],
    "confirmation": [
        Confirmation.from_study(GRID, FINALISTS, 3, folds) for folds in ([], ["a", "b"])
    ],
    "sweep": [design_sweep(GRID, {"first.dropout": 0.1}, 0, SweepOptions(max_seeds=3), [])],
    "stub": [replace(GRID, scheduler="stub")],
}
each_definition = pytest.mark.parametrize(
    "definition",
    [definition for group in DEFINITIONS.values() for definition in group],
    ids=lambda definition: f"{definition.scheduler}-{definition.sampler}",
)


@pytest.fixture(autouse=True)
def registered_stub(monkeypatch):
    monkeypatch.setitem(SCHEDULERS, "stub", (StubScheduler, StudyDefinition))


def advance_epoch(trial):
    """Return `trial` one epoch later. Its first stage has `EPOCHS` epochs, and its second one."""
    key = str(trial.params.get("first.dropout", trial.params))
    base_score, done_count = 60 + 10 * random.Random(derive_seed(key)).random(), int(trial.progress)
    curve = [base_score - 1 / epoch for epoch in range(1, min(done_count + 1, EPOCHS) + 1)]
    stages = [make_stage("first", key, curve, EPOCHS, seconds=len(curve))]
    # One evaluation that is past both of ASHA's rungs.
    stages[0].early_scores = [(1, curve[0])] * 2
    last = make_stage("second", str(trial.params), [base_score])
    return replace(trial, stages=stages + [last] * (done_count == EPOCHS))


def run_study(scheduler, worker_count=1, history=(), crash_rate=0.0, seed=0):
    """Step the workers in random order, and assert the scheduler contract on every decision."""
    history, rng, running = list(history), random.Random(seed), [None] * worker_count
    while True:
        worker = rng.randrange(worker_count)
        if running[worker] is not None:
            trial = history[running[worker]] = train_epoch(scheduler, history, running[worker])
            if trial.outcome == Outcome.RUNNING and rng.random() < crash_rate:
                lost = replace(trial, outcome=Outcome.INTERRUPTED, cause=Cause.LOST)
                trial = history[trial.number] = scheduler.on_end(history, lost)
            running[worker] = trial.number if trial.outcome == Outcome.RUNNING else None
            continue
        before, has_running_trial = copy.deepcopy(history), running != [None] * worker_count
        action = scheduler.select_action(history)
        new_scheduler = make_scheduler(scheduler.definition, scheduler.budget)
        assert (new_scheduler.select_action(before), history) == (action, before)
        match action:
            case Done():
                assert not has_running_trial
                return history
            case Wait():
                assert has_running_trial
                continue
            case Start():
                proposal, stages = scheduler.propose_config(history), ()
                assert proposal == new_scheduler.propose_config(before)
                assert all(proposal.params != trial.params for trial in history)
            case Resume(proposal):
                (last,) = (t for t in list_latest_trials(history) if t.params == proposal.params)
                assert last.outcome in (Outcome.INTERRUPTED, Outcome.PAUSED)
                stages = last.stages
        assert scheduler.count_remaining_configs(history) > 0
        running[worker] = len(history)
        history.append(Trial(len(history), proposal.params, Outcome.RUNNING, stages))


def train_epoch(scheduler, history, number):
    trial = advance_epoch(history[number])
    decision = scheduler.on_report(history, trial)
    if len(trial.stages) == 2:
        assert decision == Continue()
        return replace(trial, outcome=Outcome.COMPLETE)
    if decision == Continue():
        return trial
    outcome, cause, reason = get_terminal_state(decision)
    return scheduler.on_end(history, replace(trial, outcome=outcome, cause=cause, reason=reason))


def test_every_registered_scheduler_is_covered():
    assert DEFINITIONS.keys() == SCHEDULERS.keys()


@each_definition
@pytest.mark.parametrize("worker_count", [1, 3, 16])
@pytest.mark.parametrize("crash_rate", [0, 0.2])
def test_budget_is_met_exactly_and_no_config_is_lost(definition, worker_count, crash_rate):
    for seed in range(3):
        scheduler = make_scheduler(definition, Budget(6))
        history = run_study(scheduler, worker_count, crash_rate=crash_rate, seed=seed)
        assert count_finished_configs(history) == len(list_latest_trials(history)) == 6
        if definition.is_search:
            assert scheduler.count_remaining_configs(history) == 0


@each_definition
def test_larger_budget_continues_the_study(definition):
    first = run_study(make_scheduler(definition, Budget(2)))
    scheduler = make_scheduler(definition, Budget(30))
    history = run_study(scheduler, 2, first)
    assert history[: len(first)] == first
    assert 2 < count_finished_configs(history) <= 30
    assert scheduler.count_remaining_configs(history) == 0
    pinned = scheduler.get_trials_to_pin(history)
    assert pinned
    assert all(trial.outcome == Outcome.COMPLETE for trial in pinned)


@each_definition
def test_trial_paused_by_train_time_resumes_with_more_time(definition):
    history = run_study(make_scheduler(definition, Budget(6, seconds=2)))
    assert {trial.outcome for trial in history} <= {Outcome.INTERRUPTED, Outcome.PAUSED}
    assert (history[-1].outcome, history[-1].progress) == (Outcome.INTERRUPTED, 2)
    extended = make_scheduler(definition, Budget(1, seconds=100))
    assert extended.select_action(history) == Resume(Proposal(history[0].params, ""))
    assert run_study(extended, history=history)[-1].outcome == Outcome.COMPLETE


@each_definition
def test_config_that_keeps_crashing_fails_after_the_retry_limit(definition):
    scheduler, history = make_scheduler(definition, Budget(1)), []
    params = scheduler.propose_config([]).params
    while scheduler.select_action(history) != Done():
        lost = Trial(len(history), params, Outcome.INTERRUPTED, cause=Cause.LOST)
        history.append(scheduler.on_end(history, lost))
    assert [trial.outcome in FINISHED for trial in history] == [False] * MAX_RETRIES + [True]


@each_definition
def test_study_aborts_when_all_trials_fail_alike(definition):
    scheduler, history = make_scheduler(definition, Budget(30)), []
    while (action := scheduler.select_action(history)) == Start():
        params = scheduler.propose_config(history).params
        history.append(Trial(len(history), params, Outcome.FAILED, (), "", Cause.ERROR, "a bug"))
    assert len(history) <= 6
    # A confirmation may run out of finalists first, and its result then names the failure.
    assert isinstance(definition, Confirmation) or "a bug" in action.failure


def run_worker(path, **definition_fields):
    """Run one real worker on the study file at `path`, and return the history."""
    workspace = Workspace.locate()
    prepared = prepare_study(path, workspace)
    write_shared_data(prepared.data, workspace.cache)
    definition, url = replace(prepared.definition, **definition_fields), workspace.url
    with Database(url, create=True) as database:
        stored = create_or_join_study(database, "study", definition, prepared.metadata)
        cache, placement = str(workspace.cache.root), Placement(None, 1)
        worker_config = WorkerConfig(
            url.format_with_password(), "study", cache, None, 0, prepared.limits, placement
        )
        assert WorkLoop(worker_config, is_stopping=lambda: False).run()
        return stored.read_snapshot().history


def test_real_worker_follows_a_newly_registered_scheduler(tiny_file, tmp_path):
    space = {"first.dropout": [0.0, 0.1, 0.2, 0.3]}
    path = write_study(tmp_path / "study.toml", tiny_file, space=space, trials=3)
    history = run_worker(path, scheduler="stub")
    assert [(t.params["first.dropout"], t.outcome, t.reason) for t in history] == [
        (0.3, Outcome.PAUSED, "first attempt"),
        (0.3, Outcome.COMPLETE, ""),
        (0.2, Outcome.PRUNED, "it is the second"),
        (0.1, Outcome.PAUSED, "first attempt"),
        (0.1, Outcome.COMPLETE, ""),
    ]


def test_real_trainer_is_evaluated_and_paused_at_the_rungs_of_the_study(tiny_file, tmp_path):
    space, options = {"first.dropout": [0.0, 0.1, 0.2]}, {"rungs": [0.5], "reduction_factor": 2}
    path = write_study(
        tmp_path / "study.toml", tiny_file, space=space, pruner="race", pruner_options=options
    )
    history = run_worker(path)
    assert history[0].outcome == Outcome.PAUSED
    assert history[0].reason.endswith(
        "at 1/2 of its steps, rank 1 of 1 by expected final score; "
        "none is promoted until 2 can be compared"
    )
    record = history[0].stages[0]
    assert [epochs for epochs, _ in record.early_scores] == [record.epochs / 2]


def test_simulation_follows_a_newly_registered_scheduler():
    table = ProteinTable("dlbls-ss-tuning")
    rates = {f"{stage}.learning_rate": Dimension((0.01,)) for stage in ("blstm", "sebtcn")}
    dimensions = table.definition.dimensions | rates
    simulation = SchedulerSimulation(
        table, 0, options={"scheduler": "stub", "dimensions": dimensions}
    )
    simulation.run(1)
    history, last = simulation.history, [*simulation.definition.space.iter_grid()][-1]
    assert [(trial.params, trial.outcome) for trial in history[:2]] == [
        (last, Outcome.PAUSED),
        (last, Outcome.COMPLETE),
    ]
    assert history[2].reason == "it is the second"
