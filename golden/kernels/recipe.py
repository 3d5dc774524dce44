"""Convolution of integer codes, in every rounding and overflow mode."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ..formats import Arithmetic, FixedFormat, Overflow, Requantizer, Rounding
from ..geometry import Array, Window
from .plan import fits
from .policy import repays

if TYPE_CHECKING:
    from .native.convolution import Finishing, Summing

MAX_SHIFT = 62
RAW_SUMS = FixedFormat(64, None, Rounding.FLOOR, Overflow.WRAP)
# The plain statement makes about this many passes over the sums for each product.
NUMPY_PASSES = 8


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
        return self._run(x, _identity(len(self.weights)))

    def requantize(self, x: Array, requantizer: Requantizer) -> Array | None:
        """``requantizer(accumulate(x))``, without the sums ever leaving the cache."""
        room = _largest_scalable_sum(requantizer)
        if 2 ** (self.arithmetic.accumulator.bits - 1) > room and self._largest_sum > room:
            return None
        return self._run(x, requantizer)

    def _run(self, x: Array, requantizer: Requantizer) -> Array | None:
        data = self.arithmetic.data
        if x.dtype.kind != "i" or not fits(x, self.weights, self.window, self.groups):
            return None
        steps = NUMPY_PASSES * self.weights[0].size
        outputs = len(x) * len(self.weights) * math.prod(self.window.output_size(x.shape))
        if not repays(outputs * steps, calls=2 * steps) or self._summing is None:
            return None
        if 8 * x.itemsize > data.bits and not -data.highest - 1 <= x.min() <= x.max() <= data.highest:
            return None

        from .native.convolution import convolve

        spare_bits = max(0, 8 * self._summing.starts.itemsize - self.arithmetic.accumulator.bits)
        finishing = _finishing(requantizer, spare_bits)
        return convolve(x.astype(data.dtype, copy=False), self.window, self.groups, self._summing, finishing)

    @cached_property
    def _largest_sum(self) -> int:
        """A bound on the size of any total, if it did not overflow."""
        magnitudes = max(int(np.abs(row, dtype=np.int64).sum()) for row in self.weights)
        products = magnitudes << self.arithmetic.data.bits - 1
        shift = self.arithmetic.product_shift
        rounded = (products >> shift) + 1 + self.weights[0].size if shift > 0 else products << -shift
        return rounded + _magnitude(self.bias)

    @cached_property
    def _summing(self) -> Summing | None:
        """The fastest rule that is exact for this layer, with its operands."""
        from .native.convolution import Summing
        from .native.rules import Cast, CastSum, PairSum, ShiftedSum, WideSum

        accumulator, code_limit = self.arithmetic.accumulator, self.arithmetic.data.highest + 1
        shift, gain = max(self.arithmetic.product_shift, 0), max(-self.arithmetic.product_shift, 0)
        weight_range = int(self.weights.min()) << gain, int(self.weights.max()) << gain
        zero = int(self.zero_point)
        if not _holds(np.int32, *weight_range) or shift > MAX_SHIFT or not -code_limit <= zero < code_limit:
            return None
        weights = self.weights.astype(np.int32) << gain if gain else self.weights
        cast, starts = Cast.of(shift, accumulator), self.bias.astype(np.int64)

        if self.arithmetic.order_matters:
            largest_total = max(accumulator.highest + 1, _magnitude(self.bias)) + 1
            if (largest_total << shift) + max(map(abs, weight_range)) * code_limit >= 2**63:
                return None
            return Summing(CastSum(cast), weights.astype(np.int32), starts, zero)

        is_short = _holds(np.int16, *weight_range, -code_limit - zero, code_limit - 1 - zero)
        is_short = is_short and (accumulator.bits <= 32 or self._largest_sum < 2**31)
        rounded = ShiftedSum(shift, cast.offset)
        if is_short and shift == 0:
            # Codes are read less their zero point, so that padding adds nothing and may be skipped.
            starts += zero * weights.sum(axis=(1, 2, 3), dtype=np.int64)
            pairs = _pairs(*np.array_split(weights, 2, axis=1))
            return Summing(PairSum(), pairs, starts.astype(np.int32), zero)
        if is_short and shift <= 30 and zero == 0:
            return Summing(rounded, _pairs(weights, weights[:, :0]), starts.astype(np.int32))
        return Summing(rounded if shift else WideSum(), weights.astype(np.int32), starts, zero)


@lru_cache(maxsize=64)
def _identity(filters: int) -> Requantizer:
    ones = np.ones(filters, np.int64)
    return Requantizer(ones, ones, 0, 0, RAW_SUMS)


@lru_cache(maxsize=512)
def _largest_scalable_sum(requantizer: Requantizer) -> int:
    """The largest sum that stays within 64 bits while it is requantised; -1 if none does."""
    gain = max(_magnitude(requantizer.positive), _magnitude(requantizer.negative), 1)
    if gain >= 2**31 or requantizer.shift > MAX_SHIFT:
        return -1
    return (2**63 - 1 - (1 << int(requantizer.shift)) - abs(int(requantizer.zero_point))) // gain


@lru_cache(maxsize=512)
def _finishing(requantizer: Requantizer, spare_bits: int) -> Finishing:
    from .native.convolution import Finishing
    from .native.rules import Cast, Requantize

    cast = Cast.of(int(requantizer.shift), requantizer.format)
    multipliers = np.stack([requantizer.positive, requantizer.negative], axis=1).astype(np.int64)
    return Finishing(
        Requantize(spare_bits, int(requantizer.zero_point), cast), multipliers, requantizer.format.dtype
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
