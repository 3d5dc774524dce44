"""Networks with other arithmetic than the quantiser's, on the RTL."""

from dataclasses import replace

import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.formats import parse_format
from macc9.golden.formats.steps import Add, Multiply, Shift, Wrap
from macc9.golden.geometry import Window
from macc9.golden.integer import Stepped, Total
from macc9.golden.layers import MaxPool, Route
from macc9.golden.quantization.yolo2_light import light_int8
from macc9.hw.compiler import choose_accelerator, choose_config, config_for
from macc9.hw.compiler.schedule import place_on_core
from macc9.sim import simulate
from macc9.sim.engine import build_engine
from support.cases import seeded_network
from support.chains import (
    BIAS,
    FILTERS,
    INT8,
    LEAVES_TO_HOST,
    RELU,
    RUNS_WHOLE,
    codes_for,
    convolution,
    leaky,
    network_of,
)
from support.engines import ICARUS, check

CHAINS = RUNS_WHOLE | LEAVES_TO_HOST
INT12 = parse_format("int12")
SHAPE = (1, 2, 4, 4)


@pytest.mark.parametrize("name", CHAINS)
def test_the_engine_gives_the_bits_of_the_steps(name):
    operation = CHAINS[name]
    network = network_of(operation.input_format, SHAPE, (operation, operation.output_format))
    config = config_for(network.layers[0], replace(choose_config(network, pes=2), tile=16, line=64))
    check(build_engine(config, ICARUS), [(operation, codes_for(operation, np.random.default_rng(0)))])


def stepped(inner, *inputs, steps=()):
    return Stepped(
        inner=inner, inputs=tuple((INT12, each) for each in inputs), steps=steps, output_format=INT12
    ), INT12


def own_design(*more):
    """uint8 in, 12-bit slices of the sums, a pool with relu, a sum and a concatenation."""
    first = convolution([Shift(6), BIAS, Wrap(12)], "uint8 int8 int12", running=(Wrap(20),))
    second = convolution([Shift(7), BIAS, Wrap(12)], "int12 int8 int12", FILTERS, running=(Wrap(20),))
    return network_of(
        first.input_format,
        SHAPE,
        (first, INT12),
        stepped(MaxPool(Window.square(2, 2)), (), steps=(RELU,)),
        (second, INT12),
        (*stepped(Total(), (Add(3),), (), steps=(Wrap(12),)), 1, 2),
        (*stepped(Total(), (), (), steps=(leaky(3, 5), Wrap(12))), 2, 3),
        (*stepped(Route(), (), ()), 3, 4),
        *more,
    )


@pytest.mark.parametrize(("top", "rtl_layers"), [("engine", [0, 1, 2]), ("accelerator", [0, 1, 2, 3, 4, 5])])
def test_a_design_with_a_type_for_each_tensor(top, rtl_layers):
    x = np.random.default_rng(0).integers(0, 256, SHAPE).astype(np.float32)
    result = simulate(own_design(), x, top=top, pes=2, simulator="icarus", jobs=1).to_json()
    assert (result["match"], result["rtl_layers"]) == (True, rtl_layers)
    assert result["host_steps"] == {}


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (stepped(Total(), (Multiply(3),), (), steps=(Wrap(12),)), "the step 'multiply 3' acts on an input"),
        (stepped(Total(), (), (), steps=(BIAS, Wrap(12))), "the step 'add bias' differs between channels"),
        (stepped(Total(), (), (), steps=(INT8,)), "the step 'clamp -128 127' is not what this build does"),
        (stepped(Total(), (), (), steps=(Add(1), leaky(1, 3), Wrap(12))), "'add 1' is not a zero point"),
        (stepped(Route(), (Shift(1),), ()), "the step 'shift 1' acts on an input"),
        (stepped(Route(), (), (), steps=(RELU,)), "the step 'relu' changes values"),
    ],
)
def test_the_mover_declines_by_name(layer, reason):
    network = own_design((*layer, 3, 4))
    placement = place_on_core(network, choose_accelerator(network))[-1].placement
    assert not placement.in_rtl
    assert reason in placement.reason


def test_with_nothing_to_run_the_error_names_the_step():
    operation = convolution([INT8], window=(Shift(8),))
    network = network_of(operation.input_format, SHAPE, (operation, operation.output_format))
    with pytest.raises(Macc9Error, match="layer 0: the step 'shift 8' acts on each window"):
        simulate(network, np.zeros(SHAPE, np.float32))


def test_an_integer_core_between_float_steps_runs_on_an_engine_of_its_own(tmp_path):
    layers = "[convolutional] filters=2 size=3 pad=1 activation=leaky " * 2
    network, x = seeded_network(tmp_path, layers, shape=(1, 4, 4))
    light = light_int8(network)
    result = simulate(light, x, pes=1, simulator="icarus", jobs=1).to_json()
    assert (result["match"], result["rtl_layers"]) == (True, [0, 1])
    assert result["host_steps"] == {"layer_01": "encode, activation (leaky)"}
