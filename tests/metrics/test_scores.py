import csv
import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, recall_score

from pssp_opt.data.alphabets import STATES
from pssp_opt.data.chains import Chains
from pssp_opt.metrics import accuracy, score_chains, sov

with (Path(__file__).parents[1] / "reference" / "sov_cases.csv").open() as file:
    CASES = list(csv.DictReader(file))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["source"])
def test_q_and_sov_match_reference_programs(case):
    pair = case["observed"], case["predicted"]
    assert sov(*pair) == pytest.approx(float(case["sov99"]), abs=1e-5)
    assert accuracy(*pair) == pytest.approx(float(case["q"]), abs=1e-5)


def iter_segments(text):
    position = 0
    for state, run in itertools.groupby(text):
        length = len(list(run))
        if state != "?":
            yield state, set(range(position, position + length))
        position += length


def compute_reference_sov(observed, predicted):
    predicted = "".join("?" if o == "?" else p for o, p in zip(observed, predicted, strict=True))
    total = norm = 0
    for state, s1 in iter_segments(observed):
        overlapping = [s2 for other, s2 in iter_segments(predicted) if other == state and s1 & s2]
        norm += len(s1) * max(1, len(overlapping))
        for s2 in overlapping:
            minov, maxov = len(s1 & s2), len(s1 | s2)
            delta = min(maxov - minov, minov, len(s1) // 2, len(s2) // 2)
            total += len(s1) * (minov + delta) / maxov
    return total, norm


def make_chains(observed):
    labels = np.array([STATES[8].find(state) for state in "".join(observed)], dtype=np.int8)
    lengths = np.array([len(text) for text in observed])
    return Chains(list(observed), lengths, labels * 0, np.zeros((len(labels), 20), np.int8), labels)


@pytest.mark.parametrize("seed", range(20))
def test_score_chains_matches_reference_implementation(seed):
    rng = random.Random(seed)

    def make_states(letters, length):
        return "".join(rng.choice(letters) * rng.randint(1, 6) for _ in range(length))[:length]

    observed = ["H" + make_states("HHEGC?", rng.randint(0, 40)) for _ in range(6)]
    predicted = [make_states("HHEGC", len(chain)) for chain in observed]
    codes = [STATES[8].index(state) for state in "".join(predicted)]
    scores = score_chains(make_chains(observed), np.eye(8, dtype=np.float32)[codes])

    terms = np.array(
        [compute_reference_sov(*pair) for pair in zip(observed, predicted, strict=True)]
    )
    assert scores["sov8"] == pytest.approx(100 * np.mean(terms[:, 0] / terms[:, 1]))
    assert scores["sov8_pooled"] == pytest.approx(100 * terms[:, 0].sum() / terms[:, 1].sum())
    pairs = zip("".join(observed), "".join(predicted), strict=True)
    true_states, predicted_states = zip(*(pair for pair in pairs if pair[0] != "?"), strict=True)
    assert scores["residues"] == len(true_states)
    assert scores["q8"] == pytest.approx(100 * accuracy_score(true_states, predicted_states))
    helix = recall_score(true_states, predicted_states, labels=["H"], average="macro")
    assert scores["per_state8"]["H"] == pytest.approx(100 * helix)
    assert scores["per_state8"]["I"] is None


def test_three_state_prediction_sums_probabilities_before_argmax():
    mostly_helical = np.array([[0.2, 0.2, 0.2, 0.4, 0, 0, 0, 0]], dtype=np.float32)
    scores = score_chains(make_chains(["G"]), mostly_helical)
    assert (scores["q3"], scores["q8"]) == (100, 0)


@pytest.mark.parametrize("pair", [("HH", "H"), ("", ""), ("??", "HH")])
def test_sov_rejects_invalid_strings(pair):
    with pytest.raises(ValueError, match="state"):
        sov(*pair)
