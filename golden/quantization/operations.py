"""The other operations of a quantised network: sums, averages, and float layers among integer ones."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..formats import Codes, Encoding, Requantizer
from ..kernels.pieces import in_pieces
from ..layers import Activation, GlobalAveragePool
from ..network import Array, Operation, Shape
from .convolution import FixedConvolution

__all__ = ["FixedAverage", "FixedSum", "FloatActivated", "FloatOperation"]


@dataclass(frozen=True, eq=False)
class FixedSum(Operation):
    """A shortcut, or with one input a rectifier. Inputs and output share one encoding."""

    requantizer: Requantizer
    activation: Activation = field(default_factory=Activation)
    name: str = "shortcut"

    @property
    def kind(self) -> str:
        return self.name

    @cached_property
    def is_plain(self) -> bool:
        """Whether it needs no multiplier: two inputs then give ``fit(a + b - zero_point)``."""
        step = self.requantizer
        return step.shift == 0 and bool(np.all(step.positive == 1) and np.all(step.negative == 1))

    def accumulate(self, *inputs: Codes) -> Codes:
        return np.add.reduce(inputs, dtype=np.int64) - len(inputs) * self.requantizer.zero_point

    def reference(self, *inputs: Array) -> Array:
        return self.requantizer(self.accumulate(*inputs))

    def forward(self, *inputs: Array) -> Array:
        return in_pieces(self._add if self.is_plain and len(inputs) == 2 else self.reference, *inputs)

    def _add(self, first: Codes, second: Codes) -> Codes:
        format = self.requantizer.format
        total = first.astype(np.result_type(first, second, format.dtype_with_room(2)))
        total += second
        total -= self.requantizer.zero_point
        return format.fit(total)

    def describe(self) -> str:
        return self.activation.name


@dataclass(frozen=True, eq=False)
class FixedAverage(GlobalAveragePool):
    """Each plane's exact sum; the requantizer divides by its size."""

    requantizer: Requantizer
    input_zero_point: int = 0

    def accumulate(self, x: Codes) -> Codes:
        return (x.astype(np.int64) - self.input_zero_point).sum(axis=(2, 3), keepdims=True)

    def reference(self, *inputs: Array) -> Array:
        return self.requantizer(self.accumulate(*inputs))


@dataclass(frozen=True, eq=False)
class FloatOperation(Operation):
    """A layer with no integer form: decode, run ``operation`` in float32, encode.

    An encoding of ``None`` stands for a tensor that is float32 already, or stays so.
    """

    operation: Operation
    input_encodings: tuple[Encoding | None, ...]
    output_encoding: Encoding | None = None

    @property
    def kind(self) -> str:
        return self.operation.kind

    @property
    def float_form(self) -> Operation:
        return self.operation

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.operation.output_shape(*shapes)

    def macs(self, *shapes: Shape) -> int:
        return self.operation.macs(*shapes)

    def describe(self) -> str:
        return f"{self.operation.describe()} (float)".lstrip()

    def decode(self, *inputs: Array) -> list[Array]:
        return [
            x if encoding is None else encoding.decode(x).astype(np.float32, copy=False)
            for x, encoding in zip(inputs, self.input_encodings, strict=True)
        ]

    def encode(self, values: Array) -> Array:
        return values if self.output_encoding is None else self.output_encoding.encode(values)

    def reference(self, *inputs: Array) -> Array:
        return self.encode(self.operation.reference(*self.decode(*inputs)))

    def forward(self, *inputs: Array) -> Array:
        return self.encode(self.operation.forward(*self.decode(*inputs)))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        return self.operation.stages(*self.decode(*inputs))


@dataclass(frozen=True, eq=False)
class FloatActivated(Operation):
    """A linear integer convolution, ``core``, followed by an activation that has no integer form."""

    core: FixedConvolution = field(default=None)  # type: ignore[assignment]
    activation: FloatOperation = field(default=None)  # type: ignore[assignment]

    @property
    def kind(self) -> str:
        return self.core.kind

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.core.output_shape(*shapes)

    def macs(self, *shapes: Shape) -> int:
        return self.core.macs(*shapes)

    def describe(self) -> str:
        return self.core.describe().removesuffix("linear") + self.activation.describe()

    @property
    def activation_name(self) -> str:
        return self.activation.operation.describe()

    @property
    def linear_encoding(self) -> Encoding:
        """That of the codes between ``core`` and the activation."""
        (encoding,) = self.activation.input_encodings
        assert encoding is not None
        return encoding

    def prepare(self, x: Codes) -> Codes:
        return x

    def finish(self, result: Codes) -> Array:
        if result.dtype != np.int8 or result.ndim != 4:
            return in_pieces(self.activation.forward, result)
        middles = np.arange(self.core.filters)[:, None, None] * 256 + 128
        return in_pieces(lambda codes: self.table.take(middles + codes), result)

    @cached_property
    def table(self) -> Array:
        """The activation of every 8-bit code, channel after channel."""
        codes = np.broadcast_to(np.arange(-128, 128, dtype=np.int8), (1, self.core.filters, 1, 256))
        with np.errstate(all="ignore"):
            return self.activation.reference(codes).ravel()

    def reference(self, *inputs: Array) -> Array:
        return self.activation.reference(self.core.reference(*inputs))

    def forward(self, *inputs: Array) -> Array:
        return self.finish(self.core.forward(*inputs))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        return self.core.stages(*inputs)
