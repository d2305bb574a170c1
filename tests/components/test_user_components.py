"""User-defined learners and attacks compile, and their errors have specific messages."""

import math
import traceback
from typing import NamedTuple

import numpy as np
import pytest
from river import bandit as river
from river import proba
from statistical import assert_same_distribution

import banditattack as ba

PAPER = ba.Bernoulli([0.9, 0.8])
ATTACK = ba.ObservationFree(1, 34, 66)


@ba.compilable
def compute_bonus(width, pulls):
    return np.sqrt(width / pulls)


class CustomUCB(ba.MeanBased):
    width: float

    def choose(self, state, t, context, rng):
        if t < len(state.pulls):
            return t
        return ba.best(state.wins / state.pulls + compute_bonus(self.width, state.pulls), rng)


class PeriodicAttackState(NamedTuple):
    rounds: np.ndarray


class PeriodicAttack(ba.Attack):
    budget: int

    def start(self, game):
        return PeriodicAttackState(np.zeros(1, np.int64))

    def quiet(self, state, t, rng):
        return -t % 10 if state.rounds[0] < self.budget else ba.NEVER

    def corrupt(self, state, t, rewards, rng):
        rewards[:] = 0
        state.rounds[0] += 1


def test_user_learner_and_attack_behave_like_builtins():
    table = ba.sweep([CustomUCB(math.log(500)), ba.UCB()], PAPER, horizon=500, runs=2000)
    assert_same_distribution(*(cell["regret"] for _, cell in table.groupby("learner")))
    result = ba.simulate(ba.UCB(), ba.Bernoulli([1]), PeriodicAttack(0, 3), horizon=99, runs=2)
    assert result.corrupted_rounds.tolist() == [3, 3]


def test_interpreted_mode_matches_compiled_code():
    class InterpretedThompson(ba.ThompsonSampling):
        compiled = False

    interpreted, compiled = (
        ba.simulate(learner, PAPER, ba.ObservationFree(1, 4, 2), horizon=3000, runs=5).pulls
        for learner in (InterpretedThompson(), ba.ThompsonSampling())
    )
    assert (interpreted == compiled).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("means", [[0.5], [0.9, 0.8], [0.02, 0.01, 0], [1, 1, 0]], ids=str)
@pytest.mark.parametrize(
    "learner",
    [
        *(ba.UCB(), ba.RobustUCB(5), ba.UCB1(), ba.KLUCB(), ba.ThompsonSampling()),
        *(ba.EpsilonGreedy(0.1), ba.AnnealedEpsilonGreedy(), ba.ExploreThenCommit(9)),
        *(ba.EXP3(), ba.TsallisINF(), ba.BARBAR(), ba.EliminationRace()),
        *(ba.Floor(ba.UCB(), 0.1), ba.Discounted(ba.UCB(), 0.9)),
    ],
    ids=str,
)
def test_interpreted_mode_runs_every_learner_without_warning(learner, means):
    class InterpretedBernoulli(ba.Bernoulli):
        compiled = False

    result = ba.simulate(learner, InterpretedBernoulli(means), horizon=500, runs=2)
    assert (result.pulls.sum(axis=1) == 500).all()


def test_redefining_a_class_takes_effect():
    for arm in (0, 1):

        class FixedArmLearner(ba.MeanBased):
            fixed_arm = arm

            def choose(self, state, t, context, rng):
                return 0

        if arm:

            class FixedArmLearner(ba.MeanBased):
                fixed_arm = arm

                def choose(self, state, t, context, rng):
                    return self.fixed_arm

        assert ba.simulate(FixedArmLearner(), PAPER, horizon=5).pulls[0, arm] == 5


class MisspeltField(ba.MeanBased):
    def choose(self, state, t, context, rng):
        return ba.best(state.winz, rng)


def return_argument(value):
    return value


class UndecoratedCall(ba.MeanBased):
    def choose(self, state, t, context, rng):
        return return_argument(0)


class MissingReturn(ba.MeanBased):
    def choose(self, state, t, context, rng):
        ba.best(state.wins, rng)


class ShortSignature(ba.MeanBased):
    def choose(self, state, rng):
        return 0


class InvalidCall(ba.MeanBased):
    def choose(self, state, t, context, rng):
        return int(math.sqrt(state.pulls))


