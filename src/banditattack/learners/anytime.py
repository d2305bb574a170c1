"""Upper confidence bounds that need no horizon, so that an idle arm's index keeps increasing.

In their indices, t is the number of rewards with which the learner has been updated.
"""

import math
from typing import ClassVar

import numpy as np

from banditattack._core.arrays import Floats
from banditattack._core.component import Rng
from banditattack._core.inheritance import required_hook
from banditattack._core.jit import jit_inline
from banditattack._core.sampling import find_argmax_and_second_max
from banditattack.learners.base import Leap
from banditattack.learners.counts import (
    Counts,
    MeanBased,
    compute_empirical_means,
    compute_index_probabilities,
    compute_leap,
    select_unpulled_arm,
)

# A leap over fewer rounds saves no time.
MIN_LEAP_WINDOW = 8


class AnytimeUCB(MeanBased):
    """Pull each arm once, in order, then the arm with the highest index."""

    @required_hook
    def score(self, mean: float, pulls: float, log_t: float) -> float:
        """Return one arm's index, which must not decrease as t grows."""
        raise NotImplementedError

    def is_below_threshold(self, mean: float, pulls: float, log_t: float, threshold: float) -> bool:
        """Return True only if the index is below `threshold`, by a test cheaper than `score`."""
        return False

    def score_rivals(self, state: Counts, leader: int, log_t: float, threshold: float) -> float:
        """Score the arms but `leader` that could reach `threshold`, and return their maximum."""
        max_score = -math.inf
        for arm, pulls in enumerate(state.pulls):
            if arm != leader:
                mean = state.wins[arm] / pulls
                is_below = self.is_below_threshold(mean, pulls, log_t, threshold)
                state.scores[arm] = -math.inf if is_below else self.score(mean, pulls, log_t)
                max_score = max(max_score, state.scores[arm])
        return max_score

    def choose(self, state: Counts, t: int, context: Floats, rng: Rng) -> int:
        """Return an unpulled arm, or else the arm with the highest index."""
        update_count, most_pulled_arm = 0.0, 0
        for arm, pulls in enumerate(state.pulls):
            if pulls == 0:
                return select_unpulled_arm(state)
            update_count += pulls
            most_pulled_arm = arm if pulls > state.pulls[most_pulled_arm] else most_pulled_arm
        log_t, pulls = math.log(max(update_count, 1.0)), state.pulls[most_pulled_arm]
        state.scores[most_pulled_arm] = self.score(
            state.wins[most_pulled_arm] / pulls, pulls, log_t
        )
        self.score_rivals(state, most_pulled_arm, log_t, state.scores[most_pulled_arm])
        return find_argmax_and_second_max(state.scores, rng)[0]

    def leap(self, state: Counts, t: int, context: Floats, limit: int, rng: Rng) -> Leap:
        """Leap while the leader exceeds the indices that its rivals have at the end of a window."""
        leader = self.choose(state, t, context, rng)
        update_count = 0.0
        for pulls in state.pulls:
            if pulls == 0:
                return leader, 1, 1
            update_count += pulls
        # No arm is unpulled, so `cursor` can store the window, which grows while leaps succeed.
        window = min(limit, state.cursor[0])
        score, pulls = state.scores[leader], state.pulls[leader]
        if window < MIN_LEAP_WINDOW:
            state.cursor[0] += 1
            return leader, 1, 1
        score_lower_bound = min(score, score * pulls / (pulls + window))
        final_log_t = math.log(update_count + window)
        rival_score = max(
            score_lower_bound, self.score_rivals(state, leader, final_log_t, score_lower_bound)
        )
        arm, rounds, losses = compute_leap(leader, score, pulls, rival_score, window)
        state.cursor[0] = window // 2 if rounds == 1 else min(2 * window, 8 * losses + 8)
        return arm, rounds, losses

    def probabilities(self, pulls: Floats, wins: Floats, horizon: int) -> Floats:
        """Give all the probability to the first unpulled arm, or else to the highest indices."""
        log_t = np.log(np.maximum(pulls.sum(axis=-1, keepdims=True), 1))
        score = np.vectorize(self.score, otypes=[float])
        indices = score(compute_empirical_means(pulls, wins), np.where(pulls > 0, pulls, 1), log_t)
        return compute_index_probabilities(np.where(pulls > 0, indices, np.inf))


class UCB1(AnytimeUCB):
    """Auer, Cesa-Bianchi and Fischer's (2002) index, ``mean + sqrt(2 ln t / n)``.

    Examples
    --------
    >>> round(UCB1().score(mean=0.5, pulls=10, log_t=math.log(100)), 4)
    1.4597
    """

    def score(self, mean: float, pulls: float, log_t: float) -> float:
        """Return one arm's index."""
        return mean + math.sqrt(2 * log_t / pulls)

    leap = AnytimeUCB.leap
    probabilities = AnytimeUCB.probabilities


class KLUCB(AnytimeUCB):
    """Garivier and Cappé's (2011) index: the largest q with ``n kl(mean, q) <= ln t``.

    Examples
    --------
    >>> round(KLUCB().score(mean=0.5, pulls=10, log_t=2.0), 4)
    0.7871
    """

    needs_bounded_rewards: ClassVar[bool] = True

    def score(self, mean: float, pulls: float, log_t: float) -> float:
        """Return one arm's index, by Newton's method."""
        radius = log_t / pulls
        if mean >= 1 or radius == 0:
            return mean
        # Both initial values exceed the root, so by convexity the iterates decrease to it.
        exponent = ((mean * math.log(mean) if mean > 0 else 0) - radius) / (1 - mean)
        q = min(mean + math.sqrt(radius / 2), 1 - (1 - mean) * math.exp(exponent))
        step = 1.0
        while step > 1e-12 and mean < q < 1:
            step = (compute_kl_divergence(mean, q) - radius) * q * (1 - q) / (q - mean)
            q -= step
        return q

    def is_below_threshold(self, mean: float, pulls: float, log_t: float, threshold: float) -> bool:
        """Test whether `threshold` violates the constraint. Near-ties are left to `score`."""
        return (
            mean < threshold - 1e-9
            and pulls * compute_kl_divergence(mean, threshold - 1e-9) > log_t
        )

    leap = AnytimeUCB.leap
    probabilities = AnytimeUCB.probabilities


@jit_inline
def compute_kl_divergence(p: float, q: float) -> float:
    """Return the Kullback-Leibler divergence of Bernoulli(p) from Bernoulli(q), for 0 < q < 1."""
    win_term = p * math.log(p / q) if p > 0 else 0.0
    loss_term = (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0
    return win_term + loss_term
