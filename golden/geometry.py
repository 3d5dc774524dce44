"""Shapes, and the sliding window that convolution and pooling share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .errors import Macc9Error

Array = NDArray[Any]
Shape = tuple[int, ...]
Pair = tuple[int, int]
Region = tuple[slice, ...]

MAX_WINDOW_SIDE = 1024


def format_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "a scalar"


class Tap(NamedTuple):
    """One kernel position: the ``outputs`` for which it is inside the image, and the ``pixels`` it reads.

    Both index (N, C, H, W) tensors.
    """

    ky: int
    kx: int
    outputs: Region
    pixels: Region


@dataclass(frozen=True)
class Window:
    """Pairs are (rows, columns). Output i reads pixels ``i*stride - pad_before + k*dilation``.

    ``pad_after`` only sets the output size, so it also expresses rounding up, and may be negative.
    """

    size: Pair = (1, 1)
    stride: Pair = (1, 1)
    pad_before: Pair = (0, 0)
    pad_after: Pair = (0, 0)
    dilation: Pair = (1, 1)

    def __post_init__(self) -> None:
        for name, least in (("size", 1), ("stride", 1), ("dilation", 1), ("pad_before", 0)):
            pair = getattr(self, name)
            if not least <= min(pair) <= max(pair) <= MAX_WINDOW_SIDE:
                what = "padding" if name == "pad_before" else name
                raise Macc9Error(
                    f"expected a {what} from {least} to {MAX_WINDOW_SIDE}, found {format_shape(pair)}"
                )

    @classmethod
    def square(cls, size: int, stride: int = 1, pad: int = 0, dilation: int = 1) -> "Window":
        return cls((size, size), (stride, stride), (pad, pad), (pad, pad), (dilation, dilation))

    @lru_cache(maxsize=1024)  # noqa: B019
    def output_size(self, shape: Shape) -> Pair:
        """Rows and columns of the output for an (N, C, H, W) input."""
        if len(shape) != 4:
            raise Macc9Error(f"expected an image as input, found a tensor of {format_shape(shape[1:])}")
        rows, columns = (
            (side + before + after - dilation * (size - 1) - 1) // stride + 1
            for side, size, stride, before, after, dilation in zip(
                shape[2:], self.size, self.stride, self.pad_before, self.pad_after, self.dilation, strict=True
            )
        )
        if min(rows, columns) < 1:
            raise Macc9Error(
                f"the {format_shape(self.size)} window does not fit an input of {format_shape(shape[2:])} "
                "pixels. Check the input's size and the padding"
            )
        return rows, columns

    def taps(self, shape: Shape) -> Iterator[Tap]:
        """Kernel positions in row order, leaving out those that never touch the image."""
        rows, columns = (self._spans(axis, shape) for axis in (0, 1))
        whole = (slice(None), slice(None))
        for ky, output_rows, pixel_rows in rows:
            for kx, output_columns, pixel_columns in columns:
                yield Tap(ky, kx, (*whole, output_rows, output_columns), (*whole, pixel_rows, pixel_columns))

    def _spans(self, axis: int, shape: Shape) -> list[tuple[int, slice, slice]]:
        side, outputs, stride = shape[2 + axis], self.output_size(shape)[axis], self.stride[axis]
        spans = []
        for k in range(self.size[axis]):
            offset = k * self.dilation[axis] - self.pad_before[axis]
            first, last = max(0, -(offset // stride)), min(outputs - 1, (side - 1 - offset) // stride)
            if first <= last:
                pixels = slice(first * stride + offset, last * stride + offset + 1, stride)
                spans.append((k, slice(first, last + 1), pixels))
        return spans

    def constants(self) -> dict[str, int | float | str]:
        pairs = {
            ("kernel_height", "kernel_width"): self.size,
            ("stride_y", "stride_x"): self.stride,
            ("pad_top", "pad_left"): self.pad_before,
            ("dilation_y", "dilation_x"): self.dilation,
        }
        return {
            key: int(value) for keys, pair in pairs.items() for key, value in zip(keys, pair, strict=True)
        }

    def describe(self) -> str:
        stride = self.stride[0] if self.stride[0] == self.stride[1] else format_shape(self.stride)
        dilation = f" dilation {max(self.dilation)}" if max(self.dilation) > 1 else ""
        return f"{format_shape(self.size)}/{stride}{dilation}"
