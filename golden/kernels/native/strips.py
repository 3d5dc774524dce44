"""The inner loop for 3x3 convolution on AVX-512: one filter in each lane, and a strip of pixels in registers.

AVX-512 broadcasts a pixel as part of the multiplication, so nearly every instruction is arithmetic.
Padding taps can be left out too, which is a tenth of the work on a 13x13 grid.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...network import Array
from ..plan import STRIP_FILTERS, STRIP_PIXELS, Plan
from .compiling import helper
from .rules import FloatSum, Sum, bind
from .target import VECTOR_BITS
from .vectors import I32, I64, Pointer, Registers, Vector, address, branches, loop

LANES = STRIP_FILTERS
TAPS = 9
HAS_STRIPS = VECTOR_BITS == 512


def _applies(pointer: Any) -> bool:
    """Where strips do not apply, the intrinsics here compile to nothing."""
    return HAS_STRIPS and pointer.dtype.bitwidth == 32


@intrinsic
def _transpose(typing: Any, target: Any, target_pitch: Any, source: Any, source_pitch: Any, rows: Any) -> Any:
    """Transpose a square of ``LANES`` values a side. Rows past the last of ``rows`` repeat it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if not _applies(target):
            return
        destination, destination_pitch, row, pitch, count = arguments
        square = []
        for i in range(1, LANES + 1):
            square.append(Vector.load(builder, row, LANES))
            row = builder.gep(row, [builder.select(builder.icmp_signed("<", I64(i), count), pitch, I64(0))])
        half = LANES // 2
        zips = [[start + i // 2 + i % 2 * LANES for i in range(LANES)] for start in (0, half)]
        for _ in range(LANES.bit_length() - 1):
            square = [square[i].pick(order, square[i + half]) for i in range(half) for order in zips]
        for vector in square:
            vector.store(destination)
            destination = builder.gep(destination, [destination_pitch])

    return types.void(target, types.int64, source, types.int64, types.int64), generate


def _opaque(builder: Any, pointer: Any) -> Any:
    """The same pointer, disguised so that LLVM folds each load into its multiplication, and shares none."""
    return builder.asm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], True)


