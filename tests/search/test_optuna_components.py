"""Optuna's samplers and pruners, compared with their behaviour in a plain Optuna study."""

import random
from dataclasses import replace
from pathlib import Path

import optuna
import pytest

from pssp_opt.config.documents import read_document
from pssp_opt.config.toml_parsing import parse_overrides
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.planning.study_file import check_study
from pssp_opt.search.budget import Budget
from pssp_opt.search.decisions import Continue, Stop
from pssp_opt.search.history import Outcome, Trial
from pssp_opt.search.optuna_components import derive_sampler_seed
from pssp_opt.search.samplers.optuna_adapter import StudyReplica
from pssp_opt.utils.errors import UserError
from tests.support.histories import make_definition, make_stage

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

PLANE = {"first.x": {"low": 0.0, "high": 1.0}, "first.y": {"low": 0.01, "high": 1.0, "log": True}}
STUDY = 'model = "stub"\n[space]\nfirst.dropout = { low = 0, high = 0.5 }\n[search]\n'


def compute_score(params):
    return 70 - (params["first.x"] - 0.7) ** 2 - (params["first.y"] - 0.2) ** 2


def make_search_scheduler(sampler="random", pruner="none", space=PLANE, **options):
    return make_scheduler(replace(make_definition(space, sampler, pruner), **options), Budget(100))


def make_complete_trial(number, params):
    return Trial(
        number, params, Outcome.COMPLETE, [make_stage("first", number, [compute_score(params)])]
    )


def read_definition(search, *overrides):
    Path("study.toml").write_text(STUDY + search)
    return check_study(read_document("study.toml", changes=parse_overrides(overrides))).definition


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("CmaEsSampler", {"popsize": 4}),
        ("NSGAIISampler", {"population_size": 4, "mutation_prob": 1.0}),
        ("QMCSampler", {"scramble": True, "qmc_type": "halton"}),
        ("TPESampler", {"n_startup_trials": 3, "n_ei_candidates": 8}),
    ],
)
def test_restarted_and_alternating_workers_propose_as_one_plain_study(name, options):
    workers, history = [make_search_scheduler(name, sampler_options=options) for _ in range(2)], []
    definition = workers[0].definition
    sampler = getattr(optuna.samplers, name)(seed=derive_sampler_seed(definition), **options)
    plain = optuna.create_study(direction="maximize", sampler=sampler)
    for number in range(14):
        if number == 9:
            workers[0] = make_search_scheduler(name, sampler_options=options)
        params, proposed_by = workers[number % 3 % 2].propose_config(history)
        expected = plain.ask(definition.space.to_distributions())
        assert (params, proposed_by) == (pytest.approx(expected.params), name)
        plain.tell(expected, compute_score(params))
        history.append(make_complete_trial(number, params))


