"""A default sweep's error rates and seed counts, on simulated scores with a known truth.

python -m benchmarks.sweep_power [--studies 2000]
"""

import argparse
from collections.abc import Callable

import numpy as np

from pssp_opt.config.sweep_options import SweepOptions
from pssp_opt.search.sweep_statistics import RangeTest, compute_test_alpha
from pssp_opt.utils.tables import format_markdown_table

SEED_COUNTS = SweepOptions().seed_counts
# The number of values of each hyperparameter, in the default sweep of a built-in study.
VALUE_COUNTS = {"dlbls-ss": (6, 6, 6, 7), "oclstm": (7, 5, 5, 5, 2, 2), "quickstart": (2, 3, 3, 4)}
EFFECT = 3.0
_FINALIST_COUNT = _CONFIRMATION_SEED_COUNT = 5

Noise = Callable[[np.random.Generator, int], np.ndarray]
"""Returns [values, seeds] with a standard deviation of 1."""


def draw_independent_noise(rng, value_count):
    return rng.standard_normal((value_count, SEED_COUNTS[-1]))


def draw_paired_noise(rng, value_count):
    """Half of the variance is common to a seed, as when the values share an earlier stage."""
    return (draw_independent_noise(rng, value_count) + draw_independent_noise(rng, 1)) / np.sqrt(2)


def draw_nested_noise(rng, value_count):
    """Each value adds noise to that of the one before, as the nested BLS solves do."""
    return draw_independent_noise(rng, value_count).cumsum(axis=0) / np.sqrt((value_count + 1) / 2)


def draw_confirmed_noise(rng, value_count):
    """One value is the best of equal finalists on the first seeds, which `confirm` also used."""
    noise, finalists = (draw_independent_noise(rng, n) for n in (value_count, _FINALIST_COUNT))
    winner = finalists[:, :_CONFIRMATION_SEED_COUNT].mean(axis=1).argmax()
    noise[rng.integers(value_count)] = finalists[winner]
    return noise


NOISES: dict[str, Noise] = {
    "independent": draw_independent_noise,
    "paired": draw_paired_noise,
    "nested": draw_nested_noise,
    "confirmed winner": draw_confirmed_noise,
}


def run_rounds(scores, hyperparameter_count):
    """Return the last test of a sweep of [values, seeds] `scores`."""
    alpha = compute_test_alpha(hyperparameter_count, len(SEED_COUNTS))
    for count in SEED_COUNTS:
        if not (test := RangeTest(scores[:, :count], alpha)).needs_more_seeds:
            break
    return test


def build_hardest_curve(value_count):
    """Return the means with a range of `EFFECT` that are closest to equal."""
    return np.array([-EFFECT / 2, *[0] * (value_count - 2), EFFECT / 2])[:, None]


def simulate_studies(value_counts, draw_noise, study_count):
    """Return the error rates and the mean seed counts, with no effect and with `EFFECT`."""
    rng, size = np.random.default_rng(0), len(value_counts)
    nulls = [
        [run_rounds(draw_noise(rng, n), size) for n in value_counts] for _ in range(study_count)
    ]
    effects = [
        [run_rounds(build_hardest_curve(n) + draw_noise(rng, n), size) for _ in range(study_count)]
        for n in dict.fromkeys(value_counts)
    ]
    return {
        "false_claims": np.mean([any(test.is_significant for test in tests) for tests in nulls]),
        "lowest_power": min(np.mean([test.is_significant for test in tests]) for tests in effects),
        "null_seeds": np.mean([test.scores.shape[1] for tests in nulls for test in tests]),
        "effect_seeds": np.mean([test.scores.shape[1] for tests in effects for test in tests]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    study_count = parser.parse_args().studies
    rows = [("Space", "Noise", "Found", "False claim", "Mean seeds, with the effect", "Without it")]
    for space, value_counts in VALUE_COUNTS.items():
        for noise, draw_noise in NOISES.items():
            rates = simulate_studies(value_counts, draw_noise, study_count)
            percentages = (f"{rates[key]:.1%}" for key in ("lowest_power", "false_claims"))
            seeds = (f"{rates[key]:.1f}" for key in ("effect_seeds", "null_seeds"))
            rows.append((space, noise, *percentages, *seeds))
    print(format_markdown_table(rows))


if __name__ == "__main__":
    main()
