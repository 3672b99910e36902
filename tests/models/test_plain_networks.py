"""A plain `nn.Module` as a model: its hyperparameters, its digest and the padding check."""

import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from jupyter_client.manager import start_new_kernel
from torch import nn
from torch.nn.utils import parametrizations, rnn

import pssp_opt
from pssp_opt import UserError
from pssp_opt.config.model_config import get_model_hyperparameters, parse_config
from pssp_opt.models import user_networks
from pssp_opt.models.registry import get_source_digest
from pssp_opt.models.user_networks import load_plugins, register_network
from pssp_opt.training.networks import build_networks
from pssp_opt.training.padding_check import validate_plain_network
from tests.support.commands import invoke_command, read_history, run_command
from tests.support.documentation import run_example_command, write_example_files

HELPERS = """
from dataclasses import dataclass
import torch
from torch import nn

WIDTH = 3
@dataclass
class Sizes:
    kernel: int = 1
def make_layer(width, count):
    return nn.Linear(width, count * Sizes().kernel)
"""
NETWORK = """
class Net(nn.Module):
    def __init__(self, input_width, state_count, depth=1):
        super().__init__()
        self.first, self.last = make_layer(input_width, WIDTH), make_layer(WIDTH, state_count)
    def forward(self, inputs, lengths):
        return self.last(self.first(inputs).tanh())
"""
STUDY = """
import pssp_opt
study = pssp_opt.create_study(
    name={name!r}, model=Net, data={data!r}, space={{"network.depth": [1, 2]}}, trials=1,
    fixed={{"network.epochs": 2, "network.learning_rate": 0.05}}, search={{"sampler": "random"}},
)
study.run(progress=False)
"""


@pytest.fixture(autouse=True)
def isolate_networks(monkeypatch):
    monkeypatch.setattr(user_networks, "_versions", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def compute_file_digest(text):
    Path("plugin.py").write_text(text)
    load_plugins("plugin.py")
    return get_source_digest("Net")


def test_documented_example_runs_and_other_code_is_rejected(tiny_file, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    replacements = {'"sample"': repr(str(tiny_file)), "sample:test": f"{tiny_file}:test"}
    outputs = list(map(run_example_command, write_example_files("plain-networks.md", replacements)))
    assert re.search(r"^tiny +10 ", outputs[-1], re.MULTILINE)
    assert {trial.params["network.filters"] for trial in read_history("mine")} == {16, 32}
    assert "--plugin FILE.py" in Path("model/MODEL_CARD.md").read_text()
    stored_files = [p for d in ("model", "pssp-runs") for p in Path(d).rglob("*") if p.is_file()]
    assert not any(b"Conv1d" in path.read_bytes() for path in stored_files)

    user_networks._versions.clear()
    assert "Net" in invoke_command("status", "mine")
    assert "the model Net" in pssp_opt.load_study("mine").methods().text
    for arguments in (("run", "mine"), ("evaluate", "model", tiny_file)):
        with pytest.raises(UserError, match=r"pass --plugin FILE\.py"):
            invoke_command(*arguments)
    script = invoke_command("submit", "mine", "--workers=1", "--dry-run", "--plugin=net.py")
    assert f"--plugin={Path('net.py').resolve()}" in script
    user_networks._versions.clear()
    Path("other.py").write_text(Path("net.py").read_text().replace("filters", "width"))
    for arguments in (("run", "mine"), ("confirm", "mine"), ("evaluate", "model", tiny_file)):
        with pytest.raises(UserError, match="differs from the code"):
            invoke_command(*arguments, "--plugin=other.py")


@pytest.mark.slow
def test_unguarded_script_runs_once_and_serves_as_plugin(tiny_file):
    ending = "open('runs.txt', 'a').write('x')\n"
    study = STUDY.format(name="study", data=str(tiny_file))
    Path("script.py").write_text(HELPERS + NETWORK + study + ending)
    subprocess.run([sys.executable, "script.py"], check=True)
    confirmed = run_command(
        "confirm", "study", "--top=1", "--seeds=2", "--json", "--plugin=script.py"
    )
    assert json.loads(confirmed.stdout)["winner"]["mean"] > 0
    pssp_opt.load_study("study", plugin="script.py").export(
        "model", refit=True, allow_collapsed=True
    )
    assert pssp_opt.load_model("model").evaluate(f"{tiny_file}:test")["chains"] == 10
    assert Path("runs.txt").read_text() == "x"


@pytest.mark.slow
def test_redefinition_in_a_kernel_retrains_and_keeps_the_earlier_study(tiny_file):
    manager, client = start_new_kernel()

    def run_cell(code):
        reply = client.execute_interactive(code, output_hook=lambda _: None, timeout=180)
        assert reply["content"]["status"] == "ok", reply["content"]

    try:
        for code in (HELPERS, NETWORK, STUDY.format(name="first", data=str(tiny_file))):
            run_cell(code)
        run_cell("first = study" + NETWORK.replace("tanh", "relu"))
        run_cell(STUDY.format(name="second", data=str(tiny_file)))
        run_cell("first.export('model', allow_collapsed=True); pssp_opt.load_model('model')")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    first, second = (read_history(name)[-1].stages[0] for name in ("first", "second"))
    assert not second.cached
    assert first.weights != second.weights
    stored_digest = json.loads(Path("model/model.json").read_text())["source_digest"]
    assert stored_digest == compute_file_digest(HELPERS + NETWORK)


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("WIDTH = 3", "WIDTH = 4", True),
        ("kernel: int = 1", "kernel: int = 2", True),
        ("count * Sizes", "count // Sizes", True),
        ("tanh", "relu", True),
        ("WIDTH = 3", "# A comment.\n\nWIDTH = (3)\ninputs = first = 5", False),
    ],
)
def test_digest_covers_only_the_code_that_the_network_uses(old, new, is_changed):
    text = HELPERS + NETWORK
    assert (compute_file_digest(text) != compute_file_digest(text.replace(old, new))) == is_changed


