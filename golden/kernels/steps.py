"""Lists of steps on whole tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..formats import Encoding
from ..formats.steps import Add, Bounds, Shift, Steps, bounds_after, fit_steps, run_steps, signed_bits
from ..geometry import Array
from .policy import is_worth_compiling
from .program import Assembler, Unsupported, lane_bits

# The interpreter makes about this many passes over the values for each step.
NUMPY_PASSES = 6
# The largest quotient that ``encode`` takes. With its two fraction bits, it fits 32 bits.
MAX_QUOTIENT = 1 << 28


class Term(NamedTuple):
    """Steps on a tensor whose values lie within ``bounds``. For ``unit``, see :class:`program.Source`."""

    bounds: Bounds
    steps: Steps = ()
    unit: Array | None = None


class Linked(NamedTuple):
    """Compiled steps. ``lookups`` keeps alive the tables that ``operands`` points into."""

    address: int
    operands: Array
    lookups: list[Array]


def link_steps(
    terms: Sequence[Term], types: Sequence[np.dtype[Any]], steps: Steps, channels: int, target: np.dtype[Any]
) -> Linked | None:
    """``steps`` on the sum of the ``terms``, whose tensors have these ``types``."""
    from .native.instructions import row_function

    assembler = Assembler(channels)
    low, high = map(sum, zip(*(bounds_after(term.steps, *term.bounds) for term in terms), strict=True))
    try:
        sources = tuple(
            assembler.source(dtype, term.steps, term.bounds, term.unit)
            for term, dtype in zip(terms, types, strict=True)
        )
        sum_bits, program = lane_bits(signed_bits(low, high)), assembler.assemble(steps, low, high)
    except Unsupported:
        return None
    operands = assembler.operands()
    address = row_function(sources, sum_bits, program, operands.shape[1], 8 * target.itemsize)
    return Linked(address, operands, assembler.lookups)


@dataclass(frozen=True, eq=False)
class StepKernel:
    """``steps`` on the sum of the ``terms``, as ``dtype``."""

    terms: tuple[Term, ...]
    steps: Steps
    dtype: np.dtype[Any]
    _linked: dict[Any, tuple[Linked, int, Callable[..., None]] | None] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process."""
        return StepKernel, (self.terms, self.steps, self.dtype)

    @classmethod
    def of(cls, bounds: Bounds, steps: Steps, dtype: np.dtype[Any]) -> "StepKernel":
        return cls((Term(bounds),), steps, dtype)

    def run(self, x: Array) -> Array:
        """For one term with no steps of its own. The interpreter does what the kernel declines."""
        output = self.try_to_run(x) if self.steps else None
        return run_steps(self.steps, x).astype(self.dtype, copy=False) if output is None else output

    def try_to_run(self, *tensors: Array) -> Array | None:
        """None leaves it to NumPy. The tensors have one shape."""
        x, passes = tensors[0], NUMPY_PASSES * (len(self.steps) + len(self.terms))
        if x.ndim < 2 or x.size == 0 or not is_worth_compiling(passes * x.size, passes):
            return None
        key: tuple[Any, ...] = (x.shape[1], *[one.dtype for one in tensors])
        if key not in self._linked:
            self._linked[key] = self._link(*key)
        if (found := self._linked[key]) is None:
            return None
        linked, operands, function = found
        sources, output = [np.ascontiguousarray(one) for one in tensors], np.empty(x.shape, self.dtype)
        channels = len(linked.operands)
        rows, pointers = len(x) * channels, [one.ctypes.data for one in sources]
        function(output.ctypes.data, operands, *pointers, rows, channels, *[x.size // rows] * 3)
        return output

    def _link(self, channels: int, *types: np.dtype[Any]) -> tuple[Linked, int, Callable[..., None]] | None:
        from .native.instructions import ROW_NUMBERS
        from .native.linking import from_python

        for term, dtype in zip(self.terms, types, strict=True):
            if not (dtype.kind in "iu" if term.unit is None else dtype == np.float32):
                return None
        if (linked := link_steps(self.terms, types, self.steps, channels, self.dtype)) is None:
            return None
        return linked, linked.operands.ctypes.data, from_python(linked.address, 2 + len(types) + ROW_NUMBERS)


def encode(encoding: Encoding, values: Array) -> Array:
    """The codes of :meth:`Encoding.encode`, for a tensor with a batch axis."""
    is_usual = values.ndim == 4 and values.size > 0 and encoding.format.bits <= 32
    # NaN fails the comparison too.
    if is_usual and float(np.maximum(values.max(), -values.min())) < MAX_QUOTIENT * min(encoding.scales):
        codes = _encoder(encoding).try_to_run(values)
        if codes is not None:
            return codes
    return encoding.encode(values)


@lru_cache(maxsize=256)
def _encoder(encoding: Encoding) -> StepKernel:
    format = encoding.format
    quotients = Term(
        (-4 * MAX_QUOTIENT - 4, 4 * MAX_QUOTIENT + 4), unit=np.array(encoding.scales, np.float64)
    )
    steps = Shift(2, format.rounding), Add(encoding.zero_point), *fit_steps(format)
    return StepKernel((quotients,), steps, format.dtype)
