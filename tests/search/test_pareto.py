"""Studies with two objectives: a score and a cost."""

import random
from dataclasses import replace
from pathlib import Path

import optuna
import pytest

from benchmarks.search.front import ReferencePoint, compute_hypervolume
from benchmarks.search.simulation import SchedulerSimulation
from benchmarks.search.tables import ProteinTable
from pssp_opt.config.documents import read_document
from pssp_opt.config.toml_parsing import parse_overrides
from pssp_opt.confirmation.ranking import rank_finalists
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.study_file import check_study
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation, select_finalists_within
from pssp_opt.search.decisions import Continue, Pause, Stop
from pssp_opt.search.history import Outcome, count_finished_configs
from pssp_opt.search.pareto import compute_pareto_front, find_cheapest_within, get_objective_values
from pssp_opt.utils.errors import UserError
from tests.support.histories import make_definition, make_stage, make_trial

DEFINITION = replace(make_definition(), objectives=["q3", "parameters"])
FRONT_POINTS = [(70.0, 900), (69.9, 500), (69.8, 300), (68.0, 100)]


def make_sized_trial(number, curve, parameters, epochs=None, **fields):
    record = replace(make_stage("first", number, curve, epochs), parameters=parameters)
    return make_trial(number, record, **fields)


def make_history(points):
    return [make_sized_trial(number, [score], size) for number, (score, size) in enumerate(points)]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("seed", range(5))
def test_pareto_front_and_hypervolume_match_optuna(seed):
    rng = random.Random(seed)
    history = make_history((60.0 + rng.randrange(8), rng.randrange(1, 9)) for _ in range(15))
    plain = optuna.create_study(directions=["maximize", "minimize"])
    plain.add_trials(
        [optuna.create_trial(values=get_objective_values(DEFINITION, trial)) for trial in history]
    )
    points = [
        tuple(get_objective_values(DEFINITION, trial))
        for trial in compute_pareto_front(DEFINITION, history)
    ]
    assert points == sorted({tuple(trial.values) for trial in plain.best_trials})
    figure = optuna.visualization.plot_hypervolume_history(plain, [59.0, 10.0])
    assert 10 * compute_hypervolume(points, ReferencePoint(59, 10)) == pytest.approx(
        figure.data[0].y[-1]
    )


