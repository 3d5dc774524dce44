"""Inferring each layer of a description whose arithmetic is left open."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from ..checking.comparison import find_layer
from ..checking.one_layout import read_in_one_layout
from ..datapaths import Case, Datapath, Found, Stated, find_datapath
from ..datapaths.datapath import Stage
from ..dumps import DumpOptions
from ..errors import Macc9Error, errors_at
from ..files import atomic_path
from ..formats import Codes
from ..formats.steps import Steps
from ..geometry import Array, Window
from ..images.inputs import read_inputs
from ..integer import as_integer, as_integer_convolution
from ..network import Action, Layer
from ..network.running import encode_inputs
from ..readers.description import read_description
from ..readers.description.reader import Description
from .dumped import dumped_layers, given_layers
from .editing import comments_on, own_key, put_keys, relative_path
from .opening import Opening, changed
from .result import Inference, InferredLayer, checked
from .spelling import keys_of
from .words import likely_output


class Completion:
    """Each layer is given the dump's own earlier layers as its input, so a fault spoils no other."""

    def __init__(self, path: Path, input: Any, dump: Any, options: DumpOptions, redo: bool) -> None:
        if path.suffix.lower() != ".toml":
            raise Macc9Error(
                f"{path} is not a .toml description. Write it as one with 'macc9 export MODEL -o design.toml'"
            )
        self.path, self.dump, self.options, self.redo = path, dump, options, redo
        sketch = Description(path)
        self.entries = list(sketch.entries())
        self.openings = [Opening.added_to(sketch, own, redo) for own in self.entries]
        self.sketch = sketch.network()
        paths = [input] if isinstance(input, str | os.PathLike) else input
        is_files = isinstance(paths, list | tuple) and all(
            isinstance(one, str | os.PathLike) for one in paths
        )
        self.inputs = read_inputs(paths, self.sketch) if is_files else input
        if isinstance(dump, Mapping):
            self.dumped = given_layers({find_layer(self.sketch, label): one for label, one in dump.items()})
        elif isinstance(dump, str | os.PathLike):
            self.dumped = dumped_layers(read_in_one_layout(dump, self.sketch, options, self.inputs))
        else:
            self.dumped = given_layers({self.sketch.layers[-1]: dump})
            self.dump = {self.sketch.layers[-1].name: dump}
        self.values = encode_inputs(self.sketch, self.inputs)
        self.changes: list[dict[str, Any]] = [{} for _ in self.entries]
        self.layers: dict[int, InferredLayer] = {}
        self.earlier: tuple[Datapath, ...] = ()

    def write(self, output: Path, on_progress: Callable[[int, int, str], None]) -> Inference:
        tails = {
            layer: self._tail(layer)
            for layer in self.sketch.layers
            if self.openings[layer.index].must_be_found
        }
        description, settled = Description(self.path), set()
        for layer, own in zip(self.sketch.layers, self.entries, strict=True):
            on_progress(layer.index, len(self.entries), layer.name)
            opening = self.openings[layer.index]
            if (
                layer.name not in settled
                and opening.is_open
                and (layer in tails or layer.name in self.dumped)
            ):
                tail = tails.get(layer, [])
                if not self._is_right_as_stated(description, layer, tail):
                    with errors_at(f"{self.path}: layer {layer.name}"):
                        self._infer(description, layer, tail)
                    settled |= {later.name for later in tail}
            self._run(description.add(changed(own, self.changes[layer.index])))
        with atomic_path(output) as scratch:
            scratch.write_bytes(self._text(output.parent).encode())
        network = read_description(output)
        dump = self.dump
        if not isinstance(dump, Mapping):
            dump = read_in_one_layout(dump, network, self.options, self.inputs)
        result = checked(network, self.inputs, dump, self.layers.values())
        return Inference(output, tuple(self.layers.values()), network, result)

    def _tail(self, layer: Layer) -> list[Layer]:
        """The layers after ``layer``, up to the first that the dump has."""
        tail = [layer]
        while tail[-1].name not in self.dumped:
            readers = [one for one in self.sketch.layers if one.inputs == (tail[-1].name,)]
            pools = sum(one.operation.action is Action.MAX_POOL for one in tail[1:])
            allowed = (Action.ACTIVATE, *[Action.MAX_POOL] * (not pools))
            later = next(
                (one for one in readers if one.operation.action in allowed or one.kind == "activation"), None
            )
            if later is None or (
                self.openings[later.index].must_be_found and self.openings[later.index].tables
            ):
                if self.openings[layer.index].is_stated:
                    return []
                raise Macc9Error(
                    f"{self.path}: layer {layer.name}: its arithmetic cannot be found, because the dump has "
                    "neither this layer nor a max pool or an activation that follows it. Dump that layer "
                    f"too. The dump has: {', '.join(self.dumped) or 'nothing'}"
                )
            tail.append(later)
        return tail[1:]

    def _is_right_as_stated(self, description: Description, layer: Layer, tail: list[Layer]) -> bool:
        if not self.openings[layer.index].is_stated:
            return False
        dumped = self.dumped.get((tail or [layer])[-1].name)
        if dumped is None:
            return True
        _, (operation, _) = description.build(self.entries[layer.index])
        values = operation.forward(*(self.values[name] for name in layer.inputs))
        for later in tail:
            values = later.operation.reference(values.astype(np.int64))
        return bool((dumped.nearest_to(values) == values).all())

    def _run(self, layer: Layer) -> None:
        if layer.encoding is None:
            with suppress(KeyError):
                self.values[layer.name] = layer.operation.forward(
                    *(self.values[name] for name in layer.inputs)
                )
            return
        values = layer.operation.forward(*(self.values[name] for name in layer.inputs))
        if dumped := self.dumped.get(layer.name):
            values = dumped.nearest_to(values).clip(*layer.encoding.format.limits).astype(values.dtype)
        self.values[layer.name] = values

    def _infer(self, description: Description, layer: Layer, tail: list[Layer]) -> None:
        opening, own = self.openings[layer.index], self.entries[layer.index]
        _, (operation, _) = description.build(changed(own, opening.placeholder))
        inputs, tables = [self.values[name] for name in layer.inputs], operation.tables()
        fields: dict[str, Any]
        if convolution := as_integer_convolution(operation):
            x = inputs[0].reshape(convolution.image_shape(inputs[0].shape)).astype(np.int64)
            pad = convolution.input_zero_point if "pad_value" in opening.keys else None
            fields = {
                "x": x,
                "weights": convolution.weights.astype(np.int64),
                "window": convolution.window,
                "groups": convolution.groups,
                "pad_value": pad,
            }
        else:
            integer = as_integer(operation)
            x = _as_image(integer.accumulate(*inputs) if integer else operation.forward(*inputs))
            fields = {"x": x, "weights": np.ones((x.shape[1], 1, 1, 1), np.int64), "groups": x.shape[1]}
        for role, name in opening.tables.items():
            if tables[name].values.size not in (1, filters := len(fields["weights"])):
                raise Macc9Error(f"{name}: infer needs one value for each channel")
            fields[role] = np.broadcast_to(tables[name].values.astype(np.int64).ravel(), filters)
        later = next((one for one in tail if self.openings[one.index].wants_activation), None)
        stated = self.openings[later.index] if later and opening.activation is None else opening
        dumped = self.dumped[(tail or [layer])[-1].name]
        readings = dumped.readings(is_typed=any(self.openings[one.index].has_type for one in (layer, *tail)))
        cases = [
            Case(
                **fields,
                **_known_steps(tail),
                y=_as_image(reading.values),
                known=None if dumped.known is None else _as_image(dumped.known).astype(bool),
                stated=Stated(
                    activation=stated.activation,
                    slope=stated.slope,
                    output=opening.format or likely_output(reading, x),
                    has_weights=opening.has_weights,
                    scaled=operation.action is not Action.MAX_POOL and layer.kind != "maxpool",
                    earlier=self.earlier if opening.has_weights else (),
                ),
            )
            for reading in readings
        ]
        found = find_datapath(cases)
        if opening.is_stated and not opening.must_be_found and (found.wrong or found.fault):
            return
        self._record(layer, tail, later, found)

    def _record(self, layer: Layer, tail: list[Layer], later: Layer | None, found: Found) -> None:
        opening, path = self.openings[layer.index], found.datapath
        if opening.has_weights and not found.wrong:
            self.earlier = (*self.earlier, path)
        for one in tail:
            if self.openings[one.index].wants_activation:
                self.changes[one.index] = self.openings[one.index].without_activation
        if (
            later
            and path.slope
            and not found.wrong
            and not len(found.case.wrong(last := path._replace(activation_at=Stage.LAST)))
        ):
            self.changes[later.index] |= {"activation": list(map(str, last.activation))}
            path = path._replace(slope=None)
        keys = keys_of(
            path,
            found.case,
            {**{role: role for role in ("bias", "scale", "shifts")}, **opening.tables},
            has_points=opening.has_points,
        )
        last_key = "sum" if opening.has_weights else "steps"
        ends_in_type = keys[last_key][-1:] and keys[last_key][-1].startswith(("wrap", "saturate"))
        if not ends_in_type and not opening.has_type and found.case.stated.scaled:
            keys["type"] = str(found.case.stated.output)
        if not found.case.stated.scaled:
            keys[last_key] = list(map(str, path.activation))
        self.changes[layer.index] = opening.cleared(keys) | keys
        self.layers[layer.index] = InferredLayer.of(layer.name, keys, found)

    def _text(self, folder: Path) -> str:
        text = self.path.read_bytes().decode("utf-8-sig", errors="replace")
        document: Any = tomlkit.parse(text.replace("\r\n", "\n").removesuffix("\n") + "\n")
        for index, keys in enumerate(self.changes):
            if keys:
                comments = comments_on(self.layers[index]) if index in self.layers else ()
                put_keys(_table_of(document, index, self.entries[index]), keys, comments)
        if folder.resolve() != self.path.parent.resolve():
            for key, default in (("folder", ""), ("structure", None)):
                own = own_key(document, key) or key
                if (old := document.get(own, default)) is not None and not Path(old).is_absolute():
                    document[own] = relative_path(self.path.parent / old, folder)
        written: str = tomlkit.dumps(document)
        return written.replace("\n", "\r\n") if "\r\n" in text else written


def _table_of(document: Any, index: int, own: Mapping[str, Any]) -> Any:
    key = own_key(document, "layer") or "layer"
    if key not in document:
        document[key] = tomlkit.aot()
    tables = document[key] if isinstance(document[key], list) else [document[key]]
    if "index" not in own:
        return tables[index]
    for table in tables:
        if table[own_key(table, "index")] == index:
            return table
    tables.append({"index": index})
    return tables[-1]


def _as_image(values: Array) -> Codes:
    return values.astype(np.int64).reshape(values.shape if values.ndim == 4 else (len(values), -1, 1, 1))


def _known_steps(tail: list[Layer]) -> dict[str, Any]:
    sides: list[Steps] = [(), ()]
    pool: Window | None = None
    for layer in tail:
        operation: Any = layer.operation
        each, last = operation.places.values() if operation.is_integer else ((), ())
        sides[pool is not None] += each
        if operation.action is Action.MAX_POOL:
            pool = getattr(operation, "inner", operation).window
        sides[pool is not None] += last
    return {"before_pool": sides[0], "pool": pool, "after_pool": sides[1]}
