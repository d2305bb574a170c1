"""Time implementations side by side, and print Markdown tables."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import banditattack as ba

HORIZON = 50_000
TWO_ARM_MEANS = (0.9, 0.8)
TEN_ARM_MEANS = tuple(np.linspace(0.9, 0.45, 10))

#: Simulates the given number of work units, such as runs, and returns the round count.
Benchmark = Callable[[int], float]


def measure_rates(*benchmarks: Benchmark, seconds: float = 0.2, repeats: int = 5) -> list[float]:
    """Return each benchmark's median rounds per second. Interleaving them cancels drift."""
    sizes = []
    for benchmark in benchmarks:
        benchmark(1)  # Compiles.
        size = 1
        while (elapsed := min(time_call(benchmark, size)[0] for _ in range(2))) < seconds / 4:
            size *= 4
        sizes.append(max(1, round(size * seconds / elapsed)))
    timings = [[time_call(*pair) for pair in zip(benchmarks, sizes)] for _ in range(repeats)]
    return [
        statistics.median(rounds / elapsed for elapsed, rounds in samples)
        for samples in zip(*timings)
    ]


def time_call(function: Callable, *arguments: object) -> tuple[float, float]:
    start = time.perf_counter()
    value = function(*arguments)
    return time.perf_counter() - start, value


class ResourceUsage(NamedTuple):
    seconds: float
    megabytes: float


# A child's peak memory starts from its parent's, so a small launcher starts the measured process.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
child = subprocess.run([sys.executable, *sys.argv[1:]], capture_output=True, text=True)
assert child.returncode == 0, child.stderr
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_process(*arguments: object, **environment: str) -> ResourceUsage:
    """Return the time and peak memory of a new Python process with `arguments`."""
    command = [sys.executable, "-c", LAUNCHER_SCRIPT, *arguments]
    seconds, peak = subprocess.check_output(command, env=os.environ | environment).split()
    return ResourceUsage(
        float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def make_simulate_benchmark(
    learner, bandit, attack=None, horizon=HORIZON, workers=1, **options
) -> Benchmark:
    bandit = bandit if isinstance(bandit, ba.Bandit) else ba.Bernoulli(bandit)

    def run_benchmark(runs):
        ba.simulate(learner, bandit, attack, horizon=horizon, runs=runs, workers=workers, **options)
        return runs * horizon

    return run_benchmark


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row("---", *["---:"] * (len(columns) - 1))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_number(value: float) -> str:
    """Return at least three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_speedup(simulate_rate: float, reference_rate: float) -> str:
    """Return the speedup and, in brackets, `reference_rate` in million rounds per second."""
    return f"{format_ratio(simulate_rate / reference_rate)} ({format_number(reference_rate / 1e6)})"


def format_ratio(ratio: float) -> str:
    return format_number(ratio) + "×"
