"""The ports that are no stream: clocks, resets, start, done and busy."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...streams import Port, Stream
from ...streams.wiring import Ports
from .bundles import Bundle
from .port_pool import PortPool, name_of
from .settings import Settings

START, DONE = "start", "done"


def _inputs(pool: PortPool, role: str, names: Sequence[str] | None) -> Ports:
    if names is None:
        return pool.take(pool.with_role(role, is_input=True, one_bit=True))
    return tuple(port for name in names for port in pool.take_named(name, role, is_input=True, one_bit=True))


def find_clocks(pool: PortPool, settings: Settings, text: str) -> Ports:
    if not re.search(r"\b(pos|neg)edge\b", text) or settings.clock is not None:
        return _inputs(pool, "clock", settings.clock)
    return _inputs(pool, "clock", settings.clock) or pool.missing("the clock", "--clock PORT", is_input=True)


def find_resets(pool: PortPool, settings: Settings, text: str) -> Ports:
    level = settings.reset_level
    return tuple(
        replace(port, inverted=level == "low" if level else _is_active_low(port, text))
        for port in _inputs(pool, "reset", settings.reset)
    )


def _is_active_low(reset: Port, text: str) -> bool:
    """By the user's word, by its edge, by its name, or else by the level at which registers get constants."""
    name = rf"{re.escape(reset.name)}(?![\w$])"
    if reset.inverted:
        return True
    if edge := re.search(rf"\b(pos|neg)edge[\s(]+{name}", text):
        return edge[1] == "neg"
    clears = r"\s*\)\s*(?:begin\s+)?[^;=]{1,200}=\s*(?:#\s*\w+\s+)?(?:[\d']|\w*IDLE)"
    low = rf"\bif\s*\(\s*(?:[!~]\s*{name}|{name}\s*==\s*(?:1'b)?0){clears}"
    high = rf"\bif\s*\(\s*{name}(?:\s*==\s*(?:1'b)?1)?{clears}"
    return name_of(reset).is_active_low or len(re.findall(low, text)) > len(re.findall(high, text))


class Control:
    """Start and done, as streams of one beat in a frame. ``frame_idle`` is for a design with no start."""

    def __init__(self, pool: PortPool, settings: Settings) -> None:
        self.pool = pool
        self.named = {
            key: pool.take_named(given, key, is_input=key == START, one_bit=True)
            for key in (START, DONE, "idle")
            if (given := getattr(settings, key)) is not None
        }
        self.start: Stream | None = None
        self.done: Stream | None = None
        self.frame_idle: Ports = ()
        if starts := self._find(START, "start"):
            dones, is_hls = self._find(DONE, "done", "frame_done"), starts[0].name == "ap_start"
            taken = (pool.take_exactly("ap_ready") or next(iter(dones), None)) if is_hls else None
            self.start = Stream(START, True, valid=starts, ready=(taken,) if taken else ())
            if dones:
                self.done = Stream(
                    DONE, False, valid=dones, kind="handshake" if is_hls else "edge", follows=START
                )

    def _find(self, key: str, *roles: str) -> Ports:
        """Of several, the one with the plainest name."""
        if key in self.named:
            return self.named[key]
        found = self.pool.with_role(*roles, is_input=key == START, one_bit=True)
        ports = self.pool.take_best(found, lambda port: -len(name_of(port).stem))
        return tuple(replace(port, inverted=name_of(port).role == "busy") for port in ports)

    def finish(self, bundles: Sequence[Bundle]) -> list[Stream]:
        """Busy, idle, or a ready that no stream took, says when a frame is welcome. It can stand for done."""
        if self.start is None:
            for bundle in bundles:
                if not bundle.is_input and "valid" not in bundle.ports:
                    bundle.ports["valid"] = self._find(DONE, "done", "frame_done")
            self.frame_idle = self._find("idle", "busy", "idle")
            return []
        idle = self._find("idle", "busy", "idle", "ready")
        if self.done is None and DONE not in self.named and idle:
            self.done = Stream(DONE, False, valid=idle, kind="edge", follows=START)
        elif not self.start.ready:
            self.start = replace(self.start, idle=idle)
        return [self.start, *filter(None, [self.done])]
