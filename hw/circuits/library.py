"""Units of which a design has many copies, written out once and instantiated.

Amaranth builds and writes every copy of a submodule. For an array of float PEs that takes many times
longer, and gives Verilator the same code to compile over and over.
"""

from collections.abc import Hashable

from amaranth import ClockSignal, Instance, Module, Value
from amaranth.lib import wiring

__all__ = ["Library", "Repeated", "port_names"]


def port_names(component: wiring.Component) -> dict[str, tuple[wiring.Flow, Value]]:
    """Each port by its Verilog name: the member ``i.payload`` is ``i_payload``."""
    return {
        "_".join(map(str, path)): (member.flow, Value.cast(value))
        for path, member, value in component.signature.flatten(component)
    }


class Repeated(wiring.Component):
    """A component without reset or enable. On any platform but a `Library` it is an ordinary submodule.

    On a `Library` it is an instance, which ``EnableInserter`` and ``ResetInserter`` do not reach.

    Subclasses name their ``kind``, and define `logic` in place of ``elaborate``. Two of a kind with
    equal ``parameters`` must have the same logic. ``stays_whole`` asks synthesis not to flatten it.
    """

    kind: str
    parameters: Hashable
    stays_whole = False

    def logic(self) -> Module:
        raise NotImplementedError

    def elaborate(self, platform: object) -> Module | Instance:
        if isinstance(platform, Library) and platform.top is not self:
            return platform.instance(self)
        return self.logic()


class Library:
    """The platform on which ``top`` becomes Verilog. It collects one unit of each sort, with its name."""

    def __init__(self, top: wiring.Component, name: str) -> None:
        self.top, self._name = top, name
        self._names: dict[tuple[str, Hashable], str] = {}
        self.units: dict[str, Repeated] = {}

    def instance(self, unit: Repeated) -> Instance:
        sort = unit.kind, unit.parameters
        if sort not in self._names:
            earlier = sum(kind == unit.kind for kind, _ in self._names)
            self._names[sort] = f"{self._name}_{unit.kind}" + (f"_{earlier + 1}" if earlier else "")
            self.units[self._names[sort]] = unit
        ports = (
            ("i" if flow == wiring.In else "o", name, value)
            for name, (flow, value) in port_names(unit).items()
        )
        attributes = [("a", "keep_hierarchy", "yes")] if unit.stays_whole else []
        return Instance(self._names[sort], ("i", "clk", ClockSignal()), *ports, *attributes)
