"""What the tests reached, in an engineer's terms, and what they never did."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ....golden.errors import brief_names
from ....golden.formats.steps import Bounds, bounds_of, run_steps, signed_bits
from ....golden.integer import IntegerOperation, as_integer, as_integer_convolution
from ....golden.network import Array, Layer
from ...streams import Record
from ..design import Design, Frame, Run, Values
from ..part import Part
from .events import events_in, possible_events

_VALUES_AT_A_TIME = 1 << 21
_BORDERS: dict[str, tuple[int | slice, int | slice]] = {
    "top": (0, slice(None)),
    "bottom": (-1, slice(None)),
    "left": (slice(None), 0),
    "right": (slice(None), -1),
    **{
        f"{row} {column} corner": (y, x)
        for row, y in (("top", 0), ("bottom", -1))
        for column, x in (("left", 0), ("right", -1))
    },
}


@dataclass(frozen=True)
class Goal:
    """How often ``what`` happened in ``where``. A ``note`` stands in place of the count."""

    where: str
    what: str
    count: int
    note: str = ""

    def __str__(self) -> str:
        return f"{self.what}: {self.note or f'{self.count:,}'}"


@dataclass
class Reach:
    """What one layer's arithmetic has done: how often each event happened, and the range of its sums."""

    events: Counter[str] = field(default_factory=Counter)
    sums: Bounds = (0, 0)


def arithmetic_layers(part: Part) -> list[tuple[Layer, IntegerOperation]]:
    return [(layer, core) for layer in part.layers if (core := as_integer(layer.operation.core))]


def _unwrapped(operation: IntegerOperation) -> IntegerOperation:
    """A convolution whose accumulator only wraps gives the same if it wraps once, at the end."""
    convolution = as_integer_convolution(operation)
    if convolution is None or convolution.accumulation.order_matters:
        return operation
    accumulation = convolution.accumulation
    return replace(
        convolution,
        accumulation=replace(accumulation, running=()),
        steps=(*accumulation.running, *operation.steps),
    )


