"""The contract of every stage of every built-in model."""

import numpy as np
import pytest
import torch

from pssp_opt.cache.entry import CacheEntry
from pssp_opt.config.model_config import parse_config
from pssp_opt.models.registry import BUILT_IN
from pssp_opt.training.batches import StageInputs
from pssp_opt.training.networks import build_networks, run_inference
from pssp_opt.training.pipeline import Pipeline
from tests.support.inputs import TINY

MODEL_VARIANTS = [
    *((model, {}) for model in BUILT_IN),
    ("dlbls_ss", {"sebtcn.norm": "layer", "sebtcn.blocks": 4}),
    ("dlbls_ss", {"blstm.bidirectional": False, "sebtcn.bidirectional": False}),
    ("oclstm", {"cnn.form": "chain", "cnn.depth": 2}),
    ("oclstm", {"cnn.form": "chain", "cnn.pooling": "average", "cnn.section_kernels": [5, 4]}),
    ("oclstm", {"cnn.pooling": "average", "cnn.section_kernels": [7, 4]}),
]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("states", [3, 8])
@pytest.mark.parametrize(("model", "overrides"), MODEL_VARIANTS, ids=str)
def test_chain_output_is_invariant_to_padding_and_batching(
    model, overrides, states, device, tiny_data, cache
):
    config, device = (
        parse_config({"model": model, "states": states}, TINY[model] | overrides),
        torch.device(device),
    )
    records = Pipeline(config, tiny_data, cache, device=device).run()
    networks, features, rng = build_networks(config), {}, np.random.default_rng(0)
    # cuDNN multiplies in TF32, which keeps three digits.
    tolerance = dict.fromkeys(("rtol", "atol"), 1e-2 if device.type == "cuda" else 1e-4)
    for stage, record in zip(config.stages, records, strict=True):
        network = networks[stage.name].to(device).eval()
        network.load_state_dict(CacheEntry(cache, record.key).read_weights(record.weights))
        inputs = StageInputs(tiny_data.valid, states, stage.reads, features, device)
        single_batches = (inputs.load_batch(np.array([index])) for index in range(10))
        unpadded = [network(chain[:, :length], length) for chain, length, _ in single_batches]
        for size in (1, 2, 5, 10):
            chain_indices = rng.permutation(10)[:size]
            batch = inputs.load_batch(chain_indices)
            padded = torch.nn.functional.pad(batch.inputs, (0, 0, 0, int(rng.integers(1, 30))))
            batched = network(padded, batch.lengths)
            assert batched.logits.shape[2] == states
            assert batched.logits.std() > 0
            for row, chain_index in enumerate(chain_indices):
                length = batch.lengths[row]
                for expected, actual in zip(unpadded[chain_index], batched, strict=True):
                    torch.testing.assert_close(actual[row, :length], expected[0], **tolerance)
        features[stage.name] = run_inference(network, inputs, "features")


@pytest.mark.parametrize(("model", "overrides"), MODEL_VARIANTS, ids=str)
def test_single_residue_chain_gives_finite_logits(model, overrides):
    config = parse_config({"model": model}, TINY[model] | overrides)
    networks = build_networks(config)
    widths = {"pssm": 20, "one_hot": 21} | {name: n.n_features for name, n in networks.items()}
    for stage in config.stages:
        inputs = torch.ones(1, 1, sum(widths[name] for name in stage.reads))
        logits = networks[stage.name](inputs, torch.tensor([1])).logits
        assert logits.shape == (1, 1, 8)
        assert logits.isfinite().all()
