"""Convolution on integer codes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from ..errors import Macc9Error
from ..formats import Arithmetic, Codes, Encoding, FixedFormat, Overflow, Rounding, widen
from ..formats.accumulation import Accumulation, Watch
from ..formats.numbers import MAX_BITS
from ..formats.steps import Bounds, Lookup, Shift, Step, Steps, Table, Wrap, bounds_of, fit_steps, signed_bits
from ..geometry import Window
from ..kernels.integer import IntegerKernel
from ..layers import Convolution
from ..layers.activation import per_channel
from ..network import Action, Array, Operation, Shape
from ..network.operation import Constants
from .operation import IntegerOperation


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegerConvolution(IntegerOperation):
    """``weights`` are (filters, channels / groups, rows, columns). Padding reads ``input_zero_point``.

    The bias is the table named ``bias``, in whichever step adds it. Two fields only inform: ``sum_scales``
    is the real value of one unit of each accumulator, and ``linear_encoding`` says what the codes mean
    that enter a final :class:`Lookup`.
    """

    action = Action.CONVOLVE

    weights: Codes
    weight_format: FixedFormat
    input_format: FixedFormat
    accumulation: Accumulation = field(default_factory=Accumulation)
    input_zero_point: int = 0
    window: Window = field(default_factory=Window)
    groups: int = 1
    flatten_axis: int | None = None
    sum_scales: Array = field(default_factory=lambda: np.ones(1))
    linear_encoding: Encoding | None = None

    @cached_property
    def geometry(self) -> Convolution:
        """A float convolution of the same shape."""
        bias = np.zeros(self.filters, np.float32)
        return Convolution(
            self.weights, bias, self.window, self.groups, self.activation, flatten_axis=self.flatten_axis
        )

    @cached_property
    def kernel(self) -> IntegerKernel:
        geometry = self.weights, self.window, self.groups, self.input_zero_point
        return IntegerKernel(*geometry, self.accumulation, self.steps, self.output_format.dtype)

    @property
    def kind(self) -> str:
        return self.geometry.kind

    @property
    def filters(self) -> int:
        return len(self.weights)

    @property
    def input_formats(self) -> tuple[FixedFormat, ...]:
        return (self.input_format,)

    @property
    def bias(self) -> Codes:
        """One for each filter; zeros if there is no bias."""
        table = self.tables().get("bias")
        return np.broadcast_to(table.values if table else 0, self.filters)

    @property
    def accumulator_format(self) -> FixedFormat | None:
        """The format that the running steps keep the accumulator in, if they state one."""
        running, bias = self.accumulation.running, self.tables().get("bias")
        if bias and bias.format and fit_steps(bias.format)[0] in running:
            return bias.format
        match running:
            case (Wrap(bits, signed),) if bits <= MAX_BITS:
                return FixedFormat(bits, None, Rounding.FLOOR, Overflow.WRAP, signed)
        return None

    @property
    def held_bits(self) -> int:
        """The zero bits below the accumulator's own, where it is held at the scale of the products."""
        match self.accumulation.running[-1:]:
            case (Shift(int(bits)),) if bits < 0:
                return -bits
        return 0

    @property
    def arithmetic(self) -> Arithmetic | None:
        """The three formats, if they are ones that ``--format`` can name. The steps say what is computed."""
        if self.accumulator_format is None:
            return None
        try:
            return Arithmetic(self.input_format, self.weight_format, self.accumulator_format)
        except Macc9Error:
            return None

    @property
    def places(self) -> dict[str, Steps]:
        return self.accumulation.places | {"sum": self.steps}

    def with_steps(self, change: Callable[[Step], Step]) -> Self:
        return replace(
            self, accumulation=self.accumulation.with_steps(change), steps=tuple(map(change, self.steps))
        )

    def for_filters(self, filters: Codes) -> Self:
        """The layer that has only these filters. With several groups, give it only their channels."""
        activation, slope = self.activation, self.activation.slope
        return replace(
            self.with_steps(lambda step: step.for_channels(filters)),
            weights=self.weights[filters],
            groups=1 if self.groups == 1 else len(filters),
            activation=replace(activation, slope=np.asarray(slope)[filters])
            if np.asarray(slope).size > 1
            else activation,
            sum_scales=np.broadcast_to(self.sum_scales, self.filters)[filters],
            linear_encoding=None,
        )

    def image_shape(self, shape: Shape) -> Shape:
        return self.geometry.image_shape(shape)

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.geometry.output_shape(*shapes)

    def macs(self, *shapes: Shape) -> int:
        return self.geometry.macs(*shapes)

    def describe(self) -> str:
        return self.geometry.describe()

    def place_shapes(self, *shapes: Shape) -> list[Shape]:
        image = self.image_shape(shapes[0])
        return [(1, self.filters, *self.window.output_size(image))] * len(self.places)

    def sum_bounds(self, *shapes: Shape) -> Bounds:
        return self.kernel.bounds(self.input_format.limits)["sum"]

    def reference_sums(self, x: Codes, watch: Watch | None = None) -> Codes:
        """The plain statement of :meth:`accumulate`."""
        image = x.reshape(self.image_shape(x.shape))
        bits = signed_bits(*bounds_of(image), self.input_zero_point) + signed_bits(*bounds_of(self.weights))
        image, weights, depth = widen(image, bits), widen(self.weights, bits), self.weights.shape[1]
        shape = (len(image), self.filters, *self.window.output_size(image.shape))
        taps = {(tap.ky, tap.kx): tap for tap in self.window.taps(image.shape)}

        def products(channel: int) -> Iterator[Codes]:
            for ky, kx in np.ndindex(*self.window.size):
                pixels = np.full((len(image), self.groups, *shape[2:]), self.input_zero_point, image.dtype)
                if tap := taps.get((ky, kx)):
                    pixels[tap.outputs] = image[:, channel::depth][tap.pixels]
                if self.groups > 1:
                    pixels = pixels.repeat(self.filters // self.groups, axis=1)
                yield pixels * weights[:, channel, ky, kx, None, None]

        return self.accumulation.total(np.zeros(shape, np.int64), map(products, range(depth)), watch)

    def accumulate(self, *inputs: Codes) -> Codes:
        """Each accumulator after its last product, as (N, filters, rows, columns)."""
        (x,) = inputs
        sums = self.kernel.accumulate(x.reshape(self.image_shape(x.shape)))
        return self.reference_sums(x) if sums is None else sums

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        return self.rescale(self.reference_sums(x)).reshape(self.output_shape(x.shape))

    def forward(self, *inputs: Array) -> Array:
        (x,) = inputs
        codes = self.kernel.run(x.reshape(self.image_shape(x.shape)))
        if codes is None:
            codes = self.rescale(self.accumulate(x))
        return codes if self.flatten_axis is None else codes.reshape(self.output_shape(x.shape))

    @property
    def before_lookup(self) -> Self:
        """The layer without the table that ends it, if one does."""
        if self.linear_encoding is None or not isinstance(self.steps[-1], Lookup):
            return self
        return replace(
            self, steps=self.steps[:-1], output_format=self.linear_encoding.format, linear_encoding=None
        )

    def stages(self, *inputs: Array) -> dict[str, Array]:
        (x,) = inputs
        sums, shape = self.accumulate(x), self.output_shape(x.shape)
        return {
            "biased": ((sums >> self.held_bits) * per_channel(self.sum_scales, sums))
            .astype(np.float32)
            .reshape(shape)
        }

    def inner_tensors(self, *inputs: Array) -> dict[str, Table]:
        if self.linear_encoding is None:
            return {}
        return {"linear": Table("linear", self.before_lookup.forward(*inputs), self.linear_encoding.format)}

    def tables(self) -> dict[str, Table]:
        found = {"weights": Table("weights", self.weights, self.weight_format), **super().tables()}
        if len(self.sum_scales) == self.filters:
            found["sum_scales"] = Table("sum_scales", np.asarray(self.sum_scales, np.float32))
        if self.linear_encoding:
            found["linear_scales"] = Table("linear_scales", np.array(self.linear_encoding.scales, np.float32))
        return found

    def with_table(self, name: str, values: Codes) -> Self:
        return replace(self, weights=values) if name == "weights" else super().with_table(name, values)

    def constants(self) -> Constants:
        found = self.window.constants() | {"groups": self.groups, "weight_bits": self.weight_format.bits}
        inner = (*self.accumulation.product, *self.accumulation.running)
        shifts = [step.bits for step in inner if isinstance(step, Shift) and isinstance(step.bits, int)]
        if accumulator := self.accumulator_format:
            found |= {"accumulator_bits": accumulator.bits, "accumulator_format": str(accumulator)}
        found["product_shift"] = shifts[0] if shifts else 0
        if self.accumulation.tile_channels:
            found["tile_channels"] = self.accumulation.tile_channels
        if linear := self.linear_encoding:
            found |= {"linear_bits": linear.format.bits, "linear_zero_point": linear.zero_point}
            return found | super().constants() | {"overflow": str(linear.format.overflow)}
        return found | super().constants()


def as_integer_convolution(operation: Operation) -> IntegerConvolution | None:
    is_one = operation.is_integer and operation.action is Action.CONVOLVE
    return cast(IntegerConvolution, operation) if is_one else None
