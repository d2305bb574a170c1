"""The contracts of `simulate` and `sweep`, for valid and invalid input."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core import event
from statistical import assert_mean, assert_same_distribution

import banditattack as ba

PAPER = ba.Bernoulli([0.9, 0.8])
ATTACK = ba.ObservationFree(target=1, c1=34, c2=66)
LEARNERS = [ba.UCB(), ba.EpsilonGreedy(0.1), ba.ThompsonSampling()]

learners = st.sampled_from(LEARNERS)
means = st.lists(st.sampled_from([0, 1, 0.01]) | st.floats(0, 1), min_size=1, max_size=6)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(learners, means, st.integers(1, 3000), st.integers(0, 80), st.integers(0, 80), st.data())
def test_pulls_sum_to_the_horizon_and_regret_is_gaps_times_pulls(
    learner, means, horizon, c1, c2, data
):
    attack = ba.ObservationFree(data.draw(st.integers(0, len(means) - 1)), c1, c2)
    record = data.draw(st.lists(st.integers(0, horizon), max_size=4))
    result = ba.simulate(
        learner, ba.Bernoulli(means), attack, horizon=horizon, runs=3, record=record
    )
    history, gaps = result.history, max(means) - np.array(means)
    assert (result.pulls.sum(axis=1) == horizon).all()
    assert np.allclose(result.regret, result.pulls @ gaps)
    assert (result.corrupted_rounds <= min(c1 + c2, horizon)).all()
    assert history.rounds.tolist() == sorted(set(record))
    assert (history.pulls.sum(axis=2) == history.rounds).all()
    assert np.allclose(history.regret, history.pulls @ gaps)
    assert ((history.wins >= 0) & (history.wins <= history.pulls)).all()


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(learners, st.permutations(range(3)), st.sampled_from([0, 12]))
def test_relabelling_arms_changes_no_distribution(learner, order, c1):
    def simulate_pulls(means, target, seed):
        attack = ba.ObservationFree(target, c1, c1 // 3)
        components = (learner, ba.Bernoulli(means), attack)
        return ba.simulate(*components, horizon=150, runs=5000, seed=seed).pulls

    means = np.array([0.7, 0.5, 0.5])
    original = simulate_pulls(means, 1, 0)
    relabelled = simulate_pulls(means[order], order.index(1), 1)
    for new_arm, old_arm in enumerate(order):
        assert_same_distribution(original[:, old_arm], relabelled[:, new_arm])


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(learners, st.integers(0, 2**70))
def test_runs_differ_and_do_not_depend_on_run_count(learner, seed):
    few_runs, many_runs, other_seed = (
        ba.simulate(learner, PAPER, horizon=2000, runs=runs, seed=each).pulls
        for runs, each in [(20, seed), (200, seed), (20, seed + 1)]
    )
    assert (few_runs == many_runs[:20]).all()
    assert len(np.unique(few_runs[:, 0])) > 10
    assert (few_runs != other_seed).any()


def test_neighbouring_runs_are_uncorrelated():
    wins = ba.simulate(ba.UCB(), ba.Bernoulli([0.5]), horizon=1, runs=200_000).history.wins.ravel()
    assert_mean(wins, 0.5)
    assert_mean(wins[1:] == wins[:-1], 0.5)


def test_numpy_global_generator_is_unchanged():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    ba.simulate(ba.ThompsonSampling(), PAPER, horizon=100)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_memory_does_not_grow_with_the_horizon():
    def measure_peak_memory(horizon):
        tracemalloc.start()
        ba.simulate(ba.UCB(), PAPER, horizon=horizon, workers=1)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    measure_peak_memory(10)
    assert measure_peak_memory(10**9)[0] < measure_peak_memory(10**3)[0] + 100_000


@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_edge_cases(learner):
    def simulate_means(means, attack=None, horizon=500):
        return ba.simulate(learner, ba.Bernoulli(means), attack, horizon=horizon, runs=2000)

    assert (simulate_means([0.4], ba.ObservationFree(0, 3, 3)).pulls == 500).all()
    tied = simulate_means([0.5, 0.5])
    assert not tied.regret.any()
    assert_mean(tied.pulls[:, 0], 250)
    assert (simulate_means([0, 0]).history.wins == 0).all()
    assert (simulate_means([1, 1]).history.wins.sum(axis=2) == 500).all()
    assert (simulate_means([1, 1], ATTACK, horizon=20).corrupted_rounds == 20).all()
    assert simulate_means([0.2, 0.9], ATTACK).target_pulls.min() > 400
    assert (simulate_means([0.9, 0.8], horizon=1).pulls.sum(axis=1) == 1).all()


def test_beta_rewards_have_documented_moments_and_attack_succeeds():
    rewards = ba.simulate(ba.UCB(), ba.Beta([0.3], 4), horizon=1, runs=20_000).history.wins.ravel()
    assert_mean(rewards, 0.3)
    assert_mean((rewards - 0.3) ** 2, 0.3 * 0.7 / 5)
    result = ba.simulate(ba.UCB(), ba.Beta([0.9, 0.8]), ATTACK, horizon=50_000, runs=20)
    assert result.pulls[:, 0].max() <= 18
    assert (result.corrupted_rounds == 100).all()
    assert ba.simulate(ba.UCB(), ba.Beta([0, 1]), horizon=2).history.wins.tolist() == [[[0, 1]]]


def test_thompson_rounds_beta_rewards_to_bernoulli():
    fractional, binary = (
        ba.simulate(ba.ThompsonSampling(), bandit([0.7, 0.5]), horizon=200, runs=5000, seed=seed)
        for seed, bandit in enumerate([ba.Beta, ba.Bernoulli])
    )
    assert not (fractional.history.wins % 1).any()
    assert_same_distribution(fractional.pulls[:, 0], binary.pulls[:, 0])


def test_history_holds_state_at_recorded_rounds():
    result = ba.simulate(ba.UCB(), PAPER, ATTACK, horizon=50_000, runs=5, record=[100, 0, 34])
    history = result.history
    assert np.isinf(history.indices()[:, 0]).all()
    assert (history.pulls[:, 1] == 17).all()
    assert np.allclose(history.indices()[:, 1], math.sqrt(math.log(50_000) / 17))
    assert history.probabilities()[0].tolist() == [[1, 0], [0.5, 0.5], [0, 1]]
    assert set(history.means[:, 2, 1]) <= {65 / 82, 66 / 83}


def test_numpy_and_pandas_arguments_are_coerced():
    expected = ba.simulate(ba.EpsilonGreedy(1.0), PAPER, ATTACK, horizon=1000, runs=3, seed=4)
    attack = ba.ObservationFree(np.int8(1), 34.0, np.uint16(66))
    for means in [(0.9, 0.8), np.array([0.9, 0.8]), pd.Series([0.9, 0.8], index=[7, 0])]:
        components = (ba.EpsilonGreedy(1), ba.Bernoulli(means), attack)
        result = ba.simulate(*components, horizon=1e3, runs=np.int32(3), seed=np.int64(4))
        assert (result.pulls == expected.pulls).all()


def simulate_with_defaults(learner=LEARNERS[0], bandit=PAPER, attack=None, **options):
    return ba.simulate(learner, bandit, attack, **{"horizon": 10} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ba.Bernoulli([0.5, 1.2]), r"means\[1\].*1\.2"),
        (lambda: ba.Bernoulli([-0.1]), r"means\[0\].*-0\.1"),
        (lambda: ba.Bernoulli([math.nan]), r"means\[0\].*nan"),
        (lambda: ba.Bernoulli([]), r"means.*\[\]"),
        (lambda: ba.Bernoulli(np.ones((2, 2))), "means must have one dimension"),
        (lambda: ba.Beta([0.5], concentration=0), "concentration.*0"),
        (lambda: ba.Linear([[0.5, 0.5], [0.5]]), "weights must have rows of one length"),
        (lambda: ba.ObservationFree(-1, 1, 1), "target.*-1"),
        (lambda: ba.ObservationFree(0, -3, 1), "c1.*-3"),
        (lambda: ba.ObservationFree(0, 3, 1.5), r"c2.*1\.5"),
        (lambda: ba.EpsilonGreedy(1.5), r"epsilon.*1\.5"),
        (lambda: ba.EpsilonGreedy(math.nan), "epsilon.*nan"),
        (
            lambda: simulate_with_defaults(attack=ba.ObservationFree(2, 1, 1)),
            "target.*0 to 1; got 2",
        ),
        (lambda: simulate_with_defaults(attack=ba.Agnostic(5)), "target.*got 5"),
        (lambda: simulate_with_defaults(horizon=0), "horizon.*got 0"),
        (lambda: simulate_with_defaults(horizon=10.5), r"horizon.*10\.5"),
        (lambda: simulate_with_defaults(horizon=math.inf), "horizon.*inf"),
        (lambda: simulate_with_defaults(horizon=10**400), "horizon must be from 1 to"),
        (lambda: simulate_with_defaults(runs=0), "runs.*got 0"),
        (lambda: simulate_with_defaults(runs=10**12), "runs=1,000,000,000,000.*memory"),
        (
            lambda: simulate_with_defaults(horizon=10**4, runs=10**5, record=range(10**4)),
            "record.*memory",
        ),
        (lambda: simulate_with_defaults(horizon=10**9, record=range(10**9)), "record"),
        (lambda: simulate_with_defaults(record=[11]), "record.*11"),
        (lambda: simulate_with_defaults(seed=-1), "seed.*-1"),
        (lambda: simulate_with_defaults(workers=0), "workers.*0"),
        (lambda: simulate_with_defaults(batch=0), "batch.*0"),
        (lambda: ba.sweep([], PAPER, horizon=5), "learners must list at least one"),
        (lambda: ba.sweep(ba.UCB(), PAPER, horizon=[5, -1]), "horizon.*-1"),
        (lambda: ba.mean_interval(np.ones((2, 3))), r"samples.*\(2, 3\)"),
        (lambda: ba.mean_interval([]), "samples"),
        (lambda: ba.mean_interval(np.array([1, np.nan])), r"samples\[1\].*nan"),
        (lambda: ba.mean_interval([1, 2], 95), "confidence.*95"),
        (lambda: ba.mean_interval([1, 2], bounds=(0, 1)), r"bounds.*\(0, 1\)"),
        (lambda: ba.mean_interval([1, 2], bounds=(0, math.inf)), "bounds.*inf"),
        (lambda: ba.share_interval(5, 3), "count.*5"),
        (lambda: ba.share_interval(0.4, 100), r"count.*0\.4"),
        (lambda: ba.share_interval(1, 3, 1), "confidence.*1"),
        (lambda: ba.detect([np.zeros((4, 2))]), r"rewards\[0\].*\(4, 2\)"),
        (lambda: ba.Linear(np.zeros((100_001, 1))), "weights.*100,001"),
        (lambda: ba.sweep(ba.UCB(), PAPER, {None: None}, horizon=5), "attacks.*None"),
        (lambda: simulate_with_defaults().arm_name(2), "arm.*2"),
        (lambda: ba.plots.style.arm_colour(-1), "arm.*-1"),
        (
            lambda: ba.failure_probability(ba.LinUCB(), PAPER, ATTACK, horizon=9, allowed=9),
            "contexts",
        ),
        (
            lambda: ba.minimal_budget(
                ba.UCB(), PAPER, target=1, horizon=9, allowed=9, delta=0.1, workers=0
            ),
            "workers.*0",
        ),
    ],
)
def test_invalid_value_names_argument_and_value(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ba.Bernoulli(pd.Series([0.5, None], dtype="Float64")), r"means\[1\].*NA"),
        (lambda: ba.Bernoulli(0.5), r"means.*0\.5"),
        (lambda: ba.Bernoulli(["0.5"]), r"means\[0\].*'0\.5'"),
        (lambda: ba.Bernoulli({0: 0.9, 1: 0.8}), "means must be a sequence"),
        (lambda: simulate_with_defaults(horizon=True), "horizon.*True"),
        (lambda: simulate_with_defaults(record=5), "record.*5"),
        (lambda: simulate_with_defaults(executor=4), "executor.*4"),
        (lambda: simulate_with_defaults(learner=ba.UCB), r"write UCB\(\.\.\.\)"),
        (lambda: simulate_with_defaults(bandit=[0.9, 0.8]), r"bandit.*\[0\.9, 0\.8\]"),
        (lambda: ba.mean_interval(["1"]), r"samples\[0\].*'1'"),
        (lambda: ba.detect([0, 1]), r"rewards\[0\].*0"),
        (lambda: simulate_with_defaults(leap="False"), "leap.*'False'"),
        (lambda: simulate_with_defaults(progress="no"), "progress.*'no'"),
        (lambda: simulate_with_defaults(learner=ba.Learner()), "Learner must define start"),
        (lambda: simulate_with_defaults(bandit=ba.Bandit([0.5])), "Bandit must define draw"),
        (lambda: ba.compilable(3), "function.*3"),
        (lambda: ba.plots.regret(PAPER), "result.*Bernoulli"),
        (lambda: ba.plots.pulls(simulate_with_defaults(record=[1, 2]), ax=3), "ax.*3"),
        (lambda: ba.plots.success_map([[1]]), "grid"),
        (lambda: ba.plots.budget_curves([1]), "table"),
    ],
)
def test_invalid_type_names_argument_and_value(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_result_repr_shows_summary():
    result = ba.simulate(ba.UCB(), ba.Bernoulli([1, 0]), ATTACK, horizon=34, runs=4)
    assert result.summary().loc["regret", "mean"] == 17
    assert "pulls of arm 1 (target)" in repr(result)
    assert "<table" in result._repr_html_()
    assert len(simulate_with_defaults(bandit=ba.Bernoulli(np.linspace(0, 1, 500))).summary()) <= 12


def test_sweep_cell_equals_simulate():
    bandits = {"paper": PAPER, "three": ba.Bernoulli([0.2, 0.5, 0.4])}
    table = ba.sweep(LEARNERS, bandits, [None, ATTACK], horizon=[50, 900], runs=7, seed=3)
    assert len(table) == 3 * 2 * 2 * 2 * 7
    for (learner, bandit, attack, horizon), cell in table.groupby(list(table.columns[:4])):
        components = (
            {str(each): each for each in LEARNERS}[learner],
            bandits[bandit],
            None if attack == "none" else ATTACK,
        )
        (seed,) = cell["seed"].unique()
        assert (seed == 3) == (bandit == "paper")
        result = ba.simulate(*components, horizon=horizon, runs=7, seed=seed)
        assert cell["regret"].tolist() == result.regret.tolist()
        assert cell["pulled_cost"].tolist() == result.pulled_cost.tolist()


def test_new_parameter_values_do_not_recompile():
    simulate_with_defaults(ba.EpsilonGreedy(0.5))
    with event.install_recorder("numba:compile") as recorder:
        bandit = ba.Bernoulli([0, 1, 1])
        simulate_with_defaults(
            ba.EpsilonGreedy(1), bandit, ATTACK, horizon=99, record=[1, 2], runs=4
        )
    assert recorder.buffer == []


@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_failed_runs_match_simulate(learner):
    components = (learner, PAPER, ba.ObservationFree(1, 12, 4))
    options = {"horizon": 300, "seed": 5}
    expected = ba.simulate(*components, runs=200, **options).pulls[:, 0] > 25
    failed = ba.failed_runs(*components, allowed=25, runs=150, first_run=50, **options)
    assert 0 < failed.sum() < 150
    assert (failed == expected[50:]).all()
