"""Finding the first thing that went wrong in one run."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...golden.checking.diagnosis.tracing import Step
from ...golden.checking.measuring.reading import Observed
from ...golden.checking.measuring.tolerance import Tolerance
from ..streams import Record, Transfers
from .design import Design, Link, Run
from .faults import Problem, beat_name, bench_fault, port_names
from .packing import UNUSED
from .ports.control import DONE

_BEATS_TO_ALIGN = 6


def judge(design: Design, run: Run, record: Record, tolerance: Tolerance) -> Problem | None:
    if record.fault == "stopped":
        said = record.complaints[0] if record.complaints else "$finish or $stop"
        return Problem("assertion", f"The design stopped the simulation: {said}", record.end)
    outputs = [_Output(link, run, record, tolerance) for link in design.outputs]
    problems = [problem for output in outputs for problem in output.problems(design)]
    if record.complaints:
        problems.append(
            Problem("assertion", f"The design reported an error: {record.complaints[0]}", record.end)
        )
    fault = bench_fault(design, run, record)
    first = min([*problems, *filter(None, [fault])], key=lambda problem: problem.clock, default=None)
    if first is None:
        return None
    if first.kind == "value":
        observed: dict[str, Observed] = {}
        for output in outputs:
            observed[output.link.tensor.name] = output.observed(
                first.frame, observed.get(output.link.tensor.name)
            )
        first = replace(first, observed=observed)
    if fault and fault is not first and fault.kind in ("hang", "extra"):
        first = replace(first, sentence=f"{first.sentence} {fault.sentence}")
    right = sum(output.share_right for output in outputs) / len(outputs)
    return replace(first, share_right=right + (fault is None))


class _Output:
    """One output stream's beats, beside those that the model gives."""

    def __init__(self, link: Link, run: Run, record: Record, tolerance: Tolerance) -> None:
        self.link, self.run, self.record, self.tolerance = link, run, record, tolerance
        packing = self.packing = link.packing
        self.stream, self.count = packing.stream, packing.count
        transfers = record.streams[self.stream.name]
        self.stray: Problem | None = None
        self.beats, self.unknown, self.clocks = transfers.beats, transfers.unknown, transfers.clocks
        if "address" in self.stream.fields:
            self._sort_by_address(transfers)
        self.expected = np.concatenate(
            [packing.lanes(frame.values[link.tensor.name]) for frame in run.frames]
        )
        self.found = packing.read(self.beats, link.tensor, self.expected)
        self.used = np.tile(packing.order != UNUSED, (len(run.frames), 1))[: len(self.found)]
        self.is_unknown = self.used & self.unknown.any()
        if self.is_unknown.any():
            self.is_unknown &= packing.patterns(self.unknown) != 0
        self.is_wrong = ((self.found != self.expected[: len(self.found)]) & self.used) | self.is_unknown
        if link.tensor.encoding is None or not tolerance.is_exact:
            self._apply_tolerance()
        self.share_right = (
            np.count_nonzero(self.used) - np.count_nonzero(self.is_wrong)
        ) / self.expected.size

    def _sort_by_address(self, transfers: Transfers) -> None:
        """What a memory holds at the end of each frame. A word that was not written is unknown."""
        count, addresses = self.count, self.stream.numbers(transfers.beats, "address")
        if self.stream.kind == "memory":
            ends = self.record.streams[DONE].clocks
            frames = np.searchsorted(ends, transfers.clocks)
        else:
            ends, frames = transfers.clocks[count - 1 :: count], np.arange(len(addresses)) // count
        is_stray = (addresses >= count) | (self.stream.numbers(transfers.unknown, "address") != 0)
        if is_stray.any():
            at = int(is_stray.argmax())
            sentence = (
                f"The design writes {self.stream.name} to address {addresses[at]:,}, "
                f"but a frame has only {count:,} words."
            )
            self.stray = Problem(
                "address", sentence, int(transfers.clocks[at]), self.stream.name, int(frames[at])
            )
        kept = ~is_stray & (frames < len(ends))
        places = (frames * count + addresses)[kept]
        self.beats = np.zeros((len(ends) * count, self.stream.beat_bytes), np.uint8)
        self.unknown, self.clocks = ~self.beats, ends.repeat(count)
        self.beats[places], self.unknown[places] = transfers.beats[kept], transfers.unknown[kept]
        self.clocks[places] = transfers.clocks[kept]
        self.is_written = np.isin(np.arange(len(self.beats)), places)

    def _apply_tolerance(self) -> None:
        """The comparison of `check` decides which of the values that differ are wrong."""
        for frame in np.unique(np.flatnonzero(self.is_wrong.any(axis=1)) // self.count).tolist():
            expected = self.run.frames[frame].values[self.link.tensor.name]
            observed = self.observed(frame, Observed(expected))
            first = Step.measured(self.link.tensor, expected, observed, self.tolerance).row.difference.first
            part = self.is_wrong[frame * self.count : (frame + 1) * self.count]
            part &= self.packing.order[: len(part)] == (first.index if first else UNUSED)

    def observed(self, frame: int, earlier: Observed | None) -> Observed:
        """The frame's tensor. ``earlier`` has the channels that other streams carry."""
        tensor, part = self.link.tensor, slice(frame * self.count, (frame + 1) * self.count)
        size, is_float = math.prod(tensor.shape), tensor.encoding is None
        values = np.zeros(size, np.uint32 if is_float else self.found.dtype)
        unknown, missing = np.zeros(size, bool), np.ones(size, bool)
        if earlier is not None:
            values[:] = earlier.values.ravel().view(np.uint32) if is_float else earlier.values.ravel()
            for flags, known in ((unknown, earlier.unknown), (missing, earlier.missing)):
                flags[:] = False if known is None else known.ravel()
        self.packing.tensor_of(self.found[part], values)
        self.packing.tensor_of(self.is_unknown[part], unknown)
        self.packing.tensor_of(~self.used[part], missing)
        flagged = (flags.reshape(tensor.shape) if flags.any() else None for flags in (unknown, missing))
        return Observed((values.view(np.float32) if is_float else values).reshape(tensor.shape), *flagged)  # type: ignore[arg-type]

    def _problem(self, kind: str, at: int, sentence: str) -> Problem:
        frame, beat = divmod(at, self.count)
        text = sentence.format(beat=beat_name(self.run, self.stream, frame, beat))
        return Problem(kind, text[0].upper() + text[1:], int(self.clocks[at]), self.stream.name, frame, beat)

    def problems(self, design: Design) -> Iterator[Problem]:
        yield from filter(None, [self.stray])
        if self.is_wrong.any():
            wrong = np.flatnonzero(self.is_wrong.any(axis=1))
            yield self._wrong_beat(int(wrong[self.clocks[wrong].argmin()]))
        if "framing" not in design.untested:
            yield from self._framing()
        is_free = (
            self.stream.kind == "handshake"
            and self.stream.valid
            and not self.stream.ready
            and not self.stream.follows
        )
        if is_free and DONE in design.bench.wiring:
            ends, dones = self.clocks[self.count - 1 :: self.count], self.record.streams[DONE].clocks
            for frame, (end, done) in enumerate(zip(ends.tolist(), dones.tolist(), strict=False)):
                if done < end and "framing" not in design.untested:
                    sentence = (
                        f"{port_names(design.bench.wiring[DONE].valid)} comes {end - done} clocks before the "
                        f"last beat of {self.stream.name}."
                    )
                    yield Problem("framing", sentence.replace(" 1 clocks", " 1 clock"), done, DONE, frame)

    def _wrong_beat(self, at: int) -> Problem:
        lane = int(self.is_wrong[at].argmax())
        if "address" in self.stream.fields and not self.is_written[at]:
            return self._problem("unknown", at, "{beat} was not written before done.")
        if self.is_unknown[at].any():
            return self._problem("unknown", at, "{beat} has unknown (X or Z) bits.")
        for shift in (1, -1, 2, -2, 3, 4) if "address" not in self.stream.fields else ():
            found = self.found[at : at + _BEATS_TO_ALIGN + 2]
            moved = self.expected[max(at + shift, 0) :][: len(found)]
            found, used = found[: len(moved)], self.used[at : at + len(moved)]
            is_telling = len(np.unique(found[used])) > 2 or self.record.fault in ("hang", "extra")
            if at + shift >= 0 and len(moved) and is_telling and (found == moved)[used].all():
                if shift > 0:
                    lost = "{beat} is lost" + f", and the next {shift - 1} too" * (shift > 1)
                    return self._problem("lost", at, f"{lost}: the beats after it come early.")
                return self._problem(
                    "repeated", at, "{beat} repeats an earlier beat, and the right one comes late."
                )
        place = np.unravel_index(self.packing.order[at % self.count, lane], self.link.tensor.shape)[1:]
        axes = ("channel", "y", "x") if len(place) == 3 else ("index",) * len(place)
        where = ", ".join(f"{axis} {index}" for axis, index in zip(axes, place, strict=True))
        found, expected = (
            one[at, lane].view(np.float32) if self.link.tensor.encoding is None else one[at, lane]
            for one in (self.found, self.expected)
        )
        return self._problem(
            "value", at, f"{{beat}} is wrong: {where} is {found!s}, and should be {expected!s}."
        )

    def _framing(self) -> Iterator[Problem]:
        places = np.arange(len(self.beats)) % self.count
        for role in ("last", "first", "keep"):
            ports = self.stream.fields.get(role)
            # Only in a video stream does tuser mark the first beat.
            if not ports or ("user" in ports[0].name.lower() and self.packing.row_beats is None):
                continue
            marks = (
                self.packing.marks[role][places]
                .reshape(len(places), -1 if len(places) else 1)
                .astype(np.uint8)
            )
            found, unknown = (one[:, self.stream.places[role]] for one in (self.beats, self.unknown))
            if role == "keep":
                width = min(ports[0].width, 8 * marks.shape[1])
                marks, found, unknown = (
                    np.unpackbits(one, axis=1, count=width, bitorder="little")
                    for one in (marks, found, unknown)
                )
            else:
                found, unknown = found[:, :1] & 1, unknown[:, :1] & 1
            if (wrong := ((found != marks) | (unknown != 0)).any(axis=1)).any():
                at = int(wrong.argmax())
                is_x = unknown[at].any()
                bits, wanted = ("".join(map(str, one[at, ::-1])) for one in (found, marks))
                yield self._problem(
                    "framing",
                    at,
                    (
                        f"on {{beat}}, {_braced(ports[0].name)} is {'X' if is_x else bits}, "
                        f"and should be {wanted}."
                    ),
                )


def _braced(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
