"""A place where a fault may sit: one operation, on the inputs that the dump implies."""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...formats import Encoding, FixedFormat, wrap
from ...integer import as_integer
from ...layers import Window
from ...network import Action, Array, Layer, Operation, Tensor
from .datapath import Datapath, IntegerDatapath, open_datapath
from .sum_steps import SumSteps
from .windows import side_by_side


@dataclass(frozen=True, eq=False)
class Feed(Operation):
    """How real values enter the network."""

    action = Action.CAST

    encoding: Encoding | None

    @property
    def kind(self) -> str:
        return "input"

    def reference(self, *inputs: Array) -> Array:
        return inputs[0] if self.encoding is None else self.encoding.encode(inputs[0])


@dataclass(frozen=True, eq=False)
class Site:
    """``operation`` computes ``tensor``, an input or a layer, from ``inputs``."""

    tensor: Tensor
    operation: Operation
    inputs: tuple[Array, ...]
    is_input: bool = False

    @cached_property
    def output(self) -> Array:
        self.operation.output_shape(*(x.shape for x in self.inputs))
        return self.operation.forward(*self.inputs)

    @cached_property
    def datapath(self) -> Datapath | None:
        """The inside of the layer, if it is a convolution."""
        return open_datapath(self.operation, self.inputs, self.zero)

    @cached_property
    def sum_steps(self) -> SumSteps | None:
        """The last steps of the layer, if it computes on integers."""
        if isinstance(self.datapath, IntegerDatapath):
            return self.datapath.sum_steps
        if (layer := as_integer(self.operation)) is None:
            return None
        return SumSteps(layer.steps, layer.output_format, self.zero, lambda: layer.accumulate(*self.inputs))

    @property
    def name(self) -> str:
        return self.tensor.name

    @property
    def label(self) -> int | str:
        return self.tensor.label if isinstance(self.tensor, Layer) else self.name

    @property
    def action(self) -> Action:
        return self.operation.core.action

    @property
    def sources(self) -> tuple[str, ...]:
        return self.tensor.inputs if isinstance(self.tensor, Layer) else ()

    @property
    def format(self) -> FixedFormat | None:
        return self.tensor.encoding.format if self.tensor.encoding else None

    @property
    def zero(self) -> int:
        """The code that stands for 0."""
        return self.tensor.encoding.zero_point if self.tensor.encoding else 0

    @property
    def macs(self) -> int:
        return self.operation.macs(*(x.shape for x in self.inputs))

    @property
    def window(self) -> Window | None:
        """That of a convolution or a pool, if it slides over the layer's own input."""
        is_image = self.inputs[0].ndim == 4 and self.setting("flatten_axis") is None
        return self.setting("window") if is_image else None

    def setting(self, name: str) -> Any:
        """The field of that name in the operation, or in one inside it. ``None`` if there is none."""
        holders = _holders(self.operation, name)
        return getattr(holders[-1], name) if holders else None

    def with_setting(self, name: str, value: Any) -> "Site":
        """The layer with another :meth:`setting`, which it must have."""
        for holder in reversed(_holders(self.operation, name)):
            name, value = "inner", replace(holder, **{name: value})
        return self.running(value)

    def on_taps(self, addresses: Array, fill: float | None = None) -> Array:
        """The output if the window's taps read these ``addresses``; see :func:`side_by_side`.

        With no ``fill``, those outside are padding as the layer has it.
        """
        if self.datapath:
            return self.datapath.run_on_taps(addresses, fill)
        (x,), size = self.inputs, (addresses.shape[1], addresses.shape[3])
        if fill is None and self.action is Action.MAX_POOL:
            fill = float(np.finfo(x.dtype).min) if self.format is None else self.format.limits[0]
        taps = side_by_side(x, addresses, self.zero if fill is None else fill)
        return self.with_setting("window", Window(size, size)).on(taps).output

    def after_maximum(self, largest: Array) -> Array:
        """The output of a max pool whose windows have these ``largest`` values: it may have steps too."""
        if self.operation.moves_values:
            return largest
        return self.with_setting("window", Window()).on(largest).output

    def running(self, operation: Operation) -> "Site":
        return replace(self, operation=operation)

    def on(self, *inputs: Array) -> "Site":
        return replace(self, inputs=inputs)

    def passed_on(self, values: Array) -> Array:
        return passed_on(values, self.format)


def passed_on(values: Array, format: FixedFormat | None) -> Array:
    """``values`` as the next layer would receive them: float32, or the low bits of a code."""
    if format is None:
        return values.astype(np.float32, copy=False)
    if values.dtype.kind == "f":
        values = np.rint(np.nan_to_num(values, posinf=0, neginf=0))
    return wrap(values.astype(np.int64), format.bits, format.signed).astype(format.dtype)


def _holders(operation: Any, name: str) -> list[Any]:
    """The operations from the outside in, up to the one with the field ``name``; none if none has it."""
    names = {field.name for field in fields(operation)} if is_dataclass(operation) else set()
    if name in names:
        return [operation]
    inside = _holders(operation.inner, name) if "inner" in names else []
    return [operation, *inside] if inside else []
