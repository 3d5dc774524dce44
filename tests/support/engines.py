"""Small engines, seeded random layers for them, and the one comparison that their tests make."""

from functools import cache

import numpy as np

from macc9.golden.errors import Macc9Error
from macc9.golden.formats import Encoding, Requantizer, parse_arithmetic
from macc9.golden.layers import Activation, Convolution, MaxPool, Window
from macc9.golden.network import Layer
from macc9.golden.quantization import FixedConvolution
from macc9.hw.engine import EngineConfig, lower
from macc9.sim.engine import build_engine, run_layer
from macc9.sim.toolchain import Simulator

from .cases import assert_same_bits

# Buffers this small make even a 12x12 layer take several tiles.
FLOAT = EngineConfig(pes=2, tile=64, line=256)
INT8 = EngineConfig(parse_arithmetic("int8"), pes=5, tile=64, line=256, finishers=4)
PAIRED = EngineConfig(
    parse_arithmetic("int8"), pes=12, lanes=3, tile=64, line=256, finishers=8, finisher_dsps=2, paired=True
)
EDGE_FLOATS = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, -1e-40, 3.4e38, -3.4e38], np.float32)


@cache
def small_bench(config):
    """Registers and memories start at random, so a missing reset or a stale read shows."""
    return build_engine(config, Simulator(random_init=True, optimize=False))


def as_layer(operation, x, config):
    encoding = None if config.is_float else Encoding(config.arithmetic.data, (1.0,))
    shape = operation.output_shape(x.shape)
    return Layer(
        name="layer_00", index=0, shape=shape, operation=operation, inputs=("input",), encoding=encoding
    )


def check(bench, operation, x, **options):
    """Run ``operation`` on the RTL, and hold it to the golden model's bits."""
    run = run_layer(bench, as_layer(operation, x, bench.config), x, timeout=120, **options)
    with np.errstate(all="ignore"):
        assert_same_bits(run.output, operation.reference(x))
    return run


def random_codes(rng, format, shape):
    """Uniform codes, a quarter of them at the ends of the range."""
    codes = rng.integers(format.lowest, format.highest, shape, endpoint=True)
    ends = rng.choice([format.lowest, format.highest], shape)
    return np.where(rng.random(shape) < 0.25, ends, codes).astype(format.dtype)


def random_input(rng, config, shape):
    if config.is_float:
        return rng.standard_normal(shape, np.float32)
    return random_codes(rng, config.arithmetic.data, shape)


def random_convolution(rng, config, channels, filters, window, groups=1, **options):
    """``options`` are further fields of the operation."""
    shape = (filters, channels // groups, *window.size)
    if config.is_float:
        weights, bias = rng.standard_normal(shape, np.float32), rng.standard_normal(filters, np.float32)
        options.setdefault("activation", Activation.named("leaky"))
        return Convolution(weights, bias, window, groups, **options)

    formats = config.arithmetic
    output = config.output or formats.data
    if formats.is_ap_fixed:
        positive, shift, zero_points = np.full(filters, 1 << formats.unit_shift), formats.output_shift, (0, 0)
        bias = random_codes(rng, formats.accumulator, filters) >> min(4, formats.accumulator.bits // 2)
    else:
        # A shift that leaves most outputs in range, and saturates some.
        positive = rng.integers(1 << 13, 1 << 15, filters)
        growth = int(np.log2(np.prod(shape[1:]))) // 2
        shift = min(formats.product_bits + growth + 12 - output.bits, formats.max_shift)
        zero_points = [int(random_codes(rng, format, ())) // 4 for format in (formats.data, output)]
        bias = rng.integers(-1 << formats.product_bits - 2, 1 << formats.product_bits - 2, filters)
    negative = (positive * rng.uniform(-1, 1, filters)).astype(np.int64)
    return FixedConvolution(
        weights=random_codes(rng, formats.weights, shape),
        bias=bias.astype(np.int64),
        arithmetic=formats,
        requantizer=Requantizer(positive, negative, shift, zero_points[1], output),
        input_zero_point=zero_points[0],
        window=window,
        groups=groups,
        **options,
    )


def random_layer(rng, config):
    """A convolution or a pool of any geometry that fits, and an input for it."""

    def pair(*choices):
        return tuple(int(each) for each in rng.choice(choices, 2))

    while True:
        groups = int(rng.choice([1, 1, 1, 2, 3]))
        channels, filters = groups * int(rng.integers(1, 12)), groups * int(rng.integers(1, 8))
        x = random_input(rng, config, (int(rng.choice([1, 1, 2])), channels, *pair(*range(1, 18))))
        kind = rng.choice(["pool", "pointwise", "any", "any"])
        size = {"pool": pair(1, 2, 3), "pointwise": (1, 1), "any": pair(1, 2, 3, 3, 4, 5, 7)}[kind]
        dilation = (1, 1) if kind == "pool" else pair(1, 1, 1, 2, 3)
        window = Window(size, pair(1, 1, 2, 3), pair(0, 0, 1, 2, 3), pair(-1, 0, 1, 2, 3), dilation)
        options = {"order": str(rng.choice(["direct", "gemm"]))} if config.is_float else {}
        operation = (
            MaxPool(window)
            if kind == "pool"
            else random_convolution(rng, config, channels, filters, window, groups, **options)
        )
        try:
            if lower(as_layer(operation, x, config), x.shape, config):
                return operation, x
        except Macc9Error:
            continue
