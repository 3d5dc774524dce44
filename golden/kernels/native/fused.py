"""A matrix product with fused multiply-adds. ``kernels/fused.py`` states the arithmetic."""

from ...geometry import Array
from .generating import Registers, generated, loop
from .target import VECTOR_BITS
from .values import F32, Pointer, Value, alike, call_llvm

TILE_VECTORS = 8
TILE_COLUMNS = TILE_VECTORS * VECTOR_BITS // 32


@generated()
def _each_tile(total: Pointer, left: Pointer, tiles: Pointer, depth: Value) -> None:
    lanes, columns = tiles.lanes, tiles.size // depth
    for first in loop(0, columns, TILE_COLUMNS):
        for row in loop(0, left.size // depth):
            sums = Registers([Value(F32(0)).spread(lanes)] * TILE_VECTORS)
            for k in loop(0, depth):
                source, factor = tiles + (first * depth + k * TILE_COLUMNS), left[row * depth + k]
                steps = (
                    alike(factor, (source + n * lanes).load(lanes), s) for n, s in enumerate(sums.read())
                )
                sums.write([call_llvm(f"llvm.fma.v{lanes}f32", step[0].type, *step) for step in steps])
            for n, result in enumerate(sums.read()):
                total[row * columns + first + n * lanes] = result


def multiply(total: Array, left: Array, tiles: Array, depth: int) -> None:
    """``tiles`` is the right matrix as (tile, row, column in the tile)."""
    _each_tile(total, left, tiles, depth)
