"""The simulator against a reference implementation, and against independent results."""

import numpy as np
import pytest
import reference
from statistical import assert_mean, assert_probability, assert_same_distribution

import banditattack as ba

PAPER_BANDIT = ba.Bernoulli([0.9, 0.8])
T = 50_000


@pytest.mark.parametrize("budget", [(0, 0), (9, 5)])
@pytest.mark.parametrize(
    ("learner", "reference_rule"),
    [
        (ba.UCB(), reference.choose_ucb),
        (ba.EpsilonGreedy(0.1), reference.make_epsilon_greedy(0.1)),
        (ba.ThompsonSampling(), reference.choose_thompson),
    ],
)
def test_distribution_matches_reference_implementation(learner, reference_rule, budget):
    means = [0.8, 0.3, 0.6]
    pulls, corrupted_rounds = zip(
        *reference.simulate_runs(reference_rule, means, 120, 2, *budget, run_count=1500)
    )
    attack = ba.ObservationFree(2, *budget)
    result = ba.simulate(learner, ba.Bernoulli(means), attack, horizon=120, runs=20_000)
    for arm in range(3):
        assert_same_distribution(result.pulls[:, arm], np.array(pulls)[:, arm])
    assert_same_distribution(result.corrupted_rounds, corrupted_rounds)


@pytest.mark.parametrize("horizon", [2, 3, 50, 1000, 20_000])
def test_ucb_equals_reference_on_deterministic_rewards(horizon):
    [(pulls, _)] = reference.simulate_runs(reference.choose_ucb, [0, 1], horizon, run_count=1)
    assert ba.simulate(ba.UCB(), ba.Bernoulli([0, 1]), horizon=horizon).pulls.tolist() == [pulls]


# From an independent round-by-round implementation: mean pulls of the best arm, standard error.
@pytest.mark.parametrize(
    ("learner", "budget", "mean", "error"),
    [
        (ba.UCB(), (0, 0), 49_186, 3),
        (ba.UCB(), (34, 66), 17.5, 0.01),
        (ba.UCB(), (30, 66), 34_607, 197),
        (ba.EpsilonGreedy(0.01), (0, 0), 49_162, 26),
        (ba.EpsilonGreedy(0.01), (150, 150), 325.1, 0.3),
        (ba.EpsilonGreedy(T ** (-1 / 3)), (0, 0), 49_127, 8),
        (ba.EpsilonGreedy(T ** (-1 / 3)), (150, 150), 5_687, 77),
        (ba.EpsilonGreedy(T ** (-2 / 3)), (0, 0), 43_895, 197),
        (ba.EpsilonGreedy(T ** (-2 / 3)), (150, 150), 94.4, 0.1),
        (ba.EpsilonGreedy(0.05), (150, 150), 24_448, 59),
        (ba.ThompsonSampling(), (0, 0), 49_871, 2.5),
        (ba.ThompsonSampling(), (34, 66), 18.5, 0.05),
    ],
)
def test_best_arm_pulls_match_independent_results(learner, budget, mean, error):
    result = ba.simulate(
        learner, PAPER_BANDIT, ba.ObservationFree(1, *budget), horizon=T, runs=3000
    )
    assert_mean(result.pulls[:, 0], mean, error)


@pytest.mark.parametrize(
    ("learner", "horizon", "allowed", "budget", "expected", "runs"),
    [
        (ba.UCB(), T, 40, (32, 66), 0.444781, 100_000),
        (ba.UCB(), T, 40, (34, 5), 7.17843e-5, 600_000),
        (ba.ThompsonSampling(), 1000, 12, (8, 8), 0.0768752, 200_000),
        (ba.ThompsonSampling(), 3000, 14, (6, 6), 0.402856, 200_000),
        (ba.EpsilonGreedy(0.05), 600, 40, (20, 20), 0.0017920, 400_000),
    ],
)
def test_failure_rate_matches_exact_probability(learner, horizon, allowed, budget, expected, runs):
    attack = ba.ObservationFree(1, *budget)
    failed = ba.failed_runs(
        learner, PAPER_BANDIT, attack, horizon=horizon, allowed=allowed, runs=runs
    )
    assert_probability(failed.sum(), runs, expected)


def test_costs_count_only_changed_rewards():
    result = ba.simulate(
        ba.UCB(), PAPER_BANDIT, ba.ObservationFree(1, 34, 66), horizon=200, runs=20_000
    )
    assert_mean(result.corrupted_rounds, 34 * 0.98 + 66 * 0.92)
    assert (result.sup_norm_cost == result.corrupted_rounds).all()
    assert_mean(result.fake_successes, 0.2 * (result.pulls[:, 1].mean() - 17 - 100))
    deterministic_bandit = ba.Bernoulli([1, 0])
    result = ba.simulate(
        ba.ExploreThenCommit(10), deterministic_bandit, ba.ObservationFree(1, 4, 6), horizon=10
    )
    # Phase 1 erases arm 0's two rewards. Phase 2 erases three more and adds three for arm 1.
    assert (result.corrupted_rounds, result.pulled_cost, result.fake_successes) == (10, 8, 3)
