"""What the compiler accepts must give the steps' bits on the arithmetic that the RTL is tested to have."""

from dataclasses import replace

import numpy as np
import pytest

from macc9.golden.formats import Requantizer, Rounding, parse_arithmetic, parse_format
from macc9.golden.formats import steps as s
from macc9.golden.quantization import recipe
from macc9.hw.compiler import choose_config, config_for, default_config, lower, place
from macc9.hw.compiler.equipping import with_units
from macc9.hw.compiler.lowering import place_exactly
from macc9.hw.spec.units import Ties, Unit
from support.chains import (
    BIAS,
    FILTERS,
    INT8,
    LEAVES_TO_HOST,
    RELU,
    RUNS_WHOLE,
    SCALE,
    codes_for,
    convolution,
    leaky,
    network_of,
)
from support.steps import pick, random_format


def alone(operation):
    shape = (1, operation.weights.shape[1], 4, 4)
    network = network_of(operation.input_format, shape, (operation, operation.output_format))
    return network.layers[0], shape, choose_config(network)


def as_built(task, config, x):
    """What the engine does with the task's settings, said as steps."""
    operation, settings, output = (
        task.operation,
        task.settings(config),
        config.output or config.arithmetic.data,
    )
    records = {name: np.array(list(each), np.int64) for name, each in task.finishing.records.items()}
    middle = 1 << config.value_bits - 1
    sums = recipe.convolution(
        weights=operation.weights,
        bias=records["bias"],
        arithmetic=config.arithmetic,
        requantizer=Requantizer(records["positive"], records["negative"], 0, 0, output),
        input_zero_point=settings["pad_value"],
        window=operation.window,
    ).reference_sums(x.astype(np.int64) - middle if settings.get("unsigned_input") else x)
    planes = []
    for index in range(FILTERS):
        record = settings | {name: int(values[index]) for name, values in records.items()}
        steps = [*scaling(record, output.rounding), s.Add(settings["zero_point"]), *s.fit_steps(output)]
        steps += [s.Clamp(settings["low"], settings["high"])] if "low" in settings else []
        codes = s.run_steps(tuple(steps), sums[:, index]).astype(np.int64)
        planes.append(codes if task.tables is None else task.tables[index % len(task.tables)][codes % 256])
    stored = np.stack(planes, axis=1).astype(f"i{config.value_bits // 8}")
    return task.finish_on_host(stored ^ -middle if settings.get("unsigned_output") else stored)


def scaling(record, built):
    def by_sign(step):
        return s.IfNegative((step(record["negative"]),), (step(record["positive"]),))

    if record.get("in_float32"):
        return [
            by_sign(lambda digits: s.MultiplyReal(s.Table("", np.float32([digits / 2 ** record["shift"]]))))
        ]
    first = [s.Shift(31, Rounding.HALF_UP)] * record.get("twice", 0)
    rounding = Ties(record.get("ties", 0)).rounding(built)
    return [by_sign(s.Multiply), *first, s.Shift(record["shift"] - 31 * len(first), rounding)]


def placed_and_checked(operation, rng, config=None):
    layer, shape, chosen = alone(operation)
    config = config or config_for(layer, chosen)
    placement, task = place_exactly(layer, shape, config)
    if task:
        x = codes_for(operation, rng)
        note = f"{ {place: list(map(str, steps)) for place, steps in operation.places.items()} } on {config}"
        np.testing.assert_array_equal(as_built(task, config, x), operation.reference(x), err_msg=note)
    return placement


@pytest.mark.parametrize("name", RUNS_WHOLE)
def test_steps_that_mean_the_same_run_whole(name):
    placement = placed_and_checked(RUNS_WHOLE[name], np.random.default_rng(0))
    assert (placement.in_rtl, placement.host_part) == (True, ""), placement


@pytest.mark.parametrize("host_part", LEAVES_TO_HOST)
def test_an_activation_is_the_hosts_only_on_a_build_without_its_unit(host_part):
    operation, rng = LEAVES_TO_HOST[host_part], np.random.default_rng(0)
    for config, left in ((None, ""), (replace(alone(operation)[2], units=frozenset()), host_part)):
        placement = placed_and_checked(operation, rng, config)
        assert (placement.in_rtl, placement.host_part) == (True, left)


UP, AWAY, EVEN = Rounding.HALF_UP, Rounding.HALF_AWAY, Rounding.HALF_EVEN
REAL = s.MultiplyReal(s.Table("scales", np.float32([0.01, 0.02, 0.03])))
BY_PIXEL = s.Add(s.Table("offsets", np.arange(48).reshape(3, 4, 4)))


@pytest.mark.parametrize(
    ("steps", "inside", "reason"),
    [
        ([SCALE, s.Shift(9, EVEN), s.Shift(6, AWAY), INT8], {}, "'shift 6 half-away' rounds a second time"),
        ([s.Shift(4, UP), s.Shift(3, UP), s.Shift(2, UP), INT8], {}, "has already rounded twice"),
        (
            [s.Shift(9, UP), s.Shift(BIAS.value, AWAY), INT8],
            {},
            "'shift bias half-away' rounds a second time",
        ),
        ([s.Shift(4), SCALE, s.Shift(9), INT8], {}, "'multiply scale' multiplies a rounded value"),
        ([replace(REAL, offset=3), INT8], {}, "'multiply scales float32 plus 3 half-even' has no unit"),
        ([SCALE, REAL, INT8], {}, "'multiply scales float32 half-even' follows another scale"),
        ([s.Divide(9, EVEN), INT8], {}, "'divide 9 half-even' has no unit"),
        ([BY_PIXEL, INT8], {}, "'add offsets' has a value for each pixel"),
        ([INT8], {"start": (BY_PIXEL,)}, "'add offsets' has a value for each pixel"),
        ([SCALE, BIAS, s.Shift(16), INT8], {}, "follows 'add bias', which cannot be moved into the bias"),
        ([s.Wrap(14), BIAS, s.Shift(4), INT8], {}, "'add bias' follows 'wrap 14'"),
        ([INT8], {"window": (s.Shift(8, EVEN),)}, "'shift 8 half-even' acts on each window"),
        ([INT8], {"tile": (s.Shift(8),), "tile_channels": 2}, "'shift 8' acts on each tile"),
        ([INT8], {"product": (s.Shift(8, EVEN),)}, "'shift 8 half-even' acts on each product"),
        ([INT8], {"running": (s.Clamp(-999, 999),)}, "'clamp -999 999' acts on the running sum"),
    ],
)
def test_any_other_step_is_declined_by_name(steps, inside, reason):
    placement = place(*alone(convolution(steps, **inside)))
    assert not placement.in_rtl
    assert reason in placement.reason


