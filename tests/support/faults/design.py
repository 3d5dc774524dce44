"""A convolution and a max pool as a designer would model them, with a parameter for each thing to get wrong.

Floats are summed in float64, so a faulty layer also rounds differently from the golden model.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from macc9.golden.formats import Overflow, Rounding
from macc9.golden.network import Action


class DoesNotApply(Exception):
    """The fault cannot occur in this layer or format."""


def require(condition):
    if not condition:
        raise DoesNotApply


def wrapped(values, span):
    return (values + span // 2) % span - span // 2


def windows(padded, window):
    """(N, C, rows, columns, ky, kx)"""
    return sliding_window_view(padded, window.size, (2, 3))[:, :, :: window.stride[0], :: window.stride[1]]


def margins(window):
    rows, columns = zip(window.pad_before, np.maximum(window.pad_after, 0), strict=True)
    return [(0, 0), (0, 0), rows, columns]


def shifted_right(values, shift, rounding):
    if shift <= 0:
        return values << -shift
    half = 1 << (shift - 1)
    return {
        "floor": lambda: values >> shift,
        "up": lambda: (values + half) >> shift,
        "zero": lambda: np.sign(values) * (np.abs(values) >> shift),
        "away": lambda: np.sign(values) * ((np.abs(values) + half) >> shift),
    }[rounding]()


ROUNDINGS = {Rounding.FLOOR: "floor", Rounding.HALF_UP: "up"}


class Spot:
    """Any layer with its ``inputs``. ``right`` is its output, in codes if it is fixed point."""

    def __init__(self, layer, inputs, random):
        self.layer, self.inputs, self.random = layer, inputs, random
        self.right = layer.operation.forward(*inputs)
        self.is_fixed = layer.encoding is not None
        self.zero = layer.encoding.zero_point if self.is_fixed else 0
        self.format = layer.encoding.format if self.is_fixed else None

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def changed(self, change):
        """``change`` applied to the output's values, stored as the layer stores them."""
        values = change(self.right.astype(np.float64) - self.zero)
        if not self.is_fixed:
            return values.astype(np.float32)
        return np.clip(np.rint(values) + self.zero, self.format.lowest, self.format.highest).astype(np.int64)

    def by_channel(self, low, high):
        return self.random.uniform(low, high, (self.right.shape[1], *[1] * (self.right.ndim - 2)))


class Pool(Spot):
    def __init__(self, layer, inputs, random):
        require(layer.operation.action is Action.MAX_POOL)
        super().__init__(layer, inputs, random)
        self.x, self.window = inputs[0], layer.operation.window

    def run(self, padded):
        return windows(padded, self.window).max(axis=(4, 5))


class Conv(Spot):
    def __init__(self, layer, inputs, random):
        self.operation = operation = layer.operation
        require(operation.action is Action.CONVOLVE)
        require(operation.window.dilation == (1, 1))
        require(operation.flatten_axis is None and operation.activation.negative_slope is not None)
        super().__init__(layer, inputs, random)
        wide = np.int64 if self.is_fixed else np.float64
        weights, bias = (operation.weights, operation.bias) if self.is_fixed else operation.fused
        self.x, self.weights, self.bias = inputs[0].astype(wide), weights.astype(wide), bias.astype(wide)
        self.bias = self.bias[:, None, None]
        self.window, self.slope = (
            operation.window,
            np.reshape(operation.activation.negative_slope, (-1, 1, 1)),
        )
        self.input_zero = operation.input_zero_point if self.is_fixed else 0
        self.is_padded = max(self.window.pad_before) > 0
        if self.is_fixed:
            tables = operation.tables()
            self.positive, self.negative = tables["multipliers"].values, tables["negative_multipliers"].values
            self.shift = operation.constants()["shift"]

    def padded(self, x=None, mode=None, fill=None):
        x = self.x if x is None else x
        if mode:
            return np.pad(x, margins(self.window), mode)
        return np.pad(x, margins(self.window), constant_values=self.input_zero if fill is None else fill)

    def products(self, taps=None, weights=None):
        """The sums without the bias. ``taps`` are the windows of the padded input."""
        taps = windows(self.padded(), self.window) if taps is None else taps
        weights = self.weights if weights is None else weights
        depth, share = weights.shape[1], len(weights) // self.operation.groups
        sums = []
        for number, kernel in enumerate(weights):
            first = number // share * depth
            terms = taps[:, first : first + depth] * kernel[:, None, None]
            if self.is_fixed:
                arithmetic = self.operation.arithmetic
                terms = shifted_right(
                    terms, arithmetic.product_shift, ROUNDINGS[arithmetic.accumulator.rounding]
                )
            sums.append(terms.sum(axis=(1, 4, 5)))
        return np.stack(sums, axis=1)

    def sums(self, padded=None, weights=None):
        return self.products(None if padded is None else windows(padded, self.window), weights) + self.bias

    def finish(self, sums, *, slope=None, rounding=None, wraps=None, shift=0):
        if not self.is_fixed:
            sums = sums * 2.0**shift
            return np.where(sums > 0, sums, sums * (self.slope if slope is None else slope)).astype(
                np.float32
            )
        sums = wrapped(sums, 1 << self.operation.arithmetic.accumulator.bits)
        negative = self.negative if slope is None else np.rint(self.positive * slope).astype(np.int64)
        scaled = sums * np.where(sums < 0, negative[:, None, None], self.positive[:, None, None])
        codes = (
            shifted_right(scaled, self.shift - shift, rounding or ROUNDINGS[self.format.rounding]) + self.zero
        )
        if self.format.overflow is Overflow.WRAP if wraps is None else wraps:
            return wrapped(codes, 1 << self.format.bits)
        return np.clip(codes, self.format.lowest, self.format.highest)

    def run(self, padded=None, weights=None):
        return self.finish(self.sums(padded, weights))
