"""IEEE 754 binary32 units: round to nearest even, with subnormals, signed zeros, infinities and NaN.

These dominate the time of a float simulation. Every step is therefore an operation on a word of at
most 64 bits, and choices that data makes at random are shifts and masks, which Verilator compiles
without a branch. Synthesis turns them into the same multiplexers.
"""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..library import Repeated
from .pipeline import stage

__all__ = ["FloatAdder", "FloatLeaky", "FloatMultiplier", "float_greater"]

INFINITY = 0x7F80_0000
QUIET_NAN = 0x7FC0_0000
FRACTION_BITS = 23
BIAS = 127


def _unpack(m: Module, name: str, bits: Value) -> tuple[Signal, Signal]:
    """The significand with its hidden bit, and the biased exponent, which is 1 for a subnormal."""
    field = bits[FRACTION_BITS:31]
    normal = stage(m, f"{name}_normal", field.any())
    significand = stage(m, f"{name}_significand", Cat(bits[:FRACTION_BITS], normal))
    return significand, stage(m, f"{name}_exponent", field | ~normal)


def _normalize(m: Module, value: Value, *, limit: Value | None = None) -> tuple[Value, Value]:
    """Shift out leading zeros, ``limit`` of them at most. Gives the result and the distance."""
    width = len(value)
    distance = C(0, 5)
    for step in reversed(range(5)):
        wanted = value < (1 << (width - (1 << step)))
        if limit is not None:
            wanted &= limit >= (distance | (1 << step))
        shift = stage(m, f"shift_{1 << step}", wanted.shift_left(step))
        value = stage(m, f"shifted_{1 << step}", (value << shift)[:width])
        distance = stage(m, f"distance_{1 << step}", distance | shift)
    return value, distance


def _round(m: Module, value: Value, exponent: Value) -> Signal:
    """Round to a magnitude with its exponent field, which may lie above infinity.

    The leading one of ``value`` is one of its top two bits, and the biased ``exponent`` holds if it
    is the lower. The result of an exponent below 1 is subnormal.
    """
    below_half = len(value) - 26
    shortfall = stage(m, "shortfall", 1 - exponent)
    subnormal = stage(m, "subnormal", shortfall > 0)
    shift = stage(m, "shift", Mux(subnormal, Mux(shortfall > 31, 31, shortfall[:5]), value[-1]))
    field = Mux(subnormal, 0, (value[-1] - shortfall)[:9])
    upper = stage(m, "upper", value[below_half:])
    kept = stage(m, "kept", upper >> shift)
    sticky = value[:below_half].any() | ((kept << shift)[:26] != upper)
    round_up = kept[0] & (kept[1] | sticky)
    return stage(m, "rounded", (field.shift_left(FRACTION_BITS) + kept[1:] + round_up)[:32])


class _Binary(Repeated):
    def __init__(self, *, latency: int = 2) -> None:
        if latency not in range(4):
            raise ValueError(f"Latency must be 0, 1, 2 or 3 clocks, not {latency!r}")
        self.latency = self.parameters = latency
        super().__init__({"a": In(32), "b": In(32), "o": Out(32)})


class FloatMultiplier(_Binary):
    """``o = a * b``, ``latency`` clocks later. Every NaN result is 0x7fc00000.

    Parameters
    ----------
    latency : int
        0 to 3. Registers go after rounding, then also after the product, then also before it.

    Members
    -------
    a, b : In(32)
    o : Out(32)
    """

    kind = "float_multiplier"

    def logic(self) -> Module:
        m = Module()
        a, b = stage(m, "a_magnitude", self.a[:31]), stage(m, "b_magnitude", self.b[:31])
        # Only the smaller operand needs normalising: the product of two subnormals is zero anyway.
        larger = stage(m, "larger", Mux(a < b, b, a))
        smaller = stage(m, "smaller", a ^ b ^ larger)
        x, x_exponent = _unpack(m, "larger", larger)
        y, y_exponent = _unpack(m, "smaller", smaller)
        y, distance = _normalize(m, y)
        zero = stage(m, "zero", smaller == 0)
        # Bits 0 to 2: infinite or NaN, NaN, sign.
        flags = Cat(larger >= INFINITY, (larger | zero) > INFINITY, self.a[31] ^ self.b[31])
        # A zero operand takes the subnormal path, which leaves the exponent field clear.
        exponent = Mux(zero, 0, x_exponent + y_exponent - distance - BIAS)[:10].as_signed()

        cut = self.latency >= 3
        x, y = stage(m, "x", x, registered=cut), stage(m, "y", y, registered=cut)
        exponent = stage(m, "exponent_1", exponent, registered=cut)
        flags = stage(m, "flags_1", flags, registered=cut)

        cut = self.latency >= 2
        product = stage(m, "product", x * y, registered=cut)
        exponent = stage(m, "exponent_2", exponent, registered=cut)
        special, nan, sign = stage(m, "flags_2", flags, registered=cut)

        rounded = _round(m, product, exponent)
        magnitude = Mux(special | (rounded >= INFINITY), INFINITY, rounded[:31])
        result = Mux(nan, QUIET_NAN, Cat(magnitude, sign))
        m.d.comb += self.o.eq(stage(m, "result", result, registered=self.latency >= 1))
        return m


