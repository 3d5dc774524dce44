"""What a layer computes, apart from its place in a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..errors import Macc9Error

Array = NDArray[Any]
Shape = tuple[int, ...]


def format_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "a scalar"


def placeholder(shape: Shape, value: float = 0.0) -> Array:
    """Parameters that have a shape and take no memory, for a network read without its weights."""
    return np.broadcast_to(np.float32(value), shape)


@dataclass(frozen=True)
class Gradients:
    """A loss's derivatives: one for each input (None if there is none), and parameters by path.

    Those of parameters are new arrays, summed over the batch.
    """

    inputs: tuple[Array | None, ...]
    parameters: Mapping[str, Array] = field(default_factory=dict)

    @property
    def first(self) -> Array:
        """The first input's gradient, where there must be one."""
        assert self.inputs[0] is not None
        return self.inputs[0]


@dataclass(frozen=True)
class Training:
    """What a training pass tells an operation. ``random`` is for dropout."""

    random: "np.random.Generator"
    needs_input_gradient: bool = True


@dataclass(frozen=True)
class Trace:
    """One training pass through an operation.

    ``backward`` takes the output's gradient, once, and must not modify it. ``statistics`` has new
    values, by path, for the arrays that are measured and not learned, such as a running mean.
    """

    output: Array
    backward: Callable[[Array], Gradients]
    statistics: Mapping[str, Array] = field(default_factory=dict)


class Operation(ABC):
    """A pure function of tensors. Subclasses are frozen dataclasses.

    Every tensor has a leading batch axis, of any length. Inputs are never modified.
    """

    @property
    @abstractmethod
    def kind(self) -> str:
        """The name shown in tables, such as ``convolutional``."""

    @abstractmethod
    def reference(self, *inputs: Array) -> Array:
        """The plain NumPy statement of the operation, which is its specification."""

    def forward(self, *inputs: Array) -> Array:
        """The same bits as :meth:`reference`, by the fastest route."""
        return self.reference(*inputs)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        """The derivatives of a loss, given its ``gradient`` at the ``output`` of these ``inputs``."""
        raise Macc9Error(f"expected a layer that can be trained, found {self.kind}")

    def trace(self, training: Training, *inputs: Array) -> Trace:
        """The forward pass of training. Only operations that then behave differently override it."""
        output = self.forward(*inputs)
        return Trace(output, lambda gradient: self.backward(gradient, output, *inputs))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        """Inner values on the way to the output, as real numbers, by name."""
        return {}

    def output_shape(self, *shapes: Shape) -> Shape:
        """The result's shape. Raises :class:`Macc9Error` if the inputs do not fit."""
        return shapes[0]

    def macs(self, *shapes: Shape) -> int:
        """Multiply-accumulates for inputs of these shapes, padding taps included."""
        return 0

    @property
    def moves_values(self) -> bool:
        """Whether it only copies or selects values, and so runs on integer codes unchanged."""
        return False

    @property
    def reads_values(self) -> bool:
        """Whether the result depends on the inputs' values, and not on their shapes alone."""
        return True

    @property
    def float_form(self) -> "Operation":
        """The operation on real values that this one wraps between decoding and encoding, or itself."""
        return self

    def describe(self) -> str:
        """The settings that a layer table shows."""
        return ""


@runtime_checkable
class Wrapper(Protocol):
    """An operation that is ``finish(core(prepare(x)))``. Hardware runs the core, and the host the rest."""

    @property
    def core(self) -> Operation: ...

    def prepare(self, x: Array) -> Array: ...

    def finish(self, y: Array, /) -> Array: ...
