"""No command discards a user's weights, files, options or training progress."""

import shutil
import subprocess
from pathlib import Path

import pytest

from pssp_opt import UserError, confirm_study, load_model, run_study
from pssp_opt.cache.directory import Cache
from pssp_opt.config.model_config import parse_config
from pssp_opt.export.train import train_model
from pssp_opt.search.history import Cause, Outcome, count_finished_configs
from pssp_opt.training.callbacks import TrainingCallback
from pssp_opt.training.pipeline import Pipeline
from tests.support.commands import invoke_command, run_command, wait_until
from tests.support.files import read_directory_contents, write_file
from tests.support.inputs import write_study

STUDY = Path("study.toml")
STATE_DIRECTORY = Path("pssp-runs")
RATES = {"first.learning_rate": [0.02, 0.03, 0.04]}


def evict_all():
    """Evict as `cache clean --all` does, including entries used in the last seconds."""
    cache = Cache.from_state_directory(STATE_DIRECTORY)
    cache.unpin_best()
    cache.evict(0, min_idle_seconds=0)
    assert not list(cache.root.rglob("weights.safetensors"))


def test_force_replaces_only_exported_files_and_never_loses_weights(tiny_file, monkeypatch):
    run_study(write_study(STUDY, tiny_file, space=RATES, trials=3))
    invoke_command("export", "study", "--top=3", "--out=top")
    user_files = [
        "weights-2024-best.safetensors",
        "weights-2.safetensors",
        "rank-2/notes.txt",
        "rank-x/a",
    ]
    for name in user_files:
        write_file(f"top/{name}", "mine")
    before = read_directory_contents("top")

    with monkeypatch.context() as patch:
        rename, calls = Path.rename, iter(range(100))
        patch.setattr(Path, "rename", lambda *p: 1 / 0 if next(calls) == 20 else rename(*p))
        with pytest.raises(ZeroDivisionError):
            invoke_command("export", "study", "--top=2", "--out=top", "--force")
    assert read_directory_contents("top") == before

    evict_all()
    invoke_command("export", "study", "--top=3", "--out=top", "--force")
    assert read_directory_contents("top") == before
    with pytest.raises(UserError, match="holds weights"):
        invoke_command("export", "study", "--top=3", "--out=top", "--force", "--config-only")
    run_study(STUDY, name="other", trials=1, changes={"seed": 5})
    evict_all()
    for options in (["--top=1"], []):
        with pytest.raises(UserError, match="weights of trial 0 are not in"):
            invoke_command("export", "other", *options, "--out=top", "--force")
    for options in (["--top=2"], []):
        with pytest.raises(UserError, match=r"would lose weights .* top/rank-"):
            invoke_command("export", "study", *options, "--out=top", "--force")
    assert read_directory_contents("top") == before

    for rank in (2, 3):
        train_model(
            f"top/rank-{rank}/config.toml",
            Path(f"again-{rank}"),
            Cache.from_state_directory(STATE_DIRECTORY),
        )
    invoke_command("export", "study", "--top=1", "--out=top", "--force")
    assert {name for name in read_directory_contents("top") if "rank-1" not in name} == {
        *user_files,
        "top.csv",
        "top.json",
    }
    assert not Path("top/rank-3").exists()
    invoke_command("export", "study", "--out=top", "--force")
    assert not Path("top/rank-1").exists()
    assert load_model("top").description["members"] == 1
    assert all(Path("top", name).read_text() == "mine" for name in user_files)


@pytest.mark.root
def test_full_disk_leaves_existing_model_intact(tiny_file):
    run_study(write_study(STUDY, tiny_file))
    Path("disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", "disk"], check=True)
    try:
        invoke_command("export", "study", "--trial=0", "--out=disk/model")
        before = read_directory_contents("disk/model")
        Path("disk/filler").write_bytes(bytes(shutil.disk_usage("disk").free))
        with pytest.raises(OSError, match="No space"):
            invoke_command("export", "study", "--trial=1", "--out=disk/model", "--force")
        assert read_directory_contents("disk/model") == before
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


