"""`sweep` on real chains, with real workers."""

import json
import shutil
import statistics
from pathlib import Path

import pytest

import pssp_opt
from pssp_opt.utils.errors import UserError
from tests.support.commands import invoke_command, read_history
from tests.support.inputs import make_homologue, sample_rows, write_rows, write_study

BLS_SPACE = {"bls.feature_nodes": [3, 5], "bls.enhancement_nodes": [20, 60, 120]}
TWO_SEEDS = {"seeds": 2, "max_seeds": 2, "progress": False}


def create_finished_study(data, **options):
    study = pssp_opt.create_study(write_study(Path("study.toml"), data, **options))
    study.run(progress=False)
    return study


def list_trained_stages(name):
    return sorted(s.name for trial in read_history(name) for s in trial.stages if not s.cached)


def test_bls_sweep_trains_no_network_and_solves_once_a_seed(tiny_file, tmp_path):
    study = create_finished_study(tiny_file, model="dlbls_ss", space=BLS_SPACE)
    winner = study.confirm(top=1, seeds=2, progress=False)["winner"]
    options = {"values": {"bls.enhancement_nodes": [20, 60, 120, 200]}, **TWO_SEEDS}
    cost = study.sweep(dry_run=True, **options)
    assert cost["trainings"] == {"blstm": 0, "sebtcn": 0, "bls": 2}
    assert not read_history("study.sweep-1")

    result = study.sweep(workers=2, **options)
    assert list_trained_stages("study.sweep-1") == ["bls", "bls"]
    curve = result["hyperparameters"]["bls.enhancement_nodes"]
    assert curve["means"][curve["values"].index(winner["params"]["bls.enhancement_nodes"])] == (
        pytest.approx(winner["mean"])
    )
    assert list(curve["validation"]) == ["q3", "q8"]
    assert (curve["test"], result["test_sets"]) == ({}, {})
    assert result.scores_dataframe()["mean"].tolist() == curve["means"]

    rows = sample_rows(train=1, valid=0, test=4)
    write_rows(tmp_path / "unrelated.parquet", rows[1:])
    relative = make_homologue(rows[0]) | {"split": "test"}
    test_file = write_rows(tmp_path / "held-out.parquet", [relative, *rows[1:]])
    tested = study.sweep(test=test_file, **options)
    assert tested["test_sets"] == {"held-out": {"chains": 4, "related": 1}}
    tested_curve = tested["hyperparameters"]["bls.enhancement_nodes"]
    assert tested_curve | {"test": {}} == curve
    expected = []
    for run in read_history("study.sweep-1"):
        if run.params["bls.enhancement_nodes"] == 200:
            model = pssp_opt.load_study("study.sweep-1").export(f"m{run.number}", trial=run.number)
            expected.append(pssp_opt.evaluate(model, "unrelated.parquet")["unrelated"]["q8"])
    assert tested_curve["test"]["held-out"]["q8"]["means"][-1] == pytest.approx(
        statistics.fmean(expected)
    )


def test_stopped_sweep_resumes_with_an_exact_budget(tiny_file, storage):
    space = {"first.learning_rate": [1e-6, 0.03], "second.dropout": [0.0, 0.1]}
    study = create_finished_study(tiny_file, space=space)
    assert study.sweep(timeout=0.001, **TWO_SEEDS) == {"stopped_by": "timeout"}
    result = json.loads(invoke_command("sweep", "study.sweep-1", "--workers=2", "--json"))
    assert result["hyperparameters"].keys() == space.keys()
    for curve in result["hyperparameters"].values():
        assert curve.keys() >= {"values", "means", "intervals", "effect", "is_significant"}
    assert study.sweep(**TWO_SEEDS) == result
    statuses = [(s["name"], s["finished"], s["budget"]) for s in pssp_opt.list_studies()]
    assert statuses == [("study", 2, 2), ("study.sweep-1", 6, 6)]
    with pytest.raises(UserError, match="resumes with its own options"):
        invoke_command("sweep", "study.sweep-1", "--seeds=4")
    with pytest.raises(UserError, match="is a sweep"):
        invoke_command("confirm", "study.sweep-1")


def test_config_file_is_swept_around_its_own_values(tiny_file):
    Path("net.toml").write_text('model = "stub"\n[fixed]\n"first.dropout" = 0.3\n')
    arguments = ["net.toml", f"--data={tiny_file}", "--values=second.fault=['none', 'nan']"]
    arguments += ["--values=first.features=[2,4]", "--seeds=2", "--max-seeds=2"]
    output = invoke_command("sweep", *arguments)
    assert "second.fault is not tested at nan, where a run has no score" in output
    assert "pssp-opt report net.sweep-1 --out" in output
    assert list_trained_stages("net.sweep-1").count("first") == 4
    export = pssp_opt.load_study("net.sweep-1").export("config", trial=0, config_only=True)
    assert '"first.dropout" = 0.3' in (export / "config.toml").read_text()
    shutil.rmtree("pssp-runs/cache/stages")
    assert invoke_command("sweep", *arguments).endswith(output[-500:])


def test_submitted_sweep_resumes_by_its_name(tiny_file):
    create_finished_study(tiny_file, trials=1)
    script = invoke_command("submit", "study", "--sweep", "--seeds=2", "--workers=2", "--dry-run")
    assert "pssp_opt sweep" in script
    assert "    study.sweep-1 &" in script
    with pytest.raises(UserError, match="go with --sweep"):
        invoke_command("submit", "study", "--over=first.dropout", "--workers=2", "--dry-run")
