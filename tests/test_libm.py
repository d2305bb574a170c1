"""Results do not depend on the last bit of the C library's exp, log, log1p, expm1 and lgamma."""

import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

import banditattack as ba

ROOT = Path(__file__).resolve().parents[1]
FUNCTION_NAMES = ("exp", "log", "log1p", "expm1", "lgamma")

# Every result that is not a short binary fraction moves to the next float, up or down.
WRAPPER_SOURCE = """
double NAME(double x) {
    static double (*next)(double);
    if (!next) next = dlsym(RTLD_NEXT, "NAME");
    double y = next(x);
    if (!isnormal(y) || y == (float)y) return y;
    union { double number; long bits; } result = {y};
    result.bits += result.bits & 2 ? 1 : -1;
    return result.number;
}
"""


class InterpretedBernoulli(ba.Bernoulli):
    compiled = False


def test_thompson_runs_ignore_last_bit(monkeypatch):
    def perturb(function):
        return lambda x: function(x) and math.nextafter(function(x), math.inf * (hash(x) % 2 - 0.5))

    def simulate(cls):
        return ba.simulate(ba.ThompsonSampling(), cls([0.9, 0.8]), horizon=10**8, runs=20).pulls

    expected = simulate(ba.Bernoulli)
    for name in FUNCTION_NAMES:
        monkeypatch.setattr(math, name, perturb(getattr(math, name)))
    assert (simulate(InterpretedBernoulli) == expected).all()


@pytest.mark.libm
def test_chapters_ignore_last_bit(tmp_path):
    source, library = tmp_path / "libm.c", tmp_path / "libm.so"
    header = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <math.h>\n"
    source.write_text(header + "".join(WRAPPER_SOURCE.replace("NAME", n) for n in FUNCTION_NAMES))
    subprocess.run(["cc", "-shared", "-fPIC", "-O2", "-o", library, source, "-ldl"], check=True)
    options = {"env": os.environ | {"LD_PRELOAD": str(library)}, "cwd": ROOT, "text": True}

    probe = [sys.executable, "-c", "import math; print(math.exp(1))"]
    assert float(subprocess.check_output(probe, **options)) != math.exp(1)
    paths = os.environ.get("NOTEBOOKS", "book/bandits/primer.ipynb").split()
    subprocess.run([sys.executable, "-m", "pytest", "-q", *paths], check=True, **options)
