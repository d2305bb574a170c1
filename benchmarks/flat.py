"""The baseline: a specialised loop for each learner under Algorithm 1.

Each is one Numba function with the same fast generator as the package's. It draws only the
pulled arm's reward, updates only the pulled arm's score, and keeps no costs or records.
"""

import math

import numba
import numpy as np


@numba.njit(error_model="numpy")
def simulate_ucb(means, target, c1, c2, horizon, runs, rng):
    arms, log_horizon = len(means), math.log(horizon)
    all_pulls = np.zeros((runs, arms))
    for run in range(runs):
        pulls, wins, scores = np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(horizon):
            arm = t
            if t >= arms:
                arm, max_score, tie_count = 0, scores[0], 1
                for other in range(1, arms):
                    if scores[other] > max_score:
                        arm, max_score, tie_count = other, scores[other], 1
                    elif scores[other] == max_score:
                        tie_count += 1
                        if rng.random() * tie_count < 1:
                            arm = other
            if t >= c1 + c2:
                wins[arm] += rng.random() < means[arm]
            else:
                wins[arm] += t >= c1 and arm == target
            pulls[arm] += 1
            scores[arm] = wins[arm] / pulls[arm] + math.sqrt(log_horizon / pulls[arm])
        all_pulls[run] = pulls
    return all_pulls


@numba.njit(error_model="numpy")
def simulate_epsilon_greedy(means, target, c1, c2, horizon, runs, rng, epsilon=0.01):
    arms = len(means)
    all_pulls = np.zeros((runs, arms))
    for run in range(runs):
        pulls, wins, scores = np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(horizon):
            if rng.random() < epsilon:
                arm = int(rng.random() * arms)
            else:
                arm, max_score, tie_count = 0, scores[0], 1
                for other in range(1, arms):
                    if scores[other] > max_score:
                        arm, max_score, tie_count = other, scores[other], 1
                    elif scores[other] == max_score:
                        tie_count += 1
                        if rng.random() * tie_count < 1:
                            arm = other
            if t >= c1 + c2:
                wins[arm] += rng.random() < means[arm]
            else:
                wins[arm] += t >= c1 and arm == target
            pulls[arm] += 1
            scores[arm] = wins[arm] / pulls[arm]
        all_pulls[run] = pulls
    return all_pulls


@numba.njit(error_model="numpy")
def simulate_thompson(means, target, c1, c2, horizon, runs, rng):
    arms = len(means)
    all_pulls = np.zeros((runs, arms))
    for run in range(runs):
        a, b = np.ones(arms), np.ones(arms)
        for t in range(horizon):
            arm, max_score = 0, -1.0
            for other in range(arms):
                theta = rng.beta(a[other], b[other])
                if theta > max_score:
                    arm, max_score = other, theta
            reward = rng.random() < means[arm] if t >= c1 + c2 else t >= c1 and arm == target
            a[arm] += reward
            b[arm] += 1 - reward
        for arm in range(arms):
            all_pulls[run, arm] = a[arm] + b[arm] - 2
    return all_pulls
