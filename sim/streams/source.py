"""The bench's SystemVerilog, for one design and its wiring."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

import jinja2

from .rtl import Module, Port
from .traffic import CLOCK_NS, NEVER, Fault
from .wiring import Stream, Wiring

TOP = "macc9_bench"
FOLDER = "macc9-bench"
"""Where the bench's own files are, inside the folder in which it runs."""
MARK = "macc9-bench:"
FAULTS: tuple[Fault, ...] = get_args(Fault)
MAX_MEMORY_WORDS = 1 << 22

# The order of the numbers in the plan, and in the bench's report.
SEGMENT_NUMBERS = (
    *("frames", "spacing", "cut", "reset_clocks", "wait_clocks"),
    *("linger", "patience", "latency", "strict", "bounded"),
)
STREAM_NUMBERS = (
    "beats",
    "offset",
    "stage",
    "until",
    "share",
    "burst",
    "start",
    "stop",
    "seed",
    "after_valid",
    "rests",
)
REPORTED = ("count", "first", "last", "waited", "waited_at_end", "gaps")


def memory_depth(stream: Stream) -> int:
    return min(1 << max(access.address.width for access in stream.accesses), MAX_MEMORY_WORDS)


def bench_source(module: Module, wiring: Wiring, *, is_verilator: bool, traces: bool) -> str:
    nets = {port.name: f"p{number}" for number, port in enumerate(module.ports)}

    def lanes(
        stream: Stream, fields: Mapping[str, Sequence[Port]] | None = None
    ) -> Iterator[tuple[Port, int]]:
        for name, place in stream.places.items():
            low = 8 * place.start
            for port in (fields or stream.fields)[name]:
                yield port, low
                low += port.width

    def payload(stream: Stream, fields: Mapping[str, Sequence[Port]]) -> str:
        parts, end = [], 0
        for port, low in lanes(stream, fields):
            parts += [f"{low - end}'d0"] * (low > end) + [nets[port.name]]
            end = low + port.width
        spare = (8 * stream.beat_bytes or 8) - end
        return "{" + ", ".join(reversed(parts + [f"{spare}'d0"] * (spare > 0))) + "}"

    template = Path(__file__).with_name("bench.sv.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(template).render(
        wiring=wiring,
        streams=list(wiring.streams),
        ports=module.ports,
        instances="\n".join(_instances(module, nets)),
        net=lambda port: nets[port.name],
        id=lambda stream: f"s{wiring.streams.index(stream)}",
        lanes=lanes,
        payload=payload,
        depth=memory_depth,
        is_verilator=is_verilator,
        traces=traces,
        faults=FAULTS,
        segment_numbers=SEGMENT_NUMBERS,
        stream_numbers=STREAM_NUMBERS,
        reported=REPORTED,
        counters=(*REPORTED, "beat", "frame"),
        folder=FOLDER,
        mark=MARK,
        never=NEVER,
        half_period=CLOCK_NS // 2,
    )


def _instance(module: str, name: str, parameters: Mapping[str, str], ports: Mapping[str, str]) -> str:
    """Names are escaped, so that any name is only a name."""
    values, connections = (
        ", ".join(f".\\{key} ({value})" for key, value in pairs.items()) for pairs in (parameters, ports)
    )
    return f"  \\{module} {f'#({values}) ' if values else ''}{name} ({connections});"


def _instances(module: Module, nets: Mapping[str, str]) -> Iterator[str]:
    """The design and its interfaces, joined to one flat net for each port."""
    connections = {}
    for number, (name, interface) in enumerate(module.interfaces.items()):
        connections[name] = f"bus{number}"
        inputs = {own: nets[f"{name}.{own}"] for own in interface.inputs}
        yield _instance(interface.definition, connections[name], module.rtl.overrides(name), inputs)
    for port in module.ports:
        net, (owner, _, member) = nets[port.name], port.name.partition(".")
        if owner in module.interfaces:
            if member not in module.interfaces[owner].inputs:
                yield from _joined(port, net, f"{connections[owner]}.\\{member} ")
        elif port.ranges:
            connections[port.name] = f"{net}_array"
            ranges = "".join(f"[{left}:{right}]" for left, right in port.ranges)
            bits = port.width // len(_indices(port))
            yield f"  wire {'signed ' * port.signed}[{bits - 1}:0] {net}_array {ranges};"
            yield from _joined(port, net, f"{net}_array")
        else:
            connections[port.name] = net
    yield "  /* verilator tracing_on */"
    yield _instance(module.rtl.top, "dut", module.rtl.overrides(), connections)
    yield "  /* verilator tracing_off */"


def _indices(port: Port) -> list[tuple[int, ...]]:
    return list(itertools.product(*(range(min(ends), max(ends) + 1) for ends in port.ranges)))


def _joined(port: Port, net: str, signal: str) -> Iterator[str]:
    indices = _indices(port)
    bits = port.width // len(indices)
    for number, index in enumerate(indices):
        flat, element = f"{net}[{number * bits} +: {bits}]", signal + "".join(f"[{at}]" for at in index)
        yield f"  assign {element} = {flat};" if port.is_input else f"  assign {flat} = {element};"
