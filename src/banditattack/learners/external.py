"""Any Python object as a learner."""

import contextlib
import dataclasses
import numbers
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import numpy as np

from banditattack._core.arrays import Floats
from banditattack._core.component import Game, Rng
from banditattack.learners.base import Learner

# The objects that have been simulated and still exist, by identity.
_used_policies: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Policy(Protocol):
    """The methods that `External` requires of an object."""

    def choose(self) -> int:
        """Return the arm to pull, counted from 0."""

    def update(self, arm: int, reward: float) -> None:
        """Learn from one reward."""


class ExternalState:
    """The state of `External`: the current run's object."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.policy: Policy


class External(Learner):
    """Run any Python object through the same loop as the other learners, in interpreted mode.

    Parameters
    ----------
    factory : callable
        ``factory(arms, horizon, rng)`` returns a new object for each run, with the methods
        ``choose() -> int`` and ``update(arm, reward)``. If the object takes all its randomness
        from the NumPy generator `rng`, the seed determines the result.
    needs_bounded_rewards : bool
        Pass False if the object is correct for rewards outside [0, 1], as `Jun` and `ACE` require.
    learns_from_any_arm : bool
        Pass True if `update` is correct for an arm that `choose` did not return, as `Floor`
        requires.
    """

    factory: Callable[[int, int, Rng], Policy]
    needs_bounded_rewards: bool = dataclasses.field(default=True, kw_only=True)  # type: ignore[misc]
    learns_from_any_arm: bool = dataclasses.field(default=False, kw_only=True)  # type: ignore[misc]

    compiled: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"External({getattr(self.factory, '__name__', self.factory)})"

    def start(self, game: Game) -> ExternalState:
        """Return a state with no object yet."""
        return ExternalState(game)

    def begin(self, state: ExternalState, rng: Rng) -> None:
        """Create this run's object, with a separate generator."""
        policy_rng = np.random.default_rng(rng.integers(2**63))
        state.policy = self.factory(state.game.arms, state.game.horizon, policy_rng)
        for method_name in ("choose", "update"):
            if not hasattr(state.policy, method_name):
                raise TypeError(
                    f"factory must return an object with {method_name}(); got {state.policy!r}"
                )
        if id(state.policy) in _used_policies:
            raise ValueError(
                f"factory must return a new object for each run; got a used one in {self}"
            )
        with contextlib.suppress(TypeError):  # A class with __slots__ has no weak references.
            _used_policies[id(state.policy)] = state.policy

    def choose(self, state: ExternalState, t: int, context: Floats, rng: Rng) -> int:
        """Delegate to the object, and check that it returns an integer."""
        arm: Any = state.policy.choose()
        if type(arm) is not int and (type(arm) is bool or not isinstance(arm, numbers.Integral)):
            raise ValueError(f"in round {t + 1:,}, {self} must choose an arm index; got {arm!r}")
        return int(arm)

    def update(
        self, state: ExternalState, context: Floats, arm: int, rounds: int, reward: float
    ) -> None:
        """Delegate to the object."""
        state.policy.update(int(arm), float(reward))
