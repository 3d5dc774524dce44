"""A network as JSON values and a list of arrays, by the names of ``schema``. Nothing is unpickled."""

from collections.abc import Mapping
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ...errors import Macc9Error, shorten
from ...formats import FixedFormat, parse_format
from ...network import Array
from .schema import RECORDS

_NAMES = {record.python: name for name, record in RECORDS.items()}
_SCALARS: dict[Any, Any] = {float: int | float | np.float32, bool: int}


def pack(value: Any, arrays: list[Array]) -> Any:
    """Arrays are appended to ``arrays``, and named by their place in it."""
    if name := _NAMES.get(type(value)):
        held = {key: getattr(value, attribute) for key, attribute in RECORDS[name].attributes.items()}
        return {"type": name} | {key: pack(item, arrays) for key, item in held.items()}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    if isinstance(value, np.generic):
        return {"float32": value.item()} if value.dtype == np.float32 else value.item()
    match value:
        case FixedFormat():
            return {"format": str(value)}
        case Enum():
            return value.value
        case tuple() | list():
            return [pack(item, arrays) for item in value]
        case None | int() | float() | str():
            return value
    raise Macc9Error(
        f"an .m9 file cannot hold a {type(value).__name__}. "
        "Give this operation or step a row in golden/readers/m9/schema.py"
    )


def unpack(value: Any, arrays: Mapping[str, Array]) -> Any:
    """Undo :func:`pack`."""
    match value:
        case list():
            return tuple(unpack(item, arrays) for item in value)
        case {"type": name, **fields}:
            return build(name, {str(key): unpack(item, arrays) for key, item in fields.items()})
        case {"array": name}:
            return arrays[name]
        case {"float32": float(number)}:
            return np.float32(number)
        case {"format": str(name)}:
            return parse_format(name)
        case dict():
            raise ValueError("an entry of no known kind")
    return value


def build(name: str, fields: Mapping[str, Any]) -> Any:
    """The record of that type. A field that is not of its declared type raises ``TypeError``."""
    if name not in RECORDS:
        raise Macc9Error(f"this macc9 does not know the operation {shorten(str(name))}; upgrade it")
    record, arguments = RECORDS[name], {}
    for key, value in fields.items():
        if key not in record.attributes:
            raise Macc9Error(f"this macc9 does not know the setting {shorten(key)} of {name}; upgrade it")
        declared = _declared_types(name)[record.attributes[key]]
        if isinstance(declared, type) and issubclass(declared, Enum):
            value = declared(value)
        if not is_a(value, declared):
            raise TypeError(f"{name}.{key} has the wrong type")
        arguments[record.attributes[key]] = value
    return record.python(**arguments)


def is_a(value: Any, declared: Any) -> bool:
    origin, parts = get_origin(declared), get_args(declared)
    if origin in (Union, UnionType):
        return any(is_a(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is tuple and isinstance(value, tuple):
        each = parts[:1] * len(value) if parts[-1] is Ellipsis else parts
        return len(each) == len(value) and all(map(is_a, value, each))
    if declared == Array:
        return isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.dtype.isnative
    return isinstance(value, _SCALARS.get(declared, origin or declared))


@cache
def _declared_types(name: str) -> dict[str, Any]:
    return get_type_hints(RECORDS[name].python)
