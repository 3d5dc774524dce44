"""A circuit as Bitwuzla's terms, clock by clock. Yosys hands it over in the BTOR2 format."""

from bitwuzla import Kind

from .verdicts import NotProved
from .words import apply, constant, variable
from .yosys import yosys

_SPELLED_OTHERWISE = {
    "eq": Kind.BV_COMP,
    "neq": Kind.DISTINCT,
    "sll": Kind.BV_SHL,
    "srl": Kind.BV_SHR,
    "sra": Kind.BV_ASHR,
    "slice": Kind.BV_EXTRACT,
    "sext": Kind.BV_SIGN_EXTEND,
    "uext": Kind.BV_ZERO_EXTEND,
    "ugte": Kind.BV_UGE,
    "ulte": Kind.BV_ULE,
    "sgte": Kind.BV_SGE,
    "slte": Kind.BV_SLE,
}
_INDEXED = ("slice", "sext", "uext")
_LONGEST_PIPELINE = 64


def read_circuit(source, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "design.v").write_text(source.text(), encoding="utf-8")
    script = f"read_verilog design.v; hierarchy -check -top {source.top}; proc; "
    script += "setattr -unset keep_hierarchy; flatten -noscopeinfo; opt_clean; check -assert; "
    yosys(script + "write_btor design.btor", folder)
    return Circuit((folder / "design.btor").read_text(encoding="utf-8"))


class Circuit:
    """``circuit[name, clock]`` is a signal. Every input is free at every clock, and every register at 0."""

    def __init__(self, btor):
        self._nodes, self._names, self._next, self._known = {}, {}, {}, {}
        self.inputs = []
        self.assertions, self.assumptions = {}, []
        """The nodes that show a failure, by label; and those that must hold."""
        widths = {}
        for line in btor.splitlines():
            if not (fields := line.split(";")[0].split()):
                continue
            node, operator, *rest = fields
            name = None if rest[-1].lstrip("-").isdigit() else rest.pop()
            if operator == "sort":
                widths[node] = int(rest[1])
            elif operator == "next":
                self._next[rest[1]] = rest[2]
            elif operator == "output":
                self._names[name] = rest[0]
            elif operator == "bad":
                self.assertions[name] = rest[0]
            elif operator == "constraint":
                self.assumptions.append(rest[0])
            elif operator != "init":
                self._nodes[node] = operator, widths[rest[0]], rest[1:], name or node
                self._names[name] = node
                if operator == "input" and name not in (None, "clk", "rst"):
                    self.inputs.append(name)

    def __getitem__(self, key):
        name, clock = key
        if name not in self._names:
            raise NotProved(f"the design has no signal {name}")
        return self.node(self._names[name], clock)

    def latency(self, source, target):
        """The fewest clocks in which the input ``source`` reaches ``target``."""
        wanted = self[source, 0].term
        for clock in range(_LONGEST_PIPELINE):
            terms, seen = [self[target, clock].term], set()
            while terms:
                if (term := terms.pop()) == wanted:
                    return clock
                terms += set(term.children()) - seen
                seen.update(term.children())
        raise NotProved(f"{source} does not reach {target}")

    def node(self, node, clock):
        if (node, clock) not in self._known:
            self._known[node, clock] = self._build(node, clock)
        return self._known[node, clock]

    def _build(self, node, clock):
        operator, width, arguments, name = self._nodes[node]
        if operator == "state" and clock and node in self._next:
            return self.node(self._next[node], clock - 1)
        if operator in ("input", "state"):
            return variable(f"{name}@{clock}", width)
        if operator == "const":
            return constant(int(arguments[0], 2), width)
        count = 1 if operator in _INDEXED else len(arguments)
        operands = [self.node(argument, clock) for argument in arguments[:count]]
        if operator == "ite":
            return apply(Kind.ITE, operands[0].is_true, *operands[1:])
        if operator in _INDEXED and operands[0].width == width:
            return operands[0]
        kind = _SPELLED_OTHERWISE.get(operator) or Kind[f"BV_{operator.upper()}"]
        return apply(kind, *operands, indices=map(int, arguments[count:]))
