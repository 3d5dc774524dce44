"""The inner loop for 3x3 convolution on x86: one filter in each lane, and a strip of pixels in registers.

AVX-512 broadcasts a pixel as part of the multiplication, and AVX2 broadcasts it once for three taps, so
most instructions are arithmetic. Padding taps can be left out too: a tenth of the work on a 13x13 grid.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...geometry import Array
from ..plan import STRIP_PIXELS, Block, Plan
from .compiling import helper
from .generating import Registers, address, branches, generated, loop
from .rules import FloatSum, LinkedSum, PairSum, Rule
from .target import VECTOR_BITS
from .values import Pointer, Value, choose

LANES = VECTOR_BITS // 32
TAPS = 9
IS_WIDE = VECTOR_BITS == 512
# AVX2 has registers for half a strip at a time.
SPANS = [range(STRIP_PIXELS)] if IS_WIDE else [range(7), range(7, STRIP_PIXELS)]


class Strip(NamedTuple):
    """Kernel rows outside ``first_ky`` to ``stop_ky`` meet only padding. So do a whole row's end taps."""

    first_ky: int
    stop_ky: int
    is_whole_row: bool


class _Form(NamedTuple):
    """What one copy of the inner loop is written for."""

    is_whole_row: bool
    in_windows: bool
    unrolled: bool


def _forms(rule: Rule, plan: Plan, strip: Strip) -> Iterator[_Form]:
    for is_whole_row in branches(strip.is_whole_row):
        for in_windows in branches(plan.window_taps > 1) if isinstance(rule, FloatSum) else [False]:
            # Over half a strip, a loop's own instructions cost a twentieth of the time.
            may_unroll = in_windows and not IS_WIDE
            for unrolled in branches(strip.stop_ky - strip.first_ky > 2) if may_unroll else [False]:
                yield _Form(is_whole_row, in_windows, unrolled)


@generated()
def _transpose(
    target: Pointer, target_pitch: Value, source: Pointer, source_pitch: Value, rows: Value
) -> None:
    """Transpose a square of ``LANES`` values a side. Rows past the last of ``rows`` repeat it."""
    if target.lanes != LANES:
        return
    square = []
    for i in range(LANES):
        square.append(source.load(LANES))
        source += choose(rows > i + 1, source_pitch, 0)
    half = LANES // 2
    zips = [[start + i // 2 + i % 2 * LANES for i in range(LANES)] for start in (0, half)]
    for _ in range(LANES.bit_length() - 1):
        square = [square[i].pick(order, square[i + half]) for i in range(half) for order in zips]
    for vector in square:
        target[0] = vector
        target += target_pitch


def _add_kernel_row(
    rule: FloatSum | PairSum, sums: list[Any], span: range, row: Pointer, weights: Pointer, is_whole: bool
) -> list[Value]:
    """A span's ``sums`` after three more taps. One that is None starts from its first product."""
    totals = dict(zip(span, sums, strict=True))
    columns = [c for c in range(span.start, span.stop + 2) if not (is_whole and c in (0, STRIP_PIXELS + 1))]
    for taps in [[0], [1], [2]] if IS_WIDE else [[0, 1, 2]]:
        factors = {kx: (weights + kx * LANES).load(LANES) for kx in taps}
        # A pixel that is loaded afresh for each tap becomes an operand, and needs no register.
        row = row.disguised() if IS_WIDE and isinstance(rule, FloatSum) else row
        for column in columns:
            x = row[column].spread(LANES)
            for kx, w in factors.items():
                if (i := column - kx) in span:
                    totals[i] = x * w if totals[i] is None else rule.add(totals[i], x, w)
    return list(totals.values())


@generated()
def _sum_strip(
    rule: Rule,
    sums: Pointer,
    starts: Pointer,
    lowered: Pointer,
    weights: Pointer,
    ahead: Pointer,
    plan: Plan,
    block: Block,
    strip: Strip,
) -> None:
    """Add a block to ``sums[pixel, filter]``, and prefetch two filters' weights from ``ahead``."""
    if isinstance(rule, LinkedSum):
        return

    def add_channel(totals: Registers, span: range, channel: Value, form: _Form) -> None:
        def add_row(so_far: list[Any], ky: Value | int) -> list[Value]:
            row = lowered + channel * plan.plane_pitch + ky * plan.plane_columns
            factors = weights + (channel * TAPS + ky * 3) * LANES
            return _add_kernel_row(rule, so_far, span, row, factors, form.is_whole_row)

        if form.in_windows:
            chain = Registers(add_row([None] * len(span), 0 if form.unrolled else strip.first_ky))
        else:
            chain = totals
        for ky in (1, 2) if form.unrolled else loop(strip.first_ky + int(form.in_windows), strip.stop_ky):
            chain.write(add_row(chain.read(), ky))
        if form.in_windows:
            totals.add(chain.read())

    for span in SPANS:
        totals = Registers([starts.load(LANES)] * len(span))
        for is_resumed in branches(block.first_channel > 0):
            if is_resumed:
                totals.write([(sums + i * LANES).load(LANES) for i in span])
        for form in _forms(rule, plan, strip):
            for channel in loop(0, block.depth):
                if span.start == 0:
                    (ahead + channel * TAPS).prefetch()
                    (ahead + (channel + plan.depth) * TAPS).prefetch()
                add_channel(totals, span, channel, form)
        for i, total in zip(span, totals.read(), strict=True):
            sums[i * LANES] = total


@helper
def sum_strips(
    rule: Rule,
    sums: Any,
    starts: Any,
    lowered: Array,
    weights: Any,
    filters: int,
    plan: Plan,
    block: Block,
    turned: Array,
) -> None:
    """Add a block to ``sums[pixel, filter]``, whose rows are as long as the planes'.

    The weights are first transposed into ``turned``, which costs little beside their many uses.
    """
    pitch, line = plan.depth * TAPS, plan.plane_columns
    # The last square of a filter steps back to stay inside it, so ``turned`` leaves room in front.
    factors = address(turned, LANES * LANES)
    for unaligned in range(0, block.depth * TAPS, LANES):
        step = min(unaligned, pitch - block.first_channel * TAPS - LANES)
        _transpose(address(factors, step * LANES), LANES, address(weights, step), pitch, filters)
    row = column = next_filter = 0
    while row < block.rows:
        pixel, y = row * line + column, block.first_row + row
        is_top = y == 0 and column + STRIP_PIXELS <= line
        strip = Strip(1 if is_top else 0, 2 if y == plan.rows - 1 else 3, line == STRIP_PIXELS)
        totals, ahead = address(sums, pixel * LANES), address(weights, (LANES + next_filter) * pitch)
        _sum_strip(rule, totals, starts, address(lowered, pixel), factors, ahead, plan, block, strip)
        next_filter = (next_filter + 2) % LANES
        column += STRIP_PIXELS
        while column >= plan.columns:
            row, column = row + 1, max(column - line, 0)


@helper
def strips_to_rows(sums: Any, turned: Array, rows: int, plan: Plan) -> Any:
    """``sums[pixel, filter]`` as ``turned[filter, pixel]``, without the column of padding."""
    # What a row writes past its end, the next row overwrites.
    for row in range(rows):
        for column in range(0, plan.columns, LANES):
            source = address(sums, (row * plan.plane_columns + column) * LANES)
            _transpose(address(turned, row * plan.columns + column), plan.sums_pitch, source, LANES, LANES)
    return address(turned, 0)
