"""LLVM's scalars, vectors and pointers, with Python's operators. Each use emits an instruction.

No instruction gets a fast-math flag, so LLVM neither reorders nor fuses float operations.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .target import IS_X86, VECTOR_BITS

I16, I32, I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
F32, F64 = ir.FloatType(), ir.DoubleType()

builder: ContextVar[Any] = ContextVar("builder")
"""Where instructions go."""


def emit(instruction: str, *operands: Any) -> Value:
    return Value(getattr(builder.get(), instruction)(*operands))


def call_llvm(name: str, result: Any, *operands: Any) -> Value:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return emit("call", cgutils.get_or_insert_function(builder.get().module, signature, name), operands)


def alike(*numbers: Value | int, lanes: int = 0) -> list[Any]:
    """LLVM operands of one type: Python's numbers become constants, and scalars fill a vector."""
    values = [number for number in numbers if isinstance(number, Value)]
    element, lanes = values[0].element if values else I64, max([lanes, *(value.lanes for value in values)])
    return [(n if isinstance(n, Value) else Value(element(n))).spread(lanes).code for n in numbers]


def choose(condition: Value | bool, if_true: Value | int, if_false: Value | int) -> Value:
    assert isinstance(condition, Value)
    return emit("select", condition.code, *alike(if_true, if_false, lanes=condition.lanes))


def _arithmetic(integer: str, real: str = "") -> Callable[[Value, Value | int], Value]:
    return lambda a, b: emit(real if a.is_real else integer, *alike(a, b))


def _comparison(sign: str) -> Callable[[Value, Value | int], Value]:
    return lambda a, b: emit("fcmp_ordered" if a.is_real else "icmp_signed", sign, *alike(a, b))


@dataclass(frozen=True)
class Value:
    """A scalar or a vector. Integers are signed, and wrap."""

    code: Any

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __sub__ = _arithmetic("sub")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __floordiv__ = _arithmetic("udiv")
    __and__ = _arithmetic("and_")
    __or__ = _arithmetic("or_")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("ashr")
    __lt__ = _comparison("<")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")

    def __rsub__(self, other: int) -> Value:
        return emit("sub", *alike(other, self))

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return getattr(self.code.type, "count", 0)

    @property
    def element(self) -> Any:
        return self.code.type.element if self.lanes else self.code.type

    @property
    def is_real(self) -> bool:
        return not isinstance(self.element, ir.IntType)

    def is_nan(self) -> Value:
        return emit("fcmp_unordered", "uno", self.code, self.code)

    def any(self) -> Value:
        """Whether any lane of a comparison is true."""
        return Value(
            cgutils.is_not_null(builder.get(), emit("bitcast", self.code, ir.IntType(self.lanes)).code)
        )

    def spread(self, lanes: int) -> Value:
        """A scalar, in each lane of a vector."""
        if self.lanes == lanes:
            return self
        empty = ir.VectorType(self.element, lanes)(ir.Undefined)
        return emit("insert_element", empty, self.code, I32(0)).pick([0] * lanes)

    def lane(self, number: Value) -> Value:
        return emit("extract_element", self.code, number.code)

    def pick(self, lanes: Iterable[int], then: Value | None = None) -> Value:
        """The lanes with these numbers, counting through this vector and ``then`` another."""
        return emit("shuffle_vector", self.code, (then or self).code, constants(lanes).code)

    def to(self, element: Any, signed: bool = True) -> Value:
        """Each lane converted as a C cast would."""
        if element == self.element:
            return self
        if self.is_real == isinstance(element, ir.IntType):
            cast = "fptosi" if self.is_real else "sitofp"
        elif self.is_real:
            cast = "fpext" if element == F64 else "fptrunc"
        else:
            cast = "trunc" if element.width < self.element.width else "sext" if signed else "zext"
        return emit(cast, self.code, ir.VectorType(element, self.lanes) if self.lanes else element)

    def dot_pairs(self, other: Value) -> Value:
        """Each 32-bit lane holds two 16-bit numbers: multiply them in pairs, and add the products."""
        a, b = (emit("bitcast", code, ir.VectorType(I16, 2 * self.lanes)) for code in alike(self, other))
        if IS_X86:
            name = {128: "sse2.pmadd.wd", 256: "avx2.pmadd.wd", 512: "avx512.pmaddw.d.512"}[VECTOR_BITS]
            return call_llvm(f"llvm.x86.{name}", self.code.type, a.code, b.code)
        products = a.to(I32) * b.to(I32)
        return products.pick(range(0, products.lanes, 2)) + products.pick(range(1, products.lanes, 2))


def constants(numbers: Iterable[int]) -> Value:
    """A vector of 32-bit integers."""
    lanes = list(numbers)
    return Value(ir.VectorType(I32, len(lanes))(lanes))


@dataclass(frozen=True)
class Pointer:
    """As in C: nothing checks its bounds. One to the start of an array knows its ``size``."""

    code: Any
    size: Any = None

    @property
    def element(self) -> Any:
        return self.code.type.pointee

    @property
    def lanes(self) -> int:
        """How many of its elements fill a register."""
        return VECTOR_BITS // (32 if self.element == F32 else self.element.width)

    def __add__(self, index: Value | int) -> Pointer:
        return Pointer(emit("gep", self.code, alike(index)).code)

    def __getitem__(self, index: Value | int) -> Value:
        return emit("load", (self + index).code)

    def __setitem__(self, index: Value | int, value: Value) -> None:
        """Store a scalar, or a whole vector from there on."""
        builder.get().store(value.code, (self + index)._as(value.code.type), align=1)

    def load(self, lanes: int) -> Value:
        return Value(builder.get().load(self._as(ir.VectorType(self.element, lanes)), align=1))

    def unless(self, condition: Value, other: Pointer) -> Pointer:
        return Pointer(emit("select", condition.code, other.code, self.code).code)

    def gather(self, places: Value) -> Value:
        """The element at each lane's place."""
        pointers = builder.get().gep(self.code, [places.code], source_etype=self.element)
        pointers.type = ir.VectorType(self.code.type, places.lanes)
        result, every = (ir.VectorType(kind, places.lanes) for kind in (self.element, ir.IntType(1)))
        name = f"llvm.masked.gather.v{places.lanes}{self.element}.v{places.lanes}p0"
        return call_llvm(name, result, pointers, I32(1), every([1] * places.lanes), result(ir.Undefined))

    def prefetch(self) -> None:
        for_reading, into_l2, as_data = I32(0), I32(2), I32(1)
        call_llvm("llvm.prefetch.p0", ir.VoidType(), self.code, for_reading, into_l2, as_data)

    def disguised(self) -> Pointer:
        """The same address, hidden from LLVM, which then shares no load with an earlier one."""
        signature = ir.FunctionType(self.code.type, [self.code.type])
        return Pointer(emit("asm", signature, "", "=r,0", [self.code], True).code)

    def _as(self, kind: Any) -> Any:
        return emit("bitcast", self.code, kind.as_pointer()).code