def test_output_directory_is_locked_before_training(tiny_file, start, cache):
    config = write_file("config.toml", 'model = "stub"\n')
    running = start("train", config, "--data", tiny_file, "--out=model", "--set=first.sleep=1000")
    wait_until(lambda: "Training on" in running.log.read_text())
    with pytest.raises(UserError, match="another command is writing model"):
        train_model(config, Path("model"), cache, data=[tiny_file], force=True)
    for out in (Path(config) / "model", Path("/proc/model")):
        with pytest.raises(UserError, match="--out"):
            train_model(config, out, cache, data=[tiny_file])
        with pytest.raises(UserError, match="--out"):
            invoke_command("data", "split", tiny_file, "--out", out / "split.parquet")
    assert not cache.root.exists()
    running.process.kill()
    running.process.wait()
    train_model(config, Path("model"), cache, data=[tiny_file])
    assert not list(Path("model").glob(".*"))


def test_suggested_command_restores_evicted_ensemble(tiny_file):
    run_study(write_study(STUDY, tiny_file, trials=1))
    result = confirm_study("study", seeds=2)
    evict_all()
    with pytest.raises(UserError, match="pssp-opt confirm study") as error:
        invoke_command("export", "study", "--ensemble", "--out=model")
    invoke_command(*str(error.value).splitlines()[-1].split()[1:])
    invoke_command("export", "study", "--ensemble", "--out=model")
    scores = load_model("model").evaluate(f"{tiny_file}:test")
    assert scores["q8"] == result["test"]["tiny"]["ensemble"]["q8"]


@pytest.mark.slow
def test_raising_trial_timeout_resumes_timed_out_trial(storage, tiny_file):
    fixed = {"first.sleep": 0.25, "first.epochs": 12}
    write_study(STUDY, tiny_file, trials=1, trial_timeout="1.5s", fixed=fixed)
    for _ in range(2):
        run_command("run", STUDY, status=1)
    timed_out, resumed = run_study(STUDY, changes={"search.trial_timeout": "1h"}).history
    assert (timed_out.cause, timed_out.outcome) == (Cause.TIMEOUT, Outcome.INTERRUPTED)
    assert (resumed.params, resumed.outcome) == (timed_out.params, Outcome.COMPLETE)
    assert resumed.stages[0].seconds > timed_out.stages[0].seconds > 0
    assert count_finished_configs([timed_out, resumed]) == 1


def test_late_divergence_keeps_best_epoch(tiny_data, cache):
    def run_pipeline(changes):
        return Pipeline(parse_config({"model": "stub"}, changes), tiny_data, cache).run()

    first, second = run_pipeline(
        {"first.epochs": 9, "first.batch_residues": 9000, "first.finite_steps": 3}
    )
    expected = run_pipeline({"first.epochs": 3, "first.batch_residues": 9000})
    assert (first.diverged, second.diverged) == (True, False)
    assert [(r.curve, r.weights) for r in (first, second)] == [
        (r.curve, r.weights) for r in expected
    ]


def test_cache_clean_keeps_embeddings_of_running_training(tiny_file, cache):
    class EvictOnUpdate(TrainingCallback):
        def on_stage_update(self, record):
            cache.evict(0, min_idle_seconds=0)
            counts.append(len(list(cache.root.glob("stages/*/shards/*"))))

    counts, changes = [], {"language_model": "facebook/esm2_t6_8M_UR50D", "blstm.epochs": 2}
    train_model(
        "esm-quick", Path("m"), cache, data=[tiny_file], changes=changes, progress=EvictOnUpdate()
    )
    assert min(counts) > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run oclstm --set bilstm.epochs=3", "bilstm.epochs would do nothing"),
        ("plan oclstm --set space.bilstm.units1=[4,8]", "units1 would do nothing"),
        ("train ablation-blstm --out m --set bls.window=3", "bls.window would do nothing"),
        ("run quickstart --trials 3 --set search.trials=4", "disagree"),
        ("run quickstart --data sample --set data.train=sample", "Give one"),
        ("export study --out m --ensemble --config-only", "cannot be --config-only"),
        ("evaluate m sample --json --format csv", "disagree"),
        ("cache clean --dir typo", "no directory typo"),
    ],
)
def test_ineffective_option_is_rejected(arguments, cause):
    with pytest.raises(UserError, match=cause):
        invoke_command(*arguments.split())
