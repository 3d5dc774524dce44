"""Convolution on integer codes: an exact sum, then one requantisation."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import Macc9Error
from ..formats import Arithmetic, Codes, Overflow, Requantizer, shift_right, widen
from ..formats.arithmetic import MAX_INTEGER_SUM_BITS
from ..formats.numbers import MAX_BITS
from ..layers import Activation, Convolution, Window
from ..layers.activation import per_channel
from ..network import Array, Operation, Shape

__all__ = ["FixedConvolution"]


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedConvolution(Operation):
    """``finish(accumulate(x))``, as docs/fixed-point.md states it.

    ``weights`` (filters, channels / groups, rows, columns) and ``bias`` are codes. ``arithmetic.data``
    is the format of the input and ``requantizer.format`` that of the output; they differ only where
    a layer's format was overridden. Two fields only inform: ``activation``, which the requantizer
    already holds, and ``sum_scales``, the real value of one unit in each filter's accumulator.
    """

    weights: Codes
    bias: Codes
    arithmetic: Arithmetic
    requantizer: Requantizer
    input_zero_point: int = 0
    window: Window = field(default_factory=Window)
    groups: int = 1
    flatten_axis: int | None = None
    activation: Activation = field(default_factory=Activation)
    sum_scales: Array = field(default_factory=lambda: np.ones(1))

    def __post_init__(self) -> None:
        if not self.bias.shape == self.requantizer.positive.shape == (self.filters,):
            raise Macc9Error(
                f"expected a bias and multipliers for each of {self.filters} filters, found "
                f"{self.bias.size} and {self.requantizer.positive.size}"
            )

    @cached_property
    def geometry(self) -> Convolution:
        """A float convolution of the same shape."""
        return Convolution(
            self.weights, self.bias, self.window, self.groups, self.activation, flatten_axis=self.flatten_axis
        )

    @cached_property
    def stepped(self) -> Any:
        from .upgrading import upgrade_operation

        return upgrade_operation(replace(self, flatten_axis=None))

    @property
    def kind(self) -> str:
        return self.geometry.kind

    @property
    def filters(self) -> int:
        return len(self.weights)

    def image_shape(self, shape: Shape) -> Shape:
        return self.geometry.image_shape(shape)

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.geometry.output_shape(*shapes)

    def macs(self, *shapes: Shape) -> int:
        return self.geometry.macs(*shapes)

    def describe(self) -> str:
        return self.geometry.describe()

    def accumulate(self, x: Codes) -> Codes:
        """Each accumulator after its last product, bias included, as (N, filters, rows, columns)."""
        sums = self.stepped.accumulate(x.reshape(self.image_shape(x.shape)))
        return (sums >> self.arithmetic.product_shift if self.arithmetic.rounds_by_total else sums).astype(
            np.int64
        )

    def finish(self, sums: Codes) -> Codes:
        """Activation, rescaling and the cast to the output format."""
        return self.requantizer(sums)

    def reference_sums(self, x: Codes) -> Codes:
        """The plain statement of :meth:`accumulate`."""
        accumulator, shift = self.arithmetic.accumulator, self.arithmetic.product_shift
        bits = max(self.arithmetic.product_bits, accumulator.bits) + abs(shift) + 2
        image = widen(x.reshape(self.image_shape(x.shape)), bits)
        weights, depth = widen(self.weights, bits), self.weights.shape[1]
        shape = (len(image), self.filters, *self.window.output_size(image.shape))
        sums = np.broadcast_to(per_channel(self.bias, image), shape)
        taps = {(tap.ky, tap.kx): tap for tap in self.window.taps(image.shape)}
        for channel, ky, kx in np.ndindex(*weights.shape[1:]):
            pixels = np.full((len(image), self.groups, *shape[2:]), self.input_zero_point, image.dtype)
            if tap := taps.get((ky, kx)):
                pixels[tap.outputs] = image[:, channel::depth][tap.pixels]
            if self.groups > 1:
                pixels = pixels.repeat(self.filters // self.groups, axis=1)
            products = pixels * weights[:, channel, ky, kx, None, None]
            exact = (widen(sums, bits) << max(shift, 0)) + (products << max(-shift, 0))
            sums = accumulator.fit(shift_right(exact, max(shift, 0), accumulator.rounding))
        return sums.astype(np.int64)

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        return self.finish(self.reference_sums(x)).reshape(self.output_shape(x.shape))

    def forward(self, *inputs: Array) -> Array:
        (x,) = inputs
        return self.stepped.forward(x.reshape(self.image_shape(x.shape))).reshape(self.output_shape(x.shape))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        (x,) = inputs
        sums = self.accumulate(x)
        real = (sums * per_channel(self.sum_scales, sums)).astype(np.float32)
        return {"biased": real.reshape(self.output_shape(x.shape))}

    def with_accumulator_bits(self, bits: int) -> "FixedConvolution":
        """The same layer on a wrapping accumulator of another width, with the binary point kept.

        The width stops at the most that the format's family allows.
        """
        old = self.arithmetic.accumulator
        bits = min(bits, MAX_BITS + min(old.fraction_bits, 0) if old.is_ap_fixed else MAX_INTEGER_SUM_BITS)
        integer_bits = bits - old.fraction_bits if old.is_ap_fixed else None
        new = replace(old, bits=bits, integer_bits=integer_bits, overflow=Overflow.WRAP)
        return replace(self, arithmetic=replace(self.arithmetic, accumulator=new))
