"""Layers that join tensors: route, shortcut and scale_channels."""

from dataclasses import dataclass, field

import numpy as np

from ..errors import Macc9Error
from ..network import Action, Array, Operation, Shape, format_shape
from ..network.operation import Gradients
from .activation import Activation


def _listed(shapes: tuple[Shape, ...]) -> str:
    return " and ".join(format_shape(shape[1:]) for shape in shapes)


@dataclass(frozen=True, eq=False)
class Route(Operation):
    """Concatenation along ``axis``, of part ``group_id`` out of ``groups`` of each source."""

    action = Action.CONCATENATE

    axis: int = 1
    groups: int = 1
    group_id: int = 0

    @property
    def kind(self) -> str:
        return "route"

    @property
    def moves_values(self) -> bool:
        return True

    def output_shape(self, *shapes: Shape) -> Shape:
        axis, first = self.axis, shapes[0]
        if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
            differing = "channels" if axis == 1 else f"axis {axis}"
            raise Macc9Error(f"expected inputs that differ only in {differing}, found {_listed(shapes)}")
        if any(shape[axis] % self.groups for shape in shapes):
            raise Macc9Error(
                f"expected channels that divide into {self.groups} groups, found {_listed(shapes)}"
            )
        return *first[:axis], sum(shape[axis] for shape in shapes) // self.groups, *first[axis + 1 :]

    def channel_origins(self, *shapes: Shape) -> list[tuple[int, int, int]] | None:
        if self.axis != 1 or len(shapes[0]) != 4:
            return None
        counts = [shape[1] // self.groups for shape in shapes]
        taken = [
            (number, count * self.group_id + c) for number, count in enumerate(counts) for c in range(count)
        ]
        return [(channel, *origin) for channel, origin in enumerate(taken)]

    def reference(self, *inputs: Array) -> Array:
        parts = [np.split(x, self.groups, self.axis)[self.group_id] if self.groups > 1 else x for x in inputs]
        return np.concatenate(parts, self.axis)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        ends = np.cumsum([x.shape[self.axis] // self.groups for x in inputs])
        parts = np.split(gradient, ends[:-1], self.axis)
        if self.groups == 1:
            return Gradients(tuple(parts))
        results = tuple(np.zeros(x.shape, np.float32) for x in inputs)
        for result, part in zip(results, parts, strict=True):
            np.split(result, self.groups, self.axis)[self.group_id][...] = part
        return Gradients(results)

    def describe(self) -> str:
        return f"part {self.group_id} of {self.groups}" if self.groups > 1 else ""


@dataclass(frozen=True, eq=False)
class Shortcut(Operation):
    """``activation(alpha * first + beta * second)``, in the shape of the first input.

    Where the shapes differ, only the common channels are combined, and the larger map is
    sampled at the ratio of the widths; or, with ``by_flat_index``, both are taken as flat lists.
    """

    action = Action.ADD

    activation: Activation = field(default_factory=Activation)
    alpha: float = 1.0
    beta: float = 1.0
    by_flat_index: bool = False

    @property
    def kind(self) -> str:
        return "shortcut"

    def output_shape(self, *shapes: Shape) -> Shape:
        first, second = shapes
        if first == second:
            return first
        if len(first) == len(second) == 4:
            ratios = {(a // b, b // a) for a, b in zip(first[2:], second[2:], strict=True)}
            if len(ratios) == 1:
                return first
        raise Macc9Error(
            f"expected maps of one size, or in one ratio of rows and of columns, found {_listed(shapes)}"
        )

    def is_plain_sum(self, *shapes: Shape) -> bool:
        return self.alpha == self.beta == 1 and len(set(shapes)) == 1

    def overlap(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Views of the values of each contiguous input that are added together."""
        if first.shape == second.shape:
            return first, second
        if self.by_flat_index:
            common = min(first[0].size, second[0].size)
            return first.reshape(len(first), -1)[:, :common], second.reshape(len(second), -1)[:, :common]
        channels, rows, columns = np.minimum(first.shape, second.shape)[1:]

        def sampled(x: Array) -> Array:
            step = x.shape[3] // columns
            return x[:, :channels, : rows * step : step, : columns * step : step]

        return sampled(first), sampled(second)

    def add(self, first: Array, second: Array) -> Array:
        if self.is_plain_sum(first.shape, second.shape):
            return first + second
        total = first.copy()
        own, other = self.overlap(total, second)
        own *= np.float32(self.alpha)
        own += np.float32(self.beta) * other
        return total

    def reference(self, *inputs: Array) -> Array:
        return self.activation.reference(self.add(*inputs))

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        if self.activation.name != "linear":
            gradient = self.activation.backward(gradient, output, self.add(*inputs)).first
        first, second = gradient.copy(), np.zeros(inputs[1].shape, np.float32)
        own, other = self.overlap(first, second)
        np.multiply(own, np.float32(self.beta), out=other)
        own *= np.float32(self.alpha)
        return Gradients((first, second))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        return {"sum": self.add(*inputs)}

    def describe(self) -> str:
        return self.activation.name


@dataclass(frozen=True, eq=False)
class ScaleChannels(Operation):
    """The second input times the first: one gain for each channel, or for each pixel if ``spatial``."""

    activation: Activation = field(default_factory=Activation)
    spatial: bool = False

    @property
    def kind(self) -> str:
        return "scale_channels"

    def output_shape(self, *shapes: Shape) -> Shape:
        gains, scaled = shapes
        expected = (1, *scaled[2:]) if self.spatial else (scaled[1], 1, 1)
        if len(scaled) != 4 or gains[1:] != expected:
            raise Macc9Error(
                f"expected gains of {format_shape(expected)} for a map of {format_shape(scaled[1:])}, "
                f"found {format_shape(gains[1:])}"
            )
        return scaled

    def reference(self, *inputs: Array) -> Array:
        gains, scaled = inputs
        return self.activation.reference(gains * scaled)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        gains, scaled = inputs
        gradient = self.activation.backward(gradient, output, gains * scaled).first
        shared_axes = (1,) if self.spatial else (2, 3)
        return Gradients(((gradient * scaled).sum(shared_axes, keepdims=True), gradient * gains))
