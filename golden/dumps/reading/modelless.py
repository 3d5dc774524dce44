"""Dumps with no model. Of two, each tells what the other does not record."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..options import DumpOptions
from ..result import Dump, DumpLayer
from .collector import Collector
from .fitting import Selection, Slot, fit_flat
from .sources import Source


def read_alone(path: Path, sources: Sequence[Source]) -> Dump:
    dump = Collector(path)
    for source in filter(_is_wanted, sources):
        dump.add(fit_flat(source.load(), source.name, source.options))
    return dump.finish()


def _is_wanted(source: Source) -> bool:
    """Whether ``--layers`` is absent, or has the array's name or the number in it."""
    numbers = {str(int(number)) for number in re.findall(r"[0-9]{1,9}", source.name)[:1]}
    wanted = {name.strip() for name in (source.options.layers or "").split(",")}
    return not source.options.layers or not wanted.isdisjoint({source.name, *numbers})


def read_beside(path: Path, sources: Sequence[Source], alone: Dump, other: Dump) -> Dump:
    """``alone``, read again in the type of ``other`` if that is surer, and cut into its layers if joined."""
    if not alone.layers or not other.layers:
        return alone
    # Two raw files are at least read alike.
    is_less_sure = _certainty(alone) < max(_certainty(other), 1)
    if is_less_sure and not sources[0].options.names_a_type:
        sources = _retyped(sources, _types_like(other, _first(alone)), other)
        alone = read_alone(path, sources)
    is_joined = len(sources) == 1 < len(other.layers)
    return (_split(path, sources[0], other) if is_joined else None) or alone


def _retyped(sources: Sequence[Source], types: Iterable[DumpOptions], other: Dump) -> list[Source]:
    """In the first of ``types`` that gives the most arrays a size that ``other`` has."""
    sizes = [math.prod(layer.shape) for layer in other.layers.values()]
    known = {*sizes, sum(sizes)}

    def agreement(choice: list[Source]) -> int:
        fits = (fit_flat(one.load(), one.name, one.options) for one in choice if _is_wanted(one))
        return sum(math.prod(fit.selection.slots[0].shape) in known for fit in fits)

    choices = ([replace(one, options=one.options.over(type)) for one in sources] for type in types)
    return max(choices, key=agreement)


def _split(path: Path, source: Source, other: Dump) -> Dump | None:
    slots = [Slot(name, layer.shape) for name, layer in other.layers.items()]
    fit = replace(fit_flat(source.load(), source.name, source.options), selection=Selection(slots))
    if not fit.is_exact:
        return None
    dump = Collector(path, notes=[f"Took {path.name} as the arrays of {other.source}, joined."])
    dump.add(fit)
    return dump.finish()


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
    low = min(int(one.min(initial=0)) for one in integers)
    high = max(int(one.max(initial=0)) for one in integers)
    usual = [width for width in (8, 16, 32, 64) if (word_bits or width) % width == 0]
    sized = [ours] if word_bits else [_first(other)] if _first(other).contents.kind == "bytes" else []
    own = [layer.storage.width for layer in sized]
    for width in own + usual:
        signed = low < 0 or high < 1 << (width - 1)
        if width in (*own, 64) or max(high, ~low).bit_length() + signed <= width:
            yield DumpOptions(type="int", width=width, signed=signed)
