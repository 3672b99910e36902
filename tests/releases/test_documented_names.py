"""What the README and docs of release 0.1.0 show, and users' programs may therefore rely on."""

import inspect
import json
import pkgutil
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import pssp_opt
from tests.support.commands import invoke_command, run_command

RELEASE = Path(__file__).with_name("0.1.0")

PYTHON_NAMES = [
    "pssp_opt:StudyFailed",
    "pssp_opt:UserError",
    "pssp_opt:confirm_study",
    "pssp_opt:load_model",
    "pssp_opt:metrics.sov",
    "pssp_opt:run_study",
    "pssp_opt.models.convolutions:Convolution",
    "pssp_opt.models.layers:FeatureHead",
    "pssp_opt.models.settings:GradientSettings",
    "pssp_opt.models.settings:setting",
    "pssp_opt.models.stages:INPUTS",
    "pssp_opt.models.stages:Model",
    "pssp_opt.models.stages:Network.forward",
    "pssp_opt.models.stages:Network.loss",
    "pssp_opt.models.stages:Network.note_state_shares",
    "pssp_opt.models.stages:Stage",
    # The docs name these three without their modules, which were these.
    "pssp_opt.models.convolutions:ConvolutionUnit",
    "pssp_opt.models.convolutions:MaskedBatchNorm",
    "pssp_opt.models.layers:Recurrent",
]

KEYWORDS = {
    "pssp_opt:run_study": "cache_size changes data folder gpus name storage timeout trials workers",
    "pssp_opt:confirm_study": "seeds top",
    "pssp_opt.models.settings:setting": "low",
    "pssp_opt.models.stages:Stage": "reads tuned version",
}

OPTIONS = {
    "init": "",
    "plan": "--data",
    "run": "--cache-size --data --dir --gpus --name --set --storage --timeout --trials --workers",
    "submit": (
        "--confirm --cpus --data --dry-run --gpus --mem --partition --sbatch --time --workers"
    ),
    "status": "--dir --json --storage",
    "stop": "--dir --storage",
    "confirm": "--dir --folds --json --seeds --storage --top",
    "report": "--dir --out --storage",
    "dashboard": "--dir --storage",
    "export": (
        "--config-only --dir --ensemble --force --no-sequences --out --storage --top --trial"
    ),
    "train": "--cache-size --data --force --no-sequences --out --set",
    "evaluate": "--confusion --format --json --language-model",
    "compare": "--format --json --measure",
    "predict": "--blast-db --format --language-model --out",
    "score": "--allow-missing --json",
    "data import": "--allow-drops --out --states",
    "data fetch": "",
    "data info": "",
    "data split": "--out --test --valid",
    "data filter": "--against --out",
    "storage start": "--foreground --listen",
    "storage stop": "",
    "storage copy": "",
    "storage setup": "--storage",
    "cache info": "",
    "cache clean": "--all",
}

BUILTIN_STUDIES = """
quickstart oclstm-quick dlbls-ss oclstm oclstm-bilstm conv-lstm oclstm-paper dlbls-ss-paper
best-pssm best-esm esm-quick dcrnn cnn-bigru deepaclstm mufold-ss shufflenet-ss
ablation-lstm ablation-blstm ablation-setcn ablation-sebtcn ablation-blstm-sebtcn ablation-dlbls-ss
ablation-pssm ablation-one-hot ablation-oclstm ablation-cnn ablation-untuned
"""


@pytest.mark.parametrize("name", PYTHON_NAMES)
def test_a_python_name_exists(name):
    pkgutil.resolve_name(name)


@pytest.mark.parametrize("name", KEYWORDS)
def test_a_function_takes_its_keywords(name):
    signature = inspect.signature(pkgutil.resolve_name(name))
    signature.bind_partial(**dict.fromkeys(KEYWORDS[name].split()))


@pytest.mark.parametrize("name", OPTIONS)
def test_a_command_has_its_options(name):
    listed = re.findall(
        r"^  (?:-\w, )?(--[\w-]+)", invoke_command(*name.split(), "--help"), re.MULTILINE
    )
    assert set(listed) >= set(OPTIONS[name].split())


@pytest.mark.parametrize("name", BUILTIN_STUDIES.split())
def test_builtin_study_exists(name):
    invoke_command("init", name)
    assert tomllib.loads(Path(f"{name}.toml").read_text())["model"]


def test_the_scoring_commands_take_their_formats_and_give_their_keys():
    data = RELEASE / "project/held-out.parquet"
    models = [RELEASE / "models" / name for name in ("dlbls", "oclstm")]
    for kind in ("ss2", "horiz", "fasta", "csv"):
        invoke_command("predict", models[1], data, "--out", kind, "--format", kind)
        assert json.loads(invoke_command("score", data, kind, "--json"))["held-out"].keys() >= {
            *("chains", "residues", "q3", "sov3", "intervals", "confusion3", "missing")
        }
    for kind in ("text", "csv", "markdown"):
        assert "held-out" in invoke_command("evaluate", models[1], data, "--format", kind)
    compared = json.loads(invoke_command("compare", data, *models, "--measure", "q3", "--json"))
    assert len(compared["models"]) == 2
    assert compared["tests"][0].keys() >= {
        *("measure", "first", "second", "difference", "interval"),
        *("t_test_p", "bootstrap_p", "t_test_p_holm", "bootstrap_p_holm"),
    }


@pytest.mark.slow
def test_the_python_example_runs():
    shutil.copytree(RELEASE / "project", ".", dirs_exist_ok=True)
    result = pssp_opt.run_study("dlbls-tiny.toml", trials=2, changes={"search.workers": 1})
    assert result.best.number in (0, 1)
    assert result.best.value > 0
    assert "blstm.learning_rate" in result.best.params
    assert pssp_opt.confirm_study("dlbls-tiny", top=1, seeds=2)["winner"]["mean"] > 0
    assert pssp_opt.load_model(str(RELEASE / "models/dlbls")).evaluate("sample:test")["q3"] > 0
    assert pssp_opt.metrics.sov("CHHHHHHHHHHC", "CCCHHHHHCCCC") == pytest.approx(63.194444444444436)
    with pytest.raises(pssp_opt.UserError):
        pssp_opt.run_study("missing.toml")


@pytest.mark.slow
def test_the_example_plug_in_is_tuned_exported_and_evaluated():
    site, data = RELEASE / "plug-in", RELEASE / "project/proteins.parquet"
    env = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    run_command("run", site / "window.toml", "--data", data, "--trials", 3, env=env)
    run_command("export", "window", "--out", "model", env=env)
    scores = json.loads(run_command("evaluate", "model", f"{data}:valid", "--json", env=env).stdout)
    assert scores["proteins"]["q3"] > 0