def test_imported_network_has_its_files_digest_until_a_constant_is_reassigned(monkeypatch):
    expected = compute_file_digest(HELPERS + NETWORK)
    importlib.invalidate_caches()
    module = importlib.import_module("plugin")
    register_network(module.Net)
    del sys.modules["plugin"]
    assert get_source_digest("Net") == expected
    monkeypatch.setitem(sys.modules, "plugin", module)
    module.WIDTH = 4
    assert get_source_digest("Net") != expected


def make_source(prelude, expression="1", statement="pass", keywords=""):
    """Return a plug-in whose `forward` runs `statement`, and scales its logits by `expression`."""
    return f"""
import sys, threading
from dataclasses import dataclass, field
import numpy as np, torch
from torch import nn
{prelude}
class Net(nn.Module):
    def __init__(self, input_width, state_count, {keywords}):
        super().__init__()
        self.head = nn.Linear(input_width, state_count)
    def forward(self, inputs, lengths):
        n = inputs.shape[1]
        {statement}
        return self.head(inputs) * {expression}
"""


def load_source(text):
    """Load `text` as a plug-in, and return its globals."""
    compute_file_digest(text)
    return user_networks.find_network("Net").factory.forward.__globals__


def train_briefly(model, data):
    return pssp_opt.train(model=model, data=data, fixed={"network.epochs": 1}, progress=False)


@pytest.mark.parametrize(
    ("expression", "is_changed"),
    [
        ("blocks.used()", False),
        ("getattr(blocks, 'other')()", True),
        ("blocks.__dict__['other']()", True),
        ("MODULES[0].other()", True),
    ],
)
def test_module_counts_whole_unless_it_is_used_by_literal_attributes(expression, is_changed):
    text, digests = make_source("import blocks\nMODULES = [blocks]", expression), set()
    for value in (1, -10):
        Path("blocks.py").write_text(f"def used(): return 1\ndef other(): return {value}\n")
        importlib.invalidate_caches()
        digests.add(compute_file_digest(text))
        del sys.modules["blocks"]
    assert len(digests) == 1 + is_changed


