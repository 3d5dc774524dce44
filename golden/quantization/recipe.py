"""The operations that macc9's own quantiser builds from formats, multipliers and scales."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..formats import Arithmetic, Codes, Encoding, FixedFormat, Requantizer
from ..formats.accumulation import Accumulation
from ..formats.steps import Add, Lookup, Shift, Steps, Table, fit_steps
from ..geometry import Window
from ..integer import IntegerConvolution, Stepped, Total, WindowTotal
from ..layers import Activation, Wrapped
from ..network import Action, Array, Operation
from ..network.operation import Constants

TABLE_BITS = 8


def accumulation(arithmetic: Arithmetic, bias: Codes) -> Accumulation:
    """The C++ ``acc = bias; acc += x * w``, on the three formats."""
    format, shift = arithmetic.accumulator, arithmetic.product_shift
    start: Steps = (Add(Table("bias", bias, format)),)
    if not arithmetic.rounds_by_total:
        product = (Shift(shift, format.rounding),) if shift else ()
        return Accumulation(start=start, product=product, running=fit_steps(format))
    # The total decides how a product rounds, so it is held at the products' scale.
    running = (Shift(shift, format.rounding), *fit_steps(format), Shift(-shift))
    return Accumulation(start=(*start, Shift(-shift)), running=running)


def convolution(
    *,
    weights: Codes,
    bias: Codes,
    arithmetic: Arithmetic,
    requantizer: Requantizer,
    input_zero_point: int = 0,
    window: Window = Window(),  # noqa: B008
    groups: int = 1,
    flatten_axis: int | None = None,
    activation: Activation = Activation(),  # noqa: B008
    sum_scales: Array = np.ones(1),  # noqa: B008
) -> IntegerConvolution:
    """``bias``, ``requantizer`` and ``sum_scales`` are in units of ``arithmetic.accumulator``."""
    held_up = arithmetic.product_shift if arithmetic.rounds_by_total else 0
    steps = requantizer.steps(arithmetic.multiplier_bits)
    return IntegerConvolution(
        weights=weights,
        weight_format=arithmetic.weights,
        input_format=arithmetic.data,
        output_format=requantizer.format,
        accumulation=accumulation(arithmetic, bias),
        steps=(Shift(held_up), *steps) if held_up else steps,
        input_zero_point=int(input_zero_point),
        window=window,
        groups=groups,
        flatten_axis=flatten_axis,
        activation=activation,
        sum_scales=sum_scales,
    )


def rectified_sum(inputs: int, requantizer: Requantizer, activation: Activation, name: str) -> Stepped:
    """A shortcut, or with one input a rectifier. Inputs and output share one encoding."""
    return Stepped(
        inner=Total(),
        inputs=((requantizer.format, ()),) * inputs,
        steps=(Add(-inputs * int(requantizer.zero_point)), *requantizer.steps()),
        output_format=requantizer.format,
        activation=activation,
        name=name,
    )


def global_average(source: FixedFormat, zero_point: int, requantizer: Requantizer) -> Stepped:
    """Each plane's exact sum; the requantizer divides by its size."""
    return Stepped(
        inner=WindowTotal(),
        inputs=((source, (Add(-int(zero_point)),)),),
        steps=requantizer.steps(),
        output_format=requantizer.format,
    )


@dataclass(frozen=True, eq=False)
class CodeActivation(Operation):
    """Decode the codes of so many ``channels``, apply ``activation``, and encode if there is a ``target``."""

    action = Action.ACTIVATE

    activation: Operation
    source: Encoding
    target: Encoding | None
    channels: int

    @property
    def kind(self) -> str:
        return "activation"

    def _compute(self, codes: Codes) -> Array:
        values = self.activation.reference(self.source.decode(codes).astype(np.float32, copy=False))
        return self.target.encode(values) if self.target else values

    @cached_property
    def lookup(self) -> Lookup | None:
        """The result for every 8-bit code of every channel, if the codes are no wider."""
        if self.source.format.bits > TABLE_BITS:
            return None
        first = -128 if self.source.format.signed else 0
        with np.errstate(all="ignore"):
            rows = self._compute(np.broadcast_to(np.arange(first, first + 256), (1, self.channels, 1, 256)))
        return Lookup(
            Table("activation_table", rows[0, :, 0], self.target.format if self.target else None), first
        )

    def reference(self, *inputs: Array) -> Array:
        (codes,) = inputs
        if self.lookup is None or codes.ndim != 4:
            return self._compute(codes)
        return self.lookup.rows.take(
            np.arange(self.channels)[:, None, None] * 256 - self.lookup.first + codes
        )

    def tables(self) -> dict[str, Table]:
        return {self.lookup.table.name: self.lookup.table} if self.lookup else {}

    def constants(self) -> Constants:
        return self.activation.constants()

    def describe(self) -> str:
        return self.activation.describe()


def activated(
    core: IntegerConvolution, linear: Encoding, activation: Activation, target: Encoding | None
) -> Operation:
    """``core``, whose output is in ``linear``, then an activation that is not two straight lines.

    It becomes a table where that is small, and else runs in float.
    """
    after = CodeActivation(activation, linear, target, core.filters)
    if target is None or after.lookup is None:
        return Wrapped(replace(core, linear_encoding=linear), after=(after,), note="(float)")
    return replace(
        core,
        steps=(*core.steps, after.lookup),
        output_format=target.format,
        activation=activation,
        linear_encoding=linear,
    )
