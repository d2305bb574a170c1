"""Cores, memory, start-up and Ctrl-C."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time

import banditattack as ba
from benchmarks.timing import (
    TEN_ARM_MEANS,
    TWO_ARM_MEANS,
    format_number,
    format_ratio,
    make_simulate_benchmark,
    measure_process,
    measure_rates,
    print_heading,
    print_row,
    time_call,
)


def build_script(learner="UCB", horizon=100):
    call = f"ba.simulate(ba.{learner}(), ba.Bernoulli({TWO_ARM_MEANS}), horizon={horizon})"
    return f"import banditattack as ba; {call}"


def measure_worker_scaling():
    for name, learner in [("UCB", ba.UCB()), ("Thompson", ba.ThompsonSampling())]:
        one_worker_rate, two_worker_rate = measure_rates(
            *(
                make_simulate_benchmark(learner, TEN_ARM_MEANS, workers=worker_count)
                for worker_count in (1, 2)
            ),
            seconds=1,
        )
        print_row(
            f"Two workers against one, {name} on ten arms",
            format_ratio(two_worker_rate / one_worker_rate),
        )


def measure_startup():
    cold_seconds, cached_seconds = [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache_directory:
            for seconds in (cold_seconds, cached_seconds):
                seconds.append(
                    measure_process("-c", build_script(), NUMBA_CACHE_DIR=cache_directory).seconds
                )
    print_row(
        "Import and a first result, the first time", f"{statistics.median(cold_seconds):.1f} s"
    )
    print_row("The same, once cached", f"{statistics.median(cached_seconds):.2f} s")


def measure_memory():
    measure_process("-c", build_script())  # Fills the cache: compiling uses the most memory.
    short_megabytes, long_megabytes = (
        measure_process("-c", build_script(horizon=horizon)).megabytes for horizon in (10**5, 10**9)
    )
    print_row(
        "Peak memory at T = 10⁹ and at T = 10⁵",
        f"{long_megabytes:.0f} and {short_megabytes:.0f} MB",
    )


def measure_call_overhead():
    def run_small_simulation():
        return ba.simulate(ba.UCB(), ba.Bernoulli(TWO_ARM_MEANS), horizon=100)

    seconds = statistics.median(time_call(run_small_simulation)[0] for _ in range(1000))
    print_row("A small call: 100 rounds, one run", f"{format_number(1000 * seconds)} ms")


def measure_interrupt_latency():
    code = f"{build_script('EXP3')}; print(flush=True); {build_script('EXP3', 10**10)}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        child.stdout.readline()
        time.sleep(1)
        os.kill(child.pid, signal.SIGINT)
        print_row("From Ctrl-C to exit, inside one long run", f"{time_call(child.wait)[0]:.2f} s")


if __name__ == "__main__":
    print_heading("Cores, memory and start-up", "", "measured")
    for measure in (
        measure_worker_scaling,
        measure_memory,
        measure_startup,
        measure_call_overhead,
        measure_interrupt_latency,
    ):
        measure()
