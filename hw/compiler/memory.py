"""The memory behind the core's buses, as the prediction and the simulation both assume it."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence

from ...golden.errors import Macc9Error
from ..spec.accelerator import BEAT_BYTES, DEFAULT_CLOCK, MAX_BURST, READ_AHEAD

__all__ = ["MEMORY_LATENCY", "Calendar", "ReadStream", "beats_per_clock"]

MEMORY_LATENCY = 30
"""Clocks from a read address to its first beat, and from a write's last beat to its response."""
SLOWEST = 1 / 256
"""Beats a clock."""

# A reader keeps room for two bursts, and overshoots by about one.
_AHEAD = READ_AHEAD - MAX_BURST
# Clocks through a reader's registers: from a transfer to its first address, and from the bus to its output.
_ASKING = 8
_DELIVERING = 5


def beats_per_clock(memory_rate: float | None, clock: float = DEFAULT_CLOCK) -> float | None:
    """For ``memory_rate`` MB/s in all, behind a core at ``clock`` MHz. None is no limit."""
    if not 0 < clock < math.inf:
        raise Macc9Error(f"clock: expected MHz above 0, found {clock:g}")
    if memory_rate is None:
        return None
    least = SLOWEST * BEAT_BYTES * clock
    if not least <= memory_rate < math.inf:
        raise Macc9Error(
            f"memory rate: expected at least {least:g} MB/s at {clock:g} MHz, found {memory_rate:g}"
        )
    return memory_rate / clock / BEAT_BYTES


class Calendar:
    """When a bus or a memory is busy. Work that is booked later fills the gaps that earlier work left."""

    def __init__(self, beats_per_clock: float = 1.0) -> None:
        self.rate = beats_per_clock
        self._starts: list[float] = []
        self._ends: list[float] = []

    def book(self, start: float, beats: float) -> float:
        """When ``beats`` have moved, if they may from ``start`` on."""
        starts, ends = self._starts, self._ends
        first = last = bisect_right(ends, start - 1e-6)
        end = start + beats / self.rate
        while last < len(starts) and starts[last] <= end:
            end += ends[last] - max(starts[last], start)
            start = min(start, starts[last])
            last += 1
        starts[first:last], ends[first:last] = [start], [end]
        return end


class ReadStream:
    """One reader: it asks for beats ahead of their use, through all of ``calendars``."""

    def __init__(self, calendars: Sequence[Calendar]) -> None:
        self._calendars = calendars
        self._asked = self._used = 0
        self._arrived = 0.0
        self._beat_clocks = max(1 / each.rate for each in calendars)
        self._uses: deque[tuple[int, float]] = deque()
        self.used_at = 0.0

    def ask(self, beats: int, known_at: float, pace: float = 1.0) -> None:
        """Fetch the next ``beats`` to be used, as far as there is room. Each takes ``pace`` clocks."""
        count = self._used + min(beats, _AHEAD) - self._asked
        if count <= 0:
            return
        has_room = self._when_used(self._asked + min(count, MAX_BURST) - _AHEAD)
        start = max(max(known_at + _ASKING, has_room + _ASKING // 2) + MEMORY_LATENCY, self._arrived)
        self._fetch(start, count, pace)
        last_has_room = self._when_used(self._asked - _AHEAD)
        self._arrived = max(self._arrived, last_has_room + MEMORY_LATENCY + min(count, MAX_BURST))

    def use(self, beats: int, known_at: float, wanted_at: float, pace: float = 1.0) -> float:
        """When the next ``beats`` have gone to a unit that takes one a clock from ``wanted_at``."""
        wanted_at = max(wanted_at, self.used_at)
        self.ask(beats, known_at, pace)
        self._used += beats
        if (rest := self._used - self._asked) > 0:
            self._fetch(max(self._arrived, wanted_at + MEMORY_LATENCY + MAX_BURST), rest, pace)
        arrived = self._arrived - (self._asked - self._used) * self._beat_clocks
        self.used_at = max(wanted_at + beats, arrived + _DELIVERING)
        self._uses.append((self._used, self.used_at))
        return self.used_at

    def skip(self, beats: int, clocks: float) -> None:
        """Go on from the same state, ``beats`` further and at least ``clocks`` later."""
        if not beats:
            return
        clocks = max(clocks, *(each.book(self._arrived, beats) - self._arrived for each in self._calendars))
        self._arrived += clocks
        self.used_at += clocks
        self._uses = deque((count, time + clocks) for count, time in self._uses)

    def _fetch(self, start: float, beats: int, pace: float) -> None:
        self._arrived = max(start + beats * pace, *(each.book(start, beats) for each in self._calendars))
        self._asked += beats

    def _when_used(self, count: int) -> float:
        if count <= 0:
            return 0.0
        while self._uses[0][0] < count:
            self._uses.popleft()
        used, time = self._uses[0]
        return time - (used - count)
