"""The code for each instruction of a program, and the function that runs one over rows of values."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

from llvmlite import ir

from ..program import Program, Slot, Source
from .generating import Registers, branches, loop
from .linking import link, pointer_at
from .target import VECTOR_BITS
from .values import F32, F64, I32, I64, Pointer, Value, alike, call_llvm, choose, emit

LANES = VECTOR_BITS // 32
ROW_NUMBERS = 5

Operand = Any


def execute(program: Program, v: Value, row: list[Value]) -> Value:
    """``row`` has the operands of one channel."""
    for instruction in program:
        lanes = ir.IntType(instruction.bits)
        # LLVM multiplies faster once it sees that both factors are widened.
        v = v.to(ir.IntType(instruction.input_bits)).to(lanes)
        operands = [_operand(operand, lanes, row) for operand in instruction.operands]
        if instruction.name == "choose":
            v = choose(v < 0, *(execute(branch, v, row).to(lanes) for branch in instruction.settings))
        else:
            v = _CODE[instruction.name](v, *operands, *instruction.settings)
    return v


def _operand(operand: Slot | int | None, lanes: Any, row: list[Value]) -> Operand:
    if isinstance(operand, Slot):
        return row[operand.column].to(I32).to(lanes) if operand.is_narrow else row[operand.column]
    return None if operand is None else Value(lanes(operand))


def _multiply(v: Value, factor: Value, if_negative: Operand) -> Value:
    return v * (factor if if_negative is None else choose(v < 0, if_negative, factor))


def _shift(
    v: Value, left: Operand, right: Operand, offset: Operand, if_negative: Operand, even: Operand
) -> Value:
    if left is not None:
        v = v << left
    if right is None:
        return v
    if if_negative is not None:
        offset = choose(v < 0, if_negative, offset)
    if even is not None:
        offset = ((v >> right) & even) + offset
    return (v if offset is None else v + offset) >> right


def _wrap(v: Value, bits: int, signed: bool) -> Value:
    spare = v.element.width - bits
    return (v << spare) >> spare if signed else v & (1 << bits) - 1


def _clamp(v: Value, low: Operand, high: Operand, to_zero: bool = False) -> Value:
    kept = v if low is None else choose(v < low, low, v)
    kept = kept if high is None else choose(kept > high, high, kept)
    return choose((kept < v) | (kept > v), 0, v) if to_zero else kept


def _lookup(v: Value, first: Value, last: Value, address: Value, entry_bits: int) -> Value:
    table = pointer_at(address.to(I64), ir.IntType(entry_bits))
    return table.gather(_clamp(v - first, 0, last).to(I32)).to(v.element)


def _real(v: Value, factor: Value, offset: Value, bits: int, rounding: str) -> Value:
    real = F32 if bits == 32 else F64
    factor, offset = (
        emit("bitcast", pattern.to(ir.IntType(bits)).code, real) for pattern in (factor, offset)
    )
    product = v.to(real) * factor + offset
    return call_llvm(f"llvm.{rounding}.v{v.lanes}f{bits}", product.code.type, product.code).to(v.element)


_CODE: dict[str, Callable[..., Value]] = {
    "add": lambda v, value: v + value,
    "multiply": _multiply,
    "shift": _shift,
    "wrap": _wrap,
    "clamp": _clamp,
    "lookup": _lookup,
    "real": _real,
}


def _read(source: Source, pointer: Pointer, lanes: int, row: list[Value]) -> Value:
    values = pointer.load(lanes)
    if source.unit is None:
        values = values.to(ir.IntType(source.bits * (2 - source.is_signed)), source.is_signed)
    else:
        halves = emit("fdiv", *alike(values.to(F64), emit("bitcast", row[source.unit].code, F64))) * 2
        floor, ceil = (
            call_llvm(f"llvm.{way}.v{lanes}f64", halves.code.type, halves.code) for way in ("floor", "ceil")
        )
        values = (floor + ceil).to(I32)
    return execute(source.program, values, row)


@cache
def row_function(
    sources: tuple[Source, ...], sum_bits: int, program: Program, columns: int, target_bits: int
) -> int:
    """The address of a function that runs ``program`` on the sum of the ``sources``, row by row.

    Each row has so many ``columns`` of operands. After so many ``channels`` the operands begin again.
    """

    def run_rows(target: Pointer, operands: Pointer, *rest: Any) -> None:
        *pointers, rows, channels, target_pitch, source_pitch, length = rest
        for is_long in branches(length >= LANES):
            lanes, channel = LANES if is_long else 1, Registers([Value(I64(0))])
            for number in loop(0, rows):
                (own,) = channel.read()
                channel.write([choose(own + 1 < channels, own + 1, 0)])
                row = [operands[own * columns + column] for column in range(columns)]
                for start in loop(0, length, lanes):
                    # The last vector steps back to stay inside the row.
                    place = choose(start > length - lanes, length - lanes, start)
                    terms = (
                        _read(source, pointer + number * source_pitch + place, lanes, row)
                        for source, pointer in zip(sources, pointers, strict=True)
                    )
                    total = reduce(Value.__add__, (term.to(ir.IntType(sum_bits)) for term in terms))
                    target[number * target_pitch + place] = execute(program, total, row).to(target.element)

    elements = [ir.IntType(source.bits) if source.unit is None else F32 for source in sources]
    return link(run_rows, [ir.IntType(target_bits), I64, *elements], ROW_NUMBERS)
