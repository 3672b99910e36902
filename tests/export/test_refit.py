"""Refits: retraining the winner on the training and validation chains together."""

import json
import os
import re
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from pssp_opt import UserError, confirm_study, load_model, run_study
from pssp_opt.api.export import export_study
from pssp_opt.api.reports import build_study_methods
from pssp_opt.cache.entry import CacheEntry
from pssp_opt.cache.tensor_files import compute_tensors_digest
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.chains import Chains
from pssp_opt.export.training_progress import TrainingProgress
from pssp_opt.inference.model_directory import read_weights
from pssp_opt.models.bls import BroadLearningSystem
from pssp_opt.models.stages import DivergenceError
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.networks import build_network, derive_stage_seed
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.refit_plan import RefitPlan
from pssp_opt.training.state import TrainingState
from pssp_opt.utils.errors import Interrupted
from pssp_opt.utils.hashing import derive_seed
from tests.export.test_data_loss import evict_all
from tests.support.commands import invoke_command
from tests.support.inputs import sample_rows, write_rows, write_study

STUDY = Path("study.toml")
FIRST = {"model": "stub", "last_stage": "first"}
EARLY_STOPPING = {"patience": 3, "epochs": 12, "batch_residues": 500}


def read_model_weights(directory):
    return read_weights(Path(directory, "weights.safetensors"))[1]


def test_refit_runs_same_schedule_on_all_chains_up_to_best_epoch(tiny_data, cache):
    values = {"first.epochs": 12, "first.schedule": "cosine", "first.learning_rate": 3.0}
    config = parse_config(FIRST, values)
    (record,) = Pipeline(
        config, tiny_data, cache, refit_plans={"first": RefitPlan(8, 12, {})}
    ).run()
    assert record.best_epoch < record.epochs == 8

    stage, chains = config.stages[0], Chains.concatenate([tiny_data.train, tiny_data.valid])
    inputs = StageInputs(chains, 8, stage.reads, {}, torch.device("cpu"))
    network = build_network(config, stage, {})
    state = TrainingState(
        network, config.settings["first"], inputs, derive_stage_seed(config, stage)
    )
    for _ in range(8):
        state.finish_epoch()
    stored = CacheEntry(cache, record.key).read_weights(record.weights)
    assert compute_tensors_digest(stored) == compute_tensors_digest(
        state.evaluation_network.state_dict()
    )
    assert not Pipeline(config, tiny_data, cache).run()[0].cached


def test_diverging_refit_keeps_no_earlier_epoch(tiny_data, cache):
    config = parse_config(FIRST, {"first.epochs": 9, "first.finite_steps": 5})
    assert Pipeline(config, tiny_data, cache).run()[0].diverged
    with pytest.raises(DivergenceError):
        Pipeline(config, tiny_data, cache, refit_plans={"first": RefitPlan(9, 9, {})}).run()


@pytest.mark.slow
def test_refit_and_search_scores_are_stored_separately(tiny_file, caplog):
    fixed = {f"{stage}.{k}": v for stage in ("first", "second") for k, v in EARLY_STOPPING.items()}
    space = {"first.learning_rate": [0.05]}
    run_study(write_study(STUDY, tiny_file, trials=1, fixed=fixed, space=space))
    invoke_command("export", "study", "--refit", "--out=unconfirmed")
    assert "test" not in load_model("unconfirmed").description

    result = confirm_study("study", seeds=2)
    invoke_command("export", "study", "--out=search")
    assert "before the refit" in invoke_command("export", "study", "--refit", "--out=one")
    assert "from the cache" in invoke_command(
        "export", "study", "--refit", "--ensemble", "--out=all"
    )
    methods_text = build_study_methods("study").text
    assert "refitted as an ensemble of seeds 1 and 2 on all 40 training and" in methods_text
    search = load_model("search").description
    for directory, member_count in (("one", 1), ("all", 2)):
        model = load_model(directory)
        refitted, scored = model.description, model.evaluate(f"{tiny_file}:test")
        assert refitted["test"] == {"tiny": scored}
        assert not {"validation", "confirmed"} & refitted.keys()
        assert refitted["refit"]["search_weights"] == {
            key: search[key] for key in ("validation", "stages", "confirmed")
        }
        assert (len(refitted["refit"]["epochs"]), refitted["refit"]["chains"]) == (member_count, 40)
        assert refitted["refit"]["epochs"][0] == {
            name: stage["curve"].index(stage["score"]) + 1
            for name, stage in search["stages"].items()
        }
    assert load_model("one").description["test"]["tiny"]["q8"] != result["test"]["tiny"]["q8"]
    refitted, _, searched = (
        Path("one/MODEL_CARD.md").read_text().partition("## Scores of the search's")
    )
    assert ("| Test: tiny" in refitted, "| Validation" in refitted) == (True, False)
    assert ("| Test: tiny" in searched, "| Validation" in searched) == (False, True)
    assert "does not give this directory's weights" in Path("one/config.toml").read_text()
    assert "held-out one" not in caplog.text
    assert load_model("one").evaluate(f"{tiny_file}:valid")["duplicates"] == 10
    assert "trained on 10 of these 10 chains" in caplog.text

    evict_all()
    with pytest.raises(UserError, match=r"would lose weights.*weights-2"):
        invoke_command("export", "study", "--refit", "--out=all", "--force")
    for options in (["study", "--top=2"], ["study", "--config-only"]):
        with pytest.raises(UserError, match="cannot"):
            invoke_command("export", *options, "--refit", "--out=rejected")
    with pytest.raises(UserError, match="is a confirmation"):
        invoke_command("export", result["confirmation"], "--trial=0", "--refit", "--out=rejected")


