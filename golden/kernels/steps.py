"""A list of steps on a whole tensor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..formats.steps import Bounds, Steps, run_steps
from ..geometry import Array
from .policy import repays
from .program import Assembler, Unsupported

# The interpreter makes about this many passes over the values for each step.
NUMPY_PASSES = 6


class Linked(NamedTuple):
    """Compiled steps. ``lookups`` keeps alive the tables that ``operands`` points into."""

    address: int
    operands: Array
    lookups: list[Array]


def link_steps(
    steps: Steps, bounds: Bounds, channels: int, source: np.dtype[Any], target: np.dtype[Any]
) -> Linked | None:
    from .native.instructions import row_function

    assembler = Assembler(channels)
    try:
        program = assembler.assemble(steps, *bounds)
    except Unsupported:
        return None
    operands = assembler.operands()
    sizes = (operands.shape[1], 8 * source.itemsize, source.kind == "i", 8 * target.itemsize)
    return Linked(row_function(program, *sizes), operands, assembler.lookups)


@dataclass(frozen=True, eq=False)
class StepKernel:
    steps: Steps
    _linked: dict[Any, tuple[Linked, Callable[..., None]] | None] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process."""
        return StepKernel, (self.steps,)

    def run(self, x: Array, bounds: Bounds, dtype: np.dtype[Any]) -> Array:
        """The steps on ``x``, whose values lie within ``bounds``, as ``dtype``."""
        passes = NUMPY_PASSES * len(self.steps)
        is_native = x.ndim > 1 and x.size > 0 and x.dtype.kind in "iu"
        if (
            passes
            and is_native
            and repays(passes * x.size, passes)
            and (found := self._link(x, bounds, dtype))
        ):
            (_, operands, _), function = found
            x, output = np.ascontiguousarray(x), np.empty(x.shape, dtype)
            rows = len(x) * len(operands)
            pointers = (output.ctypes.data, x.ctypes.data, operands.ctypes.data)
            function(*pointers, rows, len(operands), *[x.size // rows] * 3)
            return output
        return run_steps(self.steps, x).astype(dtype, copy=False)

    def _link(
        self, x: Array, bounds: Bounds, dtype: np.dtype[Any]
    ) -> tuple[Linked, Callable[..., None]] | None:
        key = (bounds, x.shape[1], x.dtype, dtype)
        if key not in self._linked:
            from .native.instructions import ROW_ARGUMENTS
            from .native.linking import from_python

            linked = link_steps(self.steps, *key)
            self._linked[key] = linked and (linked, from_python(linked.address, ROW_ARGUMENTS))
        return self._linked[key]
