"""What a design's ports leave open, such as the latency of a memory, and the possible answers."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....golden.errors import Macc9Error
from ...streams import Stream
from ..packing import lane_choices, value_bits
from ..ports.control import DONE, START
from ..ports.detection import Carrier, Detected, read_requests
from ..ports.port_pool import name_of
from ..ports.settings import Settings

_MOST_READINGS = 24


@dataclass(frozen=True)
class Answer:
    """One answer to a question about the ports. ``setting`` fixes it.

    It is only a ``hint`` if it breaks a stated default: a design that needs it still fails, and is told so.
    """

    value: Any
    setting: str = ""
    hint: bool = False


def likeliest_first(questions: Mapping[str, Sequence[Answer]]) -> Iterator[dict[str, Answer]]:
    open_ones = {key: [answer for answer in answers if not answer.hint] for key, answers in questions.items()}
    places = itertools.islice(
        itertools.product(*(range(len(answers)) for answers in open_ones.values())), 4096
    )
    for chosen in sorted(places, key=sum)[:_MOST_READINGS]:
        yield {key: answers[place] for (key, answers), place in zip(open_ones.items(), chosen, strict=True)}
    first = {key: answers[0] for key, answers in questions.items()}
    hints = [(key, answer) for key, answers in questions.items() for answer in answers if answer.hint]
    yield from (first | {key: answer} for key, answer in hints)
    for (key, answer), (other_key, other) in itertools.combinations(hints, 2):
        if key != other_key and answer.value == other.value:
            yield first | {key: answer, other_key: other}


def _key(carrier: Carrier) -> str:
    return "input" if carrier.stream.is_input else "output"


def open_questions(found: Detected, settings: Settings) -> Iterator[tuple[str, list[Answer]]]:
    wiring = found.wiring
    for carrier in found.carriers:
        if not carrier.channel:
            yield from (
                (f"{carrier.tensor.name} {topic}", answers) for topic, answers in _packing_questions(carrier)
            )
    latencies = [1, 0, 2] if any(_has_unknown_latency(stream) for stream in wiring.streams) else [1]
    if any(is_pipeline(stream) for stream in wiring.streams):
        latencies += range(3, _MOST_READINGS - 7)
    elif (settings.latency or 0) > 2 and any(stream.accesses for stream in wiring.streams):
        raise Macc9Error(f"the latency of a memory must be 0, 1 or 2, but it is {settings.latency}")
    latencies = latencies if settings.latency is None else [settings.latency]
    yield "latency", [Answer(latency, f"latency={latency}") for latency in latencies]
    orders, holds = ["before"], [False]
    if START in wiring and not wiring[START].ready:
        streams = [
            one.stream
            for one in found.carriers
            if one.stream.is_input
            and is_streamed(
                one.stream, value_bits(one.tensor) * math.prod(one.tensor.shape) / one.stream.data_bits
            )
        ]
        if streams:
            orders = ["after", "before"] if "address" in streams[0].fields else ["before", "with", "after"]
        holds = [False, True] if DONE in wiring else holds
    orders = [settings.start_comes] if settings.start_comes else orders
    yield "start", [Answer(one, f"start_comes={one}") for one in orders]
    holds = holds if settings.hold_start is None else [settings.hold_start]
    yield (
        "hold",
        [Answer(one, "hold_start=true" if one else "") for one in holds],
    )


def is_streamed(stream: Stream, beats: float) -> bool:
    """Whether an input comes beat by beat, and is not there as a whole, in a memory or on wide ports."""
    return stream.kind != "memory" and (bool(stream.valid) or beats > 1)


def is_pipeline(stream: Stream) -> bool:
    """Whether it is an output with no valid, whose beats come a fixed time after those of the input."""
    return stream.kind == "read" and stream.follows != read_requests(stream)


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
    alone = (1, stream.data_bits, 1)
    others = [alone] * (
        stream.data_bits in (16, 32, 64) and alone not in lanes and not (given.pack or given.width)
    )
    yield (
        "lanes",
        [
            Answer(one, f"{key}.pack={one[0]} {key}.width={one[1]}", one in others)
            for one in (*lanes, *others)
        ],
    )

    layouts = [Answer(given.layout or "hwc", f"{key}.layout=hwc")]
    if not given.layout and len(shape) == 4 and 1 < shape[1] < math.prod(shape):
        has_order = not (stream.accesses or stream.kind == "read" or "address" in stream.fields)
        is_whole = lanes[0][0] == math.prod(shape)
        if lanes[0][0] != shape[1]:
            layouts.append(Answer("chw", f"{key}.layout=chw", hint=has_order and not is_whole))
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
