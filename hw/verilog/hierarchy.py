"""Which signals each module holds, which of them are its ports, and what they are called there."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

from amaranth import Instance, Module, Signal, Value
from amaranth.hdl import Fragment, MemoryInstance
from amaranth.hdl._ir import Design
from amaranth.hdl._xfrm import TransformedElaboratable
from amaranth.lib import wiring

from ..circuits.library import port_names
from .statements import guarded_writes, simplify

Ports = Mapping[str, tuple[wiring.Flow, Value]]


class Block:
    """A fragment in its place. Signals are keyed by ``duid``, because ``==`` on them builds logic.

    A memory and an instance are blocks too, but are written inside their parent's module.
    """

    def __init__(self, design: Design, fragment: Fragment, name: str, parent: "Block | None") -> None:
        self.fragment, self.name, self.parent = fragment, name, parent
        self.path: tuple[str, ...] = (*(parent.path if parent else ()), name)
        self.is_module = not isinstance(fragment, Instance | MemoryInstance)
        wrappers = Module | TransformedElaboratable
        self.source = next((each for each in fragment.origins or () if not isinstance(each, wrappers)), None)
        self.statements = {domain: simplify(each) for domain, each in fragment.statements.items()}
        self.children = [
            Block(design, child, name or f"unit_{index}", self)
            for index, (child, name, _) in enumerate(fragment.subfragments)
        ]
        self.signals: dict[int, Signal] = {}
        self.hold(*design.fragments[fragment].used_signals)
        self.ports: dict[int, bool] = {}
        """Whether each port is an output."""
        self.members: list[int] = []
        """The signals of its signature, in order."""

    def hold(self, *signals: Signal) -> None:
        self.signals.update((signal.duid, signal) for signal in signals if len(signal))

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def read(self) -> set[int]:
        """The signals that its own statements read, and those of its memories."""
        writes = (write for statements in self.statements.values() for write in guarded_writes(statements))
        values = {id(each): each for guards, write in writes for each in (*guards, write.value)}
        memories = [child.signals for child in self.children if isinstance(child.fragment, MemoryInstance)]
        return {signal.duid for value in values.values() for signal in value._rhs_signals()}.union(*memories)

    def driven(self) -> Iterator[tuple[str, Signal]]:
        """The signals that it drives, each with a clock domain."""
        for domain, statements in self.statements.items():
            yield from ((domain, write.signal) for _, write in guarded_writes(statements))
        if isinstance(self.fragment, MemoryInstance):
            yield from ((port._domain, port._data) for port in self.fragment._read_ports)
        if isinstance(self.fragment, Instance):
            yield from (("comb", value) for value, kind in self.fragment.ports.values() if kind == "o")


class Hierarchy:
    """The blocks of a design whose top module has ``ports``."""

    def __init__(self, design: Design, name: str, ports: Ports) -> None:
        self.top = Block(design, design.fragment, name, None)
        self.drivers: dict[int, tuple[Block, str]] = {}
        self._owners: dict[int, tuple[Block, str]] = {}
        self._clocking: dict[int, str] = {}
        blocks = list(self.top.walk())
        for block in blocks:
            for domain, signal in block.driven():
                if self.drivers.setdefault(signal.duid, (block, domain)) != (block, domain):
                    raise NotImplementedError(f"{signal!r} is driven from two modules or clock domains")
            for domain in block.fragment.domains.values():
                roles = {"clk": domain.clk, "rst": domain.rst}
                self._clocking |= {signal.duid: role for role, signal in roles.items() if signal is not None}
        self._declare(self.top, ports)
        for block in blocks[1:]:
            if isinstance(block.fragment, MemoryInstance):
                self._declare(block, _memory_ports(block.fragment))
            elif isinstance(block.source, wiring.Component):
                self._declare(block, port_names(block.source))
            elif block.source is not None:  # Amaranth's FIFOs have attributes in place of a signature.
                for attribute, value in vars(block.source).items():
                    if isinstance(value, Signal):
                        self._owners.setdefault(value.duid, (block, attribute))
        holders = Counter(key for block in blocks for key in block.signals)
        holders.update(signal.duid for _, signal in ports.values())
        self._route(self.top, holders)

    def _declare(self, block: Block, ports: Ports) -> None:
        """A member of a signature is a port even if nothing uses it."""
        for name, (flow, signal) in ports.items():
            if isinstance(signal, Signal):
                self._owners.setdefault(signal.duid, (block, name))
                block.members.append(signal.duid)
                block.hold(signal)
                (block.parent or block).hold(signal)
                if flow == wiring.Out and block.is_module:
                    self.drivers.setdefault(signal.duid, (block, "comb"))

    def _route(self, block: Block, holders: Counter[int]) -> Counter[int]:
        """A port is a signal with holders both inside a block and outside it. Counts those inside."""
        inside = Counter(block.signals.keys())
        for child in block.children:
            inside.update(self._route(child, holders))
            block.hold(*(child.signals[key] for key in (child.ports if child.is_module else child.signals)))
        order = {key: place for place, key in enumerate(block.members)}
        crossing = [key for key in block.signals if inside[key] < holders[key]]
        crossing.sort(key=lambda key: (self._clocking.get(key, "z"), order.get(key, len(order))))
        for key in crossing:
            driver = self.drivers[key][0].path if key in self.drivers else ()
            block.ports[key] = driver[: len(block.path)] == block.path
        return inside

    def names(self, block: Block) -> dict[int, str]:
        """Another block's port is ``block__port``. A sole clock and reset are ``clk`` and ``rst``."""
        roles = Counter(self._clocking.get(key) for key in block.signals)
        names = {}
        for key, signal in block.signals.items():
            owner, name = self._owners.get(key, (block, signal.name))
            if key in self._clocking and roles[self._clocking[key]] == 1 and key not in self._owners:
                name = self._clocking[key]
            names[key] = name if block.path[: len(owner.path)] == owner.path else f"{owner.name}__{name}"
        # An FSM has a nameless signal for each state, which only ``ongoing`` reads.
        for key in [key for key, name in names.items() if not name]:
            if key in block.ports or key in block.read:
                names[key] = "in_state"
            else:
                del names[key]
        return names


def _memory_ports(memory: MemoryInstance) -> Ports:
    return {
        f"{kind}{index or ''}_{part}": (wiring.In, value)
        for kind, ports in (("write", memory._write_ports), ("read", memory._read_ports))
        for index, port in enumerate(ports)
        for part, value in (("enable", port._en), ("address", port._addr), ("data", port._data))
    }
