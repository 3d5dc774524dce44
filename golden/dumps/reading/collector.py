"""Gathering the layers of a dump, with a sentence for each thing that was assumed."""

from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path

import numpy as np

from ...errors import Macc9Error
from ...network import Input
from ..layout import Layout
from ..naming import some_of
from ..options import MAX_WIDTH, DumpOptions
from ..result import Dump, DumpLayer, LengthFault, Scope
from .fitting import Fit


@dataclass
class Collector:
    """``rivals`` are other layouts that the indices of a layer allow."""

    path: Path
    options: DumpOptions
    scope: Scope = field(default_factory=Scope)
    layers: dict[str, DumpLayer] = field(default_factory=dict)
    extras: dict[str, DumpLayer] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[LengthFault] = field(default_factory=list)
    rivals: list[tuple[DumpLayer, Layout]] = field(default_factory=list)
    joined: bool = False
    _seen: dict[str, DumpLayer] = field(default_factory=dict)

    def add(self, fit: Fit) -> None:
        fit.contents.check_lengths(list(map(fit.length, fit.selection.slots)), is_exact=fit.is_exact)
        self.notes += fit.contents.notes
        self.joined |= len(fit.selection.slots) > 1
        layers = fit.layers()
        for slot, layer in zip(fit.selection.slots, layers, strict=True):
            _check_same(self._seen.setdefault(slot.name, layer), layer)
            self.rivals += [(layer, layout) for layout in fit.layouts(slot)[1:]]
            if len(layer.contents) or not prod(layer.shape) or slot.is_extra:
                (self.extras if slot.is_extra else self.layers).setdefault(slot.name, layer)
                self.notes += _how_read(layer)
            elif slot.name not in self.absent:
                self.absent.append(slot.name)
        if fault := next(filter(None, (layer.length_fault for layer in layers)), None):
            hint = fit.surplus_hint() if fault.kind == "long" else ""
            if self.joined and not fault.found and fault.kind == "short":
                hint = "If only some layers were dumped, list them with --layers"
            self.faults.append(replace(fault, message=f"{fault.message}. {hint}") if hint else fault)
        elif surplus := len(fit.contents) - fit.total_length:
            self.notes.append(f"Ignored {surplus:,} unused words at the end of {fit.contents.source}.")

    def add_absent(self, name: str, values: int) -> None:
        self.absent.append(name)
        message = f"{self.path}: the dump has nothing for {name}"
        self.faults.append(LengthFault("short", name, 0, values, message))

    def finish(self, first_layer: str | None = None) -> Dump:
        faults, inner = (
            self.faults,
            (extra for extra in self.extras.values() if not isinstance(extra.tensor, Input)),
        )
        if not any(len(layer.contents) for layer in (*self.layers.values(), *inner)):
            name = self.absent[0] if self.absent else next(iter(self.layers), first_layer)
            expected = next((fault.expected for fault in faults if fault.layer == name), 0)
            faults = [LengthFault("empty", name, 0, expected, f"{self.path}: the dump is empty")]
        ignored = [f"Ignored {some_of(self.scope.unread)}."] if self.scope.unread else []
        return Dump(
            source=str(self.path),
            layers=self.layers,
            extras=self.extras,
            absent=tuple(self.absent),
            joined=self.joined,
            assumed=tuple(dict.fromkeys(self.notes + ignored)),
            length_faults=tuple(faults),
            scope=self.scope,
            options=self.options,
        )


def _check_same(first: DumpLayer, twin: DumpLayer) -> None:
    """Only the first of two arrays for one layer is compared, so the other must not say anything else."""
    if twin is first:
        return
    has_same_x = (first.unwritten is None) == (twin.unwritten is None)
    ours, theirs = first.values.ravel(), twin.values.ravel()
    if not (first.length_fault or twin.length_fault) and ours.size == theirs.size and has_same_x:
        allowance = sum(one.precision.allowance(ours) for one in (first, twin) if one.precision)
        if np.isclose(ours, theirs, rtol=0, atol=allowance, equal_nan=True).all():
            return
    raise Macc9Error(
        f"expected the same values of {first.name} in {first.contents.source} and {twin.contents.source}, "
        "found that they differ. Keep only one of them. --form chooses between kinds of file"
    )


def _how_read(layer: DumpLayer) -> list[str]:
    """Nothing if the file records it all."""
    storage, contents = layer.storage, layer.contents
    words = _type_words(layer)
    if layer.precision is not None and layer.precision.base == 2:
        words.append(f"exact to {layer.precision}")
    if storage.pack > 1:
        end = "low" if storage.lane_order == "lsb" else "high"
        words.append(f"{storage.pack} to a {storage.word_bits}-bit word, the first in the {end} bits")
    elif storage.word_bits > storage.width:
        words.append(f"in {storage.word_bits}-bit words")
    if storage.byte_order == "big" or (contents.kind == "bytes" and storage.word_bytes > 1):
        words.append(f"{storage.byte_order}-endian")
    if layer.tensor is not None and (words or storage.layout != Layout()):
        words.append(f"in {str(storage.layout).upper()} order")
    notes = [f"Read as {', '.join(words)}.".replace("as in ", "in ")] if words else []
    is_printed = contents.kind == "numbers" and storage.is_integer and storage.pack == 1
    if is_printed and layer.stored.min(initial=0) < 0 <= contents.data.min(initial=0):
        notes.append("Took large positive numbers for negative ones, as unsigned signals print them.")
    return notes


def _type_words(layer: DumpLayer) -> list[str]:
    storage, contents = layer.storage, layer.contents
    if contents.holds_reals:
        precision = f", to {layer.precision}" if layer.precision else ""
        return [] if contents.typed else [f"real numbers{precision}"]
    is_unsized = contents.kind == "numbers" and storage.width == MAX_WIDTH and storage.is_integer
    type = "integer" if is_unsized else storage.type_name
    point = "" if storage.fraction_bits is None else f" with {storage.fraction_bits} fraction bits"
    return [f"{type} {'values' if layer.codes is None else 'codes'}{point}"]
