"""Greedy ensemble selection and its cross-validated gain, on synthetic predictions."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from pssp_opt.data.alphabets import UNLABELLED
from pssp_opt.data.chains import Chains
from pssp_opt.data.records import Record, pack_records
from pssp_opt.export.ensemble_selection import EnsembleSelector
from pssp_opt.metrics import score_chains

CHAIN_COUNT, CHAIN_LENGTH = 20, 25


def make_chains(rng, unlabelled_count=0):
    """Return chains with random 8-state labels, of which the first `unlabelled_count` have none."""
    records = [Record(str(index), "", "A" * CHAIN_LENGTH) for index in range(CHAIN_COUNT)]
    labels = rng.integers(8, size=CHAIN_COUNT * CHAIN_LENGTH).astype(np.int8)
    labels[: unlabelled_count * CHAIN_LENGTH] = UNLABELLED
    return replace(pack_records(records), labels=labels)


def make_predictions(rng, chains, signals):
    """Return a model for each signal, which is added to the noisy logit of the observed state."""
    one_hot = np.eye(8)[chains.labels]
    exponentials = [np.exp(s * one_hot + rng.normal(size=one_hot.shape)) for s in signals]
    return [(e / e.sum(axis=1, keepdims=True)).astype(np.float32) for e in exponentials]


def make_selector(chains, probabilities, max_members=5, objective="q8", **fields):
    defaults = {
        "family_ids": np.arange(CHAIN_COUNT),
        "seed_groups": [[index] for index in range(len(probabilities))],
    }
    return EnsembleSelector(
        chains=chains,
        probabilities=probabilities,
        objective=objective,
        max_members=max_members,
        **(defaults | fields),
    )


def select_reference_members(labels, probabilities, max_members):
    """Return each member's fraction of Caruana's selection, computed in plain Python."""
    labelled = [(row, label) for row, label in enumerate(labels) if label != UNLABELLED]
    models = [model.tolist() for model in probabilities]

    def count_errors(members):
        error_count = 0
        for row, label in labelled:
            sums = list(map(sum, zip(*(models[member][row] for member in members), strict=True)))
            error_count += sums.index(max(sums)) != label
        return error_count

    ensembles = [[]]
    for _ in range(20):
        extensions = ([*ensembles[-1], index] for index in range(len(probabilities)))
        permitted = (members for members in extensions if len(set(members)) <= max_members)
        ensembles.append(min(permitted, key=count_errors))
    best = min(ensembles[1:], key=count_errors)
    return {member: count / len(best) for member, count in Counter(best).items()}


@pytest.mark.parametrize(("seed", "max_members"), [(0, 2), (1, 3), (2, 6)])
def test_selection_equals_reference_implementation(seed, max_members):
    rng = np.random.default_rng(seed)
    chains = make_chains(rng, unlabelled_count=2)
    probabilities = make_predictions(rng, chains, [0, 1.4, 1.5, 1, 1.3, 1.2])
    weights = make_selector(chains, probabilities, max_members).select_members()
    fractions = {member: weight / sum(weights.values()) for member, weight in weights.items()}
    assert fractions == pytest.approx(
        select_reference_members(chains.labels.tolist(), probabilities, max_members)
    )
    assert 2 <= len(weights) <= max_members


def test_weights_are_the_smallest_that_make_every_residue_correct():
    """The first part needs a ratio of weights above 0.5 / 0.2, and the second one below 1 / 0.2."""
    chains = make_chains(np.random.default_rng(0))
    correct = np.eye(8, dtype=np.float32)[chains.labels]
    wrong, is_first_part = np.roll(correct, 1, axis=1), np.c_[:500] < 375
    fractions = [np.where(is_first_part, *pair) for pair in ((0, 0), (0.25, 1), (0.6, 0.4))]
    models = [(p * correct + (1 - p) * wrong).astype(np.float32) for p in fractions]
    assert make_selector(chains, models).select_members() == {2: 3, 1: 1}


def test_q3_objective_ignores_confusion_within_a_three_state_class():
    chains = make_chains(np.random.default_rng(0))
    same_class_state = {int(c): s for s, c in zip(chains.labels, chains.get_labels(3), strict=True)}
    right_class = np.eye(8, dtype=np.float32)[[same_class_state[c] for c in chains.get_labels(3)]]
    (right_state,) = make_predictions(np.random.default_rng(1), chains, [3])
    models = [right_state, right_class]
    assert make_selector(chains, models, objective="q3").select_members() == {1: 1}
    assert next(iter(make_selector(chains, models, objective="q8").select_members())) == 0


@pytest.mark.parametrize("objective", ["q8", "sov3"])
def test_gain_of_independent_models_matches_their_gain_on_new_chains(objective):
    rng = np.random.default_rng(0)
    chains = make_chains(rng, unlabelled_count=1)
    new_chains = Chains.concatenate([make_chains(rng) for _ in range(40)])
    models, new_models = (make_predictions(rng, c, [1.5] * 4) for c in (chains, new_chains))
    gain = make_selector(chains, models, objective=objective).estimate_gain()
    single_score = np.mean([score_chains(new_chains, model)[objective] for model in new_models])
    expected = score_chains(new_chains, sum(new_models) / 4)[objective] - single_score
    assert 0 < gain["interval"][0] < expected < gain["interval"][1]
    assert (gain["families"], gain["folds"]) == (CHAIN_COUNT - 1, 10)


def test_gain_is_not_biased_by_selection_among_uninformative_models():
    """The true gain is 0, but the best of 15 models on all chains scores 2.5 points too high."""
    gains, winner_biases = [], []
    for rng in map(np.random.default_rng, range(10)):
        chains = make_chains(rng)
        models = make_predictions(rng, chains, [0] * 15)
        selector = make_selector(chains, models, max_members=2)
        gains.append(selector.estimate_gain()["difference"])
        winner_biases.append(max(score_chains(chains, m)["q8"] for m in models) - 100 / 8)
    assert abs(np.mean(gains)) < 1.2 < 2 < np.mean(winner_biases)


def test_selection_for_a_fold_reads_no_chain_of_its_families():
    """Model i is perfect on family i and wrong elsewhere, so only a leak could score above 0."""
    chains, family_ids = make_chains(np.random.default_rng(0)), np.arange(CHAIN_COUNT) % 4
    correct = np.eye(8, dtype=np.float32)[chains.labels]
    residue_families = np.repeat(family_ids, CHAIN_LENGTH)[:, None]
    models = [np.where(residue_families == i, correct, 0.01 * (1 - correct)) for i in range(4)]
    selector = make_selector(chains, models, family_ids=family_ids)
    assert score_chains(chains, selector.average_members(selector.select_members()))["q8"] == 100
    assert selector.estimate_gain() == {
        "difference": 0,
        "interval": [0, 0],
        "families": 4,
        "folds": 4,
    }


def test_winner_is_first_seed_of_config_with_best_mean():
    rng = np.random.default_rng(0)
    chains = make_chains(rng)
    models = make_predictions(rng, chains, [4, 0, 2, 3])
    selector = make_selector(chains, models, seed_groups=[[0, 1], [2, 3]])
    assert selector.select_winner(np.ones(CHAIN_COUNT, dtype=bool)) == 2


def test_one_family_gives_no_estimate():
    rng = np.random.default_rng(0)
    chains = make_chains(rng)
    models, family_ids = make_predictions(rng, chains, [1, 1]), np.zeros(CHAIN_COUNT, dtype=int)
    assert make_selector(chains, models, family_ids=family_ids).estimate_gain() is None
