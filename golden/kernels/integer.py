"""Convolution of integer codes, in every rounding and overflow mode."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..formats import Arithmetic, FixedFormat, Overflow, Requantizer, Rounding
from ..network import Array
from .plan import fits
from .policy import repays

if TYPE_CHECKING:
    from ..layers.window import Window
    from .native.rules import Cast, Sum

MAX_SHIFT = 62
RAW_SUMS = FixedFormat(64, None, Rounding.FLOOR, Overflow.WRAP)
# The plain statement makes about this many passes over the sums for each product.
NUMPY_PASSES = 8


class _Program(NamedTuple):
    """A rule with its operands: weights as 32-bit lanes, each filter's first total, and the padding."""

    rule: Sum
    weights: Array
    starts: Array
    fill: int


@dataclass(frozen=True, eq=False)
class IntegerKernel:
    """One layer's sums, as docs/fixed-point.md states them. The weights are packed at first use.

    Inputs are (N, C, H, W) codes. Both methods return None to leave the work to NumPy: when it is
    small, or when an inner value could pass 64 bits.
    """

    weights: Array
    bias: Array
    window: Window
    groups: int
    zero_point: int
    arithmetic: Arithmetic

    def accumulate(self, x: Array) -> Array | None:
        """Each accumulator after its last product, bias included, as int64."""
        ones = np.ones(len(self.weights), np.int64)
        return self._run(x, Requantizer(ones, ones, 0, 0, RAW_SUMS))

    def requantize(self, x: Array, requantizer: Requantizer) -> Array | None:
        """``requantizer(accumulate(x))``, without the sums ever leaving the cache."""
        gain = max(_magnitude(requantizer.positive), _magnitude(requantizer.negative))
        if gain >= 2**31 or requantizer.shift > MAX_SHIFT:
            return None
        room = (2**63 - 1 - 2**requantizer.shift - abs(requantizer.zero_point)) // max(gain, 1)
        if 2 ** (self.arithmetic.accumulator.bits - 1) > room and self._largest_sum > room:
            return None
        return self._run(x, requantizer)

    def _run(self, x: Array, requantizer: Requantizer) -> Array | None:
        data = self.arithmetic.data
        if x.dtype.kind != "i" or not fits(x, self.weights, self.window, self.groups):
            return None
        steps = NUMPY_PASSES * self.weights[0].size
        outputs = len(x) * len(self.weights) * math.prod(self.window.output_size(x.shape))
        if not repays(outputs * steps, calls=2 * steps) or self._program is None:
            return None
        if 8 * x.itemsize > data.bits and not -data.highest - 1 <= x.min() <= x.max() <= data.highest:
            return None

        from .native.convolution import convolve
        from .native.rules import Requantize

        rule, weights, starts, fill = self._program
        spare_bits = max(0, 8 * starts.itemsize - self.arithmetic.accumulator.bits)
        return convolve(
            rule,
            Requantize(
                spare_bits, int(requantizer.zero_point), _cast(int(requantizer.shift), requantizer.format)
            ),
            x.astype(data.dtype, copy=False),
            weights,
            self.window,
            self.groups,
            starts=starts,
            constants=np.stack([requantizer.positive, requantizer.negative], axis=1).astype(np.int64),
            dtype=requantizer.format.dtype,
            fill=fill,
        )

    @cached_property
    def _largest_sum(self) -> int:
        """A bound on the size of any total, if it did not overflow."""
        magnitudes = max(int(np.abs(row, dtype=np.int64).sum()) for row in self.weights)
        products = magnitudes << self.arithmetic.data.bits - 1
        shift = self.arithmetic.product_shift
        rounded = (products >> shift) + 1 + self.weights[0].size if shift > 0 else products << -shift
        return rounded + _magnitude(self.bias)

    @cached_property
    def _program(self) -> _Program | None:
        from .native import rules

        data, accumulator = self.arithmetic.data, self.arithmetic.accumulator
        shift, gain = max(self.arithmetic.product_shift, 0), max(-self.arithmetic.product_shift, 0)
        weight_range = int(self.weights.min()) << gain, int(self.weights.max()) << gain
        largest_code, zero_point = data.highest + 1, int(self.zero_point)
        if (
            not _holds(np.int32, *weight_range)
            or shift > MAX_SHIFT
            or not -largest_code <= zero_point < largest_code
        ):
            return None
        weights = self.weights.astype(np.int32) << gain if gain else self.weights
        cast, starts = _cast(shift, accumulator), self.bias.astype(np.int64)

        if self.arithmetic.order_matters:
            largest_total = max(accumulator.highest + 1, _magnitude(self.bias)) + 1
            if (largest_total << shift) + max(map(abs, weight_range)) * largest_code >= 2**63:
                return None
            return _Program(rules.CastSum(cast), weights.astype(np.int32), starts, zero_point)

        operands_are_short = _holds(
            np.int16, *weight_range, -largest_code - zero_point, data.highest - zero_point
        )
        sums_are_short = operands_are_short and (accumulator.bits <= 32 or self._largest_sum < 2**31)
        if shift > 0:
            rule = rules.ShiftedSum(shift, cast.offset)
            if sums_are_short and shift <= 30 and zero_point == 0:
                return _Program(rule, _pairs(weights, weights[:, :0]), starts.astype(np.int32), 0)
            return _Program(rule, weights.astype(np.int32), starts, zero_point)
        if not sums_are_short:
            return _Program(rules.WideSum(), weights.astype(np.int32), starts, zero_point)
        # Codes are read less their zero point, so that padding adds nothing and may be skipped.
        starts += zero_point * weights.sum(axis=(1, 2, 3), dtype=np.int64)
        half = (weights.shape[1] + 1) // 2
        return _Program(
            rules.PairSum(zero_point),
            _pairs(weights[:, :half], weights[:, half:]),
            starts.astype(np.int32),
            0,
        )


def _magnitude(values: Array) -> int:
    return max(int(values.max()), -int(values.min()))


def _holds(dtype: type[np.signedinteger], *values: int) -> bool:
    return all(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max for value in values)


def _pairs(low: Array, high: Array) -> Array:
    """Lanes of two 16-bit weights. Channels that ``high`` lacks are zero."""
    pairs = np.zeros((*low.shape, 2), np.int16)
    pairs[..., 0], pairs[:, : high.shape[1], ..., 1] = low, high
    return pairs.view(np.int32)[..., 0]


def _cast(shift: int, format: FixedFormat) -> Cast:
    from .native.rules import Cast

    half = 2**shift // 2
    offsets = {
        Rounding.FLOOR: (0, 0),
        Rounding.TO_ZERO: (0, 2 * half - 1),
        Rounding.HALF_UP: (half, half),
        Rounding.HALF_TO_ZERO: (half - 1, half),
        Rounding.HALF_DOWN: (half - 1, half - 1),
        Rounding.HALF_AWAY: (half, half - 1),
        Rounding.HALF_EVEN: (half - 1, half - 1),
    }[format.rounding]
    return Cast(
        shift=shift,
        offset=offsets[0] if shift else 0,
        offset_if_negative=offsets[1] if shift else 0,
        ties_to_even=int(shift > 0 and format.rounding is Rounding.HALF_EVEN),
        spare_bits=64 - format.bits if format.overflow is Overflow.WRAP else 0,
        lowest=format.lowest,
        highest=format.highest,
        overflow_mask=0 if format.overflow is Overflow.ZERO else -1,
    )
