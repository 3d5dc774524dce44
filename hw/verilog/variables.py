"""The variables of one module, and their declarations."""

from amaranth import Shape, Signal

from .expressions import BREAK, literal
from .names import Namespace
from .nets import Net, fields, states


class Variables:
    """Each signal is a variable, and so is each field of a struct that the module uses.

    ``purpose`` is what is being computed, and starts the name of any wire that its expression needs.
    """

    def __init__(self, namespace: Namespace) -> None:
        self.purpose = ""
        self.constants: list[str] = []
        self.declarations: list[str] = []
        self.assignments: list[str] = []
        self.whole: dict[int, Net] = {}
        self._namespace = namespace
        self._fields: dict[int, list[Net]] = {}
        self._declared: dict[Net, Net] = {}
        self._wires: dict[tuple[str, int, bool], Net] = {}
        self._states: dict[int, dict[int, str]] = {}
        self._constants: dict[tuple[str, str], str] = {}

    def add(self, signal: Signal, name: str, *, signed: bool) -> None:
        self.whole[signal.duid] = net = Net(self._namespace.own(name), 0, len(signal), signed)
        self._fields[signal.duid] = fields(signal, net.name)

    def declare(self, net: Net, *, initial: int | None = None) -> None:
        """A register if it has an ``initial`` value, which is that of its whole signal."""
        if initial is None:
            self.declarations.append(f"wire {net.declaration};")
        else:
            value = literal(initial >> net.start, net.stop - net.start).text
            self.declarations.append(f"reg {net.declaration} = {value};")

    def split(self, signal: Signal, *, is_register: bool) -> list[Net]:
        """Make the fields of a struct the variables that are written, and the whole their concatenation."""
        nets = [self._name(field) for field in self._fields[signal.duid]]
        for net in nets:
            self.declare(net, initial=signal.init if is_register else None)
        if nets:
            parts = ", ".join(net.name for net in reversed(nets))
            self.assignments.append(f"assign {self.whole[signal.duid].name} = {{{parts}}};")
        return nets

    def net(self, signal: Signal, start: int, stop: int) -> Net:
        whole = self.whole[signal.duid]
        field = next(
            (each for each in self._fields[signal.duid] if each.start <= start < stop <= each.stop), None
        )
        if field is None:
            return whole
        if field not in self._declared:
            net = self._name(field)
            self.declare(net)
            self.assignments.append(f"assign {net.name} = {whole.select(net.start, net.stop)};")
        return self._declared[field]

    def wire(self, purpose: str, shape: Shape, text: str) -> Net:
        key = text, shape.width, shape.signed
        if key not in self._wires:
            name = self._namespace.numbered(f"{self.purpose}_{purpose}")
            self._wires[key] = Net(name, 0, shape.width, shape.signed)
            self.declare(self._wires[key])
            self.assignments.append(f"assign {name} = {text};")
        return self._wires[key]

    def states(self, signal: Signal) -> dict[int, str]:
        if signal.duid not in self._states:
            self._states[signal.duid] = {
                number: self._constant(name, number, len(signal)) for number, name in states(signal).items()
            }
        return self._states[signal.duid]

    def show_state(self, signal: Signal) -> None:
        """Add a wire that holds the name of a register's state, for a waveform viewer to show as text."""
        if named := self.states(signal):
            self.purpose = name = self.whole[signal.duid].name
            choices = "".join(f'{name} == {state} ? "{state}" :{BREAK}' for state in named.values())
            self.wire("name", Shape(8 * max(map(len, named.values()))), f'{choices}"?"')

    def _constant(self, name: str, number: int, width: int) -> str:
        key = name, literal(number, width).text
        if key not in self._constants:
            self._constants[key] = self._namespace.numbered(name)
            self.constants.append(f"localparam [{width - 1}:0] {self._constants[key]} = {key[1]};")
        return self._constants[key]

    def _name(self, field: Net) -> Net:
        self._declared[field] = field._replace(name=self._namespace.own(field.name))
        return self._declared[field]
