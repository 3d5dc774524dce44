"""Dumps with no model. Of two, each tells what the other does not record."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...errors import Macc9Error
from ..forms.form import DumpFile
from ..naming import name_key, numbered, pick
from ..options import DumpOptions
from ..result import Dump, DumpLayer
from .collector import Collector
from .fitting import Selection, Slot, fit_flat
from .sources import STAGES, Source, Sources, find_sources


def read_alone(file: DumpFile, sources: Sources) -> Dump:
    dump = Collector(file.path, file.options, sources.scope)
    for source in sources.arrays:
        dump.add(fit_flat(source.load(), source.name, source.options))
    return dump.finish()


def pick_sources(sources: Sources, file: DumpFile) -> Sources:
    """The arrays that ``--layers`` lists, in its order. Their names stand in for the model."""
    if not file.options.layers or not sources.arrays:
        return sources
    names = [source.name for source in sources.arrays]
    layers = {name: numbered(name) for name in names if name.rpartition(".")[2] not in STAGES}
    if all(layers.values()):
        layers = dict(sorted(layers.items(), key=lambda pair: pair[1].number if pair[1] else 0))
    try:
        places = {name: place for place, name in enumerate(pick(file.options.layers, names, layers))}
    except Macc9Error as error:
        raise Macc9Error(
            f"{file.path}: {error}\nWith no --model, only the names of arrays tell their kinds and numbers"
        ) from None
    arrays = sorted((one for one in sources.arrays if one.name in places), key=lambda one: places[one.name])
    left_out = tuple(name for name in layers if name not in places)
    return sources._replace(arrays=arrays, scope=sources.scope._replace(left_out=left_out))


def read_both(first: DumpFile, second: DumpFile) -> tuple[Dump, Dump]:
    ours, theirs = find_sources(first), find_sources(second)
    ours, theirs = _beside(ours, theirs, first), _beside(theirs, ours, second)
    one = read_alone(first, ours)
    other = _read_beside(second, theirs, read_alone(second, theirs), one)
    one = _read_beside(first, ours, one, other)
    _check_scales(one, other)
    _check_scales(other, one)
    return one, other


def _check_scales(codes: Dump, reals: Dump) -> None:
    if not (codes.layers and reals.layers):
        return
    layer = _first(codes)
    is_unscaled = layer.storage.is_integer and layer.storage.fraction_bits is None
    if is_unscaled and layer.contents.kind != "numbers" and _whole_range(reals) is None:
        raise Macc9Error(
            f"{codes.source} seems to hold integer codes, and {reals.source} real values. Give the scale "
            "with --model or --fraction-bits, or a float type such as --type float16"
        )


def _beside(ours: Sources, theirs: Sources, file: DumpFile) -> Sources:
    """A file that may hold the other dump's arrays joined is not picked from."""
    keys = {name_key(source.name) for source in theirs.arrays}
    ours = ours.dumps(lambda name: name_key(name) in keys)
    return ours if theirs.named and not ours.named else pick_sources(ours, file)


def _read_beside(file: DumpFile, sources: Sources, alone: Dump, other: Dump) -> Dump:
    """``alone``, read again in the type of ``other`` if that is surer, and cut into its layers if joined."""
    if not alone.layers or not other.layers:
        return alone
    # Two raw files are at least read alike.
    is_less_sure = _certainty(alone) < max(_certainty(other), 1)
    if is_less_sure and not sources.arrays[0].options.names_a_type:
        sources = sources._replace(arrays=_retyped(sources.arrays, _types_like(other, _first(alone)), other))
        alone = read_alone(file, sources)
    is_joined = len(sources.arrays) == 1 < len(other.layers)
    return (_split(file, sources, other) if is_joined else None) or alone


def _retyped(sources: Sequence[Source], types: Iterable[DumpOptions], other: Dump) -> list[Source]:
    """In the first of ``types`` that gives the most arrays a size that ``other`` has."""
    sizes = [math.prod(layer.shape) for layer in other.layers.values()]
    known = {*sizes, sum(sizes)}

    def agreement(choice: list[Source]) -> int:
        fits = (fit_flat(one.load(), one.name, one.options) for one in choice)
        return sum(math.prod(fit.selection.slots[0].shape) in known for fit in fits)

    choices = ([replace(one, options=one.options.over(type)) for one in sources] for type in types)
    return max(choices, key=agreement)


def _split(file: DumpFile, sources: Sources, other: Dump) -> Dump | None:
    (source,) = sources.arrays
    slots = [Slot(name, layer.shape) for name, layer in other.layers.items()]
    fit = replace(fit_flat(source.load(), source.name, source.options), selection=Selection(slots))
    if not fit.is_exact:
        return None
    dump = Collector(
        file.path,
        file.options,
        sources.scope,
        notes=[f"Took {file.path.name} as the arrays of {other.source}, joined."],
    )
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
        yield from (DumpOptions(type=f"float{bits}") for bits in (32, 64) if (word_bits or bits) % bits == 0)
        if not ours.storage.is_integer:
            return
    low, high = _whole_range(other) or (-1, 0)
    usual = [width for width in (8, 16, 32, 64) if (word_bits or width) % width == 0]
    sized = [ours] if word_bits else [_first(other)] if _first(other).contents.kind == "bytes" else []
    own = [layer.storage.width for layer in sized]
    for width in own + usual:
        signed = low < 0 or high < 1 << (width - 1)
        if width in (*own, 64) or max(high, ~low).bit_length() + signed <= width:
            yield DumpOptions(type="int", width=width, signed=signed)


def _whole_range(dump: Dump) -> tuple[int, int] | None:
    """The lowest and the highest value, or ``None`` if the values are not whole numbers."""
    is_integer = _first(dump).storage.is_integer
    arrays = [layer.stored for layer in dump.layers.values() if layer.storage.is_integer == is_integer]
    if not is_integer and not all((np.isfinite(one) & (one == np.rint(one))).all() for one in arrays):
        return None
    return min(int(one.min(initial=0)) for one in arrays), max(int(one.max(initial=0)) for one in arrays)
