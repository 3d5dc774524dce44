"""The inner loop for integer sums that have steps inside them, or that need 64 bits."""

from functools import cache
from typing import NamedTuple

from llvmlite import ir

from ..program import Program
from .generating import Registers, loop
from .instructions import execute
from .linking import link
from .tiles import Operands, Tiles, add_tiles
from .values import F64, I32, I64, Value, call_llvm, choose


class Inner(NamedTuple):
    """The places of an ``Accumulation`` as programs, for totals of ``bits``.

    ``factors`` is ``short`` if both fit 16 bits, and ``real`` if plain sums are exact in float64, whose
    fused multiply-add is one instruction. Else it is ``long``.
    """

    bits: int
    factors: str
    product: Program = ()
    window: Program = ()
    tile: Program = ()
    running: Program = ()
    term: str = "product"
    tile_channels: int = 0


@cache
def tile_function(inner: Inner) -> int:
    """The address of a function whose arguments are the fields of :class:`Tiles`."""
    lanes = ir.IntType(inner.bits)

    def run(program: Program, values: list[Value]) -> list[Value]:
        return [execute(program, value, []).to(lanes) for value in values]

    def zeros(like: Registers) -> Registers:
        return Registers([value & 0 for value in like.read()])

    def add_products(totals: Registers, operands: Operands, tiles: Tiles) -> None:
        def products(step: Value) -> list[Value]:
            is_short = inner.factors == "short"
            exact = [x.dot_pairs(w) if is_short else x.to(lanes) * w.to(lanes) for x, w in operands(step)]
            return run(inner.product, exact)

        def window(channel: Value) -> list[Value]:
            first = channel * tiles.taps
            total = Registers(products(first))
            for step in loop(first + 1, first + tiles.taps):
                total.add(products(step))
            return run(inner.window, total.read())

        def tile(first: Value) -> list[Value]:
            total, stop = zeros(totals), first + inner.tile_channels
            for channel in loop(first, choose(stop > tiles.depth, tiles.depth, stop)):
                total.add(window(channel))
            return run(inner.tile, total.read())

        term, stop, stride = {
            "product": (products, tiles.depth * tiles.taps, 1),
            "window": (window, tiles.depth, 1),
            "tile": (tile, tiles.depth, inner.tile_channels),
        }[inner.term]
        for number in loop(0, stop, stride):
            totals.add(term(number))
            totals.write(run(inner.running, totals.read()))

    def add_reals(totals: Registers, operands: Operands, tiles: Tiles) -> None:
        reals = Registers([total.to(F64) for total in totals.read()])
        for step in loop(0, tiles.depth * tiles.taps):
            pairs = zip(operands(step), reals.read(), strict=True)
            reals.write([_multiply_add(x.to(F64), w.to(F64), total) for (x, w), total in pairs])
        totals.write([real.to(I64) for real in reals.read()])

    body = add_reals if inner.factors == "real" else add_products
    pointers = [lanes, lanes, I32, I32, I64]
    return link(lambda *fields: add_tiles(Tiles(*fields), body), pointers, len(Tiles._fields) - len(pointers))


def _multiply_add(x: Value, w: Value, total: Value) -> Value:
    return call_llvm(f"llvm.fmuladd.v{total.lanes}f64", total.code.type, x.code, w.code, total.code)