@pytest.mark.parametrize("name", ["BruteForceSampler", "NSGAIIISampler", "RandomSampler"])
def test_sampler_covers_a_small_space_once_while_trials_run_and_fail(name):
    space = {"first.x": {"choices": [0.1, 0.5, 0.7]}, "first.y": {"choices": [0.2, 0.4, 0.9]}}
    scheduler, history, rng = make_search_scheduler(name, space=space), [], random.Random(0)
    while scheduler.has_new_config(history):
        history.append(
            Trial(len(history), scheduler.propose_config(history).params, Outcome.RUNNING)
        )
        ended = rng.choice(history)
        if ended.outcome == Outcome.RUNNING:
            failed = replace(ended, outcome=Outcome.FAILED)
            history[ended.number] = rng.choice(
                [failed, make_complete_trial(ended.number, ended.params)]
            )
    assert len(history) == 9


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("HyperbandPruner", {"max_resource": 9}),
        ("SuccessiveHalvingPruner", {"min_resource": 1, "reduction_factor": 2}),
        ("MedianPruner", {"n_startup_trials": 2}),
        ("PercentilePruner", {"percentile": 25.0, "n_warmup_steps": 2}),
        ("ThresholdPruner", {"lower": 63.0}),
    ],
)
def test_pruner_stops_the_same_trials_as_in_a_plain_study(name, options):
    pruner, rng, history = getattr(optuna.pruners, name)(**options), random.Random(0), []
    plain = optuna.create_study(study_name="view", direction="maximize", pruner=pruner)
    for number in range(16):
        if number % 7 == 0:
            scheduler = make_search_scheduler(pruner=name, pruner_options=options)
        plain_trial, base_score, curve = plain.ask(), rng.uniform(60, 70), []
        for epoch in range(1, 10):
            curve.append(base_score + epoch / 10)
            trial = Trial(
                number,
                {"first.x": number},
                Outcome.RUNNING,
                [make_stage("first", number, curve, 9)],
            )
            plain_trial.report(curve[-1], epoch)
            is_stopped = plain_trial.should_prune()
            assert isinstance(scheduler.evaluate_trial(history, trial), Stop) == is_stopped
            if is_stopped:
                break
        if epoch == 9:
            plain.tell(plain_trial, curve[-1])
        history.append(replace(trial, outcome=Outcome.PRUNED if is_stopped else Outcome.COMPLETE))
    assert {trial.outcome for trial in history} == {Outcome.PRUNED, Outcome.COMPLETE}


@pytest.mark.parametrize(
    ("search", "sampler", "pruner"),
    [
        ('sampler = "cma-es"', "CmaEsSampler", "halving"),
        ('sampler = "TPE"\npruner = "Hyperband"', "tpe", "HyperbandPruner"),
        ('sampler = "TPESampler"\npruner = "MedianPruner"', "TPESampler", "MedianPruner"),
        ('pruner = "successive_halving"', "gp", "SuccessiveHalvingPruner"),
        ('sampler = "nsgaii"\nobjectives = ["q3", "parameters"]', "NSGAIISampler", "halving"),
    ],
)
def test_component_names_are_normalized(search, sampler, pruner):
    definition = read_definition(search)
    assert (definition.sampler, definition.pruner) == (sampler, pruner)


def test_no_config_is_built_on_a_pruned_stage():
    space = {"first.x": {"choices": [0.1, 0.5, 0.7]}, "second.y": {"low": 0.0, "high": 1.0}}
    scheduler = make_search_scheduler(
        pruner="ThresholdPruner", space=space, pruner_options={"lower": 60}
    )
    stopped = [make_stage("first", "low", [50], 2)]
    history = [Trial(0, {"first.x": 0.5, "second.y": 0.0}, Outcome.PRUNED, stopped)]
    for number in range(1, 12):
        params = scheduler.propose_config(history).params
        stages = [
            make_stage("first", params["first.x"], [65, 66]),
            make_stage("second", number, [67]),
        ]
        history.append(Trial(number, params, Outcome.COMPLETE, stages))
    assert {trial.params["first.x"] for trial in history[1:]} == {0.1, 0.7}


def test_stage_that_all_configs_share_is_not_pruned():
    space = {"second.y": {"low": 0.0, "high": 1.0}}
    scheduler = make_search_scheduler(
        pruner="ThresholdPruner", space=space, pruner_options={"lower": 60}
    )
    stages = [make_stage("first", 0, [50, 51]), make_stage("second", 0, [55], 2)]
    early, late = (Trial(0, {"second.y": 0.5}, Outcome.RUNNING, stages[:n]) for n in (1, 2))
    assert scheduler.evaluate_trial([], early) == Continue()
    assert scheduler.evaluate_trial([], late) == Stop(
        "ThresholdPruner stopped second after epoch 1"
    )


def test_early_failure_is_told_on_the_scale_of_later_scores():
    replica = StudyReplica(make_definition(PLANE, "RandomSampler"))
    history = [Trial(0, replica.suggest_params([]), Outcome.FAILED)]
    history.append(make_complete_trial(1, replica.suggest_params(history)))
    replica.suggest_params(history)
    values = [trial.value for trial in replica._study.trials[:2]]
    assert values == [history[1].value - 1, history[1].value]


