"""The inner loops of convolution, as explicit vectors with one output pixel in each lane."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .rules import FloatSum, PairSum, bind
from .target import TILE_FILTERS, TILE_VECTORS, VECTOR_BITS
from .vectors import I16, I32, I64, Registers, Vector, loop


def _add_products(
    builder: Any, rule: Any, totals: Registers, operands: Callable[[Any], Any], steps: Any, taps: Any
) -> None:
    """Add ``steps`` products to each total; floats go in window sums of ``taps`` products."""

    def add(sums: list[Vector], step: Any) -> list[Vector]:
        return [rule.add(total, x, w) for total, (x, w) in zip(sums, operands(step), strict=True)]

    def one_chain() -> None:
        with loop(builder, I64(0), steps, I64(1)) as step:
            totals.write(add(totals.read(), step))

    def window_sums() -> None:
        with loop(builder, I64(0), steps, taps) as first:
            # Starting from the first product, not from +0, can only turn a window sum of +0 into -0.
            # The total is never -0, so it comes out the same.
            window = Registers(builder, [x * w for x, w in operands(first)])
            with loop(builder, builder.add(first, I64(1)), builder.add(first, taps), I64(1)) as step:
                window.write(add(window.read(), step))
            totals.write([total + part for total, part in zip(totals.read(), window.read(), strict=True)])

    if not isinstance(rule, FloatSum):
        one_chain()
        return
    with builder.if_else(builder.icmp_signed("==", taps, I64(1))) as (single, several):
        with single:
            one_chain()
        with several:
            window_sums()


@intrinsic
def sum_rows(
    typing: Any, rule: Any, sums: Any, starts: Any, lowered: Any, offsets: Any, weights: Any, sizes: Any
) -> Any:
    """Add one block of channels to the rows of ``sums`` for up to ``TILE_FILTERS`` filters.

    Step k multiplies ``weights[filter, k]`` by ``lowered[offsets[k] + pixel]``. ``sizes`` holds:
    filters, pixels, steps, taps in a window sum, the pitch of ``sums``, the pitch of ``weights``,
    and whether to begin from ``starts``. Whole tiles are written, so ``sums`` needs room for them.
    """
    lanes = VECTOR_BITS // sums.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        bound_rule = bind(builder, rule, arguments[0], lanes)
        sums, starts, lowered, offsets, weights = arguments[1:6]
        filters, pixels, steps, taps, sums_pitch, weights_pitch, fresh = cgutils.unpack_tuple(
            builder, arguments[6]
        )

        def at(pointer: Any, index: Any) -> Any:
            return builder.gep(pointer, [index])

        def splat(pointer: Any, index: Any) -> Vector:
            return Vector.splat(builder, builder.load(at(pointer, index)), lanes)

        def tile(height: int, width: int, pixel: Any) -> None:
            # Rows past the last filter repeat it.
            last = builder.sub(filters, I64(1))
            rows = [
                builder.select(builder.icmp_signed("<", last, I64(f)), last, I64(f)) for f in range(height)
            ]
            weight_rows = [at(weights, builder.mul(row, weights_pitch)) for row in rows]
            columns = [I64(v * lanes) for v in range(width)]
            sum_rows = [at(at(sums, pixel), builder.mul(I64(f), sums_pitch)) for f in range(height)]
            places = [at(row, column) for row in sum_rows for column in columns]

            def operands(step: Any) -> list[tuple[Vector, Vector]]:
                source = at(at(lowered, pixel), builder.load(at(offsets, step)))
                xs = [Vector.load(builder, at(source, column), lanes) for column in columns]
                return [(x, w) for w in [splat(row, step) for row in weight_rows] for x in xs]

            totals = Registers(builder, [splat(starts, row) for row in rows for _ in columns])
            with builder.if_then(cgutils.is_null(builder, fresh)):
                totals.write([Vector.load(builder, place, lanes) for place in places])
            _add_products(builder, bound_rule, totals, operands, steps, taps)
            for place, total in zip(places, totals.read(), strict=True):
                total.store(place)

        def tiles(height: int, widths: range) -> None:
            done = I64(0)
            for width in widths:
                stop = builder.sub(pixels, I64((width - 1) * lanes))
                position = cgutils.alloca_once_value(builder, done)
                with loop(builder, done, stop, I64(width * lanes)) as pixel:
                    tile(height, width, pixel)
                    builder.store(builder.add(pixel, I64(width * lanes)), position)
                done = builder.load(position)

        with builder.if_else(builder.icmp_signed("==", filters, I64(1))) as (depthwise, dense):
            with depthwise:
                tiles(1, range(4, 0, -3))
            with dense:
                tiles(TILE_FILTERS, range(TILE_VECTORS, 0, -1))

    return types.void(rule, sums, starts, lowered, offsets, weights, types.UniTuple(types.int64, 7)), generate


@intrinsic
def finish_row(typing: Any, ending: Any, output: Any, sums: Any, constants: Any, pixels: Any) -> Any:
    """Turn one filter's sums into outputs. Returns whether any is NaN."""
    lanes = VECTOR_BITS // sums.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bound_ending = bind(builder, ending, arguments[0], lanes)
        output, sums, constants, pixels = arguments[1:]
        pair = [Vector.splat(builder, builder.load(builder.gep(constants, [I64(i)])), lanes) for i in (0, 1)]
        nans = Registers(builder, [Vector(builder, ir.VectorType(ir.IntType(1), lanes)(None))])

        def finish(totals: Vector, destination: Any) -> None:
            result = bound_ending.finish(totals, *pair).to(output.type.pointee)
            result.store(destination)
            if result.is_real:
                nans.write([nans.read()[0] | result.is_nan()])

        with builder.if_else(builder.icmp_signed("<", pixels, I64(lanes))) as (short, long):
            with short:
                totals = Vector.load(builder, sums, lanes)
                numbers = Vector(builder, ir.VectorType(I64, lanes)(list(range(lanes))))
                in_use = Vector.splat(builder, pixels, lanes) > numbers
                spare = cgutils.alloca_once(builder, output.type.pointee, size=lanes)
                finish(in_use.choose(totals, totals.zeros()), spare)
                cgutils.raw_memcpy(
                    builder, output, spare, pixels, context.get_abi_sizeof(output.type.pointee)
                )
            with long:
                # The last vector overlaps the one before it.
                last = builder.sub(pixels, I64(lanes))
                with loop(builder, I64(0), pixels, I64(lanes)) as pixel:
                    pixel = builder.select(builder.icmp_signed("<", pixel, last), pixel, last)
                    finish(
                        Vector.load(builder, builder.gep(sums, [pixel]), lanes), builder.gep(output, [pixel])
                    )
        return cgutils.is_not_null(builder, builder.bitcast(nans.read()[0].value, ir.IntType(lanes)))

    return types.boolean(ending, output, sums, constants, types.int64), generate


@intrinsic
def read_lane(typing: Any, rule: Any, source: Any, index: Any, partner: Any) -> Any:
    """``source[index]`` as a 32-bit lane. A :class:`PairSum` also takes the code ``partner`` further on."""
    is_real = rule.instance_class is FloatSum

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.gep(arguments[1], [arguments[2]])
        value = builder.load(pointer)
        if rule.instance_class is not PairSum:
            return value if is_real else builder.sext(value, I32)
        second = builder.load(builder.gep(pointer, [arguments[3]]))
        zero_point = builder.trunc(builder.extract_value(arguments[0], 0), I16)
        low, high = (
            builder.zext(builder.sub(builder.sext(code, I16), zero_point), I32) for code in (value, second)
        )
        return builder.or_(low, builder.shl(high, I32(16)))

    return (types.float32 if is_real else types.int32)(rule, source, types.int64, types.int64), generate
