"""A float convolution that sums in the order of ONNX Runtime on x86.

A quantiser can turn the last bit of a sum into a whole code, so only this order gives that runtime's codes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..formats.steps import Table
from ..kernels.fused import fused_product, reference_product
from ..network import Array, Operation, Shape
from ..network.operation import Constants
from .convolution import Convolution
from .pooling import chain_sum

Product = Callable[[Array, Array], Array]

BLOCK, FEWEST_COLUMNS, LANES = 128, 16, 8
BAND_VALUES = 1 << 21


def _in_fours(row: Array, right: Array, total: Array) -> Array:
    """One row times a matrix. Products are rounded, and summed in runs of 4, and at the end of 2 and 1."""
    start = 0
    while start < len(right):
        run = next(size for size in (4, 2, 1) if start + size <= len(right))
        terms = [row[k] * right[k] for k in range(start, start + run)]
        total, start = total + sum(terms[1:], terms[0]), start + run
    return total


def _in_lanes(row: Array, rows: Array) -> Array:
    """One row times each of ``rows``. Every eighth product shares a sum. The sums join in three ways."""
    products = np.pad(rows * row, ((0, 0), (0, -len(row) % LANES))).reshape(len(rows), -1, LANES)
    a, b, c, d, e, f, g, h = chain_sum(products, 1)[:, 0].T
    total, fours, twos = (a + b + c + d) + (e + f + g + h), len(rows) // 4 * 4, len(rows) // 2 * 2
    total[fours:twos] = (((a + c) + (e + g)) + ((b + d) + (f + h)))[fours:twos]
    total[twos:] = (((a + b) + (c + d)) + ((e + f) + (g + h)))[twos:]
    return total


def _matrix_product(left: Array, right: Array, start: Array, columns: int, product: Product) -> Array:
    """``start + left @ right``, where ``right`` is a part of a matrix with so many ``columns``."""
    if len(left) == 1:
        return _in_fours(left[0], right, start)
    if columns == 1:
        return start + _in_lanes(right[:, 0], left)[:, None]
    block = width = BLOCK
    while columns < len(right) and width > FEWEST_COLUMNS and width // 2 >= columns:
        block, width = 2 * block, width // 2
    for first in range(0, len(right), block):
        start = start + product(left[:, first : first + block], right[first : first + block])
    return start


@dataclass(frozen=True, eq=False)
class BlockedConvolution(Operation):
    """``convolution``, which has no activation, as a matrix product in blocks. docs/onnx.md gives the order.

    A connected layer ``is_transposed`` if its file has a row of weights for each output. ``codes`` only
    inform: they are the tables that the weights were made from.
    """

    convolution: Convolution
    is_transposed: bool = False
    codes: tuple[Table, ...] = ()

    @property
    def kind(self) -> str:
        return self.convolution.kind

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.convolution.output_shape(*shapes)

    def macs(self, *shapes: Shape) -> int:
        return self.convolution.macs(*shapes)

    def _connect(self, x: Array, product: Product) -> Array:
        real = self.convolution
        weights = real.weights.reshape(real.filters, -1)
        rows = x.reshape(-1, weights.shape[1])
        if len(rows) == 1 and self.is_transposed:
            return real.bias + _in_lanes(rows[0], weights)
        return _matrix_product(rows, weights.T, real.bias, real.filters, product)

    def _convolve(self, x: Array, product: Product) -> Array:
        real, window = self.convolution, self.convolution.window
        (rows, columns), depth = window.output_size((1, *x.shape)), real.weights[0].size
        padded = np.pad(x, ((0, 0), *zip(window.pad_before, np.maximum(window.pad_after, 0), strict=True)))
        reach = [(size - 1) * step + 1 for size, step in zip(window.size, window.dilation, strict=True)]
        (down, across), (rows_apart, columns_apart) = window.stride, window.dilation
        patches = np.lib.stride_tricks.sliding_window_view(padded, reach, (1, 2))
        patches = patches[:, ::down, ::across, ::rows_apart, ::columns_apart].transpose(0, 3, 4, 1, 2)
        sums = np.empty((real.filters, rows, columns), np.float32)
        band, zero = max(1, BAND_VALUES // (depth * columns)), np.zeros((), np.float32)
        for taps, weights, output in zip(
            *(np.split(a, real.groups) for a in (patches, real.weights, sums)), strict=True
        ):
            for top in range(0, rows, band):
                part = taps[..., top : min(top + band, rows), :columns].reshape(depth, -1)
                result = _matrix_product(weights.reshape(-1, depth), part, zero, rows * columns, product)
                output[:, top : top + band] = result.reshape(len(weights), -1, columns)
        return sums + real.bias[:, None, None]

    def _run(self, x: Array, product: Product) -> Array:
        one = self._convolve if self.convolution.flatten_axis is None else self._connect
        return np.stack([one(image, product) for image in x]).reshape(self.output_shape(x.shape))

    def reference(self, *inputs: Array) -> Array:
        return self._run(inputs[0], reference_product)

    def forward(self, *inputs: Array) -> Array:
        return self._run(inputs[0], fused_product)

    def tables(self) -> dict[str, Table]:
        return self.convolution.tables() | {table.name: table for table in self.codes}

    def constants(self) -> Constants:
        return self.convolution.constants()

    def describe(self) -> str:
        return self.convolution.describe()
