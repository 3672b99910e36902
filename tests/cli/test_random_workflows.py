"""Random sequences of user actions, checked against results recomputed from scratch."""

import json
import random
import shutil
from pathlib import Path

import optuna
import pytest

from pssp_opt import UserError, load_model, run_study
from pssp_opt.cache.directory import Cache
from pssp_opt.cache.tensor_files import compute_tensors_digest
from pssp_opt.export.train import train_model
from pssp_opt.inference.model_directory import list_exported_files, read_weights
from tests.support.commands import invoke_command, read_history
from tests.support.inputs import (
    make_homologue,
    sample_rows,
    strip_optional_columns,
    write_rows,
    write_study,
)

SCORES = ("chains", "q3", "q8", "sov8", "related", "duplicates", "unrelated")
EXPORT_OPTIONS = ([], ["--ensemble"], ["--top=2"], ["--config-only"], ["--top=3", "--config-only"])


class Project:
    """Each public method is a user action, followed by the checks that must hold after it."""

    def __init__(self, rng, root, monkeypatch):
        self.rng, self.root, self.monkeypatch = rng, root, monkeypatch
        self.move_count = self.deletion_count = self.check_count = 0
        self.test_files = ["held.parquet"]
        (root / "0").mkdir()
        monkeypatch.chdir(root / "0")
        write_rows("data.parquet", sample_rows(test=0))
        self._write_test("held.parquet", relative_count=0)
        self._run(trials=2)

    def _write_test(self, name, relative_count):
        relatives = map(
            make_homologue,
            self.rng.sample(strip_optional_columns(sample_rows(test=0)), relative_count),
        )
        write_rows(
            name, [*self.rng.sample(strip_optional_columns(sample_rows(0, 0, 12)), 5), *relatives]
        )

    def _run(self, trials):
        """Run the study. A recreated study has new learning rates, which identify its weights."""
        low = 0.02 + 0.01 * self.deletion_count
        self.rates = (low, low + 0.009)
        space = {"first.learning_rate": dict(zip(("low", "high"), self.rates, strict=True))}
        fixed = {"first.epochs": 20, "second.epochs": 20}
        study = write_study(Path("study.toml"), "data.parquet", space=space, fixed=fixed)
        run_study(study, trials=trials, changes={"data.test": "held.parquet"})

    def extend(self):
        try:
            self._run(trials=len(read_history()) + 1)
        except UserError as error:
            # A replaced test set may select other training chains.
            assert "the digest of the data" in str(error)

    def recreate_study(self):
        optuna.delete_study(
            study_name="study", storage=f"sqlite:///{Path.cwd()}/pssp-runs/studies.db"
        )
        self.deletion_count += 1
        self.test_files = ["held.parquet"]
        self._run(trials=2)

    def replace_test_file(self):
        self._write_test(self.rng.choice(self.test_files), self.rng.randrange(3))

    def move_project(self):
        self.move_count += 1
        self.monkeypatch.chdir(Path.cwd().rename(self.root / str(self.move_count)))

    def clean(self):
        cache = Cache.from_state_directory(Path("pssp-runs"))
        if self.rng.random() < 0.7:
            cache.unpin_best()
        cache.evict(0, min_idle_seconds=0)

    def confirm(self):
        added = []
        if self.rng.random() < 0.4:
            self.test_files.append(f"added-{len(self.test_files)}.parquet")
            self._write_test(self.test_files[-1], self.rng.randrange(3))
            added = ["--test", self.test_files[-1]]
        result = json.loads(
            invoke_command("confirm", "study", "--top=1", "--seeds=2", "--json", *added)
        )
        assert list(result["test"]) == [Path(name).stem for name in self.test_files]
        invoke_command("export", "study", "--out=checked", "--force")
        model = self._retrain_and_verify(Path("checked"))
        assert model.evaluate(self._get_validation_source())["q8"] == result["winner"]["scores"][0]
        for name in self.test_files:
            recomputed, stored = model.evaluate(name), result["test"][Path(name).stem]
            assert [stored[key] for key in SCORES] == [recomputed[key] for key in SCORES]

    def export(self):
        before = self._get_weight_digests()
        try:
            invoke_command(
                "export", "study", "--out=model", "--force", *self.rng.choice(EXPORT_OPTIONS)
            )
        except UserError:
            assert self._get_weight_digests() == before
            return
        after = self._get_weight_digests()
        directories = [Path("model"), *Path("model").glob("rank-*")]
        is_complete = all(
            (f / "model.json").exists() for f in directories if (f / "config.toml").exists()
        )
        assert is_complete or before <= after
        for directory in (
            directory for directory in directories if (directory / "model.json").exists()
        ):
            model = self._retrain_and_verify(directory)
            claimed = json.loads((directory / "model.json").read_text())["validation"]["q8"]
            assert model.evaluate(self._get_validation_source())["q8"] == claimed

    def _get_weight_digests(self):
        files = (
            path for path in list_exported_files(Path("model")) if path.suffix == ".safetensors"
        )
        return {
            tuple(map(compute_tensors_digest, read_weights(path)[1].values())) for path in files
        }

    def _get_validation_source(self):
        return str(self.root / "fresh/data.parquet:valid")

    def _retrain_and_verify(self, directory):
        """Retrain an export from its config with no cache, and compare the weights."""
        shutil.rmtree(self.root / "fresh", ignore_errors=True)
        (self.root / "fresh").mkdir()
        seen = load_model(directory).seen_sequences
        rows = [row for row in sample_rows(test=0) if row["sequence"] in seen]
        data, out = write_rows(self.root / "fresh/data.parquet", rows), self.root / "fresh/model"
        # A model's validation score is that of its first seed.
        cache, changes = Cache(self.root / "fresh/cache"), {"data.test": [], "ensemble": 1}
        train_model(directory / "config.toml", out, cache, data=[data], changes=changes)
        (config, exported), (_, recomputed) = (
            read_weights(f / "weights.safetensors") for f in (directory, out)
        )
        assert [*map(compute_tensors_digest, exported.values())] == [
            *map(compute_tensors_digest, recomputed.values())
        ]
        assert self.rates[0] <= config.settings["first"].learning_rate <= self.rates[1]
        self.check_count += 1
        return load_model(out)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_actions_keep_scores_reproducible_and_lose_no_weights(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    project = Project(rng, tmp_path, monkeypatch)
    actions = ["extend", "recreate_study"]
    actions += ["move_project", "clean", "replace_test_file"] * 3 + ["confirm"] * 6 + ["export"] * 8
    for action in rng.sample(actions, len(actions)):
        print(action)
        getattr(project, action)()
    assert project.check_count > 6
