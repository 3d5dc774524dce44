"""Small engines, seeded random layers for them, and the one comparison that their tests make."""

from dataclasses import replace
from functools import cache

import numpy as np

from macc9.golden.errors import Macc9Error
from macc9.golden.formats import Encoding, Requantizer, parse_arithmetic
from macc9.golden.layers import Activation, Convolution, MaxPool, Window
from macc9.golden.network import Layer
from macc9.golden.quantization import recipe
from macc9.hw.compiler import lower, unpack_tensor
from macc9.hw.spec import EngineConfig
from macc9.sim.engine import build_engine, join_runs, run_piece
from macc9.sim.engine.stimulus import Stimulus, moved
from macc9.sim.toolchain import Simulator

from .cases import assert_same_bits

# Buffers this small make even a 12x12 layer take several tiles.
FLOAT = EngineConfig(pes=2, tile=64, line=256)
INT8 = EngineConfig(parse_arithmetic("int8"), pes=5, tile=64, line=256, finishers=4)
PAIRED = EngineConfig(
    parse_arithmetic("int8"), pes=12, lanes=3, tile=64, line=256, finishers=8, finisher_dsps=2, paired=True
)
ALL_OPTIONS = {"keeps_input": True, "output_pool": True}
BANKED = replace(INT8, ways=4, **ALL_OPTIONS)
ICARUS = Simulator("icarus")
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


def run_layer(bench, operation, x):
    layer = as_layer(operation, x, bench.config)
    return join_runs(layer, x.shape, bench.config, [run_piece(bench, layer, x)])