class Meter:
    """Measures the arithmetic of a part's layers."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.layers = [(layer, _unwrapped(operation)) for layer, operation in arithmetic_layers(part)]

    def measure(self, inputs: Values, *, inside_sums: bool = True) -> dict[Layer, Reach]:
        values = self.part.tensors(inputs)
        return {
            layer: _reach(
                operation, layer.operation.core_inputs(*(values[name] for name in layer.inputs)), inside_sums
            )
            for layer, operation in self.layers
        }

    def goals(self, frames: Sequence[Frame]) -> Iterator[Goal]:
        totals = {layer: Reach() for layer, _ in self.layers}
        size = max(math.prod(tensor.shape) for tensor in (*self.part.inputs, *self.part.layers))
        step = max(_VALUES_AT_A_TIME // size, 1)
        for first in range(0, len(frames) if totals else 0, step):
            some = frames[first : first + step]
            inputs = {
                one.name: np.concatenate([frame.values[one.name] for frame in some])
                for one in self.part.inputs
            }
            for layer, reach in self.measure(inputs).items():
                totals[layer].events.update(reach.events)
                totals[layer].sums = bounds_of(np.array([*totals[layer].sums, *reach.sums], object))
        for layer, operation in self.layers:
            yield from self._layer_goals(layer, operation, totals[layer])

    def _layer_goals(self, layer: Layer, operation: IntegerOperation, reach: Reach) -> Iterator[Goal]:
        where, shapes = brief_names(f"layer {layer.label}"), self.part.network.input_shapes(layer)
        bounds = _sum_bounds(operation, shapes)
        possible = list(possible_events(operation.steps, bounds))
        if convolution := as_integer_convolution(operation):
            bits, most = signed_bits(*reach.sums), signed_bits(*bounds)
            sums = f"{reach.sums[0]:,} to {reach.sums[1]:,}"
            yield Goal(
                where,
                "accumulator bits",
                bits,
                f"{bits} of the {max(most, bits)} that its input type allows (sums from {sums})",
            )
            if bits < most:
                yield Goal(where, f"sums of {f'{bits + 1} to ' * (bits + 1 < most)}{most} bits", 0)
            limits, weights = convolution.input_format.limits, convolution.weights
            product = bounds_of(np.array([x * w for x in limits for w in bounds_of(weights)], object))
            entering = convolution.accumulation.bounds(
                product, math.prod(weights.shape[2:]), weights.shape[1]
            )
            for place, steps in convolution.accumulation.places.items():
                if place in entering and place != "start":
                    possible += [_inside(event, place) for event in possible_events(steps, entering[place])]
        for event in dict.fromkeys([*possible, *+reach.events]):
            yield Goal(where, event, reach.events[event])


def _inside(event: str, place: str) -> str:
    return f"{event} in {'the accumulator' if place == 'running' else f'a {place}'}"


def _sum_bounds(operation: IntegerOperation, shapes: Sequence[tuple[int, ...]]) -> Bounds:
    """Exact for a plain convolution: those of its own weights."""
    convolution = as_integer_convolution(operation)
    if convolution is None or not convolution.accumulation.is_plain:
        return operation.sum_bounds(*shapes)
    weights = convolution.weights.reshape(convolution.filters, -1)
    above, below = (
        np.clip(weights, *side).sum(axis=1, dtype=np.int64).astype(object) for side in ((0, None), (None, 0))
    )
    low, high = convolution.input_format.limits
    start = run_steps(convolution.accumulation.start, np.zeros((1, convolution.filters, 1, 1), np.int64))
    start = start.reshape(convolution.filters, -1).astype(object)
    return int((start.min(axis=1) + above * low + below * high).min()), int(
        (start.max(axis=1) + above * high + below * low).max()
    )


def _reach(operation: IntegerOperation, inputs: Sequence[Array], inside_sums: bool) -> Reach:
    events: Counter[str] = Counter()
    convolution = as_integer_convolution(operation)
    if convolution and inside_sums and not convolution.accumulation.is_plain:
        places = convolution.accumulation.places

        def watch(place: str, channel: int, before: Array, after: Array) -> None:
            for event, mask in events_in(places[place], before):
                events[_inside(event, place)] += int(mask.sum())

        sums = convolution.reference_sums(inputs[0], watch)
    else:
        sums = operation.accumulate(*inputs)
    for event, mask in events_in(operation.steps, sums):
        events[event] += int(mask.sum())
    return Reach(events, bounds_of(sums))


def input_goals(part: Part, frames: Sequence[Frame]) -> Iterator[Goal]:
    """A border is tested only if a pixel on it differs from the padding."""
    for tensor in part.inputs:
        where = "input" if len(part.inputs) == 1 else f"input {tensor.name}"
        images = [frame.values[tensor.name] for frame in frames]
        if len(tensor.shape) == 4:
            padding = tensor.encoding.zero_point if tensor.encoding else 0
            missed = [
                name
                for name, (y, x) in _BORDERS.items()
                if all((one[..., y, x] == padding).all() for one in images)
            ]
            if not missed:
                yield Goal(
                    where,
                    "borders",
                    len(_BORDERS),
                    "all four edges and corners had pixels that differ from the padding",
                )
            yield from (Goal(where, f"pixels that are not zero at the {name}", 0) for name in missed)
        if tensor.encoding:
            for name, code in (
                ("lowest", tensor.encoding.format.lowest),
                ("highest", tensor.encoding.format.highest),
            ):
                yield Goal(where, f"the {name} code, {code}", sum(int((one == code).sum()) for one in images))


def stall_goals(design: Design, runs: Sequence[tuple[Run, Record]]) -> Iterator[Goal]:
    counts: Counter[str] = Counter()
    inputs = [link.packing.stream for link in design.links if link.packing.stream.is_input]
    for run, record in runs:
        ins = [record.streams[stream.name] for stream in inputs]
        outs = [(record.streams[link.packing.stream.name], link.packing.count) for link in design.outputs]
        is_unfinished = any(one.count < count * len(run.frames) for one, count in outs)
        counts.update(
            gaps=sum(one.gaps for one in ins) if run.gaps else 0,
            held=sum(one.waited for one, _ in outs),
            held_at_end=sum(one.waited_at_end for one, _ in outs),
            pushed_back=sum(one.waited for one in ins),
            later=0 if run.cut else len(run.frames) - 1,
            back_to_back=(len(run.frames) - 1) * (run.back_to_back and not run.cut),
            resets=bool(run.cut) and is_unfinished and any(one.count for one in ins),
        )
    tells_waiting = all(link.packing.stream.kind != "fifo" for link in design.outputs)
    stalls = sum(bool(run.back_pressure) for run, _ in runs)
    goals = [
        ("gaps", "clocks of gap inside an input frame", counts["gaps"]),
        (
            "back-pressure",
            *(
                ("clocks that an output was held", counts["held"])
                if tells_waiting
                else ("runs with a full FIFO", stalls)
            ),
        ),
        *(
            [("back-pressure", "clocks that the last beat of a frame was held", counts["held_at_end"])]
            * tells_waiting
        ),
        *(
            [("back-pressure", "clocks that the design held its input", counts["pushed_back"])]
            * all(one.ready for one in inputs)
        ),
        ("frames", "frames after another", counts["later"]),
        ("back-to-back", "frames back to back", counts["back_to_back"]),
        ("reset", "resets in mid-frame", counts["resets"]),
    ]
    yield from (Goal("streams", what, count) for test, what, count in goals if test not in design.untested)
