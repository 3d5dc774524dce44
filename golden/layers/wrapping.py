"""The one way of putting other work around an operation, and the casts between codes and real values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..formats import Encoding
from ..formats.steps import Lookup, Table
from ..kernels.pieces import in_pieces
from ..kernels.steps import StepKernel
from ..network import Action, Array, Operation, Shape
from ..network.operation import Constants

MAX_TABLE_BITS = 8


class Wrapper(Operation):
    """``after(inner(before(inputs)))``. Hardware may run the :attr:`core`; the host does the rest.

    ``before`` has one operation, or None, for each input. Those ``after`` act on each value by itself.
    """

    action = Action.WRAP

    inner: Operation
    before: tuple[Operation | None, ...]
    after: tuple[Operation, ...]

    @property
    def kind(self) -> str:
        return self.inner.kind

    @property
    def core(self) -> Operation:
        return self.inner.core

    @property
    def around(self) -> tuple[Operation, ...]:
        return *filter(None, self.before), *self.inner.around, *self.after

    @property
    def reads_values(self) -> bool:
        return self.inner.reads_values

    def _shapes(self, shapes: tuple[Shape, ...]) -> list[Shape]:
        return [
            step.output_shape(shape) if step else shape
            for step, shape in zip(self.before, shapes, strict=True)
        ]

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.inner.output_shape(*self._shapes(shapes))

    def core_shapes(self, *shapes: Shape) -> tuple[Shape, ...]:
        return self.inner.core_shapes(*self._shapes(shapes))

    def macs(self, *shapes: Shape) -> int:
        return self.inner.macs(*self._shapes(shapes))

    def _enter(self, inputs: tuple[Array, ...]) -> list[Array]:
        return [step.forward(x) if step else x for step, x in zip(self.before, inputs, strict=True)]

    def _leave(self, result: Array) -> Array:
        for step in self.after:
            result = step.reference(result)
        return result

    def core_inputs(self, *inputs: Array) -> tuple[Array, ...]:
        return self.inner.core_inputs(*self._enter(inputs))

    def from_core(self, result: Array) -> Array:
        result = self.inner.from_core(result)
        return in_pieces(self._leave, result) if self.after else result

    def reference(self, *inputs: Array) -> Array:
        entered = (step.reference(x) if step else x for step, x in zip(self.before, inputs, strict=True))
        return self._leave(self.inner.reference(*entered))

    def forward(self, *inputs: Array) -> Array:
        return self.from_core(self.core.forward(*self.core_inputs(*inputs)))

    def stages(self, *inputs: Array) -> dict[str, Array]:
        return self.inner.stages(*self._enter(inputs))

    def inner_tensors(self, *inputs: Array) -> dict[str, Table]:
        return self.inner.inner_tensors(*self._enter(inputs))

    def _parts(self) -> list[Operation]:
        return [self.inner, *filter(None, self.before), *self.after]

    def tables(self) -> dict[str, Table]:
        """A name that an earlier part has used gets the number of its own part."""
        found: dict[str, Table] = {}
        for number, part in enumerate(self._parts()):
            for name, table in part.tables().items():
                is_taken = name in found and not np.array_equal(found[name].values, table.values)
                name = f"{name}_{number}" if is_taken else name
                found[name] = replace(table, name=name)
        return found

    def constants(self) -> Constants:
        return {name: value for part in self._parts() for name, value in part.constants().items()}


@dataclass(frozen=True, eq=False)
class Wrapped(Wrapper):
    """``note`` ends its line in a table of layers."""

    inner: Operation
    before: tuple[Operation | None, ...] = (None,)
    after: tuple[Operation, ...] = ()
    note: str = ""

    @cached_property
    def _lookups(self) -> dict[int, StepKernel]:
        return {}

    def forward(self, *inputs: Array) -> Array:
        """A float function of short codes is computed once for each code, and then looked up."""
        x, cast = inputs[0], self.before[0]
        is_table = self.inner.maps_values and not self.after and x.ndim == 4
        if not (is_table and isinstance(cast, Decode) and cast.encoding.format.bits <= MAX_TABLE_BITS):
            return super().forward(*inputs)
        if (channels := x.shape[1]) not in self._lookups:
            low, high = limits = cast.encoding.format.limits
            results = self.reference(np.tile(np.arange(low, high + 1), (1, channels, 1, 1)))
            lookup = Lookup(Table("results", results.reshape(channels, -1).view(np.int32)), low)
            self._lookups[channels] = StepKernel.of(limits, (lookup,), np.dtype(np.int32))
        return self._lookups[channels].run(x).view(np.float32)

    def describe(self) -> str:
        own = self.inner.describe()
        activations = [step.describe() for step in self.after if step.action is Action.ACTIVATE]
        words = [own.removesuffix("linear").strip(), *activations] if activations else [own]
        return " ".join(filter(None, [*words, self.note]))


@dataclass(frozen=True, eq=False)
class Decode(Operation):
    """Codes to float32."""

    action = Action.CAST

    encoding: Encoding

    @property
    def kind(self) -> str:
        return "decode"

    def reference(self, *inputs: Array) -> Array:
        return self.encoding.decode(inputs[0]).astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class Encode(Operation):
    """Real values to codes."""

    action = Action.CAST

    encoding: Encoding

    @property
    def kind(self) -> str:
        return "encode"

    def reference(self, *inputs: Array) -> Array:
        return self.encoding.encode(inputs[0])


def in_float(operation: Operation, sources: tuple[Encoding | None, ...], target: Encoding | None) -> Wrapped:
    """A layer with no integer form: decode, run it in float32, encode. None stands for float32."""
    before = tuple(Decode(encoding) if encoding else None for encoding in sources)
    return Wrapped(operation, before, (Encode(target),) if target else (), "(float)")