def check(bench, cases, *, pooled=False, **options):
    """Run every (operation, input) back to back in one simulation, and hold each to the golden bits.

    With ``pooled``, each is followed by a 2x2 max pool on its way out. Returns the jobs and the clocks.
    """
    config, beat_bytes = bench.config, bench.config.beat_bits // 8
    tasks = [lower(as_layer(operation, x, config), x.shape, config) for operation, x in cases]
    tasks = [replace(task, pooled=pooled) for task in tasks]
    jobs, inputs, weights, starts = [], b"", b"", [0]
    for task, (_, x) in zip(tasks, cases, strict=True):
        part = Stimulus.of(task, config, x)
        offsets = {"input": len(inputs) // beat_bytes, "weights": len(weights) // beat_bytes}
        jobs += [moved(job, **offsets, output=starts[-1]) for job in part.jobs]
        inputs, weights = inputs + part.inputs, weights + part.weights
        starts.append(starts[-1] + part.output_beats)
    stored, clocks = bench.run(Stimulus(config, jobs, inputs, weights), timeout=300, **options)

    for task, (operation, x), start in zip(tasks, cases, starts, strict=False):
        with np.errstate(all="ignore"):
            expected = operation.reference(x)
            expected = MaxPool(Window.square(2, 2)).reference(expected) if pooled else expected
        output = unpack_tensor(stored[start * beat_bytes :], (len(x), *task.output_shape), config)
        try:
            assert_same_bits(task.finish_on_host(output).reshape(expected.shape), expected)
        except AssertionError as error:
            error.add_note(f"{operation.kind} {operation.describe()} on {x.shape}, {task.window}")
            raise
    return jobs, clocks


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
    return recipe.convolution(
        weights=random_codes(rng, formats.weights, shape),
        bias=bias.astype(np.int64),
        arithmetic=formats,
        requantizer=Requantizer(positive, negative, shift, zero_points[1], output),
        input_zero_point=zero_points[0],
        window=window,
        groups=groups,
        **options,
    )


def convolution_case(rng, config, shape, filters, window, groups=1, **options):
    """``shape`` is (channels, rows, columns), or has a batch axis in front."""
    x = random_input(rng, config, (1, *shape)[-4:])
    return random_convolution(rng, config, x.shape[1], filters, window, groups, **options), x


def pool_case(rng, config, shape, window):
    return MaxPool(window), random_input(rng, config, (1, *shape))


def connected_case(rng, config, shape, outputs):
    x = random_input(rng, config, shape)
    return random_convolution(rng, config, x[0].size, outputs, Window(), flatten_axis=1), x


def sprinkled(rng, values, share, choices=EDGE_FLOATS):
    return np.where(rng.random(values.shape) < share, rng.choice(choices, values.shape), values)


def special_float_cases(rng, config):
    """NaN, infinities, subnormals and signed zeros, in pixels and in weights."""
    window, zeros = Window.square(3, 1, 1), np.float32([0.0, -0.0])
    operation, x = convolution_case(rng, config, (1, 4, 6), 2, window)
    unbiased = replace(operation, bias=zeros)
    # An infinite weight on the padding would give NaN, were that tap not left out.
    corner = operation.weights.copy()
    corner[:, :, 0, 0] = np.inf
    pool = MaxPool(Window.square(2, 1, 1))
    return [
        (operation, sprinkled(rng, x, 0.2)),
        (replace(operation, weights=corner), x),
        (operation, sprinkled(rng, x, 0.3, np.float32([np.inf, -np.inf]))),
        (unbiased, x * np.float32(1e-41)),
        (replace(unbiased, weights=operation.weights * np.float32(1e-39)), x),
        (replace(operation, weights=np.sign(operation.weights)), np.sign(x) * np.float32(1.5e38)),
        (unbiased, sprinkled(rng, x, 1, zeros)),
        (pool, sprinkled(rng, x, 0.8)),
        (pool, sprinkled(rng, x, 1, np.float32([0.0, -0.0, np.nan, -np.inf]))),
    ]


def limit_cases(config):
    """The most negative codes times each other, and sums that reach both ends of the output's range."""
    formats, rng = config.arithmetic, np.random.default_rng(0)
    operation, x = convolution_case(rng, config, (2, 3, 3), 2, Window.square(3, 1, 1))
    weights = np.empty_like(operation.weights)
    weights[0], weights[1] = formats.weights.lowest, formats.weights.highest
    positive = operation.tables()["multipliers"].values
    extreme = replace(operation, weights=weights).with_table("negative_multipliers", positive)
    return [(extreme, np.full_like(x, code)) for code in (formats.data.lowest, formats.data.highest)]


def with_unit_gain(operation, shift):
    ones = np.ones(operation.filters, np.int64)
    steps = Requantizer(ones, ones, shift, 0, operation.output_format).steps()
    return replace(operation, steps=steps, input_zero_point=0).with_table("bias", 0 * ones)


def small_code_cases(rng, config):
    """Sums with no shift, whose last bit shows; then quartered codes of both signs, many of them ties."""
    operation, x = convolution_case(rng, config, (2, 3, 4), 2, Window.square(3, 1, 1))
    unscaled = with_unit_gain(replace(operation, weights=np.sign(operation.weights)), 0)
    operation, codes = convolution_case(rng, config, (1, 4, 4), 1, Window())
    codes.flat = range(-8, 8)
    shift = min(2, config.arithmetic.max_shift)
    quartering = with_unit_gain(replace(operation, weights=np.ones_like(operation.weights)), shift)
    return [(unscaled, np.sign(x)), (quartering, codes)]


def short_exam(config):
    """A few hundred clocks' worth of layers that use every part of the engine: quick enough for Icarus."""
    rng, padded = np.random.default_rng(0), Window.square(3, 1, 1)
    cases = [
        convolution_case(rng, config, (3, 5, 5), 3, padded),
        pool_case(rng, config, (2, 5, 6), Window((3, 3), (2, 2), (1, 1), (1, 1))),
        convolution_case(rng, config, (11, 2, 3), 2, Window()),
        convolution_case(rng, config, (2, 5, 7), 1, Window((5, 3), (2, 2), (2, 1), (2, 3), (1, 2))),
    ]
    if not config.is_float:
        return [*cases, *limit_cases(config), *small_code_cases(rng, config)]
    prelu = Activation("prelu", np.float32([0.3, -0.7]))
    operation, x = convolution_case(rng, config, (1, 4, 4), 2, padded, activation=Activation("relu6"))
    return [
        *cases,
        convolution_case(rng, config, (2, 3, 4), 2, padded, order="gemm", activation=prelu),
        (operation, 4 * x),
        *special_float_cases(rng, config),
    ]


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
