"""A design's files, and the ports of its top module."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from ...golden.errors import Macc9Error, shorten

HEADER_SUFFIXES = (".vh", ".svh", ".h", ".inc")
SOURCE_SUFFIXES = (".v", ".sv", ".vlog", ".verilog")
DATA_SUFFIXES = (".hex", ".mem", ".dat", ".txt", ".data", ".mif", ".bin", ".vmem")
MAX_PORT_BITS = 1 << 20

_IDENTIFIER = r"[A-Za-z_][\w$]*"
_NUMBER = r"-?(?:\d*'[sS]?[bodhBODH][\da-fA-F_]+|'[01]|\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)"
_ERRORS_SHOWN = 3


@dataclass(frozen=True)
class Rtl:
    """``parameters`` of ``top`` are numbers or text. ``name.W`` is one of the interface port ``name``."""

    files: tuple[Path, ...]
    top: str
    parameters: Mapping[str, object] = field(default_factory=dict)
    defines: Mapping[str, object] = field(default_factory=dict)
    include: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        for name in (*self.parameters, *self.defines):
            if not re.fullmatch(rf"{_IDENTIFIER}(\.{_IDENTIFIER})?", name):
                raise Macc9Error(f"{shorten(name)} is not a valid name for a parameter or a define")
        for path in (*self.files, *self.include):
            if not path.exists():
                raise Macc9Error(f"{path}: there is no such file or folder")
            if path.suffix.lower() in (".vhd", ".vhdl"):
                raise Macc9Error(
                    f"{path}: Verilator and Icarus cannot run VHDL. Simulate it with your own tool, "
                    "and give the VCD or FST file to `macc9 check --dump`"
                )

    @property
    def sources(self) -> list[Path]:
        """The files to compile. A folder stands for the Verilog files in it."""
        found: list[Path] = []
        for path in self.files:
            if path.is_dir():
                found += sorted(inner for inner in path.iterdir() if inner.suffix.lower() in SOURCE_SUFFIXES)
            elif path.suffix.lower() not in DATA_SUFFIXES:
                found.append(path)
        return list(dict.fromkeys(path.resolve() for path in found))

    @property
    def folders(self) -> list[Path]:
        """Where included files and memory files are looked for, in order."""
        beside = (path if path.is_dir() else path.parent for path in self.files)
        return list(dict.fromkeys(path.resolve() for path in (*self.include, Path(), *beside)))

    @property
    def macros(self) -> list[str]:
        values = {
            name: int(value) if isinstance(value, bool) else value for name, value in self.defines.items()
        }
        return [f"{name}={value}" for name, value in values.items()]

    def overrides(self, interface: str = "") -> dict[str, str]:
        """The parameters of the top module, or of one of its interface ports, as Verilog literals."""
        parts = ((*name.rpartition("."), value) for name, value in self.parameters.items())
        return {name: literal(value) for owner, _, name, value in parts if owner == interface}


def literal(value: object) -> str:
    """A number stays a number, and any other text becomes a Verilog string."""
    text = str(int(value) if isinstance(value, bool) else value).strip()
    if re.fullmatch(r"-?(0[xX][\da-fA-F]+|\d+)", text):
        number = int(text, 16 if "x" in text.lower() else 10)
        bits = abs(number).bit_length() + 1
        return str(number) if bits <= 32 else f"{'-' * (number < 0)}{bits}'sh{abs(number):x}"
    if re.fullmatch(rf"{_NUMBER}|'?\{{\s*{_NUMBER}(\s*,\s*{_NUMBER})*\s*\}}", text):
        return text
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1]
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in text.encode())
        + '"'
    )


@dataclass(frozen=True)
class Port:
    """``width`` counts all bits. An unpacked array has ``ranges``, and its lowest index in the low bits.

    A member of an interface is named ``port.member``. ``lane_bits`` is the width of an array's elements.
    ``counts_up`` says that element 0 of a packed array is in the high bits. ``inverted`` is active low.
    """

    name: str
    width: int
    is_input: bool
    ranges: tuple[tuple[int, int], ...] = ()
    signed: bool = False
    lane_bits: int | None = None
    counts_up: bool = False
    inverted: bool = False

    def __str__(self) -> str:
        return "!" * self.inverted + self.name


@dataclass(frozen=True)
class Interface:
    """An interface port: the interface's name, and its own inputs, such as a clock."""

    definition: str
    inputs: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Module:
    """``sources`` are in an order that compiles. ``text`` is all that they hold and include.

    ``is_verilog_2005`` says that they use SystemVerilog's keywords as names. ``errors`` are the
    parser's: they are shown only if something else fails too, since a simulator may accept more.
    """

    rtl: Rtl
    sources: Sequence[Path]
    text: str
    ports: Sequence[Port]
    interfaces: Mapping[str, Interface] = field(default_factory=dict)
    is_verilog_2005: bool = False
    errors: str = ""

    @contextmanager
    def blaming_syntax(self) -> Iterator[None]:
        """A syntax error explains any other error inside better than that error's own message does."""
        try:
            yield
        except Macc9Error:
            if self.errors:
                raise Macc9Error(f"the design does not compile:\n{self.errors}") from None
            raise