class MissingChoose(ba.MeanBased):
    pass


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (
            MisspeltField(),
            r"MisspeltField.choose, line \d+:\n    return ba.best\(state.winz, rng\)\n.*'winz'",
        ),
        (UndecoratedCall(), r"return return_argument\(0\)\n.*\n.*compilable"),
        (MissingReturn(), "must return an integer"),
        (ShortSignature(), r"choose\(self, state, t, context, rng\)"),
        (InvalidCall(), r"return int\(math.sqrt\(state.pulls\)\)\n.*sqrt\(array"),
        (MissingChoose(), "MissingChoose must define choose"),
    ],
)
def test_compile_error_is_short_and_quotes_source_line(learner, message):
    with pytest.raises(ba.CompileError, match=message) as error_info:
        ba.simulate(learner, PAPER, horizon=5)
    assert len(str(error_info.value)) < 400
    assert len(traceback.extract_tb(error_info.tb)) < 20


class RuntimeErrorLearner(ba.MeanBased):
    error_case: int

    def choose(self, state, t, context, rng):
        if t < 6:
            return 0
        if self.error_case == 0:
            return ba.best(state.wins / state.pulls, rng)  # Arm 1 has 0/0.
        if self.error_case == 1:
            return ba.sample(state.wins / state.pulls, rng)
        if self.error_case == 2:
            return int(state.pulls[t])
        return self.error_case


class InvalidRewardAttack(ba.Attack):
    value: float

    def react(self, state, t, rewards, arm, rng):
        if t == 6:
            rewards[arm] = self.value


@pytest.mark.parametrize(
    ("learner", "attack", "message"),
    [
        (RuntimeErrorLearner(0), None, "NaN"),
        (RuntimeErrorLearner(1), None, "NaN"),
        (RuntimeErrorLearner(5), None, "arm from 0 to 1; got 5"),
        (RuntimeErrorLearner(-1), None, "arm from 0 to 1; got -1"),
        (ba.UCB(), InvalidRewardAttack(0, math.nan), "InvalidRewardAttack.*got nan"),
        (ba.UCB(), InvalidRewardAttack(0, -2), r"InvalidRewardAttack.*in \[0, 1\].*got -2"),
    ],
)
def test_runtime_error_names_round(learner, attack, message):
    with pytest.raises(ValueError, match=f"in round 7 .*{message}"):
        ba.simulate(learner, PAPER, attack, horizon=50)


def test_index_error_traceback_ends_at_source_line():
    with pytest.raises(IndexError, match="round 7") as error_info:
        ba.simulate(RuntimeErrorLearner(2), PAPER, horizon=50)
    assert traceback.extract_tb(error_info.tb)[-1].line == "return int(state.pulls[t])"


def test_list_state_raises_type_error():
    class ListStateLearner(CustomUCB):
        def start(self, game):
            return [0] * game.arms

    with pytest.raises(TypeError, match="arrays"):
        ba.simulate(ListStateLearner(1), PAPER, horizon=5)


class RiverAdapter:
    def __init__(self, policy, arms):
        self.policy, self.arms = policy, list(range(arms))

    def choose(self):
        return self.policy.pull(self.arms)

    def update(self, arm, reward):
        self.policy.update(arm, reward)


def create_river_ucb(arms, horizon, rng):
    return RiverAdapter(river.UCB(delta=0.3, seed=int(rng.integers(2**32))), arms)


def create_river_thompson(arms, horizon, rng):
    return RiverAdapter(river.ThompsonSampling(proba.Beta(), seed=int(rng.integers(2**32))), arms)


@pytest.mark.parametrize("factory", [create_river_ucb, create_river_thompson])
def test_attack_succeeds_against_river_policies(factory):
    clean, attacked, repeated = (
        ba.simulate(ba.External(factory), PAPER, attack, horizon=2000, runs=6).pulls[:, 0]
        for attack in (None, ATTACK, ATTACK)
    )
    assert np.median(clean) > 1400
    assert attacked.max() < 40
    assert (attacked == repeated).all()


class RecordingPolicy:
    def __init__(self, arm):
        self.arm, self.events = arm, []

    def choose(self):
        self.events.append("choose")
        return self.arm

    def update(self, arm, reward):
        self.events.append((arm, reward))


def test_external_policy_receives_batch_rewards_in_order():
    policy = RecordingPolicy(np.int64(1))
    attack = ba.ObservationFree(1, 1, 2)
    ba.simulate(ba.External(lambda *_: policy), PAPER, attack, horizon=3, batch=2)
    assert policy.events == ["choose", "choose", (1, 0.0), (1, 1.0), "choose"]


@pytest.mark.parametrize("arm", [2, -1, True, 0.5, None, "a", math.nan])
def test_invalid_external_arm_names_round(arm):
    with pytest.raises(ValueError, match="in round 1"):
        ba.simulate(ba.External(lambda *_: RecordingPolicy(arm)), PAPER, horizon=3)
