"""One output value step by step, with the numbers that a waveform shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...formats import shift_right, widen
from ...layers import MaxPool, Window
from ...network import Array, Layer, Shape
from ..measuring.difference import Position, position_of, shown_shape
from ..wording import format_number, format_position, json_number
from .datapath import Datapath, FixedDatapath, FloatDatapath
from .site import Site

Number = np.floating[Any] | np.integer[Any] | int


@dataclass(frozen=True, eq=False)
class ValueTrace:
    """``pixels`` and ``weights`` are (channels, rows, columns); ``inside`` marks the taps in the image.

    The channels start at ``first_channel`` and the window at the pixel ``corner``. ``sums`` has a column
    of sums for each heading, with a value for each channel. ``steps`` come after the last of them.
    Floats are float32, and everything else is a code.
    """

    layer: int | str
    shape: Shape
    position: Position
    corner: tuple[int, int]
    first_channel: int
    pixels: Array
    inside: Array
    weights: Array | None
    sums: dict[str, Array]
    steps: dict[str, Number | float]
    start: int | None = None

    def lines(self, most_channels: int | None = None) -> list[str]:
        """A table that leaves out the middle channels, if there are too many."""
        count = len(self.pixels)
        shown = (
            range(count)
            if count <= (most_channels or count)
            else [*range((most_channels or 1) - 1), count - 1]
        )
        pixels = [
            [
                [format_number(value) if inside else "." for value, inside in zip(*pair, strict=True)]
                for pair in zip(self.pixels[channel], self.inside, strict=True)
            ]
            for channel in shown
        ]
        table = {
            "channel": [self._last_line(str(self.first_channel + channel), at=0) for channel in shown],
            "pixels": _grids(pixels),
        }
        if self.weights is not None:
            table["weights"] = _grids(
                [[list(map(format_number, row)) for row in self.weights[channel]] for channel in shown]
            )
        for heading, sums in self.sums.items():
            table[heading] = [self._last_line(_with_bits(sums[channel])) for channel in shown]
        columns = [
            [heading, *(line for block in blocks for line in block)] for heading, blocks in table.items()
        ]
        widths = [max(map(len, column)) for column in columns]
        rows = ["   ".join(map(str.ljust, cells, widths)).rstrip() for cells in zip(*columns, strict=True)]
        if len(shown) < count:
            rows.insert(
                len(rows) - len(self.inside),
                f"... {count - len(shown):,} more channels (--explain shows all)",
            )
        title = (
            f"How layer {self.layer} computes {format_position(self.position, self.shape)}. "
            f"The window starts at (y, x) = {self.corner}"
            + ("." if self.inside.all() else '; "." is outside.')
        )
        start = [] if self.start is None else [f"The accumulator starts at the bias, {self.start}."]
        width = max(map(len, self.steps))
        return [
            title,
            *start,
            *rows,
            *(f"{name:{width}}   {_with_bits(value)}" for name, value in self.steps.items()),
        ]

    def _last_line(self, text: str, at: int = -1) -> list[str]:
        block = [""] * len(self.inside)
        block[at] = text
        return block

    def to_json(self) -> dict[str, Any]:
        def plain(values: Any) -> Any:
            listed = np.asarray(values).tolist()
            return [plain(item) for item in listed] if isinstance(listed, list) else json_number(listed)

        return {
            "layer": self.layer,
            "position": list(self.position),
            "corner": list(self.corner),
            "first_channel": self.first_channel,
            "inside": self.inside.tolist(),
            "pixels": plain(self.pixels),
            "weights": plain(self.weights),
            **{name.replace(" ", "_"): plain(values) for name, values in (self.sums | self.steps).items()},
        }


def _grids(blocks: list[list[list[str]]]) -> list[list[str]]:
    width = max(len(cell) for block in blocks for row in block for cell in row)
    return [[" ".join(cell.rjust(width) for cell in row) for row in block] for block in blocks]


def _with_bits(value: Number | float) -> str:
    if isinstance(value, np.float32):
        return f"{format_number(float(value))} ({int(value.view(np.uint32)):08x})"
    return format_number(float(value)) if isinstance(value, float) else str(value)


def _window_at(
    x: Array, window: Window, y: int, column: int, fill: int
) -> tuple[tuple[int, int], Array, Array]:
    rows, columns = (
        at * window.stride[axis]
        - window.pad_before[axis]
        + np.arange(window.size[axis]) * window.dilation[axis]
        for axis, at in enumerate((y, column))
    )
    inside = np.outer((rows >= 0) & (rows < x.shape[1]), (columns >= 0) & (columns < x.shape[2]))
    pixels = x.take(rows, axis=1, mode="clip").take(columns, axis=2, mode="clip")
    return (int(rows[0]), int(columns[0])), np.where(inside, pixels, x.dtype.type(fill)), inside


def trace_value(site: Site, index: int, found: float | None) -> ValueTrace | None:
    """For the flat ``index`` of a convolution or a max pool, whose value in the dump is ``found``."""
    layer, datapath, output = site.tensor, site.datapath, site.output
    if not isinstance(layer, Layer) or index >= output.size:
        return None
    ending: dict[str, Number | float] = {"output": output.ravel()[index]}
    if found is not None:
        ending["dump"] = np.float32(found) if output.dtype == np.float32 else float(found)
    place = (layer.label, shown_shape(output.shape), position_of(index, output.shape))
    if isinstance(site.operation, MaxPool):
        image, channel, y, x = map(int, np.unravel_index(index, output.shape))
        corner, pixels, inside = _window_at(
            site.inputs[0][image, channel, None], site.operation.window, y, x, 0
        )
        return ValueTrace(*place, corner, channel, pixels, inside, None, {}, ending)
    if datapath is None:
        return None
    size = datapath.window.output_size(datapath.x.shape)
    image, filter, y, x = map(int, np.unravel_index(index, (len(datapath.x), len(datapath.filters), *size)))
    depth = datapath.layer.weights.shape[1]
    first = filter // (len(datapath.filters) // datapath.layer.groups) * depth
    corner, pixels, inside = _window_at(
        datapath.x[image, first : first + depth], datapath.window, y, x, datapath.zero
    )
    one = datapath.narrowed(np.array([filter]))
    weights, sums, steps, start = _sums(one, pixels, inside)
    return ValueTrace(*place, corner, first, pixels, inside, weights, sums, steps | ending, start)


def _sums(
    datapath: Datapath, pixels: Array, inside: Array
) -> tuple[Array, dict[str, Array], dict[str, Any], int | None]:
    if isinstance(datapath, FloatDatapath):
        layer = datapath.layer
        weights, bias = layer.fused
        products = (pixels * weights[0])[:, inside]
        products = np.concatenate([np.zeros((len(pixels), 1), np.float32), products], axis=1)
        if layer.order == "direct":
            windows = np.cumsum(products, axis=1)[:, -1]
            sums = {"window sum": windows, "running sum": np.cumsum(windows)}
        else:
            sums = {"running sum": np.cumsum(products).reshape(products.shape)[:, -1]}
        total = sums["running sum"][-1:].reshape(1, 1)
        steps = {"after batch norm": layer.separate_norm.apply(total)[0, 0]} if layer.separate_norm else {}
        return weights[0], sums, steps | {"bias": bias[0], "with bias": layer.add_bias(total)[0, 0]}, None

    assert isinstance(datapath, FixedDatapath)
    accumulator, shift, step = (
        datapath.accumulator,
        datapath.layer.arithmetic.product_shift,
        datapath.layer.requantizer,
    )
    products = widen(pixels, 128) * widen(datapath.weights[0], 128) << max(-shift, 0)
    shift = max(shift, 0)
    windows = shift_right(products, shift, accumulator.rounding).sum(axis=(1, 2))
    if datapath.layer.arithmetic.order_matters:
        total, running = widen(datapath.bias, 128), []
        for window in products:
            for product in window.flat:
                total = widen(
                    accumulator.fit(shift_right((total << shift) + product, shift, accumulator.rounding)), 128
                )
            running.append(total[0])
        sums = {"running sum": np.array(running)}
    else:
        sums = {
            "window sum": windows,
            "running sum": accumulator.fit(np.cumsum(windows) + int(datapath.bias[0])),
        }
    last = int(sums["running sum"][-1])
    steps = {
        "multiplier": (step.negative if last < 0 else step.positive)[0],
        "shift": step.shift,
        "rounded": datapath.rescale(np.array([last]))[0],
        "zero point": step.zero_point,
    }
    return datapath.weights[0], sums, steps, int(datapath.bias[0])
