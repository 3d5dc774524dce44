"""What each port of a design is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...golden.network import Array
from .rtl import Port

Ports = tuple[Port, ...]
Kind = Literal["handshake", "fifo", "edge", "memory", "read"]


def width_of(ports: Ports) -> int:
    return sum(port.width for port in ports)


@dataclass(frozen=True)
class Access:
    """One port of a memory that the bench holds for the design."""

    address: Port
    enable: Port | None = None
    read_data: Port | None = None
    write: Port | None = None
    write_data: Port | None = None


@dataclass(frozen=True, eq=False)
class Stream:
    """Beats into or out of the design. A beat moves on a clock when all of ``valid`` and ``ready`` are 1.

    ``fields`` are what a beat holds, such as ``data`` and ``last``. The first port of a field has its
    low bits. Start, done and register writes are streams too.

    | kind | Meaning |
    |---|---|
    | handshake | An output must hold its beat until it is taken. |
    | fifo | An output's valid may depend on ready. |
    | edge | An output's beat is a rising edge of valid, after a beat of the stream that it ``follows``. |
    | memory | The design uses ``accesses``. It may write until the stream that it ``follows`` has a beat. |
    | read | An output's beat comes a fixed time after each beat of the stream that it ``follows``. |

    An input that ``follows`` an output sends a beat only when each earlier one has been answered. An
    input waits for ``idle`` to be 1 before each frame, and with ``holds`` keeps its data afterwards.
    ``once`` streams move their beats after each reset, and the others in each frame.
    """

    name: str
    is_input: bool
    fields: Mapping[str, Ports] = field(default_factory=dict)
    valid: Ports = ()
    ready: Ports = ()
    kind: Kind = "handshake"
    accesses: tuple[Access, ...] = ()
    follows: str | None = None
    idle: Ports = ()
    holds: bool = False
    once: bool = False

    @property
    def data_bits(self) -> int:
        return width_of(self.fields["data"])

    @property
    def places(self) -> dict[str, slice]:
        """The bytes of a beat that hold each field."""
        places, start = {}, 0
        for name, ports in self.fields.items():
            places[name] = slice(start, start := start + -(-width_of(ports) // 8))
        return places

    @property
    def beat_bytes(self) -> int:
        return max((place.stop for place in self.places.values()), default=0)

    def join(self, count: int, fields: Mapping[str, Array]) -> Array:
        """``count`` beats from their fields. A field has a number or little-endian bytes for each beat."""
        beats = np.zeros((count, self.beat_bytes), np.uint8)
        for name, place in self.places.items():
            values = fields[name]
            if values.ndim == 1:
                values = values.astype("<u8").view(np.uint8).reshape(-1, 8)
            size = min(values.shape[1], place.stop - place.start)
            beats[:, place.start : place.start + size] = values[:, :size]
        return beats

    def numbers(self, beats: Array, name: str) -> Array:
        """A narrow field of each beat."""
        low = beats[:, self.places[name]][:, :7].astype(np.int64)
        return low @ (1 << 8 * np.arange(low.shape[1]))

    @property
    def ports(self) -> list[Port]:
        memory = (port for access in self.accesses for port in vars(access).values() if port)
        held = (port for ports in self.fields.values() for port in ports)
        return list(
            {port.name: port for port in (*held, *self.valid, *self.ready, *self.idle, *memory)}.values()
        )


@dataclass(frozen=True, eq=False)
class Wiring:
    """All ``clocks`` get the same clock. ``ties`` are constant inputs, by port name."""

    clocks: Ports
    resets: Ports
    streams: Sequence[Stream]
    ties: Mapping[str, int] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Stream:
        return next(stream for stream in self.streams if stream.name == name)

    def __contains__(self, name: str) -> bool:
        return any(stream.name == name for stream in self.streams)
