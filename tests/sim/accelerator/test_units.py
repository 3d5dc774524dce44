"""The optional units, on one small core that has them all and whose registers start at random."""

import numpy as np
import pytest

from macc9.golden import load
from macc9.golden.geometry import Window
from macc9.golden.layers import MaxPool, Upsample
from macc9.golden.readers.tflite.scaling import twice
from macc9.hw.compiler import predict
from support.accelerators import FLOAT, check, small_bench, small_network
from support.chains import network_of
from support.tflite_graphs import RandomGraph, single
from support.units import EQUIPPED, INT8, average, codes, convolution, every_unit, mean, table


def run_whole(network, x, **options):
    run = check(small_bench(EQUIPPED), network, x, **options)
    assert [each for each in run.placements.values() if not each.in_rtl or each.host_part] == []
    return run


def side_by_side(shape, *operations, **options):
    """Each operation reads the network's input."""
    network = network_of(INT8, shape, *((each, INT8, -1) for each in operations))
    x = codes(np.random.default_rng(1), INT8, shape)
    x[0, 0], x[0, 1] = INT8.limits
    return network, run_whole(network, x.astype(np.float32), **options)


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize("stall", [0, 0.3, 0.9])
def test_every_unit_gives_the_golden_bits(stall, fuse):
    run_whole(*every_unit(), stall=stall, fuse=fuse)


@pytest.mark.parametrize("stall", [0, 0.6])
def test_pools_of_every_size(stall):
    windows = [Window.square(size, 1, size // 2) for size in (4, 5, 9, 13)]
    windows += [
        Window((2, 7), (2, 3), (0, 3), (1, 2)),
        Window((1, 1)),
        Window((15, 17), (4, 4), (3, 3), (3, 3)),
    ]
    pools = [pool for window in windows for pool in (MaxPool(window), average(window, (13, 14)))]
    side_by_side((1, 3, 13, 14), *pools, stall=stall)


@pytest.mark.parametrize("sides", [(1, 1), (2, 4), (3, 3), (25, 5), (40, 40)])
def test_the_average_of_planes_of_any_size(sides):
    side_by_side(
        (1, 70, *sides), average(None, sides), mean(twice, np.prod(sides)), stall=0.5 * (sides[0] == 1)
    )


@pytest.mark.parametrize("sides", [(1, 1), (5, 2), (3, 13), (7, 8), (3, 1024)])
@pytest.mark.parametrize("stall", [0, 0.6])
def test_upsampling(sides, stall):
    strides = (1, 2, 3, 8, 11, 16) if sides[1] < 100 else (2, 1)
    side_by_side((1, 3, *sides), *map(Upsample, strides), stall=stall)


def run_tflite(graph, path, dialect="tflite-micro"):
    network, rng = load(graph.save(path), dialect=dialect), np.random.default_rng(0)
    inputs = {each.name: codes(rng, INT8, each.file_shape) for each in network.inputs}
    run_whole(network, inputs, stall=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["tflite-micro", "litert-optimized", "xnnpack", "single-rounding"])
def test_tflite_operators(dialect, tmp_path):
    """The optimised depthwise kernel rounds ties in two ways within one layer, so it stays on the host."""
    for kind in ["conv", "plus", "minus", "pool", "silu", *["depthwise"] * (dialect != "litert-optimized")]:
        run_tflite(single(kind, 7), tmp_path / f"{kind}.tflite", dialect)


def test_a_mean_that_drops_its_axes(tmp_path):
    graph = RandomGraph(0)
    operands = [graph.start((1, 5, 7, 6)), graph.constant([1, 2])]
    graph.add("MEAN", operands, graph.fresh((1, 6), 0.02), "Reducer", keepDims=False)
    run_tflite(graph, tmp_path / "mean.tflite")


def test_a_model_of_onnx_runtime(shared):
    folder = shared / "imported/onnx-mnist-qoperator"
    network = load(folder / "model.onnx")
    run = check(small_bench(EQUIPPED), network, np.load(folder / "input0.npy"))
    on_host = [layer.kind for layer in network.layers if layer.name not in run.outputs]
    assert on_host == ["quantize", "reshape", "decode"]


def test_upsampling_of_wide_values():
    layers = "[upsample] stride=2 [upsample] stride=3"
    check(small_bench(FLOAT), *small_network(layers, (2, 3, 5), "float32"), stall=0.3)


def test_the_units_of_the_mover_take_a_beat_a_clock_as_predicted():
    rng, shape = np.random.default_rng(0), (1, 24, 26, 28)
    operations = (
        Upsample(2),
        average(None, shape[2:]),
        convolution(rng, twice, 24, 8, table(rng, INT8, INT8, 8)),
    )
    for operation, beats in zip(operations, (4 * 24 * 91, 24 * 91, None), strict=True):
        network, run = side_by_side(shape, operation)
        assert predict(network, EQUIPPED).cycles == pytest.approx(run.cycles, rel=0.03)
        assert beats is None or run.cycles < 1.2 * beats
