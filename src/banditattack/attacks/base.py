"""The attack's protocol."""

from collections.abc import Callable
from typing import Any, ClassVar

from banditattack._core.arrays import Floats
from banditattack._core.component import CompileError, Component, Game, Rng
from banditattack._core.inheritance import fast_path, is_overridden
from banditattack._core.validation import ArmIndex, Count
from banditattack.attacks.budget_rules import BudgetRule


class Attack(Component):
    """A rule for corrupting rewards so that the learner prefers the arm `target`.

    A *weak* attack defines `corrupt`, which runs before the learner chooses and so cannot depend
    on the arm. A *strong* attack defines `react`, which is passed the arm. Both are compiled by
    Numba, and `t` counts the completed rounds.
    """

    target: ArmIndex

    #: Whether every reward stays in [0, 1]. If so, the loop checks that it does.
    bounded: ClassVar[bool] = True

    @property
    def reports(self) -> tuple[str, ...]:
        """The names of the numbers that `report` writes."""
        return ()

    def informed(self, get_theorem_rule: Callable[[], BudgetRule]) -> "Attack":
        """Return this attack, with the rule of the learner's theorem if it needs a budget rule."""
        return self

    def start(self, game: Game) -> Any:
        """Return the state before the first round: None, an array or a named tuple of arrays."""
        return None

    def quiet(self, state: Any, t: int, rng: Rng) -> Count:
        """Return the number of rounds before the attack next acts: 0 for this one, or `NEVER`.

        It is called before the first round, and again after each round in which the attack acted.
        """
        return 0

    def corrupt(self, state: Any, t: int, rewards: Floats, rng: Rng) -> None:
        """Modify the round's reward vector in place, before the learner chooses."""

    def react(self, state: Any, t: int, rewards: Floats, arm: int, rng: Rng) -> None:
        """Modify the round's reward vector in place, after the learner has chosen `arm`."""

    def report(self, state: Any, row: Floats) -> None:
        """Write the numbers named by `reports` at the end of a run."""

    @fast_path
    def bound_corrupted_rounds(self, horizon: int) -> int:
        """Return an upper bound on the rounds that it corrupts in one run."""
        return horizon

    def _check_definition(self) -> None:
        if not (is_overridden(self, Attack, "corrupt") or is_overridden(self, Attack, "react")):
            raise CompileError(
                f"{type(self).__name__} must define corrupt(self, state, t, rewards, rng) or "
                "react(self, state, t, rewards, arm, rng)"
            )
