"""A signal as one module declares it: its name, the fields of a struct, and the states of an FSM."""

from collections.abc import Iterator
from typing import NamedTuple

from amaranth import Format, Signal
from amaranth.hdl._ast import Value


class Net(NamedTuple):
    """A Verilog variable that holds bits ``start`` to ``stop`` of a signal."""

    name: str
    start: int
    stop: int
    signed: bool

    @property
    def declaration(self) -> str:
        width = self.stop - self.start
        return "signed " * self.signed + f"[{width - 1}:0] " * (width > 1) + self.name

    def select(self, start: int, stop: int) -> str:
        if (start, stop) == (self.start, self.stop):
            return self.name
        low, high = start - self.start, stop - 1 - self.start
        return f"{self.name}[{low}]" if low == high else f"{self.name}[{high}:{low}]"


def fields(signal: Signal, name: str) -> list[Net]:
    """The innermost fields of a struct, from bit 0 up. Any other signal has none."""
    found: list[Net] = []
    for path, value in _leaves(signal._format, name):
        start = found[-1].stop if found else 0
        found.append(Net(path, start, start + len(value), value.shape().signed))
    # The fields of a union overlap.
    is_struct = isinstance(signal._format, Format.Struct) and found and found[-1].stop == len(signal)
    return [field for field in found if field.start < field.stop] if is_struct else []


def _leaves(format: object, name: str) -> Iterator[tuple[str, Value]]:
    if isinstance(format, Format.Struct):
        for key, field in format._fields.items():
            yield from _leaves(field, f"{name}_{key}")
    elif isinstance(format, Format.Enum | Format.Array):
        yield name, format._value
    elif isinstance(format, Format):
        yield from ((name, chunk[0]) for chunk in format._chunks if not isinstance(chunk, str))


def states(signal: Signal) -> dict[int, str]:
    """The name of each value of an FSM's register, or of a signal whose shape is an enumeration."""
    if isinstance(signal._format, Format.Enum):
        return dict(signal._format._variants)
    found = {}
    for number in range(1 << len(signal) if signal.decoder else 0):
        try:
            found[number] = signal.decoder(number).partition("/")[0]
        except KeyError:
            break
    return found
