"""Random lists of steps, and a second statement of them on one Python integer at a time."""

import math
from fractions import Fraction

import numpy as np

from macc9.golden.formats import FixedFormat, Overflow, Rounding
from macc9.golden.formats import steps as s
from macc9.golden.formats.accumulation import Accumulation
from macc9.golden.integer import IntegerConvolution


def rounded(exact, mode):
    below = math.floor(exact)
    if mode in (Rounding.FLOOR, Rounding.TO_ZERO):
        return below if mode is Rounding.FLOOR else math.trunc(exact)
    if exact - below != Fraction(1, 2):
        return round(exact)
    goes_up = {
        Rounding.HALF_UP: True,
        Rounding.HALF_DOWN: False,
        Rounding.HALF_AWAY: exact > 0,
        Rounding.HALF_TO_ZERO: exact < 0,
        Rounding.HALF_EVEN: below % 2 == 1,
    }
    return below + goes_up[mode]


def by_hand(steps, v, channel=0):
    def number(operand):
        return operand if isinstance(operand, int) else int(operand.values[channel % len(operand.values)])

    for step in steps:
        match step:
            case s.Add(value):
                v += number(value)
            case s.Multiply(factor):
                v *= number(factor)
            case s.Shift(bits, mode):
                v = rounded(v / Fraction(2) ** number(bits), mode)
            case s.Divide(divisor, mode):
                v = rounded(Fraction(v, number(divisor)), mode)
            case s.Wrap(bits, signed):
                v %= 2**bits
                v -= 2**bits * (signed and v >= 2 ** (bits - 1))
            case s.Clamp(low, high, to_zero):
                kept = v if low is None else max(v, number(low))
                kept = kept if high is None else min(kept, number(high))
                v = 0 if to_zero and kept != v else kept
            case s.IfNegative(negative, otherwise):
                v = by_hand(negative if v < 0 else otherwise, v, channel)
            case s.Lookup(first=first, rows=rows):
                v = int(rows[channel % len(rows), min(max(v - first, 0), rows.shape[1] - 1)])
            case s.MultiplyReal(factors, mode, offset):
                real = factors.values.dtype.type
                v = rounded(Fraction(float(real(np.array(v)) * factors.values[channel] + real(offset))), mode)
    return v


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_step(rng, channels=None, bits=16, nested=False):
    """With ``channels``, operands may be tables."""

    def operand(low, high):
        if channels and rng.random() < 0.5:
            return s.Table(f"t{rng.integers(1 << 30)}", rng.integers(low, high, channels))
        return int(rng.integers(low, high))

    def inner():
        return tuple(random_step(rng, channels, bits, True) for _ in range(rng.integers(3)))

    mode, limit = pick(rng, list(Rounding)), 1 << bits - 1
    makers = [
        lambda: s.Add(operand(-limit, limit)),
        lambda: s.Multiply(operand(-9, 10) if rng.random() < 0.6 else operand(-limit, limit)),
        lambda: s.Shift(operand(-2, 7), mode),
        lambda: s.Shift(operand(1, 4), mode),
        lambda: s.Wrap(int(rng.integers(max(1, bits - 6), bits + 2)), bool(rng.random() < 0.7)),
        lambda: s.Clamp(
            pick(rng, [None, operand(-limit, 1)]), pick(rng, [None, operand(1, limit)]), rng.random() < 0.2
        ),
    ]
    if not nested:
        makers.append(lambda: s.IfNegative(inner(), inner()))
    if channels:
        real, rows = pick(rng, [np.float32, np.float64]), pick(rng, [(200,), (channels, 50)])
        factors = (rng.integers(1, 64, channels) / pick(rng, [128, 77])).astype(real)
        makers += [
            lambda: s.Divide(operand(1, 11), mode),
            lambda: s.Lookup(s.Table(f"t{rng.integers(1 << 30)}", rng.integers(-99, 99, rows)), -25),
            lambda: s.MultiplyReal(
                s.Table(f"t{rng.integers(1 << 30)}", factors), mode, int(rng.integers(-3, 4))
            ),
        ]
    return pick(rng, makers)()


def random_steps(rng, most, channels=None, bits=16):
    return tuple(random_step(rng, channels, bits) for _ in range(rng.integers(most + 1)))


def random_format(rng, widths=(1, 2, 4, 8, 8, 8, 12, 16, 16, 24)):
    overflow = pick(rng, [Overflow.WRAP, Overflow.SATURATE])
    return FixedFormat(pick(rng, widths), overflow=overflow, signed=bool(rng.random() < 0.7))


def random_codes(rng, format, shape):
    """Uniform codes, or only the two extremes."""
    low, high = format.limits
    codes = (
        rng.choice([low, high], shape)
        if rng.random() < 0.2
        else rng.integers(low, high, shape, endpoint=True)
    )
    return codes.astype(format.dtype)


def random_convolution(rng, geometry, plain=False):
    """A layer with steps anywhere, or if ``plain`` only after the sum; and an input for it."""
    data, weights, output = (random_format(rng) for _ in range(3))
    filters, bits = geometry.weights[0], min(data.bits + weights.bits, 40)
    bias = s.Table("bias", rng.integers(-(1 << bits), 1 << bits, filters))

    def inner():
        return () if plain or rng.random() < 0.5 else random_steps(rng, 2, bits=bits)

    tile = inner()
    running = [(), (s.Wrap(bits + 2),), (s.Wrap(32),), (s.Clamp(-(1 << bits), 1 << bits),)]
    accumulation = Accumulation(
        start=(s.Add(bias), *inner()),
        product=inner(),
        window=inner(),
        tile=tile,
        tile_channels=int(rng.integers(1, 4)) if tile else 0,
        running=pick(rng, running[:3] if plain else running),
    )
    layer = IntegerConvolution(
        weights=random_codes(rng, weights, geometry.weights),
        weight_format=weights,
        input_format=data,
        output_format=output,
        input_zero_point=pick(rng, [0, int(random_codes(rng, data, ()))]),
        accumulation=accumulation,
        steps=(
            s.Shift(max(bits - output.bits - 2, 0)),
            *random_steps(rng, 4, filters, max(output.bits, 4)),
            *s.fit_steps(output),
        ),
        window=geometry.window,
        groups=geometry.groups,
    )
    return layer, random_codes(rng, data, geometry.shape)
