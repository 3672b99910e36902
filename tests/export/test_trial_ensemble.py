"""`export --ensemble-trials`, and the weighted ensembles that it writes."""

import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pssp_opt
from pssp_opt import UserError, load_model
from pssp_opt.cache.directory import Cache
from pssp_opt.data.sources import Source
from pssp_opt.database.study_access import connect_to_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.export.ensemble_candidates import list_candidates
from pssp_opt.export.ensemble_selection import EnsembleSelector
from pssp_opt.inference import model_directory
from pssp_opt.search.history import Outcome, rank_complete_trials
from tests.support.commands import invoke_command, read_history
from tests.support.files import write_file
from tests.support.inputs import sample_rows, write_rows, write_study

# In this space the search's best trial is far ahead, and only new seeds complement it.
SPACE = {"first.features": [1, 2], "second.features": [1, 2]}
FIXED = {f"{s}.{k}": v for s in ("first", "second") for k, v in (("epochs", 12), ("dropout", 0))}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A directory with the data, and state directories from before and after a confirmation."""
    directory = tmp_path_factory.mktemp("trial-ensemble")
    data = write_rows(directory / "data.parquet", sample_rows(valid=30, max_length=90))
    study = write_study(directory / "study.toml", data, space=SPACE, fixed=FIXED, trials=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PSSP_OPT_STORAGE", raising=False)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        pssp_opt.run_study(study, folder=directory / "confirmed")
        shutil.copytree(directory / "confirmed", directory / "searched")
        pssp_opt.confirm_study("study", top=2, seeds=2, folder=directory / "confirmed")
    return directory


@pytest.fixture
def positive_gain(monkeypatch):
    """Makes `export` write the selected ensemble, whatever its gain."""
    gain = {"difference": 0.5, "interval": [-1.0, 2.0], "families": 30, "folds": 10}
    monkeypatch.setattr(EnsembleSelector, "estimate_gain", lambda _: gain)


def list_stable_trials():
    return [trial for trial in rank_complete_trials(read_history()) if not trial.collapsed]


def copy_study(project, state):
    shutil.copytree(project / state, "pssp-runs")
    return pssp_opt.Study("study")


def evict_stage(record):
    shutil.rmtree(Cache.from_state_directory(Path("pssp-runs")).get_stage_directory(record.key))


def predict_test_chains(directory, data):
    chains = Source(data, "test").read_labelled_chains()
    return load_model(directory).predict_probabilities(chains)


def write_member_list(**weights):
    entries = (f'[[members]]\nconfig = "{n}.toml"\nweight = {w}\n' for n, w in weights.items())
    return write_file("list.toml", "".join(entries))


def test_export_is_weighted_mean_of_trials_and_trains_nothing(project, positive_gain, caplog):
    caplog.set_level("INFO", "pssp_opt")
    data, study = project / "data.parquet", copy_study(project, "searched")
    stages = sorted(Path("pssp-runs/cache/stages").iterdir())
    output = invoke_command("export", "study", "--ensemble-trials=3", "--out=model")
    assert sorted(Path("pssp-runs/cache/stages").iterdir()) == stages
    model = load_model("model")
    selection, members = model.description["selection"], model.description["weighted_members"]
    assert 2 <= len(members) <= 3
    # The trials share two first stages.
    assert (selection["candidates"], selection["missing"]) == (len(list_stable_trials()) + 2, [])
    assert all(f"trial {number}" in output for number in selection["trials"])
    singles = [f"single-{number}" for number in range(1, len(members) + 1)]
    for number, (single, trial) in enumerate(zip(singles, selection["trials"], strict=True)):
        study.export(f"config-{number}", trial=trial, config_only=True)
        pssp_opt.train(
            f"config-{number}/config.toml", single, last_stage=members[number]["last_stage"]
        )
    expected = np.average(
        [predict_test_chains(single, data) for single in singles],
        axis=0,
        weights=[member["weight"] for member in members],
    )
    assert predict_test_chains("model", data) == pytest.approx(expected, abs=1e-6)
    score = model.evaluate(f"{data}:valid")["q8"]
    assert model.description["validation"]["q8"] == score
    gain = "gain over the winner is 0.50 [-1.00, 2.00] Q8"
    card = Path("model/MODEL_CARD.md").read_text()
    assert gain in caplog.text and gain in card
    assert f"| Validation | 30 | - | {model.description['validation']['q3']:.2f} |" in card


def test_confirmation_adds_candidates_and_config_retrains_the_ensemble(project):
    data = project / "data.parquet"
    model = load_model(copy_study(project, "confirmed").export("model", ensemble_trials=8))
    # Each trained stage ends one candidate, unless it has collapsed.
    trained_stages = list(Path("pssp-runs/cache/stages").glob("*/result"))
    selection, collapsed_count = model.description["selection"], 4 - len(list_stable_trials())
    assert selection["candidates"] == len(trained_stages) - collapsed_count > 4 + 2 + 2 * 2
    assert selection["gain"]["difference"] > 0
    assert {member.config.seed for member in model.members} - {0}
    assert not {"test", "confirmed"} & model.description.keys()
    shutil.rmtree("pssp-runs")
    assert model.evaluate(f"{data}:valid")["duplicates"] == 30
    output = invoke_command("train", "model/config.toml", "--out=again")
    assert f"a weighted ensemble of {len(model.members)} models" in output
    assert predict_test_chains("again", data) == pytest.approx(predict_test_chains("model", data))


def test_evicted_trial_is_named_and_evicted_winner_is_an_error(project, positive_gain, caplog):
    study = copy_study(project, "searched")
    best, *others, worst = list_stable_trials()
    evict_stage(worst.stages[-1])
    selection = load_model(study.export("model", ensemble_trials=4)).description["selection"]
    assert (selection["candidates"], selection["missing"]) == (
        len(others) + 3,
        [f"trial {worst.number}"],
    )
    assert f"not candidates: trial {worst.number}." in caplog.text
    assert f"missing: trial {worst.number}." in Path("model/MODEL_CARD.md").read_text()
    evict_stage(best.stages[-1])
    with pytest.raises(UserError, match=f"weights of trial {best.number} are not in"):
        study.export("other", ensemble_trials=4)
    assert not Path("other").exists()


def test_finished_stage_of_paused_trial_is_a_candidate(project):
    copy_study(project, "searched")
    with connect_to_study("study", Workspace.locate()) as study:
        trial = read_history("study")[0]
        first, second = trial.stages
        paused = replace(
            trial, outcome=Outcome.PAUSED, stages=[first, replace(second, weights=None)]
        )
        (candidate,) = list_candidates(study, [paused], None)
    assert (candidate.label, candidate.member.records) == ("trial 0 up to first", [first])
    assert list(candidate.member.config.settings) == ["first"]


def test_best_trial_is_exported_if_the_estimated_gain_is_negative(project, caplog):
    study = copy_study(project, "searched")
    model = load_model(study.export("model", ensemble_trials=4))
    assert "gain over the winner is -" in caplog.text
    assert (len(model.members), model.description["study"]["trial"]) == (1, study.best.number)


@pytest.mark.parametrize("difference", [0.0, None])
def test_confirmed_winner_replaces_the_ensemble_if_there_is_no_gain(
    difference, project, positive_gain, monkeypatch, caplog
):
    study = copy_study(project, "confirmed")
    assert Path(study.export("model", ensemble_trials=3), "member-2.toml").exists()
    gain = {"difference": difference, "interval": [-1.0, 1.0], "families": 30, "folds": 10}
    monkeypatch.setattr(
        EnsembleSelector, "estimate_gain", lambda _: None if difference is None else gain
    )
    study.export("model", ensemble_trials=3, force=True)
    assert "Exporting the winner instead" in caplog.text
    study.export("winner")
    fallback, winner = load_model("model").description, load_model("winner").description
    assert fallback | {"written_in": ""} == winner | {"written_in": ""}
    assert {p.name for p in Path("model").iterdir()} == {p.name for p in Path("winner").iterdir()}


def test_only_a_weighted_ensemble_needs_a_reader_of_format_3(project, positive_gain, monkeypatch):
    study = copy_study(project, "searched")
    study.export("ensemble", ensemble_trials=2)
    study.export("single")
    monkeypatch.setattr(model_directory, "FORMAT_VERSION", 2)
    assert len(load_model("single").members) == 1
    with pytest.raises(UserError, match=r"format version 3.*Upgrade"):
        load_model("ensemble")
    # Earlier releases reject an unknown top-level key in a config.
    assert tomllib.loads(Path("ensemble/config.toml").read_text()).keys() == {"members"}


def test_members_may_differ_in_model_stages_and_inputs(tiny_file):
    write_file(
        "sequence.toml",
        'model = "conv_lstm"\ninputs = ["one_hot"]\n[fixed.conv_lstm]\nunits = 6\nepochs = 1\n',
    )
    write_file("profile.toml", 'model = "stub"\n')
    model = pssp_opt.train(write_member_list(sequence=1, profile=3), "model", data=tiny_file)
    for name in ("sequence", "profile"):
        pssp_opt.train(f"{name}.toml", name, data=tiny_file)
    first, second = (predict_test_chains(name, tiny_file) for name in ("sequence", "profile"))
    assert predict_test_chains("model", tiny_file) == pytest.approx((first + 3 * second) / 4)
    assert "conv_lstm + stub: 8 states from a sequence and its profile" in repr(model)
    assert "from a sequence and its profile" in Path("model/MODEL_CARD.md").read_text()
    with pytest.raises(UserError, match="reads profiles"):
        model.predict("MKWVYDNRQE")
    with pytest.raises(UserError, match="reads profiles"):
        pssp_opt.predict("model", write_file("new.fasta", ">new\nMKWVYDNRQE\n"), "out")

    path = Path("model/model.json")
    description = json.loads(path.read_text())
    description["weighted_members"][1]["source_digest"] = "other"
    path.write_text(json.dumps(description))
    with pytest.raises(UserError, match="plug-in 'stub' differs"):
        load_model("model")
    path.write_text(json.dumps(description | {"members": 3}))
    with pytest.raises(UserError, match="must hold 3 positive weights"):
        load_model("model")


@pytest.mark.parametrize(
    ("weights", "second_config", "changes", "message"),
    [
        ({"a": 1, "b": 0}, "", {}, "weight: "),
        ({"a": 1, "c": 1}, "", {}, "c.toml does not exist"),
        ({"a": 1, "b": 1}, "states = 3", {}, "states and objective must equal"),
        ({"a": 1, "b": 1}, "ensemble = 2", {}, "must have ensemble = 1"),
        ({"a": 1, "b": 1}, "", {"seed": 1}, "--set seed: each member"),
    ],
)
def test_invalid_member_list_is_rejected(weights, second_config, changes, message, tiny_file):
    write_file("a.toml", 'model = "stub"')
    write_file("b.toml", f'model = "stub"\n{second_config}')
    with pytest.raises(UserError, match=message):
        pssp_opt.train(write_member_list(**weights), data=tiny_file, changes=changes)


@pytest.mark.parametrize(
    "option", ["--trial=0", "--top=2", "--within=1", "--ensemble", "--refit", "--config-only"]
)
def test_conflicting_option_is_rejected(option):
    with pytest.raises(UserError, match=f"combined with {option.partition('=')[0]}\\."):
        invoke_command("export", "study", "--ensemble-trials=2", option, "--out=model")


@pytest.mark.parametrize("count", [-1, 0, 1, 101])
def test_invalid_member_count_is_rejected(count):
    with pytest.raises(UserError, match=f"--ensemble-trials: .*{count}"):
        invoke_command("export", "study", f"--ensemble-trials={count}", "--out=model")
