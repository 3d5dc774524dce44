import subprocess
import sys

import pytest

from macc9.golden import Macc9Error
from macc9.golden.kernels import policy

SMALL_NETWORK = """
import sys
import numpy as np
from macc9.golden.layers import Convolution, MaxPool, Window
layer = Convolution(np.ones((16, 3, 3, 3), np.float32), np.ones(16, np.float32), Window.square(3, 1, 1))
MaxPool(Window.square(2, 2)).forward(layer.forward(np.ones((1, 3, 96, 96), np.float32)))
assert "numba" not in sys.modules
"""


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch, kernels_always):
    monkeypatch.delenv("MACC9_KERNELS")
    monkeypatch.setattr(policy, "_work_so_far", 0)


def test_a_small_network_does_not_import_numba():
    subprocess.run([sys.executable, "-c", SMALL_NETWORK], check=True)


def test_small_layers_add_up():
    choices = [policy.is_worth_compiling(policy.STARTING_NUMBA // 50, calls=0) for _ in range(52)]
    assert choices == [False] * 49 + [True] * 3


def test_a_big_layer_starts_the_kernels_for_good():
    assert [policy.is_worth_compiling(work, calls=0) for work in (1, policy.BIG_LAYER, 1)] == [
        False,
        True,
        True,
    ]


def test_expecting_much_work_starts_the_kernels():
    policy.expect_much_work()
    assert policy.is_worth_compiling(1, calls=1)


@pytest.mark.parametrize(("choice", "work", "expected"), [("Always ", 1, True), ("never", 10**12, False)])
def test_the_environment_decides(monkeypatch, choice, work, expected):
    monkeypatch.setenv("MACC9_KERNELS", choice)
    assert policy.is_worth_compiling(work, calls=1) is expected


def test_an_unknown_choice_is_refused(monkeypatch):
    monkeypatch.setenv("MACC9_KERNELS", "yes")
    with pytest.raises(Macc9Error, match="expected auto, always or never, found 'yes'"):
        policy.is_worth_compiling(1, calls=1)
