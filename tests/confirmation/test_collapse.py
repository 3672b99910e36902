"""Models that predict one state for nearly every residue."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.simulated_studies import propose_next_run
from pssp_opt import UserError, confirm_study, load_model, run_study, train
from pssp_opt.metrics import score_chains
from pssp_opt.planning.scheduler_factory import make_scheduler
from pssp_opt.search.budget import Budget
from pssp_opt.search.confirmation import Confirmation
from tests.support.commands import invoke_command
from tests.support.files import write_file
from tests.support.histories import make_definition, make_stage, make_trial
from tests.support.inputs import write_study

STUDY = Path("study.toml")
ALL_COIL = {"per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}}


@pytest.mark.parametrize(
    ("predicted", "correct_fraction", "expected"),
    [
        ([7], 0, True),
        ([0], 0.02, True),
        ([5, 6, 7], 0, True),
        ([7], 0.2, False),
        ([0, 3], 0, False),
    ],
)
def test_stage_is_collapsed_if_it_predicts_one_state(
    predicted, correct_fraction, expected, tiny_data
):
    chains, rng = tiny_data.train, np.random.default_rng(0)
    predictions = rng.choice(predicted, len(chains.labels))
    states = np.where(rng.random(len(predictions)) < correct_fraction, chains.labels, predictions)
    scores = score_chains(chains, np.eye(8, dtype=np.float32)[states])
    assert replace(make_stage("second", 0, [1]), scores=scores).collapsed == expected


@pytest.mark.parametrize("folds", [[], ["a", "b"]])
@pytest.mark.parametrize(("collapses", "winner"), [({0: 4}, 1), ({0: 1}, 1), ({0: 4, 1: 2}, 0)])
def test_collapsed_finalist_loses_to_any_stable_one(collapses, winner, folds):
    """Trial 0 leads by so much that trial 1 is dropped after two seeds, and must be restored."""
    finalists = [make_trial(n, make_stage("second", n, [80])) for n in range(2)]
    definition, history = Confirmation.from_study(make_definition(), finalists, 5, folds), []
    while job := propose_next_run(definition, history):
        record = make_stage(
            "second", 0, [random.Random(str(job)).gauss(80 - 20 * job["trial"], 0.1)]
        )
        if collapses.get(job["trial"]) == job["seed"]:
            record = replace(record, curve=[39.67], scores=ALL_COIL)
        history.append(make_trial(len(history), record, params=job))
    assert not make_scheduler(definition, Budget(0)).count_remaining_configs(history)
    assert len(history) <= definition.max_job_count
    assert definition.compute_selection(history).winner == winner


def test_collapsed_seeds_are_reported_and_left_out_of_export(tiny_file):
    fixed = {"second.dead_seeds": [1, 2], "first.epochs": 20, "second.epochs": 20}
    run_study(write_study(STUDY, tiny_file, trials=1, fixed=fixed))
    assert "collapsed on seed(s) 1, 2" in invoke_command("confirm", "study", "--seeds=2")
    with pytest.raises(UserError, match="--allow-collapsed"):
        invoke_command("export", "study", "--out=collapsed")
    invoke_command("export", "study", "--out=collapsed", "--allow-collapsed")
    assert "has collapsed" in Path("collapsed/MODEL_CARD.md").read_text()

    result = confirm_study("study", seeds=4)
    assert result["winner"]["collapsed"] == [1, 2]
    invoke_command("report", "study", "--out=report.html")
    assert "collapsed on seed(s) 1, 2" in Path("report.html").read_text()
    invoke_command("export", "study", "--out=one")
    invoke_command("export", "study", "--out=all", "--ensemble")
    single, ensemble, scored = load_model("one"), load_model("all"), result["test"]["tiny"]
    assert (single.config.seed, len(ensemble.members)) == (3, 2)
    assert single.evaluate(f"{tiny_file}:test")["q8"] == scored["q8"]
    assert ensemble.evaluate(f"{tiny_file}:test")["q8"] == scored["ensemble"]["q8"]


def test_train_warns_of_collapse(tiny_file, caplog):
    config = write_file("config.toml", 'model = "stub"\n[fixed]\nsecond.dead_seeds = [0]\n')
    train(config, data=tiny_file)
    assert "has collapsed" in caplog.text
    assert json.loads(Path("model/model.json").read_text())["collapsed"]
