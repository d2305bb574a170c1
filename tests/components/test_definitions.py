"""A user's class does what it says, or raises an error that names the class and the member."""

import dataclasses
import math
from typing import ClassVar

import numpy as np
import pytest
from statistical import assert_mean

import banditattack as ba

BANDIT = ba.Bernoulli([0.9, 0.8])
COUNTS = (np.array([4.0, 9.0]), np.array([2.0, 3.0]), 100)


class InterpretedBernoulli(ba.Bernoulli):
    compiled = False


both_modes = pytest.mark.parametrize(
    "bandit", [BANDIT, InterpretedBernoulli([0.9, 0.8])], ids=["compiled", "interpreted"]
)


class SecondArmMixin:
    def choose(self, state, t, context, rng):
        return 1


class MixinLearner(SecondArmMixin, ba.UCB):
    pass


class StaticLearner(ba.UCB):
    @staticmethod
    def choose(state, t, context, rng):
        return 1


@both_modes
@pytest.mark.parametrize("learner", [MixinLearner(), StaticLearner()], ids=str)
def test_mixin_or_static_method_replaces_inherited_leap(learner, bandit):
    assert ba.simulate(learner, bandit, horizon=1000).pulls.tolist() == [[0, 1000]]


def test_draw_from_mixin_replaces_streak_and_thinning():
    class ConstantMixin:
        def draw(self, t, context, arm, rng):
            return 0.5

    class ConstantBandit(ConstantMixin, InterpretedBernoulli):
        pass

    for means in ([0.9, 0.1], [0.01, 0.02]):
        assert ba.simulate(ba.UCB(), ConstantBandit(means), horizon=1000).history.wins.sum() == 500


def test_leap_from_mixin_is_dropped_when_subclass_changes_rule():
    class LeapMixin:
        def leap(self, state, t, context, limit, rng):
            return 1, limit, ba.NEVER

    class Parent(LeapMixin, MixinLearner):
        pass

    class Child(Parent):
        def choose(self, state, t, context, rng):
            return 0

    assert Parent.leap is LeapMixin.leap
    assert Child.leap is ba.Learner.leap


def test_method_assigned_after_definition_drops_leap():
    class Edited(ba.UCB):
        pass

    assert Edited.leap is ba.UCB.leap
    Edited.choose = SecondArmMixin.choose
    assert Edited.leap is ba.Learner.leap


def test_unrelated_method_removes_nothing():
    class Described(ba.UCB):
        def describe(self):
            return "described"

    class DescribedWarmStart(ba.WarmStart):
        describe = Described.describe

    assert Described.leap is ba.UCB.leap
    assert (Described().indices(*COUNTS) == ba.UCB().indices(*COUNTS)).all()
    assert ba.theorem_budget(Described(), BANDIT, target=1, horizon=50_000) == (34, 136)
    bandit = InterpretedBernoulli([0.02, 0.01])
    actual, expected = (
        ba.simulate(cls(ba.UCB(), [1, 1], [0, 0]), bandit, horizon=1000, runs=5).pulls
        for cls in (DescribedWarmStart, ba.WarmStart)
    )
    assert (actual == expected).all()


def test_warm_start_subclass_with_own_rule_runs_at_low_rates():
    class Custom(SecondArmMixin, ba.WarmStart):
        pass

    learner, bandit = Custom(ba.UCB(), [1, 1], [0, 0]), InterpretedBernoulli([0.02, 0.01])
    assert ba.simulate(learner, bandit, horizon=100).pulls.tolist() == [[0, 100]]


def test_indices_follow_overridden_score_and_reject_overridden_rescore():
    class MeanScore(ba.UCB):
        def score(self, mean, pulls, log_horizon):
            return mean

    class CustomRescore(ba.UCB):
        def rescore(self, state, arm):
            state.scores[arm] = state.wins[arm]

    assert MeanScore().indices(*COUNTS) == pytest.approx([1 / 2, 1 / 3])
    with pytest.raises(TypeError, match=r"CustomRescore.*no indices"):
        CustomRescore().indices(*COUNTS)


class AlphaMixin:
    alpha = 7


class AnnotatedFlag(ba.Attack):
    bounded: bool = False
    size: float = 1.0