@pytest.mark.parametrize(
    ("prelude", "expression"),
    [
        ("@dataclass\nclass C:\n    k: list = field(default_factory=lambda: [VALUE])", "C().k[0]"),
        ("@dataclass(slots=True)\nclass C:\n    k: int = VALUE", "C().k"),
        ("@dataclass\nclass C:\n    def __getitem__(self, i): return VALUE", "C()[0]"),
        ("class C(nn.Module):\n    k = VALUE", "globals()['C'].k"),
        ("np.save('k.npy', VALUE)\nK = np.load('k.npy')", "K"),
        ("C = {'k': VALUE}", "C.setdefault('k', 0)"),
    ],
)
def test_digest_covers_indirect_values(prelude, expression):
    texts = [make_source(prelude.replace("VALUE", v), expression) for v in ("1", "-10", "1")]
    first, edited, restored = map(compute_file_digest, texts)
    assert first == restored != edited


def test_digest_and_hyperparameters_do_not_depend_on_the_device():
    text = make_source("DEVICE = %s", "torch.ones(1).to(DEVICE)", keywords="device=DEVICE")
    devices = ("'cpu'", "torch.device('cpu')", "torch.device('cuda')", "'cuda'", "'cuda:1'")
    assert len({compute_file_digest(text % device) for device in devices}) == 1
    assert "network.device" not in get_model_hyperparameters("Net")


def test_global_changed_in_place_is_named_and_retrains(tiny_file):
    settings = load_source(make_source("CFG = {'t': 1.0}", "CFG['t']"))["CFG"]
    fixed = {"network.epochs": 1}
    study = pssp_opt.create_study(name="s", model="Net", data=tiny_file, fixed=fixed, trials=1)
    study.run(progress=False)
    original = pssp_opt.load_model(study.export("export", allow_collapsed=True))
    settings["t"] = -5.0
    with pytest.raises(UserError, match="The value of `CFG` has changed"):
        study.export("other", allow_collapsed=True)
    with pytest.raises(UserError, match="The value of `CFG` has changed"):
        pssp_opt.load_model("export")
    assert train_briefly("Net", tiny_file).config.source_digest != original.config.source_digest
    settings["t"] = 1.0
    assert pssp_opt.load_model("export").config.source_digest == original.config.source_digest


@pytest.mark.parametrize(
    ("prelude", "statement", "expression"),
    [
        ("M = {}", "if n not in M: M[n] = torch.ones(n, 1)", "M[n]"),
        ("M = {}", "pass", "M.setdefault(str(n), torch.ones(n, 1))"),
        ("class C:\n    M = {}", "if C.M.get(n) is None: C.M[n] = torch.ones(n, 1)", "C.M[n]"),
        ("M = None", "global M\n        if M is None: M = torch.ones(1)", "M"),
        ("M = nn.ReLU()", "M.train(False)", "1"),
    ],
)
def test_memo_does_not_change_the_digest(prelude, statement, expression):
    expected = compute_file_digest(make_source(prelude, expression, statement))
    validate_plain_network([parse_config({"model": "Net"}, {})])
    load_plugins(None)
    assert get_source_digest("Net") == expected


def test_padding_check_and_training_do_not_change_global_weights(tiny_file):
    prelude = "K = torch.ones(8)\nFROZEN = nn.LayerNorm(8).requires_grad_(False)"
    text = make_source(prelude, "self.frozen.weight * self.k").replace(
        "super().__init__()", "super().__init__(); self.k, self.frozen = nn.Parameter(K), FROZEN"
    )
    namespace = load_source(text)
    train_briefly("Net", tiny_file)
    assert namespace["K"].tolist() == namespace["FROZEN"].weight.tolist() == [1] * 8


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(
    ("prelude", "message"),
    [
        ("@torch.jit.script\ndef helper(x): return x", r"`helper`.*Remove torch\.jit\.script"),
        ("helper = threading.Lock()", "`helper`, a lock.*inside the network"),
    ],
)
def test_unpicklable_global_is_named_and_can_be_corrected(prelude, message):
    Path("plugin.py").write_text(make_source(prelude, "helper"))
    load_plugins("plugin.py")
    with pytest.raises(UserError, match=message):
        register_network(user_networks._versions["Net"][-1].factory)
    assert register_network(load_source(make_source(""))["Net"]) == "Net"


