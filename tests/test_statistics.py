"""Intervals cover, averages average, and summaries say only what is true."""

import numpy as np
import pytest
from scipy import stats
from statistical import LEVEL, assert_mean

import banditattack as ba

BANDIT = ba.Bernoulli([0.9, 0.8])


@pytest.mark.parametrize("run_count", [1, 5, 20, 100])
def test_bounded_interval_covers_every_two_point_distribution(run_count):
    counts = np.arange(run_count + 1)
    samples = [[7.0] * count + [-3.0] * (run_count - count) for count in counts]
    _, low, high = np.transpose([ba.mean_interval(each, bounds=(-3, 7)) for each in samples])
    for probability in np.linspace(0.0005, 0.9995, 1000):
        mean = -3 + 10 * probability
        masses = stats.binom.pmf(counts, run_count, probability)
        assert masses[low > mean].sum() <= 0.025
        assert masses[high < mean].sum() <= 0.025


def test_bounded_interval_matches_hand_calculation_and_adapts_to_variance():
    # One sample x has the single weight 1, so x / low = 1 / 0.025.
    assert ba.mean_interval([0.4], bounds=(0, 1)) == pytest.approx((0.4, 0.01, 1 - 0.6 / 40))
    samples = np.random.default_rng(0).normal(0.5, 0.05, 5000)
    bounded, student = ba.mean_interval(samples, bounds=(0, 1)), ba.mean_interval(samples)
    assert 1 < (bounded.high - bounded.low) / (student.high - student.low) < 2


def test_summary_covers_regret_under_attack_that_rarely_fails():
    def simulate(runs, seed):
        attack = ba.ObservationFree(1, 33, 3)
        return ba.simulate(ba.UCB(), BANDIT, attack, horizon=50_000, runs=runs, seed=seed)

    expected = simulate(50_000, 0).regret.mean()
    rows = [simulate(20, seed).summary().loc["regret"] for seed in range(1, 101)]
    covered_count = sum(row["low"] <= expected <= row["high"] for row in rows)
    assert stats.binomtest(covered_count, 100, 0.95, alternative="less").pvalue > LEVEL


def test_summary_bounds_costs_by_attack_budget():
    attack = ba.Limited(ba.ObservationFree(1, 34, 66), after=5)
    summary = ba.simulate(ba.UCB(), BANDIT, attack, horizon=50_000, runs=3).summary()
    assert summary.loc["corrupted rounds", "high"] <= 100
    assert summary.loc["regret", "high"] <= 5000


def test_summary_keeps_report_that_some_runs_lack():
    attack = ba.ObservationFree(1, 12, 0)
    result = ba.simulate(ba.Monitored(ba.UCB()), BANDIT, attack, horizon=2000, runs=200)
    alarms, means = result.reports["alarm"], result.summary()["mean"]
    assert 0 < means["alarm (fraction of runs)"] == np.mean(alarms > 0) < 1
    assert means["alarm (mean in those runs)"] == pytest.approx(np.nanmean(alarms))
    silent = ba.simulate(ba.Monitored(ba.UCB()), BANDIT, attack, horizon=3).summary()
    assert silent.loc["alarm (fraction of runs)", "mean"] == 0


@pytest.mark.parametrize(
    ("bandit", "expected_name"),
    [
        (ba.Switching([[0.9], [0.1]], [[0.1], [0.9]], 10), "arm 0"),
        (ba.Switching([[0.9], [0.1]], [[0.5], [0.4]], 10), "arm 0 (best)"),
        (ba.Linear([[0.9, 0.4], [0.1, 0.5]]), "arm 0"),
        (ba.Linear([[0.9, 0.5], [0.1, 0.5]]), "arm 0 (best)"),
    ],
)
def test_arm_is_best_only_if_always_best(bandit, expected_name):
    assert ba.simulate(ba.UCB(), bandit, horizon=50).arm_name(0) == expected_name
    has_best_pulls = ba.sweep(ba.UCB(), bandit, horizon=50)["best_pulls"].notna().all()
    assert has_best_pulls == ("best" in expected_name)


def test_sweep_gives_each_bandit_an_independent_stream():
    bandits = dict.fromkeys(range(1000), ba.Bernoulli([1, 0]))
    table = ba.sweep(ba.EpsilonGreedy(1), bandits, horizon=1)
    assert table["seed"].is_unique
    assert_mean(table["regret"], 0.5)
    assert not set(table["seed"]) & set(ba.sweep(ba.UCB(), bandits, horizon=1, seed=1)["seed"])


@pytest.mark.parametrize(
    ("batch", "expected_regret"), [(1, 100), (200, 100), (150, 150), (202, 101), (1000, 500)]
)
@pytest.mark.parametrize("is_warm", [False, True])
def test_explore_then_commit_waits_for_its_rewards(batch, expected_regret, is_warm):
    counts = [400, 400] if is_warm else [0, 0]
    learner = ba.WarmStart(ba.ExploreThenCommit(200), counts, np.multiply(counts, [0, 0.1]))
    result = ba.simulate(learner, ba.Bernoulli([1, 0]), horizon=2000, runs=20, batch=batch)
    assert set(result.regret) == {expected_regret}


@pytest.mark.parametrize("factor", [0.9, 0.4, 1e-200])
def test_discount_preserves_mean_of_idle_arm(factor):
    learner = ba.Discounted(ba.EpsilonGreedy(0), factor)
    state = learner.start(ba.Game(2, 10**4))
    learner.learner.update(state.inner, np.zeros(0), 1, 100, 1.0)
    for _ in range(8000):
        learner.update(state, np.zeros(0), 0, 1, 1.0)
    assert state.inner.scores[1] == pytest.approx(0.01)
    assert 0 < state.inner.pulls[1] < 1e-200


def test_exact_method_rejects_counts_that_it_cannot_represent():
    arguments = ba.UCB(), ba.Bernoulli([1, 0]), ba.ObservationFree(1, 0, 0)
    with pytest.raises(ValueError, match=r"allowed must be at most .*590,000,000"):
        ba.failure_probability(*arguments, horizon=6e8, allowed=5.9e8, method="exact")
    assert ba.failure_probability(*arguments, horizon=6e8, allowed=5.9e8, runs=2).estimate == 1