def test_overridden_parameter_takes_effect_and_is_validated():
    def define(*bases, **members):
        return type("Custom", bases, members)

    assert define(ba.LinUCB, alpha=5.0)().alpha == 5
    assert define(ba.LinUCB, alpha=5.0)(2).alpha == 2
    assert define(AlphaMixin, ba.LinUCB)().alpha == 7
    assert define(define(ba.LinUCB, alpha=5.0))().alpha == 5
    assert define(ba.EpsilonGreedy, epsilon=0.3)().epsilon == 0.3
    assert define(ba.Bernoulli, means=[0.5, 1])().means == (0.5, 1)
    assert define(ba.EXP3, gamma=0.25)().start(ba.Game(2, 10)).gamma == 0.25
    with pytest.raises(ValueError, match=r"alpha.*-1"):
        define(ba.LinUCB, alpha=-1)()
    with pytest.raises(ba.CompileError, match=r"Custom\.alpha"):
        define(ba.LinUCB, alpha=property(lambda self: 2))
    with pytest.raises(ba.CompileError, match=r"Custom.*c2"):
        define(ba.ObservationFree, c1=3)


def test_annotated_flag_is_not_positional():
    attack = AnnotatedFlag(1, 5.0)
    assert (attack.target, attack.size, attack.bounded) == (1, 5.0, False)
    assert AnnotatedFlag(1, bounded=True).bounded


def test_assignment_in_constructor_names_attribute():
    class Custom(ba.UCB):
        def __init__(self):
            self.epsilon = 0.1

    with pytest.raises(ba.CompileError, match=r"Custom\.epsilon.*annotated"):
        Custom()
    with pytest.raises(dataclasses.FrozenInstanceError):
        BANDIT.means = (0, 1)


def zero_rewards(self, state, t, rewards, rng):
    rewards[:] = 0


def simulate_component(component, **options):
    arguments = {"learner": ba.UCB(), "bandit": BANDIT, "attack": None}
    for name, base in zip(arguments, (ba.Learner, ba.Bandit, ba.Attack)):
        if isinstance(component, base):
            arguments[name] = component
    return ba.simulate(**arguments, **{"horizon": 20} | options)


ARGUMENTS = {ba.Attack: (1,), ba.Bandit: ([0.5],), ba.Bernoulli: ([0.5],)}


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (ba.Learner, {}, "must define start"),
        (ba.MeanBased, {}, "must define choose"),
        (ba.Bandit, {}, "must define draw"),
        (ba.Attack, {}, "must define corrupt.*or react"),
        (ba.Attack, {"corupt": zero_rewards}, "corupt.*corrupt"),
        (ba.Attack, {"corrupt": zero_rewards, "quite": lambda s, x, t, r: 0}, "quite.*quiet"),
        (ba.Attack, {"corrupt": zero_rewards, "Start": lambda s, game: 0}, "Start.*start"),
        (ba.Attack, {"corrupt": zero_rewards, "start": 5}, r"start must be a method.*5"),
        (ba.Attack, {"corrupt": zero_rewards, "bounded": "no"}, "bounded must be True or False"),
        (ba.Attack, {"corrupt": zero_rewards, "bouned": False}, "bouned.*bounded"),
        (ba.Attack, {"react": zero_rewards}, r"react\(self, state, t, rewards, arm, rng\)"),
        (ba.UCB, {"chose": SecondArmMixin.choose}, "chose.*choose"),
        (ba.UCB, {"percieve": lambda s, reward, rng: 0.0}, "percieve.*perceive"),
        (ba.UCB, {"reports": ("count",)}, "must define report"),
        (ba.UCB, {"report": lambda s, state, row: None}, "names in reports"),
        (ba.UCB, {"reports": "count", "report": lambda s, x, row: None}, "must be a sequence"),
        (ba.LinUCB, {"alhpa": 2.0}, "alhpa.*alpha"),
        (ba.Bernoulli, {"features": 1}, "must define gap"),
    ],
)
def test_missing_or_misspelt_hook_raises_type_error(base, members, message, compiled):
    component = type("Custom", (base,), members | {"compiled": compiled})(*ARGUMENTS.get(base, ()))
    with pytest.raises(TypeError, match=f"Custom.*{message}"):
        simulate_component(component)


@pytest.mark.parametrize("name", ["regret", "seed", "pulled cost", "alarm"])
def test_report_name_must_be_unique(name):
    class Reporter(ba.UCB):
        reports = (name,)

        def report(self, state, row):
            row[0] = -7

    with pytest.raises(ValueError, match=f"reports.*'{name}'"):
        ba.sweep(ba.Monitored(Reporter()), BANDIT, horizon=10)


class HelperLearner(ba.MeanBased):
    _offset: int = 1
    unused: float = None
    options: dict = dataclasses.field(default_factory=dict)

    numpy_scalar = np.sqrt(4.0)
    numpy_array: ClassVar = np.array([3, 4])
    _private_constant = 5

    @property
    def doubled(self):
        return 2 * self._offset

    @staticmethod
    def negate(value):
        return -value

    def _scale(self, value, factor=10):
        return factor * value

    def updates(self, state, context, arm, rounds, reward):
        return 6

    def count(self):
        return 7

    def indices(self, state):
        return 8

    def choose(self, state, t, context, rng):
        terms = (
            self._offset + self.numpy_scalar + self.numpy_array[1] + self._private_constant,
            self.doubled + self.negate(1) + self._scale(1) + self._scale(1, factor=3),
            self.updates(state, context, 0, 0, 0.0) + self.count() + self.indices(state),
        )
        return int(terms[0] == 12 and terms[1] == 14 and terms[2] == 21)


