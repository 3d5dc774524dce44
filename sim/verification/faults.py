"""What the bench itself sees go wrong, in words: hangs, broken handshakes and extra beats."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...golden.checking.measuring.reading import Observed
from ..streams import Record, Stream
from .design import Design, Run
from .ports.control import DONE
from .ports.detection import read_requests


@dataclass(frozen=True, eq=False)
class Problem:
    """``sentence`` says what happened at ``clock``. ``frame`` and ``beat`` count from 0 in the run.

    ``observed`` has the outputs of that frame, if its values are wrong.
    """

    kind: str
    sentence: str
    clock: int
    stream: str = ""
    frame: int = 0
    beat: int | None = None
    observed: Mapping[str, Observed] = field(default_factory=dict)
    share_right: float = 0.0


def port_names(ports: tuple[object, ...]) -> str:
    return " and ".join(map(str, ports))


def beat_name(run: Run, stream: Stream, frame: int, beat: int) -> str:
    unit = "address" if "address" in stream.fields or stream.follows == read_requests(stream) else "beat"
    return f"{unit} {beat:,} of {stream.name}" + f" in frame {frame + 1}" * (len(run.frames) > 1)


def _beats_in_frame(design: Design, name: str) -> int:
    counts = {link.packing.stream.name: link.packing.count for link in design.links}
    return counts[name] if name in counts else design.fixed[name].count


def bench_fault(design: Design, run: Run, record: Record) -> Problem | None:
    """What the bench itself saw."""
    if record.fault is None:
        return None
    if record.fault == "hang":
        return _hang(design, run, record)
    stream = design.bench.wiring[record.faulty]
    count, valid, ready = (
        _beats_in_frame(design, stream.name),
        port_names(stream.valid),
        port_names(stream.ready),
    )
    frame, beat = divmod(record.streams[stream.name].count, count)
    which = beat_name(run, stream, frame, beat)
    if record.fault == "extra":
        frame, beat = max(frame - 1, 0), count
        sentence = f"{stream.name} gives an extra beat after the {count:,} of the frame."
        if stream.kind == "memory":
            sentence = f"The design writes {stream.name} when no frame is running."
        elif record.streams[stream.name].count == 0:
            sentence = f"{valid} is high after the reset, before any input."
        elif stream.name == DONE:
            sentence = f"{valid} comes again with no new start."
    elif record.fault == "dropped":
        sentence = f"The design loses {which} after {ready} falls: it drops {valid} before the beat is taken."
    elif record.fault == "changed":
        sentence = (
            f"The design loses {which} after {ready} falls: it changes "
            f"{' or '.join(ports[0].name for ports in stream.fields.values())} while the beat waits."
        )
    else:
        signal = ready if stream.is_input else valid or f"The write enable of {stream.name}"
        sentence = f"{signal} is unknown (X or Z) at {which}."
    kind = "handshake" if record.fault in ("dropped", "changed") else record.fault
    frame = min(frame, len(run.frames) - 1)
    return Problem(
        kind, sentence, record.end, stream.name, frame, None if record.fault == "unknown" else beat
    )


def _hang(design: Design, run: Run, record: Record) -> Problem:
    def progress(stream: Stream) -> tuple[int, int]:
        return record.streams[stream.name].count, _beats_in_frame(design, stream.name) * (
            1 if stream.once else len(run.frames)
        )

    def waiting(stream: Stream) -> str:
        (count, total), level = (
            progress(stream),
            port_names(stream.ready if stream.is_input else stream.valid),
        )
        if stream.kind == "edge" and record.streams[stream.name].valid:
            return (
                f"{level} has stayed high since frame {max(count, 1)}, and did not fall after the next start"
            )
        if not stream.fields:
            return f"{level or stream.name} came {count:,} of {total:,} times"
        return f"{stream.name} waits for {level} after {count:,} of {total:,} beats"

    streams = [
        one
        for one in design.bench.wiring.streams
        if one.kind not in ("memory", "read") and progress(one)[0] < progress(one)[1]
    ]
    blocked = [one for one in streams if one.is_input and record.streams[one.name].valid]
    silent = [one for one in streams if not one.is_input]
    sent = [
        link.packing.stream
        for link in design.links
        if link.packing.stream.is_input and link.packing.stream.valid
    ]
    taken = [
        f"{one.name} took {progress(one)[0]:,} of {progress(one)[1]:,} beats"
        for one in sent
        if one not in blocked
    ]
    parts = [*dict.fromkeys(map(waiting, (*blocked, *silent))), *taken]
    first = (*blocked, *silent, *streams)[0]
    last = last_activity(record)
    frame, beat = divmod(progress((*silent, first)[0])[0], _beats_in_frame(design, (*silent, first)[0].name))
    sentence = f"The design hangs: {'; '.join(parts[:4])}. No beat moved for {record.end - last:,} clocks."
    return Problem("hang", sentence, record.end, first.name, min(frame, len(run.frames) - 1), beat)


def last_activity(record: Record) -> int:
    return max([record.start, *(one.last for one in record.streams.values())])
