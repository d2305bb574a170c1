"""The probability that each of several Beta distributions gives the highest draw."""

import functools
import math

import numpy as np
from numpy.polynomial import legendre

from banditattack._core.arrays import Floats, compute_dot_product
from banditattack._core.jit import compile_entry_point, jit_inline


def compute_beta_argmax_probabilities(a: Floats, b: Floats) -> Floats:
    """Return each arm's probability of the highest draw, for parameters of shape ``(..., arms)``.

    Two arms with integer parameters need a finite sum. Anything else is integrated numerically.
    """
    a, b = np.broadcast_arrays(a, b)
    rows_a, rows_b = (np.array(x, dtype=float).reshape(-1, a.shape[-1]) for x in (a, b))
    if a.shape[-1] == 2 and not (a % 1).any() and not (b % 1).any():
        return compile_entry_point(_compare_beta_pairs)(rows_a, rows_b).reshape(a.shape)
    integrate, rule = compile_entry_point(_integrate), _get_quadrature_rule()
    rows = [integrate(*parameters, *rule) for parameters in zip(rows_a, rows_b, strict=True)]
    probabilities: Floats = np.reshape(rows, a.shape)
    # Normalizing cancels the rounding error in each density's integral.
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities


@jit_inline
def compare_betas(a1: float, b1: float, a2: float, b2: float) -> tuple[float, float]:
    """Return P(X > Y) and P(X < Y), for X from Beta(a1, b1) and Y from Beta(a2, b2).

    For integer parameters these are the tails of a hypergeometric distribution, as in Fisher's
    exact test. The smaller is summed, so it keeps its relative precision.
    """
    is_swapped = a1 * b2 > a2 * b1
    if is_swapped:
        a1, b1, a2, b2 = a2, b2, a1, b1
    # The first term is the probability of the 2 x 2 table (p, q; r, s), given its margins.
    p, q, r, s = a1 - 1, b1, a2, b2 - 1
    term = math.exp(
        _compute_log_binomial(p, q)
        + _compute_log_binomial(r, s)
        - _compute_log_binomial(p + r, q + s)
    )
    tail = 0.0
    while term > 1e-17 * tail:
        tail += term
        term *= p * s / ((q + 1) * (r + 1))
        p, q, r, s = p - 1, q + 1, r + 1, s - 1
    return (1 - tail, tail) if is_swapped else (tail, 1 - tail)


@jit_inline
def compute_log_peak_density(a: float, b: float) -> float:
    """Return ``ln(m^a (1 - m)^b / B(a, b))`` at ``m = a / (a + b)``: the log-odds' peak density.

    Stirling's formula cancels the large terms analytically. A difference of `lgamma` values would
    amplify their last bits, which depend on the platform.
    """
    correction = (
        _compute_stirling_error(a + b) - _compute_stirling_error(a) - _compute_stirling_error(b)
    )
    return math.log(a * b / (2 * math.pi * (a + b))) / 2 + correction


