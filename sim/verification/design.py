"""The one protocol for a design under test: streams, and how a frame's tensors lie in their beats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from ...golden.network import Array, Tensor
from ..streams import NEVER, Pauses, Segment, StreamBench, Traffic
from .packing import Packing

POWER_UP_RESET_CLOCKS = 16
CANNOT_STALL = "the input has no ready, so the design cannot pass a stall on"


class Values(Protocol):
    """Tensors by name."""

    def __getitem__(self, name: str, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class Frame:
    """The ``values`` of the inputs, and those that the model gives for the outputs, by tensor name."""

    name: str
    values: Values


@dataclass(frozen=True, eq=False)
class Run:
    """The frames between two resets. With a ``cut``, the next reset comes that many clocks after this one."""

    frames: tuple[Frame, ...]
    back_to_back: bool = False
    gaps: Pauses = field(default_factory=Pauses)
    back_pressure: Pauses = field(default_factory=Pauses)
    cut: int | None = None


@dataclass(frozen=True, eq=False)
class Link:
    tensor: Tensor
    packing: Packing


@dataclass(frozen=True)
class Timing:
    """See :class:`Segment`. Frames that are not back to back are ``spacing`` clocks apart."""

    patience: int
    linger: int = 64
    spacing: int = 8
    frame_gap: int | None = None
    reset_clocks: int = 2
    wait: int = 4
    latency: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """``links`` carry the tensors. ``fixed`` has a frame's traffic on every other stream, such as weights.

    ``stages`` are those of the links, and ``paused`` names the streams that get gaps or back-pressure.
    ``untested`` has the reason for each kind of test that is left out. ``assumed`` has a sentence for
    each thing that the ports leave open.
    """

    name: str
    bench: StreamBench
    links: Sequence[Link]
    timing: Timing
    fixed: Mapping[str, Traffic] = field(default_factory=dict)
    stages: Mapping[str, int] = field(default_factory=dict)
    paused: frozenset[str] = frozenset()
    untested: Mapping[str, str] = field(default_factory=dict)
    assumed: Sequence[str] = ()

    @property
    def outputs(self) -> list[Link]:
        return [link for link in self.links if not link.packing.stream.is_input]

    def segment(self, run: Run, *, is_first: bool) -> Segment:
        wiring, timing, frames = self.bench.wiring, self.timing, len(run.frames)
        traffic = {
            name: replace(one, beats=np.tile(one.beats, (frames, 1)))
            if one.beats is not None and not wiring[name].once
            else one
            for name, one in self.fixed.items()
        }
        for link in self.links:
            packing, stream = link.packing, link.packing.stream
            sent = [packing.beats(frame.values[link.tensor.name]) for frame in run.frames if stream.is_input]
            traffic[stream.name] = Traffic(
                packing.count, np.concatenate(sent) if sent else None, self.stages.get(stream.name, 0)
            )
        for stream in wiring.streams:
            if stream.name in self.paused:
                pauses = run.gaps if stream.is_input else run.back_pressure
                if stream.kind == "fifo":
                    pauses = replace(pauses, after_valid=False)
                traffic[stream.name] = replace(traffic[stream.name], pauses=pauses)
        return Segment(
            traffic=traffic,
            frames=frames,
            spacing=timing.frame_gap if run.back_to_back else max(timing.spacing, timing.frame_gap or 0),
            cut=NEVER if run.cut is None else run.cut,
            reset_clocks=max(timing.reset_clocks, POWER_UP_RESET_CLOCKS * is_first),
            wait=timing.wait,
            linger=timing.linger,
            patience=timing.patience,
            latency=timing.latency,
            strict="handshake" not in self.untested,
            bounded="extra beats" not in self.untested,
        )


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to understand the ports. ``hints`` are the settings that a user would have to give for it."""

    design: Design
    hints: tuple[str, ...] = ()
