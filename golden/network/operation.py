"""What a layer computes, apart from its place in a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from ..errors import Macc9Error
from ..formats.steps import Bounds, Table
from ..geometry import Array, Shape, format_shape

__all__ = [
    "Action",
    "Array",
    "Constants",
    "Gradients",
    "Operation",
    "Shape",
    "Trace",
    "Training",
    "format_shape",
    "parameters",
    "placeholder",
]

Constants = dict[str, int | float | str]


class Action(Enum):
    """What an operation does, whether on floats or on codes."""

    CONVOLVE = auto()
    MAX_POOL = auto()
    AVERAGE = auto()
    ADD = auto()
    ACTIVATE = auto()
    NORMALIZE = auto()
    SCALE = auto()
    CONCATENATE = auto()
    UPSAMPLE = auto()
    COPY = auto()
    SOFTMAX = auto()
    DETECT = auto()
    CAST = auto()
    WRAP = auto()
    OTHER = auto()


def parameters(holder: Any) -> dict[str, Array]:
    """The arrays inside a dataclass, by dotted path such as ``norm.scale``."""
    found: dict[str, Array] = {}
    for name, value in _fields(holder).items():
        if isinstance(value, np.ndarray):
            found[name] = value
        elif is_dataclass(value):
            found |= {f"{name}.{path}": array for path, array in parameters(value).items()}
    return found


def _fields(holder: Any) -> dict[str, Any]:
    return {field.name: getattr(holder, field.name) for field in fields(holder)}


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

    action = Action.OTHER
    has_fixed_shape = True
    """False where the values decide the result's shape, as in a list of boxes."""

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
        raise Macc9Error(
            f"a {self.kind} layer cannot be trained. Replace it, or train this network in its own framework"
        )

    def trace(self, training: Training, *inputs: Array) -> Trace:
        """The forward pass of training. Only operations that then behave differently override it."""
        output = self.forward(*inputs)
        return Trace(output, lambda gradient: self.backward(gradient, output, *inputs))

    def for_inference(self) -> "Operation":
        """A form with the same results whose :meth:`trace` is its forward pass too, with batch norm fused."""
        return self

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
    def maps_values(self) -> bool:
        """Whether each output is a function of its channel and of the one input value at its place."""
        return False

    def is_plain_sum(self, *shapes: Shape) -> bool:
        """Whether it is an activation of the unweighted sum of inputs that have one shape."""
        return False

    def channel_origins(self, *shapes: Shape) -> list[tuple[int, int, int]] | None:
        """If it keeps channels apart: each (output channel, input's number, that input's channel)."""
        if self.action not in (Action.MAX_POOL, Action.UPSAMPLE, Action.COPY, Action.ADD, Action.ACTIVATE):
            return None
        channels = shapes[0][1] if len(shapes[0]) == 4 else 1
        return [(channel, number, channel) for number in range(len(shapes)) for channel in range(channels)]

    @property
    def reads_values(self) -> bool:
        """Whether the result depends on the inputs' values, and not on their shapes alone."""
        return True

    @property
    def is_integer(self) -> bool:
        """Whether it computes on codes, by lists of steps."""
        return False

    def result_bounds(self, inputs: list[Bounds], *shapes: Shape) -> Bounds:
        """Bounds on the result for integer inputs within these. The default suits one that moves values."""
        return min(low for low, _ in inputs), max(high for _, high in inputs)

    @property
    def core(self) -> "Operation":
        """The operation inside any wrappers. This one is ``from_core(core(core_inputs(inputs)))``."""
        return self

    @property
    def around(self) -> tuple["Operation", ...]:
        """What the wrappers do before and after the core."""
        return ()

    def core_inputs(self, *inputs: Array) -> tuple[Array, ...]:
        return inputs

    def core_shapes(self, *shapes: Shape) -> tuple[Shape, ...]:
        """The shapes of :meth:`core_inputs`."""
        return shapes

    def from_core(self, result: Array) -> Array:
        return result

    def tables(self) -> dict[str, Table]:
        """The arrays that hardware needs in order to compute it, by name."""
        found = {path.replace(".", "_"): values for path, values in parameters(self).items() if values.size}
        return {name: Table(name, values.astype(np.float32)) for name, values in found.items()}

    def constants(self) -> Constants:
        """The numbers that hardware needs for the layer as a whole. By default, those of its parts."""
        parts = (value for value in _fields(self).values() if hasattr(value, "constants"))
        return {name: value for part in parts for name, value in part.constants().items()}

    def inner_tensors(self, *inputs: Array) -> dict[str, Table]:
        """Codes on the way to the output that a test bench may want to see."""
        return {}

    def describe(self) -> str:
        """The settings that a layer table shows."""
        return ""