def test_a_saturating_accumulator_that_cannot_fill_is_no_obstacle():
    operation = convolution([s.Shift(8), INT8], running=(s.Clamp(-(1 << 23), 1 << 23),))
    assert placed_and_checked(operation, np.random.default_rng(0)).in_rtl


def test_one_build_names_what_it_lacks():
    config = default_config(parse_arithmetic("int8"))
    for operation, reason in [
        (convolution([s.Shift(8), INT8]), "the step 'shift 8' is not this build's rounding, half-up"),
        (convolution([s.Wrap(8)]), "the step 'wrap 8' is not what this build does with its outputs, int8"),
        (convolution([INT8], "uint8 int8 int8"), "its inputs are uint8, and this build's are int8"),
        (RUNS_WHOLE["a multiplier of 31 bits"], "needs multipliers of 32 bits, and this build's have 16"),
    ]:
        layer, shape, _ = alone(operation)
        assert lower(layer, shape, config) is None
        assert reason in place_exactly(layer, shape, config)[0].reason


@pytest.mark.parametrize("rounding", [each for each in Rounding if each is not EVEN])
@pytest.mark.parametrize("divisor", [2, 6, 7, 64])
def test_a_division_becomes_a_multiplier(divisor, rounding):
    operation = convolution([s.Divide(divisor, rounding), INT8], "int4 int4 int8")
    assert placed_and_checked(operation, np.random.default_rng(0)).in_rtl


def test_layers_of_different_types_share_one_build():
    first = convolution([s.Shift(8), BIAS, s.Wrap(12)], "uint8 int8 int12", running=(s.Wrap(20),))
    second = convolution([s.Shift(7), BIAS, s.Wrap(12)], "int12 int8 int12", FILTERS, running=(s.Wrap(20),))
    int12 = parse_format("int12")
    network = network_of(first.input_format, (1, 2, 4, 4), (first, int12), (second, int12))
    config = choose_config(network)
    assert [config_for(layer, config) for layer in network.layers] == [config, config]


def likely_step(rng):
    """Steps of the kinds that designs have, in any order."""

    def operand(low, high):
        values = rng.integers(low, high, FILTERS)
        return s.Table(f"t{rng.integers(1 << 30)}", values) if rng.random() < 0.5 else int(values[0])

    mode, bits = pick(rng, [Rounding.FLOOR] * 7 + list(Rounding)), int(rng.integers(1, 6))
    makers = [
        lambda: s.Add(operand(-200, 200)),
        lambda: s.Add(pick(rng, [1, 2, 4, 8, 16, -16])),
        lambda: s.Multiply(operand(-3, 9)),
        lambda: s.Shift(bits, mode),
        lambda: s.Shift(bits, mode),
        lambda: s.Shift(operand(-2, 5), mode),
        lambda: s.Wrap(int(rng.integers(4, 16)), bool(rng.random() < 0.8)),
        lambda: s.Clamp(pick(rng, [None, 0, 4, -128]), pick(rng, [None, 6, 127]), rng.random() < 0.1),
        lambda: RELU,
        lambda: s.Shift(bits, Rounding.HALF_UP),
        lambda: s.Divide(operand(1, 40), mode),
        lambda: s.MultiplyReal(s.Table("reals", rng.uniform(-0.01, 0.1, FILTERS).astype(np.float32))),
        lambda: leaky(operand(-2, 5), bits, mode),
        lambda: s.IfNegative((likely_step(rng),), (likely_step(rng),) * int(rng.integers(2))),
    ]
    return pick(rng, makers)()


def likely_convolution(rng):
    def some(share):
        return (likely_step(rng),) if rng.random() < share else ()

    data, weights, output = (random_format(rng, (2, 4, 5, 8, 8, 12)) for _ in range(3))
    return convolution(
        [
            *(likely_step(rng) for _ in range(rng.integers(5))),
            *s.fit_steps(output),
            *some(0.1),
            *s.fit_steps(output),
        ],
        f"{data} {weights} {output}",
        seed=rng,
        start=some(0.5),
        product=some(0.2),
        window=some(0.05),
        running=pick(rng, [(), (), (s.Wrap(int(rng.integers(6, 24))),), some(0.3)]),
    )


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_accepted_gives_the_same_bits(seed):
    rng = np.random.default_rng(seed)
    fixed = [
        default_config(parse_arithmetic(name)) for name in ("int12<AP_TRN,AP_SAT>", "int16<AP_TRN,AP_WRAP>")
    ]
    fixed.append(with_units(default_config(parse_arithmetic("int8")), list(Unit)))
    accepted = 0
    for _ in range(100):
        operation = likely_convolution(rng)
        accepted += sum(placed_and_checked(operation, rng, config).in_rtl for config in (None, *fixed))
    assert accepted > 60
