"""What a user can say about a design: in a TOML file, in flags, or as a dictionary."""

import tomllib
import types
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from ....golden.errors import Macc9Error, errors_at
from ....golden.files import read_text
from ...streams.rtl import nearest

VERSION = 1
Skippable = Literal["gaps", "back-pressure", "back-to-back", "frames", "reset", "handshake", "framing"]
Table = TypeVar("Table")

_RANGES = {
    "pack": (1, 1 << 20),
    "width": (1, 64),
    "flush": (0, 1 << 24),
    "latency": (0, 255),
    "reset_clocks": (1, 1 << 24),
    "reset_wait": (0, 1 << 24),
    "frame_gap": (0, 1 << 24),
    "patience": (16, 1 << 30),
}


@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """Ports by role, and how values are packed. ``none`` is no port, and ``!name`` is active low."""

    port: str | None = None
    tensor: str | None = None
    data: tuple[str, ...] | None = None
    valid: str | None = None
    ready: str | None = None
    last: str | None = None
    first: str | None = None
    keep: str | None = None
    address: str | None = None
    enable: str | None = None
    layout: str | None = None
    pack: int | None = None
    width: int | None = None
    lane_order: Literal["lsb", "msb"] | None = None
    byte_order: Literal["little", "big"] | None = None
    last_marks: Literal["frame", "row"] | None = None
    flush: int = 0


@dataclass(frozen=True, kw_only=True)
class LoadSettings(StreamSettings):
    """``values`` are the model's tables, such as ``weights`` or ``conv1.bias``, or files of beats."""

    values: tuple[str, ...] = ()
    each_frame: bool = False


@dataclass(frozen=True, kw_only=True)
class RegisterSettings(StreamSettings):
    writes: tuple[tuple[int, ...], ...] = ()
    each_frame: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/verify.md explains each key."""

    rtl: tuple[str, ...] = ()
    top: str | None = None
    include: tuple[str, ...] = ()
    parameters: Mapping[str, int | float | str | bool] = field(default_factory=dict)
    defines: Mapping[str, int | float | str | bool] = field(default_factory=dict)
    clock: tuple[str, ...] | None = None
    reset: tuple[str, ...] | None = None
    reset_level: Literal["low", "high"] | None = None
    reset_clocks: int = 2
    reset_wait: int | None = None
    start: str | None = None
    done: str | None = None
    idle: str | None = None
    start_comes: Literal["before", "with", "after"] | None = None
    hold_start: bool | None = None
    latency: int | None = None
    frame_gap: int | None = None
    patience: int | None = None
    skip: tuple[Skippable, ...] = ()
    tie: Mapping[str, int] = field(default_factory=dict)
    input: tuple[StreamSettings, ...] = ()
    output: tuple[StreamSettings, ...] = ()
    load: tuple[LoadSettings, ...] = ()
    registers: RegisterSettings = field(default_factory=RegisterSettings)

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "Settings":
        settings = _build(cls, table, "")
        if any(len(write) != 2 for write in settings.registers.writes):
            raise Macc9Error("registers.writes: each write must be a pair [address, value]")
        return settings


def read_settings(path: Path) -> dict[str, Any]:
    """The file's table, checked. Its paths are relative to the file."""
    with errors_at(path):
        try:
            table = tomllib.loads(read_text(path, "settings"))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise Macc9Error(f"this is not valid TOML: {error}") from None
        if (version := table.pop("version", VERSION)) != VERSION:
            raise Macc9Error(f"this macc9 reads settings of version {VERSION}, and the file has {version!r}")
        settings = Settings.of(table)
    for key in ("rtl", "include"):
        table[key] = [str(path.parent / name) for name in getattr(settings, key)]
    table["load"] = _as_list(table.get("load", []))
    for load, checked in zip(table["load"], settings.load, strict=True):
        load["values"] = [
            str(path.parent / name) if (path.parent / name).is_file() else name for name in checked.values
        ]
    return table


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """``over`` wins. A table changes the table under it, or each table of a list."""
    result = dict(base)
    for key, value in over.items():
        old = result.get(key)
        if isinstance(value, Mapping) and isinstance(old, Mapping):
            value = merged(old, value)
        elif isinstance(value, Mapping) and isinstance(old, list) and old:
            value = [merged(one, value) for one in old]
        elif key in ("include", "skip", "load") and old:
            value = [*_as_list(value), *_as_list(old)]
        result[key] = value
    return result


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _build(kind: type[Table], table: Mapping[str, Any], prefix: str) -> Table:
    hints, values = get_type_hints(kind), {}
    known = [one.name for one in fields(kind)]  # type: ignore[arg-type]
    for given, value in table.items():
        key = str(given).lower().replace("-", "_")
        if key not in known:
            raise Macc9Error(f"{prefix}{given} is not a setting. {nearest(key, known, 'settings')}")
        values[key] = _convert(hints[key], value, prefix + key)
        least, most = _RANGES.get(key, (None, None))
        if least is not None and not least <= values[key] <= most:
            raise Macc9Error(f"{prefix}{key} must be from {least} to {most:,}, but it is {value}")
    return kind(**values)


def _convert(hint: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType) and type(None) in arguments:
        return _convert(arguments[0], value, key)
    if origin is tuple:
        return tuple(_convert(arguments[0], one, key) for one in _as_list(value))
    if origin is Literal:
        if (word := str(value).lower().replace("_", "-")) in arguments:
            return word
        raise Macc9Error(f"{key} must be one of {', '.join(arguments)}, but it is {value!r:.40}")
    if origin is Mapping or is_dataclass(hint):
        if not isinstance(value, Mapping):
            raise Macc9Error(f"{key} must be a table of names and values, but it is {value!r:.40}")
        if origin is Mapping:
            return {name: _convert(arguments[1], one, f"{key}.{name}") for name, one in value.items()}
        return _build(hint, value, f"{key}.")
    if hasattr(value, "__fspath__") or hasattr(value, "item"):
        value = value.item() if hasattr(value, "item") else str(value)
    if not isinstance(value, hint):
        wanted = {int: "a whole number", bool: "true or false", str: "text"}.get(hint, "a number or text")
        raise Macc9Error(f"{key} must be {wanted}, but it is {value!r:.40}")
    return value
