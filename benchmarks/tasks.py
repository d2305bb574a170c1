"""Whole tasks, each in a new process with its machine code cached, on every core."""

import tempfile
from pathlib import Path

import duckdb

from benchmarks.timing import measure_process, print_heading, print_row

PROBLEM = "ba.Bernoulli([0.9, 0.8]), horizon=50_000, allowed=40"
CALLS = {
    "`failure_probability`, UCB, budget (33, 7)": (
        f"ba.failure_probability(ba.UCB(), {PROBLEM}, attack=ba.ObservationFree(1, 33, 7))"
    ),
    "`failure_probability`, Thompson, budget (34, 66)": (
        f"ba.failure_probability(ba.ThompsonSampling(), {PROBLEM}, "
        "attack=ba.ObservationFree(1, 34, 66))"
    ),
    "`minimal_budget`, UCB, δ = 1/T": (
        f"ba.minimal_budget(ba.UCB(), {PROBLEM}, target=1, delta=2e-5)"
    ),
}
FORMATS = {
    "CSV": ("csv", ""),
    "CSV, all quoted": ("csv", "(FORCE_QUOTE *)"),
    "Parquet": ("parquet", ""),
}


def measure_task(name, *arguments):
    """Print the median of three runs, which excludes one that has to compile."""
    fastest, usage, slowest = sorted(measure_process(*arguments) for _ in range(3))
    spread = f"{fastest.seconds:.1f} to {slowest.seconds:.1f}"
    print_row(name, f"{usage.seconds:.1f} ({spread})", f"{usage.megabytes:,.0f}")


def write_log(path, row_count, options):
    duckdb.sql(
        f"""COPY (SELECT TIMESTAMP '2026-01-01' + to_seconds(i) AS timestamp,
                         'banner ' || hash(i) % 5 AS arm, (hash(-i) % 100 = 0)::INT AS clicked
                  FROM range({row_count}) AS rows(i)) TO '{path}' {options}"""
    )


if __name__ == "__main__":
    print_heading("Whole tasks", "", "seconds", "peak MB")
    for name, call in CALLS.items():
        measure_task(name, "-c", f"import banditattack as ba; {call}")
    audit_arguments = ("-m", "banditattack", "audit")
    measure_task("Audit: five arms near 1%, 100,000 rounds", *audit_arguments, "--example")
    with tempfile.TemporaryDirectory() as temp_directory:
        usage = measure_process(*audit_arguments, "--example", NUMBA_CACHE_DIR=temp_directory)
        print_row(
            "The same, compiling as on a first run",
            f"{usage.seconds:.1f}",
            f"{usage.megabytes:,.0f}",
        )
        for row_count, format_name in [
            (10**6, "CSV"),
            *((10**7, format_name) for format_name in FORMATS),
        ]:
            suffix, options = FORMATS[format_name]
            log_path = Path(temp_directory, f"log.{suffix}")
            write_log(log_path, row_count, options)
            measure_task(
                f"Read a log of {row_count:,} rows, {format_name}",
                *audit_arguments,
                log_path,
                "--dry-run",
            )