def nearest(word: str, choices: Iterable[str], kind: str) -> str:
    """The end of a message about an unknown ``word``."""
    names = list(choices)
    lower = {name.lower(): name for name in names}
    if near := get_close_matches(word.lower(), lower, n=1):
        return f"Did you mean {lower[near[0]]}?"
    return (
        f"The {kind} are: {', '.join(names[:30])}{'...' * (len(names) > 30)}"
        if names
        else f"There are no {kind}"
    )


def read_module(rtl: Rtl) -> Module:
    from pyslang import DiagSubsystem, ast

    sources = _in_compile_order(_with_needed_files(rtl))
    if not sources:
        raise Macc9Error("no Verilog file was given. Name the design's files after --rtl")
    compilation, tree = _parse(rtl, sources, is_verilog_2005=False)
    errors, is_old = _errors(tree, tree.diagnostics), False
    if errors:
        old, old_tree = _parse(rtl, sources, is_verilog_2005=True)
        if not _errors(old_tree, old_tree.diagnostics):
            compilation, tree, errors, is_old = old, old_tree, "", True
    manager = tree.sourceManager
    included = [found.buffer.id for found in tree.getIncludeDirectives() if found.buffer]
    paths = dict.fromkeys([*sources, *(Path(manager.getFullPath(buffer)) for buffer in included)])
    text = "\n".join(map(_text, paths))
    with Module(rtl, sources, text, (), errors=errors).blaming_syntax():
        body = _top(compilation, rtl).body
        ports: list[Port] = []
        interfaces = {}
        for symbol in body.portList:
            if symbol.kind == ast.SymbolKind.InterfacePort:
                interfaces[symbol.name], members = _interface(rtl, sources, symbol)
                ports += members
            elif symbol.type.isError:
                found = (
                    d for d in compilation.getAllDiagnostics() if d.code.getSubsystem() != DiagSubsystem.Meta
                )
                raise Macc9Error(f"the type of the port {symbol.name} is not known:\n{_errors(tree, found)}")
            elif symbol.name and symbol.direction != ast.ArgumentDirection.InOut:
                ports.append(_port(symbol.name, symbol.type, symbol.direction == ast.ArgumentDirection.In))
        _check_parameters(rtl.top, body, rtl.overrides())
        for owner in {name.rpartition(".")[0] for name in rtl.parameters} - {"", *interfaces}:
            raise Macc9Error(f"{rtl.top} has no interface port {owner}, so its parameters cannot be set")
    return Module(rtl, sources, text, ports, interfaces, is_old, errors)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _code(path: Path) -> str:
    return re.sub(r"//.*|/\*(?s:.*?)\*/", "", _text(path))


def _with_needed_files(rtl: Rtl) -> list[Path]:
    """A module or package that is used but not given is taken from a file of its name, as simulators do."""
    sources = rtl.sources
    code = "\n".join(map(_code, sources))
    nearby = {
        path.stem: path
        for folder in reversed(rtl.folders)
        for suffix in (".v", ".sv")
        for path in folder.glob(f"*{suffix}")
    }
    while True:
        defined = set(re.findall(r"\b(?:module|interface|package)\s+(?:automatic\s+)?(\w+)", code))
        used = set(re.findall(r"\b(\w+)(?=\s*(?:#\s*\(|::)|(?:\.\w+)?\s+\w+\s*[(\[,)])", code))
        included = set(re.findall(r'`include\s*"(?:[^"]*/)?(\w+)', code))
        needed = [nearby.pop(name) for name in sorted(used - defined - included) if name in nearby]
        if not needed:
            return list(dict.fromkeys(sources))
        sources += needed
        code += "\n".join(["", *map(_code, needed)])


def _in_compile_order(sources: Sequence[Path]) -> list[Path]:
    """Macros and packages come before their users, whatever order a shell pattern gave the files."""
    texts = {path: _code(path) for path in sources}
    shared = [path for path in sources if not re.search(r"\bendmodule\b", texts[path])]
    owners = {
        name: path
        for path in sources
        for name in re.findall(r"^\s*package\s+(\w+)", texts[path], re.MULTILINE)
    }
    needs = {
        path: [
            owners[name]
            for name in re.findall(r"\b(\w+)\s*::", texts[path])
            if owners.get(name, path) != path
        ]
        for path in (*shared, *sources)
    }
    for path in sources:
        if path not in shared and path not in owners.values():
            needs[path] += shared
    try:
        return list(TopologicalSorter({**dict.fromkeys(needs, ()), **needs}).static_order())
    except CycleError:
        return list(sources)


