"""Embeddings from the smallest real ESM-2, from the hub or its cache."""

import os
import random
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from pssp_opt import UserError, load_model, run_study
from pssp_opt.cache.tensor_files import list_tensor_names
from pssp_opt.config.model_config import parse_config
from pssp_opt.data.alphabets import AMINO_ACIDS
from pssp_opt.data.chains import Chains
from pssp_opt.export.train import train_model
from pssp_opt.training.callbacks import StopTraining, TrainingCallback
from pssp_opt.training.esm import embeddings as embedding
from pssp_opt.training.esm import int8_encoder
from pssp_opt.training.esm.embeddings import get_embeddings
from pssp_opt.training.esm.language_model import (
    LanguageModel,
    open_language_model,
    pin_language_model,
)
from pssp_opt.training.pipeline import Pipeline
from pssp_opt.training.refit_plan import RefitPlan
from tests.support.commands import run_command
from tests.support.files import find_mapped_file, read_records, write_file
from tests.support.inputs import TINY

SMALLEST, CPU = "facebook/esm2_t6_8M_UR50D", torch.device("cpu")
RELEASE_0_1_0_DIGEST = "5c683b4e355d889b57d589889623ecc2"
QUICK = {"language_model": SMALLEST, "blstm.epochs": 2}


@pytest.fixture(scope="module", autouse=True)
def require_cached_model():
    from huggingface_hub import is_offline_mode, try_to_load_from_cache

    if is_offline_mode() and not try_to_load_from_cache(SMALLEST, "model.safetensors"):
        pytest.skip("HF_HUB_OFFLINE is set, and the smallest ESM-2 is not in the cache")


@pytest.fixture(scope="module")
def reference():
    from transformers import AutoModel, AutoTokenizer

    return AutoModel.from_pretrained(SMALLEST), AutoTokenizer.from_pretrained(SMALLEST)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_embed_matches_transformers_for_short_and_windowed_chains(reference, device):
    def embed_reference(sequence):
        hidden = reference[0](**reference[1](sequence, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.layer_norm(hidden[0, 1:-1], (320,)).half()

    model, tolerances = LanguageModel(SMALLEST), {"atol": 0.02, "rtol": 0.01}
    long = "".join(random.Random(0).choices(AMINO_ACIDS + "X", k=2000))
    padded, rows, short = model.embed([long[:40], long, "MKX"], torch.device(device))
    torch.testing.assert_close(short, embed_reference("MKX"), **tolerances)
    torch.testing.assert_close(padded, embed_reference(long[:40]), **tolerances)
    assert len(rows) == 2000
    torch.testing.assert_close(rows[:894], embed_reference(long[:1022])[:894], **tolerances)
    torch.testing.assert_close(
        rows[894:1660], embed_reference(long[766:1788])[128:894], **tolerances
    )
    torch.testing.assert_close(rows[1660:], embed_reference(long[-1022:])[-340:], **tolerances)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_int8_embeddings_approximate_float32_with_or_without_int8_matmul(
    tiny_data, device, monkeypatch
):
    def embed_sequences(model, device_name, sequences=None):
        sequences = sequences or tiny_data.valid.get_sequences()
        return torch.cat(model.embed(sequences, torch.device(device_name))).float()

    exact, rounded = embed_sequences(LanguageModel(SMALLEST), CPU), LanguageModel(SMALLEST, 8)
    result, short = embed_sequences(rounded, device), embed_sequences(rounded, device, ["MKX"])
    assert 0 < (result - exact).norm() < 0.1 * (exact - exact.mean(0)).norm()
    monkeypatch.setattr(int8_encoder, "has_int8_matmul", lambda device: False)
    assert torch.equal(result, embed_sequences(rounded, device))
    assert torch.equal(short, embed_sequences(rounded, device, ["MKX"]))


def test_export_preserves_language_model_bits_and_cache_keys_differ_by_bits(tiny_file, cache):
    keys = set()
    for bits in (32, 8):
        changes, out = QUICK | {"language_model_bits": bits}, Path(str(bits))
        (record,) = train_model("esm-quick", out, cache, data=[tiny_file], changes=changes)
        assert load_model(out).evaluate(f"{tiny_file}:valid")["q8"] == record.score
        keys |= {record.weights, load_model(out).config.language_model.cache_key}
    assert len(keys) == 4
    with pytest.raises(UserError, match="language_model_bits: must be one of 8, 32"):
        parse_config({"model": "dcrnn", "inputs": "esm", "language_model_bits": 16}, {})


def test_cached_sequence_is_not_embedded_again(cache, monkeypatch):
    header = pin_language_model({"model": "dcrnn", "inputs": "esm", "language_model": SMALLEST})
    model_id = parse_config(header, {}).language_model
    first = get_embeddings(["MKV", "WYDN"], model_id, CPU, cache)
    monkeypatch.delattr(LanguageModel, "embed")
    assert np.array_equal(get_embeddings(["WYDN"], model_id, CPU, cache)[0], first[1])


def get_smallest_id():
    return LanguageModel(SMALLEST).id


def test_remaining_time_counts_residues_and_excludes_loading(cache, monkeypatch, caplog):
    seconds, embed = [], LanguageModel.embed

    def embed_with_fake_clock(self, sequences, device):
        seconds.append(len("".join(sequences)) + (0 if seconds else 5000))
        return embed(self, sequences, device)

    monkeypatch.setattr(LanguageModel, "embed", embed_with_fake_clock)
    monkeypatch.setattr(embedding, "time", SimpleNamespace(monotonic=lambda: sum(seconds)))
    with caplog.at_level("INFO", "pssp_opt"):
        get_embeddings(["A" * n for n in (540, 600, 660, 720)], get_smallest_id(), CPU, cache)
    assert caplog.messages[1:3] == [
        "Embedding: 2 of 4 chains done, about 23.0 min remaining.",
        "Embedding: 3 of 4 chains done, about 12.0 min remaining.",
    ]


def test_concurrent_workers_store_each_embedding_once(tiny_data, cache, monkeypatch):
    monkeypatch.setattr(embedding, "_SHARD_RESIDUES", 300)
    model, sequences = open_language_model(get_smallest_id()).id, tiny_data.get_sequences() * 2
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: get_embeddings(sequences, model, CPU, cache), range(3)))
    shards = list(cache.root.rglob("*.safetensors"))
    assert len(shards) > 3
    assert sum(len(list_tensor_names(path)) for path in shards) == len(set(sequences))
    uncached = np.concatenate(get_embeddings(sequences, model, CPU))
    for result in results:
        assert all(find_mapped_file(rows.ctypes.data) in shards for rows in result)
        np.testing.assert_allclose(np.concatenate(result), uncached, atol=0.01)


