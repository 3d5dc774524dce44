"""When a waveform's first wrong value was transferred."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..dumps import Dump, DumpLayer
from ..network import Array
from .measuring.tolerance import identical
from .result import Finding, Result, Row


def has_times(dump: Dump) -> bool:
    return any(layer.contents.times for layer in dump.layers.values())


def with_times(result: Result, dump: Dump, expected: Mapping[str, Array]) -> Result:
    """``expected`` has the right outputs by name. Without one, the time is that of the first value."""

    def timed(row: Row) -> Row:
        layer = dump.layers.get(row.name)
        if row.match or layer is None or not layer.contents.times or not len(layer.contents):
            return row
        word, what = _first_wrong_word(
            row, layer, expected.get(row.name) if result.tolerance.is_exact else None
        )
        if layer.contents.times.breach and row.confidence != "confirmed":
            row = replace(row, finding=Finding("stream", "A beat did not wait for ready."))
        return replace(row, transfer=layer.contents.times.transfer(word, what))

    return replace(result, rows=tuple(map(timed, result.rows)))


def _first_wrong_word(row: Row, layer: DumpLayer, expected: Array | None) -> tuple[int, str]:
    storage, words = layer.storage, len(layer.contents)
    places = storage.layout.load(
        np.arange(storage.layout.size(layer.shape)) // storage.pack, layer.shape
    ).ravel()
    is_wrong = np.zeros(math.prod(layer.shape), bool)
    if expected is not None and layer.tensor is not None:
        found, right = (
            (layer.values, layer.tensor.decode(expected)) if layer.codes is None else (layer.codes, expected)
        )
        is_wrong = ~identical(
            found.ravel().astype(right.dtype if layer.codes is None else found.dtype), right.ravel()
        )
        is_wrong |= layer.unwritten is not None and layer.unwritten.ravel()
    elif row.difference.first and row.difference.first.index < len(is_wrong):
        is_wrong[row.difference.first.index] = True
    if len(wrong := places[is_wrong & (places < words)]):
        return int(wrong.min()), "The first wrong transfer"
    if words > storage.words(layer.shape):
        return storage.words(layer.shape), "The first extra transfer"
    return words - 1, "The last transfer"
