import inspect
import math

import numpy as np
import pytest
from scipy import stats
from statistical import assert_mean

import banditattack as ba

PAPER_BANDIT = ba.Bernoulli([0.9, 0.8])
T = 50_000


def test_weak_attacks_never_receive_arm():
    assert "arm" not in inspect.signature(ba.Attack.corrupt).parameters
    for attack in (ba.ObservationFree, ba.Agnostic, ba.FakeSuccesses):
        assert attack.react is ba.Attack.react


def test_fake_successes_never_lowers_rewards():
    components = (ba.ExploreThenCommit(20), ba.Bernoulli([1, 0]), ba.FakeSuccesses(1, 6))
    result = ba.simulate(*components, horizon=20)
    assert result.history.wins.tolist() == [[[10, 3]]]
    assert (result.corrupted_rounds, result.fake_successes, result.pulled_cost) == (6, 3, 3)


def test_agnostic_phases_match_known_values_for_constant_reward():
    attack = ba.Agnostic(1, budget=ba.UCBBudget())
    state, report = attack.start(ba.Game(2, T)), np.zeros(4)
    observed_rewards = []
    while attack.quiet(state, len(observed_rewards), None) == 0:
        rewards = np.array([0.9, 0.8])
        attack.corrupt(state, len(observed_rewards), rewards, None)
        observed_rewards.append(rewards.tolist())
    attack.report(state, report)
    assert report == pytest.approx([153, 0.53407, 153, 176], abs=1e-5)
    assert observed_rewards == [[0, 0]] * 153 + [[0, 1]] * 176


@pytest.mark.parametrize("learner", [ba.UCB(), ba.EpsilonGreedy(0.01), ba.ThompsonSampling()])
def test_agnostic_defaults_to_theorem_budget_rule(learner):
    result = ba.simulate(learner, PAPER_BANDIT, ba.Agnostic(1), horizon=T, runs=1000)
    stopping_round, lower_bound, c1, c2 = result.reports.values()
    assert_mean(stopping_round, 152.9, 0.3)
    assert ((lower_bound >= 0.4) & (lower_bound <= 0.8)).all()
    expected_budget = ba.theorem_budget(
        learner, ba.Bernoulli([1, lower_bound[0]]), target=1, horizon=T
    )
    assert c1[0] == max(stopping_round[0], expected_budget.c1)
    assert (result.corrupted_rounds <= c1 + c2).all()
    assert result.target_pulls.min() > 0.95 * T


def test_agnostic_never_stops_for_zero_mean_target():
    result = ba.simulate(ba.UCB(), ba.Bernoulli([1, 0]), ba.Agnostic(1), horizon=500)
    assert math.isnan(result.reports["stopped"][0])
    assert (result.reports["c1"], result.reports["c2"], result.corrupted_rounds) == (500, 0, 500)


def test_agnostic_requires_budget_for_learner_without_theorem():
    with pytest.raises(ValueError, match="give Agnostic a budget"):
        ba.simulate(ba.UCB1(), PAPER_BANDIT, ba.Agnostic(1), horizon=10)


def test_limited_starts_after_given_round():
    attack = ba.Limited(ba.ObservationFree(0, 3, 0), after=10)
    result = ba.simulate(ba.UCB(), ba.Bernoulli([1]), attack, horizon=20, record=[10, 11, 13, 20])
    assert result.history.wins.ravel().tolist() == [10, 10, 10, 17]


def test_limited_counts_only_controlled_rounds():
    attack = ba.Limited(ba.ObservationFree(0, 12, 0), share=0.25)
    result = ba.simulate(ba.UCB(), ba.Bernoulli([1]), attack, horizon=400, runs=5000, record=[40])
    assert (result.corrupted_rounds == 12).all()
    expected = stats.binom(40, 0.25).expect(lambda controlled: np.minimum(controlled, 12))
    assert_mean(40 - result.history.wins.ravel(), expected)


def test_limited_delegates_to_inner_attack():
    inner = ba.Agnostic(1)
    attack = ba.Limited(inner)
    assert (attack.target, attack.bounded, attack.reports) == (1, True, inner.reports)
    actual, expected = (
        ba.simulate(ba.UCB(), ba.Bernoulli([1, 1]), each, horizon=500).reports
        for each in (attack, inner)
    )
    np.testing.assert_equal(dict(actual), dict(expected))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ba.Limited(ba.Jun(1)), "attack must have bounded=True.*got Jun"),
        (lambda: ba.Limited(ba.Agnostic(1), share=2), "share must be from 0 to 1; got 2"),
        (lambda: ba.Limited(ba.Agnostic(1), after=-1), "after must be .*; got -1"),
        (lambda: ba.FakeSuccesses(1, 2.5), "rounds must be an integer; got 2.5"),
        (lambda: ba.ZeroRivals(1, -1), "budget must be .*; got -1"),
        (lambda: ba.ACE(1, delta=0), "delta must be above 0 and at most 1; got 0"),
        (lambda: ba.Jun(1, margin=math.inf), "margin must be finite .*; got inf"),
        (lambda: ba.EpsilonGreedyBudget(2), "epsilon must be from 0 to 1; got 2"),
    ],
)
def test_invalid_parameter_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def compute_reward_decrease(attack, pulls, wins, reward):
    state, rewards = attack.start(ba.Game(2, T)), np.array([reward, 1.0])
    state.pulls[:], state.wins[:] = pulls, wins
    attack.react(state, 0, rewards, 0, None)
    assert rewards[1] == 1
    return reward - rewards[0]


def test_jun_and_ace_steps_match_known_values():
    widths = [ba.ACE(1).compute_width(n, 2) for n in (1, 10, 100)]
    assert widths == pytest.approx([1.562006, 0.688654, 0.265425], abs=1e-6)
    assert compute_reward_decrease(ba.Jun(1), [9, 100], [8, 80], 1.0) == pytest.approx(7.308496)
    assert compute_reward_decrease(ba.Jun(1), [9, 100], [-20, 80], 1.0) == 0
    assert compute_reward_decrease(ba.ACE(1), [9, 100], [8, 80], 1.0) == pytest.approx(1.054079)


@pytest.mark.parametrize("attack", [ba.Jun(1), ba.ACE(1), ba.ZeroRivals(1, 100)], ids=str)
def test_strong_attacks_succeed_on_ucb_at_logarithmic_cost(attack):
    result = ba.simulate(ba.UCB(), PAPER_BANDIT, attack, horizon=T, runs=30)
    assert result.target_pulls.min() > 0.99 * T
    assert result.pulled_cost.max() < 10 * math.log(T)
    assert np.allclose(result.pulled_cost, result.sup_norm_cost)
    assert not result.fake_successes.any()


def test_zero_rivals_corrupts_exactly_budget_rounds():
    result = ba.simulate(ba.UCB(), PAPER_BANDIT, ba.ZeroRivals(1, 3), horizon=1000, runs=100)
    assert (result.corrupted_rounds == 3).all()


@pytest.mark.parametrize(
    "learner", [ba.ThompsonSampling(), ba.KLUCB(), ba.EXP3(), ba.Floor(ba.ThompsonSampling(), 0.1)]
)
def test_unbounded_attack_on_bounded_learner_raises_value_error(learner):
    with pytest.raises(ValueError, match=r"outside \[0, 1\]"):
        ba.simulate(learner, PAPER_BANDIT, ba.ACE(1), horizon=10)
