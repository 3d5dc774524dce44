"""The user's RTL as a design under test."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...golden.dumps import Layout
from ...golden.errors import Macc9Error
from ..streams import Rtl, Stream, StreamBench, Traffic, read_module
from ..streams.source import memory_depth
from ..streams.wiring import width_of
from ..toolchain import Simulator
from .design import Design, Link, Reading, Timing
from .detection import DONE, START, Carrier, Detected, detect, read_requests
from .loading import load_traffic, register_traffic
from .packing import UNUSED, Packing, lane_choices, lane_order, value_bits
from .part import Part
from .port_pool import name_of
from .settings import Settings

MOST_READINGS = 24
MOST_PATIENCE = 20_000_000

# Streams of a lower stage finish a frame before those of a higher one begin it.
_REGISTERS, _LOADS, _BEFORE_START, _START, _AFTER_START, _DONE, _READING = range(1, 8)


@dataclass(frozen=True)
class Answer:
    """One answer to a question about the ports. ``setting`` fixes it.

    It is only a ``hint`` if it breaks a stated default: a design that needs it still fails, and is told so.
    """

    value: Any
    setting: str = ""
    hint: bool = False


def read_design(part: Part, settings: Settings, simulator: Simulator) -> list[Reading]:
    """The readings of the design, the likeliest first."""
    if not settings.top:
        raise Macc9Error("the top module is not named. Give it with --top")
    files, include = (tuple(map(Path, names)) for names in (settings.rtl, settings.include))
    module = read_module(Rtl(files, settings.top, settings.parameters, settings.defines, include))
    with module.blaming_syntax():
        found = detect(module, settings, part.inputs, part.outputs)
        questions = dict(_questions(found, settings))
    bench = StreamBench(module, found.wiring, simulator, [Path(part.network.source).parent])
    builder = _Builder(part, settings, found, bench, questions)
    return [
        builder.reading(answers) for answers in itertools.islice(_likeliest_first(questions), MOST_READINGS)
    ]


def _likeliest_first(questions: Mapping[str, Sequence[Answer]]) -> Iterator[dict[str, Answer]]:
    open_ones = {key: [answer for answer in answers if not answer.hint] for key, answers in questions.items()}
    places = itertools.islice(
        itertools.product(*(range(len(answers)) for answers in open_ones.values())), 4096
    )
    for chosen in sorted(places, key=sum)[: MOST_READINGS - 8]:
        yield {key: answers[place] for (key, answers), place in zip(open_ones.items(), chosen, strict=True)}
    first = {key: answers[0] for key, answers in questions.items()}
    hints = [(key, answer) for key, answers in questions.items() for answer in answers if answer.hint]
    yield from (first | {key: answer} for key, answer in hints)
    for (key, answer), (other_key, other) in itertools.combinations(hints, 2):
        if key != other_key and answer.value == other.value:
            yield first | {key: answer, other_key: other}


def _key(carrier: Carrier) -> str:
    return "input" if carrier.stream.is_input else "output"


def _questions(found: Detected, settings: Settings) -> Iterator[tuple[str, list[Answer]]]:
    wiring = found.wiring
    for carrier in found.carriers:
        if not carrier.channel:
            yield from (
                (f"{carrier.tensor.name} {topic}", answers) for topic, answers in _packing_questions(carrier)
            )
    latencies = [1, 0, 2] if any(_has_unknown_latency(stream) for stream in wiring.streams) else [1]
    latencies = latencies if settings.latency is None else [settings.latency]
    yield "latency", [Answer(latency, f"latency={latency}") for latency in latencies]
    orders, holds = ["before"], [False]
    if START in wiring and not wiring[START].ready:
        streamed = [one.stream for one in found.carriers if one.stream.is_input and one.stream.valid]
        if streamed:
            orders = ["after", "before"] if "address" in streamed[0].fields else ["before", "after"]
        holds = [False, True] if DONE in wiring else holds
    yield (
        "start",
        [
            Answer(one, f"start_comes={one}")
            for one in ([settings.start_comes] if settings.start_comes else orders)
        ],
    )
    holds = holds if settings.hold_start is None else [settings.hold_start]
    yield (
        "hold",
        [Answer(one, f"hold_start={str(one).lower()}", hint=one and len(holds) > 1) for one in holds],
    )


def _has_unknown_latency(stream: Stream) -> bool:
    readers = [access.read_data for access in stream.accesses if access.read_data]
    return stream.kind == "read" or any(not port.name.endswith(("_q0", "_q1")) for port in readers)


def _packing_questions(carrier: Carrier) -> Iterator[tuple[str, list[Answer]]]:
    stream, given, key = carrier.stream, carrier.settings, _key(carrier)
    shape = carrier.tensor.shape if carrier.channel is None else (1, 1, *carrier.tensor.shape[2:])
    try:
        lanes = lane_choices(stream, shape, value_bits(carrier.tensor), given.pack, given.width)
    except Macc9Error as error:
        floats = (
            f". The model has {carrier.tensor.name} in float32. For an integer design, give --format or a "
            "quantised model, or leave out the float layers with --layers"
        )
        raise Macc9Error(f"{error}{floats * (carrier.tensor.encoding is None)}") from None
    if stream.is_input and lanes[0][1] < value_bits(carrier.tensor):
        raise Macc9Error(
            f"input.width is {lanes[0][1]} bits, but the model's input has {value_bits(carrier.tensor)}"
        )
    yield "lanes", [Answer(one, f"{key}.pack={one[0]} {key}.width={one[1]}") for one in lanes]

    layouts = [Answer(given.layout or "hwc", f"{key}.layout=hwc")]
    if not given.layout and len(shape) == 4 and 1 < shape[1] < math.prod(shape):
        is_streamed = not (stream.accesses or stream.kind == "read" or "address" in stream.fields)
        is_whole = lanes[0][0] == math.prod(shape)
        if lanes[0][0] != shape[1]:
            layouts.append(Answer("chw", f"{key}.layout=chw", hint=is_streamed and not is_whole))
    yield "layout", layouts

    usual = given.lane_order or ("msb" if stream.fields["data"][0].counts_up else "lsb")
    orders = [
        usual,
        *(["lsb" if usual == "msb" else "msb"] if lanes[0][0] > 1 and not given.lane_order else []),
    ]
    yield "order", [Answer(one, f"{key}.lane_order={one}", hint=one != usual) for one in orders]

    marks = [Answer(given.last_marks or "frame", f"{key}.last_marks=frame")]
    if "last" in stream.fields and not given.last_marks and len(shape) == 4 and shape[2] > 1:
        last = name_of(stream.fields["last"][0])
        is_video = "first" in stream.fields and "user" in name_of(stream.fields["first"][0]).words
        row = Answer("row", f"{key}.last_marks=row", hint=not is_video)
        marks = [replace(row, hint=False)] if {"eol", "row", "line"} & {*last.words} else [*marks, row]
    yield "marks", marks


@dataclass(eq=False)
class _Builder:
    part: Part
    settings: Settings
    found: Detected
    bench: StreamBench
    questions: Mapping[str, Sequence[Answer]]

    def __post_init__(self) -> None:
        self.setup = register_traffic(self.found.wiring, self.settings.registers, _REGISTERS)
        for stream, load in self.found.loads:
            # A core that reads its weights in each frame may want them at any time during it.
            stage = 0 if load.each_frame and stream.ready else _LOADS
            self.setup[stream.name] = load_traffic(self.part, stream, load, stage)
        self.packings: dict[tuple[object, ...], Packing] = {}

    def reading(self, answers: Mapping[str, Answer]) -> Reading:
        wiring, settings = self.found.wiring, self.settings
        links = [Link(carrier.tensor, self._packing(carrier, answers)) for carrier in self.found.carriers]
        fixed, stages = dict(self.setup), {}
        for link in links:
            stream, count = link.packing.stream, link.packing.count
            if stream.is_input:
                stages[stream.name] = self._stage(stream, answers["start"].value)
            elif (name := read_requests(stream)) in wiring:
                fixed[name] = Traffic(count, wiring[name].join(count, {"data": np.arange(count)}), _READING)
        if START in wiring:
            fixed[START] = Traffic(1, stage=_START, until=DONE if answers["hold"].value else None)
        if DONE in wiring:
            fixed[DONE] = Traffic(1, stage=_DONE)
        carried = [link.packing.stream for link in links] + [stream for stream, _ in self.found.loads]
        paused = frozenset(one.name for one in carried if (one.valid if one.is_input else one.ready))
        untested = dict(self._untested(links, paused)) | dict.fromkeys(settings.skip, "it was skipped")
        values = sum(math.prod(layer.shape) for layer in (*self.part.inputs, *self.part.layers))
        free_running = "extra beats" in untested
        timing = Timing(
            patience=settings.patience or min(4096 + 8 * (self.part.macs + values), MOST_PATIENCE),
            frame_gap=settings.frame_gap if settings.frame_gap is not None or self._can_overlap(links) else 1,
            reset_clocks=settings.reset_clocks,
            wait=(0 if free_running else 4) if settings.reset_wait is None else settings.reset_wait,
            latency=answers["latency"].value,
        )
        is_open = {key: sum(not one.hint for one in choices) > 1 for key, choices in self.questions.items()}
        design = Design(
            name=self.bench.module.rtl.top,
            bench=self.bench,
            links=links,
            timing=timing,
            fixed=fixed,
            stages=stages,
            paused=paused,
            untested=untested,
            assumed=[
                setting for key, one in answers.items() if is_open[key] for setting in one.setting.split()
            ],
        )
        return Reading(design, tuple(one.setting for one in answers.values() if one.hint))

    def _stage(self, stream: Stream, start_comes: str) -> int:
        wiring = self.found.wiring
        if not stream.valid:
            return _BEFORE_START
        if START not in wiring or wiring[START].ready:
            return _START
        return _AFTER_START if start_comes == "before" else _BEFORE_START

    def _can_overlap(self, links: Sequence[Link]) -> bool:
        """Whether a frame may enter before the one ahead of it has come out."""
        wiring = self.found.wiring
        streams = [link.packing.stream for link in links]
        repeats_setup = any(not wiring[name].once and one.stage for name, one in self.setup.items())
        is_streamed = all(one.valid and one.kind != "read" and "address" not in one.fields for one in streams)
        return is_streamed and not repeats_setup and (START not in wiring or bool(wiring[START].ready))

    def _untested(self, links: Sequence[Link], paused: frozenset[str]) -> Iterator[tuple[str, str]]:
        wiring = self.found.wiring
        inputs = [link.packing.stream for link in links if link.packing.stream.is_input]
        if not any(wiring[name].is_input for name in paused):
            yield "gaps", "the input has no valid"
        if all(wiring[name].is_input for name in paused):
            yield "back-pressure", "the output has no ready"
        elif START not in wiring and not all(stream.ready for stream in inputs):
            yield "back-pressure", "the input has no ready, so the design cannot pass a stall on"
        if START not in wiring and not any(stream.valid for stream in inputs):
            reason = "with no valid and no start, only a reset begins a frame"
            yield from ((test, reason) for test in ("frames", "back-to-back", "extra beats"))
        if not wiring.resets:
            yield "reset", "the design has no reset"

    def _packing(self, carrier: Carrier, answers: Mapping[str, Answer]) -> Packing:
        topics = tuple(
            answers[f"{carrier.tensor.name} {topic}"].value for topic in ("lanes", "layout", "order", "marks")
        )
        if (key := (carrier, *topics)) not in self.packings:
            self.packings[key] = _packing(carrier, *topics)
        return self.packings[key]


def _packing(
    carrier: Carrier, lanes: tuple[int, int, int], layout_name: str, first_lane: str, marks: str
) -> Packing:
    stream, given, shape = carrier.stream, carrier.settings, carrier.tensor.shape
    (pack, bits, block), layout = lanes, Layout.parse(layout_name)
    if layout == Layout("hwc"):
        layout = Layout("hwc", block)
    order = lane_order(shape, layout, pack, carrier.channel)
    rows = (
        shape[2] * (shape[1] if layout.order == "chw" and carrier.channel is None else 1)
        if len(shape) == 4
        else 1
    )
    row_beats = max(len(order) // rows, 1) if marks == "row" else None
    words = [f"{len(order):,} beat{'s' * (len(order) > 1)} of {pack} x {bits} bits"]
    words += [f"in {layout} order"] * (len(shape) == 4 and carrier.channel is None)
    words += [f"the first value in the {'high' if first_lane == 'msb' else 'low'} bits"] * (pack > 1)
    words += [f"last ends each {marks}"] * ("last" in stream.fields)
    if given.flush and stream.is_input:
        order = np.pad(order, ((0, given.flush), (0, 0)), constant_values=UNUSED)
        words.append(f"then {given.flush} beats to flush")
    if given.byte_order == "big" and stream.data_bits % 8:
        raise Macc9Error(f"{stream.name} has {stream.data_bits} bits, so its bytes cannot be reversed")
    depth = (
        memory_depth(stream)
        if stream.accesses
        else 1 << min(width_of(stream.fields.get("address", ())) or 62, 62)
    )
    if len(order) > depth:
        words.append(f"but its address reaches only {depth:,}")
    order = order[:, ::-1] if first_lane == "msb" else order
    return Packing(stream, order, bits, ", ".join(words), given.byte_order == "big", row_beats)
