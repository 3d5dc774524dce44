"""Reading and writing part of an image's row as one vector, without ever leaving the array."""

from .generating import Registers, branches, loop
from .values import I32, Pointer, Value, alike, choose, constants

Number = Value | int


def read_row(
    x: Pointer, start: Value, column: Value, width: Number, stride: Number, fill: Value, lanes: int
) -> Value:
    """The pixels ``column + lane * stride`` of the row at ``x[start]``; ``fill`` outside its ``width``."""
    first, pixels = start + column, Registers([fill.spread(lanes)])
    # A plain load also reads pixels of other rows, which are replaced below.
    limit = choose(stride > 2, 0, x.size - 2 * lanes)
    for is_plain in branches((first >= 0) & (first < limit)):
        if is_plain:
            for skips in branches(stride > 1):
                step = 2 if skips else 1
                pixels.write([(x + first).load(step * lanes).pick(range(0, step * lanes, step))])
            continue
        # LLVM would unroll a loop over lanes, and keep an address for each one up to date on the plain path.
        for place in loop(first, first + lanes * stride, stride):
            pixel = x[choose((place >= 0) & (place < x.size), place, 0)]
            pixels.write([pixels.read()[0].pick(range(1, lanes + 1), pixel.spread(lanes))])
    columns = constants(range(lanes)) * _narrow(stride) + _narrow(column)
    return choose((columns >= 0) & (columns < _narrow(width)), pixels.read()[0], fill)


def write_row(target: Pointer, values: Value, room: Value) -> None:
    """Store as many lanes as there is ``room`` for."""
    for is_whole in branches(room >= values.lanes):
        if is_whole:
            target[0] = values
            continue
        for lane in loop(0, room):
            target[lane] = values.lane(lane)


def _narrow(number: Number) -> Value:
    return Value(*alike(number)).to(I32)
