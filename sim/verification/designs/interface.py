"""What was found among a design's ports, in words."""

from collections.abc import Iterator

from ....golden.errors import brief_names
from ...streams import Stream
from ..design import Design
from ..ports.axi_lite import REGISTERS, WRITE_ADDRESS, WRITE_RESPONSE
from ..ports.control import DONE, START
from ..ports.detection import read_requests
from .questions import is_pipeline


def describe_interface(design: Design) -> list[tuple[str, str]]:
    return list(_lines(design))


def _lines(design: Design) -> Iterator[tuple[str, str]]:
    wiring = design.bench.wiring
    yield "clock", ", ".join(port.name for port in wiring.clocks) or "none"
    yield (
        "reset",
        ", ".join(f"{port.name}, active {'low' if port.inverted else 'high'}" for port in wiring.resets)
        or "none",
    )
    for name in (START, DONE):
        if name in wiring:
            stream = wiring[name]
            more = [f"held until {port}" for port in stream.ready] + [
                f"given when {port}" for port in stream.idle
            ]
            yield name, ", ".join([*map(str, stream.valid), *more])
    linked = {link.packing.stream.name: link for link in design.links}
    for stream in wiring.streams:
        when = "after each reset" if stream.once else "in each frame"
        if link := linked.get(stream.name):
            label = getattr(link.tensor, "label", None)
            tensor = "the model's input" if label is None else brief_names(f"the output of layer {label}")
            yield (
                "input" if stream.is_input else "output",
                f"{_ports(design, stream)}\n{tensor}: {link.packing.description}",
            )
        elif stream.name == REGISTERS:
            yield "registers", f"{_ports(design, stream)}\n{design.fixed[stream.name].count:,} writes {when}"
        elif stream.fields and stream.name not in (
            WRITE_ADDRESS,
            WRITE_RESPONSE,
            *map(read_requests, wiring.streams),
        ):
            yield "load", f"{_ports(design, stream)}\n{design.fixed[stream.name].count:,} beats {when}"
    if wiring.ties:
        yield (
            "tied",
            ", ".join(
                f"{name}={value}" if value != -1 else f"{name}=all ones"
                for name, value in wiring.ties.items()
            ),
        )
    used = {port.name for stream in wiring.streams for port in stream.ports}
    if unused := [
        port.name for port in design.bench.module.ports if not port.is_input and port.name not in used
    ]:
        yield "not checked", ", ".join(unused)


def _ports(design: Design, stream: Stream) -> str:
    data = stream.fields["data"]
    names = ", ".join(map(str, data)) if len(data) < 4 else f"{data[0]} to {data[-1]}"
    parts = [f"{names} ({stream.data_bits} bits)"]
    latency = f"read in {design.timing.latency} clock{'s' * (design.timing.latency != 1)}"
    if stream.kind == "memory":
        others = [port.name for port in stream.ports if port not in data]
        return f"{parts[0]}, a memory with {', '.join(others)}" + f", {latency}" * stream.is_input
    if is_pipeline(stream):
        parts.append(f"no valid, {latency.removeprefix('read in ')} after the input")
    elif stream.follows == read_requests(stream):
        parts.append(f"at {design.bench.wiring[stream.follows].fields['data'][0]} after done, {latency}")
    roles = {"valid": stream.valid, "ready": stream.ready} | {
        role: ports for role, ports in stream.fields.items() if role != "data"
    }
    parts += [f"{role} {' and '.join(map(str, ports))}" for role, ports in roles.items() if ports]
    parts += [f"a frame starts when {port}" for port in stream.idle]
    return ", ".join(parts + ["no valid"] * (stream.is_input and not stream.valid))
