"""A dump's layers, read before their types are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checking.measuring.reading import in_our_order
from ..dumps import Dump, DumpLayer
from ..errors import Macc9Error
from ..formats import Codes, FixedFormat
from ..geometry import Array
from ..network import Layer
from .words import Reading, fitting_format, number_format, pattern_readings


@dataclass(frozen=True)
class Dumped:
    """``typed`` is the layer as its stated type reads it, and ``guesses`` are for a layer that has none."""

    typed: Reading
    guesses: list[Reading]
    known: Array | None = None

    def readings(self, *, is_typed: bool) -> list[Reading]:
        return [self.typed] if is_typed else self.guesses

    def nearest_to(self, computed: Codes) -> Codes:
        """The reading that agrees most with ``computed``, which also fills the gaps."""
        options = [one.values for one in (*self.guesses, self.typed)]
        values = max(options, key=lambda one: np.count_nonzero(one == computed))
        return values if self.known is None else np.where(self.known, values, computed)


def dumped_layers(dump: Dump) -> dict[str, Dumped]:
    if dump.length_fault and not any(
        layer.found > 2 and layer.found <= layer.expected for layer in dump.layers.values()
    ):
        raise Macc9Error(
            f"{dump.length_fault.message}. Check the sizes, strides and padding in the description"
        )
    layers = {name: one for name, one in dump.layers.items() if one.tensor and one.tensor.encoding}
    found = {name: _dumped(layer, dump.options.names_a_type) for name, layer in layers.items()}
    return {name: one for name, one in found.items() if one.known is None or one.known.any()}


def _dumped(layer: DumpLayer, has_type: bool) -> Dumped:
    assert layer.tensor and layer.tensor.encoding
    blanks = [flags for flags in (layer.unwritten, layer.missing) if flags is not None]
    known, storage, contents = (
        ~np.logical_or.reduce(blanks) if blanks else None,
        layer.storage,
        layer.contents,
    )
    if layer.codes is None:
        return _from_reals(np.nan_to_num(layer.values), layer.tensor, known)  # type: ignore[arg-type]
    typed = Reading(layer.codes.astype(np.int64), FixedFormat(storage.width, signed=storage.signed))
    if has_type or storage.pack > 1:
        return Dumped(typed, [typed], known)
    bits = 64 if contents.kind == "numbers" else min(contents.bits or storage.word_bits, 64)
    whole = layer.reread(width=bits, word_bits=max(bits, storage.word_bits), signed=bits == 64).codes
    assert whole is not None
    values = np.where(True if known is None else known, whole, 0).astype(np.int64)
    if contents.kind == "numbers":
        return Dumped(typed, [Reading(values, number_format(values, contents, 8))], known)
    return Dumped(typed, pattern_readings(values, max(bits, 2)), known)


def _from_reals(values: Array, layer: Layer, known: Array | None) -> Dumped:
    assert layer.encoding
    if not layer.encoding.format.is_ap_fixed and set(layer.encoding.scales) == {1} and (values % 1).any():
        raise Macc9Error(
            f"the dump of layer {layer.name} holds real values. Dump its integer codes, "
            "or give the layer a type with a binary point"
        )
    typed = Reading(layer.encoding.encode(values).astype(np.int64), layer.encoding.format)
    codes = typed.values if set(layer.encoding.scales) != {1} else np.rint(values).astype(np.int64)
    return Dumped(typed, [Reading(codes, fitting_format(codes, 8))], known)


def given_layers(given: Mapping[Layer, Any]) -> dict[str, Dumped]:
    found = {}
    for layer, one in given.items():
        values = in_our_order(np.asarray(one), layer)
        if not values.size or values.size % np.prod(layer.shape[1:]) or values.dtype.kind not in "iuf":
            raise Macc9Error(
                f"layer {layer.name}: expected {np.prod(layer.shape[1:]):,} numbers, found {values.size:,}"
            )
        values = values.reshape(-1, *layer.shape[1:])
        if values.dtype.kind == "f":
            found[layer.name] = _from_reals(values, layer, None)
        else:
            reading = Reading(values.astype(np.int64), number_format(values, None, 8))
            found[layer.name] = Dumped(reading, [reading])
    return found
