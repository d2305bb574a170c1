"""Estimates with confidence intervals. SciPy is imported on first use, since it is slow to load."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditattack._core import validation
from banditattack._core.arrays import Floats


class Interval(NamedTuple):
    """An estimate, and the endpoints of its confidence interval."""

    estimate: float
    low: float
    high: float


def mean_interval(
    samples: ArrayLike, confidence: float = 0.95, *, bounds: tuple[float, float] | None = None
) -> Interval:
    """Return the mean of independent runs, with a confidence interval.

    Parameters
    ----------
    samples : array_like, (runs,)
        One finite number per run.
    confidence : float
        The interval's level, strictly between 0 and 1.
    bounds : (low, high), optional
        A range that holds every possible sample. With it, coverage is at least `confidence` for
        any distribution in that range. Without it the interval is Student's, which is NaN for one
        run and undercovers if rare runs are far from the rest, as when an attack rarely fails.

    Examples
    --------
    >>> [round(x, 2) for x in mean_interval([1, 2, 3])]
    [2.0, -0.48, 4.48]
    >>> [round(x, 2) for x in mean_interval([1, 2, 3] * 100, bounds=(0, 10))]
    [2.0, 1.85, 2.18]
    """
    values = validation.check_finite_vector("samples", samples)
    if len(values) == 0:
        raise ValueError("samples must hold at least one number; got none")
    tail_probability = _get_tail_probability(confidence)
    mean = float(values.mean())
    if bounds is None:
        half_width = _compute_student_half_width(values, tail_probability)
        return Interval(mean, mean - half_width, mean + half_width)

    endpoints = validation.check_finite_vector("bounds", bounds).tolist()
    if len(endpoints) != 2 or not endpoints[0] <= values.min() <= values.max() <= endpoints[1]:
        raise ValueError(
            f"bounds must be a pair (low, high) that contains the samples, which range from "
            f"{values.min()} to {values.max()}; got {bounds!r}"
        )
    low, high = endpoints
    return Interval(
        mean,
        min(mean, low + _bound_mean_below(values - low, tail_probability)),
        max(mean, high - _bound_mean_below(high - values, tail_probability)),
    )


def share_interval(count: int, trials: int, confidence: float = 0.95) -> Interval:
    """Return ``count / trials`` with Clopper and Pearson's interval, which never undercovers.

    Examples
    --------
    >>> [round(x, 4) for x in share_interval(0, 1000)]
    [0.0, 0.0, 0.0037]
    """
    from scipy import special

    trials = validation.check_integer("trials", trials)
    count = validation.check_integer("count", count, 0, trials)
    tail_probability, complement = _get_tail_probability(confidence), trials - count
    low = special.betaincinv(count, complement + 1, tail_probability) if count else 0
    high = special.betainccinv(count + 1, complement, tail_probability) if complement else 1
    return Interval(count / trials if trials else math.nan, float(low), float(high))


def _get_tail_probability(confidence: float) -> float:
    return (1 - validation.check_confidence("confidence", confidence)) / 2


def _compute_student_half_width(values: Floats, tail_probability: float) -> float:
    from scipy import special

    if len(values) == 1:
        return math.nan
    standard_error = values.std(ddof=1) / math.sqrt(len(values))
    return float(special.stdtrit(len(values) - 1, 1 - tail_probability) * standard_error)


def _bound_mean_below(values: Floats, tail_probability: float) -> float:
    """Return a lower confidence bound on the mean of any non-negative distribution.

    If the mean is m, then ``prod(1 - w + w x / m)`` over the samples x has expectation 1 for each
    weight w in [0, 1], and so has its average over w = 1, 1/2, 1/4, ... By Markov's inequality,
    that average reaches 1/α with probability at most α. It decreases in m, so the bound is the m
    at which it equals 1/α. See Waudby-Smith and Ramdas (2024) for bounds of this kind.
    """
    from scipy import optimize, special

    mean = float(values.mean())
    if mean == 0:
        return 0.0
    ratios, counts = np.unique(values / mean, return_counts=True)
    weights = 0.5 ** np.arange((len(values).bit_length() + 1) // 2)

    def compute_log_excess(fraction: float) -> float:
        with np.errstate(divide="ignore"):  # A sample of 0 makes the product for w = 1 zero.
            log_products = [np.sum(counts * np.log(1 - w + w * ratios / fraction)) for w in weights]
        return float(special.logsumexp(log_products) + math.log(tail_probability / len(weights)))

    min_fraction = 1e-12
    if compute_log_excess(min_fraction) <= 0:
        return 0.0
    return mean * float(optimize.brentq(compute_log_excess, min_fraction, 1, xtol=1e-15))
