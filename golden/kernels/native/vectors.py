"""LLVM vectors with Python's operators, for writing Numba intrinsics.

No instruction gets a fast-math flag, so LLVM neither reorders nor fuses float operations.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .target import IS_X86, VECTOR_BITS

Pointer = Any

I16, I32, I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
F32, F64 = ir.FloatType(), ir.DoubleType()


def _arithmetic(integer: str, real: str = "") -> Callable[["Vector", "Vector"], "Vector"]:
    def operator(a: "Vector", b: "Vector") -> "Vector":
        return a.holding(getattr(a.builder, real if a.is_real else integer)(a.value, b.value))

    return operator


@dataclass(frozen=True)
class Vector:
    """A value in the code being generated. Integers are signed, and wrap."""

    builder: Any
    value: Any

    @classmethod
    def splat(cls, builder: Any, scalar: Any, lanes: int) -> "Vector":
        empty = ir.VectorType(scalar.type, lanes)(ir.Undefined)
        return cls(builder, builder.insert_element(empty, scalar, I32(0))).pick([0] * lanes)

    @classmethod
    def load(cls, builder: Any, pointer: Any, lanes: int) -> "Vector":
        vector = ir.VectorType(pointer.type.pointee, lanes)
        return cls(builder, builder.load(builder.bitcast(pointer, vector.as_pointer()), align=1))

    def store(self, pointer: Any) -> None:
        self.builder.store(self.value, self.builder.bitcast(pointer, self.value.type.as_pointer()), align=1)

    @property
    def lanes(self) -> int:
        return self.value.type.count

    @property
    def element(self) -> Any:
        return self.value.type.element

    @property
    def is_real(self) -> bool:
        return not isinstance(self.element, ir.IntType)

    def holding(self, value: Any) -> "Vector":
        return Vector(self.builder, value)

    def zeros(self) -> "Vector":
        return self.holding(self.value.type(None))

    def pick(self, lanes: list[int], then: "Vector | None" = None) -> "Vector":
        """The lanes with these numbers, counting through this vector and ``then`` another."""
        order = ir.VectorType(I32, len(lanes))(lanes)
        return self.holding(self.builder.shuffle_vector(self.value, (then or self).value, order))

    def to(self, element: Any) -> "Vector":
        """Each lane widened, or narrowed as a C cast would."""
        if element == self.element:
            return self
        if self.is_real:
            cast = self.builder.fpext if element == F64 else self.builder.fptrunc
        else:
            cast = self.builder.sext if element.width > self.element.width else self.builder.trunc
        return self.holding(cast(self.value, ir.VectorType(element, self.lanes)))

    __add__ = _arithmetic("add", "fadd")
    __mul__ = _arithmetic("mul", "fmul")
    __and__ = _arithmetic("and_")
    __or__ = _arithmetic("or_")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("ashr")

    def __gt__(self, other: "Vector") -> "Vector":
        compare = self.builder.fcmp_ordered if self.is_real else self.builder.icmp_signed
        return self.holding(compare(">", self.value, other.value))

    def is_nan(self) -> "Vector":
        return self.holding(self.builder.fcmp_unordered("uno", self.value, self.value))

    def choose(self, if_true: "Vector", if_false: "Vector") -> "Vector":
        return self.holding(self.builder.select(self.value, if_true.value, if_false.value))

    def dot_pairs(self, other: "Vector") -> "Vector":
        """Each 32-bit lane holds two 16-bit numbers: multiply them in pairs, and add the products."""
        halves = ir.VectorType(I16, 2 * self.lanes)
        a, b = (self.builder.bitcast(vector.value, halves) for vector in (self, other))
        if IS_X86:
            name = {128: "sse2.pmadd.wd", 256: "avx2.pmadd.wd", 512: "avx512.pmaddw.d.512"}[VECTOR_BITS]
            signature = ir.FunctionType(self.value.type, [halves, halves])
            pmaddwd = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.x86.{name}")
            return self.holding(self.builder.call(pmaddwd, [a, b]))
        products = self.holding(a).to(I32) * self.holding(b).to(I32)
        even, odd = (products.pick(list(range(first, products.lanes, 2))) for first in (0, 1))
        return even + odd


@contextmanager
def loop(builder: Any, start: Any, stop: Any, step: Any) -> Iterator[Any]:
    with cgutils.for_range_slice(builder, start, stop, step) as (index, _):
        yield index


def branches(builder: Any, condition: Any) -> Iterator[bool]:
    """Yield True, then False. The code generated for each runs when ``condition`` has that value."""
    with builder.if_else(condition) as blocks:
        for outcome, block in zip((True, False), blocks, strict=True):
            with block:
                yield outcome


class Registers:
    """Vector variables. LLVM keeps them in registers as far as those go."""

    def __init__(self, builder: Any, values: list[Vector]) -> None:
        self.builder = builder
        self.slots = [cgutils.alloca_once(builder, vector.value.type) for vector in values]
        self.write(values)

    def read(self) -> list[Vector]:
        return [Vector(self.builder, self.builder.load(slot)) for slot in self.slots]

    def write(self, values: list[Vector]) -> None:
        for slot, vector in zip(self.slots, values, strict=True):
            self.builder.store(vector.value, slot)


@intrinsic
def address(typing: Any, array: Any, index: Any) -> Any:
    """A pointer to ``array[index]``. Indexing a pointer has no test for negatives, so loops vectorise."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(start, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.int64), generate


@intrinsic
def take_task(typing: Any, counter: Any) -> Any:
    """Count ``counter[0]`` up atomically, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", pointer, I64(1), "monotonic")

    return types.int64(counter), generate
