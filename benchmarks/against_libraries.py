"""`ba.simulate` against bandit libraries, and `External` against a bare Python loop."""

import random

import numpy as np
import pymab
import river.bandit
import river.proba
from mabwiser.mab import MAB, LearningPolicy
from pymab import policies

import banditattack as ba
from benchmarks.timing import (
    TEN_ARM_MEANS,
    TWO_ARM_MEANS,
    format_number,
    format_ratio,
    format_speedup,
    make_simulate_benchmark,
    measure_rates,
    print_heading,
    print_row,
)

# The libraries' cost per round does not depend on the horizon, so they simulate shorter runs.
SHORT_HORIZON = 2_000

# The package's learner, then the closest policy of river and of pymab, where there is one.
LEARNERS = {
    "UCB": (ba.UCB(), lambda: river.bandit.UCB(1, seed=0), policies.UCBPolicy),
    "UCB1": (ba.UCB1(), lambda: river.bandit.UCB(1, seed=0), policies.UCBPolicy),
    "KL-UCB": (ba.KLUCB(), None, policies.KLUCBPolicy),
    "ε-greedy": (
        ba.EpsilonGreedy(0.01),
        lambda: river.bandit.EpsilonGreedy(0.01, seed=0),
        lambda n_arms: policies.EpsilonGreedyPolicy(n_arms=n_arms, epsilon=0.01),
    ),
    "annealed": (
        ba.AnnealedEpsilonGreedy(),
        lambda: river.bandit.EpsilonGreedy(1, decay=0.001, seed=0),
        policies.DecayingEpsilonGreedyPolicy,
    ),
    "Thompson": (
        ba.ThompsonSampling(),
        lambda: river.bandit.ThompsonSampling(river.proba.Beta(), seed=0),
        policies.BernoulliThompsonSamplingPolicy,
    ),
    "EXP3": (ba.EXP3(), lambda: river.bandit.Exp3(0.01, seed=0), policies.EXP3Policy),
}


class RiverAdapter:
    def __init__(self, policy, arms):
        self.policy, self.arms = policy, list(range(arms))
        self.update = policy.update

    def choose(self):
        return self.policy.pull(self.arms)


class RoundRobin:
    """A policy of negligible cost, so that only the loop around it is timed."""

    def __init__(self, arms):
        self.arms, self.update_count = arms, 0

    def choose(self):
        return self.update_count % self.arms

    def update(self, arm, reward):
        self.update_count += 1


def make_python_benchmark(make_policy, means):
    def run_benchmark(runs):
        sample_uniform = random.Random(0).random
        for _ in range(runs):
            policy = make_policy(len(means))
            for _ in range(SHORT_HORIZON):
                arm = policy.choose()
                policy.update(arm, float(sample_uniform() < means[arm]))
        return runs * SHORT_HORIZON

    return run_benchmark


def make_river_benchmark(make_policy, means):
    return make_python_benchmark(lambda arms: RiverAdapter(make_policy(), arms), means)


def make_pymab_benchmark(make_policy, means):
    def run_benchmark(runs):
        pymab.Experiment(
            environment=pymab.BanditEnvironment(means, reward_model=pymab.BernoulliReward()),
            policies={"policy": make_policy(n_arms=len(means))},
            config=pymab.ExperimentConfig(SHORT_HORIZON, n_replicates=runs, seed=0, backend="rust"),
        ).run()
        return runs * SHORT_HORIZON

    return run_benchmark


def make_mabwiser_benchmark(policy, weights, rounds=50):
    arms, features = weights.shape

    def run_benchmark(runs):
        rng = np.random.default_rng(0)
        model = MAB(list(range(arms)), policy, seed=0)
        model.fit(list(range(arms)), [0] * arms, rng.dirichlet(np.ones(features), arms))
        for context in rng.dirichlet(np.ones(features), (runs * rounds, 1)):
            arm = model.predict(context)
            model.partial_fit([arm], [float(rng.random() < context[0] @ weights[arm])], context)
        return runs * rounds

    return run_benchmark


def benchmark_non_contextual():
    title = "Libraries (in brackets, the library's million rounds a second)"
    print_heading(title, "", "river, 2 arms", "river, 10", "pymab, 2 arms", "pymab, 10")
    for name, (learner, make_river_policy, make_pymab_policy) in LEARNERS.items():
        cells = [
            format_speedup(
                *measure_rates(
                    make_simulate_benchmark(learner, means),
                    make_benchmark(make_policy, means),
                    repeats=3,
                )
            )
            if make_policy
            else "–"
            for make_benchmark, make_policy in [
                (make_river_benchmark, make_river_policy),
                (make_pymab_benchmark, make_pymab_policy),
            ]
            for means in (TWO_ARM_MEANS, TEN_ARM_MEANS)
        ]
        print_row(name, *cells)


def benchmark_contextual():
    print_heading(
        "MABWiser, 5 features (in brackets, its million rounds a second)", "", "2 arms", "10"
    )
    for name, learner, policy in [
        ("LinUCB", ba.LinUCB(), LearningPolicy.LinUCB()),
        ("linear Thompson", ba.LinearThompsonSampling(), LearningPolicy.LinTS(alpha=0.5)),
    ]:
        weight_matrices = [np.random.default_rng(0).random((arms, 5)) for arms in (2, 10)]
        pairs = [
            (
                make_simulate_benchmark(learner, ba.Linear(weights)),
                make_mabwiser_benchmark(policy, weights),
            )
            for weights in weight_matrices
        ]
        print_row(name, *(format_speedup(*measure_rates(*pair, repeats=3)) for pair in pairs))


def benchmark_external():
    print_heading("`External`'s time over a bare Python loop's", "", "2 arms", "10")
    for name, make_policy in {
        "river's UCB": lambda arms: RiverAdapter(LEARNERS["UCB"][1](), arms),
        "river's Thompson": lambda arms: RiverAdapter(LEARNERS["Thompson"][1](), arms),
        "an object that does nothing": RoundRobin,
    }.items():
        learner = ba.External(lambda arms, horizon, rng, make_policy=make_policy: make_policy(arms))
        cells = []
        for means in (TWO_ARM_MEANS, TEN_ARM_MEANS):
            python_benchmark = make_python_benchmark(make_policy, means)
            external_rate, python_rate = measure_rates(
                make_simulate_benchmark(learner, means, horizon=SHORT_HORIZON),
                python_benchmark,
                repeats=3,
            )
            cells.append(format_ratio(python_rate / external_rate))
        print_row(name, *cells)


def benchmark_unmatched_learners():
    print_heading(
        "Learners that these libraries lack (million rounds a second)", "", "2 arms", "10"
    )
    for learner in (
        ba.ExploreThenCommit(1000),
        ba.RobustUCB(100),
        ba.BARBAR(),
        ba.EliminationRace(),
    ):
        speeds = measure_rates(
            *(make_simulate_benchmark(learner, means) for means in (TWO_ARM_MEANS, TEN_ARM_MEANS)),
            repeats=3,
        )
        print_row(f"`{type(learner).__name__}`", *(format_number(speed / 1e6) for speed in speeds))


if __name__ == "__main__":
    benchmark_non_contextual()
    benchmark_contextual()
    benchmark_external()
    benchmark_unmatched_learners()
