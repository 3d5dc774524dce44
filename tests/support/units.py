"""Small builds with every optional unit, and layers with the steps of imported models."""

from dataclasses import replace

import numpy as np

from macc9.golden.formats import Encoding, FixedFormat, Rounding
from macc9.golden.formats.accumulation import Accumulation
from macc9.golden.formats.steps import Add, Clamp, Divide, Lookup, Multiply, Shift, Table, Wrap
from macc9.golden.geometry import Window
from macc9.golden.integer import IntegerConvolution, Stepped, Total, WindowTotal
from macc9.golden.layers import Activation, MaxPool, Route, Upsample
from macc9.golden.readers.onnx import integer_rules
from macc9.golden.readers.tflite.scaling import in_float32, once, twice, twice_ties_up
from macc9.hw.compiler.equipping import UNIT_NAMES, with_units
from macc9.hw.spec import AcceleratorConfig, EngineConfig

from .accelerators import INT8 as ARITHMETIC
from .chains import network_of

INT8, UINT8 = FixedFormat(8), FixedFormat(8, signed=False)
EQUIPPED = AcceleratorConfig(
    with_units(EngineConfig(ARITHMETIC, pes=2, tile=64, line=256, finishers=2), UNIT_NAMES)
)
PADDED = Window.square(3, 1, 1)


def codes(rng, format, shape):
    return rng.integers(*format.limits, shape, endpoint=True).astype(format.dtype)


def table(rng, source, target, rows=1):
    return Lookup(Table("activation_table", codes(rng, target, (rows, 256)), target), source.lowest)


def convolution(rng, scaling, channels, filters, *more, format=INT8, limits=None, window=PADDED, groups=1):
    """The first ratio is a power of two, which makes ties, and the last is over one."""
    weights = rng.integers(-127, 128, (filters, channels // groups, *window.size))
    ratios = rng.uniform(0.3, 2, filters) / (90 * np.sqrt(weights[0].size))
    weights[0], ratios[0] = np.sign(weights[0]), 0.25
    weights[-1], ratios[-1] = weights[-1] // 127, 1.37
    zero_in, zero_out = format.lowest + 131, format.lowest + 120
    bias = rng.integers(-40, 40, filters) - zero_in * weights.sum((1, 2, 3))
    return IntegerConvolution(
        weights=weights.astype(np.int8),
        weight_format=INT8,
        input_format=format,
        output_format=more[-1].table.format if more else format,
        input_zero_point=zero_in,
        accumulation=Accumulation(start=(Add(Table("bias", bias)),), running=(Wrap(32),)),
        steps=(*scaling(ratios), Add(zero_out), Clamp(*limits or format.limits), *more),
        window=window,
        groups=groups,
    )


def average(window, shape, format=INT8, limits=None):
    counts = WindowTotal(window).reference(np.ones((1, 1, *shape), np.int64))[0, 0]
    steps = Divide(Table("divisors", counts), Rounding.HALF_AWAY), Clamp(*limits or format.limits)
    return Stepped(inner=WindowTotal(window), inputs=((format, ()),), steps=steps, output_format=format)


def mean(scaling, pixels, format=INT8):
    steps = (*scaling(2.7 / pixels), Add(format.lowest + 125), Clamp(*format.limits))
    inputs = ((format, (Add(-format.lowest - 130),)),)
    return Stepped(inner=WindowTotal(), inputs=inputs, steps=steps, output_format=format)


def tflite_sum(scales, zero_points=(3, -9, 5), sign=1):
    (*sources, target), (*zeros, zero) = scales, zero_points
    common = 2 * max(sources)
    first, second = ((Add(-z), Shift(-20), *twice(s / common)) for s, z in zip(sources, zeros, strict=True))
    return Stepped(
        inner=Total(),
        inputs=((INT8, first), (INT8, (*second, Multiply(sign)))),
        steps=(*twice(common / (2**20 * target)), Add(zero), Clamp(*INT8.limits)),
        output_format=INT8,
    )


def onnx_sum(scales, zero_points=(120, 131, 127), limits=UINT8.limits):
    a, b, y = (Encoding(UINT8, (scale,), zero) for scale, zero in zip(scales, zero_points, strict=True))
    target = integer_rules.Target(y, *limits, Activation())
    return integer_rules.addition(integer_rules.Operand(a), integer_rules.Operand(b), target)


def with_zero_points(network, **zero_points):
    layers = (
        replace(each, encoding=replace(each.encoding, zero_point=zero_points.get(each.name, 0)))
        for each in network.layers
    )
    return replace(network, layers=tuple(layers))


def every_unit():
    """A network that needs each unit in each of its modes, and an input."""
    rng, shape = np.random.default_rng(0), (1, 3, 6, 7)
    rescaled = ((INT8, (table(rng, INT8, UINT8),)), (UINT8, ()))
    layers = [
        (convolution(rng, twice, 3, 3), INT8),
        (convolution(rng, twice_ties_up, 3, 3, limits=(-30, 41)), INT8),
        (tflite_sum((0.1, 0.1, 0.2)), INT8, 0, 1),
        (convolution(rng, once, 3, 7, table(rng, INT8, INT8, 7)), INT8),
        (MaxPool(Window.square(5, 1, 2)), INT8),
        (average(Window.square(4, 1, 2), (6, 7)), INT8, 3),
        (average(None, (6, 7)), INT8, 3),
        (convolution(rng, in_float32, 7, 3, table(rng, INT8, UINT8), window=Window()), UINT8, 3),
        (convolution(rng, in_float32, 3, 3, format=UINT8, groups=3), UINT8),
        (onnx_sum((0.25, 0.25, 0.5), limits=(90, 200)), UINT8, 7, 8),
        (Stepped(inner=Route(), inputs=rescaled, steps=(), output_format=UINT8), UINT8, 2, 9),
        (mean(in_float32, 42, UINT8), UINT8),
        (average(Window.square(2, 2), (6, 7), UINT8, limits=(100, 170)), UINT8, 10),
        (Upsample(2), UINT8, 10),
        (convolution(rng, twice, 6, 3, format=UINT8), UINT8),
        (MaxPool(Window.square(2, 2)), UINT8),
    ]
    network = with_zero_points(network_of(INT8, shape, *layers), layer_02=5)
    return network, codes(rng, INT8, shape).astype(np.float32)