def _prefetch(builder: Any, pointer: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
    prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for_reading, into_l2, as_data = I32(0), I32(2), I32(1)
    builder.call(prefetch, [pointer, for_reading, into_l2, as_data])


@intrinsic
def _sum_strip(
    typing: Any, rule: Any, sums: Any, starts: Any, lowered: Any, weights: Any, ahead: Any, sizes: Any
) -> Any:
    """Add one block of channels to ``sums[pixel, filter]``, and prefetch two rows of weights ``ahead``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if not _applies(sums):
            return
        bound_rule = bind(builder, rule, arguments[0], LANES)
        is_real = isinstance(bound_rule, FloatSum)
        totals_at, starts_at, pixels_at, weights_at, ahead_at = arguments[1:6]
        depth, first_ky, stop_ky, line, plane_pitch, weights_pitch, window_taps, fresh = cgutils.unpack_tuple(
            builder, arguments[6]
        )

        def at(pointer: Any, index: Any, scale: Any) -> Any:
            return builder.gep(pointer, [builder.mul(index, scale)])

        def add_kernel_row(
            running: list[Any], plane: Any, kernel: Any, ky: Any, whole_row: bool
        ) -> list[Any]:
            running, row = list(running), at(plane, ky, line)
            for kx in range(3):
                w = Vector.load(
                    builder, builder.gep(at(kernel, ky, I64(3 * LANES)), [I64(kx * LANES)]), LANES
                )
                row = _opaque(builder, row) if is_real else row
                for i, total in enumerate(running):
                    if not (whole_row and i + kx in (0, STRIP_PIXELS + 1)):
                        x = Vector.splat(builder, builder.load(builder.gep(row, [I64(i + kx)])), LANES)
                        running[i] = x * w if total is None else bound_rule.add(total, x, w)
            return running

        def channels(window_sums: bool, whole_row: bool) -> None:
            with loop(builder, I64(0), depth, I64(1)) as channel:
                for row in (ahead_at, builder.gep(ahead_at, [weights_pitch])):
                    _prefetch(builder, at(row, channel, I64(TAPS)))
                plane, kernel = (
                    at(pixels_at, channel, plane_pitch),
                    at(weights_at, channel, I64(TAPS * LANES)),
                )
                first, chain = first_ky, totals
                if window_sums:
                    top = add_kernel_row([None] * STRIP_PIXELS, plane, kernel, first, whole_row)
                    first, chain = builder.add(first, I64(1)), Registers(builder, top)
                with loop(builder, first, stop_ky, I64(1)) as ky:
                    chain.write(add_kernel_row(chain.read(), plane, kernel, ky, whole_row))
                if window_sums:
                    totals.write([a + b for a, b in zip(totals.read(), chain.read(), strict=True)])

        places = [builder.gep(totals_at, [I64(i * LANES)]) for i in range(STRIP_PIXELS)]
        totals = Registers(builder, [Vector.load(builder, starts_at, LANES)] * STRIP_PIXELS)
        with builder.if_then(cgutils.is_null(builder, fresh)):
            totals.write([Vector.load(builder, place, LANES) for place in places])
        for whole_row in branches(builder, builder.icmp_signed("==", line, I64(STRIP_PIXELS))):
            orders = branches(builder, builder.icmp_signed(">", window_taps, I64(1))) if is_real else [False]
            for window_sums in orders:
                channels(window_sums, whole_row)
        for place, total in zip(places, totals.read(), strict=True):
            total.store(place)

    return types.void(rule, sums, starts, lowered, weights, ahead, types.UniTuple(types.int64, 8)), generate


@helper
def sum_strips(
    rule: Sum,
    sums: Pointer,
    starts: Pointer,
    lowered: Pointer,
    weights: Pointer,
    turned: Array,
    plan: Plan,
    sizes: tuple[int, ...],
) -> None:
    """Add one block of channels to ``sums[pixel, filter]``, whose rows are as long as the planes'.

    The weights are first transposed into ``turned``, which costs little beside their many uses.
    """
    filters, first_row, rows, block, depth, window_taps = sizes
    pitch, line = plan.depth * TAPS, plan.plane_columns
    for unaligned in range(0, depth * TAPS, LANES):
        # The last square of a filter steps back to stay inside it; ``turned`` has room in front for that.
        step = min(unaligned, pitch - block * TAPS - LANES)
        _transpose(address(turned, (LANES + step) * LANES), LANES, address(weights, step), pitch, filters)
    row = column = next_filter = 0
    while row < rows:
        pixel, in_one_row = row * line + column, column + STRIP_PIXELS <= line
        first_ky = int(in_one_row and first_row + row == 0)
        stop_ky = 2 if first_row + row == plan.rows - 1 else 3
        _sum_strip(
            rule,
            address(sums, pixel * LANES),
            starts,
            address(lowered, pixel),
            address(turned, LANES * LANES),
            address(weights, (LANES + next_filter) * pitch),
            (depth, first_ky, stop_ky, line, plan.plane_pitch, pitch, window_taps, int(block == 0)),
        )
        next_filter = (next_filter + 2) % LANES
        column += STRIP_PIXELS
        while column >= plan.columns:
            row, column = row + 1, max(column - line, 0)


@helper
def strips_to_rows(sums: Pointer, turned: Array, rows: int, plan: Plan) -> Pointer:
    """``sums[pixel, filter]`` as ``turned[filter, pixel]``, without the column of padding."""
    # What a row writes past its end, the next row overwrites.
    for row in range(rows):
        for column in range(0, plan.columns, LANES):
            source = address(sums, (row * plan.plane_columns + column) * LANES)
            _transpose(address(turned, row * plan.columns + column), plan.sums_pitch, source, LANES, LANES)
    return address(turned, 0)
