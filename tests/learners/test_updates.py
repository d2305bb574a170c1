"""One step of each learner, checked against a direct calculation or a published value."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from statistical import assert_distribution, assert_mean

import banditattack as ba
from banditattack.learners.adversarial import solve_tsallis_probabilities

NO_CONTEXT = np.zeros(0)
PAPER_GAME = ba.Game(arms=2, horizon=50_000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def create_state(learner, *arm_counts, game=PAPER_GAME):
    """Return the state after one update with (pulls, wins) for each arm."""
    state = learner.start(game)
    for arm, (pulls, wins) in enumerate(arm_counts):
        learner.update(state, NO_CONTEXT, arm, pulls, wins)
    return state


def count_choices(learner, state, rng, t=0, context=NO_CONTEXT):
    chosen = [learner.choose(state, t, context, rng) for _ in range(5000)]
    return np.bincount(chosen, minlength=2)


def test_ucb_scores_and_initial_order(rng):
    state = create_state(ba.UCB(), (17, 0), (82, 65))
    assert state.scores == pytest.approx(
        [(10.819778 / 17) ** 0.5, 65 / 82 + (10.819778 / 82) ** 0.5], abs=1e-6
    )
    assert ba.UCB().choose(state, 99, NO_CONTEXT, rng) == 1
    first_rounds = ba.simulate(
        ba.UCB(), ba.Bernoulli([0.5] * 3), horizon=9, runs=9, record=[1, 2, 3]
    )
    assert (first_rounds.history.pulls == np.tri(3)).all()


def test_robust_ucb_score():
    assert create_state(ba.RobustUCB(100), (17, 0)).scores[0] == pytest.approx(6.680136)


def test_epsilon_greedy_choice_distribution(rng):
    learner = ba.EpsilonGreedy(0.2)
    state = create_state(learner, (4, 1), (0, 0))
    assert state.scores.tolist() == [0.25, 0]
    assert_distribution(count_choices(learner, state, rng), [0.9, 0.1])


def test_thompson_choice_distribution_and_reward_rounding(rng):
    learner = ba.ThompsonSampling()
    assert_distribution(
        count_choices(learner, create_state(learner, (5, 4), (1, 1)), rng), [15 / 28, 13 / 28]
    )
    assert_mean([learner.perceive(0.3, rng) for _ in range(5000)], 0.3)


@pytest.mark.parametrize(
    ("pulls", "wins"),
    [
        ([17, 900], [0, 720]),
        ([40, 3000], [30, 2700]),
        ([5, 9, 200], [2, 5, 120]),
        ([2.5, 3], [1.5, 1]),
    ],
)
def test_thompson_probabilities_match_quadrature(pulls, wins):
    first, *others = (stats.beta(s + 1, n - s + 1) for n, s in zip(pulls, wins))
    expected = integrate.quad(
        lambda x: first.pdf(x) * math.prod(other.cdf(x) for other in others),
        0,
        1,
        points=[other.mean() for other in others],
        epsabs=0,
    )[0]
    probabilities = ba.ThompsonSampling().probabilities(np.array(pulls), np.array(wins), 10)
    assert probabilities[0] == pytest.approx(expected, rel=1e-5, abs=0)
    assert probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("wins", [[0, 1, 2], [0, 10**6, 3, 10**9], list(range(2000))])
def test_probabilities_without_losses_are_proportional_to_wins_plus_one(wins):
    # Beta(a, 1) is the maximum of `a` uniform variates.
    wins = np.array(wins, dtype=float)
    probabilities = ba.ThompsonSampling().probabilities(wins, wins, 10)
    assert probabilities == pytest.approx((wins + 1) / (wins + 1).sum(), rel=1e-5, abs=0)


def test_dominated_arm_does_not_change_probabilities(rng):
    pulls = np.floor(10 ** rng.uniform(0, 5, (500, 2)))
    wins = rng.binomial(pulls.astype(int), rng.choice([0.001, 0.5, 0.9, 1], (500, 1)))
    two_arm_probabilities = ba.ThompsonSampling().probabilities(pulls, wins, 10)
    pulls, wins = np.c_[pulls, np.full(500, 1e10)], np.c_[wins, np.zeros(500)]
    three_arm_probabilities = ba.ThompsonSampling().probabilities(pulls, wins, 10)
    assert three_arm_probabilities[:, :2] == pytest.approx(two_arm_probabilities, abs=1e-9)


@pytest.mark.parametrize(("pulls", "wins"), [(2, 3), (2, -1), (2, math.nan), (1e40, 1e39)])
def test_thompson_rejects_invalid_counts(pulls, wins):
    with pytest.raises(ValueError, match=r"wins.*pulls"):
        ba.ThompsonSampling().probabilities(np.full(3, pulls), np.full(3, wins), 10)


def test_explore_then_commit_pull_counts():
    bandit = ba.Bernoulli([0, 1, 0.2])
    result = ba.simulate(ba.ExploreThenCommit(300), bandit, horizon=1300)
    assert result.pulls.tolist() == [[100, 1100, 100]]


def test_annealed_epsilon_schedule():
    learner = ba.AnnealedEpsilonGreedy(c=5, gap=0.1)
    assert [learner.epsilon(t, 2) for t in (999, 10_000)] == pytest.approx([1, 0.1])


def test_ucb1_score_and_choice(rng):
    state = create_state(ba.UCB1(), (10, 5), (90, 81))
    assert ba.UCB1().choose(state, 100, NO_CONTEXT, rng) == 0
    assert state.scores[0] == pytest.approx(1.459705)
    assert ba.UCB1().probabilities(state.pulls, state.wins, 1000).tolist() == [1, 0]


# All but the last two are in the documentation of SMPyBandits.
@pytest.mark.parametrize(
    ("mean", "radius", "index"),
    [
        (0.1, 0.2, 0.378391),
        (0.5, 0.2, 0.787088),
        (0.9, 0.2, 0.994489),
        (0.1, 0.9, 0.734714),
        (0.5, 0.4, 0.871035),
        (0.0, 2.0, 1 - math.exp(-2)),
        (0.999, 30.0, 1.0),
    ],
)
def test_kl_ucb_score_matches_known_values(mean, radius, index):
    assert ba.KLUCB().score(mean, 1, radius) == pytest.approx(index, abs=2e-6)


def test_kl_ucb_pruning_preserves_argmax(rng):
    learner = ba.KLUCB()
    for _ in range(300):
        arm_counts = [(n, rng.binomial(n, 0.6)) for n in rng.integers(1, 60, size=4)]
        log_t = math.log(sum(n for n, _ in arm_counts))
        indices = [learner.score(s / n, n, log_t) for n, s in arm_counts]
        state = create_state(learner, *arm_counts, game=ba.Game(4, 1000))
        assert indices[learner.choose(state, 0, NO_CONTEXT, rng)] == max(indices)


def test_exp3_default_gamma_and_update(rng):
    assert ba.EXP3().start(PAPER_GAME).gamma == pytest.approx(0.00401694, rel=1e-5)
    learner = ba.EXP3(gamma=0.1)
    state = learner.start(PAPER_GAME)
    learner.choose(state, 0, NO_CONTEXT, rng)
    learner.update(state, NO_CONTEXT, 0, 1, 1.0)
    assert_distribution(count_choices(learner, state, rng), [0.522481, 0.477519])
    assert state.probabilities[0] == pytest.approx(0.522481)


def test_exp3_choose_writes_all_probabilities(rng):
    learner = ba.EXP3()
    for _ in range(20):
        state = learner.start(PAPER_GAME)
        learner.choose(state, 0, NO_CONTEXT, rng)
        assert state.probabilities == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("initial_offset", [1.0, 1.1, 50.0])
@pytest.mark.parametrize(("eta", "expected"), [(0.2, 0.780048), (0.4, 0.893076)])
def test_tsallis_solver_converges_from_any_offset(eta, expected, initial_offset):
    probabilities = np.zeros(2)
    solve_tsallis_probabilities(np.array([0, 10.0]), eta, initial_offset, probabilities)
    assert probabilities == pytest.approx([expected, 1 - expected], abs=1e-6)


def test_tsallis_update(rng):
    learner = ba.TsallisINF()
    state = learner.start(PAPER_GAME)
    learner.choose(state, 0, NO_CONTEXT, rng)
    learner.update(state, NO_CONTEXT, 0, 1, 0.0)
    assert state.loss_estimates == pytest.approx([2, 0])  # η² = 16, so there is no baseline yet.
    state.update_count[0], state.loss_estimates[:] = 99, 0
    learner.choose(state, 99, NO_CONTEXT, rng)
    learner.update(state, NO_CONTEXT, 0, 1, 1.0)
    assert state.loss_estimates == pytest.approx([0.5 - 0.5 / 0.5, 0.5])


def test_barbar_epoch_update():
    state = ba.BARBAR().start(PAPER_GAME)
    assert state.base_pulls == pytest.approx(8720.60, abs=0.01)
    state.wins[:] = [0.9 * state.base_pulls, 0.1 * state.base_pulls]
    ba.BARBAR().start_next_epoch(state)
    assert state.gaps == pytest.approx([0.5, 0.9 - 1 / 16 - 0.1])
    assert state.rounds_left[0] == pytest.approx(state.base_pulls * (4 + 1 / 0.7375**2))


def test_elimination_race_eliminates_arm_in_faster_layers():
    learner = ba.EliminationRace()
    state = learner.start(PAPER_GAME)
    assert state.log_term == pytest.approx(18.6428, abs=1e-4)
    state.layer_to_update[0], state.pulls[2], state.wins[2] = 2, 999, [899, 500]
    learner.update(state, NO_CONTEXT, 0, 1, 1.0)
    learner.update(state, NO_CONTEXT, 1, 1, 0.0)
    assert state.widths[2] == pytest.approx(0.155182, abs=1e-6)
    assert state.active[:, 0].all()
    assert state.active[:, 1].tolist() == [0, 0, 0] + [1] * 13


def test_linear_update_matches_ridge_regression(rng):
    learner, x = ba.LinUCB(alpha=1), np.array([1.0, 0])
    state = learner.start(ba.Game(2, 100, features=2))
    learner.update(state, x, 0, 1, 1.0)
    learner.choose(state, 1, x, rng)
    assert state.scores == pytest.approx([1.207107, 1])

    contexts, rewards = rng.random((30, 2)), rng.random(30)
    for context, reward in zip(contexts, rewards):
        learner.update(state, context, 1, 1, reward)
    gram = np.eye(2) + contexts.T @ contexts
    assert state.inverse[1] == pytest.approx(np.linalg.inv(gram))
    assert state.theta[1] == pytest.approx(np.linalg.solve(gram, contexts.T @ rewards))


def test_linear_thompson_choice_distribution(rng):
    learner, x = ba.LinearThompsonSampling(v=0.4), np.array([1.0, 0])
    state = learner.start(ba.Game(2, 100, features=2))
    learner.update(state, x, 0, 1, 1.0)
    lead_probability = stats.norm.cdf(0.5 / (0.4 * math.sqrt(0.5 + 1)))
    assert_distribution(
        count_choices(learner, state, rng, context=x), [lead_probability, 1 - lead_probability]
    )


def test_epoch_greedy_learns_only_while_exploring(rng):
    learner = ba.EpochGreedy()
    assert [learner.count_exploitation_rounds(epoch, 2, 2) for epoch in (1, 100)] == [0, 8]
    state = learner.start(PAPER_GAME)
    state.epoch[0] = 99
    explored_arm = learner.choose(state, 0, NO_CONTEXT, rng)
    learner.update(state, NO_CONTEXT, explored_arm, 1, 1.0)
    for t in range(8):
        assert learner.choose(state, t, NO_CONTEXT, rng) == explored_arm
        learner.update(state, NO_CONTEXT, explored_arm, 1, 1.0)
    assert (state.scores.sum(), state.exploitation_rounds_left[0]) == (1, 0)


def test_exp4_update(rng):
    learner = ba.EXP4(gamma=0.1)
    state = learner.start(PAPER_GAME)
    learner.choose(state, 0, NO_CONTEXT, rng)
    learner.update(state, NO_CONTEXT, 0, 1, 1.0)
    weights = np.exp([0.1, 0, 0.05])  # The experts of arm 0 and of arm 1, and the uniform one.
    learner.choose(state, 1, NO_CONTEXT, rng)
    expected = 0.9 * (weights[0] + weights[2] / 2) / weights.sum() + 0.05
    assert state.expert_weights.probabilities[0] == pytest.approx(expected)
