"""A config's result depends neither on the command nor on the state of the cache."""

import re
import signal
from pathlib import Path

import pytest

import pssp_opt
from pssp_opt.database.workspace import Workspace
from pssp_opt.export.train import train_model
from pssp_opt.search.history import Outcome
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.utils.errors import Interrupted
from tests.support.files import write_file
from tests.support.inputs import write_study


def test_train_matches_weights_of_first_search_trial(tiny_file, cache):
    config = write_file("config.toml", 'model = "conv_lstm"\n[fixed]\n"conv_lstm.units" = 4\n')
    (trial,) = pssp_opt.run_study(config, data=tiny_file, trials=1).history
    (record,) = train_model(config, Path("model"), cache, data=[tiny_file])
    assert (record.weights, record.curve) == (trial.stages[0].weights, trial.stages[0].curve)


@pytest.mark.slow
@pytest.mark.parametrize("pruner", ["race", "halving"])
def test_warm_cache_changes_no_decision(pruner, tiny_file):
    def run_search(name):
        history = pssp_opt.run_study("study.toml", name=name).history
        return [(trial.params, trial.outcome, trial.progress, trial.value) for trial in history]

    space = {
        "first.learning_rate": {"low": 1e-4, "high": 1e-1, "log": True},
        "second.features": {"low": 2, "high": 9},
    }
    fixed = {"first.epochs": 4, "first.batch_residues": 150}
    options = {"sampler": "tpe", "pruner": pruner, "trials": 14}
    write_study(Path("study.toml"), tiny_file, space=space, fixed=fixed, **options)
    cold = run_search("cold")
    assert any(outcome in (Outcome.PAUSED, Outcome.PRUNED) for _, outcome, *_ in cold)
    assert run_search("warm") == cold


def test_search_time_excludes_the_checkpoint_of_another_run(tiny_file):
    checkpoint_seconds = 600

    class InterruptAfterEpoch(TrainingCallback):
        def on_batch_start(self, record):
            record.seconds = max(record.seconds, checkpoint_seconds)
            if record.curve:
                signal.raise_signal(signal.SIGINT)

    changes = {"model": "stub", "fixed.first.learning_rate": 0.02, "fixed.first.epochs": 4}
    with pytest.raises(Interrupted):
        train_model(
            None,
            Path("model"),
            Workspace.locate().cache,
            data=[tiny_file],
            changes=changes,
            progress=InterruptAfterEpoch(),
        )
    options = {"fixed": {"first.epochs": 4}, "space": {"first.learning_rate": [0.02]}}
    pssp_opt.run_study(write_study(Path("study.toml"), tiny_file, trials=1, **options))
    text = pssp_opt.load_study("study").methods().text
    assert re.search(r"The search took [\d.]+ s of training", text)
    assert "earlier runs had trained in 10" in text


def test_unbuildable_config_fails_only_its_trial(tiny_file):
    space = {"first.fault": ["build", "none"]}
    options = {"pruner": "race", "max_parameters": 10**6}
    history = pssp_opt.run_study(
        write_study(Path("study.toml"), tiny_file, space=space, **options)
    ).history
    outcomes = {trial.params["first.fault"]: trial for trial in history}
    assert outcomes["none"].outcome == Outcome.COMPLETE
    assert outcomes["build"].outcome == Outcome.FAILED
    assert "the stub cannot be built" in outcomes["build"].reason


def test_unbuildable_fixed_network_raises_with_cause(tiny_file):
    study = write_study(Path("study.toml"), tiny_file, fixed={"first.fault": "build"})
    with pytest.raises(pssp_opt.UserError, match="cannot be built: ValueError: the stub"):
        pssp_opt.run_study(study)