def test_embedding_resumes_after_a_stop_and_replaces_corrupt_shards(tiny_data, cache):
    class StopHalfway(TrainingCallback):
        def on_embedding_batch(self, done_count, chain_count):
            if done_count > chain_count // 2:
                raise StopTraining

    model, sequences = get_smallest_id(), tiny_data.get_sequences()
    with pytest.raises(StopTraining):
        get_embeddings(sequences, model, CPU, cache, StopHalfway())
    (first,) = cache.root.rglob("*.safetensors")
    assert len(sequences) // 2 < len(list_tensor_names(first)) < len(sequences)
    complete = np.concatenate(get_embeddings(sequences, model, CPU, cache))
    assert sum(len(list_tensor_names(p)) for p in cache.root.rglob("*.safetensors")) == len(
        sequences
    )
    first.write_bytes(first.read_bytes()[:-2] + b"\x00\x7c")
    repaired = np.concatenate(get_embeddings(sequences, model, CPU, cache))
    np.testing.assert_allclose(repaired, complete, atol=0.01)


@pytest.mark.slow
def test_cached_language_model_loads_without_contacting_the_hub(reference):
    script = f"from {LanguageModel.__module__} import LanguageModel; LanguageModel({SMALLEST!r})"
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_hub:
        endpoint = {"HF_ENDPOINT": f"http://127.0.0.1:{unresponsive_hub.getsockname()[1]}"}
        environment = os.environ | endpoint | {"HF_HUB_OFFLINE": "0"}
        subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=200)
        unresponsive_hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            unresponsive_hub.accept()


@pytest.mark.slow
def test_study_without_profiles_exports_a_model_that_predicts_from_fasta(tiny_file):
    pq.write_table(pq.read_table(tiny_file).drop_columns("pssm"), "bare.parquet")
    with pytest.raises(UserError, match=r"bare.parquet: it has no profiles"):
        run_study("esm-quick", data=["bare.parquet"], changes=QUICK | {"inputs": "pssm,esm"})
    best = run_study("esm-quick", data=["bare.parquet"], trials=2, changes=QUICK).best
    run_command("export", "esm-quick", "--out", "model")
    assert load_model("model").evaluate("bare.parquet:valid")["q8"] == best.value
    write_file("new.fasta", ">new\nMKWVYDNRQEFPLIGHTSCA\n")
    run_command("predict", "model", "new.fasta", "--out", "out")
    assert len(read_records("out/new.ss2")[0].labels) == 20


def test_copy_of_the_language_model_is_accepted_and_a_modified_one_rejected(
    reference, tiny_file, cache
):
    overrides = QUICK | {"inputs": ["esm", "pssm"]}
    records = train_model("esm-quick", Path("model"), cache, data=[tiny_file], changes=overrides)
    for part in reference:
        part.save_pretrained("copy")
        part.save_pretrained("other")
    assert load_model("model", "copy").evaluate(f"{tiny_file}:valid")["q8"] == records[-1].score
    tuned = type(reference[0]).from_pretrained("copy")
    tuned.encoder.layer[0].output.dense.weight.data += 0.01
    tuned.save_pretrained("other")
    with pytest.raises(
        UserError, match="other is not the language model that this one was trained"
    ):
        load_model("model", "other")