def test_cma_es_warns_about_categorical_hyperparameters(caplog):
    read_definition('sampler = "cmaes"')
    assert not caplog.text
    read_definition('sampler = "cmaes"', "space.first.features=[2,4]")
    assert "draws first.features at random" in caplog.text


def test_pruner_option_builds_a_wrapped_pruner():
    options = (
        'pruner_options = { patience = 1, wrapped_pruner = { name = "threshold", lower = 65 } }'
    )
    scheduler = make_scheduler(read_definition(f'pruner = "patient"\n{options}'), Budget(9))

    def is_stopped(number, *curve):
        trial = Trial(number, {}, Outcome.RUNNING, [make_stage("first", number, curve, 9)])
        return isinstance(scheduler.evaluate_trial([], trial), Stop)

    assert is_stopped(0, 62, 61, 60)
    assert not is_stopped(1, 60, 61, 62)
    assert not is_stopped(2, 72, 71, 70)


def test_plug_ins_receive_their_options_and_overrides():
    search = (
        'sampler = "countdown"\nsampler_options = { start = 1, seed = 3 }\npruner = "min_threshold"'
    )
    definition = read_definition(
        search, "search.sampler_options.start=0.8", "search.pruner_options.lower=50"
    )
    assert definition.sampler_options == {"start": 0.8, "seed": 3}
    first = Trial(0, {"first.dropout": 0.4}, Outcome.RUNNING, [make_stage("first", 0, [40], 3)])
    scheduler = make_scheduler(definition, Budget(9))
    assert scheduler.propose_config([first]) == ({"first.dropout": 0.2}, "countdown")
    assert scheduler.on_report([], first) == Stop("min_threshold stopped first after epoch 1")
    assert read_definition(search, "search.pruner_options.lower=50").list_differences(definition)
    with pytest.raises(UserError, match="'missing' is not installed here"):
        make_scheduler(replace(definition, sampler="missing"), Budget(9)).warm_up()


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        ('sampler = "os.system"', "unknown sampler"),
        ("sampler = 3", "must be a name"),
        ('sampler = "qmc"\nsampler_options = { scrambel = true }', "QMCSampler cannot.*scrambel"),
        ('sampler = "qmc"\nsampler_options = { qmc_type = "sobel" }', "QMCSampler cannot.*sobel"),
        ('sampler = "qmc"\nsampler_options = 3', "write a table"),
        ('sampler = "qmc"\npruner = "race"', "pruner='race' requires sampler.*got 'QMCSampler'"),
        ('sampler = "qmc"\nstartup_trials = 3', "Set them in sampler_options"),
        ('sampler = "bruteforce"', "BruteForceSampler cannot"),
        ('sampler = "cmaes"\nobjectives = ["q3", "parameters"]', "multi-objective"),
        ('sampler = "tpe"\nsampler_options = { multivariate = false }', "such as TPESampler"),
        ('sampler = "TPESampler"\nsampler_options = { n_ei_candidates = "all" }', "cannot.*all"),
        ('sampler = "partial-fixed"', r"to \[fixed\]"),
        ('pruner = "percentile"', "PercentilePruner cannot.*percentile"),
        (
            'pruner = "hyperband"\nobjectives = ["q3", "parameters"]',
            "'HyperbandPruner', which ignores costs",
        ),
    ],
)
def test_invalid_component_raises_user_error_before_training(search, cause):
    with pytest.raises(UserError, match=cause):
        read_definition(search)


def test_study_with_a_missing_pruner_can_be_read_but_not_run():
    scheduler = make_search_scheduler(pruner="missing")
    assert scheduler.count_remaining_configs([]) == 100
    with pytest.raises(UserError, match="'missing' is not installed here"):
        scheduler.warm_up()
