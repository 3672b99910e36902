"""A Bayesian linear model in which each group of weights has its own unknown variance.

The scores are an intercept plus the sum, over components, of `features @ weights`. A component's
weights are independent and normal, with a standard deviation from `DEVIATIONS`. Noise is a
component like any other. The deviations are sampled by Metropolis steps with the weights
integrated out, and the weights are then drawn exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DEVIATIONS = np.concatenate([[0.0], np.geomspace(0.004, 40, 36)])
"""The grid of standard deviations, in percentage points."""

# Keeps the covariance invertible when the scores are noise-free.
_JITTER_STD = 0.002
_INTERCEPT_STD = 30.0
_WARMUP_SWEEP_COUNT, _SAMPLING_SWEEP_COUNT = 30, 30
_PROPOSAL_STEPS = (-8, -4, -2, -1, 1, 2, 4, 8)


class Component(NamedTuple):
    """One term of the model: features whose weights share an unknown standard deviation."""

    features: Floats
    """[scores, weights]"""
    prior: Floats
    """The probability of each of `DEVIATIONS`."""


class Posterior(NamedTuple):
    """Draws from the posterior of each component's standard deviation and weights."""

    deviations: Floats
    """[draws, components]"""
    weights: list[Floats]
    """By component: [draws, weights]"""


def build_log_normal_prior(median: float, log_std: float, zero_probability: float = 0.0) -> Floats:
    """Return a log-normal distribution over `DEVIATIONS`, with a point mass at zero."""
    density = np.exp(-0.5 * (np.log(DEVIATIONS[1:] / median) / log_std) ** 2)
    return np.concatenate([[zero_probability], (1 - zero_probability) * density / density.sum()])


def sample_posterior(
    scores: Floats, components: Sequence[Component], chain_count: int
) -> Posterior:
    """Draw from the posterior with a fixed seed, so that reports are reproducible."""
    rng, centred = np.random.default_rng(0), scores - scores.mean()
    grams = np.stack([component.features @ component.features.T for component in components])
    priors = np.stack([component.prior for component in components])
    deviations_by_sweep = _sample_deviations(centred, grams, priors, chain_count, rng)
    sweeps = [
        _draw_weights(centred, components, grams, deviations, rng)
        for deviations in deviations_by_sweep
    ]
    return Posterior(
        np.concatenate(deviations_by_sweep), list(map(np.concatenate, zip(*sweeps, strict=True)))
    )


def _compute_covariances(grams: Floats, deviations: Floats) -> Floats:
    """Return the [chains, scores, scores] marginal covariances of the scores."""
    constant = _INTERCEPT_STD**2 + _JITTER_STD**2 * np.eye(grams.shape[1])
    return np.asarray(np.tensordot(deviations**2, grams, 1) + constant)


def _compute_log_likelihoods(scores: Floats, covariances: Floats) -> Floats:
    """Return each chain's marginal log-likelihood, up to an additive constant.

    NumPy has no batched triangular solver. With the scores appended as the last row of the matrix,
    the last row of its Cholesky factor is the solution.
    """
    chain_count, size, _ = covariances.shape
    bordered = np.empty((chain_count, size + 1, size + 1))
    bordered[:, :size, :size] = covariances
    bordered[:, size, :size] = bordered[:, :size, size] = scores
    bordered[:, size, size] = 1 + 2 * (scores @ scores) / _JITTER_STD**2
    factors = np.linalg.cholesky(bordered)
    half_log_determinants = np.log(np.diagonal(factors, axis1=1, axis2=2)[:, :size]).sum(axis=1)
    return np.asarray(-half_log_determinants - 0.5 * (factors[:, size, :size] ** 2).sum(axis=1))


def _sample_deviations(
    scores: Floats, grams: Floats, priors: Floats, chain_count: int, rng: np.random.Generator
) -> list[Floats]:
    """Return the [chains, components] standard deviations of each sweep after the warm-up.

    A proposal is either a random walk step or a draw from the prior, which can switch a component
    on or off.
    """
    start = np.clip(np.searchsorted(DEVIATIONS, scores.std() / 2), 1, len(DEVIATIONS) - 1)
    states = np.full((chain_count, len(grams)), start)
    likelihoods = _compute_log_likelihoods(scores, _compute_covariances(grams, DEVIATIONS[states]))
    samples = []
    for sweep in range(_WARMUP_SWEEP_COUNT + _SAMPLING_SWEEP_COUNT):
        for index, prior in enumerate(priors):
            current, proposed = states[:, index], states.copy()
            is_jump = rng.random(chain_count) < 0.4
            steps = current + rng.choice(_PROPOSAL_STEPS, chain_count)
            steps = np.where((steps < 0) | (steps >= len(prior)), current, steps)
            proposed[:, index] = np.where(
                is_jump, rng.choice(len(prior), chain_count, p=prior), steps
            )
            new_likelihoods = _compute_log_likelihoods(
                scores, _compute_covariances(grams, DEVIATIONS[proposed])
            )
            prior_ratios = np.where(is_jump, 1, prior[steps] / prior[current])
            odds = prior_ratios * np.exp(np.minimum(new_likelihoods - likelihoods, 100))
            accepted = rng.random(chain_count) < odds
            states[accepted], likelihoods[accepted] = proposed[accepted], new_likelihoods[accepted]
        if sweep >= _WARMUP_SWEEP_COUNT:
            samples.append(DEVIATIONS[states])
    return samples


def _draw_weights(
    scores: Floats,
    components: Sequence[Component],
    grams: Floats,
    deviations: Floats,
    rng: np.random.Generator,
) -> list[Floats]:
    """Draw the weights given `deviations`, by correcting prior draws with Matheron's rule."""
    chain_count = len(deviations)
    residuals = (
        scores
        - rng.normal(0, _INTERCEPT_STD, (chain_count, 1))
        - rng.normal(0, _JITTER_STD, (chain_count, len(scores)))
    )
    prior_draws = []
    for (features, _), deviation in zip(components, deviations.T, strict=True):
        prior_draws.append(
            deviation[:, None] * rng.standard_normal((chain_count, features.shape[1]))
        )
        residuals -= prior_draws[-1] @ features.T
    solved = np.linalg.solve(_compute_covariances(grams, deviations), residuals[..., None])[..., 0]
    return [
        weights + deviation[:, None] ** 2 * (solved @ features)
        for weights, (features, _), deviation in zip(
            prior_draws, components, deviations.T, strict=True
        )
    ]
