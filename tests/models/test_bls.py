from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso, Ridge
from sklearn.metrics import log_loss

from pssp_opt.models import bls
from pssp_opt.models.bls import BlsSettings, BroadLearningSystem, solve_lasso
from pssp_opt.training.batches import StageInputs

SETTINGS = BlsSettings(window=3, feature_groups=8, feature_nodes=10, enhancement_nodes=650)


@pytest.fixture
def passes(tiny_data):
    """Several batches each, with 80 feature nodes on 60 inputs: rank-deficient, as at full size."""
    train, valid = (
        StageInputs(chains, 3, ["pssm"], {}, torch.device("cpu"))
        for chains in (tiny_data.train, tiny_data.valid)
    )
    return lambda: train.iter_batches(300, seed=0), lambda: valid.iter_batches(300, seed=0)


def solve_bls(settings, passes):
    network = BroadLearningSystem(settings, 20, 3)
    network.solve(*passes, seed=0)
    return network


def compute_nodes_and_labels(network, batches):
    rows, labels = (
        torch.cat(part) for part in zip(*network.iter_labelled_windows(batches), strict=True)
    )
    return network.compute_nodes(rows).double().numpy(), labels.numpy()


def test_streamed_ridge_matches_scikit_learn_at_any_chunk_size(passes, monkeypatch):
    network = solve_bls(SETTINGS, passes)
    nodes, labels = compute_nodes_and_labels(network, passes[0])
    ridge = Ridge(SETTINGS.ridge * len(nodes), fit_intercept=False, solver="svd")
    ridge.fit(nodes, np.eye(3)[labels])
    expected = ridge.predict(compute_nodes_and_labels(network, passes[1])[0])
    for chunk_rows in (4096, 500, 170):
        monkeypatch.setattr(bls, "_CHUNK_ROWS", chunk_rows)
        network = solve_bls(SETTINGS, passes)
        unseen, _ = compute_nodes_and_labels(network, passes[1])
        np.testing.assert_allclose(unseen @ network.readout.numpy(), expected, atol=2e-3)


def test_solve_lasso_matches_scikit_learn():
    rng = np.random.default_rng(0)
    codes, targets = rng.normal(size=(50, 6)) / 7, rng.normal(size=(50, 4))
    expected = Lasso(0.5 / 50, fit_intercept=False, tol=1e-12).fit(codes, targets).coef_.T
    gram, moments = torch.tensor(codes.T @ codes)[None], torch.tensor(codes.T @ targets)[None]
    assert (expected == 0).any()
    np.testing.assert_allclose(solve_lasso(gram, moments, 0.5, 200)[0], expected, atol=1e-6)


def test_narrow_system_has_leading_nodes_of_wide_system(passes):
    wide, narrow = (
        solve_bls(SETTINGS, passes),
        solve_bls(replace(SETTINGS, enhancement_nodes=150), passes),
    )
    torch.testing.assert_close(narrow.enhancement_map, wide.enhancement_map[:, :150])
    torch.testing.assert_close(narrow.enhancement_shift, wide.enhancement_shift[:150])


def test_logit_scale_minimises_validation_log_loss(passes):
    network = solve_bls(SETTINGS, passes)
    nodes, labels = compute_nodes_and_labels(network, passes[1])
    logits = torch.tensor(nodes) @ network.readout.double() * network.sharpness
    losses = [log_loss(labels, (logits * scale).softmax(dim=1)) for scale in (0.9, 1, 1.1)]
    assert losses[1] == min(losses)


def test_nested_solve_matches_separate_solves(passes):
    settings = [replace(SETTINGS, enhancement_nodes=n) for n in (650, 300, 150, 0)]
    wide, *narrower = systems = [
        BroadLearningSystem(system_settings, 20, 3) for system_settings in settings
    ]
    wide.solve(*passes, 0, narrower)
    inputs, lengths = next(passes[1]()).inputs, None
    for system, system_settings in zip(systems, settings, strict=True):
        expected = solve_bls(system_settings, passes)(inputs, lengths).logits
        torch.testing.assert_close(system(inputs, lengths).logits, expected, atol=0.01, rtol=0.01)
