"""The MCMC sampler, against the exact posterior of a model small enough to enumerate."""

import itertools

import numpy as np
from scipy.stats import multivariate_normal

from pssp_opt.reports.analysis.mixed_model import (
    DEVIATIONS,
    Component,
    build_log_normal_prior,
    sample_posterior,
)


def test_sample_posterior_matches_exact_posterior():
    rng, x = np.random.default_rng(1), np.linspace(-0.5, 0.5, 12)
    scores = 70 + 0.6 * x + rng.normal(0, 0.3, len(x))
    slope = Component(x[:, None], build_log_normal_prior(1, 1, zero_probability=0.5))
    noise = Component(np.eye(len(x)), build_log_normal_prior(0.3, 1))

    centred, exact = scores - scores.mean(), []
    for (a, prior_a), (b, prior_b) in itertools.product(
        zip(DEVIATIONS, slope.prior, strict=True), zip(DEVIATIONS[1:], noise.prior[1:], strict=True)
    ):
        covariance = a**2 * np.outer(x, x) + b**2 * np.eye(len(x)) + 100
        gain = a**2 * np.linalg.solve(covariance, x)
        mean, variance = gain @ centred, a**2 * (1 - gain @ x)
        weight = prior_a * prior_b * multivariate_normal.pdf(centred, cov=covariance)
        exact.append((weight, a == 0, b, mean, variance + mean**2))
    weights, *columns = np.array(exact).T

    posterior = sample_posterior(scores, [slope, noise], chain_count=400)
    slopes = posterior.weights[0][:, 0]
    draws = (posterior.deviations[:, 0] == 0, posterior.deviations[:, 1], slopes, slopes**2)
    expected = np.average(columns, axis=1, weights=weights)
    assert 0.05 < expected[0] < 0.95
    np.testing.assert_allclose(np.mean(draws, axis=1), expected, atol=0.02)
