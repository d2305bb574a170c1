"""What user code returns or writes is checked, and nothing carries over between runs."""

import math
import traceback
import types
from typing import ClassVar

import numpy as np
import pytest

import banditattack as ba

BANDIT = ba.Bernoulli([0.9, 0.8])

both_modes = pytest.mark.parametrize("compiled", [True, False], ids=["compiled", "interpreted"])


def simulate_subclass(base, compiled, **members):
    cls = type("Custom", (base,), members | {"compiled": compiled})
    learner, bandit, attack = ba.UCB(), BANDIT, None
    if issubclass(base, ba.Learner):
        learner = cls()
    elif issubclass(base, ba.Bandit):
        bandit = cls([[0.9], [0.8]] if base is ba.Linear else [0.9, 0.8])
    elif issubclass(base, ba.Attack):
        attack = cls(1, 5) if base is ba.FakeSuccesses else cls(1)
    else:
        bandit, attack = ba.Bernoulli([1, 1]), ba.Agnostic(1, cls())
    return ba.simulate(learner, bandit, attack, horizon=200)


def write_nan_score(self, state, arm):
    state.scores[arm] = math.nan


def write_nan_context(self, t, context, rng):
    context[0] = math.nan


@both_modes
@pytest.mark.parametrize(
    ("base", "name", "method"),
    [
        (ba.MeanBased, "choose", lambda self, state, t, context, rng: t > 3),
        (ba.MeanBased, "choose", lambda self, state, t, context, rng: 1.0),
        (ba.UCB, "leap", lambda self, state, t, context, limit, rng: (0, 1)),
        (ba.UCB, "update", lambda self, state, context, arm, rounds, reward: state),
        (ba.Attack, "corrupt", lambda self, state, t, rewards, rng: rewards * 0),
        (ba.Attack, "react", lambda self, state, t, rewards, arm, rng: 0.0),
        (ba.FakeSuccesses, "quiet", lambda self, state, t, rng: 0.5),
        (ba.Linear, "observe", lambda self, t, context, rng: context),
    ],
)
def test_result_of_wrong_type_raises_type_error(base, name, method, compiled):
    with pytest.raises(TypeError, match=rf"(?s)Custom\.{name}.*must return"):
        simulate_subclass(base, compiled, **{name: method})


INVALID_VALUES = [
    (ba.UCB, "score", lambda self, mean, pulls, log_horizon: math.nan, "nan"),
    (ba.Bernoulli, "draw", lambda self, t, context, arm, rng: 1.5, "1.5"),
    (ba.Bernoulli, "streak", lambda self, t, x, arm, rounds, losses, rng: (rounds + 7, 0.0), "8"),
    (ba.UCB, "perceive", lambda self, reward, rng: math.inf, "inf"),
    (ba.UCB, "leap", lambda self, state, t, context, limit, rng: (0, limit + 1, 1), "201"),
    (ba.Bernoulli, "gap", lambda self, t, context, arm: -0.5, "-0.5"),
    (ba.Linear, "mean", lambda self, t, context, arm: 2.0, "2.0"),
    (ba.Linear, "observe", write_nan_context, "nan"),
    (ba.FakeSuccesses, "quiet", lambda self, state, t, rng: -3, "-3"),
    (ba.UCBBudget, "phase_one", lambda self, mean, arms, horizon: math.nan, "nan"),
]


# The two modes share each check's declaration, so a few cases cover the slow, compiled one.
@pytest.mark.parametrize(
    ("base", "name", "method", "value", "compiled"),
    [(*case, False) for case in INVALID_VALUES] + [(*case, True) for case in INVALID_VALUES[:3]],
)
def test_invalid_result_raises_value_error(base, name, method, value, compiled):
    with pytest.raises(ValueError, match=f"got {value}") as caught:
        simulate_subclass(base, compiled, **{name: method})
    assert "Custom" in str(caught.value)
    assert name in str(caught.value)


def test_streak_must_stop_at_loss_limit():
    class Unstoppable(ba.Bernoulli):
        compiled = False

        def streak(self, t, context, arm, rounds, losses, rng):
            return rounds, float(rounds == 1)

    with pytest.raises(ValueError, match=r"streak of .*Unstoppable.*losses"):
        ba.simulate(ba.UCB(), Unstoppable([0.9, 0.8]), ba.ObservationFree(1, 34, 9), horizon=999)


@both_modes
def test_context_is_readonly(compiled):
    def choose(self, state, t, context, rng):
        context[0] = 50
        return 0

    learner = type("Custom", (ba.MeanBased,), {"choose": choose, "compiled": compiled})()
    with pytest.raises(ba.CompileError if compiled else ValueError, match="read-only"):
        ba.simulate(learner, ba.Linear([[0.1], [0.3]]), horizon=5)


def test_rebinding_rewards_raises_but_augmented_assignment_works():
    def rebind(self, state, t, rewards, rng):
        rewards = rewards * 0

    def multiply(self, state, t, rewards, rng):
        rewards *= 0

    with pytest.raises(ba.CompileError, match=r"Custom\.corrupt.*rewards\[:\]"):
        simulate_subclass(ba.Attack, False, corrupt=rebind)
    assert simulate_subclass(ba.Attack, False, corrupt=multiply).history.wins.sum() == 0