def test_sequence_keyword_arrives_as_its_declared_type():
    keywords = "a=[8, 8], b=(8,), c: list[int] = [1], d=None, e: tuple[int, ...] = (1,)"
    text = make_source("", keywords=keywords).replace(
        "super().__init__()", "super().__init__(); self.received = a, b, c, d, e"
    )
    load_source(text)
    config = parse_config({"model": "Net"}, {f"network.{name}": [2, 3] for name in "cde"})
    received = build_networks(config)["network"].module.received
    assert received == ([8, 8], (8,), [2, 3], [2, 3], (2, 3))


def test_short_positional_table_is_named_before_training(tiny_file):
    load_source(make_source("TABLE = torch.ones(48, 1)", "TABLE[torch.arange(n)]"))
    message = r"longest chain, of \d+ residues: IndexError.*needs 72 rows"
    with pytest.raises(UserError, match=message):
        train_briefly("Net", tiny_file)
    with pytest.raises(UserError, match=message):
        pssp_opt.create_study(name="study", model="Net", data=tiny_file)
    assert pssp_opt.list_studies() == []


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize("package", [nn.utils, parametrizations], ids=["hook", "parametrization"])
@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
def test_normalised_weights_are_averaged_and_reloaded(package, name, tiny_file):
    prelude = f"from {package.__name__} import {name} as normalise"
    layer = "nn.Linear(input_width, state_count)"
    load_source(make_source(prelude).replace(layer, f"normalise({layer})"))
    model = train_briefly("Net", tiny_file)
    assert model.config.settings["network"].average_weights
    assert model.evaluate(f"{tiny_file}:valid")["q8"] == model.description["validation"]["q8"]


class Context(nn.Module):
    """Mixes a chain's positions in the way `kind` names, with small initial weights."""

    def __init__(self, input_width, state_count, kind="mean", is_masked=False, width=32):
        super().__init__()
        self.kind, self.is_masked = kind, is_masked
        self.first, self.last = nn.Linear(input_width, width), nn.Linear(width, state_count)
        self.gate = nn.Sequential(nn.Linear(width, 4), nn.GELU(), nn.Linear(4, width), nn.Sigmoid())
        self.lstm = nn.LSTM(width, width // 2, 3, batch_first=True, bidirectional=True)
        layer = nn.TransformerEncoderLayer(width, 2, width, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, width, 3, padding=1) for _ in range(20))
        for linear in (self.first, self.last, *self.gate[::2]):
            nn.init.normal_(linear.weight, std=0.02)
            nn.init.zeros_(linear.bias)

    def forward(self, inputs, lengths):
        length = inputs.shape[1]
        lengths = lengths if self.is_masked else torch.full_like(lengths, length)
        mask = (torch.arange(length) < lengths[:, None])[..., None]
        hidden = self.first(inputs).relu() * mask
        if self.kind == "mean":
            hidden = hidden * self.gate(hidden.sum(1) / lengths[:, None])[:, None]
        elif self.kind == "maximum":
            hidden = hidden + hidden.amax(1, keepdim=True)
        elif self.kind == "lstm":
            packed = rnn.pack_padded_sequence(hidden, lengths, True, enforce_sorted=False)
            hidden, _ = rnn.pad_packed_sequence(self.lstm(packed)[0], True, total_length=length)
        elif self.kind == "attention":
            hidden = self.encoder(hidden, src_key_padding_mask=~mask[..., 0])
        else:
            for convolution in self.convolutions:
                hidden = hidden + convolution(hidden.mT).mT.relu() * mask
        return self.last(hidden)


@pytest.mark.parametrize("kind", ["mean", "maximum", "lstm", "attention", "convolution"])
@pytest.mark.parametrize("seed", range(3))
def test_padding_check_accepts_a_layer_only_with_its_mask(kind, seed):
    header = {"model": register_network(Context), "seed": seed}
    masked, unmasked = (
        parse_config(header, {"network.kind": kind, "network.is_masked": is_masked})
        for is_masked in (True, False)
    )
    with pytest.raises(UserError, match=r"is_masked=False.*depends on its padding"):
        validate_plain_network([masked, unmasked])


class Layers(nn.Module):
    def __init__(self, forward, width, state_count):
        super().__init__()
        self.compute = forward
        self.linear, self.convolution = nn.Linear(width, 4), nn.Conv1d(4, 4, 3, padding=1)
        self.head = nn.Linear(4, state_count)
        nn.init.zeros_(self.linear.bias)

    def forward(self, inputs, lengths):
        return self.compute(self, self.linear(inputs))


