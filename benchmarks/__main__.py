"""Run the named benchmarks, or all of them, each in a process of its own."""

import os
import platform
import subprocess
import sys

# Each benchmark's module, and whether it is pinned to one core to exclude multithreading.
SECTIONS = {
    "flat": ("against_flat", True),
    "libraries": ("against_libraries", True),
    "jax": ("against_jax", True),
    "system": ("system", False),
    "tasks": ("tasks", False),
}


def pin_to_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


names = sys.argv[1:] or list(SECTIONS)
if unknown := set(names) - set(SECTIONS):
    sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(SECTIONS)}.")
print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
for module, single_core in map(SECTIONS.get, names):
    sys.stdout.flush()
    command = [sys.executable, "-m", f"benchmarks.{module}"]
    subprocess.run(command, check=True, preexec_fn=pin_to_one_core if single_core else None)