class FloatAdder(_Binary):
    """``o = a + b``, ``latency`` clocks later. Every NaN result is 0x7fc00000.

    Parameters
    ----------
    latency : int
        0 to 3. Registers go after rounding, then also after the sum, then also after alignment.

    Members
    -------
    a, b : In(32)
    o : Out(32)
    """

    kind = "float_adder"

    def logic(self) -> Module:
        m = Module()
        # With the sign moved to the bottom, one comparison orders the operands. Of x and -x the
        # positive one counts as larger, which gives their sum the sign of +0.
        a = stage(m, "a_key", Cat(~self.a[31], self.a[:31]))
        b = stage(m, "b_key", Cat(~self.b[31], self.b[:31]))
        larger = stage(m, "larger", Mux(a < b, b, a))
        smaller = stage(m, "smaller", a ^ b ^ larger)
        x, exponent = _unpack(m, "larger", larger[1:])
        y, y_exponent = _unpack(m, "smaller", smaller[1:])
        gap = stage(m, "gap", (exponent - y_exponent)[:8])
        wide = stage(m, "wide", y.shift_left(26) >> Mux(gap > 26, 26, gap[:5]))
        aligned = Cat(wide[:24].any(), wide[24:])  # Guard, round and sticky bits below the 24.
        subtract = stage(m, "subtract", self.a[31] ^ self.b[31])
        nan = (larger[1:] > INFINITY) | (subtract & (smaller[1:] == INFINITY))
        flags = Cat(larger[1:] >= INFINITY, nan, ~larger[0])

        cut = self.latency >= 3
        x, aligned = stage(m, "x", x, registered=cut), stage(m, "y", aligned, registered=cut)
        subtract = stage(m, "subtract_1", subtract, registered=cut)
        exponent = stage(m, "exponent_1", exponent, registered=cut)
        flags = stage(m, "flags_1", flags, registered=cut)
        total = (x.shift_left(3) + (aligned ^ subtract.replicate(28)) + subtract)[:28]

        cut = self.latency >= 2
        total = stage(m, "total", total, registered=cut)
        exponent = stage(m, "exponent_2", exponent, registered=cut)
        special, nan, sign = stage(m, "flags_2", flags, registered=cut)

        normal, distance = _normalize(m, total, limit=exponent)
        # Adding the hidden bit completes the exponent field, and so does a carry out of rounding.
        field = Mux(total == 0, 0, (exponent - distance)[:8])
        significand = (normal + 7 + normal[4])[4:29]
        rounded = stage(m, "rounded", field.shift_left(FRACTION_BITS) + significand)
        magnitude = Mux(special | (rounded >= INFINITY), INFINITY, rounded[:31])
        result = Mux(nan, QUIET_NAN, Cat(magnitude, sign))
        m.d.comb += self.o.eq(stage(m, "result", result, registered=self.latency >= 1))
        return m


class FloatLeaky(wiring.Component):
    """Darknet's ``o = i > 0 ? i : (float)(0.1 * (double)i)``, three clocks later, with no multiplier.

    The float64 0.1 is too large by one part in 2**54, which rounding the float64 product removes
    wherever it could break a tie. So the result is ``i / 10`` correctly rounded, subnormal or not.
    A NaN keeps its sign and payload and becomes quiet.

    Members
    -------
    i : In(32)
    o : Out(32)
    """

    latency = 3

    def __init__(self) -> None:
        super().__init__({"i": In(32), "o": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        x, exponent = _unpack(m, "i", self.i)
        times_3 = stage(m, "times_3", x + x.shift_left(1))
        partial = stage(m, "times_0x33", (times_3 + times_3.shift_left(4))[:30], registered=True)
        x = stage(m, "x", x, registered=True)
        exponent = stage(m, "exponent_1", exponent - 4, registered=True)
        given = stage(m, "given_1", self.i, registered=True)

        # x * ceil(2**32 / 5) is 16x / 5 with 28 fraction bits, too large by less than 1/16. The
        # true fraction is a number of fifths, so its top three bits tell whether it is zero.
        partial = stage(m, "times_0x3333", (partial + partial.shift_left(8))[:38])
        fifth = stage(m, "fifth", (partial + partial.shift_left(16) + x)[:54])
        quotient = stage(m, "quotient", Cat(fifth[25:28].any(), fifth[28:]), registered=True)
        exponent = stage(m, "exponent_2", exponent, registered=True)
        given = stage(m, "given_2", given, registered=True)

        scaled = Cat(_round(m, quotient, exponent)[:31], 1)
        unchanged = given | (given[:31] > INFINITY).shift_left(FRACTION_BITS - 1)
        result = Mux(given[31] & (given[:31] < INFINITY), scaled, unchanged)
        m.d.comb += self.o.eq(stage(m, "result", result, registered=True))
        return m


def float_greater(a: Value, b: Value) -> Value:
    """IEEE ``a > b``, without a clock: false if either is NaN, and -0 equals +0."""
    x, y = a[:31], b[:31]
    ordered = (x <= INFINITY) & (y <= INFINITY)
    return ordered & Mux(a[31], b[31] & (x < y), Mux(b[31], (x | y).any(), x > y))
