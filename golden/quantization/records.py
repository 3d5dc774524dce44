"""A network as JSON values and a list of arrays.

Any frozen dataclass of the packages below is stored field by field, so a new operation needs no
code here. The names of classes and fields are therefore part of the file format: a new field needs
a default, and none may be renamed. Nothing is unpickled, and no other class can be named.
"""

import dataclasses
import importlib
import pkgutil
from collections.abc import Mapping
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..errors import Macc9Error, shorten
from ..network import Array

__all__ = ["known_classes", "pack", "unpack"]

PACKAGES = ("network", "layers", "detection", "formats", "quantization", "integer")
_SCALARS: dict[Any, Any] = {float: int | float | np.float32, bool: int}


def pack(value: Any, arrays: list[Array]) -> Any:
    """Arrays are appended to ``arrays``, and named by their place in it."""
    if isinstance(value, Enum) or dataclasses.is_dataclass(value):
        name = type(value).__name__
        if known_classes().get(name) is not type(value):
            raise Macc9Error(f"expected only macc9's own operations in a model to save, found {name}")
        if isinstance(value, Enum):
            return {"class": name, "value": value.value}
        fields = {field: pack(getattr(value, field), arrays) for field in _field_types(name)}
        return {"class": name, "fields": fields}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    if isinstance(value, tuple | list):
        return [pack(item, arrays) for item in value]
    if isinstance(value, np.float32):
        return {"float32": value.item()}
    return value.item() if isinstance(value, np.generic) else value


def unpack(value: Any, arrays: Mapping[str, Array]) -> Any:
    """Undo :func:`pack`. A field that is not of its declared type raises ``TypeError``."""
    match value:
        case list():
            return tuple(unpack(item, arrays) for item in value)
        case {"array": name}:
            return arrays[name]
        case {"float32": float(number)}:
            return np.float32(number)
        case {"class": name} if name not in known_classes():
            raise Macc9Error(
                f"expected operations that this macc9 knows, found {shorten(str(name))}; upgrade it"
            )
        case {"class": name, "value": member} if issubclass(known_classes()[name], Enum):
            return known_classes()[name](member)
        case {"class": name, "fields": dict(fields)}:
            return _build(name, {key: unpack(item, arrays) for key, item in fields.items()})
        case dict():
            raise ValueError("an entry of no known kind")
    return value


def _build(name: str, fields: dict[str, Any]) -> Any:
    types = _field_types(name)
    for key, value in fields.items():
        if key not in types:
            raise Macc9Error(
                f"expected settings of {name} that this macc9 knows, found {shorten(key)}; upgrade it"
            )
        if not _is_a(value, types[key]):
            raise TypeError(f"{name}.{key} has the wrong type")
    return known_classes()[name](**fields)


def _is_a(value: Any, declared: Any) -> bool:
    origin, parts = get_origin(declared), get_args(declared)
    if origin in (Union, UnionType):
        return any(_is_a(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is tuple and isinstance(value, tuple):
        each = parts[:1] * len(value) if parts[-1] is Ellipsis else parts
        return len(each) == len(value) and all(map(_is_a, value, each))
    if declared == Array:
        return isinstance(value, np.ndarray) and value.dtype.kind in "if" and value.dtype.isnative
    return isinstance(value, _SCALARS.get(declared, origin or declared))


@cache
def _field_types(name: str) -> dict[str, Any]:
    kind = known_classes()[name]
    declared = get_type_hints(kind)
    return {field.name: declared[field.name] for field in dataclasses.fields(kind) if field.init}


@cache
def known_classes() -> dict[str, type]:
    from ..geometry import Window

    known: dict[str, type] = {"Window": Window}
    for name in PACKAGES:
        package = importlib.import_module(f"..{name}", __package__)
        for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            for value in vars(importlib.import_module(entry.name)).values():
                own = isinstance(value, type) and value.__module__ == entry.name
                if own and (dataclasses.is_dataclass(value) or issubclass(value, Enum)):
                    known[value.__name__] = value
    return known
