"""Statistical checks. Each has a false failure rate of about 1e-5."""

import numpy as np
from scipy import stats

LEVEL = 1e-5
Z = stats.norm.isf(LEVEL / 2)
# Bins that resolve both tails as well as the middle.
QUANTILES = [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5]


def compute_same_distribution_p_value(first, second):
    """Return the smaller p-value, doubled, of tests on two samples' histograms and means."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    pooled = np.concatenate([first, second])
    if np.ptp(pooled) == 0:
        return 1.0
    levels = [q for q in QUANTILES if q * min(len(first), len(second)) >= 10]
    edges = np.unique(np.quantile(pooled, [*levels, *(1 - np.array(levels))], method="nearest"))
    table = np.array(
        [np.bincount(np.searchsorted(edges, x), minlength=len(edges) + 1) for x in (first, second)]
    )
    histogram_p_value = stats.chi2_contingency(table[:, table.sum(axis=0) > 0]).pvalue
    error = pooled.std() * np.sqrt(1 / len(first) + 1 / len(second))
    return 2 * min(histogram_p_value, 2 * stats.norm.sf(abs(first.mean() - second.mean()) / error))


def assert_same_distribution(first, second):
    assert compute_same_distribution_p_value(first, second) > LEVEL


def assert_mean(samples, expected, expected_error=0.0):
    """Assert that the samples' mean is `expected`, whose standard error is `expected_error`."""
    error = np.hypot(stats.sem(samples), expected_error)
    assert abs(np.mean(samples) - expected) <= Z * error, (np.mean(samples), expected, error)


def assert_probability(count, trials, expected):
    assert stats.binomtest(int(count), int(trials), expected).pvalue > LEVEL, count / trials


def assert_distribution(counts, probabilities):
    """Assert that the outcomes' `counts` fit `probabilities`. The rarest outcomes are pooled."""
    counts, expected = np.asarray(counts), np.asarray(probabilities) * np.sum(counts)
    assert not counts[expected == 0].any()
    order = np.argsort(expected)
    rare_count = max(np.searchsorted(expected[order].cumsum(), 20), (expected < 20).sum() - 1) + 1
    pooled = [
        np.append(x[order][:rare_count].sum(), x[order][rare_count:]) for x in (counts, expected)
    ]
    if len(pooled[0]) > 1:
        assert stats.chisquare(*pooled).pvalue > LEVEL
