"""docs/fixed-point.md in plain Python numbers. It imports nothing of macc9's, nor NumPy.

Images are nested lists, [channel][row][column]. A format needs ``bits``, ``integer_bits``, and
``rounding`` and ``overflow`` as the names on the page.
"""

import itertools
import math
import struct


def round_(v, s, mode):
    if s <= 0:
        return v << -s
    h = 1 << (s - 1)
    offset = {
        "AP_TRN": 0,
        "AP_TRN_ZERO": 2 * h - 1 if v < 0 else 0,
        "AP_RND": h,
        "AP_RND_ZERO": h - (v >= 0),
        "AP_RND_MIN_INF": h - 1,
        "AP_RND_INF": h - (v < 0),
        "AP_RND_CONV": h - 1 + (v >> s & 1),
    }[mode]
    return (v + offset) >> s


def fit(v, bits, mode):
    top = (1 << (bits - 1)) - 1
    return {
        "AP_WRAP": (v + top + 1) % (1 << bits) - top - 1,
        "AP_SAT": max(-top - 1, min(top, v)),
        "AP_SAT_SYM": max(-top, min(top, v)),
        "AP_SAT_ZERO": v if -top - 1 <= v <= top else 0,
    }[mode]


def cast(v, s, format, zero_point=0):
    return fit(round_(v, s, format.rounding) + zero_point, format.bits, format.overflow)


def fraction_bits(format):
    return 0 if format.integer_bits is None else format.bits - format.integer_bits


def float32(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def encode(value, format, scale=None, zero_point=0):
    numerator, denominator = (value / (scale or 2.0 ** -fraction_bits(format))).as_integer_ratio()
    return cast(numerator, denominator.bit_length() - 1, format, zero_point)


def decode(code, scale, zero_point):
    return float32((code - zero_point) * scale)


def each(function, *images):
    """``function(channel, *values)`` at every place."""
    return [
        [[function(c, *values) for values in zip(*rows, strict=True)] for rows in zip(*planes, strict=True)]
        for c, planes in enumerate(zip(*images, strict=True))
    ]


def order_matters(accumulator, p):
    rounds_by_total = p > 0 and accumulator.rounding not in ("AP_TRN", "AP_RND", "AP_RND_MIN_INF")
    return rounds_by_total or accumulator.overflow != "AP_WRAP"


def _taps(plane, row, column, window, outside):
    for ky, kx in itertools.product(*map(range, window.size)):
        y = row * window.stride[0] - window.pad_before[0] + ky * window.dilation[0]
        x = column * window.stride[1] - window.pad_before[1] + kx * window.dilation[1]
        yield ky, kx, plane[y][x] if 0 <= y < len(plane) and 0 <= x < len(plane[0]) else outside


def sums(image, weights, bias, window, size, accumulator, p, input_zero_point):
    """Where the page says that order does not matter, the products are added last to first."""
    depth, in_order = len(weights[0]), order_matters(accumulator, p)

    def total(f, row, column):
        first = f // (len(weights) * depth // len(image)) * depth
        products = [
            x * weights[f][c][ky][kx]
            for c in range(depth)
            for ky, kx, x in _taps(image[first + c], row, column, window, input_zero_point)
        ]
        acc = bias[f]
        for product in products if in_order else reversed(products):
            if in_order and p > 0:
                acc = cast((acc << p) + product, p, accumulator)
            else:
                acc = cast(acc + round_(product, p, accumulator.rounding), 0, accumulator)
        return acc

    return [[[total(f, y, x) for x in range(size[1])] for y in range(size[0])] for f in range(len(weights))]


def requantise(accs, positive, negative, shift, format, zero_point):
    return each(
        lambda f, acc: cast(acc * (negative if acc < 0 else positive)[f], shift, format, zero_point), accs
    )


def ap_fixed_multipliers(slopes, weights, u):
    """A slope of ``None`` is the linear activation."""
    negative = [
        1 << u if one is None else encode(one, weights) << (u - fraction_bits(weights)) for one in slopes
    ]
    return [1 << u] * len(slopes), negative


def nearest_multipliers(positive, negative):
    largest = max(map(abs, positive + negative))
    s = max((s for s in range(41) if largest * 2**s < 2**15), default=0)
    return *([max(-32767, min(32767, round(g * 2**s))) for g in gains] for gains in (positive, negative)), s


def max_pool(image, window, size):
    return [
        [
            [max(x for *_, x in _taps(plane, row, column, window, -math.inf)) for column in range(size[1])]
            for row in range(size[0])
        ]
        for plane in image
    ]


def upsample(image, stride):
    return [
        [[x for x in row for _ in range(stride)] for row in plane for _ in range(stride)] for plane in image
    ]


def light_weight_multiplier(weights):
    counts = [sum(2.0 ** (j - 16) <= w < 2.0 ** (j - 15) for w in weights) for j in range(32)]
    return 2.0 ** (16 - max(range(32), key=lambda j: sum(counts[j : j + 8]))) / 4


def light_weight(w, mw):
    return fit(math.trunc(float32(w * mw)), 8, "AP_SAT_SYM")


def light_input(x, mi):
    return fit(fit(math.trunc(float32(x * mi)), 16, "AP_WRAP"), 8, "AP_SAT_SYM")


def light_output(total, mi, mw, bias, is_leaky):
    q = fit(round_(total, 5, "AP_TRN_ZERO"), 16, "AP_SAT_SYM")
    v = float32(float32(q * float32(32 / float32(mi * mw))) + bias)
    return float32(v / 10) if is_leaky and v <= 0 else v
