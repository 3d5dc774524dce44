"""A place where a fault may sit: one operation, on the inputs that the dump implies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...formats import Encoding, FixedFormat, wrap
from ...network import Array, Layer, Operation, Tensor
from .datapath import Datapath, open_datapath


@dataclass(frozen=True, eq=False)
class Feed(Operation):
    """How real values enter the network."""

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

    @cached_property
    def output(self) -> Array:
        self.operation.output_shape(*(x.shape for x in self.inputs))
        return self.operation.forward(*self.inputs)

    @cached_property
    def datapath(self) -> Datapath | None:
        """The inside of the layer, if it is a convolution."""
        return open_datapath(self.operation, self.inputs[0])

    @property
    def sources(self) -> tuple[str, ...]:
        return self.tensor.inputs if isinstance(self.tensor, Layer) else ()

    @property
    def is_input(self) -> bool:
        return isinstance(self.operation, Feed)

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

    def running(self, operation: Operation) -> "Site":
        return replace(self, operation=operation)

    def on(self, *inputs: Array) -> "Site":
        return replace(self, inputs=inputs)

    def passed_on(self, values: Array) -> Array:
        """``values`` as the next layer would receive them: float32, or the low bits of a code."""
        if self.format is None:
            return values.astype(np.float32, copy=False)
        if values.dtype.kind == "f":
            values = np.rint(np.nan_to_num(values, posinf=0, neginf=0))
        return wrap(values.astype(np.int64), self.format.bits).astype(self.format.dtype)
