import numba
import numpy as np
import pytest
from scipy import stats
from statistical import assert_distribution, assert_mean

import banditattack as ba
from banditattack._core import sampling


@numba.njit
def sample_binomials(trials, probability, rng):
    return np.array([sampling.sample_binomial(trials, probability, rng) for _ in range(300_000)])


@pytest.mark.parametrize(
    ("trials", "probability"),
    [(1, 0.3), (12, 0.5), (120, 0.5), (700, 0.9), (5000, 0.31), (10**6, 1e-4), (9, 0.0), (9, 1.0)],
)
def test_sample_binomial_matches_distribution(trials, probability):
    counts = np.bincount(
        sample_binomials(trials, probability, np.random.default_rng(0)), minlength=trials + 1
    )
    assert_distribution(counts, stats.binom.pmf(np.arange(trials + 1), trials, probability))


def test_sample_binomial_matches_moments_at_billion_trials():
    draws = sample_binomials(10**9, 0.8, np.random.default_rng(0))
    assert_mean(draws, 8e8)
    assert_mean((draws - 8e8) ** 2, 1e9 * 0.8 * 0.2)


@numba.njit
def sample_betas(a, b, rng):
    return np.array([sampling.sample_beta(a, b, rng) for _ in range(1_000_000)])


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (1, 67), (2.5, 1.2), (30, 4), (9, 9000), (9e5, 1e5), (1, 1e12)]
)
def test_sample_beta_matches_distribution_in_both_tails(a, b):
    tail = [0, 1e-4, 1e-3, 1e-2, 0.1, 0.3]
    levels = np.array([*tail, 0.5, *(1 - np.flip(tail))])
    ranks = stats.beta.cdf(sample_betas(float(a), float(b), np.random.default_rng(0)), a, b)
    assert_distribution(np.histogram(ranks, levels)[0], np.diff(levels))


def test_sample_geometric_matches_distribution():
    rng = np.random.default_rng(0)
    draws = [min(sampling.sample_geometric(0.3, rng), 20) for _ in range(30_000)]
    assert_distribution(np.bincount(draws, minlength=21), [*(0.3 * 0.7 ** np.arange(20)), 0.7**20])
    assert (sampling.sample_geometric(1, rng), sampling.sample_geometric(0, rng)) == (0, ba.NEVER)


def test_best_breaks_ties_uniformly_and_sample_follows_weights():
    rng = np.random.default_rng(0)
    best_arms = [ba.best(np.array([1, 1, 2, 0, 2, 2.0]), rng) for _ in range(9000)]
    assert_distribution(np.bincount(best_arms), [0, 0, 1 / 3, 0, 1 / 3, 1 / 3])
    sampled_arms = [ba.sample(np.array([0, 2, 0, 6, 0.0]), rng) for _ in range(9000)]
    assert_distribution(np.bincount(sampled_arms, minlength=5), [0, 0.25, 0, 0.75, 0])


def test_intervals_match_scipy():
    exact = stats.binomtest(7, 50).proportion_ci()
    assert ba.share_interval(7, 50) == pytest.approx((0.14, exact.low, exact.high))
    t_interval = stats.ttest_1samp([3, 1, 4, 1, 5], 0).confidence_interval()
    assert ba.mean_interval([3, 1, 4, 1, 5]) == pytest.approx(
        (2.8, t_interval.low, t_interval.high)
    )
