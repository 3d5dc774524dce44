"""The requantiser of imported models: a shift for each value, two roundings, or a product in float32."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import FixedFormat
from ....golden.formats.steps import signed_bits
from ...spec.units import FIRST_SHIFT, FLOAT_DIGITS, WIDE_MAX_SHIFT, Ties
from .integer import WideMultiplier
from .pipeline import delay, stage
from .requantizer import fit, fits, rounds_up

__all__ = ["WideRequantizer", "rounds_up_by"]

FINE_SHIFT_BITS = 3


def rounds_up_by(ties: Value, format: FixedFormat, **bits: Value) -> Value:
    """:func:`rounds_up` in the mode that ``ties`` names."""
    return Value.cast(Array(rounds_up(each.rounding(format.rounding), **bits) for each in Ties)[ties])


def _smeared(value: Value) -> Value:
    """Ones from the highest one down."""
    return Cat(value[bit:].any() for bit in range(len(value)))


class WideRequantizer(wiring.Component):
    """``o = fit(round(acc * (acc < 0 ? negative : positive), shift) + zero_point)``.

    All inputs are sampled on the same clock, and the result follows ``latency`` clocks later.

    Parameters
    ----------
    acc_bits, multiplier_bits : int
    output : FixedFormat
        The result's width and overflow mode, and the rounding of ``Ties.BUILT``.
    max_shift : int
    rounds_twice, multiplies_floats : bool
        Whether it has the ports ``twice`` and ``in_float32``.
    use_dsp : bool
        Whether the multiplier may use DSP blocks (four for 32 by 32 bits).

    Members
    -------
    acc : In(signed(acc_bits))
    positive, negative : In(signed(multiplier_bits))
    shift : In(range(max_shift + 1))
    ties : In(2)
        How the shift rounds.
    twice : In(1)
        First round the product to a multiple of 2^31, with ties up.
    in_float32 : In(1)
        First round ``acc``, and then the product, to 24 significant bits. Set ``ties`` to ``HALF_EVEN``.
        The low bits of a result that overflows are not those of float32, so ``output`` must not wrap.
    zero_point : In(signed(output.bits))
    o : Out(signed(output.bits))
        For an unsigned ``output``, these two have one more bit.
    """

    def __init__(
        self,
        acc_bits: int,
        multiplier_bits: int,
        output: FixedFormat,
        *,
        max_shift: int = WIDE_MAX_SHIFT,
        rounds_twice: bool = True,
        multiplies_floats: bool = False,
        use_dsp: bool = True,
    ) -> None:
        self._format, self._bits = output, signed_bits(*output.limits)
        self._rounds_twice, self._multiplies_floats = rounds_twice, multiplies_floats
        self._casts = multiplies_floats and acc_bits > FLOAT_DIGITS + 1
        self._multiplier = WideMultiplier(acc_bits + self._casts, multiplier_bits, use_dsp=use_dsp)
        self._to_product = 1 + 2 * self._casts + self._multiplier.latency
        self.latency = self._to_product + rounds_twice + 2 * multiplies_floats + 5
        members = {
            "acc": In(signed(acc_bits)),
            "positive": In(signed(multiplier_bits)),
            "negative": In(signed(multiplier_bits)),
            "shift": In(range(max_shift + 1)),
            "ties": In(2),
            "zero_point": In(signed(self._bits)),
            "o": Out(signed(self._bits)),
        }
        options = {"twice": rounds_twice, "in_float32": multiplies_floats}
        super().__init__(members | {name: In(1) for name, is_built in options.items() if is_built})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.multiplier = multiplier = self._multiplier
        operand = self._as_float32(m) if self._casts else self.acc
        slope = Mux(self.acc[-1], self.negative, self.positive)
        m.d.comb += [
            multiplier.a.eq(stage(m, "operand", operand, registered=True)),
            multiplier.b.eq(delay(m, "slope", slope, 1 + 2 * self._casts)),
        ]
        product = self._rounded_once(m, multiplier.o) if self._rounds_twice else multiplier.o

        # Beyond two more bits than the format's, no zero point can bring a value back into range.
        whole_bits, fraction_bits = self._bits + 2, FLOAT_DIGITS + 1 if self._multiplies_floats else 1
        shift = delay(m, "shift", self.shift, self._to_product + self._rounds_twice)
        extended = stage(m, "extended", product.shift_left(fraction_bits))
        shifted, huge, rest = _shift(m, extended, shift, whole_bits + fraction_bits)
        floor, fraction = shifted[fraction_bits:].as_signed(), shifted[:fraction_bits]
        half, late = fraction[-1], 2 * self._multiplies_floats
        if self._multiplies_floats:
            half, rest = self._with_float32_ties(m, floor, fraction, rest)
            floor = delay(m, "floor", floor, late)

        ties = delay(m, "ties", self.ties, self.latency - 3)
        negative = delay(m, "below_zero", product[-1], 2 + late)
        up = rounds_up_by(ties, self._format, negative=negative, odd=floor[0], half=half, rest=rest)
        zero_point = delay(m, "zero_point", self.zero_point, self.latency - 3)
        moved = stage(m, "moved", floor + zero_point, registered=True)
        total = stage(m, "total", moved + stage(m, "up", up, registered=True), registered=True)
        huge, negative = delay(m, "huge", huge, 2 + late), delay(m, "total_below_zero", negative, 2)
        code = fit(total, self._format, huge=huge, negative=negative)
        m.d.comb += self.o.eq(stage(m, "code", code, registered=True))
        return m

    def _as_float32(self, m: Module) -> Value:
        """``acc`` with 24 significant bits, two clocks later."""
        high = (self.acc ^ self.acc[-1].replicate(len(self.acc)))[FLOAT_DIGITS : len(self.acc) - 1]
        beyond = _smeared(stage(m, "magnitude", high)) & self.in_float32.replicate(len(high))
        dropped, acc = stage(m, "dropped", beyond, registered=True), delay(m, "acc", self.acc, 1)
        half = stage(m, "half_place", dropped & ~(dropped >> 1))
        offset = stage(m, "cast_offset", Mux((acc[1:] & half).any(), half, dropped >> 1), registered=True)
        raised = (delay(m, "acc_to_cast", acc, 1) + offset)[: len(acc) + 1]
        kept = ~Cat(delay(m, "dropped", dropped, 1), Const(0, len(raised) - len(dropped)))
        return (raised & kept).as_signed()

    def _rounded_once(self, m: Module, product: Value) -> Signal:
        twice = delay(m, "twice", self.twice, self._to_product)
        high = product[FIRST_SHIFT:].as_signed() + (twice & product[FIRST_SHIFT - 1])
        low = product[:FIRST_SHIFT] & (~twice).replicate(FIRST_SHIFT)
        return stage(m, "rounded_once", Cat(low, high)[: len(product)].as_signed(), registered=True)

    def _with_float32_ties(
        self, m: Module, floor: Value, fraction: Value, rest: Value
    ) -> tuple[Value, Value]:
        """The first dropped bit and any other, two clocks later.

        Rounding a product to 24 bits changes the whole number only where it makes a tie. It does so within
        half a last place of one, and that place follows from the size of ``floor``.
        """
        size = stage(m, "size", (floor ^ floor[-1].replicate(len(floor)))[: len(floor) - 1])
        within = stage(m, "within", _smeared(size), registered=True)
        fraction, rest = delay(m, "fraction", fraction, 1), delay(m, "rest", rest, 1)
        half, low = fraction[-1], fraction[:-1]
        reach = Signal(len(low), name="reach")
        m.d.comb += reach.eq(within)
        is_close = ~((low ^ (~half).replicate(len(low))) & ~reach).any()
        is_on_edge = half & ~rest & (low == (Cat(1, reach)[: len(low)] & ~reach))
        is_tie = delay(m, "in_float32", self.in_float32, self.latency - 4) & (is_close | is_on_edge)
        is_tie = stage(m, "is_tie", is_tie)
        return (
            stage(m, "half", half | is_tie, registered=True),
            stage(m, "past_half", (rest | low.any()) & ~is_tie, registered=True),
        )


def _shift(m: Module, value: Value, shift: Value, bits: int) -> tuple[Value, Value, Value]:
    """In two clocks: the low ``bits`` of ``value >> shift``, whether it has more, and if it lost a one."""
    coarse, fine = shift[FINE_SHIFT_BITS:], delay(m, "fine_shift", shift[:FINE_SHIFT_BITS], 1)
    reach = 1 << FINE_SHIFT_BITS
    huge: Value | int = 0
    rest: Value | int = 0
    for name, amount, unit, kept in (("coarse", coarse, reach, bits + reach - 1), ("fine", fine, 1, bits)):
        places = [unit * each for each in range(1 << len(amount))]
        outside = Array(~fits(value, kept + place) for place in places)[amount]
        lost = Array(value[:place].any() if place else 0 for place in places)[amount]
        huge = stage(m, f"{name}_huge", huge | Value.cast(outside), registered=True)
        rest = stage(m, f"{name}_rest", rest | Value.cast(lost), registered=True)
        moved = Signal(signed(kept), name=f"{name}_shifted", reset_less=True)
        m.d.sync += moved.eq(value >> amount.shift_left(unit.bit_length() - 1))
        value = moved
    return value, Value.cast(huge), Value.cast(rest)