def _parse(
    rtl: Rtl, sources: Sequence[Path], *, is_verilog_2005: bool, interface: tuple[str, str] | None = None
) -> tuple[Any, Any]:
    """With an ``interface``, given as (port, definition), the top is a module that holds only that."""
    from pyslang import Bag, LanguageVersion, SourceManager, TimeScale, ast, parsing, syntax

    preprocessor, options = parsing.PreprocessorOptions(), ast.CompilationOptions()
    preprocessor.predefines = rtl.macros
    preprocessor.additionalIncludePaths = rtl.folders
    if is_verilog_2005:
        preprocessor.languageVersion = LanguageVersion.v1364_2005
    options.topModules = {"macc9_holder" if interface else rtl.top}
    options.paramOverrides = (
        [] if interface else [f"{name}={value}" for name, value in rtl.overrides().items()]
    )
    options.defaultTimeScale = TimeScale.fromString("1ns/1ps")
    flags = ast.CompilationFlags
    options.flags = flags.AllowTopLevelIfacePorts | flags.AllowUseBeforeDeclare | flags.AllowMergingAnsiPorts
    bag, manager = Bag([preprocessor, options]), SourceManager()
    tree = syntax.SyntaxTree.fromFiles([str(path) for path in sources], manager, bag)
    compilation = ast.Compilation(bag)
    compilation.addSyntaxTree(tree)
    if interface:
        values = ", ".join(f".{name}({value})" for name, value in rtl.overrides(interface[0]).items())
        holder = f"module macc9_holder; {interface[1]} #({values}) held(); endmodule"
        compilation.addSyntaxTree(syntax.SyntaxTree.fromText(holder, manager))
    return compilation, tree


def _errors(tree: Any, diagnostics: Iterable[Any]) -> str:
    from pyslang import DiagnosticEngine

    errors = [diagnostic for diagnostic in diagnostics if diagnostic.isError()][:_ERRORS_SHOWN]
    return DiagnosticEngine.reportAll(tree.sourceManager, errors).strip() if errors else ""


def _top(compilation: Any, rtl: Rtl) -> Any:
    if instances := compilation.getRoot().topInstances:
        return instances[0]
    names = [definition.name for definition in compilation.getDefinitions()]
    if rtl.top in names:
        raise Macc9Error(
            f"{rtl.top} has a parameter with no default value. Set it with --parameter NAME=VALUE"
        )
    raise Macc9Error(f"the files have no module {shorten(rtl.top)}. {nearest(rtl.top, names, 'modules')}")


def _check_parameters(owner: str, body: Any, given: Iterable[str]) -> None:
    settable = [parameter.name for parameter in body.parameters if not parameter.isLocalParam]
    for name in given:
        if name not in settable:
            raise Macc9Error(
                f"{owner} has no parameter {name} that can be set. {nearest(name, settable, 'parameters')}"
            )


def _interface(rtl: Rtl, sources: Sequence[Path], symbol: Any) -> tuple[Interface, list[Port]]:
    from pyslang import ast

    if symbol.interfaceDef is None or not symbol.modport:
        raise Macc9Error(
            f"the interface port {symbol.name} has no modport, "
            "so the directions of its signals are not known. "
            "Add one, or wrap the design in a module with plain ports"
        )
    definition = symbol.interfaceDef.name
    compilation, _ = _parse(rtl, sources, is_verilog_2005=False, interface=(symbol.name, definition))
    body = compilation.getRoot().topInstances[0].body.find("held").body
    _check_parameters(definition, body, rtl.overrides(symbol.name))
    own = {port.name: port for port in body.portList if port.direction == ast.ArgumentDirection.In}
    members = {member.name: member for member in body.find(symbol.modport) if hasattr(member, "direction")}
    ports = [
        _port(f"{symbol.name}.{name}", member.type, member.direction == ast.ArgumentDirection.In)
        for name, member in (members | own).items()
    ]
    return Interface(definition, tuple(own)), ports


def _port(name: str, type: Any, is_input: bool) -> Port:
    type, ranges = type.canonicalType, []
    while type.isUnpackedArray and type.hasFixedRange:
        ranges.append((type.fixedRange.left, type.fixedRange.right))
        type = type.arrayElementType.canonicalType
    if not type.isIntegral:
        raise Macc9Error(f"the port {name} has the type {type}, which is not made of bits. Wrap the design")
    width = type.bitWidth * math.prod(abs(left - right) + 1 for left, right in ranges)
    if width > MAX_PORT_BITS:
        raise Macc9Error(f"the port {name} has {width:,} bits, and the limit is {MAX_PORT_BITS:,}")
    lane = type
    while lane.isPackedArray and lane.arrayElementType.bitWidth > 1:
        lane = lane.arrayElementType.canonicalType
    counts_up = lane.bitWidth < type.bitWidth and type.fixedRange.left < type.fixedRange.right
    lane_bits = lane.bitWidth if lane.bitWidth < width else None
    return Port(name, width, is_input, tuple(ranges), type.isSigned, lane_bits, counts_up)
