"""One operator of the file, as the functions that translate it see it.

The file's tensors of four axes are NHWC, and ours are NCHW. All others are laid out alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import Macc9Error
from ...formats import Encoding, FixedFormat
from ...layers import Permute
from ...layers.transposing import Rearranged
from ...network import Array, Operation, Shape, format_shape
from .dialects import Dialect
from .file import FileOperator, FileTensor

TO_FILE, FROM_FILE = (0, 2, 3, 1), (0, 3, 1, 2)
MAX_SCALE = 1e30


class Unsupported(Macc9Error):
    """The operator is valid, but macc9 cannot compute it. The text says in which case."""


def our_shape(shape: Shape) -> Shape:
    return tuple(shape[axis] for axis in FROM_FILE) if len(shape) == 4 else shape


def is_laid_out_alike(shape: Shape) -> bool:
    """Whether the values of a tensor of the file lie in the same order here."""
    return len(shape) != 4 or shape[3] == 1 or shape[1:3] == (1, 1)


def our_values(values: Array) -> Array:
    return np.ascontiguousarray(values.transpose(FROM_FILE)) if values.ndim == 4 else values


def our_axis(axis: int, rank: int) -> int:
    return TO_FILE[file_axis(axis, rank)] if rank == 4 else file_axis(axis, rank)


def file_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Macc9Error(f"a tensor of {rank} axes has no axis {axis}")
    return axis % rank


def in_file_layout(operation: Operation, shapes: Sequence[Shape], result: Shape) -> Operation:
    """``operation`` is stated on tensors as the file has them: inputs of ``shapes``, and a ``result``."""
    before = tuple(Permute(TO_FILE) if len(shape) == 4 else None for shape in shapes)
    after = (Permute(FROM_FILE),) if len(result) == 4 else ()
    return Rearranged(operation, before, after) if after or any(before) else operation


def encoding_of(tensor: FileTensor) -> Encoding | None:
    if not tensor.has_codes:
        return None
    if len(tensor.scales) != 1 or len(tensor.zero_points) != 1:
        raise Macc9Error(f"tensor {tensor.index} is {tensor.type}, so it needs one scale and one zero point")
    if not 0 < tensor.scales[0] < MAX_SCALE:
        raise Macc9Error(f"tensor {tensor.index} has a scale of {tensor.scales[0]:g}, which cannot be right")
    format = FixedFormat(8, signed=tensor.type == "int8")
    return Encoding(format, (float(tensor.scales[0]),), int(tensor.zero_points[0]))


@dataclass(frozen=True)
class Codes:
    """What the codes of one tensor mean, in the types that the runtimes hold."""

    format: FixedFormat
    scale: np.float32
    zero: int

    @classmethod
    def of(cls, tensor: FileTensor) -> "Codes":
        if (encoding := encoding_of(tensor)) is None:
            raise Unsupported(f"with {tensor.type} beside integers")
        return cls(encoding.format, np.float32(encoding.scales[0]), encoding.zero_point)


@dataclass(frozen=True)
class Built:
    """One output's operation, and the operator's inputs that it reads, by their places."""

    operation: Operation
    reads: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Node:
    """The ``inputs`` have the shapes that were computed, and the ``outputs`` those that the file declares."""

    operator: FileOperator
    inputs: tuple[FileTensor | None, ...]
    outputs: tuple[FileTensor, ...]
    dialect: Dialect

    @property
    def output(self) -> FileTensor:
        return self.outputs[0]

    @property
    def is_integer(self) -> bool:
        return self.output.has_codes

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name, default)

    def has_input(self, place: int) -> bool:
        return place < len(self.inputs) and self.inputs[place] is not None

    def input(self, place: int = 0) -> FileTensor:
        if place >= len(self.inputs) or (tensor := self.inputs[place]) is None:
            raise Macc9Error(f"its input {place} is missing")
        return tensor

    def image(self, place: int = 0) -> Shape:
        """That input's shape as NHWC."""
        if len(shape := self.input(place).shape) != 4:
            raise Macc9Error(f"its input {place} must have four axes, but is {format_shape(shape)}")
        return shape

    def constant(self, place: int, what: str) -> Array:
        if (values := self.input(place).values) is None:
            raise Unsupported(f"with computed {what}")
        return values

    def integers(self, place: int, what: str, count: int | None = None) -> list[int]:
        values = self.constant(place, what)
        if values.dtype.kind != "i" or values.size > 1024 or count not in (None, values.size):
            raise Macc9Error(
                f"its {what} must be {count or 'a few'} integers, but is {format_shape(values.shape)}"
            )
        return values.ravel().tolist()
