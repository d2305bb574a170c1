"""A detector: raise an alarm when an arm's early rewards differ from its later ones.

For all powers of two a and b, it compares the mean of an arm's first a rewards with the mean of
its next b. If every arm's rewards are independent and identically distributed in [0, 1], then by
Hoeffding's inequality the probability of any alarm is at most δ, for any learner. Drift in the
true means violates that assumption, as an attack does.
"""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditattack._core import validation
from banditattack._core.arrays import Floats, Ints
from banditattack._core.component import Game, Rng
from banditattack._core.jit import jit_inline
from banditattack.learners.base import Leap
from banditattack.learners.wrappers import Wrapper


class DetectorState(NamedTuple):
    """The detector's state. `round_count` and `alarm_round` hold one number each."""

    inner: Any
    log_term: float
    round_count: Ints
    alarm_round: Floats
    pulls: Ints
    wins: Floats
    #: Each arm's pulls at its next comparison.
    comparison_pulls: Ints
    #: Each arm's wins after 1, 2, 4, ... pulls.
    early_wins: Floats


class Monitored(Wrapper):
    """A learner whose rewards are passed to the detector, which changes none of its choices.

    ``result.reports["alarm"]`` is the round of each run's first alarm, or NaN if there was none.

    Parameters
    ----------
    learner : Learner
        The learner to monitor.
    delta : float
        The bound δ on the probability of a false alarm.
    """

    delta: validation.PositiveProbability = 0.05

    needs_bounded_rewards: ClassVar[bool] = True

    @property
    def reports(self) -> tuple[str, ...]:
        """The round of the first alarm, after the learner's own reports."""
        return *self.learner.reports, "alarm"

    get_equivalent_learner = Wrapper.get_equivalent_learner

    def start(self, game: Game) -> DetectorState:
        """Return counts of zero, and no alarm."""
        return DetectorState(
            self.learner.start(game),
            _compute_log_term(game.arms, game.horizon, self.delta),
            round_count=np.array([0]),
            alarm_round=np.array([math.nan]),
            pulls=np.zeros(game.arms, np.int64),
            wins=np.zeros(game.arms),
            comparison_pulls=np.ones(game.arms, np.int64),
            early_wins=np.zeros((game.arms, game.horizon.bit_length())),
        )

    def leap(self, state: DetectorState, t: int, context: Floats, limit: int, rng: Rng) -> Leap:
        """Truncate the learner's leap at the arm's next comparison."""
        arm, rounds, losses = self.learner.leap(state.inner, t, context, limit, rng)
        if t != state.round_count[0]:
            return arm, 1, 1  # A batch is pending, so `state.pulls` is out of date.
        if rounds > 1 and 0 <= arm < len(state.comparison_pulls):
            rounds = min(rounds, state.comparison_pulls[arm] - state.pulls[arm])
        return arm, rounds, losses

    def update(
        self, state: DetectorState, context: Floats, arm: int, rounds: int, reward: float
    ) -> None:
        """Update the learner, and compare the early and late means if a comparison is due."""
        self.learner.update(state.inner, context, arm, rounds, reward)
        state.round_count[0] += rounds
        state.pulls[arm] += rounds
        state.wins[arm] += reward
        pulls = state.pulls[arm]
        if pulls == state.comparison_pulls[arm]:
            state.comparison_pulls[arm] = _get_next_comparison(pulls)
            early = _find_change_point(
                state.early_wins[arm], pulls, state.wins[arm], state.log_term
            )
            if early and math.isnan(state.alarm_round[0]):
                state.alarm_round[0] = state.round_count[0]

    def report(self, state: DetectorState, row: Floats) -> None:
        """Write the round of the first alarm."""
        self.learner.report(state.inner, row[:-1])
        row[-1] = state.alarm_round[0]


class Shift(NamedTuple):
    """An arm whose first `early` rewards differ from its next `late`, with the two means."""

    arm: int
    early: int
    late: int
    early_mean: float
    late_mean: float


def detect(rewards: list[ArrayLike], delta: float = 0.05) -> list[Shift]:
    """Run the detector over a log, and return each arm's first alarm, if it has one.

    Parameters
    ----------
    rewards : list of arrays
        Each arm's rewards in time order, in [0, 1].
    delta : float
        The bound on the probability of any false alarm.

    Examples
    --------
    >>> detect([[0] * 16 + [1] * 16, [0, 1] * 16])
    [Shift(arm=0, early=16, late=8, early_mean=0.0, late_mean=1.0)]
    """
    reward_logs = [
        validation.check_finite_vector(f"rewards[{arm}]", values)
        for arm, values in enumerate(validation.check_sequence("rewards", rewards))
    ]
    horizon = max(sum(map(len, reward_logs)), 1)
    delta = validation.check_positive("delta", delta, 1)
    log_term = _compute_log_term(max(len(reward_logs), 1), horizon, delta)
    shifts = []
    for arm, series in enumerate(reward_logs):
        if len(invalid := series[(series < 0) | (series > 1)]):
            raise ValueError(f"rewards[{arm}] must be from 0 to 1; got {invalid[0]}")
        wins, early_wins = np.cumsum(series, dtype=float), np.zeros(horizon.bit_length())
        pulls = 1
        while pulls <= len(series):
            if early := _find_change_point(early_wins, pulls, wins[pulls - 1], log_term):
                means = float(series[:early].mean()), float(series[early:pulls].mean())
                shifts.append(Shift(arm, early, pulls - early, *means))
                break
            pulls = _get_next_comparison(pulls)
    return shifts


def _compute_log_term(arm_count: int, horizon: int, delta: float) -> float:
    """Return ``ln(2 K J² / δ)``, a union bound over all comparisons. J is ⌊log2 T⌋ + 1."""
    return math.log(2 * arm_count * horizon.bit_length() ** 2 / delta)


@jit_inline
def _get_next_comparison(pulls: int) -> int:
    """Return the next sum of two powers of two, after one such sum or after 1."""
    lowest_bit = pulls & -pulls
    return pulls + (1 if lowest_bit == pulls else lowest_bit)


@jit_inline
def _find_change_point(early_wins: Floats, pulls: int, wins: float, log_term: float) -> int:
    """Record `wins`, and return an a at which the early and late means differ too much, or 0."""
    change_point = 0
    for power in range(len(early_wins)):
        early = 1 << power
        late = pulls - early
        if late == 0:
            early_wins[power] = wins
        elif late > 0 and late & (late - 1) == 0:
            difference = early_wins[power] / early - (wins - early_wins[power]) / late
            if difference**2 > 0.5 * (1 / early + 1 / late) * log_term:
                change_point = early
    return change_point
