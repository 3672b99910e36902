"""Training losses, TensorBoard logs and Optuna callbacks."""

import time
from dataclasses import replace
from pathlib import Path

import optuna
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import pssp_opt
from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import parse_config
from pssp_opt.search.history import Outcome
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.state import TrainingState
from pssp_opt.training.tensorboard_callback import add_tensorboard_logging
from tests.support.commands import invoke_command, read_history
from tests.support.documentation import run_example_command, write_example_files
from tests.support.inputs import write_study
from tests.support.stopping import StopAtBatch

STUDY = Path("study.toml")
VALUES = {"first.batch_residues": 300, "first.schedule": "cosine"}


@pytest.fixture
def pipeline(tiny_data, cache):
    config = parse_config({"model": "stub", "last_stage": "first"}, VALUES)
    return Pipeline(config, tiny_data, cache, device=torch.device("cpu"), rungs=[0.25])


def read_events(directory):
    """Return a TensorBoard run's scalars by tag, and its hyperparameters."""
    events = EventAccumulator(str(directory)).Reload()
    scalars = {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }
    (content,) = events.PluginTagToContent("hparams").values()
    return scalars, parse_session_start_info_plugin_data(content).hparams


def to_steps(curve):
    return [(round(1000 * epoch), pytest.approx(value)) for epoch, value in curve]


