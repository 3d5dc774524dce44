"""One output value step by step, with the numbers that a waveform shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import brief_names, format_count
from ...formats.steps import Add, IfNegative, Multiply, Shift, Step, Steps, Table, follow_steps
from ...layers import Window
from ...network import Action, Array, Layer, Shape
from ..measuring.difference import Position, position_of, shown_shape
from ..wording import format_number, format_position, json_number
from .datapath import FloatDatapath, IntegerDatapath
from .site import Site
from .windows import tap_places

Number = np.floating[Any] | np.integer[Any] | int


@dataclass(frozen=True, eq=False)
class ValueTrace:
    """``pixels`` and ``weights`` are (channels, rows, columns); ``inside`` marks the taps in the image.

    The channels start at ``first_channel`` and the window at the pixel ``corner``. ``sums`` has a column
    of sums for each heading, with a value for each channel. ``steps`` has the values that follow
    by name. In an integer layer, ``chain`` has each step after the sum, and the value that it leaves.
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
    chain: tuple[tuple[str, int], ...] = ()

    def lines(self, most_channels: int | None = None) -> list[str]:
        """A table that leaves out the middle channels, if there are too many."""
        count = len(self.pixels)
        shown = (
            range(count)
            if count <= (most_channels or count) + 1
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
                f"... {format_count(count - len(shown), 'more channel')} (--explain shows all)",
            )
        title = (
            f"How layer {brief_names(str(self.layer))} computes "
            f"{format_position(self.position, self.shape)}. "
            f"The window starts at (y, x) = {self.corner}"
            + ("." if self.inside.all() else '; "." is outside.')
        )
        start = [] if self.start is None else [f"The accumulator starts at {self.start}."]
        named = [pair for pair in self.steps.items() if not self.chain or pair[0] in ("output", "dump")]
        ending: list[tuple[str, Number | float]] = [*self.chain, *named]
        width = max(len(name) for name, _ in ending)
        return [
            title,
            *start,
            *rows,
            *(f"{name:{width}}   {_with_bits(value)}" for name, value in ending),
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
            "steps": [{"step": step, "value": value} for step, value in self.chain],
            **{name.replace(" ", "_"): plain(values) for name, values in (self.sums | self.steps).items()},
        }


def _grids(blocks: list[list[list[str]]]) -> list[list[str]]:
    width = max(len(cell) for block in blocks for row in block for cell in row)
    return [[" ".join(cell.rjust(width) for cell in row) for row in block] for block in blocks]


def _with_bits(value: Number | float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, np.float32):
        return f"{format_number(float(value))} ({int(value.view(np.uint32)):08x})"
    return format_number(float(value)) if isinstance(value, float) else str(value)


def _window_at(
    x: Array, window: Window, y: int, column: int, fill: int
) -> tuple[tuple[int, int], Array, Array]:
    rows, columns = (tap_places(window, axis, np.array([at]))[0] for axis, at in enumerate((y, column)))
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
    if site.action is Action.MAX_POOL and site.window:
        image, channel, y, x = map(int, np.unravel_index(index, output.shape))
        corner, pixels, inside = _window_at(site.inputs[0][image, channel, None], site.window, y, x, 0)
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
    trace = ValueTrace(*place, corner, first, pixels, inside, None, {}, ending)
    if isinstance(one, IntegerDatapath):
        return _with_integer_sums(trace, one)
    assert isinstance(one, FloatDatapath)
    return _with_float_sums(trace, one)


def _with_float_sums(trace: ValueTrace, datapath: FloatDatapath) -> ValueTrace:
    layer = datapath.layer
    weights, bias = layer.fused
    products = (trace.pixels * weights[0])[:, trace.inside]
    products = np.concatenate([np.zeros((len(products), 1), np.float32), products], axis=1)
    if layer.order == "direct":
        windows = np.cumsum(products, axis=1)[:, -1]
        sums = {"window sum": windows, "running sum": np.cumsum(windows)}
    else:
        sums = {"running sum": np.cumsum(products).reshape(products.shape)[:, -1]}
    total = sums["running sum"][-1:].reshape(1, 1)
    steps = {"after batch norm": layer.separate_norm.apply(total)[0, 0]} if layer.separate_norm else {}
    steps |= {"bias": bias[0], "with bias": layer.add_bias(total)[0, 0]}
    return replace(trace, weights=weights[0], sums=sums, steps=steps | trace.steps)


def _with_integer_sums(trace: ValueTrace, datapath: IntegerDatapath) -> ValueTrace:
    """The layer's own reference runs on this one window, and is watched."""
    layer = replace(datapath.layer, window=Window(datapath.window.size), groups=1, flatten_axis=None)
    accumulation, count = layer.accumulation, len(trace.pixels)
    seen: dict[str, list[Any]] = {place: [None] * count for place in accumulation.places}
    window_sums = [0] * count

    def watch(place: str, channel: int, before: Array, after: Array) -> None:
        seen[place][channel] = after.item()
        window_sums[channel] += after.item() if place == "product" else 0

    total = layer.reference_sums(trace.pixels[None], watch)
    spare = layer.held_bits
    running = [value if value is None else value >> spare for value in seen["running"]]
    sums = {"window sum": window_sums}
    sums |= {
        f"after {place} steps": seen[place] for place in ("window", "tile") if accumulation.places[place]
    }
    taken = list(_steps_taken(layer.steps, total))
    return replace(
        trace,
        weights=layer.weights[0],
        sums={
            heading: np.array(column, object) for heading, column in (sums | {"running sum": running}).items()
        },
        steps=_requantization(taken) | trace.steps,
        start=seen["start"][0] >> spare if accumulation.start else None,
        chain=tuple((_with_operands(step), value) for step, value in taken),
    )


def _steps_taken(steps: Steps, value: Array) -> Iterator[tuple[Step, int]]:
    for step, after in follow_steps(steps, value):
        if isinstance(step, IfNegative):
            yield from _steps_taken(step.steps if value.item() < 0 else step.otherwise, value)
        else:
            yield step, after.item()
        value = after


def _operand(step: Step) -> Any:
    operand = step.operands[0]
    return operand.values.ravel()[0].item() if isinstance(operand, Table) else operand


def _with_operands(step: Step) -> str:
    tables = [operand for operand in step.operands if isinstance(operand, Table) and operand.values.size == 1]
    return str(step) + "".join(f" ({table.values.item()})" for table in tables)


def _requantization(taken: list[tuple[Step, int]]) -> dict[str, Any]:
    """The usual parts by name: the last multiplier, the last shift, its result, and what is added then."""
    named: dict[str, Any] = {}
    for step, value in taken:
        if isinstance(step, Multiply):
            named["multiplier"] = _operand(step)
        elif isinstance(step, Shift):
            named |= {"shift": _operand(step), "rounded": value}
        elif isinstance(step, Add) and isinstance(step.value, int) and "rounded" in named:
            named["zero point"] = step.value
    return named
