"""Small convolutions with the steps of other people's designs."""

import numpy as np

from macc9.golden.formats import Encoding, Rounding, parse_format
from macc9.golden.formats.accumulation import Accumulation
from macc9.golden.formats.steps import Add, Clamp, IfNegative, Lookup, Multiply, Shift, Table, Wrap
from macc9.golden.geometry import Window
from macc9.golden.integer import IntegerConvolution
from macc9.golden.network import Input, Layer, Network, Numerics

FILTERS = 3
BIAS = Add(Table("bias", np.array([-100, 7, 90])))
SCALE = Multiply(Table("scale", np.array([90, 301, 177])))
INT8, RELU = Clamp(-128, 127), Clamp(0)


def convolution(steps, formats="int8 int8 int8", channels=2, seed=0, **accumulation):
    """``formats`` are those of the input, the weights and the output."""
    data, weights, output = map(parse_format, formats.split())
    rng = np.random.default_rng(seed)
    return IntegerConvolution(
        weights=rng.integers(*weights.limits, (FILTERS, channels, 3, 3), endpoint=True),
        weight_format=weights,
        input_format=data,
        output_format=output,
        accumulation=Accumulation(**accumulation),
        steps=tuple(steps),
        window=Window.square(3, 1, 1),
    )


def codes_for(operation, rng, side=4):
    """Three images: of any codes, of small ones, and of the two extremes."""
    (low, high), shape = operation.input_format.limits, (operation.weights.shape[1], side, side)
    images = [rng.integers(low, high, shape), rng.integers(-2, 3, shape), rng.choice([low, high], shape)]
    return np.clip(images, low, high).astype(operation.input_format.dtype)


def network_of(format, shape, *layers):
    """Each layer is an operation, its output's format, and any indices of inputs other than the last."""
    tensors = [Input(name="input", shape=shape, encoding=Encoding(format, (1.0,)))]
    for index, (operation, output, *sources) in enumerate(layers):
        inputs = [tensors[source + 1] for source in sources] or tensors[-1:]
        tensors.append(
            Layer(
                name=f"layer_{index:02d}",
                index=index,
                shape=operation.output_shape(*(each.shape for each in inputs)),
                operation=operation,
                inputs=tuple(each.name for each in inputs),
                encoding=Encoding(output, (1.0,)),
            )
        )
    numerics = Numerics(format="integers")
    return Network(source="design", inputs=tuple(tensors[:1]), layers=tuple(tensors[1:]), numerics=numerics)


def leaky(factor, bits, rounding=Rounding.FLOOR):
    return IfNegative((Multiply(factor), Shift(bits, rounding)))


_AWAY = Shift(16, Rounding.HALF_AWAY)
RUNS_WHOLE = {
    "a slice of a wrapped sum, then the bias": convolution(
        [Shift(8), BIAS, Wrap(12)], "uint8 int8 int12", running=(Wrap(20),)
    ),
    "a sum that really wraps, then saturation": convolution([BIAS, Wrap(14), Shift(4), INT8]),
    "shifted products, and a leaky that floors twice": convolution(
        [leaky(3276, 15), Shift(9), Wrap(16)],
        "int16 int16 int16",
        start=(BIAS, Shift(-9)),
        product=(Shift(6),),
        running=(Wrap(32),),
    ),
    "rounded products that wrap as the sum does": convolution(
        [Shift(2), Wrap(8)],
        start=(BIAS,),
        product=(Shift(3, Rounding.HALF_UP), Wrap(12)),
        running=(Wrap(12),),
    ),
    "relu after a symmetric clamp": convolution([BIAS, SCALE, _AWAY, Clamp(-127, 127), RELU]),
    "rounding by adding a half": convolution([BIAS, SCALE, Add(1 << 15), Shift(16), Add(-5), INT8]),
    "a shift for each filter": convolution(
        [SCALE, Shift(Table("shifts", np.array([13, 16, 15])), Rounding.HALF_EVEN), INT8], start=(BIAS,)
    ),
    "a negative scale, then relu": convolution(
        [BIAS, Multiply(Table("scale", np.array([-3, 5, 0]))), RELU, Shift(9), INT8]
    ),
    "relu at the zero point": convolution([BIAS, SCALE, _AWAY, Add(-20), Clamp(-20, 127)]),
    "a zero point after the clamp": convolution([BIAS, Shift(7), Clamp(0, 255), Add(-128)]),
    "unsigned outputs": convolution([BIAS, SCALE, _AWAY, Add(200), Clamp(0, 255)], "uint8 int8 uint8"),
    "unsigned outputs that wrap": convolution([BIAS, Shift(3), Wrap(6, signed=False)], "int8 uint4 uint6"),
    "a multiplier of 31 bits": convolution(
        [BIAS, Multiply(1_518_500_249), Shift(39, Rounding.HALF_UP), INT8], running=(Wrap(32),)
    ),
    "bare sums": convolution([BIAS], "uint1 int2 int32"),
    "outputs of 64 bits": convolution([BIAS, Shift(-3)], "int24 int20 int64"),
}
LEAVES_TO_HOST = {
    "step 'lookup table from -128'": convolution(
        [BIAS, Shift(8), INT8, Lookup(Table("table", np.arange(256) * 37 % 101), -128)]
    ),
    "step 'clamp -7 90'": convolution([BIAS, Shift(8), Clamp(-7, 90)]),
    "step 'if negative: multiply 6554, shift 16 half-away'": convolution(
        [BIAS, SCALE, _AWAY, Clamp(-127, 127), leaky(6554, 16, Rounding.HALF_AWAY)]
    ),
}
