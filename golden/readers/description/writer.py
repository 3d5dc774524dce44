"""Writing an integer network as a description, with its tables in a file beside it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from ...errors import Macc9Error
from ...files import StrPath, atomic_path
from ...formats import Encoding, FixedFormat, Overflow, Rounding
from ...formats.steps import Steps, Table, every_step
from ...integer import IntegerOperation, as_integer, as_integer_convolution
from ...network import Action, Array, Input, Layer, Network, Operation, Preprocessing, Tensor
from ..m9 import save_quantized
from .arithmetic import NAMED_TABLES
from .reader import HWC, VERSION
from .structure import window_keys

MAX_TYPED_IN = 16
_STEPPED_KINDS = ("add", "multiply", "avgpool", "maxpool")


def write_description(network: Network, path: StrPath) -> list[Path]:
    """Gives the files written. Layers that a description cannot state go into an .m9 file of their own."""
    if not network.is_quantized or not network.has_weights:
        raise Macc9Error(
            f"{network.source}: a description holds integers, so add --format, such as --format int8"
        )
    path = Path(path)
    tables_path, stored_path = (path.with_name(f"{path.stem}.{end}") for end in ("tables.npz", "stored.m9"))
    writer, document = _Writer(network, tables_path.name), tomlkit.document()
    document.add(tomlkit.comment(f"Written by macc9 export: {network.numerics}".replace("\n", " ")))
    images = [tensor for tensor in network.tensors.values() if len(tensor.shape) == 4]
    top = {
        "version": VERSION,
        "layout": "hwc" if images and all(tensor.axes == HWC for tensor in images) else None,
        "outputs": list(network.output_names),
        "classes": list(network.class_names),
    }
    document.update({key: value for key, value in top.items() if value})
    document["input"] = _array_of_tables([_input_keys(tensor) for tensor in network.inputs])
    entries = {layer: writer.layer_keys(layer) for layer in network.layers}
    stored = [layer for layer, keys in entries.items() if keys is None]
    document["layer"] = _array_of_tables(
        [
            writer.head(layer) | (keys or {"kind": "stored", "file": stored_path.name})
            for layer, keys in entries.items()
        ]
    )
    with atomic_path(path) as scratch, atomic_path(tables_path) as tables_scratch:
        scratch.write_text(tomlkit.dumps(document), encoding="utf-8")
        np.savez(tables_scratch, **writer.arrays)  # type: ignore[arg-type]
        if stored:
            save_quantized(_only(network, stored), stored_path)
    return [path, tables_path, *[stored_path] * bool(stored)]


def _only(network: Network, layers: list[Layer]) -> Network:
    """These layers, with whatever else they read as inputs."""
    names = dict.fromkeys(name for layer in layers for name in layer.inputs).keys() - {
        layer.name for layer in layers
    }
    sources = (tensor for tensor in network.tensors.values() if tensor.name in names)
    return Network(
        inputs=tuple(Input(name=one.name, shape=one.shape, encoding=one.encoding) for one in sources),
        layers=tuple(replace(layer, index=index, hidden=()) for index, layer in enumerate(layers)),
        numerics=network.numerics,
    )


def _array_of_tables(entries: list[dict[str, Any]]) -> Any:
    def inline(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        table = tomlkit.inline_table()
        table.update({key: inline(item) for key, item in value.items()})
        return table

    tables = tomlkit.aot()
    for keys in entries:
        table = tomlkit.table()
        for key, value in keys.items():
            for name, item in value.items() if key == "tables" else [(None, value)]:
                table.add(tomlkit.key([key, name]) if name else key, inline(item))
        tables.append(table)
    return tables


def _type_keys(encoding: Encoding | None) -> dict[str, Any]:
    if encoding is None:
        return {"type": "float32"}
    keys: dict[str, Any] = {"type": str(encoding.format)}
    if not encoding.format.is_ap_fixed or encoding.scales != Encoding.of(encoding.format).scales:
        keys["real_scale"] = (
            list(map(float, encoding.scales)) if len(encoding.scales) > 1 else float(encoding.scales[0])
        )
    return keys | ({"zero_point": int(encoding.zero_point)} if encoding.zero_point else {})


def _input_keys(tensor: Input) -> dict[str, Any]:
    steps, usual = tensor.preprocessing, Preprocessing()
    names = ("divisor", "scale", "resize", "channel_order")
    picture = {name: getattr(steps, name) for name in names if getattr(steps, name) != getattr(usual, name)}
    if steps.mean is not None:
        picture["mean"] = steps.mean.ravel().tolist()
    keys = {
        "name": tensor.name,
        "shape": list(tensor.shape[1:]),
        **_type_keys(tensor.encoding),
        **dict(tensor.file_options),
    }
    if tensor.shape[0] > 1 or len(tensor.shape) == 1:
        keys["batch"] = tensor.shape[0]
    return keys | ({"picture": picture} if picture else {})


def _words(steps: Steps) -> list[str]:
    return list(map(str, steps))


class _Writer:
    """Tables get plain integer types, so that reading the steps again moves no binary point."""

    def __init__(self, network: Network, tables_file: str) -> None:
        self.network, self.tables_file = network, tables_file
        self.arrays: dict[str, Array] = {}

    def head(self, layer: Layer) -> dict[str, Any]:
        before: Tensor = self.network.layers[layer.index - 1] if layer.index else self.network.inputs[-1]
        return {"name": layer.name} | (
            {} if layer.inputs == (before.name,) else {"inputs": list(layer.inputs)}
        )

    def layer_keys(self, layer: Layer) -> dict[str, Any] | None:
        integer = as_integer(layer.operation)
        sources = [self.network.tensors[name].encoding for name in layer.inputs]
        if layer.encoding is None or None in sources or (integer and not _can_spell(integer)):
            return None
        if convolution := as_integer_convolution(layer.operation):
            if convolution.flatten_axis not in (None, 1):
                return None
            keys: dict[str, Any] = {"kind": "connected", "filters": convolution.filters}
            weights = convolution.weights.reshape(convolution.filters, -1)
            if convolution.flatten_axis is None:
                weights = convolution.weights
                keys |= {"kind": "conv", **window_keys(convolution.window)}
                keys |= {"groups": convolution.groups} if convolution.groups > 1 else {}
            if sources[0] and (convolution.input_zero_point or sources[0].zero_point):
                keys["pad_value"] = convolution.input_zero_point
            keys["weights"] = self._table(layer, Table("weights", weights, convolution.weight_format))
            places = convolution.accumulation.places
            steps = {place: _words(listed) for place, listed in places.items() if listed}
            steps |= {"tile_channels": size} if (size := convolution.accumulation.tile_channels) else {}  # type: ignore[dict-item]
            return (
                keys
                | self._tables(layer, convolution)
                | steps
                | {"sum": _words(convolution.steps)}
                | _type_keys(layer.encoding)
            )
        inner: Operation = getattr(layer.operation, "inner", layer.operation) if integer else layer.operation
        found = _inner_keys(inner, len(sources))
        if found is None or not (integer or inner.moves_values):
            return None
        if integer:
            *each, last = map(_words, integer.places.values())
            if any(format.is_ap_fixed for format in integer.input_formats):
                # After a shift, the reader follows no binary point, and takes every number as a code.
                each = [["shift 0", *words] for words in each]
            found |= (
                self._tables(layer, integer) | ({"each_input": each} if any(each) else {}) | {"steps": last}
            )
        is_same = not integer and set(sources) == {layer.encoding}
        return found | ({} if is_same else {"zero_point": 0} | _type_keys(layer.encoding))

    def _tables(self, layer: Layer, operation: IntegerOperation) -> dict[str, Any]:
        tables = {
            name: self._table(layer, table) for name, table in IntegerOperation.tables(operation).items()
        }
        others = {name: keys for name, keys in tables.items() if name not in NAMED_TABLES}
        return {name: keys for name, keys in tables.items() if name in NAMED_TABLES} | (
            {"tables": others} if others else {}
        )

    def _table(self, layer: Layer, table: Table) -> dict[str, Any]:
        values, format = table.values, table.format
        keys = {"type": values.dtype.name} if values.dtype.kind == "f" else {}
        if format:
            keys = {
                "type": str(
                    FixedFormat(format.bits, None, Rounding.HALF_UP, Overflow.SATURATE, format.signed)
                )
            }
        if values.size <= MAX_TYPED_IN and values.ndim == 1:
            return {"values": values.tolist(), **keys}
        self.arrays[name := f"layer_{layer.index:02d}_{table.name}"] = values
        return {"file": self.tables_file, "array": name, **keys}


def _can_spell(operation: IntegerOperation) -> bool:
    steps = [step for listed in operation.places.values() for step in every_step(listed)]
    tables = [one for step in steps for one in step.operands if isinstance(one, Table)]
    by_name = {table.name: table for table in tables}
    is_nested = any(inner.branches for step in steps for branch in step.branches for inner in branch)
    return not is_nested and all(
        re.fullmatch(r"[a-z]\w*", table.name, re.ASCII)
        and table.name == table.name.lower() != "none"
        and table.values.dtype != object
        and np.array_equal(table.values, by_name[table.name].values)
        for table in tables
    )


def _inner_keys(inner: Any, inputs: int) -> dict[str, Any] | None:
    if inner.action is Action.CONCATENATE:
        return {"kind": "concat"} if (inner.axis, inner.groups) == (1, 1) else None
    if inner.action is Action.UPSAMPLE:
        return (
            {"kind": "upsample", "stride": inner.stride}
            if isinstance(getattr(inner, "stride", None), int)
            else None
        )
    if inner.kind not in _STEPPED_KINDS:
        return None
    window = getattr(inner, "window", None)
    if window and window.dilation != (1, 1):
        return None
    kind = "activation" if inner.kind in ("add", "multiply") and inputs == 1 else inner.kind
    return {"kind": kind, **(window_keys(window) if window else {})}
