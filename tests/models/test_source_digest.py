"""A plug-in whose code is edited between trainings."""

import importlib
import sys
from pathlib import Path

import pytest

import pssp_opt
from pssp_opt.models import registry
from tests.support.files import write_file

NETWORK = """
from pssp_opt.models.layers import FeatureHead
from pssp_opt.models.settings import GradientSettings
from pssp_opt.models.stages import INPUTS, Model, Network, Stage

class Net(Network):
    def __init__(self, settings, width, states):
        super().__init__()
        self.n_features, self.head = 4, FeatureHead(width, 4, states)

    def forward(self, inputs, lengths):
        from . import scaling
        return self.head(scaling.SIGN * inputs)

MODEL = Model((Stage("net", GradientSettings, Net, reads=(INPUTS,)),))
"""
FILES = {
    "edited-1.dist-info/METADATA": "Name: edited\nVersion: 1\n",
    "edited-1.dist-info/entry_points.txt": "[pssp_opt.models]\nedited = edited.net:MODEL\n",
    "edited/__init__.py": "",
    "edited/net.py": NETWORK,
    "edited/scaling.py": "from edited_constants import ONE\nSIGN = ONE\n",
    "edited/unused.py": "",
    "edited_constants.py": "ONE = 1\n",
}


@pytest.fixture
def edit_plug_in(monkeypatch):
    """Return a function that writes files of the plug-in, and unloads it as a new process would."""

    def write_files(files):
        for name, text in files.items():
            write_file(f"site/{name}", text)
        for module in [name for name in sys.modules if name.startswith("edited")]:
            del sys.modules[module]
        importlib.invalidate_caches()
        registry._load_model.cache_clear()

    write_files(FILES)
    monkeypatch.syspath_prepend(Path("site").resolve())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write_files
    write_files({})


@pytest.mark.parametrize(
    ("files", "is_changed"),
    [
        ({"edited/net.py": NETWORK.replace("SIGN *", "SIGN * -")}, True),
        ({"edited/scaling.py": "from edited_constants import ONE\nSIGN = -ONE\n"}, True),
        ({"edited_constants.py": "ONE = 1.5\n"}, True),
        ({"edited/net.py": f'"""A docstring."""\n# A comment.\n\n{NETWORK}'}, False),
        ({"edited/unused.py": "X = 1\n"}, False),
    ],
)
def test_source_digest_covers_imported_plug_in_modules(files, is_changed, edit_plug_in):
    original = registry.get_source_digest("edited")
    edit_plug_in(files)
    assert (registry.get_source_digest("edited") != original) == is_changed


def test_edited_plug_in_retrains_and_rejects_earlier_export(edit_plug_in, tiny_file):
    def train_and_score(out):
        fixed = {"net.learning_rate": 0.03, "net.epochs": 6}
        model = pssp_opt.train(model="edited", data=tiny_file, out=out, fixed=fixed)
        score = model.evaluate(f"{tiny_file}:valid")["q8"]
        assert score == model.description["validation"]["q8"]
        return Path(out, "weights.safetensors").read_bytes()

    original_weights = train_and_score("original")
    edit_plug_in({"edited_constants.py": "ONE = -1\n"})
    assert train_and_score("edited-model") != original_weights
    with pytest.raises(pssp_opt.UserError, match="plug-in 'edited' differs from the code"):
        pssp_opt.load_model("original")
    edit_plug_in(FILES)
    assert pssp_opt.load_model("original").description["model"] == "edited"


def test_edit_after_loading_is_rejected_until_restart(edit_plug_in, tiny_file):
    pssp_opt.train(model="edited", data=tiny_file, out="original", fixed={"net.epochs": 1})
    write_file("site/edited/scaling.py", "SIGN = -1\n")
    importlib.reload(sys.modules["edited.scaling"])
    with pytest.raises(pssp_opt.UserError, match="edited after this process loaded it"):
        pssp_opt.train(model="edited", data=tiny_file, out="again", fixed={"net.epochs": 1})
    with pytest.raises(pssp_opt.UserError, match="edited after this process loaded it"):
        pssp_opt.load_model("original")


@pytest.mark.slow
def test_failed_study_retries_after_fix_and_scored_study_rejects_edit(
    edit_plug_in, tiny_file, monkeypatch
):
    def run_study():
        space = {"net.learning_rate": [0.01]}
        study = pssp_opt.create_study(name="study", model="edited", data=tiny_file, space=space)
        return study.run(trials=1)

    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    edit_plug_in({"edited_constants.py": "ONE = None\n"})
    with pytest.raises(pssp_opt.StudyFailed, match="TypeError"):
        run_study()
    edit_plug_in(FILES)
    assert run_study().best.value > 0
    edit_plug_in({"edited_constants.py": "ONE = -1\n"})
    with pytest.raises(pssp_opt.UserError, match="the digest of the plug-in's code is"):
        run_study()
