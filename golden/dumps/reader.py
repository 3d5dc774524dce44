"""Reading a dump in any form into layers."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import Macc9Error
from ..files import StrPath
from ..network import Inputs, Layer, Network, Tensor, run_layers
from ..network.running import fit_input
from .fitting import Fit, Selection, Slot, describe, fit_one, fit_unnamed, possible_fits, with_recorded_layout
from .naming import convolutions, match_names, other_blobs, pick_layers
from .options import DumpOptions
from .result import Dump, DumpLayer, LengthFault
from .sources import DUMPED_ROLES, Source, find_sources

MIN_ADDRESS_LIMIT = 1 << 24
_ADDRESS_HEADROOM = 4
_MAX_SINGLE_LAYERS = 1000
_NAMES_SHOWN = 5


def read_dump(
    path: StrPath,
    network: Network | None = None,
    options: DumpOptions | None = None,
    *,
    inputs: Inputs | None = None,
) -> Dump:
    """Read a file, or a folder with a file for each layer. See docs/dumps.md.

    A dump of the wrong length is no error here: it has a ``length_fault``. ``inputs`` give the batch size,
    and tell a dump that was cut short from a whole one of some later layer.
    """
    path, options = Path(path), options or DumpOptions()
    values = sum(math.prod(layer.shape) for layer in network.layers) if network else 0
    sources = find_sources(path, options, max(MIN_ADDRESS_LIMIT, _ADDRESS_HEADROOM * values))
    reader = _Reader(path, network, options, inputs)
    if network is None:
        reader.read_without_model(sources.arrays)
    elif sources.named:
        reader.read_named(network, sources.arrays)
    else:
        reader.read_unnamed(network, sources.arrays[0])
    return reader.finish()


class _Reader:
    def __init__(
        self, path: Path, network: Network | None, options: DumpOptions, inputs: Inputs | None
    ) -> None:
        self.path, self.network, self.options, self.inputs = path, network, options, inputs
        self.picked = pick_layers(network, options.layers) if network and options.layers else None
        self.layers: dict[str, DumpLayer] = {}
        self.extras: dict[str, DumpLayer] = {}
        self.absent: list[str] = []
        self.notes: list[str] = []
        self.faults: list[LengthFault] = []
        self.joined = False
        self.batch: int | None = None
        if network is not None and inputs is not None:
            first = network.inputs[0]
            self.batch = len(
                fit_input(first, inputs if isinstance(inputs, np.ndarray) else inputs[first.name])
            )

    def slot(self, tensor: Tensor) -> Slot:
        assert self.network is not None
        follows_batch = self.batch is not None and tensor.shape[0] == self.network.inputs[0].shape[0]
        return Slot(
            tensor.name, (self.batch or 1, *tensor.shape[1:]) if follows_batch else tensor.shape, tensor
        )

    def read_without_model(self, sources: Sequence[Source]) -> None:
        wanted = [name.strip() for name in self.options.layers.split(",")] if self.options.layers else None
        for source in sources:
            numbers = {str(int(number)) for number in re.findall(r"[0-9]{1,9}", source.name)[:1]}
            if source.name in self.layers:
                self.notes.append(f"Ignored {source.label}, a second file for {source.name}.")
            elif wanted is None or {source.name, *numbers} & set(wanted):
                self.add(self._flat_fit(source), self.layers)

    def _flat_fit(self, source: Source) -> Fit:
        """One tensor of the shape that the file records, or else of all its whole words."""
        contents, slot = source.contents, Slot(source.name, (0,))
        ((fit, *_),) = possible_fits(contents, [Selection([slot])], replace(source.options, layout=None))
        storage = fit.storage(slot)
        words = -(-len(contents) // storage.word_bytes) if contents.kind == "bytes" else len(contents)
        shape = contents.shape if contents.shape and storage.pack == 1 else (words * storage.pack,)
        return replace(fit, selection=Selection([Slot(source.name, shape)]))

    def read_named(self, network: Network, sources: Sequence[Source]) -> None:
        ignored, blobs = [], other_blobs(network)
        rest: dict[str, Source] = {}
        for source in sources:
            owner, _, stage = source.name.rpartition(".")
            like = blobs.get(source.name) or (
                network.tensors.get(owner) if stage in DUMPED_ROLES[1:] else None
            )
            if source.name in rest or source.name in self.extras:
                ignored.append(source.label)
            elif like is None or isinstance(network.tensors.get(source.name), Layer):
                rest[source.name] = source
            elif (extra := self._extra(source, like)) is not None:
                self.add(extra, self.extras)
            else:
                ignored.append(source.label)
        matched = self._match(network, rest)
        if rest and not matched:
            raise Macc9Error(
                f"{self.path}: expected arrays named after layers, such as {network.layers[0].name}, found "
                f"{_some(source.label for source in rest.values())}. List their layers in order with --layers"
            )
        by_layer = {layer: name for name, layer in reversed(matched.items())}
        ignored += [source.label for name, source in rest.items() if by_layer.get(matched.get(name)) != name]  # type: ignore[arg-type]
        for layer in sorted(self.picked or by_layer, key=lambda layer: layer.index):
            if layer in by_layer:
                source = rest[by_layer[layer]]
                self.add(self._layer_fit(source, layer), self.layers)
            else:
                self.absent.append(layer.name)
                message = f"{self.path}: the dump has nothing for {layer.name}"
                self.faults.append(LengthFault("short", layer.name, 0, math.prod(layer.shape), message))
        if renamed := [
            f"{rest[name].label} as {layer.name}" for layer, name in by_layer.items() if name != layer.name
        ]:
            self.notes.append(f"Took {_some(reversed(renamed))}.")
        if ignored:
            self.notes.append(f"Ignored {_some(ignored)}.")

    def _extra(self, source: Source, like: Tensor) -> Fit | None:
        """An inner stage or hidden blob of ``like``, or the input ``like`` if it has an input's length."""
        if like.name != source.name:
            return fit_one(source.contents, Slot(source.name, self.slot(like).shape), source.options)
        fit = fit_one(source.contents, self.slot(like), source.options)
        is_readable = like.encoding is not None or not fit.storage(self.slot(like)).is_integer
        return fit if fit.is_exact and is_readable else None

    def _layer_fit(self, source: Source, layer: Layer) -> Fit:
        slot = self.slot(layer)
        if not getattr(layer.operation.float_form, "fixed_shape", True):
            # Its number of rows depends on the data.
            rows = math.prod(self._flat_fit(source).selection.slots[0].shape) // slot.shape[-1]
            slot = slot._replace(shape=(*layer.shape[:-2], max(rows, 1), slot.shape[-1]))
        return fit_one(source.contents, slot, source.options)

    def _match(self, network: Network, sources: dict[str, Source]) -> dict[str, Layer]:
        def fits(name: str, layer: Layer) -> bool:
            return self._layer_fit(sources[name], layer).is_exact

        names = list(sources)
        by_own_name = any(name in network.tensors for name in names)
        if self.picked and len(self.picked) == len(names) and not by_own_name:
            return dict(zip(names, self.picked, strict=True))
        if matched := match_names(names, network, fits, str(self.path)):
            return matched
        for layers in (convolutions(network), network.layers):
            if len(layers) == len(names) and all(map(fits, names, layers)):
                return dict(zip(names, layers, strict=True))
        if len(names) == 1:
            candidates = [layer for layer in network.layers if fits(names[0], layer)]
            return {names[0]: candidates[0]} if len(candidates) == 1 else {}
        return {}

    def read_unnamed(self, network: Network, source: Source) -> None:
        contents, options = source.contents, source.options
        selections = self._selections(network, source)
        if contents.shape is not None and len(contents.shape) > 1 and not self.picked:
            shaped = [one for one in selections if len(one.slots) == 1 and _has_shape(source, one.slots[0])]
            if len(shaped) == 1 or (shaped and shaped[0] is selections[0]):
                selections = shaped[:1]
        fit = fit_unnamed(contents, selections, options, self._starts_right)
        if len(fit.selection.slots) == 1:
            fit = replace(
                fit, reading=with_recorded_layout(contents, fit.selection.slots[0].shape, fit.reading)
            )
        self.joined = len(fit.selection.slots) > 1
        if not self.picked:
            self.notes.append(f"Took {self.path.name} as {fit.selection.description}.")
        self.add(fit, self.layers)

    def _selections(self, network: Network, source: Source) -> list[Selection]:
        """What one array without a layer's name may hold, the usual thing first."""
        if self.picked:
            return [Selection([self.slot(layer) for layer in self.picked])]
        groups: dict[tuple[Layer, ...], str] = {}
        for name in (source.name, self.path.stem):
            telling = name in network.tensors or re.search(r"(layer|conv)_?[0-9]", name.lower())
            if telling and (layer := self._match(network, {name: replace(source, name=name)}).get(name)):
                groups.setdefault((layer,), layer.name)

        def offer(description: str, layers: Iterable[Tensor]) -> None:
            if group := tuple(layer for layer in layers if isinstance(layer, Layer)):
                groups.setdefault(group, group[0].name if len(group) == 1 else description)

        offer("the outputs of all convolutions, joined", convolutions(network))
        if self.path.name.lower() != "check.txt" or not groups:
            offer("all layers, joined", network.layers)
            for kind, words in (("maxpool", "max pools"), ("connected", "connected layers")):
                both = (layer for layer in network.layers if layer.kind in ("convolutional", kind))
                offer(f"the convolutions and {words}, joined", both)
            offer("the network's outputs, joined", network.outputs)
            offer(
                "the inputs of the last layers, joined",
                (network.tensors[o.inputs[0]] for o in network.outputs),
            )
            for layer in network.layers[-_MAX_SINGLE_LAYERS:]:
                offer(layer.name, [layer])
        slots = {layer: self.slot(layer) for layer in network.layers}
        return [Selection([slots[layer] for layer in group], words) for group, words in groups.items()]

    def _starts_right(self, found: DumpLayer) -> bool:
        if self.network is None or self.inputs is None or not self.network.has_weights:
            return False
        layer, output = next(
            pair for pair in run_layers(self.network, self.inputs) if pair[0] is found.tensor
        )
        expected, values = layer.decode(output).astype(np.float64), found.values
        usable = np.isfinite(values) & np.isfinite(expected)
        errors = np.abs(values[usable] - expected[usable])
        return bool(usable.any() and np.median(errors) < 0.1 * np.abs(expected[usable]).mean())

    def add(self, fit: Fit, into: dict[str, DumpLayer]) -> None:
        self.notes += fit.contents.notes
        layers = fit.layers()
        for layer in layers:
            if len(layer.contents) or not math.prod(layer.shape):
                into[layer.name] = layer
                self.notes.append(describe(layer))
            elif into is self.layers:
                self.absent.append(layer.name)
        if fault := next(filter(None, (layer.length_fault for layer in layers)), None):
            hint = fit.padding_hint() if fault.kind == "long" else ""
            if self.joined and not fault.found and fault.kind == "short":
                hint = "If only some layers were dumped, list them with --layers"
            self.faults.append(replace(fault, message=f"{fault.message}. {hint}") if hint else fault)
        elif surplus := len(fit.contents) - fit.total_length:
            self.notes.append(f"Ignored {surplus:,} unwritten words at the end of {fit.contents.source}.")

    def finish(self) -> Dump:
        if not any(len(layer.contents) for layer in self.layers.values()):
            first = self.faults[0] if self.faults else LengthFault("empty", None, 0, 0, "")
            name = first.layer or (self.network.layers[0].name if self.network else None)
            self.faults = [
                replace(first, kind="empty", layer=name, message=f"{self.path}: the dump is empty")
            ]
        return Dump(
            source=str(self.path),
            layers=self.layers,
            extras=self.extras,
            absent=tuple(self.absent),
            joined=self.joined,
            assumed=tuple(dict.fromkeys(filter(None, self.notes))),
            length_faults=tuple(self.faults),
        )


def _has_shape(source: Source, slot: Slot) -> bool:
    return with_recorded_layout(source.contents, slot.shape, DumpOptions()).layout is not None


def _some(names: Iterable[str]) -> str:
    listed = [name[:80] for name in names]
    more = f" and {len(listed) - _NAMES_SHOWN:,} more" if len(listed) > _NAMES_SHOWN else ""
    return ", ".join(listed[:_NAMES_SHOWN]) + more
