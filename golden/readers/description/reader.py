"""From the TOML file to a network, one layer at a time."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import Macc9Error, errors_at, shorten, warn
from ...files import StrPath, read_text
from ...formats import FLOAT32, parse_format
from ...layers import in_float
from ...network import Input, Layer, Network, NetworkBuilder, Numerics, Preprocessing, Tensor
from ...network.builder import MAX_LAYERS
from ...network.preprocessing import fit_mean
from ..darknet import read_darknet
from .arithmetic import Arithmetic, encoding_of
from .arrays import FILE_OPTIONS, file_options
from .entries import Entry, checked, merged, nearest, one_of, with_lower_keys
from .kinds import KINDS, SYNONYMS, Built, Kind
from .structure import entry_of

VERSION = 1
MAX_LENGTH = 16 << 20
TOP_KEYS = ("version", "input", "layout", "folder", "structure", "defaults", "layer", "outputs", "classes")
LAYER_KEYS = ("name", "kind", "input", "inputs")
INPUT_KEYS = ("name", "batch", "shape", "type", "real_scale", "zero_point", "picture", *FILE_OPTIONS)
PICTURE_KEYS = ("divisor", "mean", "scale", "resize", "channel_order")
HWC = (0, 2, 3, 1)


def read_description(path: StrPath) -> Network:
    """Read a description, and the files that it names."""
    description = Description(path)
    for keys in description.entries():
        description.add(keys)
    return description.network()


def _parse(path: StrPath) -> dict[str, Any]:
    text = read_text(path, "a description", MAX_LENGTH)
    with errors_at(path):
        try:
            return with_lower_keys(tomllib.loads(text))
        except RecursionError:
            raise Macc9Error("its brackets are nested too deeply") from None
        except ValueError as error:
            place = re.search(r"at line (\d+)", str(error))
            line = f": {shorten(text.split(chr(10))[int(place[1]) - 1].strip(), 70)}" if place else ""
            advice = (
                "Text needs straight quotes, a path needs / and not \\, a { } table must stay on one line, "
                "and each layer begins with [[layer]]"
            )
            raise Macc9Error(f"this is not valid TOML. {error}{line}. {advice}") from None


class Description:
    """A description being read: :meth:`add` each of :meth:`entries`, then take the :meth:`network`."""

    def __init__(self, path: StrPath) -> None:
        self.path, document = path, _parse(path)
        self.misfits: dict[str, list[str]] = {}
        self.doubts: dict[str, list[str]] = {}
        with errors_at(path):
            if (version := document.get("version")) != VERSION or type(version) is not int:
                newer = type(version) is int and version > VERSION
                raise Macc9Error(
                    f"it has version {version}, so upgrade macc9"
                    if newer
                    else f"add 'version = {VERSION}' at its top"
                )
            self.top = top = Entry(document, TOP_KEYS)
            self.folder = Path(path).parent / top.get("folder", str, default="")
            with errors_at("layout"):
                self.axes = one_of(top.get("layout", str, default="chw"), _LAYOUTS, "layout")
            self.defaults = top.get("defaults", dict, default={})
            self._check_defaults()
            self.structure = (
                read_darknet(Path(path).parent / top.get("structure", str)) if "structure" in top else None
            )
            if not (inputs := top.items("input", dict)):
                raise Macc9Error(
                    'the key input is missing, as in: input = { shape = [1, 28, 28], type = "uint8" }'
                )
            with errors_at("input"):
                self.builder = NetworkBuilder([self._input(Entry(keys, INPUT_KEYS)) for keys in inputs])
                if len(self.builder.tensors) < len(inputs):
                    raise Macc9Error("each input needs a name of its own")

    def _check_defaults(self) -> None:
        with errors_at("defaults"):
            Entry(
                self._shared_defaults,
                {key for kind in KINDS.values() if kind.has_weights for key in kind.keys},
            )
            for name in self.defaults.keys() - self._shared_defaults.keys():
                with errors_at(name):
                    Entry(self.defaults[name], KINDS[name].keys)

    @property
    def _shared_defaults(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in self.defaults.items()
            if not (key in KINDS and isinstance(value, dict))
        }

    def _input(self, entry: Entry) -> Input:
        known = self.structure.inputs[0] if self.structure else None
        sides = known.shape[1:] if known and "shape" not in entry else entry.items("shape", int)
        shape = (entry.count("batch", 1), *sides)
        if not 2 - ("batch" in entry) <= len(shape) <= 8:
            raise Macc9Error("shape: expected [channels, rows, columns], or [values]")
        encoding = None
        with errors_at("type"):
            is_float = parse_format(entry.need("type", str)) is FLOAT32
        if not is_float and (format := entry.format("type")):
            encoding = encoding_of(entry, format)
        # With no scale, a picture's bytes are the codes.
        steps = known.preprocessing if known else Preprocessing()
        if encoding and encoding.format.fraction_bits == 0 and "real_scale" not in entry:
            steps = replace(steps, divisor=1.0)
        with errors_at("picture"):
            steps = _picture(Entry(entry.get("picture", dict, default={}), PICTURE_KEYS), steps, shape)
        return self._checked(
            Input(
                name=entry.get("name", str, default=known.name if known else "input"),
                shape=shape,
                encoding=encoding,
                preprocessing=steps,
                takes_codes=encoding is not None,
                file_options=tuple(file_options(entry).items()),
            )
        )

    def _checked(self, tensor: Any) -> Any:
        scales = len(tensor.encoding.scales) if tensor.encoding else 1
        if scales > 1 and (len(tensor.shape), tensor.shape[1]) != (4, scales):
            raise Macc9Error(f"real_scale: expected one number, or one for each channel; found {scales}")
        return replace(tensor, axes=self.axes) if len(tensor.shape) == 4 else tensor

    def entries(self) -> Iterator[dict[str, Any]]:
        """The keys that each layer gives itself, in order."""
        with errors_at(self.path):
            listed = self.top.items("layer", dict)
            if not listed and not self.structure:
                raise Macc9Error("it has no layers. Begin each with the line [[layer]]")
            if len(listed) > MAX_LAYERS:
                raise Macc9Error(f"expected at most {MAX_LAYERS:,} layers, found {len(listed):,}")
            if self.structure:
                listed = self._over_structure(self.structure, listed)
        return iter(listed)

    def _over_structure(self, structure: Network, listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = [{"index": layer.index} for layer in structure.layers]
        taken = set()
        for keys in listed:
            index = keys.get("index")
            if type(index) is not int or not 0 <= index < len(entries) or index in taken:
                raise Macc9Error(
                    f"with a structure, each [[layer]] needs its own index, "
                    f"from 0 to {len(entries) - 1}; found {index}"
                )
            entries[index] = keys
            taken.add(index)
        return entries

    def add(self, own: dict[str, Any]) -> Layer:
        index = len(self.builder.layers)
        name = str(own.get("name", f"layer_{index:02d}"))
        with errors_at(f"{self.path}: layer {name}"):
            if name in self.builder.tensors or not name.strip():
                raise Macc9Error("each layer needs a name of its own")
            sources, (operation, encoding) = self.build(own)
            weights = operation.tables().get("weights")
            layer = self.builder.add(
                name,
                operation,
                [one.name for one in sources],
                f"{self.path}",
                weights.values.size if weights else 0,
            )
            layer = self._checked(replace(layer, encoding=encoding))
        self.builder.layers[-1] = self.builder.tensors[name] = layer
        return layer

    def keys_of(self, own: dict[str, Any]) -> dict[str, Any]:
        """The next layer's keys, with those of the defaults and the structure. A head has none."""
        given: dict[str, Any] = {}
        if self.structure:
            layer = self.structure.layers[len(self.builder.layers)]
            own = {key: value for key, value in own.items() if key != "index"}
            if (keys := entry_of(self.structure, layer)) is None:
                Entry(own, ["name"])
                return {}
            given = keys | {"inputs": self._renamed(self.structure, layer)}
        word, kind = _kind(given | own)
        shared = {
            key: value
            for key, value in self._shared_defaults.items()
            if kind.has_weights and key in kind.keys
        }
        by_kind = self.defaults[word] if isinstance(self.defaults.get(word), dict) else {}
        # The cfg's own linear layers stay linear, whatever the defaults say.
        stated = ({"activation": "linear"} if given else {}) | given
        return merged(merged(shared, by_kind) | stated, own)

    def _renamed(self, structure: Network, layer: Layer) -> list[str]:
        renamed = dict(zip(structure.tensors, self.builder.tensors, strict=False))
        return [renamed[name] for name in layer.inputs]

    def build(self, own: dict[str, Any]) -> tuple[list[Tensor], Built]:
        """What the next layer reads, and its operation and encoding. The layer is not added."""
        index, keys = len(self.builder.layers), self.keys_of(own)
        if self.structure and not keys:
            layer = self.structure.layers[index]
            sources = [self.builder.tensors[name] for name in self._renamed(self.structure, layer)]
            return sources, _kept(layer, sources)
        _, kind = _kind(keys)
        entry = Entry(keys, (*LAYER_KEYS, *kind.keys))
        sources = self._sources(entry, kind.joins)
        name = entry.get("name", str, default=f"layer_{index:02d}")
        number = 1 + sum(bool(layer.parameter_count) for layer in self.builder.layers)
        names = {"name": name, "index": str(index), "number0": str(number - 1), "number": str(number)}
        arithmetic = Arithmetic(entry, own, self.folder, names, self.misfits.setdefault(name, []))
        built = kind.build(entry, arithmetic, sources)
        self.doubts[name] = arithmetic.doubts
        return sources, built

    def _sources(self, entry: Entry, joins: bool) -> list[Tensor]:
        tensors = self.builder.tensors
        names = entry.items("input", str) or entry.items("inputs", str) or [next(reversed(tensors))]
        for name in names:
            if name not in tensors:
                raise Macc9Error(
                    f"inputs: no earlier layer is named {shorten(name)}. {nearest(name, tensors)}"
                )
        if len(names) > 1 and not joins:
            raise Macc9Error(f"inputs: this kind of layer takes one input, found {len(names)}")
        if len(names) < 2 and entry.values["kind"].lower() in ("add", "shortcut", "multiply"):
            raise Macc9Error('inputs: name the layers that it joins, as in inputs = ["conv1", "conv3"]')
        return [tensors[name] for name in names]

    def network(self) -> Network:
        with errors_at(self.path):
            outputs, classes = self.top.items("outputs", str), self.top.items("classes", str)
            for name in set(outputs) - self.builder.tensors.keys():
                raise Macc9Error(
                    f"outputs: no layer is named {shorten(name)}. {nearest(name, self.builder.tensors)}"
                )
        misfits = tuple(dict.fromkeys((name, one) for name, found in self.misfits.items() for one in found))
        for name, doubts in self.doubts.items():
            for doubt in dict.fromkeys(doubts):
                warn(f"{self.path}: layer {name}: {doubt}")
        for _, sentence in misfits:
            warn(f"{self.path}: {sentence}")
        return Network(
            inputs=self.builder.inputs,
            layers=tuple(self.builder.layers),
            source=str(self.path),
            numerics=Numerics(format="integers", notes=("as described",), misfits=misfits),
            output_names=tuple(outputs),
            class_names=tuple(classes),
        )


