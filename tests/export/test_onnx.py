"""model.onnx: its probabilities against pssp-opt's, its card, and failed conversions."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn.utils import rnn

import pssp_opt
from pssp_opt import UserError
from pssp_opt.api.export import export_onnx
from pssp_opt.config.small_configs import SMALL_HYPERPARAMETERS
from pssp_opt.data.alphabets import RESIDUES
from pssp_opt.inference import onnx_export, onnx_verification
from pssp_opt.models import user_networks
from tests.support.commands import invoke_command
from tests.support.files import read_directory_contents
from tests.support.inputs import TINY, sample_rows, write_rows

CNN = {"last_stage": "cnn"}
EVEN_KERNELS = {"cnn.section_kernels": [7, 2], "cnn.pooling": "average", "cnn.depth": 2}
VARIANTS = [
    ("oclstm", CNN | {"states": 3}, {"cnn.form": "chain", "cnn.window": 19, "cnn.sections": 3}),
    ("oclstm", CNN, {"cnn.form": "chain"} | EVEN_KERNELS),
    ("oclstm", CNN, EVEN_KERNELS),
    ("sebtcn", {}, {"sebtcn.blocks": 6, "sebtcn.bidirectional": False}),
    ("dlbls_ss", {"last_stage": "blstm", "inputs": ["one_hot"]}, {"blstm.bidirectional": False}),
    (
        "dlbls_ss",
        {"states": 3},
        {"bls.enhancement_nodes": 0, "sebtcn.norm": "layer", "sebtcn.bidirectional": False},
    ),
]


class PackedLstm(nn.Module):
    def __init__(self, input_width, state_count):
        super().__init__()
        self.lstm = nn.LSTM(input_width, 4, batch_first=True, bidirectional=True)
        self.last = nn.Linear(8, state_count)

    def forward(self, inputs, lengths):
        packed = rnn.pack_padded_sequence(inputs, lengths.cpu(), True, enforce_sorted=False)
        hidden, _ = rnn.pad_packed_sequence(self.lstm(packed)[0], True, 0, inputs.shape[1])
        return self.last(hidden)


class Transformer(nn.Module):
    def __init__(self, input_width, state_count, max_length=2000):
        super().__init__()
        self.first, self.positions = nn.Linear(input_width, 8), nn.Embedding(max_length, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        self.last = nn.Linear(8, state_count)

    def forward(self, inputs, lengths):
        positions = torch.arange(inputs.shape[1])
        hidden = self.first(inputs) + self.positions(positions)
        return self.last(self.layer(hidden, src_key_padding_mask=positions >= lengths[:, None]))


class Faulty(nn.Module):
    def __init__(self, input_width, state_count, fault="length"):
        super().__init__()
        self.fault, self.last = fault, nn.Linear(input_width, state_count)

    def forward(self, inputs, lengths):
        if self.fault == "operator":
            return self.last(torch.special.erfinv(inputs.tanh() / 2))
        return self.last(inputs) * torch.tensor([[[n / 50]] for n in lengths.tolist()])


@pytest.fixture(autouse=True)
def isolate_networks(monkeypatch):
    monkeypatch.setattr(user_networks, "_versions", {})


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """A function that trains a model into `model`, on a dataset that is split only once."""
    directory = tmp_path_factory.mktemp("onnx")
    data = write_rows(directory / "data.parquet", sample_rows(12, 4, 0))

    def train_model(model, fixed=None, **options):
        values = TINY.get(model, {"network.epochs": 1}) | (fixed or {})
        if last_stage := options.get("last_stage"):
            values = {
                key: value for key, value in values.items() if key.startswith(f"{last_stage}.")
            }
        options = {"data": data, "onnx": True, "out": "model"} | options
        return pssp_opt.train(
            model=model, fixed=values, folder=directory, progress=False, **options
        )

    return train_model


def assert_equal_probabilities(directory, lengths=(1, 2, 3, 16, 61, 1201)):
    model, generator = pssp_opt.load_model(directory), np.random.default_rng(1)
    session = onnxruntime.InferenceSession(f"{directory}/model.onnx")
    states = session.get_modelmeta().custom_metadata_map["states"]
    for length in lengths:
        residues = generator.integers(len(RESIDUES), size=length)
        arrays = {"pssm": generator.integers(-5, 8, (length, 20)).astype(np.float32)}
        arrays["embedding"] = generator.standard_normal((length, 5), dtype=np.float32)
        names = [entry.name for entry in session.get_inputs()]
        arrays = {name: arrays[name] for name in names if name != "residues"}
        table = model.predict("".join(RESIDUES[index] for index in residues), **arrays)
        (actual,) = session.run(None, {name: arrays.get(name, residues) for name in names})
        expected = table[[f"p[q{len(states)}_{state}]" for state in states]].to_numpy()
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
    assert expected.std(axis=0).max() > 1e-3, "constant probabilities would hide a wrong graph"


@pytest.mark.parametrize("model", SMALL_HYPERPARAMETERS)
def test_built_in_model_gives_equal_probabilities(train, model):
    train(model, {"mufold.blocks": 1} if model == "mufold_ss" else {})
    assert_equal_probabilities("model")
    onnx.checker.check_model("model/model.onnx")
    content = Path("model/model.onnx").read_bytes()
    for path in (Path.cwd(), Path(pssp_opt.__file__).parent, Path(torch.__file__).parent):
        assert bytes(path) not in content


@pytest.mark.parametrize(("model", "header", "fixed"), VARIANTS)
def test_other_forms_and_stages_give_equal_probabilities(train, model, header, fixed):
    train(model, fixed, **header)
    assert_equal_probabilities("model")


@pytest.mark.parametrize("network", [PackedLstm, Transformer])
def test_plain_network_with_embeddings_gives_equal_probabilities(train, network):
    chains, generator = pssp_opt.read_data(write_rows("a.parquet", sample_rows(8, 4, 0))), np.random
    chains["embedding"] = [generator.default_rng(0).random((len(s), 5)) for s in chains.sequence]
    model = train(network, data=chains, inputs=["one_hot", "embedding"])
    assert_equal_probabilities("model")
    (modules,) = model.modules
    assert type(modules["network"]) is network
    assert not modules["network"].training


def test_length_that_pytorch_rejects_is_reported_as_unverified(train, caplog):
    model = train(Transformer, {"network.max_length": 512})
    assert "not verified at that length" in caplog.text
    assert max(model.description["onnx"]["verified_lengths"]) < 512


def test_large_ensemble_has_a_data_file_that_replacement_removes(train, monkeypatch):
    monkeypatch.setattr(onnx_export, "MAX_INLINE_BYTES", 1000)
    monkeypatch.setattr(onnx_verification, "_MAX_LONG_CHAIN_PARAMETERS", 1000)
    assert train("conv_lstm", ensemble=2).description["onnx"]["verified_lengths"] == [1, 6, 96]
    Path("model").rename("moved")
    assert_equal_probabilities("moved")
    assert "model.onnx.data" in Path("moved/MODEL_CARD.md").read_text()
    assert len({path.stat().st_mode for path in Path("moved").iterdir()}) == 1
    train("conv_lstm", out="moved", force=True, onnx=False)
    assert not list(Path("moved").glob("*onnx*"))


def test_weighted_ensemble_of_other_models_and_inputs_gives_equal_probabilities(train):
    train("dcrnn", out="a", onnx=False, inputs=["one_hot"])
    train("oclstm", out="b", onnx=False)
    members = [{"config": "a/config.toml", "weight": 1}, {"config": "b/config.toml", "weight": 3}]
    Path("members.json").write_text(json.dumps({"members": members}))
    invoke_command("train", "members.json", "--out=model", "--onnx")
    assert_equal_probabilities("model")


@pytest.mark.slow
def test_esm_model_takes_hidden_states_as_an_input(train):
    from huggingface_hub import is_offline_mode, try_to_load_from_cache

    name, sequence = "facebook/esm2_t6_8M_UR50D", "MKTAYIAKQRQISFVKSHFSRQ"
    if is_offline_mode() and not try_to_load_from_cache(name, "model.safetensors"):
        pytest.skip("HF_HUB_OFFLINE is set, and the smallest ESM-2 is not in the cache")
    from transformers import AutoModel, AutoTokenizer

    model = train("conv_lstm", inputs=["esm"], language_model=name)
    assert "language model is not in the graph" in Path("model/MODEL_CARD.md").read_text()
    tokens = AutoTokenizer.from_pretrained(name)(sequence, return_tensors="pt")
    hidden = AutoModel.from_pretrained(name)(**tokens).last_hidden_state[0, 1:-1].detach()
    session = onnxruntime.InferenceSession("model/model.onnx")
    expected = model.predict(sequence).filter(like="p[q8")
    rounded = nn.functional.layer_norm(hidden, (320,)).half().float()
    for values, tolerance in ((rounded, 1e-4), (hidden, 1e-3)):
        (actual,) = session.run(None, {"esm": values.numpy()})
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def test_card_example_runs_without_pssp_opt_and_torch(train):
    model = train("conv_lstm", onnx=False)
    before = read_directory_contents(Path("model"))
    invoke_command("export-onnx", "model")
    with pytest.raises(UserError, match="--force"):
        export_onnx("model")
    export_onnx("model", force=True)
    after = read_directory_contents(Path("model"))
    assert after["weights.safetensors"] == before["weights.safetensors"]
    card = Path("model/MODEL_CARD.md").read_text()
    assert card.startswith(before["MODEL_CARD.md"].decode())
    (example,) = re.findall(r"```python\n(.*?)```", card, re.DOTALL)
    blocker = "import sys; sys.modules.update(pssp_opt=None, torch=None, onnx=None)\n"
    script = f"{blocker}{example}print(sequence); np.save('../actual.npy', probabilities)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd="model", text=True)
    states, sequence = output.split()
    table = model.predict(sequence, np.zeros((len(sequence), 20), dtype=int))
    assert states == "".join(table.q8)
    np.testing.assert_allclose(np.load("actual.npy"), table.filter(like="p[q8"), atol=1e-4)


@pytest.mark.parametrize(
    ("fault", "message"), [("length", r"1 residue.*differ by.*\.item"), ("operator", "erfinv")]
)
def test_failed_conversion_names_its_cause_and_keeps_the_model(train, fault, message, capfd):
    with pytest.raises(UserError, match=f"model is complete, except for model.onnx.*{message}"):
        train(Faulty, {"network.fault": fault})
    contents = read_directory_contents(Path("model"))
    assert set(contents) == {"MODEL_CARD.md", "config.toml", "model.json", "weights.safetensors"}
    with pytest.raises(UserError, match=message):
        export_onnx("model", plugin=Faulty)
    assert read_directory_contents(Path("model")) == contents
    assert capfd.readouterr().out == ""


def test_missing_extra_is_reported_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for arguments in ("train quickstart", "export missing"):
        with pytest.raises(UserError, match=r"needs onnxruntime.*\[onnx\]"):
            invoke_command(*arguments.split(), "--onnx", "--out=model")
    assert not list(Path().iterdir())
