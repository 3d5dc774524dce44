"""Convolution of integer codes, with any steps."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..formats import widen, wrap
from ..formats.accumulation import Accumulation
from ..formats.steps import Bounds, Shift, Steps, Wrap, bounds_after, bounds_of, run_steps, signed_bits
from ..geometry import Array, Window
from .plan import fits
from .policy import is_worth_compiling
from .products import EXACT_IN_FLOAT64, exact_sums
from .program import Assembler, Unsupported, lane_bits
from .steps import Term, link_steps

if TYPE_CHECKING:
    from .native.convolution import Convolver, Finishing, Summing

# The plain statement makes about this many passes over the sums for each product.
NUMPY_PASSES = 8
INT64 = np.dtype(np.int64)


@dataclass(frozen=True, eq=False)
class IntegerKernel:
    """One layer's sums and final ``steps``. The weights are packed at first use.

    Inputs are (N, C, H, W) codes. Both methods return None to leave the work to the interpreter: when it
    is small, when an inner value could pass 64 bits, or when a step has no vector code.
    """

    weights: Array
    window: Window
    groups: int
    zero_point: int
    accumulation: Accumulation
    steps: Steps
    dtype: np.dtype[Any]
    _prepared: dict[Any, Any] = field(default_factory=dict, init=False)
    _ready: dict[Any, tuple[tuple[int, int], Convolver]] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process."""
        return IntegerKernel, tuple(getattr(self, one.name) for one in fields(self) if one.init)

    def accumulate(self, x: Array) -> Array | None:
        """Each accumulator after its last term, as int64."""
        sums = self._convolve(x, raw=True)
        if sums is None and self.accumulation.is_plain and fits(x, self.weights, self.window, self.groups):
            sums = exact_sums(x, self.weights, self.window, self.groups, self.zero_point)
            if sums is not None:
                total = (
                    widen(sums, max(signed_bits(*bounds_of(self._starts)), 54) + 1)
                    + self._starts[:, None, None]
                )
                return run_steps(self.accumulation.running, total)
        return sums

    def run(self, x: Array) -> Array | None:
        """The layer's output, without the sums ever leaving the cache."""
        return self._convolve(x, raw=False)

    def bounds(self, codes: Bounds) -> dict[str, Bounds]:
        """Those of ``Accumulation.bounds``, for inputs within ``codes``."""
        ends = [x * w for x in (*codes, self.zero_point) for w in self._weight_bounds]
        return self.accumulation.bounds(
            (min(ends), max(ends)), self.weights[0, 0].size, self.weights.shape[1]
        )

    @cached_property
    def _weight_bounds(self) -> Bounds:
        return bounds_of(self.weights)

    @cached_property
    def _starts(self) -> Array:
        return run_steps(self.accumulation.start, np.zeros((1, len(self.weights), 1, 1), np.int64)).ravel()

    def _convolve(self, x: Array, raw: bool) -> Array | None:
        if ready := self._ready.get((x.shape, x.dtype, raw)):
            work, convolver = ready
            return convolver(x.view(np.int8)) if is_worth_compiling(*work) else None
        if x.dtype.kind not in "iu" or not fits(x, self.weights, self.window, self.groups):
            return None
        steps = NUMPY_PASSES * self.weights[0].size
        work = len(x) * len(self.weights) * math.prod(self.window.output_size(x.shape)) * steps, 2 * steps
        if not is_worth_compiling(*work):
            return None
        # The codes that are really there may allow narrower lanes than their format would.
        low, high = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.itemsize == 1 else bounds_of(x)
        bits = signed_bits(low, high, self.zero_point)
        if bits > 32:
            return None
        if x.dtype not in (np.int8, np.uint8, np.int16, np.int32) or not _holds(x.dtype, self.zero_point):
            x = x.astype(np.int16 if bits <= 16 else np.int32)
        key = (bits, 255 if x.dtype == np.uint8 else -1, raw)
        if key not in self._prepared:
            self._prepared[key] = self._prepare(*key)
        if self._prepared[key] is None:
            return None

        from .native.convolution import Convolver

        summing, finishing, _ = self._prepared[key]
        signed = x.view(f"i{x.itemsize}")
        convolver = Convolver(signed, self.window, self.groups, summing, finishing)
        if x.itemsize == 1:  # Nothing above then depends on the values.
            self._ready[x.shape, x.dtype, raw] = work, convolver
        return convolver(signed)

    def _prepare(self, bits: int, mask: int, raw: bool) -> tuple[Summing, Finishing, object] | None:
        from .native.convolution import Finishing
        from .native.rules import LinkedEnding

        deferred = () if self.accumulation.order_matters else self.accumulation.running
        steps, dtype = (deferred, INT64) if raw else ((*deferred, *self.steps), self.dtype)
        kept_bits = steps[0].bits if steps and isinstance(steps[0], Wrap) else None
        try:
            summing, totals = self._summing(Wrap(bits).limits, mask, kept_bits)
        except Unsupported:
            return None
        linked = link_steps([Term(totals)], [summing.starts.dtype], steps, len(self.weights), dtype)
        if linked is None or (raw and signed_bits(*bounds_after(steps, *totals)) > 64):
            return None
        operands = np.broadcast_to(linked.operands, (len(self.weights), linked.operands.shape[1])).copy()
        ending = LinkedEnding(linked.address, operands.shape[1], dtype.itemsize)
        return summing, Finishing(ending, operands, dtype), linked

    def _summing(self, codes: Bounds, mask: int, kept_bits: int | None) -> tuple[Summing, Bounds]:
        """The fastest rule that is exact, and bounds on its totals. Only ``kept_bits`` of them may matter."""
        from .native.accumulating import Inner, tile_function
        from .native.convolution import Summing
        from .native.rules import LinkedSum, PairSum

        places, bounds, zero = self.accumulation, self.bounds(codes), self.zero_point
        gain = 0
        match places.product:
            case (Shift(int(shift)),) if shift < 0:
                places, gain = replace(places, product=()), -shift
        weight_bits = signed_bits(*self._weight_bounds) + gain
        if weight_bits > 32:
            raise Unsupported

        assembler = Assembler()
        inner = [name for name in ("product", "window", "tile") if getattr(places, name)]
        inner += ["running"] * places.order_matters
        programs = {name: assembler.assemble(getattr(places, name), *bounds[name]) for name in inner}
        totals = bounds["sum" if places.order_matters else "running"]
        total_bits = (
            signed_bits(*totals) if places.order_matters else min(signed_bits(*totals), kept_bits or 999)
        )
        bits = lane_bits(max([assembler.widest, total_bits, *(signed_bits(*bounds[name]) for name in inner)]))
        if signed_bits(*totals) > bits:
            totals = Wrap(bits).limits

        fill = (zero + 128) % 256 - 128 if mask > 0 else zero
        is_short = bits == 32 and weight_bits <= 16 and _holds(np.dtype(np.int16), *codes)
        if is_short and not inner and _holds(np.dtype(np.int16), codes[0] - zero, codes[1] - zero):
            # Codes are read less their zero point, so that padding adds nothing and may be skipped.
            padding = zero * self.weights.sum(axis=(1, 2, 3), dtype=np.int64) << gain
            starts = _in_lanes(widen(self._starts, 65) + padding, bits)
            return Summing(PairSum(mask), self._packed("pairs", gain), starts, fill), totals
        is_real = bits == 64 and not inner and max(map(abs, bounds["running"])) < EXACT_IN_FLOAT64
        factors = "short" if is_short else "real" if is_real else "long"
        term = places.term if inner else "product"
        tile_channels = min(places.tile_channels, self.weights.shape[1])
        address = tile_function(Inner(bits, factors, **programs, term=term, tile_channels=tile_channels))
        starts, unit = _in_lanes(self._starts, bits), max(tile_channels, 1)
        return Summing(
            LinkedSum(mask, address), self._packed(factors, gain), starts, fill, depth_unit=unit
        ), totals

    def _packed(self, form: str, gain: int) -> Array:
        """32-bit lanes: ``pairs`` of channels, one ``short`` weight beside a zero, or one whole weight."""
        key = form if form in ("pairs", "short") else "whole"
        if key not in self._prepared:
            weights = self.weights.astype(np.int32) << gain if gain else self.weights
            halves = np.array_split(weights, 2, axis=1) if key == "pairs" else (weights, weights[:, :0])
            self._prepared[key] = weights.astype(np.int32) if key == "whole" else _pairs(*halves)
        return self._prepared[key]


def _holds(dtype: np.dtype[Any], *values: int) -> bool:
    return all(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max for value in values)


def _in_lanes(values: Array, bits: int) -> Array:
    return wrap(values, bits).astype(f"i{bits // 8}")


def _pairs(low: Array, high: Array) -> Array:
    """Lanes of two 16-bit weights. Channels that ``high`` lacks are zero."""
    pairs = np.zeros((*low.shape, 2), np.int16)
    pairs[..., 0], pairs[:, : high.shape[1], ..., 1] = low, high
    return pairs.view(np.int32)[..., 0]
