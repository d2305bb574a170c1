"""Contextual learners that fit each arm's reward as a linear function of the context."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from banditattack._core.arrays import Floats, compute_dot_product
from banditattack._core.component import Game, Rng
from banditattack._core.inheritance import required_hook
from banditattack._core.sampling import find_argmax_and_second_max
from banditattack._core.validation import Finite, NonNegative, check_integer
from banditattack.learners.base import Learner

MAX_MATRIX_ENTRIES = 10**7


class RidgeState(NamedTuple):
    """A ridge regression for each arm, with ``A = I + sum(x xᵀ)`` over its pulls."""

    #: A⁻¹, of shape (arms, d, d).
    inverse: Floats
    #: The fitted weights, of shape (arms, d).
    theta: Floats
    #: A buffer for A⁻¹x.
    direction: Floats
    scores: Floats


class RidgeLearner(Learner):
    """Pull the arm with the highest ``x · θ + multiplier × sqrt(xᵀ A⁻¹ x)``."""

    learns_from_any_arm: ClassVar[bool] = True

    @required_hook
    def get_multiplier(self, rng: Rng) -> Finite:
        """Return the number of standard errors to add to one arm's prediction."""
        raise NotImplementedError

    def start(self, game: Game) -> RidgeState:
        """Start from A = I and θ = 0."""
        arm_count, d = game.arms, game.features
        if d == 0:
            raise ValueError(f"bandit must have contexts for {self}, as Linear has; got features=0")
        check_integer("arms × features²", arm_count * d * d, 1, MAX_MATRIX_ENTRIES)
        return RidgeState(
            np.tile(np.eye(d), (arm_count, 1, 1)),
            np.zeros((arm_count, d)),
            np.zeros(d),
            np.zeros(arm_count),
        )

    def compute_variance(self, state: RidgeState, context: Floats, arm: int) -> float:
        """Return xᵀ A⁻¹ x, and write A⁻¹x to ``state.direction``."""
        for row in range(len(context)):
            state.direction[row] = compute_dot_product(state.inverse[arm, row], context)
        return compute_dot_product(state.direction, context)

    def choose(self, state: RidgeState, t: int, context: Floats, rng: Rng) -> int:
        """Return the arm with the highest score."""
        for arm in range(len(state.scores)):
            standard_error = math.sqrt(max(self.compute_variance(state, context, arm), 0.0))
            prediction = compute_dot_product(state.theta[arm], context)
            state.scores[arm] = prediction + self.get_multiplier(rng) * standard_error
        return find_argmax_and_second_max(state.scores, rng)[0]

    def update(
        self, state: RidgeState, context: Floats, arm: int, rounds: int, reward: float
    ) -> None:
        """Add one observation to the arm's fit, by the Sherman-Morrison formula."""
        scale = 1 / (1 + self.compute_variance(state, context, arm))
        residual = reward - compute_dot_product(state.theta[arm], context)
        for row, row_value in enumerate(state.direction):
            state.theta[arm, row] += scale * row_value * residual
            for column, column_value in enumerate(state.direction):
                state.inverse[arm, row, column] -= scale * (row_value * column_value)


class LinUCB(RidgeLearner):
    """Li, Chu, Langford and Schapire's (2010) index, ``x · θ + α sqrt(xᵀ A⁻¹ x)``.

    Parameters
    ----------
    alpha : float
        The number of standard errors, α.
    """

    alpha: NonNegative = 1.0

    def get_multiplier(self, rng: Rng) -> float:
        """Return α."""
        return self.alpha


class LinearThompsonSampling(RidgeLearner):
    """Agrawal and Goyal's (2013) learner: draw each arm's weights from N(θ, v² A⁻¹).

    Only the drawn weights' product with the context matters, and that is one normal variate.

    Parameters
    ----------
    v : float
        The scale of the draws. The default is the largest standard deviation that a reward in
        [0, 1] can have. The regret bound needs a far larger one.
    """

    v: NonNegative = 0.5

    def get_multiplier(self, rng: Rng) -> float:
        """Draw from N(0, v²)."""
        return self.v * rng.standard_normal()