_LAYOUTS = {"chw": (), "nchw": (), "hwc": HWC, "nhwc": HWC}


def _kind(keys: dict[str, Any]) -> tuple[str, Kind]:
    with errors_at("kind"):
        word = checked(keys.get("kind", ""), str).lower()
        if not word:
            raise Macc9Error(f"this key is missing. {nearest('', KINDS)}")
        return (word := SYNONYMS.get(word, word)), one_of(word, KINDS, "kind")


def _kept(layer: Layer, sources: list[Tensor]) -> Built:
    """A cfg's layer that only moves codes stays as it is, and a head runs on their real values."""
    encodings = tuple(source.encoding for source in sources)
    if layer.parameter_count:
        raise Macc9Error(
            f"a description cannot give the weights of a {layer.kind} layer. Remove it from the cfg"
        )
    if layer.operation.moves_values and len(set(encodings)) == 1:
        return layer.operation, encodings[0]
    return in_float(layer.operation, encodings, None), None


def _picture(entry: Entry, steps: Preprocessing, shape: tuple[int, ...]) -> Preprocessing:
    divisor, scale = (
        float(entry.get(key, float, default=getattr(steps, key))) for key in ("divisor", "scale")
    )
    if not (0 < divisor < np.inf and abs(scale) < np.inf):
        raise Macc9Error("expected a divisor above 0 and a finite scale")
    choices: dict[str, Any] = {
        key: one_of(
            entry.get(key, str, default=getattr(steps, key)), dict(zip(words, words, strict=True)), key
        )
        for key, words in (("resize", ("stretch", "letterbox")), ("channel_order", ("rgb", "bgr")))
    }
    means = np.array(entry.items("mean", float), np.float32)
    if means.size and len(shape) == 4:
        choices["mean"] = fit_mean(
            means.reshape(shape[1:]) if means.size == np.prod(shape) else means, shape[1:]
        )
    return replace(steps, divisor=divisor, scale=scale, **choices)