def test_loss_is_mean_over_labelled_residues_of_epoch(pipeline, monkeypatch):
    steps, train_batch = [], TrainingState.train_batch

    def record_step(state, chain_indices, rate, use_count):
        loss = train_batch(state, chain_indices, rate, use_count)
        steps.append((float(loss), state.inputs.count_labelled(chain_indices), rate))
        return loss

    monkeypatch.setattr(TrainingState, "train_batch", record_step)
    (record,) = pipeline.run()
    assert [epoch for epoch, _ in record.losses] == [record.early_scores[0][0], 1, 2]
    last_epoch = steps[len(steps) // 2 :]
    expected = sum(loss * n for loss, n, _ in last_epoch) / sum(n for _, n, _ in last_epoch)
    assert record.losses[-1][1] == pytest.approx(expected, rel=1e-5)
    assert record.learning_rates[-1][1] == pytest.approx(steps[-1][2], rel=1e-5)
    assert [epoch for epoch, _ in replace(record, progress=1).loss_curve][-1] == 1


def test_losses_survive_a_stop_at_any_batch(pipeline):
    (expected,) = replace(pipeline, cache=Cache(Path("other"))).run()
    for batch_count in range(2, 14):
        cache = Cache(Path(f"cache-{batch_count}"))
        StopAtBatch(batch_count).run(replace(pipeline, cache=cache))
        (record,) = replace(pipeline, cache=cache).run()
        assert record.weights == expected.weights
        assert (record.losses, record.learning_rates) == (expected.losses, expected.learning_rates)


def test_pipeline_logs_to_tensorboard_and_keeps_its_callback(pipeline):
    callback = StopAtBatch(10**6)
    (record,) = add_tensorboard_logging(replace(pipeline, callback=callback), "logs").run()
    scalars, hyperparameters = read_events(*Path("logs").iterdir())
    assert scalars["first/training_loss"] == to_steps(record.losses)
    assert scalars["validation_q8"] == to_steps([(0, record.score)])
    assert hyperparameters["first.batch_residues"].number_value == 300
    assert callback.batch_count > 0


def test_train_command_logs_each_seed_to_tensorboard(tiny_file):
    Path("net.toml").write_text('model = "stub"\nensemble = 2\n')
    invoke_command("train", "net.toml", f"--data={tiny_file}", "--out=model", "--tensorboard=logs")
    runs = [read_events(path) for path in sorted(Path("logs").iterdir())]
    assert [hyperparameters["seed"].number_value for _, hyperparameters in runs] == [0, 1]
    assert all(len(scalars["second/training_loss"]) == 2 for scalars, _ in runs)


@pytest.mark.slow
def test_race_is_reported_once_to_callbacks_tensorboard_status_and_figure(tiny_file):
    write_study(STUDY, tiny_file, fixed=VALUES, pruner="race", trials=4)
    study, calls = pssp_opt.create_study(STUDY), []

    def record_call(optuna_study, trial):
        assert isinstance(optuna_study, optuna.Study)
        assert optuna_study.trials[trial.number] == trial
        calls.append(trial)

    study.run(callbacks=[record_call], tensorboard="logs")
    study.run(5, callbacks=record_call, tensorboard="logs")
    trials = study.status()["trials"]
    assert [call.number for call in calls] == [trial["number"] for trial in trials]
    paused = {(c.state.name, c.user_attrs.get("outcome")) for c in calls} - {("COMPLETE", None)}
    assert paused == {("PRUNED", "paused")}
    invoke_command("run", "study", "--tensorboard", "later")
    for trial in trials:
        for directory in ("logs", "later"):
            scalars, values = read_events(*Path(directory).glob(f"*/trial-{trial['number']}"))
            stage = trial["stages"]["first"]
            assert scalars["first/training_loss"] == to_steps(stage["losses"]) != []
            assert scalars["first/learning_rate"] == to_steps(stage["learning_rates"])
            rate = values["first.learning_rate"].number_value
            assert rate == trial["params"]["first.learning_rate"]
    figure, best = study.figures()["curves"], study.best.stages[0]
    assert figure.layout.yaxis2.title.text == "Training loss"
    drawn = {trace.yaxis: trace.y[:-1] for trace in figure.data if trace.name == "the best trial"}
    assert drawn["y2"] == tuple(loss for _, loss in best.losses)
    assert drawn["y3"] == tuple(rate for _, rate in best.learning_rates)


@pytest.mark.slow
def test_callback_that_raises_or_stops_loses_no_work(tiny_file):
    write_study(STUDY, tiny_file, fixed={"first.sleep": 0.1}, trials=100)
    numbers = []

    def fail_slowly(study, trial):
        time.sleep(1.5)
        raise KeyError("injected failure")

    def stop_run(study, trial):
        numbers.append(trial.number)
        study.stop()

    with pytest.raises(KeyError, match="injected failure"):
        pssp_opt.run_study(STUDY, callbacks=[fail_slowly])
    before = read_history()
    assert sum(trial.outcome == Outcome.COMPLETE for trial in before) > 1
    assert {trial.outcome for trial in before} <= {Outcome.COMPLETE, Outcome.INTERRUPTED}
    result = pssp_opt.run_study(STUDY, callbacks=[stop_run])
    assert result.stopped_by == "stop"
    assert numbers == [t.number for t in result.history[len(before) :] if t.value] != []


@pytest.mark.parametrize("keywords", [{"callbacks": ["mlflow"]}, {"tensorboard": __file__}])
def test_invalid_keyword_is_rejected_before_training(keywords):
    with pytest.raises(pssp_opt.UserError, match=next(iter(keywords))):
        pssp_opt.run_study("quickstart", **keywords)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_documented_examples_log_to_mlflow_and_tensorboard(tiny_file, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    # MLflow takes seconds to create the tables of its SQLite store.
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    import mlflow

    write_study(STUDY, tiny_file)
    replacements = {"quickstart": STUDY, "sqlite:///mlflow.db": Path.cwd() / "mlruns"}
    for line in write_example_files("tracking.md", replacements):
        run_example_command(line)
    runs = mlflow.search_runs(experiment_names=["tracked"], output_format="list")
    logged = {int(run.data.tags["number"]): run.data.metrics["score"] for run in runs}
    assert len(runs) == 2
    assert logged == {trial.number: trial.value for trial in read_history("tracked")}
    invoke_command("confirm", "study", "--top=1", "--seeds=2", "--tensorboard=logs")
    scalars, _ = read_events(*Path("logs").glob("study.confirm-1-*/trial-1"))
    assert len(scalars["second/validation_q8"]) == 2
    assert len(list(Path("logs").glob("study-*/trial-*"))) == 2
