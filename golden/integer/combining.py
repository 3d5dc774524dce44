"""Integer operations without weights: adds, products, concats, pools and activations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ..errors import Macc9Error
from ..formats import Codes, FixedFormat, widen
from ..formats.steps import Bounds, Step, Steps, bounds_after, run_steps, signed_bits
from ..geometry import Window
from ..kernels.floating import Kept
from ..kernels.steps import StepKernel, Term
from ..network import Action, Array, Operation, Shape, format_shape
from ..network.operation import Constants
from .operation import IntegerOperation


def _broadcast(shapes: tuple[Shape, ...]) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(format_shape(shape[1:]) for shape in shapes)
        raise Macc9Error(f"expected inputs of one shape, found {listed}") from None


@dataclass(frozen=True, eq=False)
class Total(Operation):
    """The exact sum of the inputs. An axis of length 1 is repeated."""

    action = Action.ADD

    @property
    def kind(self) -> str:
        return "add"

    def output_shape(self, *shapes: Shape) -> Shape:
        return _broadcast(shapes)

    def result_bounds(self, inputs: list[Bounds], *shapes: Shape) -> Bounds:
        return sum(min(low, 0) for low, _ in inputs), sum(max(high, 0) for _, high in inputs)

    def reference(self, *inputs: Array) -> Array:
        return reduce(np.add, inputs)


@dataclass(frozen=True, eq=False)
class Product(Operation):
    """The exact product of the inputs. An axis of length 1 is repeated."""

    @property
    def kind(self) -> str:
        return "multiply"

    def output_shape(self, *shapes: Shape) -> Shape:
        return _broadcast(shapes)

    def result_bounds(self, inputs: list[Bounds], *shapes: Shape) -> Bounds:
        reach = math.prod(max(-low, high, 1) for low, high in inputs)
        return -reach, reach

    def reference(self, *inputs: Array) -> Array:
        return reduce(np.multiply, inputs)


@dataclass(frozen=True, eq=False)
class WindowTotal(Operation):
    """The exact sum of the taps inside the image; with no ``window``, of each whole plane."""

    action = Action.AVERAGE

    window: Window | None = None

    @property
    def kind(self) -> str:
        return "avgpool"

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        size = (self.window or Window()).output_size(shape)
        return *shape[:2], *(size if self.window else (1, 1))

    def result_bounds(self, inputs: list[Bounds], *shapes: Shape) -> Bounds:
        ((low, high),), taps = inputs, math.prod(self.window.size if self.window else shapes[0][2:])
        return min(low, 0) * taps, max(high, 0) * taps

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        if self.window is None:
            return x.sum(axis=(2, 3), keepdims=True, dtype=x.dtype)
        total = np.zeros(self.output_shape(x.shape), x.dtype)
        for tap in self.window.taps(x.shape):
            total[tap.outputs] += x[tap.pixels]
        return total

    def describe(self) -> str:
        return self.window.describe() if self.window else ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Stepped(IntegerOperation):
    """Steps on each input, then the exact operation ``inner``, then ``steps``.

    ``inner`` is one of this module's, or any that only moves values. ``inputs`` has each input's format
    and steps. A :class:`Total` of one input is an activation, a batch norm or a change of scale.
    ``name`` replaces the kind of ``inner`` in tables.
    """

    inner: Operation
    inputs: tuple[tuple[FixedFormat, Steps], ...]
    name: str = ""

    @property
    def action(self) -> Action:  # type: ignore[override]
        is_map = self.inner.action is Action.ADD and len(self.inputs) == 1
        return Action.ACTIVATE if is_map else self.inner.action

    @property
    def kind(self) -> str:
        return self.name or self.inner.kind

    @property
    def input_formats(self) -> tuple[FixedFormat, ...]:
        return tuple(format for format, _ in self.inputs)

    @property
    def places(self) -> dict[str, Steps]:
        return {f"input{number}": steps for number, (_, steps) in enumerate(self.inputs)} | {
            "sum": self.steps
        }

    def with_steps(self, change: Callable[[Step], Step]) -> Self:
        inputs = tuple((format, tuple(map(change, steps))) for format, steps in self.inputs)
        return replace(self, inputs=inputs, steps=tuple(map(change, self.steps)))

    def output_shape(self, *shapes: Shape) -> Shape:
        if len(shapes) != len(self.inputs):
            raise Macc9Error(f"expected {len(self.inputs)} inputs, found {len(shapes)}")
        return self.inner.output_shape(*shapes)

    @cached_property
    def _input_bounds(self) -> list[Bounds]:
        return [bounds_after(steps, *format.limits) for format, steps in self.inputs]

    def place_shapes(self, *shapes: Shape) -> list[Shape]:
        return [*shapes, self.output_shape(*shapes)]

    def sum_bounds(self, *shapes: Shape) -> Bounds:
        return self.inner.result_bounds(self._input_bounds, *shapes)

    def accumulate(self, *inputs: Codes) -> Codes:
        bits = signed_bits(*self.sum_bounds(*(x.shape for x in inputs)))
        terms = (run_steps(steps, x) for (_, steps), x in zip(self.inputs, inputs, strict=True))
        return self.inner.reference(*(widen(term, bits) for term in terms))

    def reference(self, *inputs: Array) -> Array:
        return self.rescale(self.accumulate(*inputs))

    @cached_property
    def _forms(self) -> dict[tuple[Shape, ...], Callable[..., Array]]:
        return Kept()

    def forward(self, *inputs: Array) -> Array:
        if (shapes := tuple(x.shape for x in inputs)) not in self._forms:
            self._forms[shapes] = self._fast_form(shapes)
        return self._forms[shapes](*inputs)

    def _fast_form(self, shapes: tuple[Shape, ...]) -> Callable[..., Array]:
        low, high = self.sum_bounds(*shapes)
        if (dtype := np.min_scalar_type(min(low, -high - 1))).kind == "O":
            return self.reference
        terms = tuple(Term(format.limits, steps) for format, steps in self.inputs)
        before = [StepKernel.of(term.bounds, term.steps, dtype) for term in terms]
        after = StepKernel.of((low, high), self.steps, self.output_format.dtype)
        is_sum = isinstance(self.inner, Total) and len(set(shapes)) == 1
        at_once = StepKernel(terms, self.steps, self.output_format.dtype)

        def form(*inputs: Array) -> Array:
            if is_sum and (output := at_once.try_to_run(*inputs)) is not None:
                return output
            return after.run(self.inner.forward(*map(StepKernel.run, before, inputs)))

        return form

    def constants(self) -> Constants:
        found = self.inner.constants() | super().constants()
        if self.action not in (Action.ADD, Action.ACTIVATE) and self.activation.name == "linear":
            del found["activation"]
        return found

    def describe(self) -> str:
        if self.action in (Action.ADD, Action.ACTIVATE):
            return self.activation.name
        return f"{self.inner.describe()} {self.activation.name}".removesuffix("linear").strip()
