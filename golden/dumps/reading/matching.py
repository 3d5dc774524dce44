"""Which layer a name such as ``layer10_out`` or ``conv3`` stands for."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product

from ...errors import Macc9Error
from ..naming import Numbered, convolutions, numbered
from .model import Model
from .sources import Source

Matches = dict[Source, str]


def match_sources(sources: Sequence[Source], model: Model) -> Matches:
    """By the model's own names, by the numbers in the names, or else by order."""
    named = {source: name for source in sources if (name := model.find(source.name))}
    named |= _under_other_names(named, model)
    blobs = [source for source, name in named.items() if name in model.blobs]
    rest = [source for source in sources if source not in named]
    # Beside the names of a model's file, "conv7" is some other tensor rather than a count.
    if blobs and isinstance(model.network.layers[0].label, str):
        return named
    odd = [] if not blobs and len(model.picked) == len(rest) else _odd_ones(blobs, rest)
    rest = [source for source in rest if source not in odd]
    if recounted := _match(blobs, rest, model) if rest else {}:
        named = {source: name for source, name in named.items() if source not in blobs}
    matches = named | recounted
    # A run1.log beside layer1.bin is no layer. It is one only where it fills a gap, with the right length.
    for source, name in _counting(_numbers(odd, model), model, by_kind=False, first=0).items():
        with suppress(Macc9Error):
            if name not in matches.values() and model.fit(source, name).is_exact:
                matches[source] = name
    return matches


def _odd_ones(blobs: Sequence[Source], rest: Sequence[Source]) -> list[Source]:
    """Those whose names have a number and no kind, and are unlike the names of the dump's layers."""
    kinds = {source: one.kind for source in rest if (one := numbered(source.name))}
    starts = {source: re.split("[0-9]", source.name)[0] for source, kind in kinds.items() if kind is None}
    counts, has_layers = Counter(starts.values()), bool(blobs) or any(kinds.values())
    return [source for source, start in starts.items() if has_layers or counts[start] < max(counts.values())]


def _match(blobs: Sequence[Source], rest: Sequence[Source], model: Model) -> Matches:
    network = model.network
    if blobs and not _numbers(rest, model):
        return {}
    # layer_10 is a name of ours, but beside layer_9 it counts the way that file does.
    has_listed_count = not blobs and len(model.picked) == len(rest)
    in_listed_order = dict(zip(rest, model.picked, strict=False))
    counted = match_numbers([*blobs, *rest], model, has_fallback=has_listed_count)
    is_list_covered = set(model.picked) <= set(counted.values())
    if has_listed_count and not is_list_covered and _score(in_listed_order, model) >= _score(counted, model):
        return in_listed_order
    for layers in () if counted else (convolutions(network), network.layers):
        in_order = {source: layer.name for source, layer in zip(rest, layers, strict=False)}
        if len(layers) == len(rest) == _score(in_order, model)[0]:
            return in_order
    return counted


def _under_other_names(named: Matches, model: Model) -> Matches:
    """An inner tensor that only renames a layer, such as its decoded form, stands for it if it is absent."""
    present, found = set(named.values()), {}
    for source, name in named.items():
        part = model.network.parts.get(name)
        layer = model.network.tensors.get(part.inputs[0]) if part else None
        if layer and name in layer.aliases and layer.name in model.blobs and layer.name not in present:
            found[source] = layer.name
            present.add(layer.name)
    return found


def match_numbers(sources: Sequence[Source], model: Model, *, has_fallback: bool = False) -> Matches:
    """Names count all layers or those of their kind, from 0 or from 1, and all in the same way.

    The way that has a place for most names wins, and then the one under which most lengths are right.
    """
    numbers = _numbers(sources, model)
    ways = [_counting(numbers, model, *way) for way in product((False, True), (0, 1))]
    own, has_no_kind = ways[0], all(one.kind in (None, "layer") for one in numbers.values())
    best = [way for way in ways if len(way) == max(map(len, ways))]
    if len(best) > 1:
        scores = [(*_score(way, model), set(model.picked) <= set(way.values())) for way in best]
        best = [way for way, score in zip(best, scores, strict=True) if score == max(scores)]
    if has_no_kind and own in best:
        return own
    # One length may fit by chance, so it does not overrule the model's own numbers.
    if [one.kind for one in numbers.values()] == ["layer"] and not model.picked:
        best.append(own)
    for source in numbers:
        if len(meanings := sorted({way[source] for way in best if source in way})) > 1:
            if has_fallback:
                return {}
            raise Macc9Error(
                f"{source.load().source}: it could be {' or '.join(meanings)}. List the layers with --layers"
            )
    return best[0]


def _numbers(sources: Sequence[Source], model: Model) -> dict[Source, Numbered]:
    found = {source: one for source in sources if (one := numbered(source.name))}
    return {
        source: one for source, one in found.items() if one.kind or one.number <= len(model.network.layers)
    }


def _counting(numbers: Mapping[Source, Numbered], model: Model, by_kind: bool, first: int) -> Matches:
    matches = {}
    for source, (kind, number) in numbers.items():
        is_any_kind = kind in (None, "layer")
        of_kind = model.layers_by_kind.get("convolutional" if is_any_kind else kind or "", [])
        layers = of_kind if by_kind else model.network.layers
        if 0 <= number - first < len(layers) and (is_any_kind or layers[number - first] in of_kind):
            matches[source] = layers[number - first].name
    return matches


def _score(matches: Mapping[Source, str], model: Model) -> tuple[int, int]:
    """How many arrays have their layer's length, and how many of them with no unusual width or packing."""
    fits = [model.fit(source, name) for source, name in matches.items()]
    return sum(fit.is_exact for fit in fits), sum(fit.is_exact and fit.is_likeliest for fit in fits)
