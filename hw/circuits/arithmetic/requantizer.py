"""From an accumulator to an output code: activation, rescaling, rounding and overflow."""

from amaranth import C, Module, Mux, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import Arithmetic, FixedFormat, Overflow, Rounding
from ....golden.formats.steps import signed_bits
from .integer import WideMultiplier
from .pipeline import delay, stage

__all__ = ["Requantizer", "fit", "fits", "rounds_up"]


def fit(value: Value, format: FixedFormat, *, huge: Value | int = 0, negative: Value | None = None) -> Value:
    """Apply the overflow mode of ``format`` to a signed ``value`` that is wider, without a clock.

    Where ``huge`` is set, ``value`` holds only the low bits of a number far out of range, and
    ``negative`` gives that number's sign.
    """
    low = value[: format.bits].as_signed() if format.signed else value[: format.bits]
    if format.overflow is Overflow.WRAP:
        return low
    outside = huge | (~fits(value, format.bits) if format.signed else value[format.bits :].any())
    if format.overflow is Overflow.ZERO:
        return Mux(outside, 0, low)
    negative = value[-1] if negative is None else Mux(huge, negative, value[-1])
    if format.overflow is Overflow.SYMMETRIC and format.signed:
        outside |= low == format.lowest - 1
    return Mux(outside, Mux(negative, format.lowest, format.highest), low)


def fits(value: Value, bits: int) -> Value:
    top = value[min(bits, len(value)) - 1 :]
    return top.all() | ~top.any()


def rounds_up(mode: Rounding, *, negative: Value, odd: Value, half: Value, rest: Value) -> Value:
    """Whether to add one to the floor. ``half`` is the first bit dropped; ``rest``, any other."""
    return {
        Rounding.FLOOR: C(0),
        Rounding.TO_ZERO: negative & (half | rest),
        Rounding.HALF_UP: half,
        Rounding.HALF_TO_ZERO: half & (rest | negative),
        Rounding.HALF_DOWN: half & rest,
        Rounding.HALF_AWAY: half & (rest | ~negative),
        Rounding.HALF_EVEN: half & (rest | odd),
    }[mode]


class Requantizer(wiring.Component):
    """``o = fit(round(acc * (acc < 0 ? negative : positive), shift) + zero_point)``.

    All inputs are sampled on the same clock, and the result follows ``latency`` clocks later:
    6 for int8 with DSPs, 8 without.

    Parameters
    ----------
    arithmetic : Arithmetic
        The widths, and in its data format the modes of rounding and overflow.
    use_dsp : bool
        Whether the multiplier may use DSP blocks (two for int8).
    acc_bits : int
        The width of ``acc``, if it is not the accumulator's.
    output : FixedFormat
        The format of the result, if it is not that of the data.

    Members
    -------
    acc : In(signed(acc_bits))
    positive, negative : In(signed(arithmetic.multiplier_bits))
    shift : In(range(arithmetic.max_shift + 1))
    zero_point : In(signed(output.bits))
    o : Out(signed(output.bits))
        For an unsigned ``output``, these two have one more bit.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        *,
        use_dsp: bool = True,
        acc_bits: int | None = None,
        output: FixedFormat | None = None,
    ) -> None:
        acc_bits = acc_bits or arithmetic.accumulator.bits
        self._format = output or arithmetic.data
        self._bits = signed_bits(*self._format.limits)
        self._multiplier = WideMultiplier(acc_bits, arithmetic.multiplier_bits, use_dsp=use_dsp)
        self.latency = self._multiplier.latency + 4
        super().__init__(
            {
                "acc": In(signed(acc_bits)),
                "positive": In(signed(arithmetic.multiplier_bits)),
                "negative": In(signed(arithmetic.multiplier_bits)),
                "shift": In(range(max(arithmetic.max_shift, 1) + 1)),
                "zero_point": In(signed(self._bits)),
                "o": Out(signed(self._bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.multiplier = multiplier = self._multiplier
        slope = Mux(self.acc[-1], self.negative, self.positive)
        m.d.comb += [
            multiplier.a.eq(stage(m, "operand", self.acc, registered=True)),
            multiplier.b.eq(stage(m, "slope", slope, registered=True)),
        ]
        shift = delay(m, "shift", self.shift, multiplier.latency + 1)
        zero_point = delay(m, "zero_point", self.zero_point, multiplier.latency + 2)

        # One more bit below the product keeps the first bit that the shift drops.
        bits = self._bits
        doubled = stage(m, "doubled", multiplier.o.shift_left(1))
        shifted = stage(m, "shifted", doubled >> shift, registered=True)
        rest: Value = C(0)
        if self._format.rounding not in (Rounding.FLOOR, Rounding.HALF_UP):
            # A shift past the top drops copies of the sign, but a negative number has a one below them.
            dropped = ~(C(-1, len(doubled)) << shift)[: len(doubled)]
            rest = stage(m, "rest", (doubled & dropped).any(), registered=True)

        floor = stage(m, "floor", shifted.shift_right(1))
        up = rounds_up(self._format.rounding, negative=floor[-1], odd=floor[0], half=shifted[0], rest=rest)
        # Beyond two more bits than the format's, no zero point can bring a value back into range.
        near = floor[: min(bits + 2, len(floor))].as_signed()
        total = stage(m, "total", near + zero_point + up, registered=True)
        far: dict[str, Value] = {}
        if self._format.overflow is not Overflow.WRAP:
            far["huge"] = stage(m, "huge", ~fits(floor, bits + 2), registered=True)
        if self._format.overflow in (Overflow.SATURATE, Overflow.SYMMETRIC):
            far["negative"] = stage(m, "below_zero", floor[-1], registered=True)

        code = fit(total, self._format, **far)
        m.d.comb += self.o.eq(stage(m, "code", code, registered=True))
        return m
