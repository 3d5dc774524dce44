"""The comment above each top module: its configuration, its ports and its latency."""

import textwrap
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from amaranth.lib import data, wiring

from ..circuits.accelerator.core import Accelerator
from ..circuits.engine.core import Engine
from ..circuits.library import port_names
from ..circuits.pe import FixedPE, FixedPEPair, FloatPE
from ..spec import EngineConfig
from ..spec.command import command_layout, record_layout
from ..spec.descriptor import descriptor_words
from ..spec.registers import VERSION, Register
from .module import COLUMNS

__all__ = ["accelerator_header", "engine_header", "pe_header"]

_TEXT_COLUMNS = COLUMNS - len("// ")
_CLOCK = ("clk", "in", "1", "Clock, rising edge")


def pe_header(pe: FloatPE | FixedPE | FixedPEPair) -> str:
    settings = [("products", f"{18 if isinstance(pe, FixedPEPair) else 9} a clock")]
    if isinstance(pe, FloatPE):
        title = "o = (((carry + x_0*w_0) + x_1*w_1) + ...) + x_8*w_8"
        settings.append(("formats", "float32 (IEEE binary32), rounded to nearest even after every operation"))
        ports = {
            "x_*": "Pixels, as bit patterns",
            "w_*": "Weights, as bit patterns",
            "skip": "Bit t leaves tap t out of the sum",
            "carry": "Where the sum starts: +0, or the o of the previous nine taps",
            "o": "The sum",
        }
    else:
        title = "o = x_0*w_0 + ... + x_8*w_8"
        if isinstance(pe, FixedPEPair):
            title = "o_n = x_0*w_n_0 + ... + x_8*w_n_8, for n of 0 and 1"
        settings.append(("formats", str(pe.arithmetic)))
        ports = {"x_*": "Pixels, signed", "w_*": "Weights, signed", "o*": "The sum, signed"}
    return _sections(
        f"A nine-way processing element (PE): {title}",
        _table("Configuration", settings),
        _table("Ports", [_CLOCK, ("rst", "in", "1", "Not used"), *_ports(pe, ports)]),
        _paragraph("Latency", f"{pe.latency} clocks. It takes new inputs at every clock, with no handshake."),
    )


def engine_header(engine: Engine) -> str:
    config = engine.config
    streams = {
        "jobs": "One command for each job",
        "i": "Input: for each channel in turn, a run of beats of its plane",
        "weights": "For each pass [filter][lane][tap], then a record for each filter",
        "o": "Output: for each channel in turn, the beats of the tile",
    }
    ports: dict[str, str] = {}
    for name, meaning in streams.items():
        ports |= {f"{name}_payload": meaning, f"{name}_valid": "", f"{name}_ready": ""}
    reset = ("rst", "in", "1", "Synchronous reset, active high")
    return _sections(
        "An engine for convolutions and max pools. docs/hardware.md of macc9 explains it.",
        _table("Configuration", _engine_settings(config)),
        _table(
            "Ports. A payload moves at a clock where valid and ready are both high.",
            [_CLOCK, reset, *_ports(engine, ports)],
        ),
        _paragraph("Fields of a command", _fields(command_layout(config))),
        _paragraph("Fields of a filter's record", _fields(record_layout(config))),
        _paragraph(
            "Latency",
            "It depends on the job. A job is a series of passes, and a pass takes a clock for each pixel of "
            f"its tile, but at least {config.shortest_pass(weights=True)} clocks "
            f"({config.shortest_pass(weights=False)} for a pool). Outputs start after the last pass, and "
            f"leave at {config.finishers} a clock while the next job computes. Any stream may stall.",
        ),
    )


def accelerator_header(core: Accelerator) -> str:
    config = core.config
    settings = [
        *_engine_settings(config.engine),
        ("descriptors", f"{descriptor_words(config)} words of 64 bits, version {VERSION}"),
        ("build", f"0x{config.signature:08x}, in the register BUILD. A memory image must have the same."),
    ]
    master = "AXI4 master: 64 bits of data, 32 of address, 2 of ID"
    buses = {"m_axi_*": master}
    if config.buses == 2:
        buses = {
            "m0_axi_*": f"{master}. Reads and writes tensors.",
            "m1_axi_*": "The same. Reads descriptors and weights, and never writes.",
        }
    ports = {
        "aclk": "Clock, rising edge",
        "aresetn": "Synchronous reset, active low",
        "s_axi_*": "AXI4-Lite slave for the registers: 32 bits of data, 8 of address",
        **buses,
        "irq": "High from the end of a run until software clears it",
        "layer": "The index of the running layer. It may stay open.",
    }
    return _sections(
        "An accelerator that runs a network from memory. docs/accelerator.md of macc9 explains it.",
        _table("Configuration", settings),
        _table("Ports", _ports(core, ports)),
        _paragraph("Registers", ", ".join(f"{each.name}=0x{each:02X}" for each in Register)),
        _paragraph(
            "Latency",
            "A run takes as long as its network needs: `macc9 info` predicts the clocks, and the register "
            "CYCLES counts them. A register answers a read or a write 2 clocks after it is offered.",
        ),
    )


def _engine_settings(config: EngineConfig) -> list[tuple[str, str]]:
    outputs = f", {config.output} outputs" if config.output else ""
    pairs = ", in pairs that share their multipliers" if config.paired else ""
    return [
        ("formats", f"{config.arithmetic}{outputs}"),
        ("pes", f"{config.pes} of nine taps{pairs}: {config.multipliers} products a clock"),
        ("lanes", f"{config.lanes}, so a job has up to {config.filters} filters"),
        ("tile", f"{config.tile} output pixels in a job, at most"),
        ("line", f"{config.line} values in each half of a line buffer"),
        ("beats", f"{config.beat_bits} bits: {config.beat_values} values, the first in the lowest bits"),
        ("finishers", str(config.finishers)),
        *([("units", ", ".join(config.unit_names))] if config.unit_names else []),
    ]


def _ports(component: wiring.Component, meanings: dict[str, str]) -> list[tuple[str, ...]]:
    """A row for each pattern of names. A bus, whose signals differ, has no one direction and width."""
    ports = port_names(component)
    rows: list[tuple[str, ...]] = []
    for pattern, meaning in meanings.items():
        names = [name for name in ports if fnmatchcase(name, pattern)]
        kinds = {("in" if ports[name][0] == wiring.In else "out", str(len(ports[name][1]))) for name in names}
        label = " to ".join(dict.fromkeys([names[0], names[-1]]))
        rows.append((label, *kinds.pop(), meaning) if len(kinds) == 1 else (pattern, "", "", meaning))
    return rows


def _fields(layout: data.StructLayout) -> str:
    return ", ".join(f"{name}[{field.offset + field.width - 1}:{field.offset}]" for name, field in layout)


def _sections(*sections: str) -> str:
    return "\n\n".join(sections)


def _paragraph(title: str, text: str) -> str:
    return f"{title}\n{textwrap.fill(text, _TEXT_COLUMNS, initial_indent='  ', subsequent_indent='  ')}"


def _table(title: str, rows: Sequence[Iterable[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([title, *("  " + "  ".join(map(str.ljust, row, widths)) for row in rows)])
