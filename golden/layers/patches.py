"""Convolution and its two derivatives as matrix products on BLAS, for training.

In big layers, those that are plain convolutions go to the tuned kernel, which needs no patches.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..geometry import MAX_WINDOW_SIDE, Window
from ..kernels.floating import convolve_floats
from ..kernels.policy import BIG_LAYER
from ..network import Array, Shape

if TYPE_CHECKING:
    from ..kernels.native.pooling import Axis

# A block of patches stays in the second-level cache, unless that would leave BLAS too little to do.
BLOCK_VALUES = 1 << 17
LEAST_OUTPUTS = 512

Block = tuple[slice, slice, slice]


def window_axes(window: Window, shape: Shape) -> tuple["Axis", "Axis"]:
    from ..kernels.native.pooling import Axis

    fields = (
        shape[2:],
        window.output_size(shape),
        window.size,
        window.stride,
        window.pad_before,
        window.dilation,
    )
    rows, columns = (Axis(*map(int, values)) for values in zip(*fields, strict=True))
    return rows, columns


class Patches:
    """The windows over inputs of ``shape``, as (group, channel x tap, output) matrices, a block at a time."""

    def __init__(self, shape: Shape, window: Window, groups: int) -> None:
        self.shape, self.groups = shape, groups
        self.rows, self.columns = window_axes(window, shape)
        self.depth = shape[1] * math.prod(window.size)
        self.pointwise = window == Window()

    def blocks(self, least_outputs: int = LEAST_OUTPUTS) -> Iterator[Block]:
        """Indices into the output: several whole images, or some rows of one."""
        height = self.rows.outputs
        rows = max(1, max(BLOCK_VALUES // self.depth, least_outputs) // self.columns.outputs)
        images, rows = max(1, rows // height), math.ceil(height / math.ceil(height / rows))
        for image in range(0, self.shape[0], images):
            for top in range(0, height, rows):
                yield slice(image, image + images), slice(None), slice(top, min(top + rows, height))

    def matrix(self, tensor: Array, block: Block) -> Array:
        """A block of a tensor of the output's size, as (group, channel, output)."""
        return tensor[block].swapaxes(0, 1).reshape(self.groups, tensor.shape[1] // self.groups, -1)

    def store(self, tensor: Array, block: Block, left: Array, right: Array) -> None:
        """Write ``left @ right`` where :meth:`matrix` reads."""
        target = tensor[block].swapaxes(0, 1)
        if target.shape[1] == 1:
            np.matmul(left, right, out=self.matrix(tensor, block))
        else:
            target[...] = (left @ right).reshape(target.shape)

    def gather(self, x: Array, block: Block) -> Array:
        if self.pointwise:
            return self.matrix(x, block)
        images, _, rows = block
        outputs = len(x[images]) * (rows.stop - rows.start) * self.columns.outputs
        matrix = np.empty((self.groups, self.depth // self.groups, outputs), np.float32)
        self._move(matrix, x, block, scatter=False)
        return matrix

    def scatter(self, x: Array, block: Block, left: Array, right: Array) -> None:
        """Add ``left @ right`` to the pixels that :meth:`gather` reads, which start as zeros."""
        if self.pointwise:
            self.store(x, block, left, right)
        else:
            self._move(left @ right, x, block, scatter=True)

    def _move(self, matrix: Array, x: Array, block: Block, *, scatter: bool) -> None:
        from ..kernels.native.compiling import call
        from ..kernels.native.training import move_patches

        images, _, rows = block
        flat = matrix.reshape(-1), x[images].reshape(-1)
        call(move_patches, *flat, self.shape[1], self.rows, self.columns, rows.start, scatter)


def _plain(x: Array) -> Array:
    return np.require(x, np.float32, ("C", "A", "W"))


def _grouped(weights: Array, groups: int) -> Array:
    return weights.reshape(groups, len(weights) // groups, -1)


def _by_kernel(x: Array, weights: Array, window: Window, groups: int) -> Array | None:
    """Only the size decides, so that a resumed run rounds as an unbroken one does."""
    if len(x) * weights.size * math.prod(window.output_size(x.shape)) < BIG_LAYER:
        return None
    return convolve_floats(_plain(x), weights, window, groups, window_sums=False)


def _reversed(window: Window) -> Window | None:
    """The window whose convolution with flipped kernels is the transpose of this one's, if there is one."""
    reach = np.multiply(window.dilation, np.subtract(window.size, 1))
    before, after = (tuple((reach - pad).tolist()) for pad in (window.pad_before, window.pad_after))
    if window.stride != (1, 1) or not 0 <= min(before) <= max(before) <= MAX_WINDOW_SIDE:
        return None
    return replace(window, pad_before=before, pad_after=after)


def sums(x: Array, weights: Array, window: Window, groups: int = 1) -> Array:
    if (found := _by_kernel(x, weights, window, groups)) is not None:
        return found
    x, patches = _plain(x), Patches(x.shape, window, groups)
    output = np.empty((len(x), len(weights), *window.output_size(x.shape)), np.float32)
    for block in patches.blocks():
        patches.store(output, block, _grouped(weights, groups), patches.gather(x, block))
    return output


def input_gradient(gradient: Array, weights: Array, window: Window, groups: int, shape: Shape) -> Array:
    """The gradient of an input of ``shape``, given that of its sums."""
    if groups == 1 and (back := _reversed(window)):
        found = _by_kernel(gradient, weights.swapaxes(0, 1)[..., ::-1, ::-1], back, 1)
        if found is not None:
            return found
    patches, result = Patches(shape, window, groups), np.zeros(shape, np.float32)
    transposed = _grouped(weights, groups).swapaxes(1, 2)
    for block in patches.blocks():
        patches.scatter(result, block, transposed, patches.matrix(gradient, block))
    return result


def weight_gradient(gradient: Array, x: Array, window: Window, groups: int = 1) -> Array:
    x, patches = _plain(x), Patches(x.shape, window, groups)
    # Each block gives a whole gradient to add up, which must not outweigh its patches.
    blocks = patches.blocks(max(LEAST_OUTPUTS, 2 * gradient.shape[1]))
    parts = (patches.matrix(gradient, block) @ patches.gather(x, block).swapaxes(1, 2) for block in blocks)
    total = next(parts)
    for part in parts:
        total += part
    return total.reshape(gradient.shape[1], -1, *window.size)
