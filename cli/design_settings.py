"""The flags that describe a user's design. Importing this file must stay cheap."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from .help_groups import group
from .paths import FILE, FILE_OR_FOLDER
from .verdict import passed_as

_PACKING = ("layout", "pack", "width", "lane_order", "byte_order")
_LISTS = ("data", "clock", "reset", "skip", "values")


@dataclass(frozen=True)
class DesignChoice:
    rtl: Sequence[Path]
    top: str | None
    settings: Path | None
    parameters: Sequence[str]
    defines: Sequence[str]
    include: Sequence[Path]
    clock: Sequence[str]
    reset: Sequence[str]
    tie: Sequence[str]
    loads: Sequence[str]
    writes: Sequence[str]
    skip: Sequence[str]
    assignments: Sequence[str]
    layout: str | None
    pack: int | None
    width: int | None
    lane_order: str | None
    byte_order: str | None

    def table(self) -> dict[str, Any]:
        """The settings file, with the flags over it."""
        from ..sim.verification.ports.settings import merged, read_settings

        packing = {key: value for key in _PACKING if (value := getattr(self, key)) is not None}
        writes = [
            [_number(one, "--write") for one in _pair(text, "--write", "0x10=3")] for text in self.writes
        ]
        loads = (_pair(text, "--load", "s_weights=weights,bias") for text in self.loads)
        flags = {
            **{key: list(getattr(self, key)) for key in ("rtl", "include", "clock", "reset")},
            "top": self.top,
            "parameters": dict(_pair(text, "--parameter", "WIDTH=28") for text in self.parameters),
            "defines": dict(
                _pair(text if "=" in text else f"{text}=1", "--define", "SIMULATION") for text in self.defines
            ),
            "tie": {
                name: _number(value, "--tie")
                for name, value in (_pair(text, "--tie", "enable=1") for text in self.tie)
            },
            "skip": [word.strip() for text in self.skip for word in text.split(",")],
            "load": [{"port": port, "values": values.split(",")} for port, values in loads],
            "registers": writes and {"writes": writes},
            "input": packing,
            "output": packing,
        }
        table = merged(
            read_settings(self.settings) if self.settings else {},
            {key: one for key, one in flags.items() if one},
        )
        for text in self.assignments:
            key, value = _pair(text, "--set", "input.valid=de_i")
            *tables, last = key.split(".", 1)
            change: dict[str, Any] = {last: _value(value, is_list=last in _LISTS)}
            table = merged(table, {tables[0]: change} if tables else change)
        return table


def _pair(text: str, flag: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise click.UsageError(f"{flag} {text}: write it with an equals sign, as in {flag} {example}")
    return name.strip(), value.strip()


def _number(text: str, flag: str) -> int:
    """As C or Verilog writes it."""
    sized = re.fullmatch(r"\d*'s?([bodh])(\w+)", text.lower())
    try:
        if sized:
            return int(sized[2], {"b": 2, "o": 8, "d": 10, "h": 16}[sized[1]])
        return int(text, 10 if text.isdecimal() else 0)
    except ValueError:
        raise click.UsageError(f"{flag}: {text!r:.40} is not a number such as 3, 0x1f or 8'hff") from None


def _value(text: str, *, is_list: bool) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return [word.strip() for word in text.split(",")] if is_list else text


def _repeated(*names: str, metavar: str, help: str, **more: Any) -> Any:
    return click.option(*names, multiple=True, metavar=metavar, help=help, **more)


design_options = passed_as(
    "design",
    DesignChoice,
    group(
        "Your design",
        _repeated(
            "--rtl",
            type=FILE_OR_FOLDER,
            metavar="FILE...",
            help="Verilog and SystemVerilog files, or their folder.",
        ),
        click.option(
            "--top", metavar="MODULE", help="The module to verify. Without --rtl, `engine` means macc9's own."
        ),
        _repeated(
            "--parameter",
            "--param",
            "-P",
            "-G",
            "parameters",
            metavar="NAME=VALUE",
            help="A parameter of the top module.",
        ),
        _repeated("--define", "-D", "defines", metavar="NAME[=VALUE]", help="Define a Verilog macro."),
        _repeated(
            "--include",
            "-I",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            metavar="FOLDER",
            help="Where `include and $readmemh files are.",
        ),
        click.option(
            "--settings", type=FILE, metavar="FILE.toml", help="Read these options, and more, from a file."
        ),
        _repeated(
            "--set",
            "assignments",
            metavar="KEY=VALUE",
            help="Set any key of that file, such as input.valid=de_i.",
        ),
    ),
    group(
        "Its ports and tests",
        _repeated("--clock", metavar="PORT", help="The clock.  [default: by its name]"),
        _repeated(
            "--reset",
            metavar="PORT",
            help="The reset: PORT, '!PORT' if it is active low, or none.  [default: by its name]",
        ),
        _repeated("--tie", metavar="PORT=VALUE", help="Hold an input constant. PORT may have a * in it."),
        _repeated(
            "--load",
            "loads",
            metavar="PORT=VALUES",
            help="Before the frames, send weights, bias or a file to a port.",
        ),
        _repeated("--write", "writes", metavar="ADDRESS=VALUE", help="Before the frames, write a register."),
        _repeated(
            "--skip",
            metavar="TEST",
            help="Leave out a test: gaps, back-pressure, back-to-back, frames, reset, handshake or framing.",
        ),
    ),
    group(
        "How values are packed in a beat",
        click.option(
            "--layout",
            metavar="ORDER",
            help="The order of values in both streams, as for dumps.  [default: hwc]",
        ),
        click.option(
            "--pack", type=int, metavar="N", help="Values in each beat.  [default: by the port's width]"
        ),
        click.option("--width", type=int, metavar="BITS", help="The bits of a beat that each value takes."),
        click.option(
            "--lane-order",
            type=click.Choice(("lsb", "msb"), case_sensitive=False),
            help="The end of a beat that holds its first value.  [default: lsb]",
        ),
        click.option(
            "--byte-order",
            type=click.Choice(("little", "big"), case_sensitive=False),
            help="The order of bytes in a value.  [default: little]",
        ),
    ),
)
