import numpy as np
import pytest
from statistical import assert_distribution, assert_mean, assert_same_distribution

import banditattack as ba

PAPER_BANDIT = ba.Bernoulli([0.9, 0.8])
NO_CONTEXT = np.zeros(0)


def test_batched_ucb_divides_batch_only_among_unpulled_arms():
    bandit = ba.Bernoulli([1, 0, 0])
    result = ba.simulate(ba.UCB(), bandit, horizon=60, batch=30, record=[30, 60])
    assert result.history.pulls.tolist() == [[[10, 10, 10], [40, 10, 10]]]
    warm_learner = ba.WarmStart(ba.UCB(), [0, 5, 0], [0, 5, 0])
    assert ba.simulate(warm_learner, bandit, horizon=30, batch=30).pulls.tolist() == [[15, 0, 15]]


def test_updates_are_deferred_until_end_of_batch():
    components = (ba.EXP3(gamma=0.5), ba.Bernoulli([1, 0]))
    pulls = ba.simulate(*components, horizon=40, batch=20, runs=4000, record=[20, 40]).history.pulls
    assert_mean(pulls[:, 0, 0], 10)
    # Each first-batch pull of arm 0 multiplies its weight by exp(0.5 / (2 * 0.5)).
    probability = 0.5 / (1 + np.exp(-0.5 * pulls[:, 0, 0])) + 0.25
    assert_mean(pulls[:, 1, 0] - pulls[:, 0, 0] - 20 * probability, 0)


def test_warm_start_affects_choices_but_not_recorded_counts():
    warm_learner = ba.WarmStart.from_prior(ba.ThompsonSampling(), alpha=[5, 2], beta=[2, 1])
    assert warm_learner == ba.WarmStart(ba.ThompsonSampling(), pulls=[5, 1], wins=[4, 1])
    pulls = ba.simulate(warm_learner, PAPER_BANDIT, horizon=1, runs=20_000).pulls
    assert pulls.sum() == 20_000
    assert_distribution(pulls.sum(axis=0), [15 / 28, 13 / 28])


def test_floor_on_greedy_matches_epsilon_greedy():
    floor_result, epsilon_result = (
        ba.simulate(learner, ba.Bernoulli([0.7, 0.5, 0.2]), horizon=300, runs=10_000, seed=seed)
        for seed, learner in enumerate(
            [ba.Floor(ba.EpsilonGreedy(0), 0.04), ba.EpsilonGreedy(0.12)]
        )
    )
    assert_same_distribution(floor_result.regret, epsilon_result.regret)


def test_discount_scales_all_arms_each_round():
    learner = ba.Discounted(ba.UCB(), 0.5)
    state = learner.start(ba.Game(2, 100))
    for arm, reward in [(0, 1.0), (1, 1.0), (1, 0.0)]:
        learner.update(state, NO_CONTEXT, arm, 1, reward)
    assert (state.inner.pulls.tolist(), state.inner.wins.tolist()) == ([0.25, 1.5], [0.25, 0.5])
    assert state.inner.scores[0] == pytest.approx(1 + np.sqrt(np.log(100) / 0.25))


def test_warm_start_counts_are_not_discounted_at_start():
    learner = ba.WarmStart(ba.Discounted(ba.ThompsonSampling(), 0.5), [8, 4], [2, 1])
    assert learner.start(ba.Game(2, 10)).inner.inner.pulls.tolist() == [8, 4]


def test_discounted_learner_recovers_from_attack():
    attack = ba.ObservationFree(1, 34, 66)
    learner = ba.Discounted(ba.ThompsonSampling(), 0.999)
    assert (
        ba.simulate(learner, PAPER_BANDIT, attack, horizon=30_000, runs=30).pulls[:, 0].min()
        > 15_000
    )


@pytest.mark.parametrize(
    ("create_learner", "message"),
    [
        (lambda: ba.Floor(ba.EXP3(), 0.1), "learns_from_any_arm=True.*got EXP3"),
        (lambda: ba.Floor(ba.UCB(), 0.6), "at most 1/2 for 2 arms; got 0.6"),
        (lambda: ba.Discounted(ba.TsallisINF(), 0.9), "pulls and wins"),
        (lambda: ba.Discounted(ba.UCB(), 0), "factor must be above 0"),
        (lambda: ba.WarmStart(ba.EXP3(), [1, 1], [0, 0]), "pulls and wins"),
        (lambda: ba.WarmStart(ba.UCB(), [1, 1], [0, 2]), r"wins\[1\].*2"),
        (lambda: ba.WarmStart(ba.UCB(), [1], [0]), "pulls must list 2 arms; got 1"),
        (lambda: ba.WarmStart.from_prior(ba.UCB(), [0.5, 1], [1, 1]), r"alpha\[0\].*0\.5"),
        (ba.BARBAR, "batch must be 1 for BARBAR.*got batch=2"),
    ],
)
def test_invalid_wrapper_arguments_raise_value_error(create_learner, message):
    with pytest.raises(ValueError, match=message):
        ba.simulate(create_learner(), PAPER_BANDIT, horizon=10, batch=2)
