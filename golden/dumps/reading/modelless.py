"""Dumps with no model. Of two, each tells what the other does not record."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..options import DumpOptions
from ..result import Dump, DumpLayer
from .collector import Collector
from .fitting import Selection, Slot, fit_flat
from .sources import Source


def read_alone(path: Path, sources: Sequence[Source]) -> Dump:
    dump = Collector(path)
    for source in sources:
        wanted = {name.strip() for name in (source.options.layers or source.name).split(",")}
        numbers = {str(int(number)) for number in re.findall(r"[0-9]{1,9}", source.name)[:1]}
        if source.name in dump.layers:
            dump.notes.append(f"Ignored {source.label}, a second file for {source.name}.")
        elif not source.options.layers or {source.name, *numbers} & wanted:
            dump.add(fit_flat(source.load(), source.name, source.options))
    return dump.finish()


def read_beside(path: Path, sources: Sequence[Source], alone: Dump, other: Dump) -> Dump:
    """``alone``, read again in the type of ``other`` if that is surer, and cut into its layers if joined."""
    if not alone.layers or not other.layers:
        return alone
    if _certainty(alone) < _certainty(other) and not sources[0].options.names_a_type:
        sizes = [math.prod(layer.shape) for layer in other.layers.values()]
        known_sizes = {*sizes, sum(sizes)}
        choices = [
            [replace(source, options=source.options.over(hint)) for source in sources]
            for hint in _types_like(other, _first(alone))
        ]
        sources = max(choices, key=lambda choice: _count_sizes(read_alone(path, choice), known_sizes))
        alone = read_alone(path, sources)
    slots = [Slot(name, layer.shape) for name, layer in other.layers.items()]
    if len(sources) == 1 < len(slots):
        fit = fit_flat(sources[0].load(), sources[0].name, sources[0].options)
        if (fit := replace(fit, selection=Selection(slots))).is_exact:
            dump = Collector(path, notes=[f"Took {path.name} as the arrays of {other.source}, joined."])
            dump.add(fit)
            return dump.finish()
    return alone


def _first(dump: Dump) -> DumpLayer:
    return next(iter(dump.layers.values()))


def _certainty(dump: Dump) -> int:
    """Words record their width, and raw bytes not even that. Floats are told by their looks."""
    layer = _first(dump)
    return ("bytes", "words", "numbers").index(layer.contents.kind) if layer.storage.is_integer else 2


def _types_like(other: Dump, ours: DumpLayer) -> Iterator[DumpOptions]:
    """The types that can hold the values of ``other`` and that fit the words of ``ours``."""
    word_bits = ours.contents.bits
    if not _first(other).storage.is_integer:
        floats = [DumpOptions(type=f"float{bits}") for bits in (32, 64) if (word_bits or bits) % bits == 0]
        yield from floats or [DumpOptions()]
        return
    integers = [layer.stored for layer in other.layers.values() if layer.storage.is_integer]
    low, high = (
        min(int(one.min(initial=0)) for one in integers),
        max(int(one.max(initial=0)) for one in integers),
    )
    usual = [width for width in (8, 16, 32, 64) if width < (word_bits or 65)]
    own = [ours.storage.width] if word_bits else []
    for width in own + usual:
        signed = low < 0 or high < 1 << (width - 1)
        if width in (*own, 64) or max(high, ~low).bit_length() + signed <= width:
            yield DumpOptions(type="int", width=width, signed=signed)


def _count_sizes(dump: Dump, sizes: set[int]) -> int:
    return sum(math.prod(layer.shape) in sizes for layer in dump.layers.values())
