"""Softmax on integer codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..errors import Macc9Error
from ..formats import Codes, FixedFormat, Rounding, series
from ..formats.modes import round_real
from ..formats.steps import Bounds, Step, Steps, Table
from ..layers.pooling import chain_sum
from ..network import Action, Array, Shape, format_shape
from .operation import IntegerOperation

SUM_INTEGER_BITS = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegerSoftmax(IntegerOperation):
    """Each value's share of the total along ``axis``, in units of ``2**-output_format.bits``; then ``steps``.

    Entry ``d`` of ``powers`` is the exponential of a code that lies ``d`` below the largest. Integer entries
    have 31 fraction bits, and are divided in fixed point. Float32 entries are divided in float32.
    """

    action = Action.SOFTMAX

    axis: int
    powers: Table
    input_format: FixedFormat

    @property
    def kind(self) -> str:
        return "softmax"

    @property
    def input_formats(self) -> tuple[FixedFormat, ...]:
        return (self.input_format,)

    @property
    def places(self) -> dict[str, Steps]:
        return {"sum": self.steps}

    def with_steps(self, change: Callable[[Step], Step]) -> Self:
        return replace(self, steps=tuple(map(change, self.steps)))

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if not 0 <= self.axis < len(shape) or self.powers.values.shape != (1 << self.input_format.bits,):
            raise Macc9Error(f"the softmax does not fit {self.input_format} codes of {format_shape(shape)}")
        return shape

    def place_shapes(self, *shapes: Shape) -> list[Shape]:
        return [self.output_shape(*shapes)]

    def sum_bounds(self, *shapes: Shape) -> Bounds:
        return 0, 1 << self.output_format.bits

    def accumulate(self, *inputs: Codes) -> Codes:
        x, bits = inputs[0].astype(np.int64), self.output_format.bits
        powers = self.powers.values[x.max(self.axis, keepdims=True) - x]
        if powers.dtype == np.float32:
            shares = powers * (1 / (chain_sum(powers, self.axis) / np.float32(1 << bits)))
            return round_real(shares.astype(np.float64), Rounding.HALF_AWAY).astype(np.int64)
        total = series.down(powers.astype(np.int64), SUM_INTEGER_BITS).sum(self.axis, keepdims=True)
        length = np.frexp(total)[1].astype(np.int64)
        inverse = series.reciprocal((total << 32 >> length) - series.ONE)
        return series.down(series.high(inverse, powers), length + SUM_INTEGER_BITS - 1 - bits)

    def reference(self, *inputs: Array) -> Array:
        return self.rescale(self.accumulate(*inputs))

    def tables(self) -> dict[str, Table]:
        return {self.powers.name: self.powers, **super().tables()}
