"""One guess at a layer's arithmetic: the choices that an engineer makes, and the steps for them."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

from ..formats import Codes, Rounding
from ..formats.accumulation import Accumulation
from ..formats.modes import shift_right
from ..formats.steps import Add, Clamp, Divide, IfNegative, Multiply, Shift, Step, Steps, Table, Wrap

FLOOR = Rounding.FLOOR
Tables = Mapping[str, Codes]
"""``bias``, ``scale`` and ``shifts``, with a value for each filter."""


class Stage(IntEnum):
    """The places at which the bias or the activation can act, in order. At one place the bias is first."""

    START = 0
    SUM = 1
    HELD = 2  # After the accumulator's limit.
    CUT = 3  # After a first shift that comes before the multiplier.
    SCALED = 4
    BETWEEN = 5  # After a first shift that follows the multiplier.
    FUSED = 6  # A leaky slope that shares the last shift, so that negative values are rounded once.
    SHIFTED = 7
    FITTED = 8  # After the middle limit.
    LAST = 9


class Limit(NamedTuple):
    """What becomes of values outside ``low`` to ``high``."""

    kind: Literal["saturate", "wrap", "zero"]
    low: int
    high: int

    @classmethod
    def of(cls, kind: Literal["saturate", "wrap", "zero"], bits: int, signed: bool = True) -> "Limit":
        return cls(kind, *Wrap(bits, signed).limits)

    @property
    def bits(self) -> int:
        return (self.high - self.low).bit_length()

    @property
    def step(self) -> Step:
        if self.kind == "wrap":
            return Wrap(self.bits, self.low < 0)
        return Clamp(self.low, self.high, self.kind == "zero")


class Terms(NamedTuple):
    """What is done inside the sum. A term has ``channels`` input channels, and 0 stands for one product.

    With ``rounds_total``, the shift rounds the accumulator after each term instead of the term itself.
    """

    channels: int = 0
    shift: int = 0
    rounding: Rounding = FLOOR
    limit: Limit | None = None
    rounds_total: bool = False

    @property
    def steps(self) -> Steps:
        shift = (Shift(self.shift, self.rounding),) if self.shift and not self.rounds_total else ()
        return (*shift, *_limited(self.limit))


class Datapath(NamedTuple):
    """``shift`` is the total of all shifts, so moving one of them does not change the scale.

    Likewise the bias is multiplied by ``2**bias_shift``, in units of a product up to ``Stage.CUT``, and in
    units of the output after it. ``running`` is the size of the terms after each of which the
    ``accumulator`` limit acts; with None it acts once. ``slope`` is 0 for relu and None for no activation.
    """

    input_zero: int = 0
    weight_zero: int = 0
    terms: Terms = Terms()
    accumulator: Limit | None = None
    running: int | None = None
    bias_at: Stage | None = Stage.START
    bias_shift: int = 0
    bias_rounding: Rounding = FLOOR
    first_shift: int = 0
    first_rounding: Rounding = FLOOR
    first_at: Stage = Stage.CUT
    multiplier: int = 1
    divisor: int = 1
    shift: int = 0
    filter_shifts: tuple[int, ...] = ()
    rounding: Rounding = FLOOR
    middle: Limit | None = None
    middle_at: Stage = Stage.FITTED
    slope: tuple[int, int] | None = None
    slope_rounding: Rounding = FLOOR
    activation_at: Stage = Stage.FITTED
    offset: int = 0
    rounds_offset: bool = False
    output: Limit | None = None

    @property
    def last_shift(self) -> int:
        return self.shift - self.terms.shift - self.first_shift

    @property
    def is_leaky(self) -> bool:
        return bool(self.slope and self.slope[0])

    @property
    def is_plain(self) -> bool:
        """Whether the accumulator ends with the exact sum."""
        return self.terms == Terms() and self.running is None

    @property
    def bias_left(self) -> int:
        """How far the bias is shifted left where it is added."""
        assert self.bias_at is not None
        done = self.terms.shift + self.first_shift * (self.bias_at >= self.first_at)
        if self.bias_at <= Stage.CUT:
            return self.bias_shift - done
        return self.bias_shift + (self.shift - done) * (self.bias_at < Stage.SHIFTED)

    @property
    def activation(self) -> Steps:
        if self.slope is None:
            return ()
        return (IfNegative(self._slope_steps(0)),) if self.is_leaky else (Clamp(0),)

    def accumulation(self, tables: Tables) -> Accumulation:
        terms, start = self.terms, list[Step]()
        if self.bias_at is Stage.START and "bias" in tables:
            start.append(Add(self._bias(tables["bias"])))
        running = _limited(self.accumulator if self.running is not None else None)
        if terms.rounds_total:
            running = (Shift(terms.shift, terms.rounding), *running, Shift(-terms.shift))
            start += [Shift(-terms.shift)] * bool(start)
        place = ("product", "window", "tile")[min(terms.channels, 2)]
        size = max(terms.channels, self.running or 0)
        return Accumulation(
            start=tuple(start),
            running=running,
            tile_channels=0 if size == 1 and place == "window" and terms.steps else size,
            **{place: terms.steps},
        )

    def sum_steps(self, tables: Tables) -> Steps:
        """What follows the accumulator."""
        shifts = Table("shifts", tables["shifts"] + self.last_shift) if self.filter_shifts else None
        steps: list[Step] = [Shift(self.terms.shift)] if self.terms.rounds_total else []

        def reach(stage: Stage) -> None:
            if self.first_shift and self.first_at is stage:
                steps.append(Shift(self.first_shift, self.first_rounding))
            if self.middle and self.middle_at is stage:
                steps.append(self.middle.step)
            if self.bias_at is stage and "bias" in tables:
                steps.append(Add(self._bias(tables["bias"])))
            if self.activation_at is stage:
                steps.extend(self.activation)

        reach(Stage.SUM)
        steps += _limited(self.accumulator if self.running is None else None)
        reach(Stage.HELD)
        reach(Stage.CUT)
        if "scale" in tables:
            steps.append(Multiply(Table("scale", tables["scale"])))
        if self.multiplier != 1:
            steps.append(Multiply(self.multiplier))
        reach(Stage.SCALED)
        reach(Stage.BETWEEN)
        if self.rounds_offset:
            steps.append(Add(self.offset << self.last_shift))
        last: Steps = (Shift(shifts or self.last_shift, self.rounding),) if shifts or self.last_shift else ()
        if self.divisor > 1:
            last = (*last, Divide(self.divisor, self.rounding))
        is_fused = self.is_leaky and self.activation_at is Stage.FUSED
        steps += [IfNegative(self._slope_steps(self.last_shift), last)] if is_fused else last
        reach(Stage.SHIFTED)
        reach(Stage.FITTED)
        if self.offset and not self.rounds_offset:
            steps.append(Add(self.offset))
        steps += _limited(self.output)
        reach(Stage.LAST)
        return tuple(steps)

    def _bias(self, values: Codes) -> Table:
        """The table's name is the way to write it in a step."""
        left, mode = self.bias_left, f" {self.bias_rounding.word}" * (self.bias_rounding is not FLOOR)
        name = f"bias << {left}" if left > 0 else f"bias >> {-left}{mode}" if left else "bias"
        return Table(name, shift_right(values, -left, self.bias_rounding))

    def _slope_steps(self, more_bits: int) -> Steps:
        assert self.slope is not None
        factor, unit = self.slope[0], self.slope[1] << more_bits
        is_shift = unit.bit_count() == 1
        mode = self.slope_rounding
        last = Shift(unit.bit_length() - 1, mode) if is_shift else Divide(unit, mode)
        return (last,) if factor == 1 else (Multiply(factor), last)


def _limited(limit: Limit | None) -> Steps:
    return (limit.step,) if limit else ()
