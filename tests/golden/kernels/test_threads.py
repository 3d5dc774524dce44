import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.kernels.threads import run_together, thread_count
from macc9.golden.layers import Convolution, Window
from support.kernel_cases import assert_same_bits, random_floats

VARIABLES = ("MACC9_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
HUNG_SECONDS = 120


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("MACC9_THREADS", "2")


def layer_and_input(seed):
    rng = np.random.default_rng(seed)
    layer = Convolution(random_floats(rng, (32, 16, 3, 3)), random_floats(rng, 32), Window.square(3, 1, 1))
    return layer, random_floats(rng, (1, 16, 48 + seed, 48))


def on_two_threads(function):
    both_started = threading.Barrier(2, timeout=HUNG_SECONDS)
    return run_together(lambda: (both_started.wait(), function())[1], 2)


def convolve_with_a_live_worker(seed):
    assert len(set(on_two_threads(threading.get_ident))) == 2
    layer, x = layer_and_input(seed)
    return layer.forward(x)


@pytest.mark.parametrize(
    ("values", "expected"), [((" 5", "3", "4"), 5), (("", "3", "4"), 3), (("", "many", "4"), 4)]
)
def test_the_nearest_limit_counts(monkeypatch, values, expected):
    for name, value in zip(VARIABLES, values, strict=True):
        monkeypatch.setenv(name, value)
    assert thread_count() == expected


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5", "100000"])
def test_a_bad_thread_count_is_refused(monkeypatch, text):
    monkeypatch.setenv("MACC9_THREADS", text)
    with pytest.raises(Macc9Error, match=f"MACC9_THREADS: expected a number from 1 to 1024, found '{text}'"):
        thread_count()


def test_workers_keep_the_error_state_of_the_caller():
    with np.errstate(over="ignore"):
        assert on_two_threads(lambda: np.geterr()["over"]) == ["ignore", "ignore"]


def test_several_threads_may_convolve_at_once():
    cases = [layer_and_input(seed) for seed in range(4)]
    expected = [layer.reference(x) for layer, x in cases]
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda case: case[0].forward(case[1]), cases * 10))
    for found, wanted in zip(results, expected * 10, strict=True):
        assert_same_bits(found, wanted)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_workers_of_its_own():
    expected = convolve_with_a_live_worker(0)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_same_bits(child.apply_async(convolve_with_a_live_worker, (0,)).get(2 * HUNG_SECONDS), expected)
