"""Every kind of layer on three small engines, which start from random registers and memories."""

from dataclasses import replace

import numpy as np
import pytest

from macc9.golden.layers import Activation, BatchNorm, Window
from macc9.sim.engine import join_runs, layer_cycles, run_piece, split_layer
from support.cases import assert_same_bits
from support.engines import (
    FLOAT,
    INT8,
    PAIRED,
    as_layer,
    check,
    connected_case,
    convolution_case,
    limit_cases,
    pool_case,
    random_layer,
    run_layer,
    short_exam,
    small_bench,
    special_float_cases,
    sprinkled,
)

every_engine = pytest.mark.parametrize("config", [FLOAT, INT8, PAIRED], ids=["float", "int8", "paired"])
square = Window.square

# The input's shape, the filters, the window and the groups.
CONVOLUTIONS = {
    "odd sizes": ((5, 11, 13), 7, square(3, 1, 1)),
    "a 1x1 map": ((4, 1, 1), 3, square(3, 1, 1)),
    "one row": ((2, 1, 19), 2, square(3, 1, 1)),
    "one column": ((2, 19, 1), 2, square(3, 1, 1)),
    "one channel, one filter": ((1, 9, 9), 1, square(3, 1, 1)),
    "stride 2": ((3, 12, 11), 4, square(3, 2, 1)),
    "a stride above the kernel": ((2, 13, 13), 2, square(2, 3)),
    "no padding": ((2, 7, 8), 3, square(3)),
    "padding wider than the kernel": ((2, 3, 4), 2, square(3, 1, 4)),
    "padding on one side": ((2, 8, 8), 2, Window((3, 3), (2, 2), (0, 0), (1, 1))),
    "depthwise": ((6, 7, 7), 6, square(3, 1, 1), 6),
    "depthwise 5x5, stride 2": ((3, 9, 10), 3, square(5, 2, 2), 3),
    "two filters a channel": ((3, 5, 5), 6, square(3, 1, 1), 3),
    "grouped": ((8, 6, 5), 14, square(3, 1, 1), 2),
    "5x5": ((3, 9, 8), 3, square(5, 1, 2)),
    "7x7, stride 2": ((3, 15, 14), 2, square(7, 2, 3)),
    "11x11, stride 4": ((1, 15, 15), 2, square(11, 4)),
    "1x7": ((2, 5, 9), 2, Window((1, 7), pad_before=(0, 3), pad_after=(0, 3))),
    "dilated": ((2, 10, 10), 2, square(3, 1, 3, 3)),
    "1x1 on nine channels": ((9, 5, 5), 3, Window()),
    "1x1 on 29 channels": ((29, 9, 9), 6, Window()),
    "1x1, padded and strided": ((10, 7, 7), 2, square(1, 2, 1)),
    "1x1, grouped": ((20, 4, 4), 4, Window(), 2),
    "a batch": ((3, 2, 5, 5), 3, square(3, 1, 1)),
}
POOLS = {
    "2x2/2": ((3, 12, 12), square(2, 2)),
    "Darknet's 2x2/2 on an odd size": ((4, 13, 11), Window((2, 2), (2, 2), pad_after=(1, 1))),
    "Darknet's 2x2/1": ((2, 13, 13), Window((2, 2), pad_after=(1, 1))),
    "Darknet's 3x3/2": ((2, 12, 13), square(3, 2, 1)),
    "Caffe's 3x3/2, rounded up": ((5, 12, 14), Window((3, 3), (2, 2), pad_after=(1, 1))),
    "Caffe's padded 3x3/2, rounded up": ((2, 12, 12), Window((3, 3), (2, 2), (1, 1), (2, 2))),
    "1x3": ((1, 4, 9), Window((1, 3), (1, 2))),
    "a 1x1 map": ((7, 1, 1), Window((2, 2), pad_after=(1, 1))),
}
# The input's shape with its batch axis, and the outputs.
CONNECTED = [((1, 3, 4, 5), 7), ((2, 37), 3), ((1, 12, 1, 1), 5), ((1, 1, 17, 17), 2)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@every_engine
@pytest.mark.parametrize("stall", [0, 0.5])
def test_convolutions_pools_and_connected_layers(config, stall, rng):
    cases = [convolution_case(rng, config, *case) for case in CONVOLUTIONS.values()]
    cases += [pool_case(rng, config, *case) for case in POOLS.values()]
    cases += [connected_case(rng, config, *case) for case in CONNECTED]
    check(small_bench(config), [cases[index] for index in rng.permutation(len(cases))], stall=stall)


@every_engine
@pytest.mark.parametrize(("seed", "stall"), [(1, 0), (2, 0.2), (3, 0.9)])
def test_random_layers(config, seed, stall):
    rng = np.random.default_rng(seed)
    check(small_bench(config), [random_layer(rng, config) for _ in range(6)], stall=stall, seed=seed)


@pytest.mark.slow
@every_engine
def test_many_random_layers(config):
    for seed in range(4, 7):
        rng = np.random.default_rng(seed)
        check(small_bench(config), [random_layer(rng, config) for _ in range(30)], stall=0.1, seed=seed)


@every_engine
def test_any_initial_state(config):
    for seed in range(10, 13):
        check(small_bench(config), short_exam(config), seed=seed)


def test_nan_infinities_subnormals_and_signed_zeros():
    cases = [case for seed in range(10) for case in special_float_cases(np.random.default_rng(seed), FLOAT)]
    with np.errstate(all="ignore"):
        values = np.concatenate([operation.reference(x).ravel() for operation, x in cases])
    subnormal = (values != 0) & (np.abs(values) < np.finfo(np.float32).tiny)
    for kind in (
        np.isnan(values),
        values == np.inf,
        values == -np.inf,
        subnormal,
        np.signbit(values[values == 0]),
    ):
        assert kind.any()
    check(small_bench(FLOAT), cases)


def test_both_orders_of_the_sum(rng):
    direct = [convolution_case(rng, FLOAT, (4, 7, 7), 3, square(size, 1, 1)) for size in (2, 3, 5)]
    gemm = [(replace(operation, order="gemm"), x) for operation, x in direct]
    assert not np.array_equal(direct[1][0].reference(direct[1][1]), gemm[1][0].reference(gemm[1][1]))
    check(small_bench(FLOAT), direct + gemm)


def test_activations(rng):
    activations = [
        *map(Activation.named, ("linear", "leaky", "relu", "relu6")),
        Activation("relu", -0.0),
        Activation("leaky", float(np.float32(0.1))),
        Activation("prelu", np.float32([0.25, -1.5, 0])),
    ]
    operation, x = convolution_case(rng, FLOAT, (1, 12, 12), 3, Window())
    x, unbiased = sprinkled(rng, 8 * x, 0.2), replace(operation, bias=np.zeros(3, np.float32))
    cases = [(replace(each, activation=kind), x) for kind in activations for each in (operation, unbiased)]
    check(small_bench(FLOAT), cases)


def test_the_host_finishes_what_the_engine_cannot(rng):
    operation, x = convolution_case(rng, FLOAT, (2, 5, 5), 3, square(3))
    norm = BatchNorm(*rng.uniform(0.5, 2, (3, 3)).astype(np.float32))
    for changes in ({"activation": Activation.named("mish")}, {"norm": norm, "fuse_norm": False}):
        changed = replace(operation, **changes)
        run = run_layer(small_bench(FLOAT), changed, x)
        assert_same_bits(run.output, changed.reference(x))


@pytest.mark.parametrize("config", [INT8, PAIRED], ids=["int8", "paired"])
def test_the_most_negative_codes_and_both_saturation_limits(config):
    cases = limit_cases(config)
    operation, x = cases[0]
    assert (x == -128).all() and (operation.weights[0] == -128).all()
    assert {-128, 127} <= set(operation.reference(x).ravel().tolist())
    check(small_bench(config), cases)


def test_a_1x1_layer_uses_all_nine_multipliers(rng):
    operation, x = convolution_case(rng, INT8, (180, 8, 8), INT8.pes, Window())
    run = run_layer(small_bench(INT8), operation, x)
    assert operation.macs(x.shape) / (run.cycles * INT8.multipliers) > 0.75


@every_engine
def test_pieces_join_up_and_take_the_predicted_clocks(config, rng):
    operation, x = convolution_case(rng, config, (2, 12, 10, 10), 11, square(3, 1, 1))
    layer = as_layer(operation, x, config)
    pieces = split_layer(layer, x.shape, config, 2)
    runs = [run_piece(small_bench(config), layer, x, channels) for channels in pieces]
    assert len(runs) == 2
    assert_same_bits(join_runs(layer, x.shape, config, runs).output, operation.reference(x))
    for run, channels in zip(runs, pieces, strict=True):
        assert run.cycles == pytest.approx(layer_cycles(layer, x.shape, config, channels), rel=0.05)