@pytest.mark.slow
def test_missing_model_or_extra_raises_an_error_with_the_fix(monkeypatch):
    arguments = ("train", "esm-quick", "--out", "m", "--set", "language_model=facebook/esm2_typo")
    stderr = run_command(*arguments, status=2, env={"HF_HUB_OFFLINE": "1"}).stderr
    assert "esm2_typo: it cannot be loaded or downloaded" in stderr
    with pytest.raises(UserError, match="no such directory"):
        LanguageModel(str(Path("gone").resolve()))
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"pip install '\.\[esm\]'"):
        LanguageModel(SMALLEST)


def test_digest_covers_every_weight_and_the_0_1_0_digest_still_matches(reference, cache):
    for part in reference:
        part.save_pretrained("esm")
    header = {"model": "dcrnn", "inputs": "esm", "language_model": str(Path("esm").resolve())}
    before = parse_config(pin_language_model(header), {}).language_model
    assert before.digest == get_smallest_id().digest
    assert open_language_model(replace(before, digest=RELEASE_0_1_0_DIGEST)).id == before
    stored = replace(before, digest=RELEASE_0_1_0_DIGEST)
    assert pin_language_model(header, stored)["language_model_digest"] == RELEASE_0_1_0_DIGEST
    (stale,) = get_embeddings(["MKWVYD"], before, CPU, cache)

    tuned = type(reference[0]).from_pretrained("esm")
    for weight in (weight for weight in tuned.parameters() if weight.ndim == 1):
        weight.data *= 1.5
    tuned.save_pretrained("esm")
    with pytest.raises(UserError, match="its weights differ"):
        open_language_model(before)
    after = parse_config(pin_language_model(header), {}).language_model
    (fresh,) = get_embeddings(["MKWVYD"], after, CPU, cache)
    np.testing.assert_array_equal(fresh, LanguageModel("esm").embed(["MKWVYD"], CPU)[0])
    assert not np.allclose(fresh, stale, atol=0.1)


def test_refit_reads_the_embedding_of_each_chain(tiny_data, cache):
    header = {"model": "sebtcn", "inputs": ["esm"], "language_model": SMALLEST}
    config = parse_config(pin_language_model(header), TINY["sebtcn"] | {"sebtcn.epochs": 1})
    (refit,) = Pipeline(config, tiny_data, cache, refit_plans={"sebtcn": RefitPlan(1, 1, {})}).run()
    joined = replace(tiny_data, train=Chains.concatenate([tiny_data.train, tiny_data.valid]))
    (plain,) = Pipeline(config, joined, cache).run()
    assert (refit.weights, refit.curve) == (plain.weights, plain.curve)


@pytest.fixture
def model_directory(reference):
    for part in reference:
        part.save_pretrained("esm")
    return Path("esm").resolve()


@pytest.mark.parametrize(
    ("rename_token", "missing_tokens"),
    [
        (lambda token: f"{token}d", ", ".join(AMINO_ACIDS)),
        (lambda token: token if token in "ACGTN" else token * 6, "R, D, Q, E, H, I, .*, Y, V"),
        (lambda token: token.replace("W", "w"), "W"),
    ],
    ids=["structure tokens", "nucleotides", "one residue"],
)
def test_vocabulary_without_amino_acids_is_rejected(model_directory, rename_token, missing_tokens):
    path = model_directory / "vocab.txt"
    tokens = (rename_token(t) if t.isalpha() else t for t in path.read_text().split())
    path.write_text("\n".join(tokens))
    with pytest.raises(UserError, match=rf"its vocabulary has no token for {missing_tokens}\. "):
        LanguageModel(str(model_directory))


def test_pickled_weights_are_rejected_with_conversion_advice(reference, model_directory):
    (model_directory / "model.safetensors").unlink()
    torch.save(reference[0].state_dict(), model_directory / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"pytorch_model\.bin are a pickle.*save_pretrained"):
        LanguageModel(str(model_directory))
    type(reference[0]).from_pretrained(model_directory).save_pretrained(model_directory)
    assert LanguageModel(str(model_directory)).id.digest == get_smallest_id().digest


def test_missing_token_embeddings_are_rejected(reference, model_directory):
    weights = {k: v for k, v in reference[0].state_dict().items() if "word_embeddings" not in k}
    reference[0].save_pretrained(model_directory, state_dict=weights)
    with pytest.raises(UserError, match="some of its weights are missing"):
        LanguageModel(str(model_directory))