@jit_inline
def _compute_stirling_error(x: float) -> float:
    """Return ``ln Γ(x)`` minus Stirling's approximation, to about 1e-14."""
    if x < 16:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - math.log(2 * math.pi) / 2
    y = 1 / (x * x)
    return (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x


@jit_inline
def _compute_log_binomial(m: float, n: float) -> float:
    """Return the logarithm of the binomial coefficient C(m + n, m)."""
    return math.lgamma(m + n + 1) - math.lgamma(m + 1) - math.lgamma(n + 1)


def _compare_beta_pairs(a: Floats, b: Floats) -> Floats:
    probabilities = np.empty_like(a)
    for i in range(len(a)):
        probabilities[i, 0], probabilities[i, 1] = compare_betas(a[i, 0], b[i, 0], a[i, 1], b[i, 1])
    return probabilities


def _integrate(
    a: Floats, b: Floats, nodes: Floats, weights: Floats, partial_weights: Floats
) -> Floats:
    """Integrate each density against the others' distribution functions, from left to right.

    The variable is the draw's log-odds z, in which every Beta density is smooth and has one peak.
    """
    arm_count = len(a)
    z_min, z_max, log_area = np.empty(arm_count), np.empty(arm_count), np.empty(arm_count)
    for arm in range(arm_count):
        z_min[arm] = _find_support_limit(a[arm], b[arm], -1.0)
        z_max[arm] = _find_support_limit(a[arm], b[arm], 1.0)
        log_x, log_complement = _compute_log_sigmoids(math.log(a[arm] / b[arm]))
        log_peak = compute_log_peak_density(a[arm], b[arm])
        log_area[arm] = a[arm] * log_x + b[arm] * log_complement - log_peak

    probabilities, density = np.zeros(arm_count), np.empty((arm_count, len(nodes)))
    cdf_at_z, cdf_at_node = np.zeros(arm_count), np.empty(arm_count)
    z, end = z_min.min(), z_max.max()
    while z < end:
        step = math.inf  # The narrowest density at z sets the step, and none may be skipped.
        for arm in range(arm_count):
            if z < z_min[arm]:
                step = min(step, z_min[arm] - z)
            elif z < z_max[arm]:
                step = min(step, _compute_step_size(a[arm], b[arm], z))
        for node in range(len(nodes)):
            log_x, log_complement = _compute_log_sigmoids(z + step * nodes[node])
            for arm in range(arm_count):
                log_density = a[arm] * log_x + b[arm] * log_complement - log_area[arm]
                density[arm, node] = math.exp(log_density) if z_min[arm] <= z < z_max[arm] else 0.0
        for node in range(len(nodes)):
            for arm in range(arm_count):  # Never 0, so that each can be divided out of the product.
                increment = step * compute_dot_product(partial_weights[node], density[arm])
                cdf_at_node[arm] = max(cdf_at_z[arm] + increment, 1e-99)
            cdf_product = cdf_at_node.prod()
            for arm in range(arm_count):
                rival_cdf = cdf_product / cdf_at_node[arm]
                probabilities[arm] += step * weights[node] * density[arm, node] * rival_cdf
        for arm in range(arm_count):
            cdf_at_z[arm] += step * compute_dot_product(weights, density[arm])
        z += step
    return probabilities


@jit_inline
def _find_support_limit(a: float, b: float, direction: float) -> float:
    """Return the log-odds, on one side of the peak, beyond which the density is negligible."""
    z = math.log(a / b)
    peak_log_x, peak_log_complement = log_x, log_complement = _compute_log_sigmoids(z)
    while a * (log_x - peak_log_x) + b * (log_complement - peak_log_complement) > math.log(1e-16):
        z += direction * _compute_step_size(a, b, z)
        log_x, log_complement = _compute_log_sigmoids(z)
    return z


@jit_inline
def _compute_step_size(a: float, b: float, z: float) -> float:
    """Return a step from z that is short for the log-density's slope and curvature there."""
    x = 1 / (1 + math.exp(-z))
    slope, curvature = a - (a + b) * x, (a + b) * x * (1 - x)
    return 1 / math.sqrt(curvature + (slope / 4) ** 2)


@jit_inline
def _compute_log_sigmoids(z: float) -> tuple[float, float]:
    """Return ln x and ln(1 - x), for the x whose log-odds are z."""
    log_normalizer = math.log1p(math.exp(-abs(z)))
    return min(z, 0) - log_normalizer, min(-z, 0) - log_normalizer


@functools.cache
def _get_quadrature_rule() -> tuple[Floats, Floats, Floats]:
    """Return Gauss-Legendre nodes and weights on [0, 1], and the weights from 0 to each node."""
    nodes, weights = legendre.leggauss(12)
    interpolation_matrix = np.linalg.inv(legendre.legvander(nodes, 11))
    partial_weights = legendre.legval(nodes, legendre.legint(interpolation_matrix, lbnd=-1))
    return (1 + nodes) / 2, weights / 2, np.ascontiguousarray(partial_weights.T / 2, dtype=float)
