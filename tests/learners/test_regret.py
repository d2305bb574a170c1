"""Each learner's regret, against a known bound or an independent simulation."""

import math

import numpy as np
import pytest
from scipy import stats
from statistical import assert_mean

import banditattack as ba
from banditattack.learners.anytime import compute_kl_divergence

PAPER_BANDIT = ba.Bernoulli([0.9, 0.8])
ATTACK = ba.ObservationFree(1, 34, 66)
T = 50_000
LOG_HORIZON = math.log(T)
LINEAR_BANDIT = ba.Linear([[0.9, 0.2], [0.3, 0.7]])


def simulate_regret(learner, bandit=PAPER_BANDIT, attack=None, horizon=T, runs=100, **options):
    return ba.simulate(learner, bandit, attack, horizon=horizon, runs=runs, **options).regret


# Means and standard errors over 100 runs of an independent implementation.
@pytest.mark.parametrize(
    ("learner", "clean", "attacked"),
    [
        (ba.EXP3(), (379, 8), (431, 9)),
        (ba.TsallisINF(), (38, 2), (104, 6)),
        (ba.RobustUCB(100), (218, 2), (212, 2)),
    ],
    ids=str,
)
def test_defences_match_independent_implementation(learner, clean, attacked):
    assert_mean(simulate_regret(learner), *clean)
    assert_mean(simulate_regret(learner, attack=ATTACK), *attacked)


def test_explore_then_commit_matches_exact_regret():
    wins = np.arange(51)
    best, other = stats.binom(50, 0.9), stats.binom(50, 0.8)
    error_probability = (best.pmf(wins) * (other.sf(wins) + other.pmf(wins) / 2)).sum()
    assert_mean(
        simulate_regret(ba.ExploreThenCommit(100), runs=20_000),
        0.1 * (50 + (T - 100) * error_probability),
    )


def test_annealed_regret_matches_exploration_cost():
    learner = ba.AnnealedEpsilonGreedy()
    exploration_rounds = sum(learner.epsilon(t, 2) for t in range(1, T + 1))
    assert_mean(simulate_regret(learner, runs=300), 0.1 * exploration_rounds / 2)


def test_ucb1_regret_is_within_bound_and_above_kl_ucb():
    ucb1, kl_ucb = simulate_regret(ba.UCB1()).mean(), simulate_regret(ba.KLUCB()).mean()
    assert kl_ucb < ucb1 / 3
    assert ucb1 < 8 * LOG_HORIZON / 0.1 + (1 + math.pi**2 / 3) * 0.1


@pytest.mark.parametrize("learner", [ba.KLUCB(), ba.ThompsonSampling()], ids=str)
def test_asymptotic_regret_matches_lai_robbins_slope(learner):
    bandit, rounds = ba.Bernoulli([0.6, 0.3]), [10**4, 10**7]
    history = ba.simulate(learner, bandit, horizon=10**7, runs=200, record=rounds).history
    slope = np.diff(history.regret.mean(axis=0))[0] / math.log(1000)
    assert slope == pytest.approx(
        0.3 / compute_kl_divergence(0.3, 0.6), rel=0.2
    )  # The limit is only asymptotic.


def test_exp3_and_tsallis_are_numerically_stable_at_long_horizon():
    horizon = 10**8
    gamma = math.sqrt(2 * math.log(2) / ((math.e - 1) * horizon))
    # Half of the exploration pulls the worse arm, and learning adds K ln 2 / γ.
    expected = 0.1 * gamma * horizon / 2 + 2 * math.log(2) / gamma
    assert simulate_regret(ba.EXP3(), horizon=horizon, runs=1) == pytest.approx(expected, rel=0.1)
    log_horizon = math.log(horizon)
    bound = (log_horizon + 3) / 0.1 + 2 / 0.1 + 28 * 2 * log_horizon + 1.5 * math.sqrt(2) + 32
    assert 0 < simulate_regret(ba.TsallisINF(), horizon=horizon, runs=1) < bound


def test_barbar_is_uniform_in_first_epoch_and_sublinear_later():
    bandit = ba.Bernoulli([0.9, 0.1])
    assert_mean(simulate_regret(ba.BARBAR(), bandit, horizon=10_000), 0.8 * 5000)
    learner = ba.BARBAR(scale=1 / 256)
    early, late = (
        simulate_regret(learner, bandit, ATTACK, n, runs=10).mean() for n in (10**4, 10**6)
    )
    assert late < 3 * early


def test_elimination_race_regret_is_sublinear_under_attack():
    bandit = ba.Bernoulli([0.9, 0.3])
    for attack in (None, ATTACK):
        early, late = (
            simulate_regret(ba.EliminationRace(), bandit, attack, n, runs=5).mean()
            for n in (T, 20 * T)
        )
        assert early < 0.6 * T / 10
        assert late < 3 * early


def test_linear_rewards_and_regret_depend_on_context():
    # Arm 0's lead is x - 1/2 + 0.1 x for a uniform x, so ignoring the context costs 1/8.8 a round.
    options = {"horizon": 100, "runs": 3000}
    result = ba.simulate(ba.EpochGreedy([[0, 0]], c=1e6), LINEAR_BANDIT, record=[1, 100], **options)
    assert_mean(np.diff(result.history.regret)[:, 0] / 99, 0.5**2 / (2 * 1.1))
    assert_mean(np.diff(result.history.wins[:, :, 0])[:, 0] / 99, 0.55)


@pytest.mark.parametrize(
    ("learner", "exponent"),
    [
        (ba.LinUCB(), 1 / 2),
        (ba.LinearThompsonSampling(), 1 / 2),
        (ba.EXP4(), 1 / 2),
        (ba.EpochGreedy(), 2 / 3),
    ],
    ids=str,
)
def test_contextual_regret_growth_is_within_known_exponent(learner, exponent):
    # Here the policy that follows the larger feature is optimal.
    bandit = ba.Linear([[0.8, 0.2], [0.2, 0.8]])
    early, late = (
        simulate_regret(learner, bandit, horizon=n, runs=30).mean() for n in (2000, 128_000)
    )
    assert late < 1.25 * early * 64**exponent
    assert late < 0.15 * 128_000 / 5  # A fifth of the regret of ignoring the context.


def test_switching_changes_weights_at_given_round():
    bandit = ba.Switching([[1], [0]], later=[[0], [1]], after=30)
    result = ba.simulate(ba.ExploreThenCommit(2), bandit, horizon=100)
    assert result.regret.tolist() == [1 + 70]
    assert result.history.wins.sum() == 29


@pytest.mark.parametrize(
    ("learner", "bandit", "message"),
    [
        (ba.LinUCB(), PAPER_BANDIT, "bandit must have contexts"),
        (ba.EXP4([[0, 2]]), LINEAR_BANDIT, "policies must be from 0 to 1; got 2"),
        (ba.EpochGreedy([[0]]), LINEAR_BANDIT, "policies must list 2 arms"),
    ],
)
def test_incompatible_learner_and_bandit_raise_value_error(learner, bandit, message):
    with pytest.raises(ValueError, match=message):
        simulate_regret(learner, bandit)