@pytest.mark.slow
def test_ensemble_refit_leaves_out_a_diverging_seed(tiny_file, monkeypatch, caplog):
    run_study(write_study(STUDY, tiny_file, trials=1, space={"first.learning_rate": [0.05]}))
    confirm_study("study", seeds=3)
    advance = TrainingState.advance

    def fail_first_seed(state):
        if state.seed == derive_seed(1, "first"):
            raise DivergenceError("its loss is not finite")
        return advance(state)

    monkeypatch.setattr(TrainingState, "advance", fail_first_seed)
    assert "refit of 2 seeds" in invoke_command(
        "export", "study", "--refit", "--ensemble", "--out=all"
    )
    assert "leaves out the refit of seed 1: first diverged" in caplog.text
    assert sorted(read_weights(path)[0].seed for path in Path("all").glob("w*")) == [2, 3]
    model = load_model("all")
    assert model.description["test"] == {"tiny": model.evaluate(f"{tiny_file}:test")}
    assert "refitted as an ensemble of seeds 2 and 3 on" in build_study_methods("study").text
    with pytest.raises(UserError, match="the refit of seed 1: first diverged"):
        invoke_command("export", "study", "--refit", "--out=one")


def test_staged_refit_resumes_and_rejects_degraded_weights(monkeypatch, capsys):
    data = write_rows(Path("data.parquet").resolve(), sample_rows())
    run_study(write_study(STUDY, data, model="dlbls_ss", space={"blstm.units": [6]}, trials=1))
    export_study("study", "search")
    assert "Raise sebtcn.epochs" in Path("search/MODEL_CARD.md").read_text()

    def interrupt(_, record):
        if record.curve:
            os.kill(os.getpid(), signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingProgress, "on_stage_update", interrupt)
        with pytest.raises(Interrupted):
            export_study("study", "refit", refit=True)
    assert not Path("refit").exists()
    reported = []
    with monkeypatch.context() as patch:
        patch.setattr(
            TrainingProgress, "on_stage_update", lambda _, record: reported.append(record.progress)
        )
        export_study("study", "refit", refit=True)
    assert reported[0] == 1
    search, refit = read_model_weights("search")["bls"], read_model_weights("refit")["bls"]
    assert refit["sharpness"] == search["sharpness"]
    assert not torch.equal(refit["readout"], search["readout"])

    evict_all()
    export_study("study", "uninterrupted", refit=True, no_sequences=True)
    assert re.search(r"^blstm epoch 1/\d+: \d+ s$", capsys.readouterr().out, re.MULTILINE)
    torch.testing.assert_close(
        read_model_weights("uninterrupted"), read_model_weights("refit"), rtol=0, atol=0
    )

    run = Pipeline.run
    all_coil = {"per_state3": {"H": 0.0, "E": 0.0, "C": 100.0}}
    for cause, change in (("has dropped", {"curve": [20.0]}), ("collapsed", {"scores": all_coil})):
        with monkeypatch.context() as patch:
            patch.setattr(Pipeline, "run", lambda p, c=change: [replace(r, **c) for r in run(p)])
            with pytest.raises(UserError, match=cause):
                export_study("study", cause, refit=True)
            export_study("study", cause, refit=True, allow_collapsed=True)
    assert json.loads(Path("collapsed/model.json").read_text())["collapsed"]

    with monkeypatch.context() as patch:
        patch.setattr(BroadLearningSystem, "fitted_on_validation", None)
        with pytest.raises(UserError, match="cannot be refitted"):
            export_study("study", "rejected", refit=True)
    write_rows(data, sample_rows()[1:])
    with pytest.raises(UserError, match="not the data that the study was run on"):
        export_study("study", "rejected", refit=True)
