"""Copying a block of input channels into the planes that ``plan`` describes."""

from ..plan import Block, Layout
from .generating import generated, loop
from .rows import read_row
from .rules import FloatSum, PairSum, Rule
from .values import I32, Pointer, Value, choose


@generated()
def lower(rule: Rule, lowered: Pointer, x: Pointer, fill: Value, layout: Layout, block: Block) -> None:
    """Whole vectors are written, in order: what one writes past its row, the next row overwrites."""
    plan, area = layout.plan, layout.plan.height * layout.plan.width

    def read_lanes(channel: Value, y: Value, column: Value) -> Value:
        start = (block.part * plan.channels + channel) * area + y * plan.width
        row = (column, choose((y >= 0) & (y < plan.height), plan.width, 0), plan.column_stride, fill)
        first = read_row(x, start, *row, lowered.lanes)
        if isinstance(rule, FloatSum):
            return first
        mask = rule.mask.to(I32)
        if not isinstance(rule, PairSum):
            return first.to(I32) & mask
        # The second channel is from the latter half of the group. Past its end, the weights are zero.
        second = read_row(x, start + plan.depth * area, *row, lowered.lanes)
        low, high = ((codes.to(I32) & mask) - (fill.to(I32) & mask) for codes in (first, second))
        return low & 0xFFFF | high << 16

    for lane in loop(0, block.depth):
        for p in loop(0, plan.planes):
            plane = lowered + (lane * plan.planes + p) * plan.plane_pitch
            top, left = layout.origins[2 * p] + block.first_row * plan.row_stride, layout.origins[2 * p + 1]
            # Strips find their first padding value here. It is always zero.
            plane[0] = Value(lowered.element(0))
            for row in loop(0, block.rows + plan.extra_rows):
                target = plane + plan.in_strips + row * plan.plane_columns
                for i in loop(0, plan.plane_columns, lowered.lanes):
                    y, column = top + row * plan.row_stride, left + i * plan.column_stride
                    target[i] = read_lanes(block.first_channel + lane, y, column).to(lowered.element)
