"""Which axis of a tensor each index of a log stands for, as in ``out[c][y][x]``."""

from itertools import permutations

from ...network import Shape
from ..contents import Grid
from ..layout import Layout

_USUAL = (Layout("chw"), Layout("hwc"))
_ALL = tuple(Layout("".join(order)) for order in permutations("chw"))


def indexed_layouts(grid: Grid, shape: Shape, given: Layout) -> list[Layout]:
    """The layouts that values may have once their indices placed them, the most likely first.

    ``given`` is that of ``--layout`` or of the model. It only decides what the indices leave open.
    """
    if len(shape) != 4:
        return [given]
    if len(grid.shape) < len("chw"):
        # Two indices may be a word and its lane, so they count only where they moved the values.
        channels, pixels = shape[1], shape[2] * shape[3]
        layouts: dict[Shape, Layout] = {(channels, pixels): Layout("chw"), (pixels, channels): Layout("hwc")}
        moved = layouts.get(grid.shape) if grid.loops == (1, 0) and channels != pixels else None
        return list(dict.fromkeys([moved or given, given]))

    def fits(layout: Layout) -> bool:
        return squeezed(layout.stored_shape(shape)) == squeezed(grid.shape)

    if grid.order:
        return [given if given.order == grid.order and fits(given) else Layout(grid.order)]
    looped = _looped(grid, given)
    likely = (looped, given, *_USUAL) if looped in _USUAL else (given, *_USUAL, looped)
    rare = () if any(map(fits, (given, *_USUAL))) else _ALL
    return list(dict.fromkeys(filter(fits, (*likely, *rare)))) or [given]


def squeezed(shape: Shape) -> Shape:
    return tuple(side for side in shape if side != 1)


def _looped(grid: Grid, given: Layout) -> Layout:
    """The order of the indices, if ``given`` is that of the lines."""
    loops = [axis for axis in grid.loops if grid.shape[axis] > 1]
    if len(loops) != len(given.order):
        return given
    return Layout("".join(letter for _, letter in sorted(zip(loops, given.order, strict=True))))