def test_tolerance_selects_the_cheapest_trial_and_the_finalists():
    history = make_history([*FRONT_POINTS, (69.7, 400)])
    for tolerance, expected in ((0, 0), (0.3, 2), (5, 3)):
        assert find_cheapest_within(DEFINITION, history, tolerance).number == expected
    for count, expected in ((1, [2]), (2, [0, 2]), (5, [0, 1, 2])):
        assert [
            t.number for t in select_finalists_within(DEFINITION, history, count, 0.3)
        ] == expected
    history[3].stages[0].scores = {"per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}}
    assert find_cheapest_within(DEFINITION, history, 5).number == 2
    with pytest.raises(UserError, match="needs a study with a cost"):
        find_cheapest_within(make_definition(), history, 0.3)
    with pytest.raises(UserError, match="0 to 100"):
        find_cheapest_within(DEFINITION, history, float("nan"))


def test_confirmation_picks_the_cheapest_finalist_within_tolerance():
    finalists = select_finalists_within(DEFINITION, make_history(FRONT_POINTS), 5, 0.3)
    confirmation = Confirmation.from_study(DEFINITION, finalists, 3, [], within=0.3)
    # Seed noise favoured the smallest in the search. The next is worse, but by less than 0.3.
    means, runs = {0: 70.0, 1: 69.8, 2: 69.5}, []
    for seed in confirmation.seeds:
        for number, mean in means.items():
            params = {"trial": number, "seed": seed, "fold": 0}
            runs.append(make_sized_trial(len(runs), [mean + seed / 100], 1, params=params))
    result = rank_finalists(confirmation, runs)
    assert (result["winner"]["trial"], result["tied"]) == (1, [1])
    assert result["within"] == {
        "points": 0.3,
        "best": 0,
        "gap": pytest.approx(0.2),
        "interval": pytest.approx([0.2, 0.2]),
        "cost": "parameters",
        "costs": [500, 900],
    }
    assert rank_finalists(replace(confirmation, within=None), runs)["winner"]["trial"] == 0


@pytest.mark.parametrize("pruner", ["halving", "median"])
def test_trial_is_pruned_only_by_peers_that_cost_no_more(pruner):
    scheduler = make_scheduler(replace(DEFINITION, pruner=pruner), Budget(30))
    history = [make_sized_trial(number, [69, 70, 70], 500) for number in range(4)]
    poor_trials = {
        size: make_sized_trial(4, [60, 60], size, 3, outcome=Outcome.RUNNING) for size in (499, 500)
    }
    assert scheduler.on_report(history, poor_trials[499]) == Continue()
    assert isinstance(scheduler.on_report(history, poor_trials[500]), Stop)


@pytest.mark.parametrize(
    ("cost", "cheap", "similar"),
    [
        ("parameters", {"parameters": 50}, {"parameters": 100}),
        ("predict_ms", {"predict_ms": 5.0}, {"predict_ms": 9.5}),
        ("train_seconds", {"seconds": 0.5}, {"seconds": 0.95}),
    ],
)
def test_asha_ranks_a_trial_only_among_peers_that_cost_no_more(cost, cheap, similar):
    def make_rung_trial(number, score, outcome=Outcome.PAUSED, **changes):
        defaults = {"parameters": 100, "predict_ms": 10.0, "progress": 0.25}
        record = make_stage("first", number, [], 4)
        record = replace(record, early_scores=[(0.25, score)], **defaults | changes)
        return make_trial(number, record, outcome=outcome)

    definition = replace(DEFINITION, pruner="race", scheduler="race", objectives=["q3", cost])
    for cost_fields, expected in ((cheap, Continue), (similar, Pause)):
        history = [make_rung_trial(number, 70 + number) for number in range(3)]
        history += [make_rung_trial(number, 50 + number, **cost_fields) for number in (3, 4)]
        running = make_rung_trial(5, 60, Outcome.RUNNING, **cost_fields)
        assert isinstance(
            make_scheduler(definition, Budget(30)).on_report(history, running), expected
        )


def test_asha_replay_finds_small_models_and_pins_the_front():
    options = {"objectives": ["q8", "parameters"], "sampler": "tpe"}
    search = SchedulerSimulation(ProteinTable("dlbls-ss-tuning"), seed=0, options=options)
    search.run(n_workers=2)
    front = compute_pareto_front(search.definition, search.history)
    assert count_finished_configs(search.history) == 40
    assert front[0].parameters < front[-1].parameters / 2
    assert all(trial in search.scheduler.get_trials_to_pin(search.history) for trial in front)


def read_definition(search, *changes):
    space = "[space]\nfirst.features = [2, 4]\n"
    Path("study.toml").write_text(f'model = "stub"\n{space}[search]\n{search}')
    return check_study(read_document("study.toml", changes=parse_overrides(changes))).definition


def test_objectives_set_the_training_objective_and_the_cost():
    definition = read_definition('objectives = ["Parameters", "SOV3"]')
    assert (definition.task.objective, definition.objectives) == ("sov3", ["sov3", "parameters"])
    assert not read_definition('objectives = ["q3"]').list_differences(
        read_definition('objective = "q3"')
    )
    changed = read_definition('objective = "q8"', 'search.objectives=["q3", "predict_ms"]')
    assert (changed.task.objective, changed.cost) == ("q3", "predict_ms")
    assert read_definition('objectives = ["q8", "parameters"]').list_differences(
        read_definition("")
    )


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        ('objectives = ["q3", "q8"]', "one score and one of parameters"),
        ('objectives = ["parameters"]', "one score"),
        ('objectives = ["q3", "parameters", "predict_ms"]', "one score and one of"),
        ('objectives = ["q3", "params"]', "Did you mean 'parameters'"),
        ('objective = "q8"\nobjectives = ["q3", "parameters"]', "another score"),
    ],
)
def test_invalid_objectives_raise_user_error(search, cause):
    with pytest.raises(UserError, match=cause):
        read_definition(search)
