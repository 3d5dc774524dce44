"""A dump with an array for each layer: a folder, an ``.npz``, or several C arrays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...errors import Macc9Error
from ...network import Layer, Tensor
from ..naming import other_blobs
from .collector import Collector, some_of
from .fitting import Fit, Slot, fit_one
from .matching import match_sources
from .model import Model
from .sources import STAGES, Source
from .unnamed import read_unnamed


def read_named(sources: Sequence[Source], model: Model, dump: Collector) -> None:
    tensors = model.network.tensors
    if len(sources) == 1 and sources[0].options.form:
        sources = [_as_output(sources[0], tensors)]
    if first := next((source for source in sources if source.name in tensors), None):
        model.adopt_batch(first, tensors[first.name])
    rest = _take_extras(sources, model, dump)
    matched = match_sources(rest, model)
    if len(rest) == 1 and not matched:
        read_unnamed(rest[0], model, dump)
        return
    if rest and not matched:
        raise Macc9Error(
            f"{dump.path}: expected arrays named after layers, such as {model.network.layers[0].name}, found "
            f"{some_of(source.label for source in rest)}. List their layers in order with --layers"
        )
    by_layer = {layer: source for source, layer in reversed(matched.items())}
    taken = {}
    for layer in sorted(model.picked or by_layer, key=lambda layer: layer.index):
        if layer in by_layer:
            dump.add(model.fit(by_layer[layer], layer))
            taken[by_layer[layer]] = layer.name
        else:
            dump.add_absent(layer.name, math.prod(layer.shape))
    if renamed := [f"{source.label} as {name}" for source, name in taken.items() if source.name != name]:
        dump.notes.append(f"Took {some_of(renamed)}.")
    if ignored := [one.label for one in sources if one not in taken and one.name not in dump.extras]:
        dump.notes.append(f"Ignored {some_of(ignored)}.")


def _as_output(source: Source, tensors: Mapping[str, Tensor]) -> Source:
    """One file of an export. A layer's input is the output of the layer before."""
    owner, _, role = source.name.rpartition(".")
    layer = tensors.get(owner)
    if source.name in tensors or not isinstance(layer, Layer):
        return source
    roles = {f"input{n if len(layer.inputs) > 1 else ''}": name for n, name in enumerate(layer.inputs)}
    if not isinstance(tensors.get(roles.get(role, "")), Layer):
        raise Macc9Error(f"{source.label}: expected a layer's output, found the {role} of {owner}")
    return replace(source, name=roles[role])


def _take_extras(sources: Sequence[Source], model: Model, dump: Collector) -> list[Source]:
    """Add inputs, inner stages and hidden blobs to ``dump``. Gives the first source of each other name."""
    tensors, blobs = model.network.tensors, other_blobs(model.network)
    rest: dict[str, Source] = {}
    for source in sources:
        owner, _, stage = source.name.rpartition(".")
        like = blobs.get(source.name) or (tensors.get(owner) if stage in STAGES else None)
        if like is None or isinstance(tensors.get(source.name), Layer):
            rest.setdefault(source.name, source)
        elif source.name not in dump.extras and (fit := _extra(source, like, model)):
            dump.add(fit, extra=True)
    return list(rest.values())


def _extra(source: Source, like: Tensor, model: Model) -> Fit | None:
    """An inner stage or hidden blob of ``like``, or the input ``like`` if it has an input's length."""
    slot = model.slot(like)
    if like.name != source.name:
        return fit_one(source.load(), Slot(source.name, slot.shape), source.options)
    fit = fit_one(source.load(), slot, source.options)
    return fit if fit.is_exact and (like.encoding is not None or not fit.storage(slot).is_integer) else None
