"""The text of one module: ports, declarations, assignments, registers, memories and instances."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from amaranth import Const, Signal, Value
from amaranth.hdl import MemoryInstance

from .expressions import BREAK, Expressions, literal
from .hierarchy import Block, Hierarchy
from .names import Namespace
from .nets import Net
from .statements import Choice, Write, final_value, guarded_writes
from .values import matches
from .variables import Variables

COLUMNS = 110


class ModuleWriter:
    """Writes a block. ``submodule`` gives the name of a child's module, and those of its ports."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        block: Block,
        submodule: Callable[[Block], tuple[str, Mapping[str, Value]]],
    ) -> None:
        self._block, self._drivers, self._submodule = block, hierarchy.drivers, submodule
        self._namespace = Namespace(".".join(block.path))
        self._variables = Variables(self._namespace)
        self._expressions = Expressions(self._variables)
        self._writes: dict[int, list[tuple[tuple[Value, ...], Write]]] = defaultdict(list)
        for statements in block.statements.values():
            for guards, write in guarded_writes(statements):
                self._writes[write.signal.duid].append((guards, write))
        self._direct = self._direct_connections()
        names = {key: name for key, name in hierarchy.names(block).items() if key not in self._direct}
        self._signals = {key: block.signals[key] for key in (*block.ports, *block.signals) if key in names}
        for key, signal in self._signals.items():
            self._variables.add(signal, names[key], signed=signal.shape().signed)
        self._targets: dict[int, list[Net]] = {}
        self.ports = {self._variables.whole[key].name: block.signals[key] for key in block.ports}

    def _direct_connections(self) -> dict[int, Value]:
        """Inputs of submodules that only copy a signal. That signal is connected, with no wire between."""
        block, direct = self._block, {}
        for key in (key for child in block.children for key in child.members):
            if len(self._writes[key]) == 1 and self._drivers[key][1] == "comb" and key not in block.ports:
                guards, (signal, start, stop, value) = self._writes[key][0]
                is_copy = isinstance(value, Signal) and len(value) == len(signal) == stop - start
                if is_copy and not guards and key not in block.read:
                    direct[key] = value
        return direct

    def text(self) -> str:
        """Everything after the module's name."""
        block, variables = self._block, self._variables
        directions = [line for key, is_output in block.ports.items() for line in self._port(key, is_output)]
        wires = [key for key, signal in self._signals.items() if self._declare(signal)]
        logic = [line for key in wires for line in self._assignments(self._signals[key])]
        clocked = [self._clocked(domain) for domain in block.statements if domain != "comb"]
        children = [
            self._memory(child) if isinstance(child.fragment, MemoryInstance) else self._instance(child)
            for child in block.children
        ]
        declared = (directions, variables.constants, variables.declarations, variables.assignments)
        sections = ("".join(map(_wrap, lines)) for lines in (*declared, logic, *clocked, *children) if lines)
        ports = ",\n".join(f"  {name}" for name in self.ports)
        return f"(\n{ports}\n);\n" + "\n".join(sections) + "endmodule\n"

    def _port(self, key: int, is_output: bool) -> Iterator[str]:
        if self._block.parent is None:
            for name, value in self._signals[key].attrs.items():
                yield _attributes({name: value}).rstrip()
        yield f"{'output' if is_output else 'input'} {self._variables.whole[key].declaration};"

    def _declare(self, signal: Signal) -> bool:
        """Returns whether the signal is a wire that this module must assign."""
        key, variables = signal.duid, self._variables
        if self._block.ports.get(key) is False:
            return False
        whole = variables.whole[key]
        driver, domain = self._drivers.get(key, (self._block, "comb"))
        is_own, is_register = driver is self._block, domain != "comb"
        in_parts = any(write.stop - write.start < len(signal) for _, write in self._writes[key])
        parts = variables.split(signal, is_register=is_register) if in_parts else []
        self._targets[key] = parts or [whole]
        if is_register and driver.parent is self._block and not driver.is_module:
            # An initial value would keep a read port's register out of a block RAM.
            variables.declarations.append(f"reg {whole.declaration};")
        elif is_own and is_register and not parts:
            variables.declare(whole, initial=signal.init)
            variables.show_state(signal)
        elif key not in self._block.ports:
            variables.declare(whole)
        return is_own and not is_register

    def _assignments(self, signal: Signal) -> Iterator[str]:
        """Continuous ones, since an ``always @*`` need not run before one of its inputs has changed."""
        writes = self._writes[signal.duid]
        edges = {edge for _, write in writes for edge in (write.start, write.stop)}
        for net in self._targets[signal.duid]:
            cuts = sorted({net.start, net.stop, *(edge for edge in edges if net.start < edge < net.stop)})
            for start, stop in pairwise(cuts):
                default = _initial(signal).part(start, stop)
                yield f"assign {self._write(net, default._replace(value=final_value(default, writes)), '=')}"

    def _write(self, net: Net, write: Write, operator: str) -> str:
        signal, start, stop, value = write
        self._variables.purpose = net.name
        if isinstance(value, Const) and stop - start == len(signal):
            text = self._expressions.constant(value.value, signal)
        else:
            text = self._expressions.assigned(value, stop - start).text
        return f"{net.select(start, stop)} {operator} {text};"

    def _exact(self, value: Value, purpose: str = "condition", *, unsigned: bool = False) -> str:
        self._variables.purpose = purpose
        value = self._direct.get(value.duid, value) if isinstance(value, Signal) else value
        text = self._expressions.exact(value)
        return (text.read_as(signed=False) if unsigned else text).text

    def _always(self, domain: str, lines: Iterable[str]) -> list[str]:
        clock = self._block.fragment.domains[domain]
        if clock.async_reset:
            raise NotImplementedError("Verilog is written only for a synchronous reset")
        return [f"always @({clock.clk_edge}edge {self._exact(clock.clk)}) begin", *_indent(lines), "end"]

    def _clocked(self, domain: str) -> list[str]:
        statements, reset = self._block.statements[domain], self._block.fragment.domains[domain].rst
        lines = list(self._statements(statements))
        registers = {write.signal.duid: write.signal for _, write in guarded_writes(statements)}
        resets = [_initial(signal) for signal in registers.values() if not signal.reset_less]
        if resets and reset is not None:
            lines += [f"if ({self._exact(reset)}) begin", *_indent(self._statements(resets)), "end"]
        return self._always(domain, lines) if lines else []

    def _statements(self, statements: Sequence[Write | Choice]) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Choice):
                yield from self._case(statement) if statement.is_case else self._if(statement)
                continue
            for net in self._targets[statement.signal.duid]:
                start, stop = max(statement.start, net.start), min(statement.stop, net.stop)
                if start < stop:
                    yield self._write(net, statement.part(start, stop), "<=")

    def _if(self, choice: Choice) -> Iterator[str]:
        for index, (patterns, body) in enumerate(choice.branches):
            test = "" if patterns is None else f"if ({self._exact(matches(choice.subject, patterns))}) "
            yield f"{'end else ' * bool(index)}{test}begin"
            yield from _indent(self._statements(body))
        yield "end"

    def _case(self, choice: Choice) -> Iterator[str]:
        yield f"case ({self._exact(choice.subject, unsigned=True)})"
        for patterns, body in choice.branches:
            labels = [self._expressions.constant(int(each, 2), choice.subject) for each in patterns or ()]
            label, lines = ", ".join(labels) or "default", list(self._statements(body))
            yield from _indent([f"{label}: begin", *_indent(lines), "end"] if lines else [f"{label}: ;"])
        if choice.branches[-1].patterns is not None:
            yield "  default: ;"
        yield "endcase"

    def _instance(self, child: Block) -> list[str]:
        module, ports = self._submodule(child)
        name = self._namespace.own(child.name)
        connections = [f".{port}({self._exact(value, name)})" for port, value in ports.items() if len(value)]
        listed = [f"{each}," for each in connections[:-1]] + connections[-1:]
        return [f"{_attributes(child.fragment.attrs)}{module} {name} (", *_indent(listed), ");"]

    def _memory(self, child: Block) -> list[str]:
        memory, name = child.fragment, self._namespace.own(child.name)
        words = [Const.cast(word).value for word in memory._data.init]
        width = len(Signal(memory._data.shape))
        lines = [f"{_attributes(memory._attrs)}reg [{width - 1}:0] {name} [{len(words) - 1}:0];"]
        # A buffer is written before it is read. Initial words would hide a stale read from a random start.
        if "no_rw_check" not in memory._attrs:
            at = self._namespace.numbered(f"{name}_address")
            every = f"for ({at} = 0; {at} < {len(words)}; {at} = {at} + 1) {name}[{at}] = 0;"
            each = [f"{name}[{n}] = {literal(word, width).text};" for n, word in enumerate(words) if word]
            lines += [f"integer {at};", "initial begin", *_indent([every, *each]), "end"]

        def signals(port: Any) -> tuple[str, str, str]:
            address = self._exact(port._addr, name, unsigned=True)
            return self._exact(port._en, name), address, self._exact(port._data, name)

        for port in memory._write_ports:
            if len(port._en) > 1:
                raise NotImplementedError("Verilog is written only for writes of whole words")
            enable, address, data = signals(port)
            lines += self._always(port._domain, [f"if ({enable}) {name}[{address}] <= {data};"])
        for port in memory._read_ports:
            if port._transparent_for:
                raise NotImplementedError("Verilog is written only for read ports that are not transparent")
            enable, address, data = signals(port)
            if port._domain == "comb":
                lines.append(f"assign {data} = {name}[{address}];")
            else:
                lines += self._always(port._domain, [f"if ({enable}) {data} <= {name}[{address}];"])
        return lines


def _initial(signal: Signal) -> Write:
    return Write(signal, 0, len(signal), Const(signal.init, signal.shape()))


def _attributes(attributes: Mapping[str, int | str]) -> str:
    texts = {name: f'"{value}"' if isinstance(value, str) else value for name, value in attributes.items()}
    return "".join(f"(* {name} = {text} *) " for name, text in texts.items())


def _indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _wrap(line: str) -> str:
    """A line of a module's body. One that is too long breaks after each choice, and then at spaces."""
    is_attribute = line.endswith('" *)')  # Its string must stay on one line.
    if len(line) + 2 <= COLUMNS or is_attribute:
        return f"  {line.replace(BREAK, ' ')}\n"
    margin = " " * (len(line) - len(line.lstrip()) + 6)
    first, *others = line.split(BREAK)
    return "".join(
        textwrap.fill(each, COLUMNS, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False)
        + "\n"
        for each in (f"  {first}", *(margin + other for other in others))
    )
