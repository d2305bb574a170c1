"""Test a learner's choice probabilities against the paper's Definition 3."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from banditattack._core import validation
from banditattack._core.arrays import Floats, Ints
from banditattack._core.component import Rng
from banditattack.learners.base import Learner, compute_probabilities

#: A smaller change in a probability is attributed to rounding error.
TOLERANCE = 1e-9
#: The limit on `trials` times `arms`.
MAX_SAMPLED_COUNTS = 10**6


@dataclasses.dataclass(frozen=True, repr=False)
class Counterexample:
    """Two states that differ in one arm and violate Definition 3. It prints as a sentence.

    Attributes
    ----------
    condition : int
        The condition that is violated: 2 or 3.
    arm : int
        The arm that differs.
    pulls, wins : array of int, (2, arms)
        Every arm's counts, before and after the change.
    chances : array, (2,)
        That arm's probability of being chosen, before and after.
    """

    condition: int
    arm: int
    pulls: Ints
    wins: Ints
    chances: Floats

    def __repr__(self) -> str:
        def format_counts(state: int, arm: int) -> str:
            return f"{self.wins[state, arm]:,} of {self.pulls[state, arm]:,}"

        other_arms = [arm for arm in range(self.pulls.shape[1]) if arm != self.arm]
        fixed_counts = ", ".join(f"arm {arm} has won {format_counts(0, arm)}" for arm in other_arms)
        change, effect = {
            2: ("a higher mean", "falls"),
            3: ("the same trailing mean from more pulls", "rises"),
        }[self.condition]
        before, after = self.chances
        digits = next(n for n in range(3, 18) if f"{before:.{n}g}" != f"{after:.{n}g}")
        return (
            f"Condition {self.condition} fails when {fixed_counts}.\n"
            f"If arm {self.arm} goes from {format_counts(0, self.arm)} "
            f"to {format_counts(1, self.arm)}, {change},\n"
            f"its probability {effect} from {before:.{digits}g} to {after:.{digits}g}."
        )


def mean_based_counterexample(
    learner: Learner,
    *,
    arms: int = 2,
    horizon: int = 50_000,
    conditions: Iterable[int] = (2, 3),
    trials: int = 1_000,
    seed: int = 0,
) -> Counterexample | None:
    """Search for states in which a learner violates condition 2 or 3 of the paper's Definition 3.

    Condition 2: an arm's probability does not decrease when its empirical mean increases.
    Condition 3: it does not increase with the arm's pulls, if some other arm's mean is higher.
    Condition 1, that only the counts matter, is what a learner asserts by defining `probabilities`.

    The search samples states with integer wins and every arm pulled, small counts first, so that
    its result can be checked by hand. A result of None is evidence, not proof.

    Parameters
    ----------
    learner : Learner
        Any learner that defines ``probabilities(pulls, wins, horizon)``. Nothing is compiled.
    arms : int
        The number of arms, at least 2.
    horizon : int
        The horizon T. Every state has fewer pulls than this in total.
    conditions : iterable of int
        Which of conditions 2 and 3 to test.
    trials : int
        The number of states sampled for each condition, at each doubling of the counts.
    seed : int
        Equal arguments and seed give the same result.

    Returns
    -------
    Counterexample or None
        The first one found, if any.

    Examples
    --------
    >>> import banditattack as ba
    >>> print(ba.mean_based_counterexample(ba.UCB()))
    None
    >>> ba.mean_based_counterexample(ba.ThompsonSampling()).condition
    3
    """
    validation.check_instance("learner", learner, Learner)
    arms = validation.check_integer("arms", arms, 2, 1_000)
    horizon = validation.check_round_count("horizon", horizon, arms + 2)
    trials = validation.check_integer("trials", trials, 1, MAX_SAMPLED_COUNTS // arms)
    conditions = [
        validation.check_integer("conditions", each, 2, 3)
        for each in validation.check_sequence("conditions", conditions)
    ]
    if not conditions:
        raise ValueError("conditions must list 2, 3 or both; got []")
    rng = np.random.default_rng(validation.check_integer("seed", seed))

    for exponent in range(horizon.bit_length() + 1):
        for condition in conditions:
            arm = rng.integers(arms, size=trials)
            pulls, wins, is_applicable = _sample_state_pairs(condition, arm, arms, 2**exponent, rng)
            is_applicable &= pulls[:, 1].sum(axis=1) < horizon
            if not is_applicable.any():
                continue
            arm, pulls, wins = arm[is_applicable], pulls[is_applicable], wins[is_applicable]
            probabilities = compute_probabilities(learner, pulls, wins, horizon)
            probabilities = probabilities[np.arange(len(arm)), :, arm]
            increase = probabilities[:, 1] - probabilities[:, 0]
            (violations,) = np.nonzero((-increase if condition == 2 else increase) > TOLERANCE)
            if len(violations):
                i = violations[pulls[violations].sum(axis=(1, 2)).argmin()]
                return Counterexample(condition, int(arm[i]), pulls[i], wins[i], probabilities[i])
    return None


def _sample_state_pairs(
    condition: int, arm: Ints, arm_count: int, max_pulls: int, rng: Rng
) -> tuple[Ints, Ints, np.ndarray]:
    """Return pairs of states, shaped (pairs, 2, arms), and whether `condition` applies to each."""
    pulls = _sample_log_uniform(np.full((len(arm), arm_count), max_pulls), rng)
    wins = rng.integers(pulls + 1)
    rows, new_pulls, new_wins = np.arange(len(arm)), pulls.copy(), wins.copy()
    arm_pulls, arm_wins = pulls[rows, arm], wins[rows, arm]
    if condition == 2:
        new_wins[rows, arm] += _sample_log_uniform(arm_pulls - arm_wins, rng)
        is_applicable = arm_wins < arm_pulls
    else:
        # Adding a multiple of the reduced fraction keeps the mean exact, and the wins integers.
        divisor = np.gcd(arm_pulls, arm_wins)
        multiple = _sample_log_uniform(divisor, rng)
        new_pulls[rows, arm] += multiple * (arm_pulls // divisor)
        new_wins[rows, arm] += multiple * (arm_wins // divisor)
        is_applicable = arm_wins / arm_pulls < (wins / pulls).max(axis=1)
    return np.stack([pulls, new_pulls], axis=1), np.stack([wins, new_wins], axis=1), is_applicable


def _sample_log_uniform(high: Ints, rng: Rng) -> Ints:
    """Sample integers from 1 to `high`, approximately log-uniformly."""
    return ((high + 1) ** rng.random(high.shape)).astype(np.int64)
