"""VCD and FST files: the transfers of one stream, sampled on its clock."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import Macc9Error, shorten
from ...network import Array
from ...signal_names import parse_name
from ..contents import Contents, Times, printable
from ..options import MAX_WORD_BITS
from .form import DumpFile

# A VCD starts with one of its keywords, and an FST with the type and length of its header or wrapper.
_VCD = re.compile(rb"\s*\$(date|version|timescale|comment|scope|var)\s")
_FST = re.compile(rb"\x00{7}\x01\x49|\xfe.{16}\x1f\x8b", re.DOTALL)
_UNITS = {"s": 0, "ms": -3, "us": -6, "ns": -9, "ps": -12, "fs": -15}
_X = 2
_LEVELS = {0: 0, 1: 1, "l": 0, "h": 1, "0": 0, "1": 1}
_VALUE_BITS, _UNKNOWN_BITS = str.maketrans("lhxzuw-", "0100000"), str.maketrans("01lhxzuw-", "000011111")


def is_waveform(head: bytes) -> bool:
    return bool(_VCD.match(head) or _FST.match(head))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (Macc9Error, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # A panic in pywellen's Rust code is no Exception.
        reason = " ".join(str(error).split())
        raise Macc9Error(
            f"{path}: this is not a whole VCD or FST file ({printable(reason[:120])}). "
            "If the simulator was stopped, let it close the file first"
        ) from None


@dataclass(frozen=True)
class _Control:
    """A one-bit signal. ``inverted`` is active low."""

    variable: Any
    inverted: bool = False

    def __str__(self) -> str:
        return "!" * self.inverted + printable(self.variable.name)

    def changes(self) -> tuple[Array, Array]:
        """Times, and levels of 0, 1 or ``_X``."""
        pairs = ((time, _LEVELS.get(value, _X)) for time, value in self.variable.signal)
        found = np.fromiter(pairs, np.dtype([("time", np.int64), ("level", np.int8)]))
        levels = found["level"]
        return found["time"], np.where(levels == _X, _X, levels ^ self.inverted)

    def before(self, edges: Array) -> Array:
        """A register takes what its input held just before the edge."""
        times, levels = self.changes()
        return np.append(levels, _X)[np.searchsorted(times, edges) - 1]


class _Signals:
    def __init__(self, path: Path, variables: Sequence[Any]) -> None:
        self.path = path
        self.by_name = {_plain(one.full_name): one for one in variables}

    def find(self, text: str, flag: str, near: Any = None) -> Any:
        """By its whole name or the end of it. Of several, the one beside ``near``, or the outermost."""
        wanted = _plain(text)
        for same in (str, str.lower):
            names = [name for name in self.by_name if f".{same(name)}".endswith(f".{same(wanted)}")]
            if names:
                break
        else:
            ends = {name.rpartition(".")[2]: name for name in reversed(self.by_name)}
            close = get_close_matches(wanted.rpartition(".")[2], ends, n=3)
            hint = f"Did you mean {' or '.join(ends[one] for one in close)}?" if close else self.suggestions()
            raise Macc9Error(
                f"{self.path}: {flag}: there is no signal {shorten(text, 80)}. {printable(hint)}"
            )
        beside = [name for name in names if near is not None and name in self.beside(near)]
        depth = min(name.count(".") for name in names)
        best = beside or [name for name in names if name.count(".") == depth]
        if len({self.by_name[name].signal_ref for name in best}) > 1:
            listed = printable(", ".join(best[:4]))
            raise Macc9Error(f"{self.path}: {flag} {text} could be {listed}. Give more of its path")
        return self.by_name[best[0]]

    def beside(self, variable: Any) -> dict[str, Any]:
        scope = _plain(variable.full_name).rpartition(".")[0]
        return {name: one for name, one in self.by_name.items() if name.rpartition(".")[0] == scope}

    def suggestions(self) -> str:
        wide = sorted(
            (name for name, one in self.by_name.items() if not one.is_1bit), key=lambda name: name.count(".")
        )
        likely = [name for name in wide if parse_name(name.rpartition(".")[2]).role == "data"] or wide
        return (
            f"Some of its signals are: {', '.join(likely[:6])}"
            if likely
            else "It has no signal wider than a bit"
        )

    def control(self, text: str | None, role: str, data: Any) -> _Control | None:
        """The named signal, or else the one that plainly belongs to ``data``."""
        if text is None:
            return self._beside(role, data)
        if text.lower() == "none":
            return None
        variable = self.find(text.lstrip("!~"), f"--{role}", data)
        if not variable.is_1bit:
            raise Macc9Error(
                f"{self.path}: --{role} must be one bit wide, but {text} has {variable.bitwidth}"
            )
        return _Control(variable, text[0] in "!~")

    def _beside(self, role: str, data: Any) -> _Control | None:
        own = parse_name(data.name)
        found = {
            one.signal_ref: one
            for one in self.beside(data).values()
            if one.is_1bit and parse_name(one.name).role == role
        }
        if role == "ready" and not found:
            return None
        # `ready_out` often belongs with `data_in`, so only a common beginning is trusted.
        alike = [
            one
            for one in found.values()
            if role == "clock" or own.belongs_with(parse_name(one.name), from_the_start=role == "ready")
        ]
        if len(alike) == 1:
            return _Control(alike[0])
        names = printable(", ".join(one.name for one in list(found.values())[:6]))
        raise Macc9Error(
            f"{self.path}: cannot tell which signal is the {role} of {printable(data.name)}. "
            f"Name it with --{role} NAME"
            + f", or give --{role} none" * (role != "clock")
            + f". Beside it are: {names}" * bool(names)
        )


def _plain(name: str) -> str:
    """Simulators part scopes with dots or slashes, and may put a range after a name."""
    name = re.sub(r"\s*\[\d+:\d+\]$", "", name.strip())
    return re.sub(r"\.\[", "[", re.sub(r"/+", ".", name)).strip(".")


def read_waveform(file: DumpFile) -> list[Contents]:
    from pywellen import Waveform

    path, options = file.path, file.options
    with _reading(path):
        waveform = Waveform(str(path), multi_threaded=False)
        signals = _Signals(path, list(waveform.all_vars()))
        if options.signal is None:
            raise Macc9Error(
                f"{path}: this is a waveform, so name its data with --signal NAME. "
                f"{printable(signals.suggestions())}"
            )
        lanes = [signals.find(name, "--signal") for name in options.signal.split(",")]
        clock, valid, ready = (
            signals.control(getattr(options, role), role, lanes[0]) for role in ("clock", "valid", "ready")
        )
        if clock is None:
            raise Macc9Error(f"{path}: a waveform is read on the edges of a clock. Name it with --clock NAME")
        scale = waveform.timescale
        exponent = scale.unit.to_exponent() if scale else None
        times, levels = clock.changes()
        edges = times[1:][(levels[1:] == 1) & (levels[:-1] == 0)]
        clocks = Times(edges, np.arange(1, len(edges) + 1), scale.factor if scale else 1, exponent)
        is_watched = _watched(
            file, clocks, signals.control(options.reset, "reset", lanes[0]) if options.reset else None
        )
        moves, is_unsure = _transfers(edges, is_watched, [one for one in (valid, ready) if one])
        condition = " and ".join(str(one) for one in (valid, ready) if one) or "nothing else"
        name = printable(", ".join(one.full_name for one in lanes))
        if not moves.any():
            raise Macc9Error(
                f"{path}: {name} has no transfer. {clock} rises {int(is_watched.sum()):,} times in the part "
                f"that was read, but never with {condition} high"
            )
        breach = _breach(clocks, is_watched, lanes, valid, ready) if valid and ready else ""
        taken = replace(clocks.rearranged(lambda rows: rows[moves]), breach=breach)
        rule = f"rising edges of {clock}" + f" with {condition} high" * bool(valid or ready)
        span = f"from {taken.describe(0)} to {taken.describe(-1)}"
        note = f"Took {int(moves.sum()):,} transfers of {name} on {rule}, {span}. {breach}".strip()
        return [_contents(path, lanes, taken, is_unsure[moves], note)]


def _watched(file: DumpFile, clocks: Times, reset: _Control | None) -> Array:
    """The edges inside ``--time``, and after the last reset that a transfer could follow."""
    watched = np.ones(len(clocks.ticks), bool)
    if file.options.time:
        ends = re.fullmatch(
            r"\s*(?:([\d.]+)\s*([a-z]*))?\s*(?::|\.\.|-)\s*(?:([\d.]+)\s*([a-z]*))?\s*",
            file.options.time.lower(),
        )
        try:
            if ends is None:
                raise ValueError
            start, stop = (
                None if ends[n] is None else clocks.ticks_in(ends[n], _UNITS[ends[n + 1] or "ns"])
                for n in (1, 3)
            )
        except (ValueError, KeyError):
            raise Macc9Error(
                f"--time {shorten(file.options.time)}: write it as FROM:TO, such as 200ns:1.5us or 40us:"
            ) from None
        watched &= (clocks.ticks >= (start or 0)) & (stop is None or clocks.ticks <= stop)
    if reset:
        is_low = reset.inverted or parse_name(reset.variable.name).is_active_low
        is_running = _Control(reset.variable, is_low).before(clocks.ticks) == 0
        watched &= is_running
        starts = np.flatnonzero(watched & ~np.append(False, watched[:-1]))
        watched[: starts[-1] if len(starts) else 0] = False
    return watched


def _transfers(edges: Array, is_watched: Array, controls: Sequence[_Control]) -> tuple[Array, Array]:
    """Which edges move a beat, and on which an X leaves that open. An X from power-up does not count."""
    moves, is_unsure = is_watched.copy(), np.zeros(len(edges), bool)
    for control in controls:
        levels = control.before(edges)
        moves &= (levels != 0) & np.logical_or.accumulate(levels != _X)
        is_unsure |= levels == _X
    return moves, is_unsure


def _breach(clocks: Times, is_watched: Array, lanes: Sequence[Any], valid: _Control, ready: _Control) -> str:
    """A beat must stay as it is until it is taken."""
    levels, signals = valid.before(clocks.ticks), [one.signal for one in lanes]
    waits = (levels == 1) & (ready.before(clocks.ticks) == 0) & is_watched
    for edge in np.flatnonzero(waits[:-1] & is_watched[1:]).tolist():
        before, after = (
            [one.value_at(int(tick) - 1) for one in signals] for tick in clocks.ticks[edge : edge + 2]
        )
        if levels[edge + 1] != 1 or before != after:
            what = f"{valid} falls" if levels[edge + 1] != 1 else "the data changes"
            return (
                f"The handshake is broken at {clocks.describe(edge)}: {what} while {ready} is low, "
                "so a beat is lost."
            )
    return ""


def _contents(path: Path, lanes: Sequence[Any], times: Times, is_unsure: Array, note: str) -> Contents:
    """The first of several signals has the low bits of a word."""
    common: dict[str, Any] = {"name": path.stem, "source": str(path), "times": times, "notes": (note,)}
    values = [
        [signal.value_at(max(tick - 1, 0)) for tick in times.ticks.tolist()]
        for signal in (one.signal for one in lanes)
    ]
    if len(lanes) == 1 and lanes[0].is_real:
        numbers = np.array([np.nan if value is None else value for value in values[0]])
        return Contents(
            kind="numbers", data=numbers, unknown=is_unsure | np.isnan(numbers), typed=True, **common
        )
    if not all(one.is_bit_vector for one in lanes):
        raise Macc9Error(f"{path}: --signal must name vectors of bits, or one real")
    bits = sum(one.bitwidth for one in lanes)
    if bits > MAX_WORD_BITS:
        raise Macc9Error(f"{path}: the signal has {bits:,} bits, and the limit is {MAX_WORD_BITS:,}")
    size, words, masks = -(-bits // 8), bytearray(), bytearray()
    for unsure, *beat in zip(is_unsure.tolist(), *values, strict=True):
        word = mask = low = 0
        for lane, value in zip(lanes, beat, strict=True):
            ones = (1 << lane.bitwidth) - 1
            if value is None or unsure:
                mask |= ones << low
            elif isinstance(value, str):
                word |= int(value.lower().translate(_VALUE_BITS), 2) << low
                mask |= int(value.lower().translate(_UNKNOWN_BITS), 2) << low
            else:
                word |= (value & ones) << low
            low += lane.bitwidth
        words += word.to_bytes(size, "little")
        masks += mask.to_bytes(size, "little")
    data, unknown = (np.frombuffer(raw, np.uint8).reshape(-1, size) for raw in (words, masks))
    return Contents(kind="words", data=data, unknown=unknown if unknown.any() else None, bits=bits, **common)
