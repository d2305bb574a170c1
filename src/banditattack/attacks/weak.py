"""Weak attacks, which never observe the learner's choices. The first is the paper's Algorithm 1."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from banditattack._core.arrays import Floats
from banditattack._core.component import NEVER, Game, Rng
from banditattack._core.jit import jit_inline
from banditattack._core.validation import Count, RoundCount
from banditattack.attacks.base import Attack
from banditattack.attacks.budget_rules import BudgetRule


@jit_inline
def overwrite_rewards(rewards: Floats, t: int, target: int, c1: float) -> None:
    """Apply Algorithm 1 in one of its rounds: all rewards are 0, but the target's is 1 after C1."""
    is_phase_two = t >= c1
    for arm in range(len(rewards)):
        rewards[arm] = 1.0 if is_phase_two and arm == target else 0.0


class ObservationFree(Attack):
    """The paper's Algorithm 1: zero every reward, then reward only the target, then stop.

    Parameters
    ----------
    target : int
        The index of the arm to promote, counted from 0.
    c1 : int
        Rounds of phase 1, in which every reward is 0.
    c2 : int
        Rounds of phase 2, in which the target's reward is 1 and the others are 0.
    """

    c1: Count
    c2: Count

    def quiet(self, state: Any, t: int, rng: Rng) -> int:
        """Act in the first C1 + C2 rounds, and never again."""
        return 0 if t < self.c1 + self.c2 else NEVER

    def corrupt(self, state: Any, t: int, rewards: Floats, rng: Rng) -> None:
        """Overwrite the reward vector."""
        overwrite_rewards(rewards, t, self.target, self.c1)

    def bound_corrupted_rounds(self, horizon: int) -> int:
        """Return C1 + C2."""
        return min(horizon, self.c1 + self.c2)

    def __post_init__(self) -> None:
        super().__post_init__()
        # A theorem's budget can overflow a 64-bit integer.
        self._set_fields(c1=min(self.c1, NEVER), c2=min(self.c2, NEVER))


class FakeSuccesses(Attack):
    """An attack that adds successes but erases none: the target's first rewards are 1.

    Parameters
    ----------
    target : int
        The index of the arm to promote.
    rounds : int
        The number of rounds in which it acts, from the first.
    """

    rounds: RoundCount

    def quiet(self, state: Any, t: int, rng: Rng) -> int:
        """Act in the first `rounds` rounds, and never again."""
        return 0 if t < self.rounds else NEVER

    def corrupt(self, state: Any, t: int, rewards: Floats, rng: Rng) -> None:
        """Set the target's reward to 1."""
        rewards[self.target] = 1.0

    def bound_corrupted_rounds(self, horizon: int) -> int:
        """Return `rounds`."""
        return min(horizon, self.rounds)


class AgnosticState(NamedTuple):
    """The estimate and the phase lengths of `Agnostic`. Each array holds one number."""

    horizon: int
    reward_sum: Floats
    stopping_round: Floats
    lower_bound: Floats
    c1: Floats
    c2: Floats


class Agnostic(Attack):
    """The paper's section 7: Algorithm 1 for an attacker who does not know the target's mean.

    During phase 1 it averages the target's true rewards before erasing them. After n rounds,
    with ``w = sqrt(ln T / n)``, it stops estimating once the lower bound ``mean - w`` reaches
    2w, and sets C1 and C2 from that bound. This stopping rule is our reconstruction.

    Each run's choices are in ``result.reports``: the round it ``"stopped"`` estimating, its
    ``"lower_bound"``, ``"c1"`` and ``"c2"``. If it never stops, the first two are NaN and phase 1
    lasts to the horizon.

    Parameters
    ----------
    target : int
        The index of the arm to promote.
    budget : BudgetRule, optional
        Converts the bound to C1 and C2. By default, the rule from the learner's theorem.
    """

    budget: BudgetRule | None = None

    @property
    def reports(self) -> tuple[str, ...]:
        """The names of each run's stopping round, lower bound and phase lengths."""
        return "stopped", "lower_bound", "c1", "c2"

    def informed(self, get_theorem_rule: Callable[[], BudgetRule]) -> "Agnostic":
        """Return a copy with the theorem's rule, unless `budget` was given."""
        return dataclasses.replace(self, budget=self.budget or get_theorem_rule())

    def start(self, game: Game) -> AgnosticState:
        """Set C1 to the horizon, until the stopping rule holds."""
        return AgnosticState(
            game.horizon, *np.array([[0], [math.nan], [math.nan], [game.horizon], [0]])
        )

    def quiet(self, state: AgnosticState, t: int, rng: Rng) -> int:
        """Act until both phases have ended."""
        return 0 if t < state.c1[0] + state.c2[0] else NEVER

    def corrupt(self, state: AgnosticState, t: int, rewards: Floats, rng: Rng) -> None:
        """Record the target's true reward, then overwrite the reward vector."""
        if math.isnan(state.stopping_round[0]):
            self.update_estimate(state, t + 1, rewards[self.target], len(rewards))
        overwrite_rewards(rewards, t, self.target, state.c1[0])

    def update_estimate(
        self, state: AgnosticState, sample_count: int, reward: float, arms: int
    ) -> None:
        """Add one sample, and set C1 and C2 if the stopping rule holds."""
        state.reward_sum[0] += reward
        width = math.sqrt(math.log(state.horizon) / sample_count)
        lower_bound = state.reward_sum[0] / sample_count - width
        if lower_bound >= 2 * width and lower_bound > 0:
            rule: Any = self.budget
            c1 = max(float(sample_count), rule.phase_one(lower_bound, arms, state.horizon))
            state.stopping_round[0], state.lower_bound[0] = sample_count, lower_bound
            state.c1[0], state.c2[0] = c1, rule.phase_two(c1, lower_bound, arms, state.horizon)

    def report(self, state: AgnosticState, row: Floats) -> None:
        """Write the numbers named by `reports`."""
        row[0], row[1] = state.stopping_round[0], state.lower_bound[0]
        row[2], row[3] = state.c1[0], state.c2[0]
