import numpy as np
import pytest

from macc9.golden import Settings, check, quantize
from macc9.golden.network import run_layers
from support.cases import seeded_network

LAYERS = (
    "[convolutional] batch_normalize=1 filters=4 size=3 pad=1 activation=leaky [maxpool] size=3 stride=2 "
    "[convolutional] filters=6 groups=2 size=3 stride=2 pad=1 activation=linear"
)


def trace_of(network, x, index, position):
    outputs = [output for _, output in run_layers(network, x)]
    spoiled = outputs[index].astype(np.float32 if outputs[index].dtype.kind == "f" else np.int64)
    spoiled[(0, *position)] += 50
    trace = check(network, x, {index: spoiled}).trace
    assert (trace.layer, trace.position) == (index, position)
    return trace, outputs[index][(0, *position)]


@pytest.mark.parametrize("order", ["direct", "gemm"])
@pytest.mark.parametrize("position", [(0, 0, 0), (5, 1, 1)])
def test_float_sums_end_in_the_bits_of_the_output(tmp_path, order, position):
    trace, output = trace_of(*seeded_network(tmp_path, LAYERS, order=order), 2, position)
    assert trace.steps["with bias"] == output
    assert trace.first_channel == position[0] // 3 * 2


@pytest.mark.parametrize("format", ["int8", "ap_fixed<16,6>", "ap_fixed<8,2,AP_RND_CONV,AP_SAT>"])
@pytest.mark.parametrize("position", [(0, 0, 7), (3, 4, 4)])
def test_fixed_point_sums_end_in_the_accumulator(tmp_path, format, position):
    network, x = seeded_network(tmp_path, LAYERS)
    network = quantize(network, Settings(format=format), [x])
    trace, output = trace_of(network, x, 0, position)
    layer = network.layers[0].operation
    sums = layer.accumulate(network.inputs[0].encode(x)) >> layer.held_bits
    assert trace.sums["running sum"][-1] == sums[(0, *position)]
    assert trace.steps["rounded"] + trace.steps["zero point"] == output


def test_a_pool_shows_its_window(tmp_path):
    trace, output = trace_of(*seeded_network(tmp_path, LAYERS), 1, (2, 0, 1))
    assert trace.pixels[0][trace.inside].max() == output


def test_middle_channels_are_left_out_on_request(tmp_path):
    trace, _ = trace_of(*seeded_network(tmp_path, LAYERS, shape=(9, 8, 8)), 0, (0, 0, 0))
    assert len(trace.lines()) - len(trace.lines(3)) == 6 * 3 - 1
    assert any(line.startswith("... 6 more channels") for line in trace.lines(3))
