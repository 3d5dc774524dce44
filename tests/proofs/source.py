"""Emitted Verilog as text: finding an instance's module, and adding properties, cuts or a bug to it."""

import re
from dataclasses import dataclass, replace

from .verdicts import NotProved

_MODULE = re.compile(r"^module (\w+)\(.*?^endmodule\n", re.MULTILINE | re.DOTALL)
_INSTANCE = re.compile(r"^  (?:\(\*.*\*\) )?(\w+) (\w+) \($", re.MULTILINE)
_DOTTED = re.compile(r"\b[a-z]\w*(?:\.\w+)+")
_DECLARATION = r"^  (?P<kind>\w+) (?P<type>(?:signed )?(?:\[.*\] )?){}(?: = (?P<value>.*))?;"
_PORT = re.compile(r"^  (?:input|output) .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """Modules by name. A path, such as ``engine.drain``, names an instance under ``top``.

    A change reaches every instance of the module at that path.
    """

    modules: dict[str, str]
    top: str

    @classmethod
    def parse(cls, verilog):
        modules = {found[1]: found[0] for found in _MODULE.finditer(verilog)}
        return cls(modules, next(iter(modules)))

    def instances(self, module):
        return {name: kind for kind, name in _INSTANCE.findall(self.modules[module])}

    def module_at(self, path):
        module = self.top
        for name in filter(None, path.split(".")):
            if name not in self.instances(module):
                raise NotProved(f"{module} has no instance {name}")
            module = self.instances(module)[name]
        return module

    def module(self, path):
        return self.modules[self.module_at(path)]

    def under(self, path):
        return replace(self, top=self.module_at(path))

    def text(self):
        """The top module and those under it."""
        used = [self.top]
        for module in used:
            used += sorted(set(self.instances(module).values()) - set(used))
        return "`default_nettype none\n" + "\n".join(self.modules[module] for module in used)

    def edited(self, path, old, new):
        """``old`` must stand once in the module. Line breaks count as spaces."""
        module = self.module_at(path)
        pattern = r"\s+".join(map(re.escape, old.split()))
        text, count = re.subn(pattern, lambda _: new, self.modules[module])
        if count != 1:
            raise NotProved(f"expected `{old}` once in {module}, found it {count} times")
        return replace(self, modules=self.modules | {module: text})

    def with_properties(self, path, properties):
        """As SystemVerilog's ``bind``: the properties see the module's names, and ``instance.name``."""
        wires = {}

        def reached(found):
            instance, _, name = found[0].rpartition(".")
            module = self.module_at(f"{path}.{instance}")
            declared = re.search(_DECLARATION.format(name), self.modules[module], re.MULTILINE)
            if not declared:
                raise NotProved(f"the properties read {found[0]}, but {module} has no {name}")
            if declared["kind"] == "localparam":
                return declared["value"]
            wires[found[0]] = f"(* hierconn *) wire {declared['type']}\\{found[0]} ;\n"
            return f"\\{found[0]} "

        properties = _DOTTED.sub(reached, re.sub(r"//.*", "", properties))
        return self.edited(path, "endmodule", f"{''.join(wires.values())}\n{properties}\nendmodule")

    def cut(self, path):
        """The module's outputs take any value at every clock."""
        module = self.module_at(path)
        header, ports = self.modules[module].split(");\n")[0], _PORT.findall(self.modules[module])
        outputs = [port.split()[-1].rstrip(";") for port in ports if port.split()[0] == "output"]
        free = "".join(f"  assign {name} = $anyseq;\n" for name in outputs)
        return replace(
            self, modules=self.modules | {module: f"{header});\n{''.join(ports)}{free}endmodule\n"}
        )
