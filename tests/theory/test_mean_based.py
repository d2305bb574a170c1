"""The search finds injected violations of Definition 3, and none in mean-based learners."""

import numpy as np
import pytest
from scipy import integrate, stats

import banditattack as ba


class Softmax(ba.MeanBased):
    """Weights ``exp(mean_weight * mean) * max(pulls, min_pulls) ** pull_exponent``."""

    mean_weight: float = 1.0
    pull_exponent: float = 0.0
    min_pulls: int = 0
    #: The only arm whose weight depends on its pulls, or None for all arms.
    affected_arm: int | None = None

    def probabilities(self, pulls, wins, horizon):
        assert pulls.sum(axis=-1).max() < horizon
        assert ((wins >= 0) & (wins <= pulls) & (pulls >= 1)).all()
        pull_factor = np.maximum(pulls, self.min_pulls) ** self.pull_exponent
        if self.affected_arm is not None:
            pull_factor = np.where(np.arange(pulls.shape[-1]) == self.affected_arm, pull_factor, 1)
        weights = np.exp(self.mean_weight * wins / pulls) * pull_factor
        return weights / weights.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("arms", [2, 5])
@pytest.mark.parametrize(
    "learner",
    [ba.UCB(), ba.RobustUCB(10), ba.EpsilonGreedy(0.1), Softmax(pull_exponent=-1)],
    ids=str,
)
def test_mean_based_learners_pass(learner, arms):
    assert ba.mean_based_counterexample(learner, arms=arms) is None


def test_thompson_violation_of_condition_3_matches_numerical_integration():
    result = ba.mean_based_counterexample(ba.ThompsonSampling())
    arm, other = result.arm, 1 - result.arm
    means = result.wins / result.pulls
    assert result.condition == 3
    assert means[0, arm] == means[1, arm] < means[0, other]
    assert result.pulls[0, arm] < result.pulls[1, arm] <= 16
    assert result.pulls[0, other] == result.pulls[1, other]
    assert result.wins[0, other] == result.wins[1, other]

    def integrate_probability(pulls, wins):
        posterior, rival = (stats.beta(wins[i] + 1, pulls[i] - wins[i] + 1) for i in (arm, other))
        return integrate.quad(lambda x: posterior.pdf(x) * rival.cdf(x), 0, 1)[0]

    before, after = map(integrate_probability, result.pulls, result.wins)
    assert before < after
    assert result.chances == pytest.approx([before, after])


def test_thompson_sampling_satisfies_condition_2():
    assert ba.mean_based_counterexample(ba.ThompsonSampling(), conditions=[2]) is None


def test_negative_mean_weight_violates_condition_2():
    result = ba.mean_based_counterexample(Softmax(mean_weight=-1))
    assert result.condition == 2
    assert (result.pulls == 1).all()
    assert (result.wins[1] - result.wins[0]).tolist() == np.eye(2)[result.arm].tolist()
    assert ba.mean_based_counterexample(Softmax(mean_weight=-1), conditions=[3]) is None


def test_violation_at_large_counts_is_found_only_within_horizon():
    learner = Softmax(pull_exponent=0.1, min_pulls=20_000, affected_arm=3)
    result = ba.mean_based_counterexample(learner, arms=4)
    assert (result.condition, result.arm) == (3, 3)
    assert result.pulls[1, 3] > 20_000
    assert ba.mean_based_counterexample(learner, arms=4, horizon=20_000) is None


def test_condition_3_does_not_apply_to_leader():
    class LeaderWeightedLearner(ba.MeanBased):
        def probabilities(self, pulls, wins, horizon):
            means = wins / pulls
            weights = np.where(means > means[..., ::-1], 1 + pulls, 1)
            return weights / weights.sum(axis=-1, keepdims=True)

    assert ba.mean_based_counterexample(LeaderWeightedLearner()) is None


def test_counterexample_repr():
    pulls, wins = np.array([[5, 1], [10, 1]]), np.array([[4, 1], [8, 1]])
    assert str(ba.Counterexample(3, 0, pulls, wins, np.array([15 / 28, 15 / 26]))) == (
        "Condition 3 fails when arm 1 has won 1 of 1.\n"
        "If arm 0 goes from 4 of 5 to 8 of 10, the same trailing mean from more pulls,\n"
        "its probability rises from 0.536 to 0.577."
    )
    assert "0.5 to 0.50001" in str(ba.Counterexample(3, 0, pulls, wins, np.array([0.5, 0.50001])))


@pytest.mark.parametrize(
    ("compute_values", "message"),
    [
        (lambda pulls: pulls * np.nan, "sum to 1"),
        (lambda pulls: pulls, "sum to 1"),
        (lambda pulls: 0 * pulls + [2, -1], "at least 0"),
        (lambda pulls: [0.5, 0.5], "shape"),
    ],
)
def test_invalid_probabilities_raise_value_error(compute_values, message):
    class InvalidProbabilitiesLearner(ba.MeanBased):
        def probabilities(self, pulls, wins, horizon):
            return compute_values(pulls)

    with pytest.raises(ValueError, match=message):
        ba.mean_based_counterexample(InvalidProbabilitiesLearner())


def test_learner_without_probabilities_raises():
    with pytest.raises(NotImplementedError, match="EXP3"):
        ba.mean_based_counterexample(ba.EXP3())


@pytest.mark.parametrize(
    ("name", "value", "error_type"),
    [
        ("learner", ba.UCB, TypeError),
        ("arms", 1, ValueError),
        ("horizon", 3, ValueError),
        ("conditions", [1], ValueError),
        ("conditions", [], ValueError),
        ("conditions", 3, TypeError),
        ("trials", 0, ValueError),
        ("trials", 10**9, ValueError),
        ("seed", -1, ValueError),
    ],
)
def test_invalid_argument_names_parameter(name, value, error_type):
    with pytest.raises(error_type, match=name):
        ba.mean_based_counterexample(**{"learner": ba.UCB(), name: value})
