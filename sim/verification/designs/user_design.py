"""The user's RTL as a design under test."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....golden.dumps import Layout
from ....golden.errors import Macc9Error
from ...streams import Rtl, StreamBench, Traffic, read_module
from ...streams.source import memory_depth
from ...streams.wiring import width_of
from ...toolchain import Simulator
from ..design import CANNOT_STALL, Design, Link, Reading, Timing
from ..packing import UNUSED, Packing, lane_order
from ..part import Part
from ..ports.control import DONE, START
from ..ports.detection import Carrier, Detected, detect, read_requests
from ..ports.settings import Settings
from .loading import load_traffic, register_traffic
from .questions import Answer, is_pipeline, is_streamed, likeliest_first, open_questions

MOST_PATIENCE = 20_000_000

# Streams of a lower stage finish a frame before those of a higher one begin it.
_REGISTERS, _LOADS, _BEFORE_START, _START, _AFTER_START, _DONE, _READING = range(1, 8)


def read_design(part: Part, settings: Settings, simulator: Simulator) -> list[Reading]:
    """The readings of the design, the likeliest first."""
    if not settings.top:
        raise Macc9Error("the top module is not named. Give it with --top")
    files, include = (tuple(map(Path, names)) for names in (settings.rtl, settings.include))
    module = read_module(Rtl(files, settings.top, settings.parameters, settings.defines, include))
    with module.blaming_syntax():
        found = detect(module, settings, part.inputs, part.outputs)
        questions = dict(open_questions(found, settings))
    bench = StreamBench(module, found.wiring, simulator, [Path(part.network.source).parent])
    builder = _Builder(part, settings, found, bench, questions)
    readings = [builder.reading(answers) for answers in likeliest_first(questions)]
    possible = [reading for reading in readings if not _lacking_valid(reading.design)]
    if not possible or possible[0].hints:
        raise Macc9Error(
            f"cannot find the valid signal of {_lacking_valid(readings[0].design)} among the ports of "
            f"{settings.top}. Name it with --set output.valid=PORT. An output can do without one only if "
            "it has one beat for each beat of the input"
        )
    return possible


def _lacking_valid(design: Design) -> str | None:
    counts = {link.packing.stream.name: link.packing.count for link in design.links}
    streams = filter(is_pipeline, design.bench.wiring.streams)
    return next((one.name for one in streams if counts[one.name] != counts.get(one.follows or "")), None)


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
                stages[stream.name] = self._stage(link.packing, answers["start"].value)
            elif (name := read_requests(stream)) in wiring:
                fixed[name] = Traffic(count, wiring[name].join(count, {"data": np.arange(count)}), _READING)
        if START in wiring:
            fixed[START] = Traffic(1, stage=_START, until=DONE if answers["hold"].value else None)
        if DONE in wiring:
            fixed[DONE] = Traffic(1, stage=_DONE)
        carried = [link.packing.stream for link in links] + [stream for stream, _ in self.found.loads]
        paused = frozenset(one.name for one in carried if (one.valid if one.is_input else one.ready))
        untested = dict(self._untested(links, paused, stages)) | dict.fromkeys(
            settings.skip, "it was skipped"
        )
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

    def _stage(self, packing: Packing, start_comes: str) -> int:
        wiring = self.found.wiring
        if not is_streamed(packing.stream, packing.count):
            return _BEFORE_START
        if START not in wiring or wiring[START].ready:
            return _START
        return {"before": _AFTER_START, "with": _START, "after": _BEFORE_START}[start_comes]

    def _can_overlap(self, links: Sequence[Link]) -> bool:
        """Whether a frame may enter before the one ahead of it has come out."""
        wiring = self.found.wiring
        streams = [link.packing.stream for link in links]
        repeats_setup = any(not wiring[name].once and one.stage for name, one in self.setup.items())
        has_streams = all(is_pipeline(one) or (one.valid and "address" not in one.fields) for one in streams)
        return has_streams and not repeats_setup and (START not in wiring or bool(wiring[START].ready))

    def _untested(
        self, links: Sequence[Link], paused: frozenset[str], stages: Mapping[str, int]
    ) -> Iterator[tuple[str, str]]:
        wiring = self.found.wiring
        inputs = [link.packing.stream for link in links if link.packing.stream.is_input]
        if not any(wiring[name].is_input for name in paused):
            yield "gaps", "the input has no valid"
        if all(wiring[name].is_input for name in paused):
            yield "back-pressure", "the output has no ready"
        elif not all(stream.ready or stages[stream.name] == _BEFORE_START for stream in inputs):
            yield "back-pressure", CANNOT_STALL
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
