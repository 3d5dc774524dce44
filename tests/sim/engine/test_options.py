"""Depthwise jobs, kept inputs and the scan in quads, on engines that start from random registers."""

from dataclasses import replace

import numpy as np
import pytest

from macc9.golden.layers import Window
from macc9.hw.compiler import predict_cycles
from macc9.hw.spec.command import command_layout
from support.engines import (
    ALL_OPTIONS,
    BANKED,
    FLOAT,
    PAIRED,
    check,
    connected_case,
    convolution_case,
    pool_case,
    random_layer,
    small_bench,
)

BANKED_PAIRS = replace(PAIRED, pes=18, ways=2, **ALL_OPTIONS)
BANKED_FLOAT = replace(FLOAT, ways=2, **ALL_OPTIONS)
every_engine = pytest.mark.parametrize(
    "config", [BANKED, BANKED_PAIRS, BANKED_FLOAT], ids=["int8", "paired", "float"]
)
with_and_without_stalls = pytest.mark.parametrize("stall", [0, 0.6])
square = Window.square
SAME_STRIDE_2 = Window((3, 3), (2, 2), (0, 0), (1, 1))
TALL = Window((10, 4), (2, 2), (4, 1), (5, 1))

# The input's shape, and the window.
DEPTHWISE = [
    ((13, 11, 13), square(3, 1, 1)),
    ((2, 1, 1), square(3, 1, 1)),
    ((7, 12, 10), SAME_STRIDE_2),
    ((5, 9, 8), square(5, 1, 2)),
    ((3, 7, 7), square(3, 1, 2, 2)),
    ((9, 5, 5), Window()),
    ((6, 9, 5), Window((9, 5))),
    ((2, 8, 5, 6), square(3, 1, 1)),
]
POOLS = [((11, 7, 7), square(3, 1, 1)), ((3, 9, 9), Window((2, 2), pad_after=(1, 1)))]
# The input's shape, the filters and the window.
KEPT = [
    ((64, 5, 5), 19, Window()),
    ((29, 13, 11), 13, Window()),
    ((4, 6, 6), 14, Window()),
    ((2, 10, 12, 12), 13, square(1, 2)),
    ((4, 12, 10), 13, SAME_STRIDE_2),
    ((1, 19, 10), 13, TALL),
]
POOLED = [
    ((3, 12, 12), 7, square(3, 1, 1)),
    ((2, 11, 13), 13, square(3, 1, 1)),
    ((20, 6, 6), 13, Window()),
    ((2, 2, 2), 1, square(3, 1, 1)),
    ((1, 19, 10), 2, TALL),
    ((2, 12, 9), 2, Window((3, 2), (1, 2), (2, 0), (1, 1), (2, 1))),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def flags(jobs, config, name):
    return [command_layout(config).from_bits(job.command)[name] for job in jobs]


def depthwise_case(rng, config, shape, window):
    return convolution_case(rng, config, shape, shape[-3], window, shape[-3])


@pytest.mark.slow
@every_engine
@with_and_without_stalls
def test_depthwise_layers_and_pools_use_every_window(config, stall, rng):
    cases = [depthwise_case(rng, config, *case) for case in DEPTHWISE]
    cases += [pool_case(rng, config, *case) for case in POOLS]
    jobs, _ = check(small_bench(config), cases, stall=stall)
    assert all(flags(jobs, config, "depthwise"))
    assert max(job.output.count for job in jobs) == config.windows


@every_engine
def test_rows_too_long_for_a_section_take_a_channel_a_job(config, rng):
    jobs, _ = check(small_bench(config), [depthwise_case(rng, config, (3, 4, 70), square(3, 1, 1))])
    assert not any(flags(jobs, config, "depthwise"))


@every_engine
@with_and_without_stalls
def test_a_kept_input_serves_every_block_of_filters(config, stall, rng):
    cases = [convolution_case(rng, config, *case) for case in KEPT]
    jobs, _ = check(small_bench(config), [*cases, connected_case(rng, config, (1, 70), 13)], stall=stall)
    assert sum(flags(jobs, config, "reuse_input")) >= len(jobs) // 2


@every_engine
@with_and_without_stalls
def test_a_pool_on_the_way_out(config, stall, rng):
    cases = [convolution_case(rng, config, *case) for case in POOLED]
    check(small_bench(config), cases, pooled=True, stall=stall)


@every_engine
@pytest.mark.parametrize(("seed", "stall"), [(1, 0), (2, 0.3)])
def test_any_job_may_follow_any_other(config, seed, stall):
    rng = np.random.default_rng(seed)
    cases = [random_layer(rng, config) for _ in range(5)]
    cases += [depthwise_case(rng, config, *case) for case in DEPTHWISE[:3]]
    cases += [convolution_case(rng, config, *case) for case in KEPT[:3]]
    check(small_bench(config), [cases[n] for n in rng.permutation(len(cases))], stall=stall, seed=seed)


def test_a_1x1_layer_keeps_three_lanes_busy_on_one_bus(rng):
    operation, x = convolution_case(rng, BANKED_PAIRS, (108, 8, 8), 120, Window())
    _, clocks = check(small_bench(BANKED_PAIRS), [(operation, x)])
    assert operation.macs(x.shape) / (clocks * BANKED_PAIRS.multipliers) > 0.85


def test_a_depthwise_layer_gives_several_outputs_a_clock(rng):
    operation, x = depthwise_case(rng, BANKED, (64, 8, 8), square(3, 1, 1))
    _, clocks = check(small_bench(BANKED), [(operation, x)])
    assert x.size / clocks > 3


@every_engine
def test_the_clocks_are_as_predicted(config, rng):
    for case in (
        depthwise_case(rng, config, (40, 9, 9), square(3, 1, 1)),
        depthwise_case(rng, config, (60, 3, 3), square(3, 1, 1)),
        convolution_case(rng, config, (60, 12, 12), 30, Window()),
        convolution_case(rng, config, (60, 3, 3), 60, Window()),
    ):
        jobs, clocks = check(small_bench(config), [case])
        assert clocks == pytest.approx(predict_cycles(jobs, config), rel=0.03)
