"""Attackers who control only some rounds. A wrapper takes an attack and is one."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from banditattack._core.arrays import Floats, Ints
from banditattack._core.component import NEVER, Game, Rng
from banditattack._core.sampling import sample_geometric
from banditattack._core.validation import Probability, RoundCount
from banditattack.attacks.base import Attack
from banditattack.attacks.budget_rules import BudgetRule


class LimitedState(NamedTuple):
    """The state of `Limited`."""

    inner: Any
    #: The number of rounds controlled so far, which is the inner attack's `t`.
    controlled_rounds: Ints
    #: The number of controlled rounds before the inner attack acts, or -1 if that is unknown.
    quiet_rounds: Ints


class Limited(Attack, delegate_to="attack"):  # type: ignore[call-arg]
    """An attack that starts late, controls only a fraction of the rounds, or both.

    The inner attack observes and counts only the controlled rounds, so C1 and C2 are numbers of
    controlled rounds.

    Parameters
    ----------
    attack : Attack
        The attack to apply in the controlled rounds.
    after : int
        The number of initial rounds that it does not control.
    share : float
        The probability that it controls each later round.
    """

    target: int = dataclasses.field(init=False, repr=False)
    attack: Attack
    after: RoundCount = 0
    share: Probability = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.bounded:
            raise ValueError(
                f"attack must have bounded=True for Limited; got {self.attack}, which needs to "
                "observe every round"
            )
        self._set_fields(target=self.attack.target)

    def informed(self, get_theorem_rule: Callable[[], BudgetRule]) -> "Limited":
        """Return a copy whose inner attack has its budget rule."""
        return dataclasses.replace(self, attack=self.attack.informed(get_theorem_rule))

    def start(self, game: Game) -> LimitedState:
        """Wrap the inner attack's state."""
        return LimitedState(self.attack.start(game), *np.array([[0], [-1]]))

    def quiet(self, state: LimitedState, t: int, rng: Rng) -> int:
        """Return the rounds before the next controlled one, until the inner attack has ended."""
        if state.quiet_rounds[0] < 0:
            state.quiet_rounds[0] = self.attack.quiet(state.inner, state.controlled_rounds[0], rng)
        if state.quiet_rounds[0] >= NEVER:
            return NEVER
        return max(self.after - t, 0) + sample_geometric(self.share, rng)

    def corrupt(self, state: LimitedState, t: int, rewards: Floats, rng: Rng) -> None:
        """Delegate to the inner attack, unless it is quiet."""
        if state.quiet_rounds[0] == 0:
            self.attack.corrupt(state.inner, state.controlled_rounds[0], rewards, rng)

    def react(self, state: LimitedState, t: int, rewards: Floats, arm: int, rng: Rng) -> None:
        """Delegate to the inner attack, unless it is quiet, and count the controlled round."""
        if state.quiet_rounds[0] == 0:
            self.attack.react(state.inner, state.controlled_rounds[0], rewards, arm, rng)
        state.controlled_rounds[0] += 1
        state.quiet_rounds[0] -= 1

    def bound_corrupted_rounds(self, horizon: int) -> int:
        """Return the inner attack's bound."""
        return self.attack.bound_corrupted_rounds(max(horizon - self.after, 0))