def build_faulty(input_width, state_count, fault="none", **_):
    faults = {
        "none": lambda m, x: m.head(x),
        "convolution": lambda m, x: m.head(m.convolution(x.mT).mT),
        "lstm": lambda m, x: m.head(m.lstm(x)[0]),
        "axis": lambda m, x: m.head(m.gru(x)[0]),
        "dropout": lambda m, x: m.head(nn.functional.dropout(x)),
        "transposed": lambda m, x: m.head(x).mT,
        "tuple": lambda m, x: (m.head(x), x),
        "error": lambda m, x: m.convolution(x),
    }
    module = Layers(faults[fault], input_width, state_count)
    if fault == "lstm":
        module.lstm = nn.LSTM(4, 2, batch_first=True, bidirectional=True)
    if fault == "axis":
        module.gru = nn.GRU(4, 4)
    return module


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("convolution", "depends on its padding.*a convolution reads it"),
        ("lstm", "depends on its padding.*pack_padded_sequence"),
        ("axis", "depends on the other chains.*GRU probably needs batch_first"),
        ("dropout", "random in evaluation mode"),
        ("transposed", r"got \(5, 8, 40\). Transpose"),
        ("tuple", "one tensor of logits, got a tuple"),
        ("error", r"fails on inputs of shape \(5, 40, 41\).*test_plain_networks.py, line"),
    ],
)
def test_padding_check_names_the_config_and_the_fault(fault, message, tiny_file):
    space = {"network.fault": ["none", fault]}
    with pytest.raises(UserError, match=rf"build_faulty\(fault='{fault}'\): .*{message}"):
        pssp_opt.create_study(name="study", model=build_faulty, data=tiny_file, space=space)
    assert pssp_opt.list_studies() == []


class Untyped(nn.Module):
    def __init__(self, input_width, state_count, units, rate=0, sizes=(2, 3), kind=nn.Tanh):
        super().__init__()
        self.scale = torch.linspace(1, 2, 3)[1].item()
        self.layers = nn.Sequential(nn.Linear(input_width, units), kind(), nn.Dropout(rate))
        self.head = self.tied_head = nn.Linear(units, state_count)

    def forward(self, inputs, lengths):
        return self.scale * self.head(self.layers(inputs))


def test_keywords_take_their_types_from_defaults_or_values(tiny_file):
    space = {"network.units": range(2, 9), "network.rate": {"low": 0, "high": 0.5}}
    study = pssp_opt.create_study(name="study", model=Untyped, data=tiny_file, space=space)
    assert study.enqueue({"network.units": 3, "network.rate": 0.25}) == 0
    assert "network.kind" not in get_model_hyperparameters("Untyped")
    with pytest.raises(UserError, match=r"network\.units has no default"):
        pssp_opt.train(model=Untyped, data=tiny_file)
    fixed = {"network.units": 4, "network.sizes": [5], "network.epochs": 1}
    settings = pssp_opt.train(model=Untyped, data=tiny_file, fixed=fixed).config.settings
    assert (settings["network"].units, settings["network"].sizes) == (4, (5,))


def test_plain_network_is_compared_with_a_built_in_model(tiny_file):
    space = {"model": [build_faulty, "conv_lstm"]}
    study = pssp_opt.create_study(name="study", data=tiny_file, space=space)
    assert study.status()["model"] == "build_faulty or conv_lstm"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "defines no class or function"),
        ("\nimport missing_module", r"ModuleNotFoundError.*plugin\.py, line 2"),
        ("def Net(input_width, state_count, epochs=1): pass", "Rename the keyword"),
        ("def Net(input_width, state_count): pass", "must return an nn.Module"),
        ("def oclstm(input_width, state_count): pass", "name of an installed model"),
    ],
)
def test_invalid_plugin_file_raises_user_error(text, message, tiny_file):
    Path("plugin.py").write_text(text)
    Path("config.toml").write_text('model = "Net"')
    with pytest.raises(UserError, match=message):
        invoke_command("train", "config.toml", "--out=m", "--data", tiny_file, "--plugin=plugin.py")
