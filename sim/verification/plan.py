"""The tests: frames crossed with gaps, back-pressure, frames back to back, and resets. Simplest first."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..streams import Pauses
from .design import CANNOT_STALL, Design, Frame, Run
from .runner import Runner

ONE_FRAME = "one frame"
_MOST_FRAMES_IN_A_RUN = 64
_LONGEST_BURST = 12
_LONG_PAUSE = 300


@dataclass(frozen=True, eq=False)
class Test:
    """With no ``runs`` it was left out, for the ``reason``."""

    name: str
    runs: Sequence[Run] = ()
    reason: str = ""


def plan_tests(runner: Runner, usual: Sequence[Frame], special: Mapping[str, Sequence[Frame]]) -> list[Test]:
    """``usual`` frames serve the tests of stalls. Each group of ``special`` frames is a test of its own."""
    return list(_Planner(runner, usual, special).tests())


class _Planner:
    def __init__(
        self, runner: Runner, usual: Sequence[Frame], special: Mapping[str, Sequence[Frame]]
    ) -> None:
        self.runner, self.special = runner, special
        self.design: Design = runner.design
        self.usual = itertools.cycle([*usual[1:], usual[0]])
        self.seeds = itertools.count(runner.seed * 1000)
        self.is_quick = runner.frame_clocks * 100 < runner.batch_clocks
        assert runner.plain is not None
        self.plain = runner.plain
        self.first_in, self.last_in = self._span(of_inputs=True)
        self.first_out, self.last_out = self._span(of_inputs=False)
        # A pause must be as long as the design's own silences to meet its next beat.
        self.slow_burst = min(max(self.plain.longest_idle.bit_length() + 1, 4), _LONGEST_BURST)

    def _frames(self, count: int) -> tuple[Frame, ...]:
        return tuple(itertools.islice(self.usual, count))

    def _pauses(self, share: float, burst: int = 0) -> Pauses:
        return Pauses(share, burst, seed=next(self.seeds))

    def _test(self, name: str, needs: Sequence[str], runs: Sequence[Run]) -> Test:
        untested = self.design.untested
        if reason := next((untested[one] for one in needs if one in untested), None):
            return Test(name, reason=reason)
        return Test(name, [allowed for run in runs for allowed in self._allowed(run)])

    def _allowed(self, run: Run) -> Iterator[Run]:
        untested = self.design.untested
        run = replace(
            run,
            back_to_back=run.back_to_back and "back-to-back" not in untested,
            gaps=Pauses() if "gaps" in untested else run.gaps,
            back_pressure=Pauses() if "back-pressure" in untested else run.back_pressure,
        )
        size = (
            1
            if "frames" in untested
            else max(min(_MOST_FRAMES_IN_A_RUN, self.runner.batch_clocks // self.runner.frame_clocks), 3)
        )
        for first in range(0, len(run.frames), size):
            yield replace(run, frames=run.frames[first : first + size])

    def tests(self) -> Iterator[Test]:
        count = 2 if self.is_quick else 1
        yield self._test("frames in a row", ["frames"], [Run(self._frames(count + 1))])
        yield from (
            self._test(name, [], [Run(tuple(frames))]) for name, frames in self.special.items() if frames
        )
        kinds = [(0.3, 0), (0.7, 0), (0.5, self.slow_burst)]
        gaps = [
            *(self._pauses(*kind) for kind in kinds),
            self._long_pause((self.first_in + self.last_in) // 2),
        ]
        yield self._test("gaps in the input", ["gaps"], [Run(self._frames(count), gaps=one) for one in gaps])
        stalls = [
            *(self._pauses(*kind) for kind in kinds),
            Pauses(after_valid=True),
            self._long_pause(self.first_out),
        ]
        yield self._test(
            "back-pressure",
            ["back-pressure"],
            [Run(self._frames(count), back_pressure=one) for one in stalls],
        )
        if self.design.untested.get("back-pressure") == CANNOT_STALL:
            # Nothing follows the last beat, so any design with a ready can hold that one.
            stall = Pauses(1.0, start=self.last_out - 1, stop=self.last_out + 7)
            yield Test("back-pressure on the last beat", [Run(self._frames(1), back_pressure=stall)])
        yield self._test(
            "frames back to back",
            ["frames", "back-to-back"],
            [Run(self._frames(count + 1), back_to_back=True)],
        )
        yield self._together()
        yield self._test("reset in mid-frame", ["reset"], list(self._resets()))

    def _together(self) -> Test:
        name = "all stalls together"
        if (
            all(one in self.design.untested for one in ("gaps", "back-pressure"))
            and "frames" in self.design.untested
        ):
            return Test(name, reason="the design allows no kind of stall")
        special = [frame for frames in self.special.values() for frame in frames]
        mixes = [((0.2, 0), (0.5, 0)), ((0.5, 1), (0.2, 0)), ((0, 0), (0.6, 2)), ((0.4, 0), (0, 0))]
        mixes += [((0.3, self.slow_burst), (0.5, self.slow_burst))]
        runs = [Run(self._frames(2), True, self._pauses(0), self._long_pause(self.first_out))]
        repeats = min(max(self.runner.batch_clocks // (200 * self.runner.frame_clocks), 1), 8)
        for number, (gaps, stalls) in enumerate((mixes * repeats)[: None if self.is_quick else 2]):
            frames = (*self._frames(2 + self.is_quick * repeats), *(special if number == 0 else ()))
            pauses = (replace(self._pauses(*kind), rests=number % 7 == 6) for kind in (gaps, stalls))
            runs.append(Run(frames, True, next(pauses), next(pauses)))
        return self._test(name, [], runs)

    def _long_pause(self, start: int) -> Pauses:
        """Longer than two frames: it fills every FIFO, and empties every pipeline."""
        return Pauses(1.0, start=start, stop=start + 2 * self.runner.frame_clocks + _LONG_PAUSE)

    def _span(self, *, of_inputs: bool) -> tuple[int, int]:
        """The clocks after the reset of the first and the last beat of a frame with no stalls."""
        links = [link for link in self.design.links if link.packing.stream.is_input == of_inputs]
        moved = [self.plain.streams[link.packing.stream.name] for link in links]
        return min(one.first for one in moved) - self.plain.start, max(
            one.last for one in moved
        ) - self.plain.start

    def _resets(self) -> Iterator[Run]:
        """Each is followed by a whole frame, which shows what the reset left behind."""
        first, last = self.first_in, self.last_out
        shares = (0.43, 0.17, 0.71, 0.58, 0.89) if self.is_quick else (0.43,)
        cuts = [first + round(share * (last - first)) for share in shares]
        cuts += [(first + self.last_in) // 2 + 1, self.first_out + 1]
        cuts += [last - 1, self.first_out - 1] * self.is_quick
        for cut in dict.fromkeys(max(min(cut, last - 1), first) for cut in cuts):
            yield from (Run(self._frames(1), cut=cut), Run(self._frames(1)))
        if "back-pressure" not in self.design.untested:
            yield Run(self._frames(1), back_pressure=Pauses(1.0), cut=self.first_out + 40)
            yield Run(self._frames(1))
