"""What the bench is told to do between two resets, and what it saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...golden.network import Array

CLOCK_NS = 10
NEVER = 2**31 - 1

Fault = Literal["hang", "extra", "dropped", "changed", "unknown", "stopped"]


@dataclass(frozen=True)
class Pauses:
    """A stream pauses for the ``share`` of the clocks from ``start`` to ``stop``, counted from the reset.

    Pauses are random, and last a multiple of ``2**burst`` clocks. With ``after_valid``, an output is
    ready only after the design has shown valid. ``rests`` adds a pause of 256 clocks now and then.
    """

    share: float = 0.0
    burst: int = 0
    start: int = 0
    stop: int = NEVER
    seed: int = 0
    after_valid: bool = False
    rests: bool = False

    def __bool__(self) -> bool:
        return self.share > 0 or self.after_valid


@dataclass(frozen=True, eq=False)
class Traffic:
    """A stream moves ``count`` beats in a frame. For an input, ``beats`` has those of all frames, as bytes.

    It begins a frame only when the streams of every lower ``stage`` have finished that frame. A stream
    of stage 0 waits for none, and none waits for it. With ``until``, an input keeps valid high until
    that output has a beat.
    """

    count: int
    beats: Array | None = None
    stage: int = 0
    pauses: Pauses = field(default_factory=Pauses)
    until: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Segment:
    """A reset of ``reset_clocks``, ``wait`` quiet clocks, and then ``frames`` frames.

    A frame starts ``spacing`` clocks after the one before it has come out, or with None as soon as it
    can. The next segment's reset comes at the clock ``cut``, or ``linger`` clocks after the last beat.
    ``patience`` clocks with no beat are a hang. ``latency`` is that of memories. Without ``strict``,
    an output may change while it waits, and without ``bounded`` it may give extra beats.
    """

    traffic: Mapping[str, Traffic]
    frames: int = 1
    spacing: int | None = None
    cut: int = NEVER
    reset_clocks: int = 16
    wait: int = 0
    linger: int = 64
    patience: int = 10_000
    latency: int = 1
    strict: bool = True
    bounded: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Transfers:
    """What one stream did. ``first`` and ``last`` are the clocks of its first and last beat.

    It ``waited`` with valid high and ready low for so many clocks, and ``waited_at_end`` of these on a
    frame's last beat. ``gaps`` counts clocks in a frame when an input had no beat. ``valid`` and
    ``ready`` are their levels at the end. An output has ``beats``, which bits of them were
    ``unknown``, and their ``clocks``.
    """

    count: int
    first: int
    last: int
    waited: int
    waited_at_end: int
    gaps: int
    valid: bool
    ready: bool
    beats: Array
    unknown: Array
    clocks: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    """One segment. Clocks count from the start of the simulation; its reset ended at ``start``.

    A ``fault`` ended it early, at the clock ``end``, on the stream ``faulty``. ``complaints`` are the
    errors that the design printed. ``longest_idle`` is the most clocks between two beats.
    """

    start: int
    end: int
    longest_idle: int = 0
    fault: Fault | None = None
    faulty: str = ""
    streams: Mapping[str, Transfers] = field(default_factory=dict)
    complaints: tuple[str, ...] = ()