def test_class_method_as_hook_raises_compile_error():
    with pytest.raises(ba.CompileError, match=r"Custom\.choose: a method must be"):
        simulate_subclass(ba.UCB, True, choose=classmethod(lambda cls, state, t, context, rng: 1))


def test_nan_written_to_scores_raises_value_error():
    with pytest.raises(ValueError, match=r"NaN.*Custom"):
        simulate_subclass(ba.UCB, False, rescore=write_nan_score)


class ShiftingWrapper(ba.Learner):
    learner: ba.Learner
    shift: int

    def start(self, game):
        return self.learner.start(game)

    def choose(self, state, t, context, rng):
        return self.learner.choose(state, t, context, rng)

    def update(self, state, context, arm, rounds, reward):
        self.learner.update(state, context, arm + self.shift, rounds, reward)


class ShortStateEXP3(ba.EXP3):
    """Its bad index reaches a built-in function, and not only a built-in method."""

    def start(self, game):
        return super().start(game)._replace(log_weights=np.zeros(1))


@pytest.mark.parametrize(
    "learner",
    [ShiftingWrapper(ba.UCB(), 2), ShiftingWrapper(ba.UCB(), 10**9), ShortStateEXP3()],
    ids=str,
)
def test_builtin_called_by_user_code_has_bounds_checks(learner):
    with pytest.raises(IndexError):
        ba.simulate(learner, BANDIT, horizon=100)


class SpendingAttack(ba.Attack):
    remaining: list
    remaining_constant: ClassVar = np.array([30])

    def corrupt(self, state, t, rewards, rng):
        if self.remaining[0] > 0:
            self.remaining[0] -= 1
            rewards[0] = 0.5
        elif self.remaining_constant[0] > 0:
            self.remaining_constant[0] -= 1
            rewards[0] = 0.5


@pytest.mark.parametrize("remaining", [[20], np.array([20])], ids=["list", "array"])
def test_parameter_does_not_carry_over(remaining):
    with pytest.raises(ba.CompileError, match=r"(?s)SpendingAttack\.corrupt.*read-only"):
        ba.simulate(ba.UCB(), BANDIT, SpendingAttack(1, remaining), horizon=100)
    interpreted = type("Interpreted", (SpendingAttack,), {"compiled": False})(1, remaining)
    result = ba.simulate(ba.UCB(), BANDIT, interpreted, horizon=100, runs=3)
    assert result.corrupted_rounds.tolist() == [50, 50, 50]
    assert remaining[0] == 20


MATRIX = np.zeros((2, 2))


@both_modes
@pytest.mark.parametrize(
    "state",
    [
        [0],
        types.SimpleNamespace(count=0),
        (np.zeros(1), ({"count": 0},)),
        np.array([None]),
        np.random.default_rng(0),
        (MATRIX, MATRIX[0]),
    ],
    ids=["list", "object", "nested dict", "object array", "generator", "view"],
)
def test_state_that_cannot_be_reset_raises_type_error(state, compiled):
    with pytest.raises(TypeError, match=r"Custom\.start must return"):
        simulate_subclass(ba.UCB, compiled, start=lambda self, game: state)


def test_state_above_memory_limit_raises_value_error():
    with pytest.raises(ValueError, match=r"start.*memory"):
        simulate_subclass(ba.UCB, True, start=lambda self, game: np.zeros(10**9))
    with pytest.raises(ValueError, match=r"start.*memory"):
        simulate_subclass(ba.UCB, True, start=lambda self, game: np.zeros(10**15))
    with pytest.raises(ValueError, match=r"batch=10,000,000 with 100 features.*memory"):
        ba.simulate(ba.UCB(), ba.Linear(np.full((2, 100), 0.5)), horizon=1e7, batch=1e7)


def read_unknown_field(self, state, t, context, rng):
    return ba.best(state.rewards, rng)


def call_misspelt_function(self, state, t, context, rng):
    return int(np.epx(0.0))


def assign_field(self, state, t, context, rng):
    state.horizon = 0
    return 0


def call_parent(self, state, t, context, rng):
    return super(ba.UCB, self).choose(state, t, context, rng)


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (call_misspelt_function, r"(?s)np\.epx\(0\.0\).*no attribute 'epx'"),
        (assign_field, r"state\.count\[0\] \+= 1"),
        (lambda self, state, t, context, rng: rng.integers(2), r"rng\.integers\(0, n\)"),
        (lambda self, state, t, context, rng: rng.choice(2), r"banditattack\.sample"),
        (lambda self, state, t, context, rng: self.missing, "Custom has no attribute 'missing'"),
        (read_unknown_field, r"(?s)state\.rewards.*pulls, wins, scores"),
        (call_parent, r"cannot call super\(\)"),
    ],
)
def test_common_mistake_gets_short_compile_error(choose, message):
    with pytest.raises(ba.CompileError, match=message) as caught:
        simulate_subclass(ba.MeanBased, True, choose=choose)
    assert "Custom.choose" in str(caught.value)
    assert len(str(caught.value)) < 400
    assert len(traceback.extract_tb(caught.tb)) < 20
