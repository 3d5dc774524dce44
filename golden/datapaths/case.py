"""One layer's integers and outputs, and what a guess at its arithmetic makes of them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..formats import Codes, FixedFormat
from ..formats.accumulation import Accumulation
from ..formats.steps import Steps, Wrap, bounds_of, run_steps, signed_bits
from ..geometry import Array, Window
from ..integer import IntegerConvolution
from ..kernels.products import exact_sums
from ..layers import MaxPool
from .datapath import Datapath, Tables

_INVERSE_BITS = 33


@dataclass(frozen=True)
class Stated:
    """What the user has said, or the files record. ``earlier`` are the design's layers found so far.

    ``activation`` is linear, relu or leaky. A layer that is not ``scaled`` can only have an activation.
    One that ``is_alone`` may have a layer put before it, to subtract the input's zero point.
    """

    activation: str | None = None
    slope: tuple[int, int] | None = None
    output: FixedFormat = field(default_factory=lambda: FixedFormat(32))
    has_weights: bool = True
    scaled: bool = True
    is_alone: bool = False
    earlier: tuple[Datapath, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Case:
    """``x`` and ``y`` are NCHW. ``y`` was taken after the known steps ``before_pool`` and ``after_pool``.

    ``known`` flags the values of ``y`` that the dump has. Padding reads ``pad_value`` or, with None, the
    input's zero point. ``shifts`` is a table of the user's that the shift of each filter follows.
    """

    x: Codes
    weights: Codes
    y: Codes
    known: Array | None = None
    window: Window = field(default_factory=Window)
    groups: int = 1
    pad_value: int | None = None
    bias: Codes | None = None
    scale: Codes | None = None
    shifts: Codes | None = None
    before_pool: Steps = ()
    pool: Window | None = None
    after_pool: Steps = ()
    stated: Stated = field(default_factory=Stated)
    _kept: dict[Any, Codes] = field(default_factory=dict, init=False)

    @property
    def filters(self) -> int:
        return len(self.weights)

    @property
    def depth(self) -> int:
        return self.weights.shape[1]

    @property
    def taps(self) -> int:
        return self.weights[0, 0].size

    def tables(self, datapath: Datapath) -> Tables:
        shifts = np.array(datapath.filter_shifts) if datapath.filter_shifts else None
        tables = {"bias": self.bias, "scale": self.scale, "shifts": shifts}
        return {name: values for name, values in tables.items() if values is not None}

    def padding_of(self, datapath: Datapath) -> int:
        return datapath.input_zero if self.pad_value is None else self.pad_value

    def exact_sums(self, datapath: Datapath) -> Codes:
        """Of the products alone. They are linear in the zero points, so three convolutions serve for all."""
        zero, weight_zero, pad = datapath.input_zero, datapath.weight_zero, self.padding_of(datapath)
        sums = self._convolved("x", "weights")
        if weight_zero:
            sums = sums - weight_zero * self._convolved("x", "ones")
        if pad:
            inside = self._convolved("ones", "weights")
            if weight_zero:
                inside = inside - weight_zero * self._convolved("ones", "ones")
            sums = sums + pad * (self.weight_sums(datapath)[:, None, None] - inside)
        return sums - zero * self.weight_sums(datapath)[:, None, None] if zero else sums

    def weight_sums(self, datapath: Datapath) -> Codes:
        return self._weight_sums - datapath.weight_zero * self.weights[0].size

    @cached_property
    def _weight_sums(self) -> Codes:
        return self.weights.sum(axis=(1, 2, 3), dtype=np.int64)

    def _convolved(self, image: str, kernel: str) -> Codes:
        if (image, kernel) not in self._kept:
            x = self.x if image == "x" else np.ones_like(self.x[:1])
            weights = self.weights if kernel == "weights" else np.ones_like(self.weights)
            sums = exact_sums(x, weights, self.window, self.groups, 0)
            self._kept[image, kernel] = self._layer(weights).accumulate(x) if sums is None else sums
        return self._kept[image, kernel]

    def _layer(self, weights: Codes, pad: int = 0, steps: Accumulation | None = None) -> IntegerConvolution:
        return IntegerConvolution(
            weights=weights,
            weight_format=FixedFormat(64),
            input_format=FixedFormat(64),
            accumulation=steps or Accumulation(),
            input_zero_point=pad,
            window=self.window,
            groups=self.groups,
            steps=(),
            output_format=FixedFormat(64),
        )

    def totals(self, datapath: Datapath) -> Codes:
        """Every accumulator at its end."""
        accumulation = datapath.accumulation(self.tables(datapath))
        if datapath.is_plain:
            return run_steps(accumulation.start, self.exact_sums(datapath))
        key = (datapath.input_zero, datapath.weight_zero, datapath.terms, datapath.running)
        key += (*map(str, (*accumulation.start, *accumulation.running)),)  # type: ignore[assignment]
        if key not in self._kept:
            x, weights = self.x - datapath.input_zero, self.weights - datapath.weight_zero
            layer = self._layer(weights, self.padding_of(datapath) - datapath.input_zero, accumulation)
            self._kept[key] = layer.accumulate(x)
        return self._kept[key]

    def wrong(self, datapath: Datapath) -> Array:
        """The flat places of the values that ``datapath`` does not reproduce."""
        steps = (*datapath.sum_steps(self.tables(datapath)), *self.before_pool)
        differs = run_steps(self.after_pool, self.pooled(run_steps(steps, self.totals(datapath)))) != self.y
        return np.flatnonzero(differs if self.known is None else differs & self.known)

    def pooled(self, values: Array) -> Array:
        if self.pool is None:
            return values
        return MaxPool(self.pool).reference(values.astype(np.int64) if values.dtype == object else values)

    def members(self, places: Array) -> tuple[Array, Array, Array, Array]:
        """For flat places in ``y``, the image, the filter, and the row and column of each pooled value."""
        image, filter, *pixel = np.unravel_index(places, self.y.shape)
        pool, sides = self.pool or Window(), self.window.output_size(self.x.shape)
        rows, columns = (
            (pixel[axis] * pool.stride[axis] - pool.pad_before[axis] + taps[:, None]).clip(0, sides[axis] - 1)
            for axis, taps in enumerate(np.divmod(np.arange(math.prod(pool.size)), pool.size[1]))
        )
        return image, filter, rows, columns

    @cached_property
    def target(self) -> Codes:
        """About what the layer itself gave: ``y``, with the known later steps undone by bisection."""
        steps = tuple(step for step in (*self.before_pool, *self.after_pool) if not isinstance(step, Wrap))
        if not steps:
            return self.y
        ends = np.array([-1, 1]).reshape(2, 1, 1, 1) * np.ones((1, self.filters, 1, 1), np.int64) << 20
        lowest, highest = run_steps(steps, ends)
        sign = np.where(lowest > highest, -1, 1)
        # A value at a limit stands for all those beyond it. The one nearest to the limit is taken.
        wanted = np.where(self.y == lowest, self.y * sign + 1, self.y * sign)
        found = np.full(self.y.shape, -1 << _INVERSE_BITS - 1)
        for bit in reversed(range(_INVERSE_BITS)):
            found += (run_steps(steps, found + (1 << bit)) * sign < wanted).astype(np.int64) << bit
        return found + (self.y != lowest)

    @property
    def is_possible(self) -> bool:
        """Whether the later steps can give these values: a relu gives no negative ones."""
        return self.target is self.y or signed_bits(*self.range) < _INVERSE_BITS

    @cached_property
    def range(self) -> tuple[int, int]:
        return bounds_of(self.target if self.known is None else self.target[self.known])

    @cached_property
    def unclamped(self) -> Array:
        """Flags for the values that no clamp can have changed."""
        known = np.ones(self.y.shape, bool) if self.known is None else self.known
        low, high = bounds_of(self.y[known])
        inner = known & (self.y > low) & (self.y < high)
        return inner if inner.sum() >= 3 else known

    @cached_property
    def upper(self) -> Array:
        """Flags for the unclamped values that are probably above any bend of the activation."""
        low, high = np.percentile(self.target[self.unclamped], (1, 99))
        bend = 0 if -high / 3 < low < 0 else low + 0.3 * (high - low)
        upper = self.unclamped & (self.target > bend)
        return upper if upper.sum() >= 3 else self.unclamped

    @cached_property
    def interior(self) -> Array:
        """Flags for the pixels of ``y`` that no padding reaches, or for all if those are few."""
        inside = np.zeros((1, 1, *self.window.output_size(self.x.shape)), np.int64)
        for tap in self.window.taps(self.x.shape):
            inside[tap.outputs] -= 1
        flags = self.pooled(inside)[0, 0] == -self.taps
        return flags if flags.sum() * len(self.x) >= 12 else np.ones_like(flags)

    @cached_property
    def sum_bits(self) -> int:
        return signed_bits(*bounds_of(self.exact_sums(Datapath())))

    @cached_property
    def bias_bits(self) -> int:
        return 0 if self.bias is None else signed_bits(*bounds_of(self.bias))

    @cached_property
    def scale_bits(self) -> float:
        """Those of a typical multiplier."""
        return 0 if self.scale is None else math.log2(max(float(np.median(np.abs(self.scale))), 1))

    def by_filter(self, values: Array) -> Array:
        """A row for each filter, of an array with the shape of ``y``."""
        return np.broadcast_to(values, self.y.shape).swapaxes(0, 1).reshape(self.filters, -1)