@both_modes
def test_helpers_and_constants_work_whatever_their_names(bandit):
    assert ba.simulate(HelperLearner(), bandit, horizon=9).pulls.tolist() == [[0, 9]]


class SwappingBandit(ba.Bandit):
    def draw(self, t, context, arm, rng):
        return rng.random() < self.means[arm if t < 500 else 1 - arm]

    def gap(self, t, context, arm):
        return 0.8 * (arm == (1 if t < 500 else 0))


@pytest.mark.parametrize("compiled", [True, False])
def test_gap_is_used_without_features(compiled):
    bandit = type("Custom", (SwappingBandit,), {"compiled": compiled})([0.9, 0.1])
    result = ba.simulate(MixinLearner(), bandit, horizon=800)
    assert result.regret == pytest.approx([400])
    assert "best" not in repr(result)


class RandomWaitAttack(ba.Attack):
    def quiet(self, state, t, rng):
        return rng.geometric(0.05) - 1

    def corrupt(self, state, t, rewards, rng):
        rewards[:] = 0.5


class FixedWaitAttack(RandomWaitAttack):
    def quiet(self, state, t, rng):
        return 9


@pytest.mark.parametrize("leap", [True, False])
def test_quiet_is_honoured(leap):
    def count_corruptions(attack, bandit, runs):
        learner = ba.ExploreThenCommit(10)
        result = ba.simulate(learner, bandit, attack, horizon=400, runs=runs, leap=leap)
        return result.corrupted_rounds

    interpreted = InterpretedBernoulli([0.9, 0.8])
    assert_mean(count_corruptions(RandomWaitAttack(1), BANDIT, 2000), 20)
    assert_mean(count_corruptions(ba.Limited(RandomWaitAttack(1), 200, 0.5), interpreted, 100), 5)
    assert count_corruptions(FixedWaitAttack(1), interpreted, 1) == 40
    assert count_corruptions(ba.Limited(FixedWaitAttack(1), after=100), interpreted, 1) == 30


def test_external_assumes_no_capability():
    class FirstArmPolicy:
        def choose(self):
            return 0

        def update(self, arm, reward):
            pass

    def factory(arms, horizon, rng):
        return FirstArmPolicy()

    with pytest.raises(ValueError, match=r"outside \[0, 1\]"):
        ba.simulate(ba.External(factory), BANDIT, ba.Jun(1), horizon=5)
    with pytest.raises(ValueError, match="learns_from_any_arm"):
        ba.Floor(ba.External(factory), 0.1)
    capable = ba.External(factory, needs_bounded_rewards=False, learns_from_any_arm=True)
    assert ba.simulate(ba.Floor(capable, 0.5), BANDIT, ba.Jun(1), horizon=50).target_pulls > 0

    shared_policy = FirstArmPolicy()
    with pytest.raises(ValueError, match="new object for each run"):
        ba.simulate(ba.External(lambda *_: shared_policy), BANDIT, horizon=5, runs=2)


@pytest.mark.parametrize(
    "wrapper",
    [ba.Monitored(ba.UCB()), ba.Monitored(ba.Floor(ba.UCB(), 0)), ba.Discounted(ba.UCB(), 1)],
    ids=str,
)
def test_wrapper_that_changes_no_choice_keeps_theory(wrapper):
    assert wrapper.indices(*COUNTS)[0] == pytest.approx(0.5 + math.sqrt(math.log(100) / 4))
    assert wrapper.probabilities(*COUNTS).tolist() == [1, 0]
    assert ba.theorem_budget(wrapper, BANDIT, target=1, horizon=50_000) == (34, 136)


@pytest.mark.parametrize(
    "wrapper",
    [
        ba.Monitored(ba.Floor(ba.UCB(), 0.1)),
        ba.Discounted(ba.UCB(), 0.9),
        ba.WarmStart(ba.UCB(), [1, 0], [0, 0]),
    ],
    ids=str,
)
def test_wrapper_that_changes_choices_has_no_theory(wrapper):
    with pytest.raises(NotImplementedError, match="probabilities"):
        wrapper.probabilities(*COUNTS)
    with pytest.raises(ValueError, match="no theorem"):
        ba.theorem_budget(wrapper, BANDIT, target=1, horizon=100)
