"""Convolution of integer codes, with any steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..formats import FixedFormat
from ..formats.accumulation import Accumulation
from ..formats.steps import Bounds, Steps, bounds_of, run_steps
from ..geometry import Array, Window


@dataclass(frozen=True, eq=False)
class IntegerKernel:
    weights: Array
    window: Window
    groups: int
    zero_point: int
    input_format: FixedFormat
    accumulation: Accumulation

    @cached_property
    def sum_bounds(self) -> Bounds:
        ends = [x * w for x in self.input_format.limits for w in bounds_of(self.weights)]
        taps, depth = self.weights[0, 0].size, self.weights.shape[1]
        return self.accumulation.bounds((min(ends), max(ends)), taps, depth)["sum"]

    def accumulate(self, x: Array) -> Array | None:
        reach = max(map(abs, (*bounds_of(x), self.zero_point))) * max(map(abs, bounds_of(self.weights)))
        if not self.accumulation.is_plain or reach * self.weights[0].size >= 2**53:
            return None
        filters, depth = self.weights.shape[:2]
        weights = self.weights.astype(np.float64).reshape(self.groups, -1, depth, *self.window.size)
        sums = np.zeros((len(x), filters, *self.window.output_size(x.shape)))
        image = x.astype(np.float64) - self.zero_point
        for tap in self.window.taps(x.shape):
            pixels = image[tap.pixels]
            products = weights[..., tap.ky, tap.kx] @ pixels.reshape(len(x), self.groups, depth, -1)
            sums[tap.outputs] += products.reshape(len(x), filters, *pixels.shape[2:])
        start = run_steps(self.accumulation.start, np.zeros((1, filters, 1, 1), np.int64))
        padding = self.zero_point * self.weights.sum(axis=(1, 2, 3), dtype=np.int64)[:, None, None]
        return run_steps(self.accumulation.running, sums.astype(np.int64) + padding + start)

    def run(self, x: Array, steps: Steps, dtype: np.dtype[Any]) -> Array | None:
        return None
