"""An edit takes effect at the next call, wherever the runs are simulated."""

import contextlib
import importlib
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from distributed import Client
from numba.core import event

import banditattack as ba

BANDIT = ba.Bernoulli([0.5] * 8)
SOURCE = """
import numpy as np
import banditattack as ba
import edited_settings

OFFSET = 0
ARRAY = np.zeros(1, np.int64)

@ba.compilable
def get_inner():
    return OFFSET + ARRAY[0]

@ba.compilable
def get_outer():
    return get_inner() + edited_settings.OFFSET

class Learner(ba.MeanBased):
    constant = 0

    def choose(self, state, t, context, rng):
        return get_outer() + self.constant
"""


@pytest.fixture(params=["threads", "fork", "dask", "dask in this process"])
def executor(request):
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with contextlib.ExitStack() as stack:
        if request.param == "threads":
            yield None
        elif request.param == "fork":
            yield stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("fork")))
        else:
            options |= {"host": "127.0.0.1", "protocol": "tcp"}
            client = Client(processes=request.param == "dask", **options)
            yield stack.enter_context(client).get_executor()


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "edited_module.py").write_text(SOURCE)
    (tmp_path / "edited_settings.py").write_text("OFFSET = 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("edited_module")
    del sys.modules["edited_module"], sys.modules["edited_settings"]


def get_chosen_arm(learner, executor=None):
    return ba.simulate(learner, BANDIT, horizon=10, executor=executor).pulls.argmax()


def test_edited_global_takes_effect(module, executor):
    assert get_chosen_arm(module.Learner(), executor) == 0
    module.OFFSET = module.ARRAY[0] = module.edited_settings.OFFSET = module.Learner.constant = 1
    assert get_chosen_arm(module.Learner(), executor) == 4


def test_each_kind_of_edit_recompiles_and_nothing_else_does(module):
    learner = module.Learner()
    assert get_chosen_arm(learner) == 0
    module.ARRAY[0] = 1
    assert get_chosen_arm(learner) == 1
    module.edited_settings.OFFSET = 2
    assert get_chosen_arm(learner) == 3
    module.get_inner = ba.compilable(lambda: 4)
    assert get_chosen_arm(learner) == 6
    with event.install_recorder("numba:compile") as recorder:
        module.Learner.constant = 1
        module.constant = np.zeros(3)  # It shares only its name with an attribute.
        assert get_chosen_arm(learner) == 7
        module.edited_settings.OFFSET = 0
        assert get_chosen_arm(importlib.reload(module).Learner()) == 0
    assert recorder.buffer == []


def test_patched_builtin_takes_effect_until_undone(monkeypatch):
    def simulate(executor=None):
        return ba.simulate(ba.UCB(), ba.Bernoulli([1, 0]), horizon=1000, executor=executor).pulls

    expected = simulate()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert (simulate(pool) == expected).all()
        with monkeypatch.context() as patch:
            patch.setattr(ba.UCB, "score", lambda self, mean, pulls, log_horizon: 1 / pulls)
            assert simulate().tolist() == [[500, 500]]
            with pytest.raises(ValueError, match="patches"):
                simulate(pool)
    assert (simulate() == expected).all()
