"""The ports of a module that have no job yet."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NoReturn

from ....golden.errors import Macc9Error
from ....golden.signal_names import Name, parse_name
from ...streams import Module, Port
from ...streams.rtl import nearest

NONE = ("", "none")


def name_of(port: Port) -> Name:
    return parse_name(port.name)


class PortPool:
    def __init__(self, module: Module) -> None:
        self.top = module.rtl.top
        self.all = {port.name: port for port in module.ports}
        self.free = dict(self.all)

    def take(self, ports: Iterable[Port]) -> tuple[Port, ...]:
        ports = tuple(ports)
        for port in ports:
            self.free.pop(port.name, None)
        return ports

    def take_named(
        self, text: str, setting: str, *, is_input: bool | None, one_bit: bool = False
    ) -> tuple[Port, ...]:
        """The port that a setting names, or no port for ``none``. An output may have two jobs."""
        name = text.lstrip("!~")
        if name.lower() in NONE and name not in self.all:
            return ()
        port = self.all.get(name)
        if port is None:
            raise Macc9Error(f"{setting}: {self.top} has no port {name}. {nearest(name, self.all, 'ports')}")
        if is_input not in (None, port.is_input):
            wanted, found = ("input", "output") if is_input else ("output", "input")
            raise Macc9Error(f"{setting} must be an {wanted} of {self.top}, but {name} is an {found}")
        if one_bit and port.width != 1:
            raise Macc9Error(f"{setting} must be one bit wide, but {name} has {port.width}")
        if port.is_input and name not in self.free:
            raise Macc9Error(f"{setting}: the input {name} is named twice in the settings")
        return self.take([replace(port, inverted=name != text)])

    def with_role(self, *roles: str | None, is_input: bool, one_bit: bool = False) -> list[Port]:
        return [
            port
            for port in self.free.values()
            if port.is_input == is_input and name_of(port).role in roles and (port.width == 1 or not one_bit)
        ]

    def take_best(self, ports: Iterable[Port], score: Callable[[Port], float]) -> tuple[Port, ...]:
        return self.take(sorted(ports, key=score, reverse=True)[:1])

    def take_exactly(self, name: str) -> Port | None:
        """In any letter case."""
        found = self.take([port for port in self.free.values() if port.name.lower() == name.lower()][:1])
        return found[0] if found else None

    def missing(self, what: str, flag: str, *, is_input: bool) -> NoReturn:
        ports = ", ".join(name for name, port in self.all.items() if port.is_input == is_input) or "none"
        raise Macc9Error(
            f"cannot find {what} among the ports of {self.top}. Name it with {flag}. "
            f"The {'inputs' if is_input else 'outputs'} are: {ports}"
        )
