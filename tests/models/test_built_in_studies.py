"""The built-in configs, and the plug-in example of docs/adding-a-model.md."""

import re
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pandas
import pytest

from pssp_opt import UserError, load_model, run_study
from pssp_opt.config.documents import read_document
from pssp_opt.database.connection import Database
from pssp_opt.database.studies import create_or_join_study
from pssp_opt.database.workspace import Workspace
from pssp_opt.export.train import train_model
from pssp_opt.planning.default_space import add_default_space
from pssp_opt.planning.study_file import check_study
from pssp_opt.utils.files import get_builtin_study_path, get_resource_directory
from pssp_opt.workers.preparation import prepare_study
from tests.support.commands import run_command
from tests.support.files import write_file

ABLATIONS = sorted(path.stem for path in get_resource_directory("studies").glob("ablation-*.toml"))
BASELINES = ["dcrnn", "cnn-bigru", "deepaclstm", "mufold-ss", "shufflenet-ss"]
SMALLEST_ESM = "facebook/esm2_t6_8M_UR50D"


def get_one_epoch_overrides(name):
    fixed = tomllib.loads(get_builtin_study_path(name).read_text())["fixed"]
    return {key: 1 for key in fixed if key.endswith(".epochs")}


def test_every_ablation_trains_to_distinct_weights(tiny_file, cache):
    last_weights = set()
    for name in ABLATIONS:
        records = train_model(
            name, Path(name), cache, data=[tiny_file], changes=get_one_epoch_overrides(name)
        )
        # With the cache, the homology searches run once for all ablations.
        scores = load_model(name, cache=cache).evaluate(f"{tiny_file}:valid")
        assert scores["q3"] == records[-1].scores["q3"]
        last_weights.add(records[-1].weights)
    assert len(last_weights) == len(ABLATIONS) == 11
    assert not load_model("ablation-one-hot").config.data_requirements.profiles


@pytest.mark.parametrize("name", ["best-pssm", "best-esm", "best-sequence"])
def test_best_configs_require_data_and_train_on_it(name, tiny_file, cache):
    changes = {"ensemble": 1} | ({} if name == "best-pssm" else {"language_model": SMALLEST_ESM})
    with pytest.raises(UserError, match="Pass --data"):
        train_model(name, Path(name), cache, changes=changes)
    changes = changes | get_one_epoch_overrides(name)
    (record,) = train_model(name, Path(name), cache, data=[tiny_file], changes=changes)
    model = load_model(name)
    assert model.evaluate(f"{tiny_file}:valid")["q8"] == record.score
    assert model.config.data_requirements.profiles == (name != "best-sequence")


@pytest.mark.parametrize("name", [*BASELINES, "ablation-setcn"])
def test_run_searches_around_a_config(name, tiny_file):
    changes = get_one_epoch_overrides(name) | {"search.sampler": "random", "search.pruner": "none"}
    first, second = run_study(name, data=[tiny_file], trials=2, changes=changes).history
    assert first.params.items() <= read_document(name).fixed.items()
    assert second.params != first.params
    assert min(first.value, second.value) > 0


@pytest.mark.parametrize("name", [*ABLATIONS, "dlbls-ss-paper", "oclstm-paper"])
def test_default_space_is_valid_and_excludes_overridden_hyperparameters(name):
    document = read_document(name)
    add_default_space(document)
    first, *others = check_study(document).definition.space
    document = read_document(name, changes={first: document.queue[0][first]})
    add_default_space(document)
    assert list(check_study(document).definition.space) == others


@pytest.mark.slow
def test_documented_plug_in_installs_and_runs(tiny_file):
    page = (Path(__file__).parents[2] / "docs/adding-a-model.md").read_text()
    for name, text in re.findall(r"`([\w./-]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        write_file(name, text)
    install, *commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    assert install.startswith("pip install ")
    subprocess.run([sys.executable, "-m", *install.split(), "--target", "site"], check=True)
    for line in commands:
        arguments = line.replace("sample", str(tiny_file)).split()[1:]
        output = run_command(*arguments, env={"PYTHONPATH": str(Path("site").resolve())}).stdout
    assert re.search(r"^tiny +10 ", output, re.MULTILINE)


def store_edition_1_study(name, workspace, data, changes=None):
    first = prepare_study(
        get_builtin_study_path(name, edition=1), workspace, data=[data], changes=changes
    )
    with Database(workspace.url, create=True) as database:
        create_or_join_study(database, name, first.definition, replace(first.metadata, edition=1))
    return first


@pytest.mark.parametrize("name", ["dlbls-ss", "dlbls-ss-paper", "oclstm", "oclstm-paper"])
def test_edition_1_study_keeps_its_batch_size_and_new_study_does_not(name, tiny_file):
    workspace = Workspace.locate()
    first = store_edition_1_study(name, workspace, tiny_file)
    with Database(workspace.url) as database:
        new = prepare_study(name, workspace, "new", [tiny_file])
        create_or_join_study(database, "new", new.definition, new.metadata)
    assert prepare_study(name, workspace, data=[tiny_file]).definition == first.definition
    assert prepare_study(name, workspace, "new", [tiny_file]).definition == new.definition
    batch = f"{first.definition.stages[0]}.batch_residues"
    assert new.definition.fixed[batch] == 8 * first.definition.fixed[batch]


@pytest.mark.parametrize(
    ("name", "changes", "hyperparameter", "value"),
    [
        ("best-pssm", {}, "epochs", 7),
        ("best-esm", {"language_model": SMALLEST_ESM}, "batch_residues", 3000),
    ],
)
def test_edition_1_search_around_best_config_resumes_unchanged(
    name, changes, hyperparameter, value, tiny_file
):
    workspace = Workspace.locate()
    first = store_edition_1_study(name, workspace, tiny_file, changes)
    resumed = prepare_study(name, workspace, data=[tiny_file], changes=changes)
    assert resumed.definition == first.definition
    assert first.definition.fixed[f"conv_lstm.{hyperparameter}"] == value


def test_search_sequence_runs_without_profiles(tiny_file):
    pandas.read_parquet(tiny_file).drop(columns="pssm").to_parquet("bare.parquet")
    changes = get_one_epoch_overrides("search-sequence") | {"language_model": SMALLEST_ESM}
    result = run_study("search-sequence", data=["bare.parquet"], trials=1, changes=changes)
    assert result.best.params == read_document("search-sequence").queue[0]
