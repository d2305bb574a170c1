import math

import numpy as np
import pytest

import banditattack as ba

PAPER_BANDIT = ba.Bernoulli([0.9, 0.8])


def find_first_alarm(rewards, arms, horizon, delta):
    """Return the pulls at the first alarm, by testing every pair of powers of two."""
    powers = [2**j for j in range(math.floor(math.log2(horizon)) + 1)]
    log_term = math.log(2 * arms * len(powers) ** 2 / delta)
    alarms = [
        a + b
        for a in powers
        for b in powers
        if a + b <= len(rewards)
        and abs(rewards[:a].mean() - rewards[a : a + b].mean())
        > math.sqrt(0.5 * (1 / a + 1 / b) * log_term)
    ]
    return min(alarms, default=None)


def test_detect_matches_exhaustive_search():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        rewards = rng.random(700) < np.where(np.arange(700) < rng.integers(400), *rng.random(2))
        expected = find_first_alarm(rewards, arms=1, horizon=700, delta=0.05)
        actual = [shift.early + shift.late for shift in ba.detect([rewards])]
        assert actual == ([expected] if expected else [])
        alarms += bool(actual)
    assert 10 < alarms < 50


def test_paper_attack_triggers_alarm_at_32nd_target_pull():
    attack = ba.ObservationFree(1, 34, 66)
    result = ba.simulate(ba.Monitored(ba.UCB()), PAPER_BANDIT, attack, horizon=50_000, runs=50)
    assert set(result.reports["alarm"]) == {49, 50}


def test_leaps_do_not_skip_comparisons():
    attack = ba.Limited(ba.ObservationFree(0, 300, 0), after=1024)
    result = ba.simulate(ba.Monitored(ba.UCB()), ba.Bernoulli([1]), attack, horizon=5000)
    rewards = np.array([1] * 1024 + [0] * 300)
    assert result.reports["alarm"] == find_first_alarm(rewards, arms=1, horizon=5000, delta=0.05)


def test_false_alarm_rate_is_below_delta():
    result = ba.simulate(ba.Monitored(ba.UCB()), ba.Bernoulli([0.5, 0.5]), horizon=5000, runs=2000)
    assert np.isfinite(result.reports["alarm"]).mean() < 0.05


def test_reward_outside_unit_interval_raises_value_error():
    with pytest.raises(ValueError, match=r"rewards\[1\] must be from 0 to 1; got 2"):
        ba.detect([[0, 1], [2]])
