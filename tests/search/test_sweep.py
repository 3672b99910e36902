"""A sweep's statistics, design and rounds of seeds, with no training."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.sweep_power import NOISES, VALUE_COUNTS, run_rounds, simulate_studies
from pssp_opt.config.documents import read_document
from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.planning.comparison import check_study_or_comparison
from pssp_opt.planning.sweep_design import design_sweep, select_values
from pssp_opt.planning.sweep_workload import list_trainings
from pssp_opt.reports.sweep_text import build_effect_rows, describe_sweeps
from pssp_opt.search.history import Outcome
from pssp_opt.search.space.search_space import Dimension
from pssp_opt.search.sweep_statistics import RangeTest
from pssp_opt.sweeps.results import select_latest_results, summarize_sweep
from pssp_opt.utils.errors import UserError
from tests.support.sweeps import simulate_sweep

DLBLS_CENTER = {
    "blstm.units": 2500,
    "sebtcn.blocks": 4,
    "bls.feature_nodes": 40,
    "bls.enhancement_nodes": 10000,
}
OPTIMIZERS = {"space.cnn.optimizer": ["adam", "sgd"]}


def make_sweep(name="dlbls-ss", center=DLBLS_CENTER, changes=None, notes=None, **options):
    study = check_study_or_comparison(read_document(name, ["sample"], changes or {})).definition
    center = study.space.complete_params(center, {})
    return design_sweep(study, center, 0, SweepOptions(**options), [] if notes is None else notes)


def simulate_result(sweep, compute_score):
    return summarize_sweep("sweep", sweep, simulate_sweep(sweep, compute_score), {})


def draw_noise(params):
    return np.random.default_rng([int(value) for value in params.values()]).standard_normal()


def test_two_values_get_the_interval_of_a_paired_t_test():
    scores = np.array([[70.1, 71.0, 69.4, 70.6], [71.2, 71.9, 70.8, 71.5]])
    expected = stats.ttest_rel(scores[1], scores[0]).confidence_interval(0.99)
    assert RangeTest(scores, 0.01).effect_interval == pytest.approx(tuple(expected))


def test_margin_equals_the_published_studentized_range():
    # The residuals have a mean square of 2.5 / 4, and the extreme rows differ by a constant.
    residuals = np.array([[1, -1, 0], [-2, 2, 0], [1, -1, 0]]) * math.sqrt(2.5 / 12)
    scores = residuals + np.array([[60], [65], [70]]) + np.array([0, 3, -7])
    # Tables give q = 5.04 for 3 means and 4 degrees of freedom, at 5%.
    margin = 5.04 * math.sqrt(2.5 / 4 / 3)
    assert RangeTest(scores, 0.05).effect_interval == pytest.approx(
        (10 - margin, 10 + margin), 1e-4
    )


def test_constant_difference_of_one_residue_is_not_significant():
    scores = np.array([[70.0, 71.0, 72.0]]) + np.array([[0], [0.002]])
    assert not RangeTest(scores, 0.01).is_significant


def test_collapsed_value_does_not_tie_the_other_values():
    scores = np.array([[40, 44, 36], [77.0, 77.1, 76.9], [79.0, 79.2, 78.9], [79.1, 79.0, 79.1]])
    assert RangeTest(scores, 0.01).find_tied_indices() == [2, 3]


def test_equally_good_values_are_tied_in_95_percent_of_sweeps():
    rng, means = np.random.default_rng(0), np.array([[-5], [0], [0], [0], [0]])
    tests = (run_rounds(means + NOISES["independent"](rng, 5), 4) for _ in range(300))
    assert np.mean([test.find_tied_indices() == [1, 2, 3, 4] for test in tests]) >= 0.95


@pytest.mark.parametrize("noise", NOISES)
def test_default_sweep_has_the_stated_error_rates(noise):
    rates = simulate_studies(VALUE_COUNTS["quickstart"], NOISES[noise], 300)
    assert rates["false_claims"] < 0.05
    assert rates["lowest_power"] >= 0.95


@pytest.mark.parametrize(
    ("dimension", "center", "expected"),
    [
        (Dimension(("max", "average")), "average", ["max", "average"]),
        (Dimension((19, 13)), 13, [13, 19]),
        (Dimension(low=1, high=7, step=1), 4, [1, 2, 3, 4, 5, 6, 7]),
        (Dimension(low=0, high=100, step=1), 57, [0, 25, 57, 75, 100]),
        (Dimension(low=1e-4, high=1.0, log=True), 0.02, [1e-4, 1e-3, 0.02, 0.1, 1.0]),
        (Dimension(low=0.1, high=0.5), 0.9, [0.1, 0.2, 0.3, 0.4, 0.5]),
    ],
)
def test_default_values(dimension, center, expected):
    assert select_values(dimension, center) == expected


def test_each_stage_is_trained_once_for_the_runs_that_share_it():
    def count_trainings(*over):
        return {
            s: len(samples) for s, samples in list_trainings(make_sweep(over=over), None).items()
        }

    assert count_trainings() == {"blstm": 18, "sebtcn": 33, "bls": 48}
    assert count_trainings("bls.enhancement_nodes") == {"blstm": 3, "sebtcn": 3, "bls": 3}
    assert count_trainings("bls.feature_nodes,bls.enhancement_nodes")["bls"] == 18


def test_only_an_inconclusive_hyperparameter_gets_more_seeds():
    def compute_score(params):
        # Blocks have an effect of two seed deviations, and the BLS adds no noise of its own.
        networks = {name: params[name] for name in ("blstm.units", "sebtcn.blocks", "seed")}
        effects = params["blstm.units"] / 100 + 2 * (params["sebtcn.blocks"] == 1)
        return 40 + effects + draw_noise(networks)

    results = simulate_result(make_sweep(), compute_score)["hyperparameters"]
    assert results["blstm.units"]["seeds"] == results["bls.feature_nodes"]["seeds"] == [1, 2, 3]
    assert len(results["sebtcn.blocks"]["seeds"]) > 3
    assert results["blstm.units"]["is_significant"]
    assert results["blstm.units"]["effect"] == pytest.approx(25, abs=2)
    assert not results["bls.feature_nodes"]["is_significant"]


def test_cheapest_tied_value_is_the_start_of_the_plateau():
    def compute_score(params):
        return 60 + min(params["blstm.units"], 1500) / 100 + 0.1 * draw_noise(params)

    curve = simulate_result(make_sweep(over=["blstm.units"]), compute_score)["hyperparameters"][
        "blstm.units"
    ]
    assert (curve["tied"], curve["cheapest"]) == ([1500, 2000, 2500, 3000], 1500)
    scores = [compute_score(DLBLS_CENTER | {"blstm.units": 500, "seed": s}) for s in (1, 2, 3)]
    assert curve["intervals"][0] == pytest.approx(
        stats.ttest_1samp(scores, 0).confidence_interval()
    )


def test_grid_has_its_cells_and_the_mean_curve_of_each_hyperparameter():
    values = {"blstm.units": [10, 20], "sebtcn.blocks": [1, 2, 3]}
    sweep = make_sweep(over=["blstm.units, sebtcn.blocks"], values=values)
    result = simulate_result(sweep, lambda params: params["blstm.units"] * params["sebtcn.blocks"])
    assert result["grids"][0]["validation"]["q8"]["means"] == [10, 20, 30, 20, 40, 60]
    means = {name: curve["means"] for name, curve in result["hyperparameters"].items()}
    assert means == {"blstm.units": [20, 40], "sebtcn.blocks": [15, 30, 45]}


def test_failed_value_and_failed_seed_are_omitted_and_reported():
    def compute_score(params):
        is_failed = params["seed"] == 2 or (params["sebtcn.blocks"], params["seed"]) == (6, 3)
        return None if is_failed else 60 + 5 * params["sebtcn.blocks"]

    result = simulate_result(make_sweep(over=["sebtcn.blocks"]), compute_score)
    curve = result["hyperparameters"]["sebtcn.blocks"]
    assert (curve["means"], curve["seeds"]) == ([65, 70, 75, 80, 85, None], [1, 3])
    assert (curve["best"], len(result["failures"])) == (5, 7)


def test_value_that_collapses_on_one_seed_does_not_hide_the_effect():
    def compute_score(params):
        is_collapsed = (params["sebtcn.blocks"], params["seed"]) == (6, 2)
        return 40 if is_collapsed else 70 + 2 * params["sebtcn.blocks"] + 0.2 * draw_noise(params)

    result = simulate_result(make_sweep(over=["sebtcn.blocks"]), compute_score)
    curve = result["hyperparameters"]["sebtcn.blocks"]
    assert (curve["is_significant"], curve["tied"], curve["unstable"]) == (True, [5], [6])
    assert "sebtcn.blocks is not tested at 6, where its score is unstable over seeds." in (
        describe_sweeps([result])
    )


def test_open_question_at_the_seed_limit_is_not_reported_as_no_effect():
    scores = {1: [70.5, 64.2, 69.9], 2: [71.6, 67.3, 71.2], 3: [73.2, 73.6, 73.2]}
    sweep = make_sweep(values={"sebtcn.blocks": list(scores)}, max_seeds=3)
    result = simulate_result(sweep, lambda run: scores[run["sebtcn.blocks"]][run["seed"] - 1])
    assert describe_sweeps([result]) == ["3 seeds are too few to test sebtcn.blocks."]
    assert "inconclusive" in build_effect_rows([result])[1]


def test_hyperparameter_with_one_scored_value_is_not_said_to_have_no_effect():
    sweep = make_sweep(values={"sebtcn.blocks": [1, 2]})
    result = simulate_result(sweep, lambda params: 70 if params["sebtcn.blocks"] == 1 else None)
    assert describe_sweeps([result]) == [
        "sebtcn.blocks is not tested at 2, where a run has no score.",
        "3 runs failed: it diverged.",
    ]
    assert "untested" in build_effect_rows([result])[1]


def test_failed_cell_removes_no_value_from_the_curves_of_its_grid():
    def compute_score(params):
        product = params["blstm.units"] * params["sebtcn.blocks"]
        return None if (product, params["seed"]) == (60, 1) else product

    values = {"blstm.units": [10, 20], "sebtcn.blocks": [1, 2, 3]}
    result = simulate_result(make_sweep(over=[",".join(values)], values=values), compute_score)
    means = {name: curve["means"] for name, curve in result["hyperparameters"].items()}
    assert means == {"blstm.units": [15, 30], "sebtcn.blocks": [10, 20, 30]}


def test_sweep_with_no_score_has_no_conclusion():
    result = simulate_result(make_sweep(over=["sebtcn.blocks"]), lambda params: None)
    curve = result["hyperparameters"]["sebtcn.blocks"]
    assert (curve["means"], curve["best"], curve["effect"]) == ([None] * 6, None, None)


def test_pages_show_the_latest_curves_around_the_winner():
    values = {"blstm.units": [10, 20], "sebtcn.blocks": [1, 2]}
    grid, single = (
        simulate_result(make_sweep(**options), lambda params: params["blstm.units"])
        for options in ({"over": [",".join(values)], "values": values}, {"over": ["sebtcn.blocks"]})
    )
    other = single | {"trial": 7}
    assert select_latest_results([grid, single, other], winner=3) == [other]
    shown = select_latest_results([grid, single, other], winner=0)
    assert [list(sweep["hyperparameters"]) for sweep in shown] == [
        ["blstm.units"],
        ["sebtcn.blocks"],
    ]
    assert [text for text in describe_sweeps(shown) if text.startswith("The curve")] == [
        "The curve of blstm.units is the mean over the values of sebtcn.blocks."
    ]


def test_unfinished_round_gives_no_conclusion():
    sweep = make_sweep(over=["sebtcn.blocks"])
    *history, last = simulate_sweep(sweep, lambda params: 10 * params["sebtcn.blocks"])
    result = summarize_sweep("sweep", sweep, [*history, replace(last, outcome=Outcome.RUNNING)], {})
    assert (result["hyperparameters"], result["is_finished"]) == ({}, False)


def test_inactive_hyperparameter_is_omitted_with_a_note():
    notes = []
    sweep = make_sweep("oclstm", {"cnn.optimizer": "adam"}, OPTIMIZERS, notes)
    grids = {name: grid for grid in sweep.grids for name in grid.values}
    assert notes == ["cnn.momentum is not swept, since it is inactive in this config."]
    assert ["cnn.momentum" in config for config in grids["cnn.optimizer"].configs] == [False, True]
    with pytest.raises(UserError, match=r"only when cnn\.optimizer is 'sgd'"):
        make_sweep("oclstm", {"cnn.optimizer": "adam"}, OPTIMIZERS, over=["cnn.momentum"])


def test_invalid_value_is_omitted_with_a_note():
    notes = []
    (grid,) = make_sweep(values={"bls": {"window": [9, 10, 11]}}, notes=notes).grids
    assert [config and config["bls.window"] for config in grid.configs] == [9, None, 11]
    assert notes[0].startswith("bls.window=10 is not trained: bls: window must be odd")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": ["blstm.unit"]}, "Did you mean 'blstm.units'"),
        ({"over": ["blstm.units", "blstm.units,sebtcn.blocks"]}, "each hyperparameter once"),
        ({"over": ["blstm.units,sebtcn.blocks,bls.window"]}, "one hyperparameter or a pair"),
        ({"over": ["model"]}, "model cannot be swept"),
        ({"over": ["blstm.patience"]}, "no default range"),
        ({"values": {"blstm": 5}}, "unknown hyperparameter 'blstm'"),
        ({"values": {"blstm.units": 5}}, "takes a list"),
        ({"values": {"blstm.units": [5]}}, "at least two values"),
        ({"values": {"blstm.units": [5, -1]}}, "blstm.units: must be at least 1"),
        ({"values": {"blstm.units": list(range(1, 402))}}, "over the limit of 400"),
        ({"seeds": 5, "max_seeds": 4}, "seeds=5 and max_seeds=4"),
    ],
)
def test_invalid_options_raise_user_error(options, message):
    with pytest.raises(UserError, match=message):
        make_sweep(**options)
